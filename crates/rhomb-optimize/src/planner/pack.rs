//! Copying the operands of a register tile into buffers, in the order in which it reads them.

use itertools::Itertools;
use rhomb_schedule::{Branch, Group, Loop, Pieces, Row, Step, StmtId, Tree, vars};
use rhomb_scop::{Access, Body, Extent, Node, NodeId, NodeKind};
use rhomb_sets::Aff;

use super::product::{Depth, Side};
use super::{Planned, Planner};
use crate::traits::{self, Motion};
use crate::{Dimension, Layout};

/// Elements added to each packed row or panel, so that neighbours fall into different cache sets.
const PADDING: i64 = 16;

impl Planner<'_> {
    /// The operands of `side` that the product does not overwrite, each with the code that computes it.
    fn packable(&self, group: &Group, id: StmtId, side: &Side) -> Planned<Vec<(NodeId, Body)>> {
        let source = self.body(id);
        let target = traits::accumulator(source).expect("a product accumulates");
        let mut found = Vec::new();
        'operands: for &operand in &side.operands {
            let fill = source.slice([operand]);
            for access in fill.nodes.iter().filter_map(Node::place) {
                if self.may_meet(group, id, target, access)? {
                    continue 'operands;
                }
            }
            found.push((operand, fill));
        }
        Ok(found)
    }

    /// Room for a block of an iterator's values and `padding` more. A small problem then touches few pages.
    fn fitted(&self, id: StmtId, iterator: usize, block: i64, padding: i64) -> Planned<Dimension> {
        let (domain, first) = (&self.model[id.0].domain, Aff::from(vars::iterator(iterator)));
        let rounded = |extent: Extent| {
            let round = |end: Aff| end.floor_div(PADDING) * PADDING + (PADDING - 1 + padding);
            Extent {
                upper: extent.upper.into_iter().map(|ends| ends.into_iter().map(round).collect()).collect(),
                ..extent
            }
        };
        let extent = Extent::of([(domain, &first)], self.budget)?;
        Ok(extent.map_or(Dimension::Fixed(block + padding), |own| {
            Dimension::AtMost(block + padding, rounded(own))
        }))
    }

    /// Makes a buffer and a statement that fills it for each operand of `side`, and lets `body` load from
    /// there. The levels are those of the side's block and of its lanes in the tile.
    pub(super) fn pack(
        &mut self,
        group: &Group,
        id: StmtId,
        body: &mut Body,
        side: &Side,
        depth: Depth,
        [block_level, tile_level]: [usize; 2],
    ) -> Planned<Vec<Branch>> {
        let Some(domain) = self.projected(&group.pieces()[&id], &[side.across])? else {
            return Ok(Vec::new());
        };
        let (origin, own) = (Aff::from(vars::counter(block_level)), Aff::from(vars::iterator(side.iterator)));
        let step = Aff::from(vars::iterator(depth.iterator)) - vars::counter(depth.level);
        let mut packs = Vec::new();
        for (operand, mut fill) in self.packable(group, id, side)? {
            let ty = body.nodes[operand].ty;
            let is_contiguous = |along: usize| {
                fill.nodes
                    .iter()
                    .all(|node| traits::motion(&self.draft.arrays, node, along) != Motion::Strided)
            };
            // Rows are only broadcast from, so they may keep the layout that they have. Otherwise each
            // tile's lanes are neighbours, and follow each other in the order of the reduction.
            let keeps_rows = side.width == 1 && is_contiguous(depth.iterator);
            let reads_across = is_contiguous(side.iterator) && !keeps_rows;
            let subscripts = |lanes_level: usize| match Aff::from(vars::counter(lanes_level)) {
                _ if keeps_rows => vec![&own - &origin, step.clone()],
                first => vec![&first - &origin, &step * side.lanes + (&own - first)],
            };
            let padding = if keeps_rows { PADDING.max(self.width([id])) } else { 1 };
            let dimensions = vec![
                self.fitted(id, side.iterator, side.block, side.lanes)?,
                self.fitted(id, depth.iterator, depth.block, padding)?,
            ];
            let array = self.add_buffer(ty, Layout::Buffer { ty, dimensions, padded: true, private: false });
            let access =
                |lanes_level| Access { array, subscripts: subscripts(lanes_level), extent: 1, align: 1 };
            body.nodes[operand] = Node::new(NodeKind::Load(access(tile_level)), ty, []);
            fill.push(Node::new(
                NodeKind::Store(access(group.level() + usize::from(reads_across))),
                ty,
                [fill.nodes.len() - 1],
            ));
            let copy = self.add_statement(id, fill);

            let over = |iterator: usize, step: Step, anchor: &Aff| Loop {
                anchor: Some(anchor.clone()).filter(|_| step != Step::Unit),
                ..Loop::new(Row::from([(copy, vars::iterator(iterator).into())]), step)
            };
            let (width, first_step) = (self.width([id]), Aff::from(vars::counter(depth.level)));
            let lanes = over(
                side.iterator,
                Step::Lanes {
                    size: side.lanes,
                    width: if reads_across && side.width == 1 { side.lanes } else { side.width },
                },
                &origin,
            );
            let loops = match (keeps_rows, reads_across) {
                (true, _) => [lanes, over(depth.iterator, Step::Lanes { size: width, width }, &first_step)],
                (_, true) => [over(depth.iterator, Step::Unit, &first_step), lanes],
                (_, false) => [lanes, over(depth.iterator, Step::Unit, &first_step)],
            };
            packs.push(Branch {
                pieces: Pieces::from([(copy, domain.clone())]),
                tree: Tree::nest(loops, Tree::Leaf),
            });
        }
        Ok(packs)
    }

    /// Like [`Self::pack`] for the whole of a reduction, and the one tile of columns that the last counter starts.
    /// The operands do not depend on the `hidden` iterators.
    pub(super) fn pack_whole(
        &mut self,
        group: &Group,
        id: StmtId,
        body: &mut Body,
        side: &Side,
        reduction: &[usize],
        hidden: &[usize],
    ) -> Planned<Vec<Branch>> {
        let origin = Aff::from(vars::counter(group.level() - 1));
        let mut subscripts = reduction.iter().map(|&depth| Aff::from(vars::iterator(depth))).collect_vec();
        let extents = subscripts.iter().map(|own| Extent::of([(&self.model[id.0].domain, own)], self.budget));
        let (Some(extents), Some(domain)) =
            (extents.collect::<Planned<Option<Vec<_>>>>()?, self.projected(&group.pieces()[&id], hidden)?)
        else {
            return Ok(Vec::new());
        };
        let dimensions =
            extents.into_iter().map(Dimension::Dynamic).chain([Dimension::Fixed(side.lanes)]).collect_vec();
        subscripts.push(Aff::from(vars::iterator(side.iterator)) - &origin);
        let others = group
            .free_iterators(id)
            .into_iter()
            .filter(|depth| !hidden.contains(depth) && *depth != side.iterator);
        let mut packs = Vec::new();
        for (operand, mut fill) in self.packable(group, id, side)? {
            let ty = body.nodes[operand].ty;
            let array = self.add_buffer(
                ty,
                Layout::Buffer { ty, dimensions: dimensions.clone(), padded: true, private: false },
            );
            let access = Access { array, subscripts: subscripts.clone(), extent: 1, align: 1 };
            body.nodes[operand] = Node::new(NodeKind::Load(access.clone()), ty, []);
            fill.push(Node::new(NodeKind::Store(access), ty, [fill.nodes.len() - 1]));
            let copy = self.add_statement(id, fill);
            let over =
                |depth: usize| Loop::new(Row::from([(copy, vars::iterator(depth).into())]), Step::Unit);
            let loops = others.clone().chain([side.iterator]).map(over).collect_vec();
            packs.push(Branch {
                pieces: Pieces::from([(copy, domain.clone())]),
                tree: Tree::nest(loops, Tree::Leaf),
            });
        }
        Ok(packs)
    }
}
