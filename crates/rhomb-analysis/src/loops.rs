//! Natural loops and their nesting.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use itertools::Itertools;
use rhomb_ir::{BlockId, Cfg, Dominators, Function, Op};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

#[derive(Debug)]
pub struct Loop {
    pub header: BlockId,
    pub latches: Vec<BlockId>,
    /// In reverse post-order, with those of inner loops.
    pub blocks: Vec<BlockId>,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

/// The loops of a function. Ids follow the reverse post-order of the headers, so parents come first.
/// A cycle with more than one entry is no loop.
#[derive(Debug)]
pub struct Loops {
    loops: PrimaryMap<LoopId, Loop>,
    innermost: SecondaryMap<BlockId, Option<LoopId>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops = PrimaryMap::<LoopId, Loop>::new();
        let mut innermost = SecondaryMap::<BlockId, Option<LoopId>>::new();
        for &header in cfg.order() {
            let back_edges =
                cfg.predecessors(header).iter().filter(|&&from| dominators.dominates(header, from));
            let latches = back_edges.copied().dedup().collect_vec();
            if latches.is_empty() {
                continue;
            }
            let id = loops.next_key();
            let parent = innermost[header].replace(id);
            let (mut blocks, mut waiting) = (vec![header], latches.clone());
            while let Some(block) = waiting.pop() {
                if innermost[block].replace(id) != Some(id) {
                    blocks.push(block);
                    waiting.extend(cfg.predecessors(block));
                }
            }
            blocks.sort_by_key(|&block| cfg.position(block));
            let depth = 1 + parent.map_or(0, |parent| loops[parent].depth);
            loops.push(Loop { header, latches, blocks, parent, depth });
        }
        Self { loops, innermost }
    }

    pub fn of(func: &Function) -> Self {
        let cfg = Cfg::new(func);
        Self::new(&cfg, &Dominators::new(&cfg))
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        self.loops.keys()
    }

    /// The loops directly inside `parent`, or the outermost ones.
    pub fn children(&self, parent: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        self.ids().filter(move |&id| self[id].parent == parent)
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops around `block`, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.around(block).any(|other| other == id)
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self[id].header == block)
    }

    /// The edges that leave a loop.
    pub fn exits(&self, func: &Function, id: LoopId) -> Vec<(BlockId, BlockId)> {
        let edges =
            self[id].blocks.iter().flat_map(|&from| func.successors(from).iter().map(move |&to| (from, to)));
        edges.filter(|&(_, to)| !self.contains(id, to)).collect()
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}

/// Whether control goes from `block` straight to a call that never returns, as a failed assertion's does.
pub fn is_dead_end(func: &Function, block: BlockId) -> bool {
    let next = |&block: &BlockId| {
        let branch = &func[func.terminator(block)];
        (branch.labels.len() == 1 || matches!(branch.op, Op::Call(_))).then(|| branch.labels[0])
    };
    std::iter::successors(Some(block), next)
        .take(8)
        .any(|block| func[func.terminator(block)].op == Op::Unreachable)
}
