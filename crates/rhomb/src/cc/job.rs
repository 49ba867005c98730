//! One command of clang's driver, and its two halves.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use itertools::Itertools;

/// The actions of `clang -cc1` that generate code.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];

/// Options that belong to one half only, each with the number of its values.
const FRONT_ONLY: &[(&str, usize)] = &[
    ("-dependency-file", 1),
    ("-MT", 1),
    ("-MP", 0),
    ("-include-pch", 1),
    ("-serialize-diagnostic-file", 1),
    ("-discard-value-names", 0),
    ("-v", 0),
];
const BACK_ONLY: &[(&str, usize)] =
    &[("-split-dwarf-output", 1), ("-opt-record-file", 1), ("-stack-usage-file", 1)];

/// Options under which the second half would not see what it sees in one piece, or the user wants raw IR.
const UNSPLITTABLE: [&str; 6] = [
    "-fsanitize",
    "-fprofile-instrument",
    "-coverage-",
    "-fembed-bitcode",
    "-disable-llvm-passes",
    "-fmodule-output",
];

/// Options whose work is done in LLVM's back end or assembler.
const FOR_LLVM: [&str; 12] = [
    "-fsanitize=",
    "-fsanitize-coverage",
    "-fprofile-instrument",
    "-fembed-bitcode",
    "-ffat-lto-objects",
    "-femulated-tls",
    "-fbasic-block-",
    "-fxray-",
    "-fno-use-init-array",
    "-split-dwarf-output",
    "-stack-usage-file",
    "-exception-model=sjlj",
];

pub struct Job {
    words: Vec<String>,
}

impl Job {
    /// From the program and its arguments.
    pub fn new(words: Vec<String>) -> Self {
        Self { words }
    }

    pub fn program(&self) -> &str {
        &self.words[0]
    }

    pub fn is_clang(&self) -> bool {
        self.words.get(1).is_some_and(|mode| mode.starts_with("-cc1"))
    }

    pub fn is_link(&self) -> bool {
        !self.is_clang() && self.words.iter().any(|word| word == "-lc")
    }

    /// The same link, with GCC's OpenMP runtime unless it has one already.
    pub fn with_openmp(&self) -> Self {
        let mut words = self.words.clone();
        if let Some(position) = words
            .iter()
            .position(|word| word == "-lc")
            .filter(|_| !words.iter().any(|word| word == "-lomp" || word == "-liomp5"))
        {
            words.insert(position, "-lgomp".to_owned());
        }
        Self { words }
    }

    pub fn input(&self) -> &str {
        &self.words[self.words.len() - 1]
    }

    fn value_position(&self, option: &str) -> Option<usize> {
        self.words
            .iter()
            .rposition(|word| word == option)
            .map(|position| position + 1)
            .filter(|&position| position < self.words.len())
    }

    fn value(&self, option: &str) -> Option<&str> {
        self.value_position(option).map(|position| &*self.words[position])
    }

    pub fn output(&self) -> Option<&str> {
        self.value("-o")
    }

    pub fn mentions(&self, file: &str) -> bool {
        self.words.iter().any(|word| word == file) && self.output() != Some(file)
    }

    /// Whether this turns C or C++ into code, optimising for speed.
    pub fn is_optimizing_compile(&self) -> bool {
        let level = self.words.iter().rfind(|word| word.starts_with("-O"));
        self.is_clang()
            && level.is_some_and(|level| ["-O1", "-O2", "-O3", "-O4", "-Ofast"].contains(&&**level))
            && self.words.iter().any(|word| ACTIONS.contains(&&**word))
            && self
                .value("-x")
                .is_some_and(|language| ["c", "c++", "cpp-output", "c++-cpp-output"].contains(&language))
            && self.value_position("-x") == Some(self.words.len() - 2)
            && self.output().is_some()
            && !self.words.iter().any(|word| UNSPLITTABLE.iter().any(|option| word.starts_with(option)))
    }

