//! `rhomb cc` behaves like clang in a build.

mod common;

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use common::{clang, path, rhomb, run, text};
use tempfile::TempDir;

/// A folder with a product in `kernel.c` and a `main.c` that prints one of its elements.
fn project() -> TempDir {
    let folder = tempfile::Builder::new().prefix("a b ü").tempdir().unwrap();
    let files = [
        ("kernel.h", "void product(int n, double c[n][n], double a[n][n]);\n"),
        (
            "kernel.c",
            "#include \"kernel.h\"\nvoid product(int n, double c[n][n], double a[n][n]) {\n  for (int i = 0; i < n; i++)\n    \
             for (int j = 0; j < n; j++)\n      for (int k = 0; k < n; k++) c[i][j] += SCALE * a[i][k] * a[k][j];\n}\n",
        ),
        (
            "main.c",
            "#include \"kernel.h\"\n#include <stdio.h>\ndouble a[40][40], c[40][40];\nint main(void) {\n  \
             for (int i = 0; i < 1600; i++) a[i / 40][i % 40] = 1;\n  product(40, c, a);\n  printf(\"%g\\n\", c[39][39]);\n}\n",
        ),
    ];
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    folder
}

fn cc(folder: &TempDir, args: &str) -> Command {
    let mut command = rhomb();
    command.current_dir(folder).args(["cc", "-DSCALE=2"]).args(args.split(' '));
    command
}

fn plain(folder: &TempDir, args: &str) -> Command {
    let mut command = clang();
    command.current_dir(folder).arg("-DSCALE=2").args(args.split(' '));
    command
}

fn read(folder: &TempDir, name: &str) -> Vec<u8> {
    fs::read(folder.path().join(name)).unwrap()
}

fn is_transformed(folder: &TempDir, name: &str) -> bool {
    text(&read(folder, name)).contains("product.rhomb.0")
}

fn check_runs(folder: &TempDir, program: &str) {
    assert_eq!(run(&mut Command::new(folder.path().join(program))), "80\n");
    assert!(is_transformed(folder, program));
}

#[test]
fn several_sources_link_and_leave_no_temporary_files() {
    let (folder, temporary) = (project(), tempfile::tempdir().unwrap());
    run(cc(&folder, "-O2 -g -Werror -Wall kernel.c main.c").env("TMPDIR", temporary.path()));
    check_runs(&folder, "a.out");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn make_with_dependency_files_and_a_response_file() {
    let folder = project();
    fs::write(folder.path().join("flags"), "-O2 \"-DSCALE=(1 + 1)\"").unwrap();
    fs::write(folder.path().join("Makefile"), "CFLAGS = @flags -MMD -MP\nmain: main.o kernel.o\n").unwrap();
    let compiler = format!("CC={} cc", env!("CARGO_BIN_EXE_rhomb"));
    run(Command::new("make").current_dir(&folder).arg(compiler).env("RHOMB_CLANG", clang().get_program()));
    check_runs(&folder, "main");
    assert_eq!(text(&read(&folder, "kernel.d")), "kernel.o: kernel.c kernel.h\nkernel.h:\n");
    run(&mut cc(&folder, "-O2 -c kernel.c -MD -MF deps -MT target -o k.o"));
    assert!(text(&read(&folder, "deps")).starts_with("target: kernel.c kernel.h"));
}

#[test]
fn assembly_preprocessing_and_standard_input() {
    let folder = project();
    run(&mut cc(&folder, "-O2 -S kernel.c"));
    assert!(is_transformed(&folder, "kernel.s"));
    assert_eq!(run(&mut cc(&folder, "-O2 -E kernel.c")), run(&mut plain(&folder, "-O2 -E kernel.c")));
    let mut child = cc(&folder, "-O2 -x c - -x none main.c -o piped").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&read(&folder, "kernel.c")).unwrap();
    assert!(child.wait().unwrap().success());
    check_runs(&folder, "piped");
}

