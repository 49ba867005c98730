//! The state of top-down scheduling: the instances that reach a point of the tree, and the dependences
//! among them that the loops above have not ordered.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, OverBudget, Polyhedron};

use crate::{Dependence, Lanes, Loop, Pieces, Row, Statement, StmtId, linear, vars};

/// How a row changes along every dependence of a group. Each case includes the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    /// The loop is parallel.
    Zero,
    /// The loop is legal.
    NonNegative,
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub source: StmtId,
    pub sink: StmtId,
    pub relation: Polyhedron,
}

#[derive(Clone, Debug)]
pub struct Group<'a> {
    program: &'a [Statement],
    pieces: Pieces,
    pub(crate) edges: Vec<Edge>,
    level: usize,
    lanes: Vec<Lanes>,
}

impl<'a> Group<'a> {
    /// The whole program, at the root of a tree.
    pub fn new(program: &'a [Statement], dependences: &[Dependence]) -> Self {
        let pieces = program
            .iter()
            .enumerate()
            .map(|(index, statement)| (StmtId(index), statement.domain.clone()))
            .collect();
        let edge =
            |dep: &Dependence| Edge { source: dep.source, sink: dep.sink, relation: dep.relation.clone() };
        Self {
            program,
            pieces,
            edges: dependences.iter().map(edge).sorted().dedup().collect(),
            level: 0,
            lanes: Vec::new(),
        }
    }

    pub fn pieces(&self) -> &Pieces {
        &self.pieces
    }

    pub fn ids(&self) -> impl Iterator<Item = StmtId> + Clone {
        self.pieces.keys().copied()
    }

    pub fn statement(&self, id: StmtId) -> &'a Statement {
        &self.program[id.0]
    }

    /// The level of the next loop's counter.
    pub fn level(&self) -> usize {
        self.level
    }

    /// The loops above that have lanes.
    pub fn lanes(&self) -> &[Lanes] {
        &self.lanes
    }

    pub fn has_dependences(&self) -> bool {
        !self.edges.is_empty()
    }

    /// Iterators of a statement that, once fixed, fix them all.
    pub fn free_iterators(&self, id: StmtId) -> Vec<usize> {
        self.free_directions(id, &[]).into_iter().map(|(depth, _)| depth).collect()
    }

    /// A basis of the directions in which a statement's instances vary while `rows` stay the same.
    pub(crate) fn free_directions(&self, id: StmtId, rows: &[Row]) -> Vec<(usize, Aff)> {
        let equalities = linear::equalities(&self.pieces[&id]);
        let fixed =
            equalities.constraints().iter().map(Constraint::aff).chain(rows.iter().map(|row| &row[&id]));
        linear::null_space(fixed, self.statement(id).depth())
    }

    /// Whether `aff` can differ between two instances of a statement.
    pub fn varies(&self, id: StmtId, aff: &Aff) -> bool {
        aff.divides(vars::is_iterator)
            || self.free_directions(id, &[Row::from([(id, aff.clone())])]).len()
                < self.free_directions(id, &[]).len()
    }

    /// The row that is iterator `depth` for every statement.
    pub fn iterator_row(&self, depth: usize) -> Row {
        self.ids().map(|id| (id, vars::iterator(depth).into())).collect()
    }

    pub fn distance(&self, row: &Row, budget: &Budget) -> Result<Distance, OverBudget> {
        let mut distance = Distance::Zero;
        for edge in &self.edges {
            let change = row[&edge.sink].substitute(&vars::to_sink) - &row[&edge.source];
            if edge.relation.constraints().contains(&Constraint::zero(change.clone())) {
                continue;
            }
            if !edge.relation.excludes(&[Constraint::lt(&change, 0)], budget)? {
                return Ok(Distance::Any);
            }
            if distance == Distance::Zero && !edge.relation.excludes(&[Constraint::lt(0, &change)], budget)? {
                distance = Distance::NonNegative;
            }
        }
        Ok(distance)
    }

    /// The group of one iteration of a loop.
    pub fn enter(&self, lp: &Loop, budget: &Budget) -> Result<Self, OverBudget> {
        let window = |id: StmtId| Polyhedron::new(lp.window(self.level, &lp.row[&id]));
        let edges = self.narrowed_edges(|id| Some(window(id)), budget)?;
        Ok(Self {
            program: self.program,
            pieces: lp.select(self.level, &self.pieces),
            edges,
            level: self.level + lp.step.levels(),
            lanes: self.lanes.iter().copied().chain(Lanes::new(self.level, lp.step)).collect(),
        })
    }

    /// The instances that satisfy the condition that `filter` gives for their statement.
    pub fn restrict(
        &self,
        filter: impl Fn(StmtId) -> Option<Polyhedron>,
        budget: &Budget,
    ) -> Result<Self, OverBudget> {
        let mut pieces = Pieces::new();
        for (&id, domain) in &self.pieces {
            if let Some(condition) = filter(id)
                && !domain.excludes(condition.constraints(), budget)?
            {
                pieces.insert(id, domain.intersect(&condition));
            }
        }
        let edges = self.narrowed_edges(|id| filter(id).filter(|_| pieces.contains_key(&id)), budget)?;
        Ok(Self { program: self.program, pieces, edges, level: self.level, lanes: self.lanes.clone() })
    }

    /// The instances of the given statements.
    pub fn subset(&self, ids: &[StmtId]) -> Self {
        let pieces = ids.iter().map(|&id| (id, self.pieces[&id].clone())).collect();
        let edges = self
            .edges
            .iter()
            .filter(|edge| ids.contains(&edge.source) && ids.contains(&edge.sink))
            .cloned()
            .collect();
        Self { program: self.program, pieces, edges, level: self.level, lanes: self.lanes.clone() }
    }

    fn narrowed_edges(
        &self,
        condition: impl Fn(StmtId) -> Option<Polyhedron>,
        budget: &Budget,
    ) -> Result<Vec<Edge>, OverBudget> {
        let mut edges = Vec::new();
        for edge in &self.edges {
            let Some((source, sink)) = condition(edge.source).zip(condition(edge.sink)) else { continue };
            let more = source.intersect(&sink.substitute(&vars::to_sink));
            if !edge.relation.excludes(more.constraints(), budget)? {
                edges.push(Edge { relation: edge.relation.intersect(&more), ..*edge });
            }
        }
        Ok(edges)
    }

    /// The strongly connected components, in an order in which they may run. Among those that are ready,
    /// the one with the earliest statement goes first.
    pub fn components(&self) -> Vec<Vec<StmtId>> {
        let mut sources = BTreeMap::<StmtId, BTreeSet<StmtId>>::new();
        for edge in &self.edges {
            sources.entry(edge.sink).or_default().insert(edge.source);
        }
        let ancestors = |id: StmtId| {
            let (mut seen, mut waiting) = (BTreeSet::from([id]), vec![id]);
            while let Some(next) = waiting.pop() {
                waiting
                    .extend(sources.get(&next).into_iter().flatten().filter(|&&source| seen.insert(source)));
            }
            (id, seen)
        };
        let mut left: BTreeMap<_, _> = self.ids().map(ancestors).collect();
        let mut components = Vec::new();
        // A statement is ready when each of its remaining ancestors is also its descendant.
        while let Some((_, ready)) = left.iter().find(|(id, above)| {
            above.iter().all(|other| left.get(other).is_none_or(|theirs| theirs.contains(id)))
        }) {
            let component = ready.iter().copied().filter(|id| left.contains_key(id)).collect_vec();
            left.retain(|id, _| !component.contains(id));
            components.push(component);
        }
        components
    }
}
