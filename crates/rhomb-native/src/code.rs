//! One compiled function, in terms that hold for any architecture. A target hands over nothing else.

use std::borrow::Cow;
use std::ops::Range;

use gimli::write::CallFrameInstruction;
use rhomb_ir::{MetaId, SymbolId, Text};
use rhomb_target::X86Features;

#[derive(Debug, Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub align: u64,
    pub fixups: Vec<Fixup>,
    /// Constants and jump tables, which go into a read-only section.
    pub constants: Vec<u8>,
    pub constants_align: u64,
    /// Each is the offset in `constants` of four bytes that hold the address of the code plus the number,
    /// less their own address.
    pub table_entries: Vec<(u32, i32)>,
    /// The offsets of the blocks that a `blockaddress` may name.
    pub labels: Vec<(Text, u32)>,
    pub unwind: Vec<(u32, CallFrameInstruction)>,
    pub invokes: Vec<Invoke>,
    /// The types that handlers catch. A type's number is its position plus 1; `None` catches all.
    pub caught_types: Vec<Option<SymbolId>>,
    /// The offsets at which the source location changes.
    pub locations: Vec<(u32, MetaId)>,
    pub prologue_end: u32,
    /// What the CPU must have.
    pub features: Option<X86Features>,
}

/// Four bytes of the code that refer to something outside of it.
#[derive(Clone, Debug)]
pub struct Fixup {
    pub offset: u32,
    pub target: Target,
    pub kind: Relocation,
    pub addend: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Symbol(SymbolId),
    /// A function of the C library or of the compiler's runtime.
    Runtime(Cow<'static, str>),
    /// The start of the function's own constants.
    Constants,
}

/// What a place is filled with, for a symbol `S`, an addend `A` and the place's own address `P`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relocation {
    /// `S + A`, in this many bytes.
    Absolute(u8),
    /// `S + A - P`, in this many bytes.
    Relative(u8),
    /// Relative, to the function or to a stub that leads to it.
    Call,
    /// Relative, to a cell that holds the symbol's address.
    Cell,
    /// The symbol's offset from the thread pointer.
    ThreadOffset,
    /// Relative, to a cell that holds that offset.
    ThreadOffsetCell,
    /// Relative, to the argument for `__tls_get_addr`.
    ThreadIndex,
}

/// A call from which an exception lands in this function.
#[derive(Clone, Debug)]
pub struct Invoke {
    pub call: Range<u32>,
    pub pad: u32,
    pub clauses: Vec<Clause>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// By the type's number.
    Catch(u32),
    /// Catches all but these.
    Filter(Vec<u32>),
    Cleanup,
}
