//! Dependences, schedule trees, scheduling, loop generation and a legality checker.
//!
//! A program is a list of [`Statement`]s over integer sets; this crate knows nothing of IR. All formulas
//! share one numbering of variables, which [`vars`] lays out.

mod ast;
mod band;
mod check;
mod dependence;
mod generate;
mod group;
mod linear;
mod print;
mod program;
mod schedule;
mod tree;
pub mod vars;

pub use ast::{Ast, Call, For};
pub use band::find_band;
pub use check::{Illegal, check_schedule};
pub use dependence::{Dependence, DependenceKind, conflicts, dataflow};
pub use generate::generate;
pub use group::{Distance, Group};
pub use print::Names;
pub use program::{Access, AccessKind, Statement, StmtId};
pub use schedule::{schedule, source_order};
pub use tree::{Branch, Extension, Lanes, Loop, Pieces, Row, Step, Tree};

use rhomb_sets::OverBudget;

/// Why no loops could be generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("a loop has no bound")]
    Unbounded,
    #[error("the schedule does not give each instance of {0} a time of its own")]
    Incomplete(StmtId),
}
