//! Integer arithmetic on a vector in one register.

use rhomb_ir::{BinaryOp, Type};
use rhomb_target::VectorLevel;

use super::Selector;
use super::value::{Packed, Val, imm, with_bits};
use crate::x64::inst::{Inst, Slot};
use crate::x64::op::Op;
use crate::x64::reg::Reg;

impl Selector<'_> {
    pub(super) fn packed_op(&mut self, op: Op, packed: Packed, a: Val, b: Val) -> Val {
        let (a, b) = (self.packed_reg(packed, a), self.packed_reg(packed, b));
        let result = self.vector_op(op, packed.size, a, b);
        if op == Op::Pand {
            self.machine.variables[result.index()].zero_from =
                self.machine.variable(a).zero_from.min(self.machine.variable(b).zero_from);
        }
        result.into()
    }

    /// A shift by an immediate, which is still to be added.
    pub(super) fn shift_lanes(&self, op: Op, size: u8, a: Reg) -> Inst {
        Inst::new(op, size).with(if self.has(VectorLevel::Avx) { Slot::B } else { Slot::Tied }, a)
    }

    pub(super) fn packed_binary(&mut self, op: BinaryOp, packed: Packed, a: Val, b: Val) -> Val {
        use Op::*;
        let plain = match op {
            BinaryOp::Add => packed.pick([Paddb, Paddw, Paddd, Paddq]),
            BinaryOp::Sub => packed.pick([Psubb, Psubw, Psubd, Psubq]),
            BinaryOp::And => Pand,
            BinaryOp::Or => Por,
            BinaryOp::Xor => Pxor,
            BinaryOp::Mul => return self.packed_product(packed, a, b),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => return self.packed_shift(op, packed, a, b),
            _ => {
                return self.by_lanes(packed.ty(), packed.ty(), [a, b], |this, ty, [a, b]| {
                    this.binary(op, ty, a, b)
                });
            }
        };
        self.packed_op(plain, packed, a, b)
    }

    /// Does the operation on lanes that are twice as wide.
    fn widened(&mut self, op: BinaryOp, packed: Packed, a: Val, b: Val) -> Val {
        let (ty, wide) = (packed.ty(), with_bits(packed.ty(), 16 * u32::from(packed.lane)));
        let (a, b) = (self.resize(ty, wide, op == BinaryOp::AShr, a), self.resize(ty, wide, false, b));
        let result = self.binary(op, wide, a, b);
        self.resize(wide, ty, false, result)
    }

    fn packed_product(&mut self, packed: Packed, a: Val, b: Val) -> Val {
        if packed.lane == 1 {
            return self.widened(BinaryOp::Mul, packed, a, b);
        }
        let (size, [a, b]) = (packed.size, [a, b].map(|operand| self.packed_reg(packed, operand)));
        let op = match packed.lane {
            2 => Op::Pmullw,
            4 if self.has(VectorLevel::Sse4) => Op::Pmulld,
            8 if self.fits(a, 32) && self.fits(b, 32) => Op::Pmuludq,
            8 if self.has(VectorLevel::Avx512) => Op::Pmullq,
            _ => {
                // `pmuludq` multiplies the low halves of 64-bit lanes.
                let [high_a, high_b] =
                    [a, b].map(|reg| self.vector(self.shift_lanes(Op::Psrlq, size, reg).imm(32)));
                let low = self.vector_op(Op::Pmuludq, size, a, b);
                if packed.lane == 4 {
                    let odd = self.vector_op(Op::Pmuludq, size, high_a, high_b);
                    let [even, odd] =
                        [low, odd].map(|reg| self.vector(Inst::new(Op::Pshufd, size).b(reg).imm(0b1000)));
                    return self.vector_op(Op::Unpcklps, size, even, odd).into();
                }
                let [first, second] =
                    [(a, high_a, b), (b, high_b, a)].map(|(own, high, other)| match self.fits(own, 32) {
                        true => Val::Imm(0),
                        false => self.vector_op(Op::Pmuludq, size, high, other).into(),
                    });
                let cross = self.add(packed.ty(), first, second);
                let cross = self.shift_by(BinaryOp::Shl, packed.ty(), cross, 32);
                return self.add(packed.ty(), low.into(), cross);
            }
        };
        self.vector_op(op, size, a, b).into()
    }

    fn packed_shift(&mut self, op: BinaryOp, packed: Packed, a: Val, count: Val) -> Val {
        use Op::*;
        let (ty, bits, has_avx512) = (packed.ty(), 8 * u32::from(packed.lane), self.has(VectorLevel::Avx512));
        let is_uniform = matches!(count, Val::Imm(_));
        if op == BinaryOp::AShr && ((packed.lane == 1 && is_uniform) || (packed.lane == 8 && !has_avx512)) {
            // With `m` for the shifted sign bit, `(x ^ m) - m` extends it.
            let [shifted, sign] = [a, imm(bits, -1 << (bits - 1))]
                .map(|operand| self.binary(BinaryOp::LShr, ty, operand, count));
            let flipped = self.xor(ty, shifted, sign);
            return self.subtract(ty, flipped, sign);
        }
        let (by_immediate, by_lane) = match op {
            BinaryOp::Shl => ([Psllw, Psllw, Pslld, Psllq], [Nop, Psllvw, Psllvd, Psllvq]),
            BinaryOp::LShr => ([Psrlw, Psrlw, Psrld, Psrlq], [Nop, Psrlvw, Psrlvd, Psrlvq]),
            _ => ([Nop, Psraw, Psrad, Psraq], [Nop, Psravw, Psravd, Psravq]),
        };
        match count {
            Val::Imm(count) => {
                let (a, count) = (self.packed_reg(packed, a), count as u8 % bits as u8);
                let shifted =
                    self.vector(self.shift_lanes(packed.pick(by_immediate), packed.size, a).imm(count));
                if packed.pick(by_immediate) == Psrlq {
                    self.machine.variables[shifted.index()].zero_from = 64 - count;
                }
                // Bytes are shifted as words, and what crosses between them is cleared.
                let kept = if packed.lane == 1 {
                    self.binary(op, Type::I8, Val::Imm(-1), Val::Imm(count.into()))
                } else {
                    Val::Imm(-1)
                };
                self.and(ty, shifted.into(), kept)
            }
            _ if !self.has(VectorLevel::Avx2) => {
                self.by_lanes(ty, ty, [a, count], |this, ty, [a, count]| this.binary(op, ty, a, count))
            }
            _ if packed.lane >= 4 || (packed.lane == 2 && has_avx512) => {
                self.packed_op(packed.pick(by_lane), packed, a, count)
            }
            _ => self.widened(op, packed, a, count),
        }
    }

    /// Takes each bit from `yes` where `mask` has it set, and else from `no`.
    pub(super) fn blend_bits(&mut self, size: u8, mask: Reg, yes: Reg, no: Reg) -> Reg {
        let (yes, no) =
            (self.vector_op(Op::Andps, size, yes, mask), self.vector_op(Op::Andnps, size, mask, no));
        self.vector_op(Op::Orps, size, yes, no)
    }
}
