//! Eliminating existentially quantified (*hidden*) variables.
//!
//! Equalities go first, after Euclid's algorithm has left one hidden variable in each. Inequalities are
//! combined pairwise (Fourier–Motzkin). That gives the *real shadow*, which can hold integer points that
//! only fractional values project to. The exact projection then rounds a bound with a floor, or as a last
//! resort splits into the *dark shadow* and *splinters* (Pugh, "The Omega test", 1991).
//!
//! Hiding `a` in `x = 2a and 0 <= a < n` gives `x - 2 floor(x/2) = 0 and 0 <= x <= 2n - 2`.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};

use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Region, Term, Var};

/// Above this many constraints, a shadow drops the redundant ones before it goes on.
const PRUNE_ABOVE: usize = 24;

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
            let Some(pivot) = Pivot::cheapest(&part, &hidden) else {
                done.push(part);
                continue;
            };
            budget.spend(pivot.cost())?;
            let pivot = if pivot.is_exact() { pivot } else { pivot.rounded(&hidden) };
            if pivot.is_exact() {
                waiting.push(pivot.shadow(false));
            } else {
                waiting.extend(pivot.splinters(budget)?.into_iter().map(|plane| part.with([plane])));
                waiting.push(pivot.shadow(true));
            }
        }
        Ok(Region::from_iter(done))
    }

    /// One polyhedron that contains [`Self::project`] and has no floors of its own making.
    pub fn shadow(&self, hidden: impl Fn(Var) -> bool, budget: &Budget) -> Result<Self, OverBudget> {
        let (mut part, hidden) = lift_floors(self, hidden);
        loop {
            part = solve_equalities(part, &hidden, false, budget)?;
            let Some(pivot) = Pivot::cheapest(&part, &hidden) else { return Ok(part) };
            budget.spend(pivot.cost())?;
            let next = pivot.shadow(false);
            let grew = next.constraints().len() > part.constraints().len().max(PRUNE_ABOVE);
            part = if grew { next.without_redundancy(budget)? } else { next };
        }
    }

    /// The bounds that single constraints put on `var`. A constraint with `var` in a floor gives none.
    pub fn stated_bounds(&self, var: Var) -> Bounds {
        let mut bounds = Bounds::default();
        for constraint in self.inequalities().filter(|c| !c.aff().divides(|other| other == var)) {
            let coefficient = constraint.aff().coefficient(var);
            let rest = constraint.aff().assign(var, &Aff::ZERO);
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
        let context = shadow.filter(|constraint| !constraint.aff().uses(value));
        Ok(shadow.gist(&context, budget)?.stated_bounds(value))
    }
}

impl Region {
    /// The points that some values of the hidden variables extend to a point of this region.
    pub fn project(&self, hidden: impl Fn(Var) -> bool, budget: &Budget) -> Result<Self, OverBudget> {
        let parts: Vec<_> = self.parts().iter().map(|part| part.project(&hidden, budget)).try_collect()?;
        Ok(parts.iter().flat_map(Self::parts).cloned().collect())
    }
}

fn fresh_var(used: &BTreeSet<Var>) -> Var {
    used.last().map_or(Var(0), |last| Var(last.0 + 1))
}

/// Turns each floor of a hidden variable into one more hidden variable, and lists them all.
fn lift_floors(part: &Polyhedron, hidden: impl Fn(Var) -> bool) -> (Polyhedron, Vec<Var>) {
    let vars = part.vars();
    let first = fresh_var(&vars).index();
    let original = vars.into_iter().filter(|&var| hidden(var)).collect_vec();
    let is_hidden = |var| original.contains(&var);
    let mut rows = part.constraints().iter().map(|c| (c.aff().clone(), c.is_equality())).collect_vec();
    let (mut floors, mut constraints) = (Vec::<Term>::new(), Vec::new());
    while let Some((aff, equality)) = rows.pop() {
        let aff = aff.replace_terms(&mut |term| {
            let Term::Floor(floor) = term else { return None };
            term.mentions(&is_hidden).then_some(())?;
            let known = floors.iter().position(|other| other == term);
            let quotient = Aff::from(Var::new(first + known.unwrap_or(floors.len())));
            if known.is_none() {
                floors.push(term.clone());
                let remainder = floor.numerator() - &quotient * floor.denominator();
                rows.extend([(-&remainder + floor.denominator() - 1, false), (remainder, false)]);
            }
            Some(quotient)
        });
        constraints.push(if equality { Constraint::zero(aff) } else { Constraint::non_negative(aff) });
    }
    let lifted = (first..first + floors.len()).map(Var::new);
    (Polyhedron::new(constraints), original.iter().copied().chain(lifted).collect())
}

/// The hidden variables of `aff` with their coefficients.
fn hidden_terms<'a>(aff: &'a Aff, hidden: &'a [Var]) -> impl Iterator<Item = (Var, &'a Int)> {
    aff.terms().iter().filter_map(|(term, coefficient)| match term {
        Term::Var(var) if hidden.contains(var) => Some((*var, coefficient)),
        _ => None,
    })
}

