//! Joining a short loop with the one around it.
//!
//! In `for (x) for (c < 3) out[3 * x + c] = ...` neither loop fills a vector well. If everything inside
//! depends on `3 x + c` alone, that becomes the inner iterator, and the outer one stays at zero.

use itertools::Itertools;
use rhomb_schedule::vars;
use rhomb_scop::{NodeKind, Statement, Storage};
use rhomb_sets::{Aff, Constraint, Polyhedron, Var};

use crate::traits::{self, Arrays};

/// A loop with more iterations than this fills vectors by itself.
const SHORT: i64 = 8;

/// Collapses each pair of loops that allows it.
pub(crate) fn collapse(arrays: &mut Arrays, statements: &mut Vec<Statement>) {
    let loops = statements.iter().flat_map(|own| (2..=own.depth()).map(|len| own.position[..len].to_vec()));
    for place in loops.sorted().dedup().collect_vec() {
        if let Some(collapsed) = collapsed(arrays, statements, &place) {
            (*arrays, *statements) = collapsed;
        }
    }
}

/// The model with the loop at `place` joined to the one around it.
fn collapsed(arrays: &Arrays, statements: &[Statement], place: &[u32]) -> Option<(Arrays, Vec<Statement>)> {
    let (depth, is_inside) =
        (place.len() - 1, |own: &Statement| own.position.starts_with(&place[..place.len() - 1]));
    let [outer, inner] = [depth - 1, depth].map(vars::iterator);
    let inside = statements.iter().filter(|own| is_inside(own)).collect_vec();
    let length = |own: &&Statement| {
        let last =
            own.domain.stated_bounds(inner).upper.into_iter().exactly_one().ok()?.as_constant()?.to_i64()?;
        (own.depth() > depth && own.position.starts_with(place) && last < SHORT).then_some(last + 1)
    };
    let length = inside.iter().map(length).all_equal_value().ok().flatten().filter(|&length| length > 1)?;
    let (mut arrays, mut statements) = (arrays.clone(), statements.to_vec());
    let used =
        inside.iter().flat_map(|own| own.accesses()).filter(|(_, access)| traits::mentions(access, depth));
    for array in used.map(|(_, access)| access.array).sorted().dedup() {
        if let Storage::Memory { strides, row_pointers, .. } = &mut arrays[array].storage
            && strides.len() > 1 + usize::from(*row_pointers)
            && let [.., rows, last] = &strides[..]
            && rows.params == last.params
            && rows.bytes == length * last.bytes
        {
            strides.remove(strides.len() - 2);
            let places =
                statements.iter_mut().flat_map(|own| &mut own.body.nodes).filter_map(|node| node.place_mut());
            for access in places.filter(|access| access.array == array) {
                let row = access.subscripts.remove(access.subscripts.len() - 2);
                let last = access.subscripts.last_mut().expect("it had two subscripts");
                *last = row * length + &*last;
            }
        }
    }
    for own in statements.iter_mut().filter(|own| is_inside(own)) {
        own.domain = joined_domain(&own.domain, outer, inner, length)?;
        for node in &mut own.body.nodes {
            if matches!(&node.kind, NodeKind::Index(index) if index.mentions(|var| var == outer || var == inner))
            {
                return None;
            }
            let Some(access) = node.place_mut() else { continue };
            // A temporary has both iterators as subscripts, which still tell its elements apart.
            if matches!(arrays[access.array].storage, Storage::Temporary(_))
                && traits::mentions(access, depth)
            {
                continue;
            }
            for subscript in &mut access.subscripts {
                let is_joint = subscript.coefficient(outer) == subscript.coefficient(inner) * length;
                (is_joint && !subscript.divides(|var| var == outer || var == inner)).then_some(())?;
                *subscript = subscript.assign(outer, &Aff::ZERO);
            }
        }
    }
    Some((arrays, statements))
}

/// `None` unless `inner` runs from zero to below `length`, and `outer` has plain bounds of its own.
fn joined_domain(domain: &Polyhedron, outer: Var, inner: Var, length: i64) -> Option<Polyhedron> {
    let range = Polyhedron::new([Constraint::le(0, inner), Constraint::lt(inner, length)]);
    (domain.filter(|constraint| constraint.aff().uses(inner)) == range).then_some(())?;
    let joined = |constraint: Constraint| {
        let (aff, slope) = (constraint.aff(), constraint.aff().coefficient(outer));
        if !aff.uses(outer) {
            return Some(constraint);
        }
        let rest = aff.assign(outer, &Aff::ZERO) * length + if slope < 0 { length - 1 } else { 0 };
        (slope.is_unit() && !aff.divides(|var| var == outer) && !aff.mentions(|var| var > outer))
            .then(|| Constraint::non_negative(Aff::from(inner) * slope + rest))
    };
    let others = domain.inequalities().filter(|constraint| !constraint.aff().uses(inner)).map(joined);
    others.chain([Some(Constraint::equal(outer, 0))]).collect()
}
