//! The arithmetic that the dense algorithms need, with overflow as an ordinary outcome.

use super::Row;
use crate::int::small_gcd;
use crate::{Int, OverBudget};

/// Why a dense algorithm stopped early.
pub(super) enum Stop {
    Overflow,
    OverBudget,
}

impl From<OverBudget> for Stop {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

/// A machine word never holds `i64::MIN` here, so negation and gcd cannot overflow.
pub(super) trait Number:
    Clone + Ord + From<i64> + PartialOrd<i64> + std::ops::Neg<Output = Self>
{
    fn from_int(int: &Int) -> Result<Self, Stop>;
    fn to_int(&self) -> Int;
    /// `a * x + b * y`.
    fn dot(a: &Self, x: &Self, b: &Self, y: &Self) -> Result<Self, Stop>;
    fn div_floor(&self, positive: &Self) -> Self;
    fn gcd(&self, other: &Self) -> Self;

    fn is_zero(&self) -> bool {
        self.partial_cmp(&0i64).is_some_and(|order| order.is_eq())
    }

    fn is_one(&self) -> bool {
        self.partial_cmp(&1i64).is_some_and(|order| order.is_eq())
    }

    fn magnitude(&self) -> Self {
        if *self < 0i64 { -self.clone() } else { self.clone() }
    }

    /// `self + a * x`.
    fn plus(&self, a: &Self, x: &Self) -> Result<Self, Stop> {
        Self::dot(self, &1.into(), a, x)
    }
}

impl Number for i64 {
    fn from_int(int: &Int) -> Result<Self, Stop> {
        int.to_i64().filter(|&small| small != i64::MIN).ok_or(Stop::Overflow)
    }

    fn to_int(&self) -> Int {
        (*self).into()
    }

    #[inline]
    fn dot(a: &Self, x: &Self, b: &Self, y: &Self) -> Result<Self, Stop> {
        let sum = i128::from(*a) * i128::from(*x) + i128::from(*b) * i128::from(*y);
        i64::try_from(sum).ok().filter(|&small| small != i64::MIN).ok_or(Stop::Overflow)
    }

    fn div_floor(&self, positive: &Self) -> Self {
        self.div_euclid(*positive)
    }

    fn gcd(&self, other: &Self) -> Self {
        small_gcd(*self, *other).expect("no operand is i64::MIN")
    }
}

impl Number for Int {
    fn from_int(int: &Int) -> Result<Self, Stop> {
        Ok(int.clone())
    }

    fn to_int(&self) -> Int {
        self.clone()
    }

    fn dot(a: &Self, x: &Self, b: &Self, y: &Self) -> Result<Self, Stop> {
        Ok(a * x + b * y)
    }

    fn div_floor(&self, positive: &Self) -> Self {
        Int::div_floor(self, positive)
    }

    fn gcd(&self, other: &Self) -> Self {
        Int::gcd(self, other)
    }
}

/// The greatest common divisor of `numbers`.
pub(super) fn content<N: Number>(numbers: &[N]) -> N {
    let mut gcd = N::from(0);
    for number in numbers.iter().filter(|number| !number.is_zero()) {
        gcd = gcd.gcd(number);
        if gcd.is_one() {
            break;
        }
    }
    gcd
}

/// Divides by a positive number, rounding down.
pub(super) fn scale_down<N: Number>(row: &mut [N], divisor: &N) {
    if !divisor.is_one() {
        row.iter_mut().for_each(|number| *number = N::div_floor(number, divisor));
    }
}

/// Sets `row` to `a * row + b * other`.
pub(super) fn combine<N: Number>(row: &mut [N], a: &N, other: &[N], b: &N) -> Result<(), Stop> {
    for (x, y) in row.iter_mut().zip(other) {
        *x = N::dot(a, x, b, y)?;
    }
    Ok(())
}

pub(super) fn negated<N: Number>(row: &[N]) -> Row<N> {
    row.iter().map(|number| -number.clone()).collect()
}
