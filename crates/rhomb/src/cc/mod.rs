//! `rhomb cc` and `rhomb c++`.
//!
//! clang's own driver decides what to do: `clang -###` lists the commands that it would run. Each one that
//! compiles C or C++ with optimisation is split in two. The first half stops at the front end's raw IR, and
//! prints the diagnostics and dependency files. Rhomb patches that IR, and the second half runs clang's
//! usual pipeline on it. All other commands run as listed.

mod clang;
mod hopeful;
mod job;
mod native;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use rhomb_ir::Module;

pub use self::clang::{Clang, Language};
use self::hopeful::Hope;
use self::job::Job;
use crate::cli::{Backend, Options};
use crate::{files, pipeline, polly};

pub struct Built {
    pub status: u8,
    /// The number of nests that were transformed.
    pub transformed: usize,
}

pub fn main(language: Language, args: &[OsString]) -> Result<ExitCode> {
    let own = |arg: &OsString| {
        let arg = arg.to_str()?;
        let name = arg
            .strip_prefix("--rhomb-")
            .or(arg.strip_prefix("--").filter(|name| name.starts_with("backend=")))?;
        Some(format!("--{name}"))
    };
    let mut for_clang = args.iter().filter(|arg| own(arg).is_none()).cloned().collect_vec();
    let (from_polly, ignored) = polly::extract(&mut for_clang);
    if !ignored.is_empty() {
        eprintln!("rhomb: note: these flags of Polly's are ignored: {}", ignored.join(", "));
    }
    let options =
        Options::parse(from_polly.into_iter().chain(args.iter().filter_map(own))).map_err(|error| {
            let cause = error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .replace("'--", "'--rhomb-");
            anyhow!("{cause}; `rhomb opt --help` lists the options, which are spelt --rhomb-NAME=VALUE here")
        })?;
    Ok(compile(&Clang::find(language)?, &for_clang, &options)?.status.into())
}

fn code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Does what `clang ARGS` does, with Rhomb between the front end and the optimiser.
pub fn compile(clang: &Clang, args: &[OsString], options: &Options) -> Result<Built> {
    let folder = tempfile::tempdir()?;
    let args = &match hopeful::compile(clang, args, options, folder.path())? {
        Hope::Fulfilled(status) => return Ok(Built { status, transformed: 0 }),
        Hope::NotTried => args.to_vec(),
        Hope::Dashed => [&["-w".into(), "-Qunused-arguments".into()], args].concat(),
    };
    let is_native = |job: &Job| options.backend == Some(Backend::Native) && job.generates_code();
    let Some(listing) = clang.list_jobs(args, folder.path())?.filter(|listing| {
        listing
            .jobs
            .iter()
            .any(|job| job.is_optimizing_compile() || is_native(job) || (options.parallel && job.is_link()))
    }) else {
        return Ok(Built { status: code(clang.run(args)?), transformed: 0 });
    };
    std::io::stderr().write_all(listing.messages.as_bytes())?;
    let (mut built, mut missing) = (Built { status: 0, transformed: 0 }, Vec::<&str>::new());
    for job in &listing.jobs {
        let mut compile = |job: &Job| match job.is_optimizing_compile() {
            true => compile_in_halves(job, &folder.path().join("raw.ll"), options, &mut built.transformed),
            false => Ok(code(job.run()?)),
        };
        let status = match job {
            // As in clang, a failure stops only the commands that needed its output.
            _ if missing.iter().any(|output| job.mentions(output)) => built.status,
            _ if is_native(job) => native::build(job, folder.path(), options, compile)?,
            _ if job.is_optimizing_compile() => compile(job)?,
            _ => {
                let status = code(if options.parallel && job.is_link() {
                    job.with_openmp().run()?
                } else {
                    job.run()?
                });
                if status != 0 && !job.is_clang() {
                    eprintln!(
                        "rhomb: error: {} failed with exit code {status} (use -v to see the command)",
                        job.program()
                    );
                }
                status
            }
        };
        if status != 0 {
            missing.extend(job.output());
            built.status = status;
        }
    }
    Ok(built)
}

fn compile_in_halves(job: &Job, ir: &Path, options: &Options, transformed: &mut usize) -> Result<u8> {
    let status = job
        .front_half(
            ir,
            options.context.is_some() || options.export_jscop.is_some() || options.import_jscop.is_some(),
        )
        .run()?;
    if !status.success() {
        return Ok(code(status));
    }
    // IR that cannot be read, say from a newer clang, is still good enough for clang itself.
    match files::read(ir) {
        Err(error) => eprintln!("rhomb: warning: {} is compiled without Rhomb: {error:#}", job.input()),
        Ok(module) => {
            let (text, n_nests) = pipeline::optimized_text(&module, options)?;
            *transformed += n_nests;
            if let Some(text) = text {
                let patched = ir.with_file_name("patched.ll");
                files::write(&patched, &text)?;
                if job.back_half(&patched).attempt()? {
                    return Ok(0);
                }
                // Either the program is at fault, and clang now says so, or LLVM has tripped over the new code.
                let status = code(job.back_half(ir).run()?);
                if status == 0 {
                    eprintln!(
                        "rhomb: warning: clang failed on the optimised form of {}, so it is compiled without Rhomb",
                        job.input()
                    );
                }
                return Ok(status);
            }
        }
    }
    Ok(code(job.back_half(ir).run()?))
}

/// The IR that Rhomb sees for a source file, with line numbers.
pub fn raw_ir(file: &Path, flags: &[OsString]) -> Result<Module> {
    optimized_ir(file, &[flags, &["-Xclang".into(), "-disable-llvm-passes".into()]].concat())
}

/// The IR that clang makes of a source file, with line numbers.
pub fn optimized_ir(file: &Path, flags: &[OsString]) -> Result<Module> {
    let folder = tempfile::tempdir()?;
    let ir = folder.path().join("raw.ll");
    let fixed =
        ["-g", "-fdebug-compilation-dir=.", "-S", "-emit-llvm", "-Qunused-arguments"].map(OsString::from);
    let args = [&["-O2".into()], flags, &fixed, &[file.into(), "-o".into(), ir.clone().into()]].concat();
    ensure!(
        Clang::find(Language::of(file))?.run(&args)?.success(),
        "clang could not compile {}",
        file.display()
    );
    files::read(&ir)
}
