//! Hostile nests end soon and in little memory, and a run that is cut short leaves nothing behind.

mod common;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use common::{path, raw_ir, rhomb, run, text};
use itertools::Itertools;

/// Runs Rhomb under the shell's `limits`.
fn capped(limits: &str, args: &[&str], file: &Path) -> Output {
    let script = format!("{limits}; exec \"$@\"");
    Command::new("bash")
        .args(["-c", &script, "-"])
        .arg(rhomb().get_program())
        .args(args)
        .arg(file)
        .output()
        .unwrap()
}

/// The caps are on a gigabyte of memory, and on processor time with room for a debug build.
const CAPS: &str = "ulimit -v 1000000 -t 40";

fn repeat(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn extreme_nests_are_transformed_or_declined_with_a_reason() {
    let square = "for (int i = 9; i < n - 9; i++) for (int j = 9; j < n - 9; j++)";
    let cases = [
        (
            "levels of loops",
            String::new(),
            repeat(12, |k| format!("for (int i{k} = 0; i{k} < n; i{k}++) ")) + &format!("a[i0][i11] += a[0][{}];", (0..12).map(|k| format!("i{k}")).join(" + ")),
        ),
        (
            "too many",
            String::new(),
            format!("{square} {{ {} }}", repeat(500, |k| format!("a[i + {}][j - {}] += a[i - {}][j + {}] * {k};", k % 7, k % 9, k % 5, k % 8))),
        ),
        (
            "",
            repeat(100, |k| format!(", int p{k}")),
            format!("{square} a[i][j] += a[j][i{}];", repeat(100, |k| format!(" + p{k}"))),
        ),
        (
            "",
            String::new(),
            "for (long i = 0; i < n; i++) for (long j = 0; 1000003 * j < 999999937 * i + n; j++) for (long k = j / 7919; k < i % 104729; k++)
               a[0][4611686018427387 * i + 1000000007 * j - 998244353 * k] += a[0][1234567891 * j + 987654323 * k + i];".to_owned(),
        ),
        ("", String::new(), format!("{square} {{ {} }}", repeat(39, |k| format!("if ((i * {k} + j) % {} == 1) a[i][j] += a[j][i];", k + 2)))),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (cause, params, body) in cases {
        let source = folder.path().join("nest.c");
        fs::write(&source, format!("void f(int n, float a[][n]{params}) {{ {body} }}")).unwrap();
        let output = capped(CAPS, &["explain", "--all", "--json"], &raw_ir(&source, &[], folder.path()));
        assert!(output.status.success() && output.stderr.is_empty(), "{body}: {output:?}");
        let nests: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let reason = nests[0]["reason"].as_str().unwrap();
        assert!(!reason.is_empty() && reason.contains(cause), "{body}: {reason}");
    }
}

#[test]
fn nesting_past_the_limits_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("deep.ll");
    let deep = |open: &str, inner: &str, close: &str| {
        format!("{}{inner}{}", open.repeat(100_000), close.repeat(100_000))
    };
    fs::write(
        &file,
        format!("define void @f() {{\n  %a = alloca {}\n  ret void\n}}\n", deep("[1 x ", "i8", "]")),
    )
    .unwrap();
    let context = format!("--context=[n] -> {{ : {} }}", &deep("(", "n > 0", ")")[70_000..130_005]);
    for args in [&["opt"][..], &["opt", &context]] {
        let output = capped(CAPS, args, &file);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && text(&output.stderr).contains("nest"),
            "{:.300}",
            text(&output.stderr)
        );
    }
}

#[test]
fn a_full_disk_keeps_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    let (ir, outputs) =
        (raw_ir(&path("examples/matmul.c"), &[], folder.path()), tempfile::tempdir().unwrap());
    let output = outputs.path().join("out.ll");
    fs::write(&output, "old").unwrap();
    let failed = capped("trap '' XFSZ; ulimit -f 1", &["opt", "-o", output.to_str().unwrap()], &ir);
    assert!(failed.status.code() == Some(1) && text(&failed.stderr).contains("cannot write"), "{failed:?}");
    assert_eq!(
        (fs::read_to_string(output).unwrap(), outputs.path().read_dir().unwrap().count()),
        ("old".to_owned(), 1)
    );
}

#[test]
fn a_closed_pipe_is_no_error_to_print() {
    let folder = tempfile::tempdir().unwrap();
    let (ir, (reader, writer)) =
        (raw_ir(&path("examples/matmul.c"), &[], folder.path()), std::io::pipe().unwrap());
    drop(reader);
    assert_eq!(text(&rhomb().arg("opt").arg(ir).stdout(writer).output().unwrap().stderr), "");
}

#[test]
fn an_interrupt_leaves_no_files() {
    let [folder, temporary] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    // clang waits on its standard input, so the build is certain to be under way.
    let mut build = rhomb();
    build
        .current_dir(&folder)
        .env("TMPDIR", temporary.path())
        .args(["cc", "-O2", "-x", "c", "-c", "-", "-o", "out.o"]);
    let mut child = build.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let children = format!("/proc/{0}/task/{0}/children", child.id());
    while fs::read_to_string(&children).unwrap().is_empty() {
        std::thread::yield_now();
    }
    let input = child.stdin.take();
    run(Command::new("bash").args(["-c", &format!("kill -TERM {}", child.id())]));
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    drop(input);
    assert_eq!([folder, temporary].map(|own| own.path().read_dir().unwrap().count()), [0, 0]);
}
