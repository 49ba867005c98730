//! From instructions to bodies.
//!
//! Each segment becomes one *step* with straight-line code: its guarded blocks get predicates and their
//! phis become selects. A value that crosses steps is recomputed if that is cheap and safe, and otherwise
//! travels in a *scalar*. A step reads all its scalars at its start and writes them at its end, so the phis
//! of one block change together. An edge gets a step of its own where only some instances take it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rhomb_analysis::{CallKind, LoopId, classify_call};
use rhomb_ir::{BinaryOp, BlockId, Flags, InstId, IntPredicate, Op, Scalar, Type, Value};
use rhomb_sets::{Aff, Region};

use super::Scope;
use super::affine::{Cases, Evaluator};
use super::domains::Flow;
use super::invariants::{alignment, operation};
use crate::{Body, Declined, InvariantId, Node, NodeId, NodeKind, Operation};

/// The weight of what may be recomputed in another step: 1 for an integer operation or load, 8 for others.
const MAX_RECOMPUTED: usize = 24;

pub(super) type ScalarId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Memory {
        base: InvariantId,
        offset: Cases,
        align: u64,
    },
    Scalar(ScalarId),
    /// A load with no affine address. That only matters if its value is needed as data.
    Unknown(InstId),
}

pub(super) struct Step {
    pub domain: Region,
    pub loops: Vec<LoopId>,
    pub position: Vec<u32>,
    pub body: Body<Place>,
    pub writes: Vec<(ScalarId, NodeId)>,
    pub successors: Vec<usize>,
}

pub(super) struct Program {
    pub steps: Vec<Step>,
    pub scalar_types: Vec<Type>,
    /// The step at the header of each loop.
    pub headers: BTreeMap<LoopId, usize>,
    pub results: Vec<(InstId, ScalarId)>,
}

pub(super) fn lower<'a>(
    scope: Scope<'a>,
    flow: &Flow,
    evaluator: &mut Evaluator<'a>,
) -> Result<Program, Declined> {
    let func = scope.source.func;
    let insts = || {
        scope
            .nest
            .blocks
            .iter()
            .flat_map(|&block| func.blocks[block].insts.iter().map(move |&id| (block, id)))
    };
    let mut written = BTreeSet::new();
    for (block, id) in insts().filter(|&(_, id)| matches!(func[id].op, Op::Store { .. })) {
        written.insert(evaluator.address(func[id].args[1], block).ok_or(Declined::NonAffineAccess(id))?.0);
    }
    let program = Program {
        steps: Vec::new(),
        scalar_types: Vec::new(),
        headers: BTreeMap::new(),
        results: Vec::new(),
    };
    let mut lowering = Lowering {
        scope,
        flow,
        evaluator,
        written,
        program,
        sources: Vec::new(),
        edges: BTreeMap::new(),
        nodes: BTreeMap::new(),
        predicates: BTreeMap::new(),
        scalars: BTreeMap::new(),
        unwritten: Vec::new(),
    };
    lowering.make_steps();
    for (step, segment) in flow.segments.iter().enumerate() {
        for &block in &segment.blocks {
            func.blocks[block].insts.iter().try_for_each(|&id| lowering.effect(step, block, id))?;
        }
    }
    let last = flow.segment_of[scope.nest.exit];
    for id in scope.nest.escaping_values(func) {
        let (node, scalar) = (lowering.value(last, Value::Inst(id))?, lowering.program.scalar_types.len());
        lowering.program.scalar_types.push(func[id].ty);
        lowering.program.steps[last].writes.push((scalar, node));
        lowering.program.results.push((id, scalar));
    }
    while let Some(id) = lowering.unwritten.pop() {
        lowering.write_scalar(id)?;
    }
    Ok(lowering.program)
}

fn is_data(ty: Type) -> bool {
    use rhomb_ir::FloatKind::{Double, Single};
    matches!(ty, Type::Scalar(Scalar::Int(1 | 8 | 16 | 32 | 64) | Scalar::Float(Single | Double)))
}

struct Lowering<'a, 'b> {
    scope: Scope<'a>,
    flow: &'b Flow,
    evaluator: &'b mut Evaluator<'a>,
    /// The base pointers that the nest stores through.
    written: BTreeSet<InvariantId>,
    program: Program,
    /// A block of each step, which gives its loops. Step `k` is segment `k`; the edges' steps follow.
    sources: Vec<BlockId>,
    /// The step that writes the phis of a block when control comes from a segment.
    edges: BTreeMap<(BlockId, usize), usize>,
    nodes: BTreeMap<(usize, Value), NodeId>,
    predicates: BTreeMap<BlockId, NodeId>,
    scalars: BTreeMap<InstId, ScalarId>,
    /// Values whose scalars are read, and not yet written anywhere.
    unwritten: Vec<InstId>,
}

