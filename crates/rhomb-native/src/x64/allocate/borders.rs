//! What is in registers at the start of each block under `-O2`, and the moves that make the edges agree.
//!
//! No edge leads from a block with several successors to one with several predecessors. So a block either
//! inherits its only predecessor's registers, or each of its predecessors has room for moves at its end.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::Edit;
use super::assign::Assigner;
use super::liveness::Liveness;
use super::moves::{Transfer, Transfers, sequence};
use crate::flow::LoopId;
use crate::x64::machine::Label;
use crate::x64::plan::Plan;
use crate::x64::reg::{Class, Reg, RegSet};

/// Loops that are nested deeper than this keep what they find in registers.
const MAX_PLANNED_DEPTH: u32 = 16;
/// A join reloads a variable on its likelier edges only if it is used within this many instructions.
const NEAR: u32 = 8;

#[derive(Clone, Copy)]
struct Held {
    variable: Reg,
    reg: Reg,
    is_dirty: bool,
}

/// What is known about a variable at the start of the block `at`, into which it is live.
#[derive(Clone, Copy, Default)]
struct Note {
    at: Option<Label>,
    /// At a join, how often it arrives in a register. At a loop, how often the loop needs it in one.
    score: f32,
    is_dirty: bool,
    /// The last block of a loop whose use of it has been counted.
    counted: Option<Label>,
}

struct Borders<'a, 'b> {
    assigner: &'a mut Assigner<'b>,
    plan: &'a Plan,
    liveness: &'a Liveness,
    notes: Vec<Note>,
    /// The registers at the start and at the end of each block that is done.
    states: SecondaryMap<Label, [Range<usize>; 2]>,
    held: Vec<Held>,
}

pub(super) fn assign_across_blocks(assigner: &mut Assigner, plan: &Plan, liveness: &Liveness) {
    let notes = vec![Note::default(); assigner.machine.variables.len()];
    let mut borders =
        Borders { assigner, plan, liveness, notes, states: SecondaryMap::new(), held: Vec::new() };
    let mut homes = SecondaryMap::<LoopId, RegSet>::new();
    for &block in &plan.flow.order {
        borders.enter(block);
        if let Some(id) = plan.flow.headed_by(block) {
            homes[id] = borders.assigner.occupied;
        }
        borders.assigner.homes = plan.flow.innermost(block).map_or(RegSet::EMPTY, |id| homes[id]);
        borders.assigner.frequency = plan.frequencies[block];
        if plan.flow.predecessors(block).len() > 1 {
            borders.states[block][0] = borders.save();
        }
        borders.assigner.block(block);
        borders.states[block][1] = borders.save();
    }
    for &join in plan.flow.order.iter().filter(|&&block| plan.flow.predecessors(block).len() > 1) {
        borders.mark_live(join);
        plan.flow.predecessors(join).iter().for_each(|&before| borders.reconcile(before, join));
    }
}

impl Borders<'_, '_> {
    fn save(&mut self) -> Range<usize> {
        let (start, assigner) = (self.held.len(), &self.assigner);
        let held = |reg: Reg| Held {
            variable: assigner.holders[reg.index()],
            reg,
            is_dirty: assigner.dirty.has(reg),
        };
        self.held.extend(assigner.occupied.iter().map(held));
        start..self.held.len()
    }

    fn mark_live(&mut self, block: Label) {
        let start = self.assigner.machine.blocks[block].insts.start as u32;
        for live in self.liveness.entering(block) {
            self.notes[live.variable.index()] = Note { at: Some(block), ..Note::default() };
            self.assigner.life(live.variable).next = start + live.distance;
        }
    }

    /// What `before` leaves in registers for `block`, whose live variables are marked.
    fn arriving(&self, before: Label, block: Label) -> smallvec::SmallVec<[Held; 16]> {
        let held = self.held[self.states[before][1].clone()].iter();
        held.copied().filter(|held| self.notes[held.variable.index()].at == Some(block)).collect()
    }

