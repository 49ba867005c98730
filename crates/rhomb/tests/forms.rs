//! The code that people really write is modelled, and falls back where its assumptions fail.

mod common;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use common::{
    TINY_CACHES, check_same_output, clang, compilers, explained, files, instruction_sets, output_of, path,
    rhomb, run, text,
};

fn check_forms(file: &str, count: usize, flags: &[&str]) {
    let source = path(&format!("crates/rhomb/tests/programs/{file}"));
    for set in instruction_sets() {
        let options: [&[&str]; 3] = [
            &[],
            &["--rhomb-all", TINY_CACHES],
            &["--rhomb-all", "--rhomb-parallel", "--rhomb-granularity=bb"],
        ];
        check_same_output(&source, &["-O2", "-ffp-contract=off", set], &options, &[]);
    }
    let nests = explained(&source, &[], flags);
    let forms = nests.iter().filter(|nest| nest["function"].as_str().unwrap().starts_with("form_"));
    let modelled: BTreeSet<_> = forms
        .inspect(|nest| assert_eq!(nest["modelled"], true, "{nest:#}"))
        .map(|nest| nest["function"].as_str().unwrap())
        .collect();
    assert_eq!(modelled.len(), count);

    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    run(compilers(&source)
        .0
        .args(["-O2", "--rhomb-all", "--rhomb-report", "--rhomb-only-function=form_"])
        .arg(&source)
        .args(["-lm", "-o"])
        .arg(&program));
    let report = text(&Command::new(program).output().unwrap().stderr);
    for (form, outcome) in modelled
        .iter()
        .flat_map(|form| ["the checks passed", "a check failed"].map(|outcome| (form, outcome)))
    {
        assert!(report.contains(&format!("{form}: {outcome}")), "{form}: never {outcome}");
    }
}

#[test]
fn c() {
    check_forms("forms.c", 28, &[]);
}

#[test]
fn cxx() {
    check_forms("forms.cpp", 6, &["-std=c++20"]);
}

#[test]
fn everyday_kernels_are_modelled_whole() {
    // The outer loop of one ends on data, and the other's subscripts depend on data.
    let is_affine = |source: &std::path::PathBuf| {
        !["jacobi_residual.c", "knapsack.c"].iter().any(|name| source.ends_with(name))
    };
    for source in files(&path("bench/everyday"), "c").into_iter().filter(is_affine) {
        let nests = explained(&source, &[], &[]);
        let kernels: Vec<_> = nests.iter().filter(|nest| nest["function"] == "kernel").collect();
        assert!(
            !kernels.is_empty() && kernels.iter().all(|nest| nest["modelled"] == true),
            "{source:?}: {kernels:#?}"
        );
    }
}

/// Runs `ir` through Rhomb, links it with `link`, and compares the program with the plain one in `folder`.
fn check_recipe(folder: &Path, link: &mut Command) {
    run(rhomb().current_dir(folder).args(["opt", "in.ll", "-o", "out.ll"]));
    assert!(
        explained(&folder.join("in.ll"), &[], &[])
            .iter()
            .any(|nest| nest["reason"].as_str().unwrap().contains("register tile"))
    );
    run(link.current_dir(folder).args(["-O2", "out.ll", "-o", "fast"]));
    let [plain, fast] = ["plain", "fast"].map(|program| run(Command::new(folder.join(program)).arg("101")));
    assert_eq!(fast, plain);
}

#[test]
fn the_recipe_for_rust() {
    let folder = tempfile::tempdir().unwrap();
    // At size 50 the result is one element short, so a bounds check must still panic.
    let source = std::fs::read_to_string(path("examples/matmul.rs")).unwrap();
    std::fs::write(
        folder.path().join("matmul.rs"),
        source.replace("0.0; n * n]", "0.0; n * n - usize::from(n == 50)]"),
    )
    .unwrap();
    let rustc =
        |flags: &str| run(Command::new("rustc").current_dir(&folder).arg("matmul.rs").args(flags.split(' ')));
    rustc("-O -o plain");
    rustc(
        "-O -C no-vectorize-loops -C no-vectorize-slp -C llvm-args=-unroll-runtime=false -C lto --emit=llvm-ir=in.ll,link",
    );
    check_recipe(folder.path(), &mut clang());
    let panic = Command::new(folder.path().join("fast")).arg("50").output().unwrap();
    assert!(
        panic.status.code() == Some(101)
            && text(&panic.stderr).contains("the len is 2499 but the index is 2499"),
        "{panic:?}"
    );
}

#[test]
fn the_recipe_for_fortran() {
    let (folder, source) = (tempfile::tempdir().unwrap(), path("examples/matmul.f90"));
    let flang =
        |flags: &str| run(Command::new("flang-22").current_dir(&folder).arg(&source).args(flags.split(' ')));
    flang("-O2 -ffp-contract=off -o plain");
    flang("-O2 -ffp-contract=off -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm -o in.ll");
    check_recipe(folder.path(), &mut Command::new("flang-22"));
}

#[test]
fn scalars_that_llvm_has_taken_out_of_memory_go_back() {
    let folder = tempfile::tempdir().unwrap();
    let (ir, flags) = (folder.path().join("in.ll"), ["-O2", "-DSMALL", "-DSTYLE=FLAT"]);
    for (name, technique) in [
        ("dense/3mm", "register tile"),
        ("dense/lu", "register tile"),
        ("dense/trmm", "register tile"),
        ("other/seidel-2d", "wavefront"),
    ] {
        let source = path(&format!("bench/{name}.c"));
        run(clang()
            .args(flags)
            .args(["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-S", "-emit-llvm", "-o"])
            .args([&ir, &source]));
        let nests = explained(&ir, &[], &[]);
        assert!(
            nests.iter().any(|nest| nest["reason"].as_str().unwrap().contains(technique)),
            "{name}: {nests:#?}"
        );
        run(rhomb().args(["opt", "-o"]).args([&ir, &ir]));
        assert_eq!(
            output_of(clang(), &ir, &["-O2"], &[]),
            output_of(clang(), &source, &flags, &[]),
            "{name}"
        );
    }
}

#[test]
fn a_context_from_the_user_is_checked() {
    let (folder, source) = (tempfile::tempdir().unwrap(), path("examples/matmul.c"));
    let program = folder.path().join("program");
    let options = ["cc", "-O2", "--rhomb-report", "--rhomb-context=[n] -> { : n >= 64 }", "-o"];
    run(rhomb().args(options).args([&program, &source]));
    for (size, outcome) in [("64", "the checks passed"), ("63", "a check failed")] {
        let output = Command::new(&program).arg(size).output().unwrap();
        assert!(text(&output.stderr).contains(outcome), "{output:?}");
        assert_eq!(text(&output.stdout), output_of(clang(), &source, &["-O2"], &[size]));
    }
}
