//! Conversions between scalars, and `bitcast` between any types.

use rhomb_ir::{BinaryOp, CastOp, Flags, FloatKind, IntPredicate, Scalar, Type};

use super::Selector;
use super::float::{DOUBLE, SINGLE, X87, float_kind};
use super::value::{Shape, Val, bits_of, imm, lane_bytes, operand_size, with_bits};
use crate::x64::inst::Inst;
use crate::x64::op::Op;

fn total_bits(ty: Type) -> u64 {
    u64::from(bits_of(ty)) * if let Type::Vector(_, len) = ty { len.into() } else { 1 }
}

/// The letters for a format in the names of the runtime's conversions.
pub(super) fn mode(ty: Type) -> &'static str {
    match float_kind(ty) {
        Some(FloatKind::Half) => "hf",
        Some(FloatKind::BFloat) => "bf",
        Some(FloatKind::Single) => "sf",
        Some(FloatKind::Double) => "df",
        Some(FloatKind::X87) => "xf",
        _ => "tf",
    }
}

impl Selector<'_> {
    pub(super) fn cast_instruction(&mut self, inst: &rhomb_ir::Inst, op: CastOp, a: Val) -> Val {
        let from = self.func.type_of(inst.args[0]);
        let lanes = |ty| if let Type::Vector(_, len) = ty { Some(len) } else { None };
        let is_fitting = if op == CastOp::Bitcast {
            total_bits(from) == total_bits(inst.ty)
        } else {
            lanes(from) == lanes(inst.ty)
        };
        if !is_fitting || bits_of(from) == 0 {
            return self.unsupported_type("this cast of a value", from);
        }
        let op = if op == CastOp::UiToFp && inst.flags.contains(Flags::NNEG) { CastOp::SiToFp } else { op };
        let result = self.cast(op, from, inst.ty, a);
        if let Val::Test(_) = result { self.int_reg(result).into() } else { result }
    }

    pub(super) fn cast(&mut self, op: CastOp, from: Type, to: Type, a: Val) -> Val {
        use CastOp::*;
        match op {
            Bitcast => self.bitcast(from, to, a),
            Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast => {
                self.resize(from, to, op == SExt, a)
            }
            _ if matches!(from, Type::Vector(..)) => self.convert_lanes(op, from, to, a),
            FpTrunc | FpExt => self.convert_float(from, to, a),
            SiToFp | UiToFp => self.int_to_float(op == SiToFp, from, to, a),
            FpToSi | FpToUi => self.float_to_int(op == FpToSi, from, to, a),
        }
    }

    /// Truncates or extends integers or pointers, or vectors of them.
    pub(super) fn resize(&mut self, from: Type, to: Type, signed: bool, a: Val) -> Val {
        let (old, new) = (bits_of(from), bits_of(to));
        match (from, a) {
            _ if old == new => a,
            (_, Val::Imm(number)) if new < old && new <= 64 => imm(new, number),
            (_, Val::Imm(_)) if old <= 64 && new <= 64 => self.extend(old, 8, signed, a),
            (Type::Vector(..), _) => self.resize_lanes(with_bits(from, old), with_bits(to, new), signed, a),
            _ if new < old && old <= 64 => a,
            _ if new <= 64 && old <= 64 => self.extend(old, operand_size(new), signed, a),
            _ => {
                let mut limbs = self.limbs(old, a, (new > old).then_some(signed));
                if new.div_ceil(64) > old.div_ceil(64) {
                    let fill = self.limb_above(&limbs, signed);
                    limbs.resize(new.div_ceil(64) as usize, fill);
                }
                self.join_limbs(new, &limbs)
            }
        }
    }

    fn convert_float(&mut self, from: Type, to: Type, a: Val) -> Val {
        let is_plain = |ty| [SINGLE, DOUBLE, X87].contains(&ty);
        match (float_kind(from), float_kind(to)) {
            _ if from == to => a,
            _ if is_plain(from) && is_plain(to) && (from == X87 || to == X87) => {
                self.push_x87(from, a);
                self.pop_x87(to)
            }
            _ if is_plain(from) && is_plain(to) => {
                let a = self.reg(from, a);
                self.vector(Inst::new(if from == SINGLE { Op::Cvtss2sd } else { Op::Cvtsd2ss }, 16).b(a))
                    .into()
            }
            (Some(FloatKind::BFloat), Some(FloatKind::Single)) => {
                let a = self.reg(from, a).into();
                self.shift_by(BinaryOp::Shl, Type::Vector(Scalar::Int(32), 1), a, 16)
            }
            (Some(FloatKind::Half | FloatKind::BFloat), _) if to != SINGLE => {
                let single = self.convert_float(from, SINGLE, a);
                self.convert_float(SINGLE, to, single)
            }
            _ => {
                let verb = if bits_of(from) < bits_of(to) { "extend" } else { "trunc" };
                self.call_runtime(format!("__{verb}{}{}2", mode(from), mode(to)), to, &[(from, a)])
            }
        }
    }

    fn int_to_float(&mut self, signed: bool, from: Type, to: Type, a: Val) -> Val {
        let bits = bits_of(from);
        let fits = |limit| bits + u32::from(!signed) <= limit;
        if bits > 128 {
            return self.unsupported_type("a conversion of an integer", from);
        }
        if bits_of(to) == 16 {
            // What `double` cannot hold exactly is too large for `half`.
            let double = self.int_to_float(signed, from, DOUBLE, a);
            return self.convert_float(DOUBLE, to, double);
        }
        if fits(64) && [SINGLE, DOUBLE, X87].contains(&to) {
            let is_narrow = fits(32) && to != X87;
            let a = self.extend(bits, if is_narrow { 4 } else { 8 }, signed, a);
            if to == X87 {
                self.push_x87(Type::I64, a);
                return self.pop_x87(X87);
            }
            let ops = if is_narrow {
                [Op::Cvtsi2ssNarrow, Op::Cvtsi2sdNarrow]
            } else {
                [Op::Cvtsi2ss, Op::Cvtsi2sd]
            };
            let a = self.int_reg(a);
            return self.vector(Inst::new(ops[usize::from(to == DOUBLE)], 16).b(a)).into();
        }
        if bits == 64 && [SINGLE, DOUBLE].contains(&to) {
            // A large number is halved first. Its lowest bit is kept, as it decides ties.
            let (half, odd) = (self.shift_by(BinaryOp::LShr, from, a, 1), self.and(from, a, Val::Imm(1)));
            let (half, is_large) =
                (self.or(from, half, odd), self.compare_ints(IntPredicate::Slt, from, a, Val::Imm(0)));
            let small = self.choose(from, is_large, half, a);
            let result = self.int_to_float(true, from, to, small);
            let doubled = self.float_binary(BinaryOp::FAdd, to, result, result);
            return self.choose(to, is_large, doubled, result);
        }
        let wide = self.resize(from, Type::int(128), signed, a);
        self.call_runtime(
            format!("__float{}ti{}", if signed { "" } else { "un" }, mode(to)),
            to,
            &[(Type::int(128), wide)],
        )
    }

    fn float_to_int(&mut self, signed: bool, from: Type, to: Type, a: Val) -> Val {
        let bits = bits_of(to);
        if bits > 128 {
            return self.unsupported_type("a conversion to an integer", to);
        }
        if bits_of(from) == 16 {
            let single = self.convert_float(from, SINGLE, a);
            return self.float_to_int(signed, SINGLE, to, single);
        }
        if bits > 64 || ![SINGLE, DOUBLE].contains(&from) {
            let name = format!("__fix{}{}ti", if signed { "" } else { "uns" }, mode(from));
            let wide = self.call_runtime(name, Type::int(128), &[(from, a)]);
            return self.resize(Type::int(128), to, signed, wide);
        }
        let source = self.reg(from, a);
        let op = match (from == SINGLE, bits + u32::from(!signed) <= 32) {
            (true, true) => Op::Cvttss2siNarrow,
            (false, true) => Op::Cvttsd2siNarrow,
            (true, false) => Op::Cvttss2si,
            (false, false) => Op::Cvttsd2si,
        };
        let small = self.general(Inst::new(op, 16).b(source)).into();
        if signed || bits < 64 {
            return small;
        }
        // From 2^63 on, `small` is the sign bit alone, and the rest comes from the excess.
        let excess =
            self.float_binary(BinaryOp::FSub, from, source.into(), float_constant(from, 2f64.powi(63)));
        let (large, is_large) =
            (self.float_to_int(true, from, to, excess), self.shift_by(BinaryOp::AShr, to, small, 63));
        let rest = self.and(to, large, is_large);
        self.or(to, small, rest)
    }

    pub(super) fn bitcast(&mut self, from: Type, to: Type, a: Val) -> Val {
        let in_registers = |ty| matches!(ty, Type::Vector(element, _) if lane_bytes(element).is_some());
        let is_lanewise = bits_of(from) == bits_of(to)
            && (bits_of(from) <= 64 || matches!((from, to), (Type::Scalar(_), Type::Scalar(_))));
        match (self.shape(from), self.shape(to), a) {
            _ if from == to => a,
            (.., Val::Undefined | Val::Imm(0)) => a,
            (.., Val::Imm(_)) if is_lanewise => a,
            (Shape::Int(_), Shape::Int(_), _) => a,
            (Shape::Split, Shape::Split, _) if is_lanewise && !in_registers(from) => a,
            (Shape::Float(_) | Shape::Packed(_), Shape::Float(_) | Shape::Packed(_), _) => {
                self.reg(from, a).into()
            }
            (Shape::Int(bits), Shape::Float(_) | Shape::Packed(_), _) => self.move_in(bits, a).into(),
            (Shape::Float(_) | Shape::Packed(_), Shape::Int(bits), _) => {
                let a = self.reg(from, a);
                self.move_out(bits, a)
            }
            (Shape::Split, Shape::Split, _) if in_registers(from) && in_registers(to) => {
                self.by_members(from, [a], |this, ty, [part]| this.reg(ty, part).into())
            }
            _ if !bits_of(from).is_multiple_of(8) || !bits_of(to).is_multiple_of(8) => {
                let string = Type::int(total_bits(from) as u32);
                let bits = self.pack_bits(from, string, a);
                self.unpack_bits(string, to, bits)
            }
            _ => {
                // Vectors with ragged ends pass through the first bytes of the scratch object themselves.
                let scratch = self.scratch(64 + total_bits(from) / 8).plus(64);
                self.store(from, a, scratch);
                self.load(to, scratch)
            }
        }
    }

    /// The bits of a value as the one integer `string`.
    fn pack_bits(&mut self, from: Type, string: Type, a: Val) -> Val {
        match from {
            Type::Vector(Scalar::Int(1), len) => self.mask_bits(len, a),
            Type::Vector(element, _) if element.bits() % 8 != 0 => {
                let lanes = self.lanes(from, a);
                self.concatenate(
                    string,
                    &lanes.into_iter().map(|lane| (element.bits(), lane)).collect::<Vec<_>>(),
                )
            }
            _ => self.bitcast(from, string, a),
        }
    }

    fn unpack_bits(&mut self, string: Type, to: Type, bits: Val) -> Val {
        match to {
            Type::Vector(Scalar::Int(1), len) => self.mask_from_bits(len, bits),
            Type::Vector(element, _) if element.bits() % 8 != 0 => {
                self.build(to, |this, _, offset, lane| this.bit_field(string, bits, offset as u32, lane))
            }
            _ => self.bitcast(string, to, bits),
        }
    }

    /// The integer that consists of these fields, each with its width, from the lowest up.
    pub(super) fn concatenate(&mut self, ty: Type, fields: &[(u32, Val)]) -> Val {
        let (mut whole, mut start) = (Val::Imm(0), 0);
        for &(bits, field) in fields {
            let field = self.resize(Type::int(bits), ty, false, field);
            let field = self.shift_by(BinaryOp::Shl, ty, field, start);
            (whole, start) = (self.or(ty, whole, field), start + bits);
        }
        whole
    }

    pub(super) fn bit_field(&mut self, ty: Type, whole: Val, start: u32, field: Type) -> Val {
        let low = self.shift_by(BinaryOp::LShr, ty, whole, start);
        self.resize(ty, field, false, low)
    }
}

/// A constant for `float` or `double` lanes.
pub(super) fn float_constant(ty: Type, value: f64) -> Val {
    if bits_of(ty) == 32 {
        imm(32, (value as f32).to_bits().into())
    } else {
        Val::Imm(value.to_bits() as i64)
    }
}
