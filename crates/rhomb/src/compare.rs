//! `rhomb compare`: the same program built plain and optimised.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::cc::{self, Clang, Language};
use crate::cli::Options;

/// The two programs run in turn this often, or until this much time has passed. The best times count.
const ROUNDS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(3);

pub fn main(file: &Path, options: &Options, flags: &[OsString]) -> Result<ExitCode> {
    let (clang, folder) = (Clang::find(Language::of(file))?, tempfile::tempdir()?);
    let programs = ["plain", "rhomb"].map(|name| folder.path().join(name));
    let args = |program: &Path| {
        [&["-O2".into(), file.into(), "-o".into(), program.into()], flags, &["-lm".into()]].concat()
    };
    ensure!(clang.run(&args(&programs[0]))?.success(), "clang could not build {}", file.display());
    let built = cc::compile(&clang, &[args(&programs[1]), vec!["-w".into()]].concat(), options)?;
    ensure!(built.status == 0, "Rhomb could not build {}", file.display());

    let (start, mut best) = (Instant::now(), [Duration::MAX; 2]);
    let mut results: [Vec<(ExitStatus, Vec<u8>)>; 2] = Default::default();
    while results[0].is_empty() || (results[0].len() < ROUNDS && start.elapsed() < PATIENCE) {
        for ((program, best), results) in programs.iter().zip(&mut best).zip(&mut results) {
            let begun = Instant::now();
            let output =
                Command::new(program).stdin(Stdio::null()).output().context("cannot run the program")?;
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
        "output       {verdict}\ntransformed  {} loop nests\nclang        {plain:.4} s\nrhomb        {optimised:.4} s\nspeed-up     {:.2}x",
        built.transformed,
        plain / optimised
    )?;
    Ok(if repeats && is_equal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
