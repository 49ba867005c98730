//! Every operation against point enumeration, and against isl.

mod common;

use std::collections::BTreeSet;
use std::process::Command;

use common::{Formula, RADIUS, seeds};
use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rhomb_sets::{
    Aff, Budget, Constraint, Extremum, Int, Map, Optimum, Polyhedron, PwPolynomial, Rational, Region,
    UnionMap, Var,
};

fn relation(formula: &Formula) -> String {
    format!("[n] -> {{ [x] -> [y] : {} }}", formula.text())
}

fn cases(count: u64) -> impl Iterator<Item = (u64, Formula, Formula)> {
    seeds(count).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        (seed, Formula::random(&mut rng, seed % 4 == 3), Formula::random(&mut rng, seed % 4 == 3))
    })
}

/// The operations under test, by their names in isl.
fn results(a: &Map, b: &Map) -> Vec<(&'static str, Map)> {
    let budget = &Budget::default();
    let results = [
        ("copy", Ok(a.clone())),
        ("copy", a.simplify(budget)),
        ("copy", a.disjoint(budget)),
        ("union", a | b),
        ("intersect", a & b),
        ("subtract", a - b),
        ("intersect", (!b).and_then(|outside| a - &outside)),
        ("reverse", Ok(a.reverse())),
        ("union", a.union(b).unwrap().coalesce(budget)),
        ("intersect", a.gist(b, budget).unwrap().intersect(b, budget)),
        ("lexmin", a.lexmin(budget)),
        ("lexmax", a.lexmax(budget)),
        ("apply_range", a.then(b, budget)),
    ];
    results
        .into_iter()
        .map(|(name, result)| (name, result.unwrap_or_else(|error| panic!("{name} of {a} and {b}: {error}"))))
        .collect()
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
    for (seed, a, b) in cases(120) {
        for (name, result) in results(&relation(&a).parse().unwrap(), &relation(&b).parse().unwrap()) {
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

/// The corners of the notation, which isl must read as we do.
const NOTATION: [&str; 9] = [
    "{ [i] -> [2i mod 3, -i mod 3, 1 - i // 3, 2^3 i] }",
    "{ [i] -> [i > 0 ? 1 : 2, ((i) : i > 0; (2) : i <= 0), max(i, 2 - i), floord(i, 3), ceild(i, 3)] }",
    "[n = 0:9] -> { [i = 0:n] -> [:3, i:, *, :] }",
    "{ [i, j] -> [a, b] : i, j << a, b or i, j >>= a + 5, b }",
    "{ [i, j] -> [a, b] : i, j != a, b }",
    "{ [i] -> [j] : i > 0 implies j > 0 and j < 5 or j = 9 }",
    "{ [i] -> [i'] : not i > 0 AND i' = [i/2] /\\ TRUE || exists a = i // 2 : a = i' + 1 }",
    "{ A[[i] -> B[j]] -> [[j, [i/2]] -> []] : min(i, j) >= ceil(i/4) - 3; C[] -> D[] }",
    "{ [i] -> [j] : exists (a, b : 1000003a <= i <= 1000033b + j and 17b <= 13a + j and 0 <= a <= 1) }",
];

/// Questions about unions over named and nested spaces.
fn union_questions(seed: u64) -> Vec<String> {
    let (mut rng, budget) = (Rng::with_seed(seed), &Budget::default());
    let spaces = [
        "A[x] -> A[y]",
        "A[x] -> B[y]",
        "B[x] -> A[y]",
        "[A[x] -> B[n]] -> [B[y] -> A[x + 1]]",
        "A[x] -> [A[y] -> C[]]",
    ];
    let mut union = || {
        let chosen = spaces.iter().filter(|_| rng.bool()).collect_vec();
        chosen
            .iter()
            .map(|space| format!("{space} : 0 <= x < n and {}x <= y + {} <= 9", rng.i8(-2..3), rng.i8(-3..4)))
            .join("; ")
    };
    let texts = [format!("[n] -> {{ {} }}", union()), format!("[m, n] -> {{ {} }}", union())];
    let [a, b] = texts.each_ref().map(|text| text.parse::<UnionMap>().unwrap());
    let (domain, range) = (b.domain(budget).unwrap(), b.range(budget).unwrap());
    let results = [
        ("union", &a | &b),
        ("intersect", &a & &b),
        ("subtract", &a - &b),
        ("curry", Ok(a.curry())),
        ("uncurry", Ok(a.uncurry())),
        ("zip", Ok(a.zip())),
        ("domain_map", Ok(a.domain_map())),
        ("range_map", Ok(a.range_map())),
        ("deltas_map", Ok(a.deltas_map())),
        ("range_factor_domain", a.range_factor_domain(budget)),
        ("range_factor_range", a.range_factor_range(budget)),
        ("domain_factor_domain", a.domain_factor_domain(budget)),
        ("domain_factor_range", a.domain_factor_range(budget)),
        ("apply_range", a.then(&b, budget)),
        ("apply_domain", a.apply_domain(&b, budget)),
        ("product", a.product(&b, budget)),
        ("range_product", a.range_product(&b, budget)),
        ("flat_range_product", a.flat_range_product(&b, budget)),
        ("domain_product", a.domain_product(&b, budget)),
        ("intersect_domain", a.intersect_domain(&range, budget)),
        ("intersect_range", a.intersect_range(&domain, budget)),
        ("subtract_domain", a.subtract_domain(&range, budget)),
        ("subtract_range", a.subtract_range(&domain, budget)),
    ];
    let plain = ["{ A[i] -> [i, 0] : 0 <= i < 5 }", "{ B[i] -> [3 - i, i]; C[] -> [1, 1] }"]
        .map(|text| text.parse::<UnionMap>().unwrap());
    let orders = [
        ("lex_lt_union_map", plain[0].lex_lt(&plain[1], budget)),
        ("lex_le_union_map", plain[0].lex_le(&plain[1], budget)),
    ];
    let orders =
        orders.map(|(name, result)| format!("{name}\n{}\n{}\n{}\n", plain[0], plain[1], result.unwrap()));
    results
        .map(|(name, result)| format!("{name}\n{}\n{}\n{}\n", texts[0], texts[1], result.unwrap()))
        .into_iter()
        .chain(orders)
        .collect()
}

#[test]
fn operations_agree_with_isl() {
    let folder = tempfile::tempdir().unwrap();
    let (oracle, questions) = (folder.path().join("oracle"), folder.path().join("questions"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isl_oracle.c");
    let built = Command::new("cc").args([source, "-lisl", "-o"]).arg(&oracle).status().unwrap();
    assert!(built.success(), "the oracle needs isl's headers; scripts/test installs them");
    let mut lines = Vec::new();
    for (_, a, b) in cases(40) {
        let (a, b) = (relation(&a), relation(&b));
        let results = results(&a.parse().unwrap(), &b.parse().unwrap());
        lines.extend(results.iter().map(|(name, result)| format!("{name}\n{a}\n{b}\n{result}\n")));
    }
    lines.extend(seeds(12).flat_map(union_questions));
    lines
        .extend(NOTATION.map(|text| format!("copy\n{text}\n{{ }}\n{}\n", text.parse::<UnionMap>().unwrap())));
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

fn box_points() -> impl Iterator<Item = [i64; 3]> + Clone {
    iproduct!(-RADIUS..=RADIUS, -RADIUS..=RADIUS, -RADIUS..=RADIUS).map(|(n, x, y)| [n, x, y])
}

#[test]
fn results_print_alike_whatever_the_order_of_the_text() {
    for (seed, a, b) in cases(60) {
        let budget = &Budget::default();
        let read = |formula: &Formula| relation(formula).parse::<Map>().unwrap();
        let mut rng = Rng::with_seed(seed);
        let print =
            |a: &Map, b: &Map| results(a, b).iter().map(|(_, result)| result.to_string()).collect_vec();
        assert_eq!(
            print(&read(&a), &read(&b)),
            print(&read(&a.disguised(&mut rng)), &read(&b.disguised(&mut rng))),
            "seed {seed}"
        );
        let (a, b) = (read(&a), read(&b));
        assert_eq!((&a * &b).unwrap().to_string(), (&b * &a).unwrap().to_string(), "seed {seed}");
        assert_eq!((&a + &b).unwrap().coalesce(budget), (&b + &a).unwrap().coalesce(budget), "seed {seed}");
    }
}

#[test]
fn points_optima_and_hulls_agree_with_enumeration() {
    let mut n_points = 0;
    for (seed, a, _) in cases(200) {
        let budget = &Budget::default();
        let map: Map = relation(&a).parse().unwrap();
        let points = box_points()
            .filter(|&point| a.holds(point))
            .map(|point| point.map(Int::from).to_vec())
            .collect_vec();
        n_points += points.len();
        assert_eq!(map.points(budget).unwrap(), points, "seed {seed}");
        assert!(
            map.sample(budget).unwrap().map_or(points.is_empty(), |sample| points.contains(&sample)),
            "seed {seed}"
        );
        let goal = Aff::from(Var(0)) * 7 - Aff::from(Var(1)) * 3 + (Aff::from(Var(2)) * 5).floor_div(3);
        let most = points.iter().map(|point| goal.evaluate(&|var| point[var.index()].clone())).max();
        assert_eq!(
            map.maximum(&goal, budget),
            Ok(most.map_or(Optimum::Empty, Optimum::Value)),
            "seed {seed}"
        );
        for hull in [Map::affine_hull, Map::simple_hull, Map::envelope, Map::convex_hull, Map::box_hull] {
            let hull = hull(&map, budget).unwrap();
            assert!(
                hull.region().parts().len() <= 1 && points.iter().all(|point| hull.contains(point)),
                "seed {seed}: {hull}"
            );
        }
        // The hulls of single points have no rational slack, so they can be compared exactly.
        let few = points
            .iter()
            .step_by(points.len() / 4 + 1)
            .map(|point| map.singleton(point))
            .reduce(|a, b| (&a | &b).unwrap());
        if let Some(few) = few {
            let hull = few.convex_hull(budget).unwrap();
            assert_eq!(
                hull.maximum(&Var(1).into(), budget),
                few.maximum(&Var(1).into(), budget),
                "seed {seed}"
            );
            assert_eq!(hull.is_subset(&few.affine_hull(budget).unwrap(), budget), Ok(true), "seed {seed}");
        }
    }
    assert!(n_points > 10_000, "{n_points} points");
}

#[test]

fn counts_sums_and_bounds_agree_with_enumeration() {
    for (seed, a, _) in cases(100) {
        let budget = &Budget::default();
        let weights: PwPolynomial =
            format!("[n] -> {{ [x, y] -> x^2 * y - n * floor(y/2) + 1/3 : {} }}", a.text()).parse().unwrap();
        let weight = |[n, x, y]: [i64; 3]| Rational::new(3 * (x * x * y - n * y.div_euclid(2)) + 1, 3);
        let (count, images) = (
            weights.domain().count(budget).unwrap(),
            relation(&a).parse::<Map>().unwrap().count(budget).unwrap(),
        );
        assert!(count.to_string().parse::<PwPolynomial>().is_ok(), "seed {seed}: {count}");
        let heavy = (seed % 4 != 3)
            .then(|| (weights.sum(budget).unwrap(), weights.bound(Extremum::Max, budget).unwrap()));
        for n in -RADIUS - 1..=RADIUS + 1 {
            let points = box_points().filter(|&point| point[0] == n && a.holds(point)).collect_vec();
            assert_eq!(
                count.evaluate(&[n.into()]),
                Some((points.len() as i64).into()),
                "seed {seed} at {n}: {count}"
            );
            let n_images = points.iter().filter(|point| point[1] == 1).count() as i64;
            assert_eq!(
                images.evaluate(&[n.into(), 1.into()]),
                Some(n_images.into()),
                "seed {seed} at {n}: {images}"
            );
            let Some((sum, (bound, is_tight))) = &heavy else { continue };
            let total = points.iter().fold(Rational::ZERO, |total, &point| &total + &weight(point));
            assert_eq!(sum.evaluate(&[n.into()]), Some(total), "seed {seed} at {n}: {sum}");
            let (most, claimed) = (points.into_iter().map(weight).max(), bound.evaluate(&[n.into()]));
            assert!(
                if *is_tight { claimed == most } else { claimed >= most },
                "seed {seed} at {n}: {bound} for {most:?}"
            );
        }
    }
}

#[test]
fn closures_contain_all_paths_and_exact_ones_no_more() {
    let mut n_exact = 0;
    for (seed, a, _) in cases(80).filter(|(seed, ..)| seed % 4 != 3) {
        let budget = &Budget::default();
        let (closure, is_exact) = relation(&a).parse::<Map>().unwrap().transitive_closure(budget).unwrap();
        let mut paths: BTreeSet<_> = box_points().filter(|&point| a.holds(point)).collect();
        for (via, [n, x, y]) in iproduct!(-RADIUS..=RADIUS, box_points()) {
            if paths.contains(&[n, x, via]) && paths.contains(&[n, via, y]) {
                paths.insert([n, x, y]);
            }
        }
        for point in box_points() {
            let (claimed, is_path) = (closure.contains(&point.map(Int::from)), paths.contains(&point));
            assert!(claimed == is_path || (claimed && !is_exact), "seed {seed} at {point:?}: {closure}");
        }
        n_exact += usize::from(is_exact);
    }
    assert!(n_exact > 40, "{n_exact} closures were exact");
}

/// Skewed slabs with large coefficients, which plain branching cannot decide.
#[test]
fn thin_polyhedra_are_decided_exactly() {
    let mut n_empty = 0;
    for seed in seeds(150) {
        let budget = &Budget::default();
        let mut rng = Rng::with_seed(seed);
        let rows =
            [(); 3].map(|()| ([(); 3].map(|()| rng.i64(-40..=40)), rng.i64(-60..=60), rng.i64(0..=45)));
        let is_inside = |point: [i64; 3]| {
            rows.iter().all(|(row, low, width)| {
                (*low..=low + width).contains(&(0..3).map(|k| row[k] * point[k]).sum())
            })
        };
        // A unimodular image of the box, with one more variable along which it is unbounded.
        let mut vars = [0, 1, 2, 3].map(|k| Aff::from(Var(k)));
        for _ in 0..8 {
            let (target, offset) = (rng.usize(..4), rng.usize(1..4));
            vars[target] = &vars[target] + &vars[(target + offset) % 4] * rng.i64(-300..=300);
        }
        let slabs = rows.iter().map(|(row, low, width)| {
            ((0..3).fold(Aff::ZERO, |sum, k| sum + &vars[k] * row[k]), *low, low + width)
        });
        let limits = slabs.chain(vars[..3].iter().map(|var| (var.clone(), -RADIUS, RADIUS)));
        let part: Polyhedron = limits
            .flat_map(|(aff, low, high)| [Constraint::le(low, &aff), Constraint::le(aff, high)])
            .collect();
        let part = part.with([Constraint::le(5, &vars[3])]);
        let sample = Region::from(part.clone()).sample(4, budget).unwrap();
        assert_eq!(sample.is_some(), box_points().any(is_inside), "seed {seed}");
        assert!(
            sample.as_ref().is_none_or(|point| part.contains(&|var| point[var.index()].clone())),
            "seed {seed}"
        );
        n_empty += usize::from(sample.is_none());
    }
    assert!(n_empty > 20, "{n_empty} were empty");
}
