//! From an instruction with real registers to its bytes, by volume 2, chapter 2 of Intel's manual.
//!
//! A vector instruction gets the shortest encoding that can say it: SSE without AVX, else VEX, else EVEX.

use super::inst::{Anchor, Inst, Marks, Mem, Slot};
use super::op::{Form, Op, Traits};
use super::reg::{Class, Reg, RegSet};

/// The operand in the r/m field.
#[derive(Clone, Copy)]
enum Rm {
    Reg(Reg),
    Mem(Mem),
}

/// What differs among the forms of one instruction.
struct Fields {
    opcode: u8,
    reg: Reg,
    /// The digit that stands in the reg field if no register does.
    digit: u8,
    extra: Reg,
    rm: Rm,
    immediate_bytes: usize,
}

/// Appends `inst`. An address must have no anchor in the frame. With any other anchor it gets four bytes of
/// displacement, whose position is returned; without registers, that is relative to the next instruction.
pub fn encode(inst: &Inst, has_avx: bool, out: &mut Vec<u8>) -> Option<usize> {
    let spec = inst.op.spec();
    let fields = fields(inst);
    let (base, index) = match fields.rm {
        Rm::Reg(reg) => (reg, Reg::NONE),
        Rm::Mem(mem) => (mem.base, mem.index),
    };
    let (r, x, b, v) = (fields.reg.number(), index.number(), base.number(), fields.extra.number());
    let is_vector = inst.op.is(Traits::VECTOR);
    let w = u8::from(inst.op.is(Traits::W) || (!is_vector && inst.size == 8));
    let rxb = (r >> 3 & 1) << 2 | (x >> 3 & 1) << 1 | b >> 3 & 1;
    let mut unit = 1;
    if inst.op.is(Traits::VEX | Traits::EVEX) || (is_vector && has_avx) {
        let pp = [0, 0x66, 0xf3, 0xf2].iter().position(|&prefix| prefix == spec.prefix).unwrap_or(0) as u8;
        if is_vector && needs_evex(inst) {
            let w = w | u8::from(inst.op.is(Traits::EVEX_W));
            let rxb = if let Rm::Reg(_) = fields.rm { rxb | (b >> 4) << 1 } else { rxb };
            let zeroing = u8::from(inst.has(Marks::ZEROING)) << 7;
            let broadcast = u8::from(inst.has(Marks::BROADCAST)) << 4;
            out.extend([
                0x62,
                !(rxb << 1 | r >> 4) << 4 | spec.map,
                w << 7 | (!v & 15) << 3 | 4 | pp,
                zeroing
                    | (inst.size / 32) << 5
                    | broadcast
                    | (!(v | x) >> 4 & 1) << 3
                    | inst[Slot::Mask].number(),
            ]);
            unit = inst.memory_bytes().max(1).into();
        } else {
            let rest = (!v & 15) << 3 | u8::from(inst.size == 32 || inst.op.is(Traits::L)) << 2 | pp;
            if rxb & 3 == 0 && w == 0 && spec.map == 1 {
                out.extend([0xc5, !rxb << 5 & 0x80 | rest]);
            } else {
                out.extend([0xc4, !rxb << 5 | spec.map, w << 7 | rest]);
            }
        }
    } else {
        legacy_prefixes(inst, &fields, w << 3 | rxb, out);
    }
    out.push(fields.opcode);
    let mut displacement = None;
    match (spec.form, fields.rm) {
        (Form::Bare | Form::InOpcode, _) => {}
        (Form::Move, _) if fields.opcode & 0xf0 == 0xb0 => {}
        (Form::Literal(byte), _) => out.push(byte),
        (_, Rm::Reg(_)) => out.push(0xc0 | (r & 7 | fields.digit) << 3 | b & 7),
        (_, Rm::Mem(mem)) => displacement = address(mem, (r & 7 | fields.digit) << 3, unit, out),
    }
    if inst[Slot::Mask].is_some() && inst[Slot::Mask].class() == Class::Vector {
        out.push(inst[Slot::Mask].number() << 4);
    }
    if fields.immediate_bytes > 0 {
        let end = out.len() + fields.immediate_bytes;
        out.extend(inst.immediate.to_le_bytes());
        out.truncate(end);
    }
    displacement
}

fn needs_evex(inst: &Inst) -> bool {
    let is_new = |reg| (RegSet::HIGH_VECTORS | RegSet::of_class(Class::Mask)).has(reg);
    inst.op.is(Traits::EVEX)
        || inst.size == 64
        || inst.has(Marks::BROADCAST)
        || inst.regs.into_iter().any(is_new)
}

fn legacy_prefixes(inst: &Inst, fields: &Fields, rex: u8, out: &mut Vec<u8>) {
    let spec = inst.op.spec();
    if inst.has(Marks::LOCK) {
        out.push(0xf0);
    }
    if inst.memory.is_some_and(|rest| rest.anchor == Anchor::Thread) {
        out.push(0x64);
    }
    if inst.size == 2 {
        out.push(0x66);
    }
    if spec.prefix != 0 {
        out.push(spec.prefix);
    }
    // Without a REX prefix, the numbers 4 to 7 would mean `ah` to `bh`.
    let is_new_byte = |reg: Reg| (4..8).contains(&reg.index());
    let rm_is_new_byte = matches!(fields.rm, Rm::Reg(reg) if is_new_byte(reg) && inst.memory_bytes() == 1);
    if rex != 0 || rm_is_new_byte || (inst.size == 1 && is_new_byte(fields.reg)) {
        out.push(0x40 | rex);
    }
    match spec.map {
        0 => {}
        1 => out.push(0x0f),
        map => out.extend([0x0f, if map == 2 { 0x38 } else { 0x3a }]),
    }
}

