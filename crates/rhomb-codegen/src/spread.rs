//! Vectors whose lanes lie close together in memory: contiguous, reversed or interleaved with other data.
//!
//! They move in pieces of one vector each, which shuffles take apart or put together.

use rhomb_ir::{Type, Value};
use rhomb_optimize::MAX_INTERLEAVE;
use rhomb_scop::{Access, NodeId};

use crate::operation::mangled;
use crate::scratch::memory_type;
use crate::statement::{Emitter, Lane};

/// The lanes of a vector, `step` elements apart in memory.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub width: u32,
    pub step: i64,
}

impl Spread {
    /// How many elements lie between a lane and the lowest one.
    fn position(self, lane: u32) -> u32 {
        self.step.unsigned_abs() as u32 * if self.step < 0 { self.width - 1 - lane } else { lane }
    }

    /// The first position of each piece. None reaches past the highest lane.
    fn pieces(self) -> impl Iterator<Item = u32> {
        let last = self.position(0).max(self.position(self.width - 1)) + 1 - self.width;
        (0..last).step_by(self.width as usize).chain([last])
    }
}

impl Emitter<'_, '_> {
    /// Whether lanes that are `step` elements apart are best moved in whole vectors.
    pub fn is_dense(&self, step: i64, element: Type, is_masked: bool) -> bool {
        // Only AVX-512 can mask elements of less than four bytes.
        let can_mask = self.k.size_of(element) >= 4 || self.k.plan.target.vector_bytes == 64;
        step.abs() == 1 || ((2..=MAX_INTERLEAVE).contains(&step.abs()) && (can_mask || !is_masked))
    }

    fn piece_address(&mut self, id: NodeId, copy: &Lane, spread: Spread, start: u32) -> Value {
        let lowest =
            self.safe_address(id, copy, if spread.step < 0 { spread.width as usize - 1 } else { 0 }, None);
        let bytes = i64::from(start) * self.k.size_of(memory_type(self.statement.body.nodes[id].ty));
        let offset = self.k.a.i64(bytes);
        if start == 0 { lowest } else { self.k.a.offset(lowest, offset) }
    }

    /// The lanes of `vector` at their places in one piece, with zeros between them.
    fn piece(&mut self, vector: Value, spread: Spread, start: u32) -> Value {
        let lane = |place: u32| (0..spread.width).find(|&lane| spread.position(lane) == start + place);
        let ty = self.k.a.type_of(vector);
        let zero = self.k.a.zero(ty);
        match spread.step {
            1 => vector,
            _ => self.k.a.shuffle(
                vector,
                zero,
                (0..spread.width).map(|place| lane(place).unwrap_or(spread.width)),
            ),
        }
    }

    /// With no mask, what lies between the lanes is loaded too. It belongs to the same object.
    pub fn load_spread(
        &mut self,
        id: NodeId,
        access: &Access,
        copy: &Lane,
        spread: Spread,
        mask: Option<Value>,
    ) -> Value {
        let element = memory_type(self.statement.body.nodes[id].ty);
        let (ty, align) = (Self::widened(element, Some(spread.width)), self.alignment(access, element));
        let mut vector = self.k.a.zero(ty);
        for start in spread.pieces() {
            let address = self.piece_address(id, copy, spread, start);
            self.prefetch(access, address, spread.step * self.k.size_of(element));
            let piece = match mask {
                None => self.k.a.load(ty, address, align),
                Some(mask) => {
                    let args = [
                        address,
                        self.k.a.func.int(Type::I32, align.into()),
                        self.piece(mask, spread, start),
                        self.k.a.zero(ty),
                    ];
                    self.k.a.call(ty, &format!("llvm.masked.load.{}.p0", mangled(ty)), &args)
                }
            };
            let pick = |lane: u32| {
                spread
                    .position(lane)
                    .checked_sub(start)
                    .filter(|&place| place < spread.width)
                    .map_or(lane, |place| spread.width + place)
            };
            vector = if spread.step == 1 {
                piece
            } else {
                self.k.a.shuffle(vector, piece, (0..spread.width).map(pick))
            };
        }
        vector
    }

    pub fn store_spread(
        &mut self,
        id: NodeId,
        access: &Access,
        copy: &Lane,
        spread: Spread,
        value: Value,
        mask: Option<Value>,
    ) {
        let align = self.alignment(access, memory_type(self.statement.body.nodes[id].ty));
        let mask = mask.or_else(|| {
            (spread.step.abs() > 1).then(|| self.k.a.int_vector(1, (0..spread.width).map(|_| 1)))
        });
        for start in spread.pieces() {
            let (address, piece) =
                (self.piece_address(id, copy, spread, start), self.piece(value, spread, start));
            let Some(mask) = mask else { return self.k.a.store(piece, address, align) };
            let args =
                [piece, address, self.k.a.func.int(Type::I32, align.into()), self.piece(mask, spread, start)];
            let name = format!("llvm.masked.store.{}.p0", mangled(self.k.a.type_of(value)));
            self.k.a.call(Type::Void, &name, &args);
        }
    }
}
