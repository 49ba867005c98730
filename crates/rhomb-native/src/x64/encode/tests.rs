//! The encoder against `iced-x86`, an independent decoder: every row of the table, in every form and size, with
//! random registers and addresses.

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

use super::{encode, pad};
use crate::x64::inst::{Inst, Marks, Mem, Slot};
use crate::x64::op::{Cond, Form, Op, Traits, Width};
use crate::x64::reg::{Class, RCX, RSP, Reg};
use crate::x64::table::REAL_OPS;

/// An operand, in the order of Intel's syntax.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Operand {
    Reg(Slot, Class),
    /// `B`, in a register or in memory.
    Either(Class),
    Memory,
    Immediate,
    /// `cl`.
    Count,
}

fn starts(op: Op, names: &str) -> bool {
    names.split(' ').any(|name| format!("{op:?}").starts_with(name))
}

/// The lists of operands that selection may give `op`.
fn forms(op: Op, has_avx: bool, is_evex: bool) -> Vec<Vec<Operand>> {
    use Class::{General as G, Mask as K, Vector as V};
    use Operand::{Count, Either, Immediate, Memory};
    let (dst, a, b) = (
        |class| Operand::Reg(Slot::Dst, class),
        |class| Operand::Reg(Slot::A, class),
        |class| Operand::Reg(Slot::B, class),
    );
    let is = |names| starts(op, names);
    let one: Vec<Operand> = match op.spec().form {
        Form::Bare | Form::Literal(_) => vec![],
        Form::Arithmetic(_) if op == Op::Cmp => {
            return vec![vec![a(G), Either(G)], vec![Memory, a(G)], vec![Either(G), Immediate]];
        }
        Form::Arithmetic(_) | Form::Move => {
            return vec![
                vec![dst(G), Either(G)],
                vec![dst(G), Immediate],
                vec![Memory, a(G)],
                vec![Memory, Immediate],
            ];
        }
        Form::Test => return vec![vec![Either(G), a(G)], vec![Either(G), Immediate]],
        Form::Shift(_) => return vec![vec![dst(G), Immediate], vec![dst(G), Count]],
        Form::Digit(_) if op.is(Traits::VECTOR) => {
            [dst(V)].into_iter().chain(has_avx.then_some(b(V))).chain([Immediate]).collect()
        }
        _ if is("Not Neg Set Bswap Pop") && !is("Popcnt") => vec![dst(G)],
        _ if is("Push") => vec![b(G)],
        _ if is("Fld Fild Fstp Prefetch Cmpxchg16") => vec![Memory],
        Form::Digit(_) => vec![Either(G)],
        _ if is("ImulImm") => vec![dst(G), Either(G), Immediate],
        _ if is("Lea") => vec![dst(G), Memory],
        _ if is("Bt") => vec![b(G), a(G)],
        _ if is("Xchg Xadd") => vec![Memory, dst(G)],
        _ if is("Cmpxchg") => vec![Memory, a(G)],
        _ if is("Shlx Shrx Sarx Bzhi") => vec![dst(G), Either(G), a(G)],
        _ if is("Pdep Pext") && op != Op::Pextrw => vec![dst(G), a(G), Either(G)],
        _ if is("KmovqStore") => vec![Memory, a(K)],
        _ if is("KmovqFrom") => vec![dst(K), b(G)],
        _ if is("KmovqTo") => vec![dst(G), b(K)],
        _ if is("Kmovq") => vec![dst(K), Either(K)],
        _ if is("Kshift") => vec![dst(K), b(K), Immediate],
        _ if is("Knot") => vec![dst(K), b(K)],
        _ if is("K") => vec![dst(K), a(K), b(K)],
        _ if !op.is(Traits::VECTOR) => vec![dst(G), Either(G)],
        _ if is("MaskmovpsStore MaskmovpdStore") => vec![Memory, Operand::Reg(Slot::Tied, V), a(V)],
        _ if is("Maskmov") => vec![dst(V), a(V), Memory],
        _ if is("Scatter") || format!("{op:?}").ends_with("Store") => vec![Memory, a(V)],
        _ if is("Gather") => vec![dst(V), Memory],
        _ if is("MovdOut MovqOut") => vec![dst(G), a(V)],
        Form::Mr => [dst(V), a(V)].into_iter().chain(is("Extract").then_some(Immediate)).collect(),
        _ if is("Ucomi") => vec![a(V), Either(V)],
        _ if is("Movss Movsd") => {
            return vec![
                vec![dst(V), Memory],
                [dst(V)].into_iter().chain(has_avx.then_some(a(V))).chain([b(V)]).collect(),
            ];
        }
        _ => {
            let is_unary =
                is("Mov Sqrtp Roundp Cvt Pmov Pabs Pbroadcast Broadcast Pshufd Pshufl Pshufh Permpd Pextrw")
                    && !op.is(Traits::MERGES);
            let result = match () {
                _ if is("Cvtts Pextrw Pmovmsk Movmsk") => G,
                _ if is("Cmp Pcmp") && is_evex => K,
                _ => V,
            };
            let source = if matches!(op, Op::Movd | Op::Movq) || is("Pinsr Cvtsi") {
                G
            } else if is("Pmovm2") {
                K
            } else {
                V
            };
            let has_immediate = is(
                "Cmp Round Pinsr Pextrw Shuf Pshufd Pshufl Pshufh Palignr Insert Perm2 Permpd Alignd Blendps",
            ) || (is("Pcmp") && op.is(Traits::EVEX));
            let operands = [
                Some(dst(result)),
                (has_avx && !is_unary).then_some(a(V)),
                Some(if op.spec().width == Width::Bytes(0) { b(source) } else { Either(source) }),
                is("Pblendv Blendv").then_some(Operand::Reg(Slot::Mask, V)),
                has_immediate.then_some(Immediate),
            ];
            operands.into_iter().flatten().collect()
        }
    };
    vec![one]
}

