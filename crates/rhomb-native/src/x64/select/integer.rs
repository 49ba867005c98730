//! Binary operations: the dispatch by type, and the integers that fit a register.

use rhomb_ir::{BinaryOp, Flags, InstId, Scalar, Type};

use super::Selector;
use super::value::{Shape, Val, bits_of, imm, operand_size, unsigned};
use crate::x64::inst::{Inst, Mem};
use crate::x64::machine::Fixed;
use crate::x64::op::Op;
use crate::x64::reg::{RCX, Reg};

/// The result of `a op b` on constants of up to 64 bits, unless it is a division.
fn fold(op: BinaryOp, bits: u32, a: i64, b: i64) -> Option<Val> {
    let result = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a.wrapping_shl(b as u32),
        BinaryOp::LShr => unsigned(bits, a).wrapping_shr(b as u32) as i64,
        BinaryOp::AShr => a.wrapping_shr(b as u32),
        _ => return None,
    };
    Some(imm(bits, result))
}

impl Selector<'_> {
    pub(super) fn binary_instruction(&mut self, id: InstId, op: BinaryOp) -> Val {
        let inst = &self.func[id];
        if inst.ty == Type::BOOL
            && let Some(test) = self.logical_test(id)
        {
            return test;
        }
        let [a, b] = self.operands(inst);
        match (op, b) {
            (BinaryOp::SDiv, Val::Imm(divisor @ 1..))
                if inst.flags.contains(Flags::EXACT) && bits_of(inst.ty) <= 64 =>
            {
                self.divide_exactly(inst.ty, a, divisor)
            }
            // An addition can leave its operands intact.
            (BinaryOp::Or, _) if inst.flags.contains(Flags::DISJOINT) && inst.ty == Type::I64 => {
                self.add(inst.ty, a, b)
            }
            _ => self.binary(op, inst.ty, a, b),
        }
    }

    pub(super) fn add(&mut self, ty: Type, a: Val, b: Val) -> Val {
        self.binary(BinaryOp::Add, ty, a, b)
    }

    pub(super) fn subtract(&mut self, ty: Type, a: Val, b: Val) -> Val {
        self.binary(BinaryOp::Sub, ty, a, b)
    }

    pub(super) fn multiply(&mut self, ty: Type, a: Val, b: Val) -> Val {
        self.binary(BinaryOp::Mul, ty, a, b)
    }

    pub(super) fn and(&mut self, ty: Type, a: Val, b: Val) -> Val {
        self.binary(BinaryOp::And, ty, a, b)
    }

    pub(super) fn or(&mut self, ty: Type, a: Val, b: Val) -> Val {
        self.binary(BinaryOp::Or, ty, a, b)
    }

    pub(super) fn xor(&mut self, ty: Type, a: Val, b: Val) -> Val {
        self.binary(BinaryOp::Xor, ty, a, b)
    }

    pub(super) fn not(&mut self, ty: Type, a: Val) -> Val {
        self.xor(ty, a, Val::Imm(-1))
    }

    pub(super) fn shift_by(&mut self, op: BinaryOp, ty: Type, a: Val, count: u32) -> Val {
        let count = self.number(ty, count.into());
        self.binary(op, ty, a, count)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, ty: Type, mut a: Val, mut b: Val) -> Val {
        use BinaryOp::*;
        if op.is_float() {
            return self.float_binary(op, ty, a, b);
        }
        if matches!((op, a), (Add | Mul | And | Or | Xor, Val::Imm(_))) {
            std::mem::swap(&mut a, &mut b);
        }
        let bits = bits_of(ty);
        match (op, a, b) {
            (_, Val::Imm(a), Val::Imm(b))
                if bits <= 64
                    && let Some(result) = fold(op, bits, a, b) =>
            {
                return result;
            }
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Val::Imm(0)) | (And, _, Val::Imm(-1)) => return a,
            (Mul | UDiv | SDiv, _, Val::Imm(1)) | (Shl | LShr | AShr, Val::Imm(0), _) => return a,
            (Mul | And, _, Val::Imm(0)) | (Or, _, Val::Imm(-1)) => return b,
            (Mul, _, Val::Imm(factor)) if bits <= 64 && unsigned(bits, factor).is_power_of_two() => {
                return self.shift_by(Shl, ty, a, factor.trailing_zeros());
            }
            (UDiv | SDiv | URem | SRem, _, Val::Imm(divisor)) if divisor != 0 && (2..=64).contains(&bits) => {
                return self.divide_by_constant(op, ty, a, divisor);
            }
            _ => {}
        }
        match (self.shape(ty), ty) {
            (Shape::Int(bits), _) => self.int_binary(op, bits, a, b),
            (Shape::Packed(packed), _) => self.packed_binary(op, packed, a, b),
            (Shape::Mask(len), _) => self.mask_binary(op, len, a, b),
            (_, Type::Scalar(Scalar::Int(bits))) if !matches!(op, And | Or | Xor) => {
                self.wide_binary(op, bits, a, b)
            }
            _ => self.by_members(ty, [a, b], |this, ty, [a, b]| this.binary(op, ty, a, b)),
        }
    }

    /// `inst` with `b` as its second operand, which is an immediate if it can be.
    pub(super) fn with_operand(&mut self, inst: Inst, b: Val) -> Inst {
        match b {
            Val::Imm(number) if i32::try_from(number).is_ok() => inst.imm(number),
            _ => inst.b(self.int_reg(b)),
        }
    }

    fn int_binary(&mut self, op: BinaryOp, bits: u32, a: Val, b: Val) -> Val {
        use BinaryOp::*;
        let size = operand_size(bits);
        let plain = match (op, a, b) {
            (Shl | LShr | AShr, ..) => return self.int_shift(op, bits, a, b),
            (UDiv | SDiv | URem | SRem, ..) => return self.int_divide(op, bits, a, b),
            (Xor, Val::Test(_), Val::Imm(-1)) => {
                let opposite = self.opposite(a);
                return self.settle_test(self.current, opposite);
            }
            (Xor, _, Val::Imm(-1)) if bits == 1 => return self.int_binary(Xor, 32, a, Val::Imm(1)),
            (Xor, _, Val::Imm(-1)) => return self.int_unary(Op::Not, size, a),
            (Sub, Val::Imm(0), _) => return self.int_unary(Op::Neg, size, b),
            (Sub, _, Val::Imm(number)) => {
                return self.int_binary(Add, bits, a, imm(bits, number.wrapping_neg()));
            }
            (And, _, Val::Imm(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                return self.extend(mask.count_ones(), size, false, a);
            }
            (And, _, Val::Imm(mask @ 0..=0xffff_ffff)) if size == 8 => {
                return self.int_binary(And, 32, a, imm(32, mask));
            }
            (Mul, _, Val::Imm(factor)) if let Ok(factor) = i32::try_from(factor) => {
                let a = self.int_reg(a);
                let inst = match factor {
                    3 | 5 | 9 => Inst::new(Op::Lea, size).mem(Mem::at(a).indexed(a, factor as u8 - 1)),
                    -1 => Inst::new(Op::Neg, size).tied(a),
                    _ => Inst::new(Op::ImulImmediate, size).b(a).imm(factor),
                };
                return self.general(inst).into();
            }
            (Add, ..) => Op::Add,
            (Sub, ..) => Op::Sub,
            (Mul, ..) => Op::Imul,
            (And, ..) => Op::And,
            (Or, ..) => Op::Or,
            _ => Op::Xor,
        };
        let inst = Inst::new(plain, size).tied(self.int_reg(a));
        let inst = self.with_operand(inst, b);
        self.general(inst).into()
    }

    pub(super) fn int_unary(&mut self, op: Op, size: u8, a: Val) -> Val {
        let a = self.int_reg(a);
        self.general(Inst::new(op, size).tied(a)).into()
    }

    fn int_shift(&mut self, op: BinaryOp, bits: u32, a: Val, count: Val) -> Val {
        let size = operand_size(bits);
        let (plain, three_operands) = match op {
            BinaryOp::Shl => (Op::Shl, Op::Shlx),
            BinaryOp::LShr => (Op::Shr, Op::Shrx),
            _ => (Op::Sar, Op::Sarx),
        };
        let a = if op == BinaryOp::Shl { a } else { self.extend(bits, size, op == BinaryOp::AShr, a) };
        // The machine reads the low 5 or 6 bits of the count, which a tiny type does not have.
        let count = if bits < 5 { self.extend(bits, 4, false, count) } else { count };
        if self.features.bmi2 && !matches!(count, Val::Imm(_)) {
            let inst = Inst::new(three_operands, size).b(self.int_reg(a)).a(self.int_reg(count));
            return self.general(inst).into();
        }
        self.shift_or_rotate(plain, size, a, count)
    }

    pub(super) fn shift_or_rotate(&mut self, op: Op, size: u8, a: Val, count: Val) -> Val {
        let inst = Inst::new(op, size).tied(self.int_reg(a));
        let inst = match count {
            Val::Imm(count) => inst.imm(count & (8 * i64::from(size) - 1)),
            _ => {
                let count = self.int_reg(count);
                self.pinned(inst, &[Fixed::input(count, RCX)])
            }
        };
        self.general(inst).into()
    }

    /// Whether all bits of `reg` from `bits` on are known to be zero.
    pub(super) fn fits(&self, reg: Reg, bits: u32) -> bool {
        u32::from(self.machine.variable(reg).zero_from) <= bits
    }

    /// An integer of `bits` with the rest of `size` bytes filled with zeros or with its sign.
    pub(super) fn extend(&mut self, bits: u32, size: u8, signed: bool, a: Val) -> Val {
        let whole = 8 * u32::from(size);
        let a = match a {
            _ if bits >= whole => return a,
            Val::Imm(number) if signed => return imm(bits, number),
            Val::Imm(number) => return Val::Imm(unsigned(bits, number) as i64),
            Val::Undefined => return Val::Imm(0),
            _ => self.int_reg(a),
        };
        let inst = match (bits, signed) {
            _ if self.fits(a, bits - u32::from(signed)) => return a.into(),
            (8, false) => Inst::new(Op::MovzxByte, 4).b(a),
            (16, false) => Inst::new(Op::MovzxWord, 4).b(a),
            (32, false) => Inst::new(Op::Mov, 4).b(a),
            (..32, false) => Inst::new(Op::And, 4).tied(a).imm((1i64 << bits) - 1),
            (8, true) => Inst::new(Op::MovsxByte, size).b(a),
            (16, true) => Inst::new(Op::MovsxWord, size).b(a),
            (32, true) => Inst::new(Op::Movsxd, 8).b(a),
            (1, true) if self.fits(a, 1) => Inst::new(Op::Neg, size).tied(a),
            _ => {
                let high = self.general(Inst::new(Op::Shl, size).tied(a).imm(whole - bits));
                Inst::new(if signed { Op::Sar } else { Op::Shr }, size).tied(high).imm(whole - bits)
            }
        };
        self.general(inst).into()
    }
}
