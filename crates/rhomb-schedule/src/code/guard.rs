//! Conditions on their way up the generated code.

use std::collections::VecDeque;

use itertools::Itertools;
use rhomb_sets::{Budget, Constraint, OverBudget, Polyhedron, Region, Solver, Var};

use super::Command;

/// Beyond this many alternatives, what code enforces is cut down to what they have in common.
const MAX_ALTERNATIVES: usize = 12;

/// Code that is right if it runs exactly when its guard holds.
pub(super) struct Graft {
    /// All of these hold. Each is one constraint, or a disjunction.
    pub guard: Vec<Region>,
    /// The code calls nothing unless some values of its own counters satisfy one of these.
    pub enforced: Vec<Polyhedron>,
    pub commands: Vec<Command>,
}

fn as_constraint(condition: &Region) -> Option<&Constraint> {
    condition.parts().iter().exactly_one().ok()?.constraints().iter().exactly_one().ok()
}

/// The constraints of `part`, as simple as `known` makes them.
pub(super) fn conditions(
    part: &Polyhedron,
    known: &mut Solver,
    budget: &Budget,
) -> Result<Vec<Region>, OverBudget> {
    part.constraints()
        .iter()
        .map(|constraint| Ok(known.round(constraint, budget)?.into()))
        .filter_ok(|condition: &Region| !condition.is_universe())
        .collect()
}

/// Whether `guard` has `condition`, or a parallel one that is stronger.
fn ensures(guard: &[Region], condition: &Region) -> bool {
    match as_constraint(condition) {
        Some(constraint) => guard.iter().filter_map(as_constraint).any(|own| own.plainly_implies(constraint)),
        None => guard.contains(condition),
    }
}

fn constraints(guard: &[Region]) -> Polyhedron {
    guard.iter().filter_map(as_constraint).cloned().collect()
}

impl Graft {
    /// Makes one of several. The conditions that all share, and that do not use `counter`, stay outside.
    pub fn join(
        mut grafts: Vec<Self>,
        counter: Option<Var>,
        known: &Solver,
        budget: &Budget,
    ) -> Result<Self, OverBudget> {
        let is_inner = |condition: &Region| {
            condition.parts().iter().any(|part| part.mentions(|var| Some(var) == counter))
        };
        let mut guard = grafts.iter().flat_map(|graft| &graft.guard).sorted().dedup().cloned().collect_vec();
        guard.retain(|condition| {
            !is_inner(condition) && grafts.iter().all(|graft| ensures(&graft.guard, condition))
        });
        grafts.iter_mut().for_each(|graft| graft.guard.retain(|condition| !guard.contains(condition)));
        let (commands, mut enforced) =
            commands(grafts, &known.polyhedron().intersect(&constraints(&guard)), budget)?;
        enforced.sort();
        enforced.dedup();
        if enforced.len() > MAX_ALTERNATIVES {
            let all = enforced.iter().flat_map(Polyhedron::constraints);
            enforced =
                vec![all.filter(|c| enforced.iter().all(|part| part.plainly_implies(c))).cloned().collect()];
        }
        Ok(Self { guard, enforced, commands })
    }

    /// Adds `more` to the guard, and drops from it what `known` and the code itself ensure.
    pub fn require(
        &mut self,
        more: &Polyhedron,
        known: &mut Solver,
        budget: &Budget,
    ) -> Result<(), OverBudget> {
        let all = constraints(&self.guard).intersect(more);
        if all.is_universe() {
            return Ok(());
        }
        let mut kept = known.gist(&all, budget)?;
        if !self.enforced.is_empty() && self.enforced.iter().all(|part| !part.is_universe()) {
            let mut cases = self.enforced.iter().map(|part| known.with(part.constraints())).collect_vec();
            for constraint in kept.clone().constraints().iter().rev() {
                let others = kept.filter(|other| other != constraint);
                let escapes = constraint
                    .negations()
                    .map(|negation| [others.constraints(), &[negation]].concat())
                    .collect_vec();
                let mut is_implied = true;
                for case in &mut cases {
                    for escape in &escapes {
                        is_implied = is_implied && case.excludes(escape, budget)?;
                    }
                }
                if is_implied {
                    kept = others;
                }
            }
        }
        self.guard.retain(|condition| as_constraint(condition).is_none());
        self.guard.splice(..0, conditions(&kept, known, budget)?);
        Ok(())
    }
}

