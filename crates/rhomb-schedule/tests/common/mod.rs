//! Running generated code, and reading a schedule tree one instance at a time.

#![allow(dead_code, reason = "each test binary uses its own part of this")]

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rhomb_schedule::{Code, Command, Node, vars};
use rhomb_sets::{Aff, Int, Params, Set, Spaced, Var};

/// The seeds to try: the first `count`, or those that `RHOMB_SEEDS=FROM..TO` names.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let chosen = std::env::var("RHOMB_SEEDS").ok();
    let range = chosen.as_ref().and_then(|range| range.split_once(".."));
    range.map_or(0..count, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

/// The files with this extension below a folder of the corpus; none if there is no corpus.
pub fn corpus(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let Ok(entries) =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/isl").join(folder).read_dir()
    else {
        eprintln!("skipped: there is no ../shared/corpus");
        return Vec::new();
    };
    let paths = entries.map(|entry| entry.unwrap().path()).sorted();
    let all = paths.flat_map(|path| if path.is_dir() { corpus(&path, extension) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// A statement's name and coordinates.
pub type Instance = (String, Vec<Int>);

struct Machine<'a> {
    params: &'a [Int],
    counters: Vec<Int>,
    trace: Vec<Instance>,
    fuel: usize,
}

impl Machine<'_> {
    fn variable(&self, var: Var) -> Int {
        if let vars::Role::Counter(depth) = vars::role(var) {
            &self.counters[depth]
        } else {
            &self.params[var.index()]
        }
        .clone()
    }

    fn values(&self, list: &[Aff]) -> Vec<Int> {
        list.iter().map(|aff| aff.evaluate(&|var| self.variable(var))).collect()
    }

    /// `None` if the fuel ran out.
    fn run(&mut self, commands: &[Command]) -> Option<()> {
        commands.iter().try_for_each(|command| match command {
            Command::Call { name, arguments } => {
                self.trace.push((name.to_string(), self.values(arguments)));
                Some(())
            }
            Command::Mark { body, .. } => self.run(body),
            Command::If { condition, then, otherwise } => {
                self.run(if condition.iter().all(|region| region.contains(&|var| self.variable(var))) {
                    then
                } else {
                    otherwise
                })
            }
            Command::For { range, body } => {
                let mut value =
                    range.lower.iter().filter_map(|list| self.values(list).into_iter().max()).min().unwrap();
                let last = range.upper.iter().filter_map(|list| self.values(list).into_iter().min()).max();
                while last.as_ref().is_none_or(|last| value <= *last) {
                    self.fuel = self.fuel.checked_sub(1)?;
                    self.counters.resize(range.depth, Int::from(i64::MAX));
                    self.counters.push(value.clone());
                    self.run(body)?;
                    value = value + &range.stride;
                }
                Some(())
            }
        })
    }
}

/// The calls that `code` makes in at most `fuel` iterations, and whether those are all.
pub fn run(code: &Code, params: &[Int], fuel: usize) -> (Vec<Instance>, bool) {
    let mut machine = Machine { params, counters: Vec::new(), trace: Vec::new(), fuel };
    let is_complete = machine.run(&code.body).is_some();
    (machine.trace, is_complete)
}

pub fn is_named(set: &Set, (name, coordinates): &Instance) -> bool {
    set.tuple().is_some_and(|tuple| *tuple.name == **name && tuple.len == coordinates.len())
}

/// The tree with all its parts over `params`.
pub fn aligned(root: Node, params: &Params) -> Node {
    let align = |branches: Vec<(rhomb_sets::UnionSet, Node)>| {
        branches.into_iter().map(|(filter, child)| (filter.with_params(params), child)).collect()
    };
    let mut change = |node| match node {
        Node::Band(band, child) => Ok::<_, ()>(Node::Band(
            rhomb_schedule::Band { members: band.members.with_params(params), ..band },
            child,
        )),
        Node::Sequence(branches) => Ok(Node::Sequence(align(branches))),
        Node::Set(branches) => Ok(Node::Set(align(branches))),
        Node::Filter(filter, child) => Ok(Node::Filter(filter.with_params(params), child)),
        other => Ok(other),
    };
    root.rewrite(&mut change).unwrap()
}

/// The values of the band members and the indices of the branches above an instance, each with whether it orders.
pub fn time(node: &Node, params: &[Int], instance: &Instance) -> Vec<(Int, bool)> {
    let point = [params, &instance.1].concat();
    let (own, child) = match node {
        Node::Leaf => return Vec::new(),
        Node::Band(band, child) => {
            let value = |member: &rhomb_sets::UnionPwAff| {
                let function = member.members().iter().find(|function| {
                    function
                        .space()
                        .tuples()
                        .iter()
                        .all(|tuple| *tuple.name == *instance.0 && tuple.len == instance.1.len())
                });
                (function.unwrap().evaluate(&point).unwrap().floor(), true)
            };
            (band.members.entries().iter().map(value).collect(), &**child)
        }
        Node::Sequence(branches) | Node::Set(branches) => {
            let admits = |set: &Set| is_named(set, instance) && set.contains(&point);
            let index = branches.iter().position(|(filter, _)| filter.members().iter().any(admits)).unwrap();
            (vec![(Int::from(index as i64), matches!(node, Node::Sequence(_)))], &branches[index].1)
        }
        _ => (Vec::new(), node.children()[0]),
    };
    [own, time(child, params, instance)].concat()
}

/// `Equal` if the two times are not ordered.
pub fn compare(a: &[(Int, bool)], b: &[(Int, bool)]) -> Ordering {
    a.iter().zip(b).find(|(a, b)| a != b).filter(|(a, _)| a.1).map_or(Ordering::Equal, |(a, b)| a.0.cmp(&b.0))
}
