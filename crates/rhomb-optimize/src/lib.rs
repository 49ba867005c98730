//! From a model to a plan: loops, tiles, packed operands and register blocks.
//!
//! Every choice follows from dependences and access functions. No kernel is recognised by name, and
//! operations on data are regrouped only where that is exact or their flags allow it. This crate emits no IR.

mod imported;
mod normalize;
mod plan;
mod planner;
mod profit;
mod reduction;
mod storage;
mod threads;
mod traits;

use itertools::Itertools;
use rhomb_schedule::{
    Group, Illegal, StmtId, Tree, check_schedule, conflicts, dataflow, generate, schedule, source_order,
};
use rhomb_scop::{Scop, Statement};
use rhomb_sets::{Aff, Budget, OverBudget, Polyhedron};
use rhomb_target::Target;

pub use plan::{Dimension, Layout, MAX_INTERLEAVE, Plan, PlanStatement, SizeTest, Technique};

use crate::planner::{Draft, Planner};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Transform a nest whether or not that pays, and at any size.
    pub all: bool,
    /// Share loops among threads.
    pub parallel: bool,
    /// If not empty, the nest is only scheduled in bands, and each band tiled by these sizes.
    pub tile_sizes: &'a [i64],
}

/// The side of the tiles that a nest gets when it is transformed with no gain in sight.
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
    /// For a schedule that was not imported, this is a bug in the planner.
    #[error(transparent)]
    Illegal(Illegal),
}

impl From<OverBudget> for Kept {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

/// Plans `scop` for `target`.
pub fn optimize(scop: &Scop, target: &Target, options: Options, budget: &Budget) -> Result<Plan, Kept> {
    let (mut arrays, mut statements) = (scop.arrays.clone(), scop.statements.clone());
    statements.iter_mut().for_each(|statement| normalize::merge_stores(&mut statement.body));
    normalize::count_by_target(&mut statements);
    normalize::collapse(&mut arrays, &mut statements);
    normalize::privatize(&mut arrays, &mut statements, budget)?;
    normalize::accumulate_in_place(&arrays, &mut statements, budget)?;
    normalize::reduce_first(&mut statements, budget)?;
    let mut vectorized = profit::vectorized_by_llvm(&arrays, &statements, budget)?;
    if normalize::split_reductions(
        &mut arrays,
        &mut statements,
        |index| options.parallel || !vectorized[index],
        budget,
    )? {
        vectorized = profit::vectorized_by_llvm(&arrays, &statements, budget)?;
    }
    let program = Statement::program(&statements);
    let group = Group::new(&program, &dataflow(&program, &conflicts(&program, budget)?, budget)?);
    let mut planner =
        Planner::new(target, arrays.clone(), &statements, &vectorized, options.parallel, budget);
    let mut tree = planner.plan(&group)?;
    let mut draft = planner.finish();
    let mut size_test = profit::size_test(scop, &statements, &draft.gains, budget)?;
    if !options.tile_sizes.is_empty() || (options.all && draft.gains.is_empty()) {
        let sizes = if options.tile_sizes.is_empty() { &[PLAIN_TILE] } else { options.tile_sizes };
        (tree, draft) = (schedule(&group, sizes, budget)?, Draft::new(target, arrays, &statements));
    }
    let mut thread_test = None;
    if options.parallel {
        let gains = profit::thread_gains(&statements);
        let test = profit::size_test(scop, &statements, &gains, budget)?
            .filter(|_| !options.all)
            .or(options.all.then(|| SizeTest { lengths: Vec::new(), volume: 1 }));
        if test.is_some() && threads::share(&mut tree, &group, &statements, budget)? {
            draft.gains.extend(gains);
            size_test = size_test.or(test.clone());
            thread_test = test;
        }
    }
    if size_test.is_none() && !options.all {
        return Err(Kept::NoGain);
    }
    let plan = with_inspections(scop, realize(scop, &statements, draft, tree, budget)?, budget)?;
    if !options.all && profit::has_vast_temporary(&plan) {
        return Err(Kept::NoGain);
    }
    Ok(Plan { size_test: size_test.filter(|_| !options.all), thread_test, ..plan })
}

/// Plans `scop` in the order of `times`, which has a vector for each statement.
pub fn import(scop: &Scop, target: &Target, times: &[Vec<Aff>], budget: &Budget) -> Result<Plan, Kept> {
    let tree = imported::tree(&Group::new(&Statement::program(&scop.statements), &[]), times, 0, budget)?;
    with_inspections(
        scop,
        realize(
            scop,
            &scop.statements,
            Draft::new(target, scop.arrays.clone(), &scop.statements),
            tree,
            budget,
        )?,
        budget,
    )
}

fn with_inspections(scop: &Scop, mut plan: Plan, budget: &Budget) -> Result<Plan, Kept> {
    for inspection in &scop.assumptions.inspections {
        let statements = std::slice::from_ref(&inspection.statement);
        let tree = source_order(&Group::new(&Statement::program(statements), &[]), budget)?;
        plan.inspections.push(realize(
            scop,
            statements,
            Draft::new(&plan.target, scop.arrays.clone(), statements),
            tree,
            budget,
        )?);
    }
    Ok(plan)
}

/// Checks a tree, and gives it storage and loops.
fn realize(
    scop: &Scop,
    statements: &[Statement],
    mut draft: Draft,
    tree: Tree,
    budget: &Budget,
) -> Result<Plan, Kept> {
    let program = Statement::program(statements);
    check_schedule(&program, &tree, budget).map_err(|illegal| match illegal {
        Illegal::OverBudget(_) => Kept::OverBudget,
        _ => Kept::Illegal(illegal),
    })?;
    let layouts = storage::allocate(&mut draft, scop, statements, &tree, budget)?;
    let depth = |id: StmtId| draft.statements[id.0].iterators.len();
    let ast = generate(Group::new(&program, &[]).pieces(), &tree, &Polyhedron::universe(), &depth, budget)
        .map_err(|error| match error {
            rhomb_schedule::Error::OverBudget(_) => Kept::OverBudget,
            _ => Kept::NoLoops(error),
        })?;
    let techniques = draft.gains.iter().map(|gain| gain.technique).sorted().dedup().collect();
    Ok(Plan {
        statements: draft.statements,
        layouts,
        tree,
        ast,
        target: draft.target,
        size_test: None,
        thread_test: None,
        techniques,
        inspections: Vec::new(),
    })
}
