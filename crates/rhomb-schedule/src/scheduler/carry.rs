//! A row that carries as many edges as it can (Feautrier, "Some efficient solutions to the affine scheduling
//! problem, part II", 1992).
//!
//! Each edge has a variable that is 1 if it is not carried, and its distances are at least 1 less that. The sum of
//! these variables is the first objective.

use itertools::Itertools;
use rhomb_sets::{Aff, Constraint, Int, Var};

use super::Result;
use super::problem::{Edge, Graph, Problem};
use super::program::{Layout, Lazy, Unit, sum};
use super::row::Rows;
use crate::{Node, vars};

impl Problem<'_> {
    /// The subtree that starts with a carrying row, or with a sequence of `sccs` if that does as well.
    pub(super) fn carry(&self, graph: Graph, sccs: Vec<Vec<usize>>) -> Result<Node> {
        let has_self = self.options.carry_self_first
            && graph.edges.iter().any(|edge| edge.orders() && edge.source == edge.sink);
        let attempts = [(true, true), (false, true), (false, false)].into_iter().skip(usize::from(!has_self));
        let found = attempts
            .map(|(only_self, avoid_coalescing)| self.carrying_row(&graph, only_self, avoid_coalescing));
        let Some(row) = found.flatten_ok().next().transpose()? else {
            return if sccs.len() > 1 { self.split(&graph, true, sccs) } else { self.split_edges(graph) };
        };
        if sccs.len() > 1 && row.iter().all(|(_, value)| !value.mentions(vars::is_iterator)) {
            return self.split(&graph, true, sccs);
        }
        let content = row.iter().fold(Int::ZERO, |gcd, (_, value)| gcd.gcd(&value.content()));
        let scale = if self.options.split_scaled && content > 1 { content } else { Int::ONE };
        let mut rows = Rows::none(&graph);
        rows.push(row.iter().map(|(id, value)| (*id, value.floor_div(&scale))), false);
        let (band, inner) = (self.members(&graph, &rows)?, graph.enter(&rows, self.budget)?);
        let by_remainder = row
            .iter()
            .map(|(id, value)| (value.constant().modulo(&scale), *id))
            .sorted()
            .chunk_by(|pair| pair.0.clone());
        let groups = by_remainder.into_iter().map(|(_, group)| group.map(|pair| pair.1).collect()).collect();
        Ok(Node::Band(band, Box::new(self.split(&inner, true, groups)?)))
    }

    /// When no edge can be carried as a whole, tries once more without the pairs of an instance with itself.
    fn split_edges(&self, graph: Graph) -> Result<Node> {
        let (mut edges, mut has_changed) = (Vec::new(), false);
        for edge in &graph.edges {
            let depths = 0..self.statements[edge.source].depth;
            let same = depths.map(|k| Constraint::equal(vars::iterator(k), vars::sink(k))).collect_vec();
            if edge.source != edge.sink || edge.pairs.relation.excludes(&same, self.budget)? {
                edges.push(edge.clone());
                continue;
            }
            has_changed = true;
            let mut rest = edge.clone();
            for equality in same {
                for side in equality.negations() {
                    let mut part = rest.clone();
                    part.restrict(side);
                    edges.extend((!part.pairs.relation.is_empty(self.budget)?).then_some(part));
                }
                rest.restrict(equality);
            }
        }
        if has_changed { self.subtree(Graph { edges, ..graph }) } else { Err(self.unschedulable(&graph)) }
    }

    /// `None` if it would carry nothing.
    fn carrying_row(
        &self,
        graph: &Graph,
        only_self: bool,
        avoid_coalescing: bool,
    ) -> Result<Option<Vec<(usize, Aff)>>> {
        let is_wanted = |edge: &Edge| edge.orders() && (!only_self || edge.source == edge.sink);
        let unit = |id: usize| Unit::of_statement(id, self.statements[id].entries.len(), Vec::new());
        let (units, n_wanted) =
            (graph.ids().map(unit).collect_vec(), graph.edges.iter().filter(|edge| is_wanted(edge)).count());
        let (layout, mut lazy) = (Layout::new(&units, self.params.len(), 1), Lazy::default());
        let mut program = layout.program(n_wanted);
        let mut misses = (layout.n_vars()..).map(Var::new);
        program.require_non_negative(&(Aff::from(Var(0)) - sum(misses.clone().take(n_wanted))));
        for edge in graph.edges.iter().filter(|edge| edge.orders()) {
            let miss = is_wanted(edge).then(|| misses.next()).flatten();
            program.require(&Constraint::le(miss.map_or(Aff::ZERO, Aff::from), 1));
            for generator in edge.generators(self)? {
                let least =
                    miss.map_or(Aff::ZERO, |miss| (-Aff::from(miss) + 1) * generator.vector.constant());
                lazy.push(
                    layout.distance(edge.source, edge.sink, &generator.vector) - least,
                    generator.is_line,
                );
            }
        }
        let solution = self.solve(&mut program, &[&lazy], &layout, avoid_coalescing)?;
        Ok(solution
            .filter(|solution| solution[0] < n_wanted as i64)
            .map(|solution| layout.rows(&solution).collect()))
    }
}
