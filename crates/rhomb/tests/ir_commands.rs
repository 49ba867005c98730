//! `rhomb opt` and `rhomb print`: good input, bad input, and the same bytes every time.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{clang, files, output_of, path, rhomb, run, text};

fn ir_of(source: &str, flags: &[&str], folder: &Path) -> PathBuf {
    let ir = folder.join("in.ll");
    run(clang()
        .args(["-O2", "-S", "-emit-llvm", "-fno-discard-value-names"])
        .args(flags)
        .arg(path(source))
        .arg("-o")
        .arg(&ir));
    ir
}

const RAW: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

#[test]
fn opt_transforms_raw_and_simplified_ir() {
    let folder = tempfile::tempdir().unwrap();
    let expected = output_of(clang(), &path("examples/matmul.c"), &["-O2"], &["77"]);
    for flags in [&RAW[..], &["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]] {
        let (input, output) =
            (ir_of("examples/matmul.c", flags, folder.path()), folder.path().join("out.ll"));
        run(rhomb().arg("opt").arg(input).arg("-o").arg(&output));
        assert!(fs::read_to_string(&output).unwrap().contains("@matmul.rhomb.0("), "{flags:?}");
        run(rhomb().args(["opt", "--all"]).arg(&output).arg("-o").arg(&output));
        assert_eq!(output_of(clang(), &output, &["-O2"], &["77"]), expected);
    }
}

#[test]
fn each_analysis_prints() {
    let folder = tempfile::tempdir().unwrap();
    let ir = ir_of(
        "examples/matmul.c",
        &[&RAW[..], &["--target=x86_64-linux-gnu", "-march=x86-64-v3"]].concat(),
        folder.path(),
    );
    let expectations = [
        ("scops", "[n] -> { S1[i0, i1, i2] : 0 <= i0 < n and 0 <= i1 < n and 0 <= i2 < n };"),
        ("scops", "[n] -> { S1[i0, i1, i2] -> b[i2, i1] };"),
        ("deps", "[n] -> { S1[i0, i1, i2] -> S1[i0, i1, i2 + 1] :"),
        ("schedule", "lanes c6 from c5 by 8 { S1 -> i1 }"),
        ("ast", "for (c1 = 0; c1 <= n - 1; c1 += 228)"),
    ];
    for (analysis, line) in expectations {
        let printed = run(rhomb().args(["print", analysis]).arg(&ir));
        assert!(
            printed.starts_with("    Function: matmul\n") && printed.contains(line),
            "{analysis}:\n{printed}"
        );
    }
}

#[test]
fn the_output_depends_on_the_module_alone() {
    let folder = tempfile::tempdir().unwrap();
    let ir = ir_of("bench/dense/cholesky.c", &RAW, folder.path());
    let expected = run(rhomb().arg("opt").arg(&ir));
    assert_eq!(
        run(rhomb().args(["opt", "in.ll"]).current_dir(&folder).env("LC_ALL", "tr_TR.UTF-8")),
        expected
    );
    let saved = format!("\u{feff}{}", fs::read_to_string(&ir).unwrap().trim_end().replace('\n', "\r\n"));
    fs::write(&ir, saved).unwrap();
    assert_eq!(
        run(rhomb().arg("opt").arg(&ir)).replace("\r\n", "\n").replace("\n\n", "\n"),
        expected.replace("\n\n", "\n")
    );
}

#[test]
fn bad_input_is_located_and_damages_nothing() {
    let function = |body: &str| format!("define i32 @f(i32 %a) {{\n{body}\n}}\n").into_bytes();
    let cases = [
        (function("  %b = add i32 %a, %c\n  ret i32 %b"), "in.ll:2:20: `%c` is never defined"),
        (function("  %b = frob i32 %a"), "in.ll:2:8: expected an instruction, found `frob`"),
        (function("  ret i64 %a"), "in.ll:2:11: `%a` has type `i32`, but is used as `i64`"),
        (
            function("  %b = add i32 %c, 1\n  %c = add i32 %a, 1\n  ret i32 %b"),
            "in.ll:2:3: an operand's definition does not dominate this use",
        ),
        (
            function("  %b = fadd i32 %a, %a\n  ret i32 %b"),
            "in.ll:2:3: this operation needs floating-point operands",
        ),
        (
            b"define void @f(i32* %p) {\n  ret void\n}\n".to_vec(),
            "in.ll:1:19: this IR has typed pointers; emit it with LLVM 16 or later",
        ),
        (b"define void @f() {\n  ret void\n".to_vec(), "in.ll:1:18: this function's body is never closed"),
        (b"int main() {}\n".to_vec(), "in.ll:1:1: expected a top-level entity"),
        (b"BC\xc0\xde\x35\x14".to_vec(), "in.ll is LLVM bitcode; convert it to text with `llvm-dis`"),
        (format!("@g = global {}", "[1 x ".repeat(100_000)).into_bytes(), "types nest more than 200 deep"),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("out.ll"), "precious").unwrap();
    for (input, message) in cases {
        fs::write(folder.path().join("in.ll"), input).unwrap();
        let output = rhomb().args(["opt", "in.ll", "-o", "out.ll"]).current_dir(&folder).output().unwrap();
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains(message),
            "{message}: {}",
            text(&output.stderr)
        );
        assert_eq!(fs::read_to_string(folder.path().join("out.ll")).unwrap(), "precious");
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn pollys_corpus_gives_valid_ir() {
    let corpus = path("../shared/corpus/polly");
    if !corpus.exists() {
        return eprintln!("skipped: there is no {}", corpus.display());
    }
    let (output, mut transformed) = (tempfile::NamedTempFile::new().unwrap(), 0);
    for input in files(&corpus, "ll") {
        run(rhomb().args(["opt", "--all"]).arg(&input).arg("-o").arg(output.path()));
        if fs::read(&input).unwrap() != fs::read(&output).unwrap() {
            transformed += 1;
            let verdict = Command::new("opt-22")
                .args(["-passes=verify", "-disable-output"])
                .arg(output.path())
                .output()
                .unwrap();
            assert!(verdict.status.success(), "{}: {}", input.display(), text(&verdict.stderr));
        }
    }
    assert!(transformed > 550, "only {transformed} files were transformed");
}
