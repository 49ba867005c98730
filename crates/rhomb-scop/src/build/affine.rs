//! Integer values, addresses and conditions as functions of iterators and parameters.
//!
//! An integer of width `w` is described by a polynomial that equals it *modulo 2^w*. Addition,
//! multiplication and truncation preserve that for free. Only extending, comparing and dividing need the
//! true value, and there the evaluator assumes that the polynomial is in range, unless `nsw` flags already
//! promise it. A value that is a minimum, a select or a signed quotient has several cases.

use cranelift_entity::SecondaryMap;
use itertools::{Itertools, iproduct};
use rhomb_analysis::{CallKind, LoopId, Offset, Recurrence, classify_call, gep_offset};
use rhomb_ir::{
    BinaryOp, BlockId, CastOp, ConstantKind, Flags, Inst, InstId, IntPredicate, Map, Op, Type, Value,
};
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Constraint, Int, Polyhedron, Region};

use super::Scope;
use super::invariants::Table;
use crate::{Invariant, InvariantId, Param, Polynomial};

const MAX_CASES: usize = 27;
/// How many operations deep an expression may be, and how far one outside the nest is followed.
const MAX_DEPTH: usize = 100;
const MAX_DEPTH_OUTSIDE: usize = 4;
/// An outside pointer this close to another one counts as the same array.
const NEAR: i64 = 256;

/// Polynomials under conditions that are disjoint and cover everything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cases(pub Vec<(Polyhedron, Polynomial)>);

impl Cases {
    fn of(aff: impl Into<Aff>) -> Self {
        Self(vec![(Polyhedron::universe(), aff.into().into())])
    }

    fn new(cases: impl IntoIterator<Item = (Polyhedron, Polynomial)>) -> Option<Self> {
        let cases = cases.into_iter().filter(|(when, _)| !when.is_plainly_empty()).collect_vec();
        (cases.len() <= MAX_CASES).then_some(Self(cases))
    }

    fn zip(
        &self,
        other: &Self,
        combine: impl Fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Option<Self> {
        Self::new(
            iproduct!(&self.0, &other.0)
                .map(|((p, a), (q, b))| Some((p.intersect(q), combine(a, b)?)))
                .collect::<Option<Vec<_>>>()?,
        )
    }

    fn plus(&self, scale: i64, other: &Self) -> Option<Self> {
        self.zip(other, |a, b| Some(a.plus(scale, b)))
    }

    /// `yes` where `test` holds and `no` elsewhere.
    fn choose(test: &Test, yes: &Self, no: &Self) -> Option<Self> {
        let side = |parts: &[Polyhedron], cases: &Self| {
            iproduct!(parts, &cases.0).map(|(p, (q, value))| (p.intersect(q), value.clone())).collect_vec()
        };
        Self::new(side(&test.holds, yes).into_iter().chain(side(&test.fails, no)))
    }

    fn mentions(&self, test: impl Fn(rhomb_sets::Var) -> bool) -> bool {
        self.0.iter().any(|(when, value)| value.mentions(&test) || when.vars().into_iter().any(&test))
    }

    pub fn single(&self) -> Option<&Polynomial> {
        self.0.iter().exactly_one().ok().map(|(_, value)| value)
    }
}

/// A condition as disjoint parts on which it holds, and disjoint parts on which it fails.
#[derive(Clone, Default)]
pub(super) struct Test {
    holds: Vec<Polyhedron>,
    fails: Vec<Polyhedron>,
}

impl Test {
    fn of(constraint: Constraint) -> Self {
        Self { fails: constraint.negations().map(Polyhedron::from).collect(), holds: vec![constraint.into()] }
    }

    fn not(self) -> Self {
        Self { holds: self.fails, fails: self.holds }
    }

    fn choose(&self, yes: &Self, no: &Self) -> Option<Self> {
        let both = |a: &[Polyhedron], b: &[Polyhedron]| {
            iproduct!(a, b).map(|(a, b)| a.intersect(b)).filter(|part| !part.is_plainly_empty()).collect_vec()
        };
        let side = |yes, no| [both(&self.holds, yes), both(&self.fails, no)].concat();
        Some(Self { holds: side(&yes.holds, &no.holds), fails: side(&yes.fails, &no.fails) })
            .filter(|test| test.holds.len() + test.fails.len() <= 2 * MAX_CASES)
    }

