//! Names for the variables of a region: what sets and maps share.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;

use crate::{Aff, Budget, Error, OverBudget, Region, Var};

/// The name and length of a set's points, or of one side of a map: `S[i, j]` has the name `S` and length 2.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tuple {
    /// Empty for an unnamed tuple.
    pub name: String,
    pub len: usize,
}

impl Tuple {
    pub fn new(name: impl Into<String>, len: usize) -> Self {
        Self { name: name.into(), len }
    }
}

impl fmt::Display for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.name, (0..self.len).map(|k| format!("i{k}")).format(", "))
    }
}

/// A region whose variables are the parameters, then each tuple's in turn. A set has one tuple, or none if
/// it constrains only parameters; a map has two.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Spaced {
    pub params: Vec<String>,
    pub tuples: Vec<Tuple>,
    pub region: Region,
}

impl Spaced {
    /// The variables of tuple `k`.
    pub fn vars(&self, k: usize) -> Range<usize> {
        let start = self.params.len() + self.tuples[..k].iter().map(|tuple| tuple.len).sum::<usize>();
        start..start + self.tuples[k].len
    }

    pub fn with_region(&self, region: Region) -> Self {
        Self { params: self.params.clone(), tuples: self.tuples.clone(), region }
    }

    /// The same constraints in a space with the given parameters and tuples, in which our tuple `k` is
    /// number `places[k]`. Variables that get no place must not be constrained.
    pub fn embed(&self, params: &[String], tuples: &[Tuple], places: &[Option<usize>]) -> Self {
        let mut target = Self { params: params.to_vec(), tuples: tuples.to_vec(), region: Region::empty() };
        let mut vars =
            self.params.iter().map(|name| params.iter().position(|other| other == name)).collect_vec();
        for (tuple, place) in self.tuples.iter().zip(places) {
            vars.extend((0..tuple.len).map(|k| place.map(|place| target.vars(place).start + k)));
        }
        target.region = self.region.substitute(&|var| vars[var.index()].map(|index| Var::new(index).into()));
        target
    }

    /// The parameters of both, sorted unless they already agree, so that the operands' order cannot matter.
    fn joint_params(&self, other: &Self) -> Vec<String> {
        if self.params == other.params {
            return self.params.clone();
        }
        self.params.iter().chain(&other.params).cloned().sorted().dedup().collect()
    }

    fn mismatch(&self, other: &Self) -> Error {
        Error::SpaceMismatch(self.tuples.iter().join(" -> "), other.tuples.iter().join(" -> "))
    }

    /// Both operands over the same parameters. Their tuples must match.
    pub fn align(&self, other: &Self) -> Result<(Self, Region), Error> {
        if self.tuples != other.tuples {
            return Err(self.mismatch(other));
        }
        let (params, places) = (self.joint_params(other), [Some(0), Some(1)]);
        Ok((self.embed(&params, &self.tuples, &places), other.embed(&params, &self.tuples, &places).region))
    }

    /// Intersects with `other`, whose first tuple is our tuple `shared` and whose second one is new.
    pub fn join(&self, shared: usize, other: &Self, budget: &Budget) -> Result<Self, Error> {
        if other.tuples.first().is_some_and(|first| self.tuples.get(shared) != Some(first)) {
            return Err(self.mismatch(other));
        }
        let params = self.joint_params(other);
        let tuples = self.tuples.iter().chain(other.tuples.iter().skip(1)).cloned().collect_vec();
        let ours = self.embed(&params, &tuples, &[Some(0), Some(1)]);
        let theirs = other.embed(&params, &tuples, &[Some(shared), Some(self.tuples.len())]);
        Ok(ours.with_region(ours.region.intersect(&theirs.region, budget)?))
    }

    /// Projects out tuple `k`.
    pub fn drop_tuple(&self, k: usize, budget: &Budget) -> Result<Self, OverBudget> {
        let hidden = self.vars(k);
        let projected = self.with_region(self.region.project(|var| hidden.contains(&var.index()), budget)?);
        let mut tuples = self.tuples.clone();
        tuples.remove(k);
        let places = (0..self.tuples.len())
            .map(|other| (other != k).then(|| other - usize::from(other > k)))
            .collect_vec();
        Ok(projected.embed(&self.params, &tuples, &places))
    }

