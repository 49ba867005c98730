//! Which values are the same in all lanes that compute them together.
//!
//! The terms are those of LLVM's document "Convergence and Uniformity". Lanes are *converged* at an instruction
//! if they execute it in the same round of every cycle around it. Divergence starts at sources and spreads:
//!
//! - from an operand to its user;
//! - from a branch to the phis at its [joins](joins);
//! - from a branch that lets lanes leave a cycle in different rounds to all uses outside that cycle;
//! - from a branch that leads lanes into an irreducible cycle by different entries to all that is in it.
//!
//! The engine sees a [`Graph`], and knows nothing of what its lanes are: the threads of a GPU, or the
//! iterations of a loop that runs in vectors.

mod joins;
mod strides;

use std::cell::LazyCell;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rhomb_ir::{BlockId, Cfg, Dominators};
use smallvec::SmallVec;

use self::joins::{Join, Rounds};
pub use self::strides::Stride;
use crate::{CycleId, Cycles};

/// An index into [`Graph::nodes`].
pub type NodeId = usize;

/// How a node's result follows from its operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It has this stride whatever its operands are. A uniform source is uniform even in a divergent cycle.
    Source(Stride),
    /// A function of the operands.
    Pure,
    /// A constant plus each operand times its factor.
    Sum(SmallVec<[i64; 2]>),
    /// The product of the operands and a uniform value.
    Product,
    /// One of the operands, by the edge on which its block was entered. Unless it `chooses`, all edges bring one value.
    /// It `has_constant` if one of them is a constant.
    Phi { chooses: bool, has_constant: bool },
    /// The end of a block, which picks a successor by its operands.
    Branch,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub block: BlockId,
    pub rule: Rule,
    /// Constants are left out.
    pub operands: SmallVec<[NodeId; 2]>,
}

/// A program in SSA form. Its first block is the entry.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub successors: PrimaryMap<BlockId, SmallVec<[BlockId; 2]>>,
    pub nodes: Vec<Node>,
}

/// Why a node is divergent. The last three name a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Source,
    Operand(NodeId),
    /// It is a phi where the branch's paths meet.
    Join(NodeId),
    /// It uses a value from a cycle that the branch lets lanes leave in different rounds.
    Exit(NodeId),
    /// It is in an irreducible cycle whose rounds the branch puts out of step.
    Cycle(NodeId),
}

/// A use outside a cycle of a value from inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Escape {
    pub cycle: CycleId,
    pub value: NodeId,
    pub user: NodeId,
}

#[derive(Debug)]
pub struct Uniformity {
    pub cycles: Cycles,
    /// For each node; `None` if it is uniform.
    pub causes: Vec<Option<Cause>>,
    pub strides: Vec<Stride>,
    /// Cycles are listed by the position of their cycles' headers. No cycle is inside one assumed divergent.
    pub assumed_divergent: Vec<CycleId>,
    pub divergent_exits: Vec<CycleId>,
    /// The uses outside those cycles, of values that outlive an exit and do not just pass through its phis.
    pub temporal: Vec<Escape>,
}

pub fn analyse(graph: &Graph) -> Uniformity {
    let entry = graph.successors.keys().next().expect("a graph has an entry");
    let cfg = Cfg::of_graph(entry, |block| &graph.successors[block]);
    let cycles = Cycles::new(&cfg);
    let mut spread = Spread::new(graph, &cycles);
    let (rounds, dominators) =
        (LazyCell::new(|| Rounds::new(graph, &cfg, &cycles)), LazyCell::new(|| Dominators::new(&cfg)));
    let mut done = 0;
    while let Some(&id) = spread.found.get(done) {
        done += 1;
        for k in 0..spread.users[id].len() {
            spread.mark(spread.users[id][k], Cause::Operand(id));
        }
        let Node { block, rule, .. } = &graph.nodes[id];
        if *rule == Rule::Branch && cfg.position(*block).is_some() {
            for join in rounds.joins(*block, |cycle| spread.is_assumed[cycle]) {
                spread.meet(id, join, &|a, b| a != b && dominators.dominates(a, b));
            }
        }
    }
    let Spread { causes, users, is_assumed, has_divergent_exit, escapes, .. } = spread;
    let mut in_order = Vec::from_iter(cycles.ids());
    in_order.sort_by_key(|&id| cycles[id].header());
    let is_outermost =
        |&id: &CycleId| is_assumed[id] && cycles[id].parent.is_none_or(|parent| !is_assumed[parent]);
    let divergent_exits: Vec<_> = in_order.iter().copied().filter(|&id| has_divergent_exit[id]).collect();
    let mut temporal = Vec::new();
    for &id in divergent_exits.iter().filter(|&&id| !is_assumed[id] && !escapes[id].is_empty()) {
        let successors = cycles.blocks(id).iter().flat_map(|&block| &graph.successors[block]);
        let exits: Vec<_> = successors.filter(|&&to| !cycles.contains(id, to)).collect();
        let outlives = |escape: &&Escape| {
            exits.iter().any(|&&exit| dominators.dominates(graph.nodes[escape.value].block, exit))
        };
        temporal.extend(escapes[id].iter().filter(outlives));
    }
    Uniformity {
        strides: strides::strides(graph, &causes, &users),
        causes,
        assumed_divergent: in_order.into_iter().filter(is_outermost).collect(),
        temporal,
        divergent_exits,
        cycles,
    }
}

