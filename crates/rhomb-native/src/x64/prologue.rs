//! Building and removing the frame, and telling the unwinder about it at every instruction.

use gimli::Register;
use gimli::write::CallFrameInstruction as Rule;

use super::emit::Emitter;
use super::inst::{Inst, Mem};
use super::op::{Cond, Op};
use super::reg::{R11, RBP, RBX, RSP, Reg};

/// The size of the guard below a stack.
pub const PAGE: i32 = 4096;

/// A general register's number in DWARF.
fn dwarf(reg: Reg) -> Register {
    Register([0, 2, 1, 3, 7, 6, 4, 5].get(reg.index()).copied().unwrap_or(reg.index() as u16))
}

fn on_rsp(op: Op, amount: i32) -> Inst {
    Inst::new(op, 8).dst(RSP).imm(amount)
}

impl Emitter<'_> {
    /// The registers that the prologue pushes, in order, each with its distance below the caller's `rsp`.
    fn pushed(&self) -> impl DoubleEndedIterator<Item = (Reg, i32)> + use<> {
        let regs =
            self.frame.pointers.has_frame_pointer.then_some(RBP).into_iter().chain(self.frame.saved.iter());
        regs.zip((16..).step_by(8)).collect::<smallvec::SmallVec<[_; 6]>>().into_iter()
    }

    pub(super) fn prologue(&mut self) {
        let (frame, mut depth) = (self.frame, 8);
        let is_from_rsp = !frame.pointers.has_frame_pointer;
        for (reg, distance) in self.pushed() {
            self.put(&Inst::of(Op::Push).b(reg));
            depth = distance;
            if is_from_rsp || reg == RBP {
                self.rule(Rule::CfaOffset(depth));
            }
            self.rule(Rule::Offset(dwarf(reg), -distance));
            if !is_from_rsp && reg == RBP {
                self.put(&Inst::new(Op::Mov, 8).dst(RBP).b(RSP));
                self.rule(Rule::CfaRegister(dwarf(RBP)));
            }
        }
        if self.attributes.probes_stack && frame.size + frame.align > PAGE {
            self.put(&Inst::new(Op::Lea, 8).dst(R11).mem(Mem::at(RSP).plus(-frame.size)));
            if is_from_rsp {
                self.rule(Rule::Cfa(dwarf(R11), depth + frame.size));
            } else {
                self.put(&Inst::new(Op::And, 8).dst(R11).imm(-frame.align));
            }
            self.probe();
            if is_from_rsp {
                self.rule(Rule::CfaRegister(dwarf(RSP)));
            }
        } else if frame.size > 0 {
            self.put(&on_rsp(Op::Sub, frame.size));
            if is_from_rsp {
                self.rule(Rule::CfaOffset(depth + frame.size));
            }
        }
        if frame.align > 16 {
            self.put(&on_rsp(Op::And, -frame.align));
        }
        if frame.pointers.has_base_pointer {
            self.put(&Inst::new(Op::Mov, 8).dst(RBX).b(RSP));
        }
    }

    /// Lowers `rsp` to `r11` a page at a time, and reads from each.
    pub(super) fn probe(&mut self) {
        let again = self.new_label();
        self.assembler.bind(again);
        self.put(&Inst::new(Op::Test, 4).a(RSP).mem(Mem::at(RSP)));
        self.put(&on_rsp(Op::Sub, PAGE));
        self.put(&Inst::new(Op::Cmp, 8).a(RSP).b(R11));
        self.assembler.jump(Some(Cond::ABOVE), again);
        self.put(&Inst::new(Op::Mov, 8).dst(RSP).b(R11));
        self.put(&Inst::new(Op::Test, 4).a(RSP).mem(Mem::at(RSP)));
    }

    /// The rules for the saved registers stay right, as their cells are in the red zone.
    pub(super) fn epilogue(&mut self) {
        let frame = self.frame;
        let is_from_rsp = !frame.pointers.has_frame_pointer;
        if !frame.is_rigid() {
            self.put(&Inst::new(Op::Lea, 8).dst(RSP).mem(Mem::at(RBP).plus(-frame.saved_bytes())));
        } else if frame.size > 0 {
            self.put(&on_rsp(Op::Add, frame.size));
            if is_from_rsp {
                self.rule(Rule::CfaOffset(8 + frame.saved_bytes()));
            }
        }
        for (reg, distance) in self.pushed().rev() {
            self.put(&Inst::of(Op::Pop).dst(reg));
            if is_from_rsp {
                self.rule(Rule::CfaOffset(distance - 8));
            } else if reg == RBP {
                self.rule(Rule::Cfa(dwarf(RSP), 8));
            }
        }
    }

    /// States the rule for the caller's `rsp` anew, and with `saved`, those for the saved registers.
    pub(super) fn describe_frame(&mut self, is_built: bool, saved: bool) {
        let frame = self.frame;
        self.rule(match (is_built, frame.pointers.has_frame_pointer) {
            (false, _) => Rule::Cfa(dwarf(RSP), 8),
            (true, false) => Rule::Cfa(dwarf(RSP), 8 + frame.saved_bytes() + frame.size),
            (true, true) => Rule::Cfa(dwarf(RBP), 16),
        });
        for (reg, distance) in self.pushed().filter(|_| saved) {
            self.rule(if is_built { Rule::Offset(dwarf(reg), -distance) } else { Rule::Restore(dwarf(reg)) });
        }
    }
}
