//! The control-flow graph and its dominator tree.
//!
//! Dominators follow the simple variant of Lengauer and Tarjan, "A Fast Algorithm for Finding Dominators in a
//! Flowgraph" (1979), which stays near-linear on deep nests and long ladders.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{BlockId, Function};

/// The blocks that the entry reaches, with their predecessors.
#[derive(Debug)]
pub struct Cfg {
    order: Vec<BlockId>,
    positions: SecondaryMap<BlockId, Option<u32>>,
    predecessors: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>,
    /// The blocks in the order in which the search found them, each with the index of the one it came from.
    found: Vec<(BlockId, u32)>,
    numbers: SecondaryMap<BlockId, Option<u32>>,
}

impl Cfg {
    pub fn new(func: &Function) -> Self {
        Self::of_graph(func.entry(), |block| func.successors(block))
    }

    /// The same for any graph.
    pub fn of_graph<'a>(entry: BlockId, successors: impl Fn(BlockId) -> &'a [BlockId]) -> Self {
        let (mut order, mut found, mut numbers) = (Vec::new(), vec![(entry, 0)], SecondaryMap::new());
        let mut stack = vec![(entry, successors(entry))];
        numbers[entry] = Some(0);
        // Later successors are visited first, so that a `then` precedes its `else` in the result.
        while let Some((block, rest)) = stack.last_mut() {
            match rest.split_off_last() {
                Some(&next) if numbers[next].is_none() => {
                    numbers[next] = Some(found.len() as u32);
                    found.push((next, numbers[*block].expect("it is on the stack")));
                    stack.push((next, successors(next)))
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        let mut cfg =
            Self { order, positions: SecondaryMap::new(), predecessors: SecondaryMap::new(), found, numbers };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.positions[block] = Some(position as u32);
            for &next in successors(block) {
                cfg.predecessors[next].push(block);
            }
        }
        cfg
    }

    /// The reachable blocks in reverse post-order.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// The index of `block` in [`Self::order`]; `None` if it is unreachable.
    pub fn position(&self, block: BlockId) -> Option<u32> {
        self.positions[block]
    }

    /// The reachable blocks in the pre-order of the same search.
    pub fn pre_order(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.found.iter().map(|&(block, _)| block)
    }

    /// Whether the search reached `b` by way of `a`. A block is its own ancestor.
    pub fn is_ancestor(&self, a: BlockId, b: BlockId) -> bool {
        self.numbers[a] <= self.numbers[b] && self.positions[a] <= self.positions[b]
    }

    /// The index of each block's immediate dominator, all in pre-order.
    fn immediate_dominators(&self) -> Vec<usize> {
        let count = self.found.len();
        let (mut semi, mut least): (Vec<_>, Vec<_>) = (0..count).map(|index| (index, index)).unzip();
        let mut above: Vec<usize> = self.found.iter().map(|&(_, parent)| parent as usize).collect();
        let (mut idom, mut waiting, mut path) =
            (vec![0; count], vec![SmallVec::<[usize; 2]>::new(); count], Vec::new());
        // The node with the least semidominator on the way up from `start`, among those from `linked` on.
        let mut search = |start: usize, linked: usize, semi: &[usize]| {
            path.extend(
                std::iter::successors(Some(start), |&node| Some(above[node]))
                    .take_while(|&node| above[node] >= linked),
            );
            while let Some(node) = path.pop() {
                least[node] = std::cmp::min_by_key(least[node], least[above[node]], |&other| semi[other]);
                above[node] = above[above[node]];
            }
            least[start]
        };
        for (index, &(block, parent)) in self.found.iter().enumerate().skip(1).rev() {
            for &from in self.predecessors(block) {
                let from = self.numbers[from].expect("a predecessor is reachable") as usize;
                semi[index] = semi[index].min(semi[search(from, index + 1, &semi)]);
            }
            waiting[semi[index]].push(index);
            for node in std::mem::take(&mut waiting[parent as usize]) {
                let lowest = search(node, index, &semi);
                idom[node] = if semi[lowest] < semi[node] { lowest } else { parent as usize };
            }
        }
        for index in 1..count {
            if idom[index] != semi[index] {
                idom[index] = idom[idom[index]];
            }
        }
        idom
    }

    /// One entry for each edge from a reachable block.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block]
    }
}

#[derive(Debug)]
pub struct Dominators {
    parents: SecondaryMap<BlockId, Option<BlockId>>,
    children: SecondaryMap<BlockId, Vec<BlockId>>,
    /// The pre-order number of each block and the size of its subtree.
    spans: SecondaryMap<BlockId, (u32, u32)>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let idom = cfg.immediate_dominators();
        let mut tree =
            Self { parents: SecondaryMap::new(), children: SecondaryMap::new(), spans: SecondaryMap::new() };
        for &block in &cfg.order[1..] {
            let parent = cfg.found[idom[cfg.numbers[block].expect("it is reachable") as usize]].0;
            tree.parents[block] = Some(parent);
            tree.children[parent].push(block);
        }
        for &block in cfg.order.iter().rev() {
            tree.spans[block].1 =
                1 + tree.children[block].iter().map(|&child| tree.spans[child].1).sum::<u32>();
        }
        for &block in &cfg.order {
            let mut next = tree.spans[block].0 + 1;
            for &child in &tree.children[block] {
                tree.spans[child].0 = next;
                next += tree.spans[child].1;
            }
        }
        tree
    }

    /// The immediate dominator.
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        self.parents[block]
    }

    pub fn children(&self, block: BlockId) -> &[BlockId] {
        &self.children[block]
    }

    /// Whether every path to the reachable block `b` passes through `a`. A block dominates itself.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let (start, size) = self.spans[a];
        (start..start + size).contains(&self.spans[b].0)
    }
}
