//! Counting, reversing and rotating bits, for integers and vectors of any width.

use rhomb_ir::{BinaryOp, IntPredicate, Type};

use super::Selector;
use super::lanes::{dimensions, register_lane};
use super::shuffle::Pick;
use super::value::{Shape, Val, bits_of, imm, operand_size, with_bits};
use crate::x64::inst::Inst;
use crate::x64::op::Op;

/// In each `2 * width` bits, the low `width`.
fn low_halves(bits: u32, width: u32) -> Val {
    imm(bits, (u64::MAX / ((1 << width) + 1)) as i64)
}

impl Selector<'_> {
    /// Whether `ty` is a scalar or a vector of 8, 16, 32 or 64 bits that registers compute with.
    fn is_regular(ty: Type) -> bool {
        matches!(bits_of(ty), 8 | 16 | 32 | 64)
    }

    pub(super) fn count_ones(&mut self, ty: Type, a: Val) -> Val {
        let bits = bits_of(ty);
        match (self.shape(ty), ty) {
            (Shape::Int(_), _) if self.features.popcnt => {
                let whole = self.extend(bits, operand_size(bits), false, a);
                self.count_with(Op::Popcnt, operand_size(bits), whole)
            }
            _ if Self::is_regular(ty) => {
                // Sums of 2, 4 and 8 bits, and then of all bytes in the top one.
                let bytes = [1, 2, 4].into_iter().fold(a, |sums, width| {
                    let high = self.shift_by(BinaryOp::LShr, ty, sums, width);
                    let [low, high] = [sums, high].map(|half| self.and(ty, half, low_halves(bits, width)));
                    self.add(ty, low, high)
                });
                let total = self.multiply(ty, bytes, imm(bits, 0x0101_0101_0101_0101));
                self.shift_by(BinaryOp::LShr, ty, total, bits - 8)
            }
            (_, Type::Vector(..)) => self.by_lanes(ty, ty, [a], |this, ty, [a]| this.count_ones(ty, a)),
            _ => {
                let total = self.limbs(bits, a, Some(false)).into_iter().fold(Val::Imm(0), |total, limb| {
                    let count = self.count_ones(Type::I64, limb);
                    self.add(Type::I64, total, count)
                });
                self.resize(Type::I64, ty, false, total)
            }
        }
    }

    fn count_with(&mut self, op: Op, size: u8, a: Val) -> Val {
        let a = self.int_reg(a);
        let count = self.general(Inst::new(op, size).b(a));
        if matches!(op, Op::Popcnt | Op::Lzcnt) {
            self.machine.variables[count.index()].zero_from = 7;
        }
        count.into()
    }

    /// Counts the leading or the trailing zeros. With `is_nonzero`, the count for 0 may be anything.
    pub(super) fn count_zeros(&mut self, leading: bool, ty: Type, a: Val, is_nonzero: bool) -> Val {
        let bits = bits_of(ty);
        if let Type::Vector(..) = ty {
            return self.by_lanes(ty, ty, [a], |this, ty, [a]| this.count_zeros(leading, ty, a, is_nonzero));
        }
        if bits > 64 {
            // The limb that decides is the last in this order that is not zero.
            let mut limbs: Vec<_> =
                self.member_types(ty).into_iter().zip(self.limbs(bits, a, None)).collect();
            if !leading {
                limbs.reverse();
            }
            let count = limbs.into_iter().fold(Val::Imm(bits.into()), |other, ((start, ty), limb)| {
                let own = self.count_zeros(leading, ty, limb, true);
                let own = self.resize(ty, Type::I64, false, own);
                let passed = if leading { bits - start as u32 - bits_of(ty) } else { start as u32 };
                let total = self.add(Type::I64, own, Val::Imm(passed.into()));
                let is_zero = self.compare_ints(IntPredicate::Eq, ty, limb, Val::Imm(0));
                self.choose(Type::I64, is_zero, other, total)
            });
            return self.resize(Type::I64, ty, false, count);
        }
        let size = operand_size(bits);
        let (whole, spare) = (Type::int(8 * u32::from(size)), 8 * u32::from(size) - bits);
        let count = if leading {
            let a = self.extend(bits, size, false, a);
            let count = if self.features.lzcnt {
                self.count_with(Op::Lzcnt, size, a)
            } else {
                let top = self.count_with(Op::Bsr, size, a);
                self.xor(whole, top, Val::Imm(8 * i64::from(size) - 1))
            };
            self.subtract(whole, count, Val::Imm(spare.into()))
        } else {
            // A machine without `tzcnt` runs it as `bsf`, which differs only for 0.
            self.count_with(Op::Tzcnt, size, a)
        };
        if is_nonzero || if leading { self.features.lzcnt } else { self.features.bmi && spare == 0 } {
            return self.resize(whole, ty, false, count);
        }
        let is_zero = self.compare_ints(IntPredicate::Eq, ty, a, Val::Imm(0));
        self.choose(ty, is_zero, imm(bits, bits.into()), count)
    }

    pub(super) fn swap_bytes(&mut self, ty: Type, a: Val) -> Val {
        let bits = bits_of(ty);
        match (ty, register_lane(ty)) {
            _ if bits == 8 => a,
            _ if bits == 16 => self.funnel_shift(true, ty, a, a, Val::Imm(8)),
            (_, Some(lane)) => {
                let bytes: Vec<Pick> = self
                    .bytes_of(ty, a)
                    .chunks(lane.into())
                    .flat_map(|lane| lane.iter().rev().copied())
                    .collect();
                self.assemble(ty, &bytes)
            }
            (Type::Vector(..), _) => self.by_lanes(ty, ty, [a], |this, ty, [a]| this.swap_bytes(ty, a)),
            _ if bits == 32 || bits == 64 => self.int_unary(Op::Bswap, operand_size(bits), a),
            _ => self.reverse_limbs(ty, a, Self::swap_bytes),
        }
    }

    /// Reverses an integer by reversing its limbs, and each of those with `reverse`.
    fn reverse_limbs(&mut self, ty: Type, a: Val, reverse: fn(&mut Self, Type, Val) -> Val) -> Val {
        let (bits, whole) = (bits_of(ty), bits_of(ty).next_multiple_of(64));
        let limbs: Vec<Val> =
            self.limbs(bits, a, None).into_iter().rev().map(|limb| reverse(self, Type::I64, limb)).collect();
        let reversed = self.join_limbs(whole, &limbs);
        self.bit_field(Type::int(whole), reversed, whole - bits, ty)
    }

    pub(super) fn reverse_bits(&mut self, ty: Type, a: Val) -> Val {
        match ty {
            _ if Self::is_regular(ty) => [4, 2, 1].into_iter().fold(self.swap_bytes(ty, a), |a, width| {
                let high = self.shift_by(BinaryOp::LShr, ty, a, width);
                let [low, high] = [a, high].map(|half| self.and(ty, half, low_halves(bits_of(ty), width)));
                let low = self.shift_by(BinaryOp::Shl, ty, low, width);
                self.or(ty, low, high)
            }),
            Type::Vector(..) => self.by_lanes(ty, ty, [a], |this, ty, [a]| this.reverse_bits(ty, a)),
            _ => self.reverse_limbs(ty, a, Self::reverse_bits),
        }
    }

    /// Shifts the double-width `high:low`, and keeps the half that it moves towards.
    pub(super) fn funnel_shift(&mut self, left: bool, ty: Type, high: Val, low: Val, count: Val) -> Val {
        let bits = bits_of(ty);
        if high == low && Self::is_regular(ty) && dimensions(ty).0 == ty {
            return self.shift_or_rotate(if left { Op::Rol } else { Op::Ror }, bits as u8 / 8, high, count);
        }
        let count = if bits.is_power_of_two() {
            let mask = self.number(ty, (bits - 1).into());
            self.and(ty, count, mask)
        } else {
            let (wide, width) =
                (with_bits(ty, bits.max(8)), self.number(with_bits(ty, bits.max(8)), bits.into()));
            let count = self.resize(ty, wide, false, count);
            let rest = self.binary(BinaryOp::URem, wide, count, width);
            self.resize(wide, ty, false, rest)
        };
        let (along, against, kept, other) = if left {
            (BinaryOp::Shl, BinaryOp::LShr, high, low)
        } else {
            (BinaryOp::LShr, BinaryOp::Shl, low, high)
        };
        let (kept, borrowed) =
            (self.binary(along, ty, kept, count), self.shift_by_complement(against, ty, other, count));
        self.or(ty, kept, borrowed)
    }
}
