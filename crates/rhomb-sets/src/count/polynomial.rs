//! Quasi-polynomials: polynomials with rational coefficients in variables and floors.

use std::ops::{Add, Mul, Neg, Sub};

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use crate::aff::collect_like_terms;
use crate::{Aff, Int, Ratio, Rational, Term, Tuple, Value, Var};

/// A product of terms, sorted, with a term repeated for each power.
pub(crate) type Monomial = SmallVec<[Term; 3]>;

/// A quasi-polynomial, or an infinite value.
///
/// ```
/// use rhomb_sets::{Aff, Polynomial, Rational, Var};
///
/// let next = Polynomial::from(&(Aff::from(Var(0)) + 1));
/// assert_eq!((&next * &next).evaluate(&|_| 4.into()), Some(Rational::from(25)));
/// ```
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial {
    /// Sorted, and not zero.
    terms: Vec<(Monomial, Int)>,
    /// Shares no factor with all the coefficients. It is zero for an infinite value, whose sign is that of the one
    /// constant term; without that the value is not a number.
    denominator: Int,
}

impl Polynomial {
    pub const ZERO: Self = Self { terms: Vec::new(), denominator: Int::ONE };

    /// Plus or minus infinity by the sign, or for 0 an undefined value.
    pub fn infinity(sign: i64) -> Self {
        let terms = (sign != 0).then(|| (Monomial::new(), sign.signum().into()));
        Self { terms: terms.into_iter().collect(), denominator: Int::ZERO }
    }

    /// The sign of an infinite value, as for [`Self::infinity`].
    pub fn infinite_sign(&self) -> Option<i64> {
        self.denominator.is_zero().then(|| self.terms.first().map_or(0, |(_, sign)| sign.signum()))
    }

    /// The sum of `terms`, divided by a positive number.
    pub(crate) fn new(mut terms: Vec<(Monomial, Int)>, denominator: Int) -> Self {
        collect_like_terms(&mut terms);
        let common =
            terms.iter().fold(denominator.clone(), |gcd, (_, c)| if gcd == 1 { gcd } else { c.gcd(&gcd) });
        terms.iter_mut().for_each(|(_, coefficient)| *coefficient = coefficient.div_floor(&common));
        Self { terms, denominator: denominator.div_floor(&common) }
    }

    /// The products of terms, each with its coefficient. The value must be finite.
    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (&[Term], Rational)> {
        self.terms.iter().map(|(monomial, c)| (&monomial[..], Rational::new(c, &self.denominator)))
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }

    pub fn as_constant(&self) -> Option<Rational> {
        let is_constant = self.denominator != 0 && self.terms.iter().all(|(monomial, _)| monomial.is_empty());
        is_constant.then(|| self.terms().next().map_or(Rational::ZERO, |(_, constant)| constant))
    }

    /// The same value as an affine expression, if it is one.
    pub fn as_ratio(&self) -> Option<Ratio> {
        (self.denominator != 0 && self.degree(|_| true) <= 1).then_some(())?;
        let term =
            |(monomial, c): &(Monomial, Int)| monomial.first().map_or(Aff::from(1), |t| t.clone().into()) * c;
        Some(Ratio::new(
            self.terms.iter().map(term).fold(Aff::ZERO, |sum, term| sum + term),
            self.denominator.clone(),
        ))
    }

    /// The variables and floors that occur, sorted.
    pub fn atoms(&self) -> Vec<Term> {
        self.terms.iter().flat_map(|(monomial, _)| monomial).cloned().sorted().dedup().collect()
    }

    /// The degree in the terms that `counts` accepts.
    pub fn degree(&self, counts: impl Fn(&Term) -> bool) -> usize {
        self.terms
            .iter()
            .map(|(monomial, _)| monomial.iter().filter(|term| counts(term)).count())
            .max()
            .unwrap_or(0)
    }

    /// The number of products.
    pub(crate) fn size(&self) -> usize {
        self.terms.len()
    }

    pub fn scale(&self, factor: &Rational) -> Self {
        self * &Self::from(factor.clone())
    }

    pub fn pow(&self, exponent: usize) -> Self {
        (0..exponent).fold(Self::from(Rational::ONE), |product, _| &product * self)
    }

    /// The sum of many.
    pub fn total(all: &[Self]) -> Self {
        if let Some(sign) =
            all.iter().filter_map(Self::infinite_sign).reduce(|a, b| if a == b { a } else { 0 })
        {
            return Self::infinity(sign);
        }
        let common = all.iter().fold(Int::ONE, |common, one| common.lcm(&one.denominator));
        let mut terms = Vec::with_capacity(all.iter().map(Self::size).sum());
        for one in all {
            let factor = common.div_floor(&one.denominator);
            terms.extend(one.terms.iter().map(|(monomial, c)| (monomial.clone(), c * &factor)));
        }
        Self::new(terms, common)
    }

