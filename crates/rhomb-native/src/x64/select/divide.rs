//! Division. By a constant it is a multiplication, after Granlund and Montgomery, "Division by Invariant
//! Integers using Multiplication" (1994). Those formulas hold for scalars and vectors alike.

use rhomb_ir::{BinaryOp, Type};

use super::Selector;
use super::value::{Val, bits_of, imm, operand_size, unsigned, with_bits};
use crate::x64::inst::Inst;
use crate::x64::machine::{Fixed, Variable};
use crate::x64::op::Op;
use crate::x64::reg::{RAX, RDX, Reg};

impl Selector<'_> {
    pub(super) fn int_divide(&mut self, op: BinaryOp, bits: u32, a: Val, b: Val) -> Val {
        let (size, signed) = (operand_size(bits), matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
        let [a, b] = [a, b].map(|operand| {
            let whole = self.extend(bits, size, signed, operand);
            self.int_reg(whole)
        });
        let high = if signed {
            self.shift_by(BinaryOp::AShr, Type::int(8 * u32::from(size)), a.into(), 8 * u32::from(size) - 1)
        } else {
            Val::Imm(0)
        };
        let inputs = [Fixed::input(a, RAX), Fixed::input(self.int_reg(high), RDX)];
        let results =
            self.in_rax_and_rdx(Inst::new(if signed { Op::Idiv } else { Op::Div }, size).b(b), &inputs);
        results[usize::from(matches!(op, BinaryOp::URem | BinaryOp::SRem))].into()
    }

    fn in_rax_and_rdx(&mut self, inst: Inst, inputs: &[Fixed]) -> [Reg; 2] {
        let results =
            [(); 2].map(|()| self.variable(Variable { zero_from: 8 * inst.size, ..Variable::GENERAL }));
        self.emit_pinned(
            inst,
            &[inputs, &[Fixed::output(results[0], RAX), Fixed::output(results[1], RDX)]].concat(),
        );
        results
    }

    /// The low and the high half of the product of two 64-bit integers.
    pub(super) fn full_product(&mut self, signed: bool, a: Val, b: Val) -> [Val; 2] {
        if a == Val::Imm(0) || b == Val::Imm(0) {
            return [Val::Imm(0); 2];
        }
        let (b, a) = (self.int_reg(b), self.int_reg(a));
        let inst = Inst::new(if signed { Op::ImulWide } else { Op::Mul }, 8).b(a);
        self.in_rax_and_rdx(inst, &[Fixed::input(b, RAX)]).map(Val::Reg)
    }

    /// `(a * factor) >> (bits + count)`, for lanes of 8, 16, 32 or 64 bits.
    fn high_product(&mut self, ty: Type, signed: bool, a: Val, factor: i64, count: u32) -> Val {
        let (bits, shift) = (bits_of(ty), if signed { BinaryOp::AShr } else { BinaryOp::LShr });
        if bits == 64 {
            let high =
                self.by_lanes(ty, ty, [a], |this, _, [a]| this.full_product(signed, a, Val::Imm(factor))[1]);
            return self.shift_by(shift, ty, high, count);
        }
        let wide = with_bits(ty, 2 * bits);
        let [a, factor] = [a, imm(bits, factor)].map(|operand| self.resize(ty, wide, signed, operand));
        let product = self.multiply(wide, a, factor);
        let high = self.shift_by(shift, wide, product, bits + count);
        self.resize(wide, ty, signed, high)
    }

    pub(super) fn divide_by_constant(&mut self, op: BinaryOp, ty: Type, a: Val, divisor: i64) -> Val {
        use BinaryOp::*;
        let (bits, signed) = (bits_of(ty), matches!(op, SDiv | SRem));
        let least = if let Type::Vector(..) = ty { 8 } else { 32 };
        let whole = with_bits(ty, bits.next_power_of_two().max(least));
        if whole != ty {
            let [a, divisor] = [a, Val::Imm(divisor)].map(|operand| self.resize(ty, whole, signed, operand));
            let result = self.binary(op, whole, a, divisor);
            return self.resize(whole, ty, signed, result);
        }
        let magnitude = if signed { divisor.unsigned_abs() } else { unsigned(bits, divisor) };
        if op == URem && magnitude.is_power_of_two() {
            return self.and(ty, a, imm(bits, (magnitude - 1) as i64));
        }
        let a = if let Val::Address(_) | Val::Test(_) = a { self.int_reg(a).into() } else { a };
        let mut quotient = if signed {
            self.signed_quotient(ty, a, magnitude)
        } else {
            self.unsigned_quotient(ty, a, magnitude)
        };
        if signed && divisor < 0 {
            quotient = self.subtract(ty, Val::Imm(0), quotient);
        }
        if let UDiv | SDiv = op {
            return quotient;
        }
        let product = self.multiply(ty, quotient, Val::Imm(divisor));
        self.subtract(ty, a, product)
    }

    fn unsigned_quotient(&mut self, ty: Type, a: Val, divisor: u64) -> Val {
        let (bits, log) = (bits_of(ty), divisor.ilog2());
        if divisor.is_power_of_two() {
            return self.shift_by(BinaryOp::LShr, ty, a, log);
        }
        let (power, divisor) = (1u128 << (bits + log), u128::from(divisor));
        let factor = power.div_ceil(divisor);
        if factor * divisor - power <= 1 << log {
            return self.high_product(ty, false, a, factor as i64, log);
        }
        // The exact factor has one bit too many. That bit adds `a` to the product, without overflow.
        let factor = (((2 << log) - divisor) << bits) / divisor + 1;
        let high = self.high_product(ty, false, a, factor as i64, 0);
        let rest = self.subtract(ty, a, high);
        let half = self.shift_by(BinaryOp::LShr, ty, rest, 1);
        let sum = self.add(ty, half, high);
        self.shift_by(BinaryOp::LShr, ty, sum, log)
    }

    fn signed_quotient(&mut self, ty: Type, a: Val, divisor: u64) -> Val {
        let (bits, log) = (bits_of(ty), divisor.ilog2());
        if divisor == 1 {
            return a;
        }
        let sign = self.shift_by(BinaryOp::AShr, ty, a, bits - 1);
        if divisor.is_power_of_two() {
            let bias = self.shift_by(BinaryOp::LShr, ty, sign, bits - log);
            let biased = self.add(ty, a, bias);
            return self.shift_by(BinaryOp::AShr, ty, biased, log);
        }
        let factor_for = |log: u32| (1u128 << (bits + log)).div_ceil(divisor.into());
        let floor = if factor_for(log - 1) * u128::from(divisor) - (1 << (bits + log - 1)) <= 1 << log {
            self.high_product(ty, true, a, factor_for(log - 1) as i64, log - 1)
        } else {
            // The factor's top bit is set, and counts as negative. Adding `a` makes up for that.
            let high = self.high_product(ty, true, a, factor_for(log) as i64, 0);
            let sum = self.add(ty, high, a);
            self.shift_by(BinaryOp::AShr, ty, sum, log)
        };
        self.subtract(ty, floor, sign)
    }

    /// A division without remainder is a shift, and a product with the odd part's inverse.
    pub(super) fn divide_exactly(&mut self, ty: Type, a: Val, divisor: i64) -> Val {
        let odd = divisor >> divisor.trailing_zeros();
        // Each of Newton's steps doubles the number of right bits, of which there are three at first.
        let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(x))));
        let shifted = self.shift_by(BinaryOp::AShr, ty, a, divisor.trailing_zeros());
        self.multiply(ty, shifted, imm(bits_of(ty), inverse))
    }
}
