//! The shape of a control-flow graph: an order, dominators and natural loops.
//!
//! It serves both the IR's blocks and the machine's. Dominators follow Cooper, Harvey and Kennedy, "A Simple,
//! Fast Dominance Algorithm" (2001). A cycle with several entries is no loop here.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

#[derive(Debug)]
pub struct Loop<B> {
    pub header: B,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Where its blocks stand in the order, header first.
    pub positions: Range<usize>,
}

/// Lists of items, one for each small number, in one allocation.
#[derive(Debug)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Each list keeps the order of `pairs`.
    pub fn new(n_lists: usize, pairs: &[(usize, T)]) -> Self {
        let mut starts = vec![0; n_lists + 1];
        pairs.iter().for_each(|&(list, _)| starts[list] += 1);
        (0..n_lists).for_each(|list| starts[list + 1] += starts[list]);
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(list, item) in pairs.iter().rev() {
            starts[list] -= 1;
            items[starts[list] as usize] = item;
        }
        Self { starts, items }
    }

    pub fn get(&self, list: usize) -> &[T] {
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }

    pub fn get_mut(&mut self, list: usize) -> &mut [T] {
        &mut self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node<B> {
    position: u32,
    dominator: B,
    /// The node's number in a pre-order walk of the dominator tree, and the size of its subtree.
    span: (u32, u32),
    innermost: Option<LoopId>,
}

pub struct Flow<B> {
    /// The reachable blocks. Every edge but those that close a cycle leads forward.
    pub order: Vec<B>,
    pub loops: PrimaryMap<LoopId, Loop<B>>,
    nodes: Vec<Node<B>>,
    predecessors: Lists<B>,
}

impl<B: EntityRef> Flow<B> {
    /// Finds the order and the predecessors only.
    pub fn new<I: DoubleEndedIterator<Item = B>>(
        n_blocks: usize,
        entry: B,
        successors: impl Fn(B) -> I,
    ) -> Self {
        let mut nodes =
            vec![Node { position: UNREACHED, dominator: entry, span: (0, 1), innermost: None }; n_blocks];
        let (mut order, mut stack) = (Vec::with_capacity(n_blocks), vec![(entry, successors(entry))]);
        nodes[entry.index()].position = 0;
        // Later successors are visited first, so that a `then` precedes its `else` in the result.
        while let Some((block, rest)) = stack.last_mut() {
            match rest.next_back() {
                Some(next) if nodes[next.index()].position == UNREACHED => {
                    nodes[next.index()].position = 0;
                    nodes[next.index()].dominator = *block;
                    stack.push((next, successors(next)));
                }
                Some(_) => {}
                None => order.extend(stack.pop().map(|(block, _)| block)),
            }
        }
        order.reverse();
        let mut edges = Vec::with_capacity(2 * order.len());
        for (position, &block) in order.iter().enumerate() {
            nodes[block.index()].position = position as u32;
            edges.extend(successors(block).map(|next| (next.index(), block)));
        }
        Self { order, loops: PrimaryMap::new(), nodes, predecessors: Lists::new(n_blocks, &edges) }
    }

    /// Starts from the tree of the depth-first search, and lifts each node until nothing changes.
    pub fn find_dominators(&mut self) {
        let nodes = &mut self.nodes;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                // From the last predecessor back, so that a long chain of them is climbed only once.
                let common =
                    self.predecessors.get(block.index()).iter().copied().rev().reduce(|mut a, mut b| {
                        while a != b {
                            let later = if nodes[a.index()].position > nodes[b.index()].position {
                                &mut a
                            } else {
                                &mut b
                            };
                            *later = nodes[later.index()].dominator;
                        }
                        a
                    });
                let common = common.expect("a reachable block has a predecessor");
                changed |= std::mem::replace(&mut nodes[block.index()].dominator, common) != common;
            }
        }
        // A child is numbered from the end of what its parent's subtree holds so far.
        for &block in self.order[1..].iter().rev() {
            let Node { dominator, span: (_, size), .. } = nodes[block.index()];
            nodes[block.index()].span.0 = nodes[dominator.index()].span.1;
            nodes[dominator.index()].span.1 += size;
        }
        for &block in &self.order[1..] {
            nodes[block.index()].span.0 += nodes[nodes[block.index()].dominator.index()].span.0;
        }
    }

    /// Finds the dominators and the loops, and reorders the blocks so that each loop's stand together.
    pub fn with_loops(mut self) -> Self {
        self.find_dominators();
        // The outermost loop found so far around each loop, as a union-find forest.
        let mut outermost = PrimaryMap::<LoopId, LoopId>::new();
        for position in (0..self.order.len()).rev() {
            let header = self.order[position];
            let mut stack: Vec<B> = self
                .predecessors(header)
                .iter()
                .copied()
                .filter(|&latch| self.dominates(header, latch))
                .collect();
            if stack.is_empty() {
                continue;
            }
            let id = self.loops.push(Loop { header, parent: None, depth: 1, positions: 0..0 });
            outermost.push(id);
            self.nodes[header.index()].innermost = Some(id);
            while let Some(mut block) = stack.pop() {
                if let Some(mut inner) = self.nodes[block.index()].innermost {
                    while outermost[inner] != inner {
                        outermost[inner] = outermost[outermost[inner]];
                        inner = outermost[inner];
                    }
                    if inner == id {
                        continue;
                    }
                    (outermost[inner], self.loops[inner].parent) = (id, Some(id));
                    block = self.loops[inner].header;
                } else {
                    self.nodes[block.index()].innermost = Some(id);
                }
                stack.extend(self.predecessors(block));
            }
        }
        self.gather_loops();
        self
    }

    /// A header keeps its place among the blocks of the loop around it, and brings its own blocks along.
    fn gather_loops(&mut self) {
        let mut sizes = vec![0; self.loops.len()];
        self.order.iter().filter_map(|&block| self.innermost(block)).for_each(|id| sizes[id.index()] += 1);
        for (id, inner) in &self.loops {
            inner.parent.inspect(|parent| sizes[parent.index()] += sizes[id.index()]);
        }
        let mut top_end = 0;
        for block in self.order.clone() {
            let innermost = self.innermost(block);
            let mut take = |loops: &mut PrimaryMap<LoopId, Loop<B>>, from: Option<LoopId>, count| {
                let end = from.map_or(&mut top_end, |id| &mut loops[id].positions.end);
                std::mem::replace(end, *end + count)
            };
            if let Some(id) = innermost.filter(|&id| self.loops[id].header == block) {
                let parent = self.loops[id].parent;
                let start = take(&mut self.loops, parent, sizes[id.index()]);
                self.loops[id].positions = start..start;
                self.loops[id].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            }
            let position = take(&mut self.loops, innermost, 1);
            (self.order[position], self.nodes[block.index()].position) = (block, position as u32);
        }
    }

    /// One entry for each edge from a reachable block.
    pub fn predecessors(&self, block: B) -> &[B] {
        self.predecessors.get(block.index())
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.nodes[block.index()].position != UNREACHED
    }

    pub fn position(&self, block: B) -> usize {
        self.nodes[block.index()].position as usize
    }

    pub fn dominator(&self, block: B) -> B {
        self.nodes[block.index()].dominator
    }

    /// Whether every path to the reachable block `b` passes through the reachable block `a`.
    pub fn dominates(&self, a: B, b: B) -> bool {
        let (start, size) = self.nodes[a.index()].span;
        (start..start + size).contains(&self.nodes[b.index()].span.0)
    }

    pub fn innermost(&self, block: B) -> Option<LoopId> {
        self.nodes[block.index()].innermost
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: B) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    pub fn depth(&self, block: B) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, id: LoopId, block: B) -> bool {
        self.loops[id].positions.contains(&self.position(block))
    }

    pub fn blocks_of(&self, id: LoopId) -> &[B] {
        &self.order[self.loops[id].positions.clone()]
    }

    /// The loops around `block`, from the innermost on.
    pub fn nest(&self, block: B) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    /// Whether the edge leaves the innermost loop of `from`.
    pub fn is_exit(&self, from: B, to: B) -> bool {
        self.innermost(from).is_some_and(|id| !self.contains(id, to))
    }
}
