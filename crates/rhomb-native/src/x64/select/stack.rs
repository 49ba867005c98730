//! Objects on the stack, variadic arguments, and the stack protector.

use rhomb_ir::{BinaryOp, IntPredicate, Op as Ir, Type};

use super::Selector;
use super::passing::FixedList;
use super::survey::Uses;
use super::value::{Shape, Val};
use crate::x64::abi::{INTEGER_ARGUMENTS, N_VECTOR_ARGUMENTS, Taken};
use crate::x64::attributes::Protection;
use crate::x64::inst::{Anchor, Inst, Marks, Mem};
use crate::x64::machine::{Fixed, StackObject, Variable};
use crate::x64::op::Op;
use crate::x64::reg::{Class, R11, RSP, Reg};

/// Where the integer and the vector registers end in the register save area.
const INTEGERS_END: usize = 8 * INTEGER_ARGUMENTS.len();
const VECTORS_END: usize = INTEGERS_END + 16 * N_VECTOR_ARGUMENTS;
/// Where the C library keeps the canary, from the thread pointer.
const CANARY_OFFSET: i32 = 0x28;

impl Selector<'_> {
    pub(super) fn stack_object(&mut self, size: u64, align: u64) -> Mem {
        self.machine.objects.push(StackObject { size, align });
        Mem::anchored(Anchor::Object(self.machine.objects.len() as u32 - 1))
    }

    /// At least `size` bytes that hold nothing from one operation to the next.
    pub(super) fn scratch(&mut self, size: u64) -> Mem {
        let number = *self.scratch.get_or_insert_with(|| {
            self.machine.objects.push(StackObject { size, align: 16 });
            self.machine.objects.len() as u32 - 1
        });
        let object = &mut self.machine.objects[number as usize];
        object.size = object.size.max(size);
        Mem::anchored(Anchor::Object(number))
    }

    pub(super) fn alloca(&mut self, inst: &rhomb_ir::Inst, allocated: Type, align: Option<u64>) -> Val {
        let is_local = self.input.optimize && inst.args.is_empty() && self.block == self.func.entry();
        if is_local
            && matches!(self.shape(allocated), Shape::Int(_) | Shape::Float(_) | Shape::Packed(_))
            && !self.survey.of(self.current).uses.contains(Uses::NEEDS_MEMORY)
        {
            // With this definition beside the stores, no pass takes the variable for one that never changes.
            let variable = self.fresh(allocated, Val::Undefined);
            self.assign(allocated, variable, Val::Undefined);
            return Val::Local(self.int_reg(variable));
        }
        let (size, natural) = self.extent(allocated);
        let align = align.unwrap_or(natural);
        if !align.is_power_of_two() || align > 1 << 28 {
            return self.unsupported(format!("an `alloca` with an alignment of {align}"));
        }
        let count = inst.args.first().map_or(Val::Imm(1), |&count| {
            let value = self.value(count);
            self.resize(self.func.type_of(count), Type::I64, false, value)
        });
        if let (Val::Imm(count), true) = (count, self.block == self.func.entry()) {
            return Val::Address(self.stack_object(size.saturating_mul(count as u64), align));
        }
        // The area for outgoing arguments stays at the bottom, below the new object.
        self.machine.needs.is_dynamic = true;
        let top = self.int_reg(Val::Address(Mem::anchored(Anchor::AboveOutgoing))).into();
        let bytes = self.multiply(Type::I64, count, Val::Imm(size as i64));
        let start = self.subtract(Type::I64, top, bytes);
        let start = self.and(Type::I64, start, Val::Imm(-(align.max(16) as i64)));
        let (growth, bottom) =
            (self.subtract(Type::I64, top, start), self.general(Inst::new(Op::Mov, 8).b(RSP)));
        let bottom = self.subtract(Type::I64, bottom.into(), growth);
        let bottom = self.int_reg(bottom);
        if self.input.attributes.probes_stack {
            self.emit_pinned(Inst::of(Op::Probe), &[Fixed::input(bottom, R11)]);
        } else {
            self.emit(Inst::new(Op::Mov, 8).dst(RSP).b(bottom));
        }
        start
    }

    /// The operands that define a variable for each argument register that no parameter has taken.
    pub(super) fn unnamed_registers(&mut self, taken: Taken) -> FixedList {
        let integers = INTEGER_ARGUMENTS[taken.n_integers..].iter().map(|&reg| (reg, Variable::GENERAL));
        let vectors =
            (taken.n_vectors..N_VECTOR_ARGUMENTS).map(|number| (Reg::xmm(number), Variable::vector(16)));
        integers.chain(vectors).map(|(reg, variable)| Fixed::output(self.variable(variable), reg)).collect()
    }

    /// Stores those variables in a new register save area.
    pub(super) fn save_unnamed(&mut self, unnamed: &[Fixed]) -> Mem {
        let area = self.stack_object(VECTORS_END as u64, 16);
        for &Fixed { variable, reg, .. } in unnamed {
            let (inst, offset) = match reg.class() {
                Class::General => (
                    Inst::new(Op::Mov, 8),
                    8 * INTEGER_ARGUMENTS.iter().take_while(|&&other| other != reg).count(),
                ),
                _ => (Inst::new(Op::MovupsStore, 16), INTEGERS_END + 16 * usize::from(reg.number())),
            };
            self.emit(inst.a(variable).mem(area.plus(offset as i32)));
        }
        area
    }

    pub(super) fn start_variadic(&mut self, list: Mem) {
        let Some((taken, area)) = self.frame.variadic else {
            self.unsupported("`va_start` in a function that is not variadic");
            return;
        };
        let overflow = Mem::anchored(Anchor::Incoming).plus(taken.stack_bytes as i32);
        self.store(Type::I32, Val::Imm(8 * taken.n_integers as i64), list);
        self.store(Type::I32, Val::Imm((INTEGERS_END + 16 * taken.n_vectors) as i64), list.plus(4));
        self.store(Type::PTR, Val::Address(overflow), list.plus(8));
        self.store(Type::PTR, Val::Address(area), list.plus(16));
    }

    /// `va_arg`, for the scalars that take one register.
    pub(super) fn next_variadic(&mut self, inst: &rhomb_ir::Inst) -> Val {
        let list = self.mem_of(inst.args[0]);
        let (cursor, step, end) = match self.shape(inst.ty) {
            Shape::Int(_) => (list, 8, INTEGERS_END),
            Shape::Float(kind) if kind.bits() <= 64 => (list.plus(4), 16, VECTORS_END),
            _ => return self.unsupported_type("a `va_arg`", inst.ty),
        };
        let (offset, overflow, area) = (
            self.load(Type::I32, cursor),
            self.load(Type::PTR, list.plus(8)),
            self.load(Type::PTR, list.plus(16)),
        );
        let is_saved = self.compare_ints(IntPredicate::Ult, Type::I32, offset, Val::Imm(end as i64));
        let (next_offset, next_overflow) =
            (self.add(Type::I32, offset, Val::Imm(step)), self.add(Type::I64, overflow, Val::Imm(8)));
        let next_offset = self.choose(Type::I32, is_saved, next_offset, offset);
        let next_overflow = self.choose(Type::PTR, is_saved, overflow, next_overflow);
        self.store(Type::I32, next_offset, cursor);
        self.store(Type::PTR, next_overflow, list.plus(8));
        let offset = self.resize(Type::I32, Type::I64, false, offset);
        let saved = self.binary(BinaryOp::Add, Type::I64, area, offset);
        let address = self.choose(Type::PTR, is_saved, saved, overflow);
        let mem = self.mem(address);
        self.load(inst.ty, mem)
    }

    fn load_canary(&mut self, mem: Mem) -> Val {
        self.general(Inst::new(Op::Mov, 8).mem(mem).marked(Marks::ORDERED)).into()
    }

    pub(super) fn place_canary(&mut self) {
        let is_exposed = |(id, inst): (_, &rhomb_ir::Inst)| match inst.op {
            Ir::Alloca { allocated, .. } => {
                !inst.args.is_empty()
                    || matches!(allocated, Type::Compound(_))
                    || self.survey.of(id).uses.contains(Uses::OTHER)
            }
            _ => false,
        };
        let is_wanted = match self.input.attributes.protection {
            Protection::None => false,
            Protection::OfBuffers => self.func.insts.iter().any(is_exposed),
            Protection::Always => true,
        };
        if is_wanted {
            self.machine.needs.canary = Some(self.machine.objects.len() as u32);
            let (slot, canary) = (
                self.stack_object(8, 8),
                self.load_canary(Mem::anchored(Anchor::Thread).plus(CANARY_OFFSET)),
            );
            self.store(Type::I64, canary, slot);
        }
    }

    pub(super) fn check_canary(&mut self) {
        let Some(number) = self.machine.needs.canary else { return };
        let [own, right] =
            [Mem::anchored(Anchor::Object(number)), Mem::anchored(Anchor::Thread).plus(CANARY_OFFSET)]
                .map(|mem| self.load_canary(mem));
        let is_intact = self.compare_ints(IntPredicate::Eq, Type::I64, own, right);
        let [intact, smashed] = [(); 2].map(|()| self.new_label());
        self.branch(is_intact, intact, smashed, 0.9999);
        self.begin(smashed);
        self.call_runtime("__stack_chk_fail", Type::Void, &[]);
        self.end(Inst::of(Op::Unreachable), &[]);
        self.begin(intact);
    }
}
