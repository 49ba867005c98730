//! A schedule as a flat list of strands. Dataflow, the checker and code generation all work on this form, for trees
//! and for maps alike.

use std::rc::Rc;

use itertools::Itertools;
use rhomb_sets::{
    Aff, Budget, Map, OverBudget, Params, Polyhedron, Region, Relation, Spaced, Tuple, UnionMap, UnionSet,
};

use super::strand::{Step, Strand, entries, image};
use crate::{Band, Node, Schedule, ScheduleError, vars};

pub(crate) struct Timeline<'a> {
    pub params: Params,
    pub strands: Vec<Strand<'a>>,
}

/// Disjoint parts, few of them.
pub(crate) fn disjoint_parts(region: &Region, budget: &Budget) -> Result<Vec<Polyhedron>, OverBudget> {
    Ok(if region.parts().len() < 2 { region.clone() } else { region.coalesce(budget)?.disjoint(budget)? }
        .into_parts())
}

impl<'a> Timeline<'a> {
    /// The strands of a tree, over at least the parameters `params`.
    pub fn of_tree(schedule: &'a Schedule, params: &Params, budget: &Budget) -> Result<Self, ScheduleError> {
        let mut all = vec![params, schedule.domain.params()];
        schedule.root.visit(&mut |node| match node {
            Node::Leaf | Node::Mark(..) => {}
            Node::Band(band, _) => all.extend([band.members.params(), band.options.params()]),
            Node::Sequence(branches) | Node::Set(branches) => {
                all.extend(branches.iter().map(|(filter, _)| filter.params()))
            }
            Node::Filter(filter, _) => all.push(filter.params()),
            Node::Context(set, _) | Node::Guard(set, _) => all.push(set.params()),
            Node::Extension(map, _) | Node::Expansion { expansion: map, .. } => all.push(map.params()),
        });
        let mut timeline = Self { params: Params::join_all(all), strands: Vec::new() };
        let everything =
            schedule.domain.members().iter().filter_map(|set| set.tuple().map(Strand::new)).collect();
        let strands = timeline.filter(everything, &schedule.domain, budget)?;
        timeline.walk(&schedule.root, strands, budget)?;
        Ok(timeline)
    }

    /// The strands of a map to times, which are padded with zeros to one length.
    pub fn of_map(schedule: &UnionMap, params: &Params, budget: &Budget) -> Result<Self, ScheduleError> {
        let mut timeline = Self { params: params.join(schedule.params()), strands: Vec::new() };
        let len = schedule.members().iter().map(|map| map.tuples().1.len).max().unwrap_or(0);
        for map in schedule.members() {
            let mut strand = Strand::new(map.tuples().0);
            let times = strand.more_iterators(map.tuples().1.len);
            let values = [&strand.coordinates[..], &times].concat();
            strand.path =
                times.into_iter().pad_using(len, |_| Aff::ZERO).map(|time| Step::Time(time, None)).collect();
            timeline.strands.extend(timeline.restrict(strand, map, &values, budget)?);
        }
        Ok(timeline)
    }

