//! Merges an instruction into its only user in the same block: a load into an operand, an operation into a
//! store back to where its operand came from, and shifts and additions into `lea`.

use rhomb_target::{VectorLevel, X86Features};

use super::Counts;
use crate::x64::inst::{Inst, Marks, Mem, Slot};
use crate::x64::machine::Machine;
use crate::x64::op::{Op, Traits};
use crate::x64::plan::Plan;
use crate::x64::reg::Reg;

pub(super) fn fold(machine: &mut Machine, plan: &Plan, counts: &Counts, features: X86Features) {
    let mut folder = Folder {
        definitions: vec![0; machine.variables.len()],
        insts: &mut machine.insts,
        counts,
        features,
        block_start: 0,
        unchanged_from: 0,
    };
    // Updates of memory come first, or their loads would be gone.
    for step in [Folder::update_in_memory, Folder::fold_operand] {
        for &block in &plan.flow.order {
            let range = machine.blocks[block].insts.clone();
            (folder.block_start, folder.unchanged_from) = (range.start, range.start);
            for index in range {
                if let Some((inst, absorbed)) = step(&folder, folder.insts[index]) {
                    folder.insts[index] = inst;
                    absorbed.into_iter().for_each(|absorbed| folder.insts[absorbed] = Inst::of(Op::Nop));
                }
                folder.definitions[folder.insts[index][Slot::Dst].index()] = index;
                if folder.insts[index].is_barrier() {
                    folder.unchanged_from = index + 1;
                }
            }
        }
    }
}

struct Folder<'a> {
    insts: &'a mut [Inst],
    counts: &'a Counts,
    features: X86Features,
    /// The position of each variable's last definition so far.
    definitions: Vec<usize>,
    block_start: usize,
    /// Nothing has written to memory from this position on.
    unchanged_from: usize,
}

/// The new instruction, and the positions of those that it has absorbed.
type Folded = Option<(Inst, [usize; 2])>;

impl Folder<'_> {
    /// The definition of `variable`, if it can move down to its only use.
    fn private(&self, variable: Reg) -> Option<(usize, &Inst)> {
        let index = self.definitions[variable.index()];
        let inst = &self.insts[index];
        let is_private =
            variable.is_variable() && self.counts.uses[variable.index()] == 1 && inst[Slot::Dst] == variable;
        let is_movable = index >= self.block_start
            && inst.is_removable()
            && inst.regs.iter().all(|&reg| self.counts.is_steady(reg));
        (is_private && is_movable).then_some((index, inst))
    }

    /// The same, if it reads memory that has not changed since.
    fn private_read(&self, variable: Reg) -> Option<(usize, &Inst, Mem)> {
        let (index, inst) = self.private(variable)?;
        (index >= self.unchanged_from || inst.has(Marks::CONSTANT)).then_some((index, inst, inst.address()?))
    }

    fn private_load(&self, variable: Reg, bytes: u8) -> Option<(usize, &Inst, Mem)> {
        use Op::*;
        self.private_read(variable).filter(|(_, load, _)| {
            let is_plain =
                matches!(load.op, Mov | MovzxByte | MovzxWord | Movss | Movsd | Movd | Movq | Movups)
                    && !load[Slot::Mask].is_some();
            is_plain
                && bytes <= load.memory_bytes()
                && (bytes < 16 || self.features.level >= VectorLevel::Avx || load.has(Marks::ALIGNED))
        })
    }

    fn update_in_memory(&self, store: Inst) -> Folded {
        let mem = store.address().filter(|_| store.op == Op::Mov && store.marks.is_empty())?;
        let (at, update) = self.private(store[Slot::A])?;
        if !matches!(update.op, Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor) || update.size < store.size {
            return None;
        }
        let (first, second) = (update[Slot::Tied], update[Slot::B]);
        let orders = [Some((first, second)), update.op.is(Traits::COMMUTES).then_some((second, first))];
        orders.into_iter().flatten().find_map(|(old, operand)| {
            let (load, ..) = self.private_load(old, store.size).filter(|found| found.2 == mem)?;
            let inst = Inst { op: update.op, ..store }.a(operand);
            let unused = 64 - 8 * store.size.min(4);
            Some((
                if operand.is_some() { inst } else { inst.imm(update.immediate << unused >> unused) },
                [load, at],
            ))
        })
    }

    fn fold_operand(&self, inst: Inst) -> Folded {
        let other =
            if inst[Slot::Tied].is_some() && !inst.op.is(Traits::FUSED) { Slot::Tied } else { Slot::A };
        let swapped = inst.with(other, inst[Slot::B]).b(inst[other]);
        let swapped = match inst.op {
            _ if !inst[other].is_some() || !inst[Slot::B].is_some() || inst.memory.is_some() => None,
            Op::Cmp => Some(swapped.marked(Marks::REVERSED)),
            op => (op == Op::Test || op.is(Traits::COMMUTES | Traits::FUSED)).then_some(swapped),
        };
        let orders = || [Some(inst), swapped].into_iter().flatten();
        orders()
            .find_map(|inst| self.fold_load(inst))
            .or_else(|| orders().find_map(|inst| self.fold_into_address(inst)))
    }

    fn fold_load(&self, inst: Inst) -> Folded {
        let bytes = inst.foldable_bytes()?;
        if let Some((index, _, mem)) = self.private_load(inst[Slot::B], bytes) {
            return Some((inst.mem(mem), [index; 2]));
        }
        let (index, load, mem) =
            self.private_read(inst[Slot::B]).filter(|_| self.features.level == VectorLevel::Avx512)?;
        let fits = matches!(
            (load.op, inst.op.broadcast_bytes()),
            (Op::Broadcastss, Some(4)) | (Op::Pbroadcastq, Some(8))
        );
        fits.then(|| (inst.mem(mem).marked(Marks::BROADCAST), [index; 2]))
    }

    fn fold_into_address(&self, inst: Inst) -> Folded {
        if inst.op != Op::Add || inst.memory.is_some() || inst.has(Marks::SETS_FLAGS) {
            return None;
        }
        let (index, inner) = self
            .private(inst[Slot::Tied])
            .filter(|(_, inner)| inner.size >= inst.size && inner.memory.is_none())?;
        let (own, operand) = (inner[Slot::Tied], inst[Slot::B]);
        let mem = match (inner.op, operand.is_some(), inner[Slot::B].is_some()) {
            (Op::Shl, true, _) if (1..=3).contains(&inner.immediate) => {
                Mem::at(operand).indexed(own, 1 << inner.immediate)
            }
            (Op::Add, false, true) => Mem::at(own).indexed(inner[Slot::B], 1).plus(inst.immediate as i32),
            (Op::Add, true, false) => Mem::at(own).indexed(operand, 1).plus(inner.immediate as i32),
            _ => return None,
        };
        Some((
            Inst { location: inst.location, ..Inst::new(Op::Lea, inst.size).dst(inst[Slot::Dst]).mem(mem) },
            [index; 2],
        ))
    }
}
