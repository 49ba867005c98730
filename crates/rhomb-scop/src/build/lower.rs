//! From instructions to bodies.
//!
//! Each segment becomes one *step* with straight-line code: its guarded blocks get predicates and their
//! phis become selects. A value that crosses steps is recomputed if that is cheap and safe, and otherwise
//! travels in a *scalar*. A step reads all its scalars at its start and writes them at its end, so the phis
//! of one block change together. An edge gets a step of its own where only some instances take it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rhomb_analysis::{BlockOperation, CallKind, LoopId, classify_call, gep_offset};
use rhomb_ir::{BinaryOp, BlockId, CastOp, Flags, InstId, IntPredicate, Op, Scalar, Type, Value};
use rhomb_sets::{Aff, Polyhedron, Region};

use super::affine::{Address, Evaluator, Requirement};
use super::block_operations::Elements;
use super::domains::Flow;
use super::invariants::{Base, alignment, operation};
use super::{Scope, forwarded};
use crate::{Body, Declined, InvariantId, Node, NodeId, NodeKind, Operation};

/// The weight of what may be recomputed in another step: 1 for an integer operation or load, 8 for others.
const MAX_RECOMPUTED: usize = 24;

pub(super) type ScalarId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Memory {
        cases: Vec<(Polyhedron, Address)>,
        align: u64,
    },
    /// The node's operand is the offset.
    Indirect {
        base: InvariantId,
        align: u64,
        load: InstId,
    },
    Scalar(ScalarId),
    /// A load with no known base. That only matters if its value is needed as data.
    Unknown(InstId),
}

impl Place {
    /// The arrays in memory that this may be in.
    pub fn arrays(&self) -> Vec<(InvariantId, bool)> {
        match self {
            Self::Memory { cases, .. } => cases.iter().map(|(_, address)| address.base.array()).collect(),
            Self::Indirect { base, .. } => vec![(*base, false)],
            Self::Scalar(_) | Self::Unknown(_) => Vec::new(),
        }
    }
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
    let (mut written, mut typed) = (BTreeSet::new(), Vec::new());
    for (block, id) in insts() {
        let inst = &func[id];
        let (is_store, is_block) = (
            matches!(inst.op, Op::Store { .. }),
            scope.block_operation(block).is_some_and(|found| found.0 == id),
        );
        if is_store || is_block {
            let cases = evaluator.address(inst.args[1], block).ok_or(Declined::NonAffineAccess(id))?;
            written.extend(cases.iter().map(|(_, address)| address.base.array()));
        }
        if let Some(pointer) = inst
            .address()
            .filter(|_| scope.nest.blocks.iter().any(|&block| scope.block_operation(block).is_some()))
        {
            let size = scope
                .source
                .module
                .size_of(if is_store { func.type_of(inst.args[0]) } else { inst.ty })
                .unwrap_or(1) as i64;
            typed.extend(
                evaluator.address(pointer, block).into_iter().flatten().map(|(_, address)| (address, size)),
            );
        }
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
        exits_taken: BTreeMap::new(),
        reloaded: BTreeSet::new(),
        scalars: BTreeMap::new(),
        unwritten: Vec::new(),
    };
    lowering.make_steps();
    for (step, segment) in flow.segments.iter().enumerate() {
        if let Some((id, operation)) = scope.block_operation(segment.blocks[0]) {
            lowering.block_operation(step, id, operation, &typed)?;
        }
        lowering.reload_phis(step, segment.blocks[0]);
        lowering.blocks(step, &segment.blocks, scope.loops_around(segment.blocks[0]).len())?;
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
    matches!(
        ty,
        Type::Scalar(Scalar::Int(1 | 8 | 16 | 32 | 64) | Scalar::Float(Single | Double) | Scalar::Ptr(0))
    )
}

struct Lowering<'a, 'b> {
    scope: Scope<'a>,
    flow: &'b Flow,
    evaluator: &'b mut Evaluator<'a>,
    /// The arrays that the nest stores to.
    written: BTreeSet<(InvariantId, bool)>,
    program: Program,
    /// A block of each step, which gives its loops. Step `k` is segment `k`; the edges' steps follow.
    sources: Vec<BlockId>,
    /// The step that writes the phis of a block when control comes from a segment.
    edges: BTreeMap<(BlockId, usize), usize>,
    nodes: BTreeMap<(usize, Value), NodeId>,
    predicates: BTreeMap<BlockId, NodeId>,
    /// For each edge out of a finished opaque loop, whether the loop ended by it.
    exits_taken: BTreeMap<(BlockId, BlockId), NodeId>,
    /// The phis that have become loads.
    reloaded: BTreeSet<InstId>,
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

