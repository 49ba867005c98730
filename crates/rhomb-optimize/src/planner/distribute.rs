//! Deciding which components of a group run apart.
//!
//! A product needs its loops to itself, so it is split from its neighbours. All else keeps the source's
//! fusion, at least at the grain of a few rows, so that data is still read from memory once.

use itertools::Itertools;
use rhomb_schedule::{Distance, Group, Loop, Row, Step, StmtId, Tree};

use super::lanes::JAM;
use super::wavefront::STAGED_ROWS;
use super::{Planned, Planner, Survey};

/// Strips of a product's temporary are multiples of this, which most register tiles divide.
const GRAIN: i64 = 48;

impl Planner<'_> {
    pub(super) fn distribute(&mut self, group: &Group, components: &[Vec<StmtId>]) -> Planned<Option<Tree>> {
        if group.ids().all(|id| self.products(group, id).is_empty()) {
            let Some(outer) = group.source_loop(self.budget)? else {
                return self.keep_outer_loop(group, Self::plan).map(Some);
            };
            if self.has_threads && self.blocks_threads(group, components, &outer)? {
                return group.sequence(components, |component| self.plan(component)).map(Some);
            }
            // The cases of one statement share no data, and a time step's data does not stay in the cache.
            let has_cases = group.ids().map(|id| &self.model[id.0].position).sorted().dedup().count()
                < group.pieces().len();
            let is_time_loop = group.ids().any(|id| group.free_iterators(id).len() > 2)
                && group.distance(&outer, self.budget)? != Distance::Zero;
            if self.clusters(components).len() < components.len() || !(has_cases || is_time_loop) {
                return Ok(None);
            }
        }
        let clusters = self.clusters(components);
        if clusters.len() > 1 {
            return group.sequence(&clusters, |cluster| self.plan(cluster)).map(Some);
        }
        // The components pass a temporary between them. Running them together in blocks keeps it small.
        let depth = group
            .ids()
            .flat_map(|id| self.temporaries(id))
            .map(|(_, rank)| rank)
            .max()
            .unwrap_or(0)
            .min(group.shared_depth());
        let product = group.ids().find_map(|id| self.products(group, id).into_iter().next());
        let side = ((self.target.caches.l2 / 4).isqrt() / GRAIN).max(1) * GRAIN;
        let (mut loops, mut inner) = (Vec::new(), group.clone());
        for depth in 0..depth {
            let row = inner.iterator_row(depth);
            if inner.distance(&row, self.budget)? == Distance::Any {
                break;
            }
            if row.iter().any(|(&id, aff)| inner.varies(id, aff)) {
                let is_tiled =
                    product.as_ref().is_some_and(|product| [product.rows, product.columns].contains(&depth));
                loops.push(Loop::new(row, if is_tiled { Step::Strip(side) } else { Step::Unit }));
                inner = inner.enter(&loops[loops.len() - 1], self.budget)?;
            }
        }
        Ok(Some(Tree::nest(loops, inner.sequence(&inner.components(), |component| self.plan(component))?)))
    }

    /// Whether only light statements, such as one that sums partial results, keep the `outer` loop from being parallel.
    fn blocks_threads(&self, group: &Group, components: &[Vec<StmtId>], outer: &Row) -> Planned<bool> {
        let heavy = group.ids().max_set_by_key(|&id| group.free_iterators(id).len());
        let own = components
            .iter()
            .filter(|ids| ids.iter().any(|id| heavy.contains(id)))
            .flatten()
            .copied()
            .collect_vec();
        Ok(group.distance(outer, self.budget)? != Distance::Zero
            && group.subset(&own).distance(outer, self.budget)? == Distance::Zero)
    }

    /// Runs of components that are joined by a temporary with more than one element.
    fn clusters(&self, components: &[Vec<StmtId>]) -> Vec<Vec<StmtId>> {
        let temporaries = |ids: &[StmtId]| {
            ids.iter().flat_map(|&id| self.temporaries(id)).filter(|&(_, rank)| rank > 0).collect_vec()
        };
        let mut clusters: Vec<Vec<StmtId>> = Vec::new();
        for component in components {
            let own = temporaries(component);
            let start = clusters
                .iter()
                .position(|cluster| temporaries(cluster).iter().any(|shared| own.contains(shared)));
            let joined = clusters
                .drain(start.unwrap_or(clusters.len())..)
                .flatten()
                .chain(component.iter().copied())
                .collect();
            clusters.push(joined);
        }
        clusters
    }

    /// How many rows the statements should take turns on. Sums and vectors along rows read memory fastest a few
    /// rows at a time, but other recurrences need enough to fill several vectors.
    pub(super) fn strip_rows(&self, group: &Group, heavy: &[StmtId]) -> i64 {
        let is_recurrence = |&id: &StmtId| {
            let free = group.free_iterators(id);
            free.len() == 2 && !self.vectorized[id.0] && !self.is_sum(id, &free)
        };
        if heavy.iter().any(is_recurrence) { STAGED_ROWS } else { JAM }
    }

    /// The components of a group, but with neighbours together if they are recurrences in the same loop.
    fn recurrences_joined(&self, group: &Group) -> Vec<Vec<StmtId>> {
        let inner_loop = |id: &StmtId| {
            let position = &self.model[id.0].position;
            (!self.vectorized[id.0] && group.free_iterators(*id).len() == 2)
                .then(|| &position[..position.len() - 1])
        };
        let join = |a: Vec<StmtId>, b: Vec<StmtId>| match a.iter().chain(&b).map(inner_loop).all_equal_value()
        {
            Ok(Some(_)) => Ok([a, b].concat()),
            _ => Err((a, b)),
        };
        group.components().into_iter().coalesce(join).collect()
    }

    /// Runs the components of a double loop one after another on a few rows at a time. Each can then jam or
    /// vectorise in its own way while the rows are in the cache.
    pub(super) fn distribute_in_strips(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let group = survey.group;
        let Some(row) = group.source_loop(self.budget)?.filter(|_| survey.free.len() == 2) else {
            return Ok(None);
        };
        if survey.heavy.iter().all(|id| self.vectorized[id.0]) {
            return Ok(None);
        }
        let apart = |this: &mut Self, strip: &Group| {
            strip.sequence(&this.recurrences_joined(strip), |part| match part.components() {
                components if components.len() == 1 => this.plan(part),
                components => match this.vectorize_across_rows(&this.survey(part, false)?)? {
                    Some(tree) => Ok(tree),
                    None => part.sequence(&components, |component| this.plan(component)),
                },
            })
        };
        // A component that this loop ties together, as in a triangular solve, picks its own strips.
        let is_tied = |ids: &Vec<StmtId>| ids.len() > 1 || !self.vectorized[ids[0].0];
        let own = group.components().into_iter().find(|ids| ids.contains(&survey.heavy[0])).filter(is_tied);
        if let Some(own) = own
            && group.subset(&own).distance(&row, self.budget)? != Distance::Zero
        {
            return apart(self, group).map(Some);
        }
        let rows = self.strip_rows(group, &survey.heavy);
        self.nest(group, vec![Loop::new(row, Step::Strip(rows))], apart).map(Some)
    }
}
