//! Fusing strongly connected components step by step.
//!
//! Each component starts as a *cluster* with a band of its own. Proximity edges are taken in turn, those that tie
//! the most iterators first. The clusters at the ends of one, with all that lie between them, get a common band
//! whose rows combine their own. It is kept if the edge's pairs come to lie close together.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_sets::{Constraint, Solver};

use super::problem::{Edge, Graph, Problem};
use super::program::Unit;
use super::row::Rows;
use super::{Branch, Result};
use crate::graph::{strong_components, weak_components};
use crate::{Node, vars};

/// Pairs are close in a row if their values differ by at most this.
const CLOSE: i64 = 2;

/// The number of equalities between the iterators of an edge's two ends.
fn weight(edge: &Edge) -> usize {
    let has = |c: &Constraint, role: fn(usize) -> rhomb_sets::Var, next: fn(usize) -> rhomb_sets::Var| {
        c.aff().mentions(|var| (role(0)..next(0)).contains(&var))
    };
    let ties = |c: &&Constraint| {
        c.is_equality() && has(c, vars::iterator, vars::sink) && has(c, vars::sink, vars::between)
    };
    edge.pairs.relation.constraints().iter().filter(ties).count()
}

/// The cluster of each statement.
fn membership(clusters: &[Rows]) -> BTreeMap<usize, usize> {
    clusters
        .iter()
        .enumerate()
        .flat_map(|(index, rows)| rows.values.keys().map(move |&id| (id, index)))
        .collect()
}

/// The edges that order different clusters.
fn links(graph: &Graph, cluster_of: &BTreeMap<usize, usize>) -> Vec<(usize, usize)> {
    let all = graph
        .edges
        .iter()
        .filter(|edge| edge.orders())
        .map(|edge| (cluster_of[&edge.source], cluster_of[&edge.sink]));
    all.filter(|(from, to)| from != to).sorted().dedup().collect()
}

fn statements(rows: &Rows) -> Vec<usize> {
    rows.values.keys().copied().collect()
}

impl Problem<'_> {
    pub(super) fn cluster(&self, graph: &Graph, sccs: Vec<Vec<usize>>) -> Result<Node> {
        let (mut clusters, mut stuck) = (Vec::new(), Vec::new());
        for scc in sccs {
            let own = graph.subgraph(&scc);
            let rows = self.band(&own, &own.units(self))?;
            if rows.len() == 0 && own.depth_left(self) > 0 {
                stuck.extend(scc);
            }
            clusters.push(rows);
        }
        let mut cluster_of = membership(&clusters);
        let attracts = |edge: &&Edge| edge.kinds.proximity || (self.options.whole_component && edge.orders());
        let candidates = graph.edges.iter().filter(attracts).map(|edge| (weight(edge), edge));
        let order = |&(weight, edge): &(usize, &Edge)| {
            (std::cmp::Reverse(weight), cluster_of[&edge.source].abs_diff(cluster_of[&edge.sink]))
        };
        let mut refused = Vec::new();
        for (weight, edge) in candidates.sorted_by_key(order) {
            let (from, to) = (cluster_of[&edge.source], cluster_of[&edge.sink]);
            if from == to || clusters[from].len() + clusters[to].len() == 0 {
                continue;
            }
            let links = links(graph, &cluster_of).into_iter().chain([(from, to), (to, from)]).collect_vec();
            let group = strong_components(clusters.len(), &links)
                .into_iter()
                .find(|group| group.contains(&from))
                .unwrap_or_default();
            let ids = group.iter().flat_map(|&index| statements(&clusters[index])).sorted().collect_vec();
            if refused.contains(&ids) || ids.iter().any(|id| stuck.contains(id)) {
                continue;
            }
            match self
                .fuse(&graph.subgraph(&ids), &group.iter().map(|&index| &clusters[index]).collect_vec())?
            {
                Some(rows) if self.is_close(edge, weight, &rows)? => {
                    group[1..].iter().rev().for_each(|&index| drop(clusters.remove(index)));
                    clusters[group[0]] = rows;
                    cluster_of = membership(&clusters);
                }
                _ => refused.push(ids),
            }
        }
        let links = links(graph, &cluster_of);
        let branch = |rows: Rows| {
            Ok(Some((statements(&rows), self.with_band(graph.subgraph(&statements(&rows)), rows)?)))
        };
        let mut branches: Vec<Option<Branch>> = clusters.into_iter().map(branch).collect::<Result<_>>()?;
        Ok(self.arrange(&(0..branches.len()).collect_vec(), &links, &mut branches)?.1)
    }

    /// A common band for the clusters, if the options allow it.
    fn fuse(&self, graph: &Graph, clusters: &[&Rows]) -> Result<Option<Rows>> {
        let unit = |rows: &&Rows| Unit {
            coordinates: rows.values.clone(),
            depth: rows.len(),
            fixed: Vec::new(),
            statement: None,
        };
        let rows = self.band(graph, &clusters.iter().map(unit).collect_vec())?;
        let n_coincident =
            |rows: &Rows| rows.coincident.iter().filter(|&&is_coincident| is_coincident).count();
        let loses = |count: &dyn Fn(&Rows) -> usize| clusters.iter().any(|own| count(own) > count(&rows));
        let is_worse = (self.options.maximize_band_depth && loses(&Rows::len))
            || (self.options.maximize_coincidence && loses(&n_coincident));
        Ok((rows.len() > 0 && !is_worse).then_some(rows))
    }

    /// Whether the pairs of `edge` are close in as many rows as they have iterators tied.
    fn is_close(&self, edge: &Edge, weight: usize, rows: &Rows) -> Result<bool> {
        let (mut pairs, mut n_close) = (Solver::new(&edge.pairs.relation), 0);
        for distance in (0..rows.len()).map(|index| edge.distance(rows, index)) {
            let window = [Constraint::le(-CLOSE, &distance), Constraint::le(distance, CLOSE)];
            n_close += usize::from(pairs.implies_all(&window.into_iter().collect(), self.budget)?);
        }
        Ok(n_close >= weight.min(rows.len()))
    }

    /// Nests sets and sequences so that little more is ordered than `links` demand: what is not connected forms a
    /// set, and otherwise the branches that nothing follows come last.
    fn arrange(
        &self,
        chosen: &[usize],
        links: &[(usize, usize)],
        branches: &mut [Option<Branch>],
    ) -> Result<Branch> {
        let (mut rest, mut layers) = (chosen.to_vec(), Vec::new());
        while !rest.is_empty() {
            let place = |index| rest.binary_search(&index).ok();
            let inner = links.iter().filter_map(|&(from, to)| place(from).zip(place(to))).collect_vec();
            let components = weak_components(rest.len(), &inner);
            let mut layer = Vec::new();
            if components.len() > 1 {
                for component in components {
                    layer.push(self.arrange(
                        &component.iter().map(|&k| rest[k]).collect_vec(),
                        links,
                        branches,
                    )?);
                }
            } else {
                layer.extend(
                    (0..rest.len())
                        .filter(|&k| inner.iter().all(|link| link.0 != k))
                        .filter_map(|k| branches[rest[k]].take()),
                );
            }
            rest.retain(|&index| branches[index].is_some());
            layers.push(self.join(!self.options.separate_components, layer)?);
        }
        layers.reverse();
        self.join(true, layers)
    }

    fn join(&self, is_ordered: bool, branches: Vec<Branch>) -> Result<Branch> {
        Ok((branches.iter().flat_map(|(ids, _)| ids).copied().collect(), self.compose(is_ordered, branches)?))
    }
}