struct Spread<'a> {
    graph: &'a Graph,
    cycles: &'a Cycles,
    users: Vec<Vec<NodeId>>,
    members: SecondaryMap<BlockId, Vec<NodeId>>,
    escapes: SecondaryMap<CycleId, Vec<Escape>>,
    causes: Vec<Option<Cause>>,
    /// The divergent nodes, in the order of their distance from a source.
    found: Vec<NodeId>,
    is_join: SecondaryMap<BlockId, bool>,
    is_assumed: SecondaryMap<CycleId, bool>,
    has_divergent_exit: SecondaryMap<CycleId, bool>,
}

impl<'a> Spread<'a> {
    fn new(graph: &'a Graph, cycles: &'a Cycles) -> Self {
        let mut spread = Self {
            graph,
            cycles,
            users: vec![Vec::new(); graph.nodes.len()],
            members: SecondaryMap::new(),
            escapes: SecondaryMap::new(),
            causes: vec![None; graph.nodes.len()],
            found: Vec::new(),
            is_join: SecondaryMap::new(),
            is_assumed: SecondaryMap::new(),
            has_divergent_exit: SecondaryMap::new(),
        };
        for (user, node) in graph.nodes.iter().enumerate() {
            spread.members[node.block].push(user);
            spread.mark_source(user);
            for &value in &node.operands {
                spread.users[value].push(user);
                for cycle in cycles.left(graph.nodes[value].block, node.block) {
                    spread.escapes[cycle].push(Escape { cycle, value, user });
                }
            }
        }
        spread
    }

    fn mark_source(&mut self, id: NodeId) {
        if matches!(self.graph.nodes[id].rule, Rule::Source(stride) if stride != Stride::Uniform) {
            self.mark(id, Cause::Source);
        }
    }

    fn mark(&mut self, id: NodeId, cause: Cause) {
        match self.causes[id] {
            _ if self.graph.nodes[id].rule == Rule::Source(Stride::Uniform) => {}
            None => {
                self.causes[id] = Some(cause);
                self.found.push(id);
            }
            // Control destroys a stride that operands alone would keep.
            Some(Cause::Operand(_)) if !matches!(cause, Cause::Operand(_)) => self.causes[id] = Some(cause),
            Some(_) => {}
        }
    }

    /// Draws the consequences of lanes that parted at `branch` meeting at `join`.
    fn meet(&mut self, branch: NodeId, meeting: Join, precedes: &dyn Fn(BlockId, BlockId) -> bool) {
        let (cycles, block) = (self.cycles, self.graph.nodes[branch].block);
        let join = meeting.block();
        if meeting == Join::Block(join) && !std::mem::replace(&mut self.is_join[join], true) {
            for id in self.members[join].clone() {
                if matches!(self.graph.nodes[id].rule, Rule::Phi { chooses: true, .. }) {
                    self.mark(id, Cause::Join(branch));
                }
            }
        }
        if let Some(left) = cycles.left(block, join).last()
            && !std::mem::replace(&mut self.has_divergent_exit[left], true)
        {
            for k in 0..self.escapes[left].len() {
                self.mark(self.escapes[left][k].user, Cause::Exit(branch));
            }
        }
        if meeting == Join::Exit(join) {
            return;
        }
        // Some other choice of headers would put these paths into different rounds.
        let entered = cycles.left(join, block).last().filter(|&id| !cycles[id].is_reducible());
        let mut shared = cycles.around(join).skip_while(|&id| !cycles.contains(id, block)).peekable();
        let is_safe = shared.peek().is_none_or(|&id| cycles[id].is_reducible() || precedes(block, join));
        let unordered = shared.take_while(|&id| !is_safe && !precedes(cycles[id].header(), join)).last();
        if let Some(id) = unordered.or(entered).filter(|&id| !self.is_assumed[id]) {
            for &block in cycles.blocks(id) {
                self.is_assumed[cycles.around(block).next().expect("it is in the cycle")] = true;
                for member in self.members[block].clone() {
                    if self.graph.nodes[member].rule != Rule::Branch {
                        self.mark(member, Cause::Cycle(branch));
                    }
                }
            }
        }
    }
}
