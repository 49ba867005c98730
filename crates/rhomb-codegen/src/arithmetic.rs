//! Index arithmetic in 64 bits: affine expressions, bounds and conditions.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use rhomb_ir::{BinaryOp, Builder, Compound, Inst, IntPredicate, Map, Op, Type, Value};
use rhomb_optimize::SizeTest;
use rhomb_scop::{Extent, Stride};
use rhomb_sets::{Aff, Constraint, Int, Polyhedron, Region, Term, Var};

use crate::Unsupported;

/// With parameters of 31 bits, sums of such multiples and constants stay within 64.
const MAX_COEFFICIENT: i64 = 1 << 26;
const MAX_CONSTANT: i64 = 1 << 60;
/// A checked product must be below this in size, so that a few of them can be added.
const MAX_PRODUCT: i64 = 1 << 58;

pub(crate) struct Arithmetic<'a> {
    pub b: Builder<'a>,
    /// The parameters and the counters in scope.
    pub vars: BTreeMap<Var, Value>,
    /// Expressions that the current block has already computed.
    computed: Map<Aff, Value>,
    /// Conditions that the next [`Self::require`] also demands.
    pending: Vec<Value>,
    too_large: bool,
}

impl<'a> Deref for Arithmetic<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.b
    }
}

impl DerefMut for Arithmetic<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.b
    }
}

impl<'a> Arithmetic<'a> {
    pub fn new(b: Builder<'a>) -> Self {
        Self { b, vars: BTreeMap::new(), computed: Map::default(), pending: Vec::new(), too_large: false }
    }

