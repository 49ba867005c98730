//! isl's inputs for code generation, dataflow and scheduling, where the corpus is at hand.

mod common;

use std::fs::read_to_string;

use common::{Instance, corpus};
use fastrand::Rng;
use itertools::Itertools;
use rhomb_schedule::{
    Accesses, Code, Command, Constraints, Flow, Node, Schedule, SchedulerOptions, read_map_problem, vars,
};
use rhomb_sets::{Aff, Budget, Constraint, Int, Polyhedron, Region, Set, Spaced, Tuple, UnionSet, Var};

/// Adds the instances that `commands` call within `reached` to `called`. None may be there already.
fn collect_calls(code: &Code, commands: &[Command], reached: &Region, called: &mut Vec<Set>) {
    let budget = &Budget::default();
    let any = |lists: &[Vec<Aff>], holds: &dyn Fn(&Aff) -> Constraint| {
        lists.iter().map(|list| list.iter().map(holds).collect()).collect::<Region>()
    };
    for command in commands {
        match command {
            Command::Mark { body, .. } => collect_calls(code, body, reached, called),
            Command::If { condition, then, otherwise } => {
                let holds = condition
                    .iter()
                    .fold(reached.clone(), |all, region| all.intersect(region, budget).unwrap());
                collect_calls(code, then, &holds, called);
                if !otherwise.is_empty() {
                    collect_calls(code, otherwise, &reached.subtract(&holds, budget).unwrap(), called);
                }
            }
            Command::For { range, body } => {
                let counter = vars::counter(range.depth);
                let stride = Constraint::divisible(&(&range.lower[0][0] - counter), &range.stride);
                let mut inside = reached
                    .restrict(&stride.into())
                    .intersect(&any(&range.lower, &|low| Constraint::le(low, counter)), budget)
                    .unwrap();
                if !range.upper.is_empty() {
                    inside = inside
                        .intersect(&any(&range.upper, &|high| Constraint::le(counter, high)), budget)
                        .unwrap();
                }
                collect_calls(code, body, &inside, called);
            }
            Command::Call { name, arguments } => {
                let values: Polyhedron = arguments
                    .iter()
                    .enumerate()
                    .map(|(k, value)| Constraint::equal(Var::new(code.params.len() + k), value))
                    .collect();
                let region = reached.restrict(&values).project(|var| !vars::is_param(var), budget).unwrap();
                called.push(Set::new(
                    code.params.clone(),
                    Some(Tuple::new(name.clone(), arguments.len())),
                    region,
                ));
            }
        }
    }
}

/// Runs the code for some parameter values. `times` gives the times of an instance, in order.
fn check(
    name: &str,
    code: &Code,
    domain: &UnionSet,
    context: &Set,
    times: impl Fn(&[Int], &Instance) -> Vec<Vec<(Int, bool)>>,
) -> usize {
    let (budget, context) = (&Budget::default(), context.with_params(&code.params));
    let domain = domain.intersect_params(&context, budget).unwrap().with_params(&code.params);
    let mut called = Vec::new();
    collect_calls(code, &code.body, context.region(), &mut called);
    assert_eq!(
        UnionSet::new(&code.params, called, budget).unwrap().is_equal(&domain, budget),
        Ok(true),
        "{name}:\n{code}"
    );
    let (mut rng, live) = (Rng::with_seed(1), domain.parameter_values(budget).unwrap());
    let mut n_calls = 0;
    for round in 0..4 {
        let mut values = if round == 0 { context.clone() } else { live.clone() };
        for param in (0..code.params.len()).map(Var::new) {
            let fixed = values.with_region(
                values.region().restrict(&Constraint::equal(param, rng.i64(-1..=3 + 4 * round)).into()),
            );
            values = if fixed.is_empty(budget).unwrap() { values } else { fixed };
        }
        let Some(params) = values.sample(budget).unwrap() else { continue };
        let (trace, mut n_runs, mut last) =
            (common::run(code, &params, 1500).0, std::collections::BTreeMap::new(), Vec::new());
        for instance in &trace {
            let point = [&params[..], &instance.1].concat();
            assert!(
                domain.members().iter().any(|set| common::is_named(set, instance) && set.contains(&point)),
                "{name}: {instance:?}"
            );
            let n_earlier = n_runs.entry(instance).and_modify(|count| *count += 1).or_insert(0);
            let time = times(&params, instance)
                .into_iter()
                .nth(*n_earlier)
                .unwrap_or_else(|| panic!("{name}: {instance:?} again"));
            assert!(
                common::compare(&last, &time).is_le(),
                "{name}: {instance:?} comes too late for {params:?}\n{code}"
            );
            last = time;
        }
        n_calls += trace.len();
    }
    n_calls
}

