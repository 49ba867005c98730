//! One statement, for all lanes.
//!
//! The lanes are divided into *copies*: one for each jammed row and each vector. A node is computed once for
//! all the copies across which the uniformity analysis finds it uniform, and stays scalar if it is so across the
//! vector's lanes. So in a product each row's operand is loaded once and broadcast, and each column's is loaded
//! once for all rows. The copies are independent, so they run one after another, which keeps few values live.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rhomb_analysis::Errno;
use rhomb_analysis::uniformity::Stride;
use rhomb_ir::{
    BinaryOp, CastOp, ConstantKind, Flags, FloatPredicate, Inst, InstId, Map, Op, Text, Type, Value,
};
use rhomb_optimize::{Layout, PlanStatement};
use rhomb_schedule::{Call, vars};
use rhomb_scop::{Access, Lanes, NodeId, NodeKind, Operation, Polynomial};
use rhomb_sets::{Aff, Constraint};

use crate::kernel::Kernel;
use crate::operation;

/// For each loop with lanes, how far a lane is from its first one. A copy is named by its first lane.
pub(crate) type Lane = Vec<i64>;

pub(crate) struct Emitter<'a, 'k> {
    pub k: &'a mut Kernel<'k>,
    pub statement: &'k PlanStatement,
    pub iterators: &'a [Aff],
    /// The constraints of the mask that may fail here.
    pub constraints: Vec<Constraint>,
    pub copies: Vec<Lane>,
    /// The loop whose lanes are vectors, and their width.
    pub vector: Option<(usize, u32)>,
    /// For each loop with lanes, the stride of each node.
    pub strides: Vec<Vec<Stride>>,
    pub values: Map<(NodeId, Lane), Value>,
    /// A guard that is known to hold here, in every lane.
    pub settled: Option<NodeId>,
    /// The stack slots of the nodes that change from round to round of a loop.
    pub slots: Map<(NodeId, Lane), Value>,
    /// Pure instructions that were already emitted, by operation and operands.
    pub shared: Map<(&'static str, Vec<Value>), Value>,
}

impl<'k> Kernel<'k> {
    fn emitter<'a>(&'a mut self, call: &'a Call) -> Emitter<'a, 'k> {
        let statement = &self.plan.statements[call.stmt.0];
        let firsts = self.lanes.iter().map(|lanes| (0..lanes.size).step_by(lanes.width as usize));
        let is_private =
            &|access: &Access| matches!(self.plan.layouts[access.array], Layout::Registers { .. });
        let strides = |own: &rhomb_schedule::Lanes| {
            statement.body.strides(&Lanes { counter: own.value, iterators: &call.iterators, is_private })
        };
        Emitter {
            statement,
            iterators: &call.iterators,
            constraints: call
                .mask
                .constraints()
                .iter()
                .filter(|constraint| !self.full.contains(constraint))
                .cloned()
                .collect(),
            copies: firsts.multi_cartesian_product().collect(),
            vector: self
                .lanes
                .iter()
                .find_position(|lanes| lanes.width > 1)
                .map(|(index, lanes)| (index, lanes.width as u32)),
            strides: self.lanes.iter().map(strides).collect(),
            values: Map::default(),
            settled: None,
            slots: Map::default(),
            shared: Map::default(),
            k: self,
        }
    }

    /// A value of the innermost lanes at which a statement's contiguous store starts a cache line, if their
    /// counter is zero.
    pub fn aligned_lane(&mut self, call: &Call) -> Option<Value> {
        let lanes = *self.lanes.last()?;
        let is_known = |aff: &Aff| {
            !aff.mentions(|var| var != lanes.value && !self.a.vars.contains_key(&var) || var > lanes.value)
        };
        call.iterators.iter().all(is_known).then_some(())?;
        let mut emitter = self.emitter(call);
        let (nodes, index) = (&emitter.statement.body.nodes, emitter.vector?.0);
        let store =
            (0..nodes.len()).find(|&id| nodes[id].is_store() && emitter.lane_step(id, index) == Some(1))?;
        let access = nodes[store].place().filter(|access| {
            matches!(emitter.k.plan.layouts[access.array], Layout::Memory { rows: None, .. })
        })?;
        let address = emitter.address(access, &emitter.copies[0].clone());
        let [zero, shift] = [0, self.size_of(nodes[store].ty).ilog2().into()].map(|int| self.a.i64(int));
        let address = self.a.cast(CastOp::PtrToInt, address, Type::I64);
        let elements = self.a.binary(BinaryOp::LShr, address, shift);
        let (lane, low_bits) = (self.a.binary(BinaryOp::Sub, zero, elements), self.a.i64(lanes.width - 1));
        Some(self.a.binary(BinaryOp::And, lane, low_bits))
    }

