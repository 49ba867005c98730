//! The register tile, with its cache tiles and packed operands.
//!
//! The layering is that of Goto and van de Geijn, "Anatomy of high-performance matrix multiplication"
//! (2008), for any statement that has the shape of a product:
//!
//! ```text
//! for each block of rows, and each block of the reduction, in order
//!   pack what depends on rows alone                       (stays in L3; one tile's share in L1)
//!   for each block of columns
//!     pack what depends on columns alone                  (stays in L2)
//!     for each tile: load accumulators; run the reduction's block, in order; store them
//! ```
//!
//! Every accumulator sees its updates in the source's order, so the bits do not change. An operand is a
//! largest expression that does not depend on the other side, so `alpha * A[i][k]` is computed while packing.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use rhomb_ir::Type;
use rhomb_schedule::{Branch, Extension, Group, Loop, Pieces, Row, Step, StmtId, Tree, vars};
use rhomb_scop::{Access, Body, Node, NodeId, NodeKind};
use rhomb_sets::Aff;

use super::{Planned, Planner, Survey};
use crate::profit::Gain;
use crate::traits::{self, Motion, Product};
use crate::{Dimension, Layout, Technique};

/// Below this many updates, packing and checking cost more than the tile saves.
const MIN_VOLUME: i64 = 6000;
/// The fewest rows and columns for which the tile beats plain loops, though most of it is idle.
const MIN_SIDE: i64 = 4;
/// Elements added to each packed row or panel, so that neighbours fall into different cache sets.
const PADDING: i64 = 16;

/// One of the two parallel dimensions of the tile.
#[derive(Clone)]
struct Side {
    iterator: usize,
    /// The other side's iterator.
    across: usize,
    lanes: i64,
    width: i64,
    block: i64,
    /// The nodes that change along this side and the reduction, and not along the other side.
    operands: Vec<NodeId>,
}

/// The reduction's iterator, the length of its blocks, and the counter that holds a block's origin.
#[derive(Clone, Copy)]
struct Depth {
    iterator: usize,
    block: i64,
    level: usize,
}

fn round_up(value: i64, multiple: i64) -> i64 {
    value.saturating_add(multiple - 1) / multiple * multiple
}

