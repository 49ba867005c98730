//! The vertices of a parametric polyhedron, and the *chambers* of parameter values on which they stay the same
//! (Loechner and Wilde, "Parameterized polyhedra and their vertices", 1997).
//!
//! Constraint `k` is relaxed by `e^k` for a tiny `e`. That adds no integer point, but makes every vertex the
//! meeting of exactly as many constraints as there are unknowns. So cones need no triangulation, and chambers
//! come out half open and disjoint.

use itertools::Itertools;

use super::Weighted;
use crate::solve::matrix::Matrix;
use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Ratio, Region, Solver, Var};

pub(super) struct Vertex {
    /// The coefficients of the constraints that meet here.
    pub normals: Vec<Vec<Int>>,
    /// The value of each unknown.
    pub point: Vec<Ratio>,
    /// The parameter values for which this is a vertex.
    domain: Polyhedron,
}

pub(super) struct Chamber {
    pub domain: Polyhedron,
    /// Indices of vertices.
    pub vertices: Vec<usize>,
}

/// The inverse of a square matrix of full rank, as integers over a positive denominator.
pub(super) fn invert(rows: &[Vec<Int>]) -> (Vec<Vec<Int>>, Int) {
    let n = rows.len();
    let mut both = Matrix::from_rows(rows, 2 * n);
    (0..n).for_each(|row| both.set(row, n + row, Int::ONE));
    for column in 0..n {
        let pivot = (column..n).find(|&row| both.sign(row, column) != 0).expect("the matrix has full rank");
        both.swap_rows(column, pivot);
        if both.sign(column, column) < 0 {
            both.negate(column);
        }
        for row in (0..n).filter(|&row| row != column) {
            if both.sign(row, column) != 0 {
                both.combine(row, &both.get(column, column), column, &-both.get(row, column));
                both.reduce(row);
            }
        }
    }
    let common = (0..n).fold(Int::ONE, |common, row| common.lcm(&both.get(row, row)));
    let scaled = |row| {
        (n..2 * n).map(|column| both.get(row, column) * common.div_floor(&both.get(row, row))).collect()
    };
    ((0..n).map(scaled).collect(), common.clone())
}

pub(super) fn dot(a: &[Int], b: &[Int]) -> Int {
    a.iter().zip(b).fold(Int::ZERO, |sum, (a, b)| sum + a * b)
}

struct Search<'a> {
    /// Each constraint as `normal . unknowns + offset >= 0`.
    normals: Vec<Vec<Int>>,
    offsets: Vec<Aff>,
    n_unknowns: usize,
    context: Solver,
    vertices: Vec<Vertex>,
    budget: &'a Budget,
}

