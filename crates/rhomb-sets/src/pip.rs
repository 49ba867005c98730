//! Parametric integer programming: the lexicographically least values of some *unknowns*, as functions of all
//! other variables (Feautrier, "Parametric integer programming", 1988).
//!
//! Equalities go first, by substitutions that keep the order. The dual simplex then runs with constants that are
//! expressions in the parameters. Where the sign of one depends on them, the problem splits in two, and a cut
//! whose constant needs rounding brings in a floor as a new parameter. Unknowns have no sign, so each is
//! shifted by a *big parameter*, which exceeds all others and is a multiple of everything. An unknown whose
//! value still holds it has no minimum.

use itertools::Itertools;

use crate::project::lift_floors;
use crate::solve::lexicographic::{CONSTANT, DENOMINATOR, FIRST, Tableau};
use crate::{Aff, Budget, Constraint, Int, Optimum, OverBudget, Polyhedron, Region, Solver, Term, Var};

/// The answer to a parametric problem, for the values of the parameters in `domain`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Solution {
    pub domain: Polyhedron,
    pub optimum: Optimum<Vec<Aff>>,
}

impl Polyhedron {
    /// The lexicographically least values of `unknowns`, for each value of the other variables in `context`.
    /// The domains are disjoint, not empty, and make up `context`.
    ///
    /// ```
    /// use rhomb_sets::{Aff, Budget, Constraint, Optimum, Polyhedron, Var};
    ///
    /// let (n, i) = (Var(0), Var(1));
    /// let part = Polyhedron::from(Constraint::lt(n, Aff::from(i) * 2));
    /// let solutions = part.lexmin(&[i], &Polyhedron::universe(), &Budget::unlimited())?;
    /// assert_eq!(solutions[0].optimum, Optimum::Value(vec![Aff::from(n).floor_div(2) + 1]));
    /// # Ok::<(), rhomb_sets::OverBudget>(())
    /// ```
    pub fn lexmin(
        &self,
        unknowns: &[Var],
        context: &Self,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let goals = unknowns.iter().map(|&var| (var, false)).collect_vec();
        self.lex_optimum(&goals, Solver::new(context), true, budget)
    }

    /// Like [`Self::lexmin`], for the greatest values.
    pub fn lexmax(
        &self,
        unknowns: &[Var],
        context: &Self,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let goals = unknowns.iter().map(|&var| (var, true)).collect_vec();
        self.lex_optimum(&goals, Solver::new(context), true, budget)
    }

    /// Like [`Self::lexmin`], where an unknown that is paired with `true` is to be greatest. Domains with no point
    /// are listed only if `with_empty`.
    pub fn lex_optimum(
        &self,
        goals: &[(Var, bool)],
        mut context: Solver,
        with_empty: bool,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let mut search = Search { solutions: Vec::new(), with_empty, budget };
        if context.is_empty(budget)? {
            return Ok(Vec::new());
        }
        let problem = Problem::new(self, goals, budget)?;
        let needed = context.gist(&problem.conditions, budget)?;
        if needed.is_plainly_empty() {
            search.report_empty(&context);
            return Ok(search.solutions);
        }
        for (index, condition) in needed.constraints().iter().enumerate().filter(|_| with_empty) {
            for negation in condition.negations() {
                let more = needed.constraints()[..index].iter().cloned().chain([negation]).collect_vec();
                if !condition.is_equality() || !context.excludes(&more, budget)? {
                    let domain = context.polyhedron().with(more);
                    search.solutions.push(Solution { domain, optimum: Optimum::Empty });
                }
            }
        }
        let context =
            if needed.is_universe() { context } else { context.with_feasible(needed.constraints()) };
        if let Some(optimum) = problem.plain_optimum() {
            search.solutions.push(Solution { domain: context.polyhedron().clone(), optimum });
            return Ok(search.solutions);
        }
        let mut waiting = vec![State::new(&problem, context)];
        while let Some(state) = waiting.pop() {
            search.run(state, &problem, &mut waiting)?;
        }
        Ok(search.solutions)
    }
}

