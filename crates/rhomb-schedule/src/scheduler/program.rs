//! The integer programs whose solutions are schedule rows.
//!
//! A row is non-negative on a polyhedron of pairs exactly if it is so on each generator, which is Farkas' lemma
//! from the dual side. So each generator gives one linear constraint on the row's coefficients. Few of them
//! matter, and the tableau only gets those that a tentative solution breaks.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_sets::{
    Aff, Budget, Constraint, Generator, Int, NaturalProgram, OverBudget, Polyhedron, Term, Var,
};

use crate::vars;

/// Bounds on parameters beyond this size only say that they fit their type. Each would double the generators.
const HUGE: i64 = 1 << 30;

/// The generators of `relation`, over the parameters and the first iterators of each end. If both ends are the same
/// statement only differences matter, and the source is put at the origin.
pub(crate) fn distance_generators(
    relation: &Polyhedron,
    n_params: usize,
    [source_depth, sink_depth]: [usize; 2],
    is_self: bool,
    budget: &Budget,
) -> Result<Vec<Generator>, OverBudget> {
    let mut shape = relation
        .filter(|c| c.aff().mentions(vars::is_iterator) || c.is_equality() || *c.aff().constant() < HUGE);
    let mut kept = (0..n_params).map(vars::param).collect_vec();
    if is_self {
        shape = shape.substitute(&|var| vars::from_sink(var).map(|source| source + var));
    } else {
        kept.extend((0..source_depth).map(vars::iterator));
    }
    kept.extend((0..sink_depth).map(vars::sink));
    if shape.has_floors() {
        shape = shape.relax_floors(|_| true, false, budget)?;
    }
    shape.shadow(|var| kept.binary_search(&var).is_err(), budget)?.generators(&kept, budget)
}

/// Statements that share their coefficients: one statement, or a cluster with its band as coordinates.
pub(crate) struct Unit {
    /// The coordinates of each statement.
    pub coordinates: BTreeMap<usize, Vec<Aff>>,
    pub depth: usize,
    /// The rows that the unit has already, over iterators that stand for its coordinates.
    pub fixed: Vec<Aff>,
    /// The statement whose iterators the coordinates are.
    pub statement: Option<usize>,
}

impl Unit {
    pub fn of_statement(id: usize, depth: usize, fixed: Vec<Aff>) -> Self {
        let coordinates = (0..depth).map(|k| vars::iterator(k).into()).collect();
        Self { coordinates: BTreeMap::from([(id, coordinates)]), depth, fixed, statement: Some(id) }
    }
}

/// The variables of a program, in the order of its objective: those of the caller, the sum of the parameters'
/// coefficients, the sum of the sizes of the coordinates' coefficients, and then for each unit these from the
/// innermost out, each as a negative and a positive part, those of the parameters, and the shift.
pub(crate) struct Layout<'a> {
    pub units: &'a [Unit],
    n_params: usize,
    n_leading: usize,
    /// The first variable of each unit, and then the number of variables.
    starts: Vec<usize>,
    unit_of: BTreeMap<usize, usize>,
}

pub(crate) fn sum(vars: impl IntoIterator<Item = Var>) -> Aff {
    Aff::new(vars.into_iter().map(|var| (Term::Var(var), Int::ONE)), 0)
}

impl<'a> Layout<'a> {
    pub fn new(units: &'a [Unit], n_params: usize, n_leading: usize) -> Self {
        let mut starts = vec![n_leading + 2];
        units.iter().for_each(|unit| starts.push(starts[starts.len() - 1] + 2 * unit.depth + n_params + 1));
        let unit_of = units
            .iter()
            .enumerate()
            .flat_map(|(index, unit)| unit.coordinates.keys().map(move |&id| (id, index)));
        Self { units, n_params, n_leading, starts, unit_of: unit_of.collect() }
    }

    /// The negative and the positive part of a coordinate's coefficient.
    pub fn parts(&self, unit: usize, coordinate: usize) -> [Var; 2] {
        let first = self.starts[unit] + 2 * (self.units[unit].depth - 1 - coordinate);
        [first, first + 1].map(Var::new)
    }

    pub fn param(&self, unit: usize, param: usize) -> Var {
        Var::new(self.starts[unit] + 2 * self.units[unit].depth + param)
    }

    pub fn shift(&self, unit: usize) -> Var {
        self.param(unit, self.n_params)
    }

    pub fn n_vars(&self) -> usize {
        self.starts[self.units.len()]
    }

    /// A program that knows the two sums, and has `n_trailing` more variables for the caller.
    pub fn program(&self, n_trailing: usize) -> NaturalProgram {
        let (mut program, units) = (NaturalProgram::new(self.n_vars() + n_trailing), 0..self.units.len());
        let params =
            units.clone().flat_map(|unit| (0..self.n_params).map(move |param| self.param(unit, param)));
        let parts = units.flat_map(|unit| (0..self.units[unit].depth).flat_map(move |k| self.parts(unit, k)));
        program.require_non_negative(&(Aff::from(Var::new(self.n_leading)) - sum(params)));
        program.require_non_negative(&(Aff::from(Var::new(self.n_leading + 1)) - sum(parts)));
        program
    }

    /// The product of a unit's coefficients with a direction over its coordinates.
    pub fn along(&self, unit: usize, direction: &Aff) -> Aff {
        let terms = (0..self.units[unit].depth)
            .flat_map(|k| self.signed(unit, k, direction.coefficient(vars::iterator(k))));
        Aff::new(terms, 0)
    }

