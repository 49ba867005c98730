//! Seeded random loop nests, built by Rhomb and compared with `clang -O0`.
//!
//! `RHOMB_SEEDS=100..2000` runs other seeds than the usual few. Each seed is one program of several kernels.

#[path = "../common/mod.rs"]
mod common;
mod generate;

use common::{TINY_CACHES, clang, explained, instruction_sets, output_of, rhomb, run, seeds};

#[test]
fn random_nests_compute_what_unoptimised_code_does() {
    let (mut total, mut transformed, mut wrong) = (0, 0, Vec::new());
    for seed in seeds("0..24") {
        let source = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("nests{seed}.c"));
        std::fs::write(&source, generate::program(seed)).unwrap();
        let sets = instruction_sets();
        let flags = ["-O1", "-w", "-ffp-contract=off", sets[seed as usize % sets.len()]];
        let expected = output_of(clang(), &source, &["-O0", "-w", "-ffp-contract=off"], &[]);
        let mut compiler = rhomb();
        compiler
            .args(["cc", "--rhomb-all"])
            .args((seed % 4 != 0).then_some(TINY_CACHES))
            .args((seed % 7 < 2).then_some("--rhomb-parallel"));
        // Every fifth program goes through LLVM's optimiser first, as IR from other front ends has.
        let actual = if seed % 5 == 4 {
            let ir = source.with_extension("ll");
            run(clang()
                .args(flags)
                .args(["-fno-unroll-loops", "-S", "-emit-llvm", "-o"])
                .args([&ir, &source]));
            run(rhomb().args(["opt", "--all", &TINY_CACHES.replace("rhomb-", ""), "-o"]).args([&ir, &ir]));
            let actual = output_of(clang(), &ir, &flags, &[]);
            std::fs::remove_file(ir).unwrap();
            actual
        } else {
            output_of(compiler, &source, &flags, &[])
        };
        let kernels = explained(&source, &["--all"], &flags)
            .into_iter()
            .filter(|nest| nest["function"].as_str().unwrap().starts_with("kernel"));
        kernels.for_each(|nest| {
            (total, transformed) = (total + 1, transformed + usize::from(nest["transformed"] == true))
        });
        match actual.lines().zip(expected.lines()).find(|(a, b)| a != b) {
            None if actual == expected => std::fs::remove_file(source).unwrap(),
            difference => wrong.push(format!("{} with {flags:?}: {difference:?}", source.display())),
        }
    }
    println!("{transformed} of {total} nests were transformed");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(4 * transformed > 3 * total, "only {transformed} of {total} nests were transformed");
}
