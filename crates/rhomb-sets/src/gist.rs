//! Removing the constraints that others imply.
//!
//! Constraints are tried from last to first, so those on floors and on later variables go before others.
//! What remains then speaks of parameters and outer variables where it can.

use crate::{Budget, Constraint, OverBudget, Polyhedron, Region, solve};

impl Polyhedron {
    /// A polyhedron with few constraints that agrees with this one inside `context`.
    pub fn gist(&self, context: &Self, budget: &Budget) -> Result<Self, OverBudget> {
        if context.excludes(self.constraints(), budget)? {
            return Ok(Self::empty());
        }
        let mut kept =
            self.filter(|constraint| !context.constraints().contains(constraint)).constraints().to_vec();
        for index in (0..kept.len()).rev() {
            let others = kept[..index].iter().chain(&kept[index + 1..]).chain(context.constraints());
            let mut implied = true;
            for negation in kept[index].negations() {
                implied = implied && solve::is_empty(others.clone().chain([&negation]), budget)?;
            }
            if implied {
                kept.remove(index);
            }
        }
        Ok(Self::new(kept))
    }

    /// The same points, with no constraint that the others imply.
    pub fn without_redundancy(&self, budget: &Budget) -> Result<Self, OverBudget> {
        self.gist(&Self::universe(), budget)
    }

    /// The same points, with each inequality that every point meets exactly turned into an equality.
    pub fn with_explicit_equalities(&self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut found = Vec::new();
        for constraint in self.constraints().iter().filter(|constraint| !constraint.is_equality()) {
            if self.excludes(&[Constraint::lt(0, constraint.aff())], budget)? {
                found.push(Constraint::zero(constraint.aff().clone()));
            }
        }
        Ok(self.with(found))
    }
}

impl Region {
    /// A region with few constraints that agrees with this one inside `context`.
    pub fn gist(&self, context: &Polyhedron, budget: &Budget) -> Result<Self, OverBudget> {
        self.parts().iter().map(|part| part.gist(context, budget)).collect()
    }
}
