//! Conversions between vectors.

use rhomb_ir::{BinaryOp, CastOp, IntPredicate, Type};
use rhomb_target::VectorLevel;

use super::Selector;
use super::float::float_kind;
use super::lanes::{dimensions, register_lane};
use super::shuffle::{Pick, leading_bytes};
use super::value::{Packed, Val, bits_of, with_bits};
use crate::x64::inst::Inst;
use crate::x64::machine::Variable;
use crate::x64::op::Op;
use crate::x64::reg::Reg;

/// The position of a pair of lane sizes in the order `bw`, `bd`, `bq`, `wd`, `wq`, `dq`.
fn pair(narrow: u8, wide: u8) -> usize {
    [(1, 2), (1, 4), (1, 8), (2, 4), (2, 8)].iter().position(|&sizes| sizes == (narrow, wide)).unwrap_or(5)
}

impl Selector<'_> {
    /// Converts to lanes that are at least as wide. `convert` gets each part's lanes at the start of a register.
    fn widen(
        &mut self,
        from: Type,
        to: Type,
        a: Val,
        mut convert: impl FnMut(&mut Self, Packed, Reg) -> Reg,
    ) -> Val {
        let (bytes, lane) = (self.bytes_of(from, a), bits_of(from) as usize / 8);
        self.build_parts(to, |this, _, first, ty| {
            let packed = this.packed(ty);
            let low = this.permute(&bytes[first * lane..][..packed.len as usize * lane]);
            convert(this, packed, low).into()
        })
    }

    /// Converts to narrower lanes. `convert` puts those of each part at the start of a register.
    fn narrow(&mut self, from: Type, to: Type, a: Val, convert: impl Fn(u8, Reg) -> Inst) -> Val {
        let mut bytes = Vec::new();
        for (ty, part) in self.parts(from, a) {
            let packed = self.packed(ty);
            let (inst, len) =
                (convert(packed.size, self.packed_reg(packed, part)), packed.len * bits_of(to) / 8);
            let result = self.define(Variable::vector(len.next_power_of_two().max(16) as u8), inst);
            bytes.extend(leading_bytes(result, len as usize));
        }
        self.assemble(to, &bytes)
    }

    pub(super) fn resize_lanes(&mut self, from: Type, to: Type, signed: bool, a: Val) -> Val {
        use Op::*;
        let len = dimensions(from).1;
        match (register_lane(from), register_lane(to)) {
            _ if a == Val::Undefined && bits_of(to) < bits_of(from) => a,
            (_, Some(lane)) if bits_of(from) == 1 => {
                let signs = if a == Val::Undefined { Val::Imm(0) } else { self.mask_lanes(len, a, lane) };
                if signed { signs } else { self.and(to, signs, Val::Imm(1)) }
            }
            (Some(_), _) if bits_of(to) == 1 => {
                let low = self.and(from, a, Val::Imm(1));
                self.compare_int_lanes(IntPredicate::Eq, from, low, Val::Imm(1))
            }
            (Some(old), Some(new)) if old < new && self.has(VectorLevel::Sse4) => {
                self.widen(from, to, a, |this, packed, low| {
                    let ops = if signed {
                        [Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq]
                    } else {
                        [Pmovzxbw, Pmovzxbd, Pmovzxbq, Pmovzxwd, Pmovzxwq, Pmovzxdq]
                    };
                    let zero_from = if new == 8 && !signed { 8 * old } else { 64 };
                    this.define(
                        Variable { zero_from, ..Variable::vector(packed.size) },
                        Inst::new(ops[pair(old, new)], packed.size).b(low),
                    )
                })
            }
            (Some(old), Some(new)) if old < new => {
                let above = match signed {
                    true => {
                        let is_negative = self.compare_int_lanes(IntPredicate::Slt, from, a, Val::Imm(0));
                        self.mask_lanes(len, is_negative, old)
                    }
                    false => Val::Imm(0),
                };
                let doubled = self.interleave_lanes(from, a, above);
                self.resize(with_bits(from, 16 * u32::from(old)), to, signed, doubled)
            }
            (Some(old), Some(new)) if self.has(VectorLevel::Avx512) => {
                let op = [Pmovwb, Pmovdb, Pmovqb, Pmovdw, Pmovqw, Pmovqd][pair(new, old)];
                self.narrow(from, to, a, |size, part| Inst::new(op, size).a(part))
            }
            (Some(old), Some(_)) => {
                // The packing instructions saturate, so the high half of each lane must add nothing.
                let harmless = match old {
                    2 => self.and(from, a, Val::Imm(0xff)),
                    4 => {
                        let high = self.shift_by(BinaryOp::Shl, from, a, 16);
                        self.shift_by(BinaryOp::AShr, from, high, 16)
                    }
                    _ => a,
                };
                let halved = self.halve_lanes(from, harmless, Packuswb);
                self.resize(with_bits(from, 4 * u32::from(old)), to, signed, halved)
            }
            _ => self.by_lanes(from, to, [a], |this, ty, [a]| this.resize(ty, dimensions(to).0, signed, a)),
        }
    }

    /// Resizes lanes that are -1 or 0.
    pub(super) fn resize_signs(&mut self, from: Type, to: Type, a: Val) -> Val {
        let bits = bits_of(from);
        let (next, a) = match bits.cmp(&bits_of(to)) {
            std::cmp::Ordering::Greater => (bits / 2, self.halve_lanes(from, a, Op::Packsswb)),
            std::cmp::Ordering::Less if !self.has(VectorLevel::Sse4) => {
                (2 * bits, self.interleave_lanes(from, a, a))
            }
            _ => return self.resize(from, to, true, a),
        };
        self.resize_signs(with_bits(from, next), to, a)
    }

    /// Lanes of twice the width, with `low` and `high` for their halves.
    fn interleave_lanes(&mut self, ty: Type, low: Val, high: Val) -> Val {
        let (lane, [low, high]) = (bits_of(ty) as usize / 8, [low, high].map(|half| self.bytes_of(ty, half)));
        let bytes: Vec<Pick> =
            low.chunks(lane).zip(high.chunks(lane)).flat_map(|(low, high)| [low, high].concat()).collect();
        self.assemble(with_bits(ty, 2 * bits_of(ty)), &bytes)
    }

    /// Packs pairs of parts into lanes of half the width. `for_words` does that for lanes of two bytes.
    fn halve_lanes(&mut self, ty: Type, a: Val, for_words: Op) -> Val {
        let mut bytes = Vec::new();
        for parts in self.parts(ty, a).chunks(2) {
            let (size, regs) = (
                self.packed(parts[0].0).size,
                parts.iter().map(|&(ty, part)| self.reg(ty, part)).collect::<Vec<_>>(),
            );
            let (first, second) = (regs[0], regs[regs.len() - 1]);
            let both = match bits_of(ty) {
                16 => self.vector_op(for_words, size, first, second),
                32 => self.vector_op(Op::Packssdw, size, first, second),
                _ => self.vector_op_with(Op::Shufps, size, first, second, 0b1000_1000),
            };
            // Each 16 bytes of the result hold 8 from either operand.
            for (k, &(ty, _)) in parts.iter().enumerate() {
                bytes.extend(
                    (0..self.packed(ty).bytes() as usize / 2)
                        .map(|at| Some((both, at / 8 * 16 + 8 * k + at % 8))),
                );
            }
        }
        self.assemble(with_bits(ty, bits_of(ty) / 2), &bytes)
    }

    pub(super) fn convert_lanes(&mut self, cast: CastOp, from: Type, to: Type, a: Val) -> Val {
        use CastOp::*;
        use Op::*;
        let (old, new) = (bits_of(from), bits_of(to));
        let is_plain = |ty| float_kind(ty).is_none() || matches!(bits_of(ty), 32 | 64);
        let op = match (cast, old, new) {
            _ if !is_plain(from) || !is_plain(to) => None,
            (SiToFp | UiToFp, ..32, _) => {
                let ints = self.resize(from, with_bits(from, 32), cast == SiToFp, a);
                return self.convert_lanes(SiToFp, with_bits(from, 32), to, ints);
            }
            (FpToSi | FpToUi, _, ..32) => {
                let ints = self.convert_lanes(FpToSi, from, with_bits(to, 32), a);
                return self.resize(with_bits(to, 32), to, false, ints);
            }
            (FpExt, ..) => Some(Cvtps2pd),
            (FpTrunc, ..) => Some(Cvtpd2ps),
            (SiToFp, 32, _) => Some(if new == 32 { Cvtdq2ps } else { Cvtdq2pd }),
            (FpToSi, _, 32) => Some(if old == 32 { Cvttps2dq } else { Cvttpd2dq }),
            _ if !self.has(VectorLevel::Avx512) => None,
            (UiToFp, 32, _) => Some(if new == 32 { Cvtudq2ps } else { Cvtudq2pd }),
            (FpToUi, _, 32) => Some(if old == 32 { Cvttps2udq } else { Cvttpd2udq }),
            (SiToFp, 64, 64) => Some(Cvtqq2pd),
            (UiToFp, 64, 64) => Some(Cvtuqq2pd),
            (FpToSi, 64, 64) => Some(Cvttpd2qq),
            (FpToUi, 64, 64) => Some(Cvttpd2uqq),
            _ => None,
        };
        match op {
            Some(op) if new < old => self.narrow(from, to, a, |size, part| Inst::new(op, size).b(part)),
            Some(op) => {
                self.widen(from, to, a, |this, packed, low| this.vector(Inst::new(op, packed.size).b(low)))
            }
            None => self.by_lanes(from, to, [a], |this, ty, [a]| this.cast(cast, ty, dimensions(to).0, a)),
        }
    }
}
