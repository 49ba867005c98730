//! Nests with no parallel loop on the outside, but with one inside: time steps over a grid, and pivots.

use itertools::Itertools;
use rhomb_schedule::{Distance, Group, Loop, Row, Step, Tree, vars};
use rhomb_scop::Storage;
use rhomb_sets::{Constraint, Polyhedron};

use super::{Planned, Planner, Survey};
use crate::Technique;
use crate::profit::Gain;
use crate::traits;

/// The lengths that are assumed for a row of a plane grid and of a solid one, where the model has none.
const TYPICAL_ROW: [i64; 2] = [2048, 128];
const MAX_STEPS: i64 = 24;
/// Where planes are cut into strips, each step adds rows to a strip, so few steps are best.
const STEPS_IN_STRIPS: i64 = 6;
/// A strip of a plane has at least this many rows.
const FEW_ROWS: i64 = 8;

impl Planner<'_> {
    /// Skewed loops would make the elements of a temporary live all at once.
    fn can_skew(&self, survey: &Survey) -> bool {
        survey.parallel.is_empty()
            && survey.band.len() > 1
            && survey.group.ids().flat_map(|id| self.temporaries(id)).all(|(_, rank)| rank == 0)
    }

    /// Pipelines several time steps over whole rows or planes, each step a little behind the one before.
    /// The inner loops stay long, and the grid crosses the memory bus once for all those steps.
    pub(super) fn time_tile(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let (group, id) = (survey.group, survey.heavy[0]);
        let (&[time, outer, ref inner @ ..], [steps, rest @ ..], true) =
            (&survey.free[..], &survey.band[..], self.can_skew(survey))
        else {
            return Ok(None);
        };
        let moves_outer_only = |row: &&Row| {
            row[&id].uses(vars::iterator(outer))
                && !inner.iter().any(|&depth| row[&id].uses(vars::iterator(depth)))
        };
        let Some(slabs) = rest.iter().find(moves_outer_only) else { return Ok(None) };
        let skew = slabs[&id].coefficient(vars::iterator(time)).to_i64().unwrap_or(0);
        if survey.iterator(steps) != Some(time) || skew == 0 {
            return Ok(None);
        }
        let one_step = group.enter(&Loop::new(steps.clone(), Step::Unit), self.budget)?;
        for &id in &survey.heavy {
            let own = one_step.subset(&[id]);
            if own.distance(&own.iterator_row(self.model[id.0].depth() - 1), self.budget)? != Distance::Zero {
                return Ok(None);
            }
        }
        // The bytes of one row or plane of each grid. An array may hold several.
        let grids = survey
            .heavy
            .iter()
            .flat_map(|&id| &self.body(id).nodes)
            .filter_map(|node| Some((node.place()?, traits::bytes(node.ty))));
        let slab = |(access, bytes): (&rhomb_scop::Access, i64)| {
            let Storage::Memory { strides, row_pointers, .. } = &self.draft.arrays[access.array].storage
            else {
                return None;
            };
            let k = access.subscripts.iter().position(|subscript| subscript.uses(vars::iterator(outer)))?;
            let typical = bytes
                .saturating_mul(TYPICAL_ROW[usize::from(inner.len() > 1)].saturating_pow(inner.len() as u32));
            Some((
                (access.array, access.subscripts[..k].to_vec(), access.subscripts[k].without_constant()),
                if strides[k].params.is_empty() && k + 1 < strides.len() && !row_pointers {
                    strides[k].bytes
                } else {
                    typical
                },
                bytes,
            ))
        };
        let slabs_of_grids = grids.filter_map(slab).sorted().dedup_by(|a, b| a.0 == b.0).collect_vec();
        let (slab, point) = slabs_of_grids
            .iter()
            .fold((1i64, 1), |(slab, point), grid| (slab.saturating_add(grid.1), point + grid.2));
        let caches = self.target.caches;
        let fitting = |cache: i64, slab: i64| {
            Some(((cache / slab - 2) / skew).min(MAX_STEPS)).filter(|&count| count >= 3)
        };
        let (strip, unit) = (
            |row: &Row, size| Loop::new(row.clone(), Step::Strip(size)),
            |row: &Row| Loop::new(row.clone(), Step::Unit),
        );
        let moves_rows = |row: &&Row| {
            inner.len() > 1
                && row[&id].uses(vars::iterator(inner[0]))
                && !row[&id].uses(vars::iterator(inner[1]))
        };
        // What must stay in a cache: a run of points, whole slabs, or a strip of each plane.
        let (count, cache, across) = match (fitting(caches.l2 * 3 / 4, slab), rest.iter().find(moves_rows)) {
            _ if inner.is_empty() => {
                (MAX_STEPS, caches.l2, vec![strip(slabs, (caches.l1 / 2 / point).max(FEW_ROWS))])
            }
            (Some(count), _) => (count, caches.l2 * 3 / 4, vec![unit(slabs)]),
            (None, Some(rows)) => {
                let (count, row) = (STEPS_IN_STRIPS, (slab * point).isqrt());
                let size = (2 * caches.l2 / row / (skew * count + 2) - skew * count).max(FEW_ROWS);
                (count, caches.l3, vec![strip(rows, size), unit(slabs)])
            }
            (None, None) if let Some(count) = fitting(caches.l3, slab) => {
                (count, caches.l3, vec![unit(slabs)])
            }
            (None, None) => return Ok(None),
        };
        let technique = Technique::TimeTile { steps: count };
        self.draft.gains.push(Gain {
            stmt: id,
            technique,
            lengths: Vec::new(),
            volume: (outer, 2 * cache / point),
        });
        let loops = [vec![strip(steps, count)], across, vec![unit(steps)]].concat();
        self.nest(group, loops, |this, slab| {
            slab.sequence(&slab.components(), |component| this.plan(component))
        })
        .map(Some)
    }

    /// Splits an inner loop around the one iteration that overwrites an element which all of them read.
    /// The iterations on either side are then independent.
    pub(super) fn split_at_pivot(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let (group, id) = (survey.group, survey.heavy[0]);
        let (&[depth], 1, true) = (&survey.free[..], group.pieces().len(), group.has_dependences()) else {
            return Ok(None);
        };
        let nodes = &self.body(id).nodes;
        let Some(written) = nodes.iter().find(|node| node.is_store()).and_then(|store| store.place()) else {
            return Ok(None);
        };
        let Some(k) =
            written.subscripts.iter().position(|subscript| subscript.coefficient(vars::iterator(depth)) == 1)
        else {
            return Ok(None);
        };
        for pivot in nodes
            .iter()
            .filter_map(|node| node.place())
            .filter(|read| read.array == written.array && !traits::mentions(read, depth))
        {
            let (own, fixed) = (&written.subscripts[k], &pivot.subscripts[k]);
            let zones =
                [Constraint::lt(own, fixed), Constraint::equal(own, fixed), Constraint::lt(fixed, own)]
                    .map(Polyhedron::from);
            let parts: Vec<Group> =
                zones.iter().map(|zone| group.restrict(|_| Some(zone.clone()), self.budget)).try_collect()?;
            if !own.divides(vars::is_iterator) && !parts.iter().any(Group::has_dependences) {
                return self.in_order(parts, Self::plan).map(Some);
            }
        }
        Ok(None)
    }
}
