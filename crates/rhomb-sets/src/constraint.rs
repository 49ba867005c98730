//! Single constraints and their normal form.

use crate::{Aff, Int, Term, Var};

/// `aff >= 0` or `aff = 0`.
///
/// The coefficients share no factor, an equality's last coefficient is positive, and an inequality has no
/// floor with coefficient 1 or -1. A constant constraint is `0 >= 0` or `-1 >= 0`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Constraint {
    aff: Aff,
    equality: bool,
}

impl Constraint {
    pub(crate) fn truth(holds: bool) -> Self {
        Self { aff: Aff::from(if holds { 0 } else { -1 }), equality: false }
    }

    /// `aff >= 0`. `2x + 4y - 3 >= 0` becomes `x + 2y - 2 >= 0`: no integer point is lost, as `x + 2y` is an
    /// integer. For the same reason `floor(e / d) + r >= 0` becomes `e + d r >= 0`.
    pub fn non_negative(aff: Aff) -> Self {
        let aff = match aff.content() {
            gcd if gcd == 0 => return Self::truth(*aff.constant() >= 0),
            gcd if gcd == 1 => aff,
            gcd => aff.scale_down(&gcd),
        };
        let Some((last @ Term::Floor(floor), sign)) = aff.terms().last().filter(|(_, c)| c.is_unit()) else {
            return Self { aff, equality: false };
        };
        let rest = aff.combine(&Int::ONE, &last.clone().into(), &-sign);
        let slack = if *sign < 0 { floor.denominator() - &Int::ONE } else { Int::ZERO };
        Self::non_negative(rest.combine(floor.denominator(), floor.numerator(), sign) + slack)
    }

    /// `aff = 0`.
    pub fn zero(aff: Aff) -> Self {
        let gcd = aff.content();
        let Some((_, last)) = aff.terms().last() else { return Self::truth(aff.constant().is_zero()) };
        if gcd.gcd(aff.constant()) != gcd {
            return Self::truth(false);
        }
        let aff = if *last < 0 { -aff } else { aff };
        Self { aff: if gcd == 1 { aff } else { aff.scale_down(&gcd) }, equality: true }
    }

    /// `a <= b`.
    pub fn le(a: impl Into<Aff>, b: impl Into<Aff>) -> Self {
        Self::non_negative(b.into() - a)
    }

    /// `a < b`.
    pub fn lt(a: impl Into<Aff>, b: impl Into<Aff>) -> Self {
        Self::le(a.into() + 1, b)
    }

    /// `a = b`.
    pub fn equal(a: impl Into<Aff>, b: impl Into<Aff>) -> Self {
        Self::zero(a.into() - b)
    }

    pub fn aff(&self) -> &Aff {
        &self.aff
    }

    pub fn is_equality(&self) -> bool {
        self.equality
    }

    /// The truth value, if the constraint has no variables.
    pub fn as_bool(&self) -> Option<bool> {
        self.aff.as_constant().map(Int::is_zero)
    }

    /// A constraint of the same kind on another expression.
    pub fn with_aff(&self, aff: Aff) -> Self {
        if self.equality { Self::zero(aff) } else { Self::non_negative(aff) }
    }

    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.with_aff(self.aff.substitute(value))
    }

    /// Inequalities that together say the same: two for an equality, else the constraint itself.
    pub fn halves(&self) -> impl Iterator<Item = Self> + use<> {
        let other = self.equality.then(|| Self::non_negative(-&self.aff));
        [Self::non_negative(self.aff.clone())].into_iter().chain(other)
    }

    /// Disjoint inequalities, of which one holds exactly where this constraint fails.
    pub fn negations(&self) -> impl Iterator<Item = Self> + use<> {
        let above = self.equality.then(|| Self::lt(0, &self.aff));
        [Self::lt(&self.aff, 0)].into_iter().chain(above)
    }

    pub fn holds(&self, point: &impl Fn(Var) -> Int) -> bool {
        let value = self.aff.evaluate(point);
        value == 0 || (value > 0 && !self.equality)
    }
}
