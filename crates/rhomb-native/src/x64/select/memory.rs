//! Loads, stores, and copies of blocks of memory.

use cranelift_entity::EntityRef;
use rhomb_ir::{BinaryOp, Flags, InstId, Op as Ir, Scalar, Type, Value};
use rhomb_target::VectorLevel;

use super::Selector;
use super::value::{Packed, Shape, Val, bits_of, imm, unsigned};
use crate::x64::inst::{Inst, Marks, Mem};
use crate::x64::machine::{Fixed, Variable};
use crate::x64::op::Op;
use crate::x64::reg::{RCX, RDI, RSI, Reg};

/// Blocks of up to this many moves are copied or filled in line.
const MAX_MOVES: u64 = 8;

fn marks_of(inst: &rhomb_ir::Inst) -> Marks {
    let (Ir::Load { align, .. } | Ir::Store { align, .. }) = inst.op else { return Marks::empty() };
    let mut marks = Marks::empty();
    marks.set(Marks::ORDERED, inst.flags.intersects(Flags::VOLATILE | Flags::ATOMIC));
    marks.set(Marks::ALIGNED, align >= Some(16) && matches!(inst.ty, Type::Vector(..)));
    marks
}

/// The bits of a vector whose lanes are no whole bytes, and so lie in memory as one integer.
fn bit_string(ty: Type) -> Option<Type> {
    match ty {
        Type::Vector(element, len) if element.bits() % 8 != 0 => Some(Type::int(element.bits() * len)),
        _ => None,
    }
}

/// Offsets and sizes of the fewest moves of at most `widest` bytes that cover `len`. The last may overlap.
fn cover(len: u64, widest: u64) -> impl Iterator<Item = (i32, u8)> {
    let step = widest.min(1 << len.max(1).ilog2());
    (0..len).step_by(step as usize).map(move |start| {
        let size = step.min((len - start).next_power_of_two());
        (start.min(len - size) as i32, size as u8)
    })
}

/// The type of a move of this size.
fn mover(size: u8) -> Type {
    if size <= 8 { Type::int(8 * u32::from(size)) } else { Type::Vector(Scalar::Int(8), size.into()) }
}

