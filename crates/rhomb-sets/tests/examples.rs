//! Worked examples: text in, text out.

use rhomb_sets::{Budget, Error, Map, OverBudget, Set};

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
