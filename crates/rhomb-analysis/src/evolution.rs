//! Scalar evolution: the header phis that advance by a sum of other values in each iteration.
//!
//! The result is symbolic. Whoever evaluates the step's terms also decides whether they stay the same from
//! one iteration to the next.

use rhomb_ir::{BinaryOp, BlockId, CastOp, Flags, Function, InstId, Module, Op, Value};

use crate::{Offset, gep_offset};

/// The chain from a phi to its next value may be this long.
const MAX_CHAIN: usize = 12;

/// A phi whose next value is `phi + step`, modulo 2 to the width of its type.
#[derive(Debug)]
pub struct Recurrence {
    pub start: Value,
    /// In bytes, for a pointer.
    pub step: Offset,
    /// Whether signed overflow on the way would give poison.
    pub no_signed_wrap: bool,
}

impl Recurrence {
    /// Recognises a phi that has one entry from outside its loop and one from `latch`.
    pub fn of(module: &Module, func: &Function, phi: InstId, latch: BlockId) -> Option<Self> {
        let inst = &func[phi];
        let [first, second] = inst.args[..] else { return None };
        let (start, next) = if inst.labels[0] == latch { (second, first) } else { (first, second) };
        let (step, no_signed_wrap) = Chain { module, func, phi }.step_to(next, MAX_CHAIN)?;
        Some(Self { start, step, no_signed_wrap })
    }
}

struct Chain<'a> {
    module: &'a Module,
    func: &'a Function,
    phi: InstId,
}

impl Chain<'_> {
    /// `value - phi`, and whether no step on the way may wrap.
    fn step_to(&self, value: Value, fuel: usize) -> Option<(Offset, bool)> {
        if value == Value::Inst(self.phi) {
            return Some((Offset::default(), true));
        }
        let (inst, fuel) = (self.func.def(value)?, fuel.checked_sub(1)?);
        let plus = |(mut step, exact): (Offset, bool), scale: i64, term: Value| {
            match self.func.as_int(term) {
                Some(int) => {
                    step.constant = step.constant.checked_add(scale.checked_mul(int.try_into().ok()?)?)?
                }
                None => step.terms.push((scale, term)),
            }
            Some((step, exact && inst.flags.contains(Flags::NSW)))
        };
        match (&inst.op, &inst.args[..]) {
            (Op::Binary(BinaryOp::Add), &[a, b]) => match self.step_to(a, fuel) {
                Some(step) => plus(step, 1, b),
                None => plus(self.step_to(b, fuel)?, 1, a),
            },
            (Op::Binary(BinaryOp::Sub), &[a, b]) => plus(self.step_to(a, fuel)?, -1, b),
            // C widens narrow counters to add to them. The low bits survive as long as no type is narrower.
            (Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt), &[a])
                if inst.ty.int_bits() >= self.func[self.phi].ty.int_bits() =>
            {
                Some((self.step_to(a, fuel)?.0, false))
            }
            (Op::Gep(_), &[pointer, ..]) => {
                let (mut step, _) = self.step_to(pointer, fuel)?;
                let more = gep_offset(self.module, self.func, inst)?;
                step.constant = step.constant.checked_add(more.constant)?;
                step.terms.extend(more.terms);
                Some((step, false))
            }
            _ => None,
        }
    }
}
