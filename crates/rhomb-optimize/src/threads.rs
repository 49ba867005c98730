//! Choosing the loops whose iterations are shared among threads.
//!
//! All threads run the whole plan together. They divide each chosen loop and then wait for each other, and
//! one of them runs whatever is outside such loops. A chosen loop carries no dependence, so no result depends
//! on the number of threads; or it forms a pipeline with the next. Loops with fine steps are chosen, not cache tiles: that balances triangles too,
//! and lets threads share what is packed.

use rhomb_schedule::{Distance, Group, Loop, Step, Tree};
use rhomb_scop::Statement;
use rhomb_sets::{Budget, OverBudget};

use crate::traits;

/// A step larger than this leaves too few iterations to share.
const MAX_STEP: i64 = 64;
/// Under a strip of at most this size, or in a loop of at most this many iterations, there is too little
/// work between two barriers.
const FEW: i64 = 8;

fn has_loop(tree: &Tree) -> bool {
    match tree {
        Tree::Leaf => false,
        Tree::Loop(..) => true,
        Tree::Sequence(branches) => branches.iter().any(|branch| has_loop(&branch.tree)),
        Tree::Extension(extension) => has_loop(&extension.body),
    }
}

/// Marks the outermost suitable loops of `tree`, and returns whether there were any.
pub(crate) fn share(
    tree: &mut Tree,
    group: &Group,
    model: &[Statement],
    budget: &Budget,
) -> Result<bool, OverBudget> {
    let mut found = false;
    match tree {
        Tree::Leaf => {}
        Tree::Sequence(branches) => {
            for branch in branches {
                found |= share(
                    &mut branch.tree,
                    &group.restrict(|id| branch.pieces.get(&id).cloned(), budget)?,
                    model,
                    budget,
                )?;
            }
        }
        Tree::Extension(extension) => {
            found = share(&mut extension.body, group, model, budget)?;
            // Each element of a packed buffer is written once.
            for branch in extension.before.iter_mut().filter(|_| found) {
                if let Tree::Loop(lp, _) = &mut branch.tree {
                    lp.threaded = true;
                }
            }
        }
        Tree::Loop(lp, inner) => {
            let bodies = || group.ids().map(|id| &model[id.0].body);
            let mut is_long = false;
            for (id, domain) in group.pieces() {
                is_long |=
                    traits::span(domain, &lp.row[id], budget)?.is_none_or(|span| span > FEW * lp.step.size());
            }
            let has_work = has_loop(inner) || bodies().any(|body| body.has_loop());
            lp.threaded = is_long
                && has_work
                && lp.step.size() <= MAX_STEP
                && group.distance(&lp.row, budget)? == Distance::Zero;
            let is_pipeline = |next: &Loop| next.row.values().any(|aff| aff.terms().len() > 1);
            // Skewed tiles, which depend on their neighbours in two directions, run as a wavefront.
            if let (false, Step::Strip(_), Tree::Loop(next, body)) = (lp.threaded, lp.step, &mut **inner)
                && next.step.levels() == 1
                && has_loop(body)
                && group.distance(&lp.row, budget)? != Distance::Zero
                && group.distance(&next.row, budget)? == Distance::NonNegative
                && is_pipeline(next)
            {
                (lp.threaded, next.threaded) = (true, true);
            }
            let is_shallow = group.ids().all(|id| group.free_iterators(id).len() <= 2);
            let stops = matches!(lp.step, Step::Lanes { .. })
                || (is_shallow && matches!(lp.step, Step::Strip(..=FEW)));
            found = lp.threaded || (!stops && share(inner, &group.enter(lp, budget)?, model, budget)?);
        }
    }
    Ok(found)
}
