//! Conditions as sets.

use rhomb_ir::{BinaryOp, BlockId, CastOp, Flags, IntPredicate, Op, Type, Value};
use rhomb_sets::{Aff, Constraint};

use super::Evaluator;
use super::cases::{Cases, Test};
use crate::{Invariant, Operation, Param, Polynomial};

impl Evaluator<'_> {
    /// `a - b` for two integers or two pointers.
    fn difference(&mut self, a: Value, b: Value, unsigned: bool, user: BlockId) -> Option<Cases> {
        if !self.scope.source.func.type_of(a).is_ptr() {
            return self.true_value(a, unsigned, user)?.plus(-1, &self.true_value(b, unsigned, user)?);
        }
        let difference = self.operand(a, user)?.cases.plus(-1, &self.operand(b, user)?.cases)?;
        Cases::new(
            difference
                .0
                .into_iter()
                .map(|(when, value)| Some((when, self.without_bases(value)?)))
                .collect::<Option<Vec<_>>>()?,
        )
    }

    /// Replaces the difference of two bases, such as a vector's `end` and `begin`, by a parameter.
    fn without_bases(&mut self, value: Polynomial) -> Option<Polynomial> {
        let (first, a, sign, second, b) = match &self.bases(&value)?[..] {
            [] => return Some(value),
            [(first, a, sign), (second, b, other)]
                if sign.is_unit() && sign + other == 0 && a.row.is_none() && b.row.is_none() =>
            {
                (*first, a.pointer, sign.clone(), *second, b.pointer)
            }
            _ => return None,
        };
        let is_null = |id| matches!(*self.table.get(id), Invariant::Input(pointer) if self.scope.source.func.as_constant(pointer).is_some_and(|constant| constant.kind == rhomb_ir::ConstantKind::Zero));
        (!is_null(a) && !is_null(b)).then_some(())?;
        let mut compute = |op, args| {
            self.table.intern(Invariant::Compute {
                operation: Operation::Plain(op),
                flags: Flags::empty(),
                ty: Type::I64,
                args,
            })
        };
        let addresses = [a, b].map(|pointer| compute(Op::Cast(CastOp::PtrToInt), vec![pointer]));
        let distance = compute(Op::Binary(BinaryOp::Sub), addresses.to_vec());
        Some(value.plus(sign, &(Aff::from(self.table.param(Param::Value(distance))) - first + second).into()))
    }

    /// Whether `a` and `b` stand in the relation `predicate`.
    pub fn compare(&mut self, predicate: IntPredicate, a: Value, b: Value, user: BlockId) -> Option<Test> {
        use IntPredicate::*;
        self.attempt(|this| {
            let (difference, mut test) =
                (this.difference(a, b, predicate.is_unsigned(), user)?, Test::default());
            for (when, difference) in this.affine_cases(&difference)? {
                let own = match predicate {
                    Eq => Test::of(Constraint::zero(difference)),
                    Ne => Test::of(Constraint::zero(difference)).negated(),
                    Ult | Slt => Test::of(Constraint::lt(difference, 0)),
                    Ule | Sle => Test::of(Constraint::le(difference, 0)),
                    Ugt | Sgt => Test::of(Constraint::lt(0, difference)),
                    Uge | Sge => Test::of(Constraint::le(0, difference)),
                };
                test.holds.extend(own.holds.iter().map(|part| part.intersect(&when)));
                test.fails.extend(own.fails.iter().map(|part| part.intersect(&when)));
            }
            Some(test)
        })
    }

    /// Where the `i1` `value` is true and false.
    pub fn condition(&mut self, value: Value, user: BlockId) -> Option<Test> {
        let func = self.scope.source.func;
        if let Some(int) = func.as_int(value) {
            return Some(Test::constant(int != 0));
        }
        let structured = self.attempt(|this| {
            let inst =
                this.scope.inner(value).map(|(id, _)| &func[id]).or_else(|| this.scope.settled(value))?;
            match (&inst.op, &inst.args[..]) {
                // Two fixed pointers may be any distance apart.
                (Op::ICmp(_), &[a, _]) if func.type_of(a).is_ptr() && this.is_invariant(value) => None,
                (Op::ICmp(predicate), &[a, b]) => this.compare(*predicate, a, b, user),
                (Op::Cast(CastOp::Trunc), &[a]) => {
                    let low = this.operand(a, user)?.cases.single()?.clone();
                    Some(Test::of(Constraint::le(1, this.affine(&low)?.modulo(2))))
                }
                (Op::Select, &[test, yes, no]) => this
                    .condition(test, user)?
                    .choose(&this.condition(yes, user)?, &this.condition(no, user)?),
                (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)), &[a, b]) => {
                    let (a, b) = (this.condition(a, user)?, this.condition(b, user)?);
                    match op {
                        BinaryOp::And => a.choose(&b, &Test::constant(false)),
                        BinaryOp::Or => a.choose(&Test::constant(true), &b),
                        _ => a.choose(&b.clone().negated(), &b),
                    }
                }
                _ => None,
            }
        });
        structured.or_else(|| {
            let flag = self.table.hoist(self.scope, value)?;
            Some(Test::of(Constraint::lt(self.table.param(Param::Value(flag)), 0)))
        })
    }

    /// Requires the `i1` `value` to equal `holds` whenever `user` runs. Unlike [`Self::condition`] this takes
    /// products, as in the bounds check `i * n + j < len`.
    pub fn require(&mut self, value: Value, holds: bool, user: BlockId) -> Option<()> {
        use IntPredicate::*;
        let func = self.scope.source.func;
        if let Some(test) = self.condition(value, user) {
            self.requirements.extend(
                test.region(!holds)
                    .parts()
                    .iter()
                    .map(|part| (user, super::Requirement::Never(part.clone()))),
            );
            return Some(());
        }
        self.attempt(|this| match (&func.def(value)?.op, &func.def(value)?.args[..]) {
            (Op::ICmp(predicate), &[a, b]) => {
                let (min, max) = match (predicate, holds) {
                    (Ult | Slt, true) | (Uge | Sge, false) => (i64::MIN, -1),
                    (Ule | Sle, true) | (Ugt | Sgt, false) => (i64::MIN, 0),
                    (Ugt | Sgt, true) | (Ule | Sle, false) => (1, i64::MAX),
                    (Uge | Sge, true) | (Ult | Slt, false) => (0, i64::MAX),
                    (Eq | Ne, _) => return None,
                };
                let difference = this.difference(a, b, predicate.is_unsigned(), user)?;
                this.require_range(&difference, min, max, user);
                Some(())
            }
            (Op::Binary(BinaryOp::Xor), &[a, b]) if func.as_int(b) == Some(-1) => {
                this.require(a, !holds, user)
            }
            (Op::Binary(op), &[a, b]) if *op == if holds { BinaryOp::And } else { BinaryOp::Or } => {
                this.require(a, holds, user).and(this.require(b, holds, user))
            }
            (Op::Select, &[a, yes, no]) => {
                let (rest, fixed) = if holds { (yes, no) } else { (no, yes) };
                func.as_int(fixed).filter(|&int| (int != 0) != holds)?;
                this.require(a, holds, user).and(this.require(rest, holds, user))
            }
            _ => None,
        })
    }
}
