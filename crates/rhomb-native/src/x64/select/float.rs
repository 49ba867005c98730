//! Floating-point arithmetic.
//!
//! `float` and `double` use SSE. An `x86_fp80` lives in two general registers, and visits the x87 stack for each
//! operation. `half` and `bfloat` compute as `float`, and `fp128` calls the compiler's runtime.

use rhomb_ir::{BinaryOp, CastOp, FloatKind, FloatPredicate, IntPredicate, Op as Ir, Scalar, Type, Value};
use rhomb_target::VectorLevel;

use super::Selector;
use super::value::{Shape, Val, bits_of, with_bits, with_element};
use crate::x64::inst::Inst;
use crate::x64::op::{Cond, Op};

pub(super) const SINGLE: Type = Type::Scalar(Scalar::Float(FloatKind::Single));
pub(super) const DOUBLE: Type = Type::Scalar(Scalar::Float(FloatKind::Double));
pub(super) const X87: Type = Type::Scalar(Scalar::Float(FloatKind::X87));

pub(super) fn float_kind(ty: Type) -> Option<FloatKind> {
    if let Some(Scalar::Float(kind)) = ty.element() { Some(kind) } else { None }
}

impl Selector<'_> {
    /// The one of an instruction's `ps`, `pd`, `ss` and `sd` forms that suits `ty`, and its size.
    pub(super) fn float_form(&self, forms: [Op; 4], ty: Type) -> Option<(Op, u8)> {
        let double =
            [FloatKind::Single, FloatKind::Double].iter().position(|&kind| float_kind(ty) == Some(kind))?;
        match self.shape(ty) {
            Shape::Packed(packed) if packed.len > 1 => Some((forms[double], packed.size)),
            Shape::Split => None,
            _ => Some((forms[2 + double], 16)),
        }
    }

    /// Does an operation that the machine lacks for `ty` in narrower or wider terms. `None` for the scalars
    /// that have no such terms.
    pub(super) fn float_in_parts<const N: usize>(
        &mut self,
        ty: Type,
        args: [Val; N],
        mut operation: impl FnMut(&mut Self, Type, [Val; N]) -> Val,
    ) -> Option<Val> {
        Some(match (self.shape(ty), ty) {
            (Shape::Split, Type::Vector(..)) => self.by_members(ty, args, operation),
            (_, Type::Vector(..)) => self.by_lanes(ty, ty, args, operation),
            (Shape::Float(FloatKind::Half | FloatKind::BFloat), _) => {
                let args = args.map(|arg| self.cast(CastOp::FpExt, ty, SINGLE, arg));
                let result = operation(self, SINGLE, args);
                self.cast(CastOp::FpTrunc, SINGLE, ty, result)
            }
            _ => return None,
        })
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, ty: Type, a: Val, b: Val) -> Val {
        use Op::*;
        let (forms, x87, runtime) = match op {
            BinaryOp::FAdd => ([Addps, Addpd, Addss, Addsd], Faddp, "__addtf3"),
            BinaryOp::FSub => ([Subps, Subpd, Subss, Subsd], Fsubp, "__subtf3"),
            BinaryOp::FMul => ([Mulps, Mulpd, Mulss, Mulsd], Fmulp, "__multf3"),
            BinaryOp::FDiv => ([Divps, Divpd, Divss, Divsd], Fdivp, "__divtf3"),
            _ => return self.math_function("fmod", ty, [a, b]),
        };
        if let Some((op, size)) = self.float_form(forms, ty) {
            let (a, b) = (self.reg(ty, a), self.reg(ty, b));
            return self.vector_op(op, size, a, b).into();
        }
        match self.float_in_parts(ty, [a, b], |this, ty, [a, b]| this.float_binary(op, ty, a, b)) {
            Some(result) => result,
            None if ty == X87 => self.on_x87(x87, &[a, b]),
            None => self.call_runtime(runtime, ty, &[(ty, a), (ty, b)]),
        }
    }

    /// Calls the function of `libm` that has this name for doubles.
    pub(super) fn math_function<const N: usize>(&mut self, name: &str, ty: Type, args: [Val; N]) -> Val {
        self.float_in_parts(ty, args, |this, ty, args| this.math_function(name, ty, args))
            .unwrap_or_else(|| self.call_runtime(math_name(name, ty), ty, &args.map(|arg| (ty, arg))))
    }

    /// Pushes a `float`, `double`, `x86_fp80` or `i64` on the x87 stack.
    pub(super) fn push_x87(&mut self, ty: Type, value: Val) {
        let scratch = self.scratch(16);
        self.store(ty, value, scratch);
        let ops = [(SINGLE, Op::Fld32), (DOUBLE, Op::Fld64), (X87, Op::Fld80)];
        self.emit(Inst::of(ops.iter().find(|row| row.0 == ty).map_or(Op::Fild, |row| row.1)).mem(scratch));
    }

    pub(super) fn pop_x87(&mut self, ty: Type) -> Val {
        let scratch = self.scratch(16);
        let ops = [(SINGLE, Op::Fstp32), (DOUBLE, Op::Fstp64)];
        self.emit(Inst::of(ops.iter().find(|row| row.0 == ty).map_or(Op::Fstp80, |row| row.1)).mem(scratch));
        self.load(ty, scratch)
    }

    fn on_x87(&mut self, op: Op, args: &[Val]) -> Val {
        args.iter().for_each(|&arg| self.push_x87(X87, arg));
        self.emit(Inst::of(op));
        self.pop_x87(X87)
    }

    /// Whether `cond` would hold after `ucomisd a, b`, for the formats that SSE lacks.
    pub(super) fn compare_soft_floats(&mut self, kind: FloatKind, cond: Cond, a: Val, b: Val) -> Val {
        let ty = Type::Scalar(Scalar::Float(kind));
        match kind {
            FloatKind::X87 => {
                [b, a].into_iter().for_each(|arg| self.push_x87(X87, arg));
                [Op::Fucomip, Op::Fstp].into_iter().for_each(|op| self.emit(Inst::of(op)));
            }
            FloatKind::Half | FloatKind::BFloat => {
                let [a, b] = [a, b].map(|arg| self.cast(CastOp::FpExt, ty, SINGLE, arg));
                let inst = Inst::new(Op::Ucomiss, 16).a(self.reg(SINGLE, a)).b(self.reg(SINGLE, b));
                self.emit(inst);
            }
            _ => {
                let mut holds = |name, predicate| {
                    let order = self.call_runtime(name, Type::I32, &[(ty, a), (ty, b)]);
                    self.compare_ints(predicate, Type::I32, order, Val::Imm(0))
                };
                // `__getf2` gives the order, and counts unordered operands as less.
                let (base, result) = match () {
                    _ if [cond, !cond].contains(&Cond::ABOVE) => {
                        (Cond::ABOVE, holds("__getf2", IntPredicate::Sgt))
                    }
                    _ if [cond, !cond].contains(&Cond::BELOW) => {
                        (Cond::BELOW, holds("__getf2", IntPredicate::Slt))
                    }
                    _ if [cond, !cond].contains(&Cond::PARITY) => {
                        (Cond::PARITY, holds("__unordtf2", IntPredicate::Ne))
                    }
                    _ => {
                        let (equal, unordered) =
                            (holds("__eqtf2", IntPredicate::Eq), holds("__unordtf2", IntPredicate::Ne));
                        (Cond::EQUAL, self.or(Type::BOOL, equal, unordered))
                    }
                };
                return if cond == base { result } else { self.opposite(result) };
            }
        }
        self.set_if(cond).into()
    }

    /// Applies `edit` to the bits of floats as integers, beside the mask of the sign bit.
    fn on_float_bits<const N: usize>(
        &mut self,
        ty: Type,
        args: [Val; N],
        edit: impl Fn(&mut Self, Type, [Val; N], Val) -> Val,
    ) -> Val {
        let bits = bits_of(ty);
        // A scalar stays in its vector register, as a vector of one lane.
        let as_ints = if matches!(self.shape(ty), Shape::Float(_)) && bits <= 64 {
            Type::Vector(Scalar::Int(bits), 1)
        } else {
            with_bits(ty, bits)
        };
        let (args, sign) =
            (args.map(|arg| self.bitcast(ty, as_ints, arg)), self.number(as_ints, -1 << (bits - 1)));
        let result = edit(self, as_ints, args, sign);
        self.bitcast(as_ints, ty, result)
    }

    pub(super) fn negate_float(&mut self, ty: Type, a: Val) -> Val {
        self.on_float_bits(ty, [a], |this, ty, [a], sign| this.xor(ty, a, sign))
    }

    pub(super) fn copy_sign(&mut self, ty: Type, magnitude: Val, signed: Val) -> Val {
        self.on_float_bits(ty, [magnitude, signed], |this, ty, [magnitude, signed], sign| {
            let rest = this.not(ty, sign);
            let (magnitude, sign) = (this.and(ty, magnitude, rest), this.and(ty, signed, sign));
            this.or(ty, magnitude, sign)
        })
    }

    pub(super) fn square_root(&mut self, ty: Type, a: Val) -> Val {
        if let Some((op, size)) = self.float_form([Op::Sqrtps, Op::Sqrtpd, Op::Sqrtss, Op::Sqrtsd], ty) {
            let a = self.reg(ty, a);
            return self.vector(Inst::new(op, size).b(a)).into();
        }
        match self.float_in_parts(ty, [a], |this, ty, [a]| this.square_root(ty, a)) {
            Some(result) => result,
            None if ty == X87 => self.on_x87(Op::Fsqrt, &[a]),
            None => self.math_function("sqrt", ty, [a]),
        }
    }

    /// Rounds to an integer. `mode` is the immediate of `roundps`, and `name` the function that does the same.
    pub(super) fn round(&mut self, name: &str, mode: u8, ty: Type, a: Val) -> Val {
        match self.float_form([Op::Roundps, Op::Roundpd, Op::Roundss, Op::Roundsd], ty) {
            Some((op, size)) if self.has(VectorLevel::Sse4) => {
                let a = self.reg(ty, a);
                self.vector(Inst::new(op, size).b(a).imm(mode)).into()
            }
            _ => self
                .float_in_parts(ty, [a], |this, ty, [a]| this.round(name, mode, ty, a))
                .unwrap_or_else(|| self.math_function(name, ty, [a])),
        }
    }

    /// `llvm.fma`, or `llvm.fmuladd`, which is fused exactly when the target has FMA.
    pub(super) fn multiply_add_call(&mut self, ty: Type, must_fuse: bool, args: &[Value]) -> Val {
        let is_native =
            self.features.fma && matches!(float_kind(ty), Some(FloatKind::Single | FloatKind::Double));
        let negated = |k: usize| {
            self.func.def(args[k]).filter(|def| def.op == Ir::FNeg && is_native && self.input.optimize)
        };
        let absorbed = (0..3).find_map(|k| Some((k, negated(k)?.args[0])));
        let values: [Val; 3] =
            std::array::from_fn(|k| self.value(absorbed.filter(|at| at.0 == k).map_or(args[k], |at| at.1)));
        if is_native {
            use Op::*;
            let forms = match absorbed {
                None => [Fmadd231ps, Fmadd231pd, Fmadd231ss, Fmadd231sd],
                Some((2, _)) => [Fmsub231ps, Fmsub231pd, Fmsub231ss, Fmsub231sd],
                Some(_) => [Fnmadd231ps, Fnmadd231pd, Fnmadd231ss, Fnmadd231sd],
            };
            return self.fused(forms, ty, values);
        }
        if must_fuse {
            return self.math_function("fma", ty, values);
        }
        let product = self.float_binary(BinaryOp::FMul, ty, values[0], values[1]);
        self.float_binary(BinaryOp::FAdd, ty, product, values[2])
    }

    fn fused(&mut self, forms: [Op; 4], ty: Type, args: [Val; 3]) -> Val {
        let Some((op, size)) = self.float_form(forms, ty) else {
            return self.by_members(ty, args, |this, ty, args| this.fused(forms, ty, args));
        };
        let [a, b, addend] = args.map(|arg| self.reg(ty, arg));
        self.vector(Inst::new(op, size).tied(addend).a(a).b(b)).into()
    }

    /// `a < b ? a : b`, or with `greatest`, `a > b ? a : b`. These are exactly `minps` and `maxps`.
    pub(super) fn ordered_extreme(&mut self, greatest: bool, ty: Type, a: Val, b: Val) -> Val {
        use Op::*;
        if let Some((op, size)) = self.float_form(
            if greatest { [Maxps, Maxpd, Maxss, Maxsd] } else { [Minps, Minpd, Minss, Minsd] },
            ty,
        ) {
            let (a, b) = (self.reg(ty, a), self.reg(ty, b));
            return self.vector_op(op, size, a, b).into();
        }
        self.float_in_parts(ty, [a, b], |this, ty, [a, b]| this.ordered_extreme(greatest, ty, a, b))
            .unwrap_or_else(|| {
                let predicate = if greatest { FloatPredicate::Ogt } else { FloatPredicate::Olt };
                self.select_if(predicate, ty, [a, b], a, b)
            })
    }

    /// Selects by a comparison of floats of the same type, without a branch if SSE has the type.
    pub(super) fn select_if(
        &mut self,
        predicate: FloatPredicate,
        ty: Type,
        compared: [Val; 2],
        yes: Val,
        no: Val,
    ) -> Val {
        let lanes = match ty {
            Type::Scalar(element) if ty == SINGLE || ty == DOUBLE => Type::Vector(element, 1),
            _ => ty,
        };
        let mask = self.compare_floats(predicate, lanes, compared[0], compared[1]);
        self.select(lanes, mask, yes, no)
    }

    /// A select between floats by a comparison of floats of that type.
    pub(super) fn float_select(&mut self, select: &rhomb_ir::Inst) -> Option<Val> {
        let compare = self.func.def(select.args[0]).filter(|_| self.input.optimize)?;
        let Ir::FCmp(predicate) = compare.op else { return None };
        let ty = select.ty;
        if self.func.type_of(compare.args[0]) != ty
            || ![SINGLE, DOUBLE].contains(&with_element(Type::Void, ty.element()?))
        {
            return None;
        }
        let [yes, no] = [1, 2].map(|k| self.value(select.args[k]));
        let is_straight = compare.args[..] == select.args[1..];
        if is_straight || compare.args[..] == [select.args[2], select.args[1]] {
            match predicate {
                FloatPredicate::Olt => return Some(self.ordered_extreme(!is_straight, ty, yes, no)),
                FloatPredicate::Ogt => return Some(self.ordered_extreme(is_straight, ty, yes, no)),
                _ => {}
            }
        }
        let Type::Scalar(_) = ty else { return None };
        let compared = self.operands(compare);
        Some(self.select_if(predicate, ty, compared, yes, no))
    }
}

/// The name in `libm` of the function for `ty` that is called `name` for doubles.
pub(super) fn math_name(name: &str, ty: Type) -> String {
    let suffix = match float_kind(ty) {
        Some(FloatKind::Single) => "f",
        Some(FloatKind::X87) => "l",
        Some(FloatKind::Quad) => "f128",
        _ => "",
    };
    format!("{name}{suffix}")
}
