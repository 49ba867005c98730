//! Relations between named integer tuples.

use std::str::FromStr;

use crate::space::{Spaced, common_operations};
use crate::{Budget, Error, Region, Set, Tuple, notation};

/// A binary relation on integer tuples, such as `[n] -> { S[i] -> A[i + 1] : i < n }`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Map(pub(crate) Spaced);

common_operations!(Map);

impl Map {
    /// The variables of `region` are `params`, then the entries of `from`, then those of `to`.
    pub fn new(params: Vec<String>, from: Tuple, to: Tuple, region: Region) -> Self {
        Self(Spaced { params, tuples: vec![from, to], region })
    }

    /// The tuples on the left and on the right.
    pub fn tuples(&self) -> (&Tuple, &Tuple) {
        (&self.0.tuples[0], &self.0.tuples[1])
    }

    pub fn reverse(&self) -> Self {
        let (from, to) = self.tuples();
        Self(self.0.embed(&self.0.params, &[to.clone(), from.clone()], &[Some(1), Some(0)]))
    }

    pub fn domain(&self, budget: &Budget) -> Result<Set, Error> {
        Ok(Set(self.0.drop_tuple(1, budget)?))
    }

    pub fn range(&self, budget: &Budget) -> Result<Set, Error> {
        Ok(Set(self.0.drop_tuple(0, budget)?))
    }

    pub fn intersect_domain(&self, domain: &Set, budget: &Budget) -> Result<Self, Error> {
        Ok(Self(self.0.join(0, &domain.0, budget)?))
    }

    pub fn intersect_range(&self, range: &Set, budget: &Budget) -> Result<Self, Error> {
        Ok(Self(self.0.join(1, &range.0, budget)?))
    }

    /// This relation followed by `next`.
    pub fn then(&self, next: &Self, budget: &Budget) -> Result<Self, Error> {
        Ok(Self(self.0.join(1, &next.0, budget)?.drop_tuple(1, budget)?))
    }
}

impl FromStr for Map {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        notation::parse(text, true).map(Self)
    }
}
