//! Statements and the edges between them, as the scheduler sees them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use rhomb_sets::{
    Aff, Budget, Constraint, Generator, Int, Map, OverBudget, Params, Polyhedron, Region, Set, Solver,
    Spaced, Tuple, Var,
};

use super::program::{Unit, distance_generators};
use super::row::Rows;
use super::{Constraints, Result, SchedulerOptions};
use crate::{linear, vars};

pub(super) struct Statement {
    /// All points of the statement's space.
    pub universe: Set,
    /// The entry that each iterator stands for. The first `depth` determine the others, which bands do not use.
    pub entries: Vec<usize>,
    pub depth: usize,
    domain: Region,
    /// For each iterator, the difference between its extreme values, if it has them.
    sizes: OnceCell<Vec<Option<Int>>>,
}

impl Statement {
    fn new(set: &Set, budget: &Budget) -> Result<Self> {
        let (len, n_params) = (set.space().n_dims(), set.params().len());
        let domain =
            set.region().rename(&|var| var.index().checked_sub(n_params).map_or(var, vars::iterator));
        let is_plain = |c: &Constraint| {
            !c.is_equality() && c.aff().terms().iter().all(|(term, a)| a.is_unit() && term.as_var().is_some())
        };
        let mut free = (0..len).collect_vec();
        if !domain.parts().iter().any(|part| part.constraints().iter().all(is_plain)) {
            let hull = Polyhedron::envelope(domain.parts(), budget)?;
            let pairs = hull.intersect(&hull.rename(&vars::as_sink));
            for entry in (0..len).rev() {
                let others = free
                    .iter()
                    .filter(|&&other| other != entry)
                    .map(|&k| Constraint::equal(vars::iterator(k), vars::sink(k)));
                if pairs
                    .with(others)
                    .excludes(&[Constraint::lt(vars::iterator(entry), vars::sink(entry))], budget)?
                {
                    free.retain(|&other| other != entry);
                }
            }
        }
        let entries =
            free.iter().copied().chain((0..len).filter(|entry| !free.contains(entry))).collect_vec();
        let mut statement =
            Self { universe: set.universe(), entries, depth: free.len(), domain, sizes: OnceCell::new() };
        statement.domain = set.region().rename(&|var| {
            var.index().checked_sub(n_params).map_or(var, |k| statement.var(k, vars::iterator))
        });
        Ok(statement)
    }

    fn var(&self, entry: usize, role: fn(usize) -> Var) -> Var {
        role(self.entries.iter().position(|&own| own == entry).expect("each entry has an iterator"))
    }

    pub fn in_own_space(&self, row: &Aff) -> Aff {
        row.rename(&|var| match vars::role(var) {
            vars::Role::Iterator(depth) => self.universe.space().dim(self.entries[depth]),
            _ => var,
        })
    }

    /// A size for the coefficient of an iterator, below which a row cannot run through all of another loop for each
    /// of its values.
    pub fn coalescing_limit(&self, iterator: usize, budget: &Budget) -> Result<Option<Int>> {
        if self.sizes.get().is_none() {
            let least = |aff: Aff| self.domain.minimum(&aff, budget).map(|least| least.value());
            let size = |var: Var| {
                Ok::<_, OverBudget>(
                    least(var.into())?.zip(least(-Aff::from(var))?).map(|(low, high)| -high - low),
                )
            };
            let sizes = (0..self.entries.len()).map(vars::iterator).map(size).try_collect()?;
            self.sizes.get_or_init(|| sizes);
        }
        let others = self
            .sizes
            .get()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|&(other, _)| other != iterator && other < self.depth);
        Ok(others
            .filter_map(|(_, size)| size.clone())
            .min()
            .map(|size| size.div_ceil(&2.into()).max(Int::ONE)))
    }
}

/// The relations of [`Constraints`] that an edge is part of.
#[derive(Clone, Copy, Default)]
pub(super) struct Kinds {
    pub validity: bool,
    pub proximity: bool,
    pub coincidence: bool,
    pub condition: bool,
    pub conditional: bool,
}

/// A convex set of pairs, over the source's iterators and the sink iterators.
pub(super) struct Pairs {
    pub relation: Polyhedron,
    generators: OnceCell<Vec<Generator>>,
}

#[derive(Clone)]
pub(super) struct Edge {
    pub source: usize,
    pub sink: usize,
    pub kinds: Kinds,
    /// The tags of the two ends, for a condition or a conditional edge.
    tags: [Option<Tuple>; 2],
    pub pairs: Rc<Pairs>,
}

