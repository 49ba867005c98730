//! What calls to intrinsics and to the C math library do.

use rhomb_ir::{Function, Inst, Module, Text, Words};

/// The values that a math function may give `errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Errno {
    Untouched,
    Domain,
    Range,
    DomainOrRange,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    /// A hint to the optimiser, which computes nothing.
    Hint,
    /// `llvm.lifetime.start` or `llvm.lifetime.end`.
    Lifetime,
    /// An intrinsic such as `llvm.fabs`, named without its type, that also works lane by lane on vectors.
    Lanewise(&'static str),
    /// A C math function. Its result depends on its arguments alone.
    Math(Text, Errno),
    /// `llvm.memset`, `llvm.memcpy` or `llvm.memmove`, and not volatile.
    Block(BlockOperation),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlockOperation {
    Set,
    Copy,
    Move,
}

const LANEWISE: &[&str] = &[
    "fmuladd",
    "fma",
    "fabs",
    "sqrt",
    "copysign",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "nearbyint",
    "round",
    "roundeven",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "pow",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "sinh",
    "cosh",
    "tanh",
    "smin",
    "smax",
    "umin",
    "umax",
    "abs",
    "ctpop",
    "ctlz",
    "cttz",
    "bswap",
    "bitreverse",
    "fshl",
    "fshr",
    "sadd.sat",
    "ssub.sat",
    "uadd.sat",
    "usub.sat",
];

/// By the names of the `double` functions.
fn math_errno(name: &str) -> Option<Errno> {
    Some(match name {
        "cbrt" | "fabs" | "floor" | "ceil" | "trunc" | "round" | "fmin" | "fmax" | "copysign" => {
            Errno::Untouched
        }
        "sqrt" | "acos" | "acosh" | "cos" | "fmod" => Errno::Domain,
        "exp" | "exp2" | "expm1" | "cosh" | "sinh" | "tanh" | "hypot" | "erf" | "erfc" | "atan" | "atan2"
        | "asinh" => Errno::Range,
        "log" | "log2" | "log10" | "log1p" | "pow" | "sin" | "tan" | "asin" | "atanh" | "tgamma" => {
            Errno::DomainOrRange
        }
        _ => return None,
    })
}

fn block_operation(func: &Function, inst: &Inst, intrinsic: &str) -> Option<BlockOperation> {
    let names = [
        ("memset.p0.i", BlockOperation::Set),
        ("memcpy.p0.p0.i", BlockOperation::Copy),
        ("memmove.p0.p0.i", BlockOperation::Move),
    ];
    let (_, operation) = names.into_iter().find(|(name, _)| intrinsic.starts_with(name))?;
    (func.as_int(*inst.call_args().get(3)?) == Some(0)).then_some(operation)
}

/// Classifies an instruction; anything but a plain call to a known function is `Unknown`.
pub fn classify_call(module: &Module, func: &Function, inst: &Inst) -> CallKind {
    let (Some(name), rhomb_ir::Op::Call(call)) = (func.callee(inst), &inst.op) else {
        return CallKind::Unknown;
    };
    if let Some(intrinsic) = name.strip_prefix("llvm.") {
        let stem = intrinsic.rsplit_once('.').map_or(intrinsic, |(stem, _)| stem);
        return match LANEWISE.iter().find(|&&known| known == stem) {
            Some(known) => CallKind::Lanewise(known),
            None if let Some(operation) = block_operation(func, inst, intrinsic) => {
                CallKind::Block(operation)
            }
            None if intrinsic.starts_with("lifetime.") => CallKind::Lifetime,
            None if matches!(intrinsic, "assume" | "donothing" | "experimental.noalias.scope.decl") => {
                CallKind::Hint
            }
            None => CallKind::Unknown,
        };
    }
    let errno = math_errno(name).or_else(|| math_errno(name.strip_suffix('f')?));
    let (Some(errno), Some(entry)) = (errno, module.find_function(name).map(|id| module.entry(id))) else {
        return CallKind::Unknown;
    };
    let attributes = [module.attributes(&call.attributes), module.attributes(&entry.signature.suffix)];
    let has = |word| attributes.iter().any(|words: &Words| words.has(word));
    let is_float = |ty: rhomb_ir::Type| matches!(ty, rhomb_ir::Type::Scalar(rhomb_ir::Scalar::Float(_)));
    let plain = !inst.is_terminator()
        && is_float(inst.ty)
        && inst.args[1..].iter().all(|&arg| func.type_of(arg) == inst.ty);
    if entry.is_defined() || has("nobuiltin") || !plain {
        return CallKind::Unknown;
    }
    CallKind::Math(name.clone(), if has("memory(none)") { Errno::Untouched } else { errno })
}
