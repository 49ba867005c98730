//! Removing instructions on which no effect depends, dead cycles of phis included.

use cranelift_entity::SecondaryMap;
use rhomb_ir::{Function, Inst, InstId, Module, Op};

use crate::edit::forget_deleted_values;
use crate::{CallKind, classify_call};

/// Returns whether anything was removed.
pub fn remove_dead_code(module: &Module, func: &mut Function) -> bool {
    let is_removable = |inst: &Inst| match inst.op {
        Op::Phi | Op::Alloca { .. } | Op::Debug(..) => true,
        Op::Load { .. } => inst.is_plain_access(),
        Op::Call(_) => matches!(classify_call(module, func, inst), CallKind::Lanewise(_)),
        _ => inst.is_pure(),
    };
    let mut live = SecondaryMap::<InstId, bool>::new();
    let mut waiting: Vec<InstId> =
        func.all_insts().map(|(_, id)| id).filter(|&id| !is_removable(&func[id])).collect();
    while let Some(id) = waiting.pop() {
        if !std::mem::replace(&mut live[id], true) {
            waiting.extend(func[id].args.iter().filter_map(|arg| arg.inst()));
        }
    }
    let mut changed = false;
    for (_, id) in func.all_insts() {
        live[id] |= func[id].is_debug();
        changed |= !live[id];
    }
    if changed {
        func.retain_insts(|id| live[id]);
        forget_deleted_values(func);
    }
    changed
}
