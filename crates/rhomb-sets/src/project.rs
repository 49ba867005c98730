//! Eliminating existentially quantified (*hidden*) variables.
//!
//! Equalities go first, after Euclid's algorithm has left one hidden variable in each. Inequalities are
//! combined pairwise (Fourier–Motzkin). That gives the *real shadow*, which can hold integer points that
//! only fractional values project to. The exact projection then rounds a bound with a floor, or splits into
//! the *dark shadow* and a few *splinters* (Pugh, "The Omega test", 1991). Where there would be many of those,
//! it is the domain of the parametric integer program, whose size does not grow with the coefficients.
//!
//! Hiding `a` in `x = 2a and 0 <= a < n` gives `x - 2 floor(x/2) = 0 and 0 <= x <= 2n - 2`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use smallvec::SmallVec;

use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Region, Solver, Term, Var, pip};

/// Above this many constraints, a shadow drops the redundant ones before it goes on.
const PRUNE_ABOVE: usize = 16;
const MAX_SPLINTERS: i64 = 6;

/// The hidden variables of a polyhedron, sorted.
pub(crate) type Hidden = SmallVec<[Var; 16]>;

/// Bounds on an expression: it is at least each of `lower` and at most each of `upper`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bounds {
    pub lower: Vec<Aff>,
    pub upper: Vec<Aff>,
}

impl Polyhedron {
    /// The points that some values of the hidden variables extend to a point of this polyhedron.
    pub fn project(&self, hidden: impl Fn(Var) -> bool, budget: &Budget) -> Result<Region, OverBudget> {
        let (start, hidden) = lift_floors(self, hidden);
        let (mut waiting, mut done) = (vec![start], Vec::new());
        while let Some(mut part) = waiting.pop() {
            part = solve_equalities(part, &hidden, true, budget)?;
            let Some(mut pivot) = Pivot::cheapest(&part, &hidden) else {
                done.push(part);
                continue;
            };
            budget.spend(pivot.cost())?;
            if !pivot.is_exact() {
                let lean = part.without_redundancy(budget)?;
                if lean != part {
                    waiting.push(lean);
                    continue;
                }
                let (real, dark) = (pivot.shadow(false), pivot.shadow(true));
                if real.is_subset(&dark, budget)? {
                    waiting.push(real);
                    continue;
                }
                if !pivot.round(&hidden) {
                    match pivot.splinters() {
                        Some(planes) => {
                            waiting.extend(planes.into_iter().map(|plane| part.with([plane])).chain([dark]))
                        }
                        None => done.extend(pip::domain(&part, &hidden, budget)?),
                    }
                    continue;
                }
            }
            waiting.push(pivot.pruned_shadow(budget)?);
        }
        Ok(Region::from_iter(done))
    }

    /// One polyhedron that contains [`Self::project`] and has no floors of its own making.
    pub fn shadow(&self, hidden: impl Fn(Var) -> bool, budget: &Budget) -> Result<Self, OverBudget> {
        let (part, hidden) = lift_floors(self, hidden);
        eliminate(part, &hidden, false, budget)
    }

    /// Like [`Self::shadow`], with the congruences that the equalities imply.
    pub fn strided_shadow(&self, hidden: impl Fn(Var) -> bool, budget: &Budget) -> Result<Self, OverBudget> {
        let (part, hidden) = lift_floors(self, hidden);
        eliminate(part, &hidden, true, budget)
    }

    /// One polyhedron that contains this one, and has the variables that `test` accepts in no floor other than
    /// those of congruences, or in none at all without `keep_strides`.
    pub fn relax_floors(
        &self,
        test: impl Fn(Var) -> bool,
        keep_strides: bool,
        budget: &Budget,
    ) -> Result<Self, OverBudget> {
        let (part, mut hidden) = lift_floors(self, &test);
        let last = self.constraints().iter().filter_map(|constraint| constraint.aff().last_var()).max();
        hidden.retain(|var| Some(*var) > last);
        eliminate(part, &hidden, keep_strides, budget)
    }

