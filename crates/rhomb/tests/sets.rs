//! `rhomb sets`, as users run it.

mod common;

use std::fmt::Write as _;
use std::io::Write;
use std::process::{Command, Stdio};

use common::{clang, files, path, rhomb, run, text};
use itertools::Itertools;
use rhomb_schedule::read_map_problem;
use rhomb_sets::{Budget, Constraint, Int, MatrixReader, Params, Polyhedron, Set, Spaced, Var};

/// Standard output, or standard error if the tool fails.
fn tool(args: &[&str], input: &str) -> Result<String, String> {
    let mut child = rhomb()
        .arg("sets")
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// The name and text of the corpus files with this extension.
fn corpus(extension: &str) -> Vec<(String, String)> {
    let folder = path("../shared/corpus/isl");
    if !folder.exists() {
        eprintln!("skipped: there is no ../shared/corpus");
        return Vec::new();
    }
    files(&folder, extension)
        .iter()
        .map(|file| (file.file_name().unwrap().display().to_string(), std::fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
fn the_calculator_prints_one_result_a_line() {
    let names = "S := [n] -> { [i] : 0 <= i < n }; T := { [i] : i >= 5 }; M := { [i] -> A[2i] }; R := { [i] -> [i + 1] };\n";
    let cases = [
        ("card S", "[n] -> { n : n >= 1 }"),
        ("lexmax S", "[n] -> { [n - 1] : n >= 1 }"),
        ("lexmax T", "unbounded"),
        ("coalesce ((S - T) + (S * T))", "[n] -> { [i0] : 0 <= i0 < n }"),
        ("M(T)", "{ A[i0] : i0 >= 10 and (i0) mod 2 = 0 }"),
        ("R^2 . M", "{ [i0] -> A[2i0 + 4] }"),
        ("R^-1", "{ [i0] -> [i0 - 1] }"),
        ("R^+", "({ [i0] -> [o0] : o0 > i0 }, True)"),
        ("S * T <= S", "True"),
        ("T - T", "{  }"),
        ("(card S) @ [n] -> { : n = 7 }", "[n] -> { 7 : n = 7 }"),
        ("(last M before (R^-1 . M) under { [i] -> [i] })[0]", "{ [i0] -> [i0 + 1] }"),
        ("scan (T * { [i] : i < 6 })", "{ [5] }"),
        ("codegen { S[i] -> [-i] : 0 <= i < 3 }", "for (int c0 = -2; c0 <= 0; c0 += 1)\n  S(-c0);"),
    ];
    let script = names.to_owned() + &cases.iter().map(|(query, _)| format!("{query}; # comment\n")).join("");
    let expected = cases.iter().map(|(_, answer)| format!("{answer}\n")).join("");
    assert_eq!(tool(&["calc"], &script), Ok(expected.clone()));
    assert_eq!(tool(&["calc"], &format!("\u{feff}{}", script.replace('\n', "\r\n"))), Ok(expected));
}

#[test]
fn bad_input_is_pointed_at() {
    let error = |name, input: &str| tool(&[name], input).unwrap_err();
    assert_eq!(
        error("calc", "S := { [i] };\ncard { [i] : j > 0 };"),
        "rhomb: error: <stdin>:2:14: `j` is not declared\n  card { [i] : j > 0 };\n               ^\n"
    );
    assert!(
        error("calc", "{ A[i] } + { B[] -> C[] };")
            .contains("a set in { A[i0] } and a map in { B[] -> C[] }")
    );
    assert!(error("calc", &"(".repeat(100_000)).contains("nests more than 100 deep"));
    assert!(
        error("calc", &format!("{{ [{}] }};", ["*"; 1001].join(", "))).contains("more than 1000 variables")
    );
    assert!(
        error("codegen", &format!("domain: {{ }}\nchild: {}", "{ child: ".repeat(100_000)))
            .contains("nests more than 500 deep")
    );
    assert!(error("pip", "0 2\n-1\n1 3\n1 1 x\n").contains("<stdin>:4:5: expected a constant"));
    let hard = "card [n] -> { [i, j, k] : i, j, k >= 0 and 11i + 23j + 37k <= n }; { [1] };";
    assert_eq!(tool(&["calc", "--budget=60"], hard).unwrap(), "over budget\n{ [1] }\n");
}

#[test]
fn flags_and_the_options_line_steer_the_scheduler() {
    let input = "domain: { A[i] : 0 <= i < 9; B[i] : 0 <= i < 9 }\nproximity: { A[i] -> B[i] }\n";
    let n_bands = |flags: &[&str], input: &str| {
        tool(&[&["schedule"], flags].concat(), input).unwrap().matches("schedule:").count()
    };
    let serial = format!("# OPTIONS: --schedule-serialize-sccs\n{input}");
    assert_eq!([n_bands(&[], input), n_bands(&["--schedule-serialize-sccs"], input)], [1, 2]);
    assert_eq!([n_bands(&[], &serial), n_bands(&["--no-schedule-serialize-sccs"], &serial)], [2, 1]);
}

#[test]
fn every_corpus_input_is_read_as_saved_on_windows_too() {
    for (name, extension) in [("flow", "ai"), ("schedule", "sc"), ("bound", "pwqp"), ("pip", "pip")] {
        for (file, input) in corpus(extension) {
            let plain = tool(&[name], &input).unwrap_or_else(|error| panic!("{file}: {error}"));
            assert_eq!(
                tool(&[name], &format!("\u{feff}{}", input.replace('\n', "\r\n"))),
                Ok(plain),
                "{file}"
            );
        }
    }
}

/// Each answer is in the problem, nothing in it is less, and there is one wherever the problem has a point.
#[test]
fn parametric_programs_have_their_least_points() {
    let budget = &Budget::default();
    for (file, input) in corpus("pip") {
        let output = tool(&["pip"], &input).unwrap();
        let (optimum, none) = output
            .split_once("no solution:")
            .map(|(a, b)| (a.parse::<Set>().unwrap(), b.parse::<Set>().unwrap()))
            .unwrap();
        let mut reader = MatrixReader::new(&input);
        reader.set(&Params::default(), budget).unwrap();
        reader.skip_word();
        let mut problem = reader.set(optimum.params(), budget).unwrap();
        if !input.contains("Urs_unknowns") {
            let signs: Polyhedron = problem
                .space()
                .dims(0..problem.space().n_dims())
                .into_iter()
                .map(|var| Constraint::le(0, var))
                .collect();
            problem = problem.with_region(problem.region().restrict(&signs));
        }
        assert_eq!(optimum.is_subset(&problem, budget), Ok(true), "{file}");
        assert_eq!(problem.lex_lt(&optimum, budget).unwrap().is_empty(budget), Ok(true), "{file}");
        assert_eq!(problem.intersect_params(&none, budget).unwrap().is_empty(budget), Ok(true), "{file}");
    }
}

#[test]
fn guards_favour_outer_variables() {
    for (file, input) in corpus("in") {
        let tests = || {
            tool(&["codegen"], &input)
                .unwrap()
                .lines()
                .filter(|line| line.contains("if ("))
                .map(str::to_owned)
                .collect_vec()
        };
        match &*file {
            "unroll6.in" => assert!(tests()[0].contains("g >= 0"), "{:?}", tests()),
            "hoist2.in" => assert!(
                tests().concat().matches(['<', '>']).count() + tests().concat().matches("==").count() <= 4
            ),
            _ => {}
        }
    }
}

/// The printed C of each schedule map with few instances is compiled, and must call them in the order of their times.
#[test]
fn printed_loops_compile_and_run() {
    let (budget, folder) = (&Budget::default(), tempfile::tempdir().unwrap());
    let own = (
        "own".to_owned(),
        "[n] -> { A[i] -> [2i] : -n <= i < n; B[i] -> [3i + 1] : -9 < 2i < n } [n] -> { : } { }".to_owned(),
    );
    let mut program = "#include <stdio.h>\n#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) ((a) > (b) ? (a) : (b))\n".to_owned()
        + "static long floord(long a, long d) { return a / d - (a % d < 0); }\nint main(void) {\n";
    let mut expected = Vec::new();
    for (file, input) in corpus("in").into_iter().chain([own]) {
        let (schedule, context, _) = read_map_problem(&input).unwrap();
        let schedule = schedule.intersect_params(&context.parameter_values(budget).unwrap(), budget).unwrap();
        let mut values = schedule.parameter_values(budget).unwrap();
        for param in (0..values.params().len()).map(Var::new) {
            let fixed = values.with_region(values.region().restrict(&Constraint::equal(param, 5).into()));
            values = if fixed.is_empty(budget).unwrap() { values } else { fixed };
        }
        let Some(params) = values.sample(budget).unwrap() else { continue };
        let mut calls = Vec::<(Vec<Int>, String)>::new();
        let is_small = schedule.with_params(values.params()).members().iter().all(|map| {
            let points =
                map.intersect(&map.singleton(&params), budget).unwrap().points(&Budget::new(300_000));
            for (instance, time) in
                points.iter().flatten().map(|point| point[params.len()..].split_at(map.tuples().0.len))
            {
                calls.push((
                    time.to_vec(),
                    format!(
                        "{}{}",
                        map.tuples().0.name,
                        instance.iter().map(|value| format!(" {value}")).join("")
                    ),
                ));
            }
            points.is_ok()
        });
        if !is_small {
            continue;
        }
        let declarations = values
            .params()
            .iter()
            .zip(&params)
            .map(|(name, value)| format!("long {name} = {value};"))
            .join(" ");
        writeln!(program, "{{ {declarations} puts(\"{file}\");").unwrap();
        for name in schedule.members().iter().map(|map| &map.tuples().0.name).dedup() {
            let print = "for (unsigned k_ = 1; k_ < sizeof v_ / sizeof *v_; k_++) printf(\" %ld\", v_[k_]); puts(\"\");";
            writeln!(program, "#undef {name}\n#define {name}(...) do {{ long v_[] = {{0, __VA_ARGS__}}; printf(\"{name}\"); {print} }} while (0)").unwrap();
        }
        writeln!(program, "{}}}", tool(&["codegen"], &input).unwrap()).unwrap();
        expected.push((file, calls.into_iter().sorted().collect_vec()));
    }
    let (source, binary) = (folder.path().join("loops.c"), folder.path().join("loops"));
    std::fs::write(&source, program + "}\n").unwrap();
    run(clang().arg("-w").arg(&source).arg("-o").arg(&binary));
    let output = run(&mut Command::new(binary));
    let mut lines = output.lines();
    for (file, calls) in &expected {
        assert_eq!(lines.next(), Some(&**file));
        for tied in calls.chunk_by(|a, b| a.0 == b.0) {
            assert_eq!(
                lines.by_ref().take(tied.len()).sorted().collect_vec(),
                tied.iter().map(|call| &call.1).collect_vec(),
                "{file}"
            );
        }
    }
    assert_eq!(lines.next(), None);
    assert!(expected.iter().any(|(_, calls)| calls.len() > 10));
}
