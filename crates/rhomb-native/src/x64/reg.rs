//! Registers, real and virtual, and sets of real ones.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

/// 16 general registers, 32 vector registers and 8 mask registers; then, from 64 on, the variables.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u32);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R11: Reg = Reg(11);
pub const K1: Reg = Reg(49);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
    Mask,
}

impl Reg {
    pub const NONE: Self = Self(63);
    pub const FIRST_VARIABLE: usize = 64;

    pub const fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub const fn xmm(number: usize) -> Self {
        Self::new(16 + number)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_some(self) -> bool {
        self != Self::NONE
    }

    pub fn is_variable(self) -> bool {
        self.index() >= Self::FIRST_VARIABLE
    }

    /// The class of a real register.
    pub fn class(self) -> Class {
        match self.0 {
            ..16 => Class::General,
            16..48 => Class::Vector,
            _ => Class::Mask,
        }
    }

    /// A real register's number within its class; 0 for `NONE`.
    pub fn number(self) -> u8 {
        match self.0 {
            ..16 => self.0 as u8,
            16..56 => (self.0 as u8 - 16) % 32,
            _ => 0,
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..16 => write!(f, "r{}", self.number()),
            16..48 => write!(f, "xmm{}", self.number()),
            48..56 => write!(f, "k{}", self.number()),
            56..64 => f.write_str("_"),
            _ => write!(f, "v{}", self.0),
        }
    }
}

/// Iterates from the lowest register up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self((1 << 56) - 1);
    /// `rbx`, `rbp` and `r12` to `r15`.
    pub const CALLEE_SAVED: Self = Self(0xf028);
    /// The vector registers that only EVEX can name.
    pub const HIGH_VECTORS: Self = Self(0xffff << 32);

    /// Empty for `NONE`.
    pub fn of(reg: Reg) -> Self {
        Self(1 << reg.0) & Self::ALL
    }

    /// The registers that may hold a variable: all but `rsp` and `k0`.
    pub fn of_class(class: Class) -> Self {
        Self([0xffef, 0xffff_ffff << 16, 0xfe << 48][class as usize])
    }

    pub fn has(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros()))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl BitOr for RegSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
