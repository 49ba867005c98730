//! The back end's commands as users meet them: linking, debugging, errors and reports.

use std::process::Command;

use crate::common::{clang, path, rhomb, run, text};
use crate::{NATIVE, TIERS, with_folder, written};

#[test]
fn shared_libraries_keep_interposition_visibility_and_thread_locals() {
    let library = "_Thread_local int calls; static _Thread_local int own = 4; int shared = 1;\n\
        __attribute__((visibility(\"hidden\"))) int secret(void) { return own++; }\n\
        __attribute__((weak)) int hook(void) { return 0; }\n\
        int work(void) { return calls++, hook() + shared + secret(); }\n";
    let main = "#include <stdio.h>\nextern _Thread_local int calls; extern int shared; int work(void);\n\
        int hook(void) { return 100; } int secret(void) { return -1; }\n\
        int main(void) { shared = 10; work(); int second = work(); printf(\"%d %d\\n\", second, calls); }\n";
    with_folder("shared", |folder| {
        let sources = [written(folder, "library.c", library), written(folder, "main.c", main)];
        for tier in TIERS {
            run(rhomb()
                .args(["cc", NATIVE, tier, "-fPIC", "-shared", "-o", "library.so"])
                .arg(&sources[0])
                .current_dir(folder));
            run(rhomb()
                .args(["cc", "--backend=native", tier, "-pie", "./library.so"])
                .arg(&sources[1])
                .current_dir(folder));
            assert_eq!(run(Command::new("./a.out").current_dir(folder)), "115 2\n", "{tier}");
        }
    });
}

#[test]
fn plain_avx512f_passes_whole_registers() {
    if !is_x86_feature_detected!("avx512f") {
        return println!("skipped: this machine lacks AVX-512");
    }
    let head = "typedef int v __attribute__((vector_size(64)));\nv twice(int, v);\n";
    with_folder("avx512f", |folder| {
        written(folder, "callee.c", &format!("{head}v twice(int n, v a) {{ return a + a + n; }}\n"));
        written(
            folder,
            "caller.c",
            &format!(
                "{head}int main(void) {{ v a = {{1}}; a[15] = 9; a = twice(2, a); return a[0] + a[15]; }}\n"
            ),
        );
        for [ours, theirs] in [["callee.c", "caller.c"], ["caller.c", "callee.c"]] {
            run(clang().args(["-mavx512f", "-c", theirs, "-o", "theirs.o"]).current_dir(folder));
            run(rhomb().args(["cc", NATIVE, "-O2", "-mavx512f", ours, "theirs.o"]).current_dir(folder));
            assert_eq!(Command::new(folder.join("a.out")).status().unwrap().code(), Some(24), "{ours}");
        }
    });
}

#[test]
fn gdb_shows_a_backtrace_with_lines() {
    let source = "#include <stdlib.h>\n\
        __attribute__((noinline)) int inner(volatile int *p) {\n  return *p + 1;\n}\n\
        static inline int inlined(int n) {\n  volatile char pad[n];\n  pad[0] = 1;\n  return inner((int *)(long)(n - 1)) * pad[0];\n}\n\
        __attribute__((noinline)) int outer(int n) {\n  if (n > 5) return 0;\n  return inlined(n) + rand();\n}\n\
        int main(int argc, char **argv) {\n  return outer(argc) + 1;\n}\n";
    with_folder("gdb", |folder| {
        written(folder, "crash.c", source);
        for tier in TIERS {
            run(rhomb().args(["cc", NATIVE, tier, "-g", "crash.c"]).current_dir(folder));
            let session = run(Command::new("gdb")
                .args(["-nx", "-batch", "-ex", "run", "-ex", "backtrace", "./a.out"])
                .env("DEBUGINFOD_URLS", "")
                .current_dir(folder));
            let frames: Vec<&str> = session.lines().filter(|line| line.starts_with('#')).collect();
            let expected = [
                "inner () at crash.c:3",
                "inlined () at crash.c:8",
                "outer () at crash.c:12",
                "main () at crash.c:15",
            ];
            assert!(
                frames.len() == 4 && frames.iter().zip(expected).all(|(frame, end)| frame.ends_with(end)),
                "{tier}:\n{session}"
            );
        }
    });
}