impl Region {
    /// Like [`Polyhedron::lex_optimum`], for a union. Domains with no point are left out.
    pub fn lex_optimum(
        &self,
        goals: &[(Var, bool)],
        context: &Polyhedron,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let mut best = Vec::new();
        for part in self.parts() {
            let mut found = part.lex_optimum(goals, Solver::new(context), false, budget)?;
            if !best.is_empty() {
                found = better(&best, &found, goals, budget)?;
            }
            best = found;
        }
        Ok(best)
    }
}

/// The better of two partial functions, wherever either is defined.
fn better(
    old: &[Solution],
    new: &[Solution],
    goals: &[(Var, bool)],
    budget: &Budget,
) -> Result<Vec<Solution>, OverBudget> {
    let key = |values: &[Aff]| {
        values.iter().zip(goals).map(|(v, goal)| if goal.1 { -v } else { v.clone() }).collect_vec()
    };
    let (mut lost_old, mut lost_new) = (vec![Vec::new(); old.len()], vec![Vec::new(); new.len()]);
    for ((i, a), (j, b)) in old.iter().enumerate().cartesian_product(new.iter().enumerate()) {
        if a.domain.excludes(b.domain.constraints(), budget)? {
            continue;
        }
        let wins = match (&a.optimum, &b.optimum) {
            (Optimum::Value(ours), Optimum::Value(theirs)) => Region::lex_less(&key(theirs), &key(ours)),
            (Optimum::Value(_), _) => Region::universe(),
            _ => Region::empty(),
        };
        lost_old[i].extend(wins.restrict(&b.domain).into_parts());
        lost_new[j].extend(Region::from(a.domain.clone()).subtract(&wins, budget)?.into_parts());
    }
    let mut result = Vec::new();
    for (solution, lost) in old.iter().zip(lost_old).chain(new.iter().zip(lost_new)) {
        let left = Region::from(solution.domain.clone())
            .subtract(&Region::from_iter(lost), budget)?
            .coalesce(budget)?;
        let piece = |domain| Solution { domain, optimum: solution.optimum.clone() };
        result.extend(left.disjoint(budget)?.into_parts().into_iter().map(piece));
    }
    Ok(result)
}

/// The values of the other variables for which some values of `hidden` are in `part`.
pub(crate) fn domain(
    part: &Polyhedron,
    hidden: &[Var],
    budget: &Budget,
) -> Result<Vec<Polyhedron>, OverBudget> {
    let goals = hidden.iter().map(|&var| (var, false)).collect_vec();
    let context = Solver::from(part.shadow(|var| hidden.contains(&var), budget)?.without_redundancy(budget)?);
    Ok(part
        .lex_optimum(&goals, context, false, budget)?
        .into_iter()
        .map(|solution| solution.domain)
        .collect())
}

/// A problem without equalities, in which every unknown is to be least. Its points correspond one to one to
/// those of the original.
pub(crate) struct Problem {
    /// In the order of the objective. They come after all parameters, and are in no floor.
    pub unknowns: Vec<Var>,
    pub inequalities: Vec<Constraint>,
    /// The constraints on parameters alone.
    pub conditions: Polyhedron,
    /// The original unknowns, in terms of ours.
    pub values: Vec<Aff>,
}

