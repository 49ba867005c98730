//! Analyses of LLVM IR, and the passes that bring a function into the form that they expect.
//!
//! An analysis borrows a function and returns its own tables. Nothing here knows about integer sets.

mod address;
mod calls;
mod canonical;
mod cycles;
mod edit;
mod evolution;
pub mod gpu;
mod loops;
mod passes;
mod summary;
pub mod uniformity;

pub use address::{Offset, gep_offset};
pub use calls::{BlockOperation, CallKind, Errno, classify_call};
pub use canonical::Canonicalizer;
pub use cycles::{Cycle, CycleId, Cycles};
pub use edit::{demote, split_block, split_predecessors};
pub use evolution::Recurrence;
pub use loops::{Loop, LoopId, Loops, is_dead_end};
pub use passes::{promote, remove_dead_code};