#[test]
fn code_with_nothing_to_gain_is_clangs_own() {
    let folder = project();
    for args in [
        "-O0 -c kernel.c",
        "-Os -c kernel.c",
        "-O2 -c main.c",
        "-O3 -g -fPIC -c main.c",
        "-O2 -fsanitize=address -c kernel.c",
        "-O2 -frounding-math -c kernel.c",
    ] {
        run(cc(&folder, args).args(["-o", "ours.o"]));
        run(plain(&folder, args).args(["-o", "plain.o"]));
        assert!(read(&folder, "ours.o") == read(&folder, "plain.o"), "{args}");
    }
    run(&mut cc(&folder, "-O2 -c kernel.c --rhomb-max-nests=0"));
    assert!(!is_transformed(&folder, "kernel.o"));
}

#[test]
fn diagnostics_and_exit_status_are_clangs() {
    let folder = project();
    fs::write(folder.path().join("warns.c"), "int f(void) { int unused; return 0; }\n").unwrap();
    fs::write(folder.path().join("fails.c"), "int f(void) { return nothing; }\n").unwrap();
    for args in [
        "-O2 -Wall -c warns.c -lm",
        "-O2 -Wall -Werror -c warns.c",
        "-O2 -Wall fails.c warns.c",
        "-O2 -c absent.c",
        "-O2 --no-such-flag warns.c",
        "--version",
    ] {
        assert_eq!(cc(&folder, args).output().unwrap(), plain(&folder, args).output().unwrap(), "{args}");
    }
    let unlinked = cc(&folder, "-O2 main.c").output().unwrap();
    assert_eq!(
        (unlinked.status.code(), text(&unlinked.stderr).matches("undefined reference").count()),
        (Some(1), 1)
    );
    assert!(!folder.path().join("a.out").exists());
}

#[test]
fn the_newest_clang_on_the_path_is_found() {
    let (folder, tools) = (project(), tempfile::tempdir().unwrap());
    let attempt = || {
        cc(&folder, "-O2 -c kernel.c").env_remove("RHOMB_CLANG").env("PATH", tools.path()).output().unwrap()
    };
    assert!(text(&attempt().stderr).contains("cannot find clang on PATH; install clang 16 or later"));
    let real = run(Command::new("which").arg(clang().get_program()));
    symlink("/bin/false", tools.path().join("clang-9")).unwrap();
    symlink(real.trim(), tools.path().join("clang-30")).unwrap();
    assert!(attempt().status.success() && is_transformed(&folder, "kernel.o"));
}

#[test]
fn a_nest_that_the_source_does_not_show_is_found_and_warns_once() {
    let folder = project();
    fs::write(folder.path().join("hidden.c"), "#include \"kernel.c\"\nstatic int unused;\n").unwrap();
    let args = "-O2 -Wall -MMD -c hidden.c";
    let (expected, dependencies) = (plain(&folder, args).output().unwrap(), read(&folder, "hidden.d"));
    assert_eq!(cc(&folder, args).output().unwrap(), expected);
    assert!(is_transformed(&folder, "hidden.o") && read(&folder, "hidden.d") == dependencies);
}

#[test]
fn a_debugger_stops_in_a_transformed_nest() {
    let folder = project();
    run(&mut cc(&folder, "-O2 -g -gdwarf-4 kernel.c main.c"));
    let session = run(Command::new("gdb").current_dir(&folder).args([
        "-batch",
        "-ex",
        "break kernel.c:5",
        "-ex",
        "run",
        "-ex",
        "backtrace",
        "a.out",
    ]));
    let frames = session.lines().filter(|line| line.starts_with('#')).collect::<Vec<_>>();
    assert!(frames[0].contains("product.rhomb") && frames[0].ends_with("kernel.c:5"), "{session}");
    assert!(frames[1].contains("kernel.c") && frames[2].ends_with("main.c:6"), "{session}");
}

#[test]
fn compare_reports_equal_output() {
    let report = run(rhomb().arg("compare").arg(path("bench/dense/gemm.c")).args(["--", "-DSMALL"]));
    assert!(
        report.starts_with("output       equal (22 bytes)\ntransformed  1 loop nests\n")
            && report.contains("speed-up"),
        "{report}"
    );
    let folder = project();
    let source = folder.path().join("own.c");
    fs::write(&source, "#include <stdio.h>\nint main(int argc, char **argv) { return puts(argv[0]) < 0; }\n")
        .unwrap();
    let different = rhomb().arg("compare").arg(source).output().unwrap();
    assert!(!different.status.success() && text(&different.stdout).contains("DIFFERENT"));
}
