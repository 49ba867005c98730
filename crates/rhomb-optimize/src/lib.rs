//! From a model to a plan: loops, tiles, packed operands and register blocks.
//!
//! Every choice follows from dependences and access functions. No kernel is recognised by name, and no
//! operation on data is changed or reordered. This crate emits no IR.

mod normalize;
mod plan;
mod planner;
mod profit;
mod storage;
mod traits;

use itertools::Itertools;
use rhomb_schedule::{Group, Illegal, StmtId, check_schedule, conflicts, dataflow, generate, schedule};
use rhomb_scop::{Scop, Statement};
use rhomb_sets::{Budget, OverBudget, Polyhedron};
use rhomb_target::Target;

pub use plan::{Dimension, Layout, Plan, PlanStatement, SizeTest, Technique};

/// The side of the tiles that a nest gets when it is transformed without a gain in sight.
const PLAIN_TILE: i64 = 32;

/// Why a modelled nest keeps its code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Kept {
    #[error("no transformation is expected to make it faster")]
    NoGain,
    #[error("planning it takes more than the work budget")]
    OverBudget,
    #[error("its new loops cannot be written down: {0}")]
    NoLoops(rhomb_schedule::Error),
    /// This is a bug in the planner.
    #[error("its plan failed the legality check: {0}")]
    Illegal(Illegal),
}

impl From<OverBudget> for Kept {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

/// Plans `scop` for `target`. With `all`, a nest is transformed whether or not that pays, at any size.
pub fn optimize(scop: &Scop, target: &Target, all: bool, budget: &Budget) -> Result<Plan, Kept> {
    let (mut arrays, mut statements) = (scop.arrays.clone(), scop.statements.clone());
    normalize::privatize(&mut arrays, &mut statements, budget)?;
    normalize::accumulate_in_place(&arrays, &mut statements, budget)?;
    let program = Statement::program(&statements);
    let dependences = dataflow(&program, &conflicts(&program, budget)?, budget)?;
    let group = Group::new(&program, &dependences);
    let vectorized = profit::vectorized_by_llvm(&arrays, &statements, &group, budget)?;
    let mut planner = planner::Planner::new(target, arrays, &statements, &vectorized, budget);
    let mut tree = planner.plan(&group)?;
    let mut draft = planner.finish();
    let size_test = profit::size_test(&statements, &draft.gains, budget)?;
    if size_test.is_none() {
        if !all {
            return Err(Kept::NoGain);
        }
        tree = schedule(&group, Some(PLAIN_TILE), budget)?;
        draft.gains.clear();
    }
    check_schedule(&program, &tree, budget).map_err(|illegal| match illegal {
        Illegal::OverBudget(_) => Kept::OverBudget,
        _ => Kept::Illegal(illegal),
    })?;
    let layouts = storage::allocate(&mut draft, &statements, &tree, budget)?;
    let depth = |id: StmtId| draft.statements[id.0].depth;
    let ast =
        generate(group.pieces(), &tree, &Polyhedron::universe(), &depth, budget).map_err(
            |error| match error {
                rhomb_schedule::Error::OverBudget(_) => Kept::OverBudget,
                _ => Kept::NoLoops(error),
            },
        )?;
    let techniques = draft.gains.iter().map(|gain| gain.technique).sorted().dedup().collect();
    Ok(Plan {
        statements: draft.statements,
        layouts,
        tree,
        ast,
        size_test: size_test.filter(|_| !all),
        techniques,
    })
}
