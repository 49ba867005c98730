//! Choosing the neighbouring nests that get one model, so that the planner may fuse them.

use itertools::Itertools;
use rhomb_ir::Function;
use rhomb_optimize::{Kept, Plan, Technique};
use rhomb_sets::Budget;

use super::{Fate, Pipeline, Report, Site, Unchanged};

/// Whether a nest passes over its data once. Products and time steps reuse theirs by themselves.
fn is_streaming(report: &Report) -> bool {
    report.depth > 1
        && match &report.fate {
            Fate::Modelled(_, Ok(plan)) => {
                !plan.techniques.iter().any(|technique| technique.tiles_for_caches())
            }
            Fate::Modelled(scop, Err(Unchanged::Kept(Kept::NoGain))) => !scop.has_indirect_store(),
            _ => false,
        }
}

fn is_fused(plan: &Plan) -> bool {
    plan.techniques.iter().any(|technique| matches!(technique, Technique::Fused { .. }))
}

impl Pipeline<'_> {
    /// Lets one plan stand for each run of nests that gain from being fused. Its first report takes that plan.
    pub(super) fn fuse(&self, func: &Function, reports: &mut [Report], sites: &mut [Site], budget: &Budget) {
        let mut candidates = sites
            .iter_mut()
            .filter(|site| site.others.is_empty() && is_streaming(&reports[site.index]))
            .collect_vec();
        let Some(target) = self.free_target(func).filter(|_| candidates.len() > 1) else { return };
        let follows =
            rhomb_scop::follows(self.module, func, &candidates.iter().map(|site| &site.nest).collect_vec());
        // A nest that is no candidate must not be swallowed on the way.
        let is_idle = |report: &Report| report.depth == 1 && !report.is_transformed();
        let gaps =
            candidates.iter().tuple_windows().map(|(a, b)| reports[a.index + 1..b.index].iter().all(is_idle));
        let mut joins = follows.into_iter().zip(gaps).collect_vec().into_iter();
        for run in
            candidates.chunk_by_mut(|_, _| joins.next() == Some((true, true))).filter(|run| run.len() > 1)
        {
            let members = run.iter().map(|site| &site.nest).collect_vec();
            let Ok((nest, scop)) =
                rhomb_scop::sequence(self.module, func, &members, &self.model_options(), budget)
            else {
                continue;
            };
            let Some(plan) = self.optimize(&scop, &target, budget).ok().filter(is_fused) else { continue };
            let (first, last) = (run[0].index, run[run.len() - 1].index);
            for report in &mut reports[first + 1..=last] {
                if let Fate::Modelled(_, outcome) = &mut report.fate {
                    *outcome = Err(Unchanged::Fused);
                }
            }
            reports[first].last_line = reports[last].last_line;
            (reports[first].fate, run[0].nest) = (Fate::Modelled(Box::new(scop), Ok(Box::new(plan))), nest);
        }
    }
}
