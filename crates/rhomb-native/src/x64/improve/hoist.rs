//! Hoists invariant instructions out of loops, and computes equal ones once.
//!
//! Both make values live longer. That pays in loops without calls, and seldom elsewhere, since the IR's own
//! redundancy has been removed or kept on purpose. What is found here, selection has made.

use cranelift_entity::{EntityRef, SecondaryMap};
use rhomb_ir::Map;

use super::Counts;
use crate::flow::{Lists, LoopId};
use crate::x64::inst::{Inst, Marks, Offset, Slot};
use crate::x64::machine::{Label, Machine};
use crate::x64::op::{Op, Traits};
use crate::x64::plan::Plan;
use crate::x64::reg::Reg;

/// An instruction is hoisted only if its block runs this much more often than the loop is entered.
const LEAST_GAIN: f32 = 1.5;

/// All that a result depends on. The last number counts the writes to memory before a load.
type Key = (Op, u8, Marks, [Reg; 6], Option<Offset>, i64, u32);

/// Where a result is at hand, and how many calls came before it.
#[derive(Clone, Copy)]
struct Known {
    result: Reg,
    block: Label,
    n_calls: u32,
}

pub(super) fn hoist_and_share(machine: &mut Machine, plan: &Plan, counts: &Counts) {
    let flow = &plan.flow;
    let mut has_calls = SecondaryMap::<LoopId, bool>::new();
    for &block in flow.order.iter().filter(|&&block| machine.insts_of(block).iter().any(Inst::is_call)) {
        // A call on a path that is seldom taken does not spoil a loop.
        let is_often =
            |id: &LoopId| plan.frequencies[block] * 50.0 > plan.frequencies[flow.loops[*id].header];
        flow.nest(block).take(32).filter(is_often).for_each(|id| has_calls[id] = true);
    }
    let mut homes = vec![None; machine.variables.len()];
    let mut aliases: Vec<Reg> = (0..machine.variables.len()).map(Reg::new).collect();
    let (mut known, mut hoisted) = (Map::<Key, Known>::default(), Vec::new());
    let (mut n_calls, mut n_writes) = (0, 0);
    for &block in &flow.order {
        let is_tight = flow.innermost(block).is_some_and(|id| !has_calls[id]);
        n_writes += 1;
        for index in machine.blocks[block].insts.clone() {
            let mut inst = machine.insts[index];
            inst.regs = inst.regs.map(|reg| aliases[reg.index()]);
            machine.definitions(&inst).for_each(|variable| homes[variable.index()] = Some(block));
            n_calls += u32::from(inst.is_call());
            n_writes += u32::from(inst.is_barrier());
            let is_load = inst.memory.is_some()
                && inst.is_removable()
                && inst.n_fixed == 0
                && !inst.op.is(Traits::READS_FLAGS);
            if !(inst.is_pure() || is_load) || !inst.regs.iter().all(|&reg| counts.is_steady(reg)) {
                continue;
            }
            let mut place = block;
            for id in flow.nest(block).take_while(|_| inst.is_pure()) {
                let before = flow.dominator(flow.loops[id].header);
                let is_invariant = machine
                    .uses(&inst)
                    .all(|variable| homes[variable.index()].is_some_and(|home| flow.dominates(home, before)));
                let has_room = machine.edges_of(before).len() == 1;
                if has_calls[id]
                    || !is_invariant
                    || !has_room
                    || plan.frequencies[place] < LEAST_GAIN * plan.frequencies[before]
                {
                    break;
                }
                place = before;
            }
            let (result, writes) = (inst[Slot::Dst], if inst.is_pure() { 0 } else { n_writes });
            let key = (
                inst.op,
                inst.size,
                inst.marks,
                inst.dst(Reg::NONE).regs,
                inst.memory,
                inst.immediate,
                writes,
            );
            let is_trivial = matches!(inst.op, Op::Undefined | Op::Zero)
                || (inst.op == Op::Mov && inst.has(Marks::IMMEDIATE));
            let is_near = |earlier: &&Known| {
                let is_adjacent =
                    earlier.block == place && earlier.n_calls == n_calls && (!is_trivial || place != block);
                let is_shared = is_tight
                    && flow.dominates(earlier.block, place)
                    && (!is_trivial || earlier.block == place && place != block);
                is_adjacent || is_shared
            };
            if let Some(earlier) = known.get(&key).filter(is_near) {
                aliases[result.index()] = earlier.result;
            } else if is_tight || !is_trivial {
                known.insert(key, Known { result, block: place, n_calls });
                homes[result.index()] = Some(place);
                if place == block {
                    continue;
                }
                hoisted.push((place.index(), inst));
            } else {
                continue;
            }
            machine.insts[index] = Inst::of(Op::Nop);
        }
    }
    let (hoisted, old) = (Lists::new(machine.blocks.len(), &hoisted), std::mem::take(&mut machine.insts));
    machine.insts.reserve(old.len());
    for &block in &flow.order {
        let (last, body) =
            old[machine.blocks[block].insts.clone()].split_last().expect("a block has a terminator");
        let start = machine.insts.len();
        machine.insts.extend(body.iter().filter(|inst| inst.op != Op::Nop || inst.is_barrier()));
        let added = hoisted.get(block.index()).iter();
        machine.insts.extend(added.map(|&inst| Inst { location: last.location, ..inst }).chain([*last]));
        machine.blocks[block].insts = start..machine.insts.len();
    }
    machine.rename(|variable| aliases[variable.index()]);
}
