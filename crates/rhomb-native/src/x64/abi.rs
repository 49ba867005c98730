//! Where arguments and results go, by the System V ABI for AMD64, section 3.2.3.
//!
//! The front end has classified aggregates already. What is left is a list of scalars, vectors and blocks.

use super::reg::{R8, R9, RAX, RCX, RDI, RDX, RSI, Reg};

pub const INTEGER_ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const N_VECTOR_ARGUMENTS: usize = 8;

/// The ABI has two of each. LLVM has these, for functions that return more than C can.
const INTEGER_RESULTS: [Reg; 3] = [RAX, RDX, RCX];
const N_VECTOR_RESULTS: usize = 4;
const N_X87_RESULTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// In this many registers, one or two, or else wholly on the stack.
    Integer(usize),
    /// In one register, or else in this many bytes of the stack.
    Vector(u32),
    X87,
    Memory {
        size: u32,
        align: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    /// The second is `NONE` unless the value takes two.
    Regs([Reg; 2]),
    /// At this offset among the arguments.
    Stack(u32),
    /// On the x87 stack.
    X87,
}

/// What the values so far have taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    pub n_integers: usize,
    pub n_vectors: usize,
    n_x87: usize,
    pub stack_bytes: u32,
    pub stack_align: u32,
}

impl Taken {
    fn registers(&mut self, passed: Passed, integers: &[Reg], n_vectors: usize) -> Option<Spot> {
        match passed {
            Passed::Integer(count) => {
                let regs = integers.get(self.n_integers..self.n_integers + count)?;
                self.n_integers += count;
                Some(Spot::Regs([regs[0], regs.get(1).copied().unwrap_or(Reg::NONE)]))
            }
            Passed::Vector(_) if self.n_vectors < n_vectors => {
                self.n_vectors += 1;
                Some(Spot::Regs([Reg::xmm(self.n_vectors - 1), Reg::NONE]))
            }
            _ => None,
        }
    }

    /// A variadic function saves 16 bytes of each vector register, and so takes no wider vector in one.
    pub fn argument(&mut self, passed: Passed, variadic: bool) -> Spot {
        let n_vectors =
            if variadic && matches!(passed, Passed::Vector(32..)) { 0 } else { N_VECTOR_ARGUMENTS };
        self.registers(passed, &INTEGER_ARGUMENTS, n_vectors).unwrap_or_else(|| {
            let (size, align) = match passed {
                Passed::Integer(count) => (8 * count as u32, 8 * count as u32),
                Passed::Vector(bytes) => (bytes, bytes),
                Passed::X87 => (16, 16),
                Passed::Memory { size, align } => (size, align),
            };
            let offset = self.stack_bytes.next_multiple_of(align.max(8));
            (self.stack_bytes, self.stack_align) =
                (offset + size.next_multiple_of(8), self.stack_align.max(align));
            Spot::Stack(offset)
        })
    }

    /// `None` if the registers run out. The whole result then goes through memory.
    pub fn result(&mut self, passed: Passed) -> Option<Spot> {
        if passed == Passed::X87 {
            self.n_x87 += 1;
            return (self.n_x87 <= N_X87_RESULTS).then_some(Spot::X87);
        }
        self.registers(passed, &INTEGER_RESULTS, N_VECTOR_RESULTS)
    }
}
