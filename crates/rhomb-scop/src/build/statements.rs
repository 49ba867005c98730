//! Splitting steps into statements that are as small as is safe, each with a convex domain.
//!
//! Each effect starts as a statement of its own, with a copy of all that it needs. Effects stay together if
//! one overwrites what a later one has already loaded, or if they share real work. A statement then splits
//! by the parts of its domain and the cases of its subscripts.

use itertools::Itertools;
use rhomb_schedule::vars;
use rhomb_sets::{Budget, Constraint, Polyhedron};

use super::MAX_STATEMENTS;
use super::lower::{Place, Program, Step};
use crate::{Body, Declined, Granularity, Node, NodeId, NodeKind};

/// A statement whose accesses each have one case, and no array shape yet.
#[derive(Clone)]
pub(super) struct Draft {
    pub loops: Vec<rhomb_analysis::LoopId>,
    pub domain: Polyhedron,
    pub position: Vec<u32>,
    pub body: Body<Place>,
}

/// The statements in source order, and the values of the parameters for which some are missing.
pub(super) fn split(
    program: &Program,
    context: &Polyhedron,
    granularity: Granularity,
    budget: &Budget,
) -> Result<(Vec<Draft>, Vec<Polyhedron>), Declined> {
    let (mut drafts, mut left_out) = (Vec::new(), Vec::new());
    for step in program.steps.iter().sorted_by_key(|step| &step.position) {
        let body = with_scalars(step);
        if body.effects().next().is_none() {
            continue;
        }
        let parts = step.domain.intersect(&context.clone().into(), budget)?.disjoint(budget)?;
        for (index, effects) in groups(&body, granularity).into_iter().enumerate() {
            let mut position = step.position.iter().map(|rank| rank * MAX_STATEMENTS as u32).collect_vec();
            *position.last_mut().expect("a position is never empty") += index as u32;
            let first = drafts.len();
            for domain in parts.parts() {
                expand_cases(
                    Draft {
                        loops: step.loops.clone(),
                        domain: domain.clone(),
                        position: position.clone(),
                        body: body.slice(effects.clone()),
                    },
                    &mut drafts,
                    budget,
                )?;
            }
            left_out.extend(remove_degenerate(&mut drafts, first, budget)?);
        }
    }
    drafts.sort_by(|a, b| (&a.position, &a.domain).cmp(&(&b.position, &b.domain)));
    Ok((drafts, left_out))
}

/// Removes the cases from `first` on that only exist for one size, as when a row's first element is also its last.
fn remove_degenerate(
    drafts: &mut Vec<Draft>,
    first: usize,
    budget: &Budget,
) -> Result<Vec<Polyhedron>, Declined> {
    let sizes =
        |draft: &Draft| draft.domain.filter(Constraint::is_equality).shadow(vars::is_iterator, budget);
    let mut sizes: Vec<_> = drafts[first..].iter().map(sizes).try_collect()?;
    sizes.iter_mut().for_each(|own| *own = own.filter(|c| c.is_equality() && !c.aff().divides(|_| true)));
    if !sizes.iter().any(Polyhedron::is_universe) {
        return Ok(Vec::new());
    }
    let cases = drafts.split_off(first);
    drafts.extend(cases.into_iter().zip(&sizes).filter(|(_, own)| own.is_universe()).map(|(case, _)| case));
    sizes.retain(|own| !own.is_universe());
    Ok(sizes)
}

/// The step's body with its scalars read first and written last.
fn with_scalars(step: &Step) -> Body<Place> {
    let mut body = step.body.clone();
    for &(scalar, node) in &step.writes {
        body.push(Node::new(NodeKind::Store(Place::Scalar(scalar)), body.nodes[node].ty, [node]));
    }
    body.select(
        (0..body.nodes.len())
            .sorted_by_key(|&id| (!matches!(body.nodes[id].kind, NodeKind::Load(Place::Scalar(_))), id)),
    )
}

fn same_array(a: &Node<Place>, b: &Node<Place>) -> bool {
    a.place()
        .zip(b.place())
        .is_some_and(|(a, b)| a == b || a.arrays().iter().any(|array| b.arrays().contains(array)))
}

/// Runs of consecutive effects that form one statement.
fn groups(body: &Body<Place>, granularity: Granularity) -> Vec<Vec<NodeId>> {
    let effects = body.effects().collect_vec();
    let needs = effects.iter().map(|&effect| body.needed_by([effect])).collect_vec();
    let mut from_memory = Vec::new();
    for node in &body.nodes {
        from_memory.push(node.place().is_some() || node.inputs().any(|input| from_memory[input]));
    }
    let tied = |earlier: usize, later: usize| {
        let store = &body.nodes[effects[earlier]];
        let overwrites =
            (0..effects[earlier]).any(|id| needs[later][id] && same_array(&body.nodes[id], store));
        let shared = (0..=effects[earlier]).filter(|&id| needs[earlier][id] && needs[later][id]);
        let weight = |id: NodeId| match &body.nodes[id].kind {
            NodeKind::Begin => 2,
            NodeKind::Compute(operation, _) if operation.is_slow() => 2,
            NodeKind::Load(_) => usize::from(granularity == Granularity::IndependentScalars),
            _ => usize::from(from_memory[id]),
        };
        let enough = match granularity {
            Granularity::Block => 0,
            Granularity::IndependentScalars => 1,
            Granularity::Store => 2,
        };
        // The arms of a conditional that all assign one element are one assignment.
        let other = &body.nodes[effects[later]];
        let are_arms = store.guard.and(other.guard).is_some()
            && store.place().is_some()
            && store.place() == other.place();
        overwrites || are_arms || shared.map(weight).sum::<usize>() >= enough
    };
    let mut starts: Vec<usize> = Vec::new();
    for later in 0..effects.len() {
        match (0..later).find(|&earlier| tied(earlier, later)) {
            Some(earlier) => starts.retain(|&start| start <= earlier),
            None => starts.push(later),
        }
    }
    starts
        .into_iter()
        .chain([effects.len()])
        .tuple_windows()
        .map(|(start, end)| effects[start..end].to_vec())
        .collect()
}

fn expand_cases(mut draft: Draft, drafts: &mut Vec<Draft>, budget: &Budget) -> Result<(), Declined> {
    for id in 0..draft.body.nodes.len() {
        let cases = match draft.body.nodes[id].place() {
            Some(&Place::Unknown(load)) => return Err(Declined::NonAffineAccess(load)),
            Some(Place::Memory { cases, .. }) if cases.len() != 1 => cases.clone(),
            _ => continue,
        };
        for (when, value) in cases {
            if let Some(Place::Memory { cases, .. }) = draft.body.nodes[id].place_mut() {
                *cases = vec![(Polyhedron::universe(), value)];
            }
            let domain = draft.domain.intersect(&when).without_redundancy(budget)?;
            if !domain.is_plainly_empty() {
                expand_cases(Draft { domain, ..draft.clone() }, drafts, budget)?;
            }
        }
        return Ok(());
    }
    draft.domain = draft.domain.with_explicit_equalities(budget)?.without_redundancy(budget)?;
    drafts.extend((!draft.domain.is_plainly_empty()).then_some(draft));
    if drafts.len() > MAX_STATEMENTS { Err(Declined::TooMany("statements")) } else { Ok(()) }
}
