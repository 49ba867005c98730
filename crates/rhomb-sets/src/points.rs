//! Sampling, enumerating and optimising over the points of a region.

use itertools::Itertools;

use crate::{Aff, Bounds, Budget, Error, Int, Optimum, OverBudget, Polyhedron, Region, Solver, Var};

impl Region {
    /// The values of the variables `0..n_vars`, which include all ours, at some point.
    pub fn sample(&self, n_vars: usize, budget: &Budget) -> Result<Option<Vec<Int>>, OverBudget> {
        for part in self.parts() {
            if let Some(values) = Solver::new(part).sample(budget)? {
                let mut point = vec![Int::ZERO; n_vars];
                values.into_iter().for_each(|(var, value)| point[var.index()] = value);
                return Ok(Some(point));
            }
        }
        Ok(None)
    }

    /// The least value of `aff`.
    pub fn minimum(&self, aff: &Aff, budget: &Budget) -> Result<Optimum, OverBudget> {
        self.parts()
            .iter()
            .try_fold(Optimum::Empty, |least, part| Ok(least.least(Solver::new(part).minimum(aff, budget)?)))
    }

    /// All points over the variables `0..n_vars`, which include all ours, in lexicographic order.
    pub fn points(&self, n_vars: usize, budget: &Budget) -> Result<Vec<Vec<Int>>, Error> {
        let mut points = Vec::new();
        for part in self.parts() {
            if part.is_empty(budget)? {
                continue;
            }
            // On the lattice of the equalities no step is wasted on a stride.
            let goals = (0..n_vars).map(|index| (Var::new(index), false)).collect_vec();
            let problem = crate::pip::Problem::new(part, &goals, budget)?;
            let (mut rest, mut levels) = (Polyhedron::new(problem.inequalities), Vec::new());
            for &var in problem.unknowns.iter().rev() {
                let bounds = rest.stated_bounds(var);
                if bounds.lower.is_empty() || bounds.upper.is_empty() {
                    return Err(Error::Unbounded);
                }
                levels.push((var, bounds));
                rest = rest.shadow(|other| other == var, budget)?;
            }
            levels.reverse();
            scan(&levels, &mut Vec::new(), budget, &mut |value| {
                points.push(problem.values.iter().map(|aff| aff.evaluate(&value)).collect());
            })?;
        }
        points.sort_unstable();
        points.dedup();
        Ok(points)
    }
}

type Point<'a> = &'a dyn Fn(Var) -> Int;

/// Visits each way to extend `values` within the bounds of the remaining levels.
fn scan(
    levels: &[(Var, Bounds)],
    values: &mut Vec<Int>,
    budget: &Budget,
    visit: &mut dyn FnMut(Point),
) -> Result<(), OverBudget> {
    let point = |var| values[levels.partition_point(|level| level.0 < var)].clone();
    // A point costs memory as well as time.
    budget.spend(64)?;
    let Some((_, bounds)) = levels.get(values.len()) else {
        visit(&point);
        return Ok(());
    };
    let mut value = bounds.lower.iter().map(|bound| bound.evaluate(&point)).max().unwrap_or_default();
    let last = bounds.upper.iter().map(|bound| bound.evaluate(&point)).min().unwrap_or_default();
    while value <= last {
        values.push(value.clone());
        scan(levels, values, budget, visit)?;
        values.pop();
        value = value + 1;
    }
    Ok(())
}
