//! Whether a plan beats what LLVM makes of the source, and from which size on.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rhomb_schedule::{DependenceKind, Distance, Group, Loop, Step, StmtId, conflicts, vars};
use rhomb_scop::{Body, Extent, Operation, Scop, Statement};
use rhomb_sets::{Aff, Budget, OverBudget};

use crate::reduction::folds;
use crate::traits::{self, Arrays, Motion};
use crate::{Dimension, Layout, Plan, SizeTest, Technique};

/// LLVM unrolls inner loops with up to about this many iterations in all, and then vectorises the next one.
const UNROLLED_ITERATIONS: i64 = 32;

/// The fewest instances that repay starting threads, and checking row pointers.
const THREADS_VOLUME: i64 = 500_000;
const ROWS_VOLUME: i64 = 100_000;
/// How many rounds a loop that depends on data is expected to run.
const TYPICAL_ROUNDS: i64 = 20;

/// A technique that was applied to a statement, and the sizes that it needs to pay.
#[derive(Clone, Debug)]
pub(crate) struct Gain {
    pub stmt: StmtId,
    pub technique: Technique,
    /// Iterators, each with the least number of values that it must take.
    pub lengths: Vec<(usize, i64)>,
    /// The least product of the lengths of the iterators from the given one inwards.
    pub volume: (usize, i64),
}

/// Whether a body works hard on some data only. LLVM would run that work for all.
fn is_guarded_update(body: &Body) -> bool {
    body.nodes.iter().any(|node| node.guard.is_some() && node.operation().is_some_and(Operation::is_slow))
}

/// For each statement, whether LLVM will vectorise its innermost loop well: all accesses in that loop are
/// contiguous, and it carries no dependence that vectors would break.
pub(crate) fn vectorized_by_llvm(
    arrays: &Arrays,
    statements: &[Statement],
    budget: &Budget,
) -> Result<Vec<bool>, OverBudget> {
    let mut rolled = Vec::new();
    for statement in statements {
        let (mut depth, mut iterations) = (statement.depth(), 1i64);
        while let Some(inner) = depth.checked_sub(1) {
            let own = statement.domain.substitute(&|var| {
                (0..inner).find(|&d| var == vars::iterator(d)).map(|d| vars::counter(d).into())
            });
            iterations = iterations.saturating_mul(
                traits::span(&own, &vars::iterator(inner).into(), budget)?.unwrap_or(i64::MAX),
            );
            if iterations > UNROLLED_ITERATIONS {
                break;
            }
            depth = inner;
        }
        rolled.push(&statement.position[..depth]);
    }
    let mut verdicts = vec![true; statements.len()];
    for &place in rolled.iter().filter(|place| !place.is_empty()).sorted().dedup() {
        let (inner, members) =
            (place.len() - 1, (0..statements.len()).filter(|&k| rolled[k].starts_with(place)).collect_vec());
        let is_contiguous = |&k: &usize| {
            let nodes = &statements[k].body.nodes;
            rolled[k] == place
                && !statements[k].body.has_loop()
                && !is_guarded_update(&statements[k].body)
                && nodes.iter().all(|node| {
                    traits::motion(arrays, node, inner) != Motion::Strided
                        && (node.is_store() || !node.has_effect())
                })
        };
        // Cases that change along the loop mean clamped or periodic subscripts, which LLVM would have to gather.
        let bounds = |statement: &Statement| {
            statement.domain.filter(|constraint| constraint.aff().uses(vars::iterator(inner)))
        };
        let is_other_case = |(own, other): (&Statement, &Statement)| {
            own.position == other.position && bounds(own) != bounds(other)
        };
        let has_cases =
            members.iter().map(|&k| &statements[k]).cartesian_product(statements).any(is_other_case);
        let mut verdict = !has_cases && members.iter().all(is_contiguous);
        if verdict {
            let own = members.iter().map(|&k| statements[k].clone()).collect_vec();
            let program = without_reductions(&own, inner);
            // Vectors keep the order of statements, and do a statement's loads before its store.
            let mut backward = conflicts(&program, budget)?;
            backward.retain(|own| {
                own.source > own.sink || (own.source == own.sink && own.kind != DependenceKind::Anti)
            });
            let mut body = Group::new(&program, &backward);
            for depth in 0..inner {
                body = body.enter(&Loop::new(body.iterator_row(depth), Step::Unit), budget)?;
            }
            verdict = body.distance(&body.iterator_row(inner), budget)? == Distance::Zero;
        }
        members.into_iter().filter(|&k| rolled[k] == place).for_each(|k| verdicts[k] = verdict);
    }
    Ok(verdicts)
}

