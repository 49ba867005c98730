//! Dependences between statement instances.
//!
//! Two instances *conflict* if they access one element and at least one writes it. A conflict is a
//! *dataflow* dependence unless a write that is certain to happen falls between the two (Pugh and
//! Wonnacott, "An exact method for analysis of value-based array data dependences", 1993). Both kinds have
//! the same transitive closure, so they allow the same schedules.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use rhomb_sets::{Budget, OverBudget, Polyhedron, Region};

use crate::vars::{self, Role};
use crate::{AccessKind, Statement, StmtId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependenceKind {
    /// A read after a write.
    Flow,
    /// A write after a read.
    Anti,
    /// A write after a write.
    Output,
}

/// Pairs of instances that must keep their order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependence {
    pub source: StmtId,
    pub sink: StmtId,
    /// Over the source's iterators and the sink iterators.
    pub relation: Polyhedron,
    pub kind: DependenceKind,
    /// The indices of the two accesses in their statements.
    pub accesses: (usize, usize),
    /// How many leading iterators the two instances have in common.
    pub level: usize,
}

/// All pairs of conflicting instances, in source order.
pub fn conflicts(program: &[Statement], budget: &Budget) -> Result<Vec<Dependence>, OverBudget> {
    let mut found = Vec::new();
    for ((s, source), (t, sink)) in iproduct!(program.iter().enumerate(), program.iter().enumerate()) {
        budget.spend(1 + source.accesses.len() * sink.accesses.len() / 16)?;
        for ((a, first), (b, second)) in
            iproduct!(source.accesses.iter().enumerate(), sink.accesses.iter().enumerate())
        {
            let kind = match (first.writes(), second.writes()) {
                _ if first.array != second.array => continue,
                (true, false) => DependenceKind::Flow,
                (false, true) => DependenceKind::Anti,
                (true, true) => DependenceKind::Output,
                (false, false) => continue,
            };
            let both = source
                .domain
                .intersect(&sink.domain.substitute(&vars::to_sink))
                .intersect(&first.meets(second));
            for (level, order) in source.precedes(sink).iter().enumerate() {
                if !both.excludes(order.constraints(), budget)? {
                    let relation = both.intersect(order);
                    found.push(Dependence {
                        source: StmtId(s),
                        sink: StmtId(t),
                        relation,
                        kind,
                        accesses: (a, b),
                        level,
                    });
                }
            }
        }
    }
    Ok(found)
}

/// The pairs among `conflicts` with no certain write to their element between them.
pub fn dataflow(
    program: &[Statement],
    conflicts: &[Dependence],
    budget: &Budget,
) -> Result<Vec<Dependence>, OverBudget> {
    let start = |conflict: &Dependence| (conflict.source, conflict.accesses.0);
    let end = |conflict: &Dependence| (conflict.sink, conflict.accesses.1);
    let access = |(stmt, index): (StmtId, usize)| &program[stmt.0].accesses[index];
    let mut by_start = BTreeMap::<_, Vec<&Dependence>>::new();
    conflicts.iter().for_each(|conflict| by_start.entry(start(conflict)).or_default().push(conflict));
    let leaving = |key| by_start.get(&key).into_iter().flatten();
    let mut found = Vec::new();
    for conflict in conflicts {
        let mut alive = Region::from(conflict.relation.clone());
        // Wide accesses can meet a write on other elements than those on which they meet each other.
        let is_narrow = access(start(conflict)).extent == 1 && access(end(conflict)).extent == 1;
        let to_writes = leaving(start(conflict))
            .filter(|first| is_narrow && access(end(first)).kind == AccessKind::Write);
        let paths = to_writes.flat_map(|first| leaving(end(first)).map(move |second| (first, second)));
        let paths = paths.filter(|(first, second)| {
            end(second) == end(conflict) && first.level.min(second.level) == conflict.level
        });
        // Writes close to the sink kill the most, and leave the simplest remainder.
        for (first, second) in
            paths.sorted_by_key(|(first, second)| (std::cmp::Reverse(second.level), first.level))
        {
            if alive.parts().is_empty() {
                break;
            }
            let via = |from: fn(usize) -> Role| {
                move |var| {
                    (0..program[first.sink.0].depth())
                        .find(|&d| vars::role(var) == from(d))
                        .map(|d| vars::between(d).into())
                }
            };
            let path = first
                .relation
                .substitute(&via(Role::Sink))
                .intersect(&second.relation.substitute(&via(Role::Iterator)));
            if !path.is_empty(budget)? {
                alive = alive.subtract(&path.project(|var| var >= vars::between(0), budget)?, budget)?;
            }
        }
        found.extend(
            alive
                .coalesce(budget)?
                .parts()
                .iter()
                .map(|relation| Dependence { relation: relation.clone(), ..conflict.clone() }),
        );
    }
    Ok(found)
}