/// Each size, with whether AVX is on and whether the operands may need EVEX.
fn settings(op: Op) -> Vec<(u8, bool, bool)> {
    if !op.is(Traits::VECTOR) {
        let sizes: &[u8] = match op.spec().form {
            Form::Arithmetic(_) | Form::Move | Form::Test | Form::Shift(_) => &[1, 2, 4, 8],
            _ if op.is(Traits::BYTE_FORM) => &[1, 2, 4, 8],
            _ if op == Op::Set => &[1],
            _ if op == Op::Movsxd => &[8],
            Form::Rm | Form::Mr if !starts(op, "K") => &[4, 8],
            _ if op == Op::Bswap => &[4, 8],
            _ => &[4],
        };
        return sizes.iter().map(|&size| (size, false, false)).collect();
    }
    let lacks_evex = starts(op, "Maskmov Pblendv Blendv Blendps Pmovmsk Movmsk Perm2 Pcmpeq Pcmpgt");
    let all = [
        (16, false, false),
        (16, true, false),
        (32, true, false),
        (16, true, true),
        (32, true, true),
        (64, true, true),
    ];
    let exists = |&(size, has_avx, is_evex): &(u8, bool, bool)| {
        let refused = [
            (Traits::XMM, size > 16),
            (Traits::WIDE, size < 32),
            (Traits::ZMM, size < 64),
            (Traits::VEX, !has_avx),
            (Traits::EVEX, !is_evex),
        ];
        !(refused.iter().any(|&(own, holds)| holds && op.is(own)) || (is_evex && lacks_evex))
    };
    all.into_iter().filter(exists).collect()
}

fn random_reg(rng: &mut Rng, class: Class, is_evex: bool) -> Reg {
    match class {
        Class::General => Reg::new(rng.usize(..16)),
        Class::Vector => Reg::xmm(rng.usize(..if is_evex { 32 } else { 16 })),
        Class::Mask => Reg::new(rng.usize(49..56)),
    }
}

