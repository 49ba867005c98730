//! The input: statements, the order in which the source runs them, and what they access.

use std::fmt;

use rhomb_sets::{Aff, Constraint, Polyhedron};

use crate::vars;

/// An index into a program's list of statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StmtId(pub usize);

impl fmt::Display for StmtId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "S{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    Read,
    Write,
    /// A write that an instance may leave out.
    MayWrite,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub kind: AccessKind,
    /// Different arrays never overlap.
    pub array: usize,
    pub subscripts: Vec<Aff>,
    /// How many neighbouring elements of the last dimension the access covers.
    pub extent: i64,
}

impl Access {
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }

    /// The condition that this access and `other`, made by the sink's instance, share an element.
    pub fn meets(&self, other: &Self) -> Polyhedron {
        let mut constraints = Vec::new();
        for (k, (ours, theirs)) in self.subscripts.iter().zip(&other.subscripts).enumerate() {
            let theirs = theirs.substitute(&vars::to_sink);
            let (reach, other_reach) =
                if k + 1 == self.subscripts.len() { (self.extent, other.extent) } else { (1, 1) };
            constraints
                .extend([Constraint::lt(ours, &theirs + other_reach), Constraint::lt(theirs, ours + reach)]);
        }
        Polyhedron::new(constraints)
    }
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub domain: Polyhedron,
    /// The source runs instances in the lexicographic order of
    /// `(position[0], iterator 0, position[1], ..., position[depth])`.
    pub position: Vec<u32>,
    pub accesses: Vec<Access>,
}

impl Statement {
    /// The number of iterators.
    pub fn depth(&self) -> usize {
        self.position.len() - 1
    }

    /// The number of source loops around both statements.
    pub fn shared_depth(&self, other: &Self) -> usize {
        let equal = self.position.iter().zip(&other.position).take_while(|(a, b)| a == b).count();
        equal.min(self.depth()).min(other.depth())
    }

    /// The ways in which an instance of this statement can come before one of `sink`. Entry `k` has the
    /// first `k` iterators equal.
    pub fn precedes(&self, sink: &Self) -> Vec<Polyhedron> {
        let shared = self.shared_depth(sink);
        let equal = |count: usize| {
            (0..count).map(|depth| Constraint::equal(vars::iterator(depth), vars::sink(depth)))
        };
        let carried = (0..shared).map(|depth| {
            equal(depth).chain([Constraint::lt(vars::iterator(depth), vars::sink(depth))]).collect()
        });
        carried.chain((self.position < sink.position).then(|| equal(shared).collect())).collect()
    }
}
