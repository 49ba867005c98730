//! Comparisons and selects.
//!
//! A scalar comparison emits nothing. It becomes a [`Test`], which its user turns into flags just before it
//! reads them. Whoever does that has all other operands in registers first, as making one may change the flags.

use rhomb_ir::{BinaryOp, FloatKind, FloatPredicate, InstId, IntPredicate, Op as Ir, Scalar, Type, Value};
use rhomb_target::VectorLevel;

use super::Selector;
use super::survey::Uses;
use super::value::{Shape, Val, imm, operand_size, unsigned, with_bits};
use crate::x64::inst::{Inst, Marks};
use crate::x64::machine::Variable;
use crate::x64::op::{Cond, Op};
use crate::x64::reg::Reg;

#[derive(Clone, Copy, Debug)]
pub(super) enum Test {
    /// The condition holds after this comparison, whose operands are in place.
    Flags(Inst, Cond),
    /// Both hold, or either does.
    Both(Val, Val),
    Either(Val, Val),
}

pub(super) fn swapped(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][predicate as usize]
}

fn condition(predicate: IntPredicate) -> Cond {
    let (equal, above, below, greater, less) =
        (Cond::EQUAL, Cond::ABOVE, Cond::BELOW, Cond::GREATER, Cond::LESS);
    [equal, !equal, above, !below, below, !above, greater, !less, less, !greater][predicate as usize]
}

