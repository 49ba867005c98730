//! Merging scalars, and finding the loops that each is private to.
//!
//! An accumulator appears in SSA form as a web of phis. Scalars that are copied to each other merge unless
//! one is written while the other is live (Chaitin's coalescing), which turns the web back into one
//! variable and removes the copies. A variable that is dead at a loop's header and used only inside that
//! loop gets an element for each iteration, so it causes no dependences between iterations.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rhomb_ir::{InstId, Type};

use super::lower::{Place, Program, ScalarId, Step};
use crate::{NodeId, NodeKind};

pub(super) struct Scalars {
    /// The type of each variable that remains, and how many outer loops it is private to.
    pub variables: BTreeMap<ScalarId, (Type, usize)>,
    pub results: Vec<(InstId, ScalarId)>,
}

fn read_scalar(step: &Step, node: NodeId) -> Option<ScalarId> {
    if let NodeKind::Load(Place::Scalar(scalar)) = step.body.nodes[node].kind { Some(scalar) } else { None }
}

fn reads(step: &Step) -> BTreeSet<ScalarId> {
    let needed = step.body.needed_by(step.body.effects().chain(step.writes.iter().map(|&(_, node)| node)));
    (0..needed.len()).filter(|&node| needed[node]).filter_map(|node| read_scalar(step, node)).collect()
}

/// The scalars that are live at the start and at the end of each step.
fn liveness(program: &Program) -> (Vec<BTreeSet<ScalarId>>, Vec<BTreeSet<ScalarId>>) {
    let mut live_in = program.steps.iter().map(reads).collect_vec();
    let results = |step: &Step| {
        program.results.iter().map(|&(_, scalar)| scalar).filter(|_| step.successors.is_empty()).collect()
    };
    let mut live_out: Vec<BTreeSet<_>> = program.steps.iter().map(results).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, step) in program.steps.iter().enumerate().rev() {
            live_out[index].extend(step.successors.iter().flat_map(|&next| &live_in[next]));
            for &scalar in
                live_out[index].iter().filter(|&&scalar| step.writes.iter().all(|write| write.0 != scalar))
            {
                changed |= live_in[index].insert(scalar);
            }
        }
    }
    (live_in, live_out)
}

/// The variable that each scalar merges into.
fn coalesce(program: &Program) -> Vec<ScalarId> {
    let (_, live_out) = liveness(program);
    let (mut conflicts, mut copies) = (Vec::new(), Vec::new());
    for (step, live) in program.steps.iter().zip(&live_out) {
        for &(scalar, node) in &step.writes {
            let source = read_scalar(step, node);
            copies.extend(source.map(|source| (std::cmp::Reverse(step.loops.len()), scalar, source)));
            let holds_the_same = |other: ScalarId| match step.writes.iter().find(|write| write.0 == other) {
                Some(write) => write.1 == node,
                None => source == Some(other),
            };
            let others = live.iter().copied().chain(step.writes.iter().map(|write| write.0));
            conflicts.extend(others.filter(|&other| !holds_the_same(other)).map(|other| (scalar, other)));
        }
    }
    let mut variables = (0..program.scalar_types.len()).collect_vec();
    // Copies in the deepest loops matter most, so they go first.
    for (_, a, b) in copies.into_iter().sorted() {
        let (a, b) = (variables[a], variables[b]);
        if !conflicts.iter().any(|&(x, y)| [(a, b), (b, a)].contains(&(variables[x], variables[y]))) {
            variables.iter_mut().filter(|variable| **variable == b).for_each(|variable| *variable = a);
        }
    }
    variables
}

/// Rewrites `program` to use merged variables.
pub(super) fn assign(program: &mut Program) -> Scalars {
    let merged = coalesce(program);
    for step in &mut program.steps {
        for node in &mut step.body.nodes {
            if let Some(Place::Scalar(scalar)) = node.place_mut() {
                *scalar = merged[*scalar];
            }
        }
        let writes = step.writes.iter().map(|&(scalar, node)| (merged[scalar], node));
        step.writes = writes
            .filter(|&(variable, node)| read_scalar(step, node) != Some(variable))
            .sorted_by_key(|&(variable, node)| (node, variable))
            .dedup()
            .collect();
    }
    program.results.iter_mut().for_each(|(_, scalar)| *scalar = merged[*scalar]);
    let (live_in, _) = liveness(program);
    let uses = program.steps.iter().flat_map(|step| {
        reads(step).into_iter().chain(step.writes.iter().map(|write| write.0)).map(move |used| (used, step))
    });
    let mut loops = BTreeMap::new();
    for (variable, step) in uses {
        let shared: &mut Vec<_> = loops.entry(variable).or_insert_with(|| step.loops.clone());
        shared.truncate(shared.iter().zip(&step.loops).take_while(|(a, b)| a == b).count());
    }
    let private_depth = |(variable, mut shared): (ScalarId, Vec<_>)| {
        // A rotated loop's last iteration can pass a value out without crossing the header.
        let is_result = program.results.iter().any(|result| result.1 == variable);
        while shared.last().is_some_and(|id| is_result || live_in[program.headers[id]].contains(&variable)) {
            shared.pop();
        }
        (variable, (program.scalar_types[variable], shared.len()))
    };
    Scalars { variables: loops.into_iter().map(private_depth).collect(), results: program.results.clone() }
}
