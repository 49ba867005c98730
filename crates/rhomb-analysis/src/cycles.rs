//! The hierarchy of cycles, reducible or not.
//!
//! An outermost cycle is a maximal strongly connected region. Its *entries* are the blocks that can be reached
//! from outside it, and its *header* is the entry that a depth-first search meets first. Its children are the
//! cycles that remain without the header. The construction is that of Havlak, "Nesting of reducible and
//! irreducible loops" (1997).

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rhomb_ir::{BlockId, Cfg};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CycleId(u32);
entity_impl!(CycleId, "cycle");

#[derive(Debug)]
pub struct Cycle {
    /// The header comes first.
    pub entries: Vec<BlockId>,
    pub parent: Option<CycleId>,
    /// 1 for an outermost cycle.
    pub depth: u32,
    /// Its part of [`Cycles::members`].
    span: std::ops::Range<u32>,
}

impl Cycle {
    pub fn header(&self) -> BlockId {
        self.entries[0]
    }

    pub fn is_reducible(&self) -> bool {
        self.entries.len() == 1
    }
}

/// Children have lower ids than their parents.
#[derive(Debug)]
pub struct Cycles {
    cycles: PrimaryMap<CycleId, Cycle>,
    innermost: SecondaryMap<BlockId, Option<CycleId>>,
    /// The blocks that are in cycles, with those of each cycle together, and each block's index among them.
    members: Vec<BlockId>,
    places: SecondaryMap<BlockId, Option<u32>>,
}

impl Cycles {
    pub fn new(cfg: &Cfg) -> Self {
        let mut cycles = PrimaryMap::<CycleId, Cycle>::new();
        let mut innermost = SecondaryMap::<BlockId, Option<CycleId>>::new();
        // Shortcuts towards the outermost cycle found so far, and the number of blocks in each cycle.
        let (mut above, mut sizes) =
            (SecondaryMap::<CycleId, Option<CycleId>>::new(), SecondaryMap::<CycleId, u32>::new());
        for header in cfg.pre_order().rev() {
            let is_below = |block: &BlockId| cfg.is_ancestor(header, *block);
            let mut waiting: Vec<BlockId> =
                cfg.predecessors(header).iter().copied().filter(is_below).collect();
            if waiting.is_empty() {
                continue;
            }
            let (id, mut entries) = (cycles.next_key(), vec![header]);
            (innermost[header], sizes[id]) = (Some(id), 1);
            while let Some(block) = waiting.pop() {
                let joined = match innermost[block].map(|own| outermost(&mut above, own)) {
                    Some(top) if top == id => continue,
                    Some(child) => {
                        (cycles[child].parent, above[child]) = (Some(id), Some(id));
                        sizes[id] += sizes[child];
                        &cycles[child].entries[..]
                    }
                    None => {
                        innermost[block] = Some(id);
                        sizes[id] += 1;
                        std::slice::from_ref(&block)
                    }
                };
                for &member in joined {
                    waiting.extend(cfg.predecessors(member).iter().copied().filter(is_below));
                    entries.extend((!cfg.predecessors(member).iter().all(is_below)).then_some(member));
                }
            }
            entries[1..].sort();
            cycles.push(Cycle { entries, parent: None, depth: 1, span: 0..0 });
        }
        // Each cycle hands out the front of its span to its children, and the rest to its own blocks.
        let (mut next, mut total) = (SecondaryMap::<CycleId, u32>::new(), 0);
        for id in cycles.keys().rev() {
            let parent = cycles[id].parent;
            let free = parent.map_or(&mut total, |parent| &mut next[parent]);
            let start = std::mem::replace(free, *free + sizes[id]);
            cycles[id].depth += parent.map_or(0, |parent| cycles[parent].depth);
            (cycles[id].span, next[id]) = (start..start + sizes[id], start);
        }
        let (mut members, mut places) = (vec![cfg.order()[0]; total as usize], SecondaryMap::new());
        for (block, id) in cfg.order().iter().filter_map(|&block| Some((block, innermost[block]?))) {
            (members[next[id] as usize], places[block]) = (block, Some(next[id]));
            next[id] += 1;
        }
        Self { cycles, innermost, members, places }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = CycleId> + ExactSizeIterator + use<> {
        self.cycles.keys()
    }

    /// The cycles around `block`, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = CycleId> {
        std::iter::successors(self.innermost[block], |&id| self[id].parent)
    }

    /// The cycles around `block` that do not hold `other`, from the inside out.
    pub fn left(&self, block: BlockId, other: BlockId) -> impl Iterator<Item = CycleId> {
        self.around(block).take_while(move |&id| !self.contains(id, other))
    }

    pub fn contains(&self, id: CycleId, block: BlockId) -> bool {
        self.places[block].is_some_and(|place| self[id].span.contains(&place))
    }

    /// With those of its children.
    pub fn blocks(&self, id: CycleId) -> &[BlockId] {
        &self.members[self[id].span.start as usize..self[id].span.end as usize]
    }
}

/// Follows `above` to its end, and halves the path.
fn outermost(above: &mut SecondaryMap<CycleId, Option<CycleId>>, mut id: CycleId) -> CycleId {
    while let Some(next) = above[id] {
        above[id] = above[next].or(Some(next));
        id = above[next].unwrap_or(next);
    }
    id
}

impl std::ops::Index<CycleId> for Cycles {
    type Output = Cycle;

    fn index(&self, id: CycleId) -> &Cycle {
        &self.cycles[id]
    }
}
