//! A walk back through each block, which finds the next use after each operand and sums up each variable.

use cranelift_entity::SecondaryMap;

use super::liveness::Liveness;
use crate::x64::inst::Slot;
use crate::x64::machine::{Label, Machine};
use crate::x64::plan::Plan;
use crate::x64::reg::Reg;

/// The next use of a value that has none. At `-O0`, one in another block does not count.
pub(super) const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Life {
    /// The position of the next use. One in another block is the end of this one, plus the distance.
    pub next: u32,
    pub location: Reg,
    /// The register or variable that it is passed on to.
    pub hint: Reg,
    /// The register that the last join has expected it in.
    pub home: Reg,
    /// How often it is used, and how often it lives through a call.
    pub weight: f32,
    pub crossings: f32,
    /// How often it would be stored when leaving registers, and after its definitions.
    pub store_costs: [f32; 2],
    /// The first and last position at which it may be live.
    pub span: [u32; 2],
    /// Whether it is live into some block.
    pub is_global: bool,
    pub has_slot: bool,
    /// The calls that the walk had passed when the variable became live.
    n_calls_after: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    /// The most variables of each class that are live at once.
    pub pressure: [u32; 3],
    pub has_call: bool,
}

#[derive(Default)]
pub(super) struct Scan {
    pub lives: Vec<Life>,
    /// The next use after each operand of each instruction, and after each fixed operand.
    pub next_uses: Vec<[u32; 6]>,
    pub fixed_next_uses: Vec<u32>,
    pub loads: SecondaryMap<Label, Load>,
    /// The variables that have become live in this block.
    touched: Vec<Reg>,
    live: [u32; 3],
    n_calls: u32,
    frequency: f32,
}

impl Scan {
    pub fn run(&mut self, machine: &Machine, global: Option<(&Plan, &Liveness)>) {
        let unborn = Life {
            next: NEVER,
            location: Reg::NONE,
            hint: Reg::NONE,
            home: Reg::NONE,
            weight: 0.0,
            crossings: 0.0,
            store_costs: [0.0; 2],
            span: [u32::MAX, 0],
            is_global: false,
            has_slot: false,
            n_calls_after: 0,
        };
        self.lives.clear();
        self.lives.resize(machine.variables.len(), unborn);
        self.next_uses.resize(self.next_uses.len().max(machine.insts.len()), [NEVER; 6]);
        self.fixed_next_uses.resize(machine.fixed.len(), NEVER);
        let Some((plan, liveness)) = global else {
            self.frequency = 1.0;
            machine.blocks.keys().for_each(|block| self.block::<false>(machine, block));
            return self.stretch_over_cycles(machine);
        };
        for &block in plan.flow.order.iter().rev() {
            let end = machine.blocks[block].insts.end as u32;
            self.frequency = plan.frequencies[block];
            liveness.for_each_leaving(machine, plan, block, |variable, distance| {
                let next = self.lives[variable.index()].next.min(end + distance);
                self.wake::<true>(machine, variable, end);
                self.lives[variable.index()].next = next;
            });
            self.block::<true>(machine, block);
        }
    }

    #[inline(always)]
    fn wake<const WEIGH: bool>(&mut self, machine: &Machine, variable: Reg, position: u32) {
        let life = &mut self.lives[variable.index()];
        if std::mem::replace(&mut life.next, position) == NEVER {
            (life.n_calls_after, life.span[1]) = (self.n_calls, life.span[1].max(position));
            self.touched.push(variable);
            if WEIGH {
                self.live[machine.variable(variable).class as usize] += 1;
            }
        }
    }

    /// Ends the stretch in which `variable` is live, and returns its first use in it.
    #[inline(always)]
    fn sleep<const WEIGH: bool>(&mut self, machine: &Machine, variable: Reg, position: u32) -> u32 {
        let life = &mut self.lives[variable.index()];
        life.span = [life.span[0].min(position), life.span[1].max(position)];
        if life.next != NEVER {
            life.crossings += self.frequency * (self.n_calls - life.n_calls_after) as f32;
            if WEIGH {
                self.live[machine.variable(variable).class as usize] -= 1;
            }
        }
        std::mem::replace(&mut life.next, NEVER)
    }

