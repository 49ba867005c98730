//! Values and conditions that are affine piece by piece.

use itertools::{Itertools, iproduct};
use rhomb_sets::{Aff, Constraint, Polyhedron, Region};

use crate::Polynomial;

const MAX_CASES: usize = 27;

/// Polynomials under conditions that are disjoint, and cover all instances that matter.
#[derive(Clone, Debug)]
pub(in crate::build) struct Cases(pub Vec<(Polyhedron, Polynomial)>);

impl Cases {
    pub fn of(aff: impl Into<Aff>) -> Self {
        Self(vec![(Polyhedron::universe(), aff.into().into())])
    }

    /// `None` if there are too many.
    pub fn new(cases: impl IntoIterator<Item = (Polyhedron, Polynomial)>) -> Option<Self> {
        let cases = cases.into_iter().filter(|(when, _)| !when.is_plainly_empty()).collect_vec();
        (cases.len() <= MAX_CASES).then_some(Self(cases))
    }

    pub fn zip(
        &self,
        other: &Self,
        combine: impl Fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Option<Self> {
        Self::new(
            iproduct!(&self.0, &other.0)
                .map(|((p, a), (q, b))| Some((p.intersect(q), combine(a, b)?)))
                .collect::<Option<Vec<_>>>()?,
        )
    }

    /// `self + scale * other`.
    pub fn plus(&self, scale: i64, other: &Self) -> Option<Self> {
        self.zip(other, |a, b| Some(a.plus(scale, b)))
    }

    /// `yes` where `test` holds and `no` elsewhere.
    pub fn choose(test: &Test, yes: &Self, no: &Self) -> Option<Self> {
        let side = |parts: &[Polyhedron], cases: &Self| {
            iproduct!(parts, &cases.0).map(|(p, (q, value))| (p.intersect(q), value.clone())).collect_vec()
        };
        Self::new(side(&test.holds, yes).into_iter().chain(side(&test.fails, no)))
    }

    pub fn single(&self) -> Option<&Polynomial> {
        self.0.iter().exactly_one().ok().map(|(_, value)| value)
    }
}

/// A condition as disjoint parts on which it holds, and disjoint parts on which it fails.
#[derive(Clone, Default)]
pub(in crate::build) struct Test {
    pub holds: Vec<Polyhedron>,
    pub fails: Vec<Polyhedron>,
}

impl Test {
    pub fn of(constraint: Constraint) -> Self {
        Self { fails: constraint.negations().map(Polyhedron::from).collect(), holds: vec![constraint.into()] }
    }

    pub fn constant(holds: bool) -> Self {
        Self::of(Constraint::le(0, if holds { 0 } else { -1 }))
    }

    pub fn negated(self) -> Self {
        Self { holds: self.fails, fails: self.holds }
    }

    /// `yes` where this test holds and `no` elsewhere.
    pub fn choose(&self, yes: &Self, no: &Self) -> Option<Self> {
        let both = |a: &[Polyhedron], b: &[Polyhedron]| {
            iproduct!(a, b).map(|(a, b)| a.intersect(b)).filter(|part| !part.is_plainly_empty()).collect_vec()
        };
        let side = |yes, no| [both(&self.holds, yes), both(&self.fails, no)].concat();
        Some(Self { holds: side(&yes.holds, &no.holds), fails: side(&yes.fails, &no.fails) })
            .filter(|test| test.holds.len() + test.fails.len() <= 2 * MAX_CASES)
    }

    pub fn region(&self, holds: bool) -> Region {
        if holds { &self.holds } else { &self.fails }.iter().cloned().collect()
    }
}
