//! One store in place of one in each arm of a conditional.
//!
//! `if (p) A[i] = x; else A[i] = y;` always writes `A[i]`, but as two guarded stores neither is certain to.

use itertools::Itertools;
use rhomb_ir::{BinaryOp, Flags, Op, Type};
use rhomb_scop::{Body, Node, NodeId, NodeKind, Operation};

use crate::traits;

/// All combinations of at most this many conditions are tried.
const MAX_CONDITIONS: usize = 6;

/// The value of an `i1` node if the `k`th of `conditions` is bit `k` of `case`. New conditions join the list.
fn truth(body: &Body, id: NodeId, case: usize, conditions: &mut Vec<NodeId>) -> bool {
    let node = &body.nodes[id];
    let mut args = || node.args.iter().map(|&arg| truth(body, arg, case, conditions)).collect_vec();
    match &node.kind {
        NodeKind::Index(index) if index.terms().next().is_none() => false,
        NodeKind::Index(index) if *index == rhomb_sets::Aff::from(1).into() => true,
        NodeKind::Compute(Operation::Plain(Op::Binary(BinaryOp::Xor)), _) => !args().iter().all_equal(),
        NodeKind::Compute(Operation::Plain(Op::Binary(BinaryOp::Or)), _) => args().contains(&true),
        NodeKind::Compute(Operation::Plain(Op::Select), _) => {
            let values = args();
            values[if values[0] { 1 } else { 2 }]
        }
        _ => {
            conditions.extend((!conditions.contains(&id)).then_some(id));
            conditions
                .iter()
                .position(|&other| other == id)
                .is_some_and(|bit| bit < MAX_CONDITIONS && case >> bit & 1 == 1)
        }
    }
}

/// Merges a body's stores if all go to one element, and exactly one of them runs.
pub(crate) fn merge_stores(body: &mut Body) {
    let stores = body.effects().collect_vec();
    let guards: Option<Vec<NodeId>> = stores.iter().map(|&id| body.nodes[id].guard).collect();
    let is_same = |&id: &NodeId| {
        body.nodes[id].is_store() && traits::is_same_element(&body.nodes[id], &body.nodes[stores[0]])
    };
    let logic = body.nodes.iter().filter(|node| node.ty == Type::BOOL).count();
    let Some(guards) =
        guards.filter(|_| stores.len() > 1 && logic <= 24 && !body.has_loop() && stores.iter().all(is_same))
    else {
        return;
    };
    let mut conditions = Vec::new();
    let is_exact = (0..1 << MAX_CONDITIONS)
        .all(|case| guards.iter().filter(|&&guard| truth(body, guard, case, &mut conditions)).count() == 1);
    // A load after a store must be in another arm, or it would see that store.
    let mut is_later = |&store: &NodeId| {
        let own = body.nodes[store].guard.expect("it is guarded");
        body.nodes[store..].iter().filter(|node| matches!(node.kind, NodeKind::Load(_))).any(|load| {
            (0..1 << MAX_CONDITIONS).any(|case| {
                [Some(own), load.guard]
                    .iter()
                    .flatten()
                    .all(|&guard| truth(body, guard, case, &mut conditions))
            })
        })
    };
    if !is_exact || stores.iter().any(&mut is_later) || conditions.len() > MAX_CONDITIONS {
        return;
    }
    let mut store = Node { guard: None, ..body.nodes[stores[0]].clone() };
    for (&id, guard) in stores.iter().zip(guards).skip(1) {
        let select = NodeKind::Compute(Operation::Plain(Op::Select), Flags::empty());
        store.args[0] =
            body.push(Node::new(select, store.ty, [guard, body.nodes[id].args[0], store.args[0]]));
    }
    let merged = body.push(store);
    *body = body.slice([merged]);
}
