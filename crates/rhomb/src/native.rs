//! `rhomb compile` and `rhomb run`: the native back end on a file of IR.

use std::ffi::{CString, OsString};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rhomb_ir::Module;
use rhomb_native::{Error, Program, Tier};

use crate::cli::Options;
use crate::files;
use crate::pipeline;

/// Without a number of threads, there is one for each core.
pub fn options(tier: Tier, threads: Option<NonZeroUsize>) -> rhomb_native::Options {
    let threads = threads.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    rhomb_native::Options { tier, threads, ..Default::default() }
}

fn located(path: &Path, error: Error) -> anyhow::Error {
    let gap = if matches!(error, Error::Invalid(_)) { "" } else { " " };
    anyhow!("{}:{gap}{error}", path.display())
}

pub fn compile(input: &Path, output: &Path, options: &rhomb_native::Options) -> Result<()> {
    let module = files::map(input)?;
    let object = rhomb_native::compile(&module, options).map_err(|error| located(input, error))?;
    // The process is about to end, and taking the module apart would only delay that.
    std::mem::forget(module);
    files::write(output, &object)
}

fn require_main(input: &Path, module: &Module) -> Result<()> {
    let has_main = module.find_function("main").is_some_and(|main| module.entry(main).is_defined());
    ensure!(has_main, "{} has no `main` to run", input.display());
    Ok(())
}

/// Fails as `run` would, and runs nothing.
pub fn check_runnable(input: &Path, options: &Options) -> Result<()> {
    let module = files::read(input)?;
    require_main(input, &module)?;
    Program::check(&module, &self::options(Tier::O2, options.jobs)).map_err(|error| located(input, error))
}

/// Returns only if the program cannot be started. `command` is its file and then its arguments.
#[allow(unsafe_code, reason = "the user has asked for this program to run")]
pub fn run(
    command: &[OsString],
    is_plain: bool,
    tier: Tier,
    options: &Options,
) -> Result<std::convert::Infallible> {
    let input = Path::new(&command[0]);
    let mut module = if is_plain { files::read(input)? } else { files::read_verified(input)? };
    if !is_plain && let (Some(text), _) = pipeline::optimized_text(&module, options)? {
        module = Module::parse(text)?;
    }
    let args = command.iter().map(|arg| CString::new(arg.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    require_main(input, &module)?;
    // SAFETY: the rest of this process's life belongs to the program.
    let loaded = unsafe {
        Program::load(&module, &self::options(tier, options.jobs)).map(|program| program.run_main(&args))
    };
    Err(located(input, loaded.unwrap_or_else(|error| error)))
}
