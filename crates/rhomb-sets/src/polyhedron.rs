//! Conjunctions of constraints.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::{Aff, Budget, Constraint, Int, OverBudget, Solver, Var, solve};

/// The integer points that satisfy all of some constraints.
///
/// Constraints are sorted by their last term, then by the terms before it. Of parallel constraints only the
/// tightest lower and upper one remain, and they become an equality where they meet.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polyhedron {
    constraints: Vec<Constraint>,
}

/// Appends a constraint whose direction sorts last. Returns false on a contradiction.
fn append(sorted: &mut Vec<Constraint>, new: Constraint) -> bool {
    let start = sorted.len() - sorted.iter().rev().take_while(|old| old.is_parallel(&new)).count();
    if start == sorted.len() {
        sorted.push(new);
        return true;
    }
    if sorted[start..].iter().any(|old| old.plainly_excludes(&new)) {
        return false;
    }
    if sorted[start..].iter().any(|old| old.plainly_implies(&new)) {
        return true;
    }
    let opposite = sorted.drain(start..).find(|old| !new.plainly_implies(old));
    match opposite {
        None => sorted.push(new),
        Some(opposite) if (opposite.aff().constant() + new.aff().constant()).is_zero() => {
            sorted.push(Constraint::zero(new.aff().clone()));
        }
        Some(opposite) if new.bounds_from_above() => sorted.extend([opposite, new]),
        Some(opposite) => sorted.extend([new, opposite]),
    }
    true
}

impl Polyhedron {
    pub fn universe() -> Self {
        Self::default()
    }

    pub fn empty() -> Self {
        Self { constraints: vec![Constraint::truth(false)] }
    }

    pub fn new(constraints: impl IntoIterator<Item = Constraint>) -> Self {
        let mut all: Vec<_> = constraints.into_iter().collect();
        let is_normal = all.is_sorted_by(|a, b| match a.compare_directions(b) {
            Ordering::Equal => !a.is_equality() && !b.is_equality() && a.leaves_room_below(b),
            order => order.is_lt(),
        });
        if is_normal && all.first().is_none_or(|first| first.as_bool().is_none()) {
            return Self { constraints: all };
        }
        all.sort_unstable_by(Constraint::compare_directions);
        Self::from_sorted(all.len(), all)
    }

    fn from_sorted(capacity: usize, all: impl IntoIterator<Item = Constraint>) -> Self {
        let mut constraints = Vec::with_capacity(capacity);
        for constraint in all {
            if !constraint.as_bool().unwrap_or_else(|| append(&mut constraints, constraint)) {
                return Self::empty();
            }
        }
        Self { constraints }
    }

    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    /// The constraints, with each equality as two inequalities.
    pub fn inequalities(&self) -> impl Iterator<Item = Constraint> {
        self.constraints.iter().flat_map(Constraint::halves)
    }

    /// Whether there are no constraints.
    pub fn is_universe(&self) -> bool {
        self.constraints.is_empty()
    }

    /// Whether normalising alone found a contradiction.
    pub fn is_plainly_empty(&self) -> bool {
        self.constraints.first().is_some_and(|constraint| constraint.as_bool().is_some())
    }

    pub fn vars(&self) -> BTreeSet<Var> {
        let mut vars = BTreeSet::new();
        self.constraints.iter().for_each(|constraint| constraint.aff().collect_vars(&mut vars));
        vars
    }

    /// Whether `test` accepts a variable of some constraint.
    pub fn mentions(&self, test: impl Fn(Var) -> bool) -> bool {
        self.constraints.iter().any(|constraint| constraint.aff().mentions(&test))
    }

    pub fn has_floors(&self) -> bool {
        self.constraints.last().is_some_and(|last| last.aff().has_floors())
    }

    /// Adds constraints.
    pub fn with(&self, more: impl IntoIterator<Item = Constraint>) -> Self {
        let mut more: SmallVec<[Constraint; 8]> = more.into_iter().collect();
        more.sort_unstable_by(Constraint::compare_directions);
        self.merge(more.into_iter())
    }

    pub fn intersect(&self, other: &Self) -> Self {
        self.merge(other.constraints.iter().cloned())
    }

    fn merge(&self, sorted: impl ExactSizeIterator<Item = Constraint>) -> Self {
        let capacity = self.constraints.len() + sorted.len();
        let ours = self.constraints.iter().cloned();
        Self::from_sorted(capacity, ours.merge_by(sorted, |a, b| a.compare_directions(b).is_le()))
    }

    /// The constraints that `keep` accepts.
    pub fn filter(&self, mut keep: impl FnMut(&Constraint) -> bool) -> Self {
        Self { constraints: self.constraints.iter().filter(|constraint| keep(constraint)).cloned().collect() }
    }

    /// Replaces variables by expressions, all at once. This is the preimage under that function.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        Self::new(self.constraints.iter().map(|constraint| constraint.substitute(value)))
    }

    /// Replaces one variable.
    pub fn assign(&self, var: Var, value: &Aff) -> Self {
        Self::new(self.constraints.iter().map(|constraint| constraint.assign(var, value)))
    }

    /// Replaces each variable by another.
    pub fn rename(&self, name: &impl Fn(Var) -> Var) -> Self {
        Self::new(self.constraints.iter().map(|constraint| constraint.rename(name)))
    }

    pub fn contains(&self, point: &impl Fn(Var) -> Int) -> bool {
        self.constraints.iter().all(|constraint| constraint.holds(point))
    }

    pub fn is_empty(&self, budget: &Budget) -> Result<bool, OverBudget> {
        solve::is_empty(&self.constraints, &[], budget)
    }

    /// Whether no point also satisfies all of `more`.
    pub fn excludes(&self, more: &[Constraint], budget: &Budget) -> Result<bool, OverBudget> {
        if more.iter().any(|constraint| self.plainly_excludes(constraint)) {
            return budget.spend(1).map(|()| true);
        }
        solve::is_empty(&self.constraints, more, budget)
    }

    /// Whether one parallel constraint contradicts `constraint`.
    pub fn plainly_excludes(&self, constraint: &Constraint) -> bool {
        self.constraints.iter().any(|own| own.plainly_excludes(constraint))
    }

    /// Whether one parallel constraint implies `constraint`.
    pub fn plainly_implies(&self, constraint: &Constraint) -> bool {
        self.constraints.iter().any(|own| own.plainly_implies(constraint))
    }

    /// Whether every point satisfies `constraint`.
    pub fn implies(&self, constraint: &Constraint, budget: &Budget) -> Result<bool, OverBudget> {
        if self.plainly_implies(constraint) {
            return Ok(true);
        }
        for negation in constraint.negations() {
            if !solve::is_empty(&self.constraints, &[negation], budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn is_subset(&self, other: &Self, budget: &Budget) -> Result<bool, OverBudget> {
        Solver::new(self).implies_all(other, budget)
    }
}

impl FromIterator<Constraint> for Polyhedron {
    fn from_iter<I: IntoIterator<Item = Constraint>>(constraints: I) -> Self {
        Self::new(constraints)
    }
}

impl From<Constraint> for Polyhedron {
    fn from(constraint: Constraint) -> Self {
        Self::new([constraint])
    }
}
