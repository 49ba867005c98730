//! Accumulating in the array element that a scalar ends up in.
//!
//! In `s = A[i][j]; for (k) s -= ...; A[i][j] = s / d`, the scalar can live in `A[i][j]` from the start.
//! That is sound if the element is certain to be overwritten in the same iteration, and nothing else uses
//! it while the scalar is live.

use itertools::Itertools;
use rhomb_schedule::vars;
use rhomb_scop::{Access, ArrayId, Node, Statement, Storage};
use rhomb_sets::{Budget, Constraint, OverBudget, Polyhedron, Region};

use super::is_product;
use crate::traits::{self, Arrays};

pub(crate) fn accumulate_in_place(
    arrays: &Arrays,
    statements: &mut Vec<Statement>,
    budget: &Budget,
) -> Result<(), OverBudget> {
    let products = statements.iter().filter(|statement| is_product(arrays, statement, &statement.body));
    let targets = products.filter_map(|statement| traits::accumulator(&statement.body));
    let scalars = targets.filter(|target| matches!(arrays[target.array].storage, Storage::Temporary(_)));
    for (scalar, depth) in
        scalars.map(|target| (target.array, target.subscripts.len())).sorted().dedup().collect_vec()
    {
        let Some(home) = find_home(arrays, statements, scalar, depth, budget)? else { continue };
        let nodes = statements.iter_mut().flat_map(|statement| &mut statement.body.nodes);
        nodes
            .filter_map(Node::place_mut)
            .filter(|access| access.array == scalar)
            .for_each(|access| *access = home.clone());
        statements.retain(|statement| !matches!(&statement.body.nodes[..], [load, store] if traits::is_same_element(load, store)));
    }
    Ok(())
}

fn find_home(
    arrays: &Arrays,
    statements: &[Statement],
    scalar: ArrayId,
    depth: usize,
    budget: &Budget,
) -> Result<Option<Access>, OverBudget> {
    let own = |node: &Node| node.place().is_some_and(|access| access.array == scalar);
    let users = statements.iter().filter(|statement| statement.body.nodes.iter().any(own)).collect_vec();
    let (first, last) = (&users[0].position, &users[users.len() - 1].position);
    let iteration = (0..depth).map(|d| vars::iterator(d).into()).collect_vec();
    if users
        .iter()
        .flat_map(|user| user.accesses())
        .any(|(_, access)| access.array == scalar && access.subscripts != iteration)
    {
        return Ok(None);
    }
    // The store of a statement that does nothing but pass the scalar on to memory.
    let final_store = |statement: &Statement| {
        let store = &statement.body.nodes[statement.body.effects().exactly_one().ok()?];
        let access = store.place().filter(|access| {
            arrays[access.array].storage != Storage::Temporary(store.ty) && access.extent == 1
        })?;
        let reads_scalar = statement.body.nodes.iter().any(|node| own(node) && node.ty == store.ty);
        (reads_scalar && statement.depth() == depth && store.guard.is_none() && store.offset().is_none())
            .then(|| access.clone())
    };
    let iterations =
        |statement: &Statement| statement.domain.project(|var| var >= vars::iterator(depth), budget);
    let spreads = |home: &Access| (depth.saturating_sub(2)..depth).all(|d| traits::mentions(home, d));
    'homes: for home in users.iter().filter_map(|user| final_store(user)).filter(spreads) {
        let hits = |access: &Access| {
            Polyhedron::new(
                access.subscripts.iter().zip(&home.subscripts).map(|(a, b)| Constraint::equal(a, b)),
            )
        };
        let mut overwritten = Region::empty();
        for statement in statements.iter().filter(|statement| (first..=last).contains(&&statement.position)) {
            for node in &statement.body.nodes {
                let Some(access) = node.place().filter(|access| access.array == home.array) else { continue };
                let initialises = statement.position == *first
                    && statement.depth() == depth
                    && statement.body.effects().count() == 1;
                if access.extent != 1 {
                    continue 'homes;
                } else if node.is_store()
                    && final_store(statement).is_some()
                    && statement.domain.is_subset(&hits(access), budget)?
                {
                    overwritten = overwritten.union(&statement.domain.clone().into());
                    for later in users.iter().filter(|user| user.position > statement.position) {
                        if !later.domain.excludes(statement.domain.constraints(), budget)? {
                            continue 'homes;
                        }
                    }
                } else if (node.is_store() || !initialises)
                    && !statement.domain.excludes(hits(access).constraints(), budget)?
                {
                    continue 'homes;
                }
            }
        }
        for user in &users {
            if !iterations(user)?.is_subset(&overwritten, budget)? {
                continue 'homes;
            }
        }
        return Ok(Some(home));
    }
    Ok(None)
}
