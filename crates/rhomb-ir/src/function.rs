//! Functions: flat tables of instructions, blocks and constants.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::{Inst, Op, Set, Text, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(u32);
entity_impl!(InstId, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConstId(u32);

impl ConstId {
    /// A function's constants are numbered from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    Arg(u32),
    Inst(InstId),
    Const(ConstId),
}

impl Value {
    pub fn inst(self) -> Option<InstId> {
        match self {
            Self::Inst(id) => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstantKind {
    /// Sign-extended from the type's width, so `true` is -1.
    Int(i128),
    /// The address of a global or function, without the `@`.
    Global(Text),
    /// `zeroinitializer` or `null`.
    Zero,
    Undef,
    Poison,
    /// A constant `getelementptr` from a global, with the text that it was read from.
    Gep {
        global: Text,
        source: Type,
        indices: Vec<i64>,
        text: Text,
    },
    /// Any other constant, as it was spelt.
    Text(Text),
}

#[derive(Clone, Debug)]
pub struct Param {
    pub ty: Type,
    pub attributes: Text,
    pub name: Option<Text>,
}

/// The line `define PREFIX RET @NAME(PARAMS) SUFFIX`.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Linkage, visibility, calling convention and the result's attributes.
    pub prefix: Text,
    pub ret: Type,
    pub name: Text,
    pub params: Vec<Param>,
    pub variadic: bool,
    /// Function attributes, section, personality and metadata.
    pub suffix: Text,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub name: Option<Text>,
    pub insts: Vec<InstId>,
}

/// A function with a body. Instructions and blocks that are not reached through `layout` are dead entries.
#[derive(Clone, Debug)]
pub struct Function {
    pub signature: Signature,
    pub insts: PrimaryMap<InstId, Inst>,
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The blocks in the order of the text, entry first.
    pub layout: Vec<BlockId>,
    constants: Set<Constant>,
}

impl Function {
    pub fn new(signature: Signature) -> Self {
        Self {
            signature,
            insts: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            layout: Vec::new(),
            constants: Set::default(),
        }
    }

    pub fn entry(&self) -> BlockId {
        self.layout[0]
    }

    /// Appends an empty block to the layout.
    pub fn add_block(&mut self) -> BlockId {
        let block = self.blocks.push(Block::default());
        self.layout.push(block);
        block
    }

    /// Inserts `inst` into `block` so that it has the given position.
    pub fn insert(&mut self, block: BlockId, position: usize, inst: Inst) -> InstId {
        let id = self.insts.push(inst);
        self.blocks[block].insts.insert(position, id);
        id
    }

    pub fn append(&mut self, block: BlockId, inst: Inst) -> InstId {
        self.insert(block, self.blocks[block].insts.len(), inst)
    }

    pub fn constant(&mut self, ty: Type, kind: ConstantKind) -> Value {
        Value::Const(ConstId(self.constants.insert_full(Constant { ty, kind }).0 as u32))
    }

    /// A constant that this function already uses.
    pub fn find_constant(&self, ty: Type, kind: ConstantKind) -> Option<Value> {
        self.constants.get_index_of(&Constant { ty, kind }).map(|index| Value::Const(ConstId(index as u32)))
    }

    /// The integer of type `ty` that has the low bits of `value`.
    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        let unused = 128u32.saturating_sub(ty.int_bits().expect("an integer type"));
        self.constant(ty, ConstantKind::Int(value << unused >> unused))
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        match value {
            Value::Const(ConstId(index)) => Some(&self.constants[index as usize]),
            _ => None,
        }
    }

    /// The signed value of an integer constant.
    pub fn as_int(&self, value: Value) -> Option<i128> {
        match self.as_constant(value)?.kind {
            ConstantKind::Int(int) => Some(int),
            _ => None,
        }
    }

    /// The instruction that computes `value`.
    pub fn def(&self, value: Value) -> Option<&Inst> {
        value.inst().map(|id| &self.insts[id])
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        match value {
            Value::Arg(index) => self.signature.params[index as usize].ty,
            Value::Inst(id) => self.insts[id].ty,
            Value::Const(ConstId(index)) => self.constants[index as usize].ty,
        }
    }

    /// The name of the function that `inst` calls directly.
    pub fn callee(&self, inst: &Inst) -> Option<&Text> {
        let Op::Call(_) = inst.op else { return None };
        match &self.as_constant(inst.args[0])?.kind {
            ConstantKind::Global(name) => Some(name),
            _ => None,
        }
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstId {
        *self.blocks[block].insts.last().expect("a block ends in a terminator")
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.insts[self.terminator(block)].labels
    }

    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self.blocks[block].insts.iter().copied().take_while(|&id| self.insts[id].op == Op::Phi)
    }

    /// Every live instruction with its block, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = (BlockId, InstId)> {
        self.insts_in(&self.layout)
    }

    /// The instructions of `blocks`, each with its block.
    pub fn insts_in(&self, blocks: &[BlockId]) -> impl DoubleEndedIterator<Item = (BlockId, InstId)> {
        blocks.iter().flat_map(|&block| self.blocks[block].insts.iter().map(move |&id| (block, id)))
    }

    /// The block of each live instruction.
    pub fn inst_blocks(&self) -> SecondaryMap<InstId, Option<BlockId>> {
        let mut blocks = SecondaryMap::with_capacity(self.insts.len());
        for (block, id) in self.all_insts() {
            blocks[id] = Some(block);
        }
        blocks
    }

    /// Applies `edit` to every phi of `block`.
    pub fn edit_phis(&mut self, block: BlockId, mut edit: impl FnMut(&mut Inst)) {
        for id in self.phis(block).collect::<Vec<_>>() {
            edit(&mut self.insts[id]);
        }
    }

    /// Makes the phis of `block` expect control from `new` where they expected it from `old`.
    pub fn rename_predecessor(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        self.edit_phis(block, |phi| {
            phi.labels.iter_mut().filter(|label| **label == old).for_each(|label| *label = new)
        });
    }

    /// Removes from their blocks the instructions that `keep` rejects.
    pub fn retain_insts(&mut self, mut keep: impl FnMut(InstId) -> bool) {
        for &block in &self.layout {
            self.blocks[block].insts.retain(|&id| keep(id));
        }
    }

    /// Replaces every operand by its image under `replace`.
    pub fn map_operands(&mut self, mut replace: impl FnMut(Value) -> Value) {
        for &block in &self.layout {
            for &id in &self.blocks[block].insts {
                self.insts[id].args.iter_mut().for_each(|arg| *arg = replace(*arg));
            }
        }
    }
}

impl Index<InstId> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id]
    }
}

impl IndexMut<InstId> for Function {
    fn index_mut(&mut self, id: InstId) -> &mut Inst {
        &mut self.insts[id]
    }
}
