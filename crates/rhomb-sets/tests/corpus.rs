//! The recorded operations of FPL, and isl's hulls and bounds, where the corpus is at hand.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rhomb_sets::{Budget, Constraint, Extremum, Int, MatrixReader, Params, Polyhedron, PwPolynomial, Set};

/// The name and text of each file with this extension in a folder of the corpus.
fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let Ok(entries) =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus").join(folder).read_dir()
    else {
        eprintln!("skipped: there is no ../shared/corpus");
        return Vec::new();
    };
    let paths = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|own| own == extension));
    let files =
        paths.sorted().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect_vec();
    assert!(!files.is_empty());
    files
}

#[test]
fn fpl_operations_have_the_recorded_answers() {
    let budget = &Budget::default();
    let set = |text: &str| text.parse::<Set>().unwrap_or_else(|error| panic!("{text}: {error}"));
    for (path, text) in files("fpl", "txt") {
        let (operation, lines) =
            (path.file_stem().unwrap().to_str().unwrap(), text.lines().skip(1).collect_vec());
        for case in lines.chunks(if operation == "equal" { 3 } else { 2 }).sorted().dedup() {
            let (a, b) = (set(case[0]), set(case[1]));
            let result = if operation == "complement" { a.complement(budget).unwrap() } else { a };
            assert_eq!(
                result.is_equal(&b, budget),
                Ok(case.get(2) != Some(&"0")),
                "{operation} of {}",
                case[0]
            );
            assert_eq!(set(&result.to_string()).is_equal(&result, budget), Ok(true), "{result}");
        }
    }
}

#[test]
fn hulls_have_the_recorded_answers() {
    let budget = &Budget::default();
    for (path, text) in files("isl", "polylib") {
        let mut reader = MatrixReader::new(&text);
        let mut next = || reader.set(&Params::default(), budget).unwrap();
        let is_affine = path.file_name().unwrap().to_str().unwrap().starts_with("affine");
        let hull = if is_affine {
            next().affine_hull(budget)
        } else {
            (&next() | &next()).unwrap().convex_hull(budget)
        }
        .unwrap();
        assert_eq!(hull.is_equal(&next(), budget), Ok(true), "{}: {hull}", path.display());
    }
}

#[test]
fn bounds_hold_at_all_small_parameter_values() {
    let budget = &Budget::unlimited();
    for (path, text) in files("isl", "pwqp") {
        let (function, mut n_points): (PwPolynomial, _) = (text.parse().unwrap(), 0);
        let (n_params, domain) = (function.space().params().len(), function.domain());
        let values = [-2, 0, 3, 6, 10].map(Int::from);
        let (bound, is_tight) = function.bound(Extremum::Max, budget).unwrap();
        for params in (0..n_params).map(|_| values.clone()).multi_cartesian_product() {
            let dims = domain.space().dims(0..domain.space().n_dims());
            let window: Polyhedron =
                dims.iter().flat_map(|&var| [Constraint::le(-30, var), Constraint::le(var, 30)]).collect();
            let slice =
                domain.singleton(&params).with_region(domain.singleton(&params).region().restrict(&window));
            let points = domain.intersect(&slice, budget).unwrap().points(budget).unwrap();
            let (most, claimed) =
                (points.iter().map(|point| function.evaluate(point).unwrap()).max(), bound.evaluate(&params));
            let is_infinite = claimed.is_none() && bound.piece_at(&params).is_some();
            let all = domain.intersect(&domain.singleton(&params), budget).unwrap().points(budget);
            assert_eq!(is_infinite, all.is_err(), "{}: {bound}", path.display());
            assert!(
                is_infinite || if is_tight { claimed == most } else { claimed >= most },
                "{} at {params:?}: {bound}",
                path.display()
            );
            n_points += points.len();
        }
        assert!(n_points > 0, "{}", path.display());
    }
}
