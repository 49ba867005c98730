//! Piecewise quasi-polynomials: counting, sums and bounds.

use itertools::Itertools;

use super::union_relation::lift;
use crate::count::{self, Pieces};
use crate::{
    Budget, Error, Extremum, Fold, Int, Map, Piecewise, Polynomial, PwAff, Rational, Region, Relation, Space,
    Spaced, Tuple, Union, UnionMap, Value, Var,
};

/// A piecewise quasi-polynomial, such as `[n] -> { [i] -> n * floor(i/2) : i > 0 }`. Outside its pieces it is zero.
pub type PwPolynomial = Piecewise<Polynomial>;
/// A piecewise maximum or minimum of quasi-polynomials, such as `[n] -> { max(n, n^2 - 4) : n > 0 }`.
pub type PwFold = Piecewise<Fold>;
pub type UnionPwPolynomial = Union<PwPolynomial>;
pub type UnionPwFold = Union<PwFold>;

/// One function of several, each given by disjoint pieces.
fn merged<V: Value>(space: Space, pieces: Vec<Pieces<V>>, budget: &Budget) -> Result<Piecewise<V>, Error> {
    let pieces = count::overlay(pieces, budget)?.into_iter().map(|(part, value)| (part.into(), value));
    Piecewise::from_pieces(space, None, pieces.collect()).coalesce(budget)
}

impl<const M: bool> Relation<M> {
    /// The number of points of a set, or of images of each argument of a map.
    ///
    /// ```
    /// # use rhomb_sets::{Budget, Set};
    /// let triangle: Set = "[n] -> { [i, j] : 0 <= j <= i < n }".parse()?;
    /// assert_eq!(triangle.count(&Budget::default())?.to_string(), "[n] -> { 1/2 * n^2 + 1/2 * n : n >= 1 }");
    /// # Ok::<(), rhomb_sets::Error>(())
    /// ```
    pub fn count(&self, budget: &Budget) -> Result<PwPolynomial, Error> {
        let (vars, mut pieces) = (self.space.dims(self.space.last_dims()), Vec::new());
        for part in self.region.coalesce(budget)?.disjoint(budget)?.parts() {
            pieces.push(count::sum(part, &Polynomial::from(Rational::ONE), &vars, budget)?);
        }
        merged(self.space.with_tuples(self.space.tuples().iter().dropping_back(1).cloned()), pieces, budget)
    }
}

impl<V: Value> Piecewise<V> {
    /// The variables that a sum or a bound runs over, and the space of those that remain. For a nested tuple
    /// `[a -> b]` they are `b` and `a`; otherwise only the parameters remain.
    fn reduction(&self) -> (Vec<Var>, Space) {
        let kept = self.space().tuples().first().and_then(Tuple::as_pair).map(|(outer, _)| outer.clone());
        let rest = self.space().with_tuples(kept);
        (self.space().dims(rest.n_dims()..self.space().n_dims()), rest)
    }

    /// The function `[a -> b] -> self(b)` on the pairs of `map`.
    fn on_pairs(&self, map: &Map, budget: &Budget) -> Result<Self, Error> {
        self.after(&map.range_map().to_function(budget)?, budget)
    }
}

impl From<&PwAff> for PwPolynomial {
    fn from(function: &PwAff) -> Self {
        function.map_values(|value| value.into())
    }
}

impl PwPolynomial {
    /// The value where the variables, parameters first, have these values; `None` if it is infinite.
    pub fn evaluate(&self, point: &[Int]) -> Option<Rational> {
        self.piece_at(point)
            .map_or(Some(Rational::ZERO), |value| value.evaluate(&|var| point[var.index()].clone()))
    }

    pub fn add(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.union(other, budget)
    }

    pub fn subtract(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.union(&other.negate(), budget)
    }

    pub fn negate(&self) -> Self {
        self.map_values(|value| -value)
    }

    pub fn multiply(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.combine(other, budget, |a, b| [(Region::universe(), a * b)])
    }

