//! Branches and loops that depend on data, as predicates, selects and rounds.

use itertools::Itertools;
use rhomb_analysis::LoopId;
use rhomb_ir::{BinaryOp, BlockId, InstId, IntPredicate, Op, Scalar, Type, Value};

use super::{Lowering, is_data};
use crate::build::Source;
use crate::build::invariants::operation;
use crate::{Declined, Node, NodeId, NodeKind};

/// The number of operations from which a block is costly.
const COSTLY: usize = 24;

impl Lowering<'_, '_> {
    /// Lowers blocks that have `depth` loops around them, or lie in opaque loops inside those.
    pub(super) fn blocks(
        &mut self,
        step: usize,
        mut blocks: &[BlockId],
        depth: usize,
    ) -> Result<(), Declined> {
        let Source { func, loops, .. } = self.scope.source;
        while let Some(&block) = blocks.first() {
            let inner = self.scope.all_loops_around(block).get(depth).copied();
            let own = blocks
                .split_off(..inner.map_or(1, |inner| loops[inner].blocks.len()))
                .expect("a loop's blocks are together");
            match inner {
                Some(inner) => self.opaque_loop(step, inner, own, depth + 1)?,
                None => {
                    // A costly block's code stays together, after its predicate.
                    let is_costly = self.is_costly(block);
                    if is_costly {
                        self.predicate(step, block)?;
                    }
                    for &id in &func.blocks[block].insts {
                        self.effect(step, block, id)?;
                        if is_costly && self.is_float_operation(id) {
                            self.value(step, Value::Inst(id))?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn is_float_operation(&self, id: InstId) -> bool {
        let Source { module, func, .. } = self.scope.source;
        let is_float = matches!(func[id].ty, Type::Scalar(Scalar::Float(_))) && is_data(func[id].ty);
        is_float && operation(module, func, &func[id]).is_some()
    }

    /// Whether a block runs only on some data, and is worth a branch. All its operations then carry its guard.
    pub(super) fn is_costly(&self, block: BlockId) -> bool {
        let Source { module, func, loops, .. } = self.scope.source;
        let operations = func.blocks[block].insts.iter().filter_map(|&id| operation(module, func, &func[id]));
        let is_whole_round = loops.innermost(block).is_some_and(|id| {
            self.scope.opaque.contains(&id)
                && self.scope.source.dominators.dominates(block, loops[id].latches[0])
        });
        self.flow.guarded[block]
            && !is_whole_round
            && operations.map(|(operation, _)| if operation.is_slow() { COSTLY } else { 1 }).sum::<usize>()
                >= COSTLY
    }

    pub(super) fn opaque_loop(
        &mut self,
        step: usize,
        id: LoopId,
        blocks: &[BlockId],
        depth: usize,
    ) -> Result<(), Declined> {
        let Source { func, cfg, loops, homes, .. } = self.scope.source;
        let (header, latch) = (loops[id].header, loops[id].latches[0]);
        let &preheader =
            cfg.predecessors(header).iter().find(|&&from| from != latch).ok_or(Declined::IrregularControl)?;
        let incoming = |phi: InstId, from| {
            func[phi].incoming(from).filter(|_| is_data(func[phi].ty)).ok_or(Declined::UnsupportedValue(phi))
        };
        let starts: Vec<_> =
            func.phis(header).map(|phi| self.value(step, incoming(phi, preheader)?)).try_collect()?;
        let guard = self.predicate(step, preheader)?;
        let begin = self.push(step, Node { guard, ..Node::new(NodeKind::Begin, Type::BOOL, []) });
        self.predicates.insert(header, begin);
        for (phi, start) in func.phis(header).zip(starts) {
            let carried = self.push(step, Node::new(NodeKind::Carried, func[phi].ty, [begin, start]));
            self.nodes.insert((step, Value::Inst(phi)), carried);
        }
        self.blocks(step, blocks, depth)?;
        let mut args = vec![begin, self.edge_taken(step, latch, header)?];
        for phi in func.phis(header) {
            args.extend([self.value(step, Value::Inst(phi))?, self.value(step, incoming(phi, latch)?)?]);
        }
        let uses = func
            .all_insts()
            .filter(|&(block, user)| !loops.contains(id, block) && !func[user].is_debug())
            .flat_map(|(_, user)| &func[user].args);
        let escaping = uses
            .copied()
            .filter(|value| {
                value.inst().and_then(|def| homes[def]).is_some_and(|home| loops.contains(id, home))
            })
            .sorted()
            .dedup();
        let values: Vec<_> =
            escaping.map(|value| Ok::<_, Declined>((value, self.value(step, value)?))).try_collect()?;
        let exits: Vec<_> = loops
            .exits(func, id)
            .into_iter()
            .map(|(from, to)| Ok::<_, Declined>(((from, to), self.edge_taken(step, from, to)?)))
            .try_collect()?;
        let repeat = self.push(step, Node::new(NodeKind::Repeat, Type::BOOL, args));
        for (value, node) in values {
            let last = self.push(step, Node::new(NodeKind::Final, func.type_of(value), [repeat, node]));
            self.nodes.insert((step, value), last);
        }
        for (edge, node) in exits {
            let last = self.push(step, Node::new(NodeKind::Final, Type::BOOL, [repeat, node]));
            self.exits_taken.insert(edge, last);
        }
        Ok(())
    }

    /// The condition under which a block of the step's own segment runs; `None` if it always does.
    pub(super) fn predicate(&mut self, step: usize, block: BlockId) -> Result<Option<NodeId>, Declined> {
        if self.flow.guarded[block] && !self.predicates.contains_key(&block) {
            let sources = self.scope.source.cfg.predecessors(block).iter().dedup();
            let edges: Vec<_> = sources.map(|&from| self.edge_taken(step, from, block)).try_collect()?;
            let any = edges
                .into_iter()
                .reduce(|a, b| self.plain(step, Op::Binary(BinaryOp::Or), Type::BOOL, [a, b]));
            self.predicates.extend(any.map(|any| (block, any)));
        }
        Ok(self.predicates.get(&block).copied())
    }

    pub(super) fn edge_taken(&mut self, step: usize, from: BlockId, to: BlockId) -> Result<NodeId, Declined> {
        let func = self.scope.source.func;
        if let Some(&taken) = self.exits_taken.get(&(from, to)) {
            return Ok(taken);
        }
        let branch = &func[func.terminator(from)];
        let mut taken =
            self.truth(step, (branch.op == Op::Switch || branch.args.is_empty()) && branch.labels[0] == to);
        match (&branch.op, &branch.args[..]) {
            (Op::Br, &[condition]) => {
                taken = self.value(step, condition)?;
                if branch.labels[0] != to {
                    let yes = self.truth(step, true);
                    taken = self.plain(step, Op::Binary(BinaryOp::Xor), Type::BOOL, [taken, yes]);
                }
            }
            _ => {
                for (&case, &label) in branch.args.iter().zip(&branch.labels).skip(1) {
                    let operands = [self.value(step, branch.args[0])?, self.value(step, case)?];
                    let (matches, goes) = (
                        self.plain(step, Op::ICmp(IntPredicate::Eq), Type::BOOL, operands),
                        self.truth(step, label == to),
                    );
                    taken = self.plain(step, Op::Select, Type::BOOL, [matches, goes, taken]);
                }
            }
        }
        // A select, unlike an `and`, hides the poison of a block that does not run.
        let Some(runs) = self.predicate(step, from)? else { return Ok(taken) };
        if branch.args.is_empty() {
            return Ok(runs);
        }
        let no = self.truth(step, false);
        Ok(self.plain(step, Op::Select, Type::BOOL, [runs, taken, no]))
    }

    /// The value that `phi` in `block` takes when control comes from the blocks of `segment`.
    pub(super) fn merged(
        &mut self,
        step: usize,
        phi: InstId,
        block: BlockId,
        segment: usize,
    ) -> Result<NodeId, Declined> {
        let inst = &self.scope.source.func[phi];
        let mut merged = None;
        for (&from, &value) in
            inst.labels.iter().zip(&inst.args).filter(|(from, _)| self.flow.segment_of[**from] == segment)
        {
            let value = self.value(step, value)?;
            merged = Some(match merged {
                Some(other) if other != value => {
                    let taken = self.edge_taken(step, from, block)?;
                    self.plain(step, Op::Select, inst.ty, [taken, value, other])
                }
                _ => value,
            });
        }
        merged.ok_or(Declined::IrregularControl)
    }
}
