//! Counting in time polynomial in the size of the coefficients (Barvinok, 1994; Verdoolaege, Seghir, Beyls,
//! Loechner and Bruynooghe, "Counting integer points in parametric polytopes using Barvinok's rational
//! functions", 2007).
//!
//! The generating function of a polytope is the sum of those of its vertices' cones (Brion). A cone is given by
//! its normals, and exchanging one of them for a short lattice vector splits it into signed cones of smaller
//! index, down to index 1. Such a cone has the function `z^apex / prod(1 - z^ray)`. The count is the constant
//! term of the sum at `z = exp(t * direction)`, for a direction that is orthogonal to no ray.

use itertools::Itertools;

use super::chambers::{Vertex, decompose, dot, invert};
use super::{Pieces, Polynomial, Weighted};
use crate::solve::lattice::reduce_basis;
use crate::solve::matrix::Matrix;
use crate::{Aff, Budget, Int, OverBudget, Ratio, Rational};

/// A cone whose normals are a basis of the lattice. Ray `k` has product 1 with normal `k`, and 0 with the others.
struct Unimodular {
    sign: i64,
    normals: Vec<Vec<Int>>,
    rays: Vec<Vec<Int>>,
}

/// The number of points of a bounded polyhedron, on disjoint pieces.
pub(super) fn count(problem: &Weighted, budget: &Budget) -> Result<Pieces<Polynomial>, OverBudget> {
    let (vertices, chambers) = decompose(problem, budget)?;
    let cones: Vec<_> =
        vertices.iter().map(|vertex| unimodular_cones(&vertex.normals, budget)).try_collect()?;
    let direction = generic_direction(&cones, problem.unknowns.len());
    let logarithm = todd_logarithm(direction.len());
    let mut shares = Vec::new();
    for (vertex, cones) in vertices.iter().zip(&cones) {
        budget.spend(cones.len() << direction.len().min(20))?;
        shares.push(Polynomial::total(
            &cones.iter().map(|cone| constant_term(cone, vertex, &direction, &logarithm)).collect_vec(),
        ));
    }
    let total = |vertices: &[usize]| {
        Polynomial::total(&vertices.iter().map(|&index| shares[index].clone()).collect_vec())
    };
    Ok(chambers.into_iter().map(|chamber| (chamber.domain, total(&chamber.vertices))).collect())
}

fn transposed(rows: &[Vec<Int>]) -> Vec<Vec<Int>> {
    (0..rows.len()).map(|column| rows.iter().map(|row| row[column].clone()).collect()).collect()
}

fn primitive(vector: &[Int]) -> Vec<Int> {
    let content = vector.iter().fold(Int::ZERO, |gcd, cell| cell.gcd(&gcd));
    vector.iter().map(|cell| cell.div_floor(&content)).collect()
}

fn unimodular_cones(normals: &[Vec<Int>], budget: &Budget) -> Result<Vec<Unimodular>, OverBudget> {
    let (mut waiting, mut done) =
        (vec![(1, normals.iter().map(|normal| primitive(normal)).collect_vec())], Vec::new());
    while let Some((sign, normals)) = waiting.pop() {
        budget.spend(normals.len() * normals.len())?;
        let (inverse, denominator) = invert(&normals);
        if denominator == 1 {
            done.push(Unimodular { sign, rays: transposed(&inverse), normals });
            continue;
        }
        let mut shares = short_shares(&inverse, &denominator, budget)?;
        if shares.iter().all(|share| *share <= 0) {
            shares.iter_mut().for_each(|share| *share = -&*share);
        }
        let short = primitive(&transposed(&normals).iter().map(|column| dot(&shares, column)).collect_vec());
        for (index, share) in shares.iter().enumerate().filter(|(_, share)| !share.is_zero()) {
            let mut exchanged = normals.clone();
            exchanged[index] = short.clone();
            waiting.push((sign * share.signum(), exchanged));
        }
    }
    Ok(done)
}

