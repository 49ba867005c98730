//! The walk down the paths of all strands.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, Int, Params, Polyhedron, Region, Set, Solver, Spaced, Var};

use super::guard::{self, Graft, conditions};
use super::nest::{Level, Nest};
use super::options::{Options, Zones};
use super::{Code, Command, Result};
use crate::schedules::strand::Step;
use crate::schedules::timeline::Timeline;
use crate::vars::{self, Role};

/// Some instances of a strand.
#[derive(Clone)]
pub(super) struct Item<'a> {
    pub nest: &'a Nest<'a>,
    /// Their constraints on the loops so far that the code around is not known to ensure.
    pub slice: Polyhedron,
    /// How far their time at this level lies after the loop's counter.
    pub shift: Int,
}

/// A point of the generated code.
pub(super) struct Scope {
    /// The index of the next step in the paths.
    pub step: usize,
    /// What holds whenever control gets here.
    pub known: Solver,
    /// The contexts above that are not convex.
    pub facts: Region,
    /// The value of each time so far, in terms of the loops' counters.
    pub times: Vec<Aff>,
}

impl Scope {
    pub fn depth(&self) -> usize {
        self.times.len()
    }

    pub fn counter(&self) -> Var {
        vars::counter(self.depth())
    }

    /// The substitution that expresses times by the loops' counters.
    pub fn time(&self) -> impl Fn(Var) -> Option<Aff> {
        |var| match vars::role(var) {
            Role::Counter(depth) => self.times.get(depth).filter(|time| time.as_var() != Some(var)).cloned(),
            _ => None,
        }
    }

    /// Runs `work` one step further, with the next time if one is given.
    pub fn next<T>(&mut self, time: Option<Aff>, work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth();
        self.times.extend(time);
        self.step += 1;
        let result = work(self);
        self.step -= 1;
        self.times.truncate(depth);
        result
    }

    pub fn knowing(&self, more: &Polyhedron) -> Self {
        Self {
            step: self.step,
            known: self.known.with(more.constraints()),
            facts: self.facts.clone(),
            times: self.times.clone(),
        }
    }

    fn with_context(&self, context: &Region, budget: &Budget) -> Result<Self> {
        let mut inner = self.knowing(&Polyhedron::envelope(context.parts(), budget)?);
        if context.parts().len() > 1 {
            inner.facts = inner.facts.intersect(context, budget)?;
        }
        Ok(inner)
    }
}

pub(super) struct Generator<'a> {
    params: &'a Params,
    options: &'a Options,
    /// The zones of each dimension of a schedule map.
    zones: Vec<Zones>,
    pub budget: &'a Budget,
}

pub(super) fn generate(
    timeline: &Timeline,
    context: &Set,
    options: &Options,
    budget: &Budget,
) -> Result<Code> {
    let (tuples, mut nests) =
        (timeline.strands.iter().map(|strand| &strand.tuple).sorted().dedup().collect_vec(), Vec::new());
    for (index, strand) in timeline.strands.iter().enumerate() {
        nests.extend(Nest::new(
            strand,
            tuples.partition_point(|&tuple| *tuple < strand.tuple),
            index,
            budget,
        )?);
    }
    let mut generator = Generator { params: &timeline.params, options, zones: Vec::new(), budget };
    let context = context.parameter_values(budget)?.with_params(&timeline.params);
    let root = Scope {
        step: 0,
        known: Solver::new(&Polyhedron::universe()),
        facts: Region::universe(),
        times: Vec::new(),
    };
    let items = nests.iter().map(|nest| Item { nest, slice: nest.guard.clone(), shift: Int::ZERO }).collect();
    let mut grafts = Vec::new();
    let mut root = root.with_context(context.region(), budget)?;
    generator.node(items, &mut root, &mut grafts)?;
    Ok(Code {
        params: timeline.params.clone(),
        body: guard::commands(grafts, root.known.polyhedron(), budget)?.0,
    })
}

