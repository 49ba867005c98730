//! The real instructions for the allocator's edits, for tied operands and for the simple pseudo-instructions.

use super::allocate::Edit;
use super::emit::Emitter;
use super::inst::{Anchor, Inst, Marks, Mem, Slot};
use super::op::{Op, Traits};
use super::reg::{Class, RDI, Reg};

impl Emitter<'_> {
    fn copy(&mut self, to: Reg, from: Reg, bytes: u8) {
        let inst = match to.class() {
            _ if to == from => return,
            Class::General => Inst::new(Op::Mov, bytes.max(4)),
            Class::Vector => Inst::new(Op::Movaps, bytes.max(16)),
            Class::Mask => Inst::of(Op::Kmovq),
        };
        self.put(&inst.dst(to).b(from));
    }

    /// `dst = a op b` on vectors. Without AVX, `dst` must be `a`.
    fn vector_op(&mut self, op: Op, size: u8, [dst, a, b]: [Reg; 3]) {
        self.put(&Inst::new(op, size).dst(dst).a(if self.has_avx { a } else { Reg::NONE }).b(b));
    }

    pub(super) fn edit(&mut self, edit: Edit) {
        let access = |variable: Reg, reg: Reg, ops: [Op; 3]| {
            let size = if reg.class() == Class::Mask { 4 } else { self.machine.variable(variable).bytes };
            Inst::new(ops[reg.class() as usize], size).mem(self.frame.slot_address(variable))
        };
        match edit {
            Edit::Move { to, from, bytes } => self.copy(to, from, bytes),
            Edit::Swap { a, b, .. } if a.class() == Class::General => {
                self.put(&Inst::new(Op::Xchg, 8).dst(a).b(b))
            }
            Edit::Swap { a, b, bytes } => {
                let (op, size) = if a.class() == Class::Mask { (Op::Kxorq, 4) } else { (Op::Xorps, bytes) };
                [[a, a, b], [b, b, a], [a, a, b]].into_iter().for_each(|regs| self.vector_op(op, size, regs));
            }
            Edit::Spill { variable, from, .. } => {
                self.put(&access(variable, from, [Op::Mov, Op::MovupsStore, Op::KmovqStore]).a(from))
            }
            Edit::Reload { variable, to } => {
                self.put(&access(variable, to, [Op::Mov, Op::Movups, Op::Kmovq]).dst(to))
            }
            Edit::None => {}
        }
    }

    #[inline(always)]
    pub(super) fn instruction(&mut self, inst: &Inst) {
        let [dst, tied, _, b, ..] = inst.regs;
        let untied;
        let inst = if tied.is_some() && dst.is_some() && tied != dst {
            untied = self.untie(*inst);
            &untied
        } else {
            inst
        };
        let is_zero = inst.has(Marks::IMMEDIATE) && inst.immediate == 0 && inst.memory.is_none();
        match inst.op {
            Op::Copy => {}
            Op::Mov if is_zero => self.put(&Inst::new(Op::Xor, 4).dst(dst).b(dst)),
            Op::Cmp if is_zero => self.put(&Inst::new(Op::Test, inst.size).a(b).b(b)),
            Op::Zero => self.vector_op(Op::Xorps, 16, [dst; 3]),
            Op::Unreachable => self.put(&Inst::of(Op::Ud2)),
            Op::Probe => self.probe(),
            Op::CopyIf => {
                let done = self.new_label();
                self.assembler.jump(Some(!inst.cond), done);
                self.copy(dst, b, inst.size);
                self.assembler.bind(done);
            }
            Op::ThreadAddress => {
                self.assembler.bytes.push(0x66);
                self.put(&Inst { op: Op::Lea, size: 8, ..*inst }.dst(RDI));
                self.put_relative(&[0x66, 0x66, 0x48, 0xe8], Anchor::Thread);
            }
            op if op.is(Traits::MERGES) => {
                // The other lanes come from the operand, or from zero, so as not to wait for an old value.
                let has_source =
                    inst.memory.is_none() && b.class() == Class::Vector && (self.has_avx || b == dst);
                if !has_source {
                    self.vector_op(Op::Xorps, 16, [dst; 3]);
                }
                self.put(&inst.a(if !self.has_avx {
                    Reg::NONE
                } else if has_source {
                    b
                } else {
                    dst
                }));
            }
            _ => self.put(inst),
        }
    }

    /// Makes the result of `inst` its tied operand, which it is not yet.
    fn untie(&mut self, inst: Inst) -> Inst {
        let [dst, tied, a, b, ..] = inst.regs;
        let is_second = inst.memory.is_none() && dst == b;
        match inst.op {
            _ if inst.overwritable().has(dst) && inst.op.is(Traits::FUSED) => {
                (if is_second { inst.b(a) } else { inst }).a(tied).marked(Marks::REVERSED)
            }
            Op::Cmov if is_second => inst.b(tied).when(!inst.cond),
            _ if inst.overwritable().has(dst) => inst.b(tied),
            _ if inst.is_address_sum() => {
                let mem = if b.is_some() {
                    Mem::at(tied).indexed(b, 1)
                } else {
                    Mem::at(tied).plus(inst.immediate as i32)
                };
                Inst::new(Op::Lea, inst.size).dst(dst).mem(mem)
            }
            _ => {
                self.copy(dst, tied, inst.size);
                inst.with(Slot::Tied, dst)
            }
        }
    }
}