/// The coefficients, over `denominator`, of a lattice vector in terms of the normals. All are at most a half.
fn short_shares(inverse: &[Vec<Int>], denominator: &Int, budget: &Budget) -> Result<Vec<Int>, OverBudget> {
    let mut basis = Matrix::from_rows(inverse, inverse.len());
    reduce_basis(&mut basis, &mut Matrix::identity(inverse.len()), budget)?;
    let half = (denominator - &Int::ONE).div_floor(&2.into());
    let centred =
        |row| basis.row(row).iter().map(|cell| (cell + &half).modulo(denominator) - &half).collect_vec();
    let size = |shares: &Vec<Int>| shares.iter().fold(Int::ZERO, |sum, share| sum + share.abs());
    let candidates = (0..basis.height()).map(centred).filter(|shares| !size(shares).is_zero());
    Ok(candidates.min_by_key(size).expect("the lattice is finer than that of the normals"))
}

/// A small vector that is orthogonal to no ray. Each entry is the least that spoils none of the rays that end there.
fn generic_direction(cones: &[Vec<Unimodular>], len: usize) -> Vec<Int> {
    let mut direction = Vec::new();
    for index in 0..len {
        let rays = cones.iter().flatten().flat_map(|cone| &cone.rays);
        let ending = rays.filter(|ray| ray.iter().rposition(|cell| !cell.is_zero()) == Some(index));
        let spoilt = ending
            .map(|ray| Rational::new(-dot(ray, &direction), &ray[index]))
            .filter_map(|r| r.as_int().cloned());
        let spoilt: std::collections::BTreeSet<Int> = spoilt.collect();
        direction.extend(
            (1i64..).flat_map(|size| [size, -size]).map(Int::from).find(|value| !spoilt.contains(value)),
        );
    }
    direction
}

/// The coefficients of `x d/dx log(x / (e^x - 1))` up to `x^degree`: `-1/2`, and then `-B(k) / k!`.
fn todd_logarithm(degree: usize) -> Vec<Rational> {
    // `x / (e^x - 1)` is the reciprocal of the series with the coefficients `1 / (k + 1)!`.
    let mut series = vec![Rational::ONE];
    for k in 1..=degree {
        let (mut sum, mut factor) = (Rational::ZERO, Rational::ONE);
        for j in 1..=k {
            factor = &factor * &Rational::new(1, j as i64 + 1);
            sum = &sum - &(&factor * &series[k - j]);
        }
        series.push(sum);
    }
    series
        .iter()
        .enumerate()
        .map(|(k, coefficient)| if k == 1 { coefficient.clone() } else { -coefficient })
        .collect()
}

/// The constant term of `exp(a t) / prod(1 - exp(b t))`, with the cone's sign.
fn constant_term(
    cone: &Unimodular,
    vertex: &Vertex,
    direction: &[Int],
    logarithm: &[Rational],
) -> Polynomial {
    let (n, rates) = (direction.len(), cone.rays.iter().map(|ray| dot(ray, direction)).collect_vec());
    // The apex is the first lattice point of the cone: on each normal, the vertex's height rounded up.
    let apex = cone.normals.iter().zip(&rates).fold(Aff::ZERO, |apex, (normal, rate)| {
        let terms = normal.iter().zip(&vertex.point).filter(|(factor, _)| !factor.is_zero());
        let height =
            terms.fold(Ratio::from(0), |sum, (factor, value)| sum + value.clone() * &Rational::from(factor));
        apex + height.ceil() * rate
    });
    // The coefficients of `prod(b t / (exp(b t) - 1))`, from those of its logarithm by Newton's recurrence.
    let power_sum =
        |k: usize| &logarithm[k] * &rates.iter().fold(Int::ZERO, |sum, rate| sum + rate.pow(k as u32)).into();
    let (sums, mut todd) = ((0..=n).map(power_sum).collect_vec(), vec![Rational::ONE]);
    for k in 1..=n {
        let sum = (1..=k).fold(Rational::ZERO, |sum, j| &sum + &(&sums[j] * &todd[k - j]));
        todd.push(&sum * &Rational::new(1, k as i64));
    }
    let (apex, mut sum) = (Polynomial::from(&apex), Polynomial::from(Rational::ONE));
    for (k, coefficient) in todd.into_iter().enumerate().skip(1) {
        sum = &(&sum * &apex.scale(&Rational::new(1, (n + 1 - k) as i64))) + &coefficient.into();
    }
    sum.scale(&Rational::new(cone.sign, rates.iter().fold(Int::ONE, |product, rate| product * -rate)))
}
