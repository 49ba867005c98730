//! The walk forward through a block, which gives each operand its register.

use super::moves::{Transfer, Transfers, sequence};
use super::scan::{Life, NEVER, Scan};
use super::{Allocation, Edit};
use crate::x64::inst::{Anchor, Mem, Slot};
use crate::x64::machine::{Label, Machine};
use crate::x64::op::Op;
use crate::x64::reg::{Class, Reg, RegSet};

/// A register that the callee saves costs a push and a pop. A variable must cross calls this often to earn one.
const WORTH_SAVING: f32 = 0.6;
/// A variable in its slot is read there, unless it is used again within this many instructions.
const SOON: u32 = 12;

pub(super) struct Assigner<'a> {
    pub machine: &'a mut Machine,
    pub scan: &'a mut Scan,
    pub allocation: Allocation,
    pub available: RegSet,
    pub holders: [Reg; 64],
    pub occupied: RegSet,
    /// The registers whose variables' slots are out of date.
    pub dirty: RegSet,
    /// The registers in which the innermost loop carries variables. Others avoid them.
    pub homes: RegSet,
    pub frequency: f32,
    pub position: u32,
    /// Whether every variable that passes between blocks is stored when it is defined.
    is_local: bool,
}

impl<'a> Assigner<'a> {
    pub fn new(machine: &'a mut Machine, scan: &'a mut Scan, available: RegSet) -> Self {
        let (empty, allocation) = (RegSet::EMPTY, Allocation::default());
        Self {
            machine,
            scan,
            allocation,
            available,
            holders: [Reg::NONE; 64],
            occupied: empty,
            dirty: empty,
            homes: empty,
            frequency: 1.0,
            position: 0,
            is_local: false,
        }
    }

    pub fn assign_within_blocks(&mut self) {
        self.is_local = true;
        self.allocation.ranges.resize(self.machine.blocks.len());
        self.machine.blocks.keys().for_each(|block| self.block(block));
    }

    pub fn finish(mut self) -> Allocation {
        for (_, edit) in &mut self.allocation.edits {
            if let Edit::Spill { variable, is_at_definition, .. } = *edit {
                let life = &self.scan.lives[variable.index()];
                let prefers_definitions =
                    life.is_global && (self.is_local || life.store_costs[1] < life.store_costs[0]);
                if !life.has_slot || is_at_definition != prefers_definitions {
                    *edit = Edit::None;
                }
            }
        }
        let is_shared = !self.machine.needs.returns_twice;
        let spilled = self.scan.lives.iter().enumerate().filter(|(_, life)| life.has_slot);
        self.allocation.spilled = spilled
            .map(|(index, life)| (Reg::new(index), if is_shared { life.span } else { [0, NEVER] }))
            .collect();
        self.allocation
    }

    #[inline(always)]
    pub fn life(&mut self, variable: Reg) -> &mut Life {
        &mut self.scan.lives[variable.index()]
    }

    fn class(&self, variable: Reg) -> RegSet {
        RegSet::of_class(self.machine.variable(variable).class) & self.available
    }

