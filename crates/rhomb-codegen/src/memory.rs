//! Loads and stores. An inactive lane never touches the program's memory: vectors use masks, and single
//! elements are redirected to a stack slot.

use itertools::Itertools;
use rhomb_analysis::uniformity::Stride;
use rhomb_ir::{CastOp, Type, Value};
use rhomb_optimize::Layout;
use rhomb_schedule::vars::{self, Role};
use rhomb_scop::{Access, ArrayId, NodeId};
use rhomb_sets::Aff;

use crate::operation::mangled;
use crate::scratch::memory_type;
use crate::spread::Spread;
use crate::statement::{Emitter, Lane};

impl Emitter<'_, '_> {
    /// The address in one lane. Constants are added last, so that all lanes share the rest.
    pub fn address(&mut self, access: &Access, lane: &Lane) -> Value {
        let mut placement = self.k.placements[access.array].clone().expect("the array is in memory");
        let mut subscripts =
            access.subscripts.iter().map(|subscript| self.in_lane(subscript, lane)).collect_vec();
        // An inactive lane's row may not exist, so it gets the nearest one that does.
        if let Some([first, last]) = placement.rows {
            let row = std::mem::take(&mut subscripts[0]);
            let (linear, constant) =
                (self.k.a.aff(&row.without_constant()), self.k.a.aff(&row.constant().into()));
            placement.base = self.share(("row", vec![placement.base, linear, constant]), |this| {
                let a = &mut this.k.a;
                let row = a.add(linear, constant);
                let row = a.extremum(true, row, first);
                let row = a.extremum(false, row, last);
                let bytes = a.mul(row, placement.strides[0]);
                let entry = a.offset(placement.base, bytes);
                a.load(Type::PTR, entry, 1)
            });
        }
        let linear = subscripts.iter().map(|subscript| subscript.without_constant());
        let constants = subscripts.iter().map(|subscript| Aff::from(subscript.constant()));
        let steps = linear.zip(&placement.strides).chain(constants.zip(&placement.strides));
        steps.filter(|(steps, _)| *steps != Aff::ZERO).fold(placement.base, |pointer, (steps, &stride)| {
            let steps = self.k.a.aff(&steps);
            self.share(("step", vec![pointer, steps, stride]), |this| {
                let bytes = this.k.a.mul(steps, stride);
                this.k.a.offset(pointer, bytes)
            })
        })
    }

    /// How many elements node `id` moves from one lane of loop `index` to the next, if that is a constant.
    pub fn lane_step(&self, id: NodeId, index: usize) -> Option<i64> {
        let node = &self.statement.body.nodes[id];
        let (access, ty) = (node.place()?, memory_type(node.ty));
        if let Some(offset) = node.offset() {
            let Stride::Step(bytes) = self.strides[index][offset] else { return None };
            return (bytes % self.k.size_of(ty) == 0).then(|| bytes / self.k.size_of(ty));
        }
        let (lane, strides) = (self.k.lanes[index].value, &self.k.placements[access.array].as_ref()?.strides);
        let row = access
            .subscripts
            .first()
            .filter(|_| matches!(self.k.plan.layouts[access.array], Layout::Memory { rows: Some(_), .. }));
        row.is_none_or(|row| !row.substitute(&vars::at(self.iterators)).uses(lane)).then_some(())?;
        let mut bytes = 0i64;
        for (subscript, &stride) in access
            .subscripts
            .iter()
            .map(|subscript| subscript.substitute(&vars::at(self.iterators)))
            .zip(strides)
        {
            if subscript.uses(lane) {
                let stride = i64::try_from(
                    self.k.a.func.as_int(stride).filter(|_| !subscript.divides(|var| var == lane))?,
                )
                .ok()?;
                bytes = bytes.checked_add(subscript.coefficient(lane).to_i64()?.checked_mul(stride)?)?;
            }
        }
        (bytes % self.k.size_of(ty) == 0).then(|| bytes / self.k.size_of(ty))
    }

    fn vector_step(&self, id: NodeId) -> Option<i64> {
        self.lane_step(id, self.vector?.0)
    }

    /// The address of node `id` in lane `index` of `copy`, or the sink's if that lane of `mask` is off.
    pub fn safe_address(&mut self, id: NodeId, copy: &Lane, index: usize, mask: Option<Value>) -> Value {
        let node = &self.statement.body.nodes[id];
        let lane =
            if self.width(id).is_some() { self.lanes_of(copy).swap_remove(index) } else { copy.clone() };
        let mut address = self.address(node.place().expect("it is a load or store"), &lane);
        if let Some(offset) = node.offset() {
            let offset = self.element(self.value(offset, copy), index);
            address = self.k.a.offset(address, offset);
        }
        mask.map_or(address, |mask| {
            let active = self.element(mask, index);
            self.k.a.select(active, address, self.k.sink)
        })
    }

