//! Vectors as lists of lanes, or of bytes. Any operation that has no vector instruction goes lane by lane.

use rhomb_ir::{ConstantKind, IntPredicate, Scalar, Type};
use rhomb_target::VectorLevel;

use super::Selector;
use super::shuffle::{Pick, leading_bytes};
use super::value::{Shape, Val, Vals, bits_of, lane_bytes, with_bits};
use crate::x64::inst::{Inst, Mem};
use crate::x64::op::Op;

/// The element type and the length of a vector.
pub(super) fn dimensions(ty: Type) -> (Type, u32) {
    match ty {
        Type::Vector(element, len) => (Type::Scalar(element), len),
        _ => (ty, 1),
    }
}

/// The bytes of a lane, if `ty` is a vector that lies in vector registers.
pub(super) fn register_lane(ty: Type) -> Option<u8> {
    if let Type::Vector(element, _) = ty { lane_bytes(element) } else { None }
}

impl Selector<'_> {
    /// The registers' worth of such a vector, each with its type.
    pub(super) fn parts(&mut self, ty: Type, vector: Val) -> Vec<(Type, Val)> {
        if let Shape::Packed(_) = self.shape(ty) {
            return vec![(ty, vector)];
        }
        self.member_types(ty)
            .into_iter()
            .enumerate()
            .map(|(k, (_, ty))| (ty, self.member(vector, k)))
            .collect()
    }

    /// Makes such a vector from what `make` gives for each part's position, first lane and type.
    pub(super) fn build_parts(
        &mut self,
        ty: Type,
        mut make: impl FnMut(&mut Self, usize, usize, Type) -> Val,
    ) -> Val {
        if let Shape::Packed(_) = self.shape(ty) {
            return make(self, 0, 0, ty);
        }
        self.build(ty, |this, k, offset, part| make(this, k, offset as usize / bits_of(ty) as usize, part))
    }

    /// Where each byte of such a vector is.
    pub(super) fn bytes_of(&mut self, ty: Type, vector: Val) -> Vec<Pick> {
        let mut bytes = Vec::new();
        for (ty, part) in self.parts(ty, vector) {
            let packed = self.packed(ty);
            match part {
                Val::Undefined => bytes.resize(bytes.len() + packed.bytes() as usize, None),
                _ => bytes.extend(leading_bytes(self.packed_reg(packed, part), packed.bytes() as usize)),
            }
        }
        bytes
    }

    /// The vector that consists of these bytes.
    pub(super) fn assemble(&mut self, ty: Type, bytes: &[Pick]) -> Val {
        self.build_parts(ty, |this, _, first, part| {
            let packed = this.packed(part);
            let own = &bytes[first * usize::from(packed.lane)..][..packed.bytes() as usize];
            if own.iter().all(Option::is_none) { Val::Undefined } else { this.permute(own).into() }
        })
    }

    /// The vector of the chosen lanes of `operands`, counted through all of them.
    pub(super) fn rearrange(&mut self, from: Type, operands: &[Val], chosen: &[Option<u32>]) -> Val {
        let element = from.element().expect("a vector");
        let to = Type::Vector(element, chosen.len() as u32);
        let mut used =
            chosen.iter().flatten().filter_map(|&k| operands.get((k / dimensions(from).1) as usize));
        if let Some(&uniform @ Val::Imm(_)) = used.next().filter(|first| used.all(|other| other == *first)) {
            return uniform;
        }
        if element == Scalar::Int(1) {
            let lane = self.mask_lane(dimensions(from).1, operands[0]);
            let ints = with_bits(from, 8 * u32::from(lane));
            let operands: Vals = operands.iter().map(|&mask| self.resize(from, ints, true, mask)).collect();
            let result = self.rearrange(ints, &operands, chosen);
            return self.mask_from_lanes(chosen.len() as u32, lane, result);
        }
        let Some(lane) = register_lane(from).map(usize::from) else {
            let lanes: Vec<Val> = operands.iter().flat_map(|&operand| self.lanes(from, operand)).collect();
            return self.build(to, |_, k, _, _| {
                chosen[k].and_then(|k| lanes.get(k as usize).copied()).unwrap_or(Val::Undefined)
            });
        };
        let all: Vec<Pick> = operands.iter().flat_map(|&operand| self.bytes_of(from, operand)).collect();
        let byte = |k: Option<u32>, byte: usize| *all.get(k? as usize * lane + byte)?;
        let bytes: Vec<Pick> = chosen.iter().flat_map(|&k| (0..lane).map(move |at| byte(k, at))).collect();
        self.assemble(to, &bytes)
    }

    pub(super) fn slice(&mut self, from: Type, vector: Val, start: u32, len: u32) -> Val {
        self.rearrange(from, &[vector], &(start..start + len).map(Some).collect::<Vec<_>>())
    }

    pub(super) fn shuffle_instruction(&mut self, inst: &rhomb_ir::Inst) -> Val {
        let (from, len) = (self.func.type_of(inst.args[0]), dimensions(inst.ty).1);
        let chosen: Vec<Option<u32>> =
            match self.func.as_constant(inst.args[2]).map(|mask| (mask.ty, &mask.kind)) {
                _ if !matches!(from, Type::Vector(..)) || len > 1 << 16 => {
                    return self.unsupported_type("a shuffle", inst.ty);
                }
                Some((_, ConstantKind::Zero)) => vec![Some(0); len as usize],
                Some((ty, ConstantKind::Text(text))) => {
                    let data = self.evaluate(ty, text);
                    let mut chosen: Vec<_> =
                        (0..len).map(|k| Some(data.bits(32 * u64::from(k), 32) as u32)).collect();
                    data.undefined_lanes.iter().for_each(|&k| chosen[k as usize] = None);
                    chosen
                }
                Some(_) => return Val::Undefined,
                None => return self.unsupported("a shuffle whose mask is no constant"),
            };
        let operands: [Val; 2] = self.operands(inst);
        self.rearrange(from, &operands, &chosen)
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: Val) -> Val {
        let (element, len) = dimensions(ty);
        match (scalar, register_lane(ty)) {
            (Val::Imm(_) | Val::Undefined, _) => scalar,
            _ if element == Type::BOOL => {
                let bits = self.resize(element, Type::int(len), true, scalar);
                self.mask_from_bits(len, bits)
            }
            (_, Some(_)) => {
                let bytes = self.scalar_bytes(element, scalar);
                self.assemble(ty, &bytes.repeat(len as usize))
            }
            _ => self.build(ty, |_, _, _, _| scalar),
        }
    }

    /// Puts a scalar in a vector register.
    fn scalar_bytes(&mut self, ty: Type, scalar: Val) -> Vec<Pick> {
        let len = bits_of(ty) as usize / 8;
        let reg = match self.shape(ty) {
            _ if scalar == Val::Undefined => return vec![None; len],
            Shape::Int(bits) => self.move_in(bits, scalar),
            _ => self.reg(ty, scalar),
        };
        leading_bytes(reg, len).collect()
    }

    fn lane(&mut self, ty: Type, vector: Val, index: u32) -> Val {
        let (element, len) = dimensions(ty);
        match (self.shape(ty), vector, register_lane(ty)) {
            _ if index >= len => Val::Undefined,
            (_, Val::Imm(_) | Val::Undefined, _) => vector,
            (Shape::Mask(_), ..) => {
                let bits = self.mask_bits(len, vector);
                self.bit_field(Type::int(len), bits, index, element)
            }
            (Shape::Packed(packed), ..) => {
                let (reg, lane) = (self.packed_reg(packed, vector), usize::from(packed.lane));
                let low = self.permute(
                    &leading_bytes(reg, lane * (index as usize + 1))
                        .skip(lane * index as usize)
                        .collect::<Vec<_>>(),
                );
                if let Shape::Int(bits) = self.shape(element) { self.move_out(bits, low) } else { low.into() }
            }
            (_, _, Some(lane)) => {
                let per_part = self.vector_bytes() / u32::from(lane);
                let (part, value) = self.parts(ty, vector)[(index / per_part) as usize];
                self.lane(part, value, index % per_part)
            }
            _ => self.member(vector, index as usize),
        }
    }

    /// The lanes of a vector. A scalar is its own only lane.
    pub(super) fn lanes(&mut self, ty: Type, vector: Val) -> Vec<Val> {
        let (element, len) = dimensions(ty);
        match (self.shape(ty), vector) {
            _ if element == ty => vec![vector],
            (Shape::Packed(packed), Val::Reg(reg)) if len > 2 => {
                let scratch = self.scratch(packed.size.into());
                self.emit(Inst::new(Op::MovupsStore, packed.size).a(reg).mem(scratch));
                (0..len as i32)
                    .map(|k| self.load(element, scratch.plus(k * i32::from(packed.lane))))
                    .collect()
            }
            (Shape::Mask(_), Val::Mask { .. }) => {
                let bits = self.mask_bits(len, vector);
                (0..len).map(|k| self.bit_field(Type::int(len), bits, k, element)).collect()
            }
            (Shape::Split, _) => {
                self.parts(ty, vector).into_iter().flat_map(|(ty, part)| self.lanes(ty, part)).collect()
            }
            _ => (0..len).map(|k| self.lane(ty, vector, k)).collect(),
        }
    }

    pub(super) fn join_lanes(&mut self, ty: Type, lanes: &[Val]) -> Val {
        let (element, len) = dimensions(ty);
        match self.shape(ty) {
            _ if element == ty => lanes[0],
            Shape::Mask(_) => {
                let bits = self
                    .concatenate(Type::int(len), &lanes.iter().map(|&lane| (1, lane)).collect::<Vec<_>>());
                self.mask_from_bits(len, bits)
            }
            Shape::Packed(_) => {
                let bytes = self.joined_bytes(element, &lanes[..len as usize]);
                self.assemble(ty, &bytes)
            }
            _ => self.build_parts(ty, |this, _, first, part| this.join_lanes(part, &lanes[first..])),
        }
    }

    /// Joins halves, so that each step is one interleaving.
    fn joined_bytes(&mut self, element: Type, lanes: &[Val]) -> Vec<Pick> {
        if let [only] = lanes {
            return self.scalar_bytes(element, *only);
        }
        let (low, high) = lanes.split_at(lanes.len().next_power_of_two() / 2);
        let bytes = [self.joined_bytes(element, low), self.joined_bytes(element, high)].concat();
        leading_bytes(self.permute(&bytes), bytes.len()).collect()
    }

    /// Applies `operation` to the corresponding lanes of values of type `from`. It gets the lanes' type.
    pub(super) fn by_lanes<const N: usize>(
        &mut self,
        from: Type,
        to: Type,
        args: [Val; N],
        mut operation: impl FnMut(&mut Self, Type, [Val; N]) -> Val,
    ) -> Val {
        let (element, args) = (dimensions(from).0, args.map(|arg| self.lanes(from, arg)));
        if self.fault.is_some() {
            return Val::Undefined;
        }
        let results: Vec<Val> = (0..args[0].len())
            .map(|k| operation(self, element, std::array::from_fn(|arg| args[arg][k])))
            .collect();
        self.join_lanes(to, &results)
    }

    pub(super) fn extract_element(&mut self, ty: Type, vector: Val, index_type: Type, index: Val) -> Val {
        let (element, len) = dimensions(ty);
        match self.resize(index_type, Type::I64, false, index) {
            _ if element == ty => self.unsupported_type("a lane of a value", ty),
            Val::Imm(index) => self.lane(ty, vector, index.try_into().unwrap_or(len)),
            index if register_lane(ty).is_some() => {
                let (_, lane) = self.spread(ty, vector, index);
                self.load(element, lane)
            }
            index => self.lanes(ty, vector).into_iter().zip(0..).fold(Val::Undefined, |other, (lane, k)| {
                let is_this = self.compare_ints(IntPredicate::Eq, Type::I64, index, Val::Imm(k));
                self.choose(element, is_this, lane, other)
            }),
        }
    }

    pub(super) fn insert_element(
        &mut self,
        ty: Type,
        vector: Val,
        new: Val,
        index_type: Type,
        index: Val,
    ) -> Val {
        let (element, len) = dimensions(ty);
        match (self.resize(index_type, Type::I64, false, index), register_lane(ty)) {
            _ if element == ty => self.unsupported_type("a lane of a value", ty),
            (Val::Imm(0), _)
                if vector == Val::Undefined && (element == Type::BOOL || matches!(new, Val::Imm(_))) =>
            {
                self.splat(ty, new)
            }
            (Val::Imm(index), Some(_)) => {
                let parts = self.parts(ty, vector);
                self.build_parts(ty, |this, k, first, part| {
                    match u32::try_from(index.wrapping_sub(first as i64)) {
                        Ok(index) if index < dimensions(part).1 => {
                            this.insert_lane(part, parts[k].1, new, index)
                        }
                        _ => parts[k].1,
                    }
                })
            }
            (index, Some(_)) => {
                let (whole, lane) = self.spread(ty, vector, index);
                self.store(element, new, lane);
                self.load(ty, whole)
            }
            (index, None) => {
                let mut lanes = self.lanes(ty, vector);
                for (lane, k) in lanes.iter_mut().zip(0..len) {
                    let is_this = self.compare_ints(IntPredicate::Eq, Type::I64, index, Val::Imm(k.into()));
                    *lane = self.choose(element, is_this, new, *lane);
                }
                if self.fault.is_some() { Val::Undefined } else { self.join_lanes(ty, &lanes) }
            }
        }
    }

    fn insert_lane(&mut self, ty: Type, vector: Val, new: Val, index: u32) -> Val {
        let (packed, element) = (self.packed(ty), dimensions(ty).0);
        let can_insert = packed.size == 16 && (packed.lane == 2 || self.has(VectorLevel::Sse4));
        if can_insert && vector != Val::Undefined && matches!(self.shape(element), Shape::Int(_)) {
            let (vector, new) = (self.packed_reg(packed, vector), self.int_reg(new));
            let op = packed.pick([Op::Pinsrb, Op::Pinsrw, Op::Pinsrd, Op::Pinsrq]);
            return self.vector_op_with(op, 16, vector, new, index as u8).into();
        }
        let (mut bytes, new) = (self.bytes_of(ty, vector), self.scalar_bytes(element, new));
        bytes[index as usize * new.len()..][..new.len()].copy_from_slice(&new);
        self.assemble(ty, &bytes)
    }

    /// Stores a vector. Returns its address, and that of a lane; an index out of range stays within the object.
    fn spread(&mut self, ty: Type, vector: Val, index: Val) -> (Mem, Mem) {
        let (room, lane) = (dimensions(ty).1.next_power_of_two(), bits_of(ty) / 8);
        let whole = self.scratch(64 + u64::from(room) * u64::from(lane)).plus(64);
        self.store(ty, vector, whole);
        let index = self.and(Type::I64, index, Val::Imm(i64::from(room) - 1));
        (whole, whole.indexed(self.int_reg(index), lane as u8))
    }
}
