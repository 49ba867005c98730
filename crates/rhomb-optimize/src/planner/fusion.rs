//! Fusing neighbouring nests that pass over the same matrices or images.
//!
//! Each statement is lined up by the row that it works on, and lags by as many rows as its inputs reach
//! ahead. The nests then take turns on a few rows, while those are in the cache.

use itertools::Itertools;
use rhomb_schedule::{Distance, Group, Loop, Row, Step, StmtId, Tree, vars};
use rhomb_scop::{ArrayId, Storage};
use rhomb_sets::Aff;

use super::{Planned, Planner};
use crate::Technique;
use crate::profit::Gain;
use crate::traits;

/// A nest may lag at most this many rows behind the one before it.
const MAX_LAG: i64 = 8;

/// Nests that are fused.
struct Run {
    ids: Vec<StmtId>,
    /// `None` if nothing can be fused with it.
    row: Option<Row>,
    /// That of its last nest.
    lag: i64,
    count: usize,
}

impl Planner<'_> {
    /// The arrays in memory that have rows, each with the subscript that selects one.
    fn rows_of(&self, id: StmtId) -> impl Iterator<Item = (ArrayId, &Aff)> {
        let accesses = self.model[id.0].accesses().map(|(_, access)| access);
        let is_memory = |array: ArrayId| matches!(self.draft.arrays[array].storage, Storage::Memory { .. });
        accesses
            .filter(move |access| is_memory(access.array) && traits::is_two_dimensional(access))
            .map(|access| (access.array, &access.subscripts[0]))
    }

    /// The iterator that walks the rows of a nest's matrices, for each of its statements.
    fn row_walk(&self, group: &Group, nest: &[StmtId], lag: i64) -> Option<Row> {
        let walks = |depth: &usize| {
            nest.iter().flat_map(|&id| self.rows_of(id)).any(|(_, row)| row.uses(vars::iterator(*depth)))
        };
        let depth = (0..group.subset(nest).shared_depth()).find(walks)?;
        Some(nest.iter().map(|&id| (id, Aff::from(vars::iterator(depth)) + lag)).collect())
    }

    /// Plans a sequence of nests, if some of them can be fused.
    pub(super) fn fuse(&mut self, group: &Group) -> Planned<Option<Tree>> {
        if group.level() > 0 || group.shared_depth() > 0 {
            return Ok(None);
        }
        let mut runs: Vec<Run> = Vec::new();
        'nests: for nest in group.source_parts() {
            let uses = |ids: &[StmtId]| {
                ids.iter().flat_map(|&id| self.rows_of(id)).map(|(array, _)| array).collect_vec()
            };
            if let Some(Run { ids, row: Some(row), lag: last, count }) = runs.last_mut()
                && uses(&nest).iter().any(|array| uses(ids).contains(array))
            {
                let both = [&ids[..], &nest].concat();
                for (lag, own) in
                    (*last..=*last + MAX_LAG).filter_map(|lag| Some((lag, self.row_walk(group, &nest, lag)?)))
                {
                    let joint = row.clone().into_iter().chain(own).collect();
                    if group.subset(&both).distance(&joint, self.budget)? != Distance::Any {
                        (*ids, *row, *last, *count) = (both, joint, lag, *count + 1);
                        continue 'nests;
                    }
                }
            }
            let mut row = self.row_walk(group, &nest, 0);
            if let Some(own) = &row
                && group.subset(&nest).distance(own, self.budget)? == Distance::Any
            {
                row = None;
            }
            runs.push(Run { ids: nest, row, lag: 0, count: 1 });
        }
        if runs.iter().all(|run| run.count == 1) {
            return Ok(None);
        }
        let (parts, mut rows) = (runs.iter().map(|run| run.ids.clone()).collect_vec(), runs.into_iter());
        let plan = |run: &Group| match rows.next() {
            Some(Run { row: Some(row), count: 2.., .. }) => self.in_strips(run, row),
            _ => self.plan(run),
        };
        group.sequence(&parts, plan).map(Some)
    }

    fn in_strips(&mut self, run: &Group, row: Row) -> Planned {
        let heavy = run.ids().max_set_by_key(|&id| self.model[id.0].depth());
        let rows = self.strip_rows(run, &heavy);
        let tree = self.nest(run, vec![Loop::new(row, Step::Strip(rows))], |this, strip| {
            strip.sequence(&strip.source_parts(), |nest| this.plan(nest))
        })?;
        // Smaller data stays in the cache from one nest to the next anyway.
        let volume = self.target.caches.l3 / traits::element_bytes(self.body(heavy[0]));
        self.draft.gains.push(Gain {
            stmt: heavy[0],
            technique: Technique::Fused { rows },
            lengths: Vec::new(),
            volume: (0, volume),
        });
        Ok(tree)
    }
}
