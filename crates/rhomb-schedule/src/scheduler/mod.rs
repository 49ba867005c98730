//! Computing a schedule tree from schedule constraints (Verdoolaege and Janssens, "Scheduling for PPCG", 2017).
//!
//! From the root down, the statements that reach a node are split into components that share no constraint.
//! Each strongly connected component gets a permutable band (`row`), and neighbours are then fused while that
//! keeps dependent instances close (`cluster`). Where there is no band, one row carries as many dependences as
//! it can (`carry`). What the rows leave unordered goes on to the subtree.

mod carry;
mod cluster;
mod constraints;
mod problem;
pub(crate) mod program;
mod row;

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, MultiUnionPwAff, PwAff, UnionPwAff, UnionSet};

pub use self::constraints::{Algorithm, Constraints, SchedulerOptions};
use self::problem::{Graph, Problem};
use self::row::Rows;
use crate::graph::{strong_components, weak_components};
use crate::{Band, Node, Schedule, ScheduleError};

type Result<T> = std::result::Result<T, ScheduleError>;

impl Constraints {
    /// A schedule that satisfies these constraints.
    ///
    /// ```
    /// use rhomb_schedule::Constraints;
    ///
    /// let constraints: Constraints = r#"
    ///     domain: [n] -> { S[t, i] : 0 <= t, i < n }
    ///     validity: { S[t, i] -> S[t + 1, j] : i - 1 <= j <= i + 1 }
    /// "#.parse()?;
    /// let budget = &Default::default();
    /// let schedule = constraints.schedule(&Default::default(), budget)?;
    /// assert!(schedule.to_string().contains("{ S[i0, i1] -> [(i0 + i1)] }"));
    /// assert_eq!(schedule.check(&constraints, budget)?, None);
    /// # Ok::<(), rhomb_schedule::ScheduleError>(())
    /// ```
    pub fn schedule(&self, options: &SchedulerOptions, budget: &Budget) -> Result<Schedule> {
        let (problem, graph) = Problem::new(self, options, budget)?;
        Ok(Schedule { domain: self.domain.clone(), root: problem.subtree(graph)? })
    }
}

/// Statements, and the subtree that orders them.
type Branch = (Vec<usize>, Node);

impl Problem<'_> {
    fn filter(&self, statements: &[usize]) -> Result<UnionSet> {
        Ok(UnionSet::new(
            &self.params,
            statements.iter().map(|&id| self.statements[id].universe.clone()),
            self.budget,
        )?)
    }

    /// A sequence or a set of the branches. Children of the same kind are spliced in.
    fn compose(&self, is_ordered: bool, mut branches: Vec<Branch>) -> Result<Node> {
        if branches.len() <= 1 {
            return Ok(branches.pop().map_or(Node::Leaf, |(_, only)| only));
        }
        let mut children = Vec::new();
        for (statements, node) in branches {
            match (node, is_ordered) {
                (Node::Sequence(inner), true) | (Node::Set(inner), false) => children.extend(inner),
                (node, _) => children.push((self.filter(&statements)?, node)),
            }
        }
        Ok(if is_ordered { Node::Sequence(children) } else { Node::Set(children) })
    }

    /// Schedules each group of statements on its own.
    fn split(&self, graph: &Graph, is_ordered: bool, groups: Vec<Vec<usize>>) -> Result<Node> {
        let branch = |group: Vec<usize>| self.subtree(graph.subgraph(&group)).map(|node| (group, node));
        self.compose(is_ordered, groups.into_iter().map(branch).try_collect()?)
    }

    fn subtree(&self, graph: Graph) -> Result<Node> {
        self.budget.spend(1 + graph.edges.len())?;
        let components = graph.components(weak_components, |_| true);
        if components.len() != 1 && !self.options.serialize_sccs {
            return self.split(&graph, !self.options.separate_components, components);
        }
        let sccs = graph.components(strong_components, |edge| edge.orders());
        if sccs.len() != 1 && self.options.serialize_sccs {
            return self.split(&graph, true, sccs);
        }
        if self.options.algorithm == Algorithm::Feautrier && graph.edges.iter().any(|edge| edge.orders()) {
            return self.carry(graph, sccs);
        }
        let depth = graph.depth_left(self);
        if sccs.len() == 1 || (self.options.whole_component && depth > 0) {
            let rows = self.band(&graph, &graph.units(self))?;
            let is_shallow = self.options.maximize_band_depth && rows.len() < depth;
            if sccs.len() == 1 || (rows.len() > 0 && !is_shallow) {
                return self.with_band(graph, rows);
            }
        }
        self.cluster(&graph, sccs)
    }

    /// The subtree that starts with `rows`. If there are none, the graph is strongly connected.
    fn with_band(&self, graph: Graph, rows: Rows) -> Result<Node> {
        if rows.len() > 0 {
            let band = Band {
                permutable: true,
                coincident: rows.coincident.clone(),
                ..self.members(&graph, &rows)?
            };
            return Ok(Node::Band(band, Box::new(self.subtree(graph.enter(&rows, self.budget)?)?)));
        }
        let ids = graph.ids().collect_vec();
        if graph.edges.iter().any(|edge| edge.orders()) {
            self.carry(graph, vec![ids])
        } else if graph.depth_left(self) == 0 {
            Ok(Node::Leaf)
        } else if graph.edges.is_empty() {
            Err(self.unschedulable(&graph))
        } else {
            // Only wishes are left, and no row grants them.
            self.subtree(Graph { edges: Vec::new(), ..graph })
        }
    }

    fn unschedulable(&self, graph: &Graph) -> ScheduleError {
        ScheduleError::Unschedulable(
            graph.ids().filter_map(|id| self.statements[id].universe.tuple()).join(", "),
        )
    }

    fn members(&self, graph: &Graph, rows: &Rows) -> Result<Band> {
        let function = |id: usize, row: &Aff| {
            PwAff::new(&self.statements[id].universe, self.statements[id].in_own_space(row))
        };
        let member = |k: usize| {
            UnionPwAff::new(
                &self.params,
                graph.ids().map(|id| function(id, &rows.values[&id][k])),
                self.budget,
            )
        };
        Ok(Band::new(MultiUnionPwAff::new("", (0..rows.len()).map(member).try_collect()?)))
    }
}