    pub fn region(&self, holds: bool) -> Region {
        if holds { &self.holds } else { &self.fails }.iter().cloned().collect()
    }
}

#[derive(Clone)]
struct Number {
    cases: Cases,
    /// Whether the polynomials are known to equal the signed value.
    exact: bool,
    /// For a pointer, the cases are byte offsets from this.
    base: Option<InvariantId>,
}

impl Number {
    fn new(cases: Cases, exact: bool) -> Self {
        Self { cases, exact, base: None }
    }
}

/// Something that must hold in every execution of a block.
pub(super) enum Requirement {
    /// The value lies in `min..=max` wherever the condition holds.
    Range {
        when: Polyhedron,
        value: Polynomial,
        min: i64,
        max: i64,
    },
    Never(Polyhedron),
}

/// How a loop's iterator relates to its phis.
#[derive(Clone)]
struct Induction {
    /// The number of completed iterations.
    count: Cases,
    /// A phi that equals the iterator times a sign.
    primary: Option<(InstId, i64)>,
}

pub(super) struct Evaluator<'a> {
    scope: Scope<'a>,
    pub table: Table,
    pub requirements: Vec<(BlockId, Requirement)>,
    known: Map<Value, Option<Number>>,
    inductions: SecondaryMap<LoopId, Option<Induction>>,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self {
            scope,
            table: Table::default(),
            requirements: Vec::new(),
            known: Map::default(),
            inductions: SecondaryMap::new(),
            depth: 0,
        }
    }

    /// Runs `work`, and if it fails forgets the parameters and assumptions that it made.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (mark, requirements, known) = (self.table.mark(), self.requirements.len(), self.known.len());
        self.depth += 1;
        let result = if self.depth <= MAX_DEPTH { work(self) } else { None };
        self.depth -= 1;
        if result.is_none() {
            self.table.rewind(mark);
            self.requirements.truncate(requirements);
            // Failures stay on record, so that each value fails only once.
            let failures = self.known.drain(known..).filter(|(_, number)| number.is_none()).collect_vec();
            self.known.extend(failures);
        }
        result
    }

    /// Chooses the iterator of a loop, and returns the iterations from its first one on.
    ///
    /// Where a counter of the source moves by one, it is the iterator (negated if it counts down), so that
    /// subscripts keep their form. Otherwise the iterator counts from zero.
    pub fn enter_loop(&mut self, id: LoopId) -> Region {
        let super::Source { module, func, loops, .. } = self.scope.source;
        let (header, iterator) = (loops[id].header, vars::iterator(self.scope.depth(id)));
        let primary = func.phis(header).filter(|&phi| func[phi].ty.int_bits() > Some(1)).find_map(|phi| {
            let recurrence = Recurrence::of(module, func, phi, loops[id].latches[0])?;
            let sign = Some(recurrence.step.constant)
                .filter(|step| step.abs() == 1 && recurrence.step.terms.is_empty())?;
            self.attempt(|this| {
                let count =
                    Cases::of(iterator).plus(-sign, &this.operand(recurrence.start, header)?.cases)?;
                let started = this
                    .affine_cases(&count)?
                    .into_iter()
                    .map(|(when, count)| when.with([Constraint::le(0, count)]));
                Some((started.collect(), Induction { count, primary: Some((phi, sign)) }))
            })
        });
        let (started, induction) = primary.unwrap_or((
            Constraint::le(0, iterator).into(),
            Induction { count: Cases::of(iterator), primary: None },
        ));
        self.inductions[id] = Some(induction);
        started
    }

    /// The base and the byte offsets of an address that `user` uses.
    pub fn address(&mut self, pointer: Value, user: BlockId) -> Option<(InvariantId, Cases)> {
        self.attempt(|this| this.operand(pointer, user).and_then(|number| Some((number.base?, number.cases))))
    }

    /// The low bits of an integer.
    pub fn index(&mut self, value: Value, user: BlockId) -> Option<Polynomial> {
        self.attempt(|this| {
            this.operand(value, user).filter(|number| number.base.is_none())?.cases.single().cloned()
        })
    }

    /// Whether `a` and `b` stand in the relation `predicate`.
    pub fn compare(&mut self, predicate: IntPredicate, a: Value, b: Value, user: BlockId) -> Option<Test> {
        use IntPredicate::*;
        self.attempt(|this| {
            let difference = if this.scope.source.func.type_of(a).is_ptr() {
                let ((base, a), (other, b)) = (this.address(a, user)?, this.address(b, user)?);
                a.plus(-1, &b).filter(|_| base == other)?
            } else {
                this.true_value(a, predicate.is_unsigned(), user)?
                    .plus(-1, &this.true_value(b, predicate.is_unsigned(), user)?)?
            };
            let mut test = Test::default();
            for (when, difference) in this.affine_cases(&difference)? {
                let own = match predicate {
                    Eq => Test::of(Constraint::zero(difference)),
                    Ne => Test::of(Constraint::zero(difference)).not(),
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
        let truth = |holds: bool| Test::of(Constraint::le(0, if holds { 0 } else { -1 }));
        if let Some(int) = func.as_int(value) {
            return Some(truth(int != 0));
        }
        let structured = self.attempt(|this| {
            let (id, _) = this.scope.inner(value)?;
            match (&func[id].op, &func[id].args[..]) {
                (Op::ICmp(predicate), &[a, b]) => this.compare(*predicate, a, b, user),
                (Op::Select, &[test, yes, no]) => this
                    .condition(test, user)?
                    .choose(&this.condition(yes, user)?, &this.condition(no, user)?),
                (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)), &[a, b]) => {
                    let (a, b) = (this.condition(a, user)?, this.condition(b, user)?);
                    match op {
                        BinaryOp::And => a.choose(&b, &truth(false)),
                        BinaryOp::Or => a.choose(&truth(true), &b),
                        _ => a.choose(&b.clone().not(), &b),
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

    fn affine_cases(&mut self, cases: &Cases) -> Option<Vec<(Polyhedron, Aff)>> {
        let mut affine = |value: &Polynomial| {
            value.as_affine(|factors| Some(self.table.param(Param::Product(factors.to_vec()))))
        };
        cases.0.iter().map(|(when, value)| Some((when.clone(), affine(value)?))).collect()
    }

    /// `value` as `user` sees it. After a loop, that loop's iterator means nothing.
    fn operand(&mut self, value: Value, user: BlockId) -> Option<Number> {
        let number = self.number(value)?;
        let Some((_, home)) = self.scope.inner(value) else { return Some(number) };
        let shared = self
            .scope
            .loops_around(home)
            .iter()
            .zip(self.scope.loops_around(user))
            .take_while(|(a, b)| *a == b)
            .count();
        (!number.cases.mentions(|var| var >= vars::iterator(shared))).then_some(number)
    }

    /// The signed or unsigned value of an integer.
    fn true_value(&mut self, value: Value, unsigned: bool, user: BlockId) -> Option<Cases> {
        let bits = self.scope.source.func.type_of(value).int_bits().filter(|&bits| bits <= 64)?;
        let number = self.operand(value, user)?;
        let modulus = Int::from(1i128 << bits);
        if let Some(constant) = number.cases.single().and_then(Polynomial::as_constant) {
            let low = if unsigned { Int::ZERO } else { Int::from(-1i128 << (bits - 1)) };
            return Some(Cases::of((Aff::from(constant) - &low).modulo(modulus) + low));
        }
        if unsigned || !number.exact {
            let max = i64::try_from((1i128 << (bits - u32::from(!unsigned))) - 1).unwrap_or(i64::MAX);
            let min = if unsigned { 0 } else { -max - 1 };
            let ranges = number.cases.0.iter().map(|(when, value)| Requirement::Range {
                when: when.clone(),
                value: value.clone(),
                min,
                max,
            });
            self.requirements.extend(ranges.map(|range| (user, range)));
        }
        Some(number.cases)
    }

    fn number(&mut self, value: Value) -> Option<Number> {
        let func = self.scope.source.func;
        let ty = func.type_of(value);
        if let Some(int) = func.as_int(value) {
            return Some(Number::new(Cases::of(int), true));
        }
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        (ty == Type::PTR || ty.int_bits().is_some_and(|bits| bits <= 64)).then_some(())?;
        // A value that depends on itself finds this entry, and fails.
        self.known.insert(value, None);
        let derived = self.attempt(|this| match this.scope.inner(value) {
            Some((id, block)) => this.instruction(id, block),
            None => this.outside(value),
        });
        let number = derived.or_else(|| self.opaque(value));
        self.known.insert(value, number.clone());
        number
    }

    /// An invariant value as a parameter or a base pointer of its own.
    fn opaque(&mut self, value: Value) -> Option<Number> {
        let invariant = self.table.hoist(self.scope, value)?;
        Some(match self.scope.source.func.type_of(value) {
            Type::PTR => Number { cases: Cases::of(0), exact: true, base: Some(invariant) },
            _ => Number::new(Cases::of(self.table.param(Param::Value(invariant))), true),
        })
    }

    /// Looks into a value from before the nest, so that `n`, `n - 1` and `(size_t) n` share a parameter.
    fn outside(&mut self, value: Value) -> Option<Number> {
        let super::Source { module, func, loops, .. } = self.scope.source;
        if let Some(ConstantKind::Gep { global, source, indices, .. }) =
            func.as_constant(value).map(|constant| &constant.kind)
        {
            let offset = Offset::of_indices(module, *source, indices.iter().copied().map(Ok))?;
            let whole = func.find_constant(Type::PTR, ConstantKind::Global(global.clone()))?;
            return Some(Number { cases: Cases::of(offset.constant), ..self.opaque(whole)? });
        }
        // An earlier loop may be replaced too, and then only hands on the values that were used before.
        let home = self.scope.source.homes[value.inst()?]?;
        loops.innermost(home).is_none_or(|id| loops.contains(id, self.scope.nest.entry)).then_some(())?;
        let inst = func.def(value)?;
        let is_simple = |inst: &Inst| match inst.op {
            Op::Cast(CastOp::SExt | CastOp::ZExt) => func.type_of(inst.args[0]).int_bits() >= Some(32),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Shl) => {
                func.as_int(inst.args[1]).is_some_and(|int| int.abs() <= NEAR.into())
            }
            Op::Binary(BinaryOp::Mul) => true,
            Op::Gep(_) => gep_offset(module, func, inst)
                .is_some_and(|offset| offset.terms.is_empty() && offset.constant.abs() <= NEAR),
            _ => false,
        };
        let chain =
            std::iter::successors(Some(inst), |inst| func.def(inst.args[0]).filter(|def| is_simple(def)));
        (is_simple(inst) && chain.take(MAX_DEPTH_OUTSIDE + 1).count() <= MAX_DEPTH_OUTSIDE).then_some(())?;
        self.instruction(value.inst()?, self.scope.nest.entry)
    }

    fn instruction(&mut self, id: InstId, block: BlockId) -> Option<Number> {
        let super::Source { module, func, .. } = self.scope.source;
        let inst = &func[id];
        match (&inst.op, &inst.args[..]) {
            (Op::Phi, _) => self.induction(id, block),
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
                    CallKind::Lanewise("abs") => return self.by_sign(a, block, |x| x.clone(), |x| -x),
                    _ => return None,
                };
                let test = self.compare(predicate, a, b, block)?;
                self.select(&test, a, b, block)
            }
            _ => None,
        }
    }

    fn is_invariant(&mut self, value: Value) -> bool {
        let mark = self.table.mark();
        let invariant = self.table.hoist(self.scope, value).is_some();
        self.table.rewind(mark);
        invariant
    }

    fn select(&mut self, test: &Test, yes: Value, no: Value, block: BlockId) -> Option<Number> {
        let (yes, no) = (self.operand(yes, block)?, self.operand(no, block)?);
        (yes.base == no.base).then_some(())?;
        Some(Number {
            cases: Cases::choose(test, &yes.cases, &no.cases)?,
            exact: yes.exact && no.exact,
            base: yes.base,
        })
    }

    /// A sum of values, which are sign-extended if they index a pointer.
    fn offset(&mut self, offset: &Offset, extend: bool, block: BlockId) -> Option<Number> {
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

    fn induction(&mut self, phi: InstId, header: BlockId) -> Option<Number> {
        let super::Source { module, func, loops, .. } = self.scope.source;
        let id = loops.headed_by(header)?;
        let (induction, depth) = (self.inductions[id].clone()?, self.scope.depth(id));
        let recurrence = Recurrence::of(module, func, phi, loops[id].latches[0])?;
        let start = self.operand(recurrence.start, header)?;
        let step = self.offset(&recurrence.step, start.base.is_some(), loops[id].latches[0])?;
        (!step.cases.mentions(|var| var >= vars::iterator(depth))).then_some(())?;
        let cases = match induction.primary {
            Some((primary, sign)) if primary == phi => Cases::of(Aff::from(vars::iterator(depth)) * sign),
            _ => start.cases.plus(1, &step.cases.zip(&induction.count, Polynomial::times)?)?,
        };
        Some(Number {
            cases,
            exact: start.exact && step.exact && recurrence.no_signed_wrap,
            base: start.base,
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
        if is_sum && scales { self.opaque(value) } else { Some(number.clone()) }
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

    pub fn input(&mut self, value: Value) -> InvariantId {
        self.table.intern(Invariant::Input(value))
    }
}