/// The program of a loop's body, less the arrays that it only folds values into.
fn without_reductions(statements: &[Statement], inner: usize) -> Vec<rhomb_schedule::Statement> {
    let mut program = Statement::program(statements);
    for (statement, view) in statements.iter().zip(&mut program) {
        for target in
            folds(&statement.body).iter().filter_map(|fold| statement.body.nodes[fold.store].place())
        {
            let uses =
                statements.iter().flat_map(Statement::accesses).filter(|(_, own)| own.array == target.array);
            if uses.count() == 2 && !traits::mentions(target, inner) {
                view.accesses.retain(|access| access.array != target.array.index());
            }
        }
    }
    program
}

/// Whether a scalar has become a whole matrix. Only a product does enough work to repay touching fresh pages.
pub(crate) fn has_vast_temporary(plan: &Plan) -> bool {
    let is_vast = |layout: &Layout| matches!(layout, Layout::Buffer { dimensions, .. } if dimensions.iter().filter(|own| matches!(own, Dimension::Dynamic(_))).count() > 1);
    plan.layouts.values().any(is_vast)
        && !plan.techniques.iter().any(|own| matches!(own, Technique::RegisterTile { .. }))
}

/// What threads could gain on each statement.
pub(crate) fn thread_gains(statements: &[Statement]) -> Vec<Gain> {
    let gain = |(index, statement): (usize, &Statement)| {
        let volume = if statement.body.has_loop() { THREADS_VOLUME / TYPICAL_ROUNDS } else { THREADS_VOLUME };
        Gain { stmt: StmtId(index), technique: Technique::Threads, lengths: Vec::new(), volume: (0, volume) }
    };
    statements.iter().enumerate().map(gain).collect()
}

/// The test for the best gain among the deepest statements; `None` if they have none.
pub(crate) fn size_test(
    scop: &Scop,
    statements: &[Statement],
    gains: &[Gain],
    budget: &Budget,
) -> Result<Option<SizeTest>, OverBudget> {
    let deepest = statements.iter().map(Statement::depth).max();
    // Checking row pointers takes a sort, and a dry run is a loop nest itself. Both must be small beside the work.
    let has_rows = scop.assumptions.has_row_pointers();
    let is_heavy = |dry_run: &Statement| {
        dry_run.body.has_loop()
            || Some(
                Group::new(&Statement::program(std::slice::from_ref(dry_run)), &[])
                    .free_iterators(StmtId(0))
                    .len(),
            ) >= deepest
    };
    if (has_rows && deepest < Some(3))
        || scop.assumptions.inspections.iter().any(|inspection| is_heavy(&inspection.statement))
    {
        return Ok(None);
    }
    let gains = gains.iter().filter(|gain| Some(statements[gain.stmt.0].depth()) == deepest);
    // A plan with a register tile has its costs, whatever else it has. That technique sorts first.
    'gains: for gain in gains.sorted_by_key(|gain| (gain.technique, gain.stmt)) {
        let (statement, (first, volume)) = (&statements[gain.stmt.0], gain.volume);
        let volume = if has_rows { volume.max(ROWS_VOLUME) } else { volume };
        let (mut lengths, mut known_volume) = (Vec::new(), 1i64);
        for depth in first..statement.depth() {
            let least = gain
                .lengths
                .iter()
                .filter(|length| length.0 == depth)
                .map(|length| length.1)
                .max()
                .unwrap_or(1);
            // The sizes are those of the whole statement, of which this may be a case at its boundary.
            let (cases, iterator) = (
                statements.iter().filter(|case| case.position == statement.position),
                Aff::from(vars::iterator(depth)),
            );
            let Some(extent) = Extent::of(cases.map(|case| (&case.domain, &iterator)), budget)? else {
                continue 'gains;
            };
            let length = extent
                .as_constants()
                .map_or(i64::MAX, |(low, high)| high.saturating_sub(low).saturating_add(1));
            if length < least {
                continue 'gains;
            }
            known_volume = known_volume.saturating_mul(length);
            lengths.push((extent, least));
        }
        if known_volume >= volume {
            return Ok(Some(SizeTest { lengths, volume }));
        }
    }
    Ok(None)
}