    /// The strands on which `values` are an element of `relation`.
    pub fn restrict<'b, const M: bool>(
        &self,
        strand: Strand<'b>,
        relation: &Relation<M>,
        values: &[Aff],
        budget: &Budget,
    ) -> Result<Vec<Strand<'b>>, ScheduleError> {
        if relation.space().n_dims() != values.len() {
            return Err(ScheduleError::WrongDepth(relation.space().to_string()));
        }
        if relation.region().is_universe() {
            return Ok(vec![strand]);
        }
        let parts = disjoint_parts(relation.with_params(&self.params).region(), budget)?;
        let mut strands = strand.restrict(&parts, self.params.len(), values, budget)?;
        strands.iter_mut().for_each(Strand::solve_equalities);
        Ok(strands)
    }

    fn filter(
        &self,
        strands: Vec<Strand<'a>>,
        filter: &UnionSet,
        budget: &Budget,
    ) -> Result<Vec<Strand<'a>>, ScheduleError> {
        let mut kept = Vec::new();
        for strand in strands {
            if let [set] = filter.members_from(&strand.tuple) {
                let coordinates = strand.coordinates.clone();
                kept.extend(self.restrict(strand, set, &coordinates, budget)?);
            }
        }
        Ok(kept)
    }

    /// Gives each strand the value of one more band member.
    fn add_member(
        &self,
        strands: Vec<Strand<'a>>,
        band: &'a Band,
        member: usize,
        budget: &Budget,
    ) -> Result<Vec<Strand<'a>>, ScheduleError> {
        let (n_params, mut timed) = (self.params.len(), Vec::with_capacity(strands.len()));
        for mut strand in strands {
            let [function] = band.members.entries()[member].members_from(&strand.tuple) else {
                if strand.domain.is_empty(budget)? {
                    continue;
                }
                return Err(ScheduleError::Uncovered(strand.tuple));
            };
            let realigned = (function.params() != &self.params).then(|| function.with_params(&self.params));
            let (function, coordinates) =
                (realigned.as_ref().unwrap_or(function), std::mem::take(&mut strand.coordinates));
            let at = entries(n_params, &coordinates);
            let is_total = function.pieces().iter().any(|(region, _)| region.is_universe());
            if !is_total
                && !Region::from(strand.domain.clone())
                    .is_subset(&function.domain().region().substitute(&at), budget)?
            {
                return Err(ScheduleError::Uncovered(strand.tuple));
            }
            for ((region, value), mut strand) in
                function.pieces().iter().zip(std::iter::repeat_n(strand, function.pieces().len()))
            {
                strand.path.push(Step::Time(value.floor().substitute(&at), Some((band, member))));
                strand.coordinates = coordinates.clone();
                match function.pieces() {
                    [_] => timed.push(strand),
                    _ => timed.extend(strand.restrict(
                        &disjoint_parts(region, budget)?,
                        n_params,
                        &coordinates,
                        budget,
                    )?),
                }
            }
        }
        Ok(timed)
    }

    /// The strands that `extension` adds for the prefixes that `strands` have.
    fn extend(
        &self,
        strands: &[Strand<'a>],
        extension: &UnionMap,
        budget: &Budget,
    ) -> Result<Vec<Strand<'a>>, ScheduleError> {
        let (n_params, mut prefixes, mut added) = (self.params.len(), Region::empty(), Vec::new());
        let path = strands.first().map_or(Vec::new(), |first| first.path.clone());
        for strand in strands {
            prefixes = prefixes.union(&image(
                &strand.domain,
                n_params,
                &strand.times().cloned().collect_vec(),
                budget,
            )?);
        }
        for map in extension.members().iter().filter(|_| !strands.is_empty()) {
            let mut strand = Strand { path: path.clone(), ..Strand::new(map.tuples().1) };
            let mut values = Vec::new();
            for (index, step) in path.iter().enumerate() {
                if let Step::Time(_, member) = *step {
                    values.extend(strand.more_iterators(1));
                    strand.path[index] = Step::Time(values[values.len() - 1].clone(), member);
                }
            }
            values.extend_from_slice(&strand.coordinates);
            let map = map.with_params(&self.params);
            let reached = if map.tuples().0.len == 0 {
                map
            } else {
                map.with_region(map.region().intersect(&prefixes, budget)?)
            };
            added.extend(self.restrict(strand, &reached, &values, budget)?);
        }
        Ok(added)
    }

    fn walk(
        &mut self,
        node: &'a Node,
        mut strands: Vec<Strand<'a>>,
        budget: &Budget,
    ) -> Result<(), ScheduleError> {
        budget.spend(strands.len())?;
        match node {
            Node::Leaf => {
                self.strands.extend(strands);
                return Ok(());
            }
            Node::Sequence(branches) | Node::Set(branches) => {
                for (index, (filter, child)) in branches.iter().enumerate() {
                    let named =
                        strands.iter().filter(|strand| !filter.members_from(&strand.tuple).is_empty());
                    let mut share = self.filter(named.cloned().collect(), filter, budget)?;
                    let is_ordered = matches!(node, Node::Sequence(_));
                    share.iter_mut().for_each(|strand| strand.path.push(Step::Branch { index, is_ordered }));
                    self.walk(child, share, budget)?;
                }
                return Ok(());
            }
            Node::Band(band, _) => {
                for member in 0..band.members.entries().len() {
                    strands = self.add_member(strands, band, member, budget)?;
                }
            }
            Node::Filter(filter, _) => strands = self.filter(strands, filter, budget)?,
            Node::Mark(name, _) => strands.iter_mut().for_each(|strand| strand.path.push(Step::Mark(name))),
            Node::Context(context, _) => {
                if strands.first().is_some_and(|first| first.times().count() < context.space().n_dims()) {
                    return Err(ScheduleError::WrongDepth(context.space().to_string()));
                }
                let known = Rc::new(
                    context.with_params(&self.params).region().rename(&vars::as_counter(self.params.len())),
                );
                strands.iter_mut().for_each(|strand| strand.path.push(Step::Context(known.clone())));
            }
            Node::Guard(guard, _) => {
                for strand in std::mem::take(&mut strands) {
                    let prefix = strand.times().take(guard.space().n_dims()).cloned().collect_vec();
                    strands.extend(self.restrict(strand, guard, &prefix, budget)?);
                }
            }
            Node::Extension(extension, _) => strands.extend(self.extend(&strands, extension, budget)?),
            Node::Expansion { expansion, .. } => {
                for group in std::mem::take(&mut strands) {
                    for map in expansion.members_from(&group.tuple) {
                        let mut strand = Strand { tuple: map.tuples().1.clone(), ..group.clone() };
                        strand.coordinates = strand.more_iterators(strand.tuple.len);
                        let values = [&group.coordinates[..], &strand.coordinates].concat();
                        strands.extend(self.restrict(strand, map, &values, budget)?);
                    }
                }
            }
        }
        self.walk(node.children()[0], strands, budget)
    }

    pub fn to_map(&self, budget: &Budget) -> Result<UnionMap, ScheduleError> {
        let time = |step: &Step| match step {
            Step::Time(value, _) => Some(value.clone()),
            Step::Branch { index, .. } => Some(Aff::from(*index as i64)),
            Step::Mark(_) | Step::Context(_) => None,
        };
        let len =
            self.strands.iter().map(|strand| strand.path.iter().filter_map(time).count()).max().unwrap_or(0);
        let mut maps = Vec::new();
        for strand in &self.strands {
            let times = strand.path.iter().filter_map(time).pad_using(len, |_| Aff::ZERO);
            let region = image(
                &strand.domain,
                self.params.len(),
                &strand.coordinates.iter().cloned().chain(times).collect_vec(),
                budget,
            )?;
            maps.push(Map::new(self.params.clone(), strand.tuple.clone(), Tuple::unnamed(len), region));
        }
        Ok(UnionMap::new(&self.params, maps, budget)?)
    }
}
