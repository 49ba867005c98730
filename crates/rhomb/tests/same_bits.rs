//! Whole programs print the same under Rhomb as under clang.

mod common;

use std::process::Command;

use common::{
    TINY_CACHES, check_same_output, clang, compilers, explained, files, instruction_sets, output_of, path,
    rhomb, run, text,
};

const STYLES: [&str; 3] = ["-DSTYLE=FIXED", "-DSTYLE=VLA", "-DSTYLE=FLAT"];

#[test]
fn dense_programs_in_every_style_and_instruction_set() {
    let sets = instruction_sets();
    for (index, source) in files(&path("bench/dense"), "c").iter().enumerate() {
        for (turn, style) in STYLES.into_iter().enumerate() {
            let flags = ["-O2", "-DSMALL", style, sets[(index + turn) % sets.len()]];
            check_same_output(source, &flags, &[&[], &[TINY_CACHES]], &[]);
            let nests = explained(source, &[], &flags);
            assert!(
                nests.iter().any(|nest| nest["reason"].as_str().unwrap().contains("register tile")),
                "{source:?} {flags:?}: {nests:#?}"
            );
        }
    }
}

#[test]
fn products_in_every_loop_order_and_element_type() {
    let orders = ["IJK", "IKJ", "JIK", "JKI", "KIJ", "KJI"];
    let types = ["double", "float", "unsigned", "uint8_t", "uint16_t", "uint64_t"];
    let source = path("bench/dense/gemm.c");
    for ((order, ty), set) in orders.into_iter().zip(types).zip(instruction_sets().into_iter().cycle()) {
        let (order, ty) = (format!("-DORDER={order}"), format!("-DREAL={ty}"));
        let flags = ["-O3", "-w", "-DSMALL", "-DSTYLE=FLAT", &order, &ty, set];
        check_same_output(&source, &flags, &[&[], &[TINY_CACHES]], &[]);
        assert!(
            explained(&source, &[], &flags)
                .iter()
                .any(|nest| nest["reason"].as_str().unwrap().contains("packed operands")),
            "{flags:?}"
        );
    }
}

#[test]
fn other_algorithms() {
    let variants =
        STYLES.into_iter().cycle().zip(instruction_sets().into_iter().flat_map(|set| [set; 2]).cycle());
    for (source, (style, set)) in files(&path("bench/other"), "c").iter().zip(variants) {
        check_same_output(
            source,
            &["-O2", "-DSMALL", style, set],
            &[&[], &["--rhomb-all", TINY_CACHES]],
            &[],
        );
    }
}

#[test]
fn everyday_workloads() {
    for source in files(&path("bench/everyday"), "c") {
        check_same_output(
            &source,
            &["-O3", instruction_sets()[0]],
            &[&[], &["--rhomb-all", TINY_CACHES]],
            &["small"],
        );
    }
}

#[test]
fn nests_that_punish_a_careless_optimiser() {
    for source in files(&path("crates/rhomb/tests/programs/traps"), "c") {
        for set in instruction_sets() {
            check_same_output(&source, &["-O2", set], &[&[], &["--rhomb-all"]], &[]);
        }
    }
}

#[test]
fn debug_information_and_position_independent_code() {
    check_same_output(
        &path("bench/everyday/attention.c"),
        &["-O2", "-g", "-fPIC"],
        &[&["--rhomb-all"]],
        &["small"],
    );
}

#[test]
fn any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    for source in
        ["dense/2mm.c", "dense/lu.c", "dense/doitgen.c", "dense/syrk.c", "other/heat-3d.c", "other/deriche.c"]
            .map(|name| path("bench").join(name))
    {
        let flags = ["-O2", "-DSMALL", instruction_sets()[0]];
        let expected = output_of(clang(), &source, &flags, &[]);
        run(rhomb()
            .args(["cc", "--rhomb-all", "--rhomb-parallel"])
            .args(flags)
            .arg(&source)
            .args(["-lm", "-o"])
            .arg(&program));
        assert!(text(&std::fs::read(&program).unwrap()).contains("GOMP_parallel"), "{source:?}");
        for threads in ["1", "2", "3"] {
            assert_eq!(
                run(Command::new(&program).env("OMP_NUM_THREADS", threads)),
                expected,
                "{source:?} on {threads}"
            );
        }
    }
}

