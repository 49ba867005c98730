//! Finding a permutable band: independent rows along which no dependence runs backwards.
//!
//! This is Pluto's algorithm (Bondhugula, Hartono, Ramanujam and Sadayappan, PLDI 2008). Each row is the
//! least solution of an integer program in its coefficients. Farkas' lemma turns "the distance is
//! non-negative on this polyhedron" into constraints on them. The objective is, in order: a constant bound
//! on all distances where one exists, the sum of the coefficients, the sum of the shifts, and then the
//! coefficients from the innermost iterator out. So parallel rows come first, and ties keep source order.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, OverBudget, Polyhedron, Term, Var};

use crate::vars::{self, Role};
use crate::{Group, Row, StmtId};

/// Larger skews and shifts than these make loops that are not worth having.
const MAX_COEFFICIENT: i64 = 4;
const MAX_SHIFT: i64 = 32;

/// The rows of an outermost permutable band for `group`; none if no single loop can hold it.
pub fn find_band(group: &Group, budget: &Budget) -> Result<Vec<Row>, OverBudget> {
    let unknowns = Unknowns::new(group);
    let (mut legal, mut bounded) = (unknowns.limits(), Vec::new());
    let shapes: Vec<_> = group
        .edges
        .iter()
        .map(|edge| Ok((edge.source, edge.sink, shape(&edge.relation, budget)?)))
        .try_collect::<_, _, OverBudget>()?;
    for (source, sink, shape) in shapes.into_iter().sorted().dedup() {
        let cone = valid_forms(&shape, budget)?;
        legal.extend_from_slice(unknowns.require(&cone, source, sink, 1, Aff::ZERO).constraints());
        bounded.extend_from_slice(unknowns.require(&cone, source, sink, -1, BOUND.into()).constraints());
    }
    let legal = Polyhedron::new(legal);
    let problems = [legal.with(bounded), legal];
    let mut rows = Vec::new();
    'rows: while let Some(progress) = unknowns.progress(group, &rows) {
        for problem in &problems {
            if let Some(point) = problem.with(progress.clone()).least_natural_point(unknowns.count, budget)? {
                let value = |var: Var| point[var.index()].clone();
                let row = |(&id, &(_, depth)): (&StmtId, &(usize, usize))| {
                    let terms = (0..depth)
                        .map(|d| (Term::Var(vars::iterator(d)), value(unknowns.coefficient(id, d))));
                    (id, Aff::new(terms, value(unknowns.shift(id))))
                };
                rows.push(unknowns.layout.iter().map(row).collect());
                continue 'rows;
            }
        }
        break;
    }
    Ok(rows)
}

/// The pairs of instances that a dependence has for some values of the parameters, without floors.
fn shape(relation: &Polyhedron, budget: &Budget) -> Result<Polyhedron, OverBudget> {
    let shadow = relation.shadow(|var| !vars::is_iterator(var), budget)?;
    shadow.filter(|constraint| !constraint.aff().divides(|_| true)).without_redundancy(budget)
}

/// The constant of an affine form, in the result of [`valid_forms`].
const CONSTANT: Var = Var(0);

/// The affine forms that are non-negative on `shape`. Each iterator stands for its own coefficient.
fn valid_forms(shape: &Polyhedron, budget: &Budget) -> Result<Polyhedron, OverBudget> {
    let multipliers =
        shape.constraints().iter().zip(1..).map(|(constraint, k)| (constraint, Var(k))).collect_vec();
    let combined = |part: &dyn Fn(&Aff) -> rhomb_sets::Int| {
        Aff::new(multipliers.iter().map(|(c, var)| (Term::Var(*var), part(c.aff()))), 0)
    };
    let signs = multipliers.iter().filter(|(c, _)| !c.is_equality()).map(|&(_, var)| Constraint::le(0, var));
    let coefficients =
        shape.vars().into_iter().map(|var| Constraint::equal(var, combined(&|aff| aff.coefficient(var))));
    let constant = Constraint::le(combined(&|aff| aff.constant().clone()), CONSTANT);
    let system: Polyhedron = signs.chain(coefficients).chain([constant]).collect();
    let forms = system.shadow(|var| var != CONSTANT && vars::is_param(var), budget)?;
    // An iterator that `shape` leaves free must not occur in the form.
    let all = (0..MAX_DEPTH).flat_map(|depth| [vars::iterator(depth), vars::sink(depth)]);
    let used = shape.vars();
    Ok(forms.with(all.filter(|var| !used.contains(var)).map(|var| Constraint::equal(var, 0))))
}

