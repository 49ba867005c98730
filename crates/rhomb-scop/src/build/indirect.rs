//! Bounding the memory that indirect accesses such as `table[index[i]]` touch, so that it can be checked for
//! overlap.
//!
//! In order of preference: the base cannot alias any other array; it is an object of known size; a dry run
//! of the index computation finds the offsets; or the index is so narrow that its type bounds them.

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, CastOp, Flags, Op, Type};
use rhomb_schedule::{AccessKind, vars};
use rhomb_sets::{Constraint, Var};

use super::Scope;
use super::footprints::{are_distinct, bytes, object_size};
use super::invariants::Table;
use crate::{
    Access, Array, ArrayId, Body, Declined, Footprint, Inspection, Invariant, InvariantId, Node, NodeId,
    NodeKind, Operation, Statement, Storage,
};

/// A range of offsets that is wider than this would overlap other arrays too often.
const MAX_RANGE: i128 = 1 << 20;

type Inspections = (Vec<Inspection>, Option<[ArrayId; 2]>);

pub(super) fn bound_accesses(
    scope: Scope,
    table: &Table,
    arrays: &mut PrimaryMap<ArrayId, Array>,
    statements: &[Statement],
    footprints: &mut Vec<Footprint>,
) -> Result<Inspections, Declined> {
    let written = statements
        .iter()
        .flat_map(Statement::accesses)
        .filter(|(kind, _)| *kind != AccessKind::Read)
        .map(|(_, access)| access.array)
        .collect_vec();
    let base_of = |(id, array): (ArrayId, &Array)| match &array.storage {
        Storage::Memory { base, strides, .. } if strides.is_empty() => {
            Some((id, *base, written.contains(&id)))
        }
        _ => None,
    };
    let indirect = arrays.iter().filter_map(base_of).collect_vec();
    let may_clash = |(a, writes): (InvariantId, bool), (b, other_writes)| {
        (writes || other_writes) && !are_distinct(scope, table, a, b)
    };
    let has_rows = footprints.iter().any(|footprint| footprint.row_pointers);
    let (mut dry_runs, mut offset_range) = (Vec::new(), None);
    for &(array, base, writes) in &indirect {
        let mut others = footprints
            .iter()
            .map(|other| (other.base, other.written))
            .chain(indirect.iter().filter(|other| other.0 != array).map(|other| (other.1, other.2)));
        if !has_rows && !others.any(|other| may_clash((base, writes), other)) {
            continue;
        }
        let nodes = statements.iter().flat_map(|statement| {
            statement.body.nodes.iter().enumerate().map(move |(id, node)| (statement, id, node))
        });
        let uses =
            nodes.filter(|(.., node)| node.place().is_some_and(|access| access.array == array)).collect_vec();
        let size = |node: &Node| scope.source.module.size_of(node.ty).expect("data has a size") as i64;
        let is_dry = |&(statement, _, node): &(&Statement, NodeId, &Node)| {
            let needed = statement.body.slice(node.offset().into_iter().chain(node.guard));
            needed.nodes.iter().all(|used| {
                !used.has_effect() && used.place().is_none_or(|access| !written.contains(&access.array))
            })
        };
        let whole =
            if let Invariant::Input(pointer) = *table.get(base) { object_size(scope, pointer) } else { None };
        let reach = |&(statement, _, node): &(&Statement, NodeId, &Node)| {
            let (low, high) = range(scope, table, &statement.body, node.offset()?)
                .filter(|(low, high)| -MAX_RANGE < *low && *high < MAX_RANGE)?;
            Some([low as i64, high as i64 + size(node) - 1])
        };
        let reached = uses
            .iter()
            .map(reach)
            .collect::<Option<Vec<_>>>()
            .and_then(|ends| ends.into_iter().flatten().minmax().into_option());
        // A dry run of every instance would cost as much as the nest.
        let is_costly = |&(statement, id, _): &(&Statement, NodeId, &Node)| {
            statement.depth() > 1
                && (0..statement.depth())
                    .all(|depth| uses_iterator(&statement.body.slice([id]), vars::iterator(depth)))
        };
        let (first, last) = if let Some(whole) = whole {
            (0, whole as i64 - 1)
        } else if let Some(ends) = reached.filter(|_| uses.iter().any(is_costly)) {
            ends
        } else if !has_rows && uses.iter().all(is_dry) {
            let temporary = |name: &str| {
                arrays.push(Array { name: name.to_owned(), storage: Storage::Temporary(Type::I64) })
            };
            let ends = *offset_range.get_or_insert_with(|| ["LeastOffset", "GreatestOffset"].map(temporary));
            dry_runs
                .extend(uses.iter().map(|&(statement, id, node)| {
                    ((base, writes), size(node), dry_run(statement, id, ends))
                }));
            continue;
        } else {
            reached.ok_or(Declined::UnboundedIndirection)?
        };
        footprints.push(Footprint { written: writes, ..bytes(base, first, last) });
    }
    let inspection =
        |(index, (own, size, statement)): (usize, &((InvariantId, bool), i64, Statement))| Inspection {
            base: own.0,
            size: *size,
            statement: statement.clone(),
            avoids: footprints
                .iter()
                .positions(|other| may_clash(*own, (other.base, other.written)))
                .collect(),
            avoids_inspections: dry_runs[..index]
                .iter()
                .positions(|other| other.0.0 != own.0 && may_clash(*own, other.0))
                .collect(),
        };
    Ok((dry_runs.iter().enumerate().map(inspection).collect(), offset_range))
}

