//! `--rhomb-backend=native`: clang stops at its optimised IR, and the native back end makes the object.

use std::path::Path;

use anyhow::Result;
use rhomb_native::Tier;

use super::code;
use super::job::Job;
use crate::cli::Options;
use crate::{files, native};

/// Runs `job`, whose output is an object, with `compile` standing for clang up to the optimised IR.
pub fn build(
    job: &Job,
    folder: &Path,
    options: &Options,
    compile: impl FnOnce(&Job) -> Result<u8>,
) -> Result<u8> {
    let note = |reason: &dyn std::fmt::Display| {
        eprintln!("rhomb: note: {} goes to LLVM's back end: {reason}", job.input())
    };
    if let Some(obstacle) = job.needs_llvm() {
        note(&format_args!("the native back end does not support `{obstacle}`"));
        return compile(job);
    }
    let ir = folder.join("optimised.ll");
    let status = compile(&job.up_to_ir(&ir))?;
    if status != 0 {
        return Ok(status);
    }
    let settings = rhomb_native::Options {
        function_sections: job.has("-ffunction-sections"),
        data_sections: job.has("-fdata-sections"),
        // A build runs its own jobs side by side.
        ..native::options(
            if job.is_unoptimized() { Tier::O0 } else { Tier::O2 },
            options.jobs.or(1.try_into().ok()),
        )
    };
    match files::read(&ir).and_then(|module| Ok(rhomb_native::compile(&module, &settings)?)) {
        Ok(object) => files::write(Path::new(job.output().unwrap_or("-")), &object).map(|()| 0),
        Err(reason) => {
            note(&format_args!("{reason:#}"));
            Ok(code(job.code_generation(&ir).run()?))
        }
    }
}
