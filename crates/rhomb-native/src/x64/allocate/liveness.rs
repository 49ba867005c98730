//! Which variables are live into each block, and how far their next uses are.
//!
//! Each variable's paths are followed back from its uses (Brandner and others, "Computing Liveness Sets for
//! SSA-Form Programs", 2011), so the work is the size of the answer.

use cranelift_entity::EntityRef;

use crate::flow::Lists;
use crate::x64::machine::{Label, Machine};
use crate::x64::plan::Plan;
use crate::x64::reg::Reg;

/// The answer may have this many entries, and this many more for each instruction. A function in which more is
/// live is allocated block by block, so that time stays linear.
const FREE_ENTRIES: usize = 1 << 20;
const ENTRIES_PER_INSTRUCTION: usize = 64;

/// A use beyond the end of a loop counts as this much further away.
const LOOP_EXIT: u32 = 1000;
const FAR: u32 = 1 << 24;

#[derive(Clone, Copy)]
pub(super) struct Live {
    pub variable: Reg,
    /// In instructions from the start of the block, with more for unlikely edges.
    pub distance: u32,
    is_used_here: bool,
}

pub(super) struct Liveness(Lists<Live>);

impl Liveness {
    pub fn new(machine: &Machine, plan: &Plan) -> Option<Self> {
        let n_variables = machine.variables.len();
        let (mut exposed, mut defined) = (Vec::new(), Vec::new());
        // The last block that has mentioned each variable, and that has defined it.
        let mut last = vec![[None::<Label>; 2]; n_variables];
        for &block in &plan.flow.order {
            for (inst, distance) in machine.insts_of(block).iter().zip(0..) {
                for variable in machine.uses(inst) {
                    if last[variable.index()][0].replace(block) != Some(block) {
                        exposed.push((variable.index(), (block, distance)));
                    }
                }
                for variable in machine.definitions(inst) {
                    if std::mem::replace(&mut last[variable.index()], [Some(block); 2])[1] != Some(block) {
                        defined.push((variable.index(), block));
                    }
                }
            }
        }
        let (exposed, defined) = (Lists::new(n_variables, &exposed), Lists::new(n_variables, &defined));
        let (mut entries, mut stack) = (Vec::new(), Vec::new());
        // The last variable whose search must stop at each block.
        let mut stops = vec![Reg::NONE; machine.blocks.len()];
        for variable in (0..n_variables).filter(|&index| !exposed.get(index).is_empty()).map(Reg::new) {
            defined.get(variable.index()).iter().for_each(|block| stops[block.index()] = variable);
            for &(block, distance) in exposed.get(variable.index()) {
                stops[block.index()] = variable;
                entries.push((block.index(), Live { variable, distance, is_used_here: true }));
                stack.push(block);
            }
            while let Some(block) = stack.pop() {
                for &before in plan.flow.predecessors(block) {
                    if std::mem::replace(&mut stops[before.index()], variable) != variable {
                        entries.push((before.index(), Live { variable, distance: FAR, is_used_here: false }));
                        stack.push(before);
                    }
                }
            }
            if entries.len() > FREE_ENTRIES + ENTRIES_PER_INSTRUCTION * machine.insts.len() {
                return None;
            }
        }
        Some(Self(Lists::new(machine.blocks.len(), &entries)))
    }

    /// Two rounds do not reach the fixed point in deep nests, but what they leave is far away in any case.
    pub fn with_distances(mut self, machine: &Machine, plan: &Plan) -> Self {
        let mut nearest = vec![FAR; machine.variables.len()];
        for &block in plan
            .flow
            .order
            .iter()
            .rev()
            .cycle()
            .take(plan.flow.order.len() * (1 + plan.flow.loops.len().min(1)))
        {
            self.entering(block).iter().for_each(|live| nearest[live.variable.index()] = FAR);
            self.for_each_leaving(machine, plan, block, |variable, distance| {
                nearest[variable.index()] = nearest[variable.index()].min(distance);
            });
            for live in self.0.get_mut(block.index()).iter_mut().filter(|live| !live.is_used_here) {
                live.distance =
                    (nearest[live.variable.index()] + machine.blocks[block].insts.len() as u32).min(FAR);
            }
        }
        self
    }

    /// In the order of the variables.
    pub fn entering(&self, block: Label) -> &[Live] {
        self.0.get(block.index())
    }

    /// Visits each variable that is live after `block`, once for each edge, with its distance from there.
    pub fn for_each_leaving(
        &self,
        machine: &Machine,
        plan: &Plan,
        block: Label,
        mut visit: impl FnMut(Reg, u32),
    ) {
        for (next, chance) in machine.chances(block) {
            let toll =
                if plan.flow.is_exit(block, next) { LOOP_EXIT } else { (4.0 / chance.max(0.005)) as u32 - 4 };
            self.entering(next).iter().for_each(|live| visit(live.variable, live.distance + toll));
        }
    }
}
