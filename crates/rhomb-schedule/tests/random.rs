//! Code generation, dataflow and scheduling on random programs, against a simulation of every instance.

mod common;

use std::collections::BTreeSet;

use common::{Instance, compare, seeds};
use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rhomb_schedule::{
    Accesses, Algorithm, Code, Constraints, Order, Schedule, ScheduleError, SchedulerOptions,
};
use rhomb_sets::{Budget, Error, Int, UnionMap, UnionSet};

const NAMES: [&str; 3] = ["A", "B", "C"];

fn affine(rng: &mut Rng) -> String {
    let mut coefficient = || [0, 0, 0, 0, 1, 1, 1, -1, 2, -3][rng.usize(..10)];
    format!("{}i + {}j + {}n + {}", coefficient(), coefficient(), coefficient() / 2, rng.i64(-2..=3))
}

fn quasi_affine(rng: &mut Rng) -> String {
    match rng.u8(..12) {
        0 => format!("floor(({})/{})", affine(rng), rng.u8(2..5)),
        1 => format!("({}) mod {}", affine(rng), rng.u8(2..4)),
        2 => rng.i64(0..3).to_string(),
        3..8 => format!("{} + {}", ["i", "j", "2i", "2j"][rng.usize(..4)], rng.u8(..2)),
        _ => affine(rng),
    }
}

fn condition(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0 => format!("({}) mod {} = 0", affine(rng), rng.u8(2..5)),
        1 => format!("({} >= 0 or {} <= 0)", affine(rng), affine(rng)),
        2 | 3 => "true".to_owned(),
        _ => format!("{} >= {}", quasi_affine(rng), affine(rng)),
    }
}

/// `[n] -> { A[i, j] ...; B[i, j] ... }`.
fn union(names: &[&str], mut rest: impl FnMut() -> String) -> String {
    format!("[n] -> {{ {} }}", names.iter().map(|name| format!("{name}[i, j] {}", rest())).join("; "))
}

fn domain(rng: &mut Rng) -> String {
    union(&NAMES, || {
        format!(
            ": {} <= i <= n and 0 <= j <= {} and {}",
            rng.i64(-1..=2),
            ["3", "n", "i + 1"][rng.usize(..3)],
            condition(rng)
        )
    })
}

/// A subtree in flow style, with `depth` band members above it.
fn tree(rng: &mut Rng, names: &[&str], depth: usize) -> String {
    match rng.u8(..5) {
        0 | 1 if names.len() > 1 => {
            let (kind, (first, second)) =
                (["sequence", "set"][rng.usize(..5) / 4], names.split_at(rng.usize(1..names.len())));
            let branch = |names| {
                format!("{{ filter: \"{}\", child: {} }}", union(names, String::new), tree(rng, names, depth))
            };
            format!("{{ {kind}: [ {} ] }}", [second, first].map(branch).join(", "))
        }
        _ if depth >= 3 || (depth > 0 && rng.u8(..5) == 0) => "{ leaf: \"\" }".to_owned(),
        _ => {
            let len = rng.usize(1..=2);
            let members =
                (0..len).map(|_| union(names, || format!("-> [({})]", quasi_affine(rng)))).join(", ");
            let isolate = format!(
                "isolate[[{}] -> [x{}]] : 1 <= x <= n",
                vec!["*"; depth].join(", "),
                ", *".repeat(len - 1)
            );
            let options =
                ["", "", "atomic[x]", "separate[x]", "separate[0]; atomic[1]", &isolate][rng.usize(..6)];
            format!(
                "{{ schedule: \"[{members}]\", options: \"[n] -> {{ {options} }}\", child: {} }}",
                tree(rng, names, depth + len)
            )
        }
    }
}

fn schedule(rng: &mut Rng) -> Schedule {
    format!("{{ domain: \"{}\", child: {} }}", domain(rng), tree(rng, &NAMES, 0)).parse().unwrap()
}

fn instances(domain: &UnionSet, n: i64) -> Vec<Instance> {
    let inside = iproduct!(domain.members(), -1..=n, 0..=n.max(2) + 1)
        .filter(|&(set, i, j)| set.contains(&[n, i, j].map(Int::from)));
    inside.map(|(set, i, j)| (set.tuple().unwrap().name.to_string(), vec![i.into(), j.into()])).collect()
}

