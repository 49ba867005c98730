//! The code before a nest: its invariants, and the run-time checks.
//!
//! Each check relies only on those before it. Parameters are bounded before anything is computed from them,
//! and an invariant load runs only if all that could be checked so far holds and the nest would run it too.

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, BlockId, Builder, CastOp, Inst, IntPredicate, Op, Type, Value};
use rhomb_optimize::{Plan, SizeTest};
use rhomb_schedule::vars;
use rhomb_scop::{Extent, Footprint, Invariant, InvariantId, Operation, PARAM_LIMIT, Param, Scop, Stride};
use rhomb_sets::Polyhedron;

use crate::arithmetic::Arithmetic;
use crate::{Unsupported, operation};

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
) -> Result<(Builder<'a>, Known), Unsupported> {
    let unchecked = scop.assumptions.invalid.parts().iter().collect();
    let mut checks =
        Checks { a: Arithmetic::new(b), scop, original, invariants: PrimaryMap::new(), unchecked };
    for (id, invariant) in &scop.invariants {
        let value = checks.invariant(id, invariant);
        checks.invariants.push(value);
    }
    checks.parameters();
    plan.size_test.iter().for_each(|test| checks.size(test));
    checks.a.require(original);
    checks.memory();
    checks.a.require(original);
    let params = (0..scop.params.len()).map(|index| checks.a.vars[&vars::param(index)]).collect();
    Ok((checks.a.finish()?, Known { invariants: checks.invariants, params }))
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
    /// A value that the source may never have looked at can be poison, and a branch on poison is undefined.
    fn freeze(&mut self, value: Value) -> Value {
        let ty = self.a.type_of(value);
        self.a.push(Inst::new(Op::Freeze, ty, [value]))
    }

    fn invariant(&mut self, id: InvariantId, invariant: &Invariant) -> Value {
        match invariant {
            Invariant::Input(value) => *value,
            Invariant::Compute { operation, flags, ty, args } => {
                let mut args = args.iter().map(|&arg| self.invariants[arg]).collect_vec();
                // Where a division would trap, the source does not run it and any result will do.
                if let Operation::Plain(Op::Binary(op)) = operation
                    && op.can_trap()
                {
                    let [dividend, divisor] = [args[0], args[1]].map(|arg| self.freeze(arg));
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
                    let frozen = self.freeze(value);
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

    fn size(&mut self, test: &SizeTest) {
        let (enough, mut volume) = (self.a.i64(test.volume), self.a.i64(1));
        for (extent, least) in &test.lengths {
            let (length, least) = (self.a.length(extent), self.a.i64(*least));
            self.a.demand_le(least, length);
            let length = self.a.extremum(false, length, enough);
            let product = self.a.mul(volume, length);
            volume = self.a.extremum(false, product, enough);
        }
        self.a.demand_le(enough, volume);
    }

    /// For each term from the last to the first: its stride, and the least and greatest sum of it and the
    /// terms after it.
    fn partial_sums(&mut self, terms: &[(Stride, Extent)]) -> Vec<(Value, [Value; 2])> {
        let mut sums = [self.a.i64(0); 2];
        let add_term = |(stride, extent): &(Stride, Extent)| {
            let stride = self.a.stride(stride, true);
            for (sum, end) in sums.iter_mut().zip(self.a.ends(extent)) {
                let product = self.a.checked_mul(stride, end);
                *sum = self.a.add(*sum, product);
            }
            (stride, sums)
        };
        terms.iter().rev().map(add_term).collect()
    }

    /// The first address of a footprint and the one after its last.
    fn footprint(&mut self, footprint: &Footprint) -> [Value; 2] {
        let sums = self.partial_sums(&footprint.dimensions);
        let unit = sums[0].0;
        for (&(_, [low, high]), &(stride, _)) in sums.iter().tuple_windows().filter(|_| footprint.written) {
            let end = self.a.add(high, unit);
            let row = self.a.binary(BinaryOp::Sub, end, low);
            self.a.demand_le(row, stride);
        }
        let base = self.freeze(self.invariants[footprint.base]);
        let (base, [low, high]) = (self.a.cast(CastOp::PtrToInt, base, Type::I64), sums[sums.len() - 1].1);
        let end = self.a.add(high, unit);
        [self.a.add(base, low), self.a.add(base, end)]
    }

    fn memory(&mut self) {
        let assumptions = &self.scop.assumptions;
        for range in &assumptions.ranges {
            let (_, [low, high]) = self.partial_sums(&range.terms).pop().expect("a range has a term");
            let (min, max) = (self.a.i64(range.min), self.a.i64(range.max));
            self.a.demand_le(min, low);
            self.a.demand_le(high, max);
        }
        let spans = assumptions.footprints.iter().map(|footprint| self.footprint(footprint)).collect_vec();
        for &(a, b) in &assumptions.disjoint {
            let orders = [(a, b), (b, a)]
                .map(|(first, second)| self.a.icmp(IntPredicate::Sle, spans[first][1], spans[second][0]));
            let apart = self.a.combine(BinaryOp::Or, orders.to_vec());
            self.a.demand(apart);
        }
    }
}