    /// The bounds that single constraints put on `var`. A constraint with `var` in a floor gives none.
    pub fn stated_bounds(&self, var: Var) -> Bounds {
        let mut bounds = Bounds::default();
        let direct =
            self.constraints().iter().filter(|c| c.uses(var) && !c.aff().divides(|other| other == var));
        for constraint in
            direct.flat_map(Constraint::halves).filter(|c| !c.aff().divides(|other| other == var))
        {
            let (coefficient, rest) = (constraint.aff().coefficient(var), constraint.aff().without(var));
            if coefficient > 0 {
                bounds.lower.push((-rest).ceil_div(coefficient));
            } else if coefficient < 0 {
                bounds.upper.push(rest.floor_div(-coefficient));
            }
        }
        bounds
    }

    /// Bounds on `aff` over this polyhedron, in terms of the variables that are not hidden.
    pub fn bounds(
        &self,
        aff: &Aff,
        hidden: impl Fn(Var) -> bool,
        budget: &Budget,
    ) -> Result<Bounds, OverBudget> {
        let mut vars = self.vars();
        aff.collect_vars(&mut vars);
        let value = fresh_var(&vars);
        let shadow =
            self.with([Constraint::equal(value, aff)]).shadow(|var| var != value && hidden(var), budget)?;
        let context = shadow.filter(|constraint| !constraint.uses(value));
        Ok(Solver::from(context).gist(&shadow, budget)?.stated_bounds(value))
    }
}

impl Region {
    /// The points that some values of the hidden variables extend to a point of this region.
    pub fn project(&self, hidden: impl Fn(Var) -> bool, budget: &Budget) -> Result<Self, OverBudget> {
        let parts: Vec<_> = self.parts().iter().map(|part| part.project(&hidden, budget)).try_collect()?;
        Ok(parts.into_iter().flat_map(Self::into_parts).collect())
    }
}

fn fresh_var(used: &BTreeSet<Var>) -> Var {
    used.last().map_or(Var(0), |last| Var(last.0 + 1))
}

/// Turns each floor of a hidden variable into one more hidden variable, after all others, and lists them all.
pub(crate) fn lift_floors(part: &Polyhedron, is_hidden: impl Fn(Var) -> bool) -> (Polyhedron, Hidden) {
    fn collect(aff: &Aff, is_hidden: &impl Fn(Var) -> bool, hidden: &mut Hidden) {
        for (term, _) in aff.terms() {
            match term {
                Term::Floor(floor) => collect(floor.numerator(), is_hidden, hidden),
                Term::Var(var) if is_hidden(*var) && !hidden.contains(var) => hidden.push(*var),
                Term::Var(_) => {}
            }
        }
    }
    let mut hidden = Hidden::new();
    part.constraints().iter().for_each(|constraint| collect(constraint.aff(), &is_hidden, &mut hidden));
    hidden.sort_unstable();
    let is_hidden = |var| hidden.contains(&var);
    if !part.has_floors() || !part.constraints().iter().any(|c| c.aff().divides(is_hidden)) {
        return (part.clone(), hidden);
    }
    let first =
        part.constraints().iter().filter_map(|c| c.aff().last_var()).max().map_or(0, |last| last.index() + 1);
    let (mut floors, mut definitions) = (Vec::<Term>::new(), Vec::new());
    let mut lift = |aff: &Aff, definitions: &mut Vec<Aff>| {
        aff.replace_terms(&mut |term| {
            let Term::Floor(floor) = term else { return None };
            term.mentions(&is_hidden).then_some(())?;
            let known = floors.iter().position(|other| other == term);
            let quotient = Aff::from(Var::new(first + known.unwrap_or(floors.len())));
            if known.is_none() {
                floors.push(term.clone());
                let remainder = floor.numerator() - &quotient * floor.denominator();
                definitions.extend([-&remainder + floor.denominator() - 1, remainder]);
            }
            Some(quotient)
        })
    };
    let lifted =
        |c: &Constraint| lift(c.aff(), &mut definitions).map_or_else(|| c.clone(), |aff| c.with_aff(aff));
    let mut constraints = part.constraints().iter().map(lifted).collect_vec();
    while let Some(aff) = definitions.pop() {
        constraints.push(Constraint::non_negative(lift(&aff, &mut definitions).unwrap_or(aff)));
    }
    hidden.extend((first..first + floors.len()).map(Var::new));
    (Polyhedron::new(constraints), hidden)
}

