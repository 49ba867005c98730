//! Relations between named integer tuples.

use itertools::Itertools;

use crate::{Aff, Budget, Constraint, Error, Params, Polyhedron, Region, Relation, Set, Space, Tuple};

/// A binary relation on integer tuples, such as `[n] -> { S[i] -> A[i + 1] : i < n }`.
pub type Map = Relation<true>;

/// Where each entry goes when consecutive blocks, given as their length and new start, move.
fn blocks<const N: usize>(moves: [(usize, usize); N]) -> impl Fn(usize) -> usize {
    move |mut dim| {
        for (len, start) in moves {
            if dim < len {
                return start + dim;
            }
            dim -= len;
        }
        unreachable!("the blocks cover all entries")
    }
}

impl Map {
    /// The variables of `region` are `params`, then the entries of `from`, then those of `to`.
    pub fn new(params: impl Into<Params>, from: Tuple, to: Tuple, region: Region) -> Self {
        Self { space: Space::new(params, [from, to]), region }
    }

    /// The tuples on the left and on the right.
    pub fn tuples(&self) -> (&Tuple, &Tuple) {
        (&self.space.tuples()[0], &self.space.tuples()[1])
    }

    /// The same pairs under other tuples of the same lengths.
    pub fn with_tuples(&self, from: Tuple, to: Tuple) -> Result<Self, Error> {
        let fits = (from.len, to.len) == (self.tuples().0.len, self.tuples().1.len);
        let result = self.retupled([from, to]);
        if fits { Ok(result) } else { Err(self.space.mismatch(&result.space)) }
    }

    fn permuted(&self, from: Tuple, to: Tuple, place: impl Fn(usize) -> usize) -> Self {
        Self::new(self.params().clone(), from, to, self.moved(self.params(), place).into_owned())
    }

    fn require<const M: bool>(&self, fits: bool, other: &Relation<M>) -> Result<(), Error> {
        if fits { Ok(()) } else { Err(self.space.mismatch(&other.space)) }
    }