    /// The polynomial in the other terms that multiplies each product of the terms that `select` accepts.
    pub(crate) fn split(&self, select: impl Fn(&Term) -> bool) -> Vec<(Monomial, Self)> {
        let parts = self.terms.iter().map(|(monomial, c)| {
            let (selected, rest): (Monomial, Monomial) = monomial.iter().cloned().partition(&select);
            (selected, (rest, c.clone()))
        });
        let groups = parts.sorted_by(|a, b| a.0.cmp(&b.0)).chunk_by(|part| part.0.clone());
        let group = |(key, parts): (Monomial, _)| {
            (
                key,
                Self::new(
                    Iterator::map(parts, |part: (Monomial, _)| part.1).collect(),
                    self.denominator.clone(),
                ),
            )
        };
        groups.into_iter().map(group).collect()
    }

    /// Replaces, all at once, each variable or floor for which `value` gives a polynomial.
    pub(crate) fn replace(&self, value: &impl Fn(&Term) -> Option<Self>) -> Self {
        let values = self.atoms().into_iter().filter_map(|atom| Some((value(&atom)?, atom))).collect_vec();
        if values.is_empty() {
            return self.clone();
        }
        let find = |term: &Term| values.iter().find(|(_, atom)| atom == term).map(|(value, _)| value);
        let product = |(monomial, rest): (Monomial, Self)| {
            monomial.iter().filter_map(find).fold(rest, |product, factor| &product * factor)
        };
        Self::total(&self.split(|term| find(term).is_some()).into_iter().map(product).collect_vec())
    }

    /// The value at a point; `None` if it is infinite.
    pub fn evaluate(&self, point: &impl Fn(Var) -> Int) -> Option<Rational> {
        let value = |term: &Term| Aff::from(term.clone()).evaluate(point);
        let product =
            |(monomial, c): &(Monomial, Int)| monomial.iter().map(value).fold(c.clone(), |a, b| a * b);
        let sum = self.terms.iter().map(product).fold(Int::ZERO, |a, b| a + b);
        (self.denominator != 0).then(|| Rational::new(sum, &self.denominator))
    }
}

impl Value for Polynomial {
    fn zero(_: Option<&Tuple>) -> Self {
        Self::ZERO
    }

    fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.replace(&|term| Some(Self::from(&Aff::from(term.clone()).substituted(value)?)))
    }

    fn merge(&self, other: &Self) -> Self {
        self + other
    }

    fn is_default(&self) -> bool {
        self.is_zero()
    }

    fn show(&self, _: Option<&Tuple>, names: &dyn Fn(Var) -> String) -> String {
        Self::show(self, names)
    }
}

impl From<Rational> for Polynomial {
    fn from(constant: Rational) -> Self {
        Self::new(vec![(Monomial::new(), constant.numerator().clone())], constant.denominator().clone())
    }
}

impl From<&Aff> for Polynomial {
    fn from(aff: &Aff) -> Self {
        Self::from(&Ratio::from(aff))
    }
}

impl From<&Ratio> for Polynomial {
    fn from(ratio: &Ratio) -> Self {
        let terms = ratio.numerator().terms().iter().map(|(term, c)| (smallvec![term.clone()], c.clone()));
        let constant = (Monomial::new(), ratio.numerator().constant().clone());
        Self::new([constant].into_iter().chain(terms).collect(), ratio.denominator().clone())
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        Polynomial::total(&[self.clone(), other.clone()])
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: Self) -> Polynomial {
        Polynomial::total(&[self.clone(), -other])
    }
}

impl Neg for &Polynomial {
    type Output = Polynomial;

    fn neg(self) -> Polynomial {
        let terms = self.terms.iter().map(|(monomial, c)| (monomial.clone(), -c)).collect();
        Polynomial { terms, denominator: self.denominator.clone() }
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    /// Zero times anything is zero. Infinity times what is not constant is undefined.
    fn mul(self, other: Self) -> Polynomial {
        if self.is_zero() || other.is_zero() {
            return Polynomial::ZERO;
        }
        if self.denominator.is_zero() || other.denominator.is_zero() {
            let sign = |one: &Polynomial| {
                one.infinite_sign().or_else(|| Some(one.as_constant()?.numerator().signum()))
            };
            return Polynomial::infinity(sign(self).unwrap_or(0) * sign(other).unwrap_or(0));
        }
        let mut terms = Vec::with_capacity(self.size() * other.size());
        for (ours, a) in &self.terms {
            terms.extend(
                other.terms.iter().map(|(theirs, b)| (ours.iter().merge(theirs).cloned().collect(), a * b)),
            );
        }
        Polynomial::new(terms, &self.denominator * &other.denominator)
    }
}
