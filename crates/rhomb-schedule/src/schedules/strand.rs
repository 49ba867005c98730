//! A *strand*: a convex set of one statement's instances, with its path from the root of a schedule.
//!
//! A strand has iterators of its own. Its statement's coordinates and its times are functions of them, so a
//! relation that is no function simply brings in more iterators.

use std::rc::Rc;

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, OverBudget, Polyhedron, Region, Tuple, Var};

use crate::{Band, vars};

/// One step of a path. Strands whose paths agree so far have steps of the same kind next.
#[derive(Clone)]
pub(crate) enum Step<'a> {
    /// The value of a band member, given by its band and its index there; or of an entry of a schedule map.
    Time(Aff, Option<(&'a Band, usize)>),
    Branch {
        index: usize,
        is_ordered: bool,
    },
    Mark(&'a str),
    /// What is known about the parameters and the counters.
    Context(Rc<Region>),
}

#[derive(Clone)]
pub(crate) struct Strand<'a> {
    pub tuple: Tuple,
    pub domain: Polyhedron,
    pub coordinates: Vec<Aff>,
    pub path: Vec<Step<'a>>,
    /// The iterators from this one on are unused.
    pub n_iterators: usize,
}

/// The substitution that gives the entries of a space with `n_params` parameters the given values.
pub(crate) fn entries(n_params: usize, values: &[Aff]) -> impl Fn(Var) -> Option<Aff> {
    move |var| values.get(var.index().checked_sub(n_params)?).cloned()
}

/// The values that `values` take on `part`, as a region of a space with `n_params` parameters.
pub(crate) fn image(
    part: &Polyhedron,
    n_params: usize,
    values: &[Aff],
    budget: &Budget,
) -> Result<Region, OverBudget> {
    let entry = |index: usize| Var::new(n_params + index);
    let own = values.iter().map(|value| value.as_var().filter(|&var| !vars::is_param(var))).collect_vec();
    let name = |var| own.iter().position(|&other| other == Some(var)).map_or(var, entry);
    let others = values.iter().enumerate().filter(|&(index, _)| own[index].map(name) != Some(entry(index)));
    let all = part
        .rename(&name)
        .with(others.map(|(index, value)| Constraint::equal(entry(index), value.rename(&name))));
    if all.mentions(|var| !vars::is_param(var)) {
        all.project(|var| !vars::is_param(var), budget)
    } else {
        Ok(all.into())
    }
}

impl<'a> Strand<'a> {
    /// All points of a tuple.
    pub fn new(tuple: &Tuple) -> Self {
        let mut strand = Self {
            tuple: tuple.clone(),
            domain: Polyhedron::universe(),
            coordinates: Vec::new(),
            path: Vec::new(),
            n_iterators: 0,
        };
        strand.coordinates = strand.more_iterators(tuple.len);
        strand
    }

    pub fn more_iterators(&mut self, count: usize) -> Vec<Aff> {
        self.n_iterators += count;
        (self.n_iterators - count..self.n_iterators).map(|depth| vars::iterator(depth).into()).collect()
    }

    pub fn times(&self) -> impl Iterator<Item = &Aff> {
        self.path.iter().filter_map(|step| if let Step::Time(value, _) = step { Some(value) } else { None })
    }

    /// Changes every expression.
    pub fn map_values(&mut self, change: impl Fn(&Aff) -> Option<Aff>) {
        let times = self
            .path
            .iter_mut()
            .filter_map(|step| if let Step::Time(value, _) = step { Some(value) } else { None });
        for value in times.chain(&mut self.coordinates) {
            if let Some(changed) = change(value) {
                *value = changed;
            }
        }
    }

    /// Replaces each iterator that an equality gives in terms of earlier variables.
    pub fn solve_equalities(&mut self) {
        let definition =
            |constraint: &Constraint| constraint.definition().filter(|(var, _)| vars::is_iterator(*var));
        while let Some((var, value)) = self.domain.constraints().iter().rev().find_map(definition) {
            self.domain = self.domain.assign(var, &value);
            self.map_values(|old| old.uses(var).then(|| old.assign(var, &value)));
        }
    }

    /// The strands on which `values` lie in each of the disjoint `parts`.
    pub fn restrict(
        self,
        parts: &[Polyhedron],
        n_params: usize,
        values: &[Aff],
        budget: &Budget,
    ) -> Result<Vec<Self>, OverBudget> {
        let mut strands = Vec::new();
        for (part, mut strand) in parts.iter().zip(std::iter::repeat_n(self, parts.len())) {
            if !part.is_universe() {
                let more = part.substitute(&entries(n_params, values));
                let was_universe = strand.domain.is_universe();
                strand.domain = strand.domain.intersect(&more);
                if strand.domain.is_plainly_empty()
                    || (!was_universe && parts.len() > 1 && strand.domain.is_empty(budget)?)
                {
                    continue;
                }
            }
            strands.push(strand);
        }
        Ok(strands)
    }

    /// The ways in which an instance of `self` runs before one of `later`, whose variables must be other ones. Each
    /// comes with the index of the step that decides. Last comes the condition that neither runs first.
    pub fn precedes(&self, later: &Self) -> (Vec<(usize, Polyhedron)>, Polyhedron) {
        let (mut ways, mut equal) = (Vec::new(), Polyhedron::universe());
        for (index, steps) in self.path.iter().zip(&later.path).enumerate() {
            let gap = match steps {
                (Step::Time(ours, _), Step::Time(theirs, _)) => theirs - ours,
                (Step::Branch { index: ours, is_ordered }, Step::Branch { index: theirs, .. })
                    if ours != theirs =>
                {
                    if !is_ordered {
                        break;
                    }
                    Aff::from(*theirs as i64 - *ours as i64)
                }
                _ => continue,
            };
            match gap.as_constant().map(|gap| gap.signum()) {
                Some(0) => {}
                Some(sign) => {
                    ways.extend((sign > 0).then_some((index, equal)));
                    return (ways, Polyhedron::empty());
                }
                None => {
                    ways.push((index, equal.with([Constraint::lt(0, &gap)])));
                    equal = equal.with([Constraint::zero(gap)]);
                }
            }
        }
        (ways, equal)
    }

    /// The same strand over the sink iterators.
    pub fn to_sink(&self) -> Self {
        let mut sink = Self { domain: self.domain.rename(&vars::as_sink), ..self.clone() };
        sink.map_values(|value| Some(value.rename(&vars::as_sink)));
        sink
    }
}
