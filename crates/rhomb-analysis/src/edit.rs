//! Edits that keep a function well-formed.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{BlockId, ConstantKind, Function, Inst, InstId, Op, Type, Value};

/// Values that stand for instructions about to be deleted.
#[derive(Default)]
pub(crate) struct Replacements(SecondaryMap<InstId, Option<Value>>);

impl Replacements {
    pub fn insert(&mut self, id: InstId, value: Value) {
        self.0[id] = Some(value);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = value.inst().and_then(|id| self.0[id]) {
            value = next;
        }
        value
    }

    /// Rewrites all uses and deletes the replaced instructions. Returns whether there were any.
    pub fn apply(self, func: &mut Function) -> bool {
        let any = self.0.values().any(Option::is_some);
        if any {
            func.retain_insts(|id| self.0[id].is_none());
            func.map_operands(|value| self.resolve(value));
        }
        any
    }
}

/// Points debug records at poison where they named an instruction that no longer exists.
pub(crate) fn forget_deleted_values(func: &mut Function) {
    let blocks = func.inst_blocks();
    for (_, id) in func.all_insts().filter(|&(_, id)| func[id].is_debug()).collect_vec() {
        for k in 0..func[id].args.len() {
            if let Value::Inst(def) = func[id].args[k]
                && blocks[def].is_none()
            {
                func[id].args[k] = func.constant(func[def].ty, ConstantKind::Poison);
            }
        }
    }
}

/// Whether control reaches `block` by unwinding, so that its edges cannot be split.
pub(crate) fn is_landing_pad(func: &Function, block: BlockId) -> bool {
    let first = &func[func.blocks[block].insts[func.phis(block).count()]];
    matches!(&first.op, Op::Other { template, .. } if ["landingpad", "catch", "cleanuppad"].iter().any(|pad| template.text().starts_with(pad)))
}

/// Moves the instructions of `block` from `position` on into a new block, which `block` then jumps to.
pub fn split_block(func: &mut Function, block: BlockId, position: usize) -> BlockId {
    let rest = func.add_block();
    func.blocks[rest].insts = func.blocks[block].insts.split_off(position);
    for next in func.successors(rest).to_vec() {
        func.rename_predecessor(next, block, rest);
    }
    func.append(block, Inst::jump(rest));
    rest
}

/// Routes the edges from `sources` to `block` through a new block.
pub fn split_predecessors(func: &mut Function, block: BlockId, sources: &[BlockId]) -> BlockId {
    let between = func.add_block();
    for id in func.phis(block).collect_vec() {
        let mut merged = Inst { name: None, ..func[id].clone() };
        merged.retain_incoming(|from| sources.contains(&from));
        let value = merged
            .args
            .iter()
            .copied()
            .all_equal_value()
            .unwrap_or_else(|_| Value::Inst(func.append(between, merged)));
        func[id].retain_incoming(|from| !sources.contains(&from));
        func[id].args.push(value);
        func[id].labels.push(between);
    }
    func.append(between, Inst::jump(block));
    for &source in sources {
        let branch = func.terminator(source);
        func[branch].labels.iter_mut().filter(|label| **label == block).for_each(|label| *label = between);
    }
    between
}

/// Stores `id` to a new stack slot, and makes its uses in the blocks that `reloads` accepts load it from
/// there. Returns the slot. Promoting it restores SSA form after edges have changed.
pub fn demote(func: &mut Function, id: InstId, reloads: impl Fn(BlockId) -> bool) -> Value {
    let (value, ty) = (Value::Inst(id), func[id].ty);
    let slot = Inst::new(Op::Alloca { allocated: ty, align: None }, Type::PTR, []);
    let slot = Value::Inst(func.insert(func.entry(), 0, slot));
    let position = |func: &Function, block: BlockId, id| {
        func.blocks[block].insts.iter().position(|&other| other == id).expect("it is in its block")
    };
    for (block, user) in
        func.all_insts().filter(|&(_, user)| user == id || func[user].args.contains(&value)).collect_vec()
    {
        for k in 0..func[user].args.len() {
            let from = if func[user].op == Op::Phi { func[user].labels[k] } else { block };
            if func[user].args[k] == value && reloads(from) {
                let before = if func[user].op == Op::Phi { func.terminator(from) } else { user };
                let load = Inst::new(Op::Load { align: None, ordering: None }, ty, [slot]);
                func[user].args[k] = Value::Inst(func.insert(from, position(func, from, before), load));
            }
        }
        if user == id {
            let store = Inst::new(Op::Store { align: None, ordering: None }, Type::Void, [value, slot]);
            func.insert(block, (position(func, block, id) + 1).max(func.phis(block).count()), store);
        }
    }
    slot
}
