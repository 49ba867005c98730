//! Extremes, overflow, saturation, classes of floats, and reductions, for scalars and vectors of any width.

use rhomb_ir::{BinaryOp, CastOp, FloatKind, FloatPredicate, IntPredicate, Type};
use rhomb_target::VectorLevel;

use super::Selector;
use super::cast::float_constant;
use super::float::{DOUBLE, SINGLE, float_kind};
use super::lanes::{dimensions, register_lane};
use super::value::{Shape, Val, bits_of, with_bits};
use crate::x64::inst::Inst;
use crate::x64::op::{Cond, Op};

/// The least or the greatest of two values, in some sense.
#[derive(Clone, Copy)]
pub(super) enum Extreme {
    Integer(IntPredicate),
    Number { greatest: bool },
    Float { greatest: bool, skips_nan: bool },
}

impl Extreme {
    /// By its name as an intrinsic or as a reduction.
    pub fn named(name: &str) -> Option<Self> {
        let greatest = name.contains("max");
        Some(match name {
            "smin" => Self::Integer(IntPredicate::Slt),
            "smax" => Self::Integer(IntPredicate::Sgt),
            "umin" => Self::Integer(IntPredicate::Ult),
            "umax" => Self::Integer(IntPredicate::Ugt),
            "minnum" | "maxnum" | "fmin" | "fmax" => Self::Number { greatest },
            "minimum" | "maximum" | "fminimum" | "fmaximum" => Self::Float { greatest, skips_nan: false },
            "minimumnum" | "maximumnum" => Self::Float { greatest, skips_nan: true },
            _ => return None,
        })
    }
}

