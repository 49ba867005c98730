//! Double loops whose independent iterations lie in different rows: transpositions, recurrences along rows,
//! and recurrences in both directions, whose independent iterations lie on diagonals.

use itertools::Itertools;
use rhomb_schedule::{Distance, Group, Loop, Row, Step, StmtId, Tree, vars};
use rhomb_sets::{Aff, Constraint, Polyhedron};

use super::lanes::JAM;
use super::staging::{MAX_SQUARE, Tiling};
use super::{Planned, Planner, Survey};
use crate::Technique;
use crate::traits::{self, Motion};

/// A recurrence with less work than this gains nothing from going through memory in a scalar wavefront.
const MIN_SCALAR_WORK: usize = 4;
/// Rows may lag at most this many columns behind each other.
const MAX_SKEW: i64 = 4;
/// Transposing pays only with vectors of at least this many lanes.
const MIN_WIDTH: i64 = 4;
/// The rows of a staged tile. Memory serves about this many streams well.
pub(super) const STAGED_ROWS: i64 = 32;
/// The bytes of each row of a staged tile.
const STAGED_BYTES: i64 = 256;

impl Planner<'_> {
    /// A tiling of the last two free iterators, if those are the last two of every statement.
    fn tiling(&self, survey: &Survey) -> Option<Tiling> {
        let (&[.., across, along], group) = (&survey.free[..], survey.group) else { return None };
        let width = self.width(group.ids());
        let is_alike = |id| group.free_iterators(id) == survey.free && !traits::has_calls(self.body(id));
        let (rows, fronts) =
            (STAGED_ROWS.clamp(width, 4 * width), STAGED_BYTES * width / self.target.vector_bytes);
        (width >= MIN_WIDTH && group.ids().all(is_alike)).then_some(Tiling {
            across,
            along,
            skew: 0,
            rows,
            fronts,
            width,
        })
    }

    /// Whether a statement folds values into an accumulator along the last of `free`, at little cost.
    pub(super) fn is_sum(&self, id: StmtId, free: &[usize]) -> bool {
        let target =
            traits::accumulator(self.body(id)).filter(|_| traits::work(self.body(id)) <= MIN_SCALAR_WORK);
        target.zip(free.last()).is_some_and(|(target, &along)| !traits::mentions(target, along))
    }

    fn record_tiles(&mut self, survey: &Survey, tiling: &Tiling, technique: Technique) {
        let first = self.draft.gains.len();
        self.record(survey, &survey.group.iterator_row(tiling.across), technique, tiling.rows);
        let length = (tiling.along, tiling.fronts.max(2 * tiling.skew * tiling.rows));
        self.draft.gains[first..].iter_mut().for_each(|gain| gain.lengths.push(length));
    }

    /// A parallel double loop that reads along one iterator and writes along the other.
    pub(super) fn transpose_squares(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let group = survey.group;
        let Some(Tiling { across, along, width, fronts, .. }) =
            self.tiling(survey).filter(|_| !group.has_dependences())
        else {
            return Ok(None);
        };
        let nodes = group.ids().flat_map(|id| &self.body(id).nodes);
        let motions = nodes
            .map(|node| (node, [across, along].map(|depth| traits::motion(&self.draft.arrays, node, depth))));
        let motions = motions.filter(|(_, motions)| motions.contains(&Motion::Strided)).collect_vec();
        let is_along = |k: usize| motions.iter().any(|(_, own)| own[k] == Motion::Adjacent);
        let is_square = |(node, own): &(&rhomb_scop::Node, [Motion; 2])| {
            node.guard.is_none() && own.contains(&Motion::Adjacent)
        };
        let work: usize = group.ids().map(|id| traits::work(self.body(id))).sum();
        let side = width.min(MAX_SQUARE);
        if !(is_along(0) && is_along(1) && motions.iter().all(is_square)) || work > super::lanes::LARGE_BODY {
            return Ok(None);
        }
        for depth in [across, along] {
            if self.span(group, survey.heavy[0], depth)? < side {
                return Ok(None);
            }
        }
        let tiling = Tiling { across, along, skew: 0, rows: 2 * side, fronts: 2 * side, width: side };
        self.record_tiles(survey, &tiling, Technique::Transposed { width: side });
        let outer = survey.free.iter().dropping_back(2).map(|&depth| (depth, Step::Unit));
        let tiles = [
            (across, Step::Strip(fronts)),
            (along, Step::Lanes { size: side, width: side }),
            (across, Step::Lanes { size: side, width: 1 }),
        ];
        let loops =
            outer.chain(tiles).map(|(depth, step)| Loop::new(group.iterator_row(depth), step)).collect();
        self.nest(group, loops, Self::in_source_order).map(Some)
    }

    /// Independent recurrences along rows. Plain sums are left to interleaved scalars, which keep up with memory.
    pub(super) fn vectorize_across_rows(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let group = survey.group;
        let Some(tiling) = self.tiling(survey).filter(|_| survey.free.len() == 2) else { return Ok(None) };
        let parallel = survey.parallel.iter().map(|row| survey.iterator(row)).collect_vec();
        let has_strides = |&id: &StmtId| self.vector_cost(id, tiling.across, &survey.free) != Some(0);
        if parallel != [Some(tiling.across)]
            || !survey.heavy.iter().any(has_strides)
            || survey.heavy.iter().any(|id| self.vectorized[id.0])
            || survey.heavy.iter().all(|&id| self.is_sum(id, &survey.free))
            || self.span(group, survey.heavy[0], tiling.across)? < tiling.rows
            || self.span(group, survey.heavy[0], tiling.along)? < tiling.fronts
        {
            return Ok(None);
        }
        let Some(stages) = self.stages(group, &tiling)?.filter(|stages| !stages.is_empty()) else {
            return Ok(None);
        };
        let tree = self.staged(group, &tiling, &stages)?;
        if tree.is_some() {
            self.record_tiles(survey, &tiling, Technique::Transposed { width: tiling.width });
        }
        Ok(tree)
    }

    /// Runs several rows of a two-dimensional recurrence side by side, each a little behind the one above.
    pub(super) fn wavefront(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let (group, body) = (survey.group, self.body(survey.heavy[0]));
        let (&[across, along], true) = (&survey.free[..], survey.parallel.is_empty()) else {
            return Ok(None);
        };
        let is_alike = |id| {
            group.free_iterators(id) == survey.free && self.temporaries(id).all(|(_, rank)| rank <= along)
        };
        if traits::has_calls(body) || !group.ids().all(is_alike) {
            return Ok(None);
        }
        let rows = group.iterator_row(across);
        let one_row = group.enter(&Loop::new(rows.clone(), Step::Unit), self.budget)?;
        if one_row.distance(&group.iterator_row(along), self.budget)? == Distance::Zero {
            return Ok(None);
        }
        let front = |skew: i64| -> Row {
            group
                .ids()
                .map(|id| (id, Aff::from(vars::iterator(across)) * skew + vars::iterator(along)))
                .collect()
        };
        let Some(skew) = self.least_skew(group, front)? else { return Ok(None) };
        // Each front waits for the one before, so a long chain of operations needs many vectors beside it.
        let vectors = if traits::work(body) > super::lanes::LARGE_BODY { JAM } else { 2 };
        if let Some(tiling) = self.tiling(survey).map(|tiling| Tiling {
            skew,
            rows: tiling.rows.max(vectors * tiling.width),
            ..tiling
        }) && let Some(stages) = self.stages(group, &tiling)?
            && let Some(tree) = self.staged(group, &tiling, &stages)?
        {
            self.record_tiles(
                survey,
                &tiling,
                Technique::Wavefront { rows: tiling.rows, width: tiling.width },
            );
            return Ok(Some(tree));
        }
        if let Some(tree) = self.without_first_edges(survey, [across, along])? {
            return Ok(Some(tree));
        }
        let is_float = body.nodes.iter().any(|node| node.is_store() && node.ty.int_bits().is_none());
        if !is_float || traits::work(body) < MIN_SCALAR_WORK {
            return Ok(None);
        }
        self.record(survey, &rows, Technique::Wavefront { rows: JAM, width: 1 }, 4 * JAM);
        let lanes = Loop::new(rows, Step::Lanes { size: JAM, width: 1 });
        self.nest(group, vec![lanes], |this, block| this.split_interior(block, &front(skew))).map(Some)
    }

    /// A load under a guard can be staged only where its element is certain to exist. That is so once the first
    /// row and column, whose neighbours the nest does not write, have run apart.
    fn without_first_edges(&mut self, survey: &Survey, iterators: [usize; 2]) -> Planned<Option<Tree>> {
        let (group, id) = (survey.group, survey.heavy[0]);
        let has_guards =
            self.body(id).nodes.iter().any(|node| node.place().is_some() && node.guard.is_some());
        let first = |depth: usize| {
            group.pieces()[&id].stated_bounds(vars::iterator(depth)).lower.into_iter().exactly_one().ok()
        };
        let ([Some(row), Some(column)], [across, along]) =
            (iterators.map(first), iterators.map(vars::iterator))
        else {
            return Ok(None);
        };
        if !has_guards
            || self.blockings > 0
            || [&row, &column].iter().any(|own| own.mentions(vars::is_iterator))
            || group.distance(&group.iterator_row(iterators[1]), self.budget)? == Distance::Any
        {
            return Ok(None);
        }
        let below = Polyhedron::from(Constraint::lt(&row, across));
        let zones = [
            Constraint::le(across, row).into(),
            below.with([Constraint::le(along, &column)]),
            below.with([Constraint::lt(column, along)]),
        ];
        let parts =
            zones.iter().map(|zone| group.restrict(|_| Some(zone.clone()), self.budget)).try_collect()?;
        self.blockings += 1;
        let tree = self.in_order(parts, Self::plan);
        self.blockings -= 1;
        tree.map(Some)
    }

    /// The least skew with which every dependence between rows goes to a later front. One less is then legal.
    fn least_skew(&self, group: &Group, front: impl Fn(i64) -> Row) -> Planned<Option<i64>> {
        for skew in 0..MAX_SKEW {
            if group.distance(&front(skew), self.budget)? != Distance::Any {
                return Ok(Some(skew + 1));
            }
        }
        Ok(None)
    }
}