impl Problem {
    pub fn new(part: &Polyhedron, goals: &[(Var, bool)], budget: &Budget) -> Result<Self, OverBudget> {
        // Unknowns move above all parameters, in order, so that lifted floors come after them.
        let last = part
            .constraints()
            .iter()
            .filter_map(|c| c.aff().last_var())
            .chain(goals.iter().map(|goal| goal.0))
            .max();
        let first = last.map_or(0, |last| last.index() + 1);
        let value = |index: usize| Aff::from(Var::new(first + index)) * if goals[index].1 { -1 } else { 1 };
        let moved = part.substitute(&|var| goals.iter().position(|goal| goal.0 == var).map(value));
        let (lifted, hidden) = lift_floors(&moved, |var| var.index() >= first);
        let n_present =
            moved.constraints().iter().filter_map(|c| c.aff().last_var()).max().map_or(0, |v| v.index() + 1);
        // Lifted floors may have taken the numbers of unknowns that no constraint mentions.
        let lift = |var: Var| {
            if var.index() >= n_present.max(first) { Var::new(var.index() + goals.len()) } else { var }
        };
        let floors = hidden.into_iter().filter(|var| var.index() >= n_present).map(lift);
        let mut problem = Self {
            unknowns: (first..first + goals.len()).map(Var::new).chain(floors).collect(),
            inequalities: lifted.constraints().iter().map(|c| c.rename(&lift)).collect(),
            conditions: Polyhedron::universe(),
            values: (0..goals.len()).map(value).collect(),
        };
        let is_open = |c: &Constraint| c.aff().mentions(|var| var.index() >= first);
        loop {
            while let Some(index) = problem.inequalities.iter().position(|c| c.is_equality() && is_open(c)) {
                budget.spend(problem.inequalities.len())?;
                problem.solve(index);
            }
            let all = Polyhedron::new(std::mem::take(&mut problem.inequalities));
            problem.inequalities = all.constraints().to_vec();
            if !problem.inequalities.iter().any(|c| c.is_equality() && is_open(c)) {
                problem.inequalities.retain(is_open);
                problem.conditions = all.filter(|c| !is_open(c));
                return Ok(problem);
            }
        }
    }

    /// The answer if each unknown has one constraint, a lower bound in terms of earlier ones.
    fn plain_optimum(&self) -> Option<Optimum<Vec<Aff>>> {
        (self.inequalities.len() == self.unknowns.len()).then_some(())?;
        let mut values = self.values.clone();
        for &var in self.unknowns.iter().rev() {
            let bound =
                self.inequalities.iter().map(Constraint::aff).find(|aff| aff.last_var() == Some(var))?;
            let size = Some(bound.coefficient(var)).filter(|size| *size > 0)?;
            let least = (-bound.without(var)).ceil_div(size);
            values.iter_mut().for_each(|value| *value = value.assign(var, &least));
        }
        Some(Optimum::Value(values))
    }

    fn assign(&mut self, var: Var, value: &Aff) {
        self.inequalities.iter_mut().for_each(|constraint| *constraint = constraint.assign(var, value));
        self.values.iter_mut().for_each(|old| *old = old.assign(var, value));
    }

    /// The last unknown whose coefficient in `aff` passes `test`, with that coefficient.
    fn last_unknown(&self, aff: &Aff, test: impl Fn(&Int) -> bool) -> Option<(Var, Int)> {
        self.unknowns
            .iter()
            .rev()
            .map(|&var| (var, aff.coefficient(var)))
            .find(|(_, coefficient)| test(coefficient))
    }

    /// Removes the last unknown of an equality.
    fn solve(&mut self, index: usize) {
        let equation = self.inequalities.swap_remove(index).aff().clone();
        let (var, coefficient) =
            self.last_unknown(&equation, |c| !c.is_zero()).expect("the equality has one");
        let rest = self.make_divisible(equation.without(var) * -coefficient.signum(), &coefficient.abs());
        self.assign(var, &rest.floor_div(coefficient.abs()));
        self.unknowns.retain(|&other| other != var);
    }

