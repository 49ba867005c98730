//! Conjunctions of constraints.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use itertools::Itertools;

use crate::{Aff, Budget, Constraint, Int, OverBudget, Var, solve};

/// The integer points that satisfy all of some constraints.
///
/// Constraints are sorted by their last term, then by the terms before it. Of parallel constraints only the
/// tightest lower and upper one remain, and they become an equality where they meet.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polyhedron {
    constraints: Vec<Constraint>,
}

fn bounds_from_above(constraint: &Constraint) -> bool {
    constraint.aff().terms().last().is_some_and(|(_, coefficient)| *coefficient < 0)
}

/// Compares linear parts up to sign, so that parallel constraints are equal.
fn compare_directions(a: &Constraint, b: &Constraint) -> Ordering {
    let (flip_a, flip_b) = (bounds_from_above(a), bounds_from_above(b));
    let (a, b) = (a.aff().terms(), b.aff().terms());
    let signed = |flip: bool, c: &Int| if flip { -c } else { c.clone() };
    let mut pairs = a.iter().rev().zip(b.iter().rev());
    let differ = pairs.find_map(|((s, x), (t, y))| {
        Some(s.cmp(t).then_with(|| signed(flip_a, x).cmp(&signed(flip_b, y)))).filter(|order| order.is_ne())
    });
    differ.unwrap_or(a.len().cmp(&b.len()))
}

impl Polyhedron {
    pub fn universe() -> Self {
        Self::default()
    }

    pub fn empty() -> Self {
        Self { constraints: vec![Constraint::truth(false)] }
    }

    pub fn new(constraints: impl IntoIterator<Item = Constraint>) -> Self {
        let mut all =
            constraints.into_iter().filter(|constraint| constraint.as_bool() != Some(true)).collect_vec();
        if all.iter().any(|constraint| constraint.as_bool().is_some()) {
            return Self::empty();
        }
        all.sort_by(compare_directions);
        let mut constraints = Vec::with_capacity(all.len());
        let mut all = all.into_iter().peekable();
        while let Some(first) = all.next() {
            if all.peek().is_none_or(|next| compare_directions(&first, next).is_ne()) {
                constraints.push(first);
                continue;
            }
            let mut parallel =
                all.peeking_take_while(|next| compare_directions(&first, next).is_eq()).collect_vec();
            parallel.push(first);
            // With direction `d`, a lower bound reads `d + c >= 0` and an upper one `c - d >= 0`.
            let tightest = |above: bool| {
                let side = parallel.iter().filter(|c| c.is_equality() || bounds_from_above(c) == above);
                side.map(|c| {
                    (
                        if c.is_equality() && above {
                            -c.aff().constant()
                        } else {
                            c.aff().constant().clone()
                        },
                        c,
                    )
                })
                .min()
            };
            match (tightest(false), tightest(true)) {
                (Some((low, _)), Some((high, _))) if &low + &high < 0 => return Self::empty(),
                (Some((low, lower)), Some((high, _))) if &low + &high == 0 => {
                    constraints.push(Constraint::zero(lower.aff().clone()))
                }
                (lower, upper) => constraints.extend(lower.into_iter().chain(upper).map(|(_, c)| c.clone())),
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

    /// Adds constraints.
    pub fn with(&self, more: impl IntoIterator<Item = Constraint>) -> Self {
        Self::new(self.constraints.iter().cloned().chain(more))
    }

    pub fn intersect(&self, other: &Self) -> Self {
        self.with(other.constraints.iter().cloned())
    }

    /// The constraints that `keep` accepts.
    pub fn filter(&self, mut keep: impl FnMut(&Constraint) -> bool) -> Self {
        Self { constraints: self.constraints.iter().filter(|constraint| keep(constraint)).cloned().collect() }
    }

    /// Replaces variables by expressions, all at once. This is the preimage under that function.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        Self::new(self.constraints.iter().map(|constraint| constraint.substitute(value)))
    }

    pub fn contains(&self, point: &impl Fn(Var) -> Int) -> bool {
        self.constraints.iter().all(|constraint| constraint.holds(point))
    }

    pub fn is_empty(&self, budget: &Budget) -> Result<bool, OverBudget> {
        self.excludes(&[], budget)
    }

    /// Whether no point also satisfies all of `more`.
    pub fn excludes(&self, more: &[Constraint], budget: &Budget) -> Result<bool, OverBudget> {
        solve::is_empty(self.constraints.iter().chain(more), budget)
    }

    /// Whether every point satisfies `constraint`.
    pub fn implies(&self, constraint: &Constraint, budget: &Budget) -> Result<bool, OverBudget> {
        if self.constraints.contains(constraint) {
            return Ok(true);
        }
        for negation in constraint.negations() {
            if !self.excludes(&[negation], budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn is_subset(&self, other: &Self, budget: &Budget) -> Result<bool, OverBudget> {
        for constraint in &other.constraints {
            if !self.implies(constraint, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The lexicographically least point with variables `0..n_vars` that are all non-negative. The
    /// constraints may have no other variables, and no floors.
    pub fn least_natural_point(
        &self,
        n_vars: usize,
        budget: &Budget,
    ) -> Result<Option<Vec<Int>>, OverBudget> {
        solve::least_natural_point(&self.constraints, n_vars, budget)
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
