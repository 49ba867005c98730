//! Replacing instructions by values that already exist: constants, operands, and earlier twins.
//!
//! Floating-point operations are never evaluated here. Stores are not forwarded to loads, since that would
//! tie statements together with scalars.

use cranelift_entity::SecondaryMap;
use rhomb_ir::{
    BinaryOp, BlockId, CastOp, Cfg, ConstantKind, Dominators, Flags, Function, Inst, InstId, IntPredicate,
    Map, Module, Op, Type, Value,
};
use smallvec::SmallVec;

use crate::edit::Replacements;
use crate::{CallKind, classify_call};

/// Only this many recent loads and earlier twins are remembered, which keeps the pass linear.
const MEMORY: usize = 32;

type Key = (Op, Type, Flags, SmallVec<[Value; 3]>);

pub(crate) fn fold(module: &Module, func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(&cfg);
    let (mut replacements, mut changed) = (Replacements::default(), false);
    let mut twins: Map<Key, Vec<(BlockId, InstId)>> = Map::default();
    let mut loads_after = SecondaryMap::<BlockId, Vec<InstId>>::new();
    for &block in cfg.order() {
        let mut loads = match cfg.predecessors(block) {
            &[only] => loads_after[only].clone(),
            _ => Vec::new(),
        };
        for id in func.blocks[block].insts.clone() {
            func[id].args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
            if let Some(value) = simpler(func, id) {
                replacements.insert(id, value);
                continue;
            }
            changed |= select_loaded_values(func, id, &loads);
            let inst = &func[id];
            let call = classify_call(module, func, inst);
            let earlier = if inst.is_pure() || matches!(call, CallKind::Lanewise(_)) {
                let seen =
                    twins.entry((inst.op.clone(), inst.ty, inst.flags, inst.args.clone())).or_default();
                let twin = seen
                    .iter()
                    .rev()
                    .take(MEMORY)
                    .find(|&&(home, _)| dominators.dominates(home, block))
                    .map(|twin| twin.1);
                seen.extend(twin.is_none().then_some((block, id)));
                twin
            } else if matches!(inst.op, Op::Load { .. }) && inst.is_plain_access() {
                let twin = loads
                    .iter()
                    .copied()
                    .find(|&load| func[load].args == inst.args && func[load].ty == inst.ty);
                loads.extend(twin.is_none().then_some(id));
                loads.drain(..loads.len().saturating_sub(MEMORY));
                twin
            } else {
                if !matches!(inst.op, Op::Phi | Op::Debug(..) | Op::Br | Op::Switch) {
                    loads.clear();
                }
                None
            };
            if let Some(twin) = earlier {
                // The survivor may promise only what both did.
                let attachments = func[id].attachments.clone();
                func[twin].attachments.retain(|kept| attachments.contains(kept) || is_location(kept));
                replacements.insert(id, Value::Inst(twin));
            }
        }
        loads_after[block] = loads;
    }
    replacements.apply(func) | changed
}

/// Turns a load through a select of two pointers into a select of two earlier `loads`. `std::min` and
/// `std::max` return references, and leave this behind.
fn select_loaded_values(func: &mut Function, id: InstId, loads: &[InstId]) -> bool {
    let inst = &func[id];
    let select = inst
        .address()
        .and_then(|address| func.def(address))
        .filter(|def| def.op == Op::Select && inst.ty != Type::Void && inst.is_plain_access());
    let Some(&[condition, yes, no]) = select.map(|select| &select.args[..]) else { return false };
    let loaded = |pointer: Value| {
        loads
            .iter()
            .find(|&&load| func[load].args[0] == pointer && func[load].ty == inst.ty)
            .map(|&load| Value::Inst(load))
    };
    let Some((yes, no)) = loaded(yes).zip(loaded(no)) else { return false };
    let attachments = inst.attachments.iter().filter(|attachment| is_location(attachment)).cloned().collect();
    func[id] = Inst { attachments, ..Inst::new(Op::Select, inst.ty, [condition, yes, no]) };
    true
}

fn is_location(attachment: &rhomb_ir::Attachment) -> bool {
    matches!(attachment, rhomb_ir::Attachment::Node(kind, _) | rhomb_ir::Attachment::Origin(kind, _) if &**kind == "dbg")
}

