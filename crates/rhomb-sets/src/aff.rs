//! Quasi-affine expressions: integer combinations of variables and of floors of such expressions.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use crate::Int;

/// An integer variable. Simplification prefers to express later variables by earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

impl Var {
    pub fn new(index: usize) -> Self {
        Self(u32::try_from(index).expect("fewer than 2^32 variables"))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// `floor(numerator / denominator)`. The denominator is at least 2, shares no factor with all the
/// numerator's coefficients, and is at least twice the size of each.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Floor {
    numerator: Aff,
    denominator: Int,
}

impl Floor {
    pub fn numerator(&self) -> &Aff {
        &self.numerator
    }

    pub fn denominator(&self) -> &Int {
        &self.denominator
    }
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Term {
    Var(Var),
    Floor(Arc<Floor>),
}

impl Term {
    #[inline]
    pub fn as_var(&self) -> Option<Var> {
        match self {
            Self::Var(var) => Some(*var),
            Self::Floor(_) => None,
        }
    }

    /// The latest variable in this term.
    #[inline]
    pub fn last_var(&self) -> Var {
        match self {
            Self::Var(var) => *var,
            Self::Floor(floor) => floor.numerator.last_var().expect("a floor has a variable"),
        }
    }

    /// Whether `test` accepts a variable in this term.
    pub fn mentions(&self, test: &impl Fn(Var) -> bool) -> bool {
        match self {
            Self::Var(var) => test(*var),
            Self::Floor(floor) => floor.numerator.terms.iter().any(|(term, _)| term.mentions(test)),
        }
    }
}

/// Sorts the terms of a sum, adds up those that are alike, and drops those that cancel.
pub(crate) fn collect_like_terms<T: Ord>(terms: &mut Vec<(T, Int)>) {
    terms.sort_by(|a, b| a.0.cmp(&b.0));
    terms.dedup_by(|later, earlier| {
        let same = later.0 == earlier.0;
        if same {
            earlier.1 = &earlier.1 + &later.1;
        }
        same
    });
    terms.retain(|(_, coefficient)| !coefficient.is_zero());
}

/// A quasi-affine expression. Its terms are sorted and have non-zero coefficients.
///
/// ```
/// use rhomb_sets::{Aff, Var};
///
/// let i = Aff::from(Var(0));
/// assert_eq!((&i * 4 + 7).floor_div(2), &i * 2 + 3);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Aff {
    terms: Vec<(Term, Int)>,
    constant: Int,
}

impl Aff {
    pub const ZERO: Self = Self { terms: Vec::new(), constant: Int::ZERO };

    /// The sum of the given multiples of terms and a constant.
    pub fn new(terms: impl IntoIterator<Item = (Term, Int)>, constant: impl Into<Int>) -> Self {
        Self::from_terms(terms.into_iter().collect(), constant.into())
    }

    fn from_terms(mut terms: Vec<(Term, Int)>, constant: Int) -> Self {
        if terms.is_sorted_by(|a, b| a.0 < b.0 && !a.1.is_zero())
            && terms.last().is_none_or(|last| last.1 != 0)
        {
            return Self { terms, constant };
        }
        collect_like_terms(&mut terms);
        Self { terms, constant }
    }

    pub fn terms(&self) -> &[(Term, Int)] {
        &self.terms
    }

    pub fn constant(&self) -> &Int {
        &self.constant
    }

    pub fn as_constant(&self) -> Option<&Int> {
        self.terms.is_empty().then_some(&self.constant)
    }

    /// The variable that this expression is, if it is no more than that.
    pub fn as_var(&self) -> Option<Var> {
        match &self.terms[..] {
            [(term, coefficient)] if *coefficient == 1 && self.constant.is_zero() => term.as_var(),
            _ => None,
        }
    }

    /// The coefficient of `var` outside any floor.
    #[inline]
    pub fn coefficient(&self, var: Var) -> Int {
        self.terms.iter().find(|(term, _)| term.as_var() == Some(var)).map_or(Int::ZERO, |(_, c)| c.clone())
    }

    /// The latest variable, inside a floor or not.
    pub fn last_var(&self) -> Option<Var> {
        self.terms.iter().map(|(term, _)| term.last_var()).max()
    }

    pub fn has_floors(&self) -> bool {
        matches!(self.terms.last(), Some((Term::Floor(_), _)))
    }

    /// This expression less its multiple of `var` outside any floor.
    pub fn without(&self, var: Var) -> Self {
        self.filter(|term| term.as_var() != Some(var)) + &self.constant
    }

    /// Whether `test` accepts a variable of this expression, inside a floor or not.
    pub fn mentions(&self, test: impl Fn(Var) -> bool) -> bool {
        self.terms.iter().any(|(term, _)| term.mentions(&test))
    }