/// The one constraint that holds in `known` exactly where `condition` fails, if there is one.
fn opposite(
    condition: &Region,
    known: &Polyhedron,
    budget: &Budget,
) -> Result<Option<Constraint>, OverBudget> {
    let mut sides = as_constraint(condition).into_iter().flat_map(Constraint::negations).collect_vec();
    if let [below, above] = &sides[..] {
        let are_excluded = [
            known.excludes(std::slice::from_ref(below), budget)?,
            known.excludes(std::slice::from_ref(above), budget)?,
        ];
        sides = sides
            .into_iter()
            .zip(are_excluded)
            .filter_map(|(side, is_excluded)| (!is_excluded).then_some(side))
            .collect();
    }
    Ok(sides.into_iter().exactly_one().ok())
}

/// The grafts in order under their guards, where `known` holds. Neighbours share the tests that they have in
/// common, and those that fail the test before them go into its `else`. With the commands comes what they enforce
/// even where `known` fails.
pub(super) fn commands(
    grafts: Vec<Graft>,
    known: &Polyhedron,
    budget: &Budget,
) -> Result<(Vec<Command>, Vec<Polyhedron>), OverBudget> {
    let (mut done, mut enforced, mut rest) = (Vec::new(), Vec::new(), VecDeque::from(grafts));
    while let Some(first) = rest.front() {
        let ensuring = |skip: usize, condition: &Region| {
            rest.iter().skip(skip).take_while(|graft| ensures(&graft.guard, condition)).count()
        };
        let run = |condition: &Region| {
            (0..ensuring(0, condition))
                .rfind(|&index| rest[index].guard.contains(condition))
                .map_or(1, |last| last + 1)
        };
        let Some(len) = first.guard.iter().map(run).max() else {
            let graft = rest.pop_front().expect("there is a first");
            done.extend(graft.commands);
            enforced.extend(graft.enforced);
            continue;
        };
        let mut condition =
            first.guard.iter().filter(|&condition| run(condition) == len).cloned().collect_vec();
        let mut choices = Vec::new();
        for test in condition.iter().filter(|_| rest.get(len).is_some_and(|next| !next.guard.is_empty())) {
            choices.extend(
                opposite(test, known, budget)?
                    .map(Region::from)
                    .map(|other| (ensuring(len, &other), test.clone(), other)),
            );
        }
        let (mut n_otherwise, mut failed) = (0, Vec::new());
        if let Some((count @ 1.., test, other)) = choices.into_iter().max() {
            (n_otherwise, condition, failed) = (count, vec![test], vec![other]);
        }
        let mut take = |count: usize, tested: &[Region]| {
            let (mut taken, mut known) =
                (rest.drain(..count).collect_vec(), Solver::from(known.intersect(&constraints(tested))));
            for graft in &mut taken {
                graft.guard.retain(|own| !tested.contains(own));
                graft.require(&Polyhedron::universe(), &mut known, budget)?;
            }
            commands(taken, known.polyhedron(), budget)
        };
        let ((then, if_true), (otherwise, if_false)) = (take(len, &condition)?, take(n_otherwise, &failed)?);
        let tested = constraints(&condition);
        enforced.extend(if_true.iter().map(|part| part.intersect(&tested)));
        let sides = tested.constraints().iter().flat_map(Constraint::negations);
        enforced.extend(sides.cartesian_product(&if_false).map(|(side, part)| part.with([side])));
        done.push(Command::If { condition, then, otherwise });
    }
    Ok((done, enforced))
}