    fn constant(&mut self, step: usize, ty: Type, value: i64) -> NodeId {
        self.push(step, Node::new(NodeKind::Index(Aff::from(value).into()), ty, []))
    }

    fn truth(&mut self, step: usize, holds: bool) -> NodeId {
        self.constant(step, Type::BOOL, holds.into())
    }

    /// Loads the phis of a loop's header whose values are in memory anyway.
    fn reload_phis(&mut self, step: usize, header: BlockId) {
        let super::Source { func, loops, .. } = self.scope.source;
        for (id, phi) in
            loops.headed_by(header).into_iter().cartesian_product(func.phis(header).collect_vec())
        {
            let is_plain = is_data(func[phi].ty)
                && func[phi].ty != Type::BOOL
                && self.evaluator.index(Value::Inst(phi), header).is_none();
            if let Some(address) =
                is_plain.then(|| forwarded::element(self.scope, self.evaluator, phi, id)).flatten()
            {
                let place = Place::Memory { cases: vec![(Polyhedron::universe(), address)], align: 1 };
                let load = self.push(step, Node::new(NodeKind::Load(place), func[phi].ty, []));
                self.nodes.insert((step, Value::Inst(phi)), load);
                self.reloaded.insert(phi);
            }
        }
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
        let cases = func[id]
            .address()
            .and_then(|pointer| self.evaluator.address(pointer, block))
            .filter(|_| ty != Type::BOOL);
        cases.map_or(Place::Unknown(id), |cases| Place::Memory {
            cases,
            align: alignment(module, &func[id], ty),
        })
    }

    /// A load, which is indirect if its address is a fixed base plus data.
    fn load(&mut self, step: usize, id: InstId, block: BlockId) -> Node<Place> {
        let super::Source { module, func, .. } = self.scope.source;
        let (place, ty) = (self.place(id, block, func[id].ty), func[id].ty);
        match (matches!(place, Place::Unknown(_)) && ty != Type::BOOL)
            .then(|| self.indirect(step, func[id].args[0], block))
            .flatten()
        {
            Some((base, offset)) => Node::new(
                NodeKind::Load(Place::Indirect { base, align: alignment(module, &func[id], ty), load: id }),
                ty,
                [offset],
            ),
            None => Node::new(NodeKind::Load(place), ty, []),
        }
    }

    /// A pointer's base, and a node for its offset.
    fn indirect(&mut self, step: usize, pointer: Value, block: BlockId) -> Option<(InvariantId, NodeId)> {
        if let Some([(_, Address { base: Base { pointer, row: None }, offset })]) =
            self.evaluator.address(pointer, block).as_deref()
        {
            return Some((
                *pointer,
                self.push(step, Node::new(NodeKind::Index(offset.clone()), Type::I64, [])),
            ));
        }
        let inst = &self.scope.source.func[self.scope.inner(pointer)?.0];
        matches!(inst.op, Op::Gep(_)).then_some(())?;
        let (base, before) = self.indirect(step, inst.args[0], block)?;
        let more = self.gep_offset(step, pointer.inst()?).ok()?;
        Some((base, self.plain(step, Op::Binary(BinaryOp::Add), Type::I64, [before, more])))
    }

