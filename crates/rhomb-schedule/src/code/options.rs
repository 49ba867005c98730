//! How each part of a time dimension is to be generated.

use itertools::Itertools;
use rhomb_sets::{Budget, Int, Params, Polyhedron, Region, Set, Spaced, Tuple, UnionMap, Var};

use super::Result;
use crate::schedules::timeline::disjoint_parts;
use crate::{Band, ScheduleError, vars};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LoopType {
    /// Statements share a loop where their ranges make up one range.
    Default,
    /// Each statement appears once.
    Atomic,
    /// A loop for each range in which the same statements run.
    Separate,
    Unroll,
}

/// Earlier ones win where several are asked for.
const TYPES: [(&str, LoopType); 3] =
    [("unroll", LoopType::Unroll), ("separate", LoopType::Separate), ("atomic", LoopType::Atomic)];

/// Disjoint regions over the parameters and counters, which cover everything, each with its type.
pub(super) type Zones = Vec<(Region, LoopType)>;

/// The options of a schedule map. Each region is over the parameters, the counters and [`DIMENSION`].
#[derive(Default)]
pub(super) struct Options {
    types: Vec<(Region, LoopType)>,
    classes: Vec<Region>,
    /// The length of the times. Loops further in run over iterators, and have no options.
    n_times: usize,
}

const DIMENSION: Var = Var(1 << 28);

impl Options {
    pub fn of_map(options: &UnionMap, params: &Params, n_times: usize, budget: &Budget) -> Result<Self> {
        let (mut all, options) = (Self { n_times, ..Self::default() }, options.with_params(params));
        let regions = |name: &'static str, len: usize| {
            options
                .members()
                .iter()
                .filter(move |map| &*map.tuples().1.name == name && map.tuples().1.len == len)
                .map(|map| {
                    let first = map.space().dim(map.tuples().0.len);
                    map.region().rename(&|var| {
                        if var >= first {
                            Var(DIMENSION.0 + var.0 - first.0)
                        } else {
                            vars::as_counter(params.len())(var)
                        }
                    })
                })
        };
        all.types = TYPES
            .into_iter()
            .flat_map(|(name, kind)| regions(name, 1).map(move |region| (region, kind)))
            .collect();
        let class = Var(DIMENSION.0 + 1);
        for region in regions("separation_class", 2) {
            let numbers = region.project(|var| var != class, budget)?.rename(&|_| Var(0));
            for number in numbers.points(1, budget)? {
                all.classes.push(region.substitute(&|var| (var == class).then(|| number[0].clone().into())));
            }
        }
        Ok(all)
    }

    pub fn zones(&self, depth: usize, budget: &Budget) -> Result<Zones> {
        if depth >= self.n_times || self.types.len() + self.classes.len() == 0 {
            return Ok(vec![(Region::universe(), LoopType::Default)]);
        }
        let at_depth = |region: &Region| {
            let here = region.substitute(&|var| (var == DIMENSION).then(|| (depth as i64).into()));
            here.project(|var| var > vars::counter(depth), budget)
        };
        let (mut zones, mut unclaimed) = (Zones::new(), Region::universe());
        for class in self.classes.iter().map(at_depth).chain([Ok(Region::universe())]) {
            let mut left = class?.intersect(&unclaimed, budget)?;
            unclaimed = unclaimed.subtract(&left, budget)?;
            for (region, kind) in &self.types {
                let zone = at_depth(region)?.intersect(&left, budget)?;
                left = left.subtract(&zone, budget)?;
                match kind {
                    LoopType::Unroll => zones
                        .extend(disjoint_parts(&zone, budget)?.into_iter().map(|part| (part.into(), *kind))),
                    _ => zones.push((disjoint_parts(&zone, budget)?.into_iter().collect(), *kind)),
                }
            }
            zones.push((left, LoopType::Default));
        }
        zones.retain(|(zone, _)| !zone.is_plainly_empty());
        Ok(zones)
    }
}

impl Band {
    /// The type of a member, as the option sets whose tuples `wrap` makes of `atomic[k]` and the like give it.
    fn loop_type(&self, member: usize, wrap: impl Fn(&Tuple) -> Option<&Tuple>) -> LoopType {
        let asks = |name: &str, set: &Set| {
            let is_named =
                set.tuple().and_then(&wrap).is_some_and(|tuple| &*tuple.name == name && tuple.len == 1);
            is_named
                && set.region().contains(&|var| {
                    if var == set.space().dim(0) { Int::from(member as i64) } else { Int::ZERO }
                })
        };
        TYPES
            .into_iter()
            .find(|(name, _)| self.options.members().iter().any(|set| asks(name, set)))
            .map_or(LoopType::Default, |(_, kind)| kind)
    }

    /// The zones of a member whose counter is that of `depth`: before, in and after the isolated part, and the rest.
    pub(super) fn zones(
        &self,
        member: usize,
        depth: usize,
        params: &Params,
        budget: &Budget,
    ) -> Result<Zones> {
        let (kind, counter) = (self.loop_type(member, |tuple| Some(tuple)), vars::counter(depth));
        let Some(isolate) = self
            .options
            .members()
            .iter()
            .find(|set| set.tuple().is_some_and(|tuple| &*tuple.name == "isolate"))
        else {
            return Ok(vec![(Region::universe(), kind)]);
        };
        if isolate.space().n_dims() != depth - member + self.members.entries().len() {
            return Err(ScheduleError::WrongDepth(isolate.space().to_string()));
        }
        let region = isolate.with_params(params).region().rename(&vars::as_counter(params.len()));
        let shadows: Region = region
            .parts()
            .iter()
            .map(|part| part.strided_shadow(|var| var > counter, budget))
            .try_collect()?;
        let hull =
            shadows.coalesce(budget)?.simple_hull(budget)?.filter(|c| !c.aff().divides(|var| var == counter));
        let side = |sign: i64| {
            hull.inequalities()
                .filter(|c| c.aff().coefficient(counter).signum() == sign)
                .collect::<Polyhedron>()
        };
        let reached = Region::from(
            hull.strided_shadow(|var| var == counter, budget)?.filter(|c| c.as_congruence().is_none()),
        );
        let from_start = reached.restrict(&side(1));
        let isolated_kind = self.loop_type(member, |tuple| {
            tuple.as_pair().filter(|(first, _)| &*first.name == "isolate").map(|pair| pair.1)
        });
        let zones = [
            (reached.subtract(&side(1).into(), budget)?, kind),
            (from_start.restrict(&side(-1)), isolated_kind),
            (from_start.subtract(&side(-1).into(), budget)?, kind),
            (reached.complement(budget)?, kind),
        ];
        Ok(zones.into_iter().filter(|(zone, _)| !zone.is_plainly_empty()).collect())
    }
}