    /// Keeps the points whose last tuple is lexicographically least (or greatest) among those that agree on
    /// everything else.
    pub fn lex_optimum(&self, greatest: bool, budget: &Budget) -> Result<Self, OverBudget> {
        let Some(last) = self.tuples.len().checked_sub(1) else { return Ok(self.clone()) };
        let own = self.vars(last);
        let rival = |index: usize| Aff::from(Var::new(index + own.len()));
        let ours = own.clone().map(|index| Aff::from(Var::new(index))).collect_vec();
        let theirs = own.clone().map(rival).collect_vec();
        let order =
            if greatest { Region::lex_less(&ours, &theirs) } else { Region::lex_less(&theirs, &ours) };
        let rivals = self.region.substitute(&|var| own.contains(&var.index()).then(|| rival(var.index())));
        let beaten = rivals.intersect(&order, budget)?.project(|var| var.index() >= own.end, budget)?;
        Ok(self.with_region(self.region.subtract(&beaten, budget)?.coalesce(budget)?))
    }
}

/// Defines the operations that sets and maps have in common.
macro_rules! common_operations {
    ($type:ident) => {
        impl $type {
            pub fn params(&self) -> &[String] {
                &self.0.params
            }

            /// The constraints. Their variables are the parameters and then the tuples' entries, in order.
            pub fn region(&self) -> &Region {
                &self.0.region
            }

            pub fn union(&self, other: &Self) -> Result<Self, Error> {
                let (a, b) = self.0.align(&other.0)?;
                Ok(Self(a.with_region(a.region.union(&b))))
            }

            pub fn intersect(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
                let (a, b) = self.0.align(&other.0)?;
                Ok(Self(a.with_region(a.region.intersect(&b, budget)?)))
            }

            pub fn subtract(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
                let (a, b) = self.0.align(&other.0)?;
                Ok(Self(a.with_region(a.region.subtract(&b, budget)?)))
            }

            pub fn complement(&self, budget: &Budget) -> Result<Self, Error> {
                Ok(Self(self.0.with_region(self.0.region.complement(budget)?)))
            }

            /// The same elements, in fewer parts and with no redundant constraints.
            pub fn coalesce(&self, budget: &Budget) -> Result<Self, Error> {
                Ok(Self(self.0.with_region(self.0.region.coalesce(budget)?)))
            }

            /// A simpler description that has the same elements inside `context`.
            pub fn gist(&self, context: &Self, budget: &Budget) -> Result<Self, Error> {
                let (a, b) = self.0.align(&context.0)?;
                let context = crate::Polyhedron::envelope(b.parts(), budget)?;
                Ok(Self(a.with_region(a.region.gist(&context, budget)?)))
            }

            /// The lexicographically least point, or image of each argument, for each value of the
            /// parameters. Where there is no least one, the result has none.
            pub fn lexmin(&self, budget: &Budget) -> Result<Self, Error> {
                Ok(Self(self.0.lex_optimum(false, budget)?))
            }

            /// Like [`Self::lexmin`], for the greatest.
            pub fn lexmax(&self, budget: &Budget) -> Result<Self, Error> {
                Ok(Self(self.0.lex_optimum(true, budget)?))
            }

            pub fn is_empty(&self, budget: &Budget) -> Result<bool, Error> {
                Ok(self.0.region.is_empty(budget)?)
            }

            pub fn is_subset(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
                let (a, b) = self.0.align(&other.0)?;
                Ok(a.region.is_subset(&b, budget)?)
            }

            /// Whether both have the same elements, however they are written.
            pub fn is_equal(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
                let (a, b) = self.0.align(&other.0)?;
                Ok(a.region.is_equal(&b, budget)?)
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }
    };
}
pub(crate) use common_operations;
