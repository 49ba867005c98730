//! Integer values, addresses and conditions as functions of iterators and parameters.
//!
//! An integer of width `w` is described by a polynomial that equals it *modulo 2^w*. Addition,
//! multiplication and truncation preserve that for free. Only extending, comparing and dividing need the
//! true value, and there the evaluator assumes that the polynomial is in range, unless `nsw` flags already
//! promise it. A value that is a minimum, a select or a signed quotient has several cases. A pointer is a
//! polynomial too, in which one variable stands for its base.

mod arithmetic;
mod cases;
mod conditions;
mod induction;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_analysis::LoopId;
use rhomb_ir::{BlockId, Map, Type, Value};
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Int, Polyhedron, Region, Var};

pub(super) use self::cases::Cases;
use self::induction::Induction;
use super::Scope;
use super::invariants::{Base, Table};
use crate::{Invariant, InvariantId, Param, Polynomial};

/// How many operations deep an expression may be.
const MAX_DEPTH: usize = 100;

#[derive(Clone)]
struct Number {
    cases: Cases,
    /// Whether the polynomials are known to equal the signed value.
    exact: bool,
}

impl Number {
    fn new(cases: Cases, exact: bool) -> Self {
        Self { cases, exact }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub base: Base,
    /// In bytes.
    pub offset: Polynomial,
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

pub(super) struct Evaluator<'a> {
    scope: Scope<'a>,
    pub table: Table,
    pub requirements: Vec<(BlockId, Requirement)>,
    /// For edges to a join within one iteration, the instances that take them, in disjoint parts.
    pub edges: Map<(BlockId, BlockId), Region>,
    /// Values that are taken for constants, and checked to be.
    assumed: &'a [(Value, i64)],
    known: Map<Value, Option<Number>>,
    inductions: SecondaryMap<LoopId, Option<Induction>>,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Scope<'a>, assumed: &'a [(Value, i64)]) -> Self {
        Self {
            assumed,
            scope,
            table: Table::default(),
            requirements: Vec::new(),
            edges: Map::default(),
            known: Map::default(),
            inductions: SecondaryMap::new(),
            depth: 0,
        }
    }

    /// Runs `work`, and if it fails forgets the parameters and assumptions that it made.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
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

    pub fn input(&mut self, value: Value) -> InvariantId {
        self.table.intern(Invariant::Input(value))
    }

    /// The cases of an address that `user` uses.
    pub fn address(&mut self, pointer: Value, user: BlockId) -> Option<Vec<(Polyhedron, Address)>> {
        self.attempt(|this| {
            let cases = this.operand(pointer, user)?.cases.0;
            cases.into_iter().map(|(when, value)| Some((when, this.split_address(&value)?))).collect()
        })
    }

    /// The bases in a polynomial, each with its variable and its coefficient.
    fn bases(&self, value: &Polynomial) -> Option<Vec<(Var, Base, Int)>> {
        let terms =
            value.terms().filter(|(monomial, _)| monomial.iter().any(|&var| self.table.base(var).is_some()));
        let base = |(monomial, factor): (&[Var], &Aff)| {
            let &var = monomial.iter().exactly_one().ok()?;
            Some((var, self.table.base(var)?.clone(), factor.as_constant()?.clone()))
        };
        terms.map(base).collect()
    }

    fn split_address(&self, value: &Polynomial) -> Option<Address> {
        let (var, base, _) = self
            .bases(value)?
            .into_iter()
            .exactly_one()
            .ok()
            .filter(|(.., coefficient)| *coefficient == 1)?;
        Some(Address { base, offset: value.plus(-1, &Aff::from(var).into()) })
    }

    /// The low bits of an integer, if they have one case.
    pub fn index(&mut self, value: Value, user: BlockId) -> Option<Polynomial> {
        self.scope.source.func.type_of(value).int_bits()?;
        self.attempt(|this| this.operand(value, user)?.cases.single().cloned())
    }

    /// `value` as one affine expression, with new parameters for products of parameters.
    pub fn affine(&mut self, value: &Polynomial) -> Option<Aff> {
        self.bases(value)?.is_empty().then_some(())?;
        value.as_affine(|factors| Some(self.table.param(Param::Product(factors.to_vec()))))
    }

    fn affine_cases(&mut self, cases: &Cases) -> Option<Vec<(Polyhedron, Aff)>> {
        cases.0.iter().map(|(when, value)| Some((when.clone(), self.affine(value)?))).collect()
    }

    /// Whether `cases` depend on the iterator at `depth` or a deeper one.
    fn varies_from(&self, cases: &Cases, depth: usize) -> bool {
        let is_inner = |var: Var| var >= vars::iterator(depth);
        let leads_inward = |var: Var| {
            is_inner(var)
                || self
                    .table
                    .base(var)
                    .and_then(|base| base.row.as_ref())
                    .is_some_and(|row| row.mentions(is_inner))
        };
        cases
            .0
            .iter()
            .any(|(when, value)| value.mentions(leads_inward) || when.vars().into_iter().any(is_inner))
    }

    /// `value` as `user` sees it.
    fn operand(&mut self, value: Value, user: BlockId) -> Option<Number> {
        let number = self.number(value)?;
        let Some((_, home)) = self.scope.inner(value) else { return Some(number) };
        Some(Number { cases: self.after_loops(number.cases, home, user)?, ..number })
    }

    /// The signed or unsigned value of an integer.
    pub fn true_value(&mut self, value: Value, unsigned: bool, user: BlockId) -> Option<Cases> {
        let bits = self.scope.source.func.type_of(value).int_bits().filter(|&bits| bits <= 64)?;
        let number = self.operand(value, user)?;
        if let Some(constant) = number.cases.single().and_then(Polynomial::as_constant) {
            let low = if unsigned { Int::ZERO } else { Int::from(-1i128 << (bits - 1)) };
            return Some(Cases::of((Aff::from(constant) - &low).modulo(1i128 << bits) + low));
        }
        if unsigned || !number.exact {
            let max = i64::try_from((1i128 << (bits - u32::from(!unsigned))) - 1).unwrap_or(i64::MAX);
            self.require_range(&number.cases, if unsigned { 0 } else { -max - 1 }, max, user);
        }
        Some(number.cases)
    }

    fn require_range(&mut self, cases: &Cases, min: i64, max: i64, user: BlockId) {
        let ranges = cases.0.iter().map(|(when, value)| Requirement::Range {
            when: when.clone(),
            value: value.clone(),
            min,
            max,
        });
        self.requirements.extend(ranges.map(|range| (user, range)));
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
        if let Some(&(_, constant)) = self.assumed.iter().find(|own| own.0 == value) {
            let actual = self.opaque(value)?;
            self.require_range(&actual.cases, constant, constant, self.scope.nest.entry);
            return Some(Number::new(Cases::of(constant), true));
        }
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
        let var = match self.scope.source.func.type_of(value) {
            Type::PTR => self.table.base_var(Base { pointer: invariant, row: None }),
            _ => self.table.param(Param::Value(invariant)),
        };
        Some(Number::new(Cases::of(var), true))
    }

    fn is_invariant(&mut self, value: Value) -> bool {
        let mark = self.table.mark();
        let invariant = self.table.hoist(self.scope, value).is_some();
        self.table.rewind(mark);
        invariant
    }
}
