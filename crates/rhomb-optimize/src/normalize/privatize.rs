//! Giving each iteration its own copy of a work array.
//!
//! In `for (q) { for (p) { sum[p] = 0; for (s) sum[p] += ...; } ... }` all iterations of `q` share `sum`,
//! though none reads what another wrote. With `sum[q][p]` the update is a matrix product. A new statement
//! leaves in the program's array what the last iteration put there.

use itertools::Itertools;
use rhomb_schedule::{DependenceKind, StmtId, conflicts, vars};
use rhomb_scop::{Access, Array, ArrayId, Body, Node, NodeKind, Statement, Storage};
use rhomb_sets::{Aff, Budget, OverBudget, Polyhedron, Region};

use super::is_product;
use crate::traits::{self, Arrays};

pub(crate) fn privatize(
    arrays: &mut Arrays,
    statements: &mut Vec<Statement>,
    budget: &Budget,
) -> Result<(), OverBudget> {
    let targets = statements.iter().filter_map(|statement| Some(traits::accumulator(&statement.body)?.array));
    for array in targets.sorted().dedup().collect_vec() {
        try_array(arrays, statements, array, budget)?;
    }
    Ok(())
}

fn try_array(
    arrays: &mut Arrays,
    statements: &mut Vec<Statement>,
    array: ArrayId,
    budget: &Budget,
) -> Result<(), OverBudget> {
    let own = |node: &&Node| node.place().is_some_and(|access| access.array == array);
    let users = statements
        .iter()
        .filter(|statement| statement.body.nodes.iter().any(|node| own(&node)))
        .cloned()
        .collect_vec();
    let nodes = users.iter().flat_map(|user| &user.body.nodes).filter(own).collect_vec();
    let (first, ty) = (&users[0], nodes[0].ty);
    let is_outside = |&d: &usize| {
        users.iter().all(|user| user.depth() > d && user.position[..=d] == first.position[..=d])
            && !nodes.iter().filter_map(|node| node.place()).any(|access| traits::mentions(access, d))
    };
    let depth = (0..first.depth()).take_while(is_outside).count();
    let is_plain = nodes.iter().all(|node| {
        node.ty == ty
            && node.guard.or(node.offset()).is_none()
            && node.place().is_some_and(|access| access.extent == 1)
    });
    // The first user must write every element, and the others only update.
    let only_updates = users[1..].iter().all(|user| {
        traits::accumulator(&user.body).is_some() || !user.body.nodes.iter().filter(own).any(Node::is_store)
    });
    let initial = first.body.nodes.iter().filter(own).exactly_one().ok().filter(|node| node.is_store());
    let (Some(initial), Storage::Memory { .. }, true) =
        (initial, &arrays[array].storage, depth > 0 && is_plain && only_updates)
    else {
        return Ok(());
    };

    let mut trial = arrays.clone();
    let copy = trial
        .push(Array { name: format!("{}_private", arrays[array].name), storage: Storage::Temporary(ty) });
    let expand = |access: &Access| {
        let outer = (0..depth).map(|d| Aff::from(vars::iterator(d)));
        Access {
            array: copy,
            subscripts: outer.chain(access.subscripts.iter().cloned()).collect(),
            ..*access
        }
    };
    let expanded = |body: &Body| {
        let mut body = body.clone();
        body.nodes
            .iter_mut()
            .filter_map(Node::place_mut)
            .filter(|access| access.array == array)
            .for_each(|access| *access = expand(access));
        body
    };
    if !users
        .iter()
        .any(|user| !is_product(arrays, user, &user.body) && is_product(&trial, user, &expanded(&user.body)))
    {
        return Ok(());
    }
    let Some(last_writes) = last_writes(&users, array, depth, budget)? else { return Ok(()) };

    let place = initial.place().expect("a store has a place").clone();
    let body = Body {
        nodes: vec![
            Node::new(NodeKind::Load(expand(&place)), ty, []),
            Node::new(NodeKind::Store(place), ty, [0]),
        ],
    };
    let mut position = first.position.clone();
    position[depth] = 1 + statements
        .iter()
        .filter_map(|statement| statement.position.get(depth))
        .max()
        .expect("it has users");
    statements.iter_mut().for_each(|statement| statement.body = expanded(&statement.body));
    statements.extend(last_writes.into_iter().map(|domain| Statement {
        domain,
        position: position.clone(),
        iterators: first.iterators.clone(),
        body: body.clone(),
    }));
    statements.sort_by(|a, b| (&a.position, &a.domain).cmp(&(&b.position, &b.domain)));
    *arrays = trial;
    Ok(())
}

/// The instances of the first user that no later one of its own overwrites, if it supplies every read in
/// the same iteration of the outer `depth` loops.
fn last_writes(
    users: &[Statement],
    array: ArrayId,
    depth: usize,
    budget: &Budget,
) -> Result<Option<Vec<Polyhedron>>, OverBudget> {
    let mut program = Statement::program(users);
    program.iter_mut().for_each(|user| {
        user.accesses.retain(|access| access.array == cranelift_entity::EntityRef::index(array))
    });
    let from_first = conflicts(&program, budget)?
        .into_iter()
        .filter(|conflict| conflict.source == StmtId(0))
        .collect_vec();
    for (index, user) in program.iter().enumerate() {
        for read in user.accesses.iter().positions(|access| !access.writes()) {
            let supplies = from_first
                .iter()
                .filter(|flow| (flow.sink.0, flow.accesses.1) == (index, read) && flow.level >= depth);
            let supplied: Region = supplies.map(|flow| flow.relation.clone()).collect();
            let supplied =
                supplied.project(|var| vars::to_sink(var).is_some(), budget)?.substitute(&vars::from_sink);
            if !Region::from(user.domain.clone()).is_subset(&supplied, budget)? {
                return Ok(None);
            }
        }
    }
    let overwrites = from_first
        .into_iter()
        .filter(|conflict| conflict.sink == StmtId(0) && conflict.kind == DependenceKind::Output);
    let overwritten = overwrites
        .map(|conflict| conflict.relation)
        .collect::<Region>()
        .project(|var| var >= vars::sink(0), budget)?;
    let last = Region::from(program[0].domain.clone())
        .subtract(&overwritten, budget)?
        .coalesce(budget)?
        .disjoint(budget)?;
    last.parts()
        .iter()
        .map(|part| part.with_explicit_equalities(budget)?.without_redundancy(budget))
        .try_collect()
        .map(Some)
}
