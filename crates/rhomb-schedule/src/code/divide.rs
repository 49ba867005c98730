//! Dividing the instances at one time dimension among loops that run one after another.
//!
//! The options first cut the dimension into zones. In each, the items that need not be interleaved fall into
//! groups, and the ranges of a group are cut into disjoint *cells* (Quilleré, Rajopadhye and Wilde, "Generation of
//! efficient nested loops from polyhedra", 2000). Whatever cannot be put in order shares a loop.

use itertools::Itertools;
use rhomb_sets::{Aff, Constraint, Polyhedron, Region, Solver};

use super::Result;
use super::generate::{Generator, Item, Scope};
use super::guard::Graft;
use super::nest::untangled;
use super::options::{LoopType, Zones};
use crate::graph::strong_components;
use crate::schedules::strand::Step;
use crate::vars;

/// The distinct slices of `items`, and for each item the index of its own.
pub(super) fn distinct_slices(items: &[Item]) -> (Vec<Polyhedron>, Vec<usize>) {
    let mut slices = Vec::new();
    let mut index = |item: &Item| {
        slices.iter().rposition(|slice| *slice == item.slice).unwrap_or_else(|| {
            slices.push(item.slice.clone());
            slices.len() - 1
        })
    };
    let indices = items.iter().map(&mut index).collect();
    (slices, indices)
}

/// The items restricted to each part of `region`.
fn restricted<'a>(items: &[Item<'a>], region: &Region) -> Vec<Item<'a>> {
    let pairs = items.iter().cartesian_product(region.parts());
    pairs
        .map(|(item, part)| Item {
            nest: item.nest,
            slice: item.slice.intersect(part),
            shift: item.shift.clone(),
        })
        .collect()
}

