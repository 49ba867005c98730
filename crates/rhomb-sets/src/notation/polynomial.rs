//! Reading quasi-polynomials and their folds.

use super::expression::Expr;
use super::lex::{Kind, Parser, Result};
use crate::{Extremum, Fold, Polynomial, Rational};

impl Parser<'_> {
    /// `max(...)` or `min(...)`.
    pub fn fold(&mut self) -> Result<Fold> {
        let extremum = match self.peek(0) {
            Kind::Max => Extremum::Max,
            Kind::Min => Extremum::Min,
            _ => return self.error("expected `max` or `min`"),
        };
        self.next += 1;
        self.expect(b'(')?;
        let polynomials = self.separated(Self::polynomial)?;
        self.expect(b')')?;
        Ok(Fold::new(extremum, polynomials))
    }

    pub fn polynomial(&mut self) -> Result<Polynomial> {
        let mut terms = vec![self.polynomial_product()?];
        while self.eat(b'+') || self.at(b'-') {
            terms.push(self.polynomial_product()?);
        }
        Ok(Polynomial::total(&terms))
    }

    fn multiply(&self, a: &Polynomial, b: &Polynomial) -> Result<Polynomial> {
        let degree = a.degree(|_| true) + b.degree(|_| true);
        self.budget.spend(a.size().saturating_mul(b.size()).saturating_mul(16 + degree))?;
        Ok(a * b)
    }

    fn polynomial_product(&mut self) -> Result<Polynomial> {
        let mut product = self.power()?;
        loop {
            if self.eat(b'/') {
                product = product.scale(&Rational::new(1, self.divisor()?));
            } else if self.eat(b'*') || (self.at_adjacent_factor() && product.as_constant().is_some()) {
                let factor = self.power()?;
                product = self.multiply(&product, &factor)?;
            } else {
                return Ok(product);
            }
        }
    }

    fn power(&mut self) -> Result<Polynomial> {
        if self.eat(b'-') {
            return Ok(-&self.nested(Self::power)?);
        }
        let mut base = if self.eat_kind(Kind::Infinity) {
            Polynomial::infinity(1)
        } else if self.eat_kind(Kind::NotANumber) {
            Polynomial::infinity(0)
        } else if self.eat(b'(') {
            let inside = self.polynomial()?;
            self.expect(b')')?;
            inside
        } else if let Expr::Plain(value) = self.factor()? {
            Polynomial::from(&value)
        } else {
            return self.error("a polynomial cannot have cases inside");
        };
        if self.eat_kind(Kind::Mod) {
            let Some(value) = base.as_ratio() else {
                return self.error("only an affine expression has a remainder");
            };
            base = Polynomial::from(&value.modulo(&self.divisor()?));
        }
        if !self.eat(b'^') {
            return Ok(base);
        }
        (0..self.exponent()?)
            .try_fold(Polynomial::from(Rational::ONE), |product, _| self.multiply(&product, &base))
    }
}