    fn nested<'a>(&self, tuple: &'a Tuple) -> Result<(&'a Tuple, &'a Tuple), Error> {
        tuple
            .as_pair()
            .ok_or_else(|| Error::WrongShape(self.space.clone(), "nested on the side that this needs"))
    }

    pub fn reverse(&self) -> Self {
        let (from, to) = self.tuples();
        self.permuted(to.clone(), from.clone(), blocks([(from.len, to.len), (to.len, 0)]))
    }

    pub fn domain(&self, budget: &Budget) -> Result<Set, Error> {
        self.reshaped([self.tuples().0.clone()], |dim| dim, budget)
    }

    pub fn range(&self, budget: &Budget) -> Result<Set, Error> {
        let (from, to) = self.tuples();
        self.reshaped([to.clone()], blocks([(from.len, to.len), (to.len, 0)]), budget)
    }

    /// The pairs of this space whose left side is in `set`. A set of parameter values fits any side.
    fn with_domain_of(&self, set: &Set) -> Result<Self, Error> {
        self.require(set.tuple().is_none_or(|tuple| tuple == self.tuples().0), set)?;
        Ok(set.retupled(self.space.tuples().iter().cloned()))
    }

    fn with_range_of(&self, set: &Set) -> Result<Self, Error> {
        let (from, to) = self.tuples();
        self.require(set.tuple().is_none_or(|tuple| tuple == to), set)?;
        let region = set.moved(set.params(), |dim| from.len + dim).into_owned();
        Ok(Self::new(set.params().clone(), from.clone(), to.clone(), region))
    }

    pub fn intersect_domain(&self, domain: &Set, budget: &Budget) -> Result<Self, Error> {
        self.intersect(&self.with_domain_of(domain)?, budget)
    }

    pub fn intersect_range(&self, range: &Set, budget: &Budget) -> Result<Self, Error> {
        self.intersect(&self.with_range_of(range)?, budget)
    }

    pub fn subtract_domain(&self, domain: &Set, budget: &Budget) -> Result<Self, Error> {
        self.subtract(&self.with_domain_of(domain)?, budget)
    }

    pub fn subtract_range(&self, range: &Set, budget: &Budget) -> Result<Self, Error> {
        self.subtract(&self.with_range_of(range)?, budget)
    }

    pub fn gist_domain(&self, context: &Set, budget: &Budget) -> Result<Self, Error> {
        self.gist(&self.with_domain_of(context)?, budget)
    }

    pub fn gist_range(&self, context: &Set, budget: &Budget) -> Result<Self, Error> {
        self.gist(&self.with_range_of(context)?, budget)
    }

    /// This relation followed by `next`.
    ///
    /// ```
    /// # use rhomb_sets::{Budget, Map};
    /// let step: Map = "{ [i] -> [i + 1] }".parse()?;
    /// assert_eq!(step.then(&step, &Budget::default())?.to_string(), "{ [i0] -> [i0 + 2] }");
    /// # Ok::<(), rhomb_sets::Error>(())
    /// ```
    pub fn then(&self, next: &Self, budget: &Budget) -> Result<Self, Error> {
        let ((a, b), (via, c)) = (self.tuples(), next.tuples());
        self.require(b == via, next)?;
        let (ours, theirs) = ([(a.len, 0), (b.len, a.len + c.len)], [(b.len, a.len + c.len), (c.len, a.len)]);
        self.join(blocks(ours), next, blocks(theirs), [a.clone(), c.clone()], budget)
    }

    /// This relation with its left side mapped by `map`.
    pub fn apply_domain(&self, map: &Self, budget: &Budget) -> Result<Self, Error> {
        self.require(self.tuples().0 == map.tuples().0, map)?;
        map.reverse().then(self, budget)
    }

    /// The set of the pairs `[a -> b]`.
    pub fn wrap(&self) -> Set {
        self.retupled([Tuple::pair(self.tuples().0, self.tuples().1)])
    }

    /// `[a -> b] -> f`, where `value` gives entry `k` of `f` from the variables of `a` and `b`.
    fn pair_map(&self, to: &Tuple, value: impl Fn(usize) -> Aff) -> Self {
        let first = self.space.n_dims();
        let values: Polyhedron =
            (0..to.len).map(|k| Constraint::equal(self.space.dim(first + k), value(k))).collect();
        Self::new(self.params().clone(), self.wrap().own_tuple(), to.clone(), self.region.restrict(&values))
    }

    /// `[a -> b] -> a`.
    pub fn domain_map(&self) -> Self {
        self.pair_map(self.tuples().0, |k| self.space.dim(k).into())
    }

    /// `[a -> b] -> b`.
    pub fn range_map(&self) -> Self {
        self.pair_map(self.tuples().1, |k| self.space.dim(self.tuples().0.len + k).into())
    }

    /// `[a -> b] -> b - a`. Both sides must have the same tuple.
    pub fn deltas_map(&self) -> Result<Self, Error> {
        let (from, to) = self.tuples();
        if from != to {
            return Err(Error::WrongShape(self.space.clone(), "that of a map from a tuple to itself"));
        }
        Ok(self.pair_map(to, |k| Aff::from(self.space.dim(from.len + k)) - self.space.dim(k)))
    }

    /// The differences `b - a` of the pairs `a -> b`.
    pub fn deltas(&self, budget: &Budget) -> Result<Set, Error> {
        self.deltas_map()?.range(budget)
    }

    /// `[a -> c] -> [b -> d]` for `a -> b` here and `c -> d` in `other`.
    pub fn product(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        let ((a, b), (c, d)) = (self.tuples(), other.tuples());
        let (ours, theirs) =
            ([(a.len, 0), (b.len, a.len + c.len)], [(c.len, a.len), (d.len, a.len + c.len + b.len)]);
        self.join(blocks(ours), other, blocks(theirs), [Tuple::pair(a, c), Tuple::pair(b, d)], budget)
    }

    /// `a -> [b -> c]` for `a -> b` here and `a -> c` in `other`.
    pub fn range_product(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        let ((a, b), (shared, c)) = (self.tuples(), other.tuples());
        self.require(a == shared, other)?;
        self.join(
            |dim| dim,
            other,
            blocks([(a.len, 0), (c.len, a.len + b.len)]),
            [a.clone(), Tuple::pair(b, c)],
            budget,
        )
    }

    /// Like [`Self::range_product`], with one flat tuple on the right.
    pub fn flat_range_product(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        let product = self.range_product(other, budget)?;
        Ok(product.retupled([self.tuples().0.clone(), Tuple::unnamed(product.tuples().1.len)]))
    }

    /// `[a -> b] -> c` for `a -> c` here and `b -> c` in `other`.
    pub fn domain_product(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.require(self.tuples().1 == other.tuples().1, other)?;
        Ok(self.reverse().range_product(&other.reverse(), budget)?.reverse())
    }

    /// `a -> b` for `a -> [b -> c]`.
    pub fn range_factor_domain(&self, budget: &Budget) -> Result<Self, Error> {
        let (b, _) = self.nested(self.tuples().1)?;
        self.reshaped([self.tuples().0.clone(), b.clone()], |dim| dim, budget)
    }

    /// `a -> c` for `a -> [b -> c]`.
    pub fn range_factor_range(&self, budget: &Budget) -> Result<Self, Error> {
        let (a, (b, c)) = (self.tuples().0, self.nested(self.tuples().1)?);
        self.reshaped(
            [a.clone(), c.clone()],
            blocks([(a.len, 0), (b.len, a.len + c.len), (c.len, a.len)]),
            budget,
        )
    }

    /// `a -> c` for `[a -> b] -> c`.
    pub fn domain_factor_domain(&self, budget: &Budget) -> Result<Self, Error> {
        self.curry()?.range_factor_range(budget)
    }

    /// `b -> c` for `[a -> b] -> c`.
    pub fn domain_factor_range(&self, budget: &Budget) -> Result<Self, Error> {
        self.curry()?.range(budget)?.unwrap()
    }

    /// `a -> [b -> c]` for `[a -> b] -> c`.
    pub fn curry(&self) -> Result<Self, Error> {
        let (a, b) = self.nested(self.tuples().0)?;
        Ok(self.retupled([a.clone(), Tuple::pair(b, self.tuples().1)]))
    }

    /// `[a -> b] -> c` for `a -> [b -> c]`.
    pub fn uncurry(&self) -> Result<Self, Error> {
        let (b, c) = self.nested(self.tuples().1)?;
        Ok(self.retupled([Tuple::pair(self.tuples().0, b), c.clone()]))
    }

    /// `[a -> c] -> [b -> d]` for `[a -> b] -> [c -> d]`.
    pub fn zip(&self) -> Result<Self, Error> {
        let ((a, b), (c, d)) = (self.nested(self.tuples().0)?, self.nested(self.tuples().1)?);
        let place =
            blocks([(a.len, 0), (b.len, a.len + c.len), (c.len, a.len), (d.len, a.len + b.len + c.len)]);
        Ok(self.permuted(Tuple::pair(a, c), Tuple::pair(b, d), place))
    }

    /// `a -> b + c` for `a -> b` here and `a -> c` in `other`.
    pub fn sum(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.space.check_tuples(&other.space)?;
        let (to, pairs) = (self.tuples().1, self.range_product(other, budget)?);
        let all = Self::new(Params::default(), to.clone(), to.clone(), Region::universe());
        pairs.then(&all.pair_map(to, |k| Aff::from(all.space.dim(k)) + all.space.dim(to.len + k)), budget)
    }

    fn lex_order(&self, other: &Self, or_equal: bool, budget: &Budget) -> Result<Self, Error> {
        let to = self.tuples().1;
        self.require(to == other.tuples().1, other)?;
        let space = Space::new(Params::default(), [to.clone(), to.clone()]);
        let [a, b] = [0, to.len]
            .map(|start| space.dims(start..start + to.len).into_iter().map(Aff::from).collect_vec());
        let equal = or_equal.then(|| a.iter().zip(&b).map(|(a, b)| Constraint::equal(a, b)).collect());
        let order =
            Self { space, region: Region::lex_less(&a, &b).into_parts().into_iter().chain(equal).collect() };
        self.then(&order, budget)?.then(&other.reverse(), budget)
    }

    /// `a -> b` where an image of `a` here comes lexicographically before one of `b` in `other`.
    pub fn lex_lt(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.lex_order(other, false, budget)
    }

    /// Like [`Self::lex_lt`], with equal images too.
    pub fn lex_le(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.lex_order(other, true, budget)
    }

    /// Whether every pair has equal sides.
    pub fn is_identity(&self, budget: &Budget) -> Result<bool, Error> {
        let (from, to) = self.tuples();
        let all = Set::new(Params::default(), Some(from.clone()), Region::universe());
        if from == to { self.is_subset(&all.identity(), budget) } else { self.is_empty(budget) }
    }

    /// Whether no argument has two images.
    pub fn is_single_valued(&self, budget: &Budget) -> Result<bool, Error> {
        self.reverse().is_injective(budget)
    }

    /// Whether no two arguments share an image.
    pub fn is_injective(&self, budget: &Budget) -> Result<bool, Error> {
        self.then(&self.reverse(), budget)?.is_identity(budget)
    }

    pub fn is_bijective(&self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.is_single_valued(budget)? && self.is_injective(budget)?)
    }
}
