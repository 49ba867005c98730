//! Whether a system has an integer point.
//!
//! Real systems are small and mostly have unit coefficients. Solving their equalities and eliminating the
//! variables for which that is exact and cheap decides nearly all of them. The rest go to the simplex,
//! with branching on fractional coordinates.

use super::number::{Number, Stop, combine, content, scale_down};
use super::simplex::Tableau;
use super::{Row, System};
use crate::Budget;
use itertools::Itertools;
use smallvec::smallvec;

/// An elimination may add this many rows more than it removes.
const MAX_GROWTH: usize = 4;
/// Branching need not end on an unbounded system with no integer point, so it stops at these limits.
const MAX_DEPTH: usize = 48;
const MAX_BRANCHES: usize = 4000;

/// `None` means that branching did not decide.
pub(super) fn has_point<N: Number>(system: System<N>, budget: &Budget) -> Result<Option<bool>, Stop> {
    let (mut waiting, mut decided) = (vec![(system, 0)], true);
    for _ in 0..MAX_BRANCHES {
        let Some((system, depth)) = waiting.pop() else { return Ok(decided.then_some(false)) };
        let Some(rows) = reduce(system, budget)? else { continue };
        if rows.iter().all(|row| row[0] >= 0i64) {
            return Ok(Some(true));
        }
        let Some(point) = rational_point(&rows, budget)? else { continue };
        let mut constrained =
            point.iter().enumerate().filter(|(k, _)| rows.iter().any(|row| !row[k + 1].is_zero()));
        let fractional =
            constrained.find(|(_, (numerator, denominator))| numerator.gcd(denominator) != *denominator);
        let Some((k, (numerator, denominator))) = fractional else { return Ok(Some(true)) };
        decided &= depth < MAX_DEPTH;
        let below = N::div_floor(numerator, denominator);
        for (constant, sign) in [(-below.plus(&N::from(1), &N::from(1))?, 1), (below, -1)]
            .into_iter()
            .filter(|_| depth < MAX_DEPTH)
        {
            let mut bound: Row<N> = smallvec![N::from(0); point.len() + 1];
            (bound[0], bound[k + 1]) = (constant, N::from(sign));
            let inequalities = rows.iter().cloned().chain([bound]).collect();
            waiting.push((System { equalities: Vec::new(), inequalities }, depth + 1));
        }
    }
    Ok(None)
}

/// A point as numerators and denominators. Any vector is a non-negative one less a multiple of
/// `(1, ..., 1)`, which gets the simplex's first column.
fn rational_point<N: Number>(rows: &[Row<N>], budget: &Budget) -> Result<Option<Vec<(N, N)>>, Stop> {
    let mut shifted = rows.to_vec();
    for row in &mut shifted {
        let sum =
            row[1..].iter().try_fold(N::from(0), |sum, coefficient| sum.plus(&N::from(-1), coefficient))?;
        row.insert(1, sum);
    }
    let mut tableau = Tableau::new(shifted, rows[0].len());
    if !tableau.restore(budget)? {
        return Ok(None);
    }
    let (shift, shift_denominator) = tableau.value(0);
    let unshifted = |(numerator, denominator): (&N, &N)| {
        let common = N::from(0).plus(denominator, shift_denominator)?;
        Ok((N::dot(numerator, shift_denominator, &-shift.clone(), denominator)?, common))
    };
    (1..rows[0].len()).map(|k| unshifted(tableau.value(k))).collect::<Result<_, _>>().map(Some)
}