    pub fn uses(&self, var: Var) -> bool {
        self.mentions(|other| other == var)
    }

    /// Whether `test` accepts a variable that stands inside a floor.
    pub fn divides(&self, test: impl Fn(Var) -> bool) -> bool {
        self.terms.iter().any(|(term, _)| matches!(term, Term::Floor(_)) && term.mentions(&test))
    }

    /// Adds this expression's variables to `vars`.
    pub fn collect_vars(&self, vars: &mut BTreeSet<Var>) {
        for (term, _) in &self.terms {
            match term {
                Term::Var(var) => drop(vars.insert(*var)),
                Term::Floor(floor) => floor.numerator.collect_vars(vars),
            }
        }
    }

    /// The terms that `keep` accepts, without the constant.
    pub fn filter(&self, keep: impl Fn(&Term) -> bool) -> Self {
        Self {
            terms: self.terms.iter().filter(|(term, _)| keep(term)).cloned().collect(),
            constant: Int::ZERO,
        }
    }

    /// The same terms, with a constant of zero.
    pub fn without_constant(&self) -> Self {
        self.filter(|_| true)
    }

    /// `a * self + b * other`.
    pub fn combine(&self, a: &Int, other: &Self, b: &Int) -> Self {
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        let (mut left, mut right) = (&self.terms[..], &other.terms[..]);
        loop {
            let order = match (left, right) {
                ([], []) => break,
                ([x, ..], [y, ..]) => x.0.cmp(&y.0),
                ([], _) => Ordering::Greater,
                (_, []) => Ordering::Less,
            };
            let (term, coefficient) = match order {
                Ordering::Less => (&left[0].0, a * &left[0].1),
                Ordering::Equal => (&left[0].0, a * &left[0].1 + b * &right[0].1),
                Ordering::Greater => (&right[0].0, b * &right[0].1),
            };
            if !coefficient.is_zero() {
                terms.push((term.clone(), coefficient));
            }
            (left, right) = (&left[usize::from(order.is_le())..], &right[usize::from(order.is_ge())..]);
        }
        Self { terms, constant: a * &self.constant + b * &other.constant }
    }

    /// `self + sign * other`, in the storage of one operand if the other is constant.
    fn add_signed(this: Cow<Self>, sign: i64, other: Self) -> Self {
        let (mut sum, constant) = match (this.terms.is_empty(), other.terms.is_empty()) {
            (true, _) => (other.scale(&sign.into()), this.constant.clone()),
            (_, true) => (this.into_owned(), other.constant * sign),
            _ => return this.combine(&Int::ONE, &other, &sign.into()),
        };
        sum.constant = &sum.constant + &constant;
        sum
    }

    fn scale(mut self, factor: &Int) -> Self {
        if factor.is_zero() {
            return Self::ZERO;
        }
        if *factor != 1 {
            self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient = &*coefficient * factor);
            self.constant = &self.constant * factor;
        }
        self
    }

    /// The greatest common divisor of the coefficients; 0 for a constant.
    pub fn content(&self) -> Int {
        if self.terms.iter().any(|(_, coefficient)| coefficient.is_unit()) {
            return Int::ONE;
        }
        self.terms.iter().fold(Int::ZERO, |gcd, (_, coefficient)| coefficient.gcd(&gcd))
    }

    /// Divides the coefficients, which `divisor` must divide, and rounds the constant down.
    pub(crate) fn scale_down(mut self, divisor: &Int) -> Self {
        for coefficient in self.terms.iter_mut().map(|(_, c)| c).chain([&mut self.constant]) {
            *coefficient = coefficient.div_floor(divisor);
        }
        self
    }

    /// `floor(self / divisor)`, for a positive divisor. Whole multiples move out of the floor.
    pub fn floor_div(&self, divisor: impl Into<Int>) -> Self {
        let divisor: Int = divisor.into();
        if divisor == 1 {
            return self.clone();
        }
        let half = (&divisor - &Int::ONE).div_floor(&2.into());
        let nearest = |(term, c): &(Term, Int)| (term.clone(), (c + &half).div_floor(&divisor));
        let whole = Self::new(self.terms.iter().map(nearest), self.constant.div_floor(&divisor));
        let rest = self.combine(&Int::ONE, &whole, &-&divisor);
        if rest.terms.is_empty() {
            return whole;
        }
        let common = rest.content().gcd(&divisor);
        let floor = Floor { numerator: rest.scale_down(&common), denominator: divisor.div_floor(&common) };
        whole + Self::from(Term::Floor(Arc::new(floor)))
    }

