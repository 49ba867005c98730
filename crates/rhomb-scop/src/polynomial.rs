//! Expressions that are affine in the iterators, with products of parameters as coefficients.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Int, Term, Var};

/// Parameters multiplied together, sorted. The empty product is 1.
pub(crate) type Monomial = Vec<Var>;

/// The factors of `product` that `divisor` lacks, if it divides it.
pub(crate) fn quotient_of(product: &[Var], divisor: &[Var]) -> Option<Monomial> {
    let mut rest = product.to_vec();
    for var in divisor {
        rest.remove(rest.iter().position(|other| other == var)?);
    }
    Some(rest)
}

/// `sum(monomial * factor)`. No factor has a parameter outside a floor: `i * n + n + 2` is
/// `n * (i + 1) + 1 * 2`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Monomial, Aff>);

impl Polynomial {
    fn sum(terms: impl IntoIterator<Item = (Monomial, Aff)>) -> Self {
        let mut sum = BTreeMap::<Monomial, Aff>::new();
        for (monomial, factor) in terms {
            let entry = sum.entry(monomial).or_default();
            *entry = &*entry + factor;
        }
        sum.retain(|_, factor| *factor != Aff::ZERO);
        Self(sum)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Var], &Aff)> {
        self.0.iter().map(|(monomial, factor)| (&monomial[..], factor))
    }

    pub fn mentions(&self, test: impl Fn(Var) -> bool) -> bool {
        self.0
            .iter()
            .any(|(monomial, factor)| monomial.iter().any(|&var| test(var)) || factor.mentions(&test))
    }

    pub(crate) fn as_constant(&self) -> Option<Int> {
        self.as_affine(|_| None)?.as_constant().cloned()
    }

    /// The same as one affine expression. `name` gives a parameter that stands for a product of several.
    pub(crate) fn as_affine(&self, mut name: impl FnMut(&[Var]) -> Option<Var>) -> Option<Aff> {
        self.terms().try_fold(Aff::ZERO, |sum, (monomial, factor)| {
            Some(match monomial {
                [] => sum + factor,
                &[param] => sum + Aff::from(param) * factor.as_constant()?,
                product => {
                    let factor = factor.as_constant()?;
                    sum + Aff::from(name(product)?) * factor
                }
            })
        })
    }

    /// `self + scale * other`.
    pub(crate) fn plus(&self, scale: impl Into<Int>, other: &Self) -> Self {
        let scale = scale.into();
        Self::sum(
            self.0
                .clone()
                .into_iter()
                .chain(other.0.iter().map(|(monomial, factor)| (monomial.clone(), factor * &scale))),
        )
    }

    /// Replaces iterators, unless that would multiply two of them.
    pub(crate) fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Option<Self> {
        self.0.iter().try_fold(Self::default(), |sum, (monomial, factor)| {
            Some(
                sum.plus(1, &Self::monomial(monomial, Aff::from(1)).times(&factor.substitute(value).into())?),
            )
        })
    }

    /// Replaces a parameter by `sum` where it stands alone as the stride of an iterator.
    pub(crate) fn with_stride(&self, param: Var, sum: &Self) -> Option<Self> {
        let Some(factor) = self.0.get(&[param][..]) else { return Some(self.clone()) };
        Some(
            self.plus(-1, &Self::monomial(&[param], factor.clone()))
                .plus(1, &sum.times(&Self::monomial(&[], factor.clone()))?),
        )
    }

    /// `params * factor`, for a factor with no parameters.
    pub(crate) fn monomial(params: &[Var], factor: Aff) -> Self {
        Self::sum([(params.to_vec(), factor)])
    }

    /// The quotient by `params * scale`, if each term is a multiple of that.
    pub(crate) fn divided(&self, params: &[Var], scale: &Int) -> Option<Self> {
        let term = |(monomial, factor): (&Monomial, &Aff)| {
            let quotient = factor.floor_div(scale);
            Some((
                quotient_of(monomial, params)?,
                Some(quotient).filter(|quotient| {
                    quotient * scale == *factor && factor.content().gcd(scale) == *scale
                })?,
            ))
        };
        self.0.iter().map(term).collect::<Option<Vec<_>>>().map(Self::sum)
    }

    /// The product, unless it would multiply two iterators.
    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        let product = |((m, a), (n, b)): ((&Monomial, &Aff), (&Monomial, &Aff))| {
            let factor = a.as_constant().map(|a| b * a).or_else(|| Some(a * b.as_constant()?))?;
            Some((m.iter().merge(n).copied().collect(), factor))
        };
        iproduct!(&self.0, &other.0).map(product).collect::<Option<Vec<_>>>().map(Self::sum)
    }
}

impl From<Aff> for Polynomial {
    fn from(aff: Aff) -> Self {
        let as_param = |term: &Term| match term {
            Term::Var(var) if vars::is_param(*var) => Some(*var),
            _ => None,
        };
        let params = aff
            .terms()
            .iter()
            .filter_map(|(term, coefficient)| Some((vec![as_param(term)?], coefficient.into())));
        Self::sum(params.chain([(Vec::new(), aff.filter(|term| as_param(term).is_none()) + aff.constant())]))
    }
}
