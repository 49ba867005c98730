//! Unions of polyhedra, and their Boolean algebra.

use itertools::{Itertools, iproduct};

use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Solver, Var};

/// A finite union of polyhedra, sorted and without repeats. The parts may overlap.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Region {
    parts: Vec<Polyhedron>,
}

impl Region {
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn universe() -> Self {
        Polyhedron::universe().into()
    }

    pub fn parts(&self) -> &[Polyhedron] {
        &self.parts
    }

    pub fn into_parts(self) -> Vec<Polyhedron> {
        self.parts
    }

    /// Whether there are no parts.
    pub fn is_plainly_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether there is a part with no constraints.
    pub fn is_universe(&self) -> bool {
        self.parts.first().is_some_and(Polyhedron::is_universe)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.parts.iter().chain(&other.parts).cloned().collect()
    }

    /// The intersection, without empty parts.
    pub fn intersect(&self, other: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut parts = Vec::new();
        for (a, b) in iproduct!(&self.parts, &other.parts) {
            let both = a.intersect(b);
            budget.spend(both.constraints().len())?;
            if !both.is_empty(budget)? {
                parts.push(both);
            }
        }
        Ok(Self::from_iter(parts))
    }

    /// Adds constraints to each part, without looking for parts that become empty.
    pub fn restrict(&self, more: &Polyhedron) -> Self {
        self.parts.iter().map(|part| part.intersect(more)).collect()
    }

    /// The points outside `other`. Each part splits into disjoint pieces, one for each constraint of a
    /// subtracted part that is the first to fail.
    pub fn subtract(&self, other: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut parts = Vec::new();
        for part in &self.parts {
            outside(Solver::new(part), &other.parts, budget, &mut |piece| {
                parts.push(piece.clone());
                true
            })?;
        }
        Ok(Self::from_iter(parts))
    }

    pub fn complement(&self, budget: &Budget) -> Result<Self, OverBudget> {
        Self::universe().subtract(self, budget)
    }

    /// The same points, in parts that do not overlap.
    pub fn disjoint(&self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut pieces = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            outside(Solver::new(part), &self.parts[..index], budget, &mut |piece| {
                pieces.push(piece.clone());
                true
            })?;
        }
        Ok(Self::from_iter(pieces))
    }

    /// Replaces variables by expressions, all at once.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.parts.iter().map(|part| part.substitute(value)).collect()
    }

    /// Replaces each variable by another.
    pub fn rename(&self, name: &impl Fn(Var) -> Var) -> Self {
        self.parts.iter().map(|part| part.rename(name)).collect()
    }

    pub fn contains(&self, point: &impl Fn(Var) -> Int) -> bool {
        self.parts.iter().any(|part| part.contains(point))
    }

    pub fn is_empty(&self, budget: &Budget) -> Result<bool, OverBudget> {
        self.parts
            .iter()
            .map(|part| part.is_empty(budget))
            .process_results(|mut empty| empty.all(|empty| empty))
    }

    pub fn is_subset(&self, other: &Self, budget: &Budget) -> Result<bool, OverBudget> {
        for part in self.parts.iter().filter(|part| other.parts.binary_search(part).is_err()) {
            let mut solver = Solver::new(part);
            let is_inside = match &other.parts[..] {
                [only] => solver.implies_all(only, budget)?,
                holes => solver.is_empty(budget)? || outside(solver, holes, budget, &mut |_| false)?,
            };
            if !is_inside {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn is_equal(&self, other: &Self, budget: &Budget) -> Result<bool, OverBudget> {
        Ok(self == other || (self.is_subset(other, budget)? && other.is_subset(self, budget)?))
    }

    /// The points at which the vector `a` comes lexicographically before `b`, in disjoint parts.
    pub fn lex_less(a: &[Aff], b: &[Aff]) -> Self {
        let level = |k: usize| {
            let prefix = a.iter().zip(b).take(k).map(|(a, b)| Constraint::equal(a, b));
            prefix.chain([Constraint::lt(&a[k], &b[k])]).collect::<Polyhedron>()
        };
        (0..a.len().min(b.len())).map(level).collect()
    }
}

/// Gives `visit` disjoint pieces that make up the points of `part` in none of `holes`, for as long as it
/// returns true. Returns whether it always did. A piece is empty only if `part` is.
fn outside(
    part: Solver,
    holes: &[Polyhedron],
    budget: &Budget,
    visit: &mut dyn FnMut(&Polyhedron) -> bool,
) -> Result<bool, OverBudget> {
    let mut waiting = Vec::new();
    let mut next = Some((part, holes));
    while let Some((mut part, holes)) = next.take().or_else(|| waiting.pop()) {
        let Some((hole, holes)) = holes.split_first() else {
            if !visit(part.polyhedron()) {
                return Ok(false);
            }
            continue;
        };
        let cut = part.gist(hole, budget)?;
        if cut.is_plainly_empty() {
            next = Some((part, holes));
            continue;
        }
        budget.spend(cut.constraints().len() * part.polyhedron().constraints().len())?;
        let mut added = Vec::with_capacity(cut.constraints().len());
        for constraint in cut.constraints() {
            for negation in constraint.negations() {
                added.push(negation);
                // No constraint of a gist is redundant, but an equality may fail on one side only.
                if !constraint.is_equality() || !part.excludes(&added, budget)? {
                    if !holes.is_empty() {
                        waiting.push((part.with_feasible(&added), holes));
                    } else if !visit(&part.polyhedron().with(added.iter().cloned())) {
                        return Ok(false);
                    }
                }
                added.pop();
            }
            added.push(constraint.clone());
        }
    }
    Ok(true)
}

impl FromIterator<Polyhedron> for Region {
    fn from_iter<I: IntoIterator<Item = Polyhedron>>(parts: I) -> Self {
        let mut parts = parts.into_iter().filter(|part| !part.is_plainly_empty()).collect_vec();
        parts.sort_unstable();
        parts.dedup();
        if parts.first().is_some_and(Polyhedron::is_universe) {
            parts.truncate(1);
        }
        Self { parts }
    }
}

impl From<Polyhedron> for Region {
    fn from(part: Polyhedron) -> Self {
        Self::from_iter([part])
    }
}

impl From<Constraint> for Region {
    fn from(constraint: Constraint) -> Self {
        Polyhedron::from(constraint).into()
    }
}