impl Planner<'_> {
    pub(super) fn register_tile(&mut self, survey: &Survey) -> Planned<Option<Tree>> {
        let (group, id) = (survey.group, survey.heavy[0]);
        let parallel = survey.parallel.iter().filter_map(|row| survey.iterator(row)).collect_vec();
        for product in self.products(group, id).into_iter().filter(|_| group.pieces().len() == 1) {
            let outer = survey
                .free
                .iter()
                .copied()
                .filter(|d| ![product.rows, product.columns].contains(d) && !product.reduction.contains(d))
                .collect_vec();
            if ![product.rows, product.columns].iter().chain(&outer).all(|depth| parallel.contains(depth)) {
                continue;
            }
            let Some(sides) = self.sides(group, id, &product)? else { continue };
            let loops =
                outer.into_iter().map(|depth| Loop::new(group.iterator_row(depth), Step::Unit)).collect();
            return self.nest(group, loops, |this, inner| this.tile(inner, id, &product, sides)).map(Some);
        }
        Ok(None)
    }

    /// Sizes the tile to fill the registers. `None` if the product is too narrow, or would need gathers.
    fn sides(&self, group: &Group, id: StmtId, product: &Product) -> Planned<Option<[Side; 2]>> {
        let (body, width) = (self.body(id), self.width([id]));
        let operands = |along: usize, across: usize| operands(body, along, across, &product.reduction);
        let (for_rows, for_columns) =
            (operands(product.rows, product.columns), operands(product.columns, product.rows));
        let (row_span, column_span) =
            (self.span(group, id, product.rows)?, self.span(group, id, product.columns)?);
        let packed = body.needed_by(for_columns.iter().copied().filter(|_| product.reduction.len() == 1));
        let gathers = body.nodes.iter().enumerate().any(|(k, node)| {
            let in_loop = node
                .place()
                .is_some_and(|access| product.reduction.iter().any(|&depth| traits::mentions(access, depth)));
            in_loop
                && !packed[k]
                && traits::motion(&self.draft.arrays, node, product.columns) == Motion::Strided
        });
        if gathers || row_span < MIN_SIDE || column_span < MIN_SIDE {
            return Ok(None);
        }
        let inner = traits::spread(body, |k, _| for_rows.contains(&k) || for_columns.contains(&k));
        let operations = (0..body.nodes.len())
            .filter(|&k| inner[k] && body.nodes[k].operation().is_some())
            .count()
            - for_rows.iter().chain(&for_columns).filter(|&&k| body.nodes[k].operation().is_some()).count();
        let spare = i64::from(operations > 1) + i64::from(operations > 1 || !self.target.has_fma);
        let fits = |&(rows, vectors): &(i64, i64)| {
            let registers = (rows + for_columns.len() as i64) * vectors + for_rows.len() as i64 + spare;
            registers <= self.target.vector_registers
                && rows - 2 < row_span
                && (vectors - 1) * width < column_span
        };
        // The most accumulators; then a shape in which each load, of a row or of a column, is shared.
        let (rows, vectors) = iproduct!([2, 4, 6, 8], 1..=3)
            .filter(fits)
            .max_by_key(|&(rows, vectors)| (rows * vectors, vectors > 1, rows))
            .unwrap_or((2, 1));
        let side = |iterator, across, lanes, width, operands| Side {
            iterator,
            across,
            lanes,
            width,
            block: lanes,
            operands,
        };
        Ok(Some([
            side(product.rows, product.columns, rows, 1, for_rows),
            side(product.columns, product.rows, vectors * width, width, for_columns),
        ]))
    }

    fn tile(
        &mut self,
        group: &Group,
        id: StmtId,
        product: &Product,
        [mut rows, mut columns]: [Side; 2],
    ) -> Planned {
        let mut body = self.body(id).clone();
        let technique = Technique::RegisterTile {
            rows: rows.lanes,
            columns: columns.lanes,
            width: columns.width,
            packed: product.reduction.len() == 1,
        };
        let lengths = vec![(rows.iterator, MIN_SIDE), (columns.iterator, MIN_SIDE)];
        self.draft.gains.push(Gain { stmt: id, technique, lengths, volume: (0, MIN_VOLUME) });
        let lanes = |side: &Side, anchor: Option<usize>| Loop {
            anchor: anchor.map(|level| vars::counter(level).into()),
            ..Loop::new(
                group.iterator_row(side.iterator),
                Step::Lanes { size: side.lanes, width: side.width },
            )
        };
        let &[reduction] = &product.reduction[..] else {
            return self.nest(group, vec![lanes(&rows, None), lanes(&columns, None)], |this, tile| {
                this.hold(tile, id, body, false)
            });
        };

        let (caches, level) = (self.target.caches, group.level());
        let bytes =
            |side: &Side| side.operands.iter().map(|&k| traits::bytes(body.nodes[k].ty)).sum::<i64>().max(1);
        let block = (caches.l1 / 3 / (rows.lanes * bytes(&rows)))
            .min(caches.l1 / 128)
            .min(self.span(group, id, reduction)?);
        let depth =
            Depth { iterator: reduction, block: round_up(block.max(1), columns.width), level: level + 1 };
        for (side, cache) in [(&mut rows, caches.l3 / 4), (&mut columns, caches.l2 / 2)] {
            let fitting = (cache / (depth.block * bytes(side)) / side.lanes).max(1) * side.lanes;
            side.block = fitting.min(round_up(self.span(group, id, side.iterator)?, side.lanes));
        }
        let strip = |iterator: usize, size: i64| Loop::new(group.iterator_row(iterator), Step::Strip(size));
        self.nest(
            group,
            vec![strip(rows.iterator, rows.block), strip(reduction, depth.block)],
            |this, outer| {
                let row_packs = this.pack(outer, id, &mut body, &rows, depth, [level, level + 3])?;
                let inner =
                    this.nest(outer, vec![strip(columns.iterator, columns.block)], |this, block| {
                        let column_packs =
                            this.pack(block, id, &mut body, &columns, depth, [level + 2, level + 5])?;
                        let tiles = vec![lanes(&rows, Some(level)), lanes(&columns, Some(level + 2))];
                        let tiles = this.nest(block, tiles, |this, tile| {
                            this.hold(tile, id, body.slice(body.effects()), true)
                        })?;
                        Ok(preceded(column_packs, tiles))
                    })?;
                Ok(preceded(row_packs, inner))
            },
        )
    }

    /// Makes a buffer and a statement that fills it for each operand of `side`, and lets `body` load from
    /// there. The levels are those of the side's block and of its lanes in the tile.
    fn pack(
        &mut self,
        group: &Group,
        id: StmtId,
        body: &mut Body,
        side: &Side,
        depth: Depth,
        [block_level, tile_level]: [usize; 2],
    ) -> Planned<Vec<Branch>> {
        let source = self.body(id);
        let target = traits::accumulator(source).expect("a product accumulates");
        let Some(domain) = self.projected(&group.pieces()[&id], &[side.across])? else {
            return Ok(Vec::new());
        };
        let (origin, own) = (Aff::from(vars::counter(block_level)), Aff::from(vars::iterator(side.iterator)));
        let step = Aff::from(vars::iterator(depth.iterator)) - vars::counter(depth.level);
        let mut packs = Vec::new();
        'operands: for &operand in &side.operands {
            let (mut fill, ty) = (source.slice([operand]), source.nodes[operand].ty);
            for access in fill.nodes.iter().filter_map(Node::place) {
                if self.may_meet(group, id, target, access)? {
                    continue 'operands;
                }
            }
            let is_contiguous = |along: usize| {
                fill.nodes
                    .iter()
                    .all(|node| traits::motion(&self.draft.arrays, node, along) != Motion::Strided)
            };
            // Rows are only broadcast from, so they may keep the layout that they have. Otherwise each
            // tile's lanes are neighbours, and follow each other in the order of the reduction.
            let keeps_rows = side.width == 1 && is_contiguous(depth.iterator);
            let (pitch, reads_across) = (depth.block + PADDING, is_contiguous(side.iterator) && !keeps_rows);
            let subscript = |lanes_level: usize| match Aff::from(vars::counter(lanes_level)) {
                _ if keeps_rows => (&own - &origin) * pitch + &step,
                first => (&first - &origin) * (depth.block + 1) + &step * side.lanes + (&own - first),
            };
            let array = self.add_buffer(
                ty,
                Layout::Buffer {
                    ty,
                    dimensions: vec![Dimension::Fixed(side.block * pitch)],
                    padded: true,
                    private: false,
                },
            );
            let access =
                |lanes_level| Access { array, subscripts: vec![subscript(lanes_level)], extent: 1, align: 1 };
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
}

fn preceded(before: Vec<Branch>, body: Tree) -> Tree {
    Tree::Extension(Box::new(Extension { before, body, after: Vec::new(), stand_ins: BTreeMap::new() }))
}

/// The largest expressions that load something, and change along `along` and the reduction but not `across`.
fn operands(body: &Body, along: usize, across: usize, reduction: &[usize]) -> Vec<NodeId> {
    let (moves, crosses) = (traits::varying(body, along), traits::varying(body, across));
    let reduces = traits::spread(body, |_, node| {
        node.place().is_some_and(|access| reduction.iter().any(|&depth| traits::mentions(access, depth)))
    });
    let is_used_across = |k: NodeId| {
        body.nodes
            .iter()
            .enumerate()
            .any(|(user, node)| crosses[user] && node.inputs().any(|input| input == k))
    };
    (0..body.nodes.len())
        .filter(|&k| {
            moves[k] && reduces[k] && !crosses[k] && body.nodes[k].ty != Type::BOOL && is_used_across(k)
        })
        .collect()
}
