//! A symbolic checker of allocations, which shares none of the allocator's reasoning.
//!
//! It runs the allocated code on facts of the form "this place holds the present value of that variable", meets
//! the facts at joins, and requires a fact for every operand that is read. It sees the variables from before
//! they were merged, and slots by their offsets, so it covers coalescing and the sharing of slots too.
//! Debug builds run it on every function.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::liveness::Liveness;
use super::{Allocation, Edit};
use crate::x64::frame::Frame;
use crate::x64::inst::{Anchor, Inst, Slot};
use crate::x64::machine::{Label, Machine};
use crate::x64::op::Op;
use crate::x64::plan::Plan;
use crate::x64::reg::{Reg, RegSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Reg(Reg),
    Slot(i32),
    /// The variable has no value yet, so every place will do.
    Anywhere,
}

#[derive(Clone, Default, PartialEq)]
struct Facts(Vec<(Reg, Place)>);

/// `before` and `after` are the function with variables and with registers.
pub fn check(
    before: &Machine,
    after: &Machine,
    allocation: &Allocation,
    frame: &Frame,
) -> Result<(), String> {
    let plan = Plan::new(before);
    // Liveness only drops facts, and so cannot hide a fault.
    let Some(liveness) = Liveness::new(before, &plan) else { return Ok(()) };
    let mut entries = SecondaryMap::<Label, Option<Facts>>::new();
    let unset = liveness.entering(Machine::ENTRY).iter().map(|live| (live.variable, Place::Anywhere));
    entries[Machine::ENTRY] = Some(Facts(unset.collect()));
    let mut pending = BTreeSet::from([0]);
    while let Some(block) = pending.pop_first().map(|position| plan.flow.order[position]) {
        let mut facts = entries[block].clone().unwrap_or_default();
        let mut edits = allocation.edits_of(block).peekable();
        for index in before.blocks[block].insts.clone() {
            while let Some(&(_, edit)) = edits.next_if(|(position, _)| *position as usize == index) {
                facts.edit(edit, before, frame);
            }
            facts.instruction(before, &before.insts[index], &after.insts[index], frame).map_err(
                |variable| {
                    format!(
                        "{variable:?} is not where {:?} expects it, in {:?}",
                        after.insts[index], before.insts[index]
                    )
                },
            )?;
        }
        facts.0.sort_unstable();
        for edge in before.edges_of(block) {
            let is_live = |fact: &(Reg, Place)| {
                liveness.entering(edge.to).binary_search_by_key(&fact.0, |live| live.variable).is_ok()
            };
            let arriving = Facts(facts.0.iter().copied().filter(is_live).collect());
            let met = entries[edge.to].as_ref().map_or(arriving.clone(), |known| known.meet(&arriving));
            if entries[edge.to].replace(met.clone()) != Some(met) {
                pending.insert(plan.flow.position(edge.to));
            }
        }
    }
    Ok(())
}

impl Facts {
    fn holds(&self, variable: Reg, place: Place) -> bool {
        self.0.contains(&(variable, place)) || self.0.contains(&(variable, Place::Anywhere))
    }

    fn meet(&self, other: &Self) -> Self {
        let both = self
            .0
            .iter()
            .chain(&other.0)
            .copied()
            .filter(|&(variable, place)| self.holds(variable, place) && other.holds(variable, place));
        Self(both.collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn contents(&self, place: Place, bytes: u8, machine: &Machine) -> Vec<Reg> {
        self.0
            .iter()
            .filter(|fact| fact.1 == place && machine.variable(fact.0).bytes <= bytes)
            .map(|fact| fact.0)
            .collect()
    }

    fn fill(&mut self, place: Place, variables: Vec<Reg>) {
        self.0.retain(|fact| fact.1 != place);
        self.0.extend(variables.into_iter().map(|variable| (variable, place)));
    }

    fn edit(&mut self, edit: Edit, machine: &Machine, frame: &Frame) {
        let (from, to, bytes) = match edit {
            Edit::Move { to, from, bytes } => (Place::Reg(from), Place::Reg(to), bytes),
            Edit::Spill { variable, from, .. } => {
                (Place::Reg(from), Place::Slot(frame.slot(variable).0), frame.slot(variable).1)
            }
            Edit::Reload { variable, to } => {
                (Place::Slot(frame.slot(variable).0), Place::Reg(to), frame.slot(variable).1)
            }
            Edit::Swap { a, b, bytes } => {
                let [in_a, in_b] = [a, b].map(|reg| self.contents(Place::Reg(reg), bytes, machine));
                self.fill(Place::Reg(a), in_b);
                return self.fill(Place::Reg(b), in_a);
            }
            Edit::None => return,
        };
        self.fill(to, self.contents(from, bytes, machine));
    }

    /// Fails with a variable that is read where it is not.
    fn instruction(
        &mut self,
        machine: &Machine,
        before: &Inst,
        after: &Inst,
        frame: &Frame,
    ) -> Result<(), Reg> {
        let result = before[Slot::Dst];
        if before.op == Op::Copy && after.op == Op::Nop {
            let places: Vec<Place> =
                self.0.iter().filter(|fact| fact.0 == before[Slot::Tied]).map(|fact| fact.1).collect();
            self.0.retain(|fact| fact.0 != result);
            self.0.extend(places.into_iter().map(|place| (result, place)));
            return Ok(());
        }
        let fixed = &machine.fixed[before.fixed()];
        let plain = Slot::USES.map(|slot| match after.memory.map(|rest| rest.anchor) {
            Some(Anchor::Spilled(variable)) if slot == Slot::B => {
                (before[slot], Place::Slot(frame.slot(variable).0))
            }
            _ => (before[slot], Place::Reg(after[slot])),
        });
        let mut reads = fixed
            .iter()
            .filter(|fixed| !fixed.is_definition)
            .map(|fixed| (fixed.variable, Place::Reg(fixed.reg)))
            .chain(plain);
        // A tied operand may be copied to the result before the others are read.
        let is_early = after[Slot::Tied].is_some()
            && after[Slot::Dst].is_some()
            && !after.is_address_sum()
            && !after.overwritable().has(after[Slot::Dst]);
        let is_lost = |place| is_early && place == Place::Reg(after[Slot::Dst]);
        if let Some((variable, _)) = reads.find(|&(variable, place)| {
            variable.is_variable() && (!self.holds(variable, place) || is_lost(place))
        }) {
            return Err(variable);
        }
        if before.is_call() {
            self.0.retain(|fact| !matches!(fact.1, Place::Reg(reg) if !RegSet::CALLEE_SAVED.has(reg)));
        }
        let writes =
            fixed.iter().filter(|fixed| fixed.is_definition).map(|fixed| (fixed.variable, fixed.reg));
        for (variable, reg) in writes.chain([(result, after[Slot::Dst])]).filter(|(_, reg)| reg.is_some()) {
            self.0.retain(|fact| fact.0 != variable);
            self.fill(Place::Reg(reg), Vec::from_iter(variable.is_variable().then_some(variable)));
        }
        Ok(())
    }
}
