//! Worked examples: text in, text out.

use rhomb_sets::*;

fn set(text: &str) -> Set {
    text.parse().unwrap()
}

#[track_caller]
fn check_coalesce(input: &str, expected: &str) {
    let budget = &Budget::unlimited();
    let result = set(input).coalesce(budget).unwrap();
    assert_eq!(result.to_string(), expected);
    assert_eq!(result.is_equal(&set(input), budget), Ok(true));
}

#[test]
fn coalescing() {
    check_coalesce("{ [i] : 0 <= i < 4 or 4 <= i < 9 }", "{ [i0] : 0 <= i0 <= 8 }");
    check_coalesce("{ [i] : 0 <= i < 4 or 5 <= i < 9 }", "{ [i0] : 5 <= i0 <= 8; [i0] : 0 <= i0 <= 3 }");
    check_coalesce("[n] -> { S[0] : n > 0; S[i] : 0 < i < n }", "[n] -> { S[i0] : 0 <= i0 < n }");
    check_coalesce("{ [i, j] : 0 <= i <= j <= 5 and i <= 9 }", "{ [i0, i1] : i0 >= 0 and i0 <= i1 <= 5 }");
}

#[test]
fn integer_emptiness_is_exact() {
    let is_empty = |text| set(text).is_empty(&Budget::unlimited()).unwrap();
    assert!(is_empty("{ [x, y] : 27 <= 11x + 13y <= 45 and -10 <= 7x - 9y <= 4 }"));
    assert!(is_empty("{ [x, y, z] : 1 <= 3x - 3y + 6z <= 2 }"));
    assert!(is_empty("{ [x, y, z] : 27 <= 11x + 13y - 24z <= 45 and -10 <= 7x - 9y + 2z <= 4 }"));
    assert!(!is_empty("{ [x, y] : 1000003x - 1000033y = 1 }"));
    assert!(!is_empty("{ [x] : 18446744073709551616 < x < 18446744073709551618 }"));
}

#[test]
fn parameters_align_by_name() {
    let both = set("[n] -> { [i] : i < n }").intersect(&set("[m] -> { [i] : i >= m }"), &Budget::unlimited());
    assert_eq!(both.unwrap().to_string(), "[m, n] -> { [i0] : m <= i0 < n }");
}

#[test]
fn the_last_write_before_a_read() {
    let earlier: Map = "[n] -> { R[i] -> W[j] : 0 <= j < i < n and j mod 4 = 0 }".parse().unwrap();
    let expected: Map = "[n] -> { R[i] -> W[4 floor((i - 1)/4)] : 0 < i < n }".parse().unwrap();
    let budget = &Budget::unlimited();
    assert_eq!(earlier.lexmax(budget).unwrap().is_equal(&expected, budget), Ok(true));
}

#[test]
fn errors_name_their_cause() {
    let error = |text: &str| text.parse::<Set>().unwrap_err().to_string();
    assert_eq!(error("{ [i] : i < n }"), "1:13: `n` is not declared");
    assert_eq!(error("{ [i, j] : i * j > 0 }"), "1:18: a product of two variables is not affine");
    assert_eq!(error("{ [i] : i mod 0 = 0 }"), "1:15: expected a positive integer");
    assert!(error(&format!("{{ [i] : {}i > 0 }}", "(".repeat(100_000))).contains("nests more than 100 deep"));
    let mismatch = set("{ A[i] }").union(&set("{ B[i, j] }")).unwrap_err();
    assert_eq!(mismatch.to_string(), "the spaces A[i0] and B[i0, i1] do not match");
    let starved = set("{ [i, j] : 0 <= i < j < 9 }").complement(&Budget::new(0));
    assert_eq!(starved, Err(Error::OverBudget(OverBudget)));
}

#[test]
fn redundancy_is_removed_alike_for_stages_and_the_whole() {
    let budget = &Budget::default();
    let whole = set("[n] -> { [i, j] : 0 <= i <= j < n and j >= 0 and i < n and 2*floor(j/2) <= n }");
    let stages = ["i < n and j >= 0", "2*floor(j/2) <= n and i <= j", "j < n and i >= 0"];
    let staged = stages
        .map(|stage| set(&format!("[n] -> {{ [i, j] : {stage} }}")))
        .into_iter()
        .reduce(|a, b| (&a * &b).unwrap());
    let lean = whole.without_redundancy(budget).unwrap();
    assert_eq!(lean.to_string(), "[n] -> { [i0, i1] : i0 >= 0 and i0 <= i1 < n }");
    assert_eq!(staged.unwrap().without_redundancy(budget), Ok(lean));
}

