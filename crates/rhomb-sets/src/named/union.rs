//! Values of several spaces at once.

use itertools::{Itertools, iproduct};

use crate::{Budget, Error, Params, Spaced, Tuple};

/// What a [`Union`] can hold.
pub trait Member: Spaced {
    /// The tuples of the space, and for a function that of its values. A union has one member for each key.
    fn key(&self) -> (&[Tuple], Option<&Tuple>);

    /// Whether it has no parts or pieces.
    fn is_plainly_empty(&self) -> bool;

    /// Makes one of several values that have the same key and parameters.
    fn merge(all: Vec<Self>, budget: &Budget) -> Result<Self, Error>;
}

/// At most one value for each space, sorted by space and over the same parameters. An operation applies to the
/// members, or pairs of members, whose spaces suit it, and passes over the others.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Union<T> {
    params: Params,
    members: Vec<T>,
}

impl<T> Default for Union<T> {
    fn default() -> Self {
        Self { params: Params::default(), members: Vec::new() }
    }
}

impl<T: Member> From<T> for Union<T> {
    fn from(member: T) -> Self {
        let params = member.params().clone();
        Self { params, members: if member.is_plainly_empty() { Vec::new() } else { vec![member] } }
    }
}

impl<T: Member> Spaced for Union<T> {
    fn params(&self) -> &Params {
        &self.params
    }

    fn with_params(&self, params: &Params) -> Self {
        Self {
            params: params.clone(),
            members: self.members.iter().map(|member| member.with_params(params)).collect(),
        }
    }
}

/// `None` if the spaces did not suit the operation.
fn suited<T>(result: Result<T, Error>) -> Option<Result<T, Error>> {
    if matches!(result, Err(Error::SpaceMismatch(..) | Error::WrongShape(..))) { None } else { Some(result) }
}

impl<T: Member> Union<T> {
    /// All of `members`, over at least `params`. Relations of one space are united, and functions added.
    pub fn new(
        params: &Params,
        members: impl IntoIterator<Item = T>,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let mut all = members.into_iter().collect_vec();
        let params = Params::join_all([params].into_iter().chain(all.iter().map(Spaced::params)));
        all.retain(|member| !member.is_plainly_empty());
        for member in all.iter_mut().filter(|member| *member.params() != params) {
            *member = member.with_params(&params);
        }
        all.sort_by(|a, b| a.key().cmp(&b.key()));
        let (mut members, mut all) = (Vec::with_capacity(all.len()), all.into_iter().peekable());
        while let Some(first) = all.next() {
            let mut same = all.peeking_take_while(|next| next.key() == first.key()).collect_vec();
            if same.is_empty() {
                members.push(first);
            } else {
                same.push(first);
                members.push(T::merge(same, budget)?);
            }
        }
        members.retain(|member| !member.is_plainly_empty());
        Ok(Self { params, members })
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn members(&self) -> &[T] {
        &self.members
    }

    /// The members whose space starts with `tuple`.
    pub fn members_from(&self, tuple: &Tuple) -> &[T] {
        let start = self.members.partition_point(|member| member.key().0.first() < Some(tuple));
        let rest = &self.members[start..];
        &rest[..rest.partition_point(|member| member.key().0.first() == Some(tuple))]
    }

    /// The member that has the same key as `like`.
    pub fn get(&self, like: &T) -> Option<&T> {
        self.members
            .binary_search_by(|member| member.key().cmp(&like.key()))
            .ok()
            .map(|index| &self.members[index])
    }

    /// The members of both. Relations of one space are united, and functions added where both are defined.
    pub fn union(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        Self::new(
            &self.params.join(&other.params),
            self.members.iter().chain(&other.members).cloned(),
            budget,
        )
    }

    /// The results of `change` for the members whose spaces suit it.
    pub fn map<U: Member>(
        &self,
        budget: &Budget,
        change: impl FnMut(&T) -> Result<U, Error>,
    ) -> Result<Union<U>, Error> {
        let results: Vec<U> = self.members.iter().map(change).filter_map(suited).try_collect()?;
        Union::new(&self.params, results, budget)
    }

    /// The results of `combine` for the pairs of members whose spaces suit it.
    pub fn map_pairs<O: Member, U: Member>(
        &self,
        other: &Union<O>,
        budget: &Budget,
        mut combine: impl FnMut(&T, &O) -> Result<U, Error>,
    ) -> Result<Union<U>, Error> {
        let (ours, theirs) = self.aligned(other);
        budget.spend(ours.members.len() * theirs.members.len())?;
        let results = iproduct!(&ours.members, &theirs.members).filter_map(|(a, b)| suited(combine(a, b)));
        Union::new(&ours.params, results.collect::<Result<Vec<U>, _>>()?, budget)
    }

    /// Each member, changed by `combine` with every member of `other` whose space suits it.
    pub(crate) fn fold_pairs<O: Member>(
        &self,
        other: &Union<O>,
        budget: &Budget,
        mut combine: impl FnMut(&T, &O) -> Result<T, Error>,
    ) -> Result<Self, Error> {
        let (ours, theirs) = self.aligned(other);
        ours.map(budget, |member| {
            theirs.members.iter().try_fold(member.clone(), |so_far, other| {
                suited(combine(&so_far, other)).unwrap_or(Ok(so_far))
            })
        })
    }
}