impl Generator<'_> {
    /// Appends the code for `items`, whose paths agree up to the scope's step.
    pub fn node(&mut self, mut items: Vec<Item>, scope: &mut Scope, out: &mut Vec<Graft>) -> Result<()> {
        self.budget.spend(items.len())?;
        let Some(nest) = items.first().map(|item| item.nest) else { return Ok(()) };
        match nest.path.get(scope.step) {
            None => self.leaf(items, scope, out),
            Some(Step::Branch { .. }) => {
                let index = |item: &Item| {
                    if let Step::Branch { index, .. } = item.nest.path[scope.step] { index } else { 0 }
                };
                groups_by(items, index)
                    .into_iter()
                    .try_for_each(|(_, branch)| scope.next(None, |scope| self.node(branch, scope, out)))
            }
            Some(Step::Context(context)) => {
                let mut inner = scope.with_context(&context.substitute(&scope.time()), self.budget)?;
                inner.next(None, |inner| self.node(items, inner, out))
            }
            Some(Step::Mark(name)) => {
                let mut inner = Vec::new();
                scope.next(None, |scope| self.node(items, scope, &mut inner))?;
                if !inner.is_empty() {
                    let graft = Graft::join(inner, None, &scope.known, self.budget)?;
                    out.push(Graft {
                        commands: vec![Command::Mark { name: (*name).to_owned(), body: graft.commands }],
                        ..graft
                    });
                }
                Ok(())
            }
            Some(Step::Time(_, member)) => {
                let depth = scope.depth();
                let constant = |item: &Item| {
                    if let Level::Constant(value) = &item.nest.levels[depth] {
                        Some(value.clone())
                    } else {
                        None
                    }
                };
                if items.iter().all(|item| constant(item).is_some()) {
                    let mut groups = groups_by(items, constant).into_iter();
                    return groups.try_for_each(|(time, group)| {
                        scope.next(time.map(Aff::from), |scope| self.node(group, scope, out))
                    });
                }
                for item in &mut items {
                    item.slice = item.slice.intersect(&item.nest.level(depth).substitute(&scope.time()));
                    item.shift = Int::ZERO;
                }
                let zones = match member {
                    Some((band, member)) => band.zones(*member, depth, self.params, self.budget)?,
                    None => {
                        while self.zones.len() <= depth {
                            self.zones.push(self.options.zones(self.zones.len(), self.budget)?);
                        }
                        self.zones[depth].clone()
                    }
                };
                self.divide(items, &zones, scope, out)
            }
        }
    }

    /// Simplifies each slice in the scope, and drops the items that have no instance there.
    pub fn simplify(&self, items: &mut Vec<Item>, scope: &mut Scope) -> Result<()> {
        let mut done = Vec::<(Polyhedron, Polyhedron)>::new();
        for item in items.iter_mut() {
            item.slice = match done.iter().rfind(|(slice, _)| *slice == item.slice) {
                Some((_, simple)) => simple.clone(),
                None => {
                    let simple = item.slice.without_constant_floors(&scope.known, self.budget)?;
                    let simple = scope.known.gist(&simple, self.budget)?;
                    done.push((std::mem::take(&mut item.slice), simple.clone()));
                    simple
                }
            };
        }
        items.retain(|item| !item.slice.is_plainly_empty());
        Ok(())
    }

    /// One call for each list of arguments, under the union of the conditions for it.
    fn leaf(&self, mut items: Vec<Item>, scope: &mut Scope, out: &mut Vec<Graft>) -> Result<()> {
        self.simplify(&mut items, scope)?;
        let arguments = |item: &Item| {
            item.nest.arguments.iter().map(|argument| argument.substitute(&scope.time())).collect_vec()
        };
        let mut calls = items.iter().map(|item| (arguments(item), item.slice.clone())).collect_vec();
        if !calls.iter().map(|call| &call.0).all_equal() {
            self.share_arguments(&mut calls, scope)?;
        }
        calls.sort();
        for group in calls.chunk_by(|a, b| a.0 == b.0) {
            let simple = |argument: &Aff| {
                if argument.has_floors() {
                    scope.known.simplify(argument, self.budget)
                } else {
                    Ok(argument.clone())
                }
            };
            let call = Command::Call {
                name: items[0].nest.tuple.name.clone(),
                arguments: group[0].0.iter().map(simple).try_collect()?,
            };
            if let Some(guard) = self.guard(group.iter().map(|call| call.1.clone()).collect(), scope)? {
                out.push(Graft { guard, enforced: vec![Polyhedron::universe()], commands: vec![call] });
            }
        }
        Ok(())
    }

    /// Gives all calls the same expression for an argument, if that of one is right for all.
    fn share_arguments(&self, calls: &mut [(Vec<Aff>, Polyhedron)], scope: &Scope) -> Result<()> {
        let mut solvers = calls.iter().map(|call| scope.known.with(call.1.constraints())).collect_vec();
        for index in 0..calls[0].0.len() {
            for candidate in calls.iter().map(|call| call.0[index].clone()).sorted().dedup().collect_vec() {
                let fits = calls.iter().zip(&mut solvers).map(|(call, known)| {
                    known.implies(&Constraint::equal(&call.0[index], &candidate), self.budget)
                });
                if fits.process_results(|mut fits| fits.all(|fits| fits))? {
                    calls.iter_mut().for_each(|call| call.0[index] = candidate.clone());
                    break;
                }
            }
        }
        Ok(())
    }

    /// The conditions for `region`; `None` if it has no point here.
    fn guard(&self, mut region: Region, scope: &mut Scope) -> Result<Option<Vec<Region>>> {
        if region.parts().len() > 1 || !(scope.facts.is_universe() || region.is_universe()) {
            let known = scope.facts.restrict(scope.known.polyhedron());
            region = region
                .restrict(scope.known.polyhedron())
                .coalesce(self.budget)?
                .gist_in(&known, self.budget)?;
            // The parts of a condition may overlap, so each can grow to all that the union allows.
            let mut grown = region.parts().to_vec();
            for part in grown.iter_mut().filter(|_| region.parts().len() > 1) {
                for constraint in part.clone().constraints().iter().rev() {
                    let larger = part.filter(|other| other != constraint);
                    if known.restrict(&larger).is_subset(&region, self.budget)? {
                        *part = larger;
                    }
                }
            }
            region = Region::from_iter(grown);
        }
        let Some(first) = region.parts().first() else { return Ok(None) };
        let common = first.filter(|c| region.parts().iter().all(|part| part.plainly_implies(c)));
        let choice: Region =
            region.parts().iter().map(|part| part.filter(|c| !common.plainly_implies(c))).collect();
        Ok(Some(
            conditions(&common, &mut scope.known, self.budget)?
                .into_iter()
                .chain((!choice.is_universe()).then_some(choice))
                .collect(),
        ))
    }
}

/// The items with each key, by key.
pub(super) fn groups_by<'a, K: Ord>(
    items: Vec<Item<'a>>,
    key: impl Fn(&Item) -> K,
) -> Vec<(K, Vec<Item<'a>>)> {
    if let [only] = &items[..] {
        return vec![(key(only), items)];
    }
    let mut groups = BTreeMap::<K, Vec<Item>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_iter().collect()
}
