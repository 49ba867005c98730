//! The lexicographically least non-negative integer point, by the dual simplex with Gomory's cuts
//! (Feautrier, "Parametric integer programming", 1988, here without parameters).
//!
//! The tableau has a row for each variable and then one for each constraint. A row gives its quantity as
//! `(constant + sum(coefficient * column)) / denominator`, where each column stands for a quantity that must
//! not be negative and is currently zero. Every column, read down the variables' rows, stays
//! lexicographically positive, so the current point is the least one of the cone that the columns span.

use std::cmp::Ordering;

use smallvec::smallvec;

use super::Row;
use super::number::{Number, Stop, combine, content, scale_down};
use crate::Budget;

pub(super) fn least_point<N: Number>(
    inequalities: Vec<Row<N>>,
    n_vars: usize,
    budget: &Budget,
) -> Result<Option<Vec<N>>, Stop> {
    let mut tableau = Tableau::new(inequalities, n_vars);
    while tableau.restore(budget)? {
        let values = (0..n_vars).map(|k| tableau.value(k));
        match values.clone().position(|(numerator, denominator)| numerator.gcd(denominator) != *denominator) {
            Some(fractional) => tableau.rows.push(cut(&tableau.rows[fractional])?),
            None => {
                return Ok(Some(
                    values.map(|(numerator, denominator)| N::div_floor(numerator, denominator)).collect(),
                ));
            }
        }
    }
    Ok(None)
}

/// A row that every integer point satisfies and the current fractional point does not. Its quantity is an
/// integer too, so later cuts may build on it.
fn cut<N: Number>(row: &[N]) -> Result<Row<N>, Stop> {
    let (denominator, numerator) = row.split_last().expect("a row ends in its denominator");
    let remainder = |number: &N| number.plus(&-denominator.clone(), &N::div_floor(number, denominator));
    let mut cut: Row<N> = numerator.iter().map(remainder).collect::<Result<_, _>>()?;
    cut[0] = cut[0].plus(&N::from(-1), denominator)?;
    cut.push(denominator.clone());
    Ok(cut)
}

pub(super) struct Tableau<N> {
    /// Each row ends in its positive denominator.
    rows: Vec<Row<N>>,
    n_vars: usize,
}

impl<N: Number> Tableau<N> {
    /// Starts at the origin.
    pub fn new(inequalities: Vec<Row<N>>, n_vars: usize) -> Self {
        let identity = (1..=n_vars).map(|column| {
            let mut row: Row<N> = smallvec![N::from(0); n_vars + 1];
            row[column] = N::from(1);
            row
        });
        let mut tableau = Self { rows: identity.chain(inequalities).collect(), n_vars };
        tableau.rows.iter_mut().for_each(|row| row.push(N::from(1)));
        tableau
    }

    /// The numerator and denominator of a variable's current value.
    pub fn value(&self, var: usize) -> (&N, &N) {
        (&self.rows[var][0], &self.rows[var][self.n_vars + 1])
    }

    /// Moves to the least rational point that satisfies every row. Returns false if there is none.
    pub fn restore(&mut self, budget: &Budget) -> Result<bool, Stop> {
        while let Some(row) = self.rows.iter().position(|row| row[0] < 0i64) {
            budget.spend(self.rows.len())?;
            let Some(column) = self.least_step(row)? else { return Ok(false) };
            self.pivot(row, column)?;
        }
        Ok(true)
    }

    /// The column that makes `row` zero with the lexicographically least change to the variables.
    fn least_step(&self, row: usize) -> Result<Option<usize>, Stop> {
        let row = &self.rows[row];
        let mut best = None;
        for column in (1..=self.n_vars).filter(|&column| row[column] > 0i64) {
            let mut order = Ordering::Less;
            if let Some(best) = best {
                for variable in &self.rows[..self.n_vars] {
                    order = N::dot(&variable[column], &row[best], &-row[column].clone(), &variable[best])?
                        .cmp(&N::from(0));
                    if order.is_ne() {
                        break;
                    }
                }
            }
            if order.is_lt() {
                best = Some(column);
            }
        }
        Ok(best)
    }

    /// Makes the quantity of `row` the one that `column` stands for.
    fn pivot(&mut self, row: usize, column: usize) -> Result<(), Stop> {
        // `size * old column = denominator * new column - the rest of the row`.
        let mut solved = super::number::negated(&self.rows[row]);
        let size = self.rows[row][column].clone();
        solved[column] = -std::mem::replace(&mut solved[self.n_vars + 1], N::from(0));
        for other in self.rows.iter_mut().filter(|other| !other[column].is_zero()) {
            let factor = std::mem::replace(&mut other[column], N::from(0));
            combine(other, &size, &solved, &factor)?;
            if !other[self.n_vars + 1].is_one() {
                let gcd = content(other);
                scale_down(other, &gcd);
            }
        }
        Ok(())
    }
}
