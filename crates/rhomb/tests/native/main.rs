//! The native back end, against what clang and rustc make of the same programs. Debug builds also run the
//! allocator's checker on every function that these tests compile.
//!
//! `RHOMB_SEEDS=100..2000` widens the random tests. A failing program stays in `target/tmp`.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod operations;
mod signatures;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{clang, compilers, files, instruction_sets, output_of, path, rhomb, run, text};

const NATIVE: &str = "--rhomb-backend=native";
const TIERS: [&str; 2] = ["-O0", "-O2"];

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("RHOMB_SEEDS") else { return default };
    let (start, end) = range.split_once("..").expect("RHOMB_SEEDS is a range such as 100..2000");
    start.parse().unwrap()..end.parse().unwrap()
}

/// A folder that stays if the test fails.
fn with_folder(name: &str, test: impl FnOnce(&Path)) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("native-{name}"));
    std::fs::create_dir_all(&folder).unwrap();
    test(&folder);
    std::fs::remove_dir_all(folder).unwrap();
}

fn written(folder: &Path, name: &str, contents: &str) -> PathBuf {
    std::fs::write(folder.join(name), contents).unwrap();
    folder.join(name)
}

fn emit_ir(source: &Path, flags: &[&str], ir: &Path) {
    run(compilers(source).1.args(["-w", "-S", "-emit-llvm"]).args(flags).arg(source).arg("-o").arg(ir));
}

fn run_in_memory(ir: &Path, tier: &str) -> String {
    run(rhomb().args(["run", "--plain", tier]).arg(ir))
}

/// The CPUs of each vector level that this machine can run.
fn cpus() -> Vec<&'static str> {
    let more = is_x86_feature_detected!("avx").then_some(["x86-64-v2", "sandybridge"]);
    instruction_sets()
        .into_iter()
        .map(|flag| flag.trim_start_matches("-march="))
        .chain(more.into_iter().flatten())
        .collect()
}

#[test]
fn random_operations() {
    for (seed, cpu) in seeds(0..5).zip(cpus().into_iter().cycle()) {
        with_folder(&format!("operations-{seed}"), |folder| {
            let ir = written(folder, "operations.ll", &operations::module(seed, cpu, 200));
            let expected = output_of(clang(), &ir, &["-w", "-O0"], &[]);
            assert_eq!(expected.lines().count(), 200);
            for tier in TIERS {
                let actual = run_in_memory(&ir, tier);
                let wrong: Vec<_> =
                    actual.lines().zip(expected.lines()).filter(|(ours, theirs)| ours != theirs).collect();
                assert!(actual == expected, "{} at {tier}: {wrong:?}", ir.display());
            }
        });
    }
}

#[test]
fn calls_to_and_from_clang() {
    for (seed, cpu) in seeds(0..3).zip(cpus().into_iter().rev().cycle()) {
        with_folder(&format!("calls-{seed}"), |folder| {
            let [callers, callees] = signatures::programs(seed, 30, !["x86-64", "x86-64-v2"].contains(&cpu));
            let sources = [written(folder, "callers.c", &callers), written(folder, "callees.c", &callees)];
            let (cpu, tier) = (format!("-march={cpu}"), TIERS[seed as usize % 2]);
            for (ours, theirs) in [(0, 1), (1, 0)] {
                let object = folder.join("theirs.o");
                run(clang().args(["-w", "-c", "-O1", &cpu]).arg(&sources[theirs]).arg("-o").arg(&object));
                let output = output_of(
                    compilers(&sources[ours]).0,
                    &sources[ours],
                    &[NATIVE, "-w", tier, &cpu, object.to_str().unwrap()],
                    &[],
                );
                assert_eq!(output, "done\n", "{} at {tier} {cpu}", sources[ours].display());
            }
        });
    }
}

/// Each program's unoptimised and optimised IR, at both tiers.
#[test]
fn csmith() {
    let (cpus, mut n_compared) = (cpus(), 0);
    for seed in seeds(1..7) {
        with_folder(&format!("csmith-{seed}"), |folder| {
            let source = written(
                folder,
                "random.c",
                &run(Command::new("csmith").args(["--seed", &seed.to_string()]).current_dir(folder)),
            );
            let (irs, program) =
                (TIERS.map(|level| folder.join(format!("random{level}.ll"))), folder.join("random"));
            emit_ir(&source, &["-I/usr/include/csmith", "-O0"], &irs[0]);
            run(clang().arg(&irs[0]).arg("-o").arg(&program));
            // Some of these programs never end.
            let reference = Command::new("timeout").arg("0.3").arg(&program).output().unwrap();
            if reference.status.success() {
                emit_ir(
                    &source,
                    &[
                        "-I/usr/include/csmith",
                        "-O2",
                        &format!("-march={}", cpus[seed as usize % cpus.len()]),
                    ],
                    &irs[1],
                );
                for (ir, tier) in itertools::iproduct!(&irs, TIERS) {
                    assert_eq!(
                        run_in_memory(ir, tier),
                        text(&reference.stdout),
                        "{} at {tier}",
                        ir.display()
                    );
                }
                n_compared += 1;
            }
        });
    }
    println!("{n_compared} programs compared");
    assert!(n_compared > 0);
}