/// The part of `statement` that computes the offset of `load`, and folds it into the two `ends`.
fn dry_run(statement: &Statement, load: NodeId, ends: [ArrayId; 2]) -> Statement {
    let mut body = statement.body.clone();
    let (offset, guard, old_len) = (
        body.nodes[load].offset().expect("the access is indirect"),
        body.nodes[load].guard,
        body.nodes.len(),
    );
    let fold = |(array, extremum)| {
        let access = Access { array, subscripts: Vec::new(), extent: 1, align: 8 };
        let so_far = body.push(Node::new(NodeKind::Load(access.clone()), Type::I64, []));
        let further = body.push(Node::new(
            NodeKind::Compute(Operation::Intrinsic(extremum), Flags::empty()),
            Type::I64,
            [so_far, offset],
        ));
        body.push(Node { guard, ..Node::new(NodeKind::Store(access), Type::I64, [further]) })
    };
    let stores = ends.into_iter().zip(["smin", "smax"]).map(fold).collect_vec();
    let needed = body.needed_by(stores);
    let body =
        body.select((0..load).chain(old_len..body.nodes.len()).chain(load..old_len).filter(|&id| needed[id]));
    // One value of an iterator that nothing here uses is enough, where its first value is plain to see.
    let mut domain = statement.domain.clone();
    for var in (0..statement.depth()).map(vars::iterator) {
        let in_body = uses_iterator(&body, var);
        let is_free = domain.constraints().iter().all(|c| {
            !c.aff().uses(var)
                || !(c.aff().divides(|_| true)
                    || c.aff().mentions(|other| other != var && vars::is_iterator(other)))
        });
        if let ([first], true) = (&domain.stated_bounds(var).lower[..], is_free && !in_body) {
            domain = domain.with([Constraint::equal(var, first)]);
        }
    }
    Statement { domain, body, ..statement.clone() }
}

fn uses_iterator(body: &Body, var: Var) -> bool {
    body.nodes.iter().any(|node| match &node.kind {
        NodeKind::Index(index) => index.mentions(|other| other == var),
        _ => node.place().is_some_and(|access| access.subscripts.iter().any(|subscript| subscript.uses(var))),
    })
}

/// Bounds on the signed value of an integer node, from its operations alone.
fn range(scope: Scope, table: &Table, body: &Body, id: NodeId) -> Option<(i128, i128)> {
    let node = &body.nodes[id];
    let half = 1i128 << (node.ty.int_bits()? - 1);
    let arg = |k: usize| range(scope, table, body, node.args[k]);
    let derived = || match &node.kind {
        NodeKind::Index(index) => {
            index.as_constant()?.to_i64().map(|constant| (constant.into(), constant.into()))
        }
        NodeKind::Invariant(id) if let Invariant::Input(value) = *table.get(*id) => {
            scope.source.func.as_int(value).map(|int| (int, int))
        }
        NodeKind::Compute(Operation::Plain(op), _) => match op {
            Op::Cast(CastOp::SExt) => arg(0),
            Op::Cast(CastOp::ZExt) => arg(0)
                .filter(|(low, _)| *low >= 0)
                .or(Some((0, (1 << body.nodes[node.args[0]].ty.int_bits()?) - 1))),
            Op::Binary(BinaryOp::And | BinaryOp::URem) => {
                arg(1).filter(|(low, _)| *low >= 0).map(|(_, high)| (0, high))
            }
            Op::Binary(BinaryOp::LShr) => arg(1)
                .filter(|&(low, high)| low == high && (1..64).contains(&low))
                .map(|(shift, _)| (0, (2 * half - 1) >> shift)),
            Op::Binary(BinaryOp::Add) => arg(0).zip(arg(1)).map(|(a, b)| (a.0 + b.0, a.1 + b.1)),
            Op::Binary(BinaryOp::Mul) => arg(0).zip(arg(1)).and_then(|(a, b)| {
                [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1].into_iter().minmax().into_option()
            }),
            _ => None,
        },
        _ => None,
    };
    Some(derived().filter(|&(low, high)| -half <= low && high < half).unwrap_or((-half, half - 1)))
}