fn random_address(rng: &mut Rng, index_class: Class) -> Mem {
    let base = if rng.u8(..8) == 0 { Reg::NONE } else { random_reg(rng, Class::General, false) };
    let index = Some(random_reg(rng, index_class, true))
        .filter(|&index| index != RSP && (rng.bool() || index_class == Class::Vector));
    let displacement = [0, rng.i32(-130..130), 16 * rng.i32(-600..600), rng.i32(..)][rng.usize(..4)];
    index.map_or(Mem::at(base), |index| Mem::at(base).indexed(index, 1 << rng.u8(..4))).plus(displacement)
}

fn decoded_reg(register: Register) -> Reg {
    match register {
        Register::None => Reg::NONE,
        Register::AH | Register::CH | Register::DH | Register::BH => Reg::new(62),
        _ if register.is_gpr() => Reg::new(register.full_register().number()),
        _ if register.is_k() => Reg::new(48 + register.number()),
        _ => Reg::xmm(register.number()),
    }
}

/// The mnemonic by the row's name.
fn mnemonic(inst: &Inst, is_evex: bool) -> String {
    const CONDITIONS: [&str; 16] =
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];
    let name = format!("{:?}", inst.op);
    let name = name[..name[1..].find(char::is_uppercase).map_or(name.len(), |at| at + 1)].to_lowercase();
    match &*name {
        "cmov" | "set" => name + CONDITIONS[usize::from(inst.cond.0)],
        _ if starts(inst.op, "Fld Fstp") => name.trim_end_matches(char::is_numeric).to_owned(),
        _ if inst.has(Marks::REVERSED) => name.replace("231", "132"),
        "pand" | "por" | "pxor" if is_evex => name + "d",
        _ if is_evex => name.replace("round", "rndscale").replace("f128", "f32x4"),
        _ => name,
    }
}

fn check(inst: &Inst, operands: &[Operand], has_avx: bool) -> Result<(), String> {
    let mut bytes = Vec::new();
    encode(inst, has_avx, &mut bytes);
    let decoded: Instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    let require = |holds: bool, what: &str| {
        holds.then_some(()).ok_or(format!("{what} of {inst:?}: {bytes:02x?} is {:?}", decoded.code()))
    };
    require(!decoded.is_invalid() && decoded.len() == bytes.len(), "the length")?;
    let is_vex = inst.op.is(Traits::VECTOR) && has_avx;
    let expected = format!("{}{}", if is_vex { "v" } else { "" }, mnemonic(inst, is_vex && bytes[0] == 0x62));
    require(format!("{:?}", decoded.mnemonic()).to_lowercase() == expected, "the mnemonic")?;
    require(operands.is_empty() || decoded.op_count() as usize == operands.len(), "the number of operands")?;
    let mut sizes = Vec::new();
    for (position, &operand) in (0..).zip(operands) {
        let reg = match (operand, inst.address()) {
            (Operand::Memory | Operand::Either(_), Some(mem)) => {
                let regs = [decoded.memory_base(), decoded.memory_index()].map(decoded_reg);
                let rest = (decoded.memory_index_scale() as u8, decoded.memory_displacement32() as i32);
                require(
                    decoded.op_kind(position) == OpKind::Memory && regs == [mem.base, mem.index],
                    "the address",
                )?;
                require(rest == (mem.rest.scale, mem.rest.displacement), "the scale or displacement")?;
                require(
                    decoded.memory_size().size() == inst.memory_bytes().into(),
                    "the size of the access",
                )?;
                sizes.extend([decoded.memory_size().size(), decoded.memory_index().size()]);
                continue;
            }
            (Operand::Immediate, _) => {
                let bits =
                    if inst.op.is(Traits::VECTOR | Traits::VEX) { 8 } else { 8 * u32::from(inst.size) };
                require(
                    (decoded.immediate(position) ^ inst.immediate as u64) << (64 - bits) == 0,
                    "the immediate",
                )?;
                continue;
            }
            (Operand::Reg(slot, _), _) => inst[slot],
            (Operand::Count, _) => RCX,
            _ => inst[Slot::B],
        };
        require(decoded_reg(decoded.op_register(position)) == reg, "a register")?;
        sizes.push(decoded.op_register(position).size());
    }
    let has_size = !operands.is_empty() && !starts(inst.op, "K F Prefetch Push Pop Call Jmp Cmpxchg16")
        || inst.op.is(Traits::VECTOR);
    require(!has_size || starts(inst.op, "Cvtts") || sizes.contains(&inst.size.into()), "the size")?;
    let mask = Some(inst[Slot::Mask]).filter(|mask| mask.class() == Class::Mask).unwrap_or(Reg::NONE);
    let extras = (
        decoded_reg(decoded.op_mask()),
        decoded.zeroing_masking(),
        decoded.is_broadcast(),
        decoded.has_lock_prefix(),
    );
    require(
        extras == (mask, inst.has(Marks::ZEROING), inst.has(Marks::BROADCAST), inst.has(Marks::LOCK)),
        "a mask or prefix",
    )
}