#[test]
fn code_runs_each_instance_once_and_in_order() {
    let mut n_calls = 0;
    for seed in seeds(150) {
        let budget = &Budget::default();
        let mut rng = Rng::with_seed(seed);
        let schedule = schedule(&mut rng);
        let code = schedule
            .generate(&"{ : }".parse().unwrap(), budget)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{schedule}"));
        let context = "[n] -> { : -1 <= n <= 4 }".parse().unwrap();
        let options = format!("{{ [{}] -> unroll[{}] }}", ["*"; 3].join(", "), rng.u8(..3)).parse().unwrap();
        let times = union(&NAMES, || format!("-> [{}]", (0..3).map(|_| quasi_affine(&mut rng)).join(", ")))
            .parse::<UnionMap>()
            .unwrap();
        let times = times.intersect_domain(&schedule.domain, budget).unwrap();
        let unrolled = Code::of_map(&times, &context, &options, budget)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{times}"));
        for n in [-1, 0, 1, 2, 4] {
            let trace = common::run(&code, &[n.into()], usize::MAX).0;
            assert_eq!(
                trace.iter().cloned().sorted().collect_vec(),
                instances(&schedule.domain, n),
                "seed {seed} at {n}:\n{schedule}{code}"
            );
            let order = trace
                .iter()
                .map(|instance| common::time(&schedule.root, &[n.into()], instance))
                .collect_vec();
            assert!(
                order.iter().tuple_combinations().all(|(a, b)| compare(a, b).is_le()),
                "seed {seed} at {n}:\n{schedule}{code}"
            );
            let trace = common::run(&unrolled, &[n.into()], usize::MAX).0;
            assert_eq!(
                trace.iter().cloned().sorted().collect_vec(),
                instances(&schedule.domain, n),
                "seed {seed} at {n}:\n{times}\n{unrolled}"
            );
            assert!(
                trace.iter().map(|instance| images(&times, n, instance)).is_sorted(),
                "seed {seed} at {n}:\n{times}\n{unrolled}"
            );
            n_calls += trace.len();
        }
    }
    assert!(n_calls > 3000, "{n_calls} calls");
}

/// The images of an instance, each with the name of its tuple.
fn images(relation: &UnionMap, n: i64, (name, coordinates): &Instance) -> Vec<Instance> {
    let maps = relation.members().iter().filter(|map| *map.tuples().0.name == **name);
    let points = maps.flat_map(|map| {
        let fixed = map
            .singleton(&[&[n.into()], &coordinates[..]].concat())
            .intersect(map, &Budget::default())
            .unwrap();
        fixed
            .points(&Budget::default())
            .unwrap()
            .into_iter()
            .map(|point| (map.tuples().1.name.to_string(), point[3..].to_vec()))
    });
    points.collect()
}

fn random_accesses(rng: &mut Rng) -> UnionMap {
    let names = NAMES.into_iter().filter(|_| rng.u8(..3) > 0).collect_vec();
    union(&names, || format!("-> x[{0}:{0} + {1}] : {2}", quasi_affine(rng), rng.u8(..6) / 5, condition(rng)))
        .parse()
        .unwrap()
}

