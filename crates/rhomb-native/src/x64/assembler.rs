//! A buffer of code whose jumps and padding have no size yet.
//!
//! Every jump starts short, and those that do not reach grow, until none does.

use cranelift_entity::SecondaryMap;

use super::encode::pad;
use super::machine::Label;
use super::op::Cond;

/// After this many rounds all jumps are made long, so that a chain of growth cannot take quadratic time.
const MAX_ROUNDS: usize = 12;
const MAX_PADDING: u32 = 15;

/// A place in the code: so many plain bytes and so many gaps come before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    bytes: u32,
    gaps: u32,
}

impl Mark {
    /// An earlier place, with no gap between.
    pub fn at_byte(self, position: usize) -> Self {
        Self { bytes: position as u32, ..self }
    }
}

#[derive(Clone, Copy)]
enum Gap {
    Jump { cond: Option<Cond>, to: Label, is_long: bool },
    Align(u32),
}

#[derive(Default)]
pub struct Assembler {
    pub bytes: Vec<u8>,
    gaps: Vec<(u32, Gap)>,
    labels: SecondaryMap<Label, Mark>,
    /// The total size of the gaps before each, and of all.
    growth: Vec<u32>,
}

impl Assembler {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.gaps.clear();
    }

    pub fn here(&self) -> Mark {
        Mark { bytes: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.here();
    }

    pub fn jump(&mut self, cond: Option<Cond>, to: Label) {
        self.gaps.push((self.bytes.len() as u32, Gap::Jump { cond, to, is_long: false }));
    }

    /// Pads to a multiple of `align`, or else of 16 if that is too far.
    pub fn align(&mut self, align: u32) {
        self.gaps.push((self.bytes.len() as u32, Gap::Align(align)));
    }

    /// Only after [`Self::finish`].
    pub fn offset(&self, mark: Mark) -> u32 {
        mark.bytes + self.growth[mark.gaps as usize]
    }

    pub fn offset_of(&self, label: Label) -> u32 {
        self.offset(self.labels[label])
    }

    fn measure(&mut self) {
        self.growth.clear();
        let mut total = 0;
        for &(at, gap) in &self.gaps {
            self.growth.push(total);
            total += match gap {
                Gap::Jump { is_long: false, .. } => 2,
                Gap::Jump { cond, .. } => 5 + u32::from(cond.is_some()),
                Gap::Align(align) => Some((at + total).wrapping_neg() % align)
                    .map_or(0, |len| if len <= 2 * MAX_PADDING { len } else { len % 16 }),
            };
        }
        self.growth.push(total);
    }

    /// The distance from the end of gap `index` to `label`.
    fn distance(&self, index: usize, label: Label) -> i32 {
        self.offset_of(label).wrapping_sub(self.gaps[index].0 + self.growth[index + 1]) as i32
    }

    pub fn finish(&mut self) -> Vec<u8> {
        for round in 1.. {
            self.measure();
            let mut has_grown = false;
            for index in 0..self.gaps.len() {
                if let Gap::Jump { cond, to, is_long: false } = self.gaps[index].1
                    && (round > MAX_ROUNDS || i8::try_from(self.distance(index, to)).is_err())
                {
                    (self.gaps[index].1, has_grown) = (Gap::Jump { cond, to, is_long: true }, true);
                }
            }
            if !has_grown {
                break;
            }
        }
        let (mut code, mut copied) = (Vec::with_capacity(self.offset(self.here()) as usize), 0);
        for (index, &(at, gap)) in self.gaps.iter().enumerate() {
            code.extend_from_slice(&self.bytes[std::mem::replace(&mut copied, at as usize)..at as usize]);
            match gap {
                Gap::Align(_) => pad((self.growth[index + 1] - self.growth[index]) as usize, &mut code),
                Gap::Jump { cond, to, is_long: false } => {
                    code.extend([cond.map_or(0xeb, |cond| 0x70 + cond.0), self.distance(index, to) as u8])
                }
                Gap::Jump { cond, to, .. } => {
                    match cond {
                        Some(cond) => code.extend([0x0f, 0x80 + cond.0]),
                        None => code.push(0xe9),
                    }
                    code.extend(self.distance(index, to).to_le_bytes());
                }
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        code
    }
}
