//! Reading quasi-affine expressions. As in isl, `mod` and `//` bind more tightly than a constant factor.

use itertools::{Itertools, iproduct};

use super::lex::{Kind, Parser, Result};
use crate::{Aff, Constraint, Int, Polyhedron, Ratio, Rational, Region};

/// An exponent may be this large.
const MAX_EXPONENT: i64 = 1024;

/// An expression. `min`, `max` and conditions split it into cases.
#[derive(Clone)]
pub(super) enum Expr {
    Plain(Ratio),
    /// On disjoint polyhedra.
    Cases(Vec<(Polyhedron, Ratio)>),
}

impl Expr {
    pub fn into_cases(self) -> Vec<(Polyhedron, Ratio)> {
        match self {
            Self::Plain(value) => vec![(Polyhedron::universe(), value)],
            Self::Cases(cases) => cases,
        }
    }

    fn map(self, change: impl Fn(Ratio) -> Ratio) -> Self {
        match self {
            Self::Plain(value) => Self::Plain(change(value)),
            Self::Cases(cases) => {
                Self::Cases(cases.into_iter().map(|(part, value)| (part, change(value))).collect())
            }
        }
    }

    fn as_constant(&self) -> Option<Rational> {
        if let Self::Plain(value) = self { value.as_constant() } else { None }
    }
}

