//! Vectors of `i1`.
//!
//! A mask is cut into chunks as a vector with some size of lane is cut into registers. With AVX-512 a chunk is a
//! mask register, and the size is always 1, so that 64 lanes share one. Otherwise a chunk is a vector whose lanes
//! are all ones or all zeros, and have the size of those that were compared. Each use converts the mask to the
//! size that it needs.

use rhomb_ir::{BinaryOp, FloatPredicate, IntPredicate, Scalar, Type};
use rhomb_target::VectorLevel;

use super::Selector;
use super::compare::swapped;
use super::float::float_kind;
use super::lanes::{dimensions, register_lane};
use super::value::{Packed, Val, Vals, bits_of, imm, with_bits};
use crate::x64::inst::{Inst, Marks};
use crate::x64::machine::Variable;
use crate::x64::op::Op;
use crate::x64::reg::Reg;

/// The vector of integers that has the shape of a mask.
fn lanes_type(len: u32, lane: u8) -> Type {
    Type::Vector(Scalar::Int(8 * u32::from(lane)), len)
}

impl Selector<'_> {
    fn has_mask_registers(&self) -> bool {
        self.has(VectorLevel::Avx512)
    }

    /// The size of lane that a mask has, or else the one that fills 16 bytes.
    pub(super) fn mask_lane(&self, len: u32, mask: Val) -> u8 {
        match mask {
            Val::Mask { lane, .. } if !self.has_mask_registers() => lane,
            _ => (16 / len.next_power_of_two()).clamp(1, 8) as u8,
        }
    }

    /// The shape of the vector that each chunk suits.
    fn chunk_shapes(&mut self, len: u32, lane: u8) -> Vec<Packed> {
        self.parts(lanes_type(len, lane), Val::Undefined).into_iter().map(|(ty, _)| self.packed(ty)).collect()
    }

    fn mask_of(&mut self, mut lane: u8, mut chunks: Vec<Reg>) -> Val {
        while self.has_mask_registers() && lane > 1 {
            let op = [Op::Kunpckdq, Op::Kunpckwd, Op::Kunpckbw][lane.ilog2() as usize - 1];
            let join = |pair: &[Reg]| match *pair {
                [low, high] => self.define(Variable::MASK, Inst::of(op).a(high).b(low)),
                _ => pair[0],
            };
            (chunks, lane) = (chunks.chunks(2).map(join).collect(), lane / 2);
        }
        let start = self.groups.len() as u32;
        self.groups.extend(chunks.into_iter().map(Val::Reg));
        Val::Mask { chunks: start, lane }
    }

    /// The size of lane in which a mask is best kept.
    fn stored_lane(&self, len: u32, mask: Val) -> u8 {
        if self.has_mask_registers() { 1 } else { self.mask_lane(len, mask) }
    }

    pub(super) fn fresh_mask(&mut self, len: u32, like: Val) -> Val {
        let (lane, in_masks) = (self.stored_lane(len, like), self.has_mask_registers());
        let variable = |shape: Packed| if in_masks { Variable::MASK } else { Variable::vector(shape.size) };
        let chunks =
            self.chunk_shapes(len, lane).into_iter().map(|shape| self.variable(variable(shape))).collect();
        self.mask_of(lane, chunks)
    }

    /// The chunks of a mask for lanes of `lane` bytes.
    pub(super) fn chunks(&mut self, len: u32, mask: Val, lane: u8) -> Vec<Reg> {
        if !self.has_mask_registers() {
            let lanes = self.mask_lanes(len, mask, lane);
            return self
                .parts(lanes_type(len, lane), lanes)
                .into_iter()
                .map(|(ty, part)| self.reg(ty, part))
                .collect();
        }
        let chunk = |first: u32| match mask {
            Val::Mask { chunks, .. } => {
                match (self.int_reg(self.groups[(chunks + first / 64) as usize]), first % 64) {
                    (whole, 0) => whole,
                    (whole, count) => self.define(Variable::MASK, Inst::of(Op::Kshiftrq).b(whole).imm(count)),
                }
            }
            _ => self.mask_register(mask),
        };
        (0..len).step_by(64 / usize::from(lane)).map(chunk).collect()
    }

    pub(super) fn mask_register(&mut self, bits: Val) -> Reg {
        let bits = self.int_reg(bits);
        self.define(Variable::MASK, Inst::of(Op::KmovqFromGeneral).b(bits))
    }

    /// A mask as integers with lanes of `lane` bytes, which are -1 or 0.
    pub(super) fn mask_lanes(&mut self, len: u32, mask: Val, lane: u8) -> Val {
        let Val::Mask { chunks, lane: own } = mask else { return mask };
        if self.has_mask_registers() {
            let chunks = self.chunks(len, mask, lane);
            return self.build_parts(lanes_type(len, lane), |this, k, _, ty| {
                let packed = this.packed(ty);
                let op = packed.pick([Op::Pmovm2b, Op::Pmovm2w, Op::Pmovm2d, Op::Pmovm2q]);
                this.vector(Inst::new(op, packed.size).b(chunks[k])).into()
            });
        }
        let lanes = self.build_parts(lanes_type(len, own), |this, k, _, _| this.groups[chunks as usize + k]);
        self.resize_signs(lanes_type(len, own), lanes_type(len, lane), lanes)
    }

    /// The reverse of that.
    pub(super) fn mask_from_lanes(&mut self, len: u32, lane: u8, lanes: Val) -> Val {
        if self.has_mask_registers() {
            return self.compare_int_lanes(IntPredicate::Ne, lanes_type(len, lane), lanes, Val::Imm(0));
        }
        let chunks: Vec<Reg> = self
            .parts(lanes_type(len, lane), lanes)
            .into_iter()
            .map(|(ty, part)| self.reg(ty, part))
            .collect();
        self.mask_of(lane, chunks)
    }

    /// A mask as an integer of `len` bits.
    pub(super) fn mask_bits(&mut self, len: u32, mask: Val) -> Val {
        let Val::Mask { lane, .. } = mask else { return mask };
        let lane = if lane == 2 && !self.has_mask_registers() { 1 } else { lane };
        let chunks = self.chunks(len, mask, lane).into_iter().zip(self.chunk_shapes(len, lane));
        let field = |(chunk, shape): (Reg, Packed)| {
            let (inst, zero_from) = match self.has_mask_registers() {
                true => (Inst::of(Op::KmovqToGeneral), 64),
                false => (
                    Inst::new(shape.pick([Op::Pmovmskb, Op::Nop, Op::Movmskps, Op::Movmskpd]), shape.size),
                    shape.size / lane,
                ),
            };
            (shape.len, self.define(Variable { zero_from, ..Variable::GENERAL }, inst.b(chunk)).into())
        };
        let fields: Vec<(u32, Val)> = chunks.map(field).collect();
        self.concatenate(Type::int(len), &fields)
    }

    pub(super) fn mask_from_bits(&mut self, len: u32, bits: Val) -> Val {
        if let Val::Imm(0 | -1) | Val::Undefined = bits {
            return bits;
        }
        if self.has_mask_registers() {
            let chunks =
                self.limbs(len, bits, None).into_iter().map(|limb| self.mask_register(limb)).collect();
            return self.mask_of(1, chunks);
        }
        // Each lane gets a copy of the bits of its part, and tests its own.
        let lane = if len <= 2 {
            8
        } else if len <= 4 {
            4
        } else {
            2
        };
        let lanes = self.build_parts(lanes_type(len, lane), |this, _, first, ty| {
            let (packed, field) = (this.packed(ty), Type::int(dimensions(ty).1));
            let own = this.bit_field(Type::int(len), bits, first as u32, field);
            let own = this.resize(field, dimensions(ty).0, false, own);
            let copies = this.splat(ty, own);
            let single = this.table(lane.into(), (0..packed.size / lane).map(|k| 1 << k)).into();
            let tested = this.and(ty, copies, single);
            this.compare_packed(IntPredicate::Eq, packed, tested, single).into()
        });
        self.mask_from_lanes(len, lane, lanes)
    }

    pub(super) fn mask_binary(&mut self, op: BinaryOp, len: u32, a: Val, b: Val) -> Val {
        let (on_masks, on_lanes) = match op {
            BinaryOp::And | BinaryOp::Mul => (Op::Kandq, Op::Pand),
            BinaryOp::Or => (Op::Korq, Op::Por),
            BinaryOp::Xor | BinaryOp::Add | BinaryOp::Sub => (Op::Kxorq, Op::Pxor),
            BinaryOp::URem | BinaryOp::SRem => return Val::Imm(0),
            // The only count or divisor that is defined changes nothing.
            _ => return a,
        };
        let lane = self.stored_lane(len, a);
        let (shapes, first) = (self.chunk_shapes(len, lane), self.chunks(len, a, lane));
        let chunks: Vec<Reg> = if self.has_mask_registers() && (on_masks, b) == (Op::Kxorq, Val::Imm(-1)) {
            first.into_iter().map(|chunk| self.define(Variable::MASK, Inst::of(Op::Knotq).b(chunk))).collect()
        } else {
            let pairs = first.into_iter().zip(self.chunks(len, b, lane)).zip(shapes);
            let combine = |((a, b), shape): ((Reg, Reg), Packed)| match self.has_mask_registers() {
                true => self.define(Variable::MASK, Inst::of(on_masks).a(a).b(b)),
                false => self.vector_op(on_lanes, shape.size, a, b),
            };
            pairs.map(combine).collect()
        };
        self.mask_of(lane, chunks)
    }

    /// The mask whose chunks `compare` gives for the parts of two vectors.
    fn compare_parts(
        &mut self,
        ty: Type,
        a: Val,
        b: Val,
        mut compare: impl FnMut(&mut Self, Packed, Val, Val) -> Reg,
    ) -> Val {
        let parts = self.parts(ty, a).into_iter().zip(self.parts(ty, b));
        let chunks: Vec<Reg> = parts.map(|((ty, a), (_, b))| compare(self, self.packed(ty), a, b)).collect();
        self.mask_of(bits_of(ty) as u8 / 8, chunks)
    }

    pub(super) fn compare_int_lanes(&mut self, predicate: IntPredicate, ty: Type, a: Val, b: Val) -> Val {
        if register_lane(ty).is_some() {
            return self
                .compare_parts(ty, a, b, |this, packed, a, b| this.compare_packed(predicate, packed, a, b));
        }
        self.by_lanes(ty, with_bits(ty, 1), [a, b], |this, ty, [a, b]| this.compare_ints(predicate, ty, a, b))
    }

    fn compare_packed(&mut self, predicate: IntPredicate, packed: Packed, a: Val, b: Val) -> Reg {
        use IntPredicate::*;
        let (ty, bits) = (with_bits(packed.ty(), 8 * u32::from(packed.lane)), 8 * u32::from(packed.lane));
        if self.has_mask_registers() {
            let ops = if predicate.is_unsigned() {
                [Op::Pcmpub, Op::Pcmpuw, Op::Pcmpud, Op::Pcmpuq]
            } else {
                [Op::Pcmpb, Op::Pcmpw, Op::Pcmpd, Op::Pcmpq]
            };
            let inst = Inst::new(packed.pick(ops), packed.size)
                .a(self.packed_reg(packed, a))
                .b(self.packed_reg(packed, b));
            return self
                .define(Variable::MASK, inst.imm([0u8, 4, 6, 5, 1, 2, 6, 5, 1, 2][predicate as usize]));
        }
        let is_native = packed.lane < 8 || self.has(VectorLevel::Sse4);
        let result = match predicate {
            Eq if is_native => self.packed_op(
                packed.pick([Op::Pcmpeqb, Op::Pcmpeqw, Op::Pcmpeqd, Op::Pcmpeqq]),
                packed,
                a,
                b,
            ),
            Sgt if is_native => self.packed_op(
                packed.pick([Op::Pcmpgtb, Op::Pcmpgtw, Op::Pcmpgtd, Op::Pcmpgtq]),
                packed,
                a,
                b,
            ),
            Eq => {
                let halves = self.packed_op(Op::Pcmpeqd, packed, a, b);
                let inst = Inst::new(Op::Pshufd, 16).b(self.packed_reg(packed, halves)).imm(0b1011_0001);
                let crossed = self.vector(inst);
                self.and(ty, halves, crossed.into())
            }
            Sgt => {
                // The sign of `b - a`, flipped if that overflows.
                let (difference, signs_differ) = (self.subtract(ty, b, a), self.xor(ty, a, b));
                let changed = self.xor(ty, difference, b);
                let overflow = self.and(ty, signs_differ, changed);
                let less = self.xor(ty, difference, overflow);
                self.shift_by(BinaryOp::AShr, ty, less, 63)
            }
            Ugt => {
                let [a, b] = [a, b].map(|operand| self.xor(ty, operand, imm(bits, -1 << (bits - 1))));
                self.compare_packed(Sgt, packed, a, b).into()
            }
            Ult | Slt | Uge | Sge => self.compare_packed(swapped(predicate), packed, b, a).into(),
            Ne | Ule | Sle => {
                let opposite = self.compare_packed(
                    if predicate == Ne {
                        Eq
                    } else if predicate == Ule {
                        Ugt
                    } else {
                        Sgt
                    },
                    packed,
                    a,
                    b,
                );
                self.not(ty, opposite.into())
            }
        };
        self.packed_reg(packed, result)
    }

    pub(super) fn compare_float_lanes(&mut self, predicate: FloatPredicate, ty: Type, a: Val, b: Val) -> Val {
        use FloatPredicate::*;
        let mask = with_bits(ty, 1);
        if !matches!(register_lane(ty), Some(4 | 8)) || float_kind(ty).is_none() {
            return self
                .by_lanes(ty, mask, [a, b], |this, ty, [a, b]| this.compare_floats(predicate, ty, a, b));
        }
        let (code, a, b) = match predicate {
            False | True => return Val::Imm(-i64::from(predicate == True)),
            One | Ueq if !self.has(VectorLevel::Avx) => {
                let halves = if predicate == One { [Une, Ord] } else { [Oeq, Uno] };
                let [first, second] = halves.map(|half| self.compare_float_lanes(half, ty, a, b));
                return if predicate == One {
                    self.and(mask, first, second)
                } else {
                    self.or(mask, first, second)
                };
            }
            Oeq => (0u8, a, b),
            Olt => (1, a, b),
            Ogt => (1, b, a),
            Ole => (2, a, b),
            Oge => (2, b, a),
            Uno => (3, a, b),
            Une => (4, a, b),
            Uge => (5, a, b),
            Ule => (5, b, a),
            Ugt => (6, a, b),
            Ult => (6, b, a),
            Ord => (7, a, b),
            Ueq => (8, a, b),
            One => (12, a, b),
        };
        self.compare_parts(ty, a, b, |this, packed, a, b| {
            let (op, size) = this
                .float_form([Op::Cmpps, Op::Cmppd, Op::Cmpss, Op::Cmpsd], packed.ty())
                .expect("lanes that SSE has");
            let (a, b) = (this.packed_reg(packed, a), this.packed_reg(packed, b));
            let result = if this.has_mask_registers() { Variable::MASK } else { Variable::vector(size) };
            this.define(result, this.two_operands(op, size, a, b).imm(code))
        })
    }

    /// Selects each lane by a mask.
    pub(super) fn blend(&mut self, ty: Type, mask: Val, yes: Val, no: Val) -> Val {
        let (element, len) = dimensions(ty);
        if let Val::Imm(_) | Val::Undefined = mask {
            return self.choose(ty, mask, yes, no);
        }
        if element == Type::BOOL {
            match (yes, no) {
                (Val::Imm(-1), _) => return self.or(ty, mask, no),
                (_, Val::Imm(0)) => return self.and(ty, mask, yes),
                _ => {}
            }
            let (taken, opposite) = (self.and(ty, mask, yes), self.not(ty, mask));
            let rest = self.and(ty, opposite, no);
            return self.or(ty, taken, rest);
        }
        let Some(lane) = register_lane(ty) else {
            let conditions = self.lanes(with_bits(ty, 1), mask);
            return self.build(ty, |this, k, _, ty| {
                this.choose(ty, conditions[k], this.member(yes, k), this.member(no, k))
            });
        };
        let chunks = self.chunks(len, mask, lane);
        let [yes, no] =
            [yes, no].map(|side| self.parts(ty, side).into_iter().map(|(_, part)| part).collect::<Vals>());
        self.build_parts(ty, |this, k, _, ty| this.blend_packed(this.packed(ty), chunks[k], yes[k], no[k]))
    }

    fn blend_packed(&mut self, packed: Packed, chunk: Reg, yes: Val, no: Val) -> Val {
        let size = packed.size;
        let inst = match (yes, no) {
            (Val::Undefined, only) | (only, Val::Undefined) => return only,
            (_, Val::Imm(0)) if !self.has_mask_registers() => {
                return self.packed_op(Op::Andps, packed, chunk.into(), yes);
            }
            (Val::Imm(0), _) if !self.has_mask_registers() => {
                return self.packed_op(Op::Andnps, packed, chunk.into(), no);
            }
            (_, Val::Imm(0)) => {
                let op = packed.pick([Op::Movdqu8, Op::Movdqu16, Op::Movups, Op::Movupd]);
                Inst::new(op, size).b(self.packed_reg(packed, yes)).marked(Marks::ZEROING)
            }
            _ => {
                let (yes, no) = (self.packed_reg(packed, yes), self.packed_reg(packed, no));
                let ops = match self.features.level {
                    VectorLevel::Avx512 => [Op::Pblendmb, Op::Pblendmw, Op::Blendmps, Op::Blendmpd],
                    VectorLevel::Avx | VectorLevel::Avx2 => {
                        [Op::Pblendvb, Op::Pblendvb, Op::Blendvps, Op::Blendvps]
                    }
                    _ => return self.blend_bits(size, chunk, yes, no).into(),
                };
                Inst::new(packed.pick(ops), size).a(no).b(yes)
            }
        };
        self.vector(inst.mask(chunk)).into()
    }
}
