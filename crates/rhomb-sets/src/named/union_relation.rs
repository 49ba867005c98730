//! Unions of sets and of maps over several spaces.

use itertools::Itertools;

use crate::{Budget, Error, Map, Region, Relation, Set, Union, UnionPwMultiAff, UnionPwPolynomial};

/// Sets of several spaces, such as `{ A[i] : 0 <= i < 9; B[] }`.
///
/// ```
/// use rhomb_sets::{Budget, UnionMap, UnionSet};
///
/// let instances: UnionSet = "{ S[i] : 0 <= i < 9; T[] }".parse()?;
/// let writes: UnionMap = "{ S[i] -> A[i]; T[] -> A[9] }".parse()?;
/// let budget = &Budget::default();
/// assert_eq!(instances.apply(&writes, budget)?.coalesce(budget)?.to_string(), "{ A[i0] : 0 <= i0 <= 9 }");
/// # Ok::<(), rhomb_sets::Error>(())
/// ```
pub type UnionSet = Union<Set>;

/// Maps of several spaces, such as `{ S[i] -> A[i]; T[] -> B[] }`.
pub type UnionMap = Union<Map>;

/// Defines operations of a union by those of its members. `each` takes a budget and `plain` does not. `pairs`
/// keeps only what has a partner in the other operand, and `keeping` also the rest.
macro_rules! lift {
    (each $member:ident: $($name:ident -> $result:ty),*) => {$(
        #[doc = concat!("[`", stringify!($member), "::", stringify!($name), "`] for each member.")]
        pub fn $name(&self, budget: &Budget) -> Result<$result, Error> {
            self.map(budget, |member| member.$name(budget))
        }
    )*};
    (plain $member:ident: $($name:ident $(.$wrap:ident)? -> $result:ty),*) => {$(
        #[doc = concat!("[`", stringify!($member), "::", stringify!($name), "`] for each member that it suits.")]
        pub fn $name(&self) -> $result {
            self.map(&Budget::unlimited(), |member| $($wrap)?(member.$name())).expect("uniting relations cannot fail")
        }
    )*};
    (pairs $member:ident: $($name:ident($other:ty) -> $result:ty),*) => {$(
        #[doc = concat!("[`", stringify!($member), "::", stringify!($name), "`] for each pair of members that it suits.")]
        pub fn $name(&self, other: &$other, budget: &Budget) -> Result<$result, Error> {
            self.map_pairs(other, budget, |ours, theirs| ours.$name(theirs, budget))
        }
    )*};
    (keeping $member:ident: $($name:ident($other:ty)),*) => {$(
        #[doc = concat!("[`", stringify!($member), "::", stringify!($name), "`] for each member that has a partner. The others stay.")]
        pub fn $name(&self, other: &$other, budget: &Budget) -> Result<Self, Error> {
            self.fold_pairs(other, budget, |ours, theirs| ours.$name(theirs, budget))
        }
    )*};
}
pub(super) use lift;

impl<const M: bool> Union<Relation<M>> {
    lift!(each Relation: coalesce -> Self, without_redundancy -> Self, simplify -> Self, disjoint -> Self,
        affine_hull -> Self, simple_hull -> Self, envelope -> Self, convex_hull -> Self, box_hull -> Self,
        lexmin -> Self, lexmax -> Self, to_function -> UnionPwMultiAff, count -> UnionPwPolynomial);
    lift!(plain Relation: universe.Ok -> Self, flatten.Ok -> Self);
    lift!(pairs Relation: intersect(Self) -> Self, gist(Self) -> Self);
    lift!(keeping Relation: subtract(Self));

    /// The elements for the parameter values in `values`.
    pub fn intersect_params(&self, values: &Set, budget: &Budget) -> Result<Self, Error> {
        let members: Vec<_> =
            self.members().iter().map(|member| member.intersect_params(values, budget)).try_collect()?;
        Self::new(&self.params().join(values.params()), members, budget)
    }

    /// [`Relation::gist_params`] for each member.
    pub fn gist_params(&self, context: &Set, budget: &Budget) -> Result<Self, Error> {
        let members: Vec<_> =
            self.members().iter().map(|member| member.gist_params(context, budget)).try_collect()?;
        Self::new(self.params(), members, budget)
    }

