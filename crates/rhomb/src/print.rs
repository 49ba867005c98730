//! `rhomb print`: one analysis of each modelled nest.

use std::path::Path;

use rhomb_schedule::{conflicts, dataflow};
use rhomb_scop::{Scop, Statement};
use rhomb_sets::Budget;

use crate::cli::{Analysis, Options};
use crate::pipeline::{self, Fate};
use crate::{files, uniformity};

/// The steps that one nest's dependences may take.
const STEPS: u64 = 20_000_000;

pub fn main(analysis: Analysis, input: &Path, options: &Options) -> anyhow::Result<String> {
    if analysis == Analysis::Uniformity {
        let module = files::read(input)?;
        return uniformity::main(&module, files::functions(&module, input));
    }
    let module = &files::read_verified(input)?;
    let mut out = String::new();
    for report in pipeline::optimize(module, options)?.reports {
        let Fate::Modelled(scop, plan) = report.fate else { continue };
        out += &format!("    Function: {}\n", module.entry(report.function).signature.name);
        out += &match (analysis, plan) {
            (Analysis::Scops, _) => scop.show(module.types()).to_string(),
            (Analysis::Deps, _) => dependences(&scop),
            (_, Err(reason)) => format!("    Unchanged: {reason}\n"),
            (Analysis::Schedule, Ok(plan)) => plan.tree.show(scop.names()),
            (_, Ok(plan)) => plan.ast.show(scop.names()),
        };
    }
    Ok(out)
}

fn dependences(scop: &Scop) -> String {
    let (program, budget) = (Statement::program(&scop.statements), Budget::new(STEPS));
    match conflicts(&program, &budget).and_then(|conflicts| dataflow(&program, &conflicts, &budget)) {
        Ok(dependences) => scop.show_dependences(&dependences).to_string(),
        Err(error) => format!("    No dependences: {error}\n"),
    }
}
