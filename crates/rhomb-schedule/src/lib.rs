//! Dependences, schedule trees, scheduling, loop generation and a legality checker.
//!
//! There are two ways in, and neither knows anything of IR.
//!
//! * Over named sets, as in isl: [`Accesses`] gives dataflow, [`Constraints`] gives a [`Schedule`], and that
//!   gives [`Code`].
//! * For a compiler that plans its own loops: a program is a list of [`Statement`]s, which [`Group`] takes down a
//!   [`Tree`] with strips and lanes, and [`generate`] turns into an [`Ast`].
//!
//! All formulas share one numbering of variables, which [`vars`] lays out.

mod ast;
mod band;
mod check;
mod code;
mod dependence;
mod flow;
mod generate;
mod graph;
mod group;
mod linear;
mod print;
mod program;
mod schedule;
mod scheduler;
mod schedules;
mod tree;
pub mod vars;
mod yaml;

pub use ast::{Ast, Call, For};
pub use band::find_band;
pub use check::{Illegal, check_schedule};
pub use code::{Code, Command, Range, read_map_problem};
pub use dependence::{Dependence, DependenceKind, conflicts, dataflow};
pub use flow::{Accesses, Flow, Order};
pub use generate::generate;
pub use group::{Distance, Group};
pub use print::Names;
pub use program::{Access, AccessKind, Statement, StmtId};
pub use schedule::{schedule, source_order};
pub use scheduler::{Algorithm, Constraints, SchedulerOptions};
pub use schedules::{Band, Node, Schedule, ScheduleError, Violation};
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