impl Edge {
    /// Whether the edge may have to run forwards.
    pub fn orders(&self) -> bool {
        self.kinds.validity || self.kinds.conditional
    }

    pub fn restrict(&mut self, constraint: Constraint) {
        self.pairs =
            Rc::new(Pairs { relation: self.pairs.relation.with([constraint]), generators: OnceCell::new() });
    }

    pub fn generators(&self, problem: &Problem) -> Result<&[Generator]> {
        if self.pairs.generators.get().is_none() {
            let depths = [self.source, self.sink].map(|id| problem.statements[id].entries.len());
            let found = distance_generators(
                &self.pairs.relation,
                problem.params.len(),
                depths,
                self.source == self.sink,
                problem.budget,
            )?;
            self.pairs.generators.get_or_init(|| found);
        }
        Ok(self.pairs.generators.get().map_or(&[], Vec::as_slice))
    }

    /// The change of a row along the edge.
    pub fn distance(&self, rows: &Rows, index: usize) -> Aff {
        rows.values[&self.sink][index].rename(&vars::as_sink) - &rows.values[&self.source][index]
    }

    /// Whether some pair has different values in one of the rows.
    pub fn is_spread(&self, rows: &Rows, budget: &Budget) -> Result<bool> {
        let together = (0..rows.len()).map(|index| Constraint::zero(self.distance(rows, index)));
        Ok(!Solver::new(&self.pairs.relation).implies_all(&together.collect(), budget)?)
    }

    /// Whether one of the two can start where the other ends.
    pub fn is_adjacent(&self, other: &Self, budget: &Budget) -> Result<bool> {
        for (first, second) in [(self, other), (other, self)] {
            let onward = |var| match vars::role(var) {
                vars::Role::Sink(depth) => vars::between(depth),
                _ => vars::as_sink(var),
            };
            if first.sink == second.source
                && first.tags[1] == second.tags[0]
                && !first
                    .pairs
                    .relation
                    .excludes(second.pairs.relation.rename(&onward).constraints(), budget)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) struct Problem<'a> {
    pub params: Params,
    pub statements: Vec<Statement>,
    pub options: &'a SchedulerOptions,
    pub budget: &'a Budget,
}

/// The statements that reach a node, and the pairs that the nodes above left unordered.
pub(super) struct Graph {
    /// For each statement, the rows above.
    pub outer: BTreeMap<usize, Rc<Vec<Aff>>>,
    pub edges: Vec<Edge>,
}

impl<'a> Problem<'a> {
    pub fn new(
        constraints: &Constraints,
        options: &'a SchedulerOptions,
        budget: &'a Budget,
    ) -> Result<(Self, Graph)> {
        let params = constraints.params();
        let domain = constraints.domain.intersect_params(&constraints.context, budget)?.with_params(&params);
        let sets = domain.members().iter().filter(|set| set.tuple().is_some()).collect_vec();
        let problem = Self {
            statements: sets.iter().map(|set| Statement::new(set, budget)).try_collect()?,
            params,
            options,
            budget,
        };
        let mut found = BTreeMap::<_, Kinds>::new();
        let marks: [fn(&mut Kinds) -> &mut bool; 5] = [
            |k| &mut k.validity,
            |k| &mut k.proximity,
            |k| &mut k.coincidence,
            |k| &mut k.condition,
            |k| &mut k.conditional,
        ];
        for (relation, mark) in constraints.relations().into_iter().zip(marks) {
            relation.members().iter().for_each(|map| *mark(found.entry(map).or_default()) = true);
        }
        let mut edges = Vec::new();
        for (map, kinds) in found {
            problem.add_edges(&map.with_params(&problem.params), kinds, &mut edges)?;
        }
        Ok((problem, Graph { outer: (0..sets.len()).map(|id| (id, Rc::default())).collect(), edges }))
    }

    /// The statement that one side of a relation names, and its tag.
    fn end(&self, tuple: &Tuple) -> Option<(usize, Option<Tuple>)> {
        let find = |tuple| {
            self.statements.binary_search_by(|statement| statement.universe.tuple().cmp(&Some(tuple))).ok()
        };
        find(tuple)
            .map(|id| (id, None))
            .or_else(|| tuple.as_pair().and_then(|(own, tag)| Some((find(own)?, Some(tag.clone())))))
    }

