//! `getelementptr`, and the choice of address modes.
//!
//! An address is a base plus a sum of values times numbers. Within a tight loop that sum is opened up and
//! regrouped by the loop in which each term varies, outermost first. All but the last group is then
//! invariant and gets hoisted, and addresses that differ by a constant share their registers.

use rhomb_ir::{BinaryOp, CastOp, Flags, InstId, Members, Op as Ir, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::survey::Uses;
use super::value::{Val, bits_of, with_bits};
use crate::x64::inst::{Anchor, Mem};

/// Displacements stay below this, which leaves room for offsets within frames and values.
const MAX_DISPLACEMENT: u64 = 1 << 28;
/// How many operations of an index may be opened up.
const MAX_OPENED: u32 = 24;

/// `constant + Σ factor * value`, modulo 2^64. Narrow values count as sign-extended.
#[derive(Default)]
struct Sum {
    constant: i64,
    terms: SmallVec<[(Value, i64); 2]>,
    n_opened: u32,
}

impl Selector<'_> {
    pub(super) fn element_address(&mut self, id: InstId, source: Type) -> Val {
        let inst = &self.func[id];
        let mut sum = Sum::default();
        let mut ty = source;
        for (position, &index) in inst.args[1..].iter().enumerate() {
            let stride = match ty {
                _ if position == 0 => self.extent(source).0,
                Type::Vector(element, _) => {
                    ty = Type::Scalar(element);
                    self.extent(ty).0
                }
                _ => {
                    let field = if let Value::Const(id) = index { self.constant(id) } else { Val::Undefined };
                    match (self.layout(ty).map(|layout| &layout.members), field) {
                        (Some(&Members::Elements { ty: element, stride, .. }), _) => {
                            ty = element;
                            stride
                        }
                        (Some(fields), Val::Imm(field))
                            if let Some((offset, member)) = fields.get(field as u64) =>
                        {
                            (sum.constant, ty) = (sum.constant.wrapping_add_unsigned(offset), member);
                            continue;
                        }
                        _ => return self.unsupported_type("this index into a value", ty),
                    }
                }
            };
            self.add_term(&mut sum, index, stride as i64);
        }
        if let Type::Vector(..) = inst.ty {
            return self.lane_addresses(inst.ty, inst.args[0], &sum);
        }
        let address = self.sum_address(inst.args[0], sum);
        let uses = self.survey.of(id).uses;
        match address {
            Val::Address(mem)
                if mem.index.is_some() && uses.intersects(Uses::OTHER | Uses::IN_OTHER_BLOCK) =>
            {
                self.int_reg(address).into()
            }
            Val::Address(mem) if mem.base.is_some() && uses.contains(Uses::OTHER) => {
                self.int_reg(address).into()
            }
            _ => address,
        }
    }

    fn add_term(&self, sum: &mut Sum, value: Value, factor: i64) {
        if let Some(number) = self.func.as_int(value) {
            sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(number as i64));
        } else if !(self.input.optimize && self.open_term(sum, value, factor)) {
            match sum.terms.iter_mut().find(|(known, _)| *known == value) {
                Some((_, known)) => *known = known.wrapping_add(factor),
                None => sum.terms.push((value, factor)),
            }
        }
    }

    /// Adds the operands of `value` in its place, if that is exact and saves work.
    fn open_term(&self, sum: &mut Sum, value: Value, factor: i64) -> bool {
        let Some(id) = value.inst().filter(|_| sum.n_opened < MAX_OPENED) else { return false };
        let (inst, facts) = (&self.func[id], self.survey.of(id));
        let is_tight = self.survey.is_in_tight_loop(self.block);
        let varies = |value| self.survey.level(value, self.block) == self.survey.flow.depth(self.block);
        if inst.op == Ir::Cast(CastOp::SExt) && inst.ty == Type::I64 && is_tight && facts.n_uses == 1 {
            self.add_term(sum, inst.args[0], factor);
            return true;
        }
        let Ir::Binary(op) = inst.op else { return false };
        let is_exact = inst.ty == Type::I64
            || (inst.ty == Type::I32 && is_tight && inst.flags.intersects(Flags::NSW | Flags::DISJOINT));
        // An operand that is needed in place of a value from far away would have to live until here.
        let is_near = facts.block == self.block || (is_tight && varies(value));
        if !is_exact || !is_near {
            return false;
        }
        let (a, b) = (inst.args[0], inst.args[1]);
        let (left, right) = (self.func.as_int(a).map(|a| a as i64), self.func.as_int(b).map(|b| b as i64));
        let scaled = match (op, left, right) {
            (BinaryOp::Mul, _, Some(number)) => Some((a, number)),
            (BinaryOp::Mul, Some(number), _) => Some((b, number)),
            (BinaryOp::Shl, _, Some(count @ 0..64)) => Some((a, 1 << count)),
            _ => None,
        };
        let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub) || inst.flags.contains(Flags::DISJOINT);
        sum.n_opened += 1;
        match scaled.map(|(value, number)| (value, factor.wrapping_mul(number))) {
            Some((value, factor))
                if facts.n_uses == 1 || matches!(factor, 2 | 4 | 8) || (is_tight && varies(value)) =>
            {
                self.add_term(sum, value, factor);
            }
            None if is_sum && (right.is_some() || (is_tight && varies(a) != varies(b))) => {
                self.add_term(sum, a, factor);
                self.add_term(sum, b, if op == BinaryOp::Sub { factor.wrapping_neg() } else { factor });
            }
            _ => return false,
        }
        true
    }

    fn sum_address(&mut self, base: Value, mut sum: Sum) -> Val {
        let mut address = self.value(base);
        if sum.terms.is_empty() {
            return self.offset_address(address, sum.constant);
        }
        let level = |value| self.survey.level(value, self.block);
        sum.terms.retain(|(_, factor)| *factor != 0);
        sum.terms.sort_by_key(|&(value, _)| (level(value), value));
        // Terms that vary less than the base are summed apart from it, so that their sum can be hoisted.
        let n_steady = sum.terms.iter().take_while(|&&(value, _)| level(value) < level(base)).count();
        let n_apart = if n_steady > 1 { n_steady } else { 0 };
        let mut steady = Val::Imm(0);
        for (position, &(value, factor)) in sum.terms.iter().enumerate() {
            let index = self.value(value);
            let index = self.resize(self.func.type_of(value), Type::I64, true, index);
            if position < n_apart {
                steady = self.index_address(steady, index, factor);
            } else {
                address = self.index_address(address, index, factor);
            }
        }
        let address = self.index_address(address, steady, 1);
        self.offset_address(address, sum.constant)
    }

    /// `base + index * factor`.
    fn index_address(&mut self, base: Val, index: Val, factor: i64) -> Val {
        if let Val::Imm(number) = index {
            return self.offset_address(base, number.wrapping_mul(factor));
        }
        let scale = 1 << factor.trailing_zeros().min(3);
        let is_cheap = matches!(factor / scale, 1 | 3 | 5 | 9) && base != Val::Imm(0);
        let scale = if is_cheap { scale } else { 1 };
        let index = self.multiply(Type::I64, index, Val::Imm(factor / scale));
        if base == Val::Imm(0) {
            return index;
        }
        let index = self.int_reg(index);
        let mut mem = self.mem(base);
        if mem.index.is_some() || !(mem.rest.anchor == Anchor::None || mem.rest.anchor.is_in_frame()) {
            let displacement = mem.rest.displacement;
            mem = Mem::at(self.int_reg(Val::Address(mem.plus(-displacement)))).plus(displacement);
        }
        Val::Address(mem.indexed(index, scale as u8))
    }

    pub(super) fn offset_address(&mut self, base: Val, bytes: i64) -> Val {
        match base {
            _ if bytes == 0 => base,
            Val::Imm(number) => Val::Imm(number.wrapping_add(bytes)),
            _ => match self.mem(base) {
                mem if bytes.saturating_add(mem.rest.displacement.into()).unsigned_abs()
                    < MAX_DISPLACEMENT =>
                {
                    Val::Address(mem.plus(bytes as i32))
                }
                _ => self.add(Type::I64, base, Val::Imm(bytes)),
            },
        }
    }

    /// The memory operand for a pointer.
    #[inline]
    pub(super) fn mem(&mut self, pointer: Val) -> Mem {
        match pointer {
            Val::Address(mem) => mem,
            _ => Mem::at(self.int_reg(pointer)),
        }
    }

    pub(super) fn mem_of(&mut self, pointer: Value) -> Mem {
        if self.func.type_of(pointer) != Type::PTR {
            self.unsupported_type("an access through a pointer", self.func.type_of(pointer));
        }
        let pointer = self.value(pointer);
        self.mem(pointer)
    }

    /// A vector of addresses. Scalar operands count for every lane.
    fn lane_addresses(&mut self, ty: Type, base: Value, sum: &Sum) -> Val {
        let wide = with_bits(ty, 64);
        let mut total = Val::Imm(sum.constant);
        for &(value, factor) in [(base, 1)].iter().chain(&sum.terms) {
            let (own, operand) = (self.func.type_of(value), self.value(value));
            let mut term = self.resize(with_bits(own, bits_of(own)), with_bits(own, 64), true, operand);
            term = self.multiply(with_bits(own, 64), term, Val::Imm(factor));
            if let Type::Scalar(_) = own {
                term = self.splat(wide, term);
            }
            total = self.add(wide, term, total);
        }
        total
    }
}