    pub fn statement(&mut self, call: &Call) {
        self.has_scalar_lanes |= self.lanes.iter().map(|lanes| lanes.width).max() == Some(1)
            && self.lanes.iter().any(|lanes| lanes.size > 1);
        let mut emitter = self.emitter(call);
        let (nodes, mut heads) = (&emitter.statement.body.nodes, Vec::new());
        let ids = (0..nodes.len()).collect_vec();
        for run in ids.chunk_by(|_, &next| !matches!(nodes[next].kind, NodeKind::Begin | NodeKind::Repeat)) {
            match nodes[run[0]].kind {
                NodeKind::Begin => heads.push(emitter.begin_loop(run[0])),
                NodeKind::Repeat => emitter.repeat_loop(run[0], heads.pop().expect("a loop has begun")),
                _ => {}
            }
            emitter.straight_line(run);
        }
    }
}

impl Emitter<'_, '_> {
    /// Whether a node has one value in all lanes.
    pub fn is_uniform(&self, id: NodeId) -> bool {
        self.strides.iter().all(|strides| strides[id] == Stride::Uniform)
    }

    /// Emits the nodes for one copy after another.
    pub fn in_each_copy(&mut self, ids: &[NodeId]) {
        // A node that copies share runs if any of their guards holds, so it waits for all of those.
        let is_shared = |id: NodeId| {
            self.statement.body.nodes[id].guard.is_some()
                && self.strides.iter().any(|strides| strides[id] == Stride::Uniform)
        };
        let runs = ids.chunk_by(|_, &next| !is_shared(next)).collect_vec();
        for (run, copy) in runs.into_iter().cartesian_product(self.copies.clone()) {
            for &id in run {
                let first = self.k.a.func.insts.len();
                self.compute(id, &copy);
                for inst in (first..self.k.a.func.insts.len()).map(InstId::new) {
                    self.k.lines[inst] = self.statement.body.nodes[id].line;
                }
            }
        }
    }

    /// The first of the copies that share a node's value with `copy`.
    pub fn representative(&self, id: NodeId, copy: &Lane) -> Lane {
        copy.iter()
            .zip(&self.strides)
            .map(|(&lane, strides)| if strides[id] == Stride::Uniform { 0 } else { lane })
            .collect()
    }

    /// The number of lanes in a node's value, if that is a vector.
    pub fn width(&self, id: NodeId) -> Option<u32> {
        self.vector.filter(|&(index, _)| self.strides[index][id] != Stride::Uniform).map(|(_, width)| width)
    }

    /// `ty`, or a vector of it.
    pub fn widened(ty: Type, width: Option<u32>) -> Type {
        width.zip(ty.element()).map_or(ty, |(width, element)| Type::Vector(element, width))
    }

    /// The single lanes of a vector copy.
    pub fn lanes_of(&self, copy: &Lane) -> Vec<Lane> {
        let (index, width) = self.vector.expect("there is a vector");
        let lane = |offset: u32| {
            copy.iter()
                .enumerate()
                .map(|(k, first)| first + if k == index { offset.into() } else { 0 })
                .collect()
        };
        (0..width).map(lane).collect()
    }

