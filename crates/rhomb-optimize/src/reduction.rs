//! Updates that give the same result in any order: integer sums, minima and maxima, and floating-point sums
//! whose flags allow reassociation.

use itertools::Itertools;
use rhomb_ir::{BinaryOp, CastOp, Flags, IntPredicate, Op, Type};
use rhomb_scop::{Body, Node, NodeId, NodeKind, Operation};
use rhomb_sets::Aff;

use crate::traits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Combine {
    Sum,
    FloatSum,
    /// By the name of its intrinsic.
    Extremum(&'static str),
}

/// A load and a store of one element, between which a value is folded in. Nothing else uses the element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fold {
    pub load: NodeId,
    pub store: NodeId,
    pub combine: Combine,
}

impl Combine {
    pub fn operation(self) -> Operation {
        match self {
            Self::Sum => Operation::Plain(Op::Binary(BinaryOp::Add)),
            Self::FloatSum => Operation::Plain(Op::Binary(BinaryOp::FAdd)),
            Self::Extremum(name) => Operation::Intrinsic(name),
        }
    }

    /// A body whose last node is the value that changes nothing.
    pub fn identity(self, ty: Type) -> Body {
        let bits = 8 * traits::bytes(ty) as u32;
        let pattern = match self {
            Self::Sum | Self::Extremum("umax") => 0,
            Self::Extremum("umin") => -1,
            Self::Extremum("smin") => i64::MAX >> (64 - bits),
            // The sign bit alone is both the least integer and negative zero.
            Self::Extremum(_) | Self::FloatSum => i64::MIN >> (64 - bits),
        };
        // Index expressions are limited to 60 bits, so the halves are put together.
        let mut body = Body { nodes: Vec::new() };
        let [high, shift, low] = [pattern >> 32, 32, pattern & 0xffff_ffff]
            .map(|part| body.push(Node::new(NodeKind::Index(Aff::from(part).into()), Type::I64, [])));
        let mut compute = |op, ty, args: &[NodeId]| {
            body.push(Node::new(
                NodeKind::Compute(Operation::Plain(op), Flags::empty()),
                ty,
                args.iter().copied(),
            ))
        };
        let high = compute(Op::Binary(BinaryOp::Shl), Type::I64, &[high, shift]);
        let mut value = compute(Op::Binary(BinaryOp::Or), Type::I64, &[high, low]);
        if bits < 64 {
            value = compute(Op::Cast(CastOp::Trunc), Type::int(bits), &[value]);
        }
        if self == Self::FloatSum {
            compute(Op::Cast(CastOp::Bitcast), ty, &[value]);
        }
        body
    }
}

/// The kind of a node, and the operands that may be the accumulator.
fn combination(body: &Body, id: NodeId) -> Option<(Combine, &[NodeId])> {
    use IntPredicate::*;
    let Node { kind: NodeKind::Compute(operation, flags), args, ty, .. } = &body.nodes[id] else {
        return None;
    };
    let may_reassociate = flags.intersects(Flags::FAST | Flags::REASSOC);
    Some(match (operation, &args[..]) {
        _ if *ty == Type::BOOL || ty.is_ptr() => return None,
        (Operation::Plain(Op::Binary(BinaryOp::Add)), _) => (Combine::Sum, &args[..]),
        (Operation::Plain(Op::Binary(BinaryOp::Sub)), _) => (Combine::Sum, &args[..1]),
        (Operation::Plain(Op::Binary(BinaryOp::FAdd)), _) if may_reassociate => {
            (Combine::FloatSum, &args[..])
        }
        (Operation::Plain(Op::Binary(BinaryOp::FSub)), _) if may_reassociate => {
            (Combine::FloatSum, &args[..1])
        }
        (Operation::Intrinsic("fmuladd"), _) if may_reassociate => (Combine::FloatSum, &args[2..]),
        (Operation::Intrinsic(name @ ("smin" | "smax" | "umin" | "umax")), _) => {
            (Combine::Extremum(name), &args[..])
        }
        (Operation::Plain(Op::Select), &[test, a, b]) => {
            let names = match body.nodes[test].operation()? {
                Operation::Plain(Op::ICmp(Sgt | Sge)) => ["smax", "smin"],
                Operation::Plain(Op::ICmp(Slt | Sle)) => ["smin", "smax"],
                Operation::Plain(Op::ICmp(Ugt | Uge)) => ["umax", "umin"],
                Operation::Plain(Op::ICmp(Ult | Ule)) => ["umin", "umax"],
                _ => return None,
            };
            let order = [[a, b], [b, a]].iter().position(|order| *order == body.nodes[test].args[..])?;
            (Combine::Extremum(names[order]), &args[1..])
        }
        _ => return None,
    })
}

/// The folds of a body.
pub(crate) fn folds(body: &Body) -> Vec<Fold> {
    let nodes = &body.nodes;
    let fold = |store: NodeId| {
        let result = *nodes[store].args.first().filter(|_| nodes[store].is_store() && !body.has_loop())?;
        let (combine, candidates) = combination(body, result)?;
        let is_own = |&id: &NodeId| id != store && traits::is_same_element(&nodes[id], &nodes[store]);
        let load =
            (0..nodes.len()).filter(is_own).exactly_one().ok().filter(|load| candidates.contains(load))?;
        // The old value reaches nothing but the test of a select, the result and the store.
        let test = nodes[result]
            .args
            .first()
            .filter(|_| nodes[result].operation() == Some(&Operation::Plain(Op::Select)));
        let tainted = traits::spread(body, |id, _| id == load);
        let is_private = tainted
            .iter()
            .positions(|&tainted| tainted)
            .all(|id| [load, result, store].contains(&id) || test == Some(&id));
        let is_once = nodes[result].args.iter().filter(|&&arg| arg == load).count() == 1;
        (is_private && is_once && nodes[load].guard == nodes[store].guard).then_some(Fold {
            load,
            store,
            combine,
        })
    };
    (0..nodes.len()).filter_map(fold).collect()
}

impl Fold {
    /// Drops the promises that a partial result need not keep, such as not to overflow.
    pub fn loosen(self, body: &mut Body) {
        let result = body.nodes[self.store].args[0];
        if let NodeKind::Compute(_, flags) = &mut body.nodes[result].kind {
            *flags = flags.fast_math();
        }
    }
}
