//! The code before a nest: its invariants, and the run-time checks.
//!
//! Each check relies only on those before it. Parameters are bounded before anything is computed from them,
//! and an invariant load runs only if all that could be checked so far holds and the nest would run it too.

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, BlockId, Builder, CastOp, Compound, Inst, IntPredicate, Op, Type, Value};
use rhomb_optimize::Plan;
use rhomb_schedule::vars;
use rhomb_scop::{Extent, Footprint, Invariant, InvariantId, Operation, PARAM_LIMIT, Param, Scop, Stride};
use rhomb_sets::Polyhedron;

use crate::arithmetic::Arithmetic;
use crate::operation;

pub(crate) struct Known {
    pub invariants: PrimaryMap<InvariantId, Value>,
    /// As `i64`s.
    pub params: Vec<Value>,
    /// For each footprint, its first address and the one after its last.
    pub spans: Vec<[Value; 2]>,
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
    let spans = checks.memory();
    checks.a.require(original);
    if scop.assumptions.footprints.iter().any(|footprint| footprint.row_pointers) {
        checks.rows(&spans);
    }
    let params = (0..scop.params.len()).map(|index| checks.a.vars[&vars::param(index)]).collect();
    (checks.a, Known { invariants: checks.invariants, params, spans })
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

    /// The first address of a footprint and the one after its last. For rows, they are offsets from each.
    fn footprint(&mut self, footprint: &Footprint) -> [Value; 2] {
        let sums = self.partial_sums(&footprint.dimensions[usize::from(footprint.row_pointers)..]);
        let unit = sums[0].0;
        for (&(_, [low, high]), &(stride, _)) in sums.iter().tuple_windows().filter(|_| footprint.written) {
            let end = self.a.add(high, unit);
            let row = self.a.binary(BinaryOp::Sub, end, low);
            self.a.demand_le(row, stride);
        }
        let base = if footprint.row_pointers {
            self.a.zero(Type::PTR)
        } else {
            self.freeze(self.invariants[footprint.base])
        };
        let (base, [low, high]) = (self.a.cast(CastOp::PtrToInt, base, Type::I64), sums[sums.len() - 1].1);
        let end = self.a.add(high, unit);
        [self.a.add(base, low), self.a.add(base, end)]
    }

    fn memory(&mut self) -> Vec<[Value; 2]> {
        let assumptions = &self.scop.assumptions;
        for range in &assumptions.ranges {
            let (_, [low, high]) = self.partial_sums(&range.terms).pop().expect("a range has a term");
            let (min, max) = (self.a.i64(range.min), self.a.i64(range.max));
            self.a.demand_le(min, low);
            self.a.demand_le(high, max);
        }
        let spans = assumptions.footprints.iter().map(|footprint| self.footprint(footprint)).collect_vec();
        assumptions.disjoint.iter().for_each(|&(a, b)| demand_apart(&mut self.a, spans[a], spans[b]));
        spans
    }

    /// Checks all rows and footprints against each other. A plain footprint counts as one row at address zero.
    fn rows(&mut self, spans: &[[Value; 2]]) {
        let (a, footprints) = (&mut self.a, &self.scop.assumptions.footprints);
        let groups = a.types.intern(Compound::Array(Type::I64, 6 * footprints.len() as u64));
        let ([groups, null_row], [zero, one]) =
            ([groups, Type::I64].map(|ty| a.alloca(ty, 8)), [0, 1].map(|int| a.i64(int)));
        a.store(zero, null_row, 8);
        let mut total = zero;
        for ((footprint, &[start, end]), index) in footprints.iter().zip(spans).zip(0..) {
            let (mut table, mut pitch, mut count) = (null_row, zero, one);
            if footprint.row_pointers {
                let (stride, extent) = &footprint.dimensions[0];
                (pitch, count) = (a.i64(stride.bytes), a.length(extent));
                let [first, _] = a.ends(extent);
                let skipped = a.mul(first, pitch);
                table = a.offset(self.invariants[footprint.base], skipped);
            }
            total = a.add(total, count);
            let fields = [
                a.cast(CastOp::PtrToInt, table, Type::I64),
                pitch,
                count,
                start,
                end,
                a.i64(footprint.written.into()),
            ];
            let (fields, offset) = (a.vector(&fields), a.i64(48 * index));
            let group = a.offset(groups, offset);
            a.store(fields, group, 8);
        }
        let apart = a.call(Type::BOOL, "rhomb.ranges_are_apart", &[groups, total]);
        a.demand(apart);
        a.require(self.original);
    }
}

/// Demands that two ranges of addresses do not overlap.
pub(crate) fn demand_apart(a: &mut Arithmetic, first: [Value; 2], second: [Value; 2]) {
    let orders = [(first, second), (second, first)]
        .map(|([_, end], [start, _])| a.icmp(IntPredicate::Sle, end, start));
    let apart = a.combine(BinaryOp::Or, orders.to_vec());
    a.demand(apart);
}