    /// The values of the parameters for which there is an element.
    pub fn parameter_values(&self, budget: &Budget) -> Result<Set, Error> {
        let none = Set::new(self.params().clone(), None, Region::empty());
        self.members().iter().try_fold(none, |values, member| values.union(&member.parameter_values(budget)?))
    }

    pub fn is_empty(&self, budget: &Budget) -> Result<bool, Error> {
        self.members()
            .iter()
            .map(|member| member.is_empty(budget))
            .process_results(|mut empty| empty.all(|empty| empty))
    }

    pub fn is_subset(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        let is_inside = |member| {
            other.get(member).map_or_else(|| member.is_empty(budget), |all| member.is_subset(all, budget))
        };
        self.members().iter().map(is_inside).process_results(|mut inside| inside.all(|inside| inside))
    }

    pub fn is_strict_subset(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.is_subset(other, budget)? && !other.is_subset(self, budget)?)
    }

    /// Whether both have the same elements, however they are written.
    pub fn is_equal(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.is_subset(other, budget)? && other.is_subset(self, budget)?)
    }

    pub fn is_disjoint(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.intersect(other, budget)?.members().is_empty())
    }

    /// A relation with one of the elements, at fixed values of the parameters.
    pub fn sample(&self, budget: &Budget) -> Result<Option<Relation<M>>, Error> {
        let samples = self
            .members()
            .iter()
            .map(|member| Ok(member.sample(budget)?.map(|point| member.singleton(&point))));
        samples.flatten_ok().next().transpose()
    }
}

impl UnionSet {
    lift!(plain Set: unwrap -> UnionMap, identity.Ok -> UnionMap);
    lift!(pairs Set: apply(UnionMap) -> Self, map_to(Self) -> UnionMap, product(Self) -> Self,
        lex_lt(Self) -> UnionMap, lex_le(Self) -> UnionMap);
}

impl UnionMap {
    lift!(each Map: domain -> UnionSet, range -> UnionSet, deltas -> UnionSet, range_factor_domain -> Self,
        range_factor_range -> Self, domain_factor_domain -> Self, domain_factor_range -> Self);
    lift!(plain Map: reverse.Ok -> Self, wrap.Ok -> UnionSet, domain_map.Ok -> Self, range_map.Ok -> Self,
        deltas_map -> Self, curry -> Self, uncurry -> Self, zip -> Self);
    lift!(pairs Map: intersect_domain(UnionSet) -> Self, intersect_range(UnionSet) -> Self, gist_domain(UnionSet) -> Self,
        gist_range(UnionSet) -> Self, then(Self) -> Self, apply_domain(Self) -> Self, product(Self) -> Self,
        range_product(Self) -> Self, flat_range_product(Self) -> Self, domain_product(Self) -> Self,
        lex_lt(Self) -> Self, lex_le(Self) -> Self);
    lift!(keeping Map: subtract_domain(UnionSet), subtract_range(UnionSet));

    /// Whether no argument has two images.
    pub fn is_single_valued(&self, budget: &Budget) -> Result<bool, Error> {
        self.reverse().is_injective(budget)
    }

    /// Whether no two arguments share an image.
    pub fn is_injective(&self, budget: &Budget) -> Result<bool, Error> {
        let sharing = self.then(&self.reverse(), budget)?;
        sharing
            .members()
            .iter()
            .map(|map| map.is_identity(budget))
            .process_results(|mut same| same.all(|same| same))
    }

    pub fn is_bijective(&self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.is_single_valued(budget)? && self.is_injective(budget)?)
    }

    /// This relation `exponent` times in a row. A negative exponent runs it backwards, and zero gives the identity
    /// on its domain and range.
    pub fn power(&self, exponent: i64, budget: &Budget) -> Result<Self, Error> {
        match exponent {
            ..0 => Ok(self.power(-(exponent + 1), budget)?.then(self, budget)?.reverse()),
            0 => Ok(self.domain(budget)?.union(&self.range(budget)?, budget)?.identity()),
            1 => Ok(self.clone()),
            _ => {
                let half = self.power(exponent / 2, budget)?;
                let even = half.then(&half, budget)?;
                if exponent % 2 == 0 { even } else { even.then(self, budget)? }.coalesce(budget)
            }
        }
    }
}
