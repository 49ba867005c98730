//! The code before a nest: its invariants, and the checks on its parameters.
//!
//! Each check relies only on those before it. Parameters are bounded before anything is computed from them,
//! and an invariant load runs only if all that could be checked so far holds and the nest would run it too.

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, BlockId, Builder, CastOp, IntPredicate, Op, Type, Value};
use rhomb_optimize::Plan;
use rhomb_schedule::vars;
use rhomb_scop::{Invariant, InvariantId, Operation, PARAM_LIMIT, Param, Scop, Stride};
use rhomb_sets::Polyhedron;

use crate::arithmetic::Arithmetic;
use crate::operation;

pub(crate) struct Known {
    pub invariants: PrimaryMap<InvariantId, Value>,
    /// As `i64`s.
    pub params: Vec<Value>,
}

/// Emits the checks. Where one fails, control goes to `original`; the builder is left where all have passed.
pub(crate) fn emit<'a>(
    b: Builder<'a>,
    scop: &Scop,
    plan: &Plan,
    original: BlockId,
) -> (Arithmetic<'a>, Known) {
    let unchecked = scop.assumptions.invalid.parts().iter().collect();
    let mut checks =
        Checks { a: Arithmetic::new(b), scop, original, invariants: PrimaryMap::new(), unchecked };
    for (id, invariant) in &scop.invariants {
        let value = checks.invariant(id, invariant);
        checks.invariants.push(value);
    }
    checks.parameters();
    if let Some(test) = &plan.size_test {
        let is_large = checks.a.size_test(test);
        checks.a.demand(is_large);
    }
    checks.a.require(original);
    let params = (0..scop.params.len()).map(|index| checks.a.vars[&vars::param(index)]).collect();
    (checks.a, Known { invariants: checks.invariants, params })
}

struct Checks<'a, 'b> {
    a: Arithmetic<'a>,
    scop: &'b Scop,
    original: BlockId,
    invariants: PrimaryMap<InvariantId, Value>,
    /// The invalid parameter values that are not ruled out yet.
    unchecked: Vec<&'b Polyhedron>,
}

impl Checks<'_, '_> {
    fn invariant(&mut self, id: InvariantId, invariant: &Invariant) -> Value {
        match invariant {
            Invariant::Input(value) => *value,
            Invariant::Compute { operation, flags, ty, args } => {
                let mut args = args.iter().map(|&arg| self.invariants[arg]).collect_vec();
                // Where a division would trap, the source does not run it and any result will do.
                if let Operation::Plain(Op::Binary(op)) = operation
                    && op.can_trap()
                {
                    let [dividend, divisor] = [args[0], args[1]].map(|arg| self.a.freeze(arg));
                    let least = -1 << (ty.int_bits().unwrap_or(64).min(128) - 1);
                    let [zero, one, minus_one, least] =
                        [0, 1, -1, least].map(|int| self.a.func.int(*ty, int));
                    let [mut traps, is_minus_one, is_least] =
                        [(divisor, zero), (divisor, minus_one), (dividend, least)]
                            .map(|(a, b)| self.a.icmp(IntPredicate::Eq, a, b));
                    if matches!(op, BinaryOp::SDiv | BinaryOp::SRem) {
                        let overflows = self.a.binary(BinaryOp::And, is_minus_one, is_least);
                        traps = self.a.binary(BinaryOp::Or, traps, overflows);
                    }
                    args = vec![dividend, self.a.select(traps, one, divisor)];
                }
                operation::emit(&mut self.a, operation, *flags, *ty, &args)
            }
            &Invariant::Load { address, ty, align } => {
                self.parameters();
                let runs = self.a.region(&self.scop.assumptions.preloads[&id]);
                let (skipped, [load, join]) = (self.a.block, [(); 2].map(|()| self.a.func.add_block()));
                self.a.branch(runs, load, join);
                self.a.enter(load);
                let (loaded, zero) = (self.a.load(ty, self.invariants[address], align), self.a.zero(ty));
                self.a.jump(join);
                self.a.enter(join);
                self.a.phi(&[(loaded, load), (zero, skipped)])
            }
        }
    }

    /// Computes and bounds the parameters whose invariants are known, and checks what they decide.
    fn parameters(&mut self) {
        for (var, param) in
            self.scop.params.iter().enumerate().map(|(index, param)| (vars::param(index), param))
        {
            let value = match param {
                _ if self.a.vars.contains_key(&var) => continue,
                Param::Value(id) if let Some(&value) = self.invariants.get(*id) => {
                    let frozen = self.a.freeze(value);
                    self.a.cast(CastOp::SExt, frozen, Type::I64)
                }
                Param::Product(factors) if factors.iter().all(|factor| self.a.vars.contains_key(factor)) => {
                    self.a.stride(&Stride { bytes: 1, params: factors.clone() }, true)
                }
                _ => continue,
            };
            let (biased, range) = (self.a.add_constant(value, PARAM_LIMIT), self.a.i64(2 * PARAM_LIMIT));
            let is_bounded = self.a.icmp(IntPredicate::Ule, biased, range);
            self.a.demand(is_bounded);
            self.a.bind(var, value);
        }
        for invalid in self
            .unchecked
            .extract_if(.., |part| part.vars().iter().all(|var| self.a.vars.contains_key(var)))
            .collect_vec()
        {
            let (holds, yes) = (self.a.condition(invalid), self.a.bool(true));
            let avoided = self.a.binary(BinaryOp::Xor, holds, yes);
            self.a.demand(avoided);
        }
        self.a.require(self.original);
    }
}