/// Statements with more iterators than this get no band.
const MAX_DEPTH: usize = 16;
const BOUND: Var = Var(0);
const COEFFICIENT_SUM: Var = Var(1);
const SHIFT_SUM: Var = Var(2);

/// The variables of the integer program, in the order of the objective.
struct Unknowns {
    /// Each statement's first variable and depth.
    layout: BTreeMap<StmtId, (usize, usize)>,
    count: usize,
}

impl Unknowns {
    fn new(group: &Group) -> Self {
        let mut unknowns = Self { layout: BTreeMap::new(), count: SHIFT_SUM.index() + 1 };
        for id in group.ids() {
            let depth = group.statement(id).depth();
            unknowns.layout.insert(id, (unknowns.count, depth));
            unknowns.count += depth + 1;
        }
        unknowns
    }

    fn coefficient(&self, id: StmtId, iterator: usize) -> Var {
        Var::new(self.shift(id).index() - 1 - iterator)
    }

    fn shift(&self, id: StmtId) -> Var {
        let (first, depth) = self.layout[&id];
        Var::new(first + depth)
    }

    fn limits(&self) -> Vec<Constraint> {
        let coefficients = self
            .layout
            .iter()
            .flat_map(|(&id, &(_, depth))| (0..depth).map(move |d| self.coefficient(id, d)))
            .collect_vec();
        let shifts = self.layout.keys().map(|&id| self.shift(id)).collect_vec();
        let mut limits = Vec::new();
        for (group, limit, sum) in
            [(coefficients, MAX_COEFFICIENT, COEFFICIENT_SUM), (shifts, MAX_SHIFT, SHIFT_SUM)]
        {
            limits.extend(group.iter().map(|&var| Constraint::le(var, limit)));
            limits.push(Constraint::le(group.iter().fold(Aff::ZERO, |total, &var| total + var), sum));
        }
        limits
    }

    /// The condition that `offset + sign * (row(sink) - row(source))` is one of the forms in `cone`.
    fn require(&self, cone: &Polyhedron, source: StmtId, sink: StmtId, sign: i64, offset: Aff) -> Polyhedron {
        let coefficient = |id: StmtId, depth: usize| {
            if depth < self.layout[&id].1 { self.coefficient(id, depth).into() } else { Aff::ZERO }
        };
        cone.substitute(&|var| {
            Some(match vars::role(var) {
                Role::Iterator(depth) => coefficient(source, depth) * -sign,
                Role::Sink(depth) => coefficient(sink, depth) * sign,
                _ => (Aff::from(self.shift(sink)) - self.shift(source)) * sign + &offset,
            })
        })
    }

    /// The condition that the statements with the most free directions use one of them. `None` if no
    /// statement has any left.
    fn progress(&self, group: &Group, rows: &[Row]) -> Option<Vec<Constraint>> {
        let free = group.ids().map(|id| (id, group.free_directions(id, rows))).collect_vec();
        let most = free.iter().map(|(_, directions)| directions.len()).max().filter(|&most| most > 0)?;
        self.layout.values().all(|&(_, depth)| depth <= MAX_DEPTH).then_some(())?;
        let mut constraints = Vec::new();
        for (id, directions) in free.into_iter().filter(|(_, directions)| directions.len() == most) {
            let along = |(_, direction): &(usize, Aff)| {
                let own = (0..self.layout[&id].1).map(|d| Aff::from(self.coefficient(id, d))).collect_vec();
                direction.substitute(&vars::at(&own))
            };
            constraints.extend(directions.iter().map(|direction| Constraint::le(0, along(direction))));
            constraints.push(Constraint::le(
                1,
                directions.iter().map(along).fold(Aff::ZERO, |sum, part| sum + part),
            ));
        }
        Some(constraints)
    }
}
