//! Finding an integer point.
//!
//! The rational point is nearly always whole, or becomes so after a few branches. Otherwise the search follows
//! Lenstra ("Integer programming with a fixed number of variables", 1983). The constraints whose values are
//! bounded decide alone whether there is a point, as the others leave a cone of full dimension. Weighted by
//! their widths they give a norm that fits the polytope, basis reduction in that norm finds a direction in
//! which it is thin, and each of the few lattice planes across that direction is searched in turn.

use itertools::Itertools;

use super::lattice::{kernel_split, reduce_basis};
use super::matrix::Matrix;
use super::simplex::{Side, Simplex};
use super::system::System;
use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Rational, Term, Var};

/// Plain branching gives up after this many nodes.
const MAX_BRANCHES: usize = 24;

pub(super) enum Found {
    /// The simplex's current point.
    Here,
    At(Vec<Int>),
}

impl Found {
    pub fn coordinates(self, simplex: &Simplex) -> Vec<Int> {
        match self {
            Self::At(point) => point,
            Self::Here => {
                let values =
                    (0..simplex.n_coordinates()).map(|index| simplex.value(simplex.coordinate(index)));
                values.map(|(numerator, denominator)| numerator.div_floor(&denominator)).collect()
            }
        }
    }
}

pub(super) fn find(simplex: &mut Simplex, budget: &Budget) -> Result<Option<Found>, OverBudget> {
    budget.spend(1)?;
    if let Some(found) = branch(simplex, &mut { MAX_BRANCHES }, budget)? {
        return Ok(found.then_some(Found::Here));
    }
    let rows = simplex.inequalities();
    let constraint = |row| Constraint::non_negative(linear(&rows.row(row)[1..]) + rows.get(row, 0));
    let part: Polyhedron = (0..rows.height()).map(constraint).collect();
    let point = search(&part, simplex.n_coordinates(), budget)?;
    Ok(point.map(Found::At))
}

/// Whether there is an integer point; `None` if the nodes ran out.
fn branch(simplex: &mut Simplex, nodes: &mut usize, budget: &Budget) -> Result<Option<bool>, OverBudget> {
    if !simplex.restore(budget)? {
        return Ok(Some(false));
    }
    let fractional = (0..simplex.n_coordinates()).rev().find_map(|index| {
        let (numerator, denominator) = simplex.value(simplex.coordinate(index));
        (!numerator.is_multiple_of(&denominator))
            .then(|| (simplex.coordinate(index), numerator.div_floor(&denominator)))
    });
    let Some((id, below)) = fractional else { return Ok(Some(true)) };
    let mut sides = [(Side::Lower, &below + &Int::ONE), (Side::Upper, below)];
    if simplex.bound(id, Side::Upper).is_some() && simplex.bound(id, Side::Lower).is_none() {
        sides.reverse();
    }
    for (side, limit) in sides {
        let Some(left) = nodes.checked_sub(1) else { return Ok(None) };
        *nodes = left;
        let mark = simplex.mark();
        simplex.tighten(id, side, limit);
        let found = branch(simplex, nodes, budget);
        simplex.undo(mark);
        if found != Ok(Some(false)) {
            return found;
        }
    }
    Ok(Some(false))
}

fn linear(coefficients: &[Int]) -> Aff {
    Aff::new(coefficients.iter().enumerate().map(|(index, c)| (Term::Var(Var::new(index)), c.clone())), 0)
}

/// A point of `part`, whose variables are `0..n_vars`, by the whole of [`find`].
fn sample(part: &Polyhedron, n_vars: usize, budget: &Budget) -> Result<Option<Vec<Int>>, OverBudget> {
    budget.spend(part.constraints().len())?;
    Ok(System::new(part.constraints().iter()).sample(budget)?.map(|values| {
        let mut point = vec![Int::ZERO; n_vars];
        values.into_iter().for_each(|(var, value)| point[var.index()] = value);
        point
    }))
}

/// Every call of [`sample`] in here has an equality, so the dimension falls.
fn search(part: &Polyhedron, n_vars: usize, budget: &Budget) -> Result<Option<Vec<Int>>, OverBudget> {
    if part.constraints().iter().any(Constraint::is_equality) {
        return sample(part, n_vars, budget);
    }
    let mut system = System::new(part.constraints().iter());
    if !system.simplex.restore(budget)? {
        return Ok(None);
    }
    let mut bounded = Vec::new();
    for constraint in part.constraints() {
        match range(&mut system, constraint.aff(), budget)? {
            Some((low, high)) if low > high => return Ok(None),
            Some((low, high)) if low == high => {
                return sample(&part.with([Constraint::equal(constraint.aff(), low)]), n_vars, budget);
            }
            Some((low, high)) => bounded.push((constraint.aff(), high - low)),
            None => {}
        }
    }
    if bounded.is_empty() {
        return centre_of_a_cube(part, n_vars, budget).map(Some);
    }
    let direction = thin_direction(&bounded, n_vars, budget)?;
    let (low, high) = range(&mut system, &direction, budget)?.expect("it combines bounded forms");
    // From the middle outwards, since the planes there hold the most.
    let (mut value, mut step) = ((&low + &high).div_floor(&2.into()), Int::ONE);
    while low <= value && value <= high {
        if let Some(point) = sample(&part.with([Constraint::equal(&direction, &value)]), n_vars, budget)? {
            return Ok(Some(point));
        }
        value = value + &step;
        step = -(&step + &step.signum().into());
    }
    Ok(None)
}

/// The integers between the rational extremes of `aff`, if it has both.
fn range(system: &mut System, aff: &Aff, budget: &Budget) -> Result<Option<(Int, Int)>, OverBudget> {
    let Some(negated) = system.rational_minimum(&-aff, budget)? else { return Ok(None) };
    Ok(system.rational_minimum(aff, budget)?.map(|least| (least.ceil(), -negated.ceil())))
}

/// A polyhedron that is unbounded along every constraint holds a unit cube, and so an integer point.
fn centre_of_a_cube(part: &Polyhedron, n_vars: usize, budget: &Budget) -> Result<Vec<Int>, OverBudget> {
    let shrunk = part.constraints().iter().map(|constraint| {
        let falling = constraint.aff().terms().iter().filter(|(_, c)| *c > 0);
        Constraint::le(falling.fold(Int::ZERO, |sum, (_, c)| sum + c), constraint.aff())
    });
    let mut system = System::new([].iter());
    (0..n_vars).for_each(|index| system.learn(&Var::new(index).into()));
    system.assume(&shrunk.collect_vec());
    let has_room = system.simplex.restore(budget)?;
    assert!(has_room, "a cone of full dimension holds any cube");
    Ok(Found::Here.coordinates(&system.simplex))
}

/// An integer combination of the bounded forms with few values, given the width of each.
fn thin_direction(bounded: &[(&Aff, Int)], n_vars: usize, budget: &Budget) -> Result<Aff, OverBudget> {
    let widest = bounded.iter().map(|(_, width)| width).max().expect("some form is bounded");
    // Row `k` is the image of the unit vector `k`.
    let mut images = Matrix::new(bounded.len(), n_vars);
    images.set_height(n_vars);
    for (column, (aff, width)) in bounded.iter().enumerate() {
        let weight = Rational::new(widest.clone() * 4, width.clone()).ceil();
        for (term, coefficient) in aff.terms() {
            images.set(term.last_var().index(), column, coefficient * &weight);
        }
    }
    let mut coordinates = kernel_split(&mut images, budget)?;
    reduce_basis(&mut images, &mut coordinates, budget)?;
    Ok(linear(&coordinates.row(images.height() - 1)))
}
