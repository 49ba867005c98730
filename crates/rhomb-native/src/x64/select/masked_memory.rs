//! Masked loads and stores, gathers and scatters.
//!
//! Where the machine has no such instruction, each lane makes a plain access, and a lane that is off makes it
//! to the scratch object. So there are no branches.

use rhomb_ir::{Scalar, Type};
use rhomb_target::VectorLevel;

use super::Selector;
use super::lanes::{dimensions, register_lane};
use super::shuffle::leading_bytes;
use super::value::{Packed, Val, bits_of, with_bits};
use crate::x64::inst::{Inst, Marks, Mem};
use crate::x64::machine::{Fixed, Variable};
use crate::x64::op::Op;
use crate::x64::reg::{K1, Reg};

impl Selector<'_> {
    /// The chunks of a mask for an access that the machine can mask, with the lanes past the end switched off.
    fn access_chunks(&mut self, ty: Type, mask: Val) -> Option<Vec<Reg>> {
        let lane = register_lane(ty)?;
        if !self.has(if lane >= 4 { VectorLevel::Avx } else { VectorLevel::Avx512 }) {
            return None;
        }
        let mut chunks = self.chunks(dimensions(ty).1, mask, lane);
        let (&(last, _), chunk) = self.parts(ty, Val::Undefined).last().zip(chunks.last_mut())?;
        *chunk = self.trim_chunk(self.packed(last), *chunk);
        Some(chunks)
    }

    fn trim_chunk(&mut self, packed: Packed, chunk: Reg) -> Reg {
        if packed.bytes() == packed.size.into() {
            return chunk;
        }
        if self.has(VectorLevel::Avx512) {
            let real = self.mask_register(Val::Imm(((1u64 << packed.len) - 1) as i64));
            return self.define(Variable::MASK, Inst::of(Op::Kandq).a(chunk).b(real));
        }
        let real =
            self.table(1, (0..packed.size.into()).map(|byte| if byte < packed.bytes() { 255 } else { 0 }));
        self.vector_op(Op::Pand, packed.size, chunk, real)
    }

    fn consecutive(&mut self, ty: Type, mem: Mem) -> Vec<Val> {
        (0..dimensions(ty).1).map(|k| Val::Address(mem.plus((k * bits_of(ty) / 8) as i32))).collect()
    }

    /// The address that each lane accesses.
    fn guarded(&mut self, ty: Type, addresses: Vec<Val>, mask: Val) -> Vec<Mem> {
        if !bits_of(ty).is_multiple_of(8) || bits_of(ty) > 128 {
            self.unsupported_type("a masked access", ty);
        }
        let conditions = self.lanes(with_bits(ty, 1), mask);
        let harmless = Val::Address(self.scratch(16));
        let guard = |(address, is_on)| {
            let address = self.choose(Type::PTR, is_on, address, harmless);
            self.mem(address)
        };
        addresses.into_iter().zip(conditions).map(guard).collect()
    }

    fn load_each(&mut self, ty: Type, addresses: Vec<Val>, mask: Val) -> Val {
        let lanes: Vec<Val> = self
            .guarded(ty, addresses, mask)
            .into_iter()
            .map(|mem| self.load(dimensions(ty).0, mem))
            .collect();
        self.join_lanes(ty, &lanes)
    }

    fn store_each(&mut self, ty: Type, vector: Val, addresses: Vec<Val>, mask: Val) {
        for (lane, mem) in self.lanes(ty, vector).into_iter().zip(self.guarded(ty, addresses, mask)) {
            self.store(dimensions(ty).0, lane, mem);
        }
    }

    pub(super) fn masked_load(&mut self, ty: Type, mem: Mem, mask: Val, otherwise: Val) -> Val {
        let Some(chunks) = self.access_chunks(ty, mask) else {
            let addresses = self.consecutive(ty, mem);
            let loaded = self.load_each(ty, addresses, mask);
            return self.blend(ty, mask, loaded, otherwise);
        };
        let loaded = self.build_parts(ty, |this, k, first, ty| {
            let packed = this.packed(ty);
            let inst = if this.has(VectorLevel::Avx512) {
                Inst::new(packed.pick([Op::Movdqu8, Op::Movdqu16, Op::Movups, Op::Movupd]), packed.size)
                    .mask(chunks[k])
                    .marked(Marks::ZEROING)
            } else {
                Inst::new(if packed.lane == 4 { Op::Maskmovps } else { Op::Maskmovpd }, packed.size)
                    .a(chunks[k])
            };
            this.vector(inst.mem(mem.plus(first as i32 * i32::from(packed.lane)))).into()
        });
        if otherwise == Val::Imm(0) { loaded } else { self.blend(ty, mask, loaded, otherwise) }
    }

    pub(super) fn masked_store(&mut self, ty: Type, vector: Val, mem: Mem, mask: Val) {
        let Some(chunks) = self.access_chunks(ty, mask) else {
            let addresses = self.consecutive(ty, mem);
            return self.store_each(ty, vector, addresses, mask);
        };
        for (k, (ty, part)) in self.parts(ty, vector).into_iter().enumerate() {
            let packed = self.packed(ty);
            let inst = if self.has(VectorLevel::Avx512) {
                Inst::new(
                    packed.pick([Op::Movdqu8Store, Op::Movdqu16Store, Op::MovupsStore, Op::MovupdStore]),
                    packed.size,
                )
                .mask(chunks[k])
            } else {
                Inst::new(if packed.lane == 4 { Op::MaskmovpsStore } else { Op::MaskmovpdStore }, packed.size)
                    .tied(chunks[k])
            };
            let inst = inst.a(self.packed_reg(packed, part));
            self.emit(inst.mem(mem.plus((k as u32 * self.vector_bytes()) as i32)));
        }
    }

    /// For each register of addresses, its shape and an AVX-512 access through it. That destroys its mask.
    fn indexed_accesses(
        &mut self,
        ops: [Op; 2],
        ty: Type,
        addresses: Val,
        mask: Val,
    ) -> Option<Vec<(u32, Inst)>> {
        let lane = register_lane(ty).filter(|&lane| lane >= 4 && self.has(VectorLevel::Avx512))?;
        let pointers = with_bits(ty, 64);
        let parts = self.parts(pointers, addresses).into_iter().zip(self.access_chunks(pointers, mask)?);
        let access = |((ty, part), chunk): ((Type, Val), Reg)| {
            let packed = self.packed(ty);
            let mem = Mem::at(Reg::NONE).indexed(self.packed_reg(packed, part), 1);
            let inst = Inst::new(ops[usize::from(lane == 8)], packed.size).mem(mem).mask(K1);
            (packed.len, self.pinned(inst, &[Fixed::input(chunk, K1), Fixed::output(Reg::NONE, K1)]))
        };
        Some(parts.map(access).collect())
    }

    pub(super) fn gather(&mut self, ty: Type, addresses: Val, mask: Val, otherwise: Val) -> Val {
        let loaded = match self.indexed_accesses([Op::Gatherqps, Op::Gatherqpd], ty, addresses, mask) {
            Some(accesses) => {
                let mut bytes = Vec::new();
                for (len, inst) in accesses {
                    // Being tied to a variable of its own keeps the result apart from the addresses.
                    let zero = self.vector(Inst::new(Op::Zero, 16).marked(Marks::ORDERED));
                    bytes.extend(leading_bytes(
                        self.vector(inst.tied(zero)),
                        (len * bits_of(ty) / 8) as usize,
                    ));
                }
                self.assemble(ty, &bytes)
            }
            None => {
                let addresses = self.lanes(Type::Vector(Scalar::Ptr(0), dimensions(ty).1), addresses);
                self.load_each(ty, addresses, mask)
            }
        };
        self.blend(ty, mask, loaded, otherwise)
    }

    pub(super) fn scatter(&mut self, ty: Type, vector: Val, addresses: Val, mask: Val) {
        let Some(accesses) = self.indexed_accesses([Op::Scatterqps, Op::Scatterqpd], ty, addresses, mask)
        else {
            let addresses = self.lanes(Type::Vector(Scalar::Ptr(0), dimensions(ty).1), addresses);
            return self.store_each(ty, vector, addresses, mask);
        };
        let bytes = self.bytes_of(ty, vector);
        for ((_, inst), own) in accesses.into_iter().zip(bytes.chunks(bits_of(ty) as usize)) {
            let part = self.permute(own);
            self.emit(inst.a(part));
        }
    }
}
