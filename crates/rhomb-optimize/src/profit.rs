//! Whether a plan beats what LLVM makes of the source, and from which size on.

use itertools::Itertools;
use rhomb_schedule::{Distance, Group, Loop, Step, StmtId, vars};
use rhomb_scop::{Extent, Scop, Statement};
use rhomb_sets::{Aff, Budget, OverBudget};

use crate::traits::{self, Arrays, Motion};
use crate::{SizeTest, Technique};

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

/// For each statement, whether LLVM will vectorise its innermost loop well: all accesses in that loop are
/// contiguous, and it carries no dependence but reductions that may be reordered.
pub(crate) fn vectorized_by_llvm(
    arrays: &Arrays,
    statements: &[Statement],
    group: &Group,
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
                && nodes.iter().all(|node| {
                    traits::motion(arrays, node, inner) != Motion::Strided
                        && (node.is_store() || !node.has_effect())
                })
        };
        let is_reduction = |k: usize| {
            let body = &statements[k].body;
            let is_private = |array| {
                members.iter().all(|&other| {
                    other == k || statements[other].accesses().all(|(_, access)| access.array != array)
                })
            };
            traits::is_reorderable(body)
                && traits::accumulator(body)
                    .is_some_and(|target| !traits::mentions(target, inner) && is_private(target.array))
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
            let mut body = group
                .subset(&members.iter().filter(|&&k| !is_reduction(k)).map(|&k| StmtId(k)).collect_vec());
            for depth in 0..inner {
                body = body.enter(&Loop::new(body.iterator_row(depth), Step::Unit), budget)?;
            }
            verdict = body.distance(&body.iterator_row(inner), budget)? == Distance::Zero;
        }
        members.into_iter().filter(|&k| rolled[k] == place).for_each(|k| verdicts[k] = verdict);
    }
    Ok(verdicts)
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
            let Some(extent) = Extent::of([(&statement.domain, &Aff::from(vars::iterator(depth)))], budget)?
            else {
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