impl Search<'_> {
    /// Tries each way to extend `chosen` by later constraints. `reduced` has the normals modulo those chosen.
    fn extend(&mut self, chosen: &mut Vec<usize>, reduced: &Matrix) -> Result<(), OverBudget> {
        if chosen.len() == self.n_unknowns {
            return self.try_basis(chosen);
        }
        let first = chosen.last().map_or(0, |last| last + 1);
        for next in first..(self.normals.len() + chosen.len() + 1).saturating_sub(self.n_unknowns) {
            let Some((column, size)) = reduced.entries(next, 0).next() else { continue };
            self.budget.spend(self.normals.len())?;
            let mut rest = reduced.clone();
            for row in (next + 1..rest.height()).filter(|&row| reduced.sign(row, column) != 0) {
                rest.combine(row, &size, next, &-reduced.get(row, column));
                rest.reduce(row);
            }
            chosen.push(next);
            self.extend(chosen, &rest)?;
            chosen.pop();
        }
        Ok(())
    }

    fn try_basis(&mut self, basis: &[usize]) -> Result<(), OverBudget> {
        self.budget.spend(self.normals.len() * basis.len())?;
        let normals = basis.iter().map(|&row| self.normals[row].clone()).collect_vec();
        let (inverse, denominator) = invert(&normals);
        let combine = |shares: &[Int], start: Aff| {
            let used = shares.iter().zip(basis).filter(|(share, _)| !share.is_zero());
            used.fold(start, |sum, (share, &row)| sum.combine(&Int::ONE, &self.offsets[row], &-share))
        };
        let mut conditions = Vec::new();
        for other in (0..self.normals.len()).filter(|other| !basis.contains(other)) {
            let share = |column: usize| {
                self.normals[other]
                    .iter()
                    .zip(&inverse)
                    .fold(Int::ZERO, |sum, (a, row)| sum + a * &row[column])
            };
            let shares = (0..basis.len()).map(share).collect_vec();
            // Where the slack is zero, the relaxation of the earliest constraint that takes part decides.
            let earliest = basis.iter().zip(&shares).find(|&(&row, share)| row < other && !share.is_zero());
            let is_strict = earliest.is_some_and(|(_, share)| *share > 0);
            let condition =
                Constraint::le(i64::from(is_strict), combine(&shares, &self.offsets[other] * &denominator));
            if condition.as_bool() == Some(false) || self.context.polyhedron().plainly_excludes(&condition) {
                return Ok(());
            }
            conditions.push(condition);
        }
        let domain = self.context.gist(&Polyhedron::new(conditions), self.budget)?;
        if !domain.is_plainly_empty() {
            let point =
                inverse.iter().map(|row| Ratio::new(combine(row, Aff::ZERO), denominator.clone())).collect();
            self.vertices.push(Vertex { normals, point, domain });
        }
        Ok(())
    }
}

/// The vertices, and chambers that cover all parameter values with a point. The polyhedron has no line.
pub(super) fn decompose(
    problem: &Weighted,
    budget: &Budget,
) -> Result<(Vec<Vertex>, Vec<Chamber>), OverBudget> {
    let is_unknown = |var: Var| problem.is_unknown(var);
    let rows = problem.part.inequalities().filter(|c| c.aff().mentions(is_unknown)).collect_vec();
    let context = problem.part.shadow(is_unknown, budget)?.without_redundancy(budget)?;
    let mut search = Search {
        normals: rows
            .iter()
            .map(|c| problem.unknowns.iter().map(|&var| c.aff().coefficient(var)).collect())
            .collect(),
        offsets: rows.iter().map(|c| c.aff() - problem.linear_part(c.aff())).collect(),
        n_unknowns: problem.unknowns.len(),
        context: Solver::new(&context),
        vertices: Vec::new(),
        budget,
    };
    search.extend(&mut Vec::new(), &Matrix::from_rows(&search.normals, search.n_unknowns))?;
    let (vertices, mut chambers, mut waiting) =
        (search.vertices, Vec::<Chamber>::new(), vec![(context.clone(), 0)]);
    // A waiting polyhedron comes with the number of chambers that were already taken out of it.
    while let Some((part, n_removed)) = waiting.pop() {
        let Some(values) = Solver::new(&part).sample(budget)? else { continue };
        let point =
            |var| values.iter().find(|value| value.0 == var).map_or(Int::ZERO, |value| value.1.clone());
        let known = chambers[n_removed..].iter().position(|chamber| chamber.domain.contains(&point));
        let index = match known {
            Some(offset) => n_removed + offset,
            None => {
                let active = (0..vertices.len())
                    .filter(|&index| vertices[index].domain.contains(&point))
                    .collect_vec();
                let all = active.iter().flat_map(|&index| vertices[index].domain.constraints()).cloned();
                chambers.push(Chamber {
                    domain: context.with(all).without_redundancy(budget)?,
                    vertices: active,
                });
                chambers.len() - 1
            }
        };
        let rest = Region::from(part).subtract(&chambers[index].domain.clone().into(), budget)?;
        waiting.extend(
            rest.into_parts().into_iter().map(|part| (part, n_removed + usize::from(index == n_removed))),
        );
    }
    Ok((vertices, chambers))
}
