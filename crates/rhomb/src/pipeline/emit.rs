//! Turning a function's plans into code.

use rhomb_codegen::Replacement;
use rhomb_ir::{Function, FunctionId, Module, verify};
use rhomb_optimize::Kept;
use rhomb_sets::Budget;

use super::{Fate, Pipeline, Report, Site};

/// LLVM takes about as long over one new instruction as Rhomb does over this many steps.
const STEPS_PER_INSTRUCTION: usize = 500;

impl Pipeline<'_> {
    /// Adds `func` and its kernels to the patch, if it gets any.
    pub(super) fn emit(
        &mut self,
        id: FunctionId,
        mut func: Function,
        reports: &mut [Report],
        sites: Vec<Site>,
        budget: &Budget,
    ) {
        let (module, mut kernels, count) = (self.module, Vec::new(), reports.len());
        for Site { index, mut nest, mut others } in sites.into_iter().rev() {
            for (version, fate) in [&mut reports[index].fate].into_iter().chain(&mut others).enumerate() {
                let Fate::Modelled(scop, outcome) = fate else { continue };
                if outcome.is_ok() && budget.remaining() == 0 {
                    *outcome = Err(Kept::OverBudget.into());
                }
                let Ok(plan) = outcome else { continue };
                let title = format!("rhomb: nest {index} of {}", module.source_name(id));
                let (report, name) = (
                    self.options.report.then_some(&*title),
                    &kernel_name(module, id, version * count + index),
                );
                match rhomb_codegen::replace_nest(
                    module,
                    &mut self.outcome.patch,
                    &mut func,
                    Replacement { nest: &nest, scop, plan, name, report },
                ) {
                    Ok((functions, fallback)) => {
                        let size: usize = functions.iter().map(|function| function.all_insts().count()).sum();
                        // The work is done either way, but an empty budget spares the rest of the module.
                        _ = budget.spend(STEPS_PER_INSTRUCTION * size);
                        kernels.extend(functions);
                        nest = fallback;
                    }
                    Err(unsupported) => *outcome = Err(unsupported.into()),
                }
            }
        }
        if !kernels.is_empty() {
            rhomb_codegen::finish(module, &mut func);
            for func in kernels.iter().chain([&func]) {
                assert_eq!(verify(func), Ok(()), "in\n{}", module.show_function(func));
            }
            self.outcome.patch.replace(id, func);
            kernels.into_iter().rev().for_each(|kernel| self.outcome.patch.add(kernel));
        }
    }
}

/// `NAME.rhomb.N`, numbered within its function. A module that went through Rhomb before has such names already.
fn kernel_name(module: &Module, id: FunctionId, index: usize) -> String {
    let own = &module.entry(id).signature.name;
    let needs_quotes = own.starts_with(|c: char| c == '"' || c.is_ascii_digit());
    let name = |round: usize| {
        let name = format!("{}{}.{index}", own.trim_matches('"'), ".rhomb".repeat(round));
        if needs_quotes { format!("\"{name}\"") } else { name }
    };
    (1..).map(name).find(|name| !module.has_symbol(name)).expect("a module has finitely many names")
}
