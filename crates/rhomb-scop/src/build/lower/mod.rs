//! From instructions to bodies.
//!
//! Each segment becomes one *step* with straight-line code: its guarded blocks get predicates and their
//! phis become selects. A value that crosses steps is recomputed if that is cheap and safe, and otherwise
//! travels in a *scalar*. A step reads all its scalars at its start and writes them at its end, so the phis
//! of one block change together. An edge gets a step of its own where only some instances take it.

mod control;
mod memory;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rhomb_analysis::{CallKind, LoopId, classify_call};
use rhomb_ir::{BlockId, Flags, InstId, Op, Scalar, Type, Value};
use rhomb_sets::{Aff, Polyhedron, Region};

use super::Scope;
use super::affine::{Address, Evaluator};
use super::domains::Flow;
use super::invariants::operation;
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
    /// The node's last operand is the offset.
    Indirect {
        base: InvariantId,
        align: u64,
        inst: InstId,
    },
    Scalar(ScalarId),
    /// An access with no known base. For a load that only matters if its value is needed as data.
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
    let insts = || func.insts_in(&scope.nest.blocks);
    let (mut written, mut irregular, mut typed) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (block, id) in insts() {
        let inst = &func[id];
        let (is_store, is_block) = (
            matches!(inst.op, Op::Store { .. }),
            scope.block_operation(block).is_some_and(|found| found.0 == id),
        );
        if let Some(pointer) = inst.address().or(is_block.then(|| inst.args[1])) {
            let arrays = match evaluator.address(pointer, block) {
                Some(cases) => cases.iter().map(|(_, address)| address.base.array()).collect(),
                None if let Some(base) =
                    memory::fixed_base(scope, evaluator, pointer, block).filter(|_| !is_block) =>
                {
                    irregular.insert(base);
                    vec![(base, false)]
                }
                None if is_store || is_block => return Err(Declined::NonAffineAccess(id)),
                None => Vec::new(),
            };
            written.extend(arrays.into_iter().filter(|_| is_store || is_block));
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
    irregular.retain(|&base| written.contains(&(base, false)));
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
        irregular,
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
    /// Those of them that are also accessed at addresses that depend on data. All their accesses are indirect.
    irregular: BTreeSet<InvariantId>,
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

    fn line(&self, id: InstId) -> u32 {
        let super::Source { module, func, .. } = self.scope.source;
        func[id].attachment("dbg").and_then(|node| module.node_field(node, "line")?.parse().ok()).unwrap_or(0)
    }

    fn truth(&mut self, step: usize, holds: bool) -> NodeId {
        self.constant(step, Type::BOOL, holds.into())
    }

    /// Lowers loads, stores and math calls where they stand. All else waits until something needs it.
    fn effect(&mut self, step: usize, block: BlockId, id: InstId) -> Result<(), Declined> {
        let super::Source { module, func, .. } = self.scope.source;
        let inst = &func[id];
        if let Op::Store { .. } = inst.op {
            let (ty, value) = (func.type_of(inst.args[0]), self.value(step, inst.args[0])?);
            let (place, offset) = self.access(step, id, block, ty);
            if !is_data(ty) || ty == Type::BOOL {
                return Err(Declined::UnsupportedValue(id));
            }
            let guard = self.predicate(step, block)?;
            self.push(
                step,
                Node {
                    guard,
                    line: self.line(id),
                    ..Node::new(NodeKind::Store(place), ty, [value].into_iter().chain(offset))
                },
            );
        } else if (matches!(inst.op, Op::Load { .. }) && is_data(inst.ty))
            || matches!(classify_call(module, func, inst), CallKind::Math(..))
        {
            self.value(step, Value::Inst(id))?;
        }
        Ok(())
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
            None => {
                let (place, offset) = self.access(step, id, home, inst.ty);
                (Node::new(NodeKind::Load(place), inst.ty, offset), true)
            }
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
        if is_local && (needs_guard || self.is_costly(home)) {
            node.guard = self.predicate(step, home)?;
        }
        Ok(self.push(step, Node { line: self.line(id), ..node }))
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
