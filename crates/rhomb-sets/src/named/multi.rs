//! Tuples of functions, each with pieces of its own.

use crate::{
    Budget, Error, Map, Params, PwAff, Spaced, Tuple, UnionMap, UnionPwAff, UnionPwMultiAff, UnionSet,
};

/// A tuple whose entries are functions over the same parameters.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Multi<T> {
    params: Params,
    tuple: Tuple,
    entries: Vec<T>,
}

/// `{ [i] -> [((i) : i > 0), (2)] }`.
pub type MultiPwAff = Multi<PwAff>;
/// `[{ S[i] -> [(i)]; T[] -> [(0)] }, { S[i] -> [(1)]; T[] -> [(0)] }]`, as the rows of a band.
pub type MultiUnionPwAff = Multi<UnionPwAff>;

impl<T: Spaced> Multi<T> {
    /// A flat tuple of this name.
    pub fn new(name: &str, entries: Vec<T>) -> Self {
        Self::with_tuple(&Params::default(), Tuple::new(name, entries.len()), entries)
    }

    pub(crate) fn with_tuple(params: &Params, tuple: Tuple, mut entries: Vec<T>) -> Self {
        let params = Params::join_all([params].into_iter().chain(entries.iter().map(Spaced::params)));
        for entry in entries.iter_mut().filter(|entry| *entry.params() != params) {
            *entry = entry.with_params(&params);
        }
        Self { params, tuple, entries }
    }

    pub fn tuple(&self) -> &Tuple {
        &self.tuple
    }

    pub fn entries(&self) -> &[T] {
        &self.entries
    }

    /// The same tuple with each entry changed.
    pub fn map<U: Spaced>(&self, change: impl FnMut(&T) -> Result<U, Error>) -> Result<Multi<U>, Error> {
        Ok(Multi::with_tuple(
            &self.params,
            self.tuple.clone(),
            self.entries.iter().map(change).collect::<Result<_, _>>()?,
        ))
    }
}

impl<T: Spaced> Spaced for Multi<T> {
    fn params(&self) -> &Params {
        &self.params
    }

    fn with_params(&self, params: &Params) -> Self {
        let entries = self.entries.iter().map(|entry| entry.with_params(params)).collect();
        Self { params: params.clone(), tuple: self.tuple.clone(), entries }
    }
}

impl MultiUnionPwAff {
    /// The function from the points of `domain` at which all entries are integers to the tuple of them.
    pub fn to_function(&self, domain: &UnionSet, budget: &Budget) -> Result<UnionPwMultiAff, Error> {
        let start = domain.map(budget, |set| {
            let piece = (set.region().clone(), Vec::new());
            Ok(crate::PwMultiAff::from_pieces(set.space().clone(), Some(Tuple::unnamed(0)), vec![piece]))
        })?;
        let flat = self
            .entries
            .iter()
            .try_fold(start, |so_far, entry| so_far.flat_range_product(&entry.to_multi(), budget))?;
        flat.map(budget, |function| Ok(function.clone().with_range(self.tuple.clone())))
    }

    /// [`Self::to_function`] as a map.
    pub fn to_map(&self, domain: &UnionSet, budget: &Budget) -> Result<UnionMap, Error> {
        Ok(self.to_function(domain, budget)?.to_map())
    }
}

impl MultiPwAff {
    /// The map from the points at which all entries are integers to the tuple of them. `None` with no entries.
    pub fn to_map(&self, budget: &Budget) -> Result<Option<Map>, Error> {
        let Some((first, rest)) = self.entries.split_first() else { return Ok(None) };
        let map = rest
            .iter()
            .try_fold(first.to_multi(), |so_far, entry| so_far.flat_range_product(&entry.to_multi(), budget))?
            .to_map();
        map.with_tuples(map.tuples().0.clone(), self.tuple.clone()).map(Some)
    }
}
