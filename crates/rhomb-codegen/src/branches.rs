//! Branches around guarded code.
//!
//! A guard that is the same in all lanes is an ordinary branch. One that differs is a mask, and costly code
//! under it is skipped whenever no lane needs it.

use itertools::Itertools;
use rhomb_ir::BinaryOp;
use rhomb_scop::{Node, NodeId, NodeKind};

use crate::statement::Emitter;

/// The least cost of code that is worth a test of its mask. A masked store or a slow operation costs half.
const WORTH_SKIPPING: usize = 8;

fn cost(node: &Node) -> usize {
    match &node.kind {
        NodeKind::Compute(operation, _) if operation.is_slow() => WORTH_SKIPPING,
        NodeKind::Store(_) => WORTH_SKIPPING / 2,
        _ => 1,
    }
}

impl Emitter<'_, '_> {
    /// Emits nodes that hold no loop.
    pub fn straight_line(&mut self, ids: &[NodeId]) {
        let (nodes, mut pending, mut next) = (&self.statement.body.nodes, Vec::new(), 0);
        while let Some(&first) = ids.get(next) {
            let Some(guard) = nodes[first].guard.filter(|_| nodes[first].kind != NodeKind::Begin) else {
                pending.push(first);
                next += 1;
                continue;
            };
            // What stands between the guarded nodes and needs none of them goes first.
            let (mut inside, mut hoisted) = (Vec::new(), Vec::new());
            for &id in &ids[next..] {
                let node = &nodes[id];
                match node.guard {
                    Some(own) if own == guard => inside.push(id),
                    None if node.place().is_none()
                        && !node.has_effect()
                        && !node.inputs().any(|input| inside.contains(&input)) =>
                    {
                        hoisted.push(id);
                    }
                    _ => break,
                }
            }
            next += inside.len() + hoisted.len();
            pending.extend(hoisted);
            let is_uniform = !self.k.lanes.is_empty() && self.is_uniform(guard);
            if is_uniform || inside.iter().map(|&id| cost(&nodes[id])).sum::<usize>() >= WORTH_SKIPPING {
                self.in_each_copy(&std::mem::take(&mut pending));
                self.unless_idle(guard, &inside);
            } else {
                pending.extend(inside);
            }
        }
        self.in_each_copy(&pending);
    }

    /// Emits `inside` behind a test of `guard`. Where it is skipped, its values are zero.
    fn unless_idle(&mut self, guard: NodeId, inside: &[NodeId]) {
        let guards = self.copies.iter().map(|copy| self.value(guard, copy)).unique().collect_vec();
        // The guard of an inactive lane may be poison. Running the code for such a lane does no harm.
        let guards = guards.into_iter().map(|guard| self.k.a.freeze(guard)).collect();
        let any = self.k.a.combine(BinaryOp::Or, guards);
        let (any, skipped) = (self.any(any), self.k.a.block);
        let ([taken, join], values, shared) =
            ([(); 2].map(|()| self.k.a.func.add_block()), self.values.len(), self.shared.len());
        self.k.a.branch(any, taken, join);
        self.k.a.enter(taken);
        self.settled = Some(guard).filter(|&guard| self.is_uniform(guard) && self.constraints.is_empty());
        self.in_each_copy(inside);
        self.settled = None;
        let end = self.k.a.block;
        self.k.a.jump(join);
        self.k.a.enter(join);
        self.shared.truncate(shared);
        for value in self.values.values_mut().skip(values) {
            let ty = self.k.a.type_of(*value);
            let zero = self.k.a.zero(ty);
            *value = self.k.a.phi(&[(*value, end), (zero, skipped)]);
        }
    }
}
