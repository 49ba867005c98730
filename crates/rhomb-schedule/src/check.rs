//! The legality checker.
//!
//! It walks a finished tree with every pair of conflicting instances, and shares no reasoning with the
//! scheduler or with dataflow analysis. It confirms that each instance runs exactly once and that no pair
//! is reversed or left to run at the same time. A strip is checked for every possible origin.

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, OverBudget, Polyhedron, Region};

use crate::{Dependence, Pieces, Statement, StmtId, Tree, conflicts, vars};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Illegal {
    /// `pairs` holds the dependent instances, over the iterators and the sink iterators.
    #[error("the schedule breaks the dependence of {later} on {earlier}")]
    Reordered { earlier: StmtId, later: StmtId, pairs: Polyhedron },
    #[error("the schedule does not run each instance of {0} exactly once")]
    Miscounted(StmtId),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
}

/// Checks `tree` as a schedule for the whole of `program`.
pub fn check_schedule(program: &[Statement], tree: &Tree, budget: &Budget) -> Result<(), Illegal> {
    let pieces = program
        .iter()
        .enumerate()
        .map(|(index, statement)| (StmtId(index), statement.domain.clone()))
        .collect();
    let pair = |conflict: Dependence| (conflict.source, conflict.sink, conflict.relation);
    walk(
        tree,
        &pieces,
        &conflicts(program, budget)?.into_iter().map(pair).sorted().dedup().collect_vec(),
        0,
        false,
        budget,
    )
}

/// The earlier statement, the later one, and their pairs of instances that are not ordered yet.
type Pairs = (StmtId, StmtId, Polyhedron);

fn walk(
    tree: &Tree,
    pieces: &Pieces,
    pending: &[Pairs],
    level: usize,
    in_pipeline: bool,
    budget: &Budget,
) -> Result<(), Illegal> {
    let broken = |&(earlier, later, ref pairs): &Pairs| {
        let pairs = pairs
            .shadow(|var| matches!(vars::role(var), vars::Role::Counter(_)), budget)?
            .without_redundancy(budget)?;
        Err(Illegal::Reordered { earlier, later, pairs })
    };
    match tree {
        Tree::Leaf => pending.first().map_or(Ok(()), broken),
        Tree::Extension(extension) => walk(&extension.body, pieces, pending, level, false, budget),
        Tree::Loop(lp, inner) => {
            if let Some(&missing) = pieces.keys().find(|id| !lp.row.contains_key(id)) {
                return Err(Illegal::Miscounted(missing));
            }
            let mut unordered = Vec::new();
            let stages = if let Tree::Loop(next, _) = &**inner {
                Some(next).filter(|next| lp.threaded && next.threaded)
            } else {
                None
            };
            for pairs @ (earlier, later, relation) in pending {
                let (first, second) = (&lp.row[earlier], lp.row[later].substitute(&vars::to_sink));
                let crosses_threads = match stages.map(|next| (next.row.get(earlier), next.row.get(later))) {
                    Some((Some(first), Some(second))) => !relation
                        .implies(&Constraint::le(first, second.substitute(&vars::to_sink)), budget)?,
                    _ => {
                        lp.threaded
                            && !in_pipeline
                            && !relation.implies(&Constraint::equal(first, &second), budget)?
                    }
                };
                if crosses_threads || !relation.excludes(&[Constraint::lt(&second, first)], budget)? {
                    return broken(pairs);
                }
                let origin = Aff::from(vars::counter(level));
                let together = [
                    Constraint::le(&origin, first),
                    Constraint::le(first, &second),
                    Constraint::lt(second, origin + lp.step.size()),
                ];
                if !relation.excludes(&together, budget)? {
                    unordered.push((*earlier, *later, relation.with(together)));
                }
            }
            walk(
                inner,
                &lp.select(level, pieces),
                &unordered,
                level + lp.step.levels(),
                stages.is_some(),
                budget,
            )
        }
        Tree::Sequence(branches) => {
            for (id, domain) in pieces {
                let shares = branches
                    .iter()
                    .filter_map(|branch| Some(domain.intersect(branch.pieces.get(id)?)))
                    .collect_vec();
                let mut exact =
                    Region::from(domain.clone()).is_subset(&shares.iter().cloned().collect(), budget)?;
                for (a, b) in shares.iter().tuple_combinations() {
                    exact &= a.excludes(b.constraints(), budget)?;
                }
                if !exact {
                    return Err(Illegal::Miscounted(*id));
                }
            }
            for (index, branch) in branches.iter().enumerate() {
                let mut unordered = Vec::new();
                for pairs @ (earlier, later, relation) in pending {
                    let Some(sources) = branch.pieces.get(earlier) else { continue };
                    for (other, sinks) in branches[..=index]
                        .iter()
                        .enumerate()
                        .filter_map(|(k, other)| Some((k, other.pieces.get(later)?)))
                    {
                        let both = relation.intersect(sources).intersect(&sinks.substitute(&vars::to_sink));
                        match both.is_empty(budget)? {
                            true => {}
                            false if other < index => return broken(pairs),
                            false => unordered.push((*earlier, *later, both)),
                        }
                    }
                }
                let share = pieces
                    .iter()
                    .filter_map(|(&id, domain)| Some((id, domain.intersect(branch.pieces.get(&id)?))))
                    .collect();
                walk(&branch.tree, &share, &unordered, level, false, budget)?;
            }
            Ok(())
        }
    }
}
