//! A plane of a statement's iteration space, with its dependences and tiles.

use itertools::{Itertools, iproduct};
use rhomb_optimize::Plan;
use rhomb_schedule::vars::{self, Role};
use rhomb_schedule::{StmtId, conflicts, dataflow};
use rhomb_scop::{Scop, Statement};
use rhomb_sets::{Aff, Budget, Int, Polyhedron, Var};
use serde_json::{Value, json};

const STEPS: u64 = 2_000_000;
/// The picture has from 12 to this many points on a side.
const MAX_SIDE: i64 = 48;
/// A dependence is drawn to its nearest instance, if that is at most this far along each axis.
const REACH: i64 = 2;

/// The deepest statement's picture; `None` if the nest is a single loop, or too costly to draw.
pub fn draw(scop: &Scop, plan: Option<&Plan>) -> Option<Value> {
    let (index, statement) =
        scop.statements.iter().enumerate().rev().max_by_key(|(_, statement)| statement.depth())?;
    let loops = plan.map(super::deepest_loops).unwrap_or_default();
    let tile = |depth: usize| {
        loops
            .iter()
            .filter(|(row, step)| {
                row.uses(vars::iterator(depth)) && row.terms().len() == 1 && step.size() > 1
            })
            .map(|(_, step)| step.size())
            .min()
    };
    let axes = (0..statement.depth())
        .rev()
        .sorted_by_key(|&depth| tile(depth).unwrap_or(i64::MAX))
        .take(2)
        .sorted()
        .collect_tuple::<(_, _)>()?;
    let axes = [axes.0, axes.1];
    let side =
        axes.iter().filter_map(|&depth| tile(depth)).max().map_or(12, |size| (2 * size).clamp(12, MAX_SIDE));
    let budget = &Budget::new(STEPS);
    let plane = |points: &Polyhedron| {
        let is_axis = |var: Var| matches!(vars::role(var), Role::Iterator(depth) | Role::Sink(depth) if axes.contains(&depth));
        points
            .substitute(&|var| vars::is_param(var).then(|| Aff::from(side)))
            .shadow(|var| !is_axis(var), budget)
            .ok()
    };
    let domain = plane(&statement.domain)?;
    let start = |depth: usize| {
        domain
            .bounds(&vars::iterator(depth).into(), |_| true, budget)
            .ok()?
            .lower
            .first()?
            .as_constant()?
            .to_i64()
    };
    let corner = [start(axes[0])?, start(axes[1])?];
    let holds = |points: &Polyhedron, from: [i64; 2], to: [i64; 2]| {
        let coordinate = |depth: usize, point: [i64; 2]| {
            Int::from(corner[usize::from(depth == axes[1])]) + point[usize::from(depth == axes[1])]
        };
        points.contains(&|var| match vars::role(var) {
            Role::Sink(depth) => coordinate(depth, to),
            Role::Iterator(depth) => coordinate(depth, from),
            _ => Int::ZERO,
        })
    };
    let points = iproduct!(0..side, 0..side)
        .map(<[i64; 2]>::from)
        .filter(|&point| holds(&domain, point, point))
        .collect_vec();

    let program = Statement::program(&scop.statements);
    let dependences = dataflow(&program, &conflicts(&program, budget).ok()?, budget).ok()?;
    let own = dependences
        .iter()
        .filter(|dep| (dep.source, dep.sink) == (StmtId(index), StmtId(index)))
        .filter_map(|dep| plane(&dep.relation));
    let steps = iproduct!(0..=REACH, -REACH..=REACH)
        .filter(|&step| step > (0, 0))
        .sorted_by_key(|&(y, x)| (y + x.abs(), y, x))
        .collect_vec();
    let arrow = |(relation, &from @ [y, x]): (Polyhedron, &[i64; 2])| {
        let to = steps
            .iter()
            .map(|step| [y + step.0, x + step.1])
            .find(|&to| to.iter().all(|c| (0..side).contains(c)) && holds(&relation, from, to))?;
        Some([y, x, to[0], to[1]])
    };
    let arrows =
        own.sorted().dedup().cartesian_product(&points).filter_map(arrow).sorted().dedup().collect_vec();

    let [height, width] = axes.map(|depth| tile(depth).unwrap_or(1));
    let tiles = points
        .iter()
        .map(|[y, x]| [y / height * height, x / width * width, height, width])
        .filter(|_| height * width > 1)
        .sorted()
        .dedup();
    let [down, across] = axes.map(|depth| &statement.iterators[depth]);
    let caption = format!(
        "S{index} with all sizes set to {side}: {down} runs down and {across} across. Arrows are dependences, and boxes are the innermost tiles."
    );
    Some(
        json!({ "side": side, "points": points, "arrows": arrows, "tiles": tiles.collect_vec(), "caption": caption }),
    )
}