impl Parser<'_> {
    /// The cases that `combine` makes of each two cases that overlap.
    fn cross<const N: usize>(
        &self,
        a: Expr,
        b: Expr,
        combine: impl Fn(&Ratio, &Ratio) -> [(Option<Constraint>, Ratio); N],
    ) -> Result<Expr> {
        let mut cases = Vec::new();
        for ((p, x), (q, y)) in iproduct!(&a.into_cases(), &b.into_cases()) {
            for (condition, value) in combine(x, y) {
                self.budget.spend(64)?;
                let part = p.intersect(q).with(condition);
                if !part.is_empty(self.budget)? {
                    cases.push((part, value));
                }
            }
        }
        Ok(Expr::Cases(cases))
    }

    /// `a + b`, or with `negate` `a - b`.
    pub fn add(&self, a: Expr, negate: bool, b: Expr) -> Result<Expr> {
        match (a, if negate { b.map(|value| -value) } else { b }) {
            (Expr::Plain(a), Expr::Plain(b)) => Ok(Expr::Plain(a + b)),
            (a, b) => self.cross(a, b, |a, b| [(None, a.clone() + b.clone())]),
        }
    }

    /// `value`, defined on `region` only.
    fn restricted(&self, value: Expr, region: &Region) -> Result<Vec<(Polyhedron, Ratio)>> {
        let domain = Expr::Cases(
            region.disjoint(self.budget)?.into_parts().into_iter().map(|part| (part, 0.into())).collect(),
        );
        Ok(self.add(value, false, domain)?.into_cases())
    }

    /// A sum, or `condition ? a : b`.
    pub fn expression(&mut self) -> Result<Expr> {
        if !self.at_conditional() {
            return self.sum();
        }
        let condition = self.formula()?;
        self.expect(b'?')?;
        let then = self.nested(Self::expression)?;
        self.expect(b':')?;
        let otherwise = self.nested(Self::expression)?;
        Ok(Expr::Cases(
            [
                self.restricted(then, &condition)?,
                self.restricted(otherwise, &condition.complement(self.budget)?)?,
            ]
            .concat(),
        ))
    }

    pub fn sum(&mut self) -> Result<Expr> {
        let mut sum = self.product()?;
        while self.at(b'+') || self.at(b'-') {
            let negate = self.take() == "-";
            let term = self.product()?;
            sum = self.add(sum, negate, term)?;
        }
        Ok(sum)
    }

    /// Whether a factor follows that a constant may multiply without a `*`.
    pub fn at_adjacent_factor(&self) -> bool {
        use Kind::*;
        matches!(self.peek(0), Name | Floor | Ceil | FloorDiv | CeilDiv | Min | Max | Mark(b'(' | b'['))
    }

    fn product(&mut self) -> Result<Expr> {
        let mut product = self.signed_factor()?;
        loop {
            if self.eat(b'/') {
                let inverse = Rational::new(1, self.divisor()?);
                product = product.map(|value| value * &inverse);
            } else if self.eat(b'*') || (self.at_adjacent_factor() && product.as_constant().is_some()) {
                let factor = self.signed_factor()?;
                product = match (product.as_constant(), factor.as_constant()) {
                    (Some(constant), _) => factor.map(|value| value * &constant),
                    (None, Some(constant)) => product.map(|value| value * &constant),
                    (None, None) => return self.error("a product of two variables is not affine"),
                };
            } else {
                return Ok(product);
            }
        }
    }

    fn signed_factor(&mut self) -> Result<Expr> {
        // A minus before a number is part of it.
        let is_negative = self.at(b'-') && self.peek(1) == Kind::Integer && self.peek(2) != Kind::Mark(b'^');
        if self.eat(b'-') && !is_negative {
            return Ok(self.nested(Self::signed_factor)?.map(|value| -value));
        }
        let mut factor = self.factor()?.map(|value| if is_negative { -value } else { value });
        loop {
            if self.eat_kind(Kind::Mod) {
                let modulus = self.divisor()?;
                factor = factor.map(|value| value.modulo(&modulus));
            } else if self.eat_kind(Kind::Quotient) {
                let inverse = Rational::new(1, self.divisor()?);
                factor = factor.map(|value| (value * &inverse).floor().into());
            } else {
                return Ok(factor);
            }
        }
    }

    /// A natural number, or a power of one.
    pub fn integer(&mut self) -> Result<Int> {
        let Some(base) = self.spelling().parse::<Int>().ok().filter(|_| self.peek(0) == Kind::Integer) else {
            return self.error("expected an integer");
        };
        self.next += 1;
        Ok(if self.eat(b'^') { base.pow(self.exponent()?) } else { base })
    }

    pub fn exponent(&mut self) -> Result<u32> {
        let Some(exponent) =
            self.spelling().parse().ok().filter(|&exponent| i64::from(exponent) <= MAX_EXPONENT)
        else {
            return self.error(format!("expected an exponent from 0 to {MAX_EXPONENT}"));
        };
        self.next += 1;
        Ok(exponent)
    }

    pub fn divisor(&mut self) -> Result<Int> {
        let (start, is_parenthesised) = (self.next, self.eat(b'('));
        match self.integer() {
            Ok(divisor) if divisor > 0 && (!is_parenthesised || self.eat(b')')) => Ok(divisor),
            _ => {
                self.next = start;
                self.error("expected a positive integer")
            }
        }
    }

    pub fn factor(&mut self) -> Result<Expr> {
        let kind = self.peek(0);
        match kind {
            Kind::Integer => return Ok(Expr::Plain(self.integer()?.into())),
            Kind::Mark(b'(') => return self.parenthesised(),
            Kind::Mark(b'[') => {
                self.next += 1;
                let inside = self.sum()?;
                self.expect(b']')?;
                return Ok(inside.map(|value| value.floor().into()));
            }
            Kind::Floor | Kind::Ceil | Kind::FloorDiv | Kind::CeilDiv | Kind::Min | Kind::Max => {
                self.next += 1
            }
            _ => return Ok(Expr::Plain(Aff::from(self.variable()?).into())),
        }
        self.expect(b'(')?;
        let mut result = self.expression()?;
        if matches!(kind, Kind::Min | Kind::Max) {
            while self.eat(b',') {
                let next = self.expression()?;
                result = self.cross(result, next, |a, b| {
                    let gain =
                        (b.clone() - a.clone()).into_numerator() * if kind == Kind::Max { 1 } else { -1 };
                    [(Some(Constraint::le(&gain, 0)), a.clone()), (Some(Constraint::lt(0, gain)), b.clone())]
                })?;
            }
        } else {
            let mut scale = Rational::ONE;
            if matches!(kind, Kind::FloorDiv | Kind::CeilDiv) {
                self.expect(b',')?;
                scale = Rational::new(1, self.divisor()?);
            }
            let round = if matches!(kind, Kind::Floor | Kind::FloorDiv) { Ratio::floor } else { Ratio::ceil };
            result = result.map(|value| round(&(value * &scale)).into());
        }
        self.expect(b')')?;
        Ok(result)
    }

    /// `(e)`, or `(e : condition; e : condition)`.
    fn parenthesised(&mut self) -> Result<Expr> {
        self.expect(b'(')?;
        let mut value = self.expression()?;
        if self.at(b':') {
            let (mut cases, mut covered) = (Vec::new(), Region::empty());
            loop {
                self.expect(b':')?;
                let region = self.formula()?;
                cases.push(self.restricted(value, &region.subtract(&covered, self.budget)?)?);
                covered = covered.union(&region);
                if !self.eat(b';') {
                    break;
                }
                value = self.expression()?;
            }
            value = Expr::Cases(cases.into_iter().concat());
        }
        self.expect(b')')?;
        Ok(value)
    }
}