    /// `ceil(self / divisor)`, for a positive divisor.
    pub fn ceil_div(&self, divisor: impl Into<Int>) -> Self {
        let divisor: Int = divisor.into();
        (self + (&divisor - &Int::ONE)).floor_div(divisor)
    }

    /// The remainder of [`Self::floor_div`], which is never negative.
    pub fn modulo(&self, divisor: impl Into<Int>) -> Self {
        let divisor: Int = divisor.into();
        self.combine(&Int::ONE, &self.floor_div(&divisor), &-divisor)
    }

    /// Replaces, all at once, each variable for which `value` gives an expression.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Self {
        self.substituted(value).unwrap_or_else(|| self.clone())
    }

    /// Like [`Self::substitute`], but `None` if no variable is replaced.
    pub(crate) fn substituted(&self, value: &impl Fn(Var) -> Option<Aff>) -> Option<Self> {
        self.replace_terms(&mut |term| match term {
            Term::Var(var) => value(*var),
            Term::Floor(floor) => Some(floor.numerator.substituted(value)?.floor_div(&floor.denominator)),
        })
    }

    /// Replaces each variable by another.
    pub fn rename(&self, name: &impl Fn(Var) -> Var) -> Self {
        if self.has_floors() {
            return self.substitute(&|var| Some(name(var)).filter(|&new| new != var).map(Self::from));
        }
        let terms = self.terms.iter().map(|(term, c)| (Term::Var(name(term.last_var())), c.clone()));
        Self::new(terms, &self.constant)
    }

    /// Replaces one variable.
    pub fn assign(&self, var: Var, value: &Aff) -> Self {
        if self.divides(|other| other == var) {
            return self.substitute(&|other| (other == var).then(|| value.clone()));
        }
        match self.coefficient(var) {
            factor if factor.is_zero() => self.clone(),
            factor => self.without(var).combine(&Int::ONE, value, &factor),
        }
    }

    /// Replaces each outermost term for which `value` gives an expression; `None` if it gives none.
    pub(crate) fn replace_terms(&self, value: &mut impl FnMut(&Term) -> Option<Aff>) -> Option<Self> {
        let (first, replacement) =
            self.terms.iter().enumerate().find_map(|(index, (term, _))| Some((index, value(term)?)))?;
        let mut terms = Vec::with_capacity(self.terms.len() + replacement.terms.len());
        terms.extend_from_slice(&self.terms[..first]);
        let (mut constant, mut replacement) = (self.constant.clone(), Some(replacement));
        for (term, coefficient) in &self.terms[first..] {
            match replacement.take().or_else(|| value(term)) {
                Some(value) => {
                    constant = constant + &value.constant * coefficient;
                    terms.extend(value.terms.into_iter().map(|(term, c)| (term, c * coefficient)));
                }
                None => terms.push((term.clone(), coefficient.clone())),
            }
        }
        Some(Self::from_terms(terms, constant))
    }

    pub fn evaluate(&self, point: &impl Fn(Var) -> Int) -> Int {
        self.terms.iter().fold(self.constant.clone(), |sum, (term, coefficient)| {
            let value = match term {
                Term::Var(var) => point(*var),
                Term::Floor(floor) => floor.numerator.evaluate(point).div_floor(&floor.denominator),
            };
            sum + value * coefficient
        })
    }
}

impl From<Term> for Aff {
    fn from(term: Term) -> Self {
        Self { terms: vec![(term, Int::ONE)], constant: Int::ZERO }
    }
}

impl From<Var> for Aff {
    fn from(var: Var) -> Self {
        Term::Var(var).into()
    }
}

impl From<&Aff> for Aff {
    fn from(aff: &Aff) -> Self {
        aff.clone()
    }
}

impl<T: Into<Int>> From<T> for Aff {
    fn from(constant: T) -> Self {
        Self { terms: Vec::new(), constant: constant.into() }
    }
}

macro_rules! operators {
    ($($lhs:ty: $cow:path),*) => {$(
        impl<T: Into<Aff>> Add<T> for $lhs {
            type Output = Aff;

            fn add(self, other: T) -> Aff {
                Aff::add_signed($cow(self), 1, other.into())
            }
        }

        impl<T: Into<Aff>> Sub<T> for $lhs {
            type Output = Aff;

            fn sub(self, other: T) -> Aff {
                Aff::add_signed($cow(self), -1, other.into())
            }
        }

        impl<T: Into<Int>> Mul<T> for $lhs {
            type Output = Aff;

            fn mul(self, factor: T) -> Aff {
                Aff::from(self).scale(&factor.into())
            }
        }

        impl Neg for $lhs {
            type Output = Aff;

            fn neg(self) -> Aff {
                self * -1
            }
        }
    )*};
}
operators!(Aff: Cow::Owned, &Aff: Cow::Borrowed);
