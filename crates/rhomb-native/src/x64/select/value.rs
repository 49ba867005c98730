//! Values during selection, and how each type lies in registers.

use std::sync::Arc;

use rhomb_ir::{FloatKind, Layout, Scalar, Type};
use rhomb_target::VectorLevel;
use smallvec::SmallVec;

use super::Selector;
use crate::x64::inst::{Anchor, Inst, Marks, Mem};
use crate::x64::machine::Variable;
use crate::x64::op::Op;
use crate::x64::reg::Reg;

/// A value may have this many members.
const MAX_MEMBERS: usize = 1 << 16;

/// A value whose type is known to the user. All but `Reg` put off work, so that the user can absorb it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Val {
    Undefined,
    Reg(Reg),
    /// An integer, sign-extended from its width; the bits of a float; a vector with that in every lane.
    /// `Imm(0)` is the zero of any type.
    Imm(i64),
    /// An integer or pointer that is the address itself.
    Address(Mem),
    /// The address of an `alloca` whose value is kept in this variable instead.
    Local(Reg),
    /// A vector that lies at this offset in the pool.
    Pooled(u32),
    /// An `i1` that is a comparison, by its position among the tests.
    Test(u32),
    /// The members of a split value, which start at this position among the groups.
    Group(u32),
    /// A vector of `i1`, in chunks that suit vectors with lanes of this many bytes.
    Mask {
        chunks: u32,
        lane: u8,
    },
}

impl From<Reg> for Val {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

pub(super) type Vals = SmallVec<[Val; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// In a general register, with this many bits. Pointers too.
    Int(u32),
    /// In the low lane of a vector register.
    Float(FloatKind),
    Packed(Packed),
    /// This many lanes of `i1`.
    Mask(u32),
    /// A list of members: fields, elements, limbs of 64 bits, or vectors of a register each.
    Split,
}

/// A vector in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packed {
    pub element: Scalar,
    /// The bytes of a lane and of the register.
    pub lane: u8,
    pub size: u8,
    pub len: u32,
}

impl Packed {
    pub fn ty(self) -> Type {
        Type::Vector(self.element, self.len)
    }

    pub fn bytes(self) -> u32 {
        self.len * u32::from(self.lane)
    }

    /// The entry for this lane size in a list for 1, 2, 4 and 8 bytes.
    pub fn pick<T: Copy>(self, choices: [T; 4]) -> T {
        choices[self.lane.trailing_zeros() as usize]
    }
}

/// The bytes of a lane that vector registers can hold.
pub(super) fn lane_bytes(element: Scalar) -> Option<u8> {
    matches!(element.bits(), 8 | 16 | 32 | 64).then(|| (element.bits() / 8) as u8)
}

/// The scalar or vector of the shape of `ty` with another element.
pub(super) fn with_element(ty: Type, element: Scalar) -> Type {
    match ty {
        Type::Vector(_, len) => Type::Vector(element, len),
        _ => Type::Scalar(element),
    }
}

pub(super) fn with_bits(ty: Type, bits: u32) -> Type {
    with_element(ty, Scalar::Int(bits))
}

/// The width of a scalar, or of a vector's lanes.
pub(super) fn bits_of(ty: Type) -> u32 {
    ty.element().map_or(0, Scalar::bits)
}

/// The constant with the low `bits` of `value`.
pub(super) fn imm(bits: u32, value: i64) -> Val {
    let unused = 64u32.saturating_sub(bits);
    Val::Imm(value << unused >> unused)
}

pub(super) fn unsigned(bits: u32, value: i64) -> u64 {
    value as u64 & u64::MAX >> 64u32.saturating_sub(bits)
}

/// The size of the instructions that compute with integers of this width.
pub(super) fn operand_size(bits: u32) -> u8 {
    if bits <= 32 { 4 } else { 8 }
}

