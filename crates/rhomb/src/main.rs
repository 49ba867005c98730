//! Rhomb's command line. This is the only crate that touches files, processes, the environment or the clock.

mod cc;
mod cleanup;
mod cli;
mod compare;
mod explain;
mod files;
mod jscop;
mod native;
mod pipeline;
mod polly;
mod print;
mod progress;
mod sets;
mod uniformity;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::cc::Language;
use crate::cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Everything after `cc` belongs to clang, even `--help` and `--`.
    let args: Vec<_> = std::env::args_os().collect();
    let result = match args.get(1).and_then(|command| command.to_str()) {
        Some("cc") => cleanup::guarded(|| cc::main(Language::C, &args[2..])),
        Some("c++") => cleanup::guarded(|| cc::main(Language::Cxx, &args[2..])),
        // These hand the terminal and its signals to a program or a prompt.
        Some("run" | "sets") => run(Cli::parse().command),
        _ => {
            let command = Cli::parse().command;
            cleanup::guarded(|| run(command))
        }
    };
    result.unwrap_or_else(|error| {
        let is_closed_pipe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe);
        if !is_closed_pipe {
            eprintln!("rhomb: error: {error:#}");
        }
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let text = match command {
        Command::Cc { args } => return cc::main(Language::C, &args),
        Command::Cxx { args } => return cc::main(Language::Cxx, &args),
        Command::Compare { file, options, flags } => return compare::main(&file, &options, &flags),
        Command::Compile { input, output, tier, jobs } => {
            let output =
                output.unwrap_or_else(|| input.with_extension("o").file_name().unwrap_or_default().into());
            return native::compile(&input, &output, &native::options(tier, jobs))
                .map(|()| ExitCode::SUCCESS);
        }
        Command::Run { plain, tier, options, command } => {
            match native::run(&command, plain, tier, &options)? {}
        }
        Command::Explain { file, json, html, options, flags } => {
            explain::main(&file, json, html.as_deref(), &options, &flags)?
        }
        Command::Print { analysis, input, options } => print::main(analysis, &input, &options)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rhomb", &mut script);
            String::from_utf8(script)?
        }
        Command::Sets { tool } => return sets::main(&tool).map(|()| ExitCode::SUCCESS),

        Command::Opt { input, output, options } => {
            let module = files::read_verified(&input)?;
            let text = module.write(&pipeline::optimize(&module, &options)?.patch);
            match output {
                Some(path) => return files::write(&path, &text).map(|()| ExitCode::SUCCESS),
                None => text,
            }
        }
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
