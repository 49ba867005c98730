//! The model of one nest.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use itertools::Itertools;
use rhomb_analysis::Errno;
use rhomb_ir::{Flags, InstId, Type, Value};
use rhomb_schedule::AccessKind;
use rhomb_sets::{Aff, Polyhedron, Var};

use crate::{Assumptions, Body, Operation};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InvariantId(u32);
entity_impl!(InvariantId, "invariant");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArrayId(u32);
entity_impl!(ArrayId, "array");

/// A value that can be had before the nest starts. Each uses only earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Invariant {
    /// A constant, or a value defined outside the nest.
    Input(Value),
    /// A computation inside the nest. It may run where the source would not, and so must not trap.
    Compute { operation: Operation, flags: Flags, ty: Type, args: Vec<InvariantId> },
    /// A load from memory that the nest is checked not to write. [`Assumptions::preloads`] says when it may run.
    Load { address: InvariantId, ty: Type, align: u64 },
}

/// What a parameter of the model's sets stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Param {
    /// An integer, read as signed.
    Value(InvariantId),
    /// The product of earlier parameters.
    Product(Vec<Var>),
}

/// `bytes` times a product of parameters, which are assumed not to be negative.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stride {
    pub bytes: i64,
    pub params: Vec<Var>,
}

impl Stride {
    pub fn constant(bytes: i64) -> Self {
        Self { bytes, params: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The program's memory. An element lies at `base + sum(stride * subscript)`, outermost first. With
    /// `row_pointers`, the first subscript selects a pointer in a table at `base`, and the others go on from
    /// there. An array that is accessed at computed offsets has no strides.
    Memory { base: InvariantId, strides: Vec<Stride>, row_pointers: bool },
    /// A scalar of the source, with an element for each iteration of the loops that it is private to.
    /// Where those elements live is left to the optimiser.
    Temporary(Type),
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Aff>,
    /// How many steps of the last subscript the accessed value spans.
    pub extent: i64,
    pub align: u64,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub domain: Polyhedron,
    /// See [`rhomb_schedule::Statement::position`].
    pub position: Vec<u32>,
    /// The names of the loops' counters in the source, where known.
    pub iterators: Vec<String>,
    pub body: Body,
}

impl Statement {
    pub fn depth(&self) -> usize {
        self.position.len() - 1
    }

    pub fn accesses(&self) -> impl Iterator<Item = (AccessKind, &Access)> {
        self.body.nodes.iter().filter_map(|node| {
            let kind = match (node.is_store(), node.guard.or(node.offset())) {
                (false, _) => AccessKind::Read,
                (true, None) => AccessKind::Write,
                (true, Some(_)) => AccessKind::MayWrite,
            };
            Some((kind, node.place()?))
        })
    }

    /// The statements as dependence analysis sees them.
    ///
    /// If math calls can give `errno` different values, they all write one more array, so that the last
    /// failure stays last. With only one possible value their order does not matter.
    pub fn program(statements: &[Self]) -> Vec<rhomb_schedule::Statement> {
        let errnos = |statement: &Self| {
            statement
                .body
                .nodes
                .iter()
                .filter_map(|node| Some(node.operation()?.errno()))
                .filter(|&errno| errno != Errno::Untouched)
                .collect_vec()
        };
        let ordered = statements
            .iter()
            .flat_map(errnos)
            .all_equal_value()
            .map_or(true, |errno| errno == Errno::DomainOrRange);
        let view = |statement: &Self| {
            let accesses = statement.accesses().map(|(kind, access)| rhomb_schedule::Access {
                kind,
                array: access.array.index(),
                subscripts: access.subscripts.clone(),
                extent: access.extent,
            });
            let errno = rhomb_schedule::Access {
                kind: AccessKind::MayWrite,
                array: usize::MAX,
                subscripts: Vec::new(),
                extent: 1,
            };
            let accesses = accesses
                .chain((ordered && !errnos(statement).is_empty()).then_some(errno))
                .sorted()
                .dedup()
                .collect();
            rhomb_schedule::Statement {
                domain: statement.domain.clone(),
                position: statement.position.clone(),
                accesses,
            }
        };
        statements.iter().map(view).collect()
    }
}

/// A static control part: a nest whose control flow and subscripts are affine, given its assumptions.
#[derive(Clone, Debug)]
pub struct Scop {
    pub invariants: PrimaryMap<InvariantId, Invariant>,
    /// Entry `k` is the variable [`rhomb_schedule::vars::param`]`(k)`.
    pub params: Vec<Param>,
    pub param_names: Vec<String>,
    /// What `llvm.assume` and the user say of the parameters. The domains include it.
    pub context: Polyhedron,
    pub arrays: PrimaryMap<ArrayId, Array>,
    /// In source order.
    pub statements: Vec<Statement>,
    pub assumptions: Assumptions,
    /// The values that code after the nest uses, each with the temporary that ends up holding it.
    pub results: Vec<(InstId, ArrayId)>,
}

impl Scop {
    /// Whether a store's address depends on data. Nothing can move past such a store, so the model allows
    /// little, and the loops inside it may do better on their own.
    pub fn has_indirect_store(&self) -> bool {
        self.statements
            .iter()
            .flat_map(|statement| &statement.body.nodes)
            .any(|node| node.is_store() && node.offset().is_some())
    }
}
