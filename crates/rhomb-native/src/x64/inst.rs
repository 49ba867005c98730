//! One machine instruction. It has the same shape before and after register allocation.
//!
//! There are six places for registers. `DST` is written and the others are read. x86 often overwrites an
//! operand; that one is `TIED`, and the emitter copies it to `DST` first if the two differ. `A` and `B` are the
//! plain operands, of which `B` may be in memory. It is then the address's base, beside `INDEX`.

use std::ops::{Index, IndexMut, Range};

use super::op::{Cond, Form, Op, Traits, Width};
use super::reg::{RSP, Reg, RegSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Dst,
    Tied,
    A,
    B,
    Index,
    /// An AVX-512 mask, or the selector of a variable blend.
    Mask,
}

impl Slot {
    pub const USES: [Self; 5] = [Self::Tied, Self::A, Self::B, Self::Index, Self::Mask];
}

/// The part of an address that is known only when the frame is laid out or the program is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    None,
    /// A stack object, by its number.
    Object(u32),
    /// The slot of a variable.
    Spilled(Reg),
    /// The first argument on the stack.
    Incoming,
    /// The end of the area for outgoing arguments.
    AboveOutgoing,
    /// One of the function's references, by its number.
    Reference(u32),
    /// The function's constants.
    Pool,
    /// A jump table, by its number.
    Table(u32),
    /// A block that a `blockaddress` names, by its position among those.
    Label(u32),
    /// The base of the `fs` segment.
    Thread,
}

impl Anchor {
    pub fn is_in_frame(self) -> bool {
        matches!(self, Self::Object(_) | Self::Spilled(_) | Self::Incoming | Self::AboveOutgoing)
    }
}

/// `anchor + base + index * scale + displacement`. An anchor in the frame takes the place of the base. Other
/// anchors are relative to the instruction, and allow no registers at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mem {
    pub base: Reg,
    pub index: Reg,
    pub rest: Offset,
}

/// All of an address but its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offset {
    pub anchor: Anchor,
    pub displacement: i32,
    pub scale: u8,
}

impl Mem {
    pub const fn at(base: Reg) -> Self {
        Self { base, index: Reg::NONE, rest: Offset { anchor: Anchor::None, displacement: 0, scale: 1 } }
    }

    pub fn anchored(anchor: Anchor) -> Self {
        let mut mem = Self::at(Reg::NONE);
        mem.rest.anchor = anchor;
        mem
    }

    pub fn indexed(mut self, index: Reg, scale: u8) -> Self {
        (self.index, self.rest.scale) = (index, scale);
        self
    }

