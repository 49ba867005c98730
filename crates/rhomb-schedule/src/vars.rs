//! The numbering of variables: parameters, then counters, then iterators.
//!
//! *Iterators* name a statement's instances, one for each source loop around it. *Counters* belong to the
//! loops of a schedule, one for each level from the root. A relation between two instances uses the
//! iterators for the first and the *sink* iterators for the second.

use rhomb_sets::{Aff, Var};

const BLOCK: usize = 1 << 20;

/// As the anchor of a loop with lanes, any value that code generation likes.
pub const ALIGNMENT: Var = Var(2 * BLOCK as u32 - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Param(usize),
    Counter(usize),
    Iterator(usize),
    Sink(usize),
    /// An iterator of a third instance, between the two of a relation.
    Between(usize),
}

pub fn role(var: Var) -> Role {
    let roles = [Role::Param, Role::Counter, Role::Iterator, Role::Sink, Role::Between];
    roles[var.index() / BLOCK](var.index() % BLOCK)
}

pub fn param(index: usize) -> Var {
    Var::new(index)
}

pub fn counter(level: usize) -> Var {
    Var::new(BLOCK + level)
}

pub fn iterator(depth: usize) -> Var {
    Var::new(2 * BLOCK + depth)
}

pub fn sink(depth: usize) -> Var {
    Var::new(3 * BLOCK + depth)
}

pub fn between(depth: usize) -> Var {
    Var::new(4 * BLOCK + depth)
}

pub fn is_param(var: Var) -> bool {
    var < counter(0)
}

/// Whether `var` is an iterator of any of the three kinds.
pub fn is_iterator(var: Var) -> bool {
    var >= iterator(0)
}

/// The renaming that turns iterators into sink iterators.
pub fn as_sink(var: Var) -> Var {
    match role(var) {
        Role::Iterator(depth) => sink(depth),
        _ => var,
    }
}

/// The renaming that turns the entries of a space with `n_params` parameters into counters.
pub fn as_counter(n_params: usize) -> impl Fn(Var) -> Var {
    move |var| var.index().checked_sub(n_params).map_or(var, counter)
}

/// The substitution that turns iterators into sink iterators.
pub fn to_sink(var: Var) -> Option<Aff> {
    Some(as_sink(var)).filter(|&sink| sink != var).map(Aff::from)
}

/// The substitution that turns sink iterators into iterators.
pub fn from_sink(var: Var) -> Option<Aff> {
    match role(var) {
        Role::Sink(depth) => Some(iterator(depth).into()),
        _ => None,
    }
}

/// The substitution that gives the iterators the given values.
pub fn at(values: &[Aff]) -> impl Fn(Var) -> Option<Aff> {
    move |var| match role(var) {
        Role::Iterator(depth) => values.get(depth).cloned(),
        _ => None,
    }
}