    /// Restricts the unknowns to the lattice on which `modulus` divides `aff`, and returns `aff` on it. Each step
    /// replaces an unknown by a positive multiple of itself plus earlier ones, which keeps the order.
    fn make_divisible(&mut self, aff: Aff, modulus: &Int) -> Aff {
        self.values.push(aff);
        let current = |this: &Self| this.values.last().expect("it was pushed").clone();
        let aff = current(self);
        match self.last_unknown(&aff, |c| !c.is_multiple_of(modulus)) {
            Some((var, coefficient)) => {
                let common = coefficient.gcd(modulus);
                let is_earlier = |term: &Term| term.as_var().is_none_or(|other| other < var);
                let rest =
                    self.make_divisible(aff.filter(is_earlier) + aff.constant(), &common).floor_div(&common);
                let step = modulus.div_floor(&common);
                let offset = rest * -coefficient.inverse(modulus);
                let small = offset.terms().iter().map(|(term, c)| (term.clone(), c.modulo(&step)));
                self.assign(
                    var,
                    &(Aff::from(var) * &step + Aff::new(small, offset.constant().modulo(&step))),
                );
            }
            None if *modulus != 1 => self.inequalities.push(Constraint::divisible(&aff, modulus)),
            None => {}
        }
        self.values.pop().expect("it was pushed")
    }
}

/// One branch of the search.
#[derive(Clone)]
struct State {
    tableau: Tableau,
    /// The terms of the columns after that of the big parameter.
    params: Vec<Term>,
    context: Solver,
    /// The rows that are known not to be negative.
    settled: Vec<bool>,
}

impl State {
    fn new(problem: &Problem, context: Solver) -> Self {
        let n_vars = problem.unknowns.len();
        let tableau = Tableau::new(n_vars, 1, problem.inequalities.len() + 2);
        let mut state = Self { tableau, params: Vec::new(), context, settled: Vec::new() };
        let place = |term: &Term| problem.unknowns.iter().position(|&var| term.as_var() == Some(var));
        for aff in problem.inequalities.iter().map(Constraint::aff) {
            let own = aff.terms().iter().filter_map(|(term, c)| Some((place(term)?, c.clone())));
            let row = state.tableau.push(own.clone(), Int::ZERO);
            state.tableau.rows.set(row, FIRST + n_vars, own.fold(Int::ZERO, |sum, (_, c)| sum - c));
            state.set_constant(row, &(aff.filter(|term| place(term).is_none()) + aff.constant()));
        }
        state
    }

    fn big(&self) -> usize {
        FIRST + self.tableau.n_vars
    }

    fn set_constant(&mut self, row: usize, constant: &Aff) {
        self.tableau.rows.set(row, CONSTANT, constant.constant().clone());
        for (term, coefficient) in constant.terms() {
            let index = self.params.iter().position(|known| known == term).unwrap_or_else(|| {
                self.tableau.rows.push_column();
                self.params.push(term.clone());
                self.params.len() - 1
            });
            self.tableau.rows.set(row, self.big() + 1 + index, coefficient.clone());
        }
    }

    /// The numerator of a row's value, without the big parameter.
    fn constant(&self, row: usize) -> Aff {
        let (rows, first) = (&self.tableau.rows, self.big() + 1);
        let terms =
            rows.entries(row, first).map(|(column, cell)| (self.params[column - first].clone(), cell));
        Aff::new(terms, rows.get(row, CONSTANT))
    }

    /// The sign of a row, if it does not depend on the parameters.
    fn plain_sign(&self, row: usize) -> Option<i64> {
        let rows = &self.tableau.rows;
        match rows.sign(row, self.big()) {
            0 => rows.entries(row, self.big()).next().is_none().then(|| rows.sign(row, CONSTANT)),
            sign => Some(sign),
        }
    }

