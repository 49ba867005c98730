//! One loop for some items: its bounds, its stride, and its body.

use itertools::Itertools;
use rhomb_sets::{Aff, Constraint, Int, Optimum, Polyhedron, Region, Var};

use super::divide::distinct_slices;
use super::generate::{Generator, Item, Scope, groups_by};
use super::guard::Graft;
use super::nest::{is_tangled, untangled};
use super::{Command, Range, Result};
use crate::ScheduleError;
use crate::schedules::strand::Step;

/// A bound that is moved to suit all items may add this many idle iterations.
const MAX_SLACK: i64 = 8;
/// What one copy of an unrolled body costs at least.
const COPY_STEPS: usize = 1000;

/// A counter takes only the values `offset + k * size`.
#[derive(Clone)]
struct Stride {
    size: Int,
    offset: Aff,
}

impl Stride {
    /// What the congruences of `part` say about `counter`, wherever they have a solution.
    fn of(part: &Polyhedron, counter: Var) -> Self {
        let mut stride = Self { size: Int::ONE, offset: Aff::ZERO };
        let congruences = part
            .constraints()
            .iter()
            .filter(|c| c.is_equality() && c.uses(counter) && !is_tangled(c, counter));
        for (aff, modulus) in congruences.filter_map(Constraint::as_congruence) {
            // With `counter = offset + size * t`, this says `rate * t + rest = 0` modulo `modulus`.
            let (rate, rest) = (aff.coefficient(counter) * &stride.size, aff.assign(counter, &stride.offset));
            let common = rate.gcd(modulus);
            stride.offset = &stride.offset - rest.floor_div(&common) * (rate.inverse(modulus) * &stride.size);
            stride.size = &stride.size * &modulus.div_floor(&common);
            stride.offset = stride.reduced(&stride.offset);
        }
        stride
    }

    /// `aff` modulo the size, with small coefficients.
    fn reduced(&self, aff: &Aff) -> Aff {
        let half = (&self.size - &Int::ONE).div_floor(&2.into());
        let terms =
            aff.terms().iter().map(|(term, c)| (term.clone(), (c + &half).modulo(&self.size) - &half));
        Aff::new(terms, aff.constant().modulo(&self.size))
    }

    fn constraint(&self, counter: Var) -> Constraint {
        Constraint::divisible(&(Aff::from(counter) - &self.offset), &self.size)
    }
}

/// What holds for all items of a loop.
struct Hull {
    /// The conditions that do not use the counter.
    guard: Polyhedron,
    bounds: Polyhedron,
    stride: Stride,
    /// The slices with their floors of the counter relaxed.
    ranges: Vec<Polyhedron>,
}

/// The bound that `constraint` puts on `counter`, and whether it is an upper one.
fn bound(constraint: &Constraint, counter: Var) -> (Aff, bool) {
    let (coefficient, rest) = (constraint.aff().coefficient(counter), constraint.aff().without(counter));
    if coefficient > 0 {
        ((-rest).ceil_div(coefficient), false)
    } else {
        (rest.floor_div(-coefficient), true)
    }
}

/// The inequalities of `part` that bound `counter` from below if `sign` is 1, and from above if it is -1.
fn side(part: &Polyhedron, counter: Var, sign: i64) -> Vec<Constraint> {
    let direct =
        part.constraints().iter().filter(|c| c.uses(counter) && !c.aff().divides(|var| var == counter));
    let halves = direct.flat_map(Constraint::halves).filter(|c| !c.aff().divides(|var| var == counter));
    halves.filter(|c| c.aff().coefficient(counter).signum() == sign).collect()
}