fn fields(inst: &Inst) -> Fields {
    let spec = inst.op.spec();
    let [dst, _, a, b, ..] = inst.regs;
    let has_immediate = inst.has(Marks::IMMEDIATE);
    let rm = inst.address().map_or(Rm::Reg(if b.is_some() { b } else { dst }), Rm::Mem);
    let (byte, full) = (u8::from(inst.size == 1), usize::from(inst.size.min(4)));
    let is_short = i8::try_from(inst.immediate).is_ok();
    let with_reg = |opcode, reg| Fields {
        opcode,
        reg,
        digit: 0,
        extra: Reg::NONE,
        rm,
        immediate_bytes: has_immediate.into(),
    };
    let with_digit =
        |opcode, digit, immediate_bytes| Fields { digit, immediate_bytes, ..with_reg(opcode, Reg::NONE) };
    let mut opcode = spec.opcode + if inst.op.is(Traits::CONDITIONAL) { inst.cond.0 } else { 0 };
    opcode -= if inst.op.is(Traits::BYTE_FORM) { byte } else { 0 };
    opcode -= 32 * u8::from(inst.op.is(Traits::FUSED) && inst.has(Marks::REVERSED));
    match spec.form {
        Form::Move
            if has_immediate
                && dst.is_some()
                && (inst.size < 8 || i32::try_from(inst.immediate).is_err()) =>
        {
            with_digit(0xb8 - 8 * byte + (dst.number() & 7), 0, inst.size.into())
        }
        Form::Move if has_immediate => with_digit(0xc7 - byte, 0, full),
        Form::Test if has_immediate => with_digit(0xf7 - byte, 0, full),
        Form::Test => with_reg(opcode - byte, a),
        Form::Arithmetic(digit) if has_immediate && is_short && byte == 0 => with_digit(0x83, digit, 1),
        Form::Arithmetic(digit) if has_immediate => with_digit(0x81 - byte, digit, full),
        Form::Move | Form::Arithmetic(_) if dst.is_some() => with_reg(opcode - byte, dst),
        Form::Arithmetic(_) if inst.op == Op::Cmp && !inst.has(Marks::REVERSED) => with_reg(opcode - byte, a),
        Form::Move | Form::Arithmetic(_) => with_reg(opcode - 2 - byte, a),
        Form::Shift(digit) if has_immediate => with_digit(0xc1 - byte, digit, 1),
        Form::Shift(digit) => with_digit(opcode - byte, digit, 0),
        Form::Digit(digit) => Fields { extra: dst, ..with_digit(opcode, digit, has_immediate.into()) },
        Form::InOpcode => with_reg(opcode + ((dst.number() | b.number()) & 7), Reg::NONE),
        Form::Rm if inst.op == Op::ImulImmediate => Fields {
            immediate_bytes: if is_short { 1 } else { full },
            ..with_reg(opcode + 2 * u8::from(is_short), dst)
        },
        Form::Rm if dst.is_some() => Fields { extra: a, ..with_reg(opcode, dst) },
        // A masked store of AVX has two registers to read, and takes the second from `Tied`.
        Form::Rm => Fields { extra: inst[Slot::Tied], ..with_reg(opcode, a) },
        Form::Mr => with_reg(opcode, a),
        Form::Bare | Form::Literal(_) => with_reg(opcode, Reg::NONE),
        Form::Pseudo => unreachable!("the emitter expands {:?}", inst.op),
    }
}

/// Appends the ModRM byte and what follows it. A short displacement counts in steps of `unit`.
fn address(mem: Mem, reg_field: u8, unit: i32, out: &mut Vec<u8>) -> Option<usize> {
    let displacement = mem.rest.displacement;
    let is_linked = !matches!(mem.rest.anchor, Anchor::None | Anchor::Thread);
    let index = if mem.index.is_some() { mem.index.number() & 7 } else { 4 };
    let sib = (mem.rest.scale.trailing_zeros() as u8) << 6 | index << 3;
    let base = mem.base.number() & 7;
    let steps = displacement >> unit.trailing_zeros();
    let short = i8::try_from(steps).ok().filter(|_| steps * unit == displacement && !is_linked);
    let mode = match short {
        _ if !mem.base.is_some() => 0,
        Some(0) if base != 5 => 0,
        Some(_) => 0x40,
        None => 0x80,
    };
    match (mem.base.is_some(), mem.index.is_some()) {
        (false, false) if is_linked => out.push(reg_field | 5),
        (false, _) => out.extend([reg_field | 4, sib | 5]),
        (true, false) if base != 4 => out.push(mode | reg_field | base),
        (true, _) => out.extend([mode | reg_field | 4, sib | base]),
    }
    let position = out.len();
    match short.filter(|_| mem.base.is_some()) {
        Some(_) if mode == 0 => {}
        Some(steps) => out.push(steps as u8),
        None => out.extend(displacement.to_le_bytes()),
    }
    is_linked.then_some(position)
}

/// Appends `len` bytes that do nothing, in the forms that the manual recommends.
pub fn pad(mut len: usize, out: &mut Vec<u8>) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while len > 0 {
        let nop = NOPS[len.min(NOPS.len()) - 1];
        out.extend(nop);
        len -= nop.len();
    }
}

#[cfg(test)]
mod tests;
