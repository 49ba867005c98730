//! The values of header phis: in their loops, and after them.

use itertools::Itertools;
use rhomb_analysis::{LoopId, Recurrence};
use rhomb_ir::{BlockId, InstId, Value};
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Budget, Constraint, OverBudget, Polyhedron, Region};

use super::cases::{Cases, Test};
use super::{Evaluator, Number, Requirement};
use crate::Polynomial;
use crate::build::Source;

/// How a loop's iterator relates to its phis.
#[derive(Clone)]
pub(super) struct Induction {
    /// The number of completed iterations.
    count: Cases,
    /// A phi that equals the iterator times a sign.
    primary: Option<(InstId, i64)>,
    /// The iterator's value when the loop ends, and the instances of the preheader for which it is another.
    last: Option<(Aff, Region)>,
}

impl Evaluator<'_> {
    /// Chooses the iterator of a loop, and returns the iterations from its first one on.
    ///
    /// Where a counter of the source moves by one, it is the iterator (negated if it counts down), so that
    /// subscripts keep their form. Otherwise the iterator counts from zero.
    pub fn enter_loop(&mut self, id: LoopId) -> Region {
        let Source { module, func, loops, .. } = self.scope.source;
        let (header, iterator) = (loops[id].header, vars::iterator(self.scope.depth(id)));
        let primary = func.phis(header).filter(|&phi| func[phi].ty.int_bits() > Some(1)).find_map(|phi| {
            let recurrence = Recurrence::of(module, func, loops, phi, id)
                .filter(|found| found.step.terms.is_empty() && found.inner.is_empty())?;
            let sign = Some(recurrence.step.constant).filter(|step| step.abs() == 1)?;
            self.attempt(|this| {
                let count =
                    Cases::of(iterator).plus(-sign, &this.operand(recurrence.start, header)?.cases)?;
                let is_simple = count.0.iter().all(|(_, value)| value.as_affine(|_| None).is_some());
                let started = this
                    .affine_cases(&count)
                    .filter(|_| is_simple)?
                    .into_iter()
                    .map(|(when, count)| when.with([Constraint::le(0, count)]));
                Some((started.collect(), Induction { count, primary: Some((phi, sign)), last: None }))
            })
        });
        let (started, induction) = primary.unwrap_or((
            Constraint::le(0, iterator).into(),
            Induction { count: Cases::of(iterator), primary: None, last: None },
        ));
        self.inductions[id] = Some(induction);
        started
    }

    /// Records in which iteration a loop ends. Where there are several formulas, the one for a loop that
    /// runs its full course is kept.
    pub fn leave_loop(&mut self, id: LoopId, exits: &Region, budget: &Budget) -> Result<(), OverBudget> {
        let iterator = vars::iterator(self.scope.depth(id));
        let mut formulas = Vec::new();
        for part in exits.parts() {
            let equalities =
                part.with_explicit_equalities(budget)?.filter(|c| c.is_equality() && c.aff().uses(iterator));
            let bounds = part.stated_bounds(iterator);
            formulas.extend(
                equalities
                    .stated_bounds(iterator)
                    .upper
                    .into_iter()
                    .chain(bounds.lower.into_iter().filter(|_| equalities.is_universe())),
            );
        }
        let mut last = None;
        if let Some(value) = formulas
            .into_iter()
            .max_by_key(|value| (value.mentions(vars::is_param), value.terms().len(), value.clone()))
        {
            let others = exits.subtract(&Constraint::equal(iterator, &value).into(), budget)?;
            last = Some((value, others));
        }
        self.inductions[id].as_mut().expect("the loop was entered").last = last;
        Ok(())
    }

    /// Replaces the iterators of the loops that are around `home` but not around `user` by their last values.
    pub(super) fn after_loops(&mut self, mut cases: Cases, home: BlockId, user: BlockId) -> Option<Cases> {
        let (around, staying) = (self.scope.loops_around(home), self.scope.loops_around(user));
        for (depth, &id) in around.iter().enumerate().rev().take_while(|(_, id)| !staying.contains(id)) {
            if self.varies_from(&cases, depth) {
                let (last, others) = self.inductions[id].as_ref()?.last.clone()?;
                let header = self.scope.source.loops[id].header;
                self.requirements
                    .extend(others.parts().iter().map(|part| (header, Requirement::Never(part.clone()))));
                let at_end = |var| (var == vars::iterator(depth)).then(|| last.clone());
                let ended = cases
                    .0
                    .iter()
                    .map(|(when, value)| Some((when.substitute(&at_end), value.substitute(&at_end)?)));
                cases = Cases::new(ended.collect::<Option<Vec<(Polyhedron, Polynomial)>>>()?)
                    .filter(|cases| !self.varies_from(cases, depth))?;
            }
        }
        Some(cases)
    }

    /// What `value` was in the previous iteration of a loop, and what that gives for the first iteration.
    pub fn one_iteration_back(&mut self, value: &Polynomial, id: LoopId) -> Option<[Polynomial; 2]> {
        let (iterator, count) =
            (vars::iterator(self.scope.depth(id)), self.inductions[id].as_ref()?.count.single()?.clone());
        let back =
            |steps: Aff| value.substitute(&|var| (var == iterator).then(|| Aff::from(iterator) - &steps));
        Some([back(Aff::from(1))?, back(self.affine(&count)? + 1)?])
    }

    /// How far a phi has moved from its start, and whether that is exact.
    fn progress(&mut self, phi: InstId, id: LoopId) -> Option<(Recurrence, Number)> {
        let Source { module, func, loops, homes, .. } = self.scope.source;
        let (count, latch) = (self.inductions[id].as_ref()?.count.clone(), loops[id].latches[0]);
        let recurrence = Recurrence::of(module, func, loops, phi, id)?;
        let mut step = self.offset(&recurrence.step, func[phi].ty.is_ptr(), latch)?;
        for &inner in &recurrence.inner {
            let header = homes[inner]?;
            let (_, moved) = self.progress(inner, loops.headed_by(header)?)?;
            step = Number::new(
                step.cases.plus(1, &self.after_loops(moved.cases, header, latch)?)?,
                step.exact && moved.exact,
            );
        }
        (!self.varies_from(&step.cases, self.scope.depth(id))).then_some(())?;
        let moved =
            Number::new(step.cases.zip(&count, Polynomial::times)?, step.exact && recurrence.no_signed_wrap);
        Some((recurrence, moved))
    }

    pub(super) fn induction(&mut self, phi: InstId, header: BlockId) -> Option<Number> {
        let id = self.scope.source.loops.headed_by(header)?;
        let Induction { count, primary, .. } = self.inductions[id].clone()?;
        if let Some(alternating) = self.attempt(|this| this.swapped(phi, id, &count)) {
            return Some(alternating);
        }
        let (recurrence, moved) = self.progress(phi, id)?;
        let start = self.operand(recurrence.start, header)?;
        let cases = match primary {
            Some((primary, sign)) if primary == phi => {
                Cases::of(Aff::from(vars::iterator(self.scope.depth(id))) * sign)
            }
            _ => start.cases.plus(1, &moved.cases)?,
        };
        Some(Number::new(cases, start.exact && moved.exact))
    }

    /// A phi that trades places with another one in each iteration, as two buffers do, or that flips
    /// between two constants.
    fn swapped(&mut self, phi: InstId, id: LoopId, count: &Cases) -> Option<Number> {
        let Source { func, loops, .. } = self.scope.source;
        let (header, latch) = (loops[id].header, loops[id].latches[0]);
        let start = |phi: InstId| {
            func[phi]
                .labels
                .iter()
                .zip(&func[phi].args)
                .filter(|(from, _)| **from != latch)
                .exactly_one()
                .ok()
                .map(|(_, &value)| value)
        };
        let (next, own) = (func[phi].incoming(latch)?.inst()?, Value::Inst(phi));
        let first = self.operand(start(phi)?, header)?;
        let flipped =
            |int: i128| first.cases.single()?.as_constant()?.to_i64().map(|first| (i128::from(first), int));
        let second = match (&func[next].op, &func[next].args[..]) {
            (rhomb_ir::Op::Phi, _)
                if func.phis(header).contains(&next) && func[next].incoming(latch) == Some(own) =>
            {
                self.operand(start(next)?, header)?
            }
            (rhomb_ir::Op::Binary(rhomb_ir::BinaryOp::Xor), &[a, b]) if a == own => {
                flipped(func.as_int(b)?).map(|(a, b)| Number::new(Cases::of(a ^ b), false))?
            }
            (rhomb_ir::Op::Binary(rhomb_ir::BinaryOp::Sub), &[a, b]) if b == own => {
                flipped(func.as_int(a)?).map(|(b, a)| Number::new(Cases::of(a - b), false))?
            }
            _ => return None,
        };
        let count = self.affine(count.single()?)?;
        let [even, odd] = [0, 1].map(|parity| vec![Constraint::equal(count.modulo(2), parity).into()]);
        Some(Number::new(
            Cases::choose(&Test { holds: even, fails: odd }, &first.cases, &second.cases)?,
            first.exact && second.exact,
        ))
    }
}