fn check_features(name: &str, flags: &[&[&str]]) {
    let source = path("crates/rhomb/tests/native/programs").join(name);
    let expected = output_of(compilers(&source).1, &source, &["-O0", "-w"], &["xyz"]);
    for flags in flags {
        assert_eq!(
            output_of(compilers(&source).0, &source, &[&[NATIVE, "-w"], *flags].concat(), &["xyz"]),
            expected,
            "{flags:?}"
        );
    }
    with_folder(name, |folder| {
        emit_ir(&source, &["-O2"], &folder.join("features.ll"));
        for tier in TIERS {
            assert_eq!(
                run(rhomb().args(["run", "--plain", tier]).arg(folder.join("features.ll")).arg("xyz")),
                expected,
                "in memory at {tier}"
            );
        }
    });
}

#[test]
fn features_of_c() {
    let hardened = [
        "-O2",
        "-g",
        "-fPIC",
        "-fstack-protector-strong",
        "-fstack-clash-protection",
        "-fcommon",
        instruction_sets()[0],
    ];
    check_features(
        "features.c",
        &[
            &["-O0"],
            &["-O2"],
            &hardened,
            &["-O1", "-fno-pic", "-no-pie", "-ffunction-sections", "-Wl,--gc-sections"],
        ],
    );
}

#[test]
fn features_of_cxx() {
    check_features("features.cpp", &[&["-O0", "-g"], &["-O2", "-fPIC", instruction_sets()[0]]]);
}

#[test]
fn what_rustc_emits() {
    let libraries = run(Command::new("rustc").args(["--print", "target-libdir"]));
    let standard = files(Path::new(libraries.trim()), "so")
        .into_iter()
        .find(|file| file.to_string_lossy().contains("libstd-"))
        .unwrap();
    for (level, tier) in [("-Copt-level=0", "-O0"), ("-Copt-level=3", "-O2")] {
        with_folder(&format!("rust{tier}"), |folder| {
            let rustc = [
                "--edition=2024",
                "--emit=llvm-ir,link",
                "-Ccodegen-units=1",
                "-Cprefer-dynamic",
                level,
                "--out-dir",
            ];
            run(Command::new("rustc")
                .arg(path("crates/rhomb/tests/native/programs/features.rs"))
                .args(rustc)
                .arg(folder));
            run(rhomb().args(["compile", tier, "features.ll"]).current_dir(folder));
            run(clang().args(["features.o", "-o", "ours"]).arg(&standard).current_dir(folder));
            let [theirs, ours] = ["features", "ours"]
                .map(|name| run(Command::new(folder.join(name)).env("LD_LIBRARY_PATH", libraries.trim())));
            assert_eq!(ours, theirs, "{level}");
        });
    }
}

/// Rhomb's own vector code, both as it is emitted and after clang's optimiser.
#[test]
fn kernels() {
    let names = [
        "dense/gemm",
        "dense/lu",
        "everyday/blur_u8",
        "everyday/mandelbrot",
        "everyday/nbody",
        "everyday/quantised_layer",
        "other/seidel-2d",
    ];
    for (name, cpu) in names.into_iter().zip(instruction_sets().into_iter().cycle()) {
        let (source, flags) = (path(&format!("bench/{name}.c")), ["-O2", "-DSMALL", cpu]);
        let expected = output_of(clang(), &source, &flags, &[]);
        assert_eq!(
            output_of(compilers(&source).0, &source, &[&flags[..], &[NATIVE]].concat(), &[]),
            expected,
            "{name} {cpu}"
        );
        with_folder("kernels", |folder| {
            emit_ir(
                &source,
                &[&flags[..], &["-Xclang", "-disable-llvm-passes"]].concat(),
                &folder.join("raw.ll"),
            );
            assert_eq!(
                run(rhomb().arg("run").arg(folder.join("raw.ll"))),
                expected,
                "{name} {cpu} in memory"
            );
        });
    }
}

/// One large real program, at both tiers and on several threads.
#[test]
fn sqlite() {
    let Some(source) = std::env::var_os("RHOMB_SQLITE").map(PathBuf::from) else {
        return println!("skipped: scripts/test sets RHOMB_SQLITE");
    };
    with_folder("sqlite", |folder| {
        let (ir, driver, include) = (
            folder.join("sqlite.ll"),
            path("bench/native/sqlite.c"),
            format!("-I{}", source.parent().unwrap().display()),
        );
        emit_ir(&source, &["-O0"], &ir);
        let result = |library: &Path| {
            output_of(clang(), &driver, &["-w", &include, library.to_str().unwrap()], &["2000"])
        };
        let expected = result(&ir);
        for tier in TIERS {
            let objects = ["-j1", "-j3"].map(|jobs| {
                run(rhomb().args(["compile", tier, jobs]).arg(&ir).arg("-o").arg(folder.join("sqlite.o")));
                std::fs::read(folder.join("sqlite.o")).unwrap()
            });
            assert!(objects[0] == objects[1], "the number of threads changes the object at {tier}");
            assert_eq!(result(&folder.join("sqlite.o")), expected, "{tier}");
        }
    });
}