impl Selector<'_> {
    pub(super) fn test(&mut self, test: Test) -> Val {
        self.tests.push(test);
        Val::Test(self.tests.len() as u32 - 1)
    }

    /// Computes the result of instruction `id` now, unless its users can all test it themselves.
    pub(super) fn settle_test(&mut self, id: InstId, value: Val) -> Val {
        let facts = self.survey.of(id);
        let is_put_off = match value {
            Val::Test(_) if facts.n_uses == 1 => !facts.uses.contains(Uses::IN_OTHER_BLOCK),
            Val::Test(index) => {
                matches!(self.tests[index as usize], Test::Flags(..))
                    && !facts.uses.intersects(Uses::OTHER | Uses::IN_OTHER_BLOCK)
            }
            _ => true,
        };
        if is_put_off { value } else { self.int_reg(value).into() }
    }

    /// The instruction that computes `value`, if only one other uses it and it stands in this block.
    pub(super) fn private_def(&self, value: Value) -> Option<&'_ rhomb_ir::Inst> {
        let id = value.inst().filter(|_| self.input.optimize)?;
        (self.survey.of(id).n_uses == 1 && self.survey.of(id).block == self.block).then(|| &self.func[id])
    }

    pub(super) fn compare_instruction(&mut self, id: InstId, predicate: IntPredicate) -> Val {
        let inst = &self.func[id];
        let (ty, [a, b]) = (self.func.type_of(inst.args[0]), self.operands(inst));
        let masked = self
            .private_def(inst.args[0])
            .filter(|def| def.op == Ir::Binary(BinaryOp::And))
            .map(|def| [def.args[0], def.args[1]]);
        let result = match (masked, self.shape(ty), predicate, b) {
            (
                Some(args),
                Shape::Int(bits @ (8 | 16 | 32 | 64)),
                IntPredicate::Eq | IntPredicate::Ne,
                Val::Imm(0),
            ) => {
                let [a, b] = args.map(|arg| self.value(arg));
                let test = self.test_bits(bits, a, b);
                self.test(Test::Flags(test, condition(predicate)))
            }
            _ => self.compare_ints(predicate, ty, a, b),
        };
        self.settle_test(id, result)
    }

    /// Sets the zero flag if `a & b` is zero.
    fn test_bits(&mut self, bits: u32, a: Val, b: Val) -> Inst {
        let a = self.int_reg(a);
        match b {
            Val::Imm(mask) if unsigned(bits, mask) < 256 => Inst::new(Op::Test, 1).b(a).imm(mask as i8),
            Val::Imm(mask) if unsigned(bits, mask) >> 32 == 0 => {
                Inst::new(Op::Test, 4).b(a).imm(unsigned(bits, mask) as i32)
            }
            Val::Imm(mask) if i32::try_from(mask).is_ok() => Inst::new(Op::Test, 8).b(a).imm(mask),
            _ => Inst::new(Op::Test, bits as u8 / 8).a(self.int_reg(b)).b(a),
        }
    }

    pub(super) fn compare_ints(&mut self, predicate: IntPredicate, ty: Type, a: Val, b: Val) -> Val {
        use IntPredicate::*;
        let signed = matches!(predicate, Sgt | Sge | Slt | Sle);
        let mut bits = match (self.shape(ty), ty) {
            (Shape::Int(bits), _) => bits,
            (_, Type::Scalar(scalar)) => return self.compare_wide(predicate, scalar.bits(), a, b),
            _ => return self.compare_int_lanes(predicate, ty, a, b),
        };
        let (mut a, mut b) = match (a, b) {
            (Val::Imm(a), Val::Imm(b)) => {
                let order = if signed { a.cmp(&b) } else { unsigned(bits, a).cmp(&unsigned(bits, b)) };
                return Val::Imm(-i64::from(predicate.holds(order)));
            }
            (Val::Imm(_), _) => return self.compare_ints(swapped(predicate), ty, b, a),
            operands => operands,
        };
        // A 16-bit immediate stalls the decoder.
        let is_slow = bits == 16 && matches!(b, Val::Imm(number) if i8::try_from(number).is_err());
        if !matches!(bits, 8 | 16 | 32 | 64) || is_slow {
            let size = operand_size(bits);
            [a, b] = [a, b].map(|operand| self.extend(bits, size, signed, operand));
            bits = 8 * u32::from(size);
        }
        let (inst, a) = (Inst::new(Op::Cmp, bits as u8 / 8), self.int_reg(a));
        let inst = match b {
            Val::Imm(number) if i32::try_from(number).is_ok() => inst.b(a).imm(number),
            _ => inst.a(a).b(self.int_reg(b)),
        };
        self.test(Test::Flags(inst, condition(predicate)))
    }

    pub(super) fn compare_floats(&mut self, predicate: FloatPredicate, ty: Type, a: Val, b: Val) -> Val {
        use FloatPredicate::*;
        let Type::Scalar(Scalar::Float(kind)) = ty else {
            return self.compare_float_lanes(predicate, ty, a, b);
        };
        let (a, b) = if matches!(predicate, Olt | Ole | Ugt | Uge) { (b, a) } else { (a, b) };
        // An unordered result sets the zero, parity and carry flags.
        let cond = match predicate {
            False | True => return Val::Imm(-i64::from(predicate == True)),
            Ogt | Olt => Cond::ABOVE,
            Oge | Ole => !Cond::BELOW,
            Ult | Ugt => Cond::BELOW,
            Ule | Uge => !Cond::ABOVE,
            Ueq | Oeq => Cond::EQUAL,
            One | Une => !Cond::EQUAL,
            Ord => !Cond::PARITY,
            Uno => Cond::PARITY,
        };
        let compare = match kind {
            FloatKind::Single => Some(Op::Ucomiss),
            FloatKind::Double => Some(Op::Ucomisd),
            _ => None,
        };
        let compare = compare.map(|op| Inst::new(op, 16).a(self.reg(ty, a)).b(self.reg(ty, b)));
        let holds = |this: &mut Self, cond| match compare {
            Some(inst) => this.test(Test::Flags(inst, cond)),
            None => this.compare_soft_floats(kind, cond, a, b),
        };
        let first = holds(self, cond);
        let test = match predicate {
            Oeq => Test::Both(first, holds(self, !Cond::PARITY)),
            Une => Test::Either(first, holds(self, Cond::PARITY)),
            _ => return first,
        };
        self.test(test)
    }

    pub(super) fn opposite(&mut self, value: Val) -> Val {
        let Val::Test(index) = value else { return self.not(Type::BOOL, value) };
        let opposite = match self.tests[index as usize] {
            Test::Flags(inst, cond) => Test::Flags(inst, !cond),
            Test::Both(a, b) => Test::Either(self.opposite(a), self.opposite(b)),
            Test::Either(a, b) => Test::Both(self.opposite(a), self.opposite(b)),
        };
        self.test(opposite)
    }

    /// The test for an `and` or an `or` of two comparisons, in either of its spellings, that only a branch
    /// uses. It may then branch on each in turn.
    pub(super) fn logical_test(&mut self, id: InstId) -> Option<Val> {
        let (inst, facts) = (&self.func[id], self.survey.of(id));
        let last = &self.func[self.func.terminator(self.block)];
        if !self.input.optimize
            || facts.n_uses != 1
            || last.op != Ir::Br
            || last.args[..] != [Value::Inst(id)]
        {
            return None;
        }
        let is = |k: usize, truth| self.func.as_int(inst.args[k]) == Some(truth);
        let (join, second): (fn(Val, Val) -> Test, _) = match inst.op {
            Ir::Binary(BinaryOp::And) => (Test::Both, 1),
            Ir::Binary(BinaryOp::Or) => (Test::Either, 1),
            Ir::Select if is(2, 0) => (Test::Both, 1),
            Ir::Select if is(1, -1) => (Test::Either, 2),
            _ => return None,
        };
        let test = join(self.value(inst.args[0]), self.value(inst.args[second]));
        Some(self.test(test))
    }

    /// Emits what sets the flags, and returns the condition under which the `i1` is true.
    pub(super) fn flags(&mut self, value: Val) -> Cond {
        if let Val::Test(index) = value
            && let Test::Flags(inst, cond) = self.tests[index as usize]
        {
            self.emit(inst);
            return cond;
        }
        let reg = self.int_reg(value);
        self.emit(Inst::new(Op::Test, 1).b(reg).imm(1));
        !Cond::EQUAL
    }

    pub(super) fn materialize_test(&mut self, value: Val) -> Reg {
        let Val::Test(index) = value else { return self.int_reg(value) };
        let (op, a, b) = match self.tests[index as usize] {
            Test::Flags(..) => {
                let cond = self.flags(value);
                return self.set_if(cond);
            }
            Test::Both(a, b) => (BinaryOp::And, a, b),
            Test::Either(a, b) => (BinaryOp::Or, a, b),
        };
        let result = self.binary(op, Type::BOOL, a, b);
        self.int_reg(result)
    }

    /// 1 if the condition holds for the flags as they are, and else 0.
    pub(super) fn set_if(&mut self, cond: Cond) -> Reg {
        let low = self.general(Inst::new(Op::Set, 1).when(cond));
        self.define(Variable { zero_from: 1, ..Variable::GENERAL }, Inst::new(Op::MovzxByte, 4).b(low))
    }

    /// The result of an instruction, and whether the condition holds for its flags.
    pub(super) fn with_flag(&mut self, inst: Inst, cond: Cond) -> [Val; 2] {
        [self.general(inst.marked(Marks::SETS_FLAGS)).into(), self.set_if(cond).into()]
    }

    pub(super) fn select_instruction(&mut self, id: InstId) -> Val {
        let inst = &self.func[id];
        if let Some(result) = self.logical_test(id).or_else(|| self.float_select(inst)) {
            return result;
        }
        let [condition, yes, no] = self.operands(inst);
        match self.func.type_of(inst.args[0]) {
            Type::Vector(..) => self.select(inst.ty, condition, yes, no),
            _ => self.choose(inst.ty, condition, yes, no),
        }
    }

    /// Selects by a condition of the shape of `ty`: an `i1` for a scalar, and a mask for a vector.
    pub(super) fn select(&mut self, ty: Type, condition: Val, yes: Val, no: Val) -> Val {
        match (ty, condition) {
            (Type::Vector(..), Val::Mask { .. }) => self.blend(ty, condition, yes, no),
            _ => self.choose(ty, condition, yes, no),
        }
    }

    /// Selects a whole value by one `i1`.
    pub(super) fn choose(&mut self, ty: Type, condition: Val, yes: Val, no: Val) -> Val {
        match (condition, self.shape(ty), yes, no) {
            (Val::Imm(0) | Val::Undefined, ..) | (_, _, Val::Undefined, _) => no,
            (Val::Imm(_), ..) | (.., Val::Undefined) => yes,
            _ if yes == no => yes,
            (_, Shape::Int(1), _, Val::Imm(0)) => self.and(ty, condition, yes),
            (_, Shape::Int(1), Val::Imm(-1), _) => self.or(ty, condition, no),
            (_, Shape::Int(bits), ..) => {
                let [yes, no] = [yes, no].map(|operand| match operand {
                    Val::Imm(number) if bits <= 32 => self.int_reg(imm(64, unsigned(bits, number) as i64)),
                    _ => self.int_reg(operand),
                });
                let cond = self.flags(condition);
                self.general(Inst::new(Op::Cmov, operand_size(bits)).tied(no).b(yes).when(cond)).into()
            }
            (_, Shape::Float(FloatKind::Single | FloatKind::Double), ..) if self.has(VectorLevel::Avx512) => {
                let (condition, lanes) = (self.int_reg(condition), Type::Vector(Scalar::Int(64), 1));
                let [yes, no] = [yes, no].map(|operand| self.reg(ty, operand).into());
                let mask = self.mask_from_bits(1, condition.into());
                self.blend(lanes, mask, yes, no)
            }
            (_, Shape::Float(_) | Shape::Packed(_), ..) => {
                let (yes, no) = (self.reg(ty, yes), self.reg(ty, no));
                let size = if let Shape::Packed(packed) = self.shape(ty) { packed.size } else { 16 };
                let cond = self.flags(condition);
                self.vector(Inst::new(Op::CopyIf, size).tied(no).b(yes).when(cond)).into()
            }
            (_, Shape::Mask(_), ..) => {
                let mask = self.splat(with_bits(ty, 1), condition);
                self.select(ty, mask, yes, no)
            }
            (_, Shape::Split, ..) => {
                self.by_members(ty, [yes, no], |this, ty, [yes, no]| this.choose(ty, condition, yes, no))
            }
        }
    }
}