    /// `aff` in one lane, in terms of counters that are the same in all.
    pub fn in_lane(&self, aff: &Aff, lane: &Lane) -> Aff {
        let value = |var| {
            self.k
                .lanes
                .iter()
                .zip(lane)
                .find(|(lanes, _)| lanes.value == var)
                .map(|(lanes, &offset)| Aff::from(lanes.origin) + offset)
        };
        aff.substitute(&vars::at(self.iterators)).substitute(&value)
    }

    /// Emits something pure at most once for each `key`.
    pub fn share(&mut self, key: (&'static str, Vec<Value>), emit: impl FnOnce(&mut Self) -> Value) -> Value {
        if let Some(&value) = self.shared.get(&key) {
            return value;
        }
        let value = emit(self);
        self.shared.insert(key, value);
        value
    }

    /// `value` as a vector of `width` lanes, if a width is given and it is not one yet.
    pub fn broadcast(&mut self, value: Value, width: Option<u32>) -> Value {
        match (width, self.k.a.type_of(value)) {
            (Some(width), Type::Scalar(_)) => {
                self.share(("splat", vec![value]), |this| this.k.a.splat(value, width))
            }
            _ => value,
        }
    }

    /// One lane of `value`, which may be a scalar.
    pub fn element(&mut self, value: Value, lane: usize) -> Value {
        if let Type::Vector(..) = self.k.a.type_of(value) {
            self.k.a.extract_element(value, lane as u32)
        } else {
            value
        }
    }

    pub fn value(&self, id: NodeId, copy: &Lane) -> Value {
        self.values[&(id, self.representative(id, copy))]
    }

    fn compute(&mut self, id: NodeId, copy: &Lane) {
        let (node, copy) = (&self.statement.body.nodes[id], self.representative(id, copy));
        if self.values.contains_key(&(id, copy.clone())) {
            return;
        }
        let value = match &node.kind {
            NodeKind::Invariant(invariant) => self.k.invariants[invariant],
            NodeKind::Index(index) => self.index(index, node.ty, self.width(id), &copy),
            NodeKind::Repeat => return,
            NodeKind::Begin | NodeKind::Carried | NodeKind::Final => self.read_slot(id, &copy),
            NodeKind::Load(access) if let Some(across) = self.across(id) => {
                return self.load_square(id, access, &copy, across);
            }
            NodeKind::Store(access) if let Some(across) = self.across(id) => {
                return self.store_square(id, access, &copy, across);
            }
            NodeKind::Load(access) => self.load(id, access, &copy),
            NodeKind::Store(access) => return self.store(id, access, &copy),
            NodeKind::Compute(operation, flags) => self.operation(id, operation, *flags, &copy),
        };
        self.values.insert((id, copy), value);
    }

    fn index(&mut self, index: &Polynomial, ty: Type, width: Option<u32>, copy: &Lane) -> Value {
        let in_lane = |this: &mut Self, lane: &Lane| {
            let zero = this.k.a.i64(0);
            let sum = index.terms().fold(zero, |sum, (params, factor)| {
                let factor = this.in_lane(factor, lane);
                let factor = this.k.a.aff(&factor);
                let product =
                    params.iter().fold(factor, |product, param| this.k.a.mul(product, this.k.a.vars[param]));
                this.k.a.add(sum, product)
            });
            this.k.a.cast(CastOp::Trunc, sum, ty)
        };
        let Some(len) = width else { return in_lane(self, copy) };
        let lanes = self.lanes_of(copy);
        if ty == Type::BOOL
            || index.terms().any(|(_, factor)| factor.substitute(&vars::at(self.iterators)).divides(|_| true))
        {
            let elements = lanes.iter().map(|lane| in_lane(self, lane)).collect_vec();
            return self.k.a.vector(&elements);
        }
        let (first, second) = (in_lane(self, &lanes[0]), in_lane(self, &lanes[1]));
        let step = self.k.a.binary(BinaryOp::Sub, second, first);
        let (first, step) = (self.broadcast(first, width), self.broadcast(step, width));
        let numbers = self.k.a.int_vector(ty.int_bits().expect("an index is an integer"), 0..len.into());
        let steps = self.k.a.binary(BinaryOp::Mul, step, numbers);
        self.k.a.binary(BinaryOp::Add, first, steps)
    }

    fn operation(&mut self, id: NodeId, operation: &Operation, flags: Flags, copy: &Lane) -> Value {
        let (node, width) = (&self.statement.body.nodes[id], self.width(id));
        let ty = Self::widened(node.ty, width);
        // The second operand of these is a constant flag, not data.
        let is_flag = |k: usize| k == 1 && matches!(operation, Operation::Intrinsic("abs" | "ctlz" | "cttz"));
        let args = node.args.iter().map(|&arg| self.value(arg, copy)).collect_vec();
        let mut args = args
            .into_iter()
            .enumerate()
            .map(|(k, arg)| if is_flag(k) { arg } else { self.broadcast(arg, width) })
            .collect_vec();
        // Inactive lanes get operands on which the operation neither traps nor fails.
        if let Some(active) = operation.needs_guard().then(|| self.active(id, copy)).flatten() {
            let (harmless, first) = match operation {
                Operation::Math(name, _) => (
                    self.k.a.func.constant(
                        node.ty,
                        ConstantKind::Text(if name.starts_with("atanh") { "0.5" } else { "1.0" }.into()),
                    ),
                    0,
                ),
                _ => (self.k.a.func.int(node.ty, 1), 1),
            };
            let harmless = self.broadcast(harmless, width);
            args[first..].iter_mut().for_each(|arg| *arg = self.k.a.select(active, *arg, harmless));
        }
        match (operation, width) {
            (Operation::Math(name, errno), Some(_)) if !operation.is_call() => {
                if *errno != Errno::Untouched {
                    self.report_negative_root(name, node.ty, args[0]);
                }
                operation::emit(&mut self.k.a, &Operation::Intrinsic("sqrt"), flags, ty, &args)
            }
            (Operation::Math(..), Some(width)) => {
                let call = |lane| {
                    let args = args.iter().map(|&arg| self.element(arg, lane)).collect_vec();
                    operation::emit(&mut self.k.a, operation, flags, node.ty, &args)
                };
                let results = (0..width as usize).map(call).collect_vec();
                self.k.a.vector(&results)
            }
            _ => operation::emit(&mut self.k.a, operation, flags, ty, &args),
        }
    }

    /// Notes whether a lane of `vector` is negative, so that the kernel can set `errno` when it ends. Lanes
    /// run side by side only where all failures give `errno` the same value.
    fn report_negative_root(&mut self, name: &Text, ty: Type, vector: Value) {
        let a = &mut self.k.a;
        let vector_type = a.type_of(vector);
        let (zero, mask_type) =
            (a.zero(vector_type), a.types.with_element(vector_type, rhomb_ir::Scalar::Int(1)));
        let negative = a.push(Inst::new(Op::FCmp(FloatPredicate::Olt), mask_type, [vector, zero]));
        let (slot, ..) = *self.k.negative_roots.entry(mask_type).or_insert_with(|| {
            let (slot, none) = (a.alloca(mask_type, 1), a.zero(mask_type));
            let clear = Inst::new(Op::Store { align: None, ordering: None }, Type::Void, [none, slot]);
            let entry = a.func.entry();
            a.func.insert(entry, 1, clear);
            (slot, name.clone(), ty)
        });
        let before = a.load(mask_type, slot, 1);
        let so_far = a.binary(BinaryOp::Or, before, negative);
        a.store(so_far, slot, 1);
    }
}

impl Kernel<'_> {
    /// Lets the C library's `sqrt` set `errno` if a vector has taken the root of a negative number.
    pub fn raise_domain_errors(&mut self) {
        for (mask_type, (slot, name, ty)) in std::mem::take(&mut self.negative_roots) {
            let lanes = self.a.load(mask_type, slot, 1);
            let any = self.a.call(
                Type::BOOL,
                &format!("llvm.vector.reduce.or.{}", operation::mangled(mask_type)),
                &[lanes],
            );
            let minus_one = self.a.func.constant(ty, ConstantKind::Text("-1.0".into()));
            self.only_if(any, |this| _ = this.a.call(ty, &name, &[minus_one]));
        }
    }
}
