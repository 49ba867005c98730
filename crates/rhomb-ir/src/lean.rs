//! Function bodies as a back end wants them: with the meaning of every instruction, and none of its spelling.
//!
//! A lean body cannot be written back. It has no names, debug records, attachments or templates. Calls and
//! rare instructions are [`Op::Lean`](crate::Op::Lean), which says in full what they do.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::inst::keywords;
use crate::{BlockId, Function, InstId, Map, MetaId, Text, Type};

#[derive(Debug)]
pub struct LeanBody {
    pub func: Function,
    /// The `!dbg` attachments.
    pub locations: SecondaryMap<InstId, Option<MetaId>>,
    /// The `!prof` attachments.
    pub profiles: Map<InstId, MetaId>,
    /// The names of the blocks that an `indirectbr` may reach, as a `blockaddress` spells them.
    pub block_names: Map<BlockId, Text>,
    /// How each parameter is passed.
    pub params: Vec<Passing>,
    /// The arguments that are not passed plainly, each with its position. [`CallSite::passing`] points here.
    pub passing: Vec<(u32, Passing)>,
}

/// What the attributes of a parameter, argument or result mean for the calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Passing {
    #[default]
    Plain,
    SignExtended,
    ZeroExtended,
    /// The operand points to a value of which the callee gets a copy.
    ByValue {
        ty: Type,
        align: Option<u32>,
    },
    /// The operand points to where the result goes.
    Result,
    /// A way that belongs to one language or target, by its keyword.
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tail {
    Never,
    Allowed,
    Required,
}

/// Operand 0 is the callee, and the arguments follow. An `invoke` has two labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    pub passing: Range<u32>,
    pub variadic: bool,
    pub tail: Tail,
    /// Whether the convention is `ccc`, `fastcc`, `coldcc` or `x86_64_sysvcc`.
    pub is_standard: bool,
}

keywords! {
    AtomicOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
        Max = "max", Min = "min", UMax = "umax", UMin = "umin",
        FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lean {
    Call(CallSite),
    /// The operands are the address and the value.
    AtomicRmw(AtomicOp),
    /// The operands are the address, the expected value and the new one.
    CmpXchg,
    /// Whether it is sequentially consistent across threads.
    Fence(bool),
    /// Each operand is a clause: a `catch` if it is a pointer, a `filter` if it is an array.
    LandingPad {
        cleanup: bool,
    },
    Resume,
    IndirectBr,
    VaArg,
}
