//! From a module to a patch: canonicalise, detect, plan and emit, function by function.
//!
//! All of it happens on a private copy. A function is replaced only if one of its nests gains.

mod emit;
mod fusion;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rhomb_analysis::{Canonicalizer, Loops};
use rhomb_codegen::Unsupported;
use rhomb_ir::{Function, FunctionId, Location, Module, Patch, Words};
use rhomb_optimize::{Kept, Plan};
use rhomb_schedule::Illegal;
use rhomb_scop::{Declined, Detected, Nest, Scop};
use rhomb_sets::Budget;
use rhomb_target::Target;

use crate::cli::{Granularity, Options};
use crate::{files, jscop, progress};

/// The steps of set arithmetic that one nest's plan and one module may take. Ten million steps
/// are about a second.
const STEPS_PER_PLAN: u64 = 10_000_000;
const STEPS_PER_MODULE: u64 = 30_000_000;

/// Why a modelled nest keeps its code.
#[derive(Debug, thiserror::Error)]
pub enum Unchanged {
    #[error(transparent)]
    Kept(#[from] Kept),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("{0}")]
    Excluded(&'static str),
    #[error("it is part of the plan for the nest before it")]
    Fused,
}

pub enum Fate {
    /// With the place of the instruction that is to blame.
    Declined(Declined, Option<Location>),
    Modelled(Box<Scop>, Result<Box<Plan>, Unchanged>),
}

/// What became of one nest.
pub struct Report {
    pub function: FunctionId,
    pub location: Option<Location>,
    pub last_line: Option<u32>,
    /// How many loops stand around it. They have reports of their own, which come earlier.
    pub outer_loops: usize,
    pub depth: usize,
    pub fate: Fate,
}

impl Report {
    pub fn is_transformed(&self) -> bool {
        matches!(self.fate, Fate::Modelled(_, Ok(_) | Err(Unchanged::Fused)))
    }
}

#[derive(Default)]
pub struct Outcome {
    pub patch: Patch,
    pub reports: Vec<Report>,
}

/// Optimises the nests that could gain.
pub fn optimize(module: &Module, options: &Options) -> Result<Outcome> {
    run(module, options, if options.all { 1 } else { 2 })
}

/// The text of the optimised module, unless nothing gains, and the number of nests that were transformed.
pub fn optimized_text(module: &Module, options: &Options) -> Result<(Option<String>, usize)> {
    let outcome = optimize(module, options)?;
    let is_transformed = |report: &&Report| matches!(report.fate, Fate::Modelled(_, Ok(_)));
    let text = (!outcome.patch.is_empty()).then(|| module.write(&outcome.patch));
    Ok((text, outcome.reports.iter().filter(is_transformed).count()))
}

/// Like [`optimize`], but also reports on single loops.
pub fn survey(module: &Module, options: &Options) -> Result<Outcome> {
    run(module, options, 1)
}

fn run(module: &Module, options: &Options, min_depth: usize) -> Result<Outcome> {
    let mut pipeline = Pipeline {
        module,
        options,
        min_depth,
        canonicalizer: Canonicalizer::new(module),
        transformed: 0,
        outcome: Outcome::default(),
    };
    let budget = Budget::new(STEPS_PER_MODULE);
    let is_wanted = |&id: &FunctionId| {
        options.only_function.is_empty()
            || options.only_function.iter().any(|part| module.entry(id).signature.name.contains(part))
    };
    // Functions draw on one budget in the order of their names, so their order in the text changes nothing.
    let ids = module.definitions().filter(is_wanted).sorted_by_key(|&id| &module.entry(id).signature.name);
    for id in progress::over(ids.collect(), !options.is_in_build) {
        let attempt = catch_unwind(AssertUnwindSafe(|| pipeline.function(id, &budget)));
        attempt.unwrap_or_else(|fault| {
            if cfg!(debug_assertions) {
                std::panic::resume_unwind(fault);
            }
            eprintln!(
                "rhomb: warning: an internal fault left `{}` unoptimised; to reproduce it, run `rhomb opt` on the \
                 output of `clang -S -emit-llvm -Xclang -disable-llvm-passes` with the same flags",
                module.entry(id).signature.name
            );
            Ok(())
        })?;
    }
    pipeline.outcome.reports.sort_by_key(|report| report.function);
    Ok(pipeline.outcome)
}

/// A modelled nest.
struct Site {
    /// Its place among the function's reports.
    index: usize,
    nest: Nest,
    /// What to try where the checks of its report's plan fail.
    others: Vec<Fate>,
}

struct Pipeline<'a> {
    module: &'a Module,
    options: &'a Options,
    min_depth: usize,
    canonicalizer: Canonicalizer<'a>,
    transformed: usize,
    outcome: Outcome,
}

impl Pipeline<'_> {
    /// The target to plan for, or why the function must keep its code.
    fn target(&self, func: &Function) -> Result<Target, &'static str> {
        let attributes = self.module.attributes(&func.signature.suffix);
        let obstacle = |word: &str| match word {
            "optnone" => Some("its function is not to be optimised"),
            "optsize" | "minsize" if !self.options.all => Some("its function is optimised for size"),
            "strictfp" => Some("its function depends on the floating-point environment"),
            "noimplicitfloat" | "\"use-soft-float\"=\"true\"" => {
                Some("its function may not use vector registers")
            }
            "naked" | "presplitcoroutine" | "convergent" if !self.options.all => {
                Some("its function is not an ordinary one")
            }
            _ if word.starts_with("sanitize_") => Some("its function is built with a sanitiser"),
            _ => None,
        };
        if let Some(obstacle) = attributes.iter().find_map(obstacle) {
            return Err(obstacle);
        }
        let [cpu, features] =
            ["target-cpu", "target-features"].map(|key| attributes.value(key).unwrap_or(""));
        let target = Target::new(self.module.triple(), cpu, features)
            .ok_or("its target is neither x86-64 nor AArch64")?;
        Ok(Target { caches: self.options.caches.unwrap_or(target.caches), ..target })
    }

    /// The canonical form of a function that may hold a nest.
    fn canonical(&mut self, id: FunctionId) -> Option<Function> {
        let mut func = self.module.function(id).ok()?;
        let may_nest = match (self.options.all, self.min_depth) {
            (true, _) => true,
            (_, 1) => Loops::of(&func).ids().next().is_some(),
            (_, min_depth) => self.canonicalizer.may_hold_nest(&func, min_depth),
        };
        // Other code may hold the addresses of this function's blocks, or return into it a second time.
        let is_pinned = func.all_insts().any(|(_, inst)| match &func[inst].op {
            rhomb_ir::Op::Other { template, .. } => template.text().starts_with("indirectbr"),
            rhomb_ir::Op::Call(call) => {
                call.template.text().starts_with("callbr")
                    || self.module.attributes(&call.attributes).has("returns_twice")
            }
            _ => false,
        });
        let is_emitted = !Words::split(&func.signature.prefix).has("available_externally");
        (may_nest && is_emitted && !is_pinned && !self.module.takes_block_address(id)).then_some(())?;
        self.canonicalizer.run(&mut func);
        Some(func)
    }

    fn model_options(&self) -> rhomb_scop::Options {
        let granularity = match self.options.granularity {
            Granularity::Bb => rhomb_scop::Granularity::Block,
            Granularity::ScalarIndep => rhomb_scop::Granularity::IndependentScalars,
            Granularity::Store => rhomb_scop::Granularity::Store,
        };
        rhomb_scop::Options {
            min_depth: self.min_depth,
            skip_indirect_stores: !self.options.all,
            granularity,
            context: self.options.context.clone(),
        }
    }

    fn detect(&self, func: &mut Function, budget: &Budget) -> Vec<Detected> {
        let options = self.model_options();
        let mut found = rhomb_scop::detect(self.module, func, &options, budget);
        if self.options.all && found.iter().all(|nest| nest.model.is_err()) {
            found.extend(rhomb_scop::detect_loop_free(self.module, func, &options, budget));
        }
        found
    }

    /// Plans the nest with the given number in `func`. Only a JSCoP file can cause an error.
    fn plan(
        &self,
        func: &Function,
        index: usize,
        depth: usize,
        scop: &Scop,
        budget: &Budget,
    ) -> Result<Result<Plan, Unchanged>> {
        let Options { all, export_jscop, import_jscop, max_nests, .. } = self.options;
        let name = &func.signature.name;
        if let Some(folder) = export_jscop {
            files::write(&jscop::path(folder, name, index), &jscop::export(scop, name))?;
        }
        let target = match self.target(func) {
            Err(reason) => return Ok(Err(Unchanged::Excluded(reason))),
            _ if max_nests.is_some_and(|limit| self.transformed >= limit) => {
                return Ok(Err(Unchanged::Excluded("the limit on nests is reached")));
            }
            _ if !all && scop.has_indirect_store() => {
                return Ok(Err(Unchanged::Excluded(
                    "the address of a store depends on data, which fixes the order",
                )));
            }
            Ok(target) => target,
        };
        if let Some(path) =
            import_jscop.as_ref().map(|folder| jscop::path(folder, name, index)).filter(|path| path.exists())
        {
            let import = || match rhomb_optimize::import(
                scop,
                &target,
                &jscop::import(scop, &std::fs::read_to_string(&path)?)?,
                budget,
            ) {
                Err(Kept::Illegal(ref illegal @ Illegal::Reordered { earlier, later, ref pairs })) => {
                    bail!("{illegal}: {}", scop.relation(earlier, later, pairs.clone()))
                }
                plan => Ok(Ok(plan?)),
            };
            return import().with_context(|| format!("cannot import {}", path.display()));
        }
        if depth == 1 && !all {
            return Ok(Err(Unchanged::Excluded("a single loop is left to LLVM's vectoriser")));
        }
        Ok(self.optimize(scop, &target, budget).map_err(Unchanged::from))
    }

    /// Plans a nest that has no schedule of the user's.
    fn optimize(&self, scop: &Scop, target: &Target, budget: &Budget) -> Result<Plan, Kept> {
        let Options { all, parallel, tile_sizes, .. } = self.options;
        let options = rhomb_optimize::Options { all: *all, parallel: *parallel, tile_sizes };
        let plan =
            budget.limited(STEPS_PER_PLAN, |budget| rhomb_optimize::optimize(scop, target, options, budget));
        debug_assert!(!matches!(plan, Err(Kept::Illegal(_))), "{plan:?}");
        plan
    }

    /// The target, if plans may be made beyond one for each nest.
    fn free_target(&self, func: &Function) -> Option<Target> {
        let Options { tile_sizes, import_jscop, max_nests, .. } = self.options;
        self.target(func)
            .ok()
            .filter(|_| import_jscop.is_none() && max_nests.is_none() && tile_sizes.is_empty())
    }

    fn function(&mut self, id: FunctionId, budget: &Budget) -> Result<()> {
        let Some(mut func) = self.canonical(id) else { return Ok(()) };
        let (mut reports, mut sites) = (Vec::new(), Vec::new());
        for Detected { location, last_line, outer_loops, depth, model, versions } in
            self.detect(&mut func, budget)
        {
            let index = reports.len();
            let mut fates = Vec::new();
            for ((nest, scop), target) in versions.into_iter().cartesian_product(self.free_target(&func)) {
                let plan = self.optimize(&scop, &target, budget).ok();
                fates.extend(
                    plan.map(|plan| (Some(nest), Fate::Modelled(Box::new(scop), Ok(Box::new(plan))))),
                );
            }
            fates.push(match model {
                Err(declined) => {
                    let place =
                        declined.culprit().and_then(|inst| self.module.location(func[inst].origin("dbg")?));
                    (None, Fate::Declined(declined, place))
                }
                Ok((nest, scop)) => {
                    let plan = self.plan(&func, index, depth, &scop, budget)?;
                    self.transformed += usize::from(plan.is_ok());
                    (Some(nest), Fate::Modelled(Box::new(scop), plan.map(Box::new)))
                }
            });
            let (nest, fate) = fates.remove(0);
            sites.extend(nest.map(|nest| Site {
                index,
                nest,
                others: fates.into_iter().map(|(_, fate)| fate).collect(),
            }));
            reports.push(Report { function: id, location, last_line, outer_loops, depth, fate });
        }
        self.fuse(&func, &mut reports, &mut sites, budget);
        self.emit(id, func, &mut reports, sites, budget);
        self.outcome.reports.extend(reports);
        Ok(())
    }
}