#[test]
fn dataflow_is_what_a_simulation_finds() {
    let mut counts = [0; 2];
    for seed in seeds(100) {
        let budget = &Budget::default();
        let mut rng = Rng::with_seed(seed);
        let tree = schedule(&mut rng);
        let [sink, must_source, may_source, kill] = [1, 1, 3, 3]
            .map(|odds| if rng.u8(..odds) == 0 { random_accesses(&mut rng) } else { UnionMap::default() });
        let problem = Accesses { sink, must_source, may_source, kill, order: Order::Tree(tree.clone()) };
        let (flow, n) = match problem.flow(budget) {
            Err(ScheduleError::Sets(Error::OverBudget(_))) => continue,
            flow => (flow.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{problem}")), rng.i64(2..=4)),
        };
        let all = instances(&tree.domain, n)
            .into_iter()
            .map(|instance| (common::time(&tree.root, &[n.into()], &instance), instance))
            .collect_vec();
        let events = |relation| {
            iproduct!(0..all.len(), [relation])
                .flat_map(|(k, relation)| {
                    images(relation, n, &all[k].1).into_iter().map(move |(_, element)| (k, element))
                })
                .collect::<BTreeSet<_>>()
        };
        let [reads, must, may, kill] =
            [&problem.sink, &problem.must_source, &problem.may_source, &problem.kill].map(events);
        let (mut expected, precedes) =
            ([const { Vec::new() }; 4], |a: usize, b: usize| compare(&all[a].0, &all[b].0).is_lt());
        for (read, element) in &reads {
            let before = |events: BTreeSet<&(usize, Vec<Int>)>| {
                events
                    .into_iter()
                    .filter(|(k, own)| own == element && precedes(*k, *read))
                    .map(|event| event.0)
                    .collect_vec()
            };
            let (killers, sources) =
                (before(must.union(&kill).collect()), before(must.union(&may).collect()));
            let reaching = sources
                .iter()
                .filter(|&&source| !killers.iter().any(|&killer| precedes(source, killer)))
                .collect_vec();
            let is_certain = |source: usize| {
                must.contains(&(source, element.clone()))
                    && killers.iter().all(|&killer| killer == source || precedes(killer, source))
            };
            let row = |ends: &[usize]| {
                (
                    ends.iter().map(|&k| &all[k].1.0).join(""),
                    ends.iter().flat_map(|&k| &all[k].1.1).chain(element).cloned().collect_vec(),
                )
            };
            expected[0].extend(
                reaching
                    .iter()
                    .filter(|&&&source| reaching.len() == 1 && is_certain(source))
                    .map(|&&source| row(&[source, *read])),
            );
            expected[1].extend(reaching.iter().map(|&&source| row(&[source, *read])));
            expected[2].extend((killers.is_empty() && sources.is_empty()).then(|| row(&[*read])));
            expected[3].extend(killers.is_empty().then(|| row(&[*read])));
        }
        counts = [counts[0] + expected[0].len(), counts[1] + expected[1].len()];
        for (k, relation) in
            [&flow.must_dependence, &flow.may_dependence, &flow.must_no_source, &flow.may_no_source]
                .into_iter()
                .enumerate()
        {
            let rows = relation.members().iter().flat_map(|map| {
                let names = format!(
                    "{}{}",
                    map.tuples().0.name,
                    map.tuples().1.as_pair().map_or("", |(sink, _)| &sink.name)
                );
                let points =
                    map.singleton(&[n.into()]).intersect(map, budget).unwrap().points(budget).unwrap();
                points.into_iter().map(move |point| (names.clone(), point[1..].to_vec()))
            });
            assert_eq!(
                rows.sorted().collect_vec(),
                expected[k].iter().cloned().sorted().collect_vec(),
                "seed {seed}, field {k}, n = {n}:\n{problem}{flow}"
            );
        }
    }
    assert!(counts[0] > 100 && counts[1] > counts[0] + 100, "{counts:?} dependences");
}

#[test]
fn schedules_keep_every_dependence() {
    let (mut n_pairs, mut n_rejected) = (0, 0);
    for seed in seeds(120) {
        let budget = &Budget::default();
        let mut rng = Rng::with_seed(seed);
        let domain: UnionSet = domain(&mut rng).parse().unwrap();
        let mut places = (0..).map(|k| {
            [format!("0, i, {k}, j"), format!("0, i, 0, j + {k}"), format!("{k}, i, 0, j")][seed as usize % 3]
                .clone()
                + &format!(", {k}")
        });
        let order = union(&NAMES, || format!("-> [{}]", places.next().unwrap()))
            .parse::<UnionMap>()
            .unwrap()
            .intersect_domain(&domain, budget)
            .unwrap();
        let mut subscripts = || {
            format!(
                "-> x[{}, {}]",
                ["i", "j", "i + 1", "0"][rng.usize(..4)],
                ["j", "j - 1", "i", "n - j"][rng.usize(..4)]
            )
        };
        let [reads, writes] = [(); 2].map(|()| union(&NAMES, &mut subscripts).parse::<UnionMap>().unwrap());
        let conflicts = (&reads | &writes).unwrap().then(&writes.reverse(), budget).unwrap();
        let validity =
            (&(&conflicts | &conflicts.reverse()).unwrap() & &order.lex_lt(&order, budget).unwrap()).unwrap();
        let mut optional = || if rng.bool() { validity.clone() } else { UnionMap::default() };
        let constraints = Constraints {
            proximity: optional(),
            coincidence: optional(),
            validity,
            ..Constraints::new(domain)
        };
        let options = SchedulerOptions {
            algorithm: if rng.u8(..5) == 0 { Algorithm::Feautrier } else { Algorithm::Bands },
            whole_component: rng.bool(),
            serialize_sccs: rng.u8(..8) == 0,
            maximize_band_depth: rng.bool(),
            outer_coincidence: rng.u8(..4) == 0,
            max_coefficient: rng.bool().then_some(3),
            ..SchedulerOptions::default()
        };
        let schedule = constraints
            .schedule(&options, budget)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{options:?}\n{constraints}"));
        assert_eq!(schedule.check(&constraints, budget), Ok(None), "seed {seed}:\n{constraints}{schedule}");
        let reversed = Constraints { validity: constraints.validity.reverse(), ..constraints.clone() };
        n_rejected += usize::from(schedule.check(&reversed, budget).unwrap().is_some());
        let time = |instance: &Instance| common::time(&schedule.root, &[3.into()], instance);
        for source in instances(&constraints.domain, 3) {
            for sink in images(&constraints.validity, 3, &source) {
                assert!(
                    compare(&time(&source), &time(&sink)).is_lt(),
                    "seed {seed}: {source:?} and {sink:?}\n{schedule}"
                );
                n_pairs += 1;
            }
        }
    }
    assert!(n_pairs > 3000 && n_rejected > 100, "{n_pairs} pairs, {n_rejected} reversals rejected");
}
