//! Sending an edge straight on where the block that it enters only tests a phi that the edge makes constant.
//!
//! Front ends write `&&`, and a `break`, `continue` or `return` that leaves a scope, in this way.

use itertools::Itertools;
use rhomb_ir::{BlockId, Cfg, Function, Module, Op, Value};

use super::branches::{destination, remove_unreachable_blocks};
use crate::demote;

/// Each threaded block costs a walk over the function, so one run threads at most this many.
const MAX_BLOCKS: usize = 24;

pub(crate) fn thread_jumps(_: &Module, func: &mut Function) -> bool {
    let mut changed = false;
    for _ in 0..MAX_BLOCKS {
        let cfg = Cfg::new(func);
        let candidate = cfg
            .order()
            .iter()
            .map(|&block| (block, shortcuts(func, &cfg, block)))
            .find(|(_, found)| !found.is_empty());
        let Some((block, shortcuts)) = candidate else { break };
        // The phis no longer dominate their uses, so they travel through memory until the next promotion.
        let slots = func
            .phis(block)
            .collect_vec()
            .into_iter()
            .map(|phi| (phi, demote(func, phi, |user| user != block)))
            .collect_vec();
        for (from, to) in shortcuts {
            let bypass = func.add_block();
            for &(phi, slot) in &slots {
                let value = func[phi].incoming(from).expect("a phi covers every edge");
                func.append(
                    bypass,
                    rhomb_ir::Inst::new(
                        Op::Store { align: None, ordering: None },
                        rhomb_ir::Type::Void,
                        [value, slot],
                    ),
                );
            }
            func.append(bypass, rhomb_ir::Inst::jump(to));
            for phi in func.phis(to).collect_vec() {
                let value = func[phi].incoming(block).expect("a phi covers every edge");
                let own = slots
                    .iter()
                    .find(|slot| Value::Inst(slot.0) == value)
                    .and_then(|slot| func[slot.0].incoming(from));
                func[phi].args.push(own.unwrap_or(value));
                func[phi].labels.push(bypass);
            }
            let branch = func.terminator(from);
            func[branch].labels.iter_mut().filter(|label| **label == block).for_each(|label| *label = bypass);
            func.edit_phis(block, |phi| phi.retain_incoming(|other| other != from));
        }
        remove_unreachable_blocks(func);
        changed = true;
    }
    changed
}

/// The predecessors of `block` whose next step is known, each with that step. A loop's header has none.
fn shortcuts(func: &Function, cfg: &Cfg, block: BlockId) -> Vec<(BlockId, BlockId)> {
    let branch = &func[func.terminator(block)];
    let Some(tested) = func.phis(block).find(|&phi| branch.args.first() == Some(&Value::Inst(phi))) else {
        return Vec::new();
    };
    let only_tests = func.blocks[block]
        .insts
        .iter()
        .all(|&id| matches!(func[id].op, Op::Phi | Op::Debug(..) | Op::Br | Op::Switch));
    let is_forward = |from: BlockId, to: BlockId| cfg.position(from) < cfg.position(to);
    if !only_tests || !cfg.predecessors(block).iter().all(|&from| is_forward(from, block)) {
        return Vec::new();
    }
    let entries = func[tested].labels.iter().zip(&func[tested].args);
    let known = entries.filter_map(|(&from, &value)| Some((from, destination(func, branch, value)?)));
    known
        .filter(|&(from, to)| {
            is_forward(block, to) && matches!(func[func.terminator(from)].op, Op::Br | Op::Switch)
        })
        .sorted()
        .dedup()
        .collect()
}