    /// The sum over all arguments, or over `b` if they are nested as `[a -> b]`.
    pub fn sum(&self, budget: &Budget) -> Result<Self, Error> {
        let ((vars, space), mut pieces) = (self.reduction(), Vec::new());
        for (region, value) in self.pieces() {
            for part in region.disjoint(budget)?.parts() {
                pieces.push(count::sum(part, value, &vars, budget)?);
            }
        }
        merged(space, pieces, budget)
    }

    /// The sum over the images of each argument of `map`.
    pub fn sum_over(&self, map: &Map, budget: &Budget) -> Result<Self, Error> {
        self.on_pairs(map, budget)?.sum(budget)
    }

    /// A bound on the values in the pieces, over the same arguments as [`Self::sum`], and whether it is known to
    /// be reached.
    ///
    /// ```
    /// # use rhomb_sets::{Budget, Extremum, PwPolynomial};
    /// let squares: PwPolynomial = "[n] -> { [i] -> i^2 : 0 <= i <= n }".parse()?;
    /// let (bound, is_tight) = squares.bound(Extremum::Max, &Budget::default())?;
    /// assert_eq!((&*bound.to_string(), is_tight), ("[n] -> { max(n^2) : n >= 0 }", true));
    /// # Ok::<(), rhomb_sets::Error>(())
    /// ```
    pub fn bound(&self, extremum: Extremum, budget: &Budget) -> Result<(PwFold, bool), Error> {
        self.map_values(|value| Fold::new(extremum, [value.clone()])).bound(budget)
    }
}

impl PwFold {
    /// The value where the variables, parameters first, have these values; `None` outside the pieces, or if it is
    /// infinite.
    pub fn evaluate(&self, point: &[Int]) -> Option<Rational> {
        self.piece_at(point)?.evaluate(&|var| point[var.index()].clone())
    }

    /// Like [`PwPolynomial::bound`], on the side of this fold.
    pub fn bound(&self, budget: &Budget) -> Result<(Self, bool), Error> {
        let ((vars, space), mut pieces, mut is_tight) = (self.reduction(), Vec::new(), true);
        for (region, fold) in self.pieces() {
            for (part, value) in region.parts().iter().cartesian_product(fold.polynomials()) {
                is_tight &= count::bound(part, value, fold.extremum(), &vars, &mut pieces, budget)?;
            }
        }
        let pieces = count::disjoint(pieces, budget)?.into_iter();
        let pruned =
            pieces.map(|(part, fold)| Ok::<_, Error>((part.clone().into(), fold.pruned(&part, budget)?)));
        Ok((Self::from_pieces(space, None, pruned.try_collect()?).coalesce(budget)?, is_tight))
    }

    /// The bound over the images of each argument of `map`.
    pub fn bound_over(&self, map: &Map, budget: &Budget) -> Result<(Self, bool), Error> {
        self.on_pairs(map, budget)?.bound(budget)
    }
}

impl UnionPwPolynomial {
    lift!(each PwPolynomial: sum -> Self);
    lift!(pairs PwPolynomial: multiply(Self) -> Self, sum_over(UnionMap) -> Self);
    lift!(plain PwPolynomial: negate.Ok -> Self);

    /// [`PwPolynomial::bound`] over all members.
    pub fn bound(&self, extremum: Extremum, budget: &Budget) -> Result<(UnionPwFold, bool), Error> {
        self.map(budget, |member| Ok(member.map_values(|value| Fold::new(extremum, [value.clone()]))))?
            .bound(budget)
    }
}

impl UnionPwFold {
    /// [`PwFold::bound`] over all members.
    pub fn bound(&self, budget: &Budget) -> Result<(Self, bool), Error> {
        let bounds: Vec<_> = self.members().iter().map(|member| member.bound(budget)).try_collect()?;
        let is_tight = bounds.iter().all(|bound| bound.1);
        Ok((Self::new(Spaced::params(self), bounds.into_iter().map(|bound| bound.0), budget)?, is_tight))
    }
}
