//! Reading formulas. Quantifiers are eliminated and conjunctions multiplied out on the way.

use itertools::{Itertools, iproduct};

use super::expression::Expr;
use super::lex::{Kind, Parser, Relation, Result};
use crate::{Aff, Constraint, Polyhedron, Region, Var};

/// A conjunction, while it is read.
#[derive(Clone, Default)]
pub(super) struct Conjunction {
    pub constraints: Vec<Constraint>,
    choices: Vec<Region>,
}

impl Conjunction {
    fn add(&mut self, region: Region) {
        match region.parts() {
            [only] => self.constraints.extend_from_slice(only.constraints()),
            _ => self.choices.push(region),
        }
    }
}

impl Parser<'_> {
    pub fn finish(&self, conjunction: Conjunction) -> Result<Region> {
        let mut region = Region::from(Polyhedron::new(conjunction.constraints));
        for choice in conjunction.choices.into_iter().sorted().dedup() {
            self.budget.spend(region.parts().len().saturating_mul(64 * choice.parts().len()))?;
            region = if region.is_universe() { choice } else { region.intersect(&choice, self.budget)? };
        }
        Ok(region)
    }

    pub fn formula(&mut self) -> Result<Region> {
        let mut all = Conjunction::default();
        self.formula_into(&mut all)?;
        self.finish(all)
    }

    /// Adds a formula to `all`.
    pub fn formula_into(&mut self, all: &mut Conjunction) -> Result<()> {
        let first = self.conjunction()?;
        if !matches!(self.peek(0), Kind::Or | Kind::Implies) {
            all.constraints.extend(first.constraints);
            all.choices.extend(first.choices);
            return Ok(());
        }
        let mut parts = self.finish(first)?.into_parts();
        while self.eat_kind(Kind::Or) {
            let next = self.conjunction()?;
            parts.extend(self.finish(next)?.into_parts());
        }
        let mut region = Region::from_iter(parts);
        if self.eat_kind(Kind::Implies) {
            region = region.complement(self.budget)?.union(&self.nested(Self::formula)?);
        }
        all.add(region);
        Ok(())
    }

    fn conjunction(&mut self) -> Result<Conjunction> {
        let mut all = Conjunction::default();
        self.literal(&mut all)?;
        while self.eat_kind(Kind::And) {
            self.literal(&mut all)?;
        }
        Ok(all)
    }

    fn literal(&mut self, all: &mut Conjunction) -> Result<()> {
        if self.eat_kind(Kind::False) {
            all.add(Region::empty());
        } else if self.eat_kind(Kind::Not) {
            let mut inner = Conjunction::default();
            self.nested(|this| this.literal(&mut inner))?;
            all.add(self.finish(inner)?.complement(self.budget)?);
        } else if self.eat_kind(Kind::Exists) {
            all.add(self.nested(Self::exists)?);
        } else if self.at(b'(') && self.token(self.next).holds_formula {
            self.next += 1;
            self.formula_into(all)?;
            self.expect(b')')?;
        } else if !self.eat_kind(Kind::True) {
            self.comparison(all)?;
        }
        Ok(())
    }

    fn exists(&mut self) -> Result<Region> {
        let (first, is_parenthesised, mut body) = (self.scope.len(), self.eat(b'('), Conjunction::default());
        self.separated(|this| {
            if this.peek(0) != Kind::Name {
                return this.error("expected a name");
            }
            let name = this.take();
            let var = this.declare(name)?;
            if this.eat_kind(Kind::Relation(Relation::Equal)) {
                let value = this.sum()?;
                this.relate_var(var, Relation::Equal, value, &mut body)?;
            }
            Ok(())
        })?;
        self.expect(b':')?;
        self.formula_into(&mut body)?;
        if is_parenthesised {
            self.expect(b')')?;
        }
        self.scope.truncate(first);
        Ok(self.finish(body)?.project(|var| var.index() >= first, self.budget)?)
    }

    fn comparison(&mut self, all: &mut Conjunction) -> Result<()> {
        let mut left = self.separated(Self::sum)?;
        if !matches!(self.peek(0), Kind::Relation(_)) {
            return self.error("expected a comparison");
        }
        while let Kind::Relation(relation) = self.peek(0) {
            self.next += 1;
            let right = self.separated(Self::sum)?;
            if let Relation::Order { greater, or_equal, lexicographic: true } = relation {
                all.add(self.lexicographic(&left, &right, greater, or_equal)?);
            } else {
                for (a, b) in iproduct!(&left, &right) {
                    self.relate(a.clone(), relation, b.clone(), all)?;
                }
            }
            left = right;
        }
        Ok(())
    }

    fn lexicographic(&self, left: &[Expr], right: &[Expr], greater: bool, or_equal: bool) -> Result<Region> {
        if left.len() != right.len() {
            return self.error("a lexicographic comparison needs lists of the same length");
        }
        let (mut equal, mut region) = (Conjunction::default(), Region::empty());
        for (a, b) in left.iter().zip(right) {
            let mut differ = equal.clone();
            self.relate(
                a.clone(),
                Relation::Order { greater, or_equal: false, lexicographic: false },
                b.clone(),
                &mut differ,
            )?;
            region = region.union(&self.finish(differ)?);
            self.relate(a.clone(), Relation::Equal, b.clone(), &mut equal)?;
        }
        Ok(if or_equal { region.union(&self.finish(equal)?) } else { region })
    }

    pub fn relate_var(&self, var: Var, relation: Relation, value: Expr, all: &mut Conjunction) -> Result<()> {
        self.relate(Expr::Plain(Aff::from(var).into()), relation, value, all)
    }

    fn relate(&self, a: Expr, relation: Relation, b: Expr, all: &mut Conjunction) -> Result<()> {
        let constraint = |excess: Aff| match relation {
            Relation::Order { greater, or_equal, .. } => {
                Constraint::non_negative((if greater { excess } else { -excess }) - i64::from(!or_equal))
            }
            _ => tidy(Constraint::zero(excess)),
        };
        match self.add(a, true, b)? {
            Expr::Plain(excess) if relation != Relation::Unequal => {
                all.constraints.push(constraint(excess.into_numerator()))
            }
            excess => {
                let parts = excess.into_cases().into_iter().flat_map(|(part, excess)| {
                    let holds = constraint(excess.into_numerator());
                    let sides =
                        if relation == Relation::Unequal { holds.negations().collect() } else { vec![holds] };
                    sides.into_iter().map(move |side| part.with([side]))
                });
                all.add(parts.collect());
            }
        }
        Ok(())
    }
}

/// Gives a congruence its normal form.
fn tidy(equality: Constraint) -> Constraint {
    equality
        .as_congruence()
        .map_or_else(|| equality.clone(), |(aff, modulus)| Constraint::divisible(aff, modulus))
}
