//! Functions with an expression for each of some regions.

use std::hash::Hash;

use itertools::{Itertools, iproduct};

use super::union_relation::lift;
use crate::{
    Aff, Budget, Constraint, Error, Int, Member, Params, PwMultiAff, Region, Set, Space, Spaced, Tuple,
    Union, UnionPwMultiAff, UnionSet, Var,
};

/// Coalescing tries each expression on each other piece only up to this many pieces.
const MAX_PIECES_TO_FIT: usize = 8;

/// The expression on one piece of a function.
pub trait Value: Clone + Ord + Hash {
    /// Zero, in each entry of `range` if the values have a tuple.
    fn zero(range: Option<&Tuple>) -> Self;

    fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self;

    /// The value where pieces of two functions overlap in their union: the sum, or for folds the extremum.
    fn merge(&self, other: &Self) -> Self;

    /// Whether a piece with this value says nothing, as the function has it outside its pieces too.
    fn is_default(&self) -> bool {
        false
    }

    /// The expression in isl's notation. `range` is the tuple of the values, if they have one.
    fn show(&self, range: Option<&Tuple>, names: &dyn Fn(Var) -> String) -> String;
}

/// A function of the parameters, and of a tuple if its space has one, with an expression for each of some
/// disjoint regions.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Piecewise<V> {
    space: Space,
    range: Option<Tuple>,
    pieces: Vec<(Region, V)>,
}

impl<V: Value> Spaced for Piecewise<V> {
    fn params(&self) -> &Params {
        self.space.params()
    }

    fn with_params(&self, params: &Params) -> Self {
        let space = self.space.with_params(params);
        let Some(name) = self.space.renaming(params, |dim| dim) else {
            return Self { space, ..self.clone() };
        };
        let renamed = |(region, value): &(Region, V)| {
            (region.rename(&name), value.substitute(&|var| Some(name(var).into())))
        };
        Self::from_pieces(space, self.range.clone(), self.pieces.iter().map(renamed).collect())
    }
}

impl<V: Value> Member for Piecewise<V> {
    fn key(&self) -> (&[Tuple], Option<&Tuple>) {
        (self.space.tuples(), self.range.as_ref())
    }

    fn is_plainly_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    fn merge(mut all: Vec<Self>, budget: &Budget) -> Result<Self, Error> {
        all.sort_by(|a, b| a.pieces.cmp(&b.pieces));
        all[1..].iter().try_fold(all[0].clone(), |sum, next| sum.union(next, budget))
    }
}

impl<V: Value> Piecewise<V> {
    /// The regions must be disjoint. Their variables and those of the values are the variables of `space`.
    pub fn from_pieces(space: Space, range: Option<Tuple>, mut pieces: Vec<(Region, V)>) -> Self {
        pieces.retain(|(region, value)| !region.is_plainly_empty() && !value.is_default());
        pieces.sort_unstable_by(|a, b| a.1.cmp(&b.1));
        pieces.dedup_by(|later, earlier| {
            let same = later.1 == earlier.1;
            if same {
                earlier.0 = earlier.0.union(&later.0);
            }
            same
        });
        Self { space, range, pieces }
    }

    /// The space of the arguments.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The tuple of the values, if they have one.
    pub fn range_tuple(&self) -> Option<&Tuple> {
        self.range.as_ref()
    }

    pub fn pieces(&self) -> &[(Region, V)] {
        &self.pieces
    }

    pub(crate) fn with_pieces<U: Value>(&self, pieces: Vec<(Region, U)>) -> Piecewise<U> {
        Piecewise::from_pieces(self.space.clone(), self.range.clone(), pieces)
    }

    /// The same values under another tuple.
    pub(crate) fn with_range(self, range: Tuple) -> Self {
        Self { range: Some(range), ..self }
    }

    /// The same regions with other expressions.
    pub fn map_values<U: Value>(&self, change: impl Fn(&V) -> U) -> Piecewise<U> {
        self.with_pieces(self.pieces.iter().map(|(region, value)| (region.clone(), change(value))).collect())
    }

    /// The union of the pieces' regions.
    pub fn domain(&self) -> Set {
        let region = self.pieces.iter().flat_map(|(region, _)| region.parts()).cloned().collect();
        Set { space: self.space.clone(), region }
    }

    /// The expression that holds where the variables, parameters first, have these values.
    pub fn piece_at(&self, point: &[Int]) -> Option<&V> {
        let holds = |region: &Region| {
            point.len() == self.space.n_vars() && region.contains(&|var| point[var.index()].clone())
        };
        self.pieces.iter().find(|(region, _)| holds(region)).map(|(_, value)| value)
    }

    /// Changes each region with that of `set`, which has our tuple or is a set of parameter values.
    fn change_regions(
        &self,
        set: &Set,
        change: impl Fn(&Region, &Region) -> Result<Region, crate::OverBudget>,
    ) -> Result<Self, Error> {
        if set.tuple().is_some() {
            self.space.check_tuples(set.space())?;
        }
        let (ours, set) = self.aligned(set);
        let piece =
            |(region, value): &(Region, V)| Ok::<_, Error>((change(region, set.region())?, value.clone()));
        Ok(ours.with_pieces(ours.pieces.iter().map(piece).try_collect()?))
    }

    pub fn intersect_domain(&self, domain: &Set, budget: &Budget) -> Result<Self, Error> {
        self.change_regions(domain, |region, domain| region.intersect(domain, budget))
    }

