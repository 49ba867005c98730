//! Dataflow between named accesses (Feautrier, "Dataflow analysis of array and scalar references", 1991).
//!
//! An access of a source reaches a later access of the sink to the same element, unless a certain write or a
//! kill runs strictly between them. The dependence is a *must* dependence if its source is certain and nothing
//! else reaches the sink. Instances that the schedule does not order reach nothing of each other's.

mod last;
mod text;

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Map, Params, Polyhedron, Spaced, Tuple, UnionMap};

use crate::schedules::strand::{Strand, image};
use crate::schedules::timeline::Timeline;
use crate::{Schedule, ScheduleError};

/// The order in which instances run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Tree(Schedule),
    /// The lexicographic order of the images.
    Map(UnionMap),
}

/// A dataflow problem. Each relation maps instances to the elements that they access. `FromStr` and `Display`
/// use isl's YAML.
///
/// ```
/// use rhomb_schedule::Accesses;
///
/// let accesses: Accesses = r#"
///     sink: { S[] -> a[] }
///     must_source: { T[i] -> a[] : 0 <= i < 10 }
///     schedule_map: { T[i] -> [0, i]; S[] -> [1, 0] }
/// "#.parse()?;
/// let flow = accesses.flow(&Default::default())?;
/// assert_eq!(flow.must_dependence.to_string(), "{ T[9] -> [S[] -> a[]] }");
/// # Ok::<(), rhomb_schedule::ScheduleError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accesses {
    pub sink: UnionMap,
    pub must_source: UnionMap,
    pub may_source: UnionMap,
    /// Accesses that end the life of a value, and are no source.
    pub kill: UnionMap,
    pub order: Order,
}

/// The answer to a dataflow problem. Each *may* relation includes its *must* relation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flow {
    /// `source -> [sink -> element]`. `range_factor_domain` drops the element.
    pub must_dependence: UnionMap,
    pub may_dependence: UnionMap,
    /// The accesses of the sink that nothing reaches.
    pub must_no_source: UnionMap,
    /// The accesses of the sink before which there is no certain write or kill.
    pub may_no_source: UnionMap,
}

/// What an access does to the accesses before and after it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Must,
    May,
    Kill,
    /// A kill that is also a possible source.
    KillAndMay,
}

/// A convex set of accesses. The strand's coordinates are the statement's, and then the element's.
struct Access<'a> {
    strand: Strand<'a>,
    array: Tuple,
}

impl Access<'_> {
    fn instance(&self) -> &[Aff] {
        &self.strand.coordinates[..self.strand.tuple.len]
    }

    fn element(&self) -> &[Aff] {
        &self.strand.coordinates[self.strand.tuple.len..]
    }
}

fn accesses<'a>(
    timeline: &Timeline<'a>,
    relation: &UnionMap,
    arrays: &[&Tuple],
    budget: &Budget,
) -> Result<Vec<Access<'a>>, ScheduleError> {
    let mut found = Vec::new();
    for strand in &timeline.strands {
        for map in relation
            .members_from(&strand.tuple)
            .iter()
            .filter(|map| arrays.binary_search(&map.tuples().1).is_ok())
        {
            let (mut strand, array) = (strand.clone(), map.tuples().1);
            let element = strand.more_iterators(array.len);
            strand.coordinates.extend(element);
            let values = strand.coordinates.clone();
            found.extend(
                timeline
                    .restrict(strand, map, &values, budget)?
                    .into_iter()
                    .map(|strand| Access { strand, array: array.clone() }),
            );
        }
    }
    Ok(found)
}

impl Accesses {
    /// The sources and the kills, split so that no access is in two.
    fn effects(&self, budget: &Budget) -> Result<[(Effect, UnionMap); 4], ScheduleError> {
        let (may, kill) = (
            self.may_source.subtract(&self.must_source, budget)?,
            self.kill.subtract(&self.must_source, budget)?,
        );
        Ok([
            (Effect::Must, self.must_source.clone()),
            (Effect::May, may.subtract(&kill, budget)?),
            (Effect::Kill, kill.subtract(&may, budget)?),
            (Effect::KillAndMay, kill.intersect(&may, budget)?),
        ])
    }

    pub fn flow(&self, budget: &Budget) -> Result<Flow, ScheduleError> {
        let params = Params::join_all(
            [&self.sink, &self.must_source, &self.may_source, &self.kill].map(Spaced::params),
        );
        let timeline = match &self.order {
            Order::Tree(tree) => Timeline::of_tree(tree, &params, budget)?,
            Order::Map(map) => Timeline::of_map(map, &params, budget)?,
        };
        let (params, arrays) = (
            &timeline.params,
            self.sink.members().iter().map(|map| map.tuples().1).sorted().dedup().collect_vec(),
        );
        let mut sources = Vec::new();
        for (effect, relation) in self.effects(budget)? {
            sources.extend(
                accesses(&timeline, &relation, &arrays, budget)?
                    .into_iter()
                    .map(|access| last::Source::new(access, effect)),
            );
        }
        let [mut must, mut may, mut unreached, mut open] = [const { Vec::new() }; 4];
        for sink in accesses(&timeline, &self.sink, &arrays, budget)? {
            let sink = Access { strand: sink.strand.to_sink(), ..sink };
            let answer = last::reach(&sink, &sources, budget)?;
            let map = |part: &Polyhedron, from: &Tuple, to: &Tuple, values: &[Aff]| {
                image(part, params.len(), values, budget)
                    .map(|region| Map::new(params.clone(), from.clone(), to.clone(), region))
            };
            let to = Tuple::pair(&sink.strand.tuple, &sink.array);
            for reach in answer.reaches {
                let values = [&reach.instance[..], &sink.strand.coordinates].concat();
                let dependence = map(&reach.pairs, &reach.source.strand.tuple, &to, &values)?;
                if reach.is_must { must.push(dependence) } else { may.push(dependence) }
            }
            for (parts, maps) in [(&answer.unreached, &mut unreached), (&answer.open, &mut open)] {
                for part in parts {
                    maps.push(map(part, &sink.strand.tuple, &sink.array, &sink.strand.coordinates)?);
                }
            }
        }
        may.extend_from_slice(&must);
        let union = |maps| UnionMap::new(params, maps, budget);
        Ok(Flow {
            must_dependence: union(must)?,
            may_dependence: union(may)?,
            must_no_source: union(unreached)?,
            may_no_source: union(open)?,
        })
    }
}
