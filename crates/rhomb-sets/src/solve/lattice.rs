//! Bases of integer lattices. A basis is the rows of a matrix.
//!
//! Each algorithm changes the basis by unimodular steps, and keeps a second matrix of *coordinates* in step:
//! row `k` of it is the linear form that gives a vector's coefficient on basis vector `k`.

use super::matrix::Matrix;
use crate::{Budget, Int, OverBudget};

/// Takes `factor` times vector `source` from vector `target`.
fn subtract(basis: &mut Matrix, coordinates: &mut Matrix, target: usize, factor: &Int, source: usize) {
    basis.combine(target, &Int::ONE, source, &-factor);
    coordinates.combine(source, &Int::ONE, target, factor);
}

/// Turns generators into a basis in echelon form, and returns its coordinates in terms of the generators'.
pub(crate) fn kernel_split(vectors: &mut Matrix, budget: &Budget) -> Result<Matrix, OverBudget> {
    let (mut coordinates, mut rank) = (Matrix::identity(vectors.height()), 0);
    for column in 0..vectors.width() {
        loop {
            let rows = (rank..vectors.height()).filter(|&row| vectors.sign(row, column) != 0);
            let Some(least) = rows.min_by_key(|&row| vectors.get(row, column).abs()) else { break };
            budget.spend(vectors.height())?;
            vectors.swap_rows(rank, least);
            coordinates.swap_rows(rank, least);
            let pivot = vectors.get(rank, column);
            for row in rank + 1..vectors.height() {
                let quotient = vectors.get(row, column).div_floor(&pivot.abs()) * pivot.signum();
                subtract(vectors, &mut coordinates, row, &quotient, rank);
            }
            if (rank + 1..vectors.height()).all(|row| vectors.sign(row, column) == 0) {
                rank += 1;
                break;
            }
        }
    }
    vectors.set_height(rank);
    Ok(coordinates)
}

/// Makes independent vectors short and nearly orthogonal (Lenstra, Lenstra and Lovász, 1982), in integers
/// throughout (de Weger, 1987). `volumes[k]` is the Gram determinant of the first `k` vectors, and
/// `shares[k][j]` is `volumes[j + 1]` times the Gram–Schmidt coefficient of vector `k` on vector `j`.
pub(crate) fn reduce_basis(
    basis: &mut Matrix,
    coordinates: &mut Matrix,
    budget: &Budget,
) -> Result<(), OverBudget> {
    let n = basis.height();
    let (mut volumes, mut shares) = (vec![Int::ONE], vec![Vec::<Int>::new(); n]);
    for k in 0..n {
        for j in 0..=k {
            let dot =
                basis.entries(k, 0).fold(Int::ZERO, |sum, (column, cell)| sum + cell * basis.get(j, column));
            let share = (0..j).fold(dot, |share, i| {
                (share * &volumes[i + 1] - &shares[k][i] * &shares[j][i]).div_floor(&volumes[i])
            });
            if j < k { shares[k].push(share) } else { volumes.push(share) }
        }
    }
    let mut k = 1;
    while k < n {
        budget.spend(n)?;
        for j in (0..k).rev() {
            let nearest =
                (shares[k][j].clone() * 2 + &volumes[j + 1]).div_floor(&(volumes[j + 1].clone() * 2));
            if !nearest.is_zero() {
                subtract(basis, coordinates, k, &nearest, j);
                for i in 0..=j {
                    let taken = &nearest * shares[j].get(i).unwrap_or(&volumes[j + 1]);
                    shares[k][i] = &shares[k][i] - &taken;
                }
            }
        }
        let share = shares[k][k - 1].clone();
        let swapped = (&volumes[k - 1] * &volumes[k + 1] + &share * &share).div_floor(&volumes[k]);
        if swapped.clone() * 4 >= volumes[k].clone() * 3 {
            k += 1;
            continue;
        }
        basis.swap_rows(k, k - 1);
        coordinates.swap_rows(k, k - 1);
        shares[k].pop();
        shares.swap(k, k - 1);
        shares[k].push(share.clone());
        for later in &mut shares[k + 1..] {
            let old = later[k].clone();
            later[k] = (&volumes[k + 1] * &later[k - 1] - &share * &old).div_floor(&volumes[k]);
            later[k - 1] = (&swapped * &old + &share * &later[k]).div_floor(&volumes[k + 1]);
        }
        volumes[k] = swapped;
        k = (k - 1).max(1);
    }
    Ok(())
}
