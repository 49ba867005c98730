//! The commands and their options.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use itertools::Itertools;
use rhomb_native::Tier;
use rhomb_sets::Set;
use rhomb_target::Caches;

/// Makes plain loops run like tuned library code, with the same bits.
#[derive(Parser)]
#[command(name = "rhomb", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Stand in for clang. Rhomb's own options are spelt --rhomb-all and so on
    #[command(
        after_help = "Examples:\n  rhomb cc -O3 -march=native solver.c -o solver -lm\n  make CC=\"rhomb cc\""
    )]
    Cc {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Stand in for clang++
    #[command(name = "c++", after_help = "Example:\n  rhomb c++ -O3 -march=native solver.cpp -o solver")]
    Cxx {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Optimise LLVM IR from any front end
    #[command(after_help = "Example:\n  rhomb opt in.ll -o out.ll")]
    Opt {
        /// A file of textual IR, or - for standard input
        input: PathBuf,
        /// Where to write the result [default: standard output]
        #[arg(short)]
        output: Option<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
    /// Compile LLVM IR to an x86-64 ELF object, with the native back end
    #[command(after_help = "Example:\n  rhomb compile -O2 in.ll -o out.o")]
    Compile {
        /// A file of textual IR, or - for standard input
        input: PathBuf,
        /// Where to write the object [default: the input's name with .o, in this folder]
        #[arg(short, required_if_eq("input", "-"))]
        output: Option<PathBuf>,
        /// 0 compiles fastest, and 2 makes the fastest code
        #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = parse_tier, overrides_with = "tier")]
        tier: Tier,
        /// The number of threads that compile [default: one for each core]
        #[arg(short, long, value_name = "N")]
        jobs: Option<NonZeroUsize>,
    },
    /// Optimise LLVM IR, compile it in memory and run it
    #[command(after_help = "Example:\n  rhomb run examples/matmul.ll 500")]
    Run {
        /// Leave the loop nests as they are
        #[arg(long)]
        plain: bool,
        /// The native back end's level: 0 compiles fastest, and 2 makes the fastest code
        #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = parse_tier, overrides_with = "tier")]
        tier: Tier,
        #[command(flatten)]
        options: Options,
        /// A file of textual IR with a main function, and then the program's arguments
        #[arg(value_name = "FILE [ARGS]", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Build a program plain and optimised, run both, and report equal output and the speed-up
    #[command(after_help = "Example:\n  rhomb compare examples/matmul.c -- -O3 -march=native")]
    Compare {
        /// A C, C++ or LLVM IR file with a main function
        file: PathBuf,
        #[command(flatten)]
        options: Options,
        /// Flags for clang; -O2 comes before them
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    /// Say what is done to each loop nest, or why nothing is
    #[command(after_help = "Example:\n  rhomb explain solver.c -- -O3 -march=native")]
    Explain {
        /// A C, C++ or LLVM IR file
        file: PathBuf,
        /// Print an array with one object for each outermost nest
        #[arg(long)]
        json: bool,
        /// Also write one self-contained page, with the new loops and a picture of each nest
        #[arg(long, value_name = "OUT")]
        html: Option<PathBuf>,
        #[command(flatten)]
        options: Options,
        /// Flags for clang; -O2 comes before them
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    /// Compute with integer sets and schedules, in isl's formats
    Sets {
        #[command(subcommand)]
        tool: crate::sets::Tool,
    },
    /// Print one analysis of each loop nest, or of each function for a GPU
    #[command(after_help = "Example:\n  rhomb print ast in.ll")]
    Print {
        analysis: Analysis,
        /// A file of textual IR, or - for standard input
        input: PathBuf,
        #[command(flatten)]
        options: Options,
    },
    /// Print a script that completes Rhomb's commands in a shell
    #[command(
        after_help = "Example:\n  rhomb completions bash > ~/.local/share/bash-completion/completions/rhomb"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Analysis {
    /// The model: context, arrays and statements
    Scops,
    /// Exact dataflow dependences
    Deps,
    /// The chosen schedule tree
    Schedule,
    /// The new loops
    Ast,
    /// Which values and branches of GPU code differ between threads
    Uniformity,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum Granularity {
    /// One statement for each block
    Bb,
    /// Stores that share no computed value are separate statements
    ScalarIndep,
    /// One statement for each store, where that is cheap
    #[default]
    Store,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// LLVM's, through clang
    Llvm,
    /// Rhomb's own, for x86-64
    Native,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Options {
    /// Model and transform every nest, profitable or not
    #[arg(long)]
    pub all: bool,
    /// Share loops among threads, through the system's OpenMP runtime
    #[arg(long)]
    pub parallel: bool,
    /// Make the built program say on standard error whether each nest's run-time checks passed
    #[arg(long)]
    pub report: bool,
    /// Look only at the functions whose names contain one of these
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub only_function: Vec<String>,
    /// Assume this of the parameters, and check it at run time: "[n] -> { : n >= 64 }"
    #[arg(long, value_name = "SET")]
    pub context: Option<Set>,
    /// How finely blocks are split into statements
    #[arg(long, value_enum, default_value_t)]
    pub granularity: Granularity,
    /// Use plain tiles of these sizes, outermost first, in place of the tuned plan
    #[arg(long, value_name = "SIZES", value_delimiter = ',', value_parser = clap::value_parser!(i64).range(1..=1 << 20))]
    pub tile_sizes: Vec<i64>,
    /// Write each model to FUNCTION___N.jscop in this folder
    #[arg(long, value_name = "FOLDER")]
    pub export_jscop: Option<PathBuf>,
    /// Take each nest's schedule from its file in this folder, if it has one
    #[arg(long, value_name = "FOLDER")]
    pub import_jscop: Option<PathBuf>,
    /// Tile for these cache sizes in bytes, in place of the target's
    #[arg(long, value_name = "L1,L2,L3", value_parser = parse_caches)]
    pub caches: Option<Caches>,
    /// Stop after transforming this many nests of a file, to bisect a suspect build
    #[arg(long, value_name = "N")]
    pub max_nests: Option<usize>,
    /// A build runs many compilers at once, so there each one stays quiet.
    #[arg(skip)]
    pub is_in_build: bool,
    /// What turns IR into machine code, where a command does that
    #[arg(long, value_enum)]
    pub backend: Option<Backend>,
    /// The number of threads for the native back end
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

impl Options {
    /// Reads the options that a build gives without their command.
    pub fn parse(args: impl IntoIterator<Item = String>) -> Result<Self, clap::Error> {
        #[derive(Parser)]
        #[command(no_binary_name = true, disable_help_flag = true, args_override_self = true)]
        struct Alone {
            #[command(flatten)]
            options: Options,
        }
        Alone::try_parse_from(args).map(|alone| Self { is_in_build: true, ..alone.options })
    }
}

fn parse_tier(level: &str) -> Result<Tier, &'static str> {
    match level {
        "0" => Ok(Tier::O0),
        "1" | "2" | "3" => Ok(Tier::O2),
        _ => Err("expected 0 or 2"),
    }
}

fn parse_caches(text: &str) -> Result<Caches, &'static str> {
    let sizes: Option<Vec<i64>> = text
        .split(',')
        .map(|size| size.trim().parse().ok().filter(|size| (256..=1 << 30).contains(size)))
        .collect();
    let (l1, l2, l3) = sizes
        .and_then(|sizes| sizes.into_iter().collect_tuple())
        .ok_or("expected three sizes from 256 to 1073741824, such as 32768,1048576,8388608")?;
    Ok(Caches { l1, l2, l3 })
}
