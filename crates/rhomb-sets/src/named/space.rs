//! Names for variables. The variables of a space are its parameters, then the entries of each tuple in turn.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::{Error, Var};

/// The name and length of a set's points, or of one side of a map: `S[i, j]` has the name `S` and length 2.
/// A tuple may wrap a pair of tuples, as `[S[i] -> A[x]]` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tuple {
    /// Empty for an unnamed tuple.
    pub name: Arc<str>,
    pub len: usize,
    pair: Option<Arc<(Tuple, Tuple)>>,
}

impl Tuple {
    pub fn new(name: impl Into<Arc<str>>, len: usize) -> Self {
        Self { name: name.into(), len, pair: None }
    }

    pub fn unnamed(len: usize) -> Self {
        Self::new(Arc::<str>::default(), len)
    }

    /// `[from -> to]`.
    pub fn pair(from: &Self, to: &Self) -> Self {
        Self {
            name: Arc::default(),
            len: from.len + to.len,
            pair: Some(Arc::new((from.clone(), to.clone()))),
        }
    }

    pub fn named(self, name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn as_pair(&self) -> Option<(&Self, &Self)> {
        self.pair.as_deref().map(|(from, to)| (from, to))
    }

    /// The tuple in isl's notation, with the entries that `entry` gives in turn.
    pub fn show(&self, entry: &mut dyn FnMut() -> String) -> String {
        match self.as_pair() {
            Some((from, to)) => format!("{}[{} -> {}]", self.name, from.show(entry), to.show(entry)),
            None => format!("{}[{}]", self.name, (0..self.len).map(|_| entry()).join(", ")),
        }
    }
}

impl fmt::Display for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = (0..).map(|k| format!("i{k}"));
        f.write_str(&self.show(&mut || names.next().unwrap_or_default()))
    }
}

/// The names of some parameters, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Params(Arc<[String]>);

impl Params {
    /// `p0`, `p1` and so on.
    pub fn numbered(count: usize) -> Self {
        (0..count).map(|index| format!("p{index}")).collect_vec().into()
    }

    /// The parameters of both. One list is kept if it has all the names and the other has fewer; otherwise they
    /// are sorted, so that the operands' order cannot matter.
    pub fn join(&self, other: &Self) -> Self {
        let covers = |a: &Self, b: &Self| a.len() > b.len() && b.iter().all(|name| a.contains(name));
        if self == other || covers(self, other) {
            self.clone()
        } else if covers(other, self) {
            other.clone()
        } else {
            self.iter().chain(other.iter()).cloned().sorted().dedup().collect_vec().into()
        }
    }

    /// The parameters of all, whatever their order.
    pub fn join_all<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let longest_first =
            all.into_iter().dedup().sorted_by_key(|&params| (std::cmp::Reverse(params.len()), params));
        longest_first.fold(Self::default(), |joint, params| joint.join(params))
    }
}

impl Deref for Params {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl From<Vec<String>> for Params {
    fn from(names: Vec<String>) -> Self {
        if names.is_empty() { Self::default() } else { Self(names.into()) }
    }
}

/// Parameters and tuples. A set has one tuple, or none if it constrains only parameters; a map has two.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Space {
    params: Params,
    tuples: Arc<[Tuple]>,
}

impl Space {
    pub fn new(params: impl Into<Params>, tuples: impl IntoIterator<Item = Tuple>) -> Self {
        Self { params: params.into(), tuples: tuples.into_iter().collect() }
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn tuples(&self) -> &[Tuple] {
        &self.tuples
    }

    /// The number of entries in all tuples.
    pub fn n_dims(&self) -> usize {
        self.tuples.iter().map(|tuple| tuple.len).sum()
    }

    pub fn n_vars(&self) -> usize {
        self.params.len() + self.n_dims()
    }

    /// The variable of an entry, counted through all tuples.
    pub fn dim(&self, index: usize) -> Var {
        Var::new(self.params.len() + index)
    }

    /// The variables of the entries in `dims`.
    pub fn dims(&self, dims: Range<usize>) -> Vec<Var> {
        dims.map(|index| self.dim(index)).collect()
    }

    /// The entries of the last tuple.
    pub(crate) fn last_dims(&self) -> Range<usize> {
        self.n_dims() - self.tuples.last().map_or(0, |tuple| tuple.len)..self.n_dims()
    }

    pub fn with_params(&self, params: &Params) -> Self {
        Self { params: params.clone(), tuples: self.tuples.clone() }
    }

    pub fn with_tuples(&self, tuples: impl IntoIterator<Item = Tuple>) -> Self {
        Self::new(self.params.clone(), tuples)
    }

    /// The variable that each of ours becomes when the parameters are `params`, which include ours, and entry `k`
    /// moves to `place(k)`. `None` if all stay.
    pub(crate) fn renaming(
        &self,
        params: &Params,
        place: impl Fn(usize) -> usize,
    ) -> Option<impl Fn(Var) -> Var> {
        let mut vars: SmallVec<[Var; 24]> = (0..self.params.len()).map(Var::new).collect();
        if self.params != *params {
            let position =
                |name| params.iter().position(|other| other == name).expect("`params` has every name");
            vars = self.params.iter().map(position).map(Var::new).collect();
        }
        vars.extend((0..self.n_dims()).map(|dim| Var::new(params.len() + place(dim))));
        let moves = vars.iter().enumerate().any(|(index, var)| var.index() != index);
        moves.then_some(move |var: Var| vars[var.index()])
    }

    pub(crate) fn mismatch(&self, other: &Self) -> Error {
        Error::SpaceMismatch(self.clone(), other.clone())
    }

    /// Fails unless both have the same tuples.
    pub(crate) fn check_tuples(&self, other: &Self) -> Result<(), Error> {
        if self.tuples == other.tuples { Ok(()) } else { Err(self.mismatch(other)) }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.tuples.is_empty() { f.write_str("{ : }") } else { self.tuples.iter().format(" -> ").fmt(f) }
    }
}

/// Something with named parameters.
pub trait Spaced: Clone {
    fn params(&self) -> &Params;

    /// The same thing over `params`, which must include its own.
    fn with_params(&self, params: &Params) -> Self;

    /// Both over the same parameters.
    fn aligned<'a, T: Spaced>(&'a self, other: &'a T) -> (Cow<'a, Self>, Cow<'a, T>) {
        fn over<'a, T: Spaced>(value: &'a T, params: &Params) -> Cow<'a, T> {
            if value.params() == params {
                Cow::Borrowed(value)
            } else {
                Cow::Owned(value.with_params(params))
            }
        }
        let params = self.params().join(other.params());
        (over(self, &params), over(other, &params))
    }
}