fn simpler(func: &mut Function, id: InstId) -> Option<Value> {
    let inst = &func[id];
    if let Some(int) = evaluate(func, inst) {
        return Some(func.int(inst.ty, int));
    }
    let is = |value: Value, int: i128| func.as_int(value) == Some(int);
    match (&inst.op, &inst.args[..]) {
        (Op::Phi, args) => {
            let mut others = args.iter().copied().filter(|&arg| arg != Value::Inst(id));
            let first = others.next()?;
            others.all(|other| other == first).then_some(first)
        }
        (Op::Select, &[condition, yes, no]) => match func.as_int(condition) {
            Some(0) => Some(no),
            Some(_) => Some(yes),
            None => (yes == no).then_some(yes),
        },
        (Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Shl), &[a, b]) if is(b, 0) => {
            Some(a)
        }
        (Op::Binary(BinaryOp::Mul), &[a, b]) if is(b, 1) => Some(a),
        (Op::Gep(_), &[pointer, ref indices @ ..]) if indices.iter().all(|&index| is(index, 0)) => {
            Some(pointer)
        }
        (Op::Cast(CastOp::Bitcast), &[same]) if func.type_of(same) == inst.ty => Some(same),
        // C and C++ keep a truth value in a wider integer, and test or truncate it again.
        (Op::Cast(CastOp::Trunc), &[wide]) => unextended(func, wide, inst.ty),
        (Op::ICmp(IntPredicate::Ne), &[wide, zero]) if is(zero, 0) => unextended(func, wide, Type::BOOL),
        (Op::ExtractValue(indices), &[mut aggregate]) if indices.len() == 1 => loop {
            match func.def(aggregate)? {
                Inst { op: Op::InsertValue(inserted), args, .. } if inserted == indices => {
                    return Some(args[1]);
                }
                Inst { op: Op::InsertValue(inserted), args, .. } if inserted[0] != indices[0] => {
                    aggregate = args[0]
                }
                _ => return None,
            }
        },
        (Op::Call(_), _) if func.callee(inst)?.starts_with("llvm.expect.") => {
            inst.call_args().first().copied()
        }
        (Op::Freeze, &[value]) => {
            matches!(func.as_constant(value)?.kind, ConstantKind::Int(_)).then_some(value)
        }
        _ => None,
    }
}

/// The value of type `ty` that `wide` extends.
fn unextended(func: &Function, wide: Value, ty: Type) -> Option<Value> {
    let def = func.def(wide).filter(|def| matches!(def.op, Op::Cast(CastOp::ZExt | CastOp::SExt)))?;
    (func.type_of(def.args[0]) == ty).then_some(def.args[0])
}

/// The result of an integer operation on constants of up to 64 bits.
fn evaluate(func: &Function, inst: &Inst) -> Option<i128> {
    let first = *inst.args.first()?;
    let bits = func
        .type_of(first)
        .int_bits()
        .filter(|&bits| bits <= 64 && inst.ty.int_bits().is_some_and(|result| result <= 64))?;
    let unsigned = |int: i128| int & ((1 << bits) - 1);
    let (a, b) = (func.as_int(first)?, inst.args.get(1).and_then(|&second| func.as_int(second)));
    let shift = || b.filter(|b| (0..bits.into()).contains(b));
    Some(match inst.op {
        Op::Cast(CastOp::Trunc | CastOp::SExt) => a,
        Op::Cast(CastOp::ZExt) => unsigned(a),
        Op::ICmp(predicate) if predicate.is_unsigned() => {
            predicate.holds(unsigned(a).cmp(&unsigned(b?))).into()
        }
        Op::ICmp(predicate) => predicate.holds(a.cmp(&b?)).into(),
        Op::Binary(BinaryOp::Add) => a + b?,
        Op::Binary(BinaryOp::Sub) => a - b?,
        Op::Binary(BinaryOp::Mul) => a * b?,
        Op::Binary(BinaryOp::SDiv) => a.checked_div(b?)?,
        Op::Binary(BinaryOp::SRem) => a.checked_rem(b?)?,
        Op::Binary(BinaryOp::UDiv) => unsigned(a).checked_div(unsigned(b?))?,
        Op::Binary(BinaryOp::URem) => unsigned(a).checked_rem(unsigned(b?))?,
        Op::Binary(BinaryOp::And) => a & b?,
        Op::Binary(BinaryOp::Or) => a | b?,
        Op::Binary(BinaryOp::Xor) => a ^ b?,
        Op::Binary(BinaryOp::Shl) => a << shift()?,
        Op::Binary(BinaryOp::AShr) => a >> shift()?,
        Op::Binary(BinaryOp::LShr) => unsigned(a) >> shift()?,
        _ => return None,
    })
}