    fn signed(&self, unit: usize, coordinate: usize, factor: Int) -> impl Iterator<Item = (Term, Int)> {
        let [negative, positive] = self.parts(unit, coordinate).map(Term::Var);
        (!factor.is_zero()).then(|| [(negative, -&factor), (positive, factor)]).into_iter().flatten()
    }

    /// The change of the row from `source` to `sink` along a generator.
    pub fn distance(&self, source: usize, sink: usize, generator: &Aff) -> Aff {
        let (from, to, weight) = (self.unit_of[&source], self.unit_of[&sink], generator.constant());
        let value = |aff: &Aff, name: fn(Var) -> Var| {
            aff.terms().iter().fold(aff.constant() * weight, |sum, (term, c)| {
                sum + generator.coefficient(name(term.last_var())) * c
            })
        };
        let firsts = self.units[from].coordinates[&source].iter().map(|aff| value(aff, |var| var));
        let seconds = self.units[to].coordinates[&sink].iter().map(|aff| value(aff, vars::as_sink));
        let mut terms = Vec::with_capacity(16);
        if from == to {
            terms.extend(
                firsts
                    .zip(seconds)
                    .enumerate()
                    .rev()
                    .flat_map(|(k, (first, second))| self.signed(from, k, second - first)),
            );
        } else {
            let mut ends = [(from, -1, firsts.collect_vec()), (to, 1, seconds.collect_vec())];
            ends.sort_by_key(|end| end.0);
            for (unit, sign, values) in ends {
                terms.extend(
                    values
                        .into_iter()
                        .enumerate()
                        .rev()
                        .flat_map(|(k, value)| self.signed(unit, k, value * sign)),
                );
                let params = generator.terms().iter().filter(|(term, _)| vars::is_param(term.last_var()));
                terms.extend(params.map(|(term, c)| {
                    (Term::Var(self.param(unit, term.last_var().index())), c.clone() * sign)
                }));
                terms.extend(
                    (!weight.is_zero()).then(|| (Term::Var(self.shift(unit)), weight.clone() * sign)),
                );
            }
        }
        Aff::new(terms, 0)
    }

    pub fn coefficient(&self, unit: usize, coordinate: usize, solution: &[Int]) -> Int {
        let [negative, positive] = self.parts(unit, coordinate);
        &solution[positive.index()] - &solution[negative.index()]
    }

    /// The row of a unit without its shift and parameters, over iterators that stand for its coordinates.
    pub fn linear_row(&self, unit: usize, solution: &[Int]) -> Aff {
        Aff::new(
            (0..self.units[unit].depth)
                .map(|k| (Term::Var(vars::iterator(k)), self.coefficient(unit, k, solution))),
            0,
        )
    }

    /// The row of each statement.
    pub fn rows(&self, solution: &[Int]) -> impl Iterator<Item = (usize, Aff)> {
        self.units.iter().enumerate().flat_map(move |(index, unit)| {
            let params = (0..self.n_params)
                .map(|k| (Term::Var(vars::param(k)), solution[self.param(index, k).index()].clone()));
            let row =
                self.linear_row(index, solution) + Aff::new(params, &solution[self.shift(index).index()]);
            unit.coordinates
                .iter()
                .map(move |(&id, coordinates)| (id, row.substitute(&vars::at(coordinates))))
        })
    }

    /// The constraint that keeps the size of a coefficient within `limit`.
    pub fn limit(&self, unit: usize, coordinate: usize, limit: Int) -> Constraint {
        Constraint::le(sum(self.parts(unit, coordinate)), limit)
    }
}

/// Inequalities that enter a program only when a solution breaks them.
#[derive(Default)]
pub(crate) struct Lazy {
    /// Each is non-negative.
    all: Vec<Aff>,
}

impl Lazy {
    /// Adds `aff >= 0`, or `aff = 0` for a line.
    pub fn push(&mut self, aff: Aff, is_line: bool) {
        if is_line {
            self.push(-&aff, false);
        }
        // No variable is negative.
        if *aff.constant() < 0 || aff.terms().iter().any(|(_, coefficient)| *coefficient < 0) {
            self.all.push(aff);
        }
    }

    /// The least point of `program` that also satisfies all of `sets`.
    pub fn solve(
        sets: &[&Self],
        program: &mut NaturalProgram,
        budget: &Budget,
    ) -> Result<Option<Vec<Int>>, OverBudget> {
        let mut is_whole = false;
        loop {
            let point = if is_whole {
                program.solve(budget)?.map(|point| (point, Int::ONE))
            } else {
                program.solve_rational(budget)?
            };
            let Some((point, denominator)) = point else { return Ok(None) };
            budget.spend(sets.iter().map(|set| set.all.len()).sum::<usize>() / 4)?;
            let value = |aff: &Aff| {
                aff.terms().iter().fold(aff.constant() * &denominator, |sum, (term, c)| {
                    sum + c * &point[term.last_var().index()]
                })
            };
            // Constraints that end in the same variable mostly come from one edge, and the worst will do.
            let broken = sets
                .iter()
                .flat_map(|set| &set.all)
                .filter_map(|aff| Some((value(aff), aff)).filter(|(value, _)| *value < 0));
            let key = |aff: &Aff| {
                [aff.terms().first(), aff.terms().last()].map(|end| end.map(|(term, _)| term.last_var()))
            };
            let mut worst = broken.map(|(value, aff)| (key(aff), value, aff)).collect_vec();
            worst.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
            worst.dedup_by_key(|entry| entry.0);
            worst.iter().for_each(|entry| program.require_non_negative(entry.2));
            match worst.len() {
                0 if denominator == 1 => return Ok(Some(point)),
                n_broken => is_whole = n_broken == 0,
            }
        }
    }
}
