//! Finding the sizes that are really strides, as in `in[y * stride + r]`.
//!
//! A counter times a size is not affine. Where the size is the length of a row, that is a dimension of an array.
//! A stride shows itself in other ways: the product is compared with a limit, or one address has the same factor
//! on two counters. Strides are nearly always 1 or 2, so the nest can be modelled for each of those.

use std::collections::BTreeSet;

use itertools::Itertools;
use rhomb_analysis::is_dead_end;
use rhomb_ir::{BinaryOp, InstId, Op, Value};

use crate::Nest;
use crate::build::Source;

/// An expression is followed through this many operations.
const MAX_DEPTH: usize = 10;

struct Finder<'a> {
    source: &'a Source<'a>,
    nest: &'a Nest,
}

impl Finder<'_> {
    fn uncast(&self, mut value: Value) -> Value {
        while let Some(cast) = self.source.func.def(value).filter(|inst| matches!(inst.op, Op::Cast(_))) {
            value = cast.args[0];
        }
        value
    }

    fn inner(&self, value: Value) -> Option<InstId> {
        value
            .inst()
            .filter(|&id| self.source.homes[id].is_some_and(|home| self.nest.blocks[1..].contains(&home)))
    }

    fn is_counter(&self, value: Value) -> bool {
        self.inner(self.uncast(value)).is_some_and(|id| {
            self.source.func[id].op == Op::Phi
                && self.source.homes[id].and_then(|home| self.source.loops.headed_by(home)).is_some()
        })
    }

    /// Adds each product of a size and a counter in the arithmetic that gives `value`.
    fn products(&self, value: Value, depth: usize, found: &mut BTreeSet<(Value, Value)>) {
        let Some(inst) = self.inner(value).filter(|_| depth < MAX_DEPTH).map(|id| &self.source.func[id])
        else {
            return;
        };
        if inst.op == Op::Binary(BinaryOp::Mul) {
            for (size, counter) in
                [(0, 1), (1, 0)].map(|(a, b)| (self.uncast(inst.args[a]), self.uncast(inst.args[b])))
            {
                let is_size = self.inner(size).is_none() && !matches!(size, Value::Const(_));
                found.extend((is_size && self.is_counter(counter)).then_some((size, counter)));
            }
        }
        if matches!(
            inst.op,
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Cast(_) | Op::Gep(_)
        ) {
            inst.args.iter().for_each(|&arg| self.products(arg, depth + 1, found));
        }
    }
}

/// The values to assume for a nest's strides, one list for each model. A factor that no size was divided by is
/// taken for a dilation, and stays 1, unless there is no other.
pub(crate) fn likely_values(source: &Source, nest: &Nest) -> Vec<Vec<(Value, i64)>> {
    let (finder, func) = (Finder { source, nest }, source.func);
    let (mut strides, mut limits) = (BTreeSet::new(), BTreeSet::new());
    for &block in &nest.blocks {
        // A bounds check compares a whole offset with a length.
        let is_check = func.successors(block).iter().any(|&next| is_dead_end(func, next));
        for inst in func.blocks[block].insts.iter().map(|&id| &func[id]) {
            let mut found = BTreeSet::new();
            match (&inst.op, inst.address()) {
                (Op::ICmp(_), _) if finder.is_counter(inst.args[0]) => {
                    _ = limits.insert(finder.uncast(inst.args[1]))
                }
                (Op::ICmp(_), _) if !is_check => {
                    inst.args.iter().for_each(|&arg| finder.products(arg, 0, &mut found));
                    strides.extend(found.into_iter().map(|(size, _)| size));
                }
                (_, Some(address)) => {
                    finder.products(address, 0, &mut found);
                    strides.extend(found.into_iter().map(|(size, _)| size).duplicates());
                }
                _ => {}
            }
        }
    }
    let divides = |size: &Value| {
        let mut insts = func.all_insts().map(|(_, id)| &func[id]);
        insts.any(|inst| {
            matches!(inst.op, Op::Binary(BinaryOp::SDiv | BinaryOp::UDiv))
                && finder.uncast(inst.args[1]) == *size
        })
    };
    let strides = strides.difference(&limits).map(|size| (*size, divides(size))).collect_vec();
    let any_divides = strides.iter().any(|&(_, divides)| divides);
    let assume = |value| {
        strides
            .iter()
            .map(|&(size, divides)| (size, if divides || !any_divides { value } else { 1 }))
            .collect()
    };
    if strides.is_empty() { Vec::new() } else { vec![assume(1), assume(2)] }
}
