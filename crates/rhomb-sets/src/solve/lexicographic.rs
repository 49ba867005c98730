//! The lexicographically least non-negative integer point, by the dual simplex with Gomory's cuts
//! (Feautrier, "Parametric integer programming", 1988).
//!
//! The tableau has a row for each variable and then one for each constraint. A row gives its quantity as
//! `(constant + sum(coefficient * column)) / denominator`, where each column stands for a quantity that must
//! not be negative and is currently zero. Every column, read down the variables' rows, stays
//! lexicographically positive, so the current point is the least one of the cone that the columns span.
//! Cells after those columns belong to parameters, and are part of the constant.

use std::cmp::Ordering;

use super::matrix::Matrix;
use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron};

pub(crate) const DENOMINATOR: usize = 0;
pub(crate) const CONSTANT: usize = 1;
pub(crate) const FIRST: usize = 2;

#[derive(Clone)]
pub(crate) struct Tableau {
    pub rows: Matrix,
    pub n_vars: usize,
}

impl Tableau {
    /// Starts at the origin.
    pub fn new(n_vars: usize, n_params: usize, n_constraints: usize) -> Self {
        let mut rows = Matrix::new(FIRST + n_vars + n_params, n_vars + n_constraints);
        for var in 0..n_vars {
            rows.push_row();
            rows.set(var, DENOMINATOR, Int::ONE);
            rows.set(var, FIRST + var, Int::ONE);
        }
        Self { rows, n_vars }
    }

    /// Appends a row for `constant + sum(coefficient * variable)`, and returns its index.
    pub fn push(&mut self, terms: impl Iterator<Item = (usize, Int)>, constant: Int) -> usize {
        let row = self.rows.push_row();
        self.rows.set(row, CONSTANT, constant);
        let mut denominator = Int::ONE;
        for (var, coefficient) in terms {
            let theirs = self.rows.get(var, DENOMINATOR);
            let common = denominator.lcm(&theirs);
            self.rows.combine(
                row,
                &common.div_floor(&denominator),
                var,
                &(coefficient * common.div_floor(&theirs)),
            );
            denominator = common;
        }
        self.rows.set(row, DENOMINATOR, denominator);
        self.rows.reduce(row);
        row
    }

    /// Raises a negative row to zero with the least change to the variables. Returns false if nothing raises it.
    pub fn raise(
        &mut self,
        row: usize,
        changed: impl FnMut(usize),
        budget: &Budget,
    ) -> Result<bool, OverBudget> {
        budget.spend(self.rows.height())?;
        let rows = &self.rows;
        let compare = |&a: &usize, &b: &usize| {
            let (rate_a, rate_b) = (rows.get(row, a), rows.get(row, b));
            let mut moved = (0..self.n_vars).filter(|&var| rows.sign(var, a) != 0 || rows.sign(var, b) != 0);
            let order = |var| (rows.get(var, a) * &rate_b).cmp(&(rows.get(var, b) * &rate_a));
            moved.find_map(|var| Some(order(var)).filter(|order| order.is_ne())).unwrap_or(Ordering::Equal)
        };
        let rising = (FIRST..FIRST + self.n_vars).filter(|&column| rows.sign(row, column) > 0);
        let Some(column) = rising.min_by(compare) else { return Ok(false) };
        self.rows.pivot(row, column, changed);
        for other in 0..self.rows.width() {
            self.rows.set(row, other, Int::from(i64::from(other == DENOMINATOR || other == column)));
        }
        Ok(true)
    }

    /// Appends the part of Gomory's cut for a variable that does not depend on its constant: the remainders
    /// of its coefficients. The caller subtracts the remainder of the negated constant.
    pub fn push_cut(&mut self, var: usize) -> usize {
        let (cut, denominator) = (self.rows.push_row(), self.rows.get(var, DENOMINATOR));
        for column in FIRST..FIRST + self.n_vars {
            self.rows.set(cut, column, self.rows.get(var, column).modulo(&denominator));
        }
        self.rows.set(cut, DENOMINATOR, denominator);
        cut
    }
}

