//! Building programs with clang and with Rhomb, and running them.

#![allow(dead_code, reason = "each test binary uses its own part of this")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use itertools::Itertools;

/// Caches so small that every tile and panel has several blocks even on small inputs.
pub const TINY_CACHES: &str = "--rhomb-caches=4096,16384,32768";

pub fn clang() -> Command {
    Command::new(std::env::var("RHOMB_CLANG").unwrap_or("clang-22".to_owned()))
}

/// The build under test, or the one that `RHOMB` names.
pub fn rhomb() -> Command {
    let mut command = Command::new(std::env::var("RHOMB").unwrap_or(env!("CARGO_BIN_EXE_rhomb").to_owned()));
    command.env("RHOMB_CLANG", clang().get_program());
    command
}

/// A path below the workspace's root.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
}

/// The files of a folder that have the extension, sorted. There must be some.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).sorted() {
        match entry.extension() {
            _ if entry.is_dir() => found.extend(files(&entry, extension)),
            Some(own) if own == extension => found.push(entry),
            _ => {}
        }
    }
    found
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs the tools"));
    assert!(status.success(), "{command:?} ended with {status}:\n{}", text(&stderr));
    text(&stdout)
}

/// The flags for each vector instruction set that this machine can run, widest first.
pub fn instruction_sets() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let sets = [
        (is_x86_feature_detected!("avx512vl"), "-march=x86-64-v4"),
        (is_x86_feature_detected!("avx2"), "-march=x86-64-v3"),
        (true, "-march=x86-64"),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let sets = [(true, "-ffp-contract=off")];
    sets.into_iter().filter_map(|(supported, flag)| supported.then_some(flag)).collect()
}

/// What a program prints when `compiler` builds it with `flags`.
#[track_caller]
pub fn output_of(mut compiler: Command, source: &Path, flags: &[&str], args: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    let built = compiler
        .args(flags)
        .arg(source)
        .args(["-lm", "-o"])
        .arg(&program)
        .output()
        .expect("scripts/test installs clang");
    assert!(
        built.status.success() && !text(&built.stderr).contains("rhomb:"),
        "{compiler:?}:\n{}",
        text(&built.stderr)
    );
    run(Command::new(program).args(args))
}

/// `rhomb cc` or `rhomb c++`, and its plain counterpart, for a source file.
pub fn compilers(source: &Path) -> (Command, Command) {
    let is_cxx = source.extension().is_some_and(|extension| extension == "cpp");
    let (mut ours, mut plain) = (rhomb(), clang());
    ours.arg(if is_cxx { "c++" } else { "cc" });
    plain.args(is_cxx.then_some(["--driver-mode=g++", "-std=c++20"]).into_iter().flatten());
    ours.args(is_cxx.then_some("-std=c++20"));
    (ours, plain)
}

/// Checks that a program prints the same under Rhomb, with each list of options, as under clang.
#[track_caller]
pub fn check_same_output(source: &Path, flags: &[&str], options: &[&[&str]], args: &[&str]) {
    let expected = output_of(compilers(source).1, source, flags, args);
    assert!(!expected.is_empty(), "{} prints nothing", source.display());
    for options in options {
        let actual = output_of(compilers(source).0, source, &[flags, options].concat(), args);
        assert_eq!(actual, expected, "{} with {flags:?} {options:?}", source.display());
    }
}

/// The objects of `rhomb explain --json`.
pub fn explained(source: &Path, options: &[&str], flags: &[&str]) -> Vec<serde_json::Value> {
    serde_json::from_str(&run(rhomb()
        .args(["explain", "--json"])
        .args(options)
        .arg(source)
        .arg("--")
        .args(flags)))
    .unwrap()
}

/// The seeds that `RHOMB_SEEDS` names, or else the `usual` ones.
pub fn seeds(usual: &str) -> std::ops::Range<u64> {
    let seeds = std::env::var("RHOMB_SEEDS").unwrap_or(usual.to_owned());
    let (first, end) = seeds.split_once("..").expect("RHOMB_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Writes the front end's IR for `source` into `folder`.
pub fn raw_ir(source: &Path, flags: &[&str], folder: &Path) -> PathBuf {
    let ir = folder.join("raw.ll");
    run(clang()
        .args(["-O2", "-w", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"])
        .args(flags)
        .arg(source)
        .arg("-o")
        .arg(&ir));
    ir
}
