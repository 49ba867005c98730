//! Undoing load forwarding.
//!
//! LLVM replaces a load of what the previous iteration loaded or stored by a phi. That ties the iterations
//! together with a scalar. If the phi's first value is also in the matching element when the loop starts,
//! the phi is a load of that element again.

use itertools::Itertools;
use rhomb_analysis::LoopId;
use rhomb_ir::{BlockId, InstId, Op, Value};

use super::affine::{Address, Evaluator};
use super::{Scope, Source};

/// Phis that pass a value along are followed this far.
const MAX_CHAIN: usize = 8;

/// The element that holds the value of a header's `phi` at the start of each iteration.
pub(super) fn element(scope: Scope, evaluator: &mut Evaluator, phi: InstId, id: LoopId) -> Option<Address> {
    evaluator.attempt(|evaluator| Search { scope, evaluator, id }.element(phi, MAX_CHAIN))
}

struct Search<'a, 'b, 'c> {
    scope: Scope<'a>,
    evaluator: &'b mut Evaluator<'c>,
    id: LoopId,
}

impl Search<'_, '_, '_> {
    fn address(&mut self, access: InstId, block: BlockId) -> Option<Address> {
        let cases = self.evaluator.address(self.scope.source.func[access].address()?, block)?;
        cases
            .into_iter()
            .exactly_one()
            .ok()
            .map(|(_, address)| address)
            .filter(|address| address.base.row.is_none())
    }

    /// Whether an instruction loads or stores `value`.
    fn moves(&self, access: InstId, value: Value) -> bool {
        match self.scope.source.func[access].op {
            Op::Load { .. } => Value::Inst(access) == value,
            Op::Store { .. } => self.scope.source.func[access].args[0] == value,
            _ => false,
        }
    }

    fn may_write(&mut self, inst: InstId, block: BlockId, element: &Address) -> bool {
        let is_store = matches!(self.scope.source.func[inst].op, Op::Store { .. });
        self.scope.block_operation(block).is_some()
            || (is_store && self.address(inst, block).is_none_or(|other| other.base == element.base))
    }

    fn element(&mut self, phi: InstId, fuel: usize) -> Option<Address> {
        let Source { func, cfg, dominators, loops, .. } = self.scope.source;
        let (id, header, latch) = (self.id, loops[self.id].header, loops[self.id].latches[0]);
        let insts = || func.insts_in(&loops[id].blocks);
        let next = func[phi].incoming(latch)?;
        let always_runs =
            |block: BlockId| loops.innermost(block) == Some(id) && dominators.dominates(block, latch);
        let carrier = insts().rfind(|&(block, inst)| always_runs(block) && self.moves(inst, next));
        let now = match carrier {
            Some((block, inst)) => self.address(inst, block)?,
            None => self.element(
                next.inst().filter(|next| func.phis(header).contains(next))?,
                fuel.checked_sub(1)?,
            )?,
        };
        insts()
            .all(|(block, inst)| Some((block, inst)) == carrier || !self.may_write(inst, block, &now))
            .then_some(())?;
        let [previous, before_first] = self
            .evaluator
            .one_iteration_back(&now.offset, id)?
            .map(|offset| Address { offset, ..now.clone() });

        // Look back from the loop for the first value in memory, along the only path that leads to it.
        let preheader = *cfg.predecessors(header).iter().find(|&&from| from != latch)?;
        let before = |&block: &BlockId| cfg.predecessors(block).iter().exactly_one().ok().copied();
        let path = std::iter::successors(Some(preheader), before).take_while(|&block| {
            block != self.scope.nest.entry && loops.innermost(block) == loops[id].parent
        });
        for (block, inst) in path
            .flat_map(|block| func.blocks[block].insts.iter().rev().map(move |&inst| (block, inst)))
            .collect_vec()
        {
            if self.moves(inst, func[phi].incoming(preheader)?)
                && self.address(inst, block).as_ref() == Some(&before_first)
            {
                return Some(previous);
            }
            (!self.may_write(inst, block, &now)).then_some(())?;
        }
        None
    }
}
