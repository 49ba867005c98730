//! Instructions.
//!
//! The instructions that Rhomb reasons about are fully structured. Calls, debug records and rare
//! instructions carry a [`Template`], so that their attributes pass through whatever they are.

use smallvec::SmallVec;

use crate::{BlockId, Lean, MetaId, Text, Type, Value};

/// Defines an enum whose variants are spelt as keywords.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }

            pub(crate) fn from_keyword(word: &str) -> Option<Self> {
                match word { $($text => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        self >= Self::FAdd
    }

    /// Integer division and remainder, which trap on a zero divisor.
    pub fn can_trap(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }
}

keywords! {
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", PtrToAddr = "ptrtoaddr", IntToPtr = "inttoptr",
        Bitcast = "bitcast", AddrSpaceCast = "addrspacecast",
    }
}

keywords! {
    IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

impl IntPredicate {
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Ugt | Self::Uge | Self::Ult | Self::Ule)
    }

    /// Whether the predicate holds for operands that compare as `order`.
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Ugt | Self::Sgt => order.is_gt(),
            Self::Uge | Self::Sge => order.is_ge(),
            Self::Ult | Self::Slt => order.is_lt(),
            Self::Ule | Self::Sle => order.is_le(),
        }
    }
}

keywords! {
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one",
        Ord = "ord", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une",
        Uno = "uno", True = "true",
    }
}

bitflags::bitflags! {
    /// The keywords that follow an opcode. Each is spelt as its name in lower case.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const INBOUNDS = 1;
        const NUSW = 1 << 1;
        const NUW = 1 << 2;
        const NSW = 1 << 3;
        const EXACT = 1 << 4;
        const DISJOINT = 1 << 5;
        const NNEG = 1 << 6;
        const SAMESIGN = 1 << 7;
        const FAST = 1 << 8;
        const REASSOC = 1 << 9;
        const NNAN = 1 << 10;
        const NINF = 1 << 11;
        const NSZ = 1 << 12;
        const ARCP = 1 << 13;
        const CONTRACT = 1 << 14;
        const AFN = 1 << 15;
        const ATOMIC = 1 << 16;
        const VOLATILE = 1 << 17;
        const INALLOCA = 1 << 18;
        const SWIFTERROR = 1 << 19;
    }
}

impl Flags {
    pub(crate) fn from_keyword(word: &str) -> Option<Self> {
        Some(match word {
            "inbounds" => Self::INBOUNDS,
            "nusw" => Self::NUSW,
            "nuw" => Self::NUW,
            "nsw" => Self::NSW,
            "exact" => Self::EXACT,
            "disjoint" => Self::DISJOINT,
            "nneg" => Self::NNEG,
            "samesign" => Self::SAMESIGN,
            "fast" => Self::FAST,
            "reassoc" => Self::REASSOC,
            "nnan" => Self::NNAN,
            "ninf" => Self::NINF,
            "nsz" => Self::NSZ,
            "arcp" => Self::ARCP,
            "contract" => Self::CONTRACT,
            "afn" => Self::AFN,
            "atomic" => Self::ATOMIC,
            "volatile" => Self::VOLATILE,
            "inalloca" => Self::INALLOCA,
            "swifterror" => Self::SWIFTERROR,
            _ => return None,
        })
    }

    /// The fast-math flags among these.
    pub fn fast_math(self) -> Self {
        self & Self::from_bits_retain(0xff << 8)
    }
}

/// An instruction's text with holes for its operands and labels, which fill the holes in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template(pub(crate) Text);

impl Template {
    pub(crate) const VALUE: char = '\u{1}';
    pub(crate) const TYPED_VALUE: char = '\u{2}';
    pub(crate) const LABEL: char = '\u{3}';

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The same text with the first `from` replaced. Neither string may hold a hole.
    pub fn replace(&self, from: &str, to: &str) -> Self {
        Self(self.0.replacen(from, to, 1).into())
    }
}

/// A `call`, `invoke` or `callbr`. Operand 0 is the callee; the arguments follow, then bundle operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub template: Template,
    pub n_args: u32,
    /// The function attributes at the call site, as written.
    pub attributes: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DebugKind {
    /// Ties a variable to the memory that operand 0 points to.
    Declare,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Binary(BinaryOp),
    FNeg,
    Freeze,
    Cast(CastOp),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue(SmallVec<[u32; 2]>),
    InsertValue(SmallVec<[u32; 2]>),
    /// `getelementptr` over the given source element type.
    Gep(Type),
    /// The optional operand is the number of elements.
    Alloca {
        allocated: Type,
        align: Option<u64>,
    },
    /// `ordering` is the scope and ordering of an atomic access.
    Load {
        align: Option<u64>,
        ordering: Option<Text>,
    },
    /// The operands are the value and the address.
    Store {
        align: Option<u64>,
        ordering: Option<Text>,
    },
    /// Operand `k` arrives from label `k`.
    Phi,
    /// An `invoke` or `callbr` has labels and ends its block.
    Call(Call),
    /// A debug record, or a call to the intrinsic that it replaced. Its operands keep nothing alive.
    Debug(DebugKind, Template),
    /// One label, or a condition and two labels.
    Br,
    /// Operand 0 is tested and label 0 is the default; operand `k` leads to label `k`.
    Switch,
    Ret,
    Unreachable,
    /// What stands for `Call` and `Other` in a [`LeanBody`](crate::LeanBody).
    Lean(Lean),
    /// Any other instruction. It may have any effect.
    Other {
        template: Template,
        terminator: bool,
    },
}