impl Generator<'_> {
    /// The greatest stride that all `ranges` have up to constants, and each one's constant.
    fn common_stride(&self, ranges: &[Polyhedron], scope: &mut Scope) -> Result<(Stride, Vec<Int>)> {
        let counter = scope.counter();
        let own = |range: &Polyhedron| match range.constraints().iter().find_map(|c| c.solved_for(counter)) {
            Some(offset) => Stride { size: Int::ZERO, offset },
            None => Stride::of(range, counter),
        };
        let strides = ranges.iter().map(own).collect_vec();
        let mut size = strides.iter().fold(Int::ZERO, |gcd, stride| gcd.gcd(&stride.size));
        let base = strides.iter().find(|stride| !stride.size.is_zero()).unwrap_or(&strides[0]).offset.clone();
        let mut constants = Vec::new();
        for stride in &strides {
            let gap = &stride.offset - &base;
            let (constant, modulus) = match gap.as_constant() {
                _ if size <= 1 => (Int::ZERO, Int::ONE),
                Some(constant) => (constant.clone(), Int::ZERO),
                None => scope.known.residue(&gap, self.budget)?,
            };
            size = size.gcd(&modulus);
            constants.push(constant);
        }
        constants.iter_mut().for_each(|constant| *constant = constant.modulo(&size));
        Ok((Stride { size, offset: base }, constants))
    }

    /// Items at `2i` and at `2i + 1` can share a loop over `2i` with no test inside, if the second are moved back.
    pub(super) fn shift_strides(&self, items: &mut Vec<Item>, scope: &mut Scope) -> Result<()> {
        let ((slices, slice_of), counter) = (distinct_slices(items), scope.counter());
        if !slices.iter().any(Polyhedron::has_floors) {
            return Ok(());
        }
        let (stride, constants) = self.common_stride(&slices, scope)?;
        if constants.iter().all(Int::is_zero) {
            return Ok(());
        }
        // The items that start first stay in place, as the others then tend to have the same range.
        let mut starts = Vec::new();
        for (slice, constant) in slices.iter().zip(&constants) {
            let least = scope.known.with(slice.constraints()).minimum(&counter.into(), self.budget)?.value();
            starts.push((least, (constant + stride.offset.constant()).modulo(&stride.size), constant));
        }
        let (.., first) = starts.into_iter().min().expect("there are slices");
        for (item, slice) in items.iter_mut().zip(slice_of) {
            item.shift = (&constants[slice] - first).modulo(&stride.size);
            item.slice = item.slice.assign(counter, &(Aff::from(counter) + &item.shift));
        }
        Ok(())
    }

    fn hull(&self, items: &[Item], scope: &mut Scope) -> Result<Hull> {
        let (counter, budget) = (scope.counter(), self.budget);
        let ranges: Vec<_> =
            distinct_slices(items).0.iter().map(|slice| untangled(slice, counter, budget)).try_collect()?;
        let (mut stride, constants) = self.common_stride(&ranges, scope)?;
        stride.size = constants.iter().fold(stride.size, |gcd, constant| gcd.gcd(constant));
        let mut all = ranges[0].clone();
        if ranges.len() > 1 {
            let mut solvers = ranges.iter().map(|range| scope.known.with(range.constraints())).collect_vec();
            let is_candidate = |c: &Constraint| !c.aff().divides(|var| var == counter);
            let strides = ranges
                .iter()
                .flat_map(Polyhedron::constraints)
                .filter(|c| c.as_congruence().is_some())
                .cloned();
            let halves = ranges
                .iter()
                .flat_map(Polyhedron::constraints)
                .filter(|c| c.as_congruence().is_none())
                .flat_map(Constraint::halves);
            let (mut valid, mut invalid) = (Vec::new(), Vec::new());
            for candidate in halves.chain(strides).filter(is_candidate).sorted().dedup() {
                let holds = solvers
                    .iter_mut()
                    .map(|solver| solver.implies(&candidate, budget))
                    .process_results(|mut holds| holds.all(|holds| holds))?;
                if holds { valid.push(candidate) } else { invalid.push(candidate) }
            }
            // A side with no common bound may have a translate of one that is.
            for sign in [1, -1] {
                let is_on_side = |c: &Constraint| c.aff().coefficient(counter).signum() == sign;
                for candidate in invalid.iter().filter(|c| is_on_side(c)) {
                    if valid.iter().any(is_on_side) {
                        break;
                    }
                    let least = solvers.iter_mut().try_fold(Optimum::Empty, |least, solver| {
                        solver.minimum(candidate.aff(), budget).map(|own| least.least(own))
                    })?;
                    valid.extend(
                        least
                            .value()
                            .filter(|least| *least >= stride.size.clone() * -MAX_SLACK)
                            .map(|least| Constraint::le(least, candidate.aff())),
                    );
                }
            }
            all = Polyhedron::new(valid);
        }
        let congruence = Polyhedron::from(stride.constraint(counter));
        let (mut guard, mut bounds) = (
            all.filter(|c| !c.uses(counter)),
            all.filter(|c| c.uses(counter) && !c.aff().divides(|var| var == counter)),
        );
        if ranges.len() > 1 || ranges[0] != items[0].slice {
            let simple = scope.known.gist(&guard.intersect(&bounds).intersect(&congruence), budget)?;
            (guard, bounds) = (
                simple.filter(|c| !c.uses(counter)),
                simple.filter(|c| c.uses(counter) && !c.aff().divides(|var| var == counter)),
            );
        }
        Ok(Hull { guard, bounds, stride, ranges })
    }

    /// The first value with the stride that `lower` allows.
    fn start(&self, lower: &Constraint, stride: &Stride, scope: &mut Scope) -> Result<Aff> {
        let least = scope.known.simplify(&bound(lower, scope.counter()).0, self.budget)?;
        if stride.size == 1 {
            return Ok(least);
        }
        let (constant, modulus) = scope.known.residue(&(&stride.offset - &least), self.budget)?;
        if modulus.is_multiple_of(&stride.size) {
            return Ok(least + constant.modulo(&stride.size));
        }
        let steps = scope.known.simplify(&(least - &stride.offset).ceil_div(&stride.size), self.budget)?;
        Ok(steps * &stride.size + &stride.offset)
    }

    /// The code for one value of the counter.
    fn iteration(
        &mut self,
        items: Vec<Item>,
        value: &Aff,
        scope: &mut Scope,
        out: &mut Vec<Graft>,
    ) -> Result<()> {
        let counter = scope.counter();
        for (shift, mut group) in groups_by(items, |item| item.shift.clone()) {
            if value.as_var() != Some(counter) {
                group.iter_mut().for_each(|item| item.slice = item.slice.assign(counter, value));
                group.retain(|item| !item.slice.is_plainly_empty());
            }
            scope.next(Some(value + shift), |scope| self.node(group, scope, out))?;
        }
        Ok(())
    }

    pub(super) fn make_loop(
        &mut self,
        mut items: Vec<Item>,
        scope: &mut Scope,
        out: &mut Vec<Graft>,
    ) -> Result<()> {
        let (counter, budget) = (scope.counter(), self.budget);
        let shared =
            |c: &&Constraint| c.is_equality() && items.iter().all(|item| item.slice.plainly_implies(c));
        let mut equalities = items[0].slice.constraints().iter().filter(shared).map(Constraint::aff);
        if let Some(aff) = equalities.find(|aff| aff.uses(counter) && !aff.divides(|var| var == counter)) {
            let coefficient = aff.coefficient(counter);
            let value = (aff.without(counter) * -coefficient.signum()).floor_div(coefficient.abs());
            return self.iteration(items, &value, scope, out);
        }
        let Hull { guard, bounds, stride, ranges } = self.hull(&items, scope)?;
        let facts = bounds.with((stride.size != 1).then(|| stride.constraint(counter)));
        let mut inner = scope.knowing(&guard.intersect(&facts));
        let lower = side(&bounds, counter, 1);
        for constraint in &lower {
            // No second value fits if the one before any value is below this bound.
            let step = constraint.aff().coefficient(counter) * &stride.size;
            if inner.known.implies(&Constraint::lt(constraint.aff(), step), budget)? {
                let value = self.start(constraint, &stride, scope)?;
                return self.iteration(items, &value, scope, out);
            }
        }
        // With no bound that suits all items, the loop runs to the furthest of their own.
        let sides = |sign| match side(&bounds, counter, sign) {
            common if common.is_empty() => {
                ranges.iter().map(|range| side(range, counter, sign)).sorted().dedup().collect()
            }
            common => vec![common],
        };
        let (lower, mut upper) = (sides(1), sides(-1));
        if lower.iter().any(Vec::is_empty) {
            return Err(ScheduleError::NoLowerBound(scope.depth()));
        }
        if upper.iter().any(Vec::is_empty) {
            upper.clear();
        }
        let starts = lower
            .iter()
            .map(|list| list.iter().map(|c| self.start(c, &stride, scope)).try_collect())
            .try_collect()?;
        let is_coincident = matches!(items[0].nest.path[scope.step], Step::Time(_, Some((band, member))) if band.is_coincident(member));
        let upper = upper.iter().map(|list| list.iter().map(|c| bound(c, counter).0).collect()).collect();
        let range = Range { depth: scope.depth(), lower: starts, upper, stride: stride.size, is_coincident };
        items.iter_mut().for_each(|item| {
            item.slice = item.slice.filter(|c| !inner.known.polyhedron().plainly_implies(c))
        });
        let mut body = Vec::new();
        self.iteration(items, &counter.into(), &mut inner, &mut body)?;
        if !body.is_empty() {
            let mut graft = Graft::join(body, Some(counter), &inner.known, budget)?;
            graft.enforced.iter_mut().for_each(|part| *part = part.intersect(&facts));
            graft.commands = vec![Command::For { range, body: graft.commands }];
            graft.require(&guard, &mut scope.known, budget)?;
            out.push(graft);
        }
        Ok(())
    }

    /// A copy of the body for each value, counted from the lower bound that needs the fewest.
    pub(super) fn unroll(&mut self, items: Vec<Item>, scope: &mut Scope, out: &mut Vec<Graft>) -> Result<()> {
        let (counter, hull, mut choices) = (scope.counter(), self.hull(&items, scope)?, Vec::new());
        let all = Region::from_iter(hull.ranges.iter().cloned())
            .restrict(scope.known.polyhedron())
            .intersect(&scope.facts, self.budget)?;
        let implied = all.simple_hull(self.budget)?;
        for lower in side(&hull.bounds, counter, 1).into_iter().chain(side(&implied, counter, 1)) {
            let start = self.start(&lower, &hull.stride, scope)?;
            match all.minimum(&(&start - counter), self.budget)? {
                Optimum::Empty => return Ok(()),
                Optimum::Unbounded => {}
                Optimum::Value(least) => choices.push((
                    (-least).div_floor(&hull.stride.size),
                    start.has_floors(),
                    choices.len(),
                    start,
                )),
            }
        }
        let (last, .., start) =
            choices.into_iter().min().ok_or(ScheduleError::CannotUnroll(scope.depth()))?;
        let last = last.to_i64().unwrap_or(i64::MAX);
        self.budget.spend((last as usize).saturating_mul(COPY_STEPS))?;
        (0..=last).try_for_each(|copy| {
            self.iteration(items.clone(), &(&start + hull.stride.size.clone() * copy), scope, out)
        })
    }
}
