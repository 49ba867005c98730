//! Finding clang, and asking its driver what it would run.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};

use super::job::Job;

/// Older versions write typed pointers.
const OLDEST_VERSION: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

impl Language {
    pub fn of(file: &Path) -> Self {
        let is_cxx = file.extension().is_some_and(|extension| {
            ["cpp", "cc", "cxx", "c++", "C"].iter().any(|known| extension == *known)
        });
        if is_cxx { Self::Cxx } else { Self::C }
    }
}

pub struct Clang {
    program: PathBuf,
    language: Language,
}

/// The answer to `clang -###`.
pub struct Listing {
    pub jobs: Vec<Job>,
    /// What the driver itself would have printed.
    pub messages: String,
}

impl Clang {
    /// `RHOMB_CLANG` if it is set; else `clang` on `PATH`; else the newest `clang-N` there. A `clang` that is
    /// a link to a version too old to use gives way to a newer one.
    pub fn find(language: Language) -> Result<Self> {
        if let Some(program) = std::env::var_os("RHOMB_CLANG").filter(|program| !program.is_empty()) {
            return Ok(Self { program: program.into(), language });
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let entries =
            std::env::split_paths(&path).filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let ranked = entries.enumerate().filter_map(|(order, entry)| {
            let version = match entry.file_name().to_str()?.strip_prefix("clang")? {
                "" => linked_version(&entry.path())
                    .filter(|&version| version < OLDEST_VERSION)
                    .unwrap_or(u32::MAX),
                suffix => suffix.strip_prefix('-')?.parse().ok()?,
            };
            entry.path().is_file().then(|| (version, std::cmp::Reverse(order), entry.path()))
        });
        let (.., program) = ranked.max().context(
            "cannot find clang on PATH; install clang 16 or later (on Debian: `apt install clang-22`), or set RHOMB_CLANG to its path",
        )?;
        Ok(Self { program, language })
    }

    /// The major version, if the program's name or what it links to shows that.
    pub fn version(&self) -> Option<u32> {
        linked_version(&self.program).or_else(|| self.program.to_str()?.strip_prefix("clang-")?.parse().ok())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args((self.language == Language::Cxx).then_some("--driver-mode=g++"));
        command
    }

    fn cannot_run(&self) -> String {
        format!(
            "cannot run {}; install clang 16 or later, or set RHOMB_CLANG to its path",
            self.program.display()
        )
    }

    /// Runs plain clang.
    pub fn run(&self, args: &[OsString]) -> Result<ExitStatus> {
        self.command().args(args).status().with_context(|| self.cannot_run())
    }

    /// The commands for `args`, with their temporary files in `folder`. `None` if clang should rather do
    /// the work by itself: it objects to the arguments, or they only ask it to list or say something.
    pub fn list_jobs(&self, args: &[OsString], folder: &Path) -> Result<Option<Listing>> {
        let has = |flag: &str| args.iter().any(|arg| arg == flag);
        let mut command = self.command();
        command.arg("-###").args(std::io::stderr().is_terminal().then_some("-fcolor-diagnostics")).args(args);
        let output =
            command.env("TMPDIR", folder).stdin(Stdio::null()).output().with_context(|| self.cannot_run())?;
        let (Ok(text), true) = (String::from_utf8(output.stderr), output.status.success() && !has("-###"))
        else {
            return Ok(None);
        };
        let mut listing = Listing { jobs: Vec::new(), messages: String::new() };
        let is_banner = |line: &str| {
            line.contains("clang version ")
                || ["Target: ", "Thread model: ", "InstalledDir: ", "Configuration file: ", "Build config: "]
                    .iter()
                    .any(|start| line.starts_with(start))
        };
        for line in text.lines().filter(|&line| line != " (in-process)") {
            let is_job = line.starts_with(" \"");
            match shlex::split(line).filter(|_| is_job) {
                Some(words) => listing.jobs.push(Job::new(words)),
                None if is_job || line.contains("error: ") => return Ok(None),
                None => {}
            }
            if has("-v") || !(is_job || is_banner(line)) {
                listing.messages.extend([line, "\n"]);
            }
        }
        Ok(Some(listing))
    }
}

/// The `N` in the `clang-N` or `llvm-N` that a link leads to.
fn linked_version(link: &Path) -> Option<u32> {
    let target = link.canonicalize().ok()?;
    target
        .iter()
        .rev()
        .filter_map(|part| part.to_str())
        .find_map(|part| part.strip_prefix("clang-").or(part.strip_prefix("llvm-"))?.parse().ok())
}
