//! The passes of `-O2` between selection and allocation. They touch only variables with one definition.

mod fold;
mod hoist;

use rhomb_target::X86Features;

use super::inst::{Inst, Slot};
use super::machine::Machine;
use super::op::Op;
use super::plan::Plan;
use super::reg::Reg;

/// Afterwards the blocks' instructions stand in the order of `plan`.
pub fn improve(machine: &mut Machine, plan: &Plan, features: X86Features) {
    let counts = Counts::without_dead_code(machine, plan);
    hoist::hoist_and_share(machine, plan, &counts);
    let counts = Counts::without_dead_code(machine, plan);
    fold::fold(machine, plan, &counts, features);
}

/// How often each variable is defined and used.
struct Counts {
    definitions: Vec<u32>,
    uses: Vec<u32>,
}

impl Counts {
    /// Removes the instructions whose results nothing uses, and counts the rest.
    fn without_dead_code(machine: &mut Machine, plan: &Plan) -> Self {
        let mut counts =
            Self { definitions: vec![0; machine.variables.len()], uses: vec![0; machine.variables.len()] };
        for inst in plan.flow.order.iter().flat_map(|&block| machine.insts_of(block)) {
            machine.uses(inst).for_each(|variable| counts.uses[variable.index()] += 1);
            machine.definitions(inst).for_each(|variable| counts.definitions[variable.index()] += 1);
        }
        for &block in plan.flow.order.iter().rev() {
            for index in machine.blocks[block].insts.clone().rev() {
                let inst = &machine.insts[index];
                if inst.is_removable() && counts.uses[inst[Slot::Dst].index()] == 0 {
                    machine.uses(inst).for_each(|variable| counts.uses[variable.index()] -= 1);
                    machine.insts[index] = Inst::of(Op::Nop);
                }
            }
        }
        counts
    }

    /// Whether `reg` is no register, or a variable that never changes.
    fn is_steady(&self, reg: Reg) -> bool {
        !reg.is_some() || self.definitions[reg.index()] == 1
    }
}
