//! Times one class of operations, as `bench/sets/isl_timing.c` does for isl. `bench/sets/run` runs both.
//!
//! `timing CLASS ROUNDS FILE...` prints for each file the least time in seconds for the operation alone,
//! and the least with reading and printing, after the result and an `@`. For a class of set operations, a file has
//! one operand a line.

use std::hint::black_box;
use std::time::Instant;

use itertools::Itertools;
use rhomb_schedule::{Accesses, Code, Constraints, Schedule, SchedulerOptions};
use rhomb_sets::{Budget, Set};

/// The two times, and the printed result.
fn measure<I, O>(
    read: impl Fn() -> I,
    work: impl Fn(&I) -> O,
    print: impl Fn(&O) -> String,
) -> (f64, f64, String) {
    let start = Instant::now();
    let input = read();
    let middle = Instant::now();
    let output = black_box(work(&input));
    let alone = middle.elapsed().as_secs_f64();
    let text = print(&output);
    (alone, start.elapsed().as_secs_f64(), text)
}

fn sets<O>(text: &str, arity: usize, work: impl Fn(&[Set]) -> O) -> (f64, f64, String) {
    let read = || text.lines().map(|line| line.parse::<Set>().unwrap()).collect_vec();
    measure(
        read,
        |sets| sets.chunks(arity).for_each(|operands| drop(black_box(work(operands)))),
        |()| String::new(),
    )
}

fn run(class: &str, text: &str) -> (f64, f64, String) {
    let budget = &Budget::unlimited();
    match class {
        "complement" => sets(text, 1, |sets| sets[0].complement(budget)),
        "empty" => sets(text, 1, |sets| sets[0].is_empty(budget)),
        "coalesce" => sets(text, 1, |sets| sets[0].coalesce(budget)),
        "lexmin" => sets(text, 1, |sets| sets[0].lexmin(budget)),
        "project" => sets(text, 1, |sets| sets[0].eliminate(0..sets[0].space().n_dims() / 2, budget)),
        "equal" => sets(text, 2, |sets| sets[0].is_equal(&sets[1], budget)),
        "union" => sets(text, 2, |sets| sets[0].union(&sets[1])),
        "intersect" => sets(text, 2, |sets| sets[0].intersect(&sets[1], budget)),
        "subtract" => sets(text, 2, |sets| sets[0].subtract(&sets[1], budget)),
        "gist" => sets(text, 2, |sets| sets[0].gist(&sets[1], budget)),
        "eliminate" => {
            // Reading eliminates the existentials, so it cannot be left out.
            let (_, whole, text) = sets(text, 1, |_| ());
            (whole, whole, text)
        }
        "count" => {
            measure(|| text.parse::<Set>().unwrap(), |set| set.count(budget).unwrap(), ToString::to_string)
        }
        "flow" => measure(
            || text.parse::<Accesses>().unwrap(),
            |accesses| accesses.flow(budget).unwrap(),
            ToString::to_string,
        ),
        "schedule" => {
            let work = |constraints: &Constraints| {
                constraints.schedule(&SchedulerOptions::default(), budget).unwrap()
            };
            measure(|| text.parse().unwrap(), work, ToString::to_string)
        }
        "tree" => {
            let read = || (text.parse::<Schedule>().unwrap(), "{ : }".parse().unwrap());
            measure(
                read,
                |(schedule, context)| schedule.generate(context, budget).unwrap(),
                ToString::to_string,
            )
        }
        "map" => {
            let read = || rhomb_schedule::read_map_problem(text).unwrap();
            measure(
                read,
                |(schedule, context, options)| Code::of_map(schedule, context, options, budget).unwrap(),
                ToString::to_string,
            )
        }
        _ => panic!("`{class}` is no class of operations"),
    }
}

fn main() {
    let args = std::env::args().collect_vec();
    let rounds: usize = args[2].parse().unwrap();
    for text in args[3..].iter().map(|path| std::fs::read_to_string(path).unwrap()) {
        let runs = (0..rounds.max(1)).map(|_| run(&args[1], &text));
        let (alone, whole, result) = runs.reduce(|a, b| (a.0.min(b.0), a.1.min(b.1), b.2)).unwrap();
        println!("{result}\n@ {alone:e} {whole:e}");
    }
}
