//! Calls, the function's own entry, and its returns.

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use rhomb_ir::{CallSite, ConstantKind, InstId, Op as Ir, Passing, Tail, Type, Value};

use super::Selector;
use super::float::X87;
use super::passing::{FixedList, Leaf, Leaves};
use super::survey::intrinsic_name;
use super::value::{Val, Vals};
use crate::code::{Relocation, Target};
use crate::x64::abi::{Passed, Spot, Taken};
use crate::x64::inst::{Anchor, Inst, Marks, Mem};
use crate::x64::machine::Fixed;
use crate::x64::op::Op;
use crate::x64::reg::{R11, RAX, RSP};

/// What the entry leaves for the rest of the function.
#[derive(Default)]
pub(super) struct Frame {
    /// Where the result goes, if it goes through memory. That address is returned.
    result_address: Option<Val>,
    /// What the named parameters take, and where the argument registers of a variadic function are saved.
    pub variadic: Option<(Taken, Mem)>,
}

enum Callee {
    Direct(Target),
    Indirect(Val),
}

/// A call that has its arguments in place.
struct Prepared {
    inst: Inst,
    fixed: FixedList,
    ty: Type,
    /// The leaves of the result, or where it is left in memory.
    result: Result<Leaves, Mem>,
}

fn wide_marks(leaves: &[Leaf]) -> Marks {
    let is_wide =
        leaves.iter().any(|leaf| matches!((leaf.passed, leaf.spot), (Passed::Vector(32..), Spot::Regs(_))));
    if is_wide { Marks::WIDE_VALUES } else { Marks::empty() }
}

