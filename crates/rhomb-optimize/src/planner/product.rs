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
use rhomb_schedule::{Branch, Extension, Group, Loop, Step, StmtId, Tree, vars};
use rhomb_scop::{Body, NodeId};

use super::{Planned, Planner, Survey};
use crate::Technique;
use crate::profit::Gain;
use crate::traits::{self, Motion, Product};

/// Below this many updates, packing and checking cost more than the tile saves.
const MIN_VOLUME: i64 = 20_000;
/// The same where LLVM vectorises the source. Even a first call, which touches fresh pages, must not lose.
const MIN_VECTORIZED_VOLUME: i64 = 1_000_000;
/// A shorter reduction does not repay loading and storing the accumulators.
const MIN_DEPTH: i64 = 8;
/// The fewest rows and columns for which the tile beats plain loops, though most of it is idle.
const MIN_SIDE: i64 = 4;

/// One of the two parallel dimensions of the tile.
#[derive(Clone)]
pub(super) struct Side {
    pub iterator: usize,
    /// The other side's iterator.
    pub across: usize,
    pub lanes: i64,
    pub width: i64,
    pub block: i64,
    /// The nodes that change along this side and the reduction, and not along the other side.
    pub operands: Vec<NodeId>,
}

/// The reduction's iterator, the length of its blocks, and the counter that holds a block's origin.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    pub iterator: usize,
    pub block: i64,
    pub level: usize,
}

impl Side {
    /// Its loop in the tile, which starts at the counter of level `anchor`.
    fn lanes(&self, group: &Group, anchor: Option<usize>) -> Loop {
        Loop {
            anchor: anchor.map(|level| vars::counter(level).into()),
            ..Loop::new(
                group.iterator_row(self.iterator),
                Step::Lanes { size: self.lanes, width: self.width },
            )
        }
    }
}

