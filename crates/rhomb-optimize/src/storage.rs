//! Giving temporaries a home, once the loops are known.
//!
//! A temporary has an element for each iteration that it is private to, but few are live at once. Follow the
//! loops that enclose all its uses, from the root. While a loop runs over one of its subscripts, each
//! element lives within one iteration of that loop, so that dimension shrinks to the size of a step. The
//! first loop that the subscripts do not determine ends the walk, since elements may be live across it.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::Type;
use rhomb_schedule::{Branch, Loop, Step, StmtId, Tree, vars};
use rhomb_scop::{Access, ArrayId, Extent, Scop, Statement, Storage};
use rhomb_sets::{Budget, Var};

use crate::planner::Draft;
use crate::{Dimension, Kept, Layout};

/// A dimension up to this size is not worth fitting to the problem.
const SMALL_DIMENSION: i64 = 128;

/// Loops from the root, each with its level.
type Path<'a> = Vec<(usize, &'a Loop)>;

pub(crate) fn allocate(
    draft: &mut Draft,
    scop: &Scop,
    model: &[Statement],
    tree: &Tree,
    budget: &Budget,
) -> Result<PrimaryMap<ArrayId, Layout>, Kept> {
    let mut sites = Vec::new();
    leaves(tree, &(0..model.len()).map(StmtId).collect_vec(), &mut Vec::new(), &mut sites);
    let mut layouts = PrimaryMap::new();
    for (id, array) in draft.arrays.clone() {
        layouts.push(match array.storage {
            _ if let Some(layout) = draft.buffers.get(&id) => {
                let mut layout = layout.clone();
                if let Layout::Buffer { private, .. } = &mut layout {
                    *private = is_filled_by_one_thread(draft, id, tree, false);
                }
                layout
            }
            Storage::Memory { .. }
                if !model.iter().flat_map(Statement::accesses).any(|(_, access)| access.array == id) =>
            {
                Layout::Unused
            }
            Storage::Memory { base, strides, row_pointers } => {
                let table = scop
                    .assumptions
                    .footprints
                    .iter()
                    .find(|footprint| row_pointers && footprint.row_pointers && footprint.base == base);
                Layout::Memory { base, strides, rows: table.map(|table| table.dimensions[0].1.clone()) }
            }
            Storage::Temporary(ty) => contract(draft, model, id, ty, &sites, budget)?,
        });
    }
    Ok(layouts)
}

/// Whether the statement that fills or empties a buffer stands inside a threaded loop.
fn is_filled_by_one_thread(draft: &Draft, buffer: ArrayId, tree: &Tree, threaded: bool) -> bool {
    match tree {
        Tree::Leaf => false,
        Tree::Loop(lp, inner) => is_filled_by_one_thread(draft, buffer, inner, threaded || lp.threaded),
        Tree::Sequence(branches) => {
            branches.iter().any(|branch| is_filled_by_one_thread(draft, buffer, &branch.tree, threaded))
        }
        Tree::Extension(extension) => {
            let mut nodes = extension
                .before
                .iter()
                .chain(&extension.after)
                .flat_map(|branch| branch.pieces.keys())
                .flat_map(|id| &draft.statements[id.0].body.nodes);
            (threaded && nodes.any(|node| node.place().is_some_and(|access| access.array == buffer)))
                || is_filled_by_one_thread(draft, buffer, &extension.body, threaded)
        }
    }
}

/// Lists each of the model's statements at each leaf. Statements that were added around a subtree only use
/// what the ones in it do.
fn leaves<'a>(tree: &'a Tree, ids: &[StmtId], path: &mut Path<'a>, sites: &mut Vec<(StmtId, Path<'a>)>) {
    match tree {
        Tree::Leaf => sites.extend(ids.iter().map(|&id| (id, path.clone()))),
        Tree::Loop(lp, inner) => {
            path.push((path.last().map_or(0, |(level, outer)| level + outer.step.levels()), lp));
            leaves(inner, ids, path, sites);
            path.pop();
        }
        Tree::Sequence(branches) => {
            branches.iter().for_each(|Branch { pieces, tree }| {
                leaves(tree, &pieces.keys().copied().collect_vec(), path, sites)
            });
        }
        // The added statements run here, outside the subtree's loops.
        Tree::Extension(extension) => {
            leaves(&Tree::Leaf, ids, path, sites);
            leaves(&extension.body, ids, path, sites);
        }
    }
}

