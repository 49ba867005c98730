//! Simplifying control flow: constant branches, chains of blocks, and small conditionals.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, BlockId, Cfg, Function, Inst, InstId, Module, Op, Value};

use crate::edit::{Replacements, forget_deleted_values};
use crate::{CallKind, classify_call};

/// Each arm of a conditional that becomes a select may have this many instructions.
const MAX_SPECULATED: usize = 6;

pub(crate) fn simplify_branches(module: &Module, func: &mut Function) -> bool {
    let mut changed = fold_constant_branches(func) | remove_unreachable_blocks(func);
    while merge_chains(func) | form_selects(module, func) | skip_empty_blocks(func) {
        changed = true;
    }
    changed
}

pub(crate) fn remove_unreachable_blocks(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let changed = cfg.order().len() < func.layout.len();
    if changed {
        func.layout.retain(|&block| cfg.position(block).is_some());
        for &block in cfg.order() {
            func.edit_phis(block, |phi| phi.retain_incoming(|from| cfg.position(from).is_some()));
        }
        forget_deleted_values(func);
    }
    changed
}

/// Where a branch or switch goes if its condition is the constant `value`.
pub(super) fn destination(func: &Function, branch: &Inst, value: Value) -> Option<BlockId> {
    let int = func.as_int(value)?;
    match branch.op {
        Op::Br => Some(branch.labels[usize::from(int == 0)]),
        Op::Switch => {
            Some(branch.labels[(1..branch.args.len()).find(|&k| branch.args[k] == value).unwrap_or(0)])
        }
        _ => None,
    }
}

/// Replaces the terminator of `block` by a jump to `to`, one of its successors.
fn jump_instead(func: &mut Function, block: BlockId, to: BlockId) {
    for next in func.successors(block).iter().copied().sorted().dedup().collect_vec() {
        func.edit_phis(next, |phi| {
            let mut wanted = next == to;
            phi.retain_incoming(|from| from != block || std::mem::take(&mut wanted));
        });
    }
    make_jump(func, block, to);
}

fn make_jump(func: &mut Function, block: BlockId, to: BlockId) {
    let id = func.terminator(block);
    let mut attachments = std::mem::take(&mut func[id].attachments);
    attachments
        .retain(|attachment| !matches!(attachment, rhomb_ir::Attachment::Node(kind, _) if &**kind == "prof"));
    func[id] = Inst { attachments, ..Inst::jump(to) };
}

fn fold_constant_branches(func: &mut Function) -> bool {
    let mut changed = false;
    for block in func.layout.clone() {
        let branch = &func[func.terminator(block)];
        let (Op::Br | Op::Switch, Some(&condition)) = (&branch.op, branch.args.first()) else { continue };
        if let Some(to) =
            destination(func, branch, condition).or(branch.labels.iter().copied().all_equal_value().ok())
        {
            jump_instead(func, block, to);
            changed = true;
        }
    }
    changed
}

fn jump_target(func: &Function, block: BlockId) -> Option<BlockId> {
    let branch = &func[func.terminator(block)];
    (branch.op == Op::Br && branch.args.is_empty()).then(|| branch.labels[0])
}

/// Appends each block to its only predecessor, if that has no other successor.
fn merge_chains(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let mut replacements = Replacements::default();
    for &block in cfg.order() {
        while !func.blocks[block].insts.is_empty()
            && let Some(next) = jump_target(func, block).filter(|&next| cfg.predecessors(next).len() == 1)
        {
            func.phis(next).for_each(|phi| replacements.insert(phi, func[phi].args[0]));
            let tail = std::mem::take(&mut func.blocks[next].insts);
            func.blocks[block].insts.pop();
            func.blocks[block].insts.extend(tail);
            for after in func.successors(block).to_vec() {
                func.rename_predecessor(after, next, block);
            }
        }
    }
    replacements.apply(func);
    drop_emptied_blocks(func)
}

