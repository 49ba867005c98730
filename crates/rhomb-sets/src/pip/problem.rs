//! Solving the equalities of a parametric program, by substitutions that keep the lexicographic order.

use crate::project::lift_floors;
use crate::{Aff, Budget, Constraint, Int, Optimum, OverBudget, Polyhedron, Term, Var};

/// A problem without equalities, in which every unknown is to be least. Its points correspond one to one to
/// those of the original.
pub(crate) struct Problem {
    /// In the order of the objective. They come after all parameters, and are in no floor.
    pub unknowns: Vec<Var>,
    pub inequalities: Vec<Constraint>,
    /// The constraints on parameters alone.
    pub conditions: Polyhedron,
    /// The original unknowns, in terms of ours.
    pub values: Vec<Aff>,
}

impl Problem {
    pub fn new(part: &Polyhedron, goals: &[(Var, bool)], budget: &Budget) -> Result<Self, OverBudget> {
        // Unknowns move above all parameters, in order, so that lifted floors come after them.
        let last = part
            .constraints()
            .iter()
            .filter_map(|c| c.aff().last_var())
            .chain(goals.iter().map(|goal| goal.0))
            .max();
        let first = last.map_or(0, |last| last.index() + 1);
        let value = |index: usize| Aff::from(Var::new(first + index)) * if goals[index].1 { -1 } else { 1 };
        let moved = part.substitute(&|var| goals.iter().position(|goal| goal.0 == var).map(value));
        let (lifted, hidden) = lift_floors(&moved, |var| var.index() >= first);
        let n_present =
            moved.constraints().iter().filter_map(|c| c.aff().last_var()).max().map_or(0, |v| v.index() + 1);
        // Lifted floors may have taken the numbers of unknowns that no constraint mentions.
        let lift = |var: Var| {
            if var.index() >= n_present.max(first) { Var::new(var.index() + goals.len()) } else { var }
        };
        let floors = hidden.into_iter().filter(|var| var.index() >= n_present).map(lift);
        let mut problem = Self {
            unknowns: (first..first + goals.len()).map(Var::new).chain(floors).collect(),
            inequalities: lifted.constraints().iter().map(|c| c.rename(&lift)).collect(),
            conditions: Polyhedron::universe(),
            values: (0..goals.len()).map(value).collect(),
        };
        let is_open = |c: &Constraint| c.aff().mentions(|var| var.index() >= first);
        loop {
            while let Some(index) = problem.inequalities.iter().position(|c| c.is_equality() && is_open(c)) {
                budget.spend(problem.inequalities.len())?;
                problem.solve(index);
            }
            let all = Polyhedron::new(std::mem::take(&mut problem.inequalities));
            problem.inequalities = all.constraints().to_vec();
            if !problem.inequalities.iter().any(|c| c.is_equality() && is_open(c)) {
                problem.inequalities.retain(is_open);
                problem.conditions = all.filter(|c| !is_open(c));
                return Ok(problem);
            }
        }
    }

    /// The answer if each unknown has one constraint, a lower bound in terms of earlier ones.
    pub fn plain_optimum(&self) -> Option<Optimum<Vec<Aff>>> {
        (self.inequalities.len() == self.unknowns.len()).then_some(())?;
        let mut values = self.values.clone();
        for &var in self.unknowns.iter().rev() {
            let bound =
                self.inequalities.iter().map(Constraint::aff).find(|aff| aff.last_var() == Some(var))?;
            let size = Some(bound.coefficient(var)).filter(|size| *size > 0)?;
            let least = (-bound.without(var)).ceil_div(size);
            values.iter_mut().for_each(|value| *value = value.assign(var, &least));
        }
        Some(Optimum::Value(values))
    }

    fn assign(&mut self, var: Var, value: &Aff) {
        self.inequalities.iter_mut().for_each(|constraint| *constraint = constraint.assign(var, value));
        self.values.iter_mut().for_each(|old| *old = old.assign(var, value));
    }

    /// The last unknown whose coefficient in `aff` passes `test`, with that coefficient.
    fn last_unknown(&self, aff: &Aff, test: impl Fn(&Int) -> bool) -> Option<(Var, Int)> {
        self.unknowns
            .iter()
            .rev()
            .map(|&var| (var, aff.coefficient(var)))
            .find(|(_, coefficient)| test(coefficient))
    }

    /// Removes the last unknown of an equality.
    fn solve(&mut self, index: usize) {
        let equation = self.inequalities.swap_remove(index).aff().clone();
        let (var, coefficient) =
            self.last_unknown(&equation, |c| !c.is_zero()).expect("the equality has one");
        let rest = self.make_divisible(equation.without(var) * -coefficient.signum(), &coefficient.abs());
        self.assign(var, &rest.floor_div(coefficient.abs()));
        self.unknowns.retain(|&other| other != var);
    }

    /// Restricts the unknowns to the lattice on which `modulus` divides `aff`, and returns `aff` on it. Each step
    /// replaces an unknown by a positive multiple of itself plus earlier ones, which keeps the order.
    fn make_divisible(&mut self, aff: Aff, modulus: &Int) -> Aff {
        self.values.push(aff);
        let current = |this: &Self| this.values.last().expect("it was pushed").clone();
        let aff = current(self);
        match self.last_unknown(&aff, |c| !c.is_multiple_of(modulus)) {
            Some((var, coefficient)) => {
                let common = coefficient.gcd(modulus);
                let is_earlier = |term: &Term| term.as_var().is_none_or(|other| other < var);
                let rest =
                    self.make_divisible(aff.filter(is_earlier) + aff.constant(), &common).floor_div(&common);
                let step = modulus.div_floor(&common);
                let offset = rest * -coefficient.inverse(modulus);
                let small = offset.terms().iter().map(|(term, c)| (term.clone(), c.modulo(&step)));
                self.assign(
                    var,
                    &(Aff::from(var) * &step + Aff::new(small, offset.constant().modulo(&step))),
                );
            }
            None if *modulus != 1 => self.inequalities.push(Constraint::divisible(&aff, modulus)),
            None => {}
        }
        self.values.pop().expect("it was pushed")
    }
}
