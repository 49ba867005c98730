//! Bounds on a quasi-polynomial over a parametric polyhedron (Clauss, Fernández, Garbervetsky and Verdoolaege,
//! "Symbolic polynomial maximization over convex sets", 2009).
//!
//! A point is a convex combination of vertices plus a positive one of rays. Written as a homogeneous polynomial
//! in the shares, the value is a weighted mean of the *Bernstein coefficients* that involve vertices only, plus
//! positive multiples of the others. If those others are never positive, the greatest of the first is a bound.

use itertools::Itertools;

use super::chambers::decompose;
use super::{Extremum, Fold, Pieces, Polynomial, Weighted};
use crate::{
    Aff, Budget, Constraint, Generator, OverBudget, Polyhedron, Ratio, Rational, Solver, Term, Value, Var,
};

/// The variables for shares start here, after any that a space can have.
const SHARES: u32 = 1 << 30;

/// A vertex, or with `is_ray` a direction: the value of each variable.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Corner {
    is_ray: bool,
    values: Vec<Ratio>,
}

fn corners(generators: &[Generator], vars: &[Var]) -> Vec<Corner> {
    let corner = |vector: &Aff| {
        let is_ray = vector.constant().is_zero();
        let weight = if is_ray { 1.into() } else { vector.constant().clone() };
        Corner {
            is_ray,
            values: vars
                .iter()
                .map(|&var| Ratio::new(vector.coefficient(var).into(), weight.clone()))
                .collect(),
        }
    };
    generators
        .iter()
        .flat_map(|g| [corner(&g.vector)].into_iter().chain(g.is_line.then(|| corner(&-&g.vector))))
        .collect()
}

/// The Bernstein coefficients of `value` in `vars` that are not zero, each with the indices of its corners.
fn coefficients(
    value: &Polynomial,
    vars: &[Var],
    corners: &[Corner],
    budget: &Budget,
) -> Result<Vec<(Vec<usize>, Polynomial)>, OverBudget> {
    let position = |term: &Term| vars.iter().position(|&var| term.as_var() == Some(var));
    let degree = value.degree(|term| position(term).is_some());
    let n_terms = (0..degree).fold(1usize, |count, k| count.saturating_mul(corners.len() + k) / (k + 1));
    budget.spend(n_terms.saturating_mul(16 * value.size()))?;
    let share = |index: usize| Polynomial::from(&Aff::from(Var(SHARES + index as u32)));
    let mix = |factor: &dyn Fn(&Corner) -> Ratio| {
        Polynomial::total(
            &corners
                .iter()
                .enumerate()
                .map(|(k, corner)| &share(k) * &Polynomial::from(&factor(corner)))
                .collect_vec(),
        )
    };
    let (one, points) = (
        mix(&|corner| i64::from(!corner.is_ray).into()),
        (0..vars.len()).map(|k| mix(&|corner| corner.values[k].clone())).collect_vec(),
    );
    let homogeneous = value.split(|term| position(term).is_some()).into_iter().map(|(monomial, rest)| {
        let factors = monomial.iter().filter_map(position).map(|k| &points[k]).pad_using(degree, |_| &one);
        factors.fold(rest, |product, factor| &product * factor)
    });
    let expanded = Polynomial::total(&homogeneous.collect_vec()).split(|term| term.last_var().0 >= SHARES);
    let coefficient = |(shares, sum): (super::polynomial::Monomial, Polynomial)| {
        let indices = shares.iter().map(|term| (term.last_var().0 - SHARES) as usize).collect_vec();
        let repeats = |k: usize| indices[..=k].iter().filter(|&&index| index == indices[k]).count() as i64;
        let multinomial = (0..indices.len())
            .fold(Rational::ONE, |factor, k| &factor * &Rational::new(repeats(k), k as i64 + 1));
        (indices, sum.scale(&multinomial))
    };
    let mut found = expanded.into_iter().map(coefficient).collect_vec();
    // Coefficients of vertices that are zero count too.
    let vertices = (0..corners.len()).filter(|&index| !corners[index].is_ray);
    let n_found = found.len();
    for indices in vertices.combinations_with_replacement(degree) {
        if found[..n_found].binary_search_by(|known| known.0.cmp(&indices)).is_err() {
            found.push((indices, Polynomial::ZERO));
        }
    }
    Ok(found)
}

/// Proves polynomials non-negative on a polyhedron, where it can.
pub(super) struct SignTest {
    domain: Solver,
    /// For each list of variables that was asked about, the corners of the shadow on them.
    corners: Vec<(Vec<Var>, Vec<Corner>)>,
}

impl SignTest {
    pub fn new(domain: &Polyhedron) -> Self {
        Self { domain: Solver::new(domain), corners: Vec::new() }
    }

