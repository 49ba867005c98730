//! Every operation against point enumeration, and against isl.

mod common;

use std::process::Command;

use common::{Formula, RADIUS};
use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rhomb_sets::{Aff, Budget, Constraint, Int, Map, Polyhedron, Region, Var};

fn relation(formula: &Formula) -> String {
    format!("[n] -> {{ [x] -> [y] : {} }}", formula.text())
}

fn cases(count: u64) -> impl Iterator<Item = (u64, Formula, Formula)> {
    (0..count).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        (seed, Formula::random(&mut rng, seed % 4 == 3), Formula::random(&mut rng, seed % 4 == 3))
    })
}

/// The operations under test, by their names in isl.
fn results(a: &Map, b: &Map, huge: bool) -> Vec<(&'static str, Map)> {
    let budget = &Budget::unlimited();
    let mut results = vec![
        ("copy", Ok(a.clone())),
        ("union", a.union(b)),
        ("intersect", a.intersect(b, budget)),
        ("subtract", a.subtract(b, budget)),
        ("reverse", Ok(a.reverse())),
        ("union", a.union(b).unwrap().coalesce(budget)),
        ("intersect", a.gist(b, budget).unwrap().intersect(b, budget)),
    ];
    // Hiding a variable whose coefficients are huge can take as many parts as they are large.
    if !huge {
        results.extend([
            ("lexmin", a.lexmin(budget)),
            ("lexmax", a.lexmax(budget)),
            ("apply_range", a.then(b, budget)),
        ]);
    }
    results.into_iter().map(|(name, result)| (name, result.unwrap())).collect()
}

fn expected(operation: &str, a: &Formula, b: &Formula, point @ [n, x, y]: [i64; 3]) -> bool {
    match operation {
        "copy" => a.holds(point),
        "union" => a.holds(point) || b.holds(point),
        "intersect" => a.holds(point) && b.holds(point),
        "subtract" => a.holds(point) && !b.holds(point),
        "reverse" => a.holds([n, y, x]),
        "lexmin" => a.holds(point) && !(-RADIUS..y).any(|less| a.holds([n, x, less])),
        "lexmax" => a.holds(point) && !(y + 1..=RADIUS).any(|more| a.holds([n, x, more])),
        "apply_range" => (-RADIUS..=RADIUS).any(|via| a.holds([n, x, via]) && b.holds([n, via, y])),
        _ => unreachable!("no such operation"),
    }
}

#[test]
fn operations_agree_with_enumeration() {
    let (mut inside, mut outside) = (0, 0);
    let side = || -RADIUS - 1..=RADIUS + 1;
    for (seed, a, b) in cases(160) {
        for (name, result) in
            results(&relation(&a).parse().unwrap(), &relation(&b).parse().unwrap(), seed % 4 == 3)
        {
            let mut any = false;
            for (n, x, y) in iproduct!(side(), side(), side()) {
                let contains = result.region().contains(&|var| Int::from([n, x, y][var.index()]));
                assert_eq!(
                    contains,
                    expected(name, &a, &b, [n, x, y]),
                    "seed {seed}: {name} at {n}, {x}, {y}: {result}"
                );
                any |= contains;
                *if contains { &mut inside } else { &mut outside } += 1;
            }
            assert_eq!(result.is_empty(&Budget::unlimited()), Ok(!any), "seed {seed}: {name}");
            assert_eq!(
                result.to_string().parse::<Map>().unwrap().is_equal(&result, &Budget::unlimited()),
                Ok(true),
                "seed {seed}: {name}"
            );
        }
    }
    assert!(inside > 50_000 && outside > 50_000, "{inside} points inside, {outside} outside");
}

#[test]
fn operations_agree_with_isl() {
    let folder = tempfile::tempdir().unwrap();
    let (oracle, questions) = (folder.path().join("oracle"), folder.path().join("questions"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isl_oracle.c");
    let built = Command::new("cc").args([source, "-lisl", "-o"]).arg(&oracle).status().unwrap();
    assert!(built.success(), "the oracle needs isl's headers; scripts/test installs them");
    let mut lines = Vec::new();
    for (seed, a, b) in cases(60) {
        let (a, b) = (relation(&a), relation(&b));
        let results = results(&a.parse().unwrap(), &b.parse().unwrap(), seed % 4 == 3);
        lines.extend(results.iter().map(|(name, result)| format!("{name}\n{a}\n{b}\n{result}\n")));
    }
    lines.push("copy\n{ [x] -> [x] }\n{ [x] -> [x] }\n{ [x] -> [x + 1] }\n".to_owned());
    std::fs::write(&questions, lines.concat()).unwrap();
    let output = Command::new(&oracle).stdin(std::fs::File::open(&questions).unwrap()).output().unwrap();
    let answers = String::from_utf8(output.stdout).unwrap();
    let disputed = answers
        .lines()
        .zip_eq(&lines)
        .filter(|(answer, _)| *answer != "equal")
        .map(|(_, question)| question)
        .collect_vec();
    assert_eq!(
        disputed,
        [lines.last().unwrap()],
        "isl should dispute only the answer that is wrong on purpose"
    );
}

#[test]
fn the_least_natural_point_is_the_first_one_enumerated() {
    let mut found = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let mut random =
            || (0..3).fold(Aff::from(rng.i64(-12..=8)), |sum, k| sum + Aff::from(Var(k)) * rng.i64(-5..=7));
        let limits = (0..3).map(|k| Constraint::le(Var(k), 6));
        let part: Polyhedron =
            limits.chain([random(), random(), random()].map(Constraint::non_negative)).collect();
        let mut points = iproduct!(0..=6, 0..=6, 0..=6)
            .map(|(a, b, c): (i64, i64, i64)| [a, b, c].map(Int::from).to_vec());
        let first = points.find(|point| part.contains(&|var| point[var.index()].clone()));
        found += usize::from(first.is_some());
        assert_eq!(part.least_natural_point(3, &Budget::unlimited()), Ok(first), "seed {seed}");
    }
    assert!((100..390).contains(&found), "{found} of 400 had a point");
}

#[test]
fn the_order_of_constraints_and_parts_leaves_no_trace() {
    for (seed, a, _) in cases(100) {
        let region = relation(&a).parse::<Map>().unwrap().region().clone();
        let mut rng = Rng::with_seed(seed);
        let mut parts = region.parts().to_vec();
        for part in &mut parts {
            let mut constraints =
                part.constraints().iter().flat_map(|c| [c.clone(), c.with_aff(c.aff() * 3)]).collect_vec();
            rng.shuffle(&mut constraints);
            *part = Polyhedron::new(constraints);
        }
        rng.shuffle(&mut parts);
        assert_eq!(Region::from_iter(parts), region, "seed {seed}");
    }
}