    pub fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    /// Whether this turns a source file into an object or into assembly.
    pub fn generates_code(&self) -> bool {
        self.has("-cc1")
            && (self.has("-emit-obj") || self.has("-S"))
            && self.value_position("-x") == Some(self.words.len() - 2)
            && self.output().is_some()
    }

    pub fn is_unoptimized(&self) -> bool {
        self.words.iter().rfind(|word| word.starts_with("-O")).is_none_or(|level| level == "-O0")
    }

    /// An option for which the IR alone does not say what to generate.
    pub fn needs_llvm(&self) -> Option<&str> {
        let is_obstacle =
            |word: &&String| *word == "-S" || FOR_LLVM.iter().any(|option| word.starts_with(option));
        self.words.iter().find(is_obstacle).map(String::as_str)
    }

    /// Stops before the back end, and writes the IR to `ir`.
    pub fn up_to_ir(&self, ir: &Path) -> Self {
        let mut job = self.without(&[("-emit-obj", 0)]);
        job.words.insert(2, "-emit-llvm".to_owned());
        job.set("-o", &ir.to_string_lossy());
        job
    }

    /// Runs only the back end, on that IR.
    pub fn code_generation(&self, ir: &Path) -> Self {
        let mut job = self.back_half(ir);
        job.words.insert(2, "-disable-llvm-passes".to_owned());
        job
    }

    fn without(&self, options: &[(&str, usize)]) -> Self {
        let (mut rest, mut words) = (self.words.iter(), Vec::new());
        while let Some(word) = rest.next() {
            match options.iter().find(|(option, _)| option == word) {
                Some(&(_, values)) => rest = rest.dropping(values),
                None => words.push(word.clone()),
            }
        }
        Self { words }
    }

    fn set(&mut self, option: &str, value: &str) {
        let position = self.value_position(option).expect("an optimising compile has this option");
        self.words[position] = value.to_owned();
    }

    /// Stops at the front end's IR, and writes that to `ir`. With `named`, its values keep their source names.
    pub fn front_half(&self, ir: &Path, named: bool) -> Self {
        let mut half = self.without(BACK_ONLY).without(&ACTIONS.map(|action| (action, 0)));
        half.words.retain(|word| {
            !word.starts_with("-flto=")
                && !word.starts_with("-fthin-link-bitcode")
                && word != "-ffat-lto-objects"
        });
        half.words.retain(|word| !named || word != "-discard-value-names");
        half.words.splice(2..2, ["-emit-llvm", "-disable-llvm-passes"].map(String::from));
        half.set("-o", &ir.to_string_lossy());
        half
    }

    /// Goes on from the IR in `ir`.
    pub fn back_half(&self, ir: &Path) -> Self {
        let mut half = self.without(FRONT_ONLY);
        half.set("-x", "ir");
        half.words.pop();
        half.words.push(ir.to_string_lossy().into_owned());
        half
    }

    /// Runs the command, and shows its messages only if it succeeds.
    pub fn attempt(&self) -> Result<bool> {
        let output = Command::new(self.program()).args(&self.words[1..]).stdout(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {}", self.program()))?;
        if output.status.success() {
            std::io::stderr().write_all(&output.stderr)?;
        }
        Ok(output.status.success())
    }

    pub fn run(&self) -> Result<ExitStatus> {
        let status = Command::new(self.program()).args(&self.words[1..]).status();
        // A link of very many files can pass the system's limit on arguments.
        let status = match status {
            Err(error) if error.kind() == std::io::ErrorKind::ArgumentListTooLong => {
                let file = tempfile::NamedTempFile::new()?;
                let quoted = self.words[1..]
                    .iter()
                    .map(|word| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\"")));
                std::fs::write(&file, quoted.collect::<String>())?;
                Command::new(self.program()).arg(format!("@{}", file.path().display())).status()
            }
            status => status,
        };
        status.with_context(|| format!("cannot run {}", self.program()))
    }
}
