//! Piecewise quasi-affine functions.

use super::union_relation::lift;
use crate::{
    Aff, Budget, Constraint, Error, Int, Map, Optimum, Piecewise, Polyhedron, Ratio, Rational, Region, Set,
    Spaced, Tuple, Union, UnionMap, UnionSet, Value, Var,
};

/// A quasi-affine function with one value, which may be a fraction: `{ [i] -> [(i)/2] : i > 0 }`.
///
/// ```
/// use rhomb_sets::{Budget, PwAff};
///
/// let (i, limit): (PwAff, PwAff) = ("{ [i] -> [(i)] }".parse()?, "{ [i] -> [(9)] }".parse()?);
/// let least = i.min(&limit, &Budget::default())?;
/// assert_eq!(least.to_string(), "{ [i0] -> [(9)] : i0 >= 10; [i0] -> [(i0)] : i0 <= 9 }");
/// # Ok::<(), rhomb_sets::Error>(())
/// ```
pub type PwAff = Piecewise<Ratio>;
/// A quasi-affine function whose values are a tuple of integers: `{ S[i] -> A[floor(i/2), i mod 2] }`.
pub type PwMultiAff = Piecewise<Vec<Aff>>;
pub type UnionPwAff = Union<PwAff>;
pub type UnionPwMultiAff = Union<PwMultiAff>;

impl Value for Ratio {
    fn zero(_: Option<&Tuple>) -> Self {
        0.into()
    }

    fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        Self::substitute(self, value)
    }

    fn merge(&self, other: &Self) -> Self {
        self.clone() + other.clone()
    }

    fn show(&self, _: Option<&Tuple>, names: &dyn Fn(Var) -> String) -> String {
        let divisor =
            if *self.denominator() == 1 { String::new() } else { format!("/{}", self.denominator()) };
        format!("[({}){divisor}]", self.numerator().show(names))
    }
}

impl Value for Vec<Aff> {
    fn zero(range: Option<&Tuple>) -> Self {
        vec![Aff::ZERO; range.map_or(0, |range| range.len)]
    }

    fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.iter().map(|aff| aff.substitute(value)).collect()
    }

    fn merge(&self, other: &Self) -> Self {
        self.iter().zip(other).map(|(a, b)| a + b).collect()
    }

    fn show(&self, range: Option<&Tuple>, names: &dyn Fn(Var) -> String) -> String {
        let mut entries = self.iter().map(|aff| format!("({})", aff.show(names)));
        range.map_or_else(|| "[]".to_owned(), |range| range.show(&mut || entries.next().unwrap_or_default()))
    }
}

impl PwAff {
    /// One expression on all of `domain`.
    pub fn new(domain: &Set, value: impl Into<Ratio>) -> Self {
        Self::from_pieces(domain.space().clone(), None, vec![(domain.region().clone(), value.into())])
    }

    /// The value where the variables, parameters first, have these values.
    pub fn evaluate(&self, point: &[Int]) -> Option<Rational> {
        Some(self.piece_at(point)?.evaluate(&|var| point[var.index()].clone()))
    }

    /// The sum, where both are defined.
    pub fn add(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.combine(other, budget, |a, b| [(Region::universe(), a.merge(b))])
    }

    /// The difference, where both are defined.
    pub fn subtract(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.add(&other.negate(), budget)
    }

    pub fn negate(&self) -> Self {
        self.map_values(|value| -value.clone())
    }

    pub fn scale(&self, factor: &Rational) -> Self {
        self.map_values(|value| value.clone() * factor)
    }

    pub fn floor(&self) -> Self {
        self.map_values(|value| value.floor().into())
    }

    pub fn ceil(&self) -> Self {
        self.map_values(|value| value.ceil().into())
    }

    /// The remainder by a positive modulus.
    pub fn modulo(&self, modulus: &Int) -> Self {
        self.map_values(|value| value.modulo(modulus))
    }

    /// The lesser value, where both are defined.
    pub fn min(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.combine(other, budget, |a, b| {
            let excess = (a.clone() - b.clone()).into_numerator();
            [(Constraint::le(&excess, 0).into(), a.clone()), (Constraint::lt(0, excess).into(), b.clone())]
        })
    }

    /// The greater value, where both are defined.
    pub fn max(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        Ok(Self::min(&self.negate(), &other.negate(), budget)?.negate())
    }

    /// The least of the values that are defined.
    pub fn union_min(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.extend(other, Self::min(self, other, budget)?, budget)
    }

    /// The greatest of the values that are defined.
    pub fn union_max(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.extend(other, Self::max(self, other, budget)?, budget)
    }

    /// The arguments at which `other - self` satisfies the constraint that `test` makes.
    fn compare(&self, other: &Self, test: fn(Aff) -> Constraint, budget: &Budget) -> Result<Set, Error> {
        let holds =
            |a: &Ratio, b: &Ratio| [(test((b.clone() - a.clone()).into_numerator()).into(), Ratio::from(0))];
        Ok(self.combine(other, budget, holds)?.domain())
    }

