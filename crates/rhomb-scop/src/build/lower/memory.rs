//! Loads, stores and block operations as nodes.

use itertools::Itertools;
use rhomb_analysis::{BlockOperation, gep_offset};
use rhomb_ir::{BinaryOp, BlockId, CastOp, InstId, Op, Type, Value};
use rhomb_sets::Polyhedron;

use super::{Lowering, Place, is_data};
use crate::build::affine::{Address, Evaluator, Requirement};
use crate::build::block_operations::Elements;
use crate::build::invariants::{Base, alignment};
use crate::build::{Scope, Source, forwarded};
use crate::{Declined, InvariantId, Node, NodeId, NodeKind};

/// The invariant pointer that `pointer` is some offset from.
pub(super) fn fixed_base(
    scope: Scope,
    evaluator: &mut Evaluator,
    pointer: Value,
    block: BlockId,
) -> Option<InvariantId> {
    if let Some([(_, Address { base: Base { pointer, row: None }, .. })]) =
        evaluator.address(pointer, block).as_deref()
    {
        return Some(*pointer);
    }
    let inst = &scope.source.func[scope.inner(pointer)?.0];
    matches!(inst.op, Op::Gep(_)).then(|| fixed_base(scope, evaluator, inst.args[0], block))?
}

impl Lowering<'_, '_> {
    /// Loads the phis of a loop's header whose values are in memory anyway.
    pub(super) fn reload_phis(&mut self, step: usize, header: BlockId) {
        let Source { func, loops, .. } = self.scope.source;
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

    pub(super) fn place(&mut self, id: InstId, block: BlockId, ty: Type) -> Place {
        let Source { module, func, .. } = self.scope.source;
        let cases = func[id]
            .address()
            .and_then(|pointer| self.evaluator.address(pointer, block))
            .filter(|_| ty != Type::BOOL);
        cases.map_or(Place::Unknown(id), |cases| Place::Memory {
            cases,
            align: alignment(module, &func[id], ty),
        })
    }

    /// The place of a load or store, with a node for its offset if it is indirect.
    pub(super) fn access(
        &mut self,
        step: usize,
        id: InstId,
        block: BlockId,
        ty: Type,
    ) -> (Place, Option<NodeId>) {
        let Source { module, func, .. } = self.scope.source;
        let place = self.place(id, block, ty);
        if ty == Type::BOOL
            || !(matches!(place, Place::Unknown(_))
                || place.arrays().iter().any(|(base, _)| self.irregular.contains(base)))
        {
            return (place, None);
        }
        match func[id].address().and_then(|pointer| self.indirect(step, pointer, block)) {
            Some((base, offset)) => {
                (Place::Indirect { base, align: alignment(module, &func[id], ty), inst: id }, Some(offset))
            }
            None => (Place::Unknown(id), None),
        }
    }

    /// A pointer's base, and a node for its offset.
    pub(super) fn indirect(
        &mut self,
        step: usize,
        pointer: Value,
        block: BlockId,
    ) -> Option<(InvariantId, NodeId)> {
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
    pub(super) fn gep_offset(&mut self, step: usize, id: InstId) -> Result<NodeId, Declined> {
        let Source { module, func, .. } = self.scope.source;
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
    pub(super) fn block_operation(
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
}
