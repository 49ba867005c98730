//! Accesses that are strided along the vector's lanes and contiguous along those of another loop.
//!
//! A square of such elements moves between memory and registers row by row, and is transposed in between.

use itertools::Itertools;
use rhomb_ir::{Builder, Value};
use rhomb_scop::{Access, NodeId};

use crate::statement::{Emitter, Lane};

/// Shuffles within this many bytes are the cheap ones on every target.
const SEGMENT_BYTES: i64 = 16;

/// The loop with scalar lanes along which an access is contiguous.
#[derive(Clone, Copy)]
pub(crate) struct Across {
    index: usize,
    backwards: bool,
}

/// Transposes a square whose side is a power of two. Interleaving rows transposes the blocks that lie within
/// one segment of `segment` elements, and then ever larger blocks trade places across the diagonal.
fn transposed(b: &mut Builder, mut rows: Vec<Value>, segment: u32) -> Vec<Value> {
    let side = rows.len() as u32;
    let segment = segment.min(side);
    for _ in 0..segment.ilog2() {
        let interleave = |row: u32| {
            let first = row - row % segment + row % segment / 2;
            let pick = |lane: u32| {
                lane - lane % segment + lane % segment / 2 + row % 2 * segment / 2 + lane % 2 * side
            };
            b.shuffle(rows[first as usize], rows[(first + segment / 2) as usize], (0..side).map(pick))
        };
        rows = (0..side).map(interleave).collect();
    }
    for block in (segment.ilog2()..side.ilog2()).map(|power| 1 << power) {
        let trade = |row: u32| {
            let pick = |lane: u32| (lane & !block) + (row & block) + if lane & block == 0 { 0 } else { side };
            b.shuffle(rows[(row & !block) as usize], rows[(row | block) as usize], (0..side).map(pick))
        };
        rows = (0..side).map(trade).collect();
    }
    rows
}

impl Emitter<'_, '_> {
    /// How node `id` can move whole squares. Every lane must be active.
    pub fn across(&self, id: NodeId) -> Option<Across> {
        let (node, (vector, width)) = (&self.statement.body.nodes[id], self.vector?);
        let is_plain = self.constraints.is_empty() && node.guard.or(node.offset()).is_none();
        (is_plain
            && self.width(id).is_some()
            && self.lane_step(id, vector).is_none_or(|step| step.abs() != 1))
        .then_some(())?;
        self.k.lanes.iter().enumerate().find_map(|(index, lanes)| {
            let step = self.lane_step(id, index).filter(|step| step.abs() == 1)?;
            (lanes.size % i64::from(width) == 0).then_some(Across { index, backwards: step < 0 })
        })
    }

    /// The copies that share a square with `copy`, in the order of their addresses.
    fn square(&self, copy: &Lane, Across { index, backwards }: Across) -> Vec<Lane> {
        let side = i64::from(self.vector.expect("there is a vector").1);
        let member = |offset: i64| {
            let mut member = copy.clone();
            member[index] += if backwards { side - 1 - offset } else { offset } - copy[index] % side;
            member
        };
        (0..side).map(member).collect()
    }

    /// The address of each row of the square whose lowest column is `lowest`.
    fn rows(&mut self, access: &Access, lowest: &Lane, across: Across, bytes: i64) -> Vec<Value> {
        let lanes = self.lanes_of(lowest);
        let row = |lane: &Lane| {
            let address = self.address(access, lane);
            self.prefetch(access, address, if across.backwards { -bytes } else { bytes });
            address
        };
        lanes.iter().map(row).collect()
    }

    /// Loads node `id` for all the copies of a square.
    pub fn load_square(&mut self, id: NodeId, access: &Access, copy: &Lane, across: Across) {
        let (members, element) = (self.square(copy, across), self.statement.body.nodes[id].ty);
        let (bytes, align) = (self.k.size_of(element), self.alignment(access, element));
        let ty = Self::widened(element, self.width(id));
        let addresses = self.rows(access, &members[0], across, bytes);
        let rows = addresses.into_iter().map(|address| self.k.a.load(ty, address, align)).collect();
        let columns = transposed(&mut self.k.a, rows, (SEGMENT_BYTES / bytes) as u32);
        self.values.extend(members.into_iter().map(|member| (id, member)).zip(columns));
    }

    /// Stores node `id` for all the copies of a square, if `copy` is the last of them.
    pub fn store_square(&mut self, id: NodeId, access: &Access, copy: &Lane, across: Across) {
        let (members, node) = (self.square(copy, across), &self.statement.body.nodes[id]);
        if members.iter().max() != Some(copy) {
            return;
        }
        let (bytes, align) = (self.k.size_of(node.ty), self.alignment(access, node.ty));
        let column = |member: &Lane| self.broadcast(self.value(node.args[0], member), self.width(id));
        let columns = members.iter().map(column).collect_vec();
        let rows = transposed(&mut self.k.a, columns, (SEGMENT_BYTES / bytes) as u32);
        for (address, row) in self.rows(access, &members[0], across, bytes).into_iter().zip(rows) {
            self.k.a.store(row, address, align);
        }
    }
}