impl Lowering<'_, '_> {
    fn make_steps(&mut self) {
        let super::Source { cfg, loops, .. } = self.scope.source;
        let rank = |block: BlockId| cfg.position(block).expect("the nest is reachable");
        // An edge's step comes after its segment's and before any later block's.
        let add = |this: &mut Self, head: BlockId, order: u32, domain: &Region| {
            let around = this.scope.loops_around(head);
            let position =
                around.iter().map(|&id| 2 * rank(loops[id].header)).chain([2 * rank(head) + order]).collect();
            let body = Body { nodes: Vec::new() };
            this.program.steps.push(Step {
                domain: domain.clone(),
                loops: around,
                position,
                body,
                writes: Vec::new(),
                successors: Vec::new(),
            });
            this.sources.push(head);
        };
        self.flow.segments.iter().for_each(|segment| add(self, segment.blocks[0], 0, &segment.domain));
        for (index, segment) in self.flow.segments.iter().enumerate() {
            self.program.headers.extend(loops.headed_by(segment.blocks[0]).map(|id| (id, index)));
            for (to, domain) in &segment.exits {
                let mut step = index;
                if segment.exits.len() > 1 {
                    step = self.program.steps.len();
                    add(self, segment.blocks[0], 1, domain);
                    self.program.steps[index].successors.push(step);
                }
                self.program.steps[step].successors.push(self.flow.segment_of[*to]);
                self.edges.insert((*to, index), step);
            }
        }
    }

    fn push(&mut self, step: usize, node: Node<Place>) -> NodeId {
        self.program.steps[step].body.push(node)
    }

    fn plain(&mut self, step: usize, op: Op, ty: Type, args: impl IntoIterator<Item = NodeId>) -> NodeId {
        self.push(step, Node::new(NodeKind::Compute(Operation::Plain(op), Flags::empty()), ty, args))
    }

    fn truth(&mut self, step: usize, holds: bool) -> NodeId {
        self.push(step, Node::new(NodeKind::Index(Aff::from(i64::from(holds)).into()), Type::BOOL, []))
    }

    /// Lowers loads, stores and math calls where they stand. All else waits until something needs it.
    fn effect(&mut self, step: usize, block: BlockId, id: InstId) -> Result<(), Declined> {
        let super::Source { module, func, .. } = self.scope.source;
        let inst = &func[id];
        if let Op::Store { .. } = inst.op {
            let (ty, value) = (func.type_of(inst.args[0]), self.value(step, inst.args[0])?);
            let place = self.place(id, block, ty);
            if !is_data(ty) || ty == Type::BOOL {
                return Err(Declined::UnsupportedValue(id));
            }
            let guard = self.predicate(step, block)?;
            self.push(step, Node { guard, ..Node::new(NodeKind::Store(place), ty, [value]) });
        } else if (matches!(inst.op, Op::Load { .. }) && is_data(inst.ty))
            || matches!(classify_call(module, func, inst), CallKind::Math(..))
        {
            self.value(step, Value::Inst(id))?;
        }
        Ok(())
    }

    fn place(&mut self, id: InstId, block: BlockId, ty: Type) -> Place {
        let super::Source { module, func, .. } = self.scope.source;
        let address = func[id]
            .address()
            .and_then(|pointer| self.evaluator.address(pointer, block))
            .filter(|_| ty != Type::BOOL);
        address.map_or(Place::Unknown(id), |(base, offset)| Place::Memory {
            base,
            offset,
            align: alignment(module, &func[id], ty),
        })
    }

