//! `rhomb sets`: the set library's tools, on isl's formats.

mod calc;
mod operations;
mod pip;
mod prompt;
mod scheduler_flags;
mod value;

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use rhomb_schedule::{Accesses, Code, Constraints, Schedule, ScheduleError, read_map_problem};
use rhomb_sets::{
    Budget, Error, Extremum, MatrixReader, Object, SyntaxError, UnionPwFold, UnionPwPolynomial,
};

use self::scheduler_flags::SchedulerFlags;

#[derive(Subcommand)]
pub enum Tool {
    /// Run a script in the language of iscc, or on a terminal prompt for one
    #[command(after_help = "Example:\n  echo 'card [n] -> { [i, j] : 0 <= j < i < n };' | rhomb sets calc")]
    Calc(Input),
    /// Print C loops for a schedule tree, or for a schedule map, a context and options
    Codegen(Input),
    /// Compute a schedule tree from schedule constraints
    Schedule {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        flags: SchedulerFlags,
    },
    /// Compute the dataflow from sources to a sink
    Flow(Input),
    /// Solve a parametric integer program in PipLib's format
    Pip(Input),
    /// Bound a piecewise quasi-polynomial from above
    Bound(Input),
}

#[derive(Args)]
pub struct Input {
    /// The input [default: standard input]
    file: Option<PathBuf>,
    /// The most steps that one result may take
    #[arg(long, value_name = "STEPS", default_value_t = Budget::default().remaining())]
    budget: u64,
}

/// A text, and what to call it in messages.
struct Source {
    name: String,
    text: String,
}

impl Input {
    fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().filter(|path| path.as_os_str() != "-")
    }

    fn read(&self) -> Result<Source> {
        let (name, mut text) =
            (self.path().map_or("<stdin>".to_owned(), |path| path.display().to_string()), String::new());
        let read = match self.path() {
            Some(path) => std::fs::File::open(path).and_then(|mut file| file.read_to_string(&mut text)),
            None => std::io::stdin().read_to_string(&mut text),
        };
        read.with_context(|| format!("cannot read {name}"))?;
        Ok(Source { name, text })
    }
}

/// A quoted line shows this many characters on each side of a fault.
const EXCERPT: usize = 60;

impl Source {
    /// A syntax error is shown with its line.
    fn explain(&self, error: impl Into<ScheduleError>) -> anyhow::Error {
        match error.into() {
            ScheduleError::Sets(Error::Syntax(error @ SyntaxError { line, column, .. })) => {
                let start = (column - 1).saturating_sub(EXCERPT);
                let line =
                    self.text.lines().nth(line - 1).unwrap_or_default().chars().skip(start).take(2 * EXCERPT);
                let line: String = line.map(|c| if c.is_control() { ' ' } else { c }).collect();
                anyhow!("{}:{error}\n  {line}\n  {}^", self.name, " ".repeat(column - 1 - start))
            }
            ScheduleError::Sets(error @ Error::OverBudget(_)) => {
                anyhow!("{}: {error}; raise it with --budget", self.name)
            }
            error => anyhow!("{}: {error}", self.name),
        }
    }
}

pub fn main(tool: &Tool) -> Result<()> {
    let (Tool::Calc(input)
    | Tool::Codegen(input)
    | Tool::Schedule { input, .. }
    | Tool::Flow(input)
    | Tool::Pip(input)
    | Tool::Bound(input)) = tool;
    if matches!(tool, Tool::Calc(_)) && input.path().is_none() && std::io::stdin().is_terminal() {
        return prompt::run(input.budget);
    }
    let (source, budget) = (input.read()?, &Budget::new(input.budget));
    let text = &source.text;
    let result = match tool {
        Tool::Calc(_) => {
            return calc::Calculator::new(input.budget).run(&source, &mut std::io::stdout().lock());
        }
        Tool::Codegen(_) => codegen(text, budget),
        Tool::Schedule { flags, .. } => {
            let options =
                flags.options(text).with_context(|| format!("in the options line of {}", source.name))?;
            text.parse::<Constraints>()
                .map_err(Into::into)
                .and_then(|constraints| Ok(constraints.schedule(&options, budget)?.to_string()))
        }
        Tool::Flow(_) => text
            .parse::<Accesses>()
            .map_err(Into::into)
            .and_then(|accesses| Ok(accesses.flow(budget)?.to_string())),
        Tool::Pip(_) => pip::solve(text, budget).map_err(Into::into),
        Tool::Bound(_) => bound(text, budget).map_err(Into::into),
    };
    Ok(std::io::stdout().write_all(result.map_err(|error| source.explain(error))?.as_bytes())?)
}

fn codegen(text: &str, budget: &Budget) -> Result<String, ScheduleError> {
    let mut reader = MatrixReader::new(text);
    if reader.peek() == Some("{") {
        reader.skip_word();
    }
    let is_tree = reader.peek().is_some_and(|word| {
        word == "---" || word.trim_start_matches('{').split(':').next() == Some("domain")
    });
    let code = if is_tree {
        text.parse::<Schedule>()?.generate(&"{ : }".parse()?, budget)?
    } else {
        let (schedule, context, options) = read_map_problem(text)?;
        Code::of_map(&schedule, &context, &options, budget)?
    };
    Ok(code.to_string())
}

fn bound(text: &str, budget: &Budget) -> Result<String, Error> {
    let (bound, _): (UnionPwFold, _) = match Object::read(text, budget) {
        Ok(Object::Fold(fold)) => fold.bound(budget)?,
        _ => UnionPwPolynomial::read(text, budget)?.bound(Extremum::Max, budget)?,
    };
    Ok(format!("{bound}\n"))
}
