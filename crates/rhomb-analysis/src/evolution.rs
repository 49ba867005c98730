//! Scalar evolution: the header phis that advance by a sum of other values in each iteration.
//!
//! The result is symbolic. Whoever evaluates the step's terms also decides whether they stay the same from
//! one iteration to the next.

use rhomb_ir::{BinaryOp, CastOp, Flags, Function, InstId, Module, Op, Value};

use crate::{LoopId, Loops, Offset, gep_offset};

/// The chain from a phi to its next value may be this long.
const MAX_CHAIN: usize = 12;

/// A phi whose next value is `phi + step`, modulo 2 to the width of its type.
#[derive(Debug)]
pub struct Recurrence {
    pub start: Value,
    /// In bytes, for a pointer.
    pub step: Offset,
    /// Phis of inner loops. All that each of them advances in its loop adds to the step.
    pub inner: Vec<InstId>,
    /// Whether signed overflow on the way would give poison.
    pub no_signed_wrap: bool,
}

impl Recurrence {
    /// Recognises a phi in the header of the canonical loop `id`.
    pub fn of(module: &Module, func: &Function, loops: &Loops, phi: InstId, id: LoopId) -> Option<Self> {
        let (start, next) = entries(func, loops, phi, id)?;
        Some(Self { start, ..Chain { module, func, loops, phi, id }.step_to(next, MAX_CHAIN)? })
    }
}

/// The first value of a header's phi, and the next one.
fn entries(func: &Function, loops: &Loops, phi: InstId, id: LoopId) -> Option<(Value, Value)> {
    let [first, second] = func[phi].args[..] else { return None };
    Some(if loops[id].latches.contains(&func[phi].labels[0]) { (second, first) } else { (first, second) })
}

struct Chain<'a> {
    module: &'a Module,
    func: &'a Function,
    loops: &'a Loops,
    phi: InstId,
    id: LoopId,
}

impl Chain<'_> {
    /// The recurrence that would have `value` as its next value.
    fn step_to(&self, value: Value, fuel: usize) -> Option<Recurrence> {
        if value == Value::Inst(self.phi) {
            return Some(Recurrence {
                start: value,
                step: Offset::default(),
                inner: Vec::new(),
                no_signed_wrap: true,
            });
        }
        let (inst, fuel) = (self.func.def(value)?, fuel.checked_sub(1)?);
        let plus = |mut so_far: Recurrence, more: Offset, exact: bool| {
            so_far.step.constant = so_far.step.constant.checked_add(more.constant)?;
            so_far.step.terms.extend(more.terms);
            so_far.no_signed_wrap &= exact;
            Some(so_far)
        };
        let add = |so_far: Recurrence, scale: i64, term: Value| {
            let more = match self.func.as_int(term) {
                Some(int) => Offset { constant: scale.checked_mul(int.try_into().ok()?)?, terms: Vec::new() },
                None => Offset { constant: 0, terms: vec![(scale, term)] },
            };
            plus(so_far, more, inst.flags.contains(Flags::NSW))
        };
        match (&inst.op, &inst.args[..]) {
            (Op::Binary(BinaryOp::Add), &[a, b]) => match self.step_to(a, fuel) {
                Some(so_far) => add(so_far, 1, b),
                None => add(self.step_to(b, fuel)?, 1, a),
            },
            (Op::Binary(BinaryOp::Sub), &[a, b]) => add(self.step_to(a, fuel)?, -1, b),
            // C widens narrow counters to add to them. The low bits survive as long as no type is narrower.
            (Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt), &[a])
                if inst.ty.int_bits() >= self.func[self.phi].ty.int_bits() =>
            {
                plus(self.step_to(a, fuel)?, Offset::default(), false)
            }
            (Op::Gep(_), &[pointer, ..]) => {
                plus(self.step_to(pointer, fuel)?, gep_offset(self.module, self.func, inst)?, false)
            }
            (Op::Phi, _) => {
                let phi = value.inst()?;
                let inner = self
                    .loops
                    .children(Some(self.id))
                    .find(|&inner| self.func.phis(self.loops[inner].header).any(|other| other == phi))?;
                let mut so_far = self.step_to(entries(self.func, self.loops, phi, inner)?.0, fuel)?;
                so_far.inner.push(phi);
                Some(so_far)
            }
            _ => None,
        }
    }
}