    /// The condition under which a block of the step's own segment runs; `None` if it always does.
    fn predicate(&mut self, step: usize, block: BlockId) -> Result<Option<NodeId>, Declined> {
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

    fn edge_taken(&mut self, step: usize, from: BlockId, to: BlockId) -> Result<NodeId, Declined> {
        let func = self.scope.source.func;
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
        let no = self.truth(step, false);
        Ok(self.plain(step, Op::Select, Type::BOOL, [runs, taken, no]))
    }

    /// The value that `phi` in `block` takes when control comes from the blocks of `segment`.
    fn merged(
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

    fn value(&mut self, step: usize, value: Value) -> Result<NodeId, Declined> {
        if let Some(&node) = self.nodes.get(&(step, value)) {
            return Ok(node);
        }
        let ty = self.scope.source.func.type_of(value);
        let node = match self.scope.inner(value) {
            None => {
                let input = self.evaluator.input(value);
                self.push(step, Node::new(NodeKind::Invariant(input), ty, []))
            }
            Some((id, _)) if !is_data(ty) => return Err(Declined::UnsupportedValue(id)),
            Some((id, home)) => self.instruction(step, id, home)?,
        };
        self.nodes.insert((step, value), node);
        Ok(node)
    }

    /// Whether `id` is a phi that other segments write.
    fn is_entry_phi(&self, id: InstId, home: BlockId) -> bool {
        self.scope.source.func[id].op == Op::Phi
            && self.flow.segments[self.flow.segment_of[home]].blocks[0] == home
    }

    fn instruction(&mut self, step: usize, id: InstId, home: BlockId) -> Result<NodeId, Declined> {
        let super::Source { module, func, .. } = self.scope.source;
        let (inst, is_local) = (&func[id], self.flow.segment_of[home] == step);
        if self.is_entry_phi(id, home)
            && let Some(index) = self.evaluator.index(Value::Inst(id), self.sources[step])
        {
            return Ok(self.push(step, Node::new(NodeKind::Index(index), inst.ty, [])));
        }
        if self.is_entry_phi(id, home)
            || !(is_local || self.can_recompute(step, Value::Inst(id), &mut { MAX_RECOMPUTED }))
        {
            let scalar = *self.scalars.entry(id).or_insert_with(|| {
                self.unwritten.push(id);
                self.program.scalar_types.push(inst.ty);
                self.program.scalar_types.len() - 1
            });
            return Ok(self.push(step, Node::new(NodeKind::Load(Place::Scalar(scalar)), inst.ty, [])));
        }
        let (mut node, needs_guard) = match operation(module, func, inst) {
            _ if inst.op == Op::Phi => return self.merged(step, id, home, step),
            None => (Node::new(NodeKind::Load(self.place(id, home, inst.ty)), inst.ty, []), true),
            Some((_, args)) if !args.iter().all(|&arg| is_data(func.type_of(arg))) => {
                return Err(Declined::UnsupportedValue(id));
            }
            Some((operation, args)) => {
                let (args, needs_guard): (Vec<_>, _) =
                    (args.iter().map(|&arg| self.value(step, arg)).try_collect()?, operation.needs_guard());
                (Node::new(NodeKind::Compute(operation, inst.flags), inst.ty, args), needs_guard)
            }
        };
        if needs_guard && is_local {
            node.guard = self.predicate(step, home)?;
        }
        Ok(self.push(step, node))
    }

    /// Whether `value` can be computed again in `step`, cheaply and from things that have not changed.
    fn can_recompute(&mut self, step: usize, value: Value, fuel: &mut usize) -> bool {
        let super::Source { module, func, .. } = self.scope.source;
        let Some((id, home)) = self.scope.inner(value) else { return true };
        let inst = &func[id];
        let weight = if inst.ty.int_bits().is_some() || inst.address().is_some() { 1 } else { 8 };
        if *fuel < weight
            || !self.program.steps[step].loops.starts_with(&self.scope.loops_around(home))
            || self.flow.guarded[home]
        {
            return false;
        }
        *fuel -= weight;
        match operation(module, func, inst) {
            Some((operation, args)) => {
                !operation.is_slow() && args.iter().all(|&arg| self.can_recompute(step, arg, fuel))
            }
            None if inst.op == Op::Phi => self.evaluator.index(value, home).is_some(),
            None => {
                matches!(self.place(id, home, inst.ty), Place::Memory { base, .. } if !self.written.contains(&base))
            }
        }
    }

    fn write_scalar(&mut self, id: InstId) -> Result<(), Declined> {
        let (home, scalar) = (self.scope.source.homes[id].expect("it is in the nest"), self.scalars[&id]);
        let is_index = self.evaluator.index(Value::Inst(id), home).is_some();
        if !self.is_entry_phi(id, home) || is_index {
            let step = self.flow.segment_of[home];
            let node = self.value(step, Value::Inst(id))?;
            self.program.steps[step].writes.push((scalar, node));
            return Ok(());
        }
        for (segment, step) in self
            .edges
            .range((home, 0)..=(home, usize::MAX))
            .map(|(&(_, segment), &step)| (segment, step))
            .collect_vec()
        {
            let node = self.merged(step, id, home, segment)?;
            self.program.steps[step].writes.push((scalar, node));
        }
        Ok(())
    }
}