impl Generator<'_> {
    pub(super) fn divide(
        &mut self,
        mut items: Vec<Item>,
        zones: &Zones,
        scope: &mut Scope,
        out: &mut Vec<Graft>,
    ) -> Result<()> {
        if let [(_, kind)] = zones[..] {
            self.simplify(&mut items, scope)?;
            return self.zone(items, kind, scope, out);
        }
        let (mut shares, mut kinds) = (Vec::new(), Vec::new());
        for (zone, kind) in zones {
            let mut share = restricted(&items, &zone.substitute(&scope.time()));
            self.simplify(&mut share, scope)?;
            if !share.is_empty() {
                shares.push(share);
                kinds.push(*kind);
            }
        }
        let ranges = shares.iter().map(|share| distinct_slices(share).0).collect_vec();
        for group in self.order(&ranges, scope)? {
            if let [only] = group[..] {
                self.zone(std::mem::take(&mut shares[only]), kinds[only], scope, out)?;
                continue;
            }
            // These zones lie between each other's parts, so each slice is placed on its own.
            let mixed = group
                .iter()
                .flat_map(|&index| shares[index].iter().map(move |item| (item, index)))
                .collect_vec();
            let items = mixed.iter().map(|pair| pair.0.clone()).collect();
            for part in self.groups(items, false, scope)? {
                let kind = |item: &Item| {
                    mixed.iter().find(|pair| pair.0.slice == item.slice).map(|pair| kinds[pair.1])
                };
                let kind = part.iter().filter_map(kind).all_equal_value().unwrap_or(LoopType::Separate);
                self.zone(part, kind, scope, out)?;
            }
        }
        Ok(())
    }

    fn zone(
        &mut self,
        items: Vec<Item>,
        kind: LoopType,
        scope: &mut Scope,
        out: &mut Vec<Graft>,
    ) -> Result<()> {
        for mut group in self.groups(items, kind == LoopType::Atomic, scope)? {
            if group.iter().map(|item| &item.slice).all_equal() && kind != LoopType::Unroll {
                self.make_loop(group, scope, out)?;
                continue;
            }
            self.shift_strides(&mut group, scope)?;
            match kind {
                LoopType::Unroll => self.unroll(group, scope, out)?,
                LoopType::Atomic => self.make_loop(group, scope, out)?,
                _ => self
                    .cells(group, kind, scope)?
                    .into_iter()
                    .try_for_each(|cell| self.make_loop(cell, scope, out))?,
            }
        }
        Ok(())
    }

    /// Whether, in one iteration of the outer loops, a time in `a` can exceed one in `b`.
    fn can_exceed(&self, a: &mut Solver, b: &Polyhedron, scope: &Scope) -> Result<bool> {
        let (counter, other) = (scope.counter(), vars::sink(0));
        let later = b.constraints().iter().map(|c| c.rename(&|var| if var == counter { other } else { var }));
        Ok(!a.excludes(&later.chain([Constraint::lt(other, counter)]).collect_vec(), self.budget)?)
    }

    /// Puts disjoint unions of ranges in order. Those in one list cannot be ordered among themselves.
    fn order(&self, ranges: &[Vec<Polyhedron>], scope: &Scope) -> Result<Vec<Vec<usize>>> {
        let mut edges = Vec::new();
        for (a, own) in ranges.iter().enumerate().filter(|_| ranges.len() > 1) {
            for range in own {
                let mut range = scope.known.with(range.constraints());
                for (b, other) in ranges
                    .iter()
                    .enumerate()
                    .flat_map(|(b, others)| others.iter().map(move |other| (b, other)))
                {
                    if a != b && edges.last() != Some(&(b, a)) && self.can_exceed(&mut range, other, scope)? {
                        edges.push((b, a));
                    }
                }
            }
        }
        Ok(strong_components(ranges.len(), &edges))
    }

    /// Whether an instance of `a` can have to run after one of `b` that has the same time at this level. `both`
    /// holds their common times.
    fn follows_inside(&self, a: &Item, b: &Item, both: &Solver, scope: &Scope) -> Result<bool> {
        let (mut depth, mut equal) = (scope.depth(), Vec::new());
        for steps in a.nest.path.iter().zip(&b.nest.path).skip(scope.step + 1) {
            match steps {
                (Step::Branch { index: ours, is_ordered }, Step::Branch { index: theirs, .. })
                    if ours != theirs =>
                {
                    return Ok(*is_ordered && ours > theirs && !both.with(&equal).is_empty(self.budget)?);
                }
                (Step::Time(ours, _), Step::Time(theirs, _)) => {
                    depth += 1;
                    if let Some((ours, theirs)) = ours.as_constant().zip(theirs.as_constant()) {
                        if ours == theirs {
                            continue;
                        }
                        return Ok(ours > theirs && !both.with(&equal).is_empty(self.budget)?);
                    }
                    let [ours, theirs] = [a, b].map(|item| item.nest.level(depth).substitute(&scope.time()));
                    let (counter, other) = (vars::counter(depth), vars::sink(0));
                    equal.extend_from_slice(ours.constraints());
                    let later = theirs
                        .assign(counter, &Aff::from(other))
                        .with(equal.iter().cloned().chain([Constraint::lt(other, counter)]));
                    if !both.polyhedron().excludes(later.constraints(), self.budget)? {
                        return Ok(true);
                    }
                    equal.extend_from_slice(theirs.constraints());
                }
                // What is below a mark stays together.
                (Step::Mark(_), _) => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    /// The finest groups that can run one after another, in order.
    fn groups<'a>(
        &self,
        items: Vec<Item<'a>>,
        keep_statements: bool,
        scope: &Scope,
    ) -> Result<Vec<Vec<Item<'a>>>> {
        let (slices, slice_of) = distinct_slices(&items);
        if slices.len() < 2 {
            return Ok(if items.is_empty() { Vec::new() } else { vec![items] });
        }
        let mut solvers = slices.iter().map(|slice| scope.known.with(slice.constraints())).collect_vec();
        // Slices that are known to share a loop need no more questions.
        let (mut leader, mut edges) = ((0..slices.len()).collect_vec(), Vec::new());
        for (a, b) in (0..slices.len()).tuple_combinations() {
            if leader[a] == leader[b] {
                continue;
            }
            let mut after = [
                self.can_exceed(&mut solvers[a], &slices[b], scope)?,
                self.can_exceed(&mut solvers[b], &slices[a], scope)?,
            ];
            if after != [true; 2] && !solvers[a].excludes(slices[b].constraints(), self.budget)? {
                let both = Solver::from(solvers[a].polyhedron().intersect(&slices[b]));
                let having = |slice: usize| {
                    items.iter().zip(&slice_of).filter(move |pair| *pair.1 == slice).map(|pair| pair.0)
                };
                for (x, y) in having(a).cartesian_product(having(b)) {
                    after[0] = after[0] || self.follows_inside(x, y, &both, scope)?;
                    after[1] = after[1] || self.follows_inside(y, x, &both, scope)?;
                }
            }
            edges.extend(
                [(b, a), (a, b)].into_iter().zip(after).filter_map(|(edge, holds)| holds.then_some(edge)),
            );
            if after == [true; 2] {
                let (kept, merged) = (leader[a], leader[b]);
                leader.iter_mut().filter(|leader| **leader == merged).for_each(|leader| *leader = kept);
            }
        }
        for ((x, &a), (y, &b)) in items.iter().zip(&slice_of).tuple_combinations().filter(|_| keep_statements)
        {
            edges.extend([(a, b), (b, a)].into_iter().filter(|_| x.nest.tuple == y.nest.tuple));
        }
        let components = strong_components(slices.len(), &edges);
        let mut groups = vec![Vec::new(); components.len()];
        for (item, slice) in items.into_iter().zip(slice_of) {
            groups[components.iter().position(|component| component.contains(&slice)).unwrap_or_default()]
                .push(item);
        }
        Ok(groups)
    }

    /// The items of each loop for a group, in order.
    fn cells<'a>(
        &self,
        items: Vec<Item<'a>>,
        kind: LoopType,
        scope: &mut Scope,
    ) -> Result<Vec<Vec<Item<'a>>>> {
        let (counter, budget, known) = (scope.counter(), self.budget, scope.known.polyhedron().clone());
        let mut ranges = Vec::new();
        let is_bound = |c: &Constraint| c.uses(counter) && !c.aff().divides(|var| var == counter);
        for item in &items {
            let mut range = untangled(&item.slice, counter, budget)?.filter(is_bound);
            if kind == LoopType::Separate && !range.constraints().iter().any(Constraint::is_equality) {
                let stated = item
                    .nest
                    .stated
                    .filter(|c| c.aff().last_var() == Some(counter))
                    .substitute(&scope.time());
                let stated = stated.assign(counter, &(Aff::from(counter) + &item.shift));
                range = stated.filter(|c| range.plainly_implies(c));
            }
            ranges.push(range);
        }
        let ranges = ranges.into_iter().sorted().dedup().collect_vec();
        if ranges.len() < 2 {
            return Ok(vec![items]);
        }
        let mut cells = Vec::<Polyhedron>::new();
        if kind == LoopType::Default {
            cells = Region::from_iter(ranges.iter().cloned())
                .restrict(&known)
                .coalesce(budget)?
                .restrict(&known)
                .disjoint(budget)?
                .into_parts();
        }
        for range in ranges.iter().map(|range| range.intersect(&known)).filter(|_| kind == LoopType::Separate)
        {
            let (whole, mut fresh) = (Region::from(range.clone()), Region::from(range.clone()));
            for old in std::mem::take(&mut cells) {
                let (both, old) = (old.intersect(&range), Region::from(old));
                if both.is_empty(budget)? {
                    cells.extend(old.into_parts());
                    continue;
                }
                cells.extend(old.subtract(&whole, budget)?.into_parts().into_iter().chain([both]));
                fresh = fresh.subtract(&old, budget)?;
            }
            cells.extend(fresh.into_parts());
        }
        let (mut shares, mut ranges) = (Vec::new(), Vec::new());
        for cell in cells {
            let cell = scope.known.gist(&cell, budget)?;
            let mut share = restricted(&items, &cell.clone().into());
            self.simplify(&mut share, scope)?;
            if !share.is_empty() {
                ranges.push(vec![if share.iter().map(|item| &item.slice).all_equal() {
                    share[0].slice.clone()
                } else {
                    cell
                }]);
                shares.push(share);
            }
        }
        let order = self.order(&ranges, scope)?;
        Ok(order
            .into_iter()
            .map(|group| group.into_iter().flat_map(|index| std::mem::take(&mut shares[index])).collect())
            .collect())
    }
}
