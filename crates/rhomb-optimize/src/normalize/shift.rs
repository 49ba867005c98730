//! Counting an inner loop by the element that it updates.
//!
//! In `for (i) for (j) c[i + j] += a[i] * b[j]` no loop is parallel. With `i + j` as the inner iterator the order
//! of the instances is the same, that loop is parallel, and `c` stays in place along the outer one.

use itertools::Itertools;
use rhomb_schedule::vars;
use rhomb_scop::{NodeKind, Statement};
use rhomb_sets::Aff;

use crate::traits;

pub(crate) fn count_by_target(statements: &mut [Statement]) {
    for index in 0..statements.len() {
        let own = &statements[index];
        let Some((target, inner)) = traits::accumulator(&own.body).zip(own.depth().checked_sub(1)) else {
            continue;
        };
        let (Some(last), var) = (target.subscripts.last(), vars::iterator(inner)) else { continue };
        let outer = last
            .assign(var, &Aff::ZERO)
            .filter(|term| matches!(term, rhomb_sets::Term::Var(own) if vars::is_iterator(*own)));
        let is_alone =
            statements.iter().filter(|other| other.position.starts_with(&own.position[..=inner])).count()
                == 1;
        let only_here = target
            .subscripts
            .iter()
            .dropping_back(1)
            .all(|other| !other.mentions(|own| own == var || outer.uses(own)));
        let has_indices = own
            .body
            .nodes
            .iter()
            .any(|node| matches!(&node.kind, NodeKind::Index(index) if index.mentions(|own| own == var)));
        // With any other coefficient the outer iterator picks a row of a flat array.
        let is_sum = last.coefficient(var) == 1 && matches!(outer.terms(), [(_, slope)] if slope.is_unit());
        if is_alone && only_here && is_sum && !has_indices && !last.divides(|_| true) {
            let (old, own) = (Aff::from(var) - outer, &mut statements[index]);
            own.domain = own.domain.substitute(&|other| (other == var).then(|| old.clone()));
            let places = own.body.nodes.iter_mut().filter_map(|node| node.place_mut());
            places
                .flat_map(|access| &mut access.subscripts)
                .for_each(|subscript| *subscript = subscript.assign(var, &old));
        }
    }
}
