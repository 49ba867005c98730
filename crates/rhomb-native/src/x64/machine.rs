//! A function in machine instructions.
//!
//! Each block's instructions stand together and end in its only jump. Flags never live from one block into
//! another. Until allocation, most variables have one definition; those that carry a value into a phi have one
//! in each predecessor.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rhomb_ir::{MetaId, Set, SymbolId, Text};

use super::inst::{Inst, Slot};
use super::op::Op;
use super::reg::{Class, Reg};
use crate::code::{Clause, Relocation, Target};
use crate::flow::Flow;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(u32);
entity_impl!(Label, "label");

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Range<usize>,
    pub edges: Range<usize>,
}

/// No two edges of a jump table lead to one block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: Label,
    /// How likely the edge is, relative to the others from its block.
    pub weight: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub class: Class,
    /// The size of its spill slot, and of a move.
    pub bytes: u8,
    /// In each 64 bits of it, those from this one up are zero.
    pub zero_from: u8,
}

impl Variable {
    pub const GENERAL: Self = Self { class: Class::General, bytes: 8, zero_from: 64 };
    pub const MASK: Self = Self { class: Class::Mask, ..Self::GENERAL };

    pub fn vector(bytes: u8) -> Self {
        Self { class: Class::Vector, bytes, ..Self::GENERAL }
    }
}

/// An operand that must be in one register. A definition without a variable only destroys the register.
#[derive(Clone, Copy, Debug)]
pub struct Fixed {
    pub variable: Reg,
    pub reg: Reg,
    pub is_definition: bool,
}

impl Fixed {
    pub fn input(variable: Reg, reg: Reg) -> Self {
        Self { variable, reg, is_definition: false }
    }

    pub fn output(variable: Reg, reg: Reg) -> Self {
        Self { variable, reg, is_definition: true }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct StackObject {
    pub size: u64,
    pub align: u64,
}

/// What the code asks of its frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub outgoing_bytes: u32,
    pub outgoing_align: u32,
    pub frame_pointer: bool,
    /// `rsp` moves within the body.
    pub is_dynamic: bool,
    pub has_calls: bool,
    /// A call such as `setjmp` may return when the frame has changed since.
    pub returns_twice: bool,
    /// Some variable is wider than 16 bytes.
    pub wide_vectors: bool,
    /// The object that must lie above all others.
    pub canary: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub insts: Vec<Inst>,
    /// The entry comes first.
    pub blocks: PrimaryMap<Label, Block>,
    pub edges: Vec<Edge>,
    /// By the index of a register, so the first entries are unused.
    pub variables: Vec<Variable>,
    pub fixed: Vec<Fixed>,
    pub objects: Vec<StackObject>,
    pub needs: Needs,
    pub references: Vec<(Target, Relocation)>,
    pub pool: Vec<u8>,
    /// The entries of each jump table, as positions in `edges`.
    pub tables: Vec<Vec<u32>>,
    /// The name of each block that a computed jump may reach, and the position of that edge.
    pub named_edges: Vec<(Text, Option<u32>)>,
    /// The clauses of each `invoke`, which a call's immediate numbers.
    pub clauses: Vec<Vec<Clause>>,
    pub caught_types: Set<Option<SymbolId>>,
    pub locations: Vec<MetaId>,
}

impl Machine {
    pub const ENTRY: Label = Label(0);

    /// An empty function that keeps the largest buffers of this one.
    pub fn recycled(mut self) -> Self {
        self.insts.clear();
        self.variables.clear();
        self.variables.resize(Reg::FIRST_VARIABLE, Variable::GENERAL);
        self.blocks.clear();
        self.edges.clear();
        self.fixed.clear();
        let Self { insts, variables, blocks, edges, fixed, .. } = self;
        Self { insts, variables, blocks, edges, fixed, ..Self::default() }
    }

    pub fn variable(&self, reg: Reg) -> Variable {
        self.variables[reg.index()]
    }

    pub fn insts_of(&self, block: Label) -> &[Inst] {
        &self.insts[self.blocks[block].insts.clone()]
    }

    pub fn terminator(&self, block: Label) -> &Inst {
        &self.insts[self.blocks[block].insts.end - 1]
    }

    pub fn edges_of(&self, block: Label) -> &[Edge] {
        &self.edges[self.blocks[block].edges.clone()]
    }

    /// Each successor with the chance that it comes next.
    pub fn chances(&self, block: Label) -> impl Iterator<Item = (Label, f32)> {
        let total: f32 = self.edges_of(block).iter().map(|edge| edge.weight).sum();
        self.edges_of(block).iter().map(move |edge| (edge.to, edge.weight / total))
    }

    /// The variables that `inst` reads, some perhaps twice.
    pub fn uses(&self, inst: &Inst) -> impl Iterator<Item = Reg> {
        let fixed = self.fixed[inst.fixed()].iter().filter(|fixed| !fixed.is_definition);
        let regs = inst.regs;
        regs.into_iter().skip(1).chain(fixed.map(|fixed| fixed.variable)).filter(|reg| reg.is_variable())
    }

    pub fn definitions(&self, inst: &Inst) -> impl Iterator<Item = Reg> {
        let fixed = self.fixed[inst.fixed()].iter().filter(|fixed| fixed.is_definition);
        [inst[Slot::Dst]].into_iter().chain(fixed.map(|fixed| fixed.variable)).filter(|reg| reg.is_variable())
    }

    /// Replaces every variable by its image under `rename`.
    pub fn rename(&mut self, mut rename: impl FnMut(Reg) -> Reg) {
        let plain = self.insts.iter_mut().flat_map(|inst| &mut inst.regs);
        for reg in plain
            .chain(self.fixed.iter_mut().map(|fixed| &mut fixed.variable))
            .filter(|reg| reg.is_variable())
        {
            *reg = rename(*reg);
        }
    }

    pub fn flow(&self) -> Flow<Label> {
        Flow::new(self.blocks.len(), Self::ENTRY, |block| self.edges_of(block).iter().map(|edge| edge.to))
    }

    /// Gives a block of its own to each edge from a block with several successors to one with several
    /// predecessors, so that there is a place for the edge's moves.
    pub fn split_critical_edges(&mut self) {
        let mut n_predecessors = vec![0u32; self.blocks.len()];
        self.edges.iter().for_each(|edge| n_predecessors[edge.to.index()] += 1);
        for block in self.blocks.keys() {
            let edges = self.blocks[block].edges.clone();
            for index in edges.clone().filter(|_| edges.len() > 1) {
                let edge = self.edges[index];
                if n_predecessors[edge.to.index()] > 1 {
                    let (inst, next) = (self.insts.len(), self.edges.len());
                    self.insts.push(Inst { location: self.terminator(block).location, ..Inst::of(Op::Jump) });
                    self.edges.push(edge);
                    self.edges[index].to =
                        self.blocks.push(Block { insts: inst..inst + 1, edges: next..next + 1 });
                }
            }
        }
    }
}