/// Sends conditional branches past blocks that only jump on, so that a loop with several exits to one place
/// shows that. A latch stays, and so does a block that tells two edges apart.
fn skip_empty_blocks(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let mut changed = false;
    for &block in cfg.order().iter().rev() {
        let Some(to) = jump_target(func, block).filter(|&to| cfg.position(to) > cfg.position(block)) else {
            continue;
        };
        if func.blocks[block].insts.iter().dropping_back(1).any(|&id| !func[id].is_debug()) {
            continue;
        }
        for &from in cfg.predecessors(block) {
            let branch = func.terminator(from);
            let &[yes, no] = &func[branch].labels[..] else { continue };
            if func[branch].op == Op::Br && (yes == block) != (no == block) && yes != to && no != to {
                func[branch].labels[usize::from(no == block)] = to;
                func.edit_phis(to, |phi| {
                    phi.args.extend(phi.incoming(block));
                    phi.labels.push(from);
                });
                changed = true;
            }
        }
    }
    remove_unreachable_blocks(func) | changed
}

fn drop_emptied_blocks(func: &mut Function) -> bool {
    let before = func.layout.len();
    func.layout.retain(|&block| !func.blocks[block].insts.is_empty());
    func.layout.len() < before
}

/// Turns `if`s whose arms only compute a little into selects.
fn form_selects(module: &Module, func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let mut touched = SecondaryMap::<BlockId, bool>::new();
    for &block in cfg.order().iter().rev() {
        let branch = &func[func.terminator(block)];
        let (Op::Br, &[condition], &[yes, no]) = (&branch.op, &branch.args[..], &branch.labels[..]) else {
            continue;
        };
        // The block from which each side reaches the join, and the join.
        let side = |first: BlockId| match jump_target(func, first) {
            Some(join) if cfg.predecessors(first).len() == 1 && is_cheap_arm(module, func, first) => {
                (first, join)
            }
            _ => (block, first),
        };
        if yes == no || touched[yes] || touched[no] {
            continue;
        }
        let ((from_yes, join), (from_no, other_join)) = (side(yes), side(no));
        if join != other_join || cfg.position(join) <= cfg.position(block) {
            continue;
        }
        for arm in [from_yes, from_no].into_iter().filter(|&arm| arm != block) {
            let mut body = std::mem::take(&mut func.blocks[arm].insts);
            body.retain(|&id| !func[id].is_terminator() && !func[id].is_debug());
            let end = func.blocks[block].insts.len() - 1;
            func.blocks[block].insts.splice(end..end, body);
        }
        for phi in func.phis(join).collect_vec() {
            let [a, b] =
                [from_yes, from_no].map(|from| func[phi].incoming(from).expect("a phi covers every edge"));
            let select =
                Inst { flags: func[phi].flags, ..Inst::new(Op::Select, func[phi].ty, [condition, a, b]) };
            let select = func.insert(block, func.blocks[block].insts.len() - 1, select);
            func[phi].retain_incoming(|from| from != from_yes && from != from_no);
            func[phi].args.push(Value::Inst(select));
            func[phi].labels.push(block);
        }
        make_jump(func, block, join);
        touched[block] = true;
    }
    drop_emptied_blocks(func)
}

fn is_cheap_arm(module: &Module, func: &Function, arm: BlockId) -> bool {
    let is_speculatable = |&id: &InstId| match &func[id].op {
        Op::Binary(op) if op.can_trap() => func.as_int(func[id].args[1]).is_some_and(|divisor| divisor > 0),
        Op::Binary(BinaryOp::FDiv | BinaryOp::FRem) => false,
        // An argument marked `noundef` must not see the poison of a path that was not taken.
        Op::Call(call) => {
            matches!(
                classify_call(module, func, &func[id]),
                CallKind::Lanewise("fmuladd" | "fabs" | "abs" | "smin" | "smax" | "umin" | "umax")
            ) && !call.template.text().contains("noundef")
        }
        _ => func[id].is_pure(),
    };
    let mut body =
        func.blocks[arm].insts.iter().filter(|&&id| !func[id].is_terminator() && !func[id].is_debug());
    body.by_ref().take(MAX_SPECULATED).all(is_speculatable) && body.next().is_none()
}