    fn add_edges(&self, map: &Map, kinds: Kinds, edges: &mut Vec<Edge>) -> Result<()> {
        let (from, to) = map.tuples();
        let Some(((source, source_tag), (sink, sink_tag))) = self.end(from).zip(self.end(to)) else {
            return Ok(());
        };
        let (first, second) = (&self.statements[source], &self.statements[sink]);
        let mut region = map.region().rename(&|var| match var.index().checked_sub(self.params.len()) {
            None => var,
            Some(dim) if dim < first.entries.len() => first.var(dim, vars::iterator),
            Some(dim) if (from.len..from.len + second.entries.len()).contains(&dim) => {
                second.var(dim - from.len, vars::sink)
            }
            Some(dim) => vars::between(dim),
        });
        if source_tag.is_some() || sink_tag.is_some() {
            region = region.project(|var| var >= vars::between(0), self.budget)?;
        }
        let region = region
            .intersect(&first.domain, self.budget)?
            .intersect(&second.domain.rename(&vars::as_sink), self.budget)?;
        let same: Polyhedron =
            (0..first.depth).map(|k| Constraint::equal(vars::iterator(k), vars::sink(k))).collect();
        for relation in region.into_parts() {
            if source != sink
                || kinds.condition
                || !same.constraints().iter().all(|c| relation.plainly_implies(c))
            {
                let pairs = Rc::new(Pairs { relation, generators: OnceCell::new() });
                edges.push(Edge { source, sink, kinds, tags: [source_tag.clone(), sink_tag.clone()], pairs });
            }
        }
        Ok(())
    }
}

type Components = fn(usize, &[(usize, usize)]) -> Vec<Vec<usize>>;

impl Graph {
    pub fn ids(&self) -> impl Iterator<Item = usize> {
        self.outer.keys().copied()
    }

    /// The statements in the components that `find` makes of the edges that `counts` accepts.
    pub fn components(&self, find: Components, counts: impl Fn(&Edge) -> bool) -> Vec<Vec<usize>> {
        let ids = self.ids().collect_vec();
        let index = |id| ids.partition_point(|&other| other < id);
        let edges = self.edges.iter().filter(|edge| edge.source != edge.sink && counts(edge));
        let found = find(ids.len(), &edges.map(|edge| (index(edge.source), index(edge.sink))).collect_vec());
        found.into_iter().map(|component| component.into_iter().map(|index| ids[index]).collect()).collect()
    }

    pub fn subgraph(&self, ids: &[usize]) -> Self {
        let outer: BTreeMap<_, _> = ids.iter().map(|&id| (id, self.outer[&id].clone())).collect();
        let edges = self
            .edges
            .iter()
            .filter(|edge| outer.contains_key(&edge.source) && outer.contains_key(&edge.sink));
        Self { edges: edges.cloned().collect(), outer }
    }

    /// The most rows that a statement still needs.
    pub fn depth_left(&self, problem: &Problem) -> usize {
        self.outer
            .iter()
            .map(|(&id, rows)| linear::null_space(rows.iter(), problem.statements[id].depth).len())
            .max()
            .unwrap_or(0)
    }

    /// Each statement on its own, with its iterators as coordinates.
    pub fn units(&self, problem: &Problem) -> Vec<Unit> {
        self.outer
            .iter()
            .map(|(&id, rows)| Unit::of_statement(id, problem.statements[id].depth, rows.to_vec()))
            .collect()
    }

    /// The graph of one iteration of `rows`.
    pub fn enter(mut self, rows: &Rows, budget: &Budget) -> Result<Self> {
        // A conditional edge next to a condition that these rows carry can never be excused again.
        let mut carried = Vec::new();
        for edge in self.edges.iter().filter(|edge| edge.kinds.condition) {
            carried.extend(edge.is_spread(rows, budget)?.then(|| edge.clone()));
        }
        let mut edges = Vec::new();
        for mut edge in self.edges {
            for condition in carried.iter().filter(|_| edge.kinds.conditional) {
                edge.kinds.validity = edge.kinds.validity || edge.is_adjacent(condition, budget)?;
            }
            let relation = edge
                .pairs
                .relation
                .with((0..rows.len()).map(|index| Constraint::zero(edge.distance(rows, index))));
            if relation == edge.pairs.relation {
                edges.push(edge);
            } else if !relation.is_empty(budget)? {
                edges.push(Edge { pairs: Rc::new(Pairs { relation, generators: OnceCell::new() }), ..edge });
            }
        }
        self.outer.iter_mut().for_each(|(id, outer)| Rc::make_mut(outer).extend_from_slice(&rows.values[id]));
        Ok(Self { outer: self.outer, edges })
    }
}
