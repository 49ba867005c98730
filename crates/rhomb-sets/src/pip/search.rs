//! The dual simplex with constants that are expressions in the parameters.
//!
//! Where the sign of one depends on them, the problem splits in two, and a cut whose constant needs rounding brings
//! in a floor as a new parameter. Unknowns have no sign, so each is shifted by a *big parameter*, which exceeds all
//! others and is a multiple of everything. An unknown whose value still holds it has no minimum.

use itertools::Itertools;

use super::{Problem, Solution};
use crate::solve::lexicographic::{CONSTANT, DENOMINATOR, FIRST, Tableau};
use crate::{Aff, Budget, Constraint, Int, Optimum, OverBudget, Solver, Term};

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

pub(super) struct Search<'a> {
    pub solutions: Vec<Solution>,
    pub with_empty: bool,
    pub budget: &'a Budget,
}

impl Search<'_> {
    /// Finds the solutions for all parameter values in `context`.
    pub fn solve(&mut self, problem: &Problem, context: Solver) -> Result<(), OverBudget> {
        let mut waiting = vec![State::new(problem, context)];
        while let Some(state) = waiting.pop() {
            self.run(state, problem, &mut waiting)?;
        }
        Ok(())
    }

    pub fn report_empty(&mut self, context: &Solver) {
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
