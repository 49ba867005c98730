//! Sums of a quasi-polynomial over the points of a parametric polyhedron.
//!
//! One unknown is summed at a time (Pugh, "Counting solutions to Presburger formulas", 1994). For each choice
//! of its greatest lower bound `l` and least upper bound `u`, the sum is `F(u + 1) - F(l)`, where `F` is the
//! antidifference of the weight. That needs bounds in which no other unknown is divided. Where there are none, a
//! plain count turns to Barvinok's algorithm, and a weighted sum splits the other unknowns by their remainders.

use itertools::{Itertools, iproduct};

use super::{Pieces, Polynomial, Weighted, barvinok};
use crate::{
    Aff, Bounds, Budget, Constraint, Int, OverBudget, Polyhedron, Rational, Solver, Term, Value, Var,
};

/// Disjoint pieces over the parameters with the sum of `weight` over the values of `vars` in `part`.
pub(crate) fn sum(
    part: &Polyhedron,
    weight: &Polynomial,
    vars: &[Var],
    budget: &Budget,
) -> Result<Pieces<Polynomial>, OverBudget> {
    let start = Weighted::new(&part.simplify(budget)?, weight, vars, budget)?;
    let mut cone = Solver::from(start.recession_cone());
    if !cone.implies_all(&start.unknowns.iter().map(|&var| Constraint::equal(var, 0)).collect(), budget)? {
        let value = &Polynomial::infinity(1) * &start.weight;
        let domain = part.project(|var| vars.contains(&var), budget)?.disjoint(budget)?;
        return Ok(domain.into_parts().into_iter().map(|part| (part, value.clone())).collect());
    }
    let factors = start.factors();
    let mut product = vec![(Polyhedron::universe(), Polynomial::from(Rational::ONE))];
    for factor in factors {
        let own = bounded_sum(factor, budget)?;
        for ((a, x), (b, y)) in iproduct!(&std::mem::take(&mut product), &own) {
            let both = a.intersect(b);
            budget.spend(x.size() * y.size())?;
            product.extend((!both.is_empty(budget)?).then(|| (both, x * y)));
        }
    }
    Ok(product)
}

fn bounded_sum(start: Weighted, budget: &Budget) -> Result<Pieces<Polynomial>, OverBudget> {
    let (mut waiting, mut done) = (vec![start], Vec::new());
    while let Some(mut next) = waiting.pop() {
        next.part = next.part.without_redundancy(budget)?;
        while let Some(var) = next.idle_unknown() {
            next.part = next.part.filter(|constraint| !constraint.uses(var));
            next.unknowns.retain(|&other| other != var);
        }
        if next.part.is_plainly_empty() || next.weight.is_zero() {
            continue;
        }
        if next
            .part
            .constraints()
            .iter()
            .any(|c| c.is_equality() && c.aff().mentions(|var| next.is_unknown(var)))
        {
            waiting.push(Weighted::new(&next.part, &next.weight, &next.unknowns, budget)?);
            continue;
        }
        let choices =
            next.unknowns.iter().rev().map(|&var| (next.residues(var), var, next.part.stated_bounds(var)));
        let cost = |(residues, _, bounds): &(Vec<(Var, Int)>, Var, Bounds)| {
            (
                residues.iter().fold(Int::ONE, |product, (_, m)| product * m),
                bounds.lower.len() * bounds.upper.len(),
            )
        };
        match choices.min_by_key(cost) {
            None => done.push((next.part, next.weight)),
            Some((residues, var, bounds)) if residues.is_empty() => {
                next.sum_over(var, &bounds, &mut waiting, budget)?
            }
            Some(_) if next.weight.degree(|term| next.is_unknown(term.last_var())) == 0 => {
                let counts = barvinok::count(&next, budget)?;
                done.extend(counts.into_iter().map(|(chamber, count)| (chamber, &count * &next.weight)));
            }
            Some((residues, ..)) => next.split(residues[0].0, &residues[0].1, &mut waiting, budget)?,
        }
    }
    super::disjoint(done, budget)
}

impl Weighted {
    /// Problems over unknowns that no constraint connects, whose sums multiply to ours. Unknowns that just have
    /// one range of their own stay with the first, which also gets the weight and its unknowns.
    fn factors(self) -> Vec<Self> {
        let (mut rest, mut factors) = (self, Vec::new());
        for var in rest.unknowns.clone() {
            let (mut own, mut n_constraints) = (vec![var], 0);
            let mut part = rest.part.filter(|c| c.uses(var));
            while part.constraints().len() > n_constraints {
                own = part.vars().into_iter().filter(|&var| rest.is_unknown(var)).collect();
                (n_constraints, part) =
                    (part.constraints().len(), rest.part.filter(|c| own.iter().any(|&var| c.uses(var))));
            }
            let is_weighted = rest.weight.degree(|term| own.contains(&term.last_var())) > 0;
            if n_constraints > 2 * own.len() && own.len() < rest.unknowns.len() && !is_weighted {
                rest.part = rest.part.filter(|c| !part.constraints().contains(c));
                rest.unknowns.retain(|var| !own.contains(var));
                factors.push(Self { part, weight: Rational::ONE.into(), unknowns: own });
            }
        }
        factors.insert(0, rest);
        factors
    }

