//! Sets of named integer tuples.

use crate::{Budget, Constraint, Error, Map, Params, Polyhedron, Region, Relation, Space, Tuple};

/// A set of integer tuples that may depend on parameters, such as `[n] -> { S[i] : 0 <= i < n }`.
pub type Set = Relation<false>;

impl Set {
    /// The variables of `region` are `params`, then the entries of `tuple`. With no tuple, the set is one
    /// of parameter values.
    pub fn new(params: impl Into<Params>, tuple: Option<Tuple>, region: Region) -> Self {
        Self { space: Space::new(params, tuple), region }
    }

    pub fn tuple(&self) -> Option<&Tuple> {
        self.space.tuples().first()
    }

    /// The tuple, or `[]` for a set of parameter values.
    pub(crate) fn own_tuple(&self) -> Tuple {
        self.tuple().cloned().unwrap_or_else(|| Tuple::unnamed(0))
    }

    /// The same points under another tuple of the same length.
    pub fn with_tuple(&self, tuple: Tuple) -> Result<Self, Error> {
        let result = self.retupled([tuple]);
        if result.space.n_dims() == self.space.n_dims() {
            Ok(result)
        } else {
            Err(self.space.mismatch(&result.space))
        }
    }

    /// The image of this set under `map`.
    pub fn apply(&self, map: &Map, budget: &Budget) -> Result<Self, Error> {
        let (from, to) = map.tuples();
        if self.tuple() != Some(from) {
            return Err(self.space.mismatch(&map.space));
        }
        let place = |dim| if dim < from.len { to.len + dim } else { dim - from.len };
        self.join(place, map, place, [to.clone()], budget)
    }

    /// The map from each point of this set to each point of `range`.
    pub fn map_to(&self, range: &Self, budget: &Budget) -> Result<Map, Error> {
        let len = self.space.n_dims();
        self.join(|dim| dim, range, |dim| len + dim, [self.own_tuple(), range.own_tuple()], budget)
    }

    /// The pairs `[a -> b]` of a point of this set and one of `other`.
    pub fn product(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.map_to(other, budget)?.wrap())
    }

    /// The map whose pairs are the points of this set, which must be nested.
    pub fn unwrap(&self) -> Result<Map, Error> {
        let pair = self.tuple().and_then(Tuple::as_pair);
        let (from, to) = pair.ok_or_else(|| Error::WrongShape(self.space.clone(), "nested"))?;
        Ok(self.retupled([from.clone(), to.clone()]))
    }

    /// The map from each point to itself.
    pub fn identity(&self) -> Map {
        let (tuple, len) = (self.own_tuple(), self.space.n_dims());
        let same: Polyhedron =
            (0..len).map(|k| Constraint::equal(self.space.dim(k), self.space.dim(len + k))).collect();
        Map::new(self.params().clone(), tuple.clone(), tuple, self.region.restrict(&same))
    }

    /// The map from each point to the points of `other` that are lexicographically greater.
    pub fn lex_lt(&self, other: &Self, budget: &Budget) -> Result<Map, Error> {
        self.identity().lex_lt(&other.identity(), budget)
    }

    /// The map from each point to the points of `other` that are lexicographically greater or equal.
    pub fn lex_le(&self, other: &Self, budget: &Budget) -> Result<Map, Error> {
        self.identity().lex_le(&other.identity(), budget)
    }

    /// The sums of a point of this set and one of `other`.
    pub fn sum(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.space.check_tuples(&other.space)?;
        let origin = Self::new(Params::default(), None, Region::universe());
        origin.map_to(self, budget)?.sum(&origin.map_to(other, budget)?, budget)?.range(budget)
    }
}
