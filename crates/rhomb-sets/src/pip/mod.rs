//! Parametric integer programming: the lexicographically least values of some *unknowns*, as functions of all
//! other variables (Feautrier, "Parametric integer programming", 1988).

mod problem;
mod search;

use itertools::Itertools;

pub(crate) use self::problem::Problem;
use self::search::Search;
use crate::{Aff, Budget, Optimum, OverBudget, Polyhedron, Region, Solver, Var};

/// The answer to a parametric problem, for the values of the parameters in `domain`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Solution {
    pub domain: Polyhedron,
    pub optimum: Optimum<Vec<Aff>>,
}

impl Polyhedron {
    /// The lexicographically least values of `unknowns`, for each value of the other variables in `context`.
    /// The domains are disjoint, not empty, and make up `context`.
    ///
    /// ```
    /// use rhomb_sets::{Aff, Budget, Constraint, Optimum, Polyhedron, Var};
    ///
    /// let (n, i) = (Var(0), Var(1));
    /// let part = Polyhedron::from(Constraint::lt(n, Aff::from(i) * 2));
    /// let solutions = part.lexmin(&[i], &Polyhedron::universe(), &Budget::unlimited())?;
    /// assert_eq!(solutions[0].optimum, Optimum::Value(vec![Aff::from(n).floor_div(2) + 1]));
    /// # Ok::<(), rhomb_sets::OverBudget>(())
    /// ```
    pub fn lexmin(
        &self,
        unknowns: &[Var],
        context: &Self,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let goals = unknowns.iter().map(|&var| (var, false)).collect_vec();
        self.lex_optimum(&goals, Solver::new(context), true, budget)
    }

    /// Like [`Self::lexmin`], for the greatest values.
    pub fn lexmax(
        &self,
        unknowns: &[Var],
        context: &Self,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let goals = unknowns.iter().map(|&var| (var, true)).collect_vec();
        self.lex_optimum(&goals, Solver::new(context), true, budget)
    }

    /// Like [`Self::lexmin`], where an unknown that is paired with `true` is to be greatest. Domains with no point
    /// are listed only if `with_empty`.
    pub fn lex_optimum(
        &self,
        goals: &[(Var, bool)],
        mut context: Solver,
        with_empty: bool,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let mut search = Search { solutions: Vec::new(), with_empty, budget };
        if context.is_empty(budget)? {
            return Ok(Vec::new());
        }
        let problem = Problem::new(self, goals, budget)?;
        let needed = context.gist(&problem.conditions, budget)?;
        if needed.is_plainly_empty() {
            search.report_empty(&context);
            return Ok(search.solutions);
        }
        for (index, condition) in needed.constraints().iter().enumerate().filter(|_| with_empty) {
            for negation in condition.negations() {
                let more = needed.constraints()[..index].iter().cloned().chain([negation]).collect_vec();
                if !condition.is_equality() || !context.excludes(&more, budget)? {
                    let domain = context.polyhedron().with(more);
                    search.solutions.push(Solution { domain, optimum: Optimum::Empty });
                }
            }
        }
        let context =
            if needed.is_universe() { context } else { context.with_feasible(needed.constraints()) };
        match problem.plain_optimum() {
            Some(optimum) => {
                search.solutions.push(Solution { domain: context.polyhedron().clone(), optimum })
            }
            None => search.solve(&problem, context)?,
        }
        Ok(search.solutions)
    }
}

impl Region {
    /// Like [`Polyhedron::lex_optimum`], for a union. Domains with no point are left out.
    pub fn lex_optimum(
        &self,
        goals: &[(Var, bool)],
        context: &Polyhedron,
        budget: &Budget,
    ) -> Result<Vec<Solution>, OverBudget> {
        let mut best = Vec::new();
        for part in self.parts() {
            let mut found = part.lex_optimum(goals, Solver::new(context), false, budget)?;
            if !best.is_empty() {
                found = better(&best, &found, goals, budget)?;
            }
            best = found;
        }
        Ok(best)
    }
}

/// The better of two partial functions, wherever either is defined.
fn better(
    old: &[Solution],
    new: &[Solution],
    goals: &[(Var, bool)],
    budget: &Budget,
) -> Result<Vec<Solution>, OverBudget> {
    let key = |values: &[Aff]| {
        values.iter().zip(goals).map(|(v, goal)| if goal.1 { -v } else { v.clone() }).collect_vec()
    };
    let (mut lost_old, mut lost_new) = (vec![Vec::new(); old.len()], vec![Vec::new(); new.len()]);
    for ((i, a), (j, b)) in old.iter().enumerate().cartesian_product(new.iter().enumerate()) {
        if a.domain.excludes(b.domain.constraints(), budget)? {
            continue;
        }
        let wins = match (&a.optimum, &b.optimum) {
            (Optimum::Value(ours), Optimum::Value(theirs)) => Region::lex_less(&key(theirs), &key(ours)),
            (Optimum::Value(_), _) => Region::universe(),
            _ => Region::empty(),
        };
        lost_old[i].extend(wins.restrict(&b.domain).into_parts());
        lost_new[j].extend(Region::from(a.domain.clone()).subtract(&wins, budget)?.into_parts());
    }
    let mut result = Vec::new();
    for (solution, lost) in old.iter().zip(lost_old).chain(new.iter().zip(lost_new)) {
        let left = Region::from(solution.domain.clone())
            .subtract(&Region::from_iter(lost), budget)?
            .coalesce(budget)?;
        let piece = |domain| Solution { domain, optimum: solution.optimum.clone() };
        result.extend(left.disjoint(budget)?.into_parts().into_iter().map(piece));
    }
    Ok(result)
}

/// The values of the other variables for which some values of `hidden` are in `part`.
pub(crate) fn domain(
    part: &Polyhedron,
    hidden: &[Var],
    budget: &Budget,
) -> Result<Vec<Polyhedron>, OverBudget> {
    let goals = hidden.iter().map(|&var| (var, false)).collect_vec();
    let context = Solver::from(part.shadow(|var| hidden.contains(&var), budget)?.without_redundancy(budget)?);
    Ok(part
        .lex_optimum(&goals, context, false, budget)?
        .into_iter()
        .map(|solution| solution.domain)
        .collect())
}
