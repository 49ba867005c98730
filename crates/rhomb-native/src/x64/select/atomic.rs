//! Atomic operations. Under x86's memory order, only a sequentially consistent store or fence needs more than
//! a plain access, and every locked instruction is a full fence.

use rhomb_ir::{AtomicOp, BinaryOp, InstId, IntPredicate, Op as Ir, Type};

use super::Selector;
use super::lanes::dimensions;
use super::value::{Val, bits_of};
use crate::x64::inst::{Inst, Marks, Mem};
use crate::x64::machine::{Fixed, Variable};
use crate::x64::op::{Cond, Op};
use crate::x64::reg::{RAX, RBX, RCX, RDX};

const LOCKED: Marks = Marks::LOCK.union(Marks::ORDERED);

/// The integer of the size of `ty`.
fn as_integer(ty: Type) -> Type {
    Type::int(bits_of(ty) * dimensions(ty).1)
}

impl Selector<'_> {
    /// Whether a plain move makes this load or store atomic.
    pub(super) fn is_atomic_in_one_move(&mut self, inst: &rhomb_ir::Inst, ty: Type) -> bool {
        let bytes = u64::from(bits_of(as_integer(ty)) / 8);
        if matches!(inst.op, Ir::Load { align, .. } | Ir::Store { align, .. } if align < Some(bytes)) {
            self.unsupported("an atomic access that is not aligned");
        }
        bytes <= 8
    }

    pub(super) fn wide_atomic_load(&mut self, inst: &rhomb_ir::Inst) -> Val {
        let (ints, mem) = (as_integer(inst.ty), self.mem_of(inst.args[0]));
        let [old, _] = self.compare_exchange(ints, mem, Val::Imm(0), Val::Imm(0));
        self.bitcast(ints, inst.ty, old)
    }

    pub(super) fn fence(&mut self, is_total: bool) {
        self.emit(Inst::of(if is_total { Op::Mfence } else { Op::Nop }).marked(Marks::ORDERED));
    }

    pub(super) fn exchange(&mut self, ty: Type, mem: Mem, new: Val) -> Val {
        let ints = as_integer(ty);
        if bits_of(ints) > 64 {
            return self.retry(ty, mem, |_, _| new);
        }
        let new = self.bitcast(ty, ints, new);
        let inst = Inst::new(Op::Xchg, bits_of(ints) as u8 / 8).tied(self.int_reg(new)).mem(mem);
        let old = self.general(inst.marked(Marks::ORDERED));
        self.bitcast(ints, ty, old.into())
    }

    pub(super) fn compare_exchange_instruction(&mut self, inst: &rhomb_ir::Inst) -> Val {
        let (mem, [_, expected, new]) = (self.mem_of(inst.args[0]), self.operands(inst));
        let pair = self.compare_exchange(self.func.type_of(inst.args[1]), mem, expected, new);
        self.group(&pair)
    }

    /// The old value, and whether it was the expected one.
    fn compare_exchange(&mut self, ty: Type, mem: Mem, expected: Val, new: Val) -> [Val; 2] {
        let bits = bits_of(ty);
        let old = [(); 2].map(|()| self.variable(Variable::GENERAL));
        let [expected, new] = [expected, new].map(|value| {
            self.limbs(bits, value, None).into_iter().map(|limb| self.int_reg(limb)).collect::<Vec<_>>()
        });
        match bits {
            8 | 16 | 32 | 64 => {
                let inst = Inst::new(Op::Cmpxchg, bits as u8 / 8).a(new[0]).mem(mem).marked(LOCKED);
                self.emit_pinned(inst, &[Fixed::input(expected[0], RAX), Fixed::output(old[0], RAX)]);
            }
            128 if self.features.cx16 => {
                let inputs = [(expected[0], RAX), (expected[1], RDX), (new[0], RBX), (new[1], RCX)]
                    .map(|(value, reg)| Fixed::input(value, reg));
                let fixed = [&inputs[..], &[Fixed::output(old[0], RAX), Fixed::output(old[1], RDX)]].concat();
                self.emit_pinned(Inst::of(Op::Cmpxchg16b).mem(mem).marked(LOCKED), &fixed);
            }
            _ => return [self.unsupported_type("on this CPU, an atomic access", ty); 2],
        }
        let is_done = self.set_if(Cond::EQUAL);
        [self.join_limbs(bits, &old.map(Val::Reg)), is_done.into()]
    }

    /// Replaces the value in memory by its image under `update`, until no other thread comes between.
    fn retry(&mut self, ty: Type, mem: Mem, update: impl FnOnce(&mut Self, Val) -> Val) -> Val {
        let ints = as_integer(ty);
        let (carried, first) = (self.fresh(ints, Val::Undefined), self.load(ints, mem));
        self.assign(ints, carried, first);
        let [again, done] = [(); 2].map(|()| self.new_label());
        self.jump(again);
        self.begin(again);
        let expected = self.fresh(ints, Val::Undefined);
        self.assign(ints, expected, carried);
        let old = self.bitcast(ints, ty, expected);
        let new = update(self, old);
        let new = self.bitcast(ty, ints, new);
        let [seen, is_done] = self.compare_exchange(ints, mem, expected, new);
        self.assign(ints, carried, seen);
        self.branch(is_done, done, again, 0.9);
        self.begin(done);
        old
    }

    pub(super) fn atomic_update(&mut self, id: InstId, op: AtomicOp) -> Val {
        let inst = &self.func[id];
        let (ty, mem, operand) = (inst.ty, self.mem_of(inst.args[0]), self.value(inst.args[1]));
        let size = (bits_of(ty) / 8) as u8;
        let in_place = [
            (AtomicOp::Add, Op::Add),
            (AtomicOp::Sub, Op::Sub),
            (AtomicOp::And, Op::And),
            (AtomicOp::Or, Op::Or),
            (AtomicOp::Xor, Op::Xor),
        ];
        match (op, in_place.into_iter().find(|row| row.0 == op && matches!(size, 1 | 2 | 4 | 8))) {
            (AtomicOp::Xchg, _) => self.exchange(ty, mem, operand),
            (_, Some((_, op))) if self.survey.of(id).n_uses == 0 => {
                let operand = self.int_reg(operand);
                self.emit(Inst::new(op, size).a(operand).mem(mem).marked(LOCKED));
                Val::Undefined
            }
            (AtomicOp::Add | AtomicOp::Sub, Some(_)) => {
                let addend =
                    if op == AtomicOp::Sub { self.subtract(ty, Val::Imm(0), operand) } else { operand };
                let addend = self.int_reg(addend);
                self.general(Inst::new(Op::Xadd, size).tied(addend).mem(mem).marked(LOCKED)).into()
            }
            _ => self.retry(ty, mem, |this, old| match op {
                AtomicOp::Xchg => operand,
                AtomicOp::Add => this.add(ty, old, operand),
                AtomicOp::Sub => this.subtract(ty, old, operand),
                AtomicOp::And => this.and(ty, old, operand),
                AtomicOp::Or => this.or(ty, old, operand),
                AtomicOp::Xor => this.xor(ty, old, operand),
                AtomicOp::Nand => {
                    let both = this.and(ty, old, operand);
                    this.not(ty, both)
                }
                AtomicOp::Max => this.extreme(IntPredicate::Sgt, ty, old, operand),
                AtomicOp::Min => this.extreme(IntPredicate::Slt, ty, old, operand),
                AtomicOp::UMax => this.extreme(IntPredicate::Ugt, ty, old, operand),
                AtomicOp::UMin => this.extreme(IntPredicate::Ult, ty, old, operand),
                AtomicOp::FAdd => this.binary(BinaryOp::FAdd, ty, old, operand),
                AtomicOp::FSub => this.binary(BinaryOp::FSub, ty, old, operand),
                AtomicOp::FMax | AtomicOp::FMin => {
                    this.extreme_number(op == AtomicOp::FMax, ty, old, operand)
                }
            }),
        }
    }
}