impl Selector<'_> {
    pub(super) fn any_extreme(&mut self, extreme: Extreme, ty: Type, a: Val, b: Val) -> Val {
        match extreme {
            Extreme::Integer(predicate) => self.extreme(predicate, ty, a, b),
            Extreme::Number { greatest } => self.extreme_number(greatest, ty, a, b),
            Extreme::Float { greatest, skips_nan } => self.extreme_float(greatest, skips_nan, ty, a, b),
        }
    }

    /// Does `operation` part by part, if `ty` is a vector in several registers.
    fn in_parts<const N: usize>(
        &mut self,
        ty: Type,
        args: [Val; N],
        operation: impl FnMut(&mut Self, Type, [Val; N]) -> Val,
    ) -> Option<Val> {
        (self.shape(ty) == Shape::Split && matches!(ty, Type::Vector(..)))
            .then(|| self.by_members(ty, args, operation))
    }

    /// `a` if it stands to `b` as `predicate` says, and else `b`.
    pub(super) fn extreme(&mut self, predicate: IntPredicate, ty: Type, a: Val, b: Val) -> Val {
        use Op::*;
        if let Some(result) = self.in_parts(ty, [a, b], |this, ty, [a, b]| this.extreme(predicate, ty, a, b))
        {
            return result;
        }
        if let Shape::Packed(packed) = self.shape(ty) {
            let op = packed.pick(match predicate {
                IntPredicate::Slt => [Pminsb, Pminsw, Pminsd, Pminsq],
                IntPredicate::Sgt => [Pmaxsb, Pmaxsw, Pmaxsd, Pmaxsq],
                IntPredicate::Ult => [Pminub, Pminuw, Pminud, Pminuq],
                _ => [Pmaxub, Pmaxuw, Pmaxud, Pmaxuq],
            });
            if matches!(op, Pminsw | Pmaxsw | Pminub | Pmaxub)
                || self.has(if packed.lane == 8 { VectorLevel::Avx512 } else { VectorLevel::Sse4 })
            {
                return self.packed_op(op, packed, a, b);
            }
        }
        let holds = self.compare_ints(predicate, ty, a, b);
        self.select(ty, holds, a, b)
    }

    pub(super) fn absolute(&mut self, ty: Type, a: Val) -> Val {
        match self.shape(ty) {
            Shape::Packed(packed)
                if self.has(if packed.lane == 8 { VectorLevel::Avx512 } else { VectorLevel::Sse4 }) =>
            {
                let a = self.packed_reg(packed, a);
                self.vector(
                    Inst::new(packed.pick([Op::Pabsb, Op::Pabsw, Op::Pabsd, Op::Pabsq]), packed.size).b(a),
                )
                .into()
            }
            _ => self.in_parts(ty, [a], |this, ty, [a]| this.absolute(ty, a)).unwrap_or_else(|| {
                let negated = self.subtract(ty, Val::Imm(0), a);
                self.extreme(IntPredicate::Sgt, ty, a, negated)
            }),
        }
    }

    /// -1, 0 or 1, of type `to`.
    pub(super) fn three_way(&mut self, signed: bool, from: Type, to: Type, a: Val, b: Val) -> Val {
        let predicates = if signed {
            [IntPredicate::Sgt, IntPredicate::Slt]
        } else {
            [IntPredicate::Ugt, IntPredicate::Ult]
        };
        let [above, below] = predicates.map(|predicate| {
            let holds = self.compare_ints(predicate, from, a, b);
            self.resize(with_bits(from, 1), to, false, holds)
        });
        self.subtract(to, above, below)
    }

    /// The wrapped result of an addition, subtraction or multiplication, and whether it overflows.
    pub(super) fn with_overflow(&mut self, op: BinaryOp, signed: bool, ty: Type, a: Val, b: Val) -> [Val; 2] {
        use IntPredicate::*;
        let bits = bits_of(ty);
        if let Shape::Int(32 | 64) = self.shape(ty)
            && (signed || op != BinaryOp::Mul)
        {
            let inst =
                Inst::new([Op::Add, Op::Sub, Op::Imul][op as usize], bits as u8 / 8).tied(self.int_reg(a));
            let inst = if op == BinaryOp::Mul { inst.b(self.int_reg(b)) } else { self.with_operand(inst, b) };
            return self.with_flag(inst, if signed { Cond::OVERFLOW } else { Cond::BELOW });
        }
        if op == BinaryOp::Mul {
            let wide = with_bits(ty, 2 * bits);
            let [a, b] = [a, b].map(|operand| self.resize(ty, wide, signed, operand));
            let exact = self.multiply(wide, a, b);
            let result = self.resize(wide, ty, signed, exact);
            let back = self.resize(ty, wide, signed, result);
            return [result, self.compare_ints(Ne, wide, exact, back)];
        }
        let result = self.binary(op, ty, a, b);
        let has_moved_down = if op == BinaryOp::Add { [Ult, Slt] } else { [Ugt, Sgt] };
        let is_contrary = self.compare_ints(has_moved_down[usize::from(signed)], ty, result, a);
        let is_negative = if signed { self.compare_ints(Slt, ty, b, Val::Imm(0)) } else { Val::Imm(0) };
        [result, self.xor(with_bits(ty, 1), is_contrary, is_negative)]
    }

    /// The greatest signed integer of type `ty`.
    fn signed_top(&mut self, ty: Type) -> Val {
        self.shift_by(BinaryOp::LShr, ty, Val::Imm(-1), 1)
    }

    pub(super) fn saturating(&mut self, op: BinaryOp, signed: bool, ty: Type, a: Val, b: Val) -> Val {
        use Op::*;
        if let Some(result) =
            self.in_parts(ty, [a, b], |this, ty, [a, b]| this.saturating(op, signed, ty, a, b))
        {
            return result;
        }
        if let Shape::Packed(packed) = self.shape(ty)
            && packed.lane <= 2
        {
            let ops = [[[Paddusb, Paddusw], [Paddsb, Paddsw]], [[Psubusb, Psubusw], [Psubsb, Psubsw]]];
            return self.packed_op(
                ops[op as usize][usize::from(signed)][usize::from(packed.lane - 1)],
                packed,
                a,
                b,
            );
        }
        let [result, overflows] = self.with_overflow(op, signed, ty, a, b);
        let limit = if signed {
            let (sign, top) = (self.shift_by(BinaryOp::AShr, ty, a, bits_of(ty) - 1), self.signed_top(ty));
            self.xor(ty, sign, top)
        } else {
            Val::Imm(-i64::from(op == BinaryOp::Add))
        };
        self.select(ty, overflows, limit, result)
    }

    /// Converts to an integer, with the limits for what lies beyond them and 0 for a NaN.
    pub(super) fn saturating_conversion(&mut self, signed: bool, from: Type, to: Type, a: Val) -> Val {
        if let Type::Vector(..) = from {
            return self.by_lanes(from, to, [a], |this, ty, [a]| {
                this.saturating_conversion(signed, ty, dimensions(to).0, a)
            });
        }
        if from == SINGLE || bits_of(from) == 16 {
            let double = self.cast(CastOp::FpExt, from, DOUBLE, a);
            return self.saturating_conversion(signed, DOUBLE, to, double);
        }
        let top = if signed { self.signed_top(to) } else { Val::Imm(-1) };
        let (bottom, power) = (self.not(to, top), 2f64.powi((bits_of(to) - u32::from(signed)) as i32));
        let mut result = self.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, from, to, a);
        for (predicate, bound, limit) in [
            (FloatPredicate::Oge, power, top),
            (FloatPredicate::Ole, if signed { -power } else { 0.0 }, bottom),
            (FloatPredicate::Uno, 0.0, Val::Imm(0)),
        ] {
            let bound = self.cast(CastOp::FpExt, DOUBLE, from, float_constant(DOUBLE, bound));
            let is_beyond = self.compare_floats(predicate, from, a, bound);
            result = self.choose(to, is_beyond, limit, result);
        }
        result
    }

    /// `minnum` or `maxnum`, which ignore a NaN.
    pub(super) fn extreme_number(&mut self, greatest: bool, ty: Type, a: Val, b: Val) -> Val {
        let ordered = self.ordered_extreme(greatest, ty, b, a);
        self.select_if(FloatPredicate::Uno, ty, [a, a], b, ordered)
    }

    /// `minimum` or `maximum`, for which -0 is less than 0. With `skips_nan`, `minimumnum` or `maximumnum`.
    fn extreme_float(&mut self, greatest: bool, skips_nan: bool, ty: Type, a: Val, b: Val) -> Val {
        let ints = with_bits(ty, bits_of(ty));
        let [x, y] = [a, b].map(|operand| self.bitcast(ty, ints, operand));
        let signs = self.binary(if greatest { BinaryOp::And } else { BinaryOp::Or }, ints, x, y);
        let (if_equal, number) = (self.bitcast(ints, ty, signs), self.extreme_number(greatest, ty, a, b));
        let result = self.select_if(FloatPredicate::Oeq, ty, [a, b], if_equal, number);
        if skips_nan {
            return result;
        }
        let nan = self.float_binary(BinaryOp::FAdd, ty, a, b);
        self.select_if(FloatPredicate::Uno, ty, [a, b], nan, result)
    }

    /// `llvm.is.fpclass`. Without the sign, each class is a range of bit patterns.
    pub(super) fn is_in_classes(&mut self, ty: Type, a: Val, classes: i64) -> Val {
        let (bits, mask) = (bits_of(ty), with_bits(ty, 1));
        let (ints, kind) = (with_bits(ty, bits), float_kind(ty));
        let fraction = match kind {
            Some(FloatKind::Half) => 10,
            Some(FloatKind::BFloat) => 7,
            Some(FloatKind::Single) => 23,
            Some(FloatKind::Double) => 52,
            Some(FloatKind::X87) => 63,
            _ => 112,
        };
        // The x87 format spells out the leading 1, between the exponent and the fraction.
        let all_bits = i128::MAX >> (128 - bits);
        let (normal, infinity) = (1i128 << fraction, all_bits >> fraction << fraction);
        let pattern = self.bitcast(ty, ints, a);
        let magnitude = self.number(ints, all_bits);
        let magnitude = self.and(ints, pattern, magnitude);
        let ranges = [
            (0, 0, infinity + 1, infinity + normal / 2 - 1),
            (1, 1, infinity + normal / 2, all_bits),
            (2, 9, infinity, infinity),
            (3, 8, normal, infinity - 1),
            (4, 7, 1, normal - 1),
            (5, 6, 0, 0),
        ];
        ranges.into_iter().fold(Val::Imm(0), |any, (negative, positive, low, high)| {
            let sign = match (classes >> negative & 1, classes >> positive & 1) {
                (0, 0) => return any,
                (1, 1) => Val::Imm(-1),
                (1, _) => self.compare_ints(IntPredicate::Slt, ints, pattern, Val::Imm(0)),
                _ => self.compare_ints(IntPredicate::Sge, ints, pattern, Val::Imm(0)),
            };
            let (low, span) = (self.number(ints, low), self.number(ints, high - low));
            let excess = self.subtract(ints, magnitude, low);
            let is_within = self.compare_ints(IntPredicate::Ule, ints, excess, span);
            let is_in_class = self.and(mask, is_within, sign);
            self.or(mask, any, is_in_class)
        })
    }

    /// Combines all lanes in any order, by folding the vector in half while that is possible.
    pub(super) fn reduce(
        &mut self,
        ty: Type,
        vector: Val,
        combine: &dyn Fn(&mut Self, Type, Val, Val) -> Val,
    ) -> Val {
        let (element, len) = dimensions(ty);
        if let (Type::Vector(scalar, _), Some(_), 0) = (ty, register_lane(ty), len % 2) {
            let [low, high] = [0, len / 2].map(|start| self.slice(ty, vector, start, len / 2));
            let half = Type::Vector(scalar, len / 2);
            let folded = combine(self, half, low, high);
            return self.reduce(half, folded, combine);
        }
        self.lanes(ty, vector)
            .into_iter()
            .reduce(|a, b| combine(self, element, a, b))
            .unwrap_or(Val::Undefined)
    }

    /// The `and`, `or` or `xor` of the lanes of a mask.
    pub(super) fn reduce_mask(&mut self, op: BinaryOp, len: u32, mask: Val) -> Val {
        let (ty, bits) = (Type::int(len), self.mask_bits(len, mask));
        match op {
            BinaryOp::And => self.compare_ints(IntPredicate::Eq, ty, bits, Val::Imm(-1)),
            BinaryOp::Or => self.compare_ints(IntPredicate::Ne, ty, bits, Val::Imm(0)),
            _ => {
                let count = self.count_ones(ty, bits);
                self.resize(ty, Type::BOOL, false, count)
            }
        }
    }
}
