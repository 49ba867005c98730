//! Many questions about one polyhedron.

use itertools::Itertools;
use smallvec::SmallVec;

use super::glance;
use super::system::{Bound, System};
use crate::constraint::Signs;
use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Term, Var};

/// The least or greatest value of something.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Optimum<T = Int> {
    /// There are no points.
    Empty,
    Unbounded,
    Value(T),
}

impl<T> Optimum<T> {
    pub fn value(self) -> Option<T> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    /// The lesser of two least values.
    pub fn least(self, other: Self) -> Self
    where
        T: Ord,
    {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => Self::Value(a.min(b)),
            (Self::Empty, only) | (only, Self::Empty) => only,
            _ => Self::Unbounded,
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Optimum<U> {
        match self {
            Self::Empty => Optimum::Empty,
            Self::Unbounded => Optimum::Unbounded,
            Self::Value(value) => Optimum::Value(change(value)),
        }
    }
}

/// A polyhedron with a simplex tableau, which each question takes over from the one before. Answers are exact
/// over the integers. The tableau is built by the first question that a glance does not answer.
///
/// ```
/// use rhomb_sets::{Aff, Budget, Constraint, Optimum, Polyhedron, Solver, Var};
///
/// let (i, j, budget) = (Var(0), Var(1), &Budget::unlimited());
/// let mut solver = Solver::new(&Polyhedron::new([Constraint::le(1, i), Constraint::le(Aff::from(i) * 3, j)]));
/// assert!(solver.implies(&Constraint::lt(i, j), budget)?);
/// assert_eq!(solver.minimum(&j.into(), budget)?, Optimum::Value(3.into()));
/// # Ok::<(), rhomb_sets::OverBudget>(())
/// ```
#[derive(Clone)]
pub struct Solver {
    known: Polyhedron,
    signs: Signs,
    system: Option<Box<System>>,
    is_empty: Option<bool>,
}

impl From<Polyhedron> for Solver {
    fn from(known: Polyhedron) -> Self {
        Self { signs: Signs::of(known.constraints()), known, system: None, is_empty: None }
    }
}

impl Solver {
    pub fn new(known: &Polyhedron) -> Self {
        known.clone().into()
    }

    pub fn polyhedron(&self) -> &Polyhedron {
        &self.known
    }

    /// A solver for the points that also satisfy `more`.
    pub fn with(&self, more: &[Constraint]) -> Self {
        let known = self.known.with(more.iter().cloned());
        let n_equalities = |part: &Polyhedron| part.constraints().iter().filter(|c| c.is_equality()).count();
        let keeps_lattice = n_equalities(&known) == n_equalities(&self.known);
        let system = self.system.as_ref().filter(|_| keeps_lattice).map(|system| {
            let mut system = system.clone();
            system.assume(more);
            system
        });
        Self { system, is_empty: self.is_empty.filter(|_| more.is_empty()), ..known.into() }
    }

    /// Like [`Self::with`], for constraints that some point is known to satisfy.
    pub fn with_feasible(&self, more: &[Constraint]) -> Self {
        Self { is_empty: Some(false), ..self.with(more) }
    }

    fn system(&mut self, budget: &Budget) -> Result<&mut System, OverBudget> {
        if self.system.is_none() {
            budget.spend(self.known.constraints().len())?;
        }
        Ok(self.system.get_or_insert_with(|| Box::new(System::new(self.known.constraints().iter()))))
    }

    /// Runs `work` on a system that knows the terms of `affs`, and then takes back what it added.
    fn trial<'a, T>(
        &mut self,
        affs: impl Iterator<Item = &'a Aff> + Clone,
        budget: &Budget,
        work: impl FnOnce(&mut System) -> Result<T, OverBudget>,
    ) -> Result<T, OverBudget> {
        let mut system = self.system(budget)?;
        // The definition of a floor would slow down all later questions.
        let mut copy;
        if affs.clone().any(|aff| system.has_new_floor(aff)) {
            copy = system.clone();
            system = &mut copy;
        }
        affs.for_each(|aff| system.learn(aff));
        let mark = system.simplex.mark();
        let result = work(system);
        system.simplex.undo(mark);
        result
    }