#[test]
fn code_for_aarch64_under_emulation() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    for source in
        ["bench/dense/lu.c", "bench/dense/syrk.c", "bench/other/adi.c", "crates/rhomb/tests/programs/forms.c"]
            .map(path)
    {
        let (mut ours, plain) = compilers(&source);
        ours.arg("--rhomb-all");
        let [actual, expected] = [ours, plain].map(|mut compiler| {
            let flags = ["--target=aarch64-linux-gnu", "-static", "-O2", "-ffp-contract=off", "-DSMALL"];
            run(compiler.args(flags).arg(&source).args(["-lm", "-o"]).arg(&program));
            run(Command::new("qemu-aarch64").arg(&program))
        });
        assert_eq!(actual, expected, "{source:?}");
    }
    let nests = explained(&path("bench/dense/gemm.c"), &[], &["--target=aarch64-linux-gnu"]);
    assert!(
        nests
            .iter()
            .any(|nest| nest["reason"].as_str().unwrap().contains("8 x 6 register tile in vectors of 2")),
        "{nests:#?}"
    );
}

#[test]
fn each_strategy_applies_to_its_kind_of_program() {
    for (name, technique) in [
        ("biquad", "through transposed tiles"),
        ("transpose", "through transposed tiles"),
        ("edit_distance", "through skewed tiles"),
        ("smith_waterman", "through skewed tiles"),
        ("harris", "fused"),
        ("conv_nhwc", "packed operands"),
        ("lattice_boltzmann", "time steps"),
        ("rgb_blur", "vectors of 16"),
        ("sparse_product", "vectors of 16"),
    ] {
        let nests = explained(
            &path(&format!("bench/everyday/{name}.c")),
            &[],
            &["-march=x86-64-v4", "--target=x86_64-linux-gnu"],
        );
        assert!(
            nests.iter().any(|nest| nest["reason"].as_str().unwrap().contains(technique)),
            "{name}: {nests:#?}"
        );
    }
}

/// A plan whose checks never pass gives the right output too.
#[test]
fn boundary_cases_do_not_fail_the_checks() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    for name in ["life_torus", "gray_scott", "blur_u8"] {
        let source = path(&format!("bench/everyday/{name}.c"));
        run(rhomb()
            .args(["cc", "-O1", "--rhomb-report", instruction_sets()[0], "-lm", "-o"])
            .args([&program, &source]));
        let report = text(&Command::new(&program).output().unwrap().stderr);
        assert!(report.contains("the checks passed") && !report.contains("failed"), "{name}: {report}");
    }
}

#[test]
fn errno_comes_back_from_any_thread() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("roots.c"), folder.path().join("program"));
    let code = "#include <errno.h>\n#include <math.h>\n#include <stdio.h>\ndouble a[64][64];
        __attribute__((noinline)) void roots(int n) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = sqrt(a[i][j]); }
        int main(void) { for (int i = 0; i <= 64; i++) {
          if (i < 64) a[i][5] = -1;
          errno = 1000, roots(64), printf(\"%d \", errno);
          if (i < 64) a[i][5] = 1; } }";
    std::fs::write(&source, code).unwrap();
    run(rhomb()
        .args(["cc", "-O2", "--rhomb-all", "--rhomb-parallel"])
        .arg(&source)
        .args(["-lm", "-o"])
        .arg(&program));
    assert!(text(&std::fs::read(&program).unwrap()).contains("GOMP_parallel"));
    assert_eq!(run(Command::new(&program).env("OMP_NUM_THREADS", "3")), "33 ".repeat(64) + "1000 ");
}

#[test]
fn fast_math_sums_and_openmp_regions_at_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (path("crates/rhomb/tests/programs/threads.c"), folder.path().join("program"));
    let flags = ["-O2", "-ffast-math", "-fopenmp", instruction_sets()[0]];
    run(rhomb().args(["cc", "--rhomb-parallel"]).args(flags).arg(&source).arg("-o").arg(&program));
    let nests = explained(&source, &["--parallel"], &flags);
    let has = |function: &str, technique: &str| {
        nests.iter().any(|nest| {
            nest["function"].as_str().unwrap().starts_with(function)
                && nest["reason"].as_str().unwrap().contains(technique)
        })
    };
    assert!(has("total", "threads") && has("batch", "register tile"), "{nests:#?}");
    let [one, two, five] =
        ["1", "2", "5"].map(|threads| run(Command::new(&program).env("OMP_NUM_THREADS", threads)));
    assert!(one == two && one == five && one.ends_with("exact\n"), "{one} {two} {five}");
}
