//! What selection must know before it starts: the order of blocks, and how each value is used.
//!
//! The same walk checks the types of operands, and that definitions dominate their uses.

use cranelift_entity::{EntityRef, SecondaryMap};
use rhomb_ir::{
    BlockId, ConstantKind, Function, Inst, InstId, Lean, LeanBody, Op, Type, Value, verify_types,
};

use crate::Fault;
use crate::flow::{Flow, LoopId};

const NOT_DOMINATED: &str = "an operand's definition does not dominate this use";

bitflags::bitflags! {
    /// The kinds of use that a value has.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Uses: u8 {
        /// As the address of an access, or as the base of another address.
        const ADDRESS = 1;
        /// As the condition of a branch or select.
        const CONDITION = 1 << 1;
        const OTHER = 1 << 2;
        const IN_OTHER_BLOCK = 1 << 3;
        /// It has an effect, and so counts as used.
        const EFFECT = 1 << 4;
        /// It is an `alloca` that is used otherwise than to load or store its whole value.
        const NEEDS_MEMORY = 1 << 5;
    }
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub block: BlockId,
    pub n_uses: u32,
    pub uses: Uses,
    is_seen: bool,
    /// The innermost loop in whose rounds the value may change.
    varies_in: Option<LoopId>,
}

pub(super) struct Survey {
    /// Loops are found only when optimising.
    pub flow: Flow<BlockId>,
    facts: Vec<Facts>,
    /// Uses outside of their definition's block, which is not the entry: both blocks, and the user's offset.
    far_uses: Vec<(BlockId, BlockId, u32)>,
    has_calls: SecondaryMap<LoopId, bool>,
    /// Blocks that are seldom run, as all their paths end in `unreachable` or an exception.
    pub is_doomed: SecondaryMap<BlockId, bool>,
}

impl Survey {
    pub fn new(body: &LeanBody, optimize: bool) -> Result<Self, Fault> {
        let func = &body.func;
        let flow = Flow::new(func.blocks.len(), func.entry(), |block| func.successors(block).iter().copied());
        let unseen =
            Facts { block: func.entry(), n_uses: 0, uses: Uses::empty(), is_seen: false, varies_in: None };
        let mut survey = Self {
            flow: if optimize { flow.with_loops() } else { flow },
            facts: vec![unseen; func.insts.len()],
            far_uses: Vec::new(),
            has_calls: SecondaryMap::new(),
            is_doomed: SecondaryMap::new(),
        };
        if let Some(&block) = survey.flow.predecessors(func.entry()).first() {
            return Err(Fault::invalid(
                &func[func.terminator(block)],
                "nothing may branch to the entry block",
            ));
        }
        let mut phis = Vec::new();
        for position in 0..survey.flow.order.len() {
            let block = survey.flow.order[position];
            let mut may_be_phi = true;
            for &id in &func.blocks[block].insts {
                let inst = &func[id];
                // Selection checks the address of an access, which is all that can be wrong with it.
                let is_store = matches!(inst.op, Op::Store { .. });
                if is_store | matches!(inst.op, Op::Load { .. }) && !optimize {
                    survey.note_use(inst, inst.args[usize::from(is_store)], Uses::ADDRESS, block)?;
                    if is_store {
                        survey.note_use(inst, inst.args[0], Uses::OTHER, block)?;
                    }
                    let facts = &mut survey.facts[id.index()];
                    (facts.block, facts.is_seen, facts.uses, may_be_phi) = (block, true, Uses::EFFECT, false);
                    continue;
                }
                verify_types(func, inst).map_err(|message| Fault::invalid(inst, message))?;
                match inst.op {
                    Op::Phi if may_be_phi => phis.push((block, inst)),
                    Op::Phi => return Err(Fault::invalid(inst, "a phi must come first in its block")),
                    _ => {
                        may_be_phi = false;
                        let (special, kind) = match inst.op {
                            Op::Load { .. } | Op::Gep(_) => (0, Uses::ADDRESS),
                            Op::Store { .. } => (1, Uses::ADDRESS),
                            Op::Br | Op::Select => (0, Uses::CONDITION),
                            _ => (0, Uses::OTHER),
                        };
                        for (k, &arg) in inst.args.iter().enumerate() {
                            survey.note_use(
                                inst,
                                arg,
                                if k == special { kind } else { Uses::OTHER },
                                block,
                            )?;
                        }
                    }
                }
                let facts = &mut survey.facts[id.index()];
                (facts.block, facts.is_seen) = (block, true);
                facts.uses.set(Uses::EFFECT, !inst.is_pure());
                if optimize {
                    survey.note_loop_facts(func, id, block);
                }
            }
        }
        for (block, phi) in phis {
            let mut n_entries = 0;
            for (k, &from) in phi.labels.iter().enumerate() {
                if survey.flow.is_reachable(from) {
                    survey.note_use(phi, phi.args[k], Uses::OTHER, from)?;
                    n_entries += 1;
                }
            }
            if n_entries != survey.flow.predecessors(block).len() || n_entries == 0 {
                return Err(Fault::invalid(phi, "a phi needs one entry for each edge into its block"));
            }
        }
        if optimize {
            survey.find_doomed(func);
        } else if !survey.far_uses.is_empty() {
            survey.flow.find_dominators();
        }
        if let Some(&(.., offset)) =
            survey.far_uses.iter().find(|&&(from, to, _)| !survey.flow.dominates(from, to))
        {
            return Err(Fault::Invalid(NOT_DOMINATED, offset as usize));
        }
        Ok(survey)
    }

