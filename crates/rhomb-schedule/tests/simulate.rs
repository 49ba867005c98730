//! Random programs, run instance by instance: dataflow, schedules, generated loops and the checker must all
//! agree with what happens.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use itertools::Itertools;
use rhomb_schedule::vars::{self, Role};
use rhomb_schedule::{
    Access, AccessKind, Ast, DependenceKind, Group, Illegal, Loop, Statement, Step, StmtId, Tree,
    check_schedule, conflicts, dataflow, find_band, generate, schedule, source_order,
};
use rhomb_sets::{Aff, Budget, Constraint, Int, Polyhedron, Var};

/// The value of the only parameter.
const N: i64 = 5;

type Instance = (StmtId, Vec<i64>);

fn random_program(rng: &mut Rng) -> Vec<Statement> {
    let statement = |index: u32| {
        let depth = rng.usize(1..=2) + usize::from(rng.u8(..4) == 0);
        let bounds = (0..depth).flat_map(|d| {
            let low = if d > 0 && rng.u8(..3) == 0 { vars::iterator(d - 1).into() } else { Aff::ZERO };
            [Constraint::le(low, vars::iterator(d)), Constraint::lt(vars::iterator(d), vars::param(0))]
        });
        let domain = bounds.collect();
        let mut access = |kind| {
            let subscripts = (0..2)
                .map(|_| {
                    Aff::from(vars::iterator(rng.usize(..depth))) * [1, 1, 1, 2][rng.usize(..4)]
                        + rng.i64(-1..=1)
                })
                .collect();
            Access { kind, array: rng.usize(..2), subscripts, extent: 1 }
        };
        let accesses = vec![access(AccessKind::Read), access(AccessKind::Write)];
        // All statements share the outer loop, and some share the next one.
        let position = (0..=depth)
            .map(|d| if d == 0 || (d < depth && d == 1 && index < 2) { 0 } else { index + 1 })
            .collect();
        Statement { domain, position, accesses }
    };
    (0..3).map(statement).collect()
}

fn point<'a>(source: &'a [i64], sink: &'a [i64]) -> impl Fn(Var) -> Int {
    move |var| match vars::role(var) {
        Role::Iterator(depth) => source[depth].into(),
        Role::Sink(depth) => sink[depth].into(),
        _ => N.into(),
    }
}

/// All instances, in source order.
fn instances(program: &[Statement]) -> Vec<Instance> {
    let own = |(index, statement): (usize, &Statement)| {
        let all = (0..statement.depth()).map(|_| 0..N).multi_cartesian_product();
        all.filter(|at| statement.domain.contains(&point(at, &[])))
            .map(|at| (StmtId(index), at))
            .collect_vec()
    };
    let time = |(id, at): &Instance| {
        program[id.0].position.iter().map(|&rank| i64::from(rank)).interleave(at.clone()).collect_vec()
    };
    program.iter().enumerate().flat_map(own).sorted_by_key(time).collect()
}

type Writers = BTreeMap<(usize, Vec<Int>), Instance>;

/// Which instance each read gets its value from, and which one writes each element last.
fn simulate(program: &[Statement], order: &[Instance]) -> (BTreeSet<(Instance, Instance)>, Writers) {
    let (mut flows, mut writers) = (BTreeSet::new(), Writers::new());
    for instance in order {
        for access in &program[instance.0.0].accesses {
            let element = (
                access.array,
                access
                    .subscripts
                    .iter()
                    .map(|subscript| subscript.evaluate(&point(&instance.1, &[])))
                    .collect(),
            );
            if access.writes() {
                writers.insert(element, instance.clone());
            } else {
                flows.extend(writers.get(&element).map(|writer| (writer.clone(), instance.clone())));
            }
        }
    }
    (flows, writers)
}

fn execute(ast: &Ast, counters: &mut Vec<i64>, order: &mut Vec<Instance>) {
    let known = counters.clone();
    let value = |var| Int::from(if let Role::Counter(level) = vars::role(var) { known[level] } else { N });
    let number = |aff: &Aff| aff.evaluate(&value).to_i64().unwrap();
    match ast {
        Ast::Block(items) => items.iter().for_each(|item| execute(item, counters, order)),
        Ast::If(condition, body) if condition.contains(&value) => execute(body, counters, order),
        Ast::If(..) => {}
        Ast::Call(call) => order.push((call.stmt, call.iterators.iter().map(number).collect())),
        Ast::For(lp) => {
            let first = lp.lower.iter().filter_map(|list| list.iter().map(number).max()).min().unwrap();
            let last = lp.upper.iter().filter_map(|list| list.iter().map(number).min()).max().unwrap();
            for counter in (first..=last).step_by(lp.step.size() as usize) {
                counters.push(counter);
                execute(&lp.body, counters, order);
                counters.pop();
            }
        }
    }
}

