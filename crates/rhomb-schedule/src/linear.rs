//! The directions in which a statement's instances still vary.

use itertools::Itertools;
use rhomb_sets::{Aff, Int, Polyhedron, Term};

use crate::vars;

/// The equalities of `domain` that are affine in the iterators.
pub(crate) fn equalities(domain: &Polyhedron) -> Polyhedron {
    domain.filter(|constraint| constraint.is_equality() && !constraint.aff().divides(vars::is_iterator))
}

/// A basis of the vectors over `depth` iterators on which all of `rows` vanish. Each has a positive entry
/// for one iterator that no row solves for, and zero for the other such iterators; they are paired with it.
/// Rows solve for their last iterator, so outer iterators are the ones left free.
pub(crate) fn null_space<'a>(rows: impl IntoIterator<Item = &'a Aff>, depth: usize) -> Vec<(usize, Aff)> {
    let mut echelon: Vec<(usize, Aff)> = Vec::new();
    let eliminate = |row: &Aff, (pivot, by): &(usize, Aff)| {
        let var = vars::iterator(*pivot);
        row.combine(&by.coefficient(var), by, &-row.coefficient(var))
    };
    for row in rows {
        let row = row.filter(|term| matches!(term, Term::Var(var) if vars::is_iterator(*var)));
        let row = echelon.iter().fold(row, |row, earlier| eliminate(&row, earlier));
        let Some(pivot) = (0..depth).rfind(|&k| row.uses(vars::iterator(k))) else { continue };
        let entry = (pivot, if row.coefficient(vars::iterator(pivot)) < 0 { -row } else { row });
        echelon.iter_mut().for_each(|(_, earlier)| *earlier = eliminate(earlier, &entry));
        echelon.push(entry);
    }
    let scale = echelon
        .iter()
        .fold(Int::ONE, |product, (pivot, row)| product * row.coefficient(vars::iterator(*pivot)));
    let vector = |free: usize| {
        let solved = echelon.iter().map(|(pivot, row)| {
            let share = scale.div_floor(&row.coefficient(vars::iterator(*pivot)));
            (Term::Var(vars::iterator(*pivot)), -(share * row.coefficient(vars::iterator(free))))
        });
        Aff::new(solved.chain([(Term::Var(vars::iterator(free)), scale.clone())]), 0)
    };
    (0..depth)
        .filter(|k| echelon.iter().all(|(pivot, _)| pivot != k))
        .map(|free| (free, vector(free)))
        .collect_vec()
}
