//! Uniformity: against a simulation of the lanes, against opt-22, and on kernels in OpenCL and CUDA.
//!
//! `RHOMB_SEEDS=0..100000` runs other random graphs than the usual ones.

#[path = "../common/mod.rs"]
mod common;
mod graphs;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use common::{explained, files, path, rhomb, run, seeds, text};
use itertools::Itertools;
use rhomb_analysis::gpu::{Device, Kernel, Precision};
use rhomb_analysis::uniformity::Stride;
use rhomb_ir::{Function, Module};

fn only_function(module: &Module) -> Function {
    module.function(module.definitions().next().unwrap()).unwrap()
}

#[test]
fn converged_lanes_agree_with_every_stride() {
    let (mut irreducible, mut compared) = (0, 0);
    for seed in seeds("0..3000") {
        let module = graphs::module(seed);
        let func = only_function(&module);
        let kernel = Kernel::new(&Device::of(&module).unwrap(), &func, Precision::Llvm);
        irreducible += usize::from(!graphs::is_reducible(&func));
        for argument in 0..4 {
            for ((id, _), lanes) in graphs::simulate(&func, argument) {
                let step = match kernel.uniformity.strides[kernel.node(id)] {
                    Stride::Uniform => 0,
                    Stride::Step(step) => step as i32,
                    _ => continue,
                };
                compared += lanes.len() - 1;
                let agree = lanes
                    .iter()
                    .map(|&(lane, value)| value.wrapping_sub(lane.wrapping_mul(step)))
                    .all_equal();
                assert!(agree, "seed {seed}, {:?}: {lanes:?} in\n{}", func[id], module.text());
            }
        }
    }
    assert!(irreducible > 300 && compared > 100_000, "{irreducible} irreducible, {compared} comparisons");
}

fn opt(file: &Path) -> String {
    let output = Command::new("opt-22")
        .args(["-passes=print<uniformity>", "-disable-output"])
        .arg(file)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stderr)
}

/// What is printed for a function, with its cycles and their blocks sorted.
#[derive(Debug, PartialEq, Eq)]
struct Report<'a> {
    lists: Vec<String>,
    exits: Vec<String>,
    lines: Vec<&'a str>,
}

fn reports(printed: &str) -> Vec<Report<'_>> {
    let sorted = |lines: &str| {
        lines.lines().map(|line| line.split([' ', '(', ')']).sorted().join(" ")).sorted().collect()
    };
    let report = |function| {
        let (lists, blocks) = str::split_once(function, "\nBLOCK").unwrap_or((function, ""));
        let exits = lists.split("DIVERGENT EXIT:\n").nth(1).and_then(|rest| rest.split("\nTEMPORAL").next());
        Report { lists: sorted(lists), exits: sorted(exits.unwrap_or("")), lines: blocks.lines().collect() }
    };
    printed.split("UniformityInfo for").skip(1).map(report).collect()
}

#[test]
fn the_corpus_prints_as_under_opt() {
    let corpus = path("../shared/corpus/uniformity");
    if !corpus.exists() {
        return println!("skipped: there is no corpus");
    }
    for file in files(&corpus, "ll") {
        assert_eq!(
            reports(&run(rhomb().args(["print", "uniformity"]).arg(&file))),
            reports(&opt(&file)),
            "{file:?}"
        );
    }
}

