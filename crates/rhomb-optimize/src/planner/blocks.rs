//! Blocking nests whose statements depend on each other in every direction, such as factorisations.
//!
//! One row of a permutable band is cut into strips. The instances of a strip are then split by whether
//! their other rows lie before, within or after that strip. No dependence runs backwards along any row of
//! the band, so the parts may run in that order. Most dependences now run between parts, and the largest
//! part is left with a plain product or a parallel loop. For LU this gives the diagonal block, the two
//! panels and the trailing update.

use itertools::Itertools;
use rhomb_schedule::{Distance, Group, Loop, Row, Step, Tree, vars};
use rhomb_sets::{Aff, Constraint, Polyhedron};

use super::lanes::{JAM, VECTORS};
use super::{Planned, Planner, Survey, plain_iterator};
use crate::traits;

/// At most this many rows are split, each in three.
const MAX_SPLIT_ROWS: usize = 2;
/// A part may be blocked again, but no further: some never lose their dependences.
const MAX_BLOCKINGS: usize = 2;
/// Even thin strips need a problem of this size to pay.
const MIN_LENGTH: i64 = 64;

impl Planner<'_> {
    /// Strips of the reduction of a product that also reads its own results.
    pub(super) fn panels(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        // Deep enough to repay loading the accumulators, and thin enough to leave little to the panels.
        let size = (self.target.caches.l1 / 512 / 8).max(1) * 8;
        for &id in &survey.heavy {
            for product in self.products(survey.group, id) {
                let row_of =
                    |depth: usize| survey.band.iter().find(|row| plain_iterator(&row[&id]) == Some(depth));
                if let [depth] = product.reduction[..]
                    && let (Some(row), Some(_), Some(_)) =
                        (row_of(depth), row_of(product.rows), row_of(product.columns))
                    && self.span(survey.group, id, depth)? > size
                {
                    return self.block(survey, row, size);
                }
            }
        }
        Ok(None)
    }

    /// Strips of a loop that would be parallel, but that each iteration waits for a little of the ones
    /// before it, as in a triangular solve.
    pub(super) fn strips(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let (group, id) = (survey.group, survey.heavy[0]);
        let Some(target) = traits::accumulator(self.body(id)).filter(|_| survey.parallel.is_empty()) else {
            return Ok(None);
        };
        let reduces_along = |row: &Row| {
            survey.heavy.iter().any(|&id| {
                traits::accumulator(self.body(id))
                    .zip(plain_iterator(&row[&id]))
                    .is_some_and(|(own, depth)| !traits::mentions(own, depth))
            })
        };
        let is_plain = |row: &Row| survey.heavy.iter().all(|id| plain_iterator(&row[id]).is_some());
        let candidates = survey
            .band
            .iter()
            .filter(|_| survey.band.iter().any(reduces_along) && survey.band.iter().all(is_plain));
        let candidates = candidates.filter_map(|row| {
            Some((survey.iterator(row).filter(|&depth| traits::mentions(target, depth))?, row))
        });
        let best = candidates
            .map(|(depth, row)| (self.vector_cost(id, depth, &survey.free) == Some(0), depth, row))
            .max();
        let Some((is_contiguous, _, row)) = best else { return Ok(None) };
        let size = if is_contiguous { VECTORS * self.width(survey.heavy.iter().copied()) } else { JAM };
        let mut longest = 0;
        for depth in survey
            .band
            .iter()
            .filter_map(|row| survey.iterator(row))
            .filter(|depth| survey.free.contains(depth))
        {
            longest = longest.max(self.span(group, id, depth)?);
        }
        if longest <= size || (!is_contiguous && self.vectorized[id.0]) {
            return Ok(None);
        }
        self.block(survey, row, size)
    }

    fn block(&mut self, survey: &Survey, strip: &Row, size: i64) -> Planned<Option<Tree>> {
        let mut split = Vec::new();
        for row in survey.band.iter().filter(|&row| row != strip) {
            if survey.group.distance(row, self.budget)? != Distance::Zero {
                split.push(row);
            }
        }
        if split.is_empty() || split.len() > MAX_SPLIT_ROWS || self.blockings == MAX_BLOCKINGS {
            return Ok(None);
        }
        let start = Aff::from(vars::counter(survey.group.level()));
        let zones = |value: &Aff| {
            let (before, after) = (Constraint::lt(value, &start), Constraint::le(&start + size, value));
            let within = before.negations().chain(after.negations()).collect();
            [before.into(), within, Polyhedron::from(after)]
        };
        let plan_parts = |this: &mut Self, group: &Group| {
            let mut parts = vec![group.clone()];
            for row in split {
                let zoned = parts.iter().cartesian_product(0..3);
                parts = zoned
                    .map(|(part, k)| part.restrict(|id| Some(zones(&row[&id])[k].clone()), this.budget))
                    .try_collect()?;
            }
            let earlier_gains = this.draft.gains.len();
            this.blockings += 1;
            let tree = this.in_order(parts, Self::plan);
            this.blockings -= 1;
            // With no parallel loop, a problem that is mostly its diagonal block gains nothing.
            for gain in this.draft.gains[earlier_gains..].iter_mut().filter(|_| survey.parallel.is_empty()) {
                gain.lengths.extend(
                    plain_iterator(&strip[&gain.stmt]).map(|depth| (depth, (size * 5 / 4).max(MIN_LENGTH))),
                );
            }
            tree
        };
        self.nest(survey.group, vec![Loop::new(strip.clone(), Step::Strip(size))], plan_parts).map(Some)
    }
}
