//! The layout of a frame.
//!
//! From the return address down: `rbp` if it is the frame pointer, the saved registers, the canary, the stack
//! objects from large to small, the spill slots from narrow to wide, and the outgoing arguments. Among slots
//! of one width, the one whose first variable has the lower index lies lower.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::allocate::Allocation;
use super::inst::{Anchor, Mem, Slot};
use super::machine::Machine;
use super::reg::{RBP, RBX, RSP, Reg, RegSet};
use crate::Fault;

/// Offsets in a frame must leave room in 32 bits for a displacement.
const MAX_BYTES: u64 = 3 << 29;

/// The registers that address the frame. This is known before allocation.
#[derive(Clone, Copy, Debug)]
pub struct Pointers {
    pub has_frame_pointer: bool,
    /// `rbx` keeps the bottom of a realigned frame while `rsp` moves.
    pub has_base_pointer: bool,
}

impl Pointers {
    pub fn new(machine: &Machine) -> Self {
        let needs = machine.needs;
        let is_overaligned =
            needs.outgoing_align > 16 || machine.objects.iter().any(|object| object.align > 16);
        Self {
            has_frame_pointer: needs.frame_pointer
                || needs.is_dynamic
                || needs.wide_vectors
                || is_overaligned,
            has_base_pointer: needs.is_dynamic && is_overaligned,
        }
    }

    pub fn reserved(self) -> RegSet {
        let reserve = |is_needed, reg| if is_needed { RegSet::of(reg) } else { RegSet::EMPTY };
        reserve(self.has_frame_pointer, RBP) | reserve(self.has_base_pointer, RBX)
    }
}

#[derive(Debug)]
pub struct Frame {
    pub pointers: Pointers,
    /// Without the frame pointer.
    pub saved: RegSet,
    /// What `rsp` goes down by after the pushes, and what it is then rounded down to, if that is over 16.
    pub size: i32,
    pub align: i32,
    is_dynamic: bool,
    outgoing_bytes: i32,
    /// Offsets from the bottom. A slot also has a size.
    objects: Vec<i32>,
    slots: Vec<(Reg, (i32, u8))>,
}

/// Gives each spilled variable the first variable of its slot. Variables of one size share a slot if they are
/// never live together.
fn share_slots(machine: &Machine, allocation: &Allocation) -> Vec<(Reg, Reg)> {
    let mut by_start = allocation.spilled.clone();
    by_start.sort_by_key(|&(variable, [start, _])| (start, variable));
    let mut by_end: [BinaryHeap<Reverse<(u32, Reg)>>; 4] = Default::default();
    let share = |(variable, [start, end]): (Reg, [u32; 2])| {
        let slots = &mut by_end[machine.variable(variable).bytes.ilog2() as usize - 3];
        let is_free = slots.peek().is_some_and(|&Reverse((busy_until, _))| busy_until < start);
        let owner = is_free.then(|| slots.pop()).flatten().map_or(variable, |Reverse((_, owner))| owner);
        slots.push(Reverse((end, owner)));
        (variable, owner)
    };
    by_start.into_iter().map(share).collect()
}

