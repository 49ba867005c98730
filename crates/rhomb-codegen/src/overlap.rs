//! The checks on ranges, rows and overlap, as a function of the parameters and base pointers.
//!
//! They are long runs of similar arithmetic, which LLVM's SLP vectoriser would only slow down, and on which
//! that of LLVM 22 can produce invalid IR. So they get a function of their own in which it is switched off.

use itertools::Itertools;
use rhomb_ir::{
    BinaryOp, Builder, CastOp, Compound, Function, IntPredicate, Module, Param, Signature, Type, Value,
};
use rhomb_schedule::vars;
use rhomb_scop::{Extent, Footprint, Scop, Stride};

use crate::Unsupported;
use crate::arithmetic::Arithmetic;

/// A function that takes the parameters and the base of each footprint, and returns whether the checks pass.
pub(crate) fn function(
    module: &Module,
    caller: &Function,
    scop: &Scop,
    name: &str,
) -> Result<Function, Unsupported> {
    let (assumptions, n_params) = (&scop.assumptions, scop.params.len());
    let types =
        std::iter::repeat_n(Type::I64, n_params).chain(assumptions.footprints.iter().map(|_| Type::PTR));
    let params = types.map(|ty| Param { ty, attributes: "".into(), name: None }).collect();
    let suffix = format!("noimplicitfloat {}", crate::kernel::attributes(module, caller)).into();
    let mut func = Function::new(Signature {
        prefix: "internal".into(),
        ret: Type::BOOL,
        name: name.into(),
        params,
        variadic: false,
        suffix,
    });
    let [block, failed] = [(); 2].map(|()| func.add_block());
    let mut a = Arithmetic::new(Builder { func: &mut func, types: module.types(), block });
    (0..n_params).for_each(|index| a.bind(vars::param(index), Value::Arg(index as u32)));
    for range in &assumptions.ranges {
        let (_, [low, high]) = partial_sums(&mut a, &range.terms).pop().expect("a range has a term");
        let (min, max) = (a.i64(range.min), a.i64(range.max));
        a.demand_le(min, low);
        a.demand_le(high, max);
    }
    let bases = (n_params as u32..).map(Value::Arg);
    let located = assumptions
        .footprints
        .iter()
        .zip(bases)
        .map(|(footprint, base)| (footprint, base, span(&mut a, footprint, base)))
        .collect_vec();
    assumptions
        .disjoint
        .iter()
        .for_each(|&(first, second)| demand_apart(&mut a, located[first].2, located[second].2));
    a.require(failed);
    let passed = if assumptions.has_row_pointers() { rows_are_apart(&mut a, &located) } else { a.bool(true) };
    a.ret(Some(passed));
    a.enter(failed);
    let no = a.bool(false);
    a.ret(Some(no));
    a.finish()?;
    Ok(func)
}

/// For each term from the last to the first: its stride, and the least and greatest sum of it and the terms
/// after it.
fn partial_sums(a: &mut Arithmetic, terms: &[(Stride, Extent)]) -> Vec<(Value, [Value; 2])> {
    let mut sums = [a.i64(0); 2];
    let add_term = |(stride, extent): &(Stride, Extent)| {
        let stride = a.stride(stride, true);
        for (sum, end) in sums.iter_mut().zip(a.ends(extent)) {
            let product = a.checked_mul(stride, end);
            *sum = a.add(*sum, product);
        }
        (stride, sums)
    };
    terms.iter().rev().map(add_term).collect()
}

/// The first address of a footprint and the one after its last; for row pointers, offsets from each of them.
/// Also demands that a written footprint's rows do not overlap.
pub(crate) fn span(a: &mut Arithmetic, footprint: &Footprint, base: Value) -> [Value; 2] {
    let sums = partial_sums(a, &footprint.dimensions[usize::from(footprint.row_pointers)..]);
    let unit = sums[0].0;
    for (&(_, [low, high]), &(stride, _)) in sums.iter().tuple_windows().filter(|_| footprint.written) {
        let end = a.add(high, unit);
        let row = a.binary(BinaryOp::Sub, end, low);
        a.demand_le(row, stride);
    }
    let base = if footprint.row_pointers { a.i64(0) } else { a.cast(CastOp::PtrToInt, base, Type::I64) };
    let (base, [low, high]) = (a.freeze(base), sums[sums.len() - 1].1);
    let end = a.add(high, unit);
    [a.add(base, low), a.add(base, end)]
}

/// Demands that two ranges of addresses do not overlap.
pub(crate) fn demand_apart(a: &mut Arithmetic, first: [Value; 2], second: [Value; 2]) {
    let orders = [(first, second), (second, first)]
        .map(|([_, end], [start, _])| a.icmp(IntPredicate::Sle, end, start));
    let apart = a.combine(BinaryOp::Or, orders.to_vec());
    a.demand(apart);
}

/// Checks all rows and footprints against each other. A plain footprint counts as one row at address zero.
fn rows_are_apart(a: &mut Arithmetic, footprints: &[(&Footprint, Value, [Value; 2])]) -> Value {
    let groups = a.types.intern(Compound::Array(Type::I64, 6 * footprints.len() as u64));
    let ([groups, null_row], [zero, one]) =
        ([groups, Type::I64].map(|ty| a.alloca(ty, 8)), [0, 1].map(|int| a.i64(int)));
    a.store(zero, null_row, 8);
    let mut total = zero;
    for (&(footprint, base, [start, end]), index) in footprints.iter().zip(0..) {
        let (mut table, mut pitch, mut count) = (null_row, zero, one);
        if footprint.row_pointers {
            let (stride, extent) = &footprint.dimensions[0];
            (pitch, count) = (a.i64(stride.bytes), a.length(extent));
            let [first, _] = a.ends(extent);
            let skipped = a.mul(first, pitch);
            table = a.offset(base, skipped);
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
    a.call(Type::BOOL, "rhomb.ranges_are_apart", &[groups, total])
}