    fn is_non_negative(&mut self, value: &Polynomial, budget: &Budget) -> Result<bool, OverBudget> {
        if let Some(sign) = value.infinite_sign() {
            return Ok(sign > 0);
        }
        if let Some(ratio) = value.as_ratio() {
            return self.domain.implies(&Constraint::non_negative(ratio.into_numerator()), budget);
        }
        let Some(vars) = value.atoms().iter().map(Term::as_var).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        let index = self.corners.iter().position(|known| known.0 == vars).unwrap_or(self.corners.len());
        if index == self.corners.len() {
            let shadow = self.domain.polyhedron().shadow(|var| !vars.contains(&var), budget)?;
            self.corners.push((vars.clone(), corners(&shadow.generators(&vars, budget)?, &vars)));
        }
        let all = coefficients(value, &vars, &self.corners[index].1, budget)?;
        Ok(all.iter().all(|(_, coefficient)| coefficient.as_constant().is_some_and(|c| c >= Rational::ZERO)))
    }

    /// The candidates that no other is known to reach everywhere. Of equal ones the first stays.
    pub fn greatest(
        &mut self,
        candidates: Vec<Polynomial>,
        budget: &Budget,
    ) -> Result<Vec<Polynomial>, OverBudget> {
        let mut kept: Vec<Polynomial> = Vec::new();
        'candidates: for candidate in candidates {
            for old in &kept {
                if *old == candidate || self.is_non_negative(&(old - &candidate), budget)? {
                    continue 'candidates;
                }
            }
            for old in std::mem::take(&mut kept) {
                if !self.is_non_negative(&(&candidate - &old), budget)? {
                    kept.push(old);
                }
            }
            kept.push(candidate);
        }
        Ok(kept)
    }
}

/// Appends bounds on `value` over the values of `vars` in `part`. Returns whether they are known to be reached.
pub(crate) fn bound(
    part: &Polyhedron,
    value: &Polynomial,
    extremum: Extremum,
    vars: &[Var],
    pieces: &mut Pieces<Fold>,
    budget: &Budget,
) -> Result<bool, OverBudget> {
    let (mut waiting, mut is_tight) =
        (vec![Weighted::new(&part.simplify(budget)?, &extremum.orient(value), vars, budget)?], true);
    while let Some(problem) = waiting.pop() {
        if problem.part.is_empty(budget)? {
            continue;
        }
        let (unknowns, generators) =
            (&problem.unknowns, problem.recession_cone().generators(&problem.unknowns, budget)?);
        if let Some(line) = generators.iter().find(|generator| generator.is_line) {
            // Each half has a line less.
            let half = |side| Weighted {
                part: problem.part.with([side]),
                weight: problem.weight.clone(),
                unknowns: unknowns.clone(),
            };
            waiting.extend([half(Constraint::le(0, &line.vector)), half(Constraint::le(&line.vector, 0))]);
            continue;
        }
        let rays = corners(&generators, unknowns).into_iter().filter(|corner| corner.is_ray).collect_vec();
        let (vertices, chambers) = decompose(&problem, budget)?;
        for chamber in chambers {
            let own = chamber
                .vertices
                .iter()
                .map(|&index| Corner { is_ray: false, values: vertices[index].point.clone() });
            let corners = own.sorted().dedup().chain(rays.iter().cloned()).collect_vec();
            let (bounds, is_reached) = chamber_bound(&problem, &chamber.domain, &corners, budget)?;
            is_tight &= is_reached;
            pieces.push((
                chamber.domain,
                Fold::new(extremum, bounds.iter().map(|bound| extremum.orient(bound))),
            ));
        }
    }
    Ok(is_tight)
}

fn chamber_bound(
    problem: &Weighted,
    domain: &Polyhedron,
    corners: &[Corner],
    budget: &Budget,
) -> Result<(Vec<Polynomial>, bool), OverBudget> {
    if problem.weight.infinite_sign().is_some() {
        return Ok((vec![problem.weight.clone()], false));
    }
    let definitions =
        domain.with_solved_equalities().constraints().iter().filter_map(Constraint::definition).collect_vec();
    let solved = |value: &Polynomial| {
        value.substitute(&|var| definitions.iter().find(|d| d.0 == var).map(|d| d.1.clone()))
    };
    let (mut test, mut reached, mut others) = (SignTest::new(domain), Vec::new(), Vec::new());
    for (indices, coefficient) in coefficients(&problem.weight, &problem.unknowns, corners, budget)? {
        let is_whole =
            |corner: &Corner| !corner.is_ray && corner.values.iter().all(|value| *value.denominator() == 1);
        if indices.iter().any(|&index| corners[index].is_ray) {
            if !test.is_non_negative(&-&coefficient, budget)? {
                return Ok((vec![Polynomial::infinity(1)], false));
            }
        } else if indices.iter().all_equal()
            && indices.first().map_or(corners.iter().any(is_whole), |&index| is_whole(&corners[index]))
        {
            reached.push(solved(&coefficient));
        } else {
            others.push(solved(&coefficient));
        }
    }
    let bounds =
        test.greatest(reached.iter().cloned().chain(others.into_iter().sorted().dedup()).collect(), budget)?;
    let is_reached = bounds.iter().all(|bound| reached.contains(bound));
    Ok((bounds, is_reached))
}
