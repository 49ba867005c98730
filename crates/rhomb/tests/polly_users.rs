//! What users of Polly expect: its flags, its pragmas and JSCoP files. Also the pages of `rhomb explain`.

mod common;

use std::fs;
use std::process::Command;

use common::{clang, explained, output_of, path, rhomb, run, text};

#[test]
fn pollys_flags_are_honoured_or_named_once() {
    let ir = |flags: &[&str]| {
        let flags = flags.iter().flat_map(|flag| ["-mllvm", flag]);
        let output = rhomb()
            .args(["cc", "-O2", "-S", "-emit-llvm", "-o", "-"])
            .args(flags)
            .arg(path("examples/matmul.c"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        (text(&output.stdout), text(&output.stderr))
    };
    let (plain, note) =
        ir(&["-polly", "-polly-vectorizer=stripmine", "-polly-vectorizer=none", "-polly-run-dce"]);
    assert_eq!(note, "rhomb: note: these flags of Polly's are ignored: -polly-run-dce, -polly-vectorizer\n");
    assert!(
        plain.contains("@matmul.rhomb.0")
            && !plain.contains("GOMP_parallel")
            && !plain.contains("@main.rhomb")
    );
    assert!(ir(&["-polly-parallel"]).0.contains("GOMP_parallel"));
    assert!(ir(&["-polly-process-unprofitable"]).0.contains("@main.rhomb"));
    assert!(!ir(&["-polly-only-func=main"]).0.contains(".rhomb."));
    assert!(!ir(&["-polly-context=[n] -> { : 0 <= n <= 3 }"]).0.contains(".rhomb."));
    assert_ne!(ir(&["-polly-tile-sizes=16,8", "-polly-stmt-granularity=bb"]).0, plain);
}

#[test]
fn pragmas_and_optnone_are_respected() {
    let folder = tempfile::tempdir().unwrap();
    let (source, original) =
        (folder.path().join("a.c"), fs::read_to_string(path("examples/matmul.c")).unwrap());
    let edits = [
        ("      for (int k", "#pragma clang loop vectorize(disable)\n      for (int k", "pragma"),
        ("void matmul", "__attribute__((optnone, noinline)) void matmul", "not to be optimised"),
    ];
    for (from, to, reason) in edits {
        fs::write(&source, original.replace(from, to)).unwrap();
        let nest = explained(&source, &[], &[]).remove(0);
        assert!(
            nest["transformed"] == false && nest["reason"].as_str().unwrap().contains(reason),
            "{nest:#}"
        );
    }
}

#[test]
fn an_imported_schedule_runs_or_is_refused() {
    let (folder, source) = (tempfile::tempdir().unwrap(), path("examples/matmul.c"));
    let option = |name: &str| format!("--rhomb-{name}-jscop={}", folder.path().display());
    run(rhomb().args(["cc", "-O2", "-c", "-o", "/dev/null", &option("export")]).arg(&source));
    let file = folder.path().join("matmul___0.jscop");
    let exported = fs::read_to_string(&file).unwrap();
    let import = |schedule: &str| {
        let edited = exported
            .replace("[0, i0, 0, i1, 0]", "[0]")
            .replace("[0, i0, 0, i1, 1, i2, 0]", schedule)
            .replace("[0, i0, 0, i1, 2]", "[2]");
        assert_ne!(edited, exported);
        fs::write(&file, edited).unwrap();
        let mut compiler = rhomb();
        compiler.args(["cc", "-O2", &option("import")]);
        compiler
    };
    assert_eq!(
        output_of(import("[1, floor(i1/4), i2, -i0, i1]"), &source, &[], &["23"]),
        output_of(clang(), &source, &["-O2"], &["23"])
    );
    let refusal = import("[1, i0, i1, -i2]").args(["-c", "-o", "/dev/null"]).arg(&source).output().unwrap();
    let message =
        "the schedule breaks the dependence of S1 on S1: [n] -> { S1[i0, i1, i2] -> S1[i0, i1, o2] :";
    assert!(
        !refusal.status.success() && text(&refusal.stderr).contains(message),
        "{}",
        text(&refusal.stderr)
    );
}

#[test]
fn explain_speaks_in_the_sources_terms_and_its_page_keeps_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (source, page) = (folder.path().join("<b>.c"), folder.path().join("page.html"));
    let hostile = "double sum = 0; /* </pre><script>document.title = 'taken'</script><img src=x> */";
    fs::write(
        &source,
        fs::read_to_string(path("examples/matmul.c")).unwrap().replace("double sum = 0;", hostile),
    )
    .unwrap();
    let printed = run(rhomb().arg("explain").arg(&source).arg("--html").arg(&page));
    for line in
        ["    6 |   for (int i = 0; i < n; i++)", "loop order: i in tiles of", "nothing else overlaps c"]
    {
        assert!(printed.contains(line), "{printed}");
    }
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let is_root = run(Command::new("id").arg("-u")) == "0\n";
    let mut browser = Command::new("chromium");
    browser
        .args(quiet.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}/profile", folder.path().display()));
    let document = run(browser.arg("--dump-dom").arg(&page));
    assert!(
        document.contains("&lt;/pre&gt;&lt;script&gt;")
            && !["<script", "<img", "<b>"].iter().any(|tag| document.contains(tag)),
        "{document}"
    );
    assert!(document.contains("<circle") && document.contains("<rect") && document.contains("New loops"));
}
