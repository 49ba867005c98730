//! Letting a long integer reduction go before the single updates that precede it.
//!
//! In `T[i][j] = max(T[i][j], T[i][j - 1]); for (k) T[i][j] = max(T[i][j], ...)`, each loop over `k` waits for
//! the whole of the previous `j`, only because of the first update. Integer sums, minima and maxima give the
//! same result in any order, so that update can come last, and the loops can overlap.

use itertools::Itertools;
use rhomb_scop::{Body, Statement};
use rhomb_sets::{Budget, Constraint, OverBudget};

use crate::reduction::{Fold, folds};
use crate::traits;

/// The one thing that a body does, if that is to fold a value into its accumulator.
fn fold(body: &Body) -> Option<Fold> {
    traits::accumulator(body).and(folds(body).pop())
}

pub(crate) fn reduce_first(statements: &mut [Statement], budget: &Budget) -> Result<(), OverBudget> {
    for index in 0..statements.len() {
        let long = &statements[index];
        let (Some(Fold { combine, .. }), Some(target), Some(depth)) =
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
                && fold(&other.body).is_some_and(|own| own.combine == combine)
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
                fold(&statement.body).expect("it is an update").loosen(&mut statement.body);
            }
        }
    }
    Ok(())
}
