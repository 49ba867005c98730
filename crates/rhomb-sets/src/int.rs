//! Exact integers that stay in a machine word for as long as they fit.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::str::FromStr;
use std::sync::Arc;

use dashu_int::IBig;
use dashu_int::ops::{DivEuclid, Gcd, RemEuclid};

/// An integer of any size.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int(Repr);

/// `Big` holds only what `Small` cannot, so each value has one representation.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    Big(Arc<IBig>),
}

impl Int {
    pub const ZERO: Self = Self(Repr::Small(0));
    pub const ONE: Self = Self(Repr::Small(1));

    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Small(small) => Some(small),
            Repr::Big(_) => None,
        }
    }

    fn to_big(&self) -> IBig {
        match &self.0 {
            Repr::Small(small) => (*small).into(),
            Repr::Big(big) => IBig::clone(big),
        }
    }

    fn from_big(big: IBig) -> Self {
        Self(i64::try_from(&big).map_or_else(|_| Repr::Big(Arc::new(big)), Repr::Small))
    }

    /// Tries `small`, and falls back on `big` if an operand or the result does not fit.
    #[inline]
    fn combine(
        &self,
        other: &Self,
        small: impl Fn(i64, i64) -> Option<i64>,
        big: fn(IBig, IBig) -> IBig,
    ) -> Self {
        match self.to_i64().zip(other.to_i64()).and_then(|(a, b)| small(a, b)) {
            Some(result) => result.into(),
            None => self.combine_big(other, big),
        }
    }

    #[cold]
    fn combine_big(&self, other: &Self, big: fn(IBig, IBig) -> IBig) -> Self {
        Self::from_big(big(self.to_big(), other.to_big()))
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        *self == 0
    }

    /// Whether this is 1 or -1.
    #[inline]
    pub fn is_unit(&self) -> bool {
        matches!(self.0, Repr::Small(1 | -1))
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn signum(&self) -> i64 {
        match &self.0 {
            Repr::Small(small) => small.signum(),
            Repr::Big(big) => i64::from(**big > IBig::ZERO) * 2 - 1,
        }
    }

    #[inline]
    pub fn abs(&self) -> Self {
        if *self < 0 { -self } else { self.clone() }
    }

    /// The quotient, rounded down. The divisor must be positive.
    #[inline]
    pub fn div_floor(&self, divisor: &Self) -> Self {
        if *divisor == 1 {
            return self.clone();
        }
        assert!(*divisor > 0, "a divisor must be positive");
        self.combine(divisor, i64::checked_div_euclid, DivEuclid::div_euclid)
    }

    /// The quotient, rounded up. The divisor must be positive.
    pub fn div_ceil(&self, divisor: &Self) -> Self {
        -(-self).div_floor(divisor)
    }

    /// The remainder of [`Self::div_floor`], which is never negative.
    #[inline]
    pub fn modulo(&self, divisor: &Self) -> Self {
        assert!(*divisor > 0, "a divisor must be positive");
        self.combine(divisor, i64::checked_rem_euclid, |a, b| a.rem_euclid(b).into())
    }

    /// Whether the positive `divisor` leaves no remainder.
    #[inline]
    pub fn is_multiple_of(&self, divisor: &Self) -> bool {
        *divisor == 1 || self.modulo(divisor).is_zero()
    }

    /// The greatest common divisor, which is never negative.
    #[inline]
    pub fn gcd(&self, other: &Self) -> Self {
        self.combine(other, small_gcd, |a, b| a.gcd(b).into())
    }

    /// The least common multiple of two positive numbers.
    pub fn lcm(&self, other: &Self) -> Self {
        self * &other.div_floor(&self.gcd(other))
    }

    /// The least natural `x` with `self * x = gcd(self, modulus)` modulo the positive `modulus`.
    pub fn inverse(&self, modulus: &Self) -> Self {
        let (mut a, mut b) = ((modulus.clone(), Self::ZERO), (self.modulo(modulus), Self::ONE));
        while !b.0.is_zero() {
            let quotient = a.0.div_floor(&b.0);
            let next = (&a.0 - &(&quotient * &b.0), &a.1 - &(&quotient * &b.1));
            a = std::mem::replace(&mut b, next);
        }
        a.1.modulo(&modulus.div_floor(&a.0))
    }

    pub fn pow(&self, exponent: u32) -> Self {
        self.to_i64()
            .and_then(|small| small.checked_pow(exponent))
            .map_or_else(|| Self::from_big(self.to_big().pow(exponent as usize)), Self::from)
    }

    /// The value modulo 2^64.
    #[inline]
    pub(crate) fn low_bits(&self) -> u64 {
        match &self.0 {
            Repr::Small(small) => *small as u64,
            Repr::Big(big) => &**big & u64::MAX,
        }
    }
}

/// `None` if the result is 2^63.
#[inline]
pub(crate) fn small_gcd(a: i64, b: i64) -> Option<i64> {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b > 1 {
        (a, b) = (b, a % b);
    }
    i64::try_from(if b == 1 { 1 } else { a }).ok()
}

macro_rules! operator {
    ($trait:ident, $method:ident, $checked:ident) => {
        impl $trait for &Int {
            type Output = Int;

            #[inline]
            fn $method(self, other: &Int) -> Int {
                self.combine(other, i64::$checked, $trait::$method)
            }
        }

        impl<T: Into<Int>> $trait<T> for Int {
            type Output = Int;

            #[inline]
            fn $method(self, other: T) -> Int {
                $trait::$method(&self, &other.into())
            }
        }
    };
}
operator!(Add, add, checked_add);
operator!(Sub, sub, checked_sub);
operator!(Mul, mul, checked_mul);

impl Neg for &Int {
    type Output = Int;

    #[inline]
    fn neg(self) -> Int {
        &Int::ZERO - self
    }
}

impl Neg for Int {
    type Output = Int;

    #[inline]
    fn neg(self) -> Int {
        -&self
    }
}

impl Default for Int {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<i64> for Int {
    #[inline]
    fn from(value: i64) -> Self {
        Self(Repr::Small(value))
    }
}

impl From<i32> for Int {
    #[inline]
    fn from(value: i32) -> Self {
        i64::from(value).into()
    }
}

impl From<i128> for Int {
    fn from(value: i128) -> Self {
        Self::from_big(value.into())
    }
}

impl From<&Int> for Int {
    #[inline]
    fn from(value: &Int) -> Self {
        value.clone()
    }
}

impl FromStr for Int {
    type Err = <IBig as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<i64>().map(Self::from).or_else(|_| text.parse().map(Self::from_big))
    }
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Small(a), Repr::Small(b)) => a.cmp(b),
            (Repr::Small(_), Repr::Big(_)) => 0.cmp(&other.signum()),
            (Repr::Big(_), Repr::Small(_)) => self.signum().cmp(&0),
            (Repr::Big(a), Repr::Big(b)) => a.cmp(b),
        }
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<i64> for Int {
    #[inline]
    fn eq(&self, other: &i64) -> bool {
        self.to_i64() == Some(*other)
    }
}

impl PartialOrd<i64> for Int {
    #[inline]
    fn partial_cmp(&self, other: &i64) -> Option<Ordering> {
        Some(self.to_i64().map_or_else(|| self.signum().cmp(&0), |small| small.cmp(other)))
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Small(small) => small.fmt(f),
            Repr::Big(big) => big.fmt(f),
        }
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
