//! Sets of named integer tuples.

use std::str::FromStr;

use crate::space::{Spaced, common_operations};
use crate::{Budget, Error, Map, Region, Tuple, notation};

/// A set of integer tuples that may depend on parameters, such as `[n] -> { S[i] : 0 <= i < n }`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Set(pub(crate) Spaced);

common_operations!(Set);

impl Set {
    /// The variables of `region` are `params`, then the entries of `tuple`. With no tuple, the set is one
    /// of parameter values.
    pub fn new(params: Vec<String>, tuple: Option<Tuple>, region: Region) -> Self {
        Self(Spaced { params, tuples: tuple.into_iter().collect(), region })
    }

    pub fn tuple(&self) -> Option<&Tuple> {
        self.0.tuples.first()
    }

    /// The image of this set under `map`.
    pub fn apply(&self, map: &Map, budget: &Budget) -> Result<Self, Error> {
        Ok(Self(self.0.join(0, &map.0, budget)?.drop_tuple(0, budget)?))
    }

    /// The values of the parameters for which this set has an element.
    pub fn parameter_values(&self, budget: &Budget) -> Result<Self, Error> {
        if self.tuple().is_none() { Ok(self.clone()) } else { Ok(Self(self.0.drop_tuple(0, budget)?)) }
    }
}

impl FromStr for Set {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        notation::parse(text, false).map(Self)
    }
}
