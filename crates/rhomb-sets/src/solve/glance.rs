//! Answers that need no tableau.

use smallvec::SmallVec;

use crate::constraint::Signs;
use crate::{Aff, Constraint, Term, Var};

pub(super) type Few<'a> = SmallVec<[&'a Constraint; 32]>;

/// Drops the constraints on each variable that is bounded on one side only, here and by constraints with the
/// signs `others`. Such a variable can always be chosen to satisfy them.
pub(super) fn drop_one_sided(constraints: &mut Few, others: Signs) {
    loop {
        let (signs, before) = (others.join(Signs::of(constraints.iter().copied())), constraints.len());
        constraints.retain(|constraint| constraint.signs().vars() & (signs.lower ^ signs.upper) == 0);
        if constraints.len() == before {
            return;
        }
    }
}

/// The values of the variables so far.
struct Guess(SmallVec<[(Var, i64); 24]>);

impl Guess {
    /// The value of `aff`, where a variable with no value yet gets 0. `None` on an overflow.
    fn value(&mut self, aff: &Aff, n_terms: usize) -> Option<i64> {
        aff.terms()[..n_terms].iter().try_fold(aff.constant().to_i64()?, |sum, (term, coefficient)| {
            let value = match term {
                Term::Var(var) => {
                    self.0.iter().rfind(|known| known.0 == *var).map(|known| known.1).unwrap_or_else(|| {
                        self.0.push((*var, 0));
                        0
                    })
                }
                Term::Floor(floor) => self
                    .value(floor.numerator(), floor.numerator().terms().len())?
                    .div_euclid(floor.denominator().to_i64()?),
            };
            sum.checked_add(value.checked_mul(coefficient.to_i64()?)?)
        })
    }

    /// The least and the greatest value that the constraints allow for their common last variable.
    fn range(&mut self, bounds: &[&Constraint]) -> Option<(i64, i64)> {
        let (mut low, mut high) = (i64::MIN, i64::MAX);
        for bound in bounds {
            let (size, rest) = (
                bound.aff().terms().last()?.1.to_i64()?,
                self.value(bound.aff(), bound.aff().terms().len() - 1)?,
            );
            let quotient =
                |rest: i64| Some(if size.checked_abs()? == 1 { rest } else { rest.div_euclid(size.abs()) });
            if size > 0 {
                low = low.max(quotient(rest)?.checked_neg()?);
            }
            if size < 0 || bound.is_equality() {
                high = high.min(quotient(if size < 0 { rest } else { rest.checked_neg()? })?);
            }
        }
        (low <= high).then_some((low, high))
    }
}

/// How far a guess goes in the direction that suits all later constraints. It leaves room for products.
const FAR: i64 = 1 << 32;

/// Whether choosing one variable after another finds a point. The constraints are sorted by their last terms.
pub(super) fn finds_point(constraints: &[&Constraint]) -> bool {
    let last = |constraint: &Constraint| constraint.aff().terms().last().and_then(|(term, _)| term.as_var());
    let mut later: SmallVec<[Signs; 32]> = SmallVec::from_elem(Signs::default(), constraints.len() + 1);
    for (index, constraint) in constraints.iter().enumerate().rev() {
        later[index] = later[index + 1].join(constraint.signs());
    }
    let (mut guess, mut done) = (Guess(SmallVec::new()), 0);
    constraints.chunk_by(|a, b| last(a) == last(b)).all(|group| {
        done += group.len();
        let Some(var) = last(group[0]) else {
            let holds = |c: &&Constraint| {
                guess
                    .value(c.aff(), c.aff().terms().len())
                    .is_some_and(|value| value == 0 || (value > 0 && !c.is_equality()))
            };
            return group.iter().all(holds);
        };
        let (rises, falls) =
            (later[done].lower & Signs::bit(var) != 0, later[done].upper & Signs::bit(var) != 0);
        let wish = FAR * (i64::from(rises) - i64::from(falls));
        guess.range(group).map(|(low, high)| guess.0.push((var, wish.clamp(low, high)))).is_some()
    })
}
