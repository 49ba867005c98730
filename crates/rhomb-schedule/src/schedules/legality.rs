//! Checking a schedule tree against schedule constraints. It shares nothing with the scheduler but the input.

use itertools::iproduct;
use rhomb_sets::{Budget, Constraint, Polyhedron, Region, Spaced, Tuple, UnionMap};

use super::strand::{Step, Strand, entries};
use super::timeline::Timeline;
use crate::{Constraints, Schedule, ScheduleError};

/// How a schedule fails its constraints. The tuples are those of a dependence's source and sink.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("the schedule does not run exactly the instances of the domain")]
    Instances,
    #[error("some instances of {0} do not run before those of {1} that depend on them")]
    Order(Tuple, Tuple),
    #[error("a dependence from {0} to {1} runs backwards in a permutable band")]
    Permutable(Tuple, Tuple),
    #[error("a dependence from {0} to {1} is carried by a coincident member")]
    Coincident(Tuple, Tuple),
}

impl Schedule {
    /// The first way in which this schedule fails the validity constraints, or claims more of a band than they and
    /// the coincidence constraints allow. A pair of an instance with itself constrains nothing.
    pub fn check(
        &self,
        constraints: &Constraints,
        budget: &Budget,
    ) -> Result<Option<Violation>, ScheduleError> {
        let timeline = Timeline::of_tree(self, &constraints.params(), budget)?;
        let instances = |set: &rhomb_sets::UnionSet| set.intersect_params(&constraints.context, budget);
        if !instances(&timeline.to_map(budget)?.domain(budget)?)?
            .is_equal(&instances(&constraints.domain)?, budget)?
        {
            return Ok(Some(Violation::Instances));
        }
        for (dependences, is_validity) in [(&constraints.validity, true), (&constraints.coincidence, false)] {
            let dependences: UnionMap =
                dependences.intersect_params(&constraints.context, budget)?.with_params(&timeline.params);
            for map in dependences.members() {
                let (from, to) = map.tuples();
                let named = |tuple| timeline.strands.iter().filter(move |strand| &strand.tuple == tuple);
                for (source, sink) in iproduct!(named(from), named(to)) {
                    let sink = sink.to_sink();
                    let values = [&source.coordinates[..], &sink.coordinates].concat();
                    let pairs = map.region().substitute(&entries(timeline.params.len(), &values));
                    let pairs = pairs.restrict(&source.domain).restrict(&sink.domain);
                    if let Some(violation) = check_pairs(pairs, source, &sink, is_validity, budget)? {
                        return Ok(Some(violation(from.clone(), to.clone())));
                    }
                }
            }
        }
        Ok(None)
    }
}

type Kind = fn(Tuple, Tuple) -> Violation;

/// Follows the pairs that no step has ordered yet down the two paths.
fn check_pairs(
    mut open: Region,
    source: &Strand,
    sink: &Strand,
    is_validity: bool,
    budget: &Budget,
) -> Result<Option<Kind>, ScheduleError> {
    let has = |pairs: &Region, constraint: Constraint| {
        pairs.restrict(&constraint.into()).is_empty(budget).map(|empty| !empty)
    };
    let mut at_band = open.clone();
    for steps in source.path.iter().zip(&sink.path) {
        match steps {
            (Step::Time(first, Some((band, member))), Step::Time(second, _)) => {
                at_band = if *member == 0 { open.clone() } else { at_band };
                if is_validity && has(&open, Constraint::lt(second, first))? {
                    return Ok(Some(Violation::Order));
                }
                if is_validity && band.permutable && has(&at_band, Constraint::lt(second, first))? {
                    return Ok(Some(Violation::Permutable));
                }
                let differ = || {
                    Ok::<_, ScheduleError>(
                        has(&at_band, Constraint::lt(first, second))?
                            || has(&at_band, Constraint::lt(second, first))?,
                    )
                };
                if !is_validity && band.is_coincident(*member) && differ()? {
                    return Ok(Some(Violation::Coincident));
                }
                open = open.intersect(&Constraint::equal(first, second).into(), budget)?;
            }
            (Step::Branch { index: first, is_ordered }, Step::Branch { index: second, .. })
                if first != second =>
            {
                if *is_ordered && first < second {
                    return Ok(None);
                }
                break;
            }
            _ => {}
        }
    }
    let same = source.coordinates.iter().zip(&sink.coordinates).map(|(a, b)| Constraint::equal(a, b));
    let same = if source.tuple == sink.tuple { same.collect() } else { Polyhedron::empty() };
    Ok((is_validity && !open.is_subset(&same.into(), budget)?).then_some(Violation::Order))
}
