//! `rhomb compare`: the same program built plain and optimised.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::cc::{self, Clang, Language};
use crate::cli::{Backend, Options};
use crate::{files, native, pipeline};

/// The two programs run in turn this often, or until this much time has passed. The best times count.
const ROUNDS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(3);

/// The two programs, plain first.
struct Rivals {
    commands: [Command; 2],
    /// What the plain one is called in the report.
    plain_name: &'static str,
    n_transformed: usize,
    /// A line of the report about the back end, unless that is LLVM's on both sides.
    backend: &'static str,
}

/// Writes the optimised form of a file of IR into `folder`. Returns its path, and the number of nests that gain.
fn optimize_ir(file: &Path, folder: &Path, options: &Options) -> Result<([PathBuf; 2], usize)> {
    let module = files::read_verified(file)?;
    let (text, n_transformed) = pipeline::optimized_text(&module, options)?;
    let paths = ["plain.ll", "rhomb.ll"].map(|name| folder.join(name));
    files::write(&paths[0], module.text())?;
    files::write(&paths[1], text.as_deref().unwrap_or(module.text()))?;
    Ok((paths, n_transformed))
}

/// Both sides are compiled in memory as they start, and that time counts.
fn in_memory(file: &Path, folder: &Path, options: &Options) -> Result<Rivals> {
    let ((paths, n_transformed), own) = (optimize_ir(file, folder, options)?, std::env::current_exe()?);
    // What stops the back end is better said once and here than by a program that fails.
    native::check_runnable(file, options)?;
    let commands = paths.map(|path| {
        let mut command = Command::new(&own);
        command.args(["run", "--plain", "-O2"]).arg(path);
        command
    });
    Ok(Rivals {
        commands,
        plain_name: "plain",
        n_transformed,
        backend: "back end     native -O2, on both sides\n",
    })
}

fn with_clang(file: &Path, folder: &Path, options: &Options, flags: &[OsString]) -> Result<Rivals> {
    let (clang, programs) =
        (Clang::find(Language::of(file))?, ["plain", "rhomb"].map(|name| folder.join(name)));
    let (sources, n_before) =
        if is_ir(file) { optimize_ir(file, folder, options)? } else { ([file.into(), file.into()], 0) };
    let args = |side: usize| {
        let own = ["-O2".into(), sources[side].clone().into(), "-o".into(), programs[side].clone().into()];
        [&own, flags, &["-lm".into()]].concat()
    };
    ensure!(clang.run(&args(0))?.success(), "clang could not build {}", file.display());
    let built = cc::compile(&clang, &[args(1), vec!["-w".into()]].concat(), options)?;
    ensure!(built.status == 0, "Rhomb could not build {}", file.display());
    let backend =
        if options.backend == Some(Backend::Native) { "back end     native, on Rhomb's side\n" } else { "" };
    Ok(Rivals {
        commands: programs.map(Command::new),
        plain_name: "clang",
        n_transformed: n_before + built.transformed,
        backend,
    })
}

fn is_ir(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "ll")
}

pub fn main(file: &Path, options: &Options, flags: &[OsString]) -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let Rivals { mut commands, plain_name, n_transformed, backend } = match options.backend {
        None | Some(Backend::Native) if is_ir(file) && flags.is_empty() => {
            in_memory(file, folder.path(), options)?
        }
        _ => with_clang(file, folder.path(), options, flags)?,
    };
    let (start, mut best) = (Instant::now(), [Duration::MAX; 2]);
    let mut results: [Vec<(ExitStatus, Vec<u8>)>; 2] = Default::default();
    while results[0].is_empty() || (results[0].len() < ROUNDS && start.elapsed() < PATIENCE) {
        for ((command, best), results) in commands.iter_mut().zip(&mut best).zip(&mut results) {
            let begun = Instant::now();
            let output = command.stdin(Stdio::null()).output().context("cannot run the program")?;
            *best = begun.elapsed().min(*best);
            results.push((output.status, output.stdout));
        }
    }
    let (status, expected) = (results[0][0].0, &results[0][0]);
    let [repeats, is_equal] = results.each_ref().map(|runs| runs.iter().all(|run| run == expected));
    let verdict = match (repeats, is_equal) {
        (false, _) => "not comparable, as the plain program's own output changes from run to run".to_owned(),
        (true, false) => "DIFFERENT".to_owned(),
        (true, true) if status.success() => format!("equal ({} bytes)", expected.1.len()),
        (true, true) => format!("equal ({} bytes), and both fail with {status}", expected.1.len()),
    };
    let [plain, optimised] = best.map(|time| time.as_secs_f64());
    writeln!(
        std::io::stdout(),
        "output       {verdict}\n{backend}transformed  {n_transformed} loop nests\n{plain_name:13}{plain:.4} s\nrhomb        {optimised:.4} s\nspeed-up     {:.2}x",
        plain / optimised
    )?;
    Ok(if repeats && is_equal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
