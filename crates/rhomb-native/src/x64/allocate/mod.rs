//! Register allocation.
//!
//! One walk over the blocks keeps a map from registers to variables. When it runs out, the variable whose next
//! use is furthest away leaves its register (Belady's rule, as Braun and Hack extend it to whole functions in
//! "Register Spilling and Live-Range Splitting for SSA-Form Programs", 2009). So a variable may be anywhere at
//! any point, and its life is split wherever that helps. A live variable that is in no register is in its slot.
//!
//! The tiers differ only at the borders of blocks. At `-O0` all registers are empty there, which needs no
//! liveness. At `-O2` the map flows along the edges, each loop chooses what it keeps in registers, and moves
//! on the edges into a join make the maps agree.

mod assign;
mod borders;
mod check;
mod coalesce;
mod liveness;
mod moves;
mod scan;

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use self::assign::Assigner;
pub use self::check::check;
use self::liveness::Liveness;
use self::scan::Scan;
use super::machine::{Label, Machine};
use super::plan::Plan;
use super::reg::{Reg, RegSet};

/// What the allocator adds between instructions. None of it changes the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Move {
        to: Reg,
        from: Reg,
        bytes: u8,
    },
    Swap {
        a: Reg,
        b: Reg,
        bytes: u8,
    },
    /// A variable is stored either after each of its definitions or whenever it leaves a register, whichever
    /// runs less often. Both kinds are noted, and the stores of the other kind become `None`.
    Spill {
        variable: Reg,
        from: Reg,
        is_at_definition: bool,
    },
    Reload {
        variable: Reg,
        to: Reg,
    },
    None,
}

/// The instructions themselves are rewritten in place.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// Each with the position of the instruction that it precedes.
    edits: Vec<(u32, Edit)>,
    /// The edits within each block, and then those on the edge that leaves it.
    ranges: SecondaryMap<Label, [Range<usize>; 2]>,
    /// The variables that need slots, each with the first and last position at which it may be live.
    pub spilled: Vec<(Reg, [u32; 2])>,
    pub used: RegSet,
}

impl Allocation {
    /// In the order in which they run.
    pub fn edits_of(&self, block: Label) -> impl Iterator<Item = &(u32, Edit)> {
        let [within, leaving] = self.ranges[block].clone();
        self.edits[within].iter().chain(&self.edits[leaving]).filter(|(_, edit)| *edit != Edit::None)
    }
}

/// Buffers that one thread keeps from function to function.
#[derive(Default)]
pub struct Buffers(Scan);

/// Replaces the variables in `machine` by registers among `available`. A `plan` selects `-O2`.
pub fn allocate(
    machine: &mut Machine,
    plan: Option<&Plan>,
    available: RegSet,
    buffers: &mut Buffers,
) -> Allocation {
    // After a second return, nothing is known about registers, and no slot may have been reused.
    let plan = plan.filter(|_| !machine.needs.returns_twice);
    let liveness = plan.and_then(|plan| {
        coalesce::coalesce(machine, plan, &Liveness::new(machine, plan)?);
        Some(Liveness::new(machine, plan)?.with_distances(machine, plan))
    });
    let global = plan.zip(liveness.as_ref());
    buffers.0.run(machine, global);
    let mut assigner = Assigner::new(machine, &mut buffers.0, available);
    match global {
        Some((plan, liveness)) => borders::assign_across_blocks(&mut assigner, plan, liveness),
        None => assigner.assign_within_blocks(),
    }
    assigner.finish()
}