/// Inequalities that have an integer point exactly if `system` has; `None` if it plainly has none.
fn reduce<N: Number>(mut system: System<N>, budget: &Budget) -> Result<Option<Vec<Row<N>>>, Stop> {
    while let Some(equality) = system.equalities.pop() {
        budget.spend(1 + system.equalities.len() + system.inequalities.len())?;
        if !solve_equality(equality, &mut system)? {
            return Ok(None);
        }
    }
    let mut rows = system.inequalities;
    let mut fresh = 0;
    loop {
        budget.spend(1 + rows.len())?;
        if !tighten(&mut rows, fresh) {
            return Ok(None);
        }
        if rows.iter().all(|row| row[0] >= 0i64) {
            return Ok(Some(rows));
        }
        let Some(column) = cheap_exact_column(&rows) else { break };
        let bounds: Vec<Row<N>> = rows.extract_if(.., |row| !row[column].is_zero()).collect();
        fresh = rows.len();
        for lower in bounds.iter().filter(|row| row[column] > 0i64) {
            for upper in bounds.iter().filter(|row| row[column] < 0i64) {
                let mut row = lower.clone();
                combine(&mut row, &upper[column].magnitude(), upper, &lower[column])?;
                rows.push(row);
            }
        }
    }
    let meet = |a: &Row<N>, b: &Row<N>| a.iter().zip(b).all(|(x, y)| *x == -y.clone());
    match rows.iter().tuple_combinations().find(|(a, b)| meet(a, b)) {
        Some((equality, _)) => {
            reduce(System { equalities: vec![equality.clone()], inequalities: rows }, budget)
        }
        None => Ok(Some(rows)),
    }
}

/// Eliminates one variable with `equality`. Returns false if it has no integer solution.
fn solve_equality<N: Number>(mut equality: Row<N>, system: &mut System<N>) -> Result<bool, Stop> {
    let gcd = content(&equality[1..]);
    if gcd.gcd(&equality[0]) != gcd {
        return Ok(false);
    }
    if !gcd.is_zero() {
        scale_down(&mut equality, &gcd);
    }
    while let Some(pivot) =
        (1..equality.len()).filter(|&k| !equality[k].is_zero()).min_by_key(|&k| equality[k].magnitude())
    {
        if equality[pivot] < 0i64 {
            equality = super::number::negated(&equality);
        }
        // Substitute `x - sum(q_k x_k)` for the pivot `x`, which leaves remainders in the equality. With a
        // unit pivot they are all zero and so is `x`.
        let size = equality[pivot].clone();
        let mut quotients = equality.clone();
        scale_down(&mut quotients, &size);
        if !size.is_one() {
            quotients[pivot] = N::from(0);
        }
        for row in system.equalities.iter_mut().chain(&mut system.inequalities).chain([&mut equality]) {
            if !row[pivot].is_zero() {
                let factor = -row[pivot].clone();
                combine(row, &N::from(1), &quotients, &factor)?;
            }
        }
    }
    Ok(true)
}

/// Divides rows from `fresh` on by their content, and drops those that are trivial or that a parallel row
/// implies. Returns false on a contradiction.
fn tighten<N: Number>(rows: &mut Vec<Row<N>>, mut fresh: usize) -> bool {
    while fresh < rows.len() {
        let gcd = content(&rows[fresh][1..]);
        if gcd.is_zero() {
            if rows.swap_remove(fresh)[0] < 0i64 {
                return false;
            }
            continue;
        }
        scale_down(&mut rows[fresh], &gcd);
        match (0..fresh).find(|&k| rows[k][1..] == rows[fresh][1..]) {
            Some(twin) => {
                let row = rows.swap_remove(fresh);
                rows[twin][0] = row[0].clone().min(rows[twin][0].clone());
            }
            None => fresh += 1,
        }
    }
    true
}

/// The column whose elimination is exact and leaves the fewest rows.
fn cheap_exact_column<N: Number>(rows: &[Row<N>]) -> Option<usize> {
    let rows_after = |column: usize| {
        let (mut counts, mut unit) = ([0, 0], [true, true]);
        for coefficient in rows.iter().map(|row| &row[column]).filter(|c| !c.is_zero()) {
            let side = usize::from(*coefficient > 0i64);
            counts[side] += 1;
            unit[side] &= coefficient.magnitude().is_one();
        }
        let (removed, added) = (counts[0] + counts[1], counts[0] * counts[1]);
        (removed > 0 && (unit[0] || unit[1]) && added <= removed + MAX_GROWTH)
            .then(|| (rows.len() + added - removed, column))
    };
    (1..rows[0].len()).filter_map(rows_after).min().map(|(_, column)| column)
}