/// The real shadow. No hidden variable is in a floor.
fn eliminate(
    mut part: Polyhedron,
    hidden: &[Var],
    keep_strides: bool,
    budget: &Budget,
) -> Result<Polyhedron, OverBudget> {
    loop {
        part = solve_equalities(part, hidden, keep_strides, budget)?;
        let Some(pivot) = Pivot::cheapest(&part, hidden) else { return Ok(part) };
        budget.spend(pivot.cost())?;
        let next = pivot.pruned_shadow(budget)?;
        drop(pivot);
        part = next;
    }
}

/// The hidden variables of `aff` with their coefficients.
fn hidden_terms<'a>(aff: &'a Aff, hidden: &'a [Var]) -> impl Iterator<Item = (Var, &'a Int)> {
    aff.terms().iter().filter_map(|(term, coefficient)| {
        Some((term.as_var().filter(|var| hidden.contains(var))?, coefficient))
    })
}

/// Removes all hidden variables from equalities. `a x + e = 0` leaves `a | e` behind if `keep_strides`.
fn solve_equalities(
    mut part: Polyhedron,
    hidden: &[Var],
    keep_strides: bool,
    budget: &Budget,
) -> Result<Polyhedron, OverBudget> {
    let is_solvable = |c: &Constraint| c.is_equality() && hidden_terms(c.aff(), hidden).next().is_some();
    while part.constraints().iter().any(is_solvable) {
        let mut rows = part.constraints().to_vec();
        loop {
            let equalities = rows.iter().enumerate().filter(|(_, c)| c.is_equality());
            let candidates = equalities
                .flat_map(|(row, c)| hidden_terms(c.aff(), hidden).map(move |(var, a)| (a.abs(), var, row)));
            let Some((size, var, row)) = candidates.min() else { break };
            budget.spend(rows.len())?;
            let source = rows[row].clone();
            let (equation, sign) = (source.aff(), source.aff().coefficient(var).signum());
            let mut others = hidden_terms(equation, hidden).filter(|&(other, _)| other != var).peekable();
            if size != 1 && others.peek().is_some() {
                // A unimodular change of variables that leaves only remainders as the other coefficients.
                let shift = Aff::new(
                    others.map(|(other, c)| (Term::Var(other), (c.clone() * sign).div_floor(&size))),
                    0,
                );
                let value = Aff::from(var) - shift;
                rows.iter_mut().for_each(|constraint| *constraint = constraint.assign(var, &value));
                continue;
            }
            rows.swap_remove(row);
            for constraint in rows.iter_mut().filter(|constraint| constraint.uses(var)) {
                let factor = constraint.aff().coefficient(var) * -sign;
                *constraint = constraint.with_aff(constraint.aff().combine(&size, equation, &factor));
            }
            rows.extend((keep_strides && size != 1).then(|| Constraint::divisible(equation, &size)));
        }
        part = Polyhedron::new(rows);
    }
    Ok(part)
}

/// A bound `(a, e)` on a variable `x`: `e >= 0`, where `x` has the coefficient `a` or `-a` in `e`.
type Side<'a> = SmallVec<[(Int, Cow<'a, Aff>); 4]>;

/// The inequalities of a polyhedron, sorted by their effect on one variable.
struct Pivot<'a> {
    var: Var,
    lower: Side<'a>,
    upper: Side<'a>,
    part: &'a Polyhedron,
}