    pub fn finish(self) -> Result<Builder<'a>, Unsupported> {
        if self.too_large { Err(Unsupported::TooLarge) } else { Ok(self.b) }
    }

    /// Continues in another block.
    pub fn enter(&mut self, block: rhomb_ir::BlockId) {
        self.b.block = block;
        self.computed.clear();
    }

    pub fn bind(&mut self, var: Var, value: Value) {
        self.vars.insert(var, value);
        self.computed.clear();
    }

    fn small(&mut self, int: &Int, limit: i64) -> i64 {
        let small = int.to_i64().filter(|small| (-limit..=limit).contains(small));
        self.too_large |= small.is_none();
        small.unwrap_or(1)
    }

    pub fn coefficient(&mut self, int: &Int) -> i64 {
        self.small(int, MAX_COEFFICIENT)
    }

    /// Adds or multiplies two `i64`s, folding constants and identities.
    pub fn fold(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let identity = i128::from(op == BinaryOp::Mul);
        match (self.func.as_int(a), self.func.as_int(b)) {
            (Some(a), Some(b)) => self.func.int(Type::I64, if op == BinaryOp::Mul { a * b } else { a + b }),
            (Some(0), _) | (_, Some(0)) if op == BinaryOp::Mul => self.i64(0),
            (Some(int), _) if int == identity => b,
            (_, Some(int)) if int == identity => a,
            _ => self.binary(op, a, b),
        }
    }

    /// A value that the source may never have looked at can be poison, and a branch on poison is undefined.
    pub fn freeze(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        self.push(Inst::new(Op::Freeze, ty, [value]))
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.fold(BinaryOp::Add, a, b)
    }

    pub fn add_constant(&mut self, a: Value, constant: i64) -> Value {
        let constant = self.i64(constant);
        self.add(a, constant)
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.fold(BinaryOp::Mul, a, b)
    }

    /// A product that the next [`Self::require`] checks for overflow.
    pub fn checked_mul(&mut self, a: Value, b: Value) -> Value {
        if let (Some(x), Some(y)) = (self.func.as_int(a), self.func.as_int(b))
            && (x * y).abs() < MAX_PRODUCT.into()
        {
            return self.mul(a, b);
        }
        let pair = self.types.intern(Compound::Struct { fields: vec![Type::I64, Type::BOOL], packed: false });
        let result = self.call(pair, "llvm.smul.with.overflow.i64", &[a, b]);
        let [product, overflows] = [(0, Type::I64), (1, Type::BOOL)]
            .map(|(field, ty)| self.push(Inst::new(Op::ExtractValue([field][..].into()), ty, [result])));
        let (biased, limit) = (self.add_constant(product, MAX_PRODUCT), self.i64(2 * MAX_PRODUCT));
        let (is_small, no) = (self.icmp(IntPredicate::Ult, biased, limit), self.bool(false));
        let fits = self.select(overflows, no, is_small);
        self.pending.push(fits);
        product
    }

    /// Adds `a <= b` to what the next [`Self::require`] demands.
    pub fn demand_le(&mut self, a: Value, b: Value) {
        let holds = self.icmp(IntPredicate::Sle, a, b);
        self.demand(holds);
    }

    pub fn demand(&mut self, condition: Value) {
        self.pending.push(condition);
    }

    /// Leaves for `otherwise` unless all that was demanded holds.
    pub fn require(&mut self, otherwise: rhomb_ir::BlockId) {
        let pending = std::mem::take(&mut self.pending);
        if !pending.is_empty() {
            let (holds, next) = (self.combine(BinaryOp::And, pending), self.func.add_block());
            self.branch(holds, next, otherwise);
            self.enter(next);
        }
    }

    /// The `and` or the `or` of some `i1`s.
    pub fn combine(&mut self, op: BinaryOp, conditions: Vec<Value>) -> Value {
        conditions
            .into_iter()
            .reduce(|a, b| self.binary(op, a, b))
            .unwrap_or_else(|| self.bool(op == BinaryOp::And))
    }

    /// The lesser of two `i64`s, or the greater.
    pub fn extremum(&mut self, greatest: bool, a: Value, b: Value) -> Value {
        self.call(Type::I64, if greatest { "llvm.smax.i64" } else { "llvm.smin.i64" }, &[a, b])
    }

    pub fn aff(&mut self, aff: &Aff) -> Value {
        let linear = aff.without_constant();
        let sum = self.computed.get(&linear).copied().unwrap_or_else(|| {
            let zero = self.i64(0);
            linear.terms().iter().fold(zero, |sum, (term, coefficient)| {
                let (term, coefficient) = (self.term(term), self.coefficient(coefficient));
                let coefficient = self.i64(coefficient);
                let multiple = self.mul(term, coefficient);
                self.add(sum, multiple)
            })
        });
        self.computed.insert(linear, sum);
        let constant = self.small(aff.constant(), MAX_CONSTANT);
        self.add_constant(sum, constant)
    }

    fn term(&mut self, term: &Term) -> Value {
        let floor = match term {
            Term::Var(var) => return self.vars[var],
            Term::Floor(floor) => floor,
        };
        let (numerator, denominator) =
            (self.aff(floor.numerator()), self.small(floor.denominator(), MAX_CONSTANT));
        if denominator.count_ones() == 1 {
            let shift = self.i64(denominator.trailing_zeros().into());
            return self.binary(BinaryOp::AShr, numerator, shift);
        }
        // For a negative `n`, `floor(n / d)` is `!(!n / d)`.
        let (top_bit, denominator) = (self.i64(63), self.i64(denominator));
        let sign = self.binary(BinaryOp::AShr, numerator, top_bit);
        let magnitude = self.binary(BinaryOp::Xor, numerator, sign);
        let quotient = self.binary(BinaryOp::UDiv, magnitude, denominator);
        self.binary(BinaryOp::Xor, quotient, sign)
    }

    /// The least of the greatest entries of `lists`, or for an upper bound the greatest of the least.
    pub fn bound(&mut self, lists: &[Vec<Aff>], is_upper: bool) -> Value {
        let own = |list: &Vec<Aff>| {
            let values: Vec<Value> = list.iter().map(|aff| self.aff(aff)).collect();
            values.into_iter().reduce(|a, b| self.extremum(!is_upper, a, b))
        };
        let values: Vec<Value> = lists.iter().filter_map(own).collect();
        values.into_iter().reduce(|a, b| self.extremum(is_upper, a, b)).expect("a bound has an entry")
    }

    /// The two ends of an extent.
    pub fn ends(&mut self, extent: &Extent) -> [Value; 2] {
        [self.bound(&extent.lower, false), self.bound(&extent.upper, true)]
    }

    /// How many values an extent holds, from zero up.
    pub fn length(&mut self, extent: &Extent) -> Value {
        let [lower, upper] = self.ends(extent);
        let (end, zero) = (self.add_constant(upper, 1), self.i64(0));
        let length = self.binary(BinaryOp::Sub, end, lower);
        self.extremum(true, length, zero)
    }

    /// Whether the sizes pass a test.
    pub fn size_test(&mut self, test: &SizeTest) -> Value {
        let (enough, mut volume, mut holds) = (self.i64(test.volume), self.i64(1), Vec::new());
        for (extent, least) in &test.lengths {
            let (length, least) = (self.length(extent), self.i64(*least));
            holds.push(self.icmp(IntPredicate::Sle, least, length));
            let length = self.extremum(false, length, enough);
            let product = self.mul(volume, length);
            volume = self.extremum(false, product, enough);
        }
        holds.push(self.icmp(IntPredicate::Sle, enough, volume));
        self.combine(BinaryOp::And, holds)
    }

    /// The value of a stride; with `checked`, its products are checked for overflow.
    pub fn stride(&mut self, stride: &Stride, checked: bool) -> Value {
        let bytes = self.i64(stride.bytes);
        stride.params.iter().fold(bytes, |product, param| {
            if checked {
                self.checked_mul(product, self.vars[param])
            } else {
                self.mul(product, self.vars[param])
            }
        })
    }

    pub fn constraint(&mut self, constraint: &Constraint) -> Value {
        // The constant stays on its own side, where it may be as large as the type allows.
        let (linear, limit) = (
            self.aff(&constraint.aff().without_constant()),
            self.small(&-constraint.aff().constant(), i64::MAX),
        );
        let limit = self.i64(limit);
        self.icmp(if constraint.is_equality() { IntPredicate::Eq } else { IntPredicate::Sge }, linear, limit)
    }

    pub fn condition(&mut self, condition: &Polyhedron) -> Value {
        let each = condition.constraints().iter().map(|constraint| self.constraint(constraint)).collect();
        self.combine(BinaryOp::And, each)
    }

    pub fn region(&mut self, region: &Region) -> Value {
        let each = region.parts().iter().map(|part| self.condition(part)).collect();
        self.combine(BinaryOp::Or, each)
    }
}
