//! A strand as a loop nest: constraints on each counter in terms of the parameters and the counters before it.
//!
//! Counters are the times of the path, and then the iterators that the times leave open. They are projected out
//! from the innermost on, once and for all. The outer constraints may allow more than the inner ones do.

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, OverBudget, Polyhedron, Tuple, Var};

use crate::schedules::strand::{Step, Strand};
use crate::vars;

pub(super) enum Level {
    Constant(rhomb_sets::Int),
    Constraints(Polyhedron),
}

pub(super) struct Nest<'a> {
    pub tuple: Tuple,
    pub path: Vec<Step<'a>>,
    /// One for each time of the path.
    pub levels: Vec<Level>,
    /// The constraints on the parameters alone.
    pub guard: Polyhedron,
    /// The constraints that no projection made. Those that did mostly say that inner loops are not empty.
    pub stated: Polyhedron,
    pub arguments: Vec<Aff>,
}

/// Whether `var` is in a floor of `constraint` that is not just its stride.
pub(super) fn is_tangled(constraint: &Constraint, var: Var) -> bool {
    constraint.as_congruence().map_or(constraint.aff(), |(aff, _)| aff).divides(|other| other == var)
}

/// The bounds and strides on `var` that `part` states or that its floors of `var` imply.
pub(super) fn untangled(part: &Polyhedron, var: Var, budget: &Budget) -> Result<Polyhedron, OverBudget> {
    if !part.has_floors() || !part.constraints().iter().any(|c| is_tangled(c, var)) {
        return Ok(part.clone());
    }
    Ok(part
        .relax_floors(|other| other == var, true, budget)?
        .intersect(&part.filter(|c| !is_tangled(c, var))))
}

/// The only value that two bounds such as `n - 2 <= 3x <= n` leave for `var`, if it depends on parameters alone.
fn quotient(part: &Polyhedron, var: Var) -> Option<Aff> {
    part.constraints().iter().tuple_windows().find_map(|(lower, upper)| {
        let size = lower.aff().coefficient(var);
        let is_tight =
            size > 1 && lower.is_parallel(upper) && lower.aff().constant() + upper.aff().constant() < size;
        is_tight
            .then(|| upper.aff().without(var))
            .filter(|rest| !rest.mentions(|other| !vars::is_param(other)))
            .map(|rest| rest.floor_div(size))
    })
}

impl<'a> Nest<'a> {
    /// `None` if there is no instance. `statement` and `index` order the strands that share a leaf.
    pub fn new(
        strand: &Strand<'a>,
        statement: usize,
        index: usize,
        budget: &Budget,
    ) -> Result<Option<Self>, OverBudget> {
        let (mut arguments, mut path) = (strand.coordinates.clone(), strand.path.clone());
        let times = strand.times().enumerate().filter(|(_, time)| time.as_constant().is_none());
        let mut all =
            with_times(strand, times.map(|(depth, time)| (vars::counter(depth), time)), &mut arguments);
        let mut open = all.vars();
        arguments.iter().for_each(|argument| argument.collect_vars(&mut open));
        let (depth, open) =
            (strand.times().count(), open.into_iter().filter(|&var| vars::is_iterator(var)).collect_vec());
        path.push(Step::Branch { index: statement, is_ordered: false });
        path.push(Step::Branch { index: if open.is_empty() { 0 } else { 1 + index }, is_ordered: false });
        if !open.is_empty() {
            let name = |var| open.binary_search(&var).map_or(var, |k| vars::counter(depth + k));
            all = all.rename(&name);
            arguments.iter_mut().for_each(|argument| *argument = argument.rename(&name));
            path.extend(open.iter().map(|&var| Step::Time(var.into(), None)));
        }
        let constants =
            strand.times().map(Aff::as_constant).pad_using(depth + open.len(), |_| None).collect_vec();
        let all =
            all.with_solved_equalities().without_constant_floors(&Polyhedron::universe().into(), budget)?;
        let (mut rest, mut levels) = (all.without_redundancy(budget)?, Vec::new());
        for (depth, constant) in constants.into_iter().enumerate().rev() {
            if let Some(constant) = constant {
                levels.push(Level::Constant(constant.clone()));
                continue;
            }
            let var = vars::counter(depth);
            let plain = untangled(&rest, var, budget)?;
            if plain != rest {
                rest = plain.intersect(&rest.gist(&plain, budget)?).without_redundancy(budget)?;
            }
            let outer = match quotient(&rest, var) {
                Some(value) => rest.assign(var, &value),
                None => rest.strided_shadow(|other| other == var, budget)?,
            };
            let level = rest.filter(|constraint| constraint.uses(var));
            let has_grown =
                outer.constraints().len() + level.constraints().len() > rest.constraints().len() + 1;
            rest = if has_grown { outer.without_redundancy(budget)? } else { outer };
            levels.push(Level::Constraints(level));
        }
        levels.reverse();
        Ok((!rest.is_plainly_empty()).then(|| Self {
            tuple: strand.tuple.clone(),
            path,
            levels,
            guard: rest,
            stated: all,
            arguments,
        }))
    }

    /// The constraints on one counter.
    pub fn level(&self, depth: usize) -> Polyhedron {
        match &self.levels[depth] {
            Level::Constant(value) => Constraint::equal(vars::counter(depth), value).into(),
            Level::Constraints(constraints) => constraints.clone(),
        }
    }
}

/// The domain of `strand` with each counter equal to its time. Iterators that this determines are replaced, in
/// `arguments` too, by expressions in the earliest counters that will do.
fn with_times<'t>(
    strand: &Strand,
    times: impl Iterator<Item = (Var, &'t Aff)>,
    arguments: &mut [Aff],
) -> Polyhedron {
    let (mut renamed, mut equalities) = (Vec::<(Var, Var)>::new(), Vec::new());
    for (counter, time) in times {
        match time.as_var().filter(|&var| vars::is_iterator(var) && renamed.iter().all(|pair| pair.0 != var))
        {
            Some(iterator) => renamed.push((iterator, counter)),
            None => equalities.push((counter, time)),
        }
    }
    let name = |var| renamed.iter().find(|pair| pair.0 == var).map_or(var, |pair| pair.1);
    arguments.iter_mut().for_each(|argument| *argument = argument.rename(&name));
    let equalities =
        equalities.into_iter().map(|(counter, time)| Constraint::equal(counter, time.rename(&name)));
    let mut all = strand.domain.rename(&name).with(equalities);
    let definition = |constraint: &Constraint| {
        let iterators = constraint
            .aff()
            .terms()
            .iter()
            .rev()
            .filter_map(|(term, _)| term.as_var().filter(|&var| vars::is_iterator(var)));
        let mut solved = iterators.filter_map(|var| Some((var, constraint.solved_for(var)?)));
        solved.find(|(_, value)| !value.divides(vars::is_iterator))
    };
    while let Some((var, value)) = all.constraints().iter().filter(|c| c.is_equality()).find_map(definition) {
        all = all.assign(var, &value);
        arguments.iter_mut().for_each(|argument| *argument = argument.assign(var, &value));
    }
    all
}
