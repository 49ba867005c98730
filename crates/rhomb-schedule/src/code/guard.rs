//! Conditions on their way up the generated code.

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
    pub fn join(mut grafts: Vec<Self>, counter: Option<Var>) -> Self {
        let is_inner = |condition: &Region| {
            condition.parts().iter().any(|part| part.mentions(|var| Some(var) == counter))
        };
        let mut guard = grafts.iter().flat_map(|graft| &graft.guard).sorted().dedup().cloned().collect_vec();
        guard.retain(|condition| {
            !is_inner(condition) && grafts.iter().all(|graft| ensures(&graft.guard, condition))
        });
        let mut enforced = Vec::new();
        for graft in &mut grafts {
            graft.guard.retain(|condition| !guard.contains(condition));
            let tested = constraints(&graft.guard);
            enforced.extend(
                graft
                    .enforced
                    .drain(..)
                    .map(|part| if tested.is_universe() { part } else { part.intersect(&tested) }),
            );
        }
        enforced.sort();
        enforced.dedup();
        if enforced.len() > MAX_ALTERNATIVES {
            let all = enforced.iter().flat_map(Polyhedron::constraints);
            enforced =
                vec![all.filter(|c| enforced.iter().all(|part| part.plainly_implies(c))).cloned().collect()];
        }
        Self { guard, enforced, commands: commands(grafts) }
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
        if self.enforced.iter().all(|part| !part.is_universe()) {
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

/// The grafts in order under their guards. Neighbours share the tests that they have in common, and one that
/// fails the test before it goes into its `else`.
pub(super) fn commands(grafts: Vec<Graft>) -> Vec<Command> {
    let (mut done, mut rest) = (Vec::new(), std::collections::VecDeque::from(grafts));
    let run = |rest: &std::collections::VecDeque<Graft>, condition: &Region| {
        rest.iter().take_while(|graft| ensures(&graft.guard, condition)).count()
    };
    while let Some(first) = rest.front() {
        let Some(len) = first.guard.iter().map(|condition| run(&rest, condition)).max() else {
            done.extend(rest.pop_front().into_iter().flat_map(|graft| graft.commands));
            continue;
        };
        let mut condition =
            first.guard.iter().filter(|&condition| run(&rest, condition) == len).cloned().collect_vec();
        let opposite =
            |condition: &Region| as_constraint(condition)?.negations().exactly_one().ok().map(Region::from);
        let n_opposed = |condition: &Region| {
            opposite(condition).map_or(0, |other| {
                rest.iter().skip(len).take_while(|graft| ensures(&graft.guard, &other)).count()
            })
        };
        let (n_otherwise, test) =
            condition.iter().map(|test| (n_opposed(test), test.clone())).max().unwrap_or_default();
        if n_otherwise > 0 {
            condition = vec![test.clone()];
        }
        let mut take = |count: usize, tested: &[Region]| {
            let mut taken = rest.drain(..count).collect_vec();
            taken.iter_mut().for_each(|graft| graft.guard.retain(|own| !tested.contains(own)));
            commands(taken)
        };
        let (then, otherwise) = (take(len, &condition), take(n_otherwise, opposite(&test).as_slice()));
        done.push(Command::If { condition, then, otherwise });
    }
    done
}
