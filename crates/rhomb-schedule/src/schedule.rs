//! Complete schedules: the source's own, and one made of permutable bands.

use itertools::Itertools;
use rhomb_sets::{Budget, OverBudget};

use crate::{Branch, Distance, Group, Loop, Row, Step, StmtId, Tree, find_band};

impl Group<'_> {
    /// A sequence with a branch for each list of statements, planned by `plan`.
    pub fn sequence<E>(
        &self,
        parts: &[Vec<StmtId>],
        mut plan: impl FnMut(&Self) -> Result<Tree, E>,
    ) -> Result<Tree, E> {
        if parts.len() == 1 {
            return plan(self);
        }
        let branch = |ids: &Vec<StmtId>| {
            let part = self.subset(ids);
            Ok(Branch { tree: plan(&part)?, pieces: part.pieces().clone() })
        };
        parts.iter().map(branch).try_collect().map(Tree::Sequence)
    }

    /// The outermost source loop around all the statements along which something still varies. Every
    /// dependence runs forward along it, since all that are left have equal iterators outside it.
    pub fn source_loop(&self, budget: &Budget) -> Result<Option<Row>, OverBudget> {
        for depth in 0..self.shared_depth() {
            let row = self.iterator_row(depth);
            if row.iter().any(|(&id, aff)| self.varies(id, aff))
                || self.distance(&row, budget)? != Distance::Zero
            {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// The number of source loops around all the statements.
    pub fn shared_depth(&self) -> usize {
        let first = self.ids().next().map(|id| self.statement(id));
        first.and_then(|first| self.ids().map(|id| first.shared_depth(self.statement(id))).min()).unwrap_or(0)
    }

    /// The statements, divided as the source divides them inside their shared loops.
    pub fn source_parts(&self) -> Vec<Vec<StmtId>> {
        let depth = self.shared_depth();
        // Statements that share a position have disjoint domains.
        let key = |&id: &StmtId| {
            (self.statement(id).position[depth], (self.statement(id).depth() == depth).then_some(id))
        };
        self.ids()
            .sorted_by_key(|id| (key(id), *id))
            .chunk_by(key)
            .into_iter()
            .map(|(_, ids)| ids.collect())
            .collect()
    }
}

/// The order of the source.
pub fn source_order(group: &Group, budget: &Budget) -> Result<Tree, OverBudget> {
    if let Some(row) = group.source_loop(budget)? {
        let lp = Loop::new(row, Step::Unit);
        let inner = source_order(&group.enter(&lp, budget)?, budget)?;
        return Ok(Tree::nest([lp], inner));
    }
    if group.pieces().len() == 1 {
        Ok(Tree::Leaf)
    } else {
        group.sequence(&group.source_parts(), |part| source_order(part, budget))
    }
}

/// Distributes as far as the dependences allow, and makes each component a band, outermost first. Bands
/// of two or more rows are tiled by `tile`, whose last size serves all further rows.
pub fn schedule(group: &Group, tile: &[i64], budget: &Budget) -> Result<Tree, OverBudget> {
    group.sequence(&group.components(), |component| {
        let rows = find_band(component, budget)?;
        if rows.is_empty() {
            return source_order(component, budget);
        }
        let sizes = tile.iter().chain(tile.last().into_iter().cycle()).take(if rows.len() > 1 {
            rows.len()
        } else {
            0
        });
        let strips = rows.iter().zip(sizes).map(|(row, &size)| Loop::new(row.clone(), Step::Strip(size)));
        let loops = strips.chain(rows.iter().map(|row| Loop::new(row.clone(), Step::Unit))).collect_vec();
        let inner = loops.iter().try_fold(component.clone(), |inner, lp| inner.enter(lp, budget))?;
        Ok(Tree::nest(loops, schedule(&inner, tile, budget)?))
    })
}
