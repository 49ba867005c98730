//! Exact fractions.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use crate::Int;

/// A fraction in lowest terms, with a positive denominator.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Rational {
    numerator: Int,
    denominator: Int,
}

impl Rational {
    pub const ZERO: Self = Self { numerator: Int::ZERO, denominator: Int::ONE };
    pub const ONE: Self = Self { numerator: Int::ONE, denominator: Int::ONE };

    /// The denominator must not be zero.
    pub fn new(numerator: impl Into<Int>, denominator: impl Into<Int>) -> Self {
        let (numerator, denominator): (Int, Int) = (numerator.into(), denominator.into());
        if denominator == 1 {
            return Self { numerator, denominator };
        }
        assert!(!denominator.is_zero(), "a denominator must not be zero");
        let common = numerator.gcd(&denominator);
        Self {
            numerator: numerator.div_floor(&common) * denominator.signum(),
            denominator: denominator.abs().div_floor(&common),
        }
    }

    pub fn numerator(&self) -> &Int {
        &self.numerator
    }

    pub fn denominator(&self) -> &Int {
        &self.denominator
    }

    /// The numerator that goes with a multiple of the denominator.
    fn numerator_over(&self, denominator: &Int) -> Int {
        &self.numerator * &denominator.div_floor(&self.denominator)
    }

    pub fn is_zero(&self) -> bool {
        self.numerator.is_zero()
    }

    pub fn as_int(&self) -> Option<&Int> {
        (self.denominator == 1).then_some(&self.numerator)
    }

    pub fn floor(&self) -> Int {
        self.numerator.div_floor(&self.denominator)
    }

    pub fn ceil(&self) -> Int {
        self.numerator.div_ceil(&self.denominator)
    }
}

impl<T: Into<Int>> From<T> for Rational {
    fn from(value: T) -> Self {
        Self { numerator: value.into(), denominator: Int::ONE }
    }
}

impl Add for &Rational {
    type Output = Rational;

    fn add(self, other: Self) -> Rational {
        let common = self.denominator.lcm(&other.denominator);
        Rational::new(self.numerator_over(&common) + other.numerator_over(&common), &common)
    }
}

impl Sub for &Rational {
    type Output = Rational;

    fn sub(self, other: Self) -> Rational {
        self + &-other
    }
}

impl Mul for &Rational {
    type Output = Rational;

    fn mul(self, other: Self) -> Rational {
        Rational::new(&self.numerator * &other.numerator, &self.denominator * &other.denominator)
    }
}

impl Neg for &Rational {
    type Output = Rational;

    fn neg(self) -> Rational {
        Rational { numerator: -&self.numerator, denominator: self.denominator.clone() }
    }
}

impl Ord for Rational {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.numerator * &other.denominator).cmp(&(&other.numerator * &self.denominator))
    }
}

impl PartialOrd for Rational {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_int() {
            Some(whole) => write!(f, "{whole}"),
            None => write!(f, "{}/{}", self.numerator, self.denominator),
        }
    }
}

impl fmt::Debug for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
