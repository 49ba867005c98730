//! Quasi-polynomials, and their sums and bounds over parametric polyhedra.

mod barvinok;
mod bernstein;
mod chambers;
mod fold;
mod polynomial;
mod sum;

use itertools::Itertools;

pub(crate) use self::bernstein::bound;
pub use self::fold::{Extremum, Fold};
pub use self::polynomial::Polynomial;
pub(crate) use self::sum::sum;
use crate::pip::Problem;
use crate::{Aff, Budget, Constraint, OverBudget, Polyhedron, Region, Term, Value, Var};

/// Values on polyhedra that may overlap.
pub(crate) type Pieces<V> = Vec<(Polyhedron, V)>;

/// Lists of disjoint pieces as one such list.
pub(crate) fn overlay<V: Value>(mut lists: Vec<Pieces<V>>, budget: &Budget) -> Result<Pieces<V>, OverBudget> {
    if lists.len() == 1 { Ok(lists.remove(0)) } else { disjoint(lists.concat(), budget) }
}

/// The same function in disjoint pieces. Values merge where pieces overlap.
pub(crate) fn disjoint<V: Value>(mut pieces: Pieces<V>, budget: &Budget) -> Result<Pieces<V>, OverBudget> {
    pieces.sort();
    let same_domain = |a: (Polyhedron, V), b: (Polyhedron, V)| {
        if a.0 == b.0 { Ok((a.0, a.1.merge(&b.1))) } else { Err((a, b)) }
    };
    let mut done: Pieces<V> = Vec::new();
    for (domain, value) in pieces.into_iter().coalesce(same_domain) {
        let (whole, mut fresh) = (Region::from(domain.clone()), Region::from(domain.clone()));
        for (old, old_value) in std::mem::take(&mut done) {
            if old.excludes(domain.constraints(), budget)? {
                done.push((old, old_value));
                continue;
            }
            done.push((old.intersect(&domain).without_redundancy(budget)?, old_value.merge(&value)));
            let old = Region::from(old);
            done.extend(
                old.subtract(&whole, budget)?.into_parts().into_iter().map(|part| (part, old_value.clone())),
            );
            fresh = fresh.subtract(&old, budget)?;
        }
        done.extend(
            fresh
                .coalesce(budget)?
                .disjoint(budget)?
                .into_parts()
                .into_iter()
                .map(|part| (part, value.clone())),
        );
    }
    Ok(done)
}

/// A weighted polyhedron in unknowns that no equality ties and no floor holds.
struct Weighted {
    part: Polyhedron,
    weight: Polynomial,
    unknowns: Vec<Var>,
}

impl Weighted {
    /// Has one point, with the same weight, for each of `part`. `vars` come after all parameters.
    fn new(
        part: &Polyhedron,
        weight: &Polynomial,
        vars: &[Var],
        budget: &Budget,
    ) -> Result<Self, OverBudget> {
        let floors = weight
            .atoms()
            .into_iter()
            .filter(|term| term.as_var().is_none() && term.mentions(&|var| vars.contains(&var)));
        let floors = floors.collect_vec();
        let first =
            part.vars().into_iter().chain(vars.iter().copied()).max().map_or(0, |last| last.index() + 1);
        let stand_ins = (first..first + floors.len()).map(Var::new);
        let part = part
            .with(stand_ins.clone().zip(&floors).map(|(var, floor)| Constraint::equal(var, floor.clone())));
        let goals = vars.iter().copied().chain(stand_ins).map(|var| (var, false)).collect_vec();
        let problem = Problem::new(&part, &goals, budget)?;
        let terms = vars.iter().map(|&var| Term::Var(var)).chain(floors).collect_vec();
        let value =
            |term: &Term| Some(Polynomial::from(&problem.values[terms.iter().position(|own| own == term)?]));
        let weight = weight.replace(&value);
        Ok(Self { part: problem.conditions.with(problem.inequalities), weight, unknowns: problem.unknowns })
    }

    fn is_unknown(&self, var: Var) -> bool {
        self.unknowns.contains(&var)
    }

    /// The terms of `aff` that are unknowns.
    fn linear_part(&self, aff: &Aff) -> Aff {
        aff.filter(|term| term.as_var().is_some_and(|var| self.is_unknown(var)))
    }

    /// The directions in which the unknowns can move for ever.
    fn recession_cone(&self) -> Polyhedron {
        self.part.constraints().iter().map(|c| c.with_aff(self.linear_part(c.aff()))).collect()
    }
}
