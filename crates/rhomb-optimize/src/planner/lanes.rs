//! Running the iterations of a parallel loop side by side: in vectors where its accesses are contiguous, and
//! otherwise as interleaved scalars, which hides the latency of a recurrence inside it.

use itertools::Itertools;
use rhomb_schedule::{Loop, Row, Step, StmtId, Tree, vars};
use rhomb_scop::Node;

use super::{Planned, Planner, Survey, plain_iterator};
use crate::Technique;
use crate::profit::Gain;
use crate::traits::{self, Motion};

/// How many scalar chains it takes to keep two pipelines with a latency of four busy.
pub(super) const JAM: i64 = 8;
/// How many vectors run side by side around a recurrence.
pub(super) const VECTORS: i64 = 4;
/// A strided access costs as much as this many operations save by running in vectors.
const STRIDED_COST: usize = 3;
/// A body with more work than this fills the pipelines by itself.
pub(super) const LARGE_BODY: usize = 12;
/// A row of more vectors than this repays a short first one that aligns the rest.
const LONG_ROW: i64 = 8;
/// Below this many instances, the run-time checks cost more than lanes save.
pub(super) const MIN_VOLUME: i64 = 1000;

impl Planner<'_> {
    /// The cost of running a statement in vectors along an iterator; `None` if scalars are better.
    pub(super) fn vector_cost(&self, id: StmtId, depth: usize, free: &[usize]) -> Option<usize> {
        let body = self.body(id);
        // An accumulator stays in registers, so its stride hardly matters.
        let is_held = |node: &Node| {
            traits::accumulator(body).is_some_and(|target| {
                node.place() == Some(target) && free.iter().any(|&d| !traits::mentions(target, d))
            })
        };
        // Nor does that of a value which the inner loops only read again and again.
        let is_hoisted = |node: &Node| {
            let is_steady = |access| {
                free.iter().any(|&d| d > depth)
                    && !free.iter().any(|&d| d > depth && traits::mentions(access, d))
            };
            !node.is_store() && node.guard.is_none() && node.place().is_some_and(is_steady)
        };
        let strided = body.nodes.iter().filter(|node| {
            traits::motion(&self.draft.arrays, node, depth) == Motion::Strided
                && !is_held(node)
                && !is_hoisted(node)
        });
        let cost = |node: &Node| match node.is_store() {
            true => 2 * STRIDED_COST,
            false if traits::is_interleaved(&self.draft.arrays, node, depth) => 1,
            false => STRIDED_COST,
        };
        let cost = strided.map(cost).sum::<usize>() + STRIDED_COST * traits::gathers(body, depth);
        ((cost <= traits::work(body) || body.has_loop()) && !traits::has_calls(body)).then_some(cost)
    }

    /// Unit loops for the parallel rows but `except`, in the order in which a heavy statement walks memory.
    fn outer_loops(&self, survey: &Survey, except: &Row) -> Vec<Loop> {
        let rank = |row: &&Row| {
            let var = survey.iterator(row).map(vars::iterator);
            let accesses = self.model[survey.heavy[0].0].accesses().map(|(_, access)| access);
            let from_the_end = accesses.filter_map(|access| {
                access
                    .subscripts
                    .iter()
                    .rev()
                    .position(|subscript| var.is_some_and(|var| subscript.uses(var)))
            });
            (std::cmp::Reverse(from_the_end.max()), var)
        };
        survey
            .parallel
            .iter()
            .filter(|&row| row != except)
            .sorted_by_key(rank)
            .map(|row| Loop::new(row.clone(), Step::Unit))
            .collect()
    }

    pub(super) fn record(&mut self, survey: &Survey, row: &Row, technique: Technique, least: i64) {
        for &stmt in survey.heavy.iter().filter(|id| !self.vectorized[id.0]) {
            let lengths = plain_iterator(&row[&stmt]).map(|depth| (depth, least)).into_iter().collect();
            self.draft.gains.push(Gain { stmt, technique, lengths, volume: (0, MIN_VOLUME) });
        }
    }

    pub(super) fn vectorize(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let (group, first) = (survey.group, survey.heavy[0]);
        let width = self.width(survey.heavy.iter().copied());
        let mut candidates = Vec::new();
        for row in &survey.parallel {
            let cost =
                |&id: &StmtId| self.vector_cost(id, plain_iterator(&row[&id])?, &group.free_iterators(id));
            let Some((cost, depth)) =
                survey.heavy.iter().map(cost).sum::<Option<usize>>().zip(survey.iterator(row))
            else {
                continue;
            };
            let span = self.span(group, first, depth)?;
            candidates.extend((span > width / 2).then_some((cost, std::cmp::Reverse(depth), span, row)));
        }
        let Some((cost, std::cmp::Reverse(depth), span, row)) = candidates.into_iter().min() else {
            return Ok(None);
        };
        let sequential = survey
            .free
            .iter()
            .copied()
            .filter(|&d| survey.parallel.iter().all(|row| survey.iterator(row) != Some(d)))
            .collect_vec();
        let is_streaming = survey.heavy.iter().all(|id| self.vectorized[id.0]) && sequential.len() == 1;
        if cost > 0 && survey.heavy.iter().any(|id| self.vectorized[id.0]) {
            return Ok(None);
        }
        let mut loops = self.outer_loops(survey, row);
        let body = self.body(first);
        match sequential[..] {
            [along] if group.pieces().len() == 1 && cost == 0 => {
                let is_held =
                    traits::accumulator(body).is_some_and(|target| !traits::mentions(target, along));
                let changes_row = body.nodes.iter().any(|node| {
                    traits::motion(&self.draft.arrays, node, along) == Motion::Strided
                        && traits::motion(&self.draft.arrays, node, depth) != Motion::Fixed
                });
                // LLVM would load and store the accumulator in each step, which is most of the work.
                if is_held && !changes_row && self.vectorized[first.0] {
                    let lengths = vec![(depth, 2 * VECTORS * width), (along, 2 * VECTORS * width)];
                    self.draft.gains.push(Gain {
                        stmt: first,
                        technique: Technique::Vectorized { width },
                        lengths,
                        volume: (0, MIN_VOLUME),
                    });
                }
                // Memory likes a few long rows at a time better than narrow columns.
                if changes_row && span > VECTORS * width && self.span(group, first, along)? > 2 * JAM {
                    loops.push(Loop::new(
                        group.iterator_row(along),
                        if is_held { Step::Strip(JAM) } else { Step::Unit },
                    ));
                }
            }
            _ if is_streaming && self.model[first.0].depth() == depth + 1 => return Ok(None),
            _ => {}
        }
        let work: usize = survey.heavy.iter().map(|&id| traits::work(self.body(id))).sum();
        let is_recurrent = !sequential.is_empty() || survey.heavy.iter().any(|&id| self.body(id).has_loop());
        let vectors = match (is_recurrent, work > LARGE_BODY || cost > 0) {
            (false, _) => 1,
            (true, true) => 2,
            (true, false) => VECTORS,
        };
        // A vector that straddles two cache lines costs twice as much.
        let anchor = (!is_recurrent && cost == 0 && span > LONG_ROW * width).then(|| vars::ALIGNMENT.into());
        let size = (vectors * width)
            .min(span.min(VECTORS * width).unsigned_abs().next_multiple_of(width.unsigned_abs()) as i64);
        loops.push(Loop { anchor, ..Loop::new(row.clone(), Step::Lanes { size, width }) });
        // Strided lanes inside a loop with no recurrence are what LLVM would try too.
        if cost == 0 || is_recurrent {
            self.record(
                survey,
                row,
                Technique::Vectorized { width },
                if is_recurrent { (size / 4).max(2) } else { 2 * size },
            );
        }
        self.nest(group, loops, Self::lockstep).map(Some)
    }

    pub(super) fn jam(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let bodies = survey.heavy.iter().map(|&id| self.body(id)).collect_vec();
        let has_recurrence =
            survey.parallel.len() < survey.free.len() && survey.heavy.iter().all(|id| !self.vectorized[id.0]);
        let Some(row) = survey
            .parallel
            .last()
            .filter(|_| has_recurrence && !bodies.iter().any(|body| traits::has_calls(body)))
        else {
            return Ok(None);
        };
        // A parallel loop inside the recurrence already keeps the pipelines busy, and integer chains are short.
        let is_float = bodies
            .iter()
            .flat_map(|body| &body.nodes)
            .any(|node| node.is_store() && node.ty.int_bits().is_none());
        let Some(depth) = survey.iterator(row).filter(|depth| is_float && survey.free.last() != Some(depth))
        else {
            return Ok(None);
        };
        let rows = if bodies.iter().map(|body| traits::work(body)).sum::<usize>() > LARGE_BODY {
            JAM / 2
        } else {
            JAM
        };
        let rows = rows.min(self.span(survey.group, survey.heavy[0], depth)?);
        let mut loops = self.outer_loops(survey, row);
        loops.push(Loop::new(row.clone(), Step::Lanes { size: rows, width: 1 }));
        self.record(survey, row, Technique::Jammed { rows }, rows.max(2));
        self.nest(survey.group, loops, Self::lockstep).map(Some)
    }
}