#[test]
fn what_cannot_be_compiled_is_named_and_damages_nothing() {
    let function = |body: &str| format!("define i32 @troubled(i32 %x) {{\n{body}\n  ret i32 %x\n}}\n");
    let cases = [
        (
            function("  call void asm sideeffect \"nop\", \"\"()"),
            "in `troubled`, at line 2 of the IR: the native back end does not support inline assembly",
        ),
        (function("  call void @llvm.x86.sse.ldmxcsr(ptr null)"), "the intrinsic `llvm.x86.sse.ldmxcsr`"),
        (
            function("  %w = zext i32 %x to i256\n  %q = udiv i256 %w, %w\n  store i256 %q, ptr null"),
            "`udiv` of type `i256`",
        ),
        (function("  store i32 %x, ptr addrspace(256) null"), "`ptr addrspace(256)`"),
        (function("  call win64cc void null()"), "a convention other than C's"),
        (
            function("  %a = add i32 %b, 1\n  %b = add i32 %x, 1"),
            "in.ll:2:3: an operand's definition does not dominate this use",
        ),
        (function("  %a = fadd i32 %x, %x"), "in.ll:2:3: this operation needs floating-point operands"),
        (function("  frobnicate"), "in.ll:2:3: expected an instruction"),
        (
            "target triple = \"aarch64-unknown-linux-gnu\"".to_owned(),
            "the target `aarch64-unknown-linux-gnu`",
        ),
        ("module asm \"nop\"".to_owned(), "module-level assembly"),
    ];
    with_folder("errors", |folder| {
        for (ir, message) in cases {
            let object = written(folder, "out.o", "old");
            let output = rhomb()
                .arg("compile")
                .arg(written(folder, "in.ll", &ir))
                .arg("-o")
                .arg(&object)
                .output()
                .unwrap();
            assert!(
                output.status.code() == Some(1) && text(&output.stderr).contains(message),
                "{ir}\n{}",
                text(&output.stderr)
            );
            assert_eq!(std::fs::read_to_string(object).unwrap(), "old");
        }
        let unresolved = written(
            folder,
            "in.ll",
            "declare i32 @nowhere()\ndefine i32 @main() {\n  %r = call i32 @nowhere()\n  ret i32 %r\n}\n",
        );
        for command in ["run", "compare"] {
            assert!(
                text(&rhomb().arg(command).arg(&unresolved).output().unwrap().stderr)
                    .contains("`nowhere` is defined neither")
            );
        }
    });
}

#[test]
fn a_file_with_assembly_goes_to_llvm_with_a_note() {
    with_folder("fallback", |folder| {
        written(
            folder,
            "assembly.c",
            "int answer(void) { int x; __asm__(\"mov $42, %0\" : \"=r\"(x)); return x; }\n",
        );
        written(folder, "main.c", "int answer(void);\nint main(void) { return answer(); }\n");
        let built =
            rhomb().args(["cc", NATIVE, "-O2", "assembly.c", "main.c"]).current_dir(folder).output().unwrap();
        let notes = text(&built.stderr);
        assert!(
            notes.lines().count() == 1 && notes.contains("assembly.c goes to LLVM's back end: in `answer`"),
            "{notes}"
        );
        assert_eq!(Command::new(folder.join("a.out")).status().unwrap().code(), Some(42));
    });
}

#[test]
fn a_running_program_gets_its_arguments_and_no_writable_code() {
    let source = "#include <stdio.h>\nint main(int argc, char **argv) {\n  FILE *maps = fopen(\"/proc/self/maps\", \"r\");\n\
        for (int c; (c = getc(maps)) != EOF;) putchar(c);\n  printf(\"%s %s\", argv[1], argv[2]);\n  return argc;\n}\n";
    with_folder("maps", |folder| {
        run(clang().args(["-S", "-emit-llvm"]).arg(written(folder, "maps.c", source)).current_dir(folder));
        let output = rhomb().args(["run", "maps.ll", "--plain", "-x"]).current_dir(folder).output().unwrap();
        let maps = text(&output.stdout);
        assert!(
            maps.contains(" r-xp ") && !maps.contains("wxp ") && maps.ends_with("--plain -x"),
            "{maps}{}",
            text(&output.stderr)
        );
        assert_eq!(output.status.code(), Some(3));
    });
}

#[test]
fn the_first_command_of_the_readme_needs_no_clang() {
    if !is_x86_feature_detected!("avx2") {
        return println!("skipped: the example needs AVX2");
    }
    let report =
        run(rhomb().env_remove("RHOMB_CLANG").env("PATH", "").arg("compare").arg(path("examples/matmul.ll")));
    assert!(
        report.starts_with("output       equal")
            && report.contains("native -O2, on both sides\ntransformed  2 "),
        "{report}"
    );
}
