//! Finding the rows of a permutable band, as Pluto does (Bondhugula, Hartono, Ramanujam and Sadayappan, 2008).
//!
//! Each row keeps all validity edges forward, and is least in this order: a bound on the proximity distances,
//! first its multiples of parameters and then its constant; and the sizes of the coefficients. A row must also be
//! independent of those before it. That is not convex, so a search tries each free direction and each sign.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_sets::{Aff, Constraint, Int, NaturalProgram, Term, Var};

use super::Result;
use super::problem::{Graph, Problem};
use super::program::{Layout, Lazy, Unit, sum};
use crate::{linear, vars};

/// The sum of the sizes of the parameters' coefficients in the bound, and its constant. Their parts follow.
const BOUND: [Var; 2] = [Var(0), Var(1)];
/// The search for a better row than the first stops after this many programs.
const MAX_RETRIES: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Rows {
    /// The rows of each statement.
    pub values: BTreeMap<usize, Vec<Aff>>,
    pub coincident: Vec<bool>,
}

impl Rows {
    pub fn none(graph: &Graph) -> Self {
        Self { values: graph.ids().map(|id| (id, Vec::new())).collect(), coincident: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.coincident.len()
    }

    pub fn push(&mut self, row: impl Iterator<Item = (usize, Aff)>, is_coincident: bool) {
        row.for_each(|(id, value)| self.values.entry(id).or_default().push(value));
        self.coincident.push(is_coincident);
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    layout: &'a Layout<'a>,
    sets: &'a [&'a Lazy],
    /// For each unit that must make progress, the row's product with each free direction.
    directions: &'a [Vec<Aff>],
    best: Option<Vec<Int>>,
    retries: usize,
}

impl Search<'_> {
    /// Goes on from `program`. Once there is a solution, only one with a bound of a lower kind counts as better.
    fn run(&mut self, mut program: NaturalProgram) -> Result<()> {
        if let Some(best) = &self.best {
            self.retries += 1;
            let n_zeros = 1 + usize::from(best[0].is_zero());
            program.require_non_negative(&-sum(BOUND.into_iter().take(n_zeros)));
        }
        let Some(point) = self.problem.solve(&mut program, self.sets, self.layout, true)? else {
            return Ok(());
        };
        let is_zero = |aff: &Aff| aff.evaluate(&|var| point[var.index()].clone()).is_zero();
        let Some(stuck) = self.directions.iter().find(|directions| directions.iter().all(is_zero)) else {
            self.best = Some(point);
            return Ok(());
        };
        for direction in stuck {
            for sign in [1, -1] {
                let is_good = |best: &Vec<Int>| {
                    best[1].is_zero() && best[0].is_zero()
                        || best[0].is_zero() && !point[1].is_zero()
                        || !point[0].is_zero()
                };
                if self.best.as_ref().is_some_and(is_good) || self.retries > MAX_RETRIES {
                    return Ok(());
                }
                let mut branch = program.clone();
                branch.require_non_negative(&(direction * sign - 1));
                self.run(branch)?;
            }
            program.require(&Constraint::zero(direction.clone()));
        }
        Ok(())
    }
}

