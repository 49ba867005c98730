//! Integers wider than 64 bits, as limbs from the lowest up.

use rhomb_ir::{BinaryOp, IntPredicate, Type};

use super::Selector;
use super::value::{Val, Vals, bits_of};
use crate::x64::inst::{Inst, Marks};
use crate::x64::op::{Cond, Op};

/// A product takes a multiplication for each pair of limbs.
const MAX_PRODUCT_BITS: u32 = 4096;

impl Selector<'_> {
    /// The limbs of an integer of any width. With `signed`, the last is extended to 64 bits in that way.
    pub(super) fn limbs(&mut self, bits: u32, value: Val, signed: Option<bool>) -> Vals {
        let mut limbs: Vals = (0..bits.div_ceil(64) as usize)
            .map(|k| if bits > 64 { self.member(value, k) } else { value })
            .collect();
        if let (Some(signed), Some(last)) = (signed, limbs.last_mut()) {
            *last = self.extend((bits - 1) % 64 + 1, 8, signed, *last);
        }
        limbs
    }

    /// The integer that has the low `bits` of these limbs.
    pub(super) fn join_limbs(&mut self, bits: u32, limbs: &[Val]) -> Val {
        if bits <= 64 {
            return self.resize(Type::I64, Type::int(bits), false, limbs[0]);
        }
        self.build(Type::int(bits), |this, k, _, ty| this.join_limbs(bits_of(ty), &limbs[k..]))
    }

    /// The limb that lies above an extended integer.
    pub(super) fn limb_above(&mut self, limbs: &[Val], signed: bool) -> Val {
        if signed {
            self.shift_by(BinaryOp::AShr, Type::I64, limbs[limbs.len() - 1], 63)
        } else {
            Val::Imm(0)
        }
    }

    pub(super) fn wide_binary(&mut self, op: BinaryOp, bits: u32, a: Val, b: Val) -> Val {
        use BinaryOp::*;
        let limbs = match op {
            Add | Sub => {
                let [a, b] = [a, b].map(|operand| self.limbs(bits, operand, None));
                self.carry_chain(op, &a, &b, Marks::empty())
            }
            Mul if bits <= MAX_PRODUCT_BITS => {
                let [a, b] = [a, b].map(|operand| self.limbs(bits, operand, None));
                self.wide_product(&a, &b)
            }
            Shl | LShr | AShr => self.wide_shift(op, bits, a, self.member(b, 0)),
            UDiv | SDiv | URem | SRem if bits <= 128 => {
                let (ty, whole) = (Type::int(bits), Type::int(128));
                let name = match op {
                    UDiv => "__udivti3",
                    SDiv => "__divti3",
                    URem => "__umodti3",
                    _ => "__modti3",
                };
                let args =
                    [a, b].map(|operand| (whole, self.resize(ty, whole, matches!(op, SDiv | SRem), operand)));
                let result = self.call_runtime(name, whole, &args);
                self.limbs(128, result, None)
            }
            _ => return self.unsupported_type(&format!("`{}`", op.keyword()), Type::int(bits)),
        };
        self.join_limbs(bits, &limbs)
    }

    /// Adds or subtracts limb by limb. `last` marks the last instruction.
    fn carry_chain(&mut self, op: BinaryOp, a: &[Val], b: &[Val], last: Marks) -> Vals {
        let n_idle = b[..b.len() - 1].iter().take_while(|&&limb| limb == Val::Imm(0)).count();
        if n_idle + 1 == b.len() && last.is_empty() {
            return a[..n_idle]
                .iter()
                .copied()
                .chain([self.binary(op, Type::I64, a[n_idle], b[n_idle])])
                .collect();
        }
        let (first, next) = if op == BinaryOp::Add { (Op::Add, Op::Adc) } else { (Op::Sub, Op::Sbb) };
        // All operands come first, as making a constant may change the flags.
        let chain: Vec<Inst> = (n_idle..a.len())
            .map(|k| {
                let inst = Inst::new(if k == n_idle { first } else { next }, 8).tied(self.int_reg(a[k]));
                self.with_operand(inst, b[k]).marked(if k + 1 < a.len() { Marks::SETS_FLAGS } else { last })
            })
            .collect();
        a[..n_idle].iter().copied().chain(chain.into_iter().map(|inst| self.general(inst).into())).collect()
    }

    fn wide_product(&mut self, a: &[Val], b: &[Val]) -> Vals {
        let mut total: Option<Vals> = None;
        for (i, &x) in a.iter().enumerate() {
            for (j, &y) in b[..a.len() - i].iter().enumerate() {
                let mut term = Vals::from_elem(Val::Imm(0), a.len());
                match &mut term[i + j..] {
                    [top] => *top = self.multiply(Type::I64, x, y),
                    rest => rest[..2].copy_from_slice(&self.full_product(false, x, y)),
                }
                total = Some(match total {
                    Some(total) => self.carry_chain(BinaryOp::Add, &total, &term, Marks::empty()),
                    None => term,
                });
            }
        }
        total.unwrap_or_default()
    }

    /// Moves whole limbs by each high bit of the count in turn, and then bits between neighbours.
    fn wide_shift(&mut self, op: BinaryOp, bits: u32, a: Val, count: Val) -> Vals {
        let (is_left, signed) = (op == BinaryOp::Shl, op == BinaryOp::AShr);
        let mut limbs = self.limbs(bits, a, (!is_left).then_some(signed));
        let fill = self.limb_above(&limbs, signed);
        // From here on, limbs move towards the start of the list.
        if is_left {
            limbs.reverse();
        }
        let at = |limbs: &[Val], k: usize| limbs.get(k).copied().unwrap_or(fill);
        for step in (0..limbs.len().next_power_of_two().ilog2()).map(|power| 1 << power) {
            let bit = self.and(Type::I32, count, Val::Imm(64 * step as i64));
            let is_set = self.compare_ints(IntPredicate::Ne, Type::I32, bit, Val::Imm(0));
            limbs = (0..limbs.len())
                .map(|k| self.choose(Type::I64, is_set, at(&limbs, k + step), limbs[k]))
                .collect();
        }
        let (along, against) =
            if is_left { (BinaryOp::Shl, BinaryOp::LShr) } else { (BinaryOp::LShr, BinaryOp::Shl) };
        let count = self.and(Type::I64, count, Val::Imm(63));
        let shifted = (0..limbs.len()).map(|k| {
            if at(&limbs, k + 1) == fill
                && (signed || fill == Val::Imm(0))
                && (k + 1 == limbs.len() || !signed)
            {
                return self.binary(op, Type::I64, limbs[k], count);
            }
            let own = self.binary(along, Type::I64, limbs[k], count);
            let borrowed = self.shift_by_complement(against, Type::I64, at(&limbs, k + 1), count);
            self.or(Type::I64, own, borrowed)
        });
        let mut shifted: Vals = shifted.collect();
        if is_left {
            shifted.reverse();
        }
        shifted
    }

    /// Shifts by the width less `count`, which is below the width. A count of 0 gives 0.
    pub(super) fn shift_by_complement(&mut self, op: BinaryOp, ty: Type, a: Val, count: Val) -> Val {
        match count {
            Val::Imm(0) => count,
            Val::Imm(count) => self.shift_by(op, ty, a, bits_of(ty).wrapping_sub(count as u32)),
            _ => {
                let (once, top) = (self.shift_by(op, ty, a, 1), self.number(ty, (bits_of(ty) - 1).into()));
                let rest = self.subtract(ty, top, count);
                self.binary(op, ty, once, rest)
            }
        }
    }

    pub(super) fn compare_wide(&mut self, predicate: IntPredicate, bits: u32, a: Val, b: Val) -> Val {
        use IntPredicate::*;
        let signed = matches!(predicate, Sgt | Sge | Slt | Sle);
        let [a, b] = [a, b].map(|operand| self.limbs(bits, operand, Some(signed)));
        if let Eq | Ne = predicate {
            let differences = a.iter().zip(b).fold(Val::Imm(0), |all, (&a, b)| {
                let difference = self.xor(Type::I64, a, b);
                self.or(Type::I64, all, difference)
            });
            return self.compare_ints(predicate, Type::I64, differences, Val::Imm(0));
        }
        let (low, high) = if matches!(predicate, Ult | Slt | Uge | Sge) { (a, b) } else { (b, a) };
        self.carry_chain(BinaryOp::Sub, &low, &high, Marks::SETS_FLAGS);
        let less = if signed { Cond::LESS } else { Cond::BELOW };
        self.set_if(if matches!(predicate, Ult | Slt | Ugt | Sgt) { less } else { !less }).into()
    }
}