    fn enter(&mut self, block: Label) {
        let (flow, frequencies) = (&self.plan.flow, &self.plan.frequencies);
        self.assigner.occupied.iter().for_each(|reg| self.assigner.release(reg));
        self.mark_live(block);
        let earlier = || {
            flow.predecessors(block)
                .iter()
                .copied()
                .filter(|&before| flow.position(before) < flow.position(block))
        };
        let Some(likeliest) =
            earlier().max_by(|&a, &b| frequencies[a].total_cmp(&frequencies[b]).then(b.cmp(&a)))
        else {
            return;
        };
        let mut state = self.arriving(likeliest, block);
        if flow.predecessors(block).len() > 1 {
            let total: f32 = earlier().map(|before| frequencies[before]).sum();
            for before in earlier() {
                for held in self.arriving(before, block) {
                    let note = &mut self.notes[held.variable.index()];
                    (note.score, note.is_dirty) =
                        (note.score + frequencies[before], note.is_dirty | held.is_dirty);
                }
            }
            match flow.headed_by(block).filter(|&id| flow.loops[id].depth <= MAX_PLANNED_DEPTH) {
                Some(id) => state = self.plan_loop(id, total, &state).into(),
                None => {
                    let near = self.assigner.machine.blocks[block].insts.start as u32 + NEAR;
                    let has_later = earlier().count() < flow.predecessors(block).len();
                    state.retain(|held| {
                        let (note, life) =
                            (self.notes[held.variable.index()], self.assigner.life(held.variable));
                        held.is_dirty = note.is_dirty || has_later;
                        note.score * 1.9 > total || life.next < near || life.home == held.reg
                    });
                }
            }
        }
        state.into_iter().for_each(|held| self.assigner.occupy(held.reg, held.variable, held.is_dirty));
    }

    /// Chooses what a loop keeps in registers from round to round.
    ///
    /// A variable gains a load in each block that uses it. The `n`th one that is kept costs a load in each
    /// block that has no room for `n`, and in each block with a call unless its register survives that. A block
    /// of an inner loop counts once, as that loop makes its own choice.
    fn plan_loop(&mut self, id: LoopId, n_entries: f32, arriving: &[Held]) -> Vec<Held> {
        let (flow, header) = (&self.plan.flow, self.plan.flow.loops[id].header);
        let (rounds, live) = (self.plan.frequencies[header], self.liveness.entering(header));
        let share = |block: Label| {
            let inner = flow.nest(block).take_while(|&inner| inner != id).last();
            let limit =
                inner.map_or(rounds, |inner| self.plan.frequencies[flow.dominator(flow.loops[inner].header)]);
            self.plan.frequencies[block].min(limit)
        };
        let machine = &*self.assigner.machine;
        live.iter().for_each(|live| {
            self.notes[live.variable.index()] = Note { at: Some(header), ..Note::default() }
        });
        let mut calls = 0.0;
        for &block in flow.blocks_of(id) {
            let share = share(block);
            calls += if self.assigner.scan.loads[block].has_call { share } else { 0.0 };
            for inst in machine.insts_of(block) {
                for (variable, is_written) in machine
                    .uses(inst)
                    .map(|used| (used, false))
                    .chain(machine.definitions(inst).map(|defined| (defined, true)))
                {
                    let note = &mut self.notes[variable.index()];
                    note.score +=
                        if note.counted.replace(block) != Some(block) || is_written { share } else { 0.0 };
                    note.is_dirty |= is_written;
                }
            }
        }
        let (calls, mut state) = (calls.min(rounds), Vec::new());
        let find = |variable: Reg| arriving.iter().find(|held| held.variable == variable);
        for class in [Class::General, Class::Vector, Class::Mask] {
            let registers = RegSet::of_class(class) & self.assigner.available;
            let mut candidates: Vec<Reg> = live
                .iter()
                .map(|live| live.variable)
                .filter(|&variable| machine.variable(variable).class == class)
                .collect();
            // By the number of variables from which on a block has no room.
            let mut crowding = vec![0.0; registers.len() + 2];
            for &block in flow.blocks_of(id).iter().filter(|_| !candidates.is_empty()) {
                let pressure = self.assigner.scan.loads[block].pressure[class as usize] as usize;
                crowding[(registers.len() + candidates.len())
                    .saturating_sub(pressure)
                    .min(registers.len() + 1)] += share(block);
            }
            let score = |variable: Reg| self.notes[variable.index()].score;
            candidates.retain(|&variable| score(variable) > 0.0 || find(variable).is_some());
            let next = |variable: Reg| self.assigner.scan.lives[variable.index()].next;
            candidates.sort_by(|&a, &b| score(b).total_cmp(&score(a)).then((next(a), a).cmp(&(next(b), b))));
            let n_saved = if calls * 2.0 > n_entries { (registers & RegSet::CALLEE_SAVED).len() } else { 0 };
            let (mut cost, mut kept) = (0.0, Vec::new());
            for (rank, &variable) in candidates.iter().enumerate().take(registers.len()) {
                cost += crowding[rank];
                let own_cost = (cost + if rank < n_saved { 0.0 } else { calls }).min(rounds);
                // One that is in its slot already would cost a load on the way in.
                let gain = score(variable)
                    + if find(variable).is_some() { 0.5 * n_entries } else { -0.5 * n_entries };
                if gain >= own_cost {
                    let was_dirty = find(variable).is_some_and(|held| held.is_dirty);
                    let is_dirty =
                        self.notes[variable.index()].is_dirty || (was_dirty && own_cost <= n_entries);
                    let allowed = if rank < n_saved { registers & RegSet::CALLEE_SAVED } else { registers };
                    kept.push((
                        Held { variable, reg: find(variable).map_or(Reg::NONE, |held| held.reg), is_dirty },
                        allowed,
                    ));
                }
            }
            self.place(&mut kept, n_saved);
            state.extend(kept.into_iter().map(|(held, _)| held));
        }
        live.iter().for_each(|live| self.assigner.life(live.variable).home = Reg::NONE);
        state.iter().for_each(|held| self.assigner.life(held.variable).home = held.reg);
        state
    }

