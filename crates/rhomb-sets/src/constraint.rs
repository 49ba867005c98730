//! Single constraints and their normal form.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Aff, Int, Term, Var};

/// `aff >= 0` or `aff = 0`. Copies share their storage.
///
/// The coefficients share no factor, an equality's last coefficient is positive, and an inequality does not
/// end in a floor with coefficient 1 or -1. A constant constraint is `0 >= 0` or `-1 >= 0`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constraint(Arc<Parts>);

/// The fields after `equality` follow from those before them, and answer common questions at a glance.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    aff: Aff,
    equality: bool,
    /// Whether the last coefficient is negative.
    above: bool,
    /// A fingerprint of the terms, up to their sign.
    direction: u64,
    signs: Signs,
}

/// The variables that some constraints may bound from below and from above. Each variable has one of 64 bits,
/// which others may share. A variable in an equality or a floor counts on both sides.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Signs {
    pub lower: u64,
    pub upper: u64,
}

impl Signs {
    pub fn bit(var: Var) -> u64 {
        1 << (var.0.wrapping_add((var.0 >> 20) * 13) % 64)
    }

    fn all_bits(term: &Term) -> u64 {
        match term {
            Term::Var(var) => Self::bit(*var),
            Term::Floor(floor) => {
                floor.numerator().terms().iter().fold(0, |bits, (t, _)| bits | Self::all_bits(t))
            }
        }
    }

    pub fn of<'a>(constraints: impl IntoIterator<Item = &'a Constraint>) -> Self {
        constraints.into_iter().fold(Self::default(), |all, constraint| all.join(constraint.signs()))
    }

    pub fn join(self, other: Self) -> Self {
        Self { lower: self.lower | other.lower, upper: self.upper | other.upper }
    }

    pub fn vars(self) -> u64 {
        self.lower | self.upper
    }
}

impl Hash for Constraint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.direction, self.0.above, self.0.equality, self.0.aff.constant()).hash(state);
    }
}

fn fingerprint(aff: &Aff) -> u64 {
    aff.terms().iter().fold(0, |sum: u64, (term, coefficient)| {
        let seed = match term {
            Term::Var(var) => u64::from(var.0) + 1,
            Term::Floor(floor) => fingerprint(floor.numerator()) ^ floor.denominator().low_bits(),
        };
        let spread = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        sum.wrapping_add((spread ^ (spread >> 29)).wrapping_mul(coefficient.low_bits()))
    })
}

impl Constraint {
    fn from_normal(aff: Aff, equality: bool) -> Self {
        let mut signs = Signs::default();
        for (term, coefficient) in aff.terms() {
            let (bits, both) = (Signs::all_bits(term), equality || term.as_var().is_none());
            signs.lower |= if both || *coefficient > 0 { bits } else { 0 };
            signs.upper |= if both || *coefficient < 0 { bits } else { 0 };
        }
        let above = aff.terms().last().is_some_and(|(_, coefficient)| *coefficient < 0);
        let direction = if above { fingerprint(&aff).wrapping_neg() } else { fingerprint(&aff) };
        Self(Arc::new(Parts { aff, equality, above, direction, signs }))
    }