impl<'a> Pivot<'a> {
    fn new(part: &'a Polyhedron, var: Var) -> Self {
        let mut pivot = Self { var, lower: Side::new(), upper: Side::new(), part };
        for constraint in part.constraints().iter().filter(|constraint| constraint.uses(var)) {
            let coefficient = constraint.aff().coefficient(var);
            let side = if coefficient > 0 { &mut pivot.lower } else { &mut pivot.upper };
            side.push((coefficient.abs(), Cow::Borrowed(constraint.aff())));
        }
        pivot
    }

    /// Favours exact steps, then those that make few constraints, then later variables.
    fn cheapest(part: &'a Polyhedron, hidden: &[Var]) -> Option<Self> {
        let pivots = hidden.iter().rev().map(|&var| Self::new(part, var));
        let present = pivots.filter(|pivot| pivot.lower.len() + pivot.upper.len() > 0);
        present.min_by_key(|pivot| (!pivot.is_exact(), pivot.cost()))
    }

    fn cost(&self) -> usize {
        self.part.constraints().len() + self.lower.len() * self.upper.len()
    }

    /// Each pair's combination, and the margin by which it must hold for an integer to be sure to fit.
    fn pairs(&self) -> impl Iterator<Item = (Aff, Int)> {
        iproduct!(&self.lower, &self.upper)
            .map(|((a, low), (b, high))| (low.combine(b, high, a), (a - &Int::ONE) * (b - &Int::ONE)))
    }

    fn is_exact(&self) -> bool {
        let all_unit = |side: &Side| side.iter().all(|(a, _)| *a == 1);
        all_unit(&self.lower)
            || all_unit(&self.upper)
            || self
                .pairs()
                .all(|(aff, margin)| margin == 0 || aff.as_constant().is_some_and(|slack| *slack >= margin))
    }

    /// Gives one side unit coefficients by dividing with floors, if no other hidden variable ends up in one.
    fn round(&mut self, hidden: &[Var]) -> bool {
        let is_roundable =
            |side: &&mut Side| side.iter().all(|(a, aff)| *a == 1 || hidden_terms(aff, hidden).count() == 1);
        let sides = [&mut self.lower, &mut self.upper].into_iter().filter(is_roundable);
        let Some(side) = sides.min_by_key(|side| side.iter().filter(|(a, _)| *a != 1).count()) else {
            return false;
        };
        side.iter_mut().for_each(|(a, aff)| *aff = Cow::Owned(aff.floor_div(std::mem::replace(a, Int::ONE))));
        true
    }

    fn shadow(&self, dark: bool) -> Polyhedron {
        let combined =
            self.pairs().map(|(aff, margin)| Constraint::non_negative(if dark { aff - margin } else { aff }));
        self.part.filter(|constraint| !constraint.uses(self.var)).with(combined)
    }

    fn pruned_shadow(&self, budget: &Budget) -> Result<Polyhedron, OverBudget> {
        let next = self.shadow(false);
        let grew = next.constraints().len() > self.part.constraints().len().max(PRUNE_ABOVE);
        if grew { next.without_redundancy(budget) } else { Ok(next) }
    }

    /// Planes near the bounds of one side, if few will do. A point outside the dark shadow lies on one of them.
    fn splinters(&self) -> Option<Vec<Constraint>> {
        let planes = |side: &Side, other: &Side| {
            let m = other.iter().map(|(b, _)| b.clone()).max().unwrap_or(Int::ONE);
            let mut planes = Vec::new();
            for (a, aff) in side {
                let count =
                    ((a * &m - a - &m).div_floor(&m) + 1).to_i64().filter(|&count| count <= MAX_SPLINTERS)?;
                planes.extend((0..count).map(|offset| Constraint::equal(&**aff, offset)));
            }
            (planes.len() as i64 <= MAX_SPLINTERS).then_some(planes)
        };
        [planes(&self.lower, &self.upper), planes(&self.upper, &self.lower)]
            .into_iter()
            .flatten()
            .min_by_key(Vec::len)
    }
}
