//! The control-flow graph and its dominator tree.
//!
//! Dominators follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm" (2001).

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{BlockId, Function};

/// The blocks that the entry reaches, with their predecessors.
#[derive(Debug)]
pub struct Cfg {
    order: Vec<BlockId>,
    positions: SecondaryMap<BlockId, Option<u32>>,
    predecessors: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>,
}

impl Cfg {
    pub fn new(func: &Function) -> Self {
        let mut seen = SecondaryMap::<BlockId, bool>::new();
        let mut order = Vec::new();
        let mut stack = vec![(func.entry(), func.successors(func.entry()))];
        seen[func.entry()] = true;
        // Later successors are visited first, so that a `then` precedes its `else` in the result.
        while let Some((block, rest)) = stack.last_mut() {
            match rest.split_off_last() {
                Some(&next) if !std::mem::replace(&mut seen[next], true) => {
                    stack.push((next, func.successors(next)))
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        let mut cfg = Self { order, positions: SecondaryMap::new(), predecessors: SecondaryMap::new() };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.positions[block] = Some(position as u32);
            for &next in func.successors(block) {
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
        let mut idom: Vec<Option<u32>> = vec![None; cfg.order.len()];
        idom[0] = Some(0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (position, &block) in cfg.order.iter().enumerate().skip(1) {
                let done = cfg
                    .predecessors(block)
                    .iter()
                    .filter_map(|&p| cfg.position(p))
                    .filter(|&p| idom[p as usize].is_some());
                let common = done.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = idom[*later as usize].expect("ancestors of a visited block are visited");
                    }
                    a
                });
                changed |= std::mem::replace(&mut idom[position], common) != common;
            }
        }
        let mut tree =
            Self { parents: SecondaryMap::new(), children: SecondaryMap::new(), spans: SecondaryMap::new() };
        for (&block, parent) in cfg.order.iter().zip(idom).skip(1) {
            let parent = cfg.order[parent.expect("every block in the order is reachable") as usize];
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