/// `docs/uniformity.md` explains the kinds.
#[test]
fn differences_from_opt_are_of_known_kinds() {
    let (folder, modules) =
        (tempfile::tempdir().unwrap(), seeds("0..3000").map(graphs::module).collect_vec());
    let file = folder.path().join("all.ll");
    let (mut ours, mut theirs) = (String::new(), String::new());
    // The time that opt takes to print an instruction grows with the module.
    for some in modules.chunks(100) {
        let bodies = some.iter().map(|module| &module.text()[module.text().find("define").unwrap()..]);
        std::fs::write(&file, some[0].text().split("define").take(1).chain(bodies).collect::<String>())
            .unwrap();
        ours += &run(rhomb().args(["print", "uniformity"]).arg(&file));
        theirs += &opt(&file);
    }
    let mut kinds = BTreeMap::<&str, usize>::new();
    for ((module, ours), theirs) in modules.iter().zip_eq(reports(&ours)).zip_eq(reports(&theirs)) {
        let lists_more = |a: &Report, b: &Report| !a.exits.iter().all(|cycle| b.exits.contains(cycle));
        let marks_more = |a: &Report, b: &Report| {
            a.lines.iter().zip_eq(&b.lines).any(|(a, b)| a.starts_with("  DIVERGENT") && a != b)
        };
        let kind = match () {
            _ if ours == theirs => "none",
            _ if lists_more(&ours, &theirs) => "opt misses a divergent exit",
            _ if lists_more(&theirs, &ours) && !marks_more(&ours, &theirs) => {
                "opt sees a divergent exit where lanes leave together"
            }
            _ if !ours.exits.is_empty() && !marks_more(&theirs, &ours) => "opt misses the join of two exits",
            _ if graphs::is_reducible(&only_function(module)) => panic!("{}", module.text()),
            _ if !marks_more(&ours, &theirs) => "opt sees a join or an escape in an irreducible cycle",
            _ => "opt misses a join in an irreducible cycle",
        };
        *kinds.entry(kind).or_default() += 1;
    }
    println!("{kinds:#?}");
    assert!(10 * kinds["none"] > 8 * modules.len());
}

#[test]
fn a_phi_at_an_exit_that_opt_misses() {
    let printed =
        run(rhomb().args(["print", "uniformity"]).arg(path("crates/rhomb/tests/programs/uniformity.ll")));
    assert_eq!(printed.matches("DIVERGENT:   %r = phi").count(), 2, "{printed}");
}

#[test]
fn unknown_intrinsics_diverge_and_other_targets_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernel.ll");
    let kernel = "define amdgpu_kernel void @k() {\n  %a = call i32 @llvm.amdgcn.novel()\n  ret void\n}\ndeclare i32 @llvm.amdgcn.novel()\n";
    std::fs::write(&file, format!("target triple = \"amdgcn--\"\n{kernel}")).unwrap();
    assert!(run(rhomb().args(["print", "uniformity"]).arg(&file)).contains("DIVERGENT:   %a"));
    std::fs::write(&file, format!("target triple = \"x86_64-linux-gnu\"\n{kernel}")).unwrap();
    let refused = rhomb().args(["print", "uniformity"]).arg(&file).output().unwrap();
    assert!(!refused.status.success() && text(&refused.stderr).contains("`x86_64-linux-gnu` has no threads"));
}

/// Each line of these programs names in a comment what should be found on it.
#[test]
fn findings_in_opencl_and_cuda() {
    let targets: [(&str, &[&str]); 3] = [
        ("kernels.cl", &["--target=amdgcn-amd-amdhsa", "-nogpulib"]),
        ("kernels.cl", &["--target=nvptx64-nvidia-cuda", "-nogpulib"]),
        ("kernels.cu", &["--cuda-device-only", "-nogpulib", "-nogpuinc"]),
    ];
    for (name, flags) in targets {
        let source = path("examples").join(name);
        let program = std::fs::read_to_string(&source).unwrap();
        let expected = program
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((number, line.split_once("// ")?.1.split_once(':')?.0)));
        let found = explained(&source, &[], flags);
        let actual =
            found.iter().map(|own| (own["line"].as_u64().unwrap(), own["kind"].as_str().unwrap())).dedup();
        assert_eq!(actual.collect_vec(), expected.collect_vec(), "{flags:?}: {found:#?}");
        let barrier = found.iter().find(|own| own["kind"] == "barrier").unwrap();
        assert!(barrier["chain"].to_string().contains("is the thread's index"), "{barrier:#}");
    }
}