    /// Addresses keep their displacements small enough that an offset within a value still fits.
    pub fn plus(mut self, bytes: i32) -> Self {
        self.rest.displacement += bytes;
        self
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Marks: u16 {
        const IMMEDIATE = 1;
        /// An instruction that follows reads the flags of this one.
        const SETS_FLAGS = 1 << 1;
        /// The access is volatile or atomic.
        const ORDERED = 1 << 2;
        const LOCK = 1 << 3;
        /// The address is a multiple of 16.
        const ALIGNED = 1 << 4;
        /// The memory never changes, and can always be read.
        const CONSTANT = 1 << 5;
        /// Lanes outside the mask become zero.
        const ZEROING = 1 << 6;
        /// The memory operand is one lane, for all.
        const BROADCAST = 1 << 7;
        /// A fused multiply-add takes `tied * B + A`. A comparison compares `B` with `A`.
        const REVERSED = 1 << 8;
        /// A call or return passes registers wider than 16 bytes.
        const WIDE_VALUES = 1 << 9;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// In bytes: of the integer operands, or of the vectors.
    pub size: u8,
    pub cond: Cond,
    pub marks: Marks,
    pub regs: [Reg; 6],
    pub memory: Option<Offset>,
    pub immediate: i64,
    /// Where its operands in fixed registers start in the function's list, and their number.
    pub first_fixed: u32,
    pub n_fixed: u8,
    /// 0, or one more than the position of its source location in the function's list.
    pub location: u32,
}

impl Inst {
    pub fn new(op: Op, size: u8) -> Self {
        Self {
            op,
            size,
            cond: Cond::default(),
            marks: Marks::empty(),
            regs: [Reg::NONE; 6],
            memory: None,
            immediate: 0,
            first_fixed: 0,
            n_fixed: 0,
            location: 0,
        }
    }

    /// An instruction whose size does not matter.
    pub fn of(op: Op) -> Self {
        Self::new(op, 4)
    }

    pub fn with(mut self, slot: Slot, reg: Reg) -> Self {
        self[slot] = reg;
        self
    }

    pub fn dst(self, reg: Reg) -> Self {
        self.with(Slot::Dst, reg)
    }

    pub fn tied(self, reg: Reg) -> Self {
        self.with(Slot::Tied, reg)
    }

    pub fn a(self, reg: Reg) -> Self {
        self.with(Slot::A, reg)
    }

    pub fn b(self, reg: Reg) -> Self {
        self.with(Slot::B, reg)
    }

    pub fn mask(self, reg: Reg) -> Self {
        self.with(Slot::Mask, reg)
    }

    pub fn mem(self, mem: Mem) -> Self {
        Self { memory: Some(mem.rest), ..self.b(mem.base).with(Slot::Index, mem.index) }
    }

    pub fn imm(self, immediate: impl Into<i64>) -> Self {
        Self { immediate: immediate.into(), ..self.marked(Marks::IMMEDIATE) }
    }

    pub fn when(self, cond: Cond) -> Self {
        Self { cond, ..self }
    }

    pub fn marked(self, marks: Marks) -> Self {
        Self { marks: self.marks | marks, ..self }
    }

    /// Whether it has any of these marks.
    pub fn has(&self, marks: Marks) -> bool {
        self.marks.intersects(marks)
    }

    pub fn address(&self) -> Option<Mem> {
        self.memory.map(|rest| Mem { base: self[Slot::B], index: self[Slot::Index], rest })
    }

    pub fn fixed(&self) -> Range<usize> {
        self.first_fixed as usize..self.first_fixed as usize + usize::from(self.n_fixed)
    }

    /// How many bytes of memory it touches if it has an address.
    pub fn memory_bytes(&self) -> u8 {
        match self.op.spec().width {
            _ if self.has(Marks::BROADCAST) => self.op.broadcast_bytes().unwrap_or(0),
            Width::Full => self.size,
            Width::Half => self.size / 2,
            Width::Quarter => self.size / 4,
            Width::Eighth => self.size / 8,
            Width::Bytes(bytes) => bytes,
        }
    }

    /// How many bytes `B` would read if it were in memory. `None` if it cannot be moved there.
    pub fn foldable_bytes(&self) -> Option<u8> {
        let is_same = !matches!(self.op, Op::Movss | Op::Movsd) && self.op.spec().form != Form::Mr;
        (self.memory.is_none() && self[Slot::B].is_some() && is_same)
            .then(|| self.memory_bytes())
            .filter(|&bytes| bytes > 0)
    }

    /// Whether the registers that a caller saves do not survive it.
    pub fn is_call(&self) -> bool {
        matches!(self.op, Op::Call | Op::ThreadAddress)
    }

    /// Whether it does nothing but give its result, though it may read memory and flags for that.
    pub fn is_removable(&self) -> bool {
        self[Slot::Dst].is_variable()
            && !self.op.is(Traits::EFFECT)
            && !self.has(Marks::SETS_FLAGS | Marks::ORDERED)
    }

    /// Whether its result depends on its variables alone, wherever it runs.
    pub fn is_pure(&self) -> bool {
        self.is_removable()
            && self.n_fixed == 0
            && !self.op.is(Traits::READS_FLAGS)
            && self.regs.iter().all(|reg| reg.is_variable() || !reg.is_some())
            && self.memory.is_none_or(|rest| {
                (self.op == Op::Lea && rest.anchor != Anchor::AboveOutgoing) || self.has(Marks::CONSTANT)
            })
    }

    /// Whether this is an addition that `lea` can do into any register.
    pub fn is_address_sum(&self) -> bool {
        self.op == Op::Add && self.memory.is_none() && !self.has(Marks::SETS_FLAGS)
    }

    /// The operands that an instruction with a tied one can leave its result in, by swapping them if need be.
    pub fn overwritable(&self) -> RegSet {
        let second = if self.memory.is_none() { RegSet::of(self[Slot::B]) } else { RegSet::EMPTY };
        RegSet::of(self[Slot::Tied])
            | match () {
                _ if self.op.is(Traits::FUSED) => RegSet::of(self[Slot::A]) | second,
                _ if self.op.is(Traits::COMMUTES) || self.op == Op::Cmov => second,
                _ => RegSet::EMPTY,
            }
    }

    /// Whether it has no code, once it has registers.
    pub fn is_idle(&self) -> bool {
        matches!(self.op, Op::Nop | Op::Undefined | Op::Receive)
            || (self.op == Op::Copy && self[Slot::Dst] == self[Slot::Tied])
    }

    /// Whether a load must stay on its side of this.
    pub fn is_barrier(&self) -> bool {
        let only_reads =
            matches!(self.op, Op::Cmp | Op::Test | Op::Ucomiss | Op::Ucomisd) || self[Slot::Dst].is_some();
        self.op.is(Traits::EFFECT)
            || self.has(Marks::ORDERED)
            || (self.memory.is_some() && !only_reads)
            || self[Slot::Dst] == RSP
    }
}

impl Index<Slot> for Inst {
    type Output = Reg;

    fn index(&self, slot: Slot) -> &Reg {
        &self.regs[slot as usize]
    }
}

impl IndexMut<Slot> for Inst {
    fn index_mut(&mut self, slot: Slot) -> &mut Reg {
        &mut self.regs[slot as usize]
    }
}
