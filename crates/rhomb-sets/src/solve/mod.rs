//! The dense algorithms: emptiness, optima, least points and generators.
//!
//! Most questions never get that far, as `glance` answers them.

pub(crate) mod cone;
mod glance;
pub(crate) mod lattice;
pub(crate) mod lexicographic;
pub(crate) mod matrix;
mod search;
mod simplex;
mod solver;
mod system;

pub use self::solver::{Optimum, Solver};
use self::system::System;
use crate::constraint::Signs;
use crate::{Budget, Constraint, OverBudget};

/// Whether no integer point satisfies both the constraints of a polyhedron and `more`.
pub(crate) fn is_empty(
    normal: &[Constraint],
    more: &[Constraint],
    budget: &Budget,
) -> Result<bool, OverBudget> {
    budget.spend(1)?;
    let mut left: glance::Few = normal.iter().chain(more).collect();
    glance::drop_one_sided(&mut left, Signs::default());
    if !more.is_empty() {
        left.sort_by_key(|constraint| constraint.aff().terms().last().map(|(term, _)| term));
    }
    if glance::finds_point(&left) {
        return Ok(false);
    }
    budget.spend(left.len())?;
    Ok(!System::new(left.iter().copied()).has_point(budget)?)
}