/// Metadata attached to an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attachment {
    /// `!kind !7`; the kind is without its `!`.
    Node(Text, MetaId),
    /// An attachment whose node is written in place, as it was spelt.
    Inline(Text),
    /// A node that the instruction had in the function it was inlined from. It is not written.
    Origin(Text, MetaId),
    /// Tells LLVM that this latch's loop is in its final shape: no unrolling, no vectorising.
    FinishedLoop,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    /// The type of the result; `Void` if there is none.
    pub ty: Type,
    pub args: SmallVec<[Value; 3]>,
    pub labels: SmallVec<[BlockId; 2]>,
    pub flags: Flags,
    /// The result's name without the `%`; `None` if it is numbered.
    pub name: Option<Text>,
    pub attachments: Vec<Attachment>,
    /// Where the instruction starts in the module's text; 0 for one that was built.
    pub offset: u32,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, ty: Type, args: impl IntoIterator<Item = Value>) -> Self {
        Self {
            op,
            ty,
            args: args.into_iter().collect(),
            labels: SmallVec::new(),
            flags: Flags::empty(),
            name: None,
            attachments: Vec::new(),
            offset: 0,
        }
    }

    /// An unconditional branch.
    pub fn jump(to: BlockId) -> Self {
        Self { labels: [to].into_iter().collect(), ..Self::new(Op::Br, Type::Void, []) }
    }

    pub fn is_terminator(&self) -> bool {
        match self.op {
            Op::Br | Op::Switch | Op::Ret | Op::Unreachable => true,
            Op::Lean(Lean::Resume | Lean::IndirectBr) => true,
            Op::Call(_) | Op::Lean(_) => !self.labels.is_empty(),
            Op::Other { terminator, .. } => terminator,
            _ => false,
        }
    }

    pub fn is_debug(&self) -> bool {
        matches!(self.op, Op::Debug(..))
    }

    /// Whether the result depends on the operands alone, with no effect but a division's trap.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(
            self.op,
            Binary(_)
                | FNeg
                | Freeze
                | Cast(_)
                | ICmp(_)
                | FCmp(_)
                | Select
                | ExtractElement
                | InsertElement
                | ShuffleVector
                | ExtractValue(_)
                | InsertValue(_)
                | Gep(_)
        )
    }

    /// Whether this is a load or store that is neither volatile nor atomic.
    pub fn is_plain_access(&self) -> bool {
        matches!(self.op, Op::Load { .. } | Op::Store { .. })
            && !self.flags.intersects(Flags::VOLATILE | Flags::ATOMIC)
    }

    /// The address of a load or store.
    pub fn address(&self) -> Option<Value> {
        match self.op {
            Op::Load { .. } => Some(self.args[0]),
            Op::Store { .. } => Some(self.args[1]),
            _ => None,
        }
    }

    /// The arguments of a call; empty for other instructions.
    pub fn call_args(&self) -> &[Value] {
        match &self.op {
            Op::Call(call) => &self.args[1..=call.n_args as usize],
            _ => &[],
        }
    }

    /// The node attached as `!kind`.
    pub fn attachment(&self, kind: &str) -> Option<MetaId> {
        self.attachments.iter().find_map(|attachment| match attachment {
            Attachment::Node(name, id) if **name == *kind => Some(*id),
            _ => None,
        })
    }

    /// The node that was attached as `!kind` before any inlining.
    pub fn origin(&self, kind: &str) -> Option<MetaId> {
        let inlined = self.attachments.iter().find_map(|attachment| match attachment {
            Attachment::Origin(name, id) if **name == *kind => Some(*id),
            _ => None,
        });
        inlined.or_else(|| self.attachment(kind))
    }

    /// The value that a phi takes when control comes from `block`.
    pub fn incoming(&self, block: BlockId) -> Option<Value> {
        self.labels.iter().position(|&label| label == block).map(|k| self.args[k])
    }

    /// Keeps the entries of a phi that `keep` accepts.
    pub fn retain_incoming(&mut self, mut keep: impl FnMut(BlockId) -> bool) {
        (self.args, self.labels) = self
            .args
            .iter()
            .zip(&self.labels)
            .filter(|(_, from)| keep(**from))
            .map(|(v, b)| (*v, *b))
            .unzip();
    }
}