impl Selector<'_> {
    pub(super) fn receive_arguments(&mut self) {
        let (signature, passing) = (&self.func.signature, &self.input.body.params);
        let mut leaves = Leaves::new();
        let has_hidden_result = self.result_leaves(signature.ret, Val::Undefined, Passing::Plain).is_none();
        if has_hidden_result {
            self.cut(Type::PTR, Val::Undefined, Passing::Plain, &mut leaves);
        }
        for (param, &passing) in signature.params.iter().zip(passing) {
            self.cut(param.ty, Val::Undefined, passing, &mut leaves);
        }
        let taken = self.place_arguments(&mut leaves, signature.variadic);
        let mut fixed = self.expect(&mut leaves);
        let n_named = fixed.len();
        if signature.variadic {
            fixed.extend(self.unnamed_registers(taken));
        }
        self.emit_pinned(Inst::of(Op::Receive), &fixed);
        if signature.variadic {
            self.frame.variadic = Some((taken, self.save_unnamed(&fixed[n_named..])));
        }
        let incoming = |offset| Mem::anchored(Anchor::Incoming).plus(offset as i32);
        let value = |leaf: &Leaf| match (leaf.spot, leaf.passed) {
            (Spot::Stack(offset), Passed::Memory { .. }) => Val::Address(incoming(offset)),
            (Spot::Stack(offset), _) => self.load(leaf.ty, incoming(offset)),
            _ => self.arrived(leaf),
        };
        let mut values = leaves.iter().map(value).collect::<Vals>().into_iter();
        self.frame.result_address = if has_hidden_result { values.next() } else { None };
        for (param, &passing) in signature.params.iter().zip(passing) {
            let value = self.rejoin(param.ty, &mut values);
            self.arguments.push(value);
            if passing == Passing::Result {
                self.frame.result_address = Some(value);
            }
        }
        self.place_canary();
    }

    pub(super) fn return_instruction(&mut self, inst: &rhomb_ir::Inst) {
        let (ty, value) =
            (self.func.signature.ret, inst.args.first().map_or(Val::Undefined, |&value| self.value(value)));
        self.check_canary();
        let leaves = self.result_leaves(ty, value, self.input.function.result).unwrap_or_else(|| {
            let mem = self.mem(self.frame.result_address.unwrap_or(Val::Undefined));
            self.store(ty, value, mem);
            Leaves::new()
        });
        leaves
            .iter()
            .rev()
            .filter(|leaf| leaf.spot == Spot::X87)
            .for_each(|leaf| self.push_x87(X87, leaf.value));
        let mut fixed = self.send(&leaves);
        if let Some(address) = self.frame.result_address.filter(|_| leaves.is_empty()) {
            fixed.push(Fixed::input(self.int_reg(address), RAX));
        }
        let inst = self.pinned(Inst::of(Op::Return).marked(wide_marks(&leaves)), &fixed);
        self.end(inst, &[]);
    }

    pub(super) fn call_instruction(&mut self, id: InstId, site: &CallSite) -> Val {
        let inst = &self.func[id];
        if let Some(name) = intrinsic_name(self.func, inst) {
            let result = self.intrinsic(id, name);
            if let Some(&next) = inst.labels.first() {
                self.enter(next);
            }
            return result;
        }
        let callee = match self.func.as_constant(inst.args[0]).map(|constant| &constant.kind) {
            Some(ConstantKind::Text(text)) if text.starts_with("asm") => return self.assembly(text, inst.ty),
            Some(ConstantKind::Global(name)) if let Some(symbol) = self.module.find_symbol(name) => {
                self.machine.needs.returns_twice |= self.input.symbols.returns_twice(symbol);
                Callee::Direct(Target::Symbol(symbol))
            }
            _ => Callee::Indirect(self.value(inst.args[0])),
        };
        if !site.is_standard {
            return self.unsupported("a call with a convention other than C's");
        }
        let special = &self.input.body.passing[site.passing.start as usize..site.passing.end as usize];
        if let Some((_, other)) = special.iter().find(|(_, passing)| matches!(passing, Passing::Other(_))) {
            self.cut(Type::Void, Val::Undefined, *other, &mut Leaves::new());
        }
        let mut leaves = Leaves::new();
        for (position, &arg) in (0..).zip(&inst.args[1..]) {
            let passing = special
                .iter()
                .find(|(at, _)| *at == position)
                .map_or(Passing::Plain, |&(_, passing)| passing);
            let value = self.value(arg);
            self.cut(self.func.type_of(arg), value, passing, &mut leaves);
        }
        let tail = if site.tail == Tail::Allowed && !self.may_jump(id) { Tail::Never } else { site.tail };
        let call = self.prepare(callee, inst.ty, leaves, site.variadic, tail);
        if call.inst.op == Op::TailCall {
            let inst = self.pinned(call.inst, &call.fixed);
            self.end(inst, &[]);
            return Val::Undefined;
        }
        let &[next, pad] = &inst.labels[..] else { return self.complete(call) };
        let number = self.invoke_number(pad);
        self.emit_pinned(call.inst.imm(number), &call.fixed);
        let landings = [(); 2].map(|()| self.new_label());
        self.end(Inst::of(Op::Jump), &[(landings[0], 1.0), (landings[1], 1e-4)]);
        self.begin(landings[0]);
        let result = self.complete(Prepared { inst: Inst::of(Op::Receive), fixed: FixedList::new(), ..call });
        self.values[id.index()] = result;
        self.enter(next);
        self.begin(landings[1]);
        self.land(pad);
        result
    }

    /// Calls a function of the C library or of the compiler's runtime.
    pub(super) fn call_runtime(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        ty: Type,
        args: &[(Type, Val)],
    ) -> Val {
        let mut leaves = Leaves::new();
        args.iter().for_each(|&(ty, value)| self.cut(ty, value, Passing::ZeroExtended, &mut leaves));
        let call = self.prepare(Callee::Direct(Target::Runtime(name.into())), ty, leaves, false, Tail::Never);
        self.complete(call)
    }

    /// Whether the function only returns the result of the call `id`, and has nothing to do after it.
    fn may_jump(&mut self, id: InstId) -> bool {
        let has_duties = self.frame.result_address.is_some()
            || self.machine.needs.canary.is_some()
            || self.machine.needs.returns_twice
            || self.input.function.result != Passing::Plain;
        let &[.., call, last] = &self.func.blocks[self.block].insts[..] else { return false };
        if !self.input.optimize || !self.input.attributes.allows_tail_calls || has_duties || call != id {
            return false;
        }
        let returned = match (&self.func[last].op, &self.func[last].labels[..]) {
            (Ir::Ret, _) => self.func[last].args.first().copied(),
            (Ir::Br, &[next]) if self.is_copied_into_predecessors(next) => {
                self.func[self.func.terminator(next)].args.first().map(|&value| {
                    let phi = value.inst().filter(|&phi| self.survey.of(phi).block == next);
                    phi.and_then(|phi| self.entry_of(phi)).unwrap_or(value)
                })
            }
            _ => return false,
        };
        returned.is_none_or(|value| value == Value::Inst(id))
    }

    fn prepare(
        &mut self,
        callee: Callee,
        ty: Type,
        mut leaves: Leaves,
        variadic: bool,
        tail: Tail,
    ) -> Prepared {
        let result = self.result_leaves(ty, Val::Undefined, Passing::Plain).ok_or_else(|| {
            let (size, align) = self.extent(ty);
            let mem = self.stack_object(size, align);
            leaves.insert(
                0,
                Leaf { ty: Type::PTR, value: Val::Address(mem), passed: Passed::Integer(1), spot: Spot::X87 },
            );
            mem
        });
        let taken = self.place_arguments(&mut leaves, variadic);
        let is_simple = result.as_ref().is_ok_and(|leaves| leaves.iter().all(|leaf| leaf.spot != Spot::X87));
        let is_jump =
            tail == Tail::Required || (tail == Tail::Allowed && taken.stack_bytes == 0 && is_simple);
        if tail == Tail::Required
            && (result.is_err() || leaves.iter().any(|leaf| matches!(leaf.passed, Passed::Memory { .. })))
        {
            self.unsupported("a `musttail` call that passes blocks of memory");
        }
        let area = if is_jump { Mem::anchored(Anchor::Incoming) } else { Mem::at(RSP) };
        for leaf in &leaves {
            match (leaf.spot, leaf.passed) {
                (Spot::Stack(offset), Passed::Memory { size, .. }) => {
                    let from = self.mem(leaf.value);
                    self.copy_bytes(area.plus(offset as i32), from, size.into());
                }
                (Spot::Stack(offset), _) => self.store(leaf.ty, leaf.value, area.plus(offset as i32)),
                _ => {}
            }
        }
        let mut fixed = self.send(&leaves);
        if variadic {
            fixed.push(Fixed::input(self.int_reg(Val::Imm(taken.n_vectors as i64)), RAX));
        }
        let mut inst = Inst::of(if is_jump { Op::TailCall } else { Op::Call }).marked(wide_marks(&leaves));
        match callee {
            Callee::Direct(target) => inst = inst.mem(self.reference(target, Relocation::Call)),
            Callee::Indirect(address) => fixed.push(Fixed::input(self.int_reg(address), R11)),
        }
        if !is_jump {
            let needs = &mut self.machine.needs;
            needs.has_calls = true;
            needs.outgoing_bytes = needs.outgoing_bytes.max(taken.stack_bytes);
            needs.outgoing_align = needs.outgoing_align.max(taken.stack_align);
        }
        Prepared { inst, fixed, ty, result }
    }

    /// Emits the instruction after which the result is there, and returns that.
    fn complete(&mut self, mut call: Prepared) -> Val {
        if let Ok(leaves) = &mut call.result {
            call.fixed.extend(self.expect(leaves));
        }
        self.emit_pinned(call.inst, &call.fixed);
        match call.result {
            Ok(leaves) if leaves.is_empty() => Val::Undefined,
            Ok(leaves) => {
                let values: Vals = leaves.iter().map(|leaf| self.arrived(leaf)).collect();
                self.rejoin(call.ty, &mut values.into_iter())
            }
            Err(mem) => self.load(call.ty, mem),
        }
    }
}