    /// The bytes that a `getelementptr` adds, as an `i64`.
    fn gep_offset(&mut self, step: usize, id: InstId) -> Result<NodeId, Declined> {
        let super::Source { module, func, .. } = self.scope.source;
        let offset = gep_offset(module, func, &func[id]).ok_or(Declined::UnsupportedValue(id))?;
        let mut sum = self.constant(step, Type::I64, offset.constant);
        for (scale, value) in offset.terms {
            let mut index = self.value(step, value)?;
            if func.type_of(value) != Type::I64 {
                index = self.plain(step, Op::Cast(CastOp::SExt), Type::I64, [index]);
            }
            let scale = self.constant(step, Type::I64, scale);
            let bytes = self.plain(step, Op::Binary(BinaryOp::Mul), Type::I64, [index, scale]);
            sum = self.plain(step, Op::Binary(BinaryOp::Add), Type::I64, [sum, bytes]);
        }
        Ok(sum)
    }

    /// Makes the step of a `memset`, `memcpy` or `memmove` a nest over its elements.
    fn block_operation(
        &mut self,
        step: usize,
        id: InstId,
        operation: BlockOperation,
        typed: &[(Address, i64)],
    ) -> Result<(), Declined> {
        let (func, block) = (self.scope.source.func, self.sources[step]);
        let depth = self.program.steps[step].loops.len();
        let elements = Elements::new(self.evaluator, self.scope, id, operation, typed, depth)
            .ok_or(Declined::NonAffineAccess(id))?;
        let ty = Type::int(8 * elements.size as u32);
        let value = match elements.source {
            Some(cases) => {
                self.push(step, Node::new(NodeKind::Load(Place::Memory { cases, align: 1 }), ty, []))
            }
            None if let Some(byte) = func.as_int(func[id].call_args()[1]) => {
                self.constant(step, ty, i64::from_le_bytes([byte as u8; 8]) >> (64 - 8 * elements.size))
            }
            None => self.value(step, func[id].call_args()[1])?,
        };
        self.push(
            step,
            Node::new(NodeKind::Store(Place::Memory { cases: elements.target, align: 1 }), ty, [value]),
        );
        self.evaluator
            .requirements
            .extend(elements.forbidden.into_iter().map(|never| (block, Requirement::Never(never))));
        let step = &mut self.program.steps[step];
        step.domain = step.domain.parts().iter().map(|part| part.intersect(&elements.domain)).collect();
        step.position.extend((0..elements.depth).map(|_| 0));
        Ok(())
    }

    /// Lowers blocks that have `depth` loops around them, or lie in opaque loops inside those.
    fn blocks(&mut self, step: usize, mut blocks: &[BlockId], depth: usize) -> Result<(), Declined> {
        let super::Source { func, loops, .. } = self.scope.source;
        while let Some(&block) = blocks.first() {
            let inner = self.scope.all_loops_around(block).get(depth).copied();
            let own = blocks
                .split_off(..inner.map_or(1, |inner| loops[inner].blocks.len()))
                .expect("a loop's blocks are together");
            match inner {
                Some(inner) => self.opaque_loop(step, inner, own, depth + 1)?,
                None => func.blocks[block].insts.iter().try_for_each(|&id| self.effect(step, block, id))?,
            }
        }
        Ok(())
    }

    fn opaque_loop(
        &mut self,
        step: usize,
        id: LoopId,
        blocks: &[BlockId],
        depth: usize,
    ) -> Result<(), Declined> {
        let super::Source { func, cfg, loops, homes, .. } = self.scope.source;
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
            && !self.reloaded.contains(&id)
            && self.flow.segments[self.flow.segment_of[home]].blocks[0] == home
    }

    fn instruction(&mut self, step: usize, id: InstId, home: BlockId) -> Result<NodeId, Declined> {
        let super::Source { module, func, .. } = self.scope.source;
        let (inst, is_local) = (&func[id], self.flow.segment_of[home] == step);
        let is_inside = self.program.steps[step].loops.starts_with(&self.scope.loops_around(home));
        if self.is_entry_phi(id, home)
            && is_inside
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
            None => (self.load(step, id, home), true),
            Some((Operation::Plain(Op::Gep(_)), &[pointer, ..])) => {
                let args = [self.value(step, pointer)?, self.gep_offset(step, id)?];
                return Ok(self.plain(step, Op::Gep(Type::I8), inst.ty, args));
            }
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
                matches!(self.place(id, home, inst.ty), place @ Place::Memory { .. } if place.arrays().iter().all(|array| !self.written.contains(array)))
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
