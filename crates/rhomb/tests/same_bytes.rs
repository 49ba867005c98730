//! One input gives one output, whatever surrounds the run.
//!
//! With `RHOMB_OTHER` set to another build of Rhomb, such as a release build, every second run uses that one.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{clang, files, path, raw_ir, rhomb, run, text};
use itertools::Itertools;
use rhomb_ir::Module;

const FLAGS: [&str; 3] = ["-march=x86-64-v4", "--target=x86_64-linux-gnu", "-g"];

/// One program that holds the kernels of many benchmarks, each under its own name.
fn many_kernels(folder: &Path) -> std::path::PathBuf {
    let sources = files(&path("bench/everyday"), "c").into_iter().step_by(4).enumerate();
    let include = |(index, source): (usize, std::path::PathBuf)| {
        let names = ["kernel", "main", "min", "max", "clampi"];
        let renamed = names.map(|name| format!("#undef {name}\n#define {name} {name}{index}\n")).concat();
        format!("{renamed}#include \"{}\"\n", source.display())
    };
    let source = folder.join("many.c");
    fs::write(&source, sources.map(include).collect::<String>()).unwrap();
    source
}

#[test]
fn every_command_in_any_surroundings() {
    let inputs = tempfile::tempdir().unwrap();
    let source = many_kernels(inputs.path());
    let (ir, gpu) =
        (raw_ir(&source, &FLAGS, inputs.path()), path("crates/rhomb/tests/programs/uniformity.ll"));
    let [source, ir, gpu] = [&source, &ir, &gpu].map(|file| file.to_str().unwrap());
    let commands: &[&[&str]] = &[
        &["opt", "--parallel", ir, "-o", "out"],
        &["cc", "-O1", FLAGS[0], "-c", source, "-o", "out"],
        &["compile", "-O0", ir, "-o", "out"],
        &["compile", "-O2", ir, "-o", "out"],
        &["explain", ir, "--json", "--html", "out"],
        &["print", "scops", ir],
        &["print", "deps", ir],
        &["print", "schedule", ir],
        &["print", "ast", ir],
        &["print", "uniformity", gpu],
        &["explain", gpu],
    ];
    for args in commands {
        let attempt = |(locale, threads, zone): (&str, &str, &str)| {
            let folder = tempfile::Builder::new().prefix(locale).tempdir().unwrap();
            let mut command =
                std::env::var_os("RHOMB_OTHER").filter(|_| threads != "1").map_or_else(rhomb, Command::new);
            command
                .args(*args)
                .current_dir(&folder)
                .env("TMPDIR", folder.path())
                .env("RHOMB_CLANG", clang().get_program());
            // Addresses, and so the seeds of the standard hash tables, change with every process.
            let printed =
                run(command.envs([("LC_ALL", locale), ("RAYON_NUM_THREADS", threads), ("TZ", zone)]));
            (printed, fs::read(folder.path().join("out")).unwrap_or_default())
        };
        let [first, second] = [("C", "1", "UTC"), ("tr_TR.UTF-8", "5", "Asia/Tokyo")].map(attempt);
        assert!(first == second && first.0.len() + first.1.len() > 100, "{args:?}");
    }
}

/// The optimised functions, without the names of their values and in a fixed order.
fn functions(ir: &Path) -> Vec<String> {
    let optimised = ir.with_extension("out.ll");
    run(rhomb().arg("opt").arg(ir).arg("-o").arg(&optimised));
    let module = Module::parse(fs::read_to_string(optimised).unwrap()).unwrap();
    let anonymous = |id| {
        let mut func = module.function(id).unwrap();
        func.signature.params.iter_mut().for_each(|param| param.name = None);
        func.blocks.values_mut().for_each(|block| block.name = None);
        func.insts.values_mut().for_each(|inst| (inst.name, inst.attachments) = (None, Vec::new()));
        module.show_function(&func)
    };
    module.definitions().map(anonymous).sorted().collect()
}

#[test]
fn names_and_the_order_of_functions_do_not_matter() {
    let folder = tempfile::tempdir().unwrap();
    let source = many_kernels(folder.path());
    let plain = functions(&raw_ir(&source, &FLAGS[..2], folder.path()));
    let ir = raw_ir(&source, &[&FLAGS[..2], &["-fno-discard-value-names"]].concat(), folder.path());
    let named = text(&fs::read(&ir).unwrap());
    let (start, end) = (named.find("\ndefine ").unwrap(), named.rfind("\n}\n").unwrap() + 3);
    let reversed = named[start..end].split_inclusive("\n}\n").collect_vec().into_iter().rev();
    fs::write(
        &ir,
        [&named[..start], "\n"].into_iter().chain(reversed).chain([&named[end..]]).collect::<String>(),
    )
    .unwrap();
    assert!(plain.iter().any(|function| function.contains("llvm.masked")));
    for (a, b) in functions(&ir).iter().zip_eq(&plain) {
        a.lines().zip(b.lines()).for_each(|(a, b)| assert_eq!(a, b));
    }
}
