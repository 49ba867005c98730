//! Worked examples: text in, text out.

use rhomb_schedule::{Constraints, Node, Schedule, ScheduleError, Violation};
use rhomb_sets::Budget;

fn code(tree: &str) -> Result<String, ScheduleError> {
    let schedule: Schedule = tree.parse()?;
    assert_eq!(schedule.to_string().parse().as_ref(), Ok(&schedule));
    Ok(schedule.generate(&"{ : }".parse()?, &Budget::default())?.to_string())
}

#[test]
fn every_kind_of_node_becomes_code() {
    let tree = r#"
        domain: "{ G[i] : 0 <= i < 9 }"
        child:
          schedule: "[{ G[i] -> [i] }]"
          child:
            context: "[n] -> { [i] : n >= 0 }"
            child:
              guard: "[n] -> { [i] : n != 0 }"
              child:
                extension: "{ [i] -> Load[i + 1] }"
                child:
                  sequence:
                  - filter: "{ Load[i] }"
                  - filter: "{ G[i] }"
                    child:
                      mark: "group"
                      child:
                        contraction: "{ A[i, j] -> G[i] }"
                        expansion: "{ G[i] -> A[i, j] : 0 <= j < 2 }"
                        child:
                          schedule: "[{ A[i, j] -> [-j] }]"
                          options: "{ unroll[0] }"
    "#;
    let expected = "if (n >= 1)\n  for (int c0 = 0; c0 <= 8; c0 += 1) {\n    Load(c0 + 1);\n    // group\n    A(c0, 1);\n    A(c0, 0);\n  }\n";
    assert_eq!(code(tree).unwrap(), expected);
}

#[test]
fn an_isolated_part_has_plain_bounds() {
    let tree = r#"
        domain: "[n] -> { S[i] : 0 <= i < n }"
        child:
          schedule: "[{ S[i] -> [floor(i/2)] }, { S[i] -> [i] }]"
          options: "[n] -> { isolate[[] -> [t, i]] : 0 <= 2t < n - 1; [isolate[] -> unroll[1]] }"
    "#;
    assert!(
        code(tree).unwrap().contains("c0 += 1) {\n    S(2 * c0);\n    S(2 * c0 + 1);\n  }"),
        "{:?}",
        code(tree)
    );
}

#[test]
fn a_band_can_be_tiled() {
    let budget = &Budget::default();
    let mut schedule: Schedule =
        "{ domain: { S[i] : 0 <= i < 64 }, child: { schedule: [{ S[i] -> [i] }] } }".parse().unwrap();
    let Node::Band(band, child) = schedule.root else { panic!("the root is a band") };
    schedule.root = band.tile(&[8.into()], *child, budget).unwrap();
    let expected = "for (int c0 = 0; c0 <= 7; c0 += 1)\n  for (int c1 = 8 * c0; c1 <= 8 * c0 + 7; c1 += 1)\n    S(c1);\n";
    assert_eq!(code(&schedule.to_string()).unwrap(), expected);
}

#[test]
fn faults_name_their_cause() {
    let band = |domain: &str, rest: &str| {
        code(&format!("domain: {domain}\nchild:\n  schedule: [{{ S[i] -> [i] }}]\n  {rest}"))
            .unwrap_err()
            .to_string()
    };
    assert_eq!(band("{ S[i] : i < 0 }", ""), "the loop at depth 0 has no lower bound");
    assert_eq!(
        band("{ S[i] : i > 0 }", "options: { unroll[0] }"),
        "the loop at depth 0 cannot be unrolled, as its length has no constant bound"
    );
    assert_eq!(band("{ S[0]; T[] }", ""), "a band gives no time to some instances of T[]");
    assert_eq!(band("{ S[0] }", "options: { unroll[k] : j > 0 }"), "4:26: `j` is not declared");
    assert!(band("{ S[0] }", "permutible: 1").starts_with("4:3: `permutible` is no key here"));
    let cycle: Constraints = "domain: { A[]; B[] }\nvalidity: { A[] -> B[]; B[] -> A[] }".parse().unwrap();
    let error = cycle.schedule(&Default::default(), &Budget::default()).unwrap_err();
    assert_eq!(error.to_string(), "no affine schedule satisfies the constraints between A[], B[]");
}

/// A scalar is written and read in each iteration. Its live ranges are local, so the band may reorder them.
#[test]
fn conditional_validity_allows_a_band_across_local_live_ranges() {
    let budget = &Budget::default();
    let (live, reuse) = ("W[i, j] -> R[i, j]", "R[i, j] -> W[i, j + 1]; R[i, n - 1] -> W[i + 1, 0]");
    let domain = "domain: [n] -> { W[i, j] : 0 <= i, j < n; R[i, j] : 0 <= i, j < n }";
    let strict: Constraints = format!("{domain}\nvalidity: [n] -> {{ {live}; {reuse} }}").parse().unwrap();
    let relaxed = format!(
        "{domain}\nvalidity: {{ {live} }}\ncondition: {{ {live} }}\nconditional_validity: [n] -> {{ {reuse} }}"
    );
    let relaxed: Constraints = relaxed.parse().unwrap();
    let [narrow, wide] =
        [&strict, &relaxed].map(|constraints| constraints.schedule(&Default::default(), budget).unwrap());
    let n_members = |schedule: &Schedule| {
        if let Node::Band(band, _) = &schedule.root { band.members.entries().len() } else { 0 }
    };
    assert_eq!([n_members(&narrow), n_members(&wide)], [1, 2]);
    assert_eq!(wide.check(&relaxed, budget), Ok(None));
    assert!(matches!(wide.check(&strict, budget), Ok(Some(Violation::Permutable(..)))));
}
