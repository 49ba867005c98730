//! Single polyhedra that contain a region.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::solve::cone::dual;
use crate::{Aff, Budget, Constraint, Generator, Optimum, OverBudget, Polyhedron, Region, Solver, Term, Var};

fn constraints(rows: Vec<Generator>) -> Polyhedron {
    let constraint = |row: Generator| {
        if row.is_line { Constraint::zero(row.vector) } else { Constraint::non_negative(row.vector) }
    };
    rows.into_iter().map(constraint).collect()
}

impl Region {
    pub fn vars(&self) -> BTreeSet<Var> {
        self.parts().iter().flat_map(Polyhedron::vars).collect()
    }

    /// The affine equalities that hold at all integer points, and the stated congruences that do. The equalities
    /// through the points found so far are tested one by one, and each that fails yields another point.
    pub fn affine_hull(&self, budget: &Budget) -> Result<Polyhedron, OverBudget> {
        let (vars, mut points, mut hull) =
            (self.vars().into_iter().collect_vec(), Vec::new(), Polyhedron::empty());
        let mut congruences = self.parts().iter().flat_map(Polyhedron::constraints).cloned().collect_vec();
        congruences.retain(|constraint| constraint.as_congruence().is_some());
        for part in self.parts() {
            let mut solver = Solver::new(part);
            'points: loop {
                for outside in hull.constraints().iter().flat_map(Constraint::negations).collect_vec() {
                    if solver.excludes(std::slice::from_ref(&outside), budget)? {
                        continue;
                    }
                    let point = solver.with(&[outside]).sample(budget)?.expect("the side is not excluded");
                    let vector = Aff::new(point.into_iter().map(|(var, value)| (Term::Var(var), value)), 1);
                    points.push(Generator { vector, is_line: true });
                    hull = constraints(dual(&points, &vars, budget)?);
                    continue 'points;
                }
                break;
            }
            let holds: Vec<bool> =
                congruences.iter().map(|congruence| solver.implies(congruence, budget)).try_collect()?;
            congruences =
                congruences.into_iter().zip(holds).filter_map(|(c, holds)| holds.then_some(c)).collect();
        }
        hull.with(congruences).with_solved_equalities().without_redundancy(budget)
    }

    /// The tightest translate of each direction that holds on all parts.
    fn translates(
        &self,
        directions: impl Iterator<Item = Aff>,
        budget: &Budget,
    ) -> Result<Polyhedron, OverBudget> {
        let (mut solvers, mut found) = (self.parts().iter().map(Solver::new).collect_vec(), Vec::new());
        for direction in directions.map(|aff| aff.without_constant()).sorted().dedup() {
            let mut least = Optimum::Empty;
            for solver in &mut solvers {
                if least != Optimum::Unbounded {
                    least = least.least(solver.minimum(&direction, budget)?);
                }
            }
            match least {
                Optimum::Value(least) => found.push(Constraint::le(least, direction)),
                Optimum::Empty => return Ok(Polyhedron::empty()),
                Optimum::Unbounded => {}
            }
        }
        Ok(Polyhedron::new(found))
    }

    /// The affine hull, cut by translates of the parts' constraints.
    pub fn simple_hull(&self, budget: &Budget) -> Result<Polyhedron, OverBudget> {
        if let [only] = self.parts() {
            return only.without_redundancy(budget);
        }
        let directions = self.parts().iter().flat_map(Polyhedron::inequalities).map(|c| c.aff().clone());
        self.translates(directions, budget)?.intersect(&self.affine_hull(budget)?).simplify(budget)
    }

    /// The closed convex hull of the parts, taken as rational polyhedra without their floors.
    pub fn convex_hull(&self, budget: &Budget) -> Result<Polyhedron, OverBudget> {
        let (vars, mut generators) = (self.vars().into_iter().collect_vec(), Vec::new());
        for part in self.simplify(budget)?.parts() {
            generators.extend(part.relax_floors(|_| true, false, budget)?.generators(&vars, budget)?);
        }
        if generators.is_empty() {
            return Ok(Polyhedron::empty());
        }
        generators.sort();
        generators.dedup();
        constraints(dual(&generators, &vars, budget)?).simplify(budget)
    }

    /// Bounds on each of `vars` in terms of the variables that are not among them.
    pub fn box_hull(&self, vars: &[Var], budget: &Budget) -> Result<Polyhedron, OverBudget> {
        let mut directions = Vec::new();
        for &var in vars {
            directions.extend([Aff::from(var), -Aff::from(var)]);
            for part in self.parts() {
                let shadow = part.shadow(|other| other != var && vars.contains(&other), budget)?;
                directions.extend(
                    shadow
                        .inequalities()
                        .filter(|c| c.uses(var) && !c.aff().has_floors())
                        .map(|c| c.aff().clone()),
                );
            }
        }
        if self.is_empty(budget)? {
            return Ok(Polyhedron::empty());
        }
        self.translates(directions.into_iter(), budget)?.without_redundancy(budget)
    }
}