    pub fn is_empty(&mut self, budget: &Budget) -> Result<bool, OverBudget> {
        let is_empty = match (self.is_empty, &mut self.system) {
            (Some(is_empty), _) => is_empty,
            (None, Some(system)) => !system.has_point(budget)?,
            (None, None) => self.known.is_empty(budget)?,
        };
        Ok(*self.is_empty.insert(is_empty))
    }

    /// Whether no point satisfies all of `more`.
    pub fn excludes(&mut self, more: &[Constraint], budget: &Budget) -> Result<bool, OverBudget> {
        budget.spend(1)?;
        if more.iter().any(|constraint| self.known.plainly_excludes(constraint)) {
            return Ok(true);
        }
        let mut left: glance::Few =
            more.iter().filter(|&c| c.as_bool() != Some(true) && !self.known.plainly_implies(c)).collect();
        glance::drop_one_sided(&mut left, self.signs);
        if left.is_empty() {
            return self.is_empty(budget);
        }
        if self.system.is_none()
            && glance::finds_point(
                &self.known.with(more.iter().cloned()).constraints().iter().collect::<glance::Few>(),
            )
        {
            self.is_empty = Some(false);
            return Ok(false);
        }
        if left.iter().any(|constraint| constraint.is_equality() && constraint.aff().has_floors()) {
            return self.known.excludes(more, budget);
        }
        budget.spend(left.len())?;
        let has_point = self.trial(left.iter().map(|constraint| constraint.aff()), budget, |system| {
            left.iter().for_each(|constraint| system.add(constraint));
            system.has_point(budget)
        })?;
        self.is_empty = if has_point { Some(false) } else { self.is_empty };
        Ok(!has_point)
    }