fn unit_loops(group: &Group, iterators: &[usize]) -> Vec<Loop> {
    iterators.iter().map(|&depth| Loop::new(group.iterator_row(depth), Step::Unit)).collect()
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
            // What is packed whole stays so for all the loops that it does not depend on.
            let body = self.body(id);
            let moves = |&depth: &usize| sides[1].operands.iter().any(|&k| traits::varying(body, depth)[k]);
            let packs_whole = product.reduction.len() > 1 && self.has_gathers(body, &product, |_| false);
            let (around, inside): (Vec<_>, Vec<_>) =
                outer.into_iter().partition(|depth| !packs_whole || moves(depth));
            let plan = |this: &mut Self, inner: &Group| {
                this.record_tile(id, &sides, &product.reduction, packs_whole);
                match product.reduction[..] {
                    [reduction] => this.tile(inner, id, reduction, sides),
                    _ => {
                        this.tile_whole(inner, id, &product.reduction, sides, packs_whole.then_some(&inside))
                    }
                }
            };
            return self.nest(group, unit_loops(group, &around), plan).map(Some);
        }
        Ok(None)
    }

    /// Whether the reduction loads something that is strided across the columns, and not packed.
    fn has_gathers(&self, body: &Body, product: &Product, is_packed: impl Fn(NodeId) -> bool) -> bool {
        body.nodes.iter().enumerate().any(|(k, node)| {
            let in_loop = |access| product.reduction.iter().any(|&depth| traits::mentions(access, depth));
            node.place().is_some_and(in_loop)
                && !is_packed(k)
                && traits::motion(&self.draft.arrays, node, product.columns) == Motion::Strided
        })
    }

    /// Sizes the tile to fill the registers. `None` if the product is too narrow, or would need gathers.
    fn sides(&self, group: &Group, id: StmtId, product: &Product) -> Planned<Option<[Side; 2]>> {
        let (body, width) = (self.body(id), self.width([id]));
        let operands = |along: usize, across: usize| operands(body, along, across, &product.reduction);
        let (for_rows, for_columns) =
            (operands(product.rows, product.columns), operands(product.columns, product.rows));
        let (row_span, column_span) =
            (self.span(group, id, product.rows)?, self.span(group, id, product.columns)?);
        // A narrower vector that the columns fill needs no mask.
        let width =
            width.min(column_span.min(width).max(MIN_SIDE).cast_unsigned().next_power_of_two().cast_signed());
        let packed = body.needed_by(for_columns.iter().copied());
        if self.has_gathers(body, product, |k| packed[k]) || row_span < MIN_SIDE || column_span < MIN_SIDE {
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

    fn record_tile(
        &mut self,
        stmt: StmtId,
        [rows, columns]: &[Side; 2],
        reduction: &[usize],
        packs_whole: bool,
    ) {
        let packed = packs_whole || reduction.len() == 1;
        let technique = Technique::RegisterTile {
            rows: rows.lanes,
            columns: columns.lanes,
            width: columns.width,
            packed,
        };
        let (scale, volume) =
            if self.vectorized[stmt.0] { (4, MIN_VECTORIZED_VOLUME) } else { (1, MIN_VOLUME) };
        let mut lengths = vec![(rows.iterator, scale * MIN_SIDE), (columns.iterator, MIN_SIDE)];
        lengths.extend(reduction.iter().exactly_one().ok().map(|&depth| (depth, scale.min(2) * MIN_DEPTH)));
        self.draft.gains.push(Gain { stmt, technique, lengths, volume: (0, volume) });
    }

    /// A reduction over several loops is not cut into blocks. If the columns' operands must be packed, one tile's
    /// share of them is, and the loops `inside` reuse it.
    fn tile_whole(
        &mut self,
        group: &Group,
        id: StmtId,
        reduction: &[usize],
        [rows, columns]: [Side; 2],
        inside: Option<&Vec<usize>>,
    ) -> Planned {
        let (mut body, level) = (self.body(id).clone(), group.level());
        let Some(inside) = inside else {
            let tiles = vec![rows.lanes(group, None), columns.lanes(group, None)];
            return self.nest(group, tiles, |this, tile| this.hold(tile, id, body, false));
        };
        let strip = Loop::new(group.iterator_row(columns.iterator), Step::Strip(columns.lanes));
        self.nest(group, vec![strip], |this, block| {
            let hidden = [&inside[..], &[rows.iterator]].concat();
            let packs = this.pack_whole(block, id, &mut body, &columns, reduction, &hidden)?;
            let tiles =
                [unit_loops(group, inside), vec![rows.lanes(group, None), columns.lanes(group, Some(level))]]
                    .concat();
            let tiles =
                this.nest(block, tiles, |this, tile| this.hold(tile, id, body.slice(body.effects()), false))?;
            Ok(preceded(packs, tiles))
        })
    }

    fn tile(
        &mut self,
        group: &Group,
        id: StmtId,
        reduction: usize,
        [mut rows, mut columns]: [Side; 2],
    ) -> Planned {
        let mut body = self.body(id).clone();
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
                // Rows that only one tile reads are read in place.
                let row_packs = match this.span(group, id, columns.iterator)? > columns.lanes {
                    true => this.pack(outer, id, &mut body, &rows, depth, [level, level + 3])?,
                    false => Vec::new(),
                };
                let inner =
                    this.nest(outer, vec![strip(columns.iterator, columns.block)], |this, block| {
                        let column_packs =
                            this.pack(block, id, &mut body, &columns, depth, [level + 2, level + 5])?;
                        let tiles =
                            vec![rows.lanes(group, Some(level)), columns.lanes(group, Some(level + 2))];
                        let tiles = this.nest(block, tiles, |this, tile| {
                            this.hold(tile, id, body.slice(body.effects()), true)
                        })?;
                        Ok(preceded(column_packs, tiles))
                    })?;
                Ok(preceded(row_packs, inner))
            },
        )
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