/// Removes all hidden variables from equalities. `a x + e = 0` leaves `a | e` behind if `keep_strides`.
fn solve_equalities(
    mut part: Polyhedron,
    hidden: &[Var],
    keep_strides: bool,
    budget: &Budget,
) -> Result<Polyhedron, OverBudget> {
    loop {
        let equalities = part.constraints().iter().filter(|c| c.is_equality()).map(Constraint::aff);
        let candidates =
            equalities.flat_map(|aff| hidden_terms(aff, hidden).map(move |(var, c)| (c.abs(), var, aff)));
        let Some((size, var, aff)) = candidates.min() else { return Ok(part) };
        budget.spend(part.constraints().len())?;
        let equation = if aff.coefficient(var) < 0 { -aff } else { aff.clone() };
        let others = hidden_terms(&equation, hidden).filter(|&(other, _)| other != var).collect_vec();
        if size != 1 && !others.is_empty() {
            // A unimodular change of variables that leaves only remainders as the other coefficients.
            let shift = Aff::new(others.iter().map(|&(other, c)| (Term::Var(other), c.div_floor(&size))), 0);
            part = part.substitute(&|other| (other == var).then(|| Aff::from(var) - &shift));
            continue;
        }
        let stride = keep_strides.then(|| Constraint::zero(equation.modulo(&size)));
        let eliminate = |c: &Constraint| match c.aff().coefficient(var) {
            coefficient if coefficient.is_zero() => c.clone(),
            coefficient => c.with_aff(c.aff().combine(&size, &equation, &-coefficient)),
        };
        part = part.constraints().iter().map(eliminate).chain(stride).collect();
    }
}

/// The constraints of a polyhedron, sorted by their effect on one variable `x`.
struct Pivot<'a> {
    var: Var,
    /// `(a, e)` for `a x + ... = e >= 0` with `a > 0`.
    lower: Vec<(Int, Aff)>,
    /// `(b, e)` for `-b x + ... = e >= 0` with `b > 0`.
    upper: Vec<(Int, Aff)>,
    part: &'a Polyhedron,
}

impl<'a> Pivot<'a> {
    fn new(part: &'a Polyhedron, var: Var) -> Self {
        let rows = part
            .constraints()
            .iter()
            .map(|c| (c.aff().coefficient(var), c.aff()))
            .filter(|(a, _)| !a.is_zero());
        let (lower, upper) = rows.partition_map(|(a, aff)| match a > 0 {
            true => itertools::Either::Left((a, aff.clone())),
            false => itertools::Either::Right((-a, aff.clone())),
        });
        Self { var, lower, upper, part }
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
        let all_unit = |side: &[(Int, Aff)]| side.iter().all(|(a, _)| *a == 1);
        all_unit(&self.lower)
            || all_unit(&self.upper)
            || self
                .pairs()
                .all(|(aff, margin)| margin == 0 || aff.as_constant().is_some_and(|slack| *slack >= margin))
    }

    /// Gives one side unit coefficients by dividing with floors, if no other hidden variable ends up in one.
    fn rounded(mut self, hidden: &[Var]) -> Self {
        let is_roundable = |side: &&mut Vec<(Int, Aff)>| {
            side.iter().all(|(a, aff)| *a == 1 || hidden_terms(aff, hidden).count() == 1)
        };
        let sides = [&mut self.lower, &mut self.upper].into_iter().filter(is_roundable);
        if let Some(side) = sides.min_by_key(|side| side.iter().filter(|(a, _)| *a != 1).count()) {
            side.iter_mut().for_each(|(a, aff)| *aff = aff.floor_div(std::mem::replace(a, Int::ONE)));
        }
        self
    }

    fn shadow(&self, dark: bool) -> Polyhedron {
        let combined =
            self.pairs().map(|(aff, margin)| Constraint::non_negative(if dark { aff - margin } else { aff }));
        let unaffected = self.part.constraints().iter().filter(|c| !c.aff().uses(self.var));
        unaffected.cloned().chain(combined).collect()
    }

    /// Planes near the bounds of one side. A point outside the dark shadow lies on one of them.
    fn splinters(&self, budget: &Budget) -> Result<Vec<Constraint>, OverBudget> {
        let reach = |side: &[(Int, Aff)], other: &[(Int, Aff)]| {
            let m = other.iter().map(|(b, _)| b.clone()).max().unwrap_or(Int::ONE);
            let count = |a: &Int| ((a * &m - a - &m).div_floor(&m) + 1).to_i64().unwrap_or(i64::MAX);
            side.iter().map(|(a, aff)| (count(a), aff.clone())).collect_vec()
        };
        let total = |planes: &[(i64, Aff)]| {
            planes.iter().fold(0usize, |sum, (count, _)| sum.saturating_add(*count as usize))
        };
        let planes = std::cmp::min_by_key(
            reach(&self.lower, &self.upper),
            reach(&self.upper, &self.lower),
            |planes| total(planes),
        );
        budget.spend(total(&planes).saturating_mul(self.part.constraints().len()))?;
        Ok(planes
            .iter()
            .flat_map(|(count, aff)| (0..*count).map(move |offset| Constraint::equal(aff, offset)))
            .collect())
    }
}