    /// A row that can be negative, with the condition that it is not if it can be either.
    fn negative_row(&mut self, budget: &Budget) -> Result<Option<(usize, Option<Constraint>)>, OverBudget> {
        let height = self.tableau.rows.height();
        self.settled.resize(height, false);
        if let Some(row) = (0..height).find(|&row| !self.settled[row] && self.plain_sign(row) == Some(-1)) {
            return Ok(Some((row, None)));
        }
        let mut undecided = Vec::new();
        for row in 0..height {
            if self.settled[row] || self.plain_sign(row).is_some() {
                continue;
            }
            let holds = Constraint::non_negative(self.constant(row));
            if self.context.implies(&holds, budget)? {
                self.settled[row] = true;
            } else if self.context.excludes(std::slice::from_ref(&holds), budget)? {
                return Ok(Some((row, None)));
            } else {
                undecided.push((row, Some(holds)));
            }
        }
        // A row that nothing can raise ends one branch at once.
        let can_rise = |row| (FIRST..self.big()).any(|column| self.tableau.rows.sign(row, column) > 0);
        Ok(undecided.into_iter().min_by_key(|&(row, _)| can_rise(row)))
    }

    /// Appends a cut for the first unknown that can be fractional. Returns false if there is none.
    fn cut(&mut self, budget: &Budget) -> Result<bool, OverBudget> {
        for var in 0..self.tableau.n_vars {
            let denominator = self.tableau.rows.get(var, DENOMINATOR);
            if denominator == 1 {
                continue;
            }
            let constant = self.constant(var);
            if !self.context.implies(&Constraint::divisible(&constant, &denominator), budget)? {
                let cut = self.tableau.push_cut(var);
                self.set_constant(cut, &-(-constant).modulo(denominator));
                // The row is never positive, so it can be raised without asking where it is zero. If nothing
                // raises it, the next split is on it.
                self.settled.resize(cut + 1, false);
                self.tableau.raise(cut, |changed| self.settled[changed] = false, budget)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn optimum(&self, problem: &Problem) -> Optimum<Vec<Aff>> {
        let rows = &self.tableau.rows;
        if (0..self.tableau.n_vars).any(|var| rows.get(var, self.big()) != rows.get(var, DENOMINATOR)) {
            return Optimum::Unbounded;
        }
        let value = |var| {
            let row = problem.unknowns.iter().position(|&unknown| unknown == var)?;
            Some(self.constant(row).floor_div(rows.get(row, DENOMINATOR)))
        };
        Optimum::Value(problem.values.iter().map(|original| original.substitute(&value)).collect())
    }
}

struct Search<'a> {
    solutions: Vec<Solution>,
    with_empty: bool,
    budget: &'a Budget,
}

impl Search<'_> {
    fn report_empty(&mut self, context: &Solver) {
        if self.with_empty {
            self.solutions.push(Solution { domain: context.polyhedron().clone(), optimum: Optimum::Empty });
        }
    }

    /// Follows one branch to its end, and leaves the branches that part from it in `waiting`.
    fn run(
        &mut self,
        mut state: State,
        problem: &Problem,
        waiting: &mut Vec<State>,
    ) -> Result<(), OverBudget> {
        loop {
            match state.negative_row(self.budget)? {
                Some((row, None)) => {
                    if !state.tableau.raise(row, |changed| state.settled[changed] = false, self.budget)? {
                        self.report_empty(&state.context);
                        return Ok(());
                    }
                }
                Some((row, Some(holds))) => {
                    let (mut tableau, mut settled) = (state.tableau.clone(), state.settled.clone());
                    let fails = holds.negations().collect_vec();
                    if tableau.raise(row, |changed| settled[changed] = false, self.budget)? {
                        let context = state.context.with_feasible(&fails);
                        waiting.push(State { tableau, params: state.params.clone(), context, settled });
                    } else if self.with_empty {
                        let domain = state.context.polyhedron().with(fails);
                        self.solutions.push(Solution { domain, optimum: Optimum::Empty });
                    }
                    state.context = state.context.with_feasible(&[holds]);
                    state.settled[row] = true;
                }
                None if state.cut(self.budget)? => {}
                None => {
                    let optimum = state.optimum(problem);
                    self.solutions.push(Solution { domain: state.context.polyhedron().clone(), optimum });
                    return Ok(());
                }
            }
        }
    }
}
