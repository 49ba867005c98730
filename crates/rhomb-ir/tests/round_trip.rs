//! Every function, parsed and printed from its structure, means to LLVM what its source did.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rhomb_ir::{Module, Patch, verify};

fn output(command: &mut Command, input: &str) -> String {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("scripts/test installs LLVM");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

fn check_round_trip(name: &Path, text: &str) {
    let module = Module::parse(text.to_owned()).unwrap_or_else(|error| panic!("{}:{error}", name.display()));
    assert!(module.write(&Patch::default()) == text, "{} changed with no patch", name.display());
    let mut patch = Patch::default();
    for id in module.definitions() {
        let function = module.function(id).unwrap_or_else(|error| panic!("{}:{error}", name.display()));
        assert_eq!(verify(&function), Ok(()), "{}", name.display());
        patch.replace(id, function);
    }
    let normalised = |text: &str| output(Command::new("opt-22").arg("-S"), text);
    assert!(normalised(&module.write(&patch)) == normalised(text), "{} differs", name.display());
}

fn check_compiled(clang: &str, source: &Path, flags: &str) {
    check_round_trip(
        source,
        &output(
            Command::new(clang)
                .args(["-S", "-emit-llvm", "-w", "-o", "-"])
                .args(flags.split(' '))
                .arg(source),
            "",
        ),
    );
}

fn own(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

#[test]
fn what_clang_emits_for_cxx() {
    for clang in ["clang-16", "clang-22"] {
        for flags in [
            "-O0 -g -fno-discard-value-names",
            "-O2 -g -ffast-math",
            "-O2 -fsanitize=undefined -Xclang -disable-llvm-passes",
        ] {
            check_compiled(clang, &own("tests/features.cpp"), flags);
        }
    }
}

#[test]
fn sqlite() {
    match std::env::var_os("RHOMB_SQLITE") {
        Some(source) => check_compiled("clang-22", Path::new(&source), "-O2 -Xclang -disable-llvm-passes"),
        None => eprintln!("skipped: RHOMB_SQLITE does not name sqlite3.c; scripts/test fetches it"),
    }
}

#[test]
fn the_corpus() {
    let corpus = own("../../../shared/corpus");
    if !corpus.exists() {
        return eprintln!("skipped: there is no {}", corpus.display());
    }
    let files = output(Command::new("find").arg(corpus).args(["-name", "*.ll"]), "");
    files.lines().for_each(|file| check_round_trip(Path::new(file), &std::fs::read_to_string(file).unwrap()));
    assert!(files.lines().count() > 700);
}

#[test]
fn damaged_text_never_panics() {
    let text = output(
        Command::new("clang-22")
            .args(["-S", "-emit-llvm", "-O1", "-o", "-"])
            .arg(own("../../examples/matmul.c")),
        "",
    );
    let is_rejected = |text: String| {
        Module::parse(text).map_or(true, |module| {
            module
                .definitions()
                .any(|id| module.function(id).map_or(true, |function| verify(&function).is_err()))
        })
    };
    let damaged = (0..text.len() - 3).step_by(7).flat_map(|at| {
        ["", "}", "\"", "é%", "("].map(|junk| format!("{}{junk}{}", &text[..at], &text[at + 3..]))
    });
    let rejected = damaged.filter(|text| is_rejected(text.clone())).count();
    assert!(rejected > text.len() / 7 * 2, "only {rejected} were rejected");
}