    /// The arguments at which this function is at most `other`.
    pub fn le_set(&self, other: &Self, budget: &Budget) -> Result<Set, Error> {
        self.compare(other, Constraint::non_negative, budget)
    }

    /// The arguments at which this function is less than `other`.
    pub fn lt_set(&self, other: &Self, budget: &Budget) -> Result<Set, Error> {
        self.compare(other, |gap| Constraint::lt(0, gap), budget)
    }

    /// The arguments at which both have the same value.
    pub fn eq_set(&self, other: &Self, budget: &Budget) -> Result<Set, Error> {
        self.compare(other, Constraint::zero, budget)
    }

    /// Whether both have the same domain and the same values on it.
    pub fn is_equal(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        self.domain().union(&other.domain())?.is_subset(&self.eq_set(other, budget)?, budget)
    }

    /// The least value, over all arguments and parameters.
    pub fn minimum(&self, budget: &Budget) -> Result<Optimum<Rational>, Error> {
        self.pieces().iter().try_fold(Optimum::Empty, |least, (region, value)| {
            Ok(least.least(
                region.minimum(value.numerator(), budget)?.map(|own| Rational::new(own, value.denominator())),
            ))
        })
    }

    /// The greatest value, over all arguments and parameters.
    pub fn maximum(&self, budget: &Budget) -> Result<Optimum<Rational>, Error> {
        Ok(self.negate().minimum(budget)?.map(|least| -&least))
    }

    /// The function into `[value]`, where the value is an integer.
    pub fn to_multi(&self) -> PwMultiAff {
        let piece = |(region, value): &(Region, Ratio)| {
            (region.restrict(&value.is_whole().into()), vec![value.floor()])
        };
        PwMultiAff::from_pieces(
            self.space().clone(),
            Some(Tuple::unnamed(1)),
            self.pieces().iter().map(piece).collect(),
        )
    }
}

impl PwMultiAff {
    /// The constraints between the arguments and, after them, the values.
    pub(crate) fn graph(&self) -> Region {
        let first = self.space().n_vars();
        let parts = self.pieces().iter().flat_map(|(region, values)| {
            let equalities =
                values.iter().enumerate().map(|(k, value)| Constraint::equal(Var::new(first + k), value));
            region.restrict(&equalities.collect::<Polyhedron>()).into_parts()
        });
        parts.collect()
    }

    /// The map from each argument to its value. A function of parameters alone maps from `[]`.
    pub fn to_map(&self) -> Map {
        let [from, to] = [self.space().tuples().first(), self.range_tuple()]
            .map(|t| t.cloned().unwrap_or(Tuple::unnamed(0)));
        Map::new(self.params().clone(), from, to, self.graph())
    }

    /// One entry of the values.
    pub fn entry(&self, index: usize) -> Option<PwAff> {
        self.range_tuple().filter(|range| index < range.len)?;
        let piece = |(region, values): &(Region, Vec<Aff>)| (region.clone(), Ratio::from(&values[index]));
        Some(PwAff::from_pieces(self.space().clone(), None, self.pieces().iter().map(piece).collect()))
    }

    /// The values where the variables, parameters first, have these values.
    pub fn evaluate(&self, point: &[Int]) -> Option<Vec<Int>> {
        Some(
            self.piece_at(point)?.iter().map(|aff| aff.evaluate(&|var| point[var.index()].clone())).collect(),
        )
    }

    /// The sum, where both are defined.
    pub fn add(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.check_range(other)?;
        self.combine(other, budget, |a, b| [(Region::universe(), a.merge(b))])
    }

    /// The values of both in one flat tuple, where both are defined.
    pub fn flat_range_product(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        let len = self.range_tuple().into_iter().chain(other.range_tuple()).map(|range| range.len).sum();
        let product = self.combine(other, budget, |a, b| [(Region::universe(), [&a[..], b].concat())])?;
        Ok(product.with_range(Tuple::unnamed(len)))
    }

    /// The arguments whose value is in `set`.
    pub fn preimage(&self, set: &Set, budget: &Budget) -> Result<Set, Error> {
        Ok(PwAff::new(set, 0).after(self, budget)?.domain())
    }
}

impl UnionPwAff {
    lift!(pairs PwAff: add(Self) -> Self, subtract(Self) -> Self);
    lift!(plain PwAff: negate.Ok -> Self, floor.Ok -> Self, to_multi.Ok -> UnionPwMultiAff);
}

impl UnionPwMultiAff {
    lift!(pairs PwMultiAff: add(Self) -> Self, flat_range_product(Self) -> Self, preimage(UnionSet) -> UnionSet);
    lift!(plain PwMultiAff: to_map.Ok -> UnionMap);
}