#[test]
fn code_for_trees_runs_the_domain_in_order() {
    let budget = &Budget::default();
    for path in corpus("codegen", "st") {
        let (name, mut context): (_, Set) = (path.display().to_string(), "{ : }".parse().unwrap());
        let schedule: Schedule =
            read_to_string(&path).unwrap().parse().unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(
            schedule
                .to_string()
                .parse::<Schedule>()
                .map(|again| again.domain.is_equal(&schedule.domain, budget)),
            Ok(Ok(true))
        );
        let code = schedule.generate(&context, budget).unwrap_or_else(|error| panic!("{name}: {error}"));
        let (mut domain, root) = (
            schedule.to_map(budget).unwrap().domain(budget).unwrap(),
            common::aligned(schedule.root.clone(), &code.params),
        );
        if let Node::Context(known, _) = &root {
            context = known.parameter_values(budget).unwrap();
        } else if name.ends_with("component6.st") {
            context = "[n] -> { : n = 0 }".parse().unwrap();
        }
        if !name.ends_with("filter.st") {
            domain = schedule.domain.clone();
        }
        check(&name, &code, &domain, &context, |params, instance| {
            vec![common::time(&root, params, instance)]
        });
    }
}

#[test]
fn code_for_maps_runs_the_domain_in_order() {
    let (budget, paths, mut n_calls) = (&Budget::default(), corpus("codegen", "in"), 0);
    for path in &paths {
        let name = path.display().to_string();
        let (schedule, context, options) = read_map_problem(&read_to_string(path).unwrap())
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        let code = Code::of_map(&schedule, &context, &options, budget)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        let schedule = schedule.with_params(&code.params);
        let times = |params: &[Int], instance: &Instance| {
            let map = schedule
                .members()
                .iter()
                .find(|map| *map.tuples().0.name == *instance.0 && map.tuples().0.len == instance.1.len())
                .unwrap();
            let point = [params, &instance.1].concat();
            let value = |var: Var| {
                Some(
                    point
                        .get(var.index())
                        .map_or_else(|| Var::new(var.index() - point.len()).into(), Aff::from),
                )
            };
            let all = map.region().substitute(&value).points(map.tuples().1.len, budget).unwrap();
            all.into_iter().map(|time| time.into_iter().map(|value| (value, true)).collect()).collect()
        };
        n_calls += check(
            &name,
            &code,
            &schedule.domain(budget).unwrap(),
            &context.parameter_values(budget).unwrap(),
            times,
        );
    }
    assert!(n_calls >= 100 * paths.len(), "{n_calls} calls");
}

#[test]
fn dataflow_has_the_recorded_answers() {
    let budget = &Budget::default();
    for path in corpus("flow", "ai") {
        let accesses: Accesses = read_to_string(&path).unwrap().parse().unwrap();
        let ours: Flow = accesses
            .to_string()
            .parse::<Accesses>()
            .unwrap()
            .flow(budget)
            .unwrap()
            .to_string()
            .parse()
            .unwrap();
        let theirs: Flow = read_to_string(path.with_extension("flow")).unwrap().parse().unwrap();
        let fields = |flow: &Flow| {
            [&flow.must_dependence, &flow.may_dependence, &flow.must_no_source, &flow.may_no_source]
                .map(Clone::clone)
        };
        for (a, b) in fields(&ours).iter().zip(&fields(&theirs)) {
            assert_eq!(a.is_equal(b, budget), Ok(true), "{}:\n{ours}", path.display());
        }
    }
}

/// For each band, its members' coincidence.
fn bands(schedule: &Schedule) -> Vec<Vec<bool>> {
    let mut bands = Vec::new();
    schedule.root.visit(&mut |node| {
        if let Node::Band(band, _) = node {
            bands.push((0..band.members.entries().len()).map(|member| band.is_coincident(member)).collect());
        }
    });
    bands.into_iter().sorted().collect()
}

#[test]
fn schedules_are_legal_and_have_the_recorded_bands() {
    let (budget, mut different) = (&Budget::default(), Vec::new());
    for path in corpus("schedule", "sc") {
        let text = read_to_string(&path).unwrap();
        let has = |flag: &str| text.contains(&format!(" --schedule-{flag}"));
        let limit = |flag: &str| {
            text.split_once(flag).map(|(_, rest)| rest.split_whitespace().next().unwrap().parse().unwrap())
        };
        let options = SchedulerOptions {
            whole_component: has("whole-component"),
            maximize_coincidence: has("maximize-coincidence"),
            outer_coincidence: has("outer-coincidence"),
            max_coefficient: limit("max-coefficient="),
            max_constant_term: limit("max-constant-term="),
            ..SchedulerOptions::default()
        };
        let constraints: Constraints = text.parse().unwrap();
        let ours: Schedule = constraints.schedule(&options, budget).unwrap().to_string().parse().unwrap();
        let theirs: Schedule = read_to_string(path.with_extension("st")).unwrap().parse().unwrap();
        assert_eq!(ours.check(&constraints, budget), Ok(None), "{}:\n{ours}", path.display());
        assert_eq!(theirs.check(&constraints, budget), Ok(None), "{}", path.display());
        different.extend((bands(&ours) != bands(&theirs)).then(|| format!("{}:\n{ours}", path.display())));
    }
    assert!(different.is_empty(), "{}", different.join("\n"));
}