    /// An unknown that is just a floor of the others, and so has one value wherever they have.
    fn idle_unknown(&self) -> Option<Var> {
        self.unknowns.iter().copied().find(|&var| {
            let Some((lower, upper)) = self.part.constraints().iter().filter(|c| c.uses(var)).collect_tuple()
            else {
                return false;
            };
            let width = lower.aff().constant() + upper.aff().constant() + 1;
            lower.is_parallel(upper)
                && width == lower.aff().coefficient(var).abs()
                && self.weight.degree(|term| term.last_var() == var) == 0
        })
    }

    /// The other unknowns that the bounds of `var` divide, each with the modulus that would make that exact.
    fn residues(&self, var: Var) -> Vec<(Var, Int)> {
        let modulus = |other: Var| {
            self.part.constraints().iter().filter(|c| c.uses(var)).fold(Int::ONE, |modulus, constraint| {
                let size = constraint.aff().coefficient(var).abs();
                modulus.lcm(&size.div_floor(&size.gcd(&constraint.aff().coefficient(other))))
            })
        };
        self.unknowns
            .iter()
            .map(|&other| (other, modulus(other)))
            .filter(|(_, modulus)| *modulus != 1)
            .collect()
    }

    /// One problem for each remainder of `var`.
    fn split(
        &self,
        var: Var,
        modulus: &Int,
        waiting: &mut Vec<Self>,
        budget: &Budget,
    ) -> Result<(), OverBudget> {
        let count = modulus.to_i64().ok_or(OverBudget)?;
        budget.spend(
            (count as usize).saturating_mul(64 * (self.part.constraints().len() + self.weight.size())),
        )?;
        waiting.extend((0..count).map(|remainder| {
            let value = Aff::from(var) * modulus + remainder;
            let weight = self.weight.substitute(&|other| (other == var).then(|| value.clone()));
            Self { part: self.part.assign(var, &value), weight, unknowns: self.unknowns.clone() }
        }));
        Ok(())
    }

    fn sum_over(
        &self,
        var: Var,
        bounds: &Bounds,
        waiting: &mut Vec<Self>,
        budget: &Budget,
    ) -> Result<(), OverBudget> {
        let rest = self.part.filter(|constraint| !constraint.uses(var));
        let unknowns = self.unknowns.iter().copied().filter(|&other| other != var).collect_vec();
        let antidifference = antidifference(&self.weight, var);
        let at = |value: Aff| {
            let value = Polynomial::from(&value);
            antidifference
                .iter()
                .rev()
                .fold(Polynomial::ZERO, |sum, coefficient| &(&sum * &value) + coefficient)
        };
        let (starts, ends) = (
            bounds.lower.iter().map(|l| at(l.clone())).collect_vec(),
            bounds.upper.iter().map(|u| at(u + 1)).collect_vec(),
        );
        for ((i, lower), (j, upper)) in
            iproduct!(bounds.lower.iter().enumerate(), bounds.upper.iter().enumerate())
        {
            budget.spend(starts[i].size() + ends[j].size())?;
            // Of equal bounds the first counts.
            let greatest = bounds
                .lower
                .iter()
                .enumerate()
                .map(|(k, other)| Constraint::le(other + i64::from(k < i), lower));
            let least = bounds
                .upper
                .iter()
                .enumerate()
                .map(|(k, other)| Constraint::le(upper + i64::from(k < j), other));
            let part = rest.with(greatest.chain(least).chain([Constraint::le(lower, upper)]));
            waiting.push(Self { part, weight: &ends[j] - &starts[i], unknowns: unknowns.clone() });
        }
        Ok(())
    }
}

/// The coefficients, by the power of `var`, of an `F` with `F(var + 1) - F(var) = weight`.
fn antidifference(weight: &Polynomial, var: Var) -> Vec<Polynomial> {
    let is_var = |term: &Term| term.as_var() == Some(var);
    let mut left = vec![Polynomial::ZERO; weight.degree(is_var) + 1];
    weight.split(is_var).into_iter().for_each(|(power, coefficient)| left[power.len()] = coefficient);
    let mut result = vec![Polynomial::ZERO; left.len() + 1];
    for power in (1..result.len()).rev() {
        // `(x + 1)^p - x^p` starts with `p x^(p - 1)`, and its lower terms are taken from what is left.
        result[power] = left[power - 1].scale(&Rational::new(1, power as i64));
        let mut binomial = Rational::ONE;
        for (lower, coefficient) in left.iter_mut().enumerate().take(power - 1) {
            *coefficient = &*coefficient - &result[power].scale(&binomial);
            binomial = &binomial * &Rational::new((power - lower) as i64, lower as i64 + 1);
        }
    }
    result
}