    /// Whether every point satisfies `constraint`.
    pub fn implies(&mut self, constraint: &Constraint, budget: &Budget) -> Result<bool, OverBudget> {
        budget.spend(1)?;
        if constraint.as_bool() == Some(true) || self.known.plainly_implies(constraint) {
            return Ok(true);
        }
        if self.plainly_escapes(constraint, self.signs) || self.known.plainly_excludes(constraint) {
            return self.is_empty(budget);
        }
        let aff = constraint.aff();
        self.trial([aff].into_iter(), budget, |system| {
            for sign in [-1, 1].into_iter().take(1 + usize::from(constraint.is_equality())) {
                let mark = system.simplex.mark();
                system.add_inequality(aff, sign, -1);
                let fails = system.has_point(budget);
                system.simplex.undo(mark);
                if fails? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Whether `constraint` bounds a variable on a side that constraints with the signs `others` leave open.
    fn plainly_escapes(&self, constraint: &Constraint, others: Signs) -> bool {
        let own = constraint.signs();
        !constraint.aff().has_floors() && (own.lower & !others.lower) | (own.upper & !others.upper) != 0
    }

    /// Whether every point is in `other`.
    pub fn implies_all(&mut self, other: &Polyhedron, budget: &Budget) -> Result<bool, OverBudget> {
        let answers = other.constraints().iter().map(|constraint| self.implies(constraint, budget));
        answers.process_results(|mut answers| answers.all(|holds| holds))
    }

    /// Few constraints of `part` that select the same points of this polyhedron; [`Polyhedron::empty`] if it has
    /// none of them. Constraints are tried from last to first, and equalities after the inequalities.
    pub fn gist(&mut self, part: &Polyhedron, budget: &Budget) -> Result<Polyhedron, OverBudget> {
        let mut kept = Vec::with_capacity(part.constraints().len());
        for constraint in part.constraints() {
            if self.known.plainly_excludes(constraint) {
                return Ok(Polyhedron::empty());
            }
            let is_implied = self.known.plainly_implies(constraint)
                || (constraint.is_equality() && self.implies(constraint, budget)?);
            if !is_implied {
                kept.push(constraint.clone());
            }
        }
        let doubtful = self.doubtful(&kept);
        let is_open = |index: usize| doubtful[index] && !kept[index].is_equality();
        if !(0..kept.len()).any(is_open) {
            if self.excludes(&kept, budget)? {
                return Ok(Polyhedron::empty());
            }
        } else {
            let (open, fixed): (Vec<_>, Vec<_>) = (0..kept.len()).partition(|&index| is_open(index));
            let fixed = fixed.into_iter().map(|index| kept[index].clone()).collect_vec();
            let candidates = open.iter().map(|&index| kept[index].aff()).collect_vec();
            let Some(redundant) = self.redundant(&fixed, &candidates, budget)? else {
                return Ok(Polyhedron::empty());
            };
            redundant.into_iter().for_each(|position| drop(kept.remove(open[position])));
        }
        for index in (0..kept.len()).rev() {
            if kept[index].is_equality() && kept.len() > 1 && self.doubtful(&kept)[index] {
                let equality = kept.remove(index);
                if !self.known.with(kept.iter().cloned()).implies(&equality, budget)? {
                    kept.insert(index, equality);
                }
            }
        }
        Ok(Polyhedron::new(kept))
    }

    /// For each constraint, whether a glance fails to show that the others and this polyhedron need it.
    fn doubtful(&self, constraints: &[Constraint]) -> SmallVec<[bool; 32]> {
        let (mut once, mut twice) = (self.signs, self.signs);
        for signs in constraints.iter().map(Constraint::signs) {
            twice = twice.join(Signs { lower: once.lower & signs.lower, upper: once.upper & signs.upper });
            once = once.join(signs);
        }
        constraints.iter().map(|constraint| !self.plainly_escapes(constraint, twice)).collect()
    }

    /// The positions, descending, of the inequalities that can go; `None` if all together leave no point.
    fn redundant(
        &mut self,
        fixed: &[Constraint],
        candidates: &[&Aff],
        budget: &Budget,
    ) -> Result<Option<Vec<usize>>, OverBudget> {
        budget.spend(fixed.len() + candidates.len())?;
        let prune = |system: &mut System| {
            let mut bounds = Vec::with_capacity(candidates.len());
            for aff in candidates {
                let bound = system.own_bound(aff);
                bounds.push(if let Bound::On(id, side, _) = bound { Some((id, side)) } else { None });
                system.impose(bound);
            }
            if !system.has_point(budget)? {
                return Ok(None);
            }
            let mut redundant = Vec::new();
            for (position, bound) in bounds.into_iter().enumerate().rev() {
                if let Some((id, side)) = bound {
                    let limit = system.simplex.release(id, side).expect("the bound was imposed");
                    let mark = system.simplex.mark();
                    system.simplex.tighten(id, side.opposite(), limit.clone() - side.inwards());
                    let is_needed = system.has_point(budget);
                    system.simplex.undo(mark);
                    if is_needed? {
                        system.simplex.tighten(id, side, limit);
                        continue;
                    }
                }
                redundant.push(position);
            }
            Ok(Some(redundant))
        };
        if fixed.iter().any(Constraint::is_equality) {
            budget.spend(self.known.constraints().len())?;
            let mut system = System::new(self.known.constraints().iter().chain(fixed));
            candidates.iter().for_each(|aff| system.learn(aff));
            return prune(&mut system);
        }
        self.trial(fixed.iter().map(Constraint::aff).chain(candidates.iter().copied()), budget, |system| {
            fixed.iter().for_each(|constraint| system.add(constraint));
            prune(system)
        })
    }

    /// The values of the constrained variables at some point, sorted by variable.
    pub fn sample(&mut self, budget: &Budget) -> Result<Option<Vec<(Var, Int)>>, OverBudget> {
        Ok(self.system(budget)?.sample(budget)?.map(|values| values.into_iter().sorted().collect()))
    }

    /// `(r, m)` such that the equalities give `aff = r` modulo `m`, for the greatest `m`. If they fix the value,
    /// `m` is 0.
    pub fn residue(&mut self, aff: &Aff, budget: &Budget) -> Result<(Int, Int), OverBudget> {
        let (value, modulus) = self.trial([aff].into_iter(), budget, |system| Ok(system.residue(aff)))?;
        Ok((if modulus.is_zero() { value } else { value.modulo(&modulus) }, modulus))
    }

    /// The least value of `aff`.
    pub fn minimum(&mut self, aff: &Aff, budget: &Budget) -> Result<Optimum, OverBudget> {
        self.trial([aff].into_iter(), budget, |system| {
            if !system.has_point(budget)? || !system.simplex.restore(budget)? {
                return Ok(Optimum::Empty);
            }
            let Some(bound) = system.rational_minimum(aff, budget)? else { return Ok(Optimum::Unbounded) };
            let mut reaches = |value: &Int| {
                let mark = system.simplex.mark();
                system.add_inequality(&(aff - value), -1, 0);
                let found = system.has_point(budget);
                system.simplex.undo(mark);
                found
            };
            // Gallop up from the rational bound, then bisect. No point is below `low`, and one is at most `high`.
            let (mut low, mut high, mut step) = (bound.ceil(), bound.ceil(), Int::ONE);
            while !reaches(&high)? {
                (low, high, step) = (&high + &Int::ONE, &high + &step, step * 2);
            }
            while low < high {
                let middle = (&low + &high).div_floor(&2.into());
                if reaches(&middle)? { high = middle } else { low = middle + 1 }
            }
            Ok(Optimum::Value(low))
        })
    }

    /// The value of `floor(aff / divisor)`, if all points give the same.
    fn constant_quotient(
        &mut self,
        aff: &Aff,
        divisor: &Int,
        budget: &Budget,
    ) -> Result<Option<Int>, OverBudget> {
        let [rises, falls] = [Constraint::non_negative(aff.clone()), Constraint::non_negative(-aff)];
        if self.plainly_escapes(&rises, self.signs) || self.plainly_escapes(&falls, self.signs) {
            return Ok(None);
        }
        let Optimum::Value(least) = self.minimum(aff, budget)? else { return Ok(None) };
        let quotient = least.div_floor(divisor);
        Ok(self.implies(&Constraint::lt(aff, (&quotient + &Int::ONE) * divisor), budget)?.then_some(quotient))
    }

    /// An expression with the same values on this polyhedron, without the floors that are constant there.
    pub fn simplify(&mut self, aff: &Aff, budget: &Budget) -> Result<Aff, OverBudget> {
        let mut simple = aff.filter(|term| term.as_var().is_some()) + aff.constant();
        for (term, coefficient) in aff.terms() {
            if let Term::Floor(floor) = term {
                let numerator = self.simplify(floor.numerator(), budget)?;
                let constant = self.constant_quotient(&numerator, floor.denominator(), budget)?;
                simple = simple
                    + constant.map_or_else(|| numerator.floor_div(floor.denominator()), Aff::from)
                        * coefficient;
            }
        }
        Ok(simple)
    }

    /// A constraint that selects the same points of this polyhedron. In `m x + r >= 0`, the rest `r` is dropped
    /// where it stays between two multiples of `m`: with `0 <= a <= 2`, `3b + a >= 6` becomes `b >= 2`.
    pub fn round(&mut self, constraint: &Constraint, budget: &Budget) -> Result<Constraint, OverBudget> {
        let aff = constraint.aff();
        let sizes = aff
            .terms()
            .iter()
            .filter(|(term, c)| term.as_var().is_some() && !c.is_unit())
            .map(|(_, c)| c.abs());
        if let Some(size) = sizes.max().filter(|_| !constraint.is_equality()) {
            let whole = aff
                .filter(|term| term.as_var().is_some_and(|var| aff.coefficient(var).is_multiple_of(&size)));
            if let Some(quotient) = self.constant_quotient(&(aff - &whole), &size, budget)? {
                return Ok(Constraint::non_negative(whole + quotient * size));
            }
        }
        Ok(constraint.clone())
    }

    /// The greatest value of `aff`.
    pub fn maximum(&mut self, aff: &Aff, budget: &Budget) -> Result<Optimum, OverBudget> {
        Ok(self.minimum(&-aff, budget)?.map(|least| -least))
    }
}