#[test]
fn unbounded_optima_are_results() {
    let budget = &Budget::default();
    let open = set("[n] -> { [i] : i <= n and (n > 0 or i >= -5) }");
    let (least, unbounded) = open.lex_optimum(false, budget).unwrap();
    assert_eq!(least.coalesce(budget).unwrap().to_string(), "[n] -> { [(-5)] : -5 <= n <= 0 }");
    assert_eq!(unbounded.is_equal(&set("[n] -> { : n > 0 }"), budget), Ok(true));
    assert_eq!(open.minimum(&open.space().dim(0).into(), budget), Ok(Optimum::Unbounded));
    assert_eq!(open.points(budget), Err(Error::Unbounded));
    assert_eq!(open.count(budget).unwrap().evaluate(&[1.into()]), None);
}

#[test]
fn counting_takes_large_coefficients_in_its_stride() {
    let count = |text, n: i64| {
        set(text).count(&Budget::new(1_000_000)).unwrap().evaluate(&[n.into()]).unwrap().to_string()
    };
    assert_eq!(count("[n] -> { [a, b, c, d] : a, b, c, d >= 0 and a + 5b + 10c + 25d = n }", 100), "242");
    let by_hand = (0..=1000)
        .flat_map(|i| (0..=500).map(move |j| 1_000_000 - 1001 * i - 2003 * j))
        .filter(|&left| left >= 0);
    let by_hand: i64 = by_hand.map(|left: i64| left / 3007 + 1).sum();
    assert_eq!(
        count("[n] -> { [i, j, k] : i, j, k >= 0 and 1001i + 2003j + 3007k <= n }", 1_000_000),
        by_hand.to_string()
    );
    assert_eq!(count("[n] -> { [i, j, k, l] : 0 <= i, j, k, l < n and i + j < 5 and k + l < 5 }", 4), "169");
}

#[test]
fn functions_compose_and_compare() {
    let budget = &Budget::default();
    let half: PwAff = "{ [i] -> [(i)/2] : i >= 0; [i] -> [(-i)] : i < 0 }".parse().unwrap();
    let inner: PwMultiAff = "{ S[a, b] -> [max(a, b) - 3] }".parse().unwrap();
    let composed = half.after(&inner, budget).unwrap();
    let at = |a: i64, b: i64| composed.evaluate(&[a.into(), b.into()]).unwrap().to_string();
    assert_eq!([at(8, 1), at(1, 2)], ["5/2", "1"]);
    assert_eq!(half.minimum(budget), Ok(Optimum::Value(0.into())));
    let whole = half.eq_set(&half.floor(), budget).unwrap();
    assert_eq!(whole.is_equal(&set("{ [i] : i < 0 or i mod 2 = 0 }"), budget), Ok(true));
    assert_eq!(
        "{ [i] -> [j] : j >= i }".parse::<Map>().unwrap().to_function(budget),
        Err(Error::NotSingleValued)
    );
}

/// The value survives its own notation, and serde.
#[track_caller]
fn check_round_trip<T>(text: &str)
where
    T: std::str::FromStr<Err = Error>
        + std::fmt::Display
        + std::fmt::Debug
        + Eq
        + Send
        + Sync
        + serde::Serialize
        + serde::de::DeserializeOwned,
{
    let value: T = text.parse().unwrap();
    assert_eq!(value.to_string().parse(), Ok(text.parse::<T>().unwrap()));
    assert_eq!(serde_json::from_str::<T>(&serde_json::to_string(&value).unwrap()).unwrap(), value);
}

#[test]
fn values_survive_printing_and_serialising() {
    check_round_trip::<Set>("[i0] -> { A[[x] -> B[y]] : x < i0 and y mod 3 = 0 }");
    check_round_trip::<UnionMap>("[n] -> { S[i] -> A[i, n]; T[] -> [B[j] -> C[]] : j > 0 }");
    check_round_trip::<UnionPwAff>("{ S[i] -> [(i)/2] : i > 0; T[] -> [(3)] }");
    check_round_trip::<PwMultiAff>("{ S[i] -> A[floor(i/2), i mod 2] }");
    check_round_trip::<MultiPwAff>("{ [i] -> [(i : i > 0; 0 : i <= 0), 2] }");
    check_round_trip::<MultiUnionPwAff>("[n] -> L[{ S[i] -> [(i + n)] }, { S[i] -> [(0)] }]");
    check_round_trip::<PwPolynomial>(
        "[n] -> { [i] -> 1/3 * floor(i/2)^2 - n : i > 0; [i] -> infty : i < 0 }",
    );
    check_round_trip::<PwFold>("[n] -> { max(n, n^2 - 4) : n > 0 }");
    let strided = set("[n] -> { [i, j] : 0 <= i < n and (i + j) mod 3 = 0 or j = 7 }");
    let read = MatrixReader::new(&strided.to_matrices()).set(strided.params(), &Budget::default()).unwrap();
    assert_eq!(read.is_equal(&strided, &Budget::default()), Ok(true));
}