    fn register(&mut self, array: ArrayId, ty: Type, copy: &Lane) -> Value {
        let a = &mut self.k.a;
        // One statement may appear under lanes of different shapes, which never share a value.
        let shape = self.k.lanes.iter().map(|lanes| lanes.width);
        *self
            .k
            .registers
            .entry((array, copy.iter().copied().chain(shape).collect()))
            .or_insert_with(|| a.alloca(ty, 1))
    }

    pub fn alignment(&self, access: &Access, ty: Type) -> u64 {
        let size = self.k.size_of(ty) as u64;
        if matches!(self.k.plan.layouts[access.array], Layout::Memory { .. }) {
            access.align.min(size)
        } else {
            size
        }
    }

    pub fn load(&mut self, id: NodeId, access: &Access, copy: &Lane) -> Value {
        let (own, width) = (self.statement.body.nodes[id].ty, self.width(id));
        let mask = match self.k.plan.layouts[access.array] {
            Layout::Registers { .. } => {
                let slot = self.register(access.array, Self::widened(own, width), copy);
                return self.k.a.load(Self::widened(own, width), slot, 1);
            }
            Layout::Buffer { padded: true, .. } => None,
            _ => self.active(id, copy),
        };
        let element = memory_type(own);
        let (ty, align) = (Self::widened(element, width), self.alignment(access, element));
        let loaded = match (width, self.vector_step(id), mask) {
            (None, ..) => {
                let address = self.safe_address(id, copy, 0, mask);
                self.k.a.load(ty, address, align)
            }
            (Some(width), Some(step), _) if self.is_dense(step, element, mask.is_some()) => {
                self.load_spread(id, access, copy, Spread { width, step }, mask)
            }
            (Some(width), _, Some(mask)) if let Some(offset) = self.statement.body.nodes[id].offset() => {
                let (base, offsets) =
                    (self.address(access, copy), self.broadcast(self.value(offset, copy), Some(width)));
                let args = [
                    self.k.a.offset(base, offsets),
                    self.k.a.func.int(Type::I32, align.into()),
                    mask,
                    self.k.a.zero(ty),
                ];
                self.k.a.call(ty, &format!("llvm.masked.gather.{}.v{width}p0", mangled(ty)), &args)
            }
            (Some(width), ..) => {
                self.k.has_scalar_lanes = true;
                let one = |index| {
                    let address = self.safe_address(id, copy, index, mask);
                    self.k.a.load(element, address, align)
                };
                let elements = (0..width as usize).map(one).collect_vec();
                self.k.a.vector(&elements)
            }
        };
        self.k.a.cast(CastOp::Trunc, loaded, Self::widened(own, width))
    }

    /// Asks for what the same access will need some lanes further on.
    pub fn prefetch(&mut self, access: &Access, address: Value, bytes_per_lane: i64) {
        if let (Some(lanes), Layout::Memory { .. }) =
            (self.statement.prefetch, &self.k.plan.layouts[access.array])
        {
            let a = &mut self.k.a;
            let ahead = a.i64(lanes * bytes_per_lane);
            let [read, keep_close, data] = [0, 3, 1].map(|flag| a.func.int(Type::I32, flag));
            let next = a.offset(address, ahead);
            a.call(Type::Void, "llvm.prefetch.p0", &[next, read, keep_close, data]);
        }
    }

    pub fn store(&mut self, id: NodeId, access: &Access, copy: &Lane) {
        let (node, width) = (&self.statement.body.nodes[id], self.width(id));
        let value = self.broadcast(self.value(node.args[0], copy), width);
        let mask = match self.k.plan.layouts[access.array] {
            Layout::Registers { level, .. } => {
                let is_inner = |var| matches!(vars::role(var), Role::Counter(own) if own >= level);
                let ty = Self::widened(node.ty, width);
                let slot = self.register(access.array, ty, copy);
                let value = self
                    .active_under(id, copy, |constraint| constraint.aff().mentions(is_inner))
                    .map_or(value, |mask| {
                        let old = self.k.a.load(ty, slot, 1);
                        self.k.a.select(mask, value, old)
                    });
                return self.k.a.store(value, slot, 1);
            }
            Layout::Buffer { padded: true, .. } => None,
            _ => self.active(id, copy),
        };
        let element = memory_type(node.ty);
        let (ty, align) = (Self::widened(element, width), self.alignment(access, element));
        let value = self.k.a.cast(CastOp::ZExt, value, ty);
        if let (Some(width), Some(step)) =
            (width, self.vector_step(id).filter(|&step| self.is_dense(step, element, true)))
        {
            return self.store_spread(id, access, copy, Spread { width, step }, value, mask);
        }
        for index in 0..width.unwrap_or(1) as usize {
            let (address, value) = (self.safe_address(id, copy, index, mask), self.element(value, index));
            self.k.a.store(value, address, align);
        }
    }
}
