//! The verifier: the rules of well-formedness that the grammar does not enforce.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use crate::{BlockId, CastOp, Cfg, Dominators, Function, Inst, InstId, Op, Scalar, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    /// Where the faulty instruction starts in the module's text.
    pub offset: usize,
    pub message: &'static str,
}

/// Checks the shape of blocks, the types of operands, the entries of phis, and that definitions dominate
/// their uses.
pub fn verify(func: &Function) -> Result<(), VerifyError> {
    let fail = |id: InstId, message| Err(VerifyError { offset: func[id].offset as usize, message });
    let mut places = SecondaryMap::<InstId, Option<(BlockId, usize)>>::new();
    let mut predecessors = SecondaryMap::<BlockId, Vec<BlockId>>::new();
    for &block in &func.layout {
        let insts = &func.blocks[block].insts;
        if insts.is_empty() {
            return Err(VerifyError { offset: 0, message: "a block is empty" });
        }
        for (position, &id) in insts.iter().enumerate() {
            places[id] = Some((block, position));
            if func[id].is_terminator() != (position + 1 == insts.len()) {
                return fail(id, "a block must end with its only terminator");
            }
            if func[id].op == Op::Phi && position > 0 && func[insts[position - 1]].op != Op::Phi {
                return fail(id, "a phi must come first in its block");
            }
        }
        for &next in func.successors(block) {
            if next == func.entry() {
                return fail(func.terminator(block), "nothing may branch to the entry block");
            }
            predecessors[next].push(block);
        }
    }
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(&cfg);
    for (block, id) in func.all_insts() {
        let inst = &func[id];
        if let Err(message) = verify_types(func, inst) {
            return fail(id, message);
        }
        if inst.op == Op::Phi && !inst.labels.iter().sorted().eq(predecessors[block].iter().sorted()) {
            return fail(id, "a phi needs one entry for each edge into its block");
        }
        for (k, arg) in inst.args.iter().enumerate() {
            let Value::Inst(def) = *arg else { continue };
            let Some((def_block, def_position)) = places[def] else {
                return fail(id, "an operand was deleted");
            };
            let (use_block, use_position) = match inst.op {
                Op::Phi => (inst.labels[k], usize::MAX),
                _ => places[id].expect("every listed instruction has a place"),
            };
            let dominates = if def_block == use_block {
                def_position < use_position
            } else {
                dominators.dominates(def_block, use_block)
            };
            if !dominates && !inst.is_debug() && cfg.position(use_block).is_some() {
                return fail(id, "an operand's definition does not dominate this use");
            }
        }
    }
    Ok(())
}

/// Checks the types of one instruction's operands.
#[inline]
pub fn verify_types(func: &Function, inst: &Inst) -> Result<(), &'static str> {
    let require = |holds: bool, message| if holds { Ok(()) } else { Err(message) };
    let arg = |k: usize| func.type_of(inst.args[k]);
    let same_as_result = |from: usize| inst.args[from..].iter().all(|&arg| func.type_of(arg) == inst.ty);
    // Scalable vectors are compound types, whose elements are not looked at.
    let has = |ty: Type, test: fn(Scalar) -> bool| ty.element().map_or(matches!(ty, Type::Compound(_)), test);
    let is_int = |ty| has(ty, |scalar| matches!(scalar, Scalar::Int(_)));
    let is_float = |ty| has(ty, |scalar| matches!(scalar, Scalar::Float(_)));
    let is_pointer = |ty| has(ty, |scalar| matches!(scalar, Scalar::Ptr(_)));
    match &inst.op {
        Op::Binary(op) if op.is_float() => {
            require(is_float(inst.ty) && same_as_result(0), "this operation needs floating-point operands")
        }
        Op::Binary(_) => {
            require(is_int(inst.ty) && same_as_result(0), "this operation needs integer operands")
        }
        Op::FNeg => require(is_float(inst.ty), "this operation needs a floating-point operand"),
        Op::ICmp(_) => require(
            arg(0) == arg(1) && (is_int(arg(0)) || is_pointer(arg(0))),
            "`icmp` compares integers or pointers",
        ),
        Op::FCmp(_) => require(arg(0) == arg(1) && is_float(arg(0)), "`fcmp` compares floating-point values"),
        Op::Select => require(
            has(arg(0), |scalar| scalar == Scalar::Int(1)) && same_as_result(1),
            "`select` needs an `i1` condition and two values of one type",
        ),
        Op::Cast(op) => match (arg(0).element(), inst.ty.element()) {
            (Some(from), Some(to)) => {
                require(is_valid_cast(*op, from, to), "this cast does not suit its types")
            }
            _ => Ok(()),
        },
        Op::Gep(_) => require(
            is_pointer(arg(0)) && (1..inst.args.len()).all(|k| is_int(arg(k))),
            "`getelementptr` needs a pointer and integer indices",
        ),
        Op::Load { .. } => {
            require(arg(0).is_ptr() && inst.ty != Type::Void, "`load` needs a pointer and a type with values")
        }
        Op::Store { .. } => require(arg(1).is_ptr(), "the address must be a pointer"),
        Op::Phi => require(same_as_result(0), "a phi's entries must have its type"),
        Op::Br => {
            require(inst.args.is_empty() || arg(0) == Type::BOOL, "a branch's condition must be an `i1`")
        }
        Op::Switch => require(
            arg(0).int_bits().is_some()
                && inst.args[1..]
                    .iter()
                    .all(|&case| func.as_constant(case).is_some_and(|case| case.ty == arg(0))),
            "a switch's cases must be integer constants of its type",
        ),
        Op::Ret => require(
            inst.args.first().map_or(Type::Void, |&value| func.type_of(value)) == func.signature.ret,
            "the returned value must have the function's result type",
        ),
        _ => Ok(()),
    }
}

fn is_valid_cast(op: CastOp, from: Scalar, to: Scalar) -> bool {
    use Scalar::{Float, Int, Ptr};
    match (op, from, to) {
        (CastOp::Trunc, Int(from), Int(to)) => from > to,
        (CastOp::ZExt | CastOp::SExt, Int(from), Int(to)) => from < to,
        (CastOp::FpTrunc, Float(from), Float(to)) => from.bits() > to.bits(),
        (CastOp::FpExt, Float(from), Float(to)) => from.bits() < to.bits(),
        (CastOp::FpToSi | CastOp::FpToUi, Float(_), Int(_))
        | (CastOp::SiToFp | CastOp::UiToFp, Int(_), Float(_))
        | (CastOp::PtrToInt | CastOp::PtrToAddr, Ptr(_), Int(_))
        | (CastOp::IntToPtr, Int(_), Ptr(_))
        | (CastOp::AddrSpaceCast, Ptr(_), Ptr(_)) => true,
        (CastOp::Bitcast, ..) => matches!(from, Ptr(_)) == matches!(to, Ptr(_)),
        _ => false,
    }
}