fn random_inst(rng: &mut Rng, op: Op, size: u8, is_evex: bool, operands: &[Operand]) -> Inst {
    let (mut inst, is_indexed) = (Inst::new(op, size).when(Cond(rng.u8(..16))), starts(op, "Gather Scatter"));
    for &operand in operands {
        inst = match operand {
            Operand::Reg(slot, class) => inst.with(slot, random_reg(rng, class, is_evex)),
            Operand::Either(class) if rng.bool() => inst.b(random_reg(rng, class, is_evex)),
            Operand::Either(_) | Operand::Memory => {
                inst.mem(random_address(rng, if is_indexed { Class::Vector } else { Class::General }))
            }
            Operand::Immediate
                if op.is(Traits::VECTOR | Traits::VEX) || matches!(op.spec().form, Form::Shift(_)) =>
            {
                inst.imm(rng.u8(..128))
            }
            Operand::Immediate if op == Op::Mov && size == 8 && inst.memory.is_none() && rng.bool() => {
                inst.imm(rng.i64(..))
            }
            Operand::Immediate => inst.imm(rng.i32(..) >> (32 - 8 * rng.u8(1..=size.min(4)))),
            Operand::Count => inst,
        };
    }
    let mut mark = |is_possible: bool, marks| if is_possible && rng.bool() { marks } else { Marks::empty() };
    inst.marks |= mark(op.is(Traits::FUSED), Marks::REVERSED)
        | mark(is_evex && inst.memory.is_some() && op.broadcast_bytes().is_some(), Marks::BROADCAST)
        | mark(starts(op, "Xadd Cmpxchg"), Marks::LOCK)
        | mark(is_evex && matches!(op, Op::Movups | Op::Movupd | Op::Movdqu8 | Op::Movdqu16), Marks::ZEROING);
    if op == Op::Cmp && operands[0] == Operand::Memory {
        inst.marks |= Marks::REVERSED;
    }
    let is_masked = is_indexed
        || inst.has(Marks::ZEROING)
        || starts(op, "Pblendm Blendm")
        || (is_evex && starts(op, "MovupsStore Movdqu"));
    if is_masked { inst.mask(random_reg(rng, Class::Mask, true)) } else { inst }
}

#[test]
fn every_form_decodes_as_what_was_asked_for() {
    let (mut rng, mut faults, mut n_checked) = (Rng::with_seed(1), Vec::new(), 0);
    for &op in REAL_OPS {
        let before = n_checked;
        for (size, has_avx, is_evex) in settings(op) {
            for operands in forms(op, has_avx, is_evex) {
                let insts = std::iter::repeat_with(|| random_inst(&mut rng, op, size, is_evex, &operands));
                // A gather into its own index is undefined.
                let mut valid = insts
                    .filter(|inst| !starts(op, "Gather") || inst[Slot::Dst] != inst[Slot::Index])
                    .take(200);
                faults.extend(valid.find_map(|inst| check(&inst, &operands, has_avx).err()));
                n_checked += 1;
            }
        }
        assert!(n_checked > before, "{op:?} has no form");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn padding_does_nothing() {
    for len in 0..40 {
        let mut bytes = Vec::new();
        pad(len, &mut bytes);
        assert_eq!(bytes.len(), len);
        assert!(
            Decoder::new(64, &bytes, DecoderOptions::NONE)
                .iter()
                .all(|inst| inst.mnemonic() == iced_x86::Mnemonic::Nop)
        );
    }
}
