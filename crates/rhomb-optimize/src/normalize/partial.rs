//! Giving a reduction over several loops a partial result for each iteration of the outermost.
//!
//! The iterations then share nothing, and the partial results are combined in order. So the tree of a
//! floating-point sum is fixed by the loops, whatever the number of threads.

use itertools::Itertools;
use rhomb_ir::Flags;
use rhomb_schedule::vars;
use rhomb_scop::{Access, Array, Body, Node, NodeKind, Statement, Storage};
use rhomb_sets::{Budget, OverBudget};

use crate::reduction::{Fold, folds};
use crate::traits::{self, Arrays};

/// Splits the reductions of the statements that `is_wanted` accepts. Returns whether there were any.
pub(crate) fn split_reductions(
    arrays: &mut Arrays,
    statements: &mut Vec<Statement>,
    is_wanted: impl Fn(usize) -> bool,
    budget: &Budget,
) -> Result<bool, OverBudget> {
    let count = statements.len();
    for index in (0..count).filter(|&index| is_wanted(index)) {
        for fold in folds(&statements[index].body) {
            split(arrays, statements, index, fold, budget)?;
        }
    }
    statements.sort_by(|a, b| a.position.cmp(&b.position));
    Ok(statements.len() > count)
}

fn split(
    arrays: &mut Arrays,
    statements: &mut Vec<Statement>,
    index: usize,
    fold: Fold,
    budget: &Budget,
) -> Result<(), OverBudget> {
    let (own, store) = (&statements[index], &statements[index].body.nodes[fold.store]);
    let (target, ty) = (store.place().expect("a store has a place").clone(), store.ty);
    let outer =
        (0..own.depth()).rfind(|&depth| traits::mentions(&target, depth)).map_or(0, |depth| depth + 1);
    let uses = statements.iter().filter(|other| other.position.starts_with(&own.position[..=outer]));
    let uses = uses.flat_map(Statement::accesses).filter(|(_, access)| access.array == target.array);
    // The partial results are combined whether or not a guard ever held.
    let is_safe = store.guard.is_none() || matches!(arrays[target.array].storage, Storage::Temporary(_));
    // A reduction into the elements of a vector or a matrix has independent iterations already.
    if outer + 2 > own.depth() || outer > 1 || uses.count() > 2 || !is_safe {
        return Ok(());
    }
    let iterations = own.domain.project(|var| var > vars::iterator(outer), budget)?;
    let Ok(domain) = iterations.parts().iter().exactly_one() else { return Ok(()) };
    let name = format!("{}_partial", arrays[target.array].name);
    let partial = Access {
        array: arrays.push(Array { name, storage: Storage::Temporary(ty) }),
        subscripts: (0..=outer).map(|depth| vars::iterator(depth).into()).collect(),
        extent: 1,
        align: 1,
    };
    let mut start = fold.combine.identity(ty);
    start.push(Node::new(NodeKind::Store(partial.clone()), ty, [start.nodes.len() - 1]));
    let finish = Body {
        nodes: vec![
            Node::new(NodeKind::Load(target.clone()), ty, []),
            Node::new(NodeKind::Load(partial.clone()), ty, []),
            Node::new(NodeKind::Compute(fold.combine.operation(), Flags::empty()), ty, [0, 1]),
            Node::new(NodeKind::Store(target), ty, [2]),
        ],
    };
    // Each rank gets a free one on either side.
    let ranks = statements
        .iter()
        .filter_map(|statement| statement.position.get(outer + 1).copied())
        .sorted()
        .dedup()
        .collect_vec();
    for rank in statements.iter_mut().filter_map(|statement| statement.position.get_mut(outer + 1)) {
        *rank = 3 * ranks.partition_point(|other| other < rank) as u32 + 1;
    }
    let own = &mut statements[index];
    fold.loosen(&mut own.body);
    for node in [fold.load, fold.store] {
        *own.body.nodes[node].place_mut().expect("it is a load or store") = partial.clone();
    }
    let added = [(start, -1), (finish, 1)].map(|(body, side)| Statement {
        domain: domain.clone(),
        position: [&own.position[..=outer], &[own.position[outer + 1].saturating_add_signed(side)]].concat(),
        iterators: own.iterators[..=outer].to_vec(),
        body,
    });
    statements.extend(added);
    Ok(())
}