impl Selector<'_> {
    /// The size of the widest vector registers that can compute with integers.
    pub(super) fn vector_bytes(&self) -> u32 {
        match self.features.level {
            VectorLevel::Avx512 => 64,
            VectorLevel::Avx2 => 32,
            _ => 16,
        }
    }

    #[inline]
    pub(super) fn shape(&self, ty: Type) -> Shape {
        match ty {
            Type::Scalar(Scalar::Ptr(_)) => Shape::Int(64),
            Type::Scalar(Scalar::Int(bits @ ..=64)) => Shape::Int(bits),
            Type::Scalar(Scalar::Float(kind)) if kind != FloatKind::X87 => Shape::Float(kind),
            Type::Vector(Scalar::Int(1), len) => Shape::Mask(len),
            Type::Vector(element, len) => match lane_bytes(element) {
                Some(lane) if len <= self.vector_bytes() / u32::from(lane) => {
                    let size = (len * u32::from(lane)).next_power_of_two().max(16) as u8;
                    Shape::Packed(Packed { element, lane, size, len })
                }
                _ => Shape::Split,
            },
            _ => Shape::Split,
        }
    }

    /// The shape of a vector that is known to fit one register.
    pub(super) fn packed(&self, ty: Type) -> Packed {
        let Shape::Packed(packed) = self.shape(ty) else { unreachable!("{ty:?} fits no register") };
        packed
    }

    pub(super) fn layout(&mut self, ty: Type) -> Option<&Arc<Layout>> {
        self.layouts.entry(ty).or_insert_with(|| self.module.layout_of(ty)).as_ref()
    }

    /// The size and alignment of `ty` in memory.
    pub(super) fn extent(&mut self, ty: Type) -> (u64, u64) {
        let extent = match ty {
            Type::Scalar(scalar) if let Some(bytes) = lane_bytes(scalar) => {
                Some((bytes.into(), bytes.into()))
            }
            Type::Compound(_) => self.layout(ty).map(|layout| (layout.size, layout.align)),
            _ => self.module.size_of(ty).zip(self.module.align_of(ty)),
        };
        extent.unwrap_or_else(|| {
            self.unsupported_type("the size of a value", ty);
            (0, 1)
        })
    }

    /// The members of a split type, each with its offset in bits.
    pub(super) fn member_types(&mut self, ty: Type) -> SmallVec<[(u64, Type); 4]> {
        let pieces = |total: u32, step: u32, bits: u32, ty: &dyn Fn(u32) -> Type| {
            let starts = (0..total).step_by(step as usize).take(MAX_MEMBERS + 1);
            starts.map(|start| (u64::from(start) * u64::from(bits), ty(step.min(total - start)))).collect()
        };
        let members: SmallVec<_> = match ty {
            Type::Void => SmallVec::new(),
            Type::Scalar(scalar) => pieces(scalar.bits(), 64, 1, &Type::int),
            Type::Vector(element, len) => match lane_bytes(element) {
                Some(lane) => pieces(len, self.vector_bytes() / u32::from(lane), element.bits(), &|len| {
                    Type::Vector(element, len)
                }),
                None => pieces(len, 1, element.bits(), &|_| Type::Scalar(element)),
            },
            _ => match self.layout(ty) {
                Some(layout) => {
                    layout.members.iter().take(MAX_MEMBERS + 1).map(|(offset, ty)| (8 * offset, ty)).collect()
                }
                None => {
                    self.unsupported_type("a value", ty);
                    SmallVec::new()
                }
            },
        };
        if members.len() > MAX_MEMBERS || self.groups.len() > 256 * MAX_MEMBERS {
            self.unsupported_type("a value as large as one", ty);
            return SmallVec::new();
        }
        members
    }

    pub(super) fn group(&mut self, members: &[Val]) -> Val {
        self.groups.extend_from_slice(members);
        Val::Group((self.groups.len() - members.len()) as u32)
    }

    /// Member `index` of a split value. Integers wider than 64 bits are never `Imm`, but for 0 and -1.
    pub(super) fn member(&self, whole: Val, index: usize) -> Val {
        match whole {
            Val::Group(start) => self.groups.get(start as usize + index).copied().unwrap_or(Val::Undefined),
            _ => whole,
        }
    }

    /// Makes a split value from what `make` gives for each member's position, offset in bits and type.
    pub(super) fn build(
        &mut self,
        ty: Type,
        mut make: impl FnMut(&mut Self, usize, u64, Type) -> Val,
    ) -> Val {
        let members = self.member_types(ty).into_iter().enumerate();
        let members: Vals = members.map(|(index, (offset, ty))| make(self, index, offset, ty)).collect();
        self.group(&members)
    }

    /// Applies `operation` to the corresponding members of split values of one type.
    pub(super) fn by_members<const N: usize>(
        &mut self,
        ty: Type,
        args: [Val; N],
        mut operation: impl FnMut(&mut Self, Type, [Val; N]) -> Val,
    ) -> Val {
        self.build(ty, |this, index, _, ty| operation(this, ty, args.map(|arg| this.member(arg, index))))
    }

    pub(super) fn replace_member(&mut self, ty: Type, whole: Val, path: &[u32], part: Val) -> Val {
        let Some((&first, rest)) = path.split_first() else { return part };
        self.build(ty, |this, index, _, ty| match this.member(whole, index) {
            old if index == first as usize => this.replace_member(ty, old, rest, part),
            old => old,
        })
    }

    /// The constant `value` of an integer type of any width, or a vector of them.
    pub(super) fn number(&mut self, ty: Type, value: i128) -> Val {
        match ty {
            _ if bits_of(ty) <= 64 => imm(bits_of(ty), value as i64),
            Type::Scalar(_) => {
                self.build(ty, |_, _, offset, limb| imm(bits_of(limb), (value >> offset.min(127)) as i64))
            }
            _ => self.build(ty, |this, _, _, lane| this.number(lane, value)),
        }
    }

    /// `value` in a general register.
    #[inline]
    pub(super) fn int_reg(&mut self, value: Val) -> Reg {
        if let Val::Reg(reg) = value { reg } else { self.materialize_int(value) }
    }

    fn materialize_int(&mut self, value: Val) -> Reg {
        match value {
            Val::Address(mem) if mem == Mem::at(mem.base) && mem.base.is_variable() => mem.base,
            Val::Address(mem) => self.general(Inst::new(Op::Lea, 8).mem(mem)),
            Val::Imm(number) => self.general(load_immediate(number)),
            Val::Test(_) => self.materialize_test(value),
            _ => self.define(Variable::GENERAL, Inst::of(Op::Undefined)),
        }
    }

    /// A float or vector with lanes of `lane` bytes, in a vector register of `size` bytes.
    pub(super) fn vector_reg(&mut self, value: Val, lane: u8, size: u8) -> Reg {
        let offset = match value {
            Val::Reg(reg) => return reg,
            Val::Imm(0) => return self.vector(Inst::new(Op::Zero, size)),
            Val::Imm(bits) => self.pool(&bits.to_le_bytes()[..lane.into()].repeat((size / lane).into())),
            Val::Pooled(offset) => offset,
            _ => return self.vector(Inst::new(Op::Undefined, size)),
        };
        let zero_from = match value {
            Val::Imm(bits) if lane == 8 => 64 - bits.leading_zeros() as u8,
            _ => 64,
        };
        let load = Inst::new(Op::Movups, size).mem(Mem::anchored(Anchor::Pool).plus(offset as i32));
        self.define(
            Variable { zero_from, ..Variable::vector(size) },
            load.marked(Marks::CONSTANT | Marks::ALIGNED),
        )
    }

    pub(super) fn packed_reg(&mut self, packed: Packed, value: Val) -> Reg {
        self.vector_reg(value, packed.lane, packed.size)
    }

    /// A value whose type fits one register, in one.
    pub(super) fn reg(&mut self, ty: Type, value: Val) -> Reg {
        match self.shape(ty) {
            Shape::Float(kind) => self.vector_reg(value, (kind.bits() / 8).min(8) as u8, 16),
            Shape::Packed(packed) => self.packed_reg(packed, value),
            _ => self.int_reg(value),
        }
    }

    /// New variables for a value of type `ty`. A mask takes the chunks of `like` if that is one.
    pub(super) fn fresh(&mut self, ty: Type, like: Val) -> Val {
        match self.shape(ty) {
            Shape::Int(_) => self.variable(Variable::GENERAL).into(),
            Shape::Float(_) => self.variable(Variable::vector(16)).into(),
            Shape::Packed(packed) => self.variable(Variable::vector(packed.size)).into(),
            Shape::Mask(len) => self.fresh_mask(len, like),
            Shape::Split => self.by_members(ty, [like], |this, ty, [like]| this.fresh(ty, like)),
        }
    }

    /// Sets the variables of `target`, which came from [`Self::fresh`].
    pub(super) fn assign(&mut self, ty: Type, target: Val, source: Val) {
        match (target, self.shape(ty)) {
            (Val::Reg(target), shape) => {
                let inst = match (source, shape) {
                    (Val::Undefined, _) => Inst::of(Op::Undefined),
                    (Val::Imm(number), Shape::Int(bits @ ..=32)) => {
                        load_immediate(unsigned(bits, number) as i64)
                    }
                    (Val::Imm(number), Shape::Int(_)) => load_immediate(number),
                    (Val::Imm(0), _) => Inst::new(Op::Zero, 16),
                    _ => Inst::of(Op::Copy).tied(self.reg(ty, source)),
                };
                self.emit(inst.dst(target));
            }
            (Val::Mask { lane, .. }, Shape::Mask(len)) => {
                let sources = self.chunks(len, source, lane);
                for (target, source) in self.chunks(len, target, lane).into_iter().zip(sources) {
                    self.emit(Inst::of(Op::Copy).dst(target).tied(source));
                }
            }
            _ => {
                for (index, (_, ty)) in self.member_types(ty).into_iter().enumerate() {
                    self.assign(ty, self.member(target, index), self.member(source, index));
                }
            }
        }
    }

    /// A value that every use sees alike.
    pub(super) fn freeze(&mut self, ty: Type, value: Val) -> Val {
        match value {
            Val::Undefined => Val::Imm(0),
            Val::Group(_) => self.by_members(ty, [value], |this, ty, [member]| this.freeze(ty, member)),
            Val::Test(_) => self.settle_test(self.current, value),
            _ => value,
        }
    }
}

fn load_immediate(number: i64) -> Inst {
    Inst::new(Op::Mov, if u32::try_from(number).is_ok() { 4 } else { 8 }).imm(number)
}
