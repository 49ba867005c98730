//! The greatest or the least of some quasi-polynomials.

use itertools::Itertools;

use super::bernstein::SignTest;
use crate::{Aff, Budget, Int, OverBudget, Polyhedron, Polynomial, Rational, Tuple, Value, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extremum {
    Min,
    Max,
}

impl Extremum {
    /// `value` for a maximum, and its negation for a minimum.
    pub(crate) fn orient(self, value: &Polynomial) -> Polynomial {
        if self == Self::Max { value.clone() } else { -value }
    }
}

/// `max(p, q, ...)` or `min(p, q, ...)`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fold {
    extremum: Extremum,
    polynomials: Vec<Polynomial>,
}

impl Fold {
    pub fn new(extremum: Extremum, polynomials: impl IntoIterator<Item = Polynomial>) -> Self {
        Self { extremum, polynomials: polynomials.into_iter().sorted().dedup().collect() }
    }

    pub fn extremum(&self) -> Extremum {
        self.extremum
    }

    pub fn polynomials(&self) -> &[Polynomial] {
        &self.polynomials
    }

    /// The value at a point; `None` if a polynomial is infinite.
    pub fn evaluate(&self, point: &impl Fn(Var) -> Int) -> Option<Rational> {
        let values: Vec<_> =
            self.polynomials.iter().map(|polynomial| polynomial.evaluate(point)).collect::<Option<_>>()?;
        if self.extremum == Extremum::Max { values.into_iter().max() } else { values.into_iter().min() }
    }

    /// Without the polynomials that another is known to outdo on all of `domain`.
    pub(crate) fn pruned(&self, domain: &Polyhedron, budget: &Budget) -> Result<Self, OverBudget> {
        let oriented = self.polynomials.iter().map(|polynomial| self.extremum.orient(polynomial));
        let kept = SignTest::new(domain).greatest(oriented.collect(), budget)?;
        Ok(Self::new(self.extremum, kept.iter().map(|polynomial| self.extremum.orient(polynomial))))
    }
}

impl Value for Fold {
    fn zero(_: Option<&Tuple>) -> Self {
        Self::new(Extremum::Max, [Polynomial::ZERO])
    }

    fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        Self::new(self.extremum, self.polynomials.iter().map(|polynomial| polynomial.substitute(value)))
    }

    fn merge(&self, other: &Self) -> Self {
        Self::new(self.extremum, self.polynomials.iter().chain(&other.polynomials).cloned())
    }

    fn show(&self, _: Option<&Tuple>, names: &dyn Fn(Var) -> String) -> String {
        let name = if self.extremum == Extremum::Max { "max" } else { "min" };
        format!("{name}({})", self.polynomials.iter().map(|polynomial| polynomial.show(names)).format(", "))
    }
}
