//! Letting a long integer reduction go before the single updates that precede it.
//!
//! In `T[i][j] = max(T[i][j], T[i][j - 1]); for (k) T[i][j] = max(T[i][j], ...)`, each loop over `k` waits for
//! the whole of the previous `j`, only because of the first update. Integer sums, minima and maxima give the
//! same result in any order, so that update can come last, and the loops can overlap.

use itertools::Itertools;
use rhomb_ir::{BinaryOp, Flags, IntPredicate, Op};
use rhomb_scop::{Body, NodeId, NodeKind, Operation, Statement};
use rhomb_sets::{Budget, Constraint, OverBudget};

use crate::traits;

/// How a body folds one value into its integer accumulator, which it uses for nothing else.
fn fold(body: &Body) -> Option<&'static str> {
    use IntPredicate::*;
    let store =
        traits::accumulator(body).and(body.nodes.last()).filter(|store| store.ty.int_bits().is_some())?;
    let is_own = |id: NodeId| traits::is_same_element(&body.nodes[id], store);
    let (tainted, last) = (traits::spread(body, |id, _| is_own(id)), &body.nodes[store.args[0]]);
    let (name, a, b) = match (last.operation()?, &last.args[..]) {
        (Operation::Plain(Op::Binary(BinaryOp::Add)), &[a, b]) => ("add", a, b),
        (Operation::Intrinsic(name @ ("smin" | "smax" | "umin" | "umax")), &[a, b]) => (*name, a, b),
        (Operation::Plain(Op::Select), &[test, a, b]) => {
            let (Operation::Plain(Op::ICmp(predicate)), compared) =
                (body.nodes[test].operation()?, &body.nodes[test].args[..])
            else {
                return None;
            };
            let names = match predicate {
                Sgt | Sge => ["smax", "smin"],
                Slt | Sle => ["smin", "smax"],
                Ugt | Uge => ["umax", "umin"],
                Ult | Ule => ["umin", "umax"],
                Eq | Ne => return None,
            };
            (names[[[a, b], [b, a]].iter().position(|order| order == compared)?], a, b)
        }
        _ => return None,
    };
    ((is_own(a) && !tainted[b]) || (is_own(b) && !tainted[a])).then_some(name)
}

pub(crate) fn reduce_first(statements: &mut [Statement], budget: &Budget) -> Result<(), OverBudget> {
    for index in 0..statements.len() {
        let long = &statements[index];
        let (Some(name), Some(target), Some(depth)) =
            (fold(&long.body), traits::accumulator(&long.body), long.depth().checked_sub(1))
        else {
            continue;
        };
        let is_alone =
            statements.iter().filter(|other| other.position.starts_with(&long.position[..=depth])).count()
                == 1;
        let is_update = |other: &&Statement| {
            other.depth() == depth
                && other.position[..depth] == long.position[..depth]
                && fold(&other.body) == Some(name)
                && traits::is_same_element(
                    &other.body.nodes[other.body.nodes.len() - 1],
                    &long.body.nodes[long.body.nodes.len() - 1],
                )
        };
        let first = index - statements[..index].iter().rev().take_while(is_update).count();
        // No operand may be the accumulator under another name.
        let splits_cases = first > 0 && statements[first - 1].position == statements[first].position;
        let mut commutes = is_alone && first < index && !splits_cases && !traits::mentions(target, depth);
        for statement in &statements[first..=index] {
            for (_, other) in statement
                .accesses()
                .filter(|(_, other)| other.array == target.array && other.subscripts != target.subscripts)
            {
                let same = other
                    .subscripts
                    .iter()
                    .zip(&target.subscripts)
                    .map(|(a, b)| Constraint::equal(a, b))
                    .collect_vec();
                commutes = commutes
                    && other.extent == 1
                    && target.extent == 1
                    && statement.domain.excludes(&same, budget)?;
            }
        }
        if commutes {
            let mut ranks =
                statements[first..=index].iter().map(|statement| statement.position[depth]).collect_vec();
            statements[first..=index].rotate_right(1);
            // Cases of one update share a rank. The loop must not share one with them.
            ranks
                .iter_mut()
                .skip(1)
                .for_each(|rank| *rank = (*rank).max(statements[first + 1].position[depth] + 1));
            for (statement, rank) in statements[first..=index].iter_mut().zip(ranks) {
                statement.position[depth] = rank;
                // A partial sum may now overflow where none did.
                if let Some(NodeKind::Compute(_, flags)) = statement
                    .body
                    .nodes
                    .last()
                    .map(|store| store.args[0])
                    .map(|last| &mut statement.body.nodes[last].kind)
                {
                    *flags = Flags::empty();
                }
            }
        }
    }
    Ok(())
}