impl Frame {
    pub fn new(machine: &Machine, allocation: &Allocation, pointers: Pointers) -> Result<Self, Fault> {
        let needs = machine.needs;
        let unsupported = |construct: &str| Err(Fault::Unsupported(construct.to_owned(), None));
        if needs.is_dynamic
            && (needs.outgoing_align > 16 || (pointers.has_base_pointer && allocation.used.has(RBX)))
        {
            return unsupported("a dynamic `alloca` beside over-aligned arguments or 16-byte atomics");
        }
        let outgoing_bytes = needs.outgoing_bytes.next_multiple_of(16);
        let (mut end, mut align) = (u64::from(outgoing_bytes), u64::from(needs.outgoing_align).max(8));
        let mut take = |size: u64, alignment: u64| {
            let offset = end.min(MAX_BYTES).next_multiple_of(alignment);
            (end, align) = (offset.saturating_add(size), align.max(alignment));
            offset as i32
        };
        let widest = if needs.is_dynamic && !pointers.has_base_pointer { 16 } else { 64 };
        let mut shared = share_slots(machine, allocation);
        shared.sort_by_key(|&(variable, owner)| (Reverse(machine.variable(owner).bytes), owner, variable));
        let mut slots = Vec::with_capacity(shared.len());
        for users in shared.chunk_by(|a, b| a.1 == b.1) {
            let bytes = machine.variable(users[0].1).bytes;
            let offset = take(bytes.into(), bytes.min(widest).into());
            slots.extend(users.iter().map(|&(variable, _)| (variable, (offset, bytes))));
        }
        slots.sort_unstable();
        let mut order: Vec<usize> = (0..machine.objects.len()).collect();
        order.sort_by_key(|&number| {
            (needs.canary == Some(number as u32), machine.objects[number].size, number)
        });
        let mut objects = vec![0; order.len()];
        order.into_iter().for_each(|number| {
            objects[number] = take(machine.objects[number].size.max(1), machine.objects[number].align)
        });
        if end >= MAX_BYTES {
            return unsupported("a frame of 1.5 GiB or more");
        }
        let saved = (allocation.used & RegSet::CALLEE_SAVED | pointers.reserved())
            - if pointers.has_frame_pointer { RegSet::of(RBP) } else { RegSet::EMPTY };
        let pushed = 8 * (1 + u64::from(pointers.has_frame_pointer) + saved.len() as u64);
        let size = (pushed + end).next_multiple_of(if needs.has_calls || needs.is_dynamic || align > 8 {
            16
        } else {
            8
        }) - pushed;
        let (size, align, outgoing_bytes) = (size as i32, align as i32, outgoing_bytes as i32);
        Ok(Self {
            pointers,
            saved,
            size,
            align,
            is_dynamic: needs.is_dynamic,
            outgoing_bytes,
            objects,
            slots,
        })
    }

    pub fn saved_bytes(&self) -> i32 {
        8 * self.saved.len() as i32
    }

    /// Whether `rsp` is at a fixed distance from the return address within the body.
    pub fn is_rigid(&self) -> bool {
        !self.is_dynamic && self.align <= 16
    }

    /// The offset and size of a variable's slot.
    pub fn slot(&self, variable: Reg) -> (i32, u8) {
        let index =
            self.slots.binary_search_by_key(&variable, |slot| slot.0).expect("a spilled variable has a slot");
        self.slots[index].1
    }

    /// Resolves the addresses of all instructions.
    pub fn resolve_all(&self, machine: &mut Machine) {
        for inst in &mut machine.insts {
            if let Some(rest) = &mut inst.memory
                && let Some((base, offset)) = self.locate(rest.anchor)
            {
                (rest.anchor, rest.displacement) = (Anchor::None, rest.displacement + offset);
                inst[Slot::B] = base;
            }
        }
    }

    pub fn slot_address(&self, variable: Reg) -> Mem {
        let (base, offset) = self.locate(Anchor::Spilled(variable)).expect("a slot is in the frame");
        Mem::at(base).plus(offset)
    }

    /// The register and offset of an anchor in the frame.
    #[inline(always)]
    fn locate(&self, anchor: Anchor) -> Option<(Reg, i32)> {
        let local = |offset: i32| {
            let from_top = offset - self.size - self.saved_bytes();
            let is_shorter =
                self.pointers.has_frame_pointer && self.align <= 16 && (from_top >= -128 || offset >= 128);
            match () {
                _ if self.pointers.has_base_pointer => (RBX, offset),
                _ if self.is_dynamic || is_shorter => (RBP, from_top),
                _ => (RSP, offset),
            }
        };
        Some(match anchor {
            Anchor::Object(number) => local(self.objects[number as usize]),
            Anchor::Spilled(variable) => local(self.slot(variable).0),
            Anchor::Incoming if self.pointers.has_frame_pointer => (RBP, 16),
            Anchor::Incoming => (RSP, self.size + self.saved_bytes() + 8),
            Anchor::AboveOutgoing => (RSP, self.outgoing_bytes),
            _ => return None,
        })
    }
}