impl Problem<'_> {
    /// The least solution, whose coefficients fold no two loops into one if `avoid_coalescing`.
    pub(super) fn solve(
        &self,
        program: &mut NaturalProgram,
        sets: &[&Lazy],
        layout: &Layout,
        avoid_coalescing: bool,
    ) -> Result<Option<Vec<Int>>> {
        'solve: while let Some(point) = Lazy::solve(sets, program, self.budget)? {
            for (index, unit) in
                layout.units.iter().enumerate().filter(|_| avoid_coalescing && self.options.treat_coalescing)
            {
                for (id, k) in unit.statement.into_iter().cartesian_product(0..unit.depth) {
                    let size = layout.coefficient(index, k, &point).abs();
                    if size > 1
                        && let Some(limit) = self.statements[id]
                            .coalescing_limit(k, self.budget)?
                            .filter(|limit| size > *limit)
                    {
                        program.require(&layout.limit(index, k, limit));
                        continue 'solve;
                    }
                }
            }
            return Ok(Some(point));
        }
        Ok(None)
    }

    /// The rows of an outermost permutable band; none if no single loop can hold the units.
    pub(super) fn band(&self, graph: &Graph, units: &[Unit]) -> Result<Rows> {
        // The conditions that must stay within one iteration, as they are next to an edge that ran backwards.
        let mut local = vec![false; graph.edges.len()];
        loop {
            let (rows, mut is_final) = (self.band_with(graph, units, &local)?, true);
            for edge in graph.edges.iter().filter(|edge| edge.kinds.conditional && !edge.kinds.validity) {
                for index in 0..rows.len() {
                    let mut backwards = edge.clone();
                    backwards.restrict(Constraint::lt(edge.distance(&rows, index), 0));
                    for (condition, is_local) in graph
                        .edges
                        .iter()
                        .zip(&mut local)
                        .filter(|(edge, is_local)| edge.kinds.condition && !**is_local)
                    {
                        if backwards.is_adjacent(condition, self.budget)?
                            && condition.is_spread(&rows, self.budget)?
                        {
                            (*is_local, is_final) = (true, false);
                        }
                    }
                }
            }
            if is_final {
                return Ok(rows);
            }
        }
    }

    /// What every row must satisfy, and what a coincident one must satisfy as well.
    fn band_constraints(&self, graph: &Graph, layout: &Layout, local: &[bool]) -> Result<[Lazy; 2]> {
        let (mut always, mut coincident) = (Lazy::default(), Lazy::default());
        let part = |param: Var, side: usize| Term::Var(Var::new(BOUND.len() + 2 * param.index() + side));
        for (edge, &is_local) in graph.edges.iter().zip(local) {
            let kinds = edge.kinds;
            if !(kinds.validity || kinds.proximity || kinds.coincidence || is_local) {
                continue;
            }
            for generator in edge.generators(self)? {
                let (vector, distance) =
                    (&generator.vector, layout.distance(edge.source, edge.sink, &generator.vector));
                if kinds.proximity && !is_local {
                    let params = vector.terms().iter().filter(|(term, _)| vars::is_param(term.last_var()));
                    let params = params.flat_map(|(term, c)| {
                        [(part(term.last_var(), 0), -c), (part(term.last_var(), 1), c.clone())]
                    });
                    let bound = Aff::new(
                        [(Term::Var(BOUND[1]), vector.constant().clone())].into_iter().chain(params),
                        0,
                    );
                    always.push(bound.combine(&Int::ONE, &distance, &Int::from(-1)), generator.is_line);
                    if !kinds.validity {
                        always.push(bound + &distance, generator.is_line);
                    }
                }
                if kinds.coincidence {
                    coincident.push(-&distance, !kinds.validity);
                }
                if kinds.validity || is_local {
                    always.push(distance, generator.is_line || is_local);
                }
            }
        }
        Ok([always, coincident])
    }

    fn band_with(&self, graph: &Graph, units: &[Unit], local: &[bool]) -> Result<Rows> {
        let (mut rows, n_params) = (Rows::none(graph), self.params.len());
        let mut fixed = units.iter().map(|unit| unit.fixed.clone()).collect_vec();
        let free = |fixed: &[Vec<Aff>]| {
            units.iter().zip(fixed).map(|(unit, rows)| linear::null_space(rows, unit.depth)).collect_vec()
        };
        if free(&fixed).iter().all(Vec::is_empty) {
            return Ok(rows);
        }
        let layout = Layout::new(units, n_params, BOUND.len() + 2 * n_params);
        let ([always, coincident], mut program) =
            (self.band_constraints(graph, &layout, local)?, layout.program(0));
        program.require_non_negative(
            &(Aff::from(BOUND[0]) - sum((0..2 * n_params).map(|k| Var::new(BOUND.len() + k)))),
        );
        for (index, unit) in units.iter().enumerate() {
            if let Some(limit) = self.options.max_coefficient.map(|limit| Int::from(i128::from(limit))) {
                (0..unit.depth).for_each(|k| program.require(&layout.limit(index, k, limit.clone())));
                (0..n_params).for_each(|k| program.require(&Constraint::le(layout.param(index, k), &limit)));
            }
            if let Some(limit) = self.options.max_constant_term {
                program.require(&Constraint::le(layout.shift(index), i128::from(limit)));
            }
        }
        let (mut is_coincident, has_coincidence) =
            (true, graph.edges.iter().any(|edge| edge.kinds.coincidence));
        loop {
            let free = free(&fixed);
            let most = free.iter().map(Vec::len).max().unwrap_or(0);
            if most == 0 {
                return Ok(rows);
            }
            let deepest = free.iter().enumerate().filter(|(_, basis)| basis.len() == most);
            let directions = deepest
                .map(|(unit, basis)| basis.iter().map(|(_, vector)| layout.along(unit, vector)).collect())
                .collect_vec();
            let find = |sets: &[&Lazy]| {
                let mut search = Search {
                    problem: self,
                    layout: &layout,
                    sets,
                    directions: &directions,
                    best: None,
                    retries: 0,
                };
                search.run(program.clone()).map(|()| search.best)
            };
            let mut best = find(&[&always, &coincident][..1 + usize::from(is_coincident)])?;
            // Clusters are fused to bring pairs close, which a row that keeps them far apart would defeat.
            let is_far = |solution: &Vec<Int>| !solution[BOUND[0].index()].is_zero();
            if is_coincident
                && has_coincidence
                && rows.len() > 0
                && units[0].statement.is_none()
                && best.as_ref().is_some_and(is_far)
                && let Some(near) = find(&[&always])?.filter(|solution| !is_far(solution))
            {
                (best, is_coincident) = (Some(near), false);
            }
            match best {
                Some(solution) if self.is_within_limits(&layout, &solution) => {
                    fixed
                        .iter_mut()
                        .enumerate()
                        .for_each(|(unit, rows)| rows.push(layout.linear_row(unit, &solution)));
                    rows.push(layout.rows(&solution), is_coincident);
                }
                _ if is_coincident
                    && has_coincidence
                    && (rows.len() > 0 || !self.options.outer_coincidence) =>
                {
                    is_coincident = false
                }
                _ => return Ok(rows),
            }
        }
    }

    /// Whether the rows of the statements obey the options. For a cluster the program only limits the factors.
    fn is_within_limits(&self, layout: &Layout, solution: &[Int]) -> bool {
        let fits = |value: &Int, limit: Option<u64>| {
            limit.is_none_or(|limit| value.abs() <= Int::from(i128::from(limit)))
        };
        let (coefficient, constant) = (self.options.max_coefficient, self.options.max_constant_term);
        coefficient.or(constant).is_none()
            || layout.rows(solution).all(|(_, row)| {
                fits(row.constant(), constant) && row.terms().iter().all(|(_, c)| fits(c, coefficient))
            })
    }
}
