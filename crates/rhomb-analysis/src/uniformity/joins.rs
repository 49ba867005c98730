//! Where the lanes that a branch has parted meet again.
//!
//! A *join* of a branch is a block that two paths from it reach with no other block in common. Lanes meet only
//! within one round of a cycle, so joins are sought in an acyclic graph of *rounds*. There each cycle has one
//! more node, its *turn*, which takes its back edges and leads to all its exits: a lane that goes round again
//! may later leave by any of them. Each edge out of a cycle is a node too, where such a lane meets those that
//! left before it.
//!
//! Each successor of the branch starts a label, and a node that gets two labels is a join and starts a new one
//! (Rosemann, Moll and Hack, "An abstract interpretation for SPMD divergence on reducible control flow graphs",
//! 2021). A label jumps straight to its node's dominance frontier, and the search ends when only one is left.
//! So a branch costs about as much as it has joins.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use rhomb_ir::{BlockId, Cfg, Dominators};
use smallvec::SmallVec;

use super::Graph;
use crate::{CycleId, Cycles};

type Edges = SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Join {
    /// Lanes come to this block by different edges.
    Block(BlockId),
    /// Lanes come to this block by one edge out of a cycle, in different rounds.
    Exit(BlockId),
}

impl Join {
    pub fn block(self) -> BlockId {
        let (Self::Block(block) | Self::Exit(block)) = self;
        block
    }
}

pub(super) struct Rounds<'a> {
    cycles: &'a Cycles,
    /// The turns are numbered from here on, and then the exits.
    n_blocks: usize,
    /// The block that each exit leads to.
    exits: Vec<BlockId>,
    successors: Edges,
    cfg: Cfg,
    frontiers: Edges,
    /// For each cycle, the innermost and the outermost irreducible one among it and those around it.
    irreducible: SecondaryMap<CycleId, Option<[CycleId; 2]>>,
}

impl<'a> Rounds<'a> {
    pub fn new(graph: &Graph, cfg: &Cfg, cycles: &'a Cycles) -> Self {
        let n_blocks = graph.successors.len();
        let turn = |id: CycleId| BlockId::new(n_blocks + id.index());
        let mut successors = Edges::with_capacity(n_blocks + cycles.ids().len());
        let mut exits = Vec::new();
        for &block in cfg.order() {
            for &to in graph.successors[block].iter().sorted().dedup() {
                let closed = cycles
                    .around(to)
                    .next()
                    .filter(|&id| cycles[id].header() == to && cycles.contains(id, block));
                let mut next = closed.map_or(to, turn);
                if cycles.left(block, to).next().is_some() {
                    let exit = BlockId::new(n_blocks + cycles.ids().len() + exits.len());
                    successors[exit].push(std::mem::replace(&mut next, exit));
                    exits.push(to);
                }
                successors[block].push(next);
                cycles.left(block, to).for_each(|id| successors[turn(id)].push(next));
            }
        }
        let rounds = Cfg::of_graph(cfg.order()[0], |node| &successors[node]);
        let (dominators, mut frontiers) = (Dominators::new(&rounds), Edges::new());
        for &node in rounds.order() {
            for mut runner in rounds.predecessors(node).iter().copied() {
                while Some(runner) != dominators.parent(node) && frontiers[runner].last() != Some(&node) {
                    frontiers[runner].push(node);
                    runner = dominators.parent(runner).expect("the entry dominates all");
                }
            }
        }
        let mut irreducible = SecondaryMap::<CycleId, Option<[CycleId; 2]>>::new();
        for id in cycles.ids().rev() {
            let outer = cycles[id].parent.and_then(|parent| irreducible[parent]);
            irreducible[id] = if cycles[id].is_reducible() {
                outer
            } else {
                Some([id, outer.map_or(id, |outer| outer[1])])
            };
        }
        Self { cycles, n_blocks, exits, successors, cfg: rounds, frontiers, irreducible }
    }

    fn turn(&self, id: CycleId) -> BlockId {
        BlockId::new(self.n_blocks + id.index())
    }

    fn place(&self, node: BlockId) -> Join {
        let Some(index) = node.index().checked_sub(self.n_blocks) else { return Join::Block(node) };
        match index.checked_sub(self.cycles.ids().len()) {
            Some(exit) => Join::Exit(self.exits[exit]),
            None => Join::Block(self.cycles[CycleId::new(index)].header()),
        }
    }

    /// The joins of the branch that ends `block`. Paths through headers are not sought in cycles that `is_lost`.
    pub fn joins(&self, block: BlockId, is_lost: impl Fn(CycleId) -> bool) -> BTreeSet<Join> {
        // The nodes that have a label and have not passed it on, in order.
        let key = |node: BlockId| (self.cfg.position(node), node);
        let mut labels: BTreeMap<_, _> =
            self.successors[block].iter().map(|&next| (key(next), next)).collect();
        let (mut joins, mut last) = (BTreeSet::new(), block);
        while let Some(((_, node), label)) = labels.pop_first() {
            last = node;
            if labels.is_empty() {
                break;
            }
            for &next in &self.frontiers[node] {
                let own = labels.entry(key(next)).or_insert(label);
                if *own != label {
                    *own = next;
                    joins.insert(self.place(next));
                }
            }
        }
        if let Some([inner, outer]) = self.cycles.around(block).next().and_then(|id| self.irreducible[id])
            && !is_lost(outer)
            && !(self.cycles.contains(inner, self.place(last).block())
                && self.place(last).block() != self.cycles[inner].header())
        {
            joins.extend(self.joins_through_headers(block, outer));
        }
        joins
    }

    /// In an irreducible cycle another entry could as well be the header. Lanes that pass this one may then
    /// still meet those that did not, so here labels flow on through it, until nothing changes.
    fn joins_through_headers(&self, branch: BlockId, outer: CycleId) -> Vec<Join> {
        let blocks = self.cycles.blocks(outer).iter().copied();
        let headed =
            |block: BlockId| self.cycles.around(block).next().filter(|&id| self.cycles[id].header() == block);
        let nodes = blocks.clone().chain(blocks.filter_map(headed).map(|id| self.turn(id)));
        let nodes = nodes.flat_map(|node| self.successors[node].iter().copied().chain([node]));
        let nodes = nodes.sorted_by_key(|&node| self.cfg.position(node)).dedup().collect_vec();
        let (mut labels, mut joins) = (BTreeMap::<BlockId, BlockId>::new(), BTreeSet::new());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &nodes {
                let again = headed(node)
                    .filter(|&id| !self.cycles[id].is_reducible() && self.cycles.contains(id, branch));
                let sources =
                    self.cfg.predecessors(node).iter().copied().chain(again.map(|id| self.turn(id)));
                let arriving = sources
                    .filter_map(|from| if from == branch { Some(node) } else { labels.get(&from).copied() });
                let label = match arriving.dedup().at_most_one() {
                    Ok(label) if !joins.contains(&node) => label,
                    _ => {
                        joins.insert(node);
                        Some(node)
                    }
                };
                changed |= label.is_some_and(|label| labels.insert(node, label) != Some(label));
            }
        }
        joins.into_iter().map(|node| self.place(node)).collect()
    }
}
