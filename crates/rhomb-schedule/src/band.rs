//! Finding a permutable band: independent rows along which no dependence runs backwards.
//!
//! This is Pluto's algorithm (Bondhugula, Hartono, Ramanujam and Sadayappan, PLDI 2008). Each row is the
//! least solution of an integer program in its coefficients, which `scheduler::program` sets up. The objective
//! is, in order: a constant bound on all distances where one exists, the sum of the coefficients, the sum of the
//! shifts, and then the coefficients from the innermost iterator out. So parallel rows come first, and ties keep
//! source order. No coefficient is negative.

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, NaturalProgram, OverBudget, Var};

use crate::scheduler::program::{Layout, Lazy, Unit, distance_generators, sum};
use crate::{Group, Row, StmtId};

/// Larger skews and shifts than these make loops that are not worth having.
const MAX_COEFFICIENT: i64 = 4;
const MAX_SHIFT: i64 = 32;
/// Statements with more iterators than this get no band.
const MAX_DEPTH: usize = 16;

const BOUND: Var = Var(0);
const COEFFICIENT_SUM: Var = Var(1);
const SHIFT_SUM: Var = Var(2);

/// The rows of an outermost permutable band for `group`; none if no single loop can hold it.
pub fn find_band(group: &Group, budget: &Budget) -> Result<Vec<Row>, OverBudget> {
    let depth = |id| group.statement(id).depth();
    if group.ids().any(|id| depth(id) > MAX_DEPTH) {
        return Ok(Vec::new());
    }
    let units = group.ids().map(|id| Unit::of_statement(id.0, depth(id), Vec::new())).collect_vec();
    let (layout, mut legal, mut bounded) =
        (Layout::new(&units, 0, SHIFT_SUM.index() + 1), Lazy::default(), Lazy::default());
    for edge in &group.edges {
        let depths = [edge.source, edge.sink].map(depth);
        for generator in distance_generators(&edge.relation, 0, depths, edge.source == edge.sink, budget)? {
            let distance = layout.distance(edge.source.0, edge.sink.0, &generator.vector);
            bounded.push(Aff::from(BOUND) * generator.vector.constant() - &distance, generator.is_line);
            legal.push(distance, generator.is_line);
        }
    }
    let (limited, mut rows) = (limits(&layout), Vec::new());
    while let Some(program) = with_progress(&limited, &layout, group, &rows) {
        let solution = match Lazy::solve(&[&legal, &bounded], &mut program.clone(), budget)? {
            None => Lazy::solve(&[&legal], &mut { program }, budget)?,
            found => found,
        };
        let Some(solution) = solution else { break };
        rows.push(layout.rows(&solution).map(|(id, value)| (StmtId(id), value)).collect());
    }
    Ok(rows)
}

fn limits(layout: &Layout) -> NaturalProgram {
    let (mut program, units) = (layout.program(0), 0..layout.units.len());
    let parts =
        units.clone().flat_map(|unit| (0..layout.units[unit].depth).map(move |k| layout.parts(unit, k)));
    let (negative, positive): (Vec<_>, Vec<_>) =
        parts.map(|[negative, positive]| (negative, positive)).unzip();
    program.require_non_negative(&-sum(negative));
    let shifts = units.map(|unit| layout.shift(unit)).collect();
    for (vars, limit, total) in [(positive, MAX_COEFFICIENT, COEFFICIENT_SUM), (shifts, MAX_SHIFT, SHIFT_SUM)]
    {
        vars.iter().for_each(|&var| program.require(&Constraint::le(var, limit)));
        program.require(&Constraint::le(sum(vars), total));
    }
    program
}

/// Adds that the statements with the most free directions use one of them. `None` if no statement has any left.
fn with_progress(
    program: &NaturalProgram,
    layout: &Layout,
    group: &Group,
    rows: &[Row],
) -> Option<NaturalProgram> {
    let free = group.ids().map(|id| group.free_directions(id, rows)).collect_vec();
    let (most, mut program) = (free.iter().map(Vec::len).max().filter(|&most| most > 0)?, program.clone());
    for (unit, directions) in free.iter().enumerate().filter(|(_, directions)| directions.len() == most) {
        let products = directions.iter().map(|(_, direction)| layout.along(unit, direction)).collect_vec();
        products.iter().for_each(|product| program.require_non_negative(product));
        program.require_non_negative(
            &products.into_iter().fold(Aff::from(-1), |total, product| total + product),
        );
    }
    Some(program)
}
