//! A schedule that the user supplies, as a vector of times for each statement.

use itertools::Itertools;
use rhomb_schedule::{Group, Loop, Row, Step, Tree, source_order};
use rhomb_sets::{Aff, Budget, OverBudget};

/// The tree that runs instances in the lexicographic order of their `times`, from entry `level` on. Short
/// vectors are padded with zeros, and instances with equal times keep the order of the source.
pub(crate) fn tree(
    group: &Group,
    times: &[Vec<Aff>],
    level: usize,
    budget: &Budget,
) -> Result<Tree, OverBudget> {
    if group.ids().all(|id| times[id.0].len() <= level) {
        return source_order(group, budget);
    }
    let row: Row = group.ids().map(|id| (id, times[id.0].get(level).cloned().unwrap_or_default())).collect();
    if row.values().all(|time| time.as_constant().is_some()) {
        let by_time =
            group.ids().sorted_by_key(|id| (row[id].constant(), *id)).chunk_by(|id| row[id].constant());
        return group.sequence(&by_time.into_iter().map(|(_, ids)| ids.collect()).collect_vec(), |part| {
            tree(part, times, level + 1, budget)
        });
    }
    let lp = Loop::new(row, Step::Unit);
    let inner = tree(&group.enter(&lp, budget)?, times, level + 1, budget)?;
    Ok(Tree::nest([lp], inner))
}