    #[inline(always)]
    fn note_use(&mut self, user: &Inst, value: Value, kind: Uses, block: BlockId) -> Result<(), Fault> {
        let Value::Inst(id) = value else { return Ok(()) };
        let facts = &mut self.facts[id.index()];
        if !facts.is_seen {
            return Err(Fault::invalid(user, NOT_DOMINATED));
        }
        facts.n_uses += 1;
        facts.uses |= kind;
        facts.uses |= if facts.block != block { Uses::IN_OTHER_BLOCK } else { Uses::empty() };
        if (facts.block != block) & (facts.block != self.flow.order[0]) {
            self.far_uses.push((facts.block, block, user.offset));
        }
        Ok(())
    }

    fn note_loop_facts(&mut self, func: &Function, id: InstId, block: BlockId) {
        let inst = &func[id];
        self.facts[id.index()].varies_in = match inst.op {
            Op::Binary(op) if op.can_trap() => self.flow.innermost(block),
            _ if inst.is_pure() => {
                let loops = inst.args.iter().filter_map(|&arg| self.varying_loop(arg, block));
                loops.max_by_key(|&id| self.flow.loops[id].depth)
            }
            _ => self.flow.innermost(block),
        };
        if !intrinsic_name(func, inst).is_some_and(|name| name.starts_with("lifetime.")) {
            self.note_memory_uses(func, inst);
        }
        if matches!(inst.op, Op::Lean(Lean::Call(_))) && intrinsic_name(func, inst).is_none() {
            for id in self.flow.nest(block) {
                if std::mem::replace(&mut self.has_calls[id], true) {
                    break;
                }
            }
        }
    }

    fn note_memory_uses(&mut self, func: &Function, user: &Inst) {
        for (position, id) in
            user.args.iter().enumerate().filter_map(|(position, arg)| Some((position, arg.inst()?)))
        {
            let Op::Alloca { allocated, .. } = func[id].op else { continue };
            let accessed = match (&user.op, position) {
                (Op::Load { .. }, _) => user.ty,
                (Op::Store { .. }, 1) => func.type_of(user.args[0]),
                _ => Type::Void,
            };
            if accessed != allocated || !user.is_plain_access() {
                self.facts[id.index()].uses |= Uses::NEEDS_MEMORY;
            }
        }
    }

    fn find_doomed(&mut self, func: &Function) {
        for &block in self.flow.order.iter().rev() {
            let last = &func[func.terminator(block)];
            self.is_doomed[block] = match last.op {
                Op::Unreachable | Op::Lean(Lean::Resume) => true,
                Op::Lean(Lean::Call(_)) => self.is_doomed[last.labels[0]],
                _ => !last.labels.is_empty() && last.labels.iter().all(|&next| self.is_doomed[next]),
            };
        }
    }

    pub fn of(&self, id: InstId) -> Facts {
        self.facts[id.index()]
    }

    pub fn is_needless(&self, id: InstId) -> bool {
        self.of(id).n_uses == 0 && !self.of(id).uses.contains(Uses::EFFECT)
    }

    /// The innermost loop around `block` in whose rounds `value` may change.
    fn varying_loop(&self, value: Value, block: BlockId) -> Option<LoopId> {
        let own = self.of(value.inst()?).varies_in;
        std::iter::successors(own, |&id| self.flow.loops[id].parent).find(|&id| self.flow.contains(id, block))
    }

    /// The depth of that loop; 0 if there is none.
    pub fn level(&self, value: Value, block: BlockId) -> u32 {
        self.varying_loop(value, block).map_or(0, |id| self.flow.loops[id].depth)
    }

    /// Whether `block` is in a loop without calls, from which invariant instructions will be hoisted.
    pub fn is_in_tight_loop(&self, block: BlockId) -> bool {
        self.flow.innermost(block).is_some_and(|id| !self.has_calls[id])
    }
}

/// The name of the intrinsic that a call calls, after `llvm.`.
pub(super) fn intrinsic_name<'a>(func: &'a Function, call: &Inst) -> Option<&'a str> {
    match (&call.op, &func.as_constant(*call.args.first()?)?.kind) {
        (Op::Lean(Lean::Call(_)), ConstantKind::Global(name)) => name.strip_prefix("llvm."),
        _ => None,
    }
}