    fn block<const WEIGH: bool>(&mut self, machine: &Machine, block: Label) {
        let (insts, mut load) =
            (machine.blocks[block].insts.clone(), Load { pressure: self.live, has_call: false });
        for index in insts.clone().rev() {
            let (inst, position) = (&machine.insts[index], index as u32);
            let mut next_uses = inst.regs.map(|reg| self.lives[reg.index()].next);
            let (result, tied) = (inst[Slot::Dst], inst[Slot::Tied]);
            if result.is_variable() {
                self.sleep::<WEIGH>(machine, result, position);
                if WEIGH {
                    Slot::USES
                        .into_iter()
                        .filter(|&slot| inst[slot] == result)
                        .for_each(|slot| next_uses[slot as usize] = NEVER);
                }
                if tied != result && next_uses[Slot::Tied as usize] == NEVER {
                    self.lives[tied.index()].hint = result;
                }
            }
            self.next_uses[index] = next_uses;
            if inst.n_fixed > 0 || inst.is_call() {
                self.fixed_operands::<WEIGH>(machine, index);
                load.has_call |= inst.is_call();
            }
            for variable in inst.regs[1..].iter().copied().filter(|reg| reg.is_variable()) {
                self.wake::<WEIGH>(machine, variable, position);
                if WEIGH {
                    self.lives[variable.index()].weight += self.frequency;
                }
            }
            if WEIGH {
                load.pressure = std::array::from_fn(|class| load.pressure[class].max(self.live[class]));
            }
        }
        while let Some(variable) = self.touched.pop() {
            if self.lives[variable.index()].next != NEVER {
                self.sleep::<WEIGH>(machine, variable, insts.start as u32);
                self.lives[variable.index()].is_global = true;
            }
        }
        if WEIGH {
            self.loads[block] = load;
        }
    }

    fn fixed_operands<const WEIGH: bool>(&mut self, machine: &Machine, index: usize) {
        let inst = &machine.insts[index];
        let operands = || {
            inst.fixed().map(|at| (at, machine.fixed[at])).filter(|(_, fixed)| fixed.variable.is_variable())
        };
        for (at, fixed) in operands().filter(|(_, fixed)| fixed.is_definition) {
            self.fixed_next_uses[at] = self.sleep::<WEIGH>(machine, fixed.variable, index as u32);
            for slot in Slot::USES.into_iter().filter(|&slot| inst[slot] == fixed.variable) {
                self.next_uses[index][slot as usize] = NEVER;
            }
        }
        self.n_calls += u32::from(inst.is_call());
        for (at, fixed) in operands().filter(|(_, fixed)| !fixed.is_definition) {
            self.fixed_next_uses[at] = if fixed.variable == inst[Slot::Dst] {
                NEVER
            } else {
                self.lives[fixed.variable.index()].next
            };
        }
        for (_, fixed) in operands().filter(|(_, fixed)| !fixed.is_definition) {
            self.wake::<WEIGH>(machine, fixed.variable, index as u32);
            let life = &mut self.lives[fixed.variable.index()];
            (life.hint, life.weight) = (fixed.reg, life.weight + self.frequency);
        }
    }

    /// Without liveness, a variable that passes between blocks may be live wherever a jump back can lead from
    /// its span, and wherever one can lead into it.
    fn stretch_over_cycles(&mut self, machine: &Machine) {
        let jumps = machine.blocks.iter().flat_map(|(label, block)| {
            machine
                .edges_of(label)
                .iter()
                .map(|edge| [machine.blocks[edge.to].insts.start as u32, block.insts.end as u32])
        });
        let mut cycles: Vec<[u32; 2]> = jumps.filter(|[start, end]| start < end).collect();
        cycles.sort_unstable();
        cycles.dedup_by(|next, cycle| {
            let overlaps = next[0] <= cycle[1];
            cycle[1] = if overlaps { cycle[1].max(next[1]) } else { cycle[1] };
            overlaps
        });
        for life in self.lives.iter_mut().filter(|life| life.is_global) {
            for (side, position) in life.span.iter_mut().enumerate() {
                let around = cycles
                    .get(cycles.partition_point(|cycle| cycle[1] < *position))
                    .filter(|cycle| cycle[0] <= *position);
                *position = around.map_or(*position, |cycle| cycle[side]);
            }
        }
    }
}