    pub(crate) fn truth(holds: bool) -> Self {
        Self::from_normal(Aff::from(if holds { 0 } else { -1 }), false)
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
            return Self::from_normal(aff, false);
        };
        let rest = aff.combine(&Int::ONE, &last.clone().into(), &-sign);
        let slack = if *sign < 0 { floor.denominator() - &Int::ONE } else { Int::ZERO };
        Self::non_negative(rest.combine(floor.denominator(), floor.numerator(), sign) + slack)
    }

    /// `aff = 0`.
    pub fn zero(aff: Aff) -> Self {
        let gcd = aff.content();
        let Some((_, last)) = aff.terms().last() else { return Self::truth(aff.constant().is_zero()) };
        if !aff.constant().is_multiple_of(&gcd) {
            return Self::truth(false);
        }
        let aff = if *last < 0 { -aff } else { aff };
        Self::from_normal(if gcd == 1 { aff } else { aff.scale_down(&gcd) }, true)
    }

    /// `aff mod modulus = 0`, for a positive modulus. Multiples of `aff` that say the same give the same form,
    /// as long as the last coefficient has an inverse.
    pub fn divisible(aff: &Aff, modulus: &Int) -> Self {
        let residues = aff.terms().iter().map(|(term, c)| (term.clone(), c.modulo(modulus)));
        let aff = Aff::new(residues, aff.constant().modulo(modulus));
        let common = aff.content().gcd(modulus);
        if !aff.constant().is_multiple_of(&common) {
            return Self::truth(false);
        }
        let (aff, modulus) = (aff.scale_down(&common), modulus.div_floor(&common));
        let last = aff.terms().last().map(|(_, c)| c).filter(|c| c.gcd(&modulus) == 1);
        let factor = last.map_or(Int::ONE, |c| c.inverse(&modulus));
        Self::zero((aff * factor).modulo(modulus))
    }

    /// `(e, m)` if this constraint is `e mod m = 0`.
    pub fn as_congruence(&self) -> Option<(&Aff, &Int)> {
        self.aff().terms().iter().rev().filter(|_| self.is_equality()).find_map(|(term, coefficient)| {
            let Term::Floor(floor) = term else { return None };
            let (numerator, modulus) = (floor.numerator(), floor.denominator());
            let rest = self.aff().combine(&Int::ONE, numerator, &coefficient.signum().into());
            (coefficient.abs() == *modulus && rest.terms().len() == 1 && rest.constant().is_zero())
                .then_some((numerator, modulus))
        })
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

    #[inline]
    pub fn aff(&self) -> &Aff {
        &self.0.aff
    }

    #[inline]
    pub fn is_equality(&self) -> bool {
        self.0.equality
    }

    #[inline]
    pub(crate) fn signs(&self) -> Signs {
        self.0.signs
    }

    /// Whether `var` occurs, inside a floor or not.
    #[inline]
    pub fn uses(&self, var: Var) -> bool {
        self.0.signs.vars() & Signs::bit(var) != 0 && self.aff().uses(var)
    }

    /// The truth value, if the constraint has no variables.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        self.aff().as_constant().map(Int::is_zero)
    }

    /// A constraint of the same kind on another expression.
    pub fn with_aff(&self, aff: Aff) -> Self {
        if self.is_equality() { Self::zero(aff) } else { Self::non_negative(aff) }
    }

    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.aff().substituted(value).map_or_else(|| self.clone(), |aff| self.with_aff(aff))
    }

    /// Replaces one variable.
    pub fn assign(&self, var: Var, value: &Aff) -> Self {
        if self.uses(var) { self.with_aff(self.aff().assign(var, value)) } else { self.clone() }
    }

    /// Replaces each variable by another.
    pub fn rename(&self, name: &impl Fn(Var) -> Var) -> Self {
        if self.aff().mentions(|var| name(var) != var) {
            self.with_aff(self.aff().rename(name))
        } else {
            self.clone()
        }
    }

    /// Inequalities that together say the same: two for an equality, else the constraint itself.
    pub fn halves(&self) -> impl Iterator<Item = Self> + use<> {
        let other = self.is_equality().then(|| Self::non_negative(-self.aff()));
        let first = if self.is_equality() { Self::non_negative(self.aff().clone()) } else { self.clone() };
        [first].into_iter().chain(other)
    }

    /// Disjoint inequalities, of which one holds exactly where this constraint fails.
    pub fn negations(&self) -> impl Iterator<Item = Self> + use<> {
        let above = self.is_equality().then(|| Self::non_negative(self.aff() - 1));
        // A remainder is never negative, so it can miss zero on one side only.
        let side = self.as_congruence().map(|(e, m)| e.modulo(m) == *self.aff());
        let below = (side != Some(true)).then(|| Self::non_negative(-self.aff() - 1));
        below.into_iter().chain(above.filter(|_| side != Some(false)))
    }

    pub fn holds(&self, point: &impl Fn(Var) -> Int) -> bool {
        let value = self.aff().evaluate(point);
        value == 0 || (value > 0 && !self.is_equality())
    }

    /// Whether this is an upper bound on its last term.
    #[inline]
    pub fn bounds_from_above(&self) -> bool {
        self.0.above
    }

    /// Compares the terms from the last one back, up to sign, so that parallel constraints are equal.
    #[inline]
    pub(crate) fn compare_directions(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.aff().terms(), other.aff().terms());
        for ((s, x), (t, y)) in ours.iter().rev().zip(theirs.iter().rev()) {
            let order = s.cmp(t).then_with(|| match (self.0.above, other.0.above) {
                (false, false) => x.cmp(y),
                (true, true) => y.cmp(x),
                (true, false) => (-x).cmp(y),
                (false, true) => x.cmp(&-y),
            });
            if order.is_ne() {
                return order;
            }
        }
        ours.len().cmp(&theirs.len())
    }

    /// Whether both have the same terms, up to sign.
    #[inline]
    pub fn is_parallel(&self, other: &Self) -> bool {
        self.0.direction == other.0.direction
            && (Arc::ptr_eq(&self.0, &other.0) || self.compare_directions(other).is_eq())
    }

    /// Whether this is a lower bound, and the parallel `upper` an upper bound that is greater.
    pub(crate) fn leaves_room_below(&self, upper: &Self) -> bool {
        !self.0.above && upper.0.above && self.aff().constant() + upper.aff().constant() > 0
    }

    /// Whether `other` is parallel and holds wherever this does.
    #[inline]
    pub fn plainly_implies(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.aff().constant(), other.aff().constant());
        self.is_parallel(other)
            && match (self.is_equality(), other.is_equality()) {
                (_, true) => self.is_equality() && ours == theirs,
                _ if self.0.above == other.0.above => ours <= theirs,
                (equality, _) => equality && ours + theirs >= 0,
            }
    }

    /// Whether `other` is parallel and fails wherever this holds.
    #[inline]
    pub fn plainly_excludes(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.aff().constant(), other.aff().constant());
        self.is_parallel(other)
            && match self.0.above == other.0.above {
                true => (self.is_equality() && theirs < ours) || (other.is_equality() && ours < theirs),
                false => ours + theirs < 0,
            }
    }
}