    pub fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Spill { variable, is_at_definition, .. } => {
                self.life(variable).store_costs[usize::from(is_at_definition)] += self.frequency
            }
            Edit::Reload { variable, .. } => self.life(variable).has_slot = true,
            _ => {}
        }
        self.allocation.edits.push((self.position, edit));
    }

    #[inline(always)]
    pub fn occupy(&mut self, reg: Reg, variable: Reg, is_dirty: bool) {
        (self.holders[reg.index()], self.life(variable).location) = (variable, reg);
        self.occupied.insert(reg);
        self.allocation.used.insert(reg);
        self.dirty = if is_dirty { self.dirty | RegSet::of(reg) } else { self.dirty - RegSet::of(reg) };
    }

    #[inline(always)]
    pub fn release(&mut self, reg: Reg) {
        self.life(self.holders[reg.index()]).location = Reg::NONE;
        self.occupied.remove(reg);
    }

    fn evict(&mut self, reg: Reg) {
        if self.dirty.has(reg) {
            self.edit(Edit::Spill {
                variable: self.holders[reg.index()],
                from: reg,
                is_at_definition: false,
            });
        }
        self.release(reg);
    }

    #[inline(always)]
    fn release_if_dead(&mut self, variable: Reg) {
        let Life { next, location, .. } = *self.life(variable);
        if next == NEVER && location.is_some() {
            self.release(location);
        }
    }

    /// The register in which a variable would save a move.
    pub fn wish(&self, mut variable: Reg) -> Reg {
        for _ in 0..4 {
            let life = &self.scan.lives[variable.index()];
            variable = if life.home.is_some() { life.home } else { life.hint };
            if !variable.is_variable() {
                return variable;
            }
        }
        Reg::NONE
    }

    /// Of `free`, a register that survives calls, if it is worth its cost to a variable that crosses so many.
    fn saved_register(&self, free: RegSet, crossings: f32) -> Option<Reg> {
        let saved = free & RegSet::CALLEE_SAVED;
        let cheap = if crossings >= WORTH_SAVING { saved } else { saved & self.allocation.used };
        (cheap - self.homes).first().or(cheap.first())
    }

    /// Frees a register for `variable` outside of `forbidden`.
    #[inline]
    fn choose(&mut self, variable: Reg, forbidden: RegSet) -> Reg {
        let (allowed, wish) = (self.class(variable) - forbidden, self.wish(variable));
        let (free, life) = (allowed - self.occupied, &self.scan.lives[variable.index()]);
        let crosses = life.crossings * 4.0 > self.frequency;
        if free.has(wish) && (!crosses || wish == life.home || RegSet::CALLEE_SAVED.has(wish)) {
            return wish;
        }
        let saved = if crosses { self.saved_register(free, life.crossings) } else { None };
        let costly = RegSet::CALLEE_SAVED - self.allocation.used;
        let plain =
            || (free - RegSet::CALLEE_SAVED - self.homes).first().or((free - costly - self.homes).first());
        let rest = || {
            (free - self.homes)
                .first()
                .filter(|_| self.frequency > 1.0)
                .or((free - costly).first())
                .or(free.first())
        };
        saved.or(free.has(wish).then_some(wish)).or_else(plain).or_else(rest).unwrap_or_else(|| {
            let distance =
                |reg: &Reg| (self.scan.lives[self.holders[reg.index()].index()].next, !self.dirty.has(*reg));
            let victim = allowed.iter().max_by_key(distance).expect("an instruction needs few registers");
            self.evict(victim);
            victim
        })
    }

    pub fn block(&mut self, block: Label) {
        let first_edit = self.allocation.edits.len();
        for index in self.machine.blocks[block].insts.clone() {
            self.position = index as u32;
            let inst = &self.machine.insts[index];
            if inst.n_fixed > 0 || inst.is_call() {
                self.fixed_instruction(index);
            } else {
                let blocked = self.read_operands(index, RegSet::EMPTY);
                self.write_result(index, blocked);
            }
        }
        self.allocation.ranges[block][0] = first_edit..self.allocation.edits.len();
    }

    /// Brings the plain operands into registers outside of `taken`, and returns the registers that they are in.
    #[inline(always)]
    fn read_operands(&mut self, index: usize, taken: RegSet) -> RegSet {
        let variables = self.machine.insts[index].regs;
        let (mut read, mut is_missing) = (RegSet::EMPTY, false);
        for &variable in &variables[1..] {
            let location = self.life(variable).location;
            read = read | RegSet::of(location);
            is_missing |= variable.is_variable() & !location.is_some();
        }
        if is_missing {
            read = (self.reload_operands(index, read | taken) - taken) | read;
        }
        let variables = self.machine.insts[index].regs;
        for slot in Slot::USES.into_iter().filter(|&slot| variables[slot as usize].is_variable()) {
            let next = self.scan.next_uses[index][slot as usize];
            let life = self.life(variables[slot as usize]);
            life.next = next;
            self.machine.insts[index][slot] = self.life(variables[slot as usize]).location;
        }
        for reg in read.iter() {
            self.release_if_dead(self.holders[reg.index()]);
        }
        read
    }

    fn reload_operands(&mut self, index: usize, mut locked: RegSet) -> RegSet {
        let inst = self.machine.insts[index];
        for slot in Slot::USES {
            let variable = inst[slot];
            if !variable.is_variable() || self.life(variable).location.is_some() {
                continue;
            }
            let is_wanted = self.scan.next_uses[index][slot as usize] < self.position + SOON
                && !(self.class(variable) - self.occupied).is_empty();
            let is_foldable =
                || inst.foldable_bytes().is_some_and(|bytes| bytes <= self.machine.variable(variable).bytes);
            if slot == Slot::B && !is_wanted && inst[Slot::Mask] != variable && is_foldable() {
                self.life(variable).has_slot = true;
                self.machine.insts[index] = inst.mem(Mem::anchored(Anchor::Spilled(variable)));
                continue;
            }
            let to = self.choose(variable, locked);
            self.edit(Edit::Reload { variable, to });
            self.occupy(to, variable, false);
            locked.insert(to);
        }
        locked
    }

    /// `blocked` holds the registers that the instruction reads, or has fixed.
    #[inline(always)]
    fn write_result(&mut self, index: usize, blocked: RegSet) {
        let inst = &self.machine.insts[index];
        let result = inst[Slot::Dst];
        if !result.is_variable() {
            return;
        }
        let reg = if inst[Slot::Tied].is_some() {
            self.choose_for_tied(index, blocked)
        } else {
            self.choose(result, RegSet::EMPTY)
        };
        self.machine.insts[index][Slot::Dst] = reg;
        self.define(result, reg, self.scan.next_uses[index][Slot::Dst as usize]);
    }

    /// The result goes where an operand dies, if the instruction may overwrite that. Otherwise the tied operand
    /// is copied first, to a register that holds no other.
    fn choose_for_tied(&mut self, index: usize, blocked: RegSet) -> Reg {
        let inst = &self.machine.insts[index];
        let (result, op) = (inst[Slot::Dst], inst.op);
        let pinned = self.machine.fixed[inst.fixed()]
            .iter()
            .fold(RegSet::EMPTY, |all, fixed| all | RegSet::of(fixed.reg));
        let (overwritable, is_free_form) =
            (inst.overwritable() - pinned, op == Op::Copy || inst.is_address_sum());
        let (first, wish) = (inst[Slot::Tied], self.wish(result));
        if op == Op::Copy {
            self.machine.insts[index].size = self
                .machine
                .variable(result)
                .bytes
                .min(self.machine.variable(self.holders[first.index()]).bytes);
        }
        let dying = overwritable - self.occupied;
        let is_elsewhere_better = is_free_form && {
            let life = self.scan.lives[result.index()];
            let wants_saved =
                life.crossings * 4.0 > self.frequency && (dying & RegSet::CALLEE_SAVED).is_empty();
            (self.class(result) - self.occupied).has(wish) && (wish == life.home || op == Op::Add)
                || (wants_saved && op == Op::Add)
        };
        match [wish, first].into_iter().chain(dying.first()).find(|&reg| dying.has(reg)) {
            Some(reg) if !is_elsewhere_better => reg,
            _ => self.choose(result, if is_free_form { RegSet::EMPTY } else { blocked - overwritable }),
        }
    }

    #[inline(always)]
    fn define(&mut self, variable: Reg, reg: Reg, next: u32) {
        self.life(variable).next = next;
        let is_global = self.life(variable).is_global;
        self.occupy(reg, variable, !(is_global && self.is_local));
        if is_global && (self.is_local || next != NEVER) {
            self.position += 1;
            self.edit(Edit::Spill { variable, from: reg, is_at_definition: true });
            self.position -= 1;
        }
        if next == NEVER {
            self.release(reg);
        }
    }

    fn fixed_instruction(&mut self, index: usize) {
        let inst = self.machine.insts[index];
        let mut destroyed = if inst.is_call() { RegSet::ALL - RegSet::CALLEE_SAVED } else { RegSet::EMPTY };
        let (mut transfers, mut filled, mut sources, mut in_place) =
            (Transfers::new(), RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for at in inst.fixed() {
            let fixed = self.machine.fixed[at];
            if fixed.is_definition {
                destroyed.insert(fixed.reg);
                continue;
            }
            let (variable, to, from) = (fixed.variable, fixed.reg, self.life(fixed.variable).location);
            self.life(variable).next = self.scan.fixed_next_uses[at];
            transfers.push(Transfer { variable, from, to, bytes: self.machine.variable(variable).bytes });
            (filled, sources) = (filled | RegSet::of(to), sources | RegSet::of(from));
            in_place = in_place | RegSet::of(from) & RegSet::of(to);
        }
        let taken = filled | destroyed;
        self.allocation.used = self.allocation.used | filled;
        // What is in the way leaves, the soonest needed first. Its old register still serves as a source.
        let mut leaving: smallvec::SmallVec<[Reg; 16]> =
            (self.occupied & (taken - (in_place - destroyed))).iter().collect();
        leaving.sort_by_key(|reg| (self.scan.lives[self.holders[reg.index()].index()].next, *reg));
        for reg in leaving {
            let variable = self.holders[reg.index()];
            if self.life(variable).next == NEVER && !inst.regs[1..].contains(&variable) {
                self.release(reg);
            } else {
                self.step_aside(reg, taken, sources, inst.is_call());
            }
        }
        sequence(&transfers, |edit| self.edit(edit));
        let read = self.read_operands(index, taken);
        transfers.iter().for_each(|transfer| self.release_if_dead(transfer.variable));
        self.write_result(index, read | taken);
        for at in inst.fixed() {
            let fixed = self.machine.fixed[at];
            if fixed.is_definition && fixed.variable.is_variable() {
                self.define(fixed.variable, fixed.reg, self.scan.fixed_next_uses[at]);
            }
        }
    }

    /// Moves the variable in `from` to a register outside of `taken`, or else to its slot.
    fn step_aside(&mut self, from: Reg, taken: RegSet, sources: RegSet, is_call: bool) {
        let variable = self.holders[from.index()];
        let (allowed, life) = (self.class(variable) - taken, *self.life(variable));
        let free = allowed - self.occupied;
        let to = match free.has(life.home) {
            true => Some(life.home),
            false if is_call => self.saved_register(free, life.crossings),
            false => (!free.is_empty()).then(|| self.choose(variable, taken)),
        };
        // A variable that is used far less gives way, if this one has more calls to cross.
        let to = to.or_else(|| {
            let weight = |reg: Reg| self.scan.lives[self.holders[reg.index()].index()].weight;
            let lightest = ((allowed - sources) & self.occupied)
                .iter()
                .min_by(|&a, &b| weight(a).total_cmp(&weight(b)))?;
            let is_better = from.class() == Class::General
                && 2.0 * weight(lightest) < life.weight
                && (!is_call || life.crossings > 1.5 * self.frequency);
            is_better.then(|| self.evict(lightest)).map(|()| lightest)
        });
        let Some(to) = to else { return self.evict(from) };
        self.edit(Edit::Move { to, from, bytes: self.machine.variable(variable).bytes });
        self.release(from);
        self.occupy(to, variable, self.dirty.has(from));
    }
}
