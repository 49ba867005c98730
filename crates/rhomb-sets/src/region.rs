//! Unions of polyhedra, and their Boolean algebra.

use itertools::{Itertools, iproduct};

use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Var};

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

    pub fn union(&self, other: &Self) -> Self {
        self.parts.iter().chain(&other.parts).cloned().collect()
    }

    /// The intersection, without empty parts.
    pub fn intersect(&self, other: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut parts = Vec::new();
        for (a, b) in iproduct!(&self.parts, &other.parts) {
            if !a.excludes(b.constraints(), budget)? {
                parts.push(a.intersect(b));
            }
        }
        Ok(Self::from_iter(parts))
    }

    /// The points outside `other`. Each part splits into disjoint pieces, one for each constraint of a
    /// subtracted part that is the first to fail.
    pub fn subtract(&self, other: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut parts = self.parts.clone();
        for hole in &other.parts {
            for mut part in std::mem::take(&mut parts) {
                let cut = hole.gist(&part, budget)?;
                if cut.is_plainly_empty() {
                    parts.push(part);
                    continue;
                }
                for constraint in cut.constraints() {
                    for negation in constraint.negations() {
                        let piece = part.with([negation]);
                        if !constraint.is_equality() || !piece.is_empty(budget)? {
                            parts.push(piece);
                        }
                    }
                    part = part.with([constraint.clone()]);
                }
            }
        }
        Ok(Self::from_iter(parts))
    }

    pub fn complement(&self, budget: &Budget) -> Result<Self, OverBudget> {
        Self::universe().subtract(self, budget)
    }

    /// The same points, in parts that do not overlap.
    pub fn disjoint(&self, budget: &Budget) -> Result<Self, OverBudget> {
        self.parts.iter().try_fold(Self::empty(), |done, part| {
            Ok(Self::from(part.clone()).subtract(&done, budget)?.union(&done))
        })
    }

    /// Replaces variables by expressions, all at once.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.parts.iter().map(|part| part.substitute(value)).collect()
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
        self.subtract(other, budget)?.is_empty(budget)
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

impl FromIterator<Polyhedron> for Region {
    fn from_iter<I: IntoIterator<Item = Polyhedron>>(parts: I) -> Self {
        let mut parts =
            parts.into_iter().filter(|part| !part.is_plainly_empty()).sorted().dedup().collect_vec();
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