/// Whether all uses of one element fall into one iteration of a loop without lanes.
fn follows_from_subscripts(uses: &[(StmtId, &Access, &Path)], lp: &Loop) -> bool {
    let Ok(row) = uses.iter().map(|(id, ..)| &lp.row[id]).all_equal_value() else { return false };
    let is_subscript = |var: Var| {
        (0..uses[0].1.subscripts.len())
            .any(|k| uses.iter().all(|(_, access, _)| access.subscripts[k] == var.into()))
    };
    lp.step.levels() == 1 && !row.mentions(|var| vars::is_iterator(var) && !is_subscript(var))
}

fn contract(
    draft: &mut Draft,
    model: &[Statement],
    array: ArrayId,
    ty: Type,
    sites: &[(StmtId, Path)],
    budget: &Budget,
) -> Result<Layout, Kept> {
    let accesses =
        |id: StmtId| model[id.0].accesses().map(|(_, access)| access).filter(|access| access.array == array);
    let uses: Vec<(StmtId, &Access, &Path)> =
        sites.iter().flat_map(|(id, path)| accesses(*id).map(move |access| (*id, access, path))).collect();
    let Some(&(_, sample, path)) = uses.first() else {
        return Ok(Layout::Buffer { ty, dimensions: Vec::new(), padded: false, private: false });
    };
    let mut windows = BTreeMap::new();
    let (mut lanes_passed, mut private) = (0, false);
    for (index, &(level, lp)) in path.iter().enumerate() {
        let encloses_all = uses
            .iter()
            .all(|(_, _, other)| other.get(index).is_some_and(|(_, other)| std::ptr::eq(*other, lp)));
        let runs_over = |&k: &usize| {
            encloses_all && uses.iter().all(|(id, access, _)| access.subscripts[k] == lp.row[id])
        };
        if let Some(k) = (0..sample.subscripts.len()).find(runs_over) {
            windows.insert(k, (level, lp.step));
            lanes_passed += usize::from(matches!(lp.step, Step::Lanes { .. }));
        } else if !encloses_all || !follows_from_subscripts(&uses, lp) {
            break;
        }
        private |= lp.threaded;
    }
    let lanes = |path: &Path| path.iter().filter(|(_, lp)| matches!(lp.step, Step::Lanes { .. })).count();
    let in_registers = lanes_passed > 0
        && uses.iter().all(|(_, _, path)| lanes(path) == lanes_passed)
        && (0..sample.subscripts.len())
            .all(|k| windows.get(&k).is_some_and(|(_, step)| !matches!(step, Step::Strip(_))));
    // The dimension that lanes run over goes last, so that their elements are neighbours.
    let vector_loops =
        uses.iter().flat_map(|(id, access, path)| path.iter().map(move |(_, lp)| (id, access, lp)));
    let vector_loops =
        vector_loops.filter(|(.., lp)| matches!(lp.step, Step::Lanes { width: 2.., .. })).collect_vec();
    let votes = |&k: &usize| {
        vector_loops.iter().filter(|(id, access, lp)| access.subscripts[k] == lp.row[*id]).count()
    };
    let kept = (0..sample.subscripts.len())
        .filter(|k| !in_registers && windows.get(k).is_none_or(|(_, step)| *step != Step::Unit));
    let kept = kept.sorted_by_key(|k| (votes(k), *k)).collect_vec();
    let mut dimensions = Vec::new();
    for k in &kept {
        let extent = || {
            let extent = Extent::of(
                uses.iter().map(|(id, access, _)| (&model[id.0].domain, &access.subscripts[*k])),
                budget,
            )?;
            extent.ok_or(Kept::NoLoops(rhomb_schedule::Error::Unbounded))
        };
        dimensions.push(match windows.get(k) {
            Some((_, step)) if step.size() <= SMALL_DIMENSION => Dimension::Fixed(step.size()),
            Some((_, step)) => Dimension::AtMost(step.size(), extent()?),
            None => Dimension::Dynamic(extent()?),
        });
    }
    let nodes = draft.statements.iter_mut().flat_map(|statement| &mut statement.body.nodes);
    for access in nodes.filter_map(|node| node.place_mut()).filter(|access| access.array == array) {
        let rebased = |k: &usize| {
            windows.get(k).map_or(access.subscripts[*k].clone(), |&(level, _)| {
                &access.subscripts[*k] - vars::counter(level)
            })
        };
        access.subscripts = kept.iter().map(rebased).collect();
    }
    Ok(if in_registers {
        Layout::Registers { ty, level: 0 }
    } else {
        Layout::Buffer { ty, dimensions, padded: false, private }
    })
}
