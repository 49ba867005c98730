//! What the table says about an instruction, and the condition codes.

pub use super::table::Op;
use super::table::SPECS;

/// How operands map to the fields of the encoding. "reg" and "r/m" are those of the ModRM byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// No single instruction. The emitter expands it.
    Pseudo,
    /// The opcode alone.
    Bare,
    /// The opcode and this byte.
    Literal(u8),
    /// The register is added to the opcode.
    InOpcode,
    /// reg is the result, or `A` if there is none; r/m is `B`.
    Rm,
    /// reg is `A`; r/m is the result, or `B` if there is none.
    Mr,
    /// reg is this digit; r/m is `B`, or the result if there is no `B`.
    Digit(u8),
    /// One of the eight classic operations, by its digit. It takes an immediate, and may update memory.
    Arithmetic(u8),
    /// By an immediate, or else by `cl`.
    Shift(u8),
    Move,
    Test,
}

/// The size of a memory operand, relative to the instruction's size. `Bytes(0)` if it cannot read one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Full,
    Half,
    Quarter,
    Eighth,
    Bytes(u8),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// It must run, in its place, even if nothing uses its result.
        const EFFECT = 1;
        const READS_FLAGS = 1 << 1;
        /// The condition is added to the opcode.
        const CONDITIONAL = 1 << 2;
        const COMMUTES = 1 << 3;
        /// The opcode before this one does the same for bytes.
        const BYTE_FORM = 1 << 4;
        /// Its size is a vector length, and it has an AVX form.
        const VECTOR = 1 << 5;
        /// It has no form without VEX or EVEX.
        const VEX = 1 << 6;
        const EVEX = 1 << 7;
        /// The W bit is set: always, or in the EVEX form.
        const W = 1 << 8;
        const EVEX_W = 1 << 9;
        /// The L bit is set.
        const L = 1 << 10;
        /// Its size is 16; 32 or more; 64.
        const XMM = 1 << 11;
        const WIDE = 1 << 12;
        const ZMM = 1 << 13;
        /// It writes the low lane only, and so waits for the others.
        const MERGES = 1 << 14;
        /// `A * B + tied`. The opcode 32 below takes `tied * B + A`.
        const FUSED = 1 << 15;
        /// Under EVEX it can broadcast one lane of this size from memory.
        const LANE4 = 1 << 16;
        const LANE8 = 1 << 17;
    }
}

#[derive(Debug)]
pub struct Spec {
    pub form: Form,
    /// 0, or the prefix that belongs to the opcode.
    pub prefix: u8,
    /// 0 for one-byte opcodes; 1, 2 and 3 for those after `0F`, `0F 38` and `0F 3A`.
    pub map: u8,
    pub opcode: u8,
    pub width: Width,
    pub traits: Traits,
}

impl Spec {
    /// `code` holds the prefix, the escape bytes and the opcode, as the manual lists them.
    pub(super) const fn new(form: Form, code: u32, width: Width, traits: Traits) -> Self {
        let (prefix, map) = match code.to_be_bytes() {
            [prefix, 0x0f, 0x38, _] => (prefix, 2),
            [prefix, 0x0f, 0x3a, _] => (prefix, 3),
            [_, prefix, 0x0f, _] => (prefix, 1),
            [_, _, prefix, _] => (prefix, 0),
        };
        Self { form, prefix, map, opcode: code as u8, width, traits }
    }
}

impl Op {
    pub fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }

    /// Whether it has any of these traits.
    pub fn is(self, traits: Traits) -> bool {
        self.spec().traits.intersects(traits)
    }

    /// The size of the lane that it can broadcast.
    pub fn broadcast_bytes(self) -> Option<u8> {
        [(Traits::LANE4, 4), (Traits::LANE8, 8)]
            .into_iter()
            .find(|&(lane, _)| self.is(lane))
            .map(|(_, bytes)| bytes)
    }
}

/// A condition on the flags, by its number in the encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cond(pub(super) u8);

impl Cond {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const EQUAL: Self = Self(4);
    pub const ABOVE: Self = Self(7);
    pub const PARITY: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER: Self = Self(15);
}

impl std::ops::Not for Cond {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}