    pub fn subtract_domain(&self, domain: &Set, budget: &Budget) -> Result<Self, Error> {
        self.change_regions(domain, |region, domain| region.subtract(domain, budget))
    }

    /// A simpler function that agrees with this one inside `context`.
    pub fn gist(&self, context: &Set, budget: &Budget) -> Result<Self, Error> {
        let simple = self.change_regions(context, |region, context| region.gist_in(context, budget))?;
        // Outside the context the regions may have come to overlap.
        let (mut pieces, mut covered) = (Vec::new(), Region::empty());
        for (region, value) in &simple.pieces {
            pieces.push((region.subtract(&covered, budget)?, value.clone()));
            covered = covered.union(region);
        }
        Ok(simple.with_pieces(pieces))
    }

    /// The same function in fewer parts. A piece joins another whose expression also fits it.
    pub fn coalesce(&self, budget: &Budget) -> Result<Self, Error> {
        let mut pieces = Vec::new();
        for (region, value) in &self.pieces {
            for part in region.simplify(budget)?.into_parts() {
                let definitions = part.constraints().iter().filter_map(Constraint::definition).collect_vec();
                let solved = |value: &V| {
                    value.substitute(&|var| definitions.iter().find(|d| d.0 == var).map(|d| d.1.clone()))
                };
                let own = if definitions.is_empty() { value.clone() } else { solved(value) };
                let is_worth_trying = !definitions.is_empty() && self.pieces.len() <= MAX_PIECES_TO_FIT;
                let mut others = self.pieces.iter().map(|piece| &piece.1).filter(|_| is_worth_trying);
                let fitting = others.find(|&other| other != value && *other != own && solved(other) == own);
                let value = if own.is_default() { own } else { fitting.unwrap_or(value).clone() };
                pieces.push((part.into(), value));
            }
        }
        let mut result = self.with_pieces(pieces);
        for (region, _) in &mut result.pieces {
            *region = region.coalesce(budget)?;
        }
        Ok(result)
    }

    /// The pieces that `combine` makes of each two expressions, where both functions are defined.
    pub(crate) fn combine<W: Value, U: Value, I: IntoIterator<Item = (Region, U)>>(
        &self,
        other: &Piecewise<W>,
        budget: &Budget,
        combine: impl Fn(&V, &W) -> I,
    ) -> Result<Piecewise<U>, Error> {
        self.space.check_tuples(&other.space)?;
        let ((ours, theirs), mut pieces) = (self.aligned(other), Vec::new());
        for ((a, x), (b, y)) in iproduct!(&ours.pieces, &theirs.pieces) {
            let both = a.intersect(b, budget)?;
            if !both.is_plainly_empty() {
                for (condition, value) in combine(x, y) {
                    pieces.push((
                        if condition.is_universe() {
                            both.clone()
                        } else {
                            both.intersect(&condition, budget)?
                        },
                        value,
                    ));
                }
            }
        }
        Ok(ours.with_pieces(pieces))
    }

    /// Fails unless the values of both have the same tuple.
    pub(super) fn check_range(&self, other: &Self) -> Result<(), Error> {
        let whole = |one: &Self| one.space.with_tuples(one.space.tuples().iter().chain(&one.range).cloned());
        if self.range == other.range { Ok(()) } else { Err(whole(self).mismatch(&whole(other))) }
    }

    /// `shared`, extended by each function where the other is not defined.
    pub(super) fn extend(&self, other: &Self, shared: Self, budget: &Budget) -> Result<Self, Error> {
        let (ours, theirs) =
            (self.subtract_domain(&other.domain(), budget)?, other.subtract_domain(&self.domain(), budget)?);
        Ok(shared.with_pieces([&shared.pieces[..], &ours.pieces, &theirs.pieces].concat()))
    }

    /// Each function where only it is defined, and their [`Value::merge`] where both are.
    pub fn union(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.check_range(other)?;
        self.extend(other, self.combine(other, budget, |a, b| [(Region::universe(), a.merge(b))])?, budget)
    }

    /// This function of the values of `inner`.
    pub fn after(&self, inner: &PwMultiAff, budget: &Budget) -> Result<Self, Error> {
        if self.space.tuples().first() != inner.range.as_ref() {
            return Err(self.space.mismatch(&inner.space.with_tuples(inner.range.clone())));
        }
        let ((outer, inner), mut pieces) = (self.aligned(inner), Vec::new());
        let n_params = outer.params().len();
        for ((region, value), (domain, arguments)) in iproduct!(&outer.pieces, &inner.pieces) {
            let argument = |var: Var| Some(arguments[var.index().checked_sub(n_params)?].clone());
            pieces
                .push((region.substitute(&argument).intersect(domain, budget)?, value.substitute(&argument)));
        }
        Ok(Self::from_pieces(inner.space.clone(), self.range.clone(), pieces))
    }
}

impl<V: Value> Union<Piecewise<V>> {
    lift!(each Piecewise: coalesce -> Self);
    lift!(pairs Piecewise: intersect_domain(UnionSet) -> Self, gist(UnionSet) -> Self, after(UnionPwMultiAff) -> Self);
    lift!(keeping Piecewise: subtract_domain(UnionSet));
    lift!(plain Piecewise: domain.Ok -> UnionSet);
}