    /// Gives each variable one of the registers that it allows, and if possible the one that it is in. The first
    /// `n_saved` allow the fewest.
    fn place(&self, kept: &mut [(Held, RegSet)], n_saved: usize) {
        let (mut taken, (first, rest)) = (RegSet::EMPTY, kept.split_at_mut(n_saved.min(kept.len())));
        let present = rest.iter().fold(RegSet::EMPTY, |all, (held, _)| all | RegSet::of(held.reg));
        for group in [first, rest] {
            for (held, allowed) in group.iter_mut() {
                held.reg = if (*allowed - taken).has(held.reg) { held.reg } else { Reg::NONE };
                taken = taken | RegSet::of(held.reg);
            }
            for (held, allowed) in group.iter_mut().filter(|(held, _)| !held.reg.is_some()) {
                let free = *allowed - taken;
                let costly = RegSet::CALLEE_SAVED - self.assigner.allocation.used;
                let choices = [
                    free & RegSet::of(self.assigner.wish(held.variable)),
                    free - present - costly,
                    free - present,
                    free,
                ];
                held.reg = choices.into_iter().find_map(RegSet::first).expect("no more are kept than fit");
                taken.insert(held.reg);
            }
        }
    }

    fn reconcile(&mut self, before: Label, join: Label) {
        let (arriving, wanted) = (self.arriving(before, join), &self.held[self.states[join][0].clone()]);
        let assigner = &mut *self.assigner;
        (assigner.position, assigner.frequency) =
            (assigner.machine.blocks[before].insts.end as u32 - 1, self.plan.frequencies[before]);
        let first_edit = assigner.allocation.edits.len();
        for held in arriving.iter().filter(|held| held.is_dirty) {
            if !wanted.iter().any(|other| other.variable == held.variable && other.is_dirty) {
                assigner.edit(Edit::Spill {
                    variable: held.variable,
                    from: held.reg,
                    is_at_definition: false,
                });
            }
        }
        let transfer = |&Held { variable, reg: to, .. }: &Held| {
            let from =
                arriving.iter().find(|held| held.variable == variable).map_or(Reg::NONE, |held| held.reg);
            Transfer { variable, from, to, bytes: assigner.machine.variable(variable).bytes }
        };
        let transfers: Transfers = wanted.iter().map(transfer).collect();
        sequence(&transfers, |edit| assigner.edit(edit));
        assigner.allocation.ranges[before][1] = first_edit..assigner.allocation.edits.len();
    }
}
