//! Values on their way through a call: cut into leaves, each of which the ABI places as a whole.

use rhomb_ir::{Passing, Scalar, Type};
use smallvec::SmallVec;

use super::Selector;
use super::float::X87;
use super::lanes::register_lane;
use super::value::{Shape, Val, bits_of, with_bits};
use crate::x64::abi::{Passed, Spot, Taken};
use crate::x64::inst::Inst;
use crate::x64::machine::{Fixed, Variable};
use crate::x64::op::Op;
use crate::x64::reg::Reg;

/// The most bytes that one argument may take on the stack, and that all of a call's may.
const MAX_STACK_BYTES: u64 = 1 << 27;

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub ty: Type,
    /// For a block of memory, its address.
    pub value: Val,
    pub passed: Passed,
    pub spot: Spot,
}

pub(super) type Leaves = SmallVec<[Leaf; 6]>;
pub(super) type FixedList = SmallVec<[Fixed; 8]>;

impl Selector<'_> {
    /// How a value of type `ty` is passed, if it is a leaf.
    fn passed(&mut self, ty: Type) -> Option<Passed> {
        let whole = u32::from(self.features.register_bytes);
        match (self.shape(ty), ty) {
            (Shape::Int(_), _) => Some(Passed::Integer(1)),
            (Shape::Float(kind), _) => Some(Passed::Vector((kind.bits() / 8).max(8))),
            (Shape::Packed(packed), _) => Some(Passed::Vector(packed.size.into())),
            (_, X87) => Some(Passed::X87),
            (_, Type::Scalar(Scalar::Int(..=128))) => Some(Passed::Integer(2)),
            // Plain AVX and plain AVX-512F compute in halves, but pass whole registers.
            (_, Type::Vector(_, len)) if whole > self.vector_bytes() && register_lane(ty).is_some() => {
                if len > 8 * whole / bits_of(ty) {
                    self.unsupported_type("on this CPU, an argument or result", ty);
                }
                Some(Passed::Vector(whole))
            }
            _ => None,
        }
    }

    /// A mask is passed as integers.
    fn mask_carrier(&self, ty: Type) -> Option<Type> {
        let Shape::Mask(len) = self.shape(ty) else { return None };
        Some(with_bits(ty, 8 * u32::from(self.mask_lane(len, Val::Undefined))))
    }

    /// Appends the leaves of a value. They have no spots yet.
    pub(super) fn cut(&mut self, ty: Type, value: Val, passing: Passing, leaves: &mut Leaves) {
        let mut push = |ty, value, passed| leaves.push(Leaf { ty, value, passed, spot: Spot::X87 });
        match passing {
            Passing::Other(keyword) => _ = self.unsupported(format!("a call or parameter with `{keyword}`")),
            Passing::ByValue { ty: whole, align } => {
                let (size, natural) = self.extent(whole);
                let (size, align) =
                    (size.min(MAX_STACK_BYTES) as u32, align.unwrap_or(natural as u32).min(1 << 20));
                push(ty, value, Passed::Memory { size, align });
            }
            Passing::SignExtended | Passing::ZeroExtended
                if value != Val::Undefined && matches!(self.shape(ty), Shape::Int(..32)) =>
            {
                push(
                    Type::I32,
                    self.resize(ty, Type::I32, passing == Passing::SignExtended, value),
                    Passed::Integer(1),
                );
            }
            _ if let Some(carrier) = self.mask_carrier(ty) => {
                let lanes = self.resize(ty, carrier, true, value);
                self.cut(carrier, lanes, passing, leaves);
            }
            _ if let Some(passed) = self.passed(ty) => push(ty, value, passed),
            _ => {
                for (index, (_, ty)) in self.member_types(ty).into_iter().enumerate() {
                    self.cut(ty, self.member(value, index), Passing::Plain, leaves);
                }
            }
        }
    }

    /// The reverse of that, for the values of the leaves.
    pub(super) fn rejoin(&mut self, ty: Type, leaves: &mut dyn Iterator<Item = Val>) -> Val {
        if let Some(carrier) = self.mask_carrier(ty) {
            let lanes = self.rejoin(carrier, leaves);
            return self.resize(carrier, ty, false, lanes);
        }
        match self.passed(ty) {
            Some(_) => leaves.next().unwrap_or(Val::Undefined),
            None => self.build(ty, |this, _, _, ty| this.rejoin(ty, leaves)),
        }
    }

    /// Gives each argument its spot.
    pub(super) fn place_arguments(&mut self, leaves: &mut Leaves, variadic: bool) -> Taken {
        let mut taken = Taken::default();
        for leaf in leaves {
            leaf.spot = taken.argument(leaf.passed, variadic);
            if u64::from(taken.stack_bytes) >= MAX_STACK_BYTES {
                self.unsupported("a call with 128 MiB of arguments");
                taken.stack_bytes = 0;
            }
        }
        taken
    }

    /// The leaves of a result, with their spots. `None` if it is returned through memory.
    pub(super) fn result_leaves(&mut self, ty: Type, value: Val, passing: Passing) -> Option<Leaves> {
        let (mut leaves, mut taken) = (Leaves::new(), Taken::default());
        if ty != Type::Void {
            self.cut(ty, value, passing, &mut leaves);
        }
        for leaf in &mut leaves {
            leaf.spot = taken.result(leaf.passed)?;
        }
        Some(leaves)
    }

    fn is_joined(&self, leaf: &Leaf) -> bool {
        matches!(leaf.passed, Passed::Vector(32..)) && self.shape(leaf.ty) == Shape::Split
    }

    /// The operands that put the leaves in their registers.
    pub(super) fn send(&mut self, leaves: &[Leaf]) -> FixedList {
        let mut fixed = FixedList::new();
        for leaf in leaves.iter().filter(|leaf| leaf.value != Val::Undefined) {
            let Spot::Regs(regs) = leaf.spot else { continue };
            if leaf.passed == Passed::Integer(2) {
                fixed.extend([0, 1].map(|k| Fixed::input(self.int_reg(self.member(leaf.value, k)), regs[k])));
            } else if self.is_joined(leaf) {
                let halves: Vec<Reg> = self
                    .parts(leaf.ty, leaf.value)
                    .into_iter()
                    .map(|(ty, half)| self.reg(ty, half))
                    .collect();
                let size = self.features.register_bytes;
                let op = if size == 32 { Op::Insertf128 } else { Op::Insertf64x4 };
                fixed.push(Fixed::input(
                    self.vector_op_with(op, size, halves[0], halves[halves.len() - 1], 1),
                    regs[0],
                ));
            } else {
                fixed.push(Fixed::input(self.reg(leaf.ty, leaf.value), regs[0]));
            }
        }
        fixed
    }

    /// Gives the leaves that arrive in registers new variables, and returns the operands that define those.
    pub(super) fn expect(&mut self, leaves: &mut [Leaf]) -> FixedList {
        let mut fixed = FixedList::new();
        for leaf in leaves {
            let Spot::Regs(regs) = leaf.spot else { continue };
            leaf.value = if self.is_joined(leaf) {
                self.variable(Variable::vector(self.features.register_bytes)).into()
            } else {
                self.fresh(leaf.ty, Val::Undefined)
            };
            for (k, reg) in regs.into_iter().enumerate().filter(|(_, reg)| reg.is_some()) {
                fixed.push(Fixed::output(self.int_reg(self.member(leaf.value, k)), reg));
            }
        }
        fixed
    }

    /// The value of a leaf that has arrived in a register, or on the x87 stack.
    pub(super) fn arrived(&mut self, leaf: &Leaf) -> Val {
        match (leaf.spot, leaf.value) {
            (Spot::X87, _) => self.pop_x87(X87),
            (_, Val::Reg(whole)) if self.is_joined(leaf) => {
                let size = self.features.register_bytes;
                let op = if size == 32 { Op::Extractf128 } else { Op::Extractf64x4 };
                let high = self.define(Variable::vector(size / 2), Inst::new(op, size).a(whole).imm(1));
                self.group(&[whole.into(), high.into()])
            }
            (_, value) => value,
        }
    }
}