fn run_tree(program: &[Statement], tree: &Tree) -> Vec<Instance> {
    let ast = generate(
        Group::new(program, &[]).pieces(),
        tree,
        &Polyhedron::universe(),
        &|id| program[id.0].depth(),
        &Budget::unlimited(),
    );
    let mut order = Vec::new();
    execute(&ast.unwrap(), &mut Vec::new(), &mut order);
    order
}

#[test]
fn dataflow_and_schedules_agree_with_simulation() {
    let (budget, mut reordered, mut flows) = (&Budget::unlimited(), 0, 0);
    for seed in 0..80 {
        let program = random_program(&mut Rng::with_seed(seed));
        let source = instances(&program);
        let expected = simulate(&program, &source);
        let dependences = dataflow(&program, &conflicts(&program, budget).unwrap(), budget).unwrap();
        let is_flow = |(from, to): &(Instance, Instance)| {
            let own = dependences
                .iter()
                .filter(|dep| (dep.kind, dep.source, dep.sink) == (DependenceKind::Flow, from.0, to.0));
            own.into_iter().any(|dep| dep.relation.contains(&point(&from.1, &to.1)))
        };
        assert_eq!(
            source.iter().cloned().cartesian_product(source.clone()).filter(is_flow).collect::<BTreeSet<_>>(),
            expected.0,
            "seed {seed}"
        );
        flows += expected.0.len();

        let group = Group::new(&program, &dependences);
        assert_eq!(run_tree(&program, &source_order(&group, budget).unwrap()), source, "seed {seed}");
        let tree = schedule(&group, &[2], budget).unwrap();
        assert_eq!(check_schedule(&program, &tree, budget), Ok(()), "seed {seed}");
        let order = run_tree(&program, &tree);
        assert!(
            order.iter().sorted().eq(source.iter().sorted()) && simulate(&program, &order) == expected,
            "seed {seed}"
        );
        reordered += usize::from(order != source);
    }
    assert!(reordered > 40 && flows > 500, "{reordered} programs were reordered, with {flows} flows");
}

#[test]
fn the_checker_rejects_every_schedule_that_changes_the_result() {
    let (budget, mut accepted, mut wrong) = (&Budget::unlimited(), 0, 0);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let program = random_program(&mut rng);
        let group = Group::new(&program, &[]);
        let row = group
            .ids()
            .map(|id| {
                (
                    id,
                    Aff::from(vars::iterator(rng.usize(..program[id.0].depth())))
                        * [1, 1, 1, -1][rng.usize(..4)],
                )
            })
            .collect();
        let outer = Loop::new(row, if rng.bool() { Step::Unit } else { Step::Strip(2) });
        let tree =
            Tree::nest([outer.clone()], source_order(&group.enter(&outer, budget).unwrap(), budget).unwrap());
        let is_same =
            simulate(&program, &run_tree(&program, &tree)) == simulate(&program, &instances(&program));
        let is_accepted = check_schedule(&program, &tree, budget).is_ok();
        assert!(is_same || !is_accepted, "seed {seed}");
        (accepted, wrong) = (accepted + usize::from(is_accepted), wrong + usize::from(!is_same));
    }
    assert!(accepted > 10 && wrong > 100, "{accepted} accepted, {wrong} wrong");
}

#[test]
fn a_stencil_is_skewed_and_a_lost_instance_is_noticed() {
    let (t, i, budget) = (Aff::from(vars::iterator(0)), Aff::from(vars::iterator(1)), &Budget::unlimited());
    let access = |kind, offset: i64| Access { kind, array: 0, subscripts: vec![&i + offset], extent: 1 };
    let domain = [&t, &i]
        .into_iter()
        .flat_map(|x| [Constraint::le(0, x), Constraint::lt(x, vars::param(0))])
        .collect();
    let program = [Statement {
        domain,
        position: vec![0; 3],
        accesses: vec![
            access(AccessKind::Read, -1),
            access(AccessKind::Read, 1),
            access(AccessKind::Write, 0),
        ],
    }];
    let group =
        Group::new(&program, &dataflow(&program, &conflicts(&program, budget).unwrap(), budget).unwrap());
    assert_eq!(
        find_band(&group, budget).unwrap().iter().map(|row| row[&StmtId(0)].clone()).collect_vec(),
        [t.clone(), &t + &i]
    );

    let most = group.restrict(|_| Some(Constraint::le(1, &i).into()), budget).unwrap();
    let tree = Tree::Sequence(vec![rhomb_schedule::Branch {
        pieces: most.pieces().clone(),
        tree: source_order(&most, budget).unwrap(),
    }]);
    assert_eq!(check_schedule(&program, &tree, budget), Err(Illegal::Miscounted(StmtId(0))));
}
