//! Deciding emptiness and finding least points, on dense rows.
//!
//! Each algorithm is written once over [`Number`]. It runs on machine words first, and again on big
//! integers if one overflows. Only the run that finishes is charged, so a budget does not depend on the
//! size of the numbers.

mod eliminate;
mod number;
mod simplex;

use smallvec::{SmallVec, smallvec};

use self::number::{Number, Stop};
use crate::{Aff, Budget, Constraint, Int, OverBudget, Polyhedron, Term, Var};

/// The constant, then one coefficient for each column.
type Row<N> = SmallVec<[N; 16]>;

struct System<N> {
    equalities: Vec<Row<N>>,
    inequalities: Vec<Row<N>>,
}

/// Runs `small`, and `big` if that overflowed.
fn with_enough_bits<T>(
    budget: &Budget,
    small: impl FnOnce(&Budget) -> Result<T, Stop>,
    big: impl FnOnce(&Budget) -> Result<T, Stop>,
) -> Result<T, OverBudget> {
    let trial = Budget::new(budget.remaining());
    let result = match small(&trial) {
        Err(Stop::Overflow) => big(budget),
        result => {
            budget.spend((budget.remaining() - trial.remaining()) as usize).map_err(Stop::from).and(result)
        }
    };
    result.map_err(|_| OverBudget)
}

pub(crate) fn is_empty<'a>(
    constraints: impl Iterator<Item = &'a Constraint> + Clone,
    budget: &Budget,
) -> Result<bool, OverBudget> {
    let mut columns = Columns::new();
    constraints.clone().for_each(|constraint| add_columns(&mut columns, constraint.aff()));
    let answer = with_enough_bits(
        budget,
        |budget| eliminate::has_point(System::<i64>::new(constraints.clone(), &columns)?, budget),
        |budget| eliminate::has_point(System::<Int>::new(constraints.clone(), &columns)?, budget),
    )?;
    match answer {
        Some(has_point) => Ok(!has_point),
        None => Ok(Polyhedron::new(constraints.cloned()).project(|_| true, budget)?.parts().is_empty()),
    }
}

pub(crate) fn least_natural_point(
    constraints: &[Constraint],
    n_vars: usize,
    budget: &Budget,
) -> Result<Option<Vec<Int>>, OverBudget> {
    fn run<N: Number>(
        constraints: &[Constraint],
        columns: &[&Term],
        budget: &Budget,
    ) -> Result<Option<Vec<Int>>, Stop> {
        let System { equalities, mut inequalities } = System::<N>::new(constraints.iter(), columns)?;
        for row in equalities {
            inequalities.extend([number::negated(&row), row]);
        }
        let point = simplex::least_point(inequalities, columns.len(), budget)?;
        Ok(point.map(|point| point.iter().map(N::to_int).collect()))
    }
    let terms: Vec<Term> = (0..n_vars).map(|index| Term::Var(Var::new(index))).collect();
    let columns: Vec<&Term> = terms.iter().collect();
    with_enough_bits(
        budget,
        |budget| run::<i64>(constraints, &columns, budget),
        |budget| run::<Int>(constraints, &columns, budget),
    )
}

/// The terms that have a column, sorted.
type Columns<'a> = SmallVec<[&'a Term; 16]>;

fn add_columns<'a>(columns: &mut Columns<'a>, aff: &'a Aff) {
    for (term, _) in aff.terms() {
        if let Err(position) = columns.binary_search(&term) {
            columns.insert(position, term);
            if let Term::Floor(floor) = term {
                add_columns(columns, floor.numerator());
            }
        }
    }
}

impl<N: Number> System<N> {
    /// A floor's column gets the two inequalities that define it.
    fn new<'a>(constraints: impl Iterator<Item = &'a Constraint>, columns: &[&Term]) -> Result<Self, Stop> {
        let row = |aff: &Aff| {
            let mut row: Row<N> = smallvec![N::from(0); columns.len() + 1];
            row[0] = N::from_int(aff.constant())?;
            for (term, coefficient) in aff.terms() {
                row[1 + columns.binary_search(&term).expect("every term has a column")] =
                    N::from_int(coefficient)?;
            }
            Ok::<_, Stop>(row)
        };
        let mut system =
            Self { equalities: Vec::new(), inequalities: Vec::with_capacity(constraints.size_hint().0) };
        for constraint in constraints {
            let rows =
                if constraint.is_equality() { &mut system.equalities } else { &mut system.inequalities };
            rows.push(row(constraint.aff())?);
        }
        for &term in columns {
            if let Term::Floor(floor) = term {
                let remainder = floor.numerator() - Aff::from(term.clone()) * floor.denominator();
                system.inequalities.extend([row(&remainder)?, row(&(-remainder + floor.denominator() - 1))?]);
            }
        }
        Ok(system)
    }
}
