//! Quasi-affine expressions with fractional values.

use std::ops::{Add, Mul, Neg, Sub};

use crate::{Aff, Constraint, Int, Rational, Var};

/// `numerator / denominator` in lowest terms, with a positive denominator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ratio {
    numerator: Aff,
    denominator: Int,
}

impl Ratio {
    /// The denominator must be positive.
    pub fn new(numerator: Aff, denominator: Int) -> Self {
        if denominator == 1 {
            return Self { numerator, denominator };
        }
        let common = numerator.content().gcd(numerator.constant()).gcd(&denominator);
        Self { numerator: numerator.scale_down(&common), denominator: denominator.div_floor(&common) }
    }

    pub fn numerator(&self) -> &Aff {
        &self.numerator
    }

    pub fn denominator(&self) -> &Int {
        &self.denominator
    }

    pub fn into_numerator(self) -> Aff {
        self.numerator
    }

    pub fn as_constant(&self) -> Option<Rational> {
        Some(Rational::new(self.numerator.as_constant()?, &self.denominator))
    }

    pub fn floor(&self) -> Aff {
        self.numerator.floor_div(&self.denominator)
    }

    pub fn ceil(&self) -> Aff {
        self.numerator.ceil_div(&self.denominator)
    }

    /// `self - modulus * floor(self / modulus)`, for a positive modulus.
    pub fn modulo(&self, modulus: &Int) -> Self {
        Self::new(self.numerator.modulo(modulus * &self.denominator), self.denominator.clone())
    }

    /// The condition that the value is an integer.
    pub fn is_whole(&self) -> Constraint {
        Constraint::divisible(&self.numerator, &self.denominator)
    }

    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        Self::new(self.numerator.substitute(value), self.denominator.clone())
    }

    pub fn evaluate(&self, point: &impl Fn(Var) -> Int) -> Rational {
        Rational::new(self.numerator.evaluate(point), &self.denominator)
    }
}

impl<T: Into<Aff>> From<T> for Ratio {
    fn from(whole: T) -> Self {
        Self { numerator: whole.into(), denominator: Int::ONE }
    }
}

impl Add for Ratio {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let denominator = &self.denominator * &other.denominator;
        Self::new(self.numerator * other.denominator + other.numerator * self.denominator, denominator)
    }
}

impl Sub for Ratio {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul<&Rational> for Ratio {
    type Output = Self;

    fn mul(self, factor: &Rational) -> Self {
        Self::new(self.numerator * factor.numerator(), self.denominator * factor.denominator())
    }
}

impl Neg for Ratio {
    type Output = Self;

    fn neg(self) -> Self {
        Self { numerator: -self.numerator, denominator: self.denominator }
    }
}
