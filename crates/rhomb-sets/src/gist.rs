//! Removing the constraints that others imply.
//!
//! Constraints are tried from last to first, so those on floors and on later variables go before others.
//! What remains then speaks of parameters and outer variables where it can.

use crate::{Aff, Budget, Constraint, OverBudget, Polyhedron, Region, Solver, Var};

impl Polyhedron {
    /// A polyhedron with few constraints that agrees with this one inside `context`.
    pub fn gist(&self, context: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        Solver::new(context).gist(self, budget)
    }

    /// The same points, with no constraint that the others imply.
    pub fn without_redundancy(&self, budget: &Budget) -> Result<Self, OverBudget> {
        self.gist(&Self::universe(), budget)
    }

    /// The same points, with each inequality that every point meets exactly turned into an equality.
    pub fn with_explicit_equalities(&self, budget: &Budget) -> Result<Self, OverBudget> {
        let (mut solver, mut found) = (Solver::new(self), Vec::new());
        for constraint in self.constraints().iter().filter(|constraint| !constraint.is_equality()) {
            if solver.excludes(&[Constraint::lt(0, constraint.aff())], budget)? {
                found.push(Constraint::zero(constraint.aff().clone()));
            }
        }
        Ok(self.with(found))
    }

    /// The same points, where a variable that an equality gives in terms of earlier ones occurs nowhere else.
    pub fn with_solved_equalities(&self) -> Self {
        let (mut rest, mut solved) = (self.clone(), Vec::<Constraint>::new());
        while let Some((var, value)) = rest.constraints().iter().find_map(Constraint::definition) {
            rest = rest.assign(var, &value);
            solved.iter_mut().for_each(|earlier| *earlier = earlier.assign(var, &value));
            solved.push(Constraint::equal(var, value));
        }
        if solved.is_empty() { rest } else { rest.with(solved) }
    }

    /// The same points inside `context`, without the floors that it and the constraints with no floors make constant.
    pub fn without_constant_floors(&self, context: &Solver, budget: &Budget) -> Result<Self, OverBudget> {
        let is_plain = |c: &Constraint| !c.aff().has_floors();
        if self
            .constraints()
            .iter()
            .all(|c| is_plain(c) || c.as_congruence().is_some_and(|(aff, _)| !aff.has_floors()))
        {
            return Ok(self.clone());
        }
        let mut known = context.with(self.filter(is_plain).constraints());
        let simple = |c: &Constraint| {
            if is_plain(c) { Ok(c.clone()) } else { Ok(c.with_aff(known.simplify(c.aff(), budget)?)) }
        };
        self.constraints().iter().map(simple).collect()
    }

    /// The same points, with explicit and solved equalities and no redundant constraints.
    pub fn simplify(&self, budget: &Budget) -> Result<Self, OverBudget> {
        let lean = self
            .with_solved_equalities()
            .without_constant_floors(&Self::universe().into(), budget)?
            .without_redundancy(budget)?;
        let explicit = lean.with_explicit_equalities(budget)?;
        if explicit == lean { Ok(lean) } else { explicit.with_solved_equalities().without_redundancy(budget) }
    }
}

impl Constraint {
    /// The latest variable and its value, if this is an equality that gives one without a division.
    pub fn definition(&self) -> Option<(Var, Aff)> {
        let var = self.aff().last_var().filter(|_| self.is_equality())?;
        Some((var, self.solved_for(var)?))
    }

    /// The value of `var`, if this is an equality in which it has a unit coefficient and is in no floor.
    pub fn solved_for(&self, var: Var) -> Option<Aff> {
        let coefficient = self.aff().coefficient(var);
        (self.is_equality() && coefficient.is_unit() && !self.aff().divides(|other| other == var))
            .then(|| self.aff().without(var) * -coefficient)
    }
}

impl Region {
    /// A region with few constraints that agrees with this one inside `context`.
    pub fn gist(&self, context: &Polyhedron, budget: &Budget) -> Result<Self, OverBudget> {
        let mut solver = Solver::new(context);
        self.parts().iter().map(|part| solver.gist(part, budget)).collect()
    }

    /// Like [`Self::gist`], for a union as the context.
    pub fn gist_in(&self, context: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        let context = context.gist(&Polyhedron::universe(), budget)?;
        if let [only] = context.parts() {
            let simple = self
                .parts()
                .iter()
                .map(Polyhedron::with_solved_equalities)
                .collect::<Self>()
                .gist(only, budget)?;
            let is_all = simple.parts().len() > 1 && context.is_subset(&simple, budget)?;
            return Ok(if is_all { Self::universe() } else { simple });
        }
        if !context.is_plainly_empty() && context.is_subset(self, budget)? {
            return Ok(Self::universe());
        }
        let mut parts = Vec::new();
        for part in self.gist(&Polyhedron::envelope(context.parts(), budget)?, budget)?.parts() {
            if context.restrict(part).is_empty(budget)? {
                continue;
            }
            let mut kept = part.clone();
            for constraint in part.constraints().iter().rev() {
                let others = kept.filter(|other| other != constraint);
                if context.restrict(&others).is_subset(&constraint.clone().into(), budget)? {
                    kept = others;
                }
            }
            parts.push(kept);
        }
        Ok(Self::from_iter(parts))
    }

    /// Applies [`Polyhedron::simplify`] to each part.
    pub fn simplify(&self, budget: &Budget) -> Result<Self, OverBudget> {
        self.parts().iter().map(|part| part.simplify(budget)).collect()
    }
}
