//! Turning stack slots into SSA values (Cytron et al., "Efficiently computing static single assignment
//! form", 1991). Phis go on the iterated dominance frontier of the stores; dead ones are removed later.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{
    BlockId, Cfg, ConstantKind, DebugKind, Dominators, Function, Inst, InstId, Module, Op, Type, Value,
};

use crate::edit::{Replacements, forget_deleted_values, is_landing_pad};
use crate::{CallKind, classify_call};

/// Promotes each entry-block slot that is only loaded and stored, at one type. Every block must be reachable.
pub fn promote(module: &Module, func: &mut Function) -> bool {
    let (slots, indices) = find_slots(module, func);
    if slots.is_empty() {
        return false;
    }
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(&cfg);
    let phis = place_phis(func, &cfg, &dominators, &slots);
    let slot_of = |value: Value| value.inst().and_then(|id| indices[id]);
    let mut current = slots.iter().map(|slot| func.constant(slot.ty, ConstantKind::Undef)).collect_vec();
    // The values to restore when the walk leaves a block's subtree.
    let mut undo: Vec<(usize, Value)> = Vec::new();
    let mut replacements = Replacements::default();
    let mut waiting = vec![(func.entry(), 0)];
    while let Some((block, mark)) = waiting.pop() {
        undo.drain(mark..).rev().for_each(|(slot, value)| current[slot] = value);
        let takes_records = !is_landing_pad(func, block);
        let old = std::mem::take(&mut func.blocks[block].insts);
        let n_phis = old.iter().take_while(|&&id| func[id].op == Op::Phi).count();
        let mut insts =
            phis[block].iter().map(|&(_, phi)| phi).chain(old[..n_phis].iter().copied()).collect_vec();
        for &(slot, phi) in &phis[block] {
            undo.push((slot, std::mem::replace(&mut current[slot], Value::Inst(phi))));
            insts.extend(slots[slot].records(func, Value::Inst(phi)).into_iter().filter(|_| takes_records));
        }
        for &id in &old[n_phis..] {
            match (&func[id].op, func[id].args.iter().find_map(|&arg| slot_of(arg))) {
                (Op::Load { .. }, Some(slot)) => replacements.insert(id, current[slot]),
                (Op::Store { .. }, Some(slot)) => {
                    let value = func[id].args[0];
                    undo.push((slot, std::mem::replace(&mut current[slot], value)));
                    insts.extend(slots[slot].records(func, value));
                }
                (_, None) if indices[id].is_none() => insts.push(id),
                _ => {}
            }
        }
        func.blocks[block].insts = insts;
        for next in func.successors(block).to_vec() {
            for &(slot, phi) in &phis[next] {
                func[phi].args.push(current[slot]);
                func[phi].labels.push(block);
            }
        }
        waiting.extend(dominators.children(block).iter().map(|&child| (child, undo.len())));
    }
    replacements.apply(func);
    forget_deleted_values(func);
    true
}

#[derive(Default)]
struct Slot {
    /// `Void` until the first access.
    ty: Type,
    stored_in: Vec<BlockId>,
    declarations: Vec<InstId>,
}

impl Slot {
    /// Debug records saying that this slot's variables now hold `value`.
    fn records(&self, func: &mut Function, value: Value) -> Vec<InstId> {
        let record = |&declaration: &InstId| {
            let mut record = func[declaration].clone();
            if let Op::Debug(_, template) = &record.op {
                record.op = Op::Debug(DebugKind::Other, template.replace("declare", "value"));
            }
            record.args[0] = value;
            func.insts.push(record)
        };
        self.declarations.iter().map(record).collect()
    }
}

/// The promotable slots, and the index of each among them.
fn find_slots(module: &Module, func: &Function) -> (Vec<Slot>, SecondaryMap<InstId, Option<usize>>) {
    let is_slot = |&&id: &&InstId| {
        matches!(func[id].op, Op::Alloca { .. }) && func[id].args.is_empty() && func[id].flags.is_empty()
    };
    let mut candidates: rhomb_ir::Map<InstId, Option<Slot>> = func.blocks[func.entry()]
        .insts
        .iter()
        .filter(is_slot)
        .map(|&id| (id, Some(Slot::default())))
        .collect();
    for (block, id) in func.all_insts() {
        let inst = &func[id];
        for (k, arg) in inst.args.iter().enumerate() {
            let Some(candidate) = arg.inst().and_then(|arg| candidates.get_mut(&arg)) else { continue };
            let Some(slot) = candidate else { continue };
            let accessed = match (&inst.op, k) {
                (Op::Load { .. }, 0) => inst.ty,
                (Op::Store { .. }, 1) => {
                    slot.stored_in.push(block);
                    func.type_of(inst.args[0])
                }
                (Op::Debug(kind, _), _) => {
                    slot.declarations.extend((*kind == DebugKind::Declare).then_some(id));
                    continue;
                }
                _ if classify_call(module, func, inst) == CallKind::Lifetime => continue,
                _ => Type::Void,
            };
            let consistent = [Type::Void, accessed].contains(&std::mem::replace(&mut slot.ty, accessed));
            if !consistent || !inst.is_plain_access() {
                *candidate = None;
            }
        }
    }
    let (mut slots, mut indices) = (Vec::new(), SecondaryMap::new());
    for (id, slot) in candidates.into_iter().filter_map(|(id, slot)| Some((id, slot?))) {
        indices[id] = Some(slots.len());
        slots.push(slot);
    }
    (slots, indices)
}

/// Makes empty phis, and lists them by block with their slots.
fn place_phis(
    func: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
    slots: &[Slot],
) -> SecondaryMap<BlockId, Vec<(usize, InstId)>> {
    let mut frontiers = SecondaryMap::<BlockId, Vec<BlockId>>::new();
    for &join in cfg.order() {
        for &from in cfg.predecessors(join) {
            let mut runner = Some(from);
            while let Some(block) = runner
                .filter(|&block| runner != dominators.parent(join) && frontiers[block].last() != Some(&join))
            {
                frontiers[block].push(join);
                runner = dominators.parent(block);
            }
        }
    }
    let mut phis = SecondaryMap::<BlockId, Vec<(usize, InstId)>>::new();
    for (index, slot) in slots.iter().enumerate() {
        let mut waiting = slot.stored_in.clone();
        while let Some(block) = waiting.pop() {
            for &join in &frontiers[block] {
                if phis[join].last().is_none_or(|&(last, _)| last != index) {
                    phis[join].push((index, func.insts.push(Inst::new(Op::Phi, slot.ty, []))));
                    waiting.push(join);
                }
            }
        }
    }
    phis
}
