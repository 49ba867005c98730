//! Merges the two variables of a copy if they are never live together, most frequent copies first.
//!
//! A phi and its operands so become one variable, with one slot and one favourite register.

use std::collections::BTreeMap;

use super::liveness::Liveness;
use crate::x64::inst::{Inst, Slot};
use crate::x64::machine::Machine;
use crate::x64::op::Op;
use crate::x64::plan::Plan;
use crate::x64::reg::Reg;

/// Disjoint spans of time, from start to end. Instruction `i` reads at `2i` and writes at `2i + 1`.
type Spans = BTreeMap<usize, usize>;

pub(super) fn coalesce(machine: &mut Machine, plan: &Plan, liveness: &Liveness) {
    let mut copies = Vec::new();
    for &block in &plan.flow.order {
        let own = machine.blocks[block].insts.clone().filter(|&index| machine.insts[index].op == Op::Copy);
        copies.extend(own.map(|index| (plan.frequencies[block], index)));
    }
    copies.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let operands = |index: usize| [Slot::Dst, Slot::Tied].map(|slot| machine.insts[index][slot].index());
    let mut is_copied = vec![false; machine.variables.len()];
    copies.iter().flat_map(|&(_, index)| operands(index)).for_each(|variable| is_copied[variable] = true);
    let mut spans = spans(machine, plan, liveness, &is_copied);
    let mut leaders: Vec<usize> = (0..machine.variables.len()).collect();
    let leader = |leaders: &mut [usize], mut variable: usize| {
        while leaders[variable] != variable {
            leaders[variable] = leaders[leaders[variable]];
            variable = leaders[variable];
        }
        variable
    };
    for (_, index) in copies {
        let mut pair =
            [Slot::Dst, Slot::Tied].map(|slot| leader(&mut leaders, machine.insts[index][slot].index()));
        pair.sort_by_key(|&variable| (spans[variable].len(), variable));
        let [small, large] = pair;
        let overlaps = |(&start, &end): (&usize, &usize)| {
            spans[large].range(..end).next_back().is_some_and(|(_, &other)| other > start)
        };
        if small != large {
            if spans[small].iter().any(overlaps) {
                continue;
            }
            let moved = std::mem::take(&mut spans[small]);
            spans[large].extend(moved);
            leaders[small] = large;
            machine.variables[large].bytes =
                machine.variables[large].bytes.max(machine.variables[small].bytes);
        }
        machine.insts[index] = Inst::of(Op::Nop);
    }
    machine.rename(|variable| Reg::new(leader(&mut leaders, variable.index())));
}

/// When each of the wanted variables is live.
fn spans(machine: &Machine, plan: &Plan, liveness: &Liveness, is_wanted: &[bool]) -> Vec<Spans> {
    let mut lists = vec![Vec::<(usize, usize)>::new(); machine.variables.len()];
    // The end of the span that each variable is in, or 0.
    let mut ends = vec![0; machine.variables.len()];
    for &block in plan.flow.order.iter().rev() {
        let insts = machine.blocks[block].insts.clone();
        let mut close = |ends: &mut [usize], variable: Reg, start: usize| {
            let end = std::mem::take(&mut ends[variable.index()]).max(start + 1);
            match lists[variable.index()].last_mut() {
                _ if !is_wanted[variable.index()] => {}
                Some((later, _)) if *later == end => *later = start,
                _ => lists[variable.index()].push((start, end)),
            }
        };
        liveness.for_each_leaving(machine, plan, block, |variable, _| ends[variable.index()] = 2 * insts.end);
        for index in insts.clone().rev() {
            let inst = &machine.insts[index];
            machine.definitions(inst).for_each(|variable| close(&mut ends, variable, 2 * index + 1));
            machine
                .uses(inst)
                .for_each(|variable| ends[variable.index()] = ends[variable.index()].max(2 * index + 1));
        }
        liveness.entering(block).iter().for_each(|live| close(&mut ends, live.variable, 2 * insts.start));
    }
    lists.into_iter().map(|list| list.into_iter().rev().collect()).collect()
}
