//! Seeded random loop nests, built by Rhomb and compared with `clang -O0`.
//!
//! `RHOMB_SEEDS=100..2000` runs other seeds than the usual few. Each seed is one program of several kernels.

#[path = "../common/mod.rs"]
mod common;
mod generate;
mod shapes;

use std::path::{Path, PathBuf};
use std::process::Command;

use common::{TINY_CACHES, clang, instruction_sets, output_of, path, rhomb, run, seeds, text};
use generate::KERNELS;

const EXACT: [&str; 2] = ["-w", "-ffp-contract=off"];

struct Harness {
    folder: tempfile::TempDir,
    support: String,
}

impl Harness {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let support = folder.path().join("support.o").to_str().unwrap().to_owned();
        run(clang()
            .args(["-O2", "-fPIC", "-c", "-o", &support])
            .arg(path("crates/rhomb/tests/random_nests/support.c")));
        Self { folder, support }
    }

    /// Builds `source` in a way that the seed picks. Returns the program and a description of that way.
    fn build(&self, source: &Path, seed: u64) -> (PathBuf, String) {
        let (sets, program) = (instruction_sets(), self.folder.path().join("program"));
        let flags = [&["-O1", sets[seed as usize % sets.len()]], &EXACT[..]].concat();
        let options = [
            (true, "--rhomb-all"),
            (!seed.is_multiple_of(4), TINY_CACHES),
            (seed % 7 < 2, "--rhomb-parallel"),
            (seed % 3 == 1 && seed % 5 != 4 && cfg!(target_arch = "x86_64"), "--rhomb-backend=native"),
            (seed % 11 == 5, "--rhomb-tile-sizes=2,3"),
        ];
        let options = options.into_iter().filter_map(|(wanted, option)| wanted.then_some(option));
        let mut compiler = rhomb();
        // Every fifth program goes through LLVM's optimiser first, as IR from other front ends has.
        if seed % 5 == 4 {
            let ir = self.folder.path().join("program.ll");
            run(clang()
                .args(&flags)
                .args(["-fno-unroll-loops", "-S", "-emit-llvm", "-o"])
                .args([&ir, source]));
            run(rhomb()
                .arg("opt")
                .args(options.map(|own| own.replace("rhomb-", "")))
                .arg("-o")
                .args([&ir, &ir]));
            compiler = clang();
            compiler.arg(ir).arg("-lgomp");
        } else {
            compiler.arg("cc").args(options).arg(source);
        }
        let built = compiler.args(&flags).args([&self.support, "-lm", "-o"]).arg(&program).output().unwrap();
        assert!(built.status.success() && built.stderr.is_empty(), "{compiler:?}:\n{}", text(&built.stderr));
        (program, format!("{compiler:?}"))
    }

    /// How many kernels were transformed, or where the program built from `ours` departs from `plain`.
    fn compare(&self, ours: &Path, plain: &Path, seed: u64) -> Result<usize, String> {
        let expected = output_of(clang(), plain, &[&["-O0", &self.support], &EXACT[..]].concat(), &[]);
        let (program, way) = self.build(ours, seed);
        let output = Command::new(&program)
            .env("OMP_NUM_THREADS", "3")
            .env("OMP_WAIT_POLICY", "passive")
            .output()
            .unwrap();
        let (actual, symbols) = (text(&output.stdout), text(&std::fs::read(program).unwrap()));
        if actual != expected {
            return Err(format!(
                "{way}: {}, {:?}",
                output.status,
                actual.lines().zip(expected.lines()).find(|(a, b)| a != b)
            ));
        }
        Ok((0..KERNELS).filter(|index| symbols.contains(&format!("kernel{index}.rhomb."))).count())
    }
}

#[test]
fn random_nests_compute_what_unoptimised_code_does() {
    let (harness, mut total, mut transformed, mut wrong) = (Harness::new(), 0, 0, Vec::new());
    for seed in seeds("0..24") {
        let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("nests{seed}.c"));
        std::fs::write(&source, generate::program(seed)).unwrap();
        match harness.compare(&source, &source, seed) {
            Ok(count) => {
                (total, transformed) = (total + KERNELS, transformed + count);
                std::fs::remove_file(source).unwrap();
            }
            Err(difference) => wrong.push(format!("seed {seed}: {difference}")),
        }
    }
    println!("{transformed} of {total} kernels were transformed");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(4 * transformed > 3 * total, "only {transformed} of {total} kernels were transformed");
}

/// A false `restrict` makes Rhomb leave out checks that it needs, as a bug in its legality tests would.
#[test]
fn the_harness_catches_a_missing_check() {
    let harness = Harness::new();
    let [plain, ours] = ["plain.c", "ours.c"].map(|name| harness.folder.path().join(name));
    let caught = (0..4).any(|seed| {
        let program = generate::program(seed);
        let lying = generate::ARRAYS.iter().fold(program.clone(), |text, name| {
            text.replace(&format!("T *{name}"), &format!("T *restrict {name}"))
                .replace(&format!("T {name}[]"), &format!("T {name}[restrict]"))
        });
        std::fs::write(&plain, program).and(std::fs::write(&ours, lying)).unwrap();
        harness.compare(&ours, &plain, seed).is_err()
    });
    assert!(caught);
}

#[test]
fn csmith_programs_compute_what_unoptimised_code_does() {
    let (folder, mut compared, mut transformed) = (tempfile::tempdir().unwrap(), 0, 0);
    for seed in seeds("0..6") {
        let (source, program) = (
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("csmith{seed}.c")),
            folder.path().join("program"),
        );
        std::fs::write(
            &source,
            run(Command::new("csmith")
                .args(["--no-volatiles", "--max-funcs", "4", "--seed", &seed.to_string()])
                .current_dir(&folder)),
        )
        .unwrap();
        let flags = ["-w", "-I/usr/include/csmith"];
        run(clang().args(flags).arg(&source).arg("-o").arg(&program));
        // Some of these programs never end.
        let expected = Command::new("timeout").arg("0.3").arg(&program).output().unwrap();
        if expected.status.success() {
            run(rhomb()
                .args(["cc", "-O1", "--rhomb-all", instruction_sets()[0]])
                .args(flags)
                .arg(&source)
                .arg("-o")
                .arg(&program));
            assert_eq!(run(&mut Command::new(&program)), text(&expected.stdout), "{source:?}");
            compared += 1;
            transformed += usize::from(text(&std::fs::read(&program).unwrap()).contains(".rhomb."));
        }
        std::fs::remove_file(source).unwrap();
    }
    println!("{transformed} of {compared} csmith programs had a nest transformed");
    assert!(transformed > 0);
}
