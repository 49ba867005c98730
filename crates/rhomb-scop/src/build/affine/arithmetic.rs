//! The value of each kind of instruction.

use itertools::{Itertools, iproduct};
use rhomb_analysis::{CallKind, Offset, classify_call, gep_offset};
use rhomb_ir::{BinaryOp, BlockId, CastOp, ConstantKind, Flags, Inst, InstId, IntPredicate, Op, Type, Value};
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Constraint, Polyhedron};

use super::cases::{Cases, Test};
use super::{Evaluator, Number, Requirement};
use crate::Polynomial;
use crate::build::Source;
use crate::build::invariants::Base;

/// How many operations far a value from before the nest is followed.
const MAX_DEPTH_OUTSIDE: usize = 4;
/// An outside pointer this close to another one counts as the same array.
const NEAR: i64 = 256;

impl Evaluator<'_> {
    /// Looks into a value from before the nest, so that `n`, `n - 1` and `(size_t) n` share a parameter.
    pub(super) fn outside(&mut self, value: Value) -> Option<Number> {
        let Source { module, func, .. } = self.scope.source;
        if let Some(ConstantKind::Gep { global, source, indices, .. }) =
            func.as_constant(value).map(|constant| &constant.kind)
        {
            let offset = Offset::of_indices(module, *source, indices.iter().copied().map(Ok))?;
            let whole = func.find_constant(Type::PTR, ConstantKind::Global(global.clone()))?;
            return Some(Number::new(self.opaque(whole)?.cases.plus(1, &Cases::of(offset.constant))?, true));
        }
        let inst = self.scope.settled(value)?;
        let is_simple = |inst: &Inst| match inst.op {
            Op::Cast(CastOp::SExt | CastOp::ZExt) => func.type_of(inst.args[0]).int_bits() >= Some(32),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Shl) => {
                func.as_int(inst.args[1]).is_some_and(|int| int.abs() <= NEAR.into())
            }
            Op::Binary(BinaryOp::Mul) => true,
            // LLVM writes a row's start in bytes, from a pointer that the nest uses too.
            Op::Gep(Type::I8) if self.scope.uses(inst.args[0]) && func.as_int(inst.args[1]).is_none() => true,
            Op::Gep(_) => gep_offset(module, func, inst)
                .is_some_and(|offset| offset.terms.is_empty() && offset.constant.abs() <= NEAR),
            _ => false,
        };
        let chain =
            std::iter::successors(Some(inst), |inst| func.def(inst.args[0]).filter(|def| is_simple(def)));
        (is_simple(inst) && chain.take(MAX_DEPTH_OUTSIDE + 1).count() <= MAX_DEPTH_OUTSIDE).then_some(())?;
        self.instruction(value.inst()?, self.scope.nest.entry)
    }

    pub(super) fn instruction(&mut self, id: InstId, block: BlockId) -> Option<Number> {
        let Source { module, func, .. } = self.scope.source;
        let inst = &func[id];
        match (&inst.op, &inst.args[..]) {
            (Op::Phi, _) => self.induction(id, block).or_else(|| self.joined(inst, block)),
            (Op::Binary(op), &[a, b]) => self.binary(*op, inst, a, b, block),
            (Op::Cast(CastOp::Trunc), &[a]) => Some(Number { exact: false, ..self.operand(a, block)? }),
            (Op::Freeze, &[a]) => Some(Number { exact: false, ..self.operand(a, block)? }),
            (Op::Cast(op @ (CastOp::SExt | CastOp::ZExt)), &[a]) => {
                // A narrow invariant may well use its top bit, so it is better widened first.
                let is_narrow_invariant = func.type_of(a).int_bits() < Some(32) && self.is_invariant(a);
                (!is_narrow_invariant).then_some(())?;
                if func.type_of(a) == Type::BOOL {
                    let one = Cases::of(if *op == CastOp::ZExt { 1 } else { -1 });
                    return Some(Number::new(
                        Cases::choose(&self.condition(a, block)?, &one, &Cases::of(0))?,
                        true,
                    ));
                }
                Some(Number::new(self.true_value(a, *op == CastOp::ZExt, block)?, true))
            }
            (Op::Gep(_), &[pointer, ..]) => {
                let pointer = self.operand(pointer, block)?;
                let offset = self.offset(&gep_offset(module, func, inst)?, true, block)?;
                Some(Number { cases: pointer.cases.plus(1, &offset.cases)?, ..pointer })
            }
            // Cases on parameters alone would only multiply statements.
            _ if self.is_invariant(Value::Inst(id)) => None,
            (Op::Load { .. }, &[entry]) if inst.ty == Type::PTR => {
                let [(_, entry)] = &self.address(entry, block)?[..] else { return None };
                let row = Some(entry.offset.clone())
                    .filter(|row| entry.base.row.is_none() && row.as_affine(|_| None).is_some())?;
                Some(Number::new(
                    Cases::of(self.table.base_var(Base { pointer: entry.base.pointer, row: Some(row) })),
                    true,
                ))
            }
            (Op::Select, &[test, yes, no]) => {
                let test = self.condition(test, block)?;
                self.select(&test, yes, no, block)
            }
            (Op::Call(_), &[_, a, b]) => {
                let predicate = match classify_call(module, func, inst) {
                    CallKind::Lanewise("smin") => IntPredicate::Sle,
                    CallKind::Lanewise("smax") => IntPredicate::Sge,
                    CallKind::Lanewise("umin") => IntPredicate::Ule,
                    CallKind::Lanewise("umax") => IntPredicate::Uge,
                    CallKind::Lanewise("usub.sat") => {
                        let (test, difference) = (
                            self.compare(IntPredicate::Uge, a, b, block)?,
                            self.operand(a, block)?.cases.plus(-1, &self.operand(b, block)?.cases)?,
                        );
                        return Some(Number::new(Cases::choose(&test, &difference, &Cases::of(0))?, false));
                    }
                    CallKind::Lanewise("abs") => return self.by_sign(a, block, |x| x.clone(), |x| -x),
                    _ => return None,
                };
                let test = self.compare(predicate, a, b, block)?;
                self.select(&test, a, b, block)
            }
            _ => None,
        }
    }

    /// A phi that joins affine branches, with a case for each.
    fn joined(&mut self, phi: &Inst, block: BlockId) -> Option<Number> {
        let (mut cases, mut exact) = (Vec::new(), true);
        for (&from, &value) in phi.labels.iter().zip(&phi.args).sorted().dedup() {
            let (edge, number) = (self.edges.get(&(from, block))?.clone(), self.operand(value, block)?);
            cases.extend(
                iproduct!(edge.parts(), &number.cases.0)
                    .map(|(part, (when, value))| (part.intersect(when), value.clone())),
            );
            exact &= number.exact;
        }
        Some(Number::new(Cases::new(cases)?, exact))
    }

    fn select(&mut self, test: &Test, yes: Value, no: Value, block: BlockId) -> Option<Number> {
        let (yes, no) = (self.operand(yes, block)?, self.operand(no, block)?);

        Some(Number::new(Cases::choose(test, &yes.cases, &no.cases)?, yes.exact && no.exact))
    }

    /// A sum of values, which are sign-extended if they index a pointer.
    pub(super) fn offset(&mut self, offset: &Offset, extend: bool, block: BlockId) -> Option<Number> {
        offset.terms.iter().try_fold(Number::new(Cases::of(offset.constant), true), |sum, &(scale, value)| {
            let is_narrow = extend && self.scope.source.func.type_of(value) != Type::I64;
            let term = if is_narrow {
                Number::new(self.true_value(value, false, block)?, true)
            } else {
                self.operand(value, block)?
            };
            Some(Number::new(sum.cases.plus(scale, &term.cases)?, sum.exact && term.exact))
        })
    }

    /// One function of a signed value where it is not negative, and another where it is.
    fn by_sign(
        &mut self,
        value: Value,
        block: BlockId,
        above: impl Fn(&Aff) -> Aff,
        below: impl Fn(&Aff) -> Aff,
    ) -> Option<Number> {
        let value = self.true_value(value, false, block)?;
        let split = |(when, x): (Polyhedron, Aff)| {
            [
                (when.with([Constraint::le(0, &x)]), above(&x).into()),
                (when.with([Constraint::lt(&x, 0)]), below(&x).into()),
            ]
        };
        Some(Number::new(Cases::new(self.affine_cases(&value)?.into_iter().flat_map(split))?, false))
    }

    fn binary(&mut self, op: BinaryOp, inst: &Inst, a: Value, b: Value, block: BlockId) -> Option<Number> {
        use BinaryOp::*;
        let (constant, bits) = (self.scope.source.func.as_int(b), inst.ty.int_bits()?);
        let power =
            constant.filter(|shift| (0..i128::from(bits) - 1).contains(shift)).map(|shift| 1i128 << shift);
        if matches!(op, Add | Sub | Mul | Shl)
            || (op == Or && inst.flags.contains(Flags::DISJOINT))
            || (op == Xor && constant == Some(-1))
        {
            let (x, y) = (self.operand(a, block)?, self.operand(b, block)?);
            let (x, y) = if op == Mul { (self.factor(a, &x, &y)?, self.factor(b, &y, &x)?) } else { (x, y) };
            let cases = match op {
                Add | Or => x.cases.plus(1, &y.cases),
                Sub => x.cases.plus(-1, &y.cases),
                Xor => y.cases.plus(-1, &x.cases),
                Mul => x.cases.zip(&y.cases, Polynomial::times),
                _ => x.cases.zip(&Cases::of(power?), Polynomial::times),
            };
            return Some(Number::new(
                cases?,
                x.exact && y.exact && (inst.flags.contains(Flags::NSW) || matches!(op, Or | Xor)),
            ));
        }
        // This is how LLVM writes a truncation to 32 bits and the extension back.
        if op == And && constant == Some(u32::MAX.into()) {
            let cases = self.operand(a, block)?.cases;
            self.require_range(&cases, 0, u32::MAX.into(), block);
            return Some(Number::new(cases, true));
        }
        (!self.is_invariant(a) || !self.is_invariant(b)).then_some(())?;
        let divisor = constant.filter(|&divisor| divisor > 0);
        let (value, divisor, remainder) = match op {
            SDiv => {
                return divisor.and_then(|d| self.by_sign(a, block, |x| x.floor_div(d), |x| x.ceil_div(d)));
            }
            SRem if let Some(d) = divisor => {
                return self.by_sign(a, block, |x| x.modulo(d), |x| -(-x).modulo(d));
            }
            SRem | URem if divisor.is_none() => return self.wrapped(a, b, op == URem, block),
            UDiv | URem => (self.true_value(a, true, block)?, divisor?, op == URem),
            LShr | AShr => (self.true_value(a, op == LShr, block)?, power?, false),
            // A low mask takes a remainder that wrapping does not change.
            And => (
                self.operand(a, block)?.cases,
                divisor.map(|mask| mask + 1).filter(|size| size & (size - 1) == 0)?,
                true,
            ),
            _ => return None,
        };
        let divide = |(when, x): (Polyhedron, Aff)| {
            (when, if remainder { x.modulo(divisor) } else { x.floor_div(divisor) }.into())
        };
        Some(Number::new(Cases::new(self.affine_cases(&value)?.into_iter().map(divide))?, divisor > 1))
    }

    /// An operand of a product. An invariant sum becomes one parameter, so that `i * (n + 2)` has one stride.
    fn factor(&mut self, value: Value, number: &Number, other: &Number) -> Option<Number> {
        let is_sum = number
            .cases
            .single()
            .is_some_and(|sum| sum.terms().count() > 1 && !sum.mentions(vars::is_iterator));
        let scales = other.cases.single().is_none_or(|other| other.as_constant().is_none());
        if !(is_sum && scales) {
            return Some(number.clone());
        }
        let atom = self.opaque(value)?;
        // A bounded parameter plus a small constant cannot wrap.
        let is_near = |sum: &Polynomial| {
            let near = sum.as_affine(|_| None).filter(|sum| sum.constant().abs() <= NEAR);
            near.is_some_and(|sum| matches!(sum.terms(), [(_, coefficient)] if *coefficient == 1))
        };
        if let (true, Some(sum), Some(([var], _))) = (
            number.exact || number.cases.single().is_some_and(is_near),
            number.cases.single(),
            atom.cases.single()?.terms().next(),
        ) {
            self.table.sums.push((*var, sum.clone()));
        }
        Some(atom)
    }

    /// `a % n` for a periodic subscript, which is assumed to be in `0..2n`.
    fn wrapped(&mut self, a: Value, n: Value, unsigned: bool, block: BlockId) -> Option<Number> {
        let (a, n) = (self.true_value(a, unsigned, block)?, self.true_value(n, unsigned, block)?);
        let mut cases = Vec::new();
        for ((p, a), (q, n)) in iproduct!(self.affine_cases(&a)?, self.affine_cases(&n)?) {
            let when = p.intersect(&q);
            let outside = [Constraint::lt(&a, 0), Constraint::le(&n * 2, &a)];
            self.requirements
                .extend(outside.map(|outside| (block, Requirement::Never(when.with([outside])))));
            cases.push((when.with([Constraint::lt(&a, &n)]), a.clone().into()));
            cases.push((when.with([Constraint::le(&n, &a)]), (a - n).into()));
        }
        Some(Number::new(Cases::new(cases)?, false))
    }
}