impl Selector<'_> {
    /// A short cut for nearly half of all unoptimised code: a plain load or store of a word, at an address that
    /// an instruction has computed. Returns whether `id` is one.
    #[inline(always)]
    pub(super) fn plain_access(&mut self, id: InstId) -> bool {
        let inst = &self.func[id];
        let (subject, stored, pointer) = match (&inst.op, &inst.args[..]) {
            (Ir::Load { .. }, &[Value::Inst(pointer)]) => (inst, None, pointer),
            (Ir::Store { .. }, &[Value::Inst(value), Value::Inst(pointer)]) => {
                (&self.func[value], Some(value), pointer)
            }
            _ => return false,
        };
        let size = match subject.ty {
            Type::Scalar(Scalar::Ptr(_) | Scalar::Int(64)) => 8,
            Type::Scalar(Scalar::Int(32)) => 4,
            _ => return false,
        };
        let (Val::Address(mem), &Type::PTR, true) =
            (&self.values[pointer.index()], &self.func[pointer].ty, inst.flags.is_empty())
        else {
            return false;
        };
        let access = Inst::new(Op::Mov, size).mem(*mem);
        match stored.map(|value| &self.values[value.index()]) {
            None => {
                self.values[id.index()] =
                    self.define(Variable { zero_from: 8 * size, ..Variable::GENERAL }, access).into()
            }
            Some(&Val::Reg(value)) => self.emit(access.a(value)),
            Some(_) => return false,
        }
        true
    }

    /// The variable that stands in for what `pointer` points to.
    fn local(&self, pointer: Value) -> Option<Val> {
        if let Val::Local(variable) = self.values[pointer.inst()?.index()] {
            Some(variable.into())
        } else {
            None
        }
    }

    pub(super) fn load_instruction(&mut self, inst: &rhomb_ir::Inst) -> Val {
        if inst.flags.contains(Flags::ATOMIC) && !self.is_atomic_in_one_move(inst, inst.ty) {
            return self.wide_atomic_load(inst);
        }
        if let Some(variable) = self.local(inst.args[0]) {
            let value = self.fresh(inst.ty, Val::Undefined);
            self.assign(inst.ty, value, variable);
            return value;
        }
        let mem = self.mem_of(inst.args[0]);
        self.load_marked(inst.ty, mem, marks_of(inst))
    }

    pub(super) fn store_instruction(&mut self, inst: &rhomb_ir::Inst) {
        let ty = self.func.type_of(inst.args[0]);
        let value = self.value(inst.args[0]);
        if let Some(variable) = self.local(inst.args[1]) {
            return self.assign(ty, variable, value);
        }
        let mem = self.mem_of(inst.args[1]);
        let is_total =
            matches!(&inst.op, Ir::Store { ordering: Some(ordering), .. } if ordering.ends_with("seq_cst"));
        if inst.flags.contains(Flags::ATOMIC) && (!self.is_atomic_in_one_move(inst, ty) || is_total) {
            self.exchange(ty, mem, value);
        } else {
            self.store_marked(ty, value, mem, marks_of(inst));
        }
    }

    pub(super) fn load(&mut self, ty: Type, mem: Mem) -> Val {
        self.load_marked(ty, mem, Marks::empty())
    }

    pub(super) fn store(&mut self, ty: Type, value: Val, mem: Mem) {
        self.store_marked(ty, value, mem, Marks::empty());
    }

    fn load_marked(&mut self, ty: Type, mem: Mem, marks: Marks) -> Val {
        let access = |op, size| Inst::new(op, size).mem(mem).marked(marks);
        match self.shape(ty) {
            Shape::Int(bits) => match bits.div_ceil(8) {
                1 => self.general(access(Op::MovzxByte, 4)).into(),
                2 => self.general(access(Op::MovzxWord, 4)).into(),
                bytes @ (4 | 8) => self.general(access(Op::Mov, bytes as u8)).into(),
                bytes => {
                    let low_bits = 8 << bytes.ilog2();
                    let halves =
                        [(0, low_bits), (low_bits / 8, 8 * bytes - low_bits)].map(|(offset, bits)| {
                            let half = self.load_marked(Type::int(bits), mem.plus(offset as i32), marks);
                            self.resize(Type::int(bits), Type::I64, false, half)
                        });
                    let high = self.shift_by(BinaryOp::Shl, Type::I64, halves[1], low_bits);
                    self.binary(BinaryOp::Or, Type::I64, halves[0], high)
                }
            },
            Shape::Float(kind) => self.load_lanes(kind.bits() / 8, mem, marks).into(),
            Shape::Packed(packed) if packed.bytes().is_power_of_two() => {
                self.load_lanes(packed.bytes(), mem, marks).into()
            }
            Shape::Packed(packed) => self.load_ragged(packed, mem),
            _ if let Some(string) = bit_string(ty) => {
                let bits = self.load_marked(string, mem, marks);
                self.bitcast(string, ty, bits)
            }
            _ => self
                .build(ty, |this, _, offset, ty| this.load_marked(ty, mem.plus((offset / 8) as i32), marks)),
        }
    }

    /// Loads the first `bytes` of a vector register, which are a power of two.
    fn load_lanes(&mut self, bytes: u32, mem: Mem, marks: Marks) -> Reg {
        let inst = match bytes {
            1 | 2 => {
                let bits = self.load_marked(Type::int(8 * bytes), mem, marks);
                return self.move_in(8 * bytes, bits);
            }
            4 => Inst::new(Op::Movss, 16),
            8 => Inst::new(Op::Movsd, 16),
            _ => Inst::new(Op::Movups, bytes as u8),
        };
        self.vector(inst.mem(mem).marked(marks))
    }

    /// Loads a vector whose size is no power of two, and touches nothing past it.
    fn load_ragged(&mut self, packed: Packed, mem: Mem) -> Val {
        if self.has(VectorLevel::Avx512) {
            return self.masked_load(packed.ty(), mem, Val::Imm(-1), Val::Undefined);
        }
        let scratch = self.scratch(packed.size.into());
        self.copy_bytes(scratch, mem, packed.bytes().into());
        self.load_lanes(packed.size.into(), scratch, Marks::empty()).into()
    }

    fn store_marked(&mut self, ty: Type, value: Val, mem: Mem, marks: Marks) {
        let access = |op, size| Inst::new(op, size).mem(mem).marked(marks);
        match self.shape(ty) {
            _ if value == Val::Undefined && marks.is_empty() => {}
            Shape::Int(bits) if bits % 8 != 0 => {
                let whole = Type::int(bits.next_multiple_of(8));
                let value = self.resize(ty, whole, false, value);
                self.store_marked(whole, value, mem, marks);
            }
            Shape::Int(bits) if bits.is_power_of_two() => match value {
                Val::Imm(number) if i32::try_from(number).is_ok() => {
                    self.emit(access(Op::Mov, bits as u8 / 8).imm(number))
                }
                _ => {
                    let value = self.int_reg(value);
                    self.emit(access(Op::Mov, bits as u8 / 8).a(value));
                }
            },
            Shape::Int(bits) => {
                let low_bits = 1 << bits.ilog2();
                let high = self.shift_by(BinaryOp::LShr, Type::I64, value, low_bits);
                for (offset, bits, half) in [(0, low_bits, value), (low_bits / 8, bits - low_bits, high)] {
                    let half = self.resize(Type::I64, Type::int(bits), false, half);
                    self.store_marked(Type::int(bits), half, mem.plus(offset as i32), marks);
                }
            }
            Shape::Float(kind) if kind.bits() <= 64 && matches!(value, Val::Imm(_)) => {
                self.store_marked(Type::int(kind.bits()), value, mem, marks);
            }
            Shape::Packed(packed) if !packed.bytes().is_power_of_two() => {
                self.store_ragged(packed, value, mem)
            }
            shape @ (Shape::Float(_) | Shape::Packed(_)) => {
                let bytes = if let Shape::Packed(packed) = shape { packed.bytes() } else { bits_of(ty) / 8 };
                let value = self.reg(ty, value);
                match bytes {
                    1 | 2 => {
                        let bits = self.move_out(8 * bytes, value);
                        self.store_marked(Type::int(8 * bytes), bits, mem, marks);
                    }
                    4 => self.emit(access(Op::MovssStore, 16).a(value)),
                    8 => self.emit(access(Op::MovsdStore, 16).a(value)),
                    _ => self.emit(access(Op::MovupsStore, bytes as u8).a(value)),
                }
            }
            _ if let Some(string) = bit_string(ty) => {
                let bits = self.bitcast(ty, string, value);
                self.store_marked(string, bits, mem, marks);
            }
            _ => {
                for (index, (offset, ty)) in self.member_types(ty).into_iter().enumerate() {
                    self.store_marked(ty, self.member(value, index), mem.plus((offset / 8) as i32), marks);
                }
            }
        }
    }

    fn store_ragged(&mut self, packed: Packed, value: Val, mem: Mem) {
        if self.has(VectorLevel::Avx512) {
            return self.masked_store(packed.ty(), value, mem, Val::Imm(-1));
        }
        let (value, scratch) = (self.packed_reg(packed, value), self.scratch(packed.size.into()));
        self.emit(Inst::new(Op::MovupsStore, packed.size).a(value).mem(scratch));
        self.copy_bytes(mem, scratch, packed.bytes().into());
    }

    /// The widest move for blocks of memory. Wide registers would cost a plain function its `vzeroupper`.
    fn widest_move(&self, len: u64) -> u64 {
        if len > 64 { self.vector_bytes().min(32).into() } else { 16 }
    }

    pub(super) fn is_short_block(&self, len: u64) -> bool {
        len <= MAX_MOVES * self.widest_move(len)
    }

    /// Copies without a call. Short blocks may overlap, as all is read before anything is written.
    pub(super) fn copy_bytes(&mut self, to: Mem, from: Mem, len: u64) {
        if self.is_short_block(len) {
            let moves = cover(len, self.widest_move(len));
            let loaded: Vec<_> =
                moves.map(|(at, size)| (at, size, self.load(mover(size), from.plus(at)))).collect();
            loaded.into_iter().for_each(|(at, size, value)| self.store(mover(size), value, to.plus(at)));
        } else {
            let operands = [(Val::Address(to), RDI), (Val::Address(from), RSI), (Val::Imm(len as i64), RCX)];
            let fixed = operands
                .map(|(value, reg)| [Fixed::input(self.int_reg(value), reg), Fixed::output(Reg::NONE, reg)]);
            self.emit_pinned(Inst::of(Op::Movsb), fixed.as_flattened());
        }
    }

    /// Fills a short block with a byte.
    pub(super) fn fill_bytes(&mut self, to: Mem, byte: i64, len: u64) {
        let widest = self.widest_move(len) as u8;
        let pattern =
            if len >= 16 { self.vector_reg(Val::Imm(byte), 1, widest).into() } else { Val::Undefined };
        let word = (unsigned(8, byte) * 0x0101_0101_0101_0101) as i64;
        for (at, size) in cover(len, widest.into()) {
            self.store(
                mover(size),
                if size > 8 { pattern } else { imm(8 * u32::from(size), word) },
                to.plus(at),
            );
        }
    }

    /// Moves an integer into the low lane of a vector register.
    pub(super) fn move_in(&mut self, bits: u32, value: Val) -> Reg {
        let value = self.int_reg(value);
        self.vector(Inst::new(if bits <= 32 { Op::Movd } else { Op::Movq }, 16).b(value))
    }

    pub(super) fn move_out(&mut self, bits: u32, value: Reg) -> Val {
        let (op, zero_from) = if bits <= 32 { (Op::MovdOut, 32) } else { (Op::MovqOut, 64) };
        self.define(Variable { zero_from, ..Variable::GENERAL }, Inst::new(op, 16).a(value)).into()
    }
}