/// An integer program over the natural numbers, whose objective is the lexicographic order of its variables.
/// Constraints can be added after it was solved, and a clone goes on from the same point.
///
/// ```
/// use rhomb_sets::{Aff, Budget, Constraint, NaturalProgram, Var};
///
/// let mut program = NaturalProgram::new(2);
/// program.require(&Constraint::equal(Aff::from(Var(0)) * 3 + Aff::from(Var(1)) * 5, 19));
/// assert_eq!(program.solve(&Budget::unlimited())?, Some(vec![3.into(), 2.into()]));
/// # Ok::<(), rhomb_sets::OverBudget>(())
/// ```
#[derive(Clone)]
pub struct NaturalProgram(Tableau);

impl NaturalProgram {
    pub fn new(n_vars: usize) -> Self {
        Self(Tableau::new(n_vars, 0, 16))
    }

    /// Adds a constraint on the variables `0..n_vars`, without floors.
    pub fn require(&mut self, constraint: &Constraint) {
        self.require_non_negative(constraint.aff());
        if constraint.is_equality() {
            self.require_non_negative(&-constraint.aff());
        }
    }

    /// Adds `aff >= 0`, on the variables `0..n_vars` and without floors.
    pub fn require_non_negative(&mut self, aff: &Aff) {
        assert!(!aff.has_floors() && aff.last_var().is_none_or(|var| var.index() < self.0.n_vars));
        let terms = aff.terms().iter().map(|(term, c)| (term.last_var().index(), c.clone()));
        self.0.push(terms, aff.constant().clone());
    }

    /// Moves to the least rational point. Returns false if there is none.
    fn relax(&mut self, budget: &Budget) -> Result<bool, OverBudget> {
        let tableau = &mut self.0;
        while let Some(row) = (0..tableau.rows.height()).find(|&row| tableau.rows.sign(row, CONSTANT) < 0) {
            if !tableau.raise(row, |_| {}, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The least rational point, as numerators over one denominator.
    pub fn solve_rational(&mut self, budget: &Budget) -> Result<Option<(Vec<Int>, Int)>, OverBudget> {
        Ok(self.relax(budget)?.then(|| {
            let (rows, vars) = (&self.0.rows, 0..self.0.n_vars);
            let own = |var| {
                rows.get(var, DENOMINATOR)
                    .div_floor(&rows.get(var, DENOMINATOR).gcd(&rows.get(var, CONSTANT)))
            };
            let common = vars.clone().fold(Int::ONE, |common, var| common.lcm(&own(var)));
            let numerator = |var| (rows.get(var, CONSTANT) * &common).div_floor(&rows.get(var, DENOMINATOR));
            (vars.map(numerator).collect(), common.clone())
        }))
    }

    /// The least integer point.
    pub fn solve(&mut self, budget: &Budget) -> Result<Option<Vec<Int>>, OverBudget> {
        while self.relax(budget)? {
            let rows = &self.0.rows;
            let missing = |var| (-rows.get(var, CONSTANT)).modulo(&rows.get(var, DENOMINATOR));
            let Some(var) = (0..self.0.n_vars).find(|&var| !missing(var).is_zero()) else {
                let value = |var| rows.get(var, CONSTANT).div_floor(&rows.get(var, DENOMINATOR));
                return Ok(Some((0..self.0.n_vars).map(value).collect()));
            };
            let missing = missing(var);
            let cut = self.0.push_cut(var);
            self.0.rows.set(cut, CONSTANT, -missing);
        }
        Ok(None)
    }
}

impl Polyhedron {
    /// The lexicographically least point with variables `0..n_vars` that are all non-negative. The
    /// constraints may have no other variables, and no floors.
    pub fn least_natural_point(
        &self,
        n_vars: usize,
        budget: &Budget,
    ) -> Result<Option<Vec<Int>>, OverBudget> {
        let mut program = NaturalProgram::new(n_vars);
        self.constraints().iter().for_each(|constraint| program.require(constraint));
        program.solve(budget)
    }
}
