//! Moving bytes among vector registers.
//!
//! Every shuffle, insertion, extraction and concatenation is one problem: a list that says where each byte of
//! the result comes from. Each instruction with an immediate is described by the lanes that it can pick, and
//! a small search finds the immediate. What no instruction matches is cut into problems that are simpler.

use rhomb_ir::Type;
use rhomb_target::VectorLevel;
use smallvec::SmallVec;

use super::Selector;
use super::value::Val;
use crate::x64::inst::Inst;
use crate::x64::op::Op;
use crate::x64::reg::Reg;

/// A register and a position in it, counted in bytes unless a grain is given. `None` if any value will do.
pub(super) type Pick = Option<(Reg, usize)>;

pub(super) fn leading_bytes(reg: Reg, len: usize) -> impl Iterator<Item = Pick> {
    (0..len).map(move |byte| Some((reg, byte)))
}

/// The same picks in units of `grain` bytes, if they move such units whole.
fn coarsen(picks: &[Pick], grain: usize) -> Option<Vec<Pick>> {
    let unit = |bytes: &[Pick]| {
        let mut defined = bytes
            .iter()
            .enumerate()
            .filter_map(|(k, pick)| pick.map(|(reg, at)| (reg, at / grain, at % grain == k)));
        let Some(first @ (reg, index, is_placed)) = defined.next() else { return Some(None) };
        (is_placed && defined.all(|other| other == first)).then_some(Some((reg, index)))
    };
    picks.chunks(grain).map(unit).collect()
}

fn sources(picks: &[Pick]) -> SmallVec<[Reg; 4]> {
    let mut sources = SmallVec::new();
    for &(reg, _) in picks.iter().flatten() {
        if !sources.contains(&reg) {
            sources.push(reg);
        }
    }
    sources
}

/// A unit of the result: its position, and that within its 128 bits, which have `per_block` units.
#[derive(Clone, Copy)]
struct Unit {
    index: usize,
    within: usize,
    block_start: usize,
    per_block: usize,
    total: usize,
}

/// An instruction whose immediate consists of fields, each of which chooses the source of some units.
struct Pattern {
    op: Op,
    grain: usize,
    n_operands: usize,
    is_available: fn(VectorLevel, usize) -> bool,
    /// The number of values of a field, which are 1 if there is no immediate, and the bits that it takes.
    choices: usize,
    field_bits: usize,
    field: fn(Unit) -> usize,
    /// The operand and the unit in it that a choice gives.
    source: fn(Unit, usize) -> (usize, usize),
}

const NOWHERE: (usize, usize) = (0, usize::MAX);

const BASE: Pattern = Pattern {
    op: Op::Nop,
    grain: 4,
    n_operands: 2,
    is_available: |_, _| true,
    choices: 1,
    field_bits: 2,
    field: |_| 0,
    source: |_, _| NOWHERE,
};

const fn interleave(op: Op, grain: usize, is_high: bool) -> Pattern {
    let low = |u: Unit, _| (u.within % 2, u.block_start + u.within / 2);
    let high = |u: Unit, _| (u.within % 2, u.block_start + (u.per_block + u.within) / 2);
    Pattern { op, grain, source: if is_high { high } else { low }, ..BASE }
}

/// From the cheapest on.
#[rustfmt::skip]
const PATTERNS: &[Pattern] = &[
    Pattern { op: Op::Pshufd, n_operands: 1, choices: 4, field: |u| u.within, source: |u, c| (0, u.block_start + c), ..BASE },
    Pattern {
        op: Op::Blendps, choices: 2, field_bits: 1, field: |u| u.index, source: |u, c| (c, u.index),
        is_available: |level, _| (VectorLevel::Sse4..VectorLevel::Avx512).contains(&level), ..BASE
    },
    interleave(Op::Unpcklps, 4, false),
    interleave(Op::Unpckhps, 4, true),
    Pattern { op: Op::Shufpd, grain: 8, choices: 2, field_bits: 1, field: |u| u.index, source: |u, c| (u.within, u.block_start + c), ..BASE },
    Pattern { op: Op::Shufps, choices: 4, field: |u| u.within, source: |u, c| (u.within / 2, u.block_start + c), ..BASE },
    Pattern { op: Op::Movss, is_available: |_, size| size == 16, source: |u, _| (usize::from(u.index == 0), u.index), ..BASE },
    Pattern {
        op: Op::Pshuflw, grain: 2, n_operands: 1, choices: 4, field: |u| u.within.min(4),
        source: |u, c| (0, if u.within < 4 { u.block_start + c } else { u.index }), ..BASE
    },
    Pattern {
        op: Op::Pshufhw, grain: 2, n_operands: 1, choices: 4, field: |u| u.within.checked_sub(4).unwrap_or(4),
        source: |u, c| (0, if u.within < 4 { u.index } else { u.block_start + 4 + c }), ..BASE
    },
    interleave(Op::Punpcklwd, 2, false),
    interleave(Op::Punpckhwd, 2, true),
    interleave(Op::Punpcklbw, 1, false),
    interleave(Op::Punpckhbw, 1, true),
    Pattern { op: Op::Psrldq, grain: 1, n_operands: 1, choices: 16, source: |u, c| if u.within + c < 16 { (0, u.index + c) } else { NOWHERE }, ..BASE },
    Pattern { op: Op::Pslldq, grain: 1, n_operands: 1, choices: 16, source: |u, c| if u.within >= c { (0, u.index - c) } else { NOWHERE }, ..BASE },
    Pattern {
        op: Op::Palignr, grain: 1, choices: 16, is_available: |level, _| level >= VectorLevel::Sse4,
        source: |u, c| (usize::from(u.within + c < 16), u.block_start + (u.within + c) % 16), ..BASE
    },
    Pattern {
        op: Op::Perm2f128, grain: 16, choices: 4, field_bits: 4, field: |u| u.index, source: |_, c| (c / 2, c % 2),
        is_available: |level, size| level == VectorLevel::Avx2 && size == 32, ..BASE
    },
    Pattern { op: Op::Permpd, grain: 8, n_operands: 1, choices: 4, field: |u| u.index, source: |_, c| (0, c), is_available: |_, size| size == 32, ..BASE },
    Pattern { op: Op::Shuff64x2, grain: 16, choices: 4, field: |u| u.index, source: |u, c| (u.index / 2, c), is_available: |_, size| size == 64, ..BASE },
    Pattern {
        op: Op::Shuff64x2, grain: 16, choices: 2, field_bits: 1, field: |u| u.index, source: |u, c| (u.index, c),
        is_available: |level, size| level == VectorLevel::Avx512 && size == 32, ..BASE
    },
    Pattern {
        op: Op::Alignd, choices: 16, is_available: |level, _| level == VectorLevel::Avx512,
        source: |u, c| if c < u.total { (usize::from(u.index + c < u.total), (u.index + c) % u.total) } else { NOWHERE }, ..BASE
    },
];

impl Pattern {
    /// The immediate with which the instruction gives `units` from these operands.
    fn solve(&self, units: &[Pick], operands: [Reg; 2]) -> Option<u8> {
        let per_block = 16 / self.grain;
        let mut possible = [u16::MAX; 8];
        for (index, wanted) in units.iter().enumerate().filter(|(_, wanted)| wanted.is_some()) {
            let unit = Unit {
                index,
                within: index % per_block,
                block_start: index - index % per_block,
                per_block,
                total: units.len(),
            };
            let gives = |choice| {
                let (operand, at) = (self.source)(unit, choice);
                Some((operands[operand], at)) == *wanted
            };
            let field = &mut possible[(self.field)(unit)];
            *field &=
                (0..self.choices).filter(|&choice| gives(choice)).map(|choice| 1 << choice).sum::<u16>();
            if *field == 0 {
                return None;
            }
        }
        Some(
            possible
                .iter()
                .enumerate()
                .map(|(field, choices)| choices.trailing_zeros() << (field * self.field_bits))
                .sum::<u32>() as u8,
        )
    }
}

impl Selector<'_> {
    /// A register that starts with these bytes, which fit one.
    pub(super) fn permute(&mut self, picks: &[Pick]) -> Reg {
        let mut picks = picks.to_vec();
        picks.resize(picks.len().next_power_of_two().max(16), None);
        let (size, sources) = (picks.len(), sources(&picks));
        let reach = picks.iter().flatten().map(|&(_, at)| at + 1).max().unwrap_or(0);
        match sources[..] {
            [] => return self.vector_reg(Val::Undefined, 1, size as u8),
            [only] if picks.iter().enumerate().all(|(k, pick)| pick.is_none_or(|(_, at)| at == k)) => {
                return only;
            }
            _ if reach > size => return self.permute_narrowing(picks, reach.next_power_of_two()),
            [first, second, _, ..] => return self.permute_after(picks, |reg| reg == first || reg == second),
            _ => {}
        }
        let operands = [sources[0], sources[sources.len() - 1]];
        let found = self
            .broadcast(&picks)
            .or_else(|| self.stack_halves(&picks))
            .or_else(|| self.match_pattern(&picks, operands));
        found.or_else(|| self.permute_by_table(&picks, operands)).unwrap_or_else(|| match sources[..] {
            [only] => self.permute_one(picks, only),
            _ => self.permute_two(&picks, operands),
        })
    }

    /// Brings the bytes of the chosen registers to their places first.
    fn permute_after(&mut self, picks: Vec<Pick>, is_first: impl Fn(Reg) -> bool) -> Reg {
        let early: Vec<Pick> = picks.iter().map(|pick| pick.filter(|&(reg, _)| is_first(reg))).collect();
        let done = self.permute(&early[..early.iter().rposition(Option::is_some).map_or(0, |last| last + 1)]);
        let rest: Vec<Pick> =
            (0..picks.len()).map(|k| if early[k].is_some() { Some((done, k)) } else { picks[k] }).collect();
        self.permute(&rest)
    }

    /// The result is narrower than its sources, which have `wide` bytes.
    fn permute_narrowing(&mut self, mut picks: Vec<Pick>, wide: usize) -> Reg {
        let size = picks.len();
        let mut windows: Vec<(Reg, usize)> =
            picks.iter().flatten().map(|&(reg, at)| (reg, at / size)).collect();
        windows.sort_unstable();
        windows.dedup();
        let finest = if self.has(VectorLevel::Avx512) { 2 } else { 4 };
        if windows.len() > 2 && coarsen(&picks, finest).is_some() {
            picks.resize(wide, None);
            return self.permute(&picks);
        }
        let op = if size == 16 { Op::Extractf128 } else { Op::Extractf64x4 };
        for (source, window) in windows.into_iter().filter(|&(_, window)| window > 0) {
            let part = self.vector(Inst::new(op, wide as u8).a(source).imm(window as u8));
            self.machine.variables[part.index()].bytes = size as u8;
            for (reg, at) in
                picks.iter_mut().flatten().filter(|(reg, at)| (*reg, *at / size) == (source, window))
            {
                (*reg, *at) = (part, *at % size);
            }
        }
        self.permute(&picks)
    }

    /// If all units are one and the same: that unit's size, and its bytes.
    fn repeated_unit(picks: &[Pick]) -> Option<(usize, Reg, usize)> {
        [8, 4, 2, 1].into_iter().find_map(|grain| {
            let units = coarsen(picks, grain)?;
            let mut defined = units.iter().flatten();
            let &(reg, index) = defined.next()?;
            (defined.clone().count() > 0 && defined.all(|&other| other == (reg, index))).then_some((
                grain,
                reg,
                index * grain,
            ))
        })
    }

    fn broadcast(&mut self, picks: &[Pick]) -> Option<Reg> {
        let (grain, reg, start) = Self::repeated_unit(picks)?;
        if self.has(VectorLevel::Avx2) && start == 0 {
            let op =
                [Op::Pbroadcastb, Op::Pbroadcastw, Op::Broadcastss, Op::Pbroadcastq][grain.ilog2() as usize];
            return Some(self.vector(Inst::new(op, picks.len() as u8).b(reg)));
        }
        if grain >= 4 || (self.has(VectorLevel::Sse4) && picks.len() == 16) {
            return None;
        }
        // Doubling the unit makes the problem coarser.
        let unit: Vec<Pick> = leading_bytes(reg, start + grain).skip(start).collect();
        let low = self.permute(&unit);
        let doubled = self.vector_op(if grain == 1 { Op::Punpcklbw } else { Op::Punpcklwd }, 16, low, low);
        Some(
            self.permute(
                &leading_bytes(doubled, 2 * grain).collect::<Vec<_>>().repeat(picks.len() / grain / 2),
            ),
        )
    }

    /// Puts the low half of one register above that of another.
    fn stack_halves(&mut self, picks: &[Pick]) -> Option<Reg> {
        let [low, Some((high, 0))] = coarsen(picks, picks.len() / 2).filter(|_| picks.len() > 16)?[..] else {
            return None;
        };
        let (low, 0) = low.unwrap_or((high, 0)) else { return None };
        let op = if picks.len() == 32 { Op::Insertf128 } else { Op::Insertf64x4 };
        Some(self.vector_op_with(op, picks.len() as u8, low, high, 1))
    }

    fn match_pattern(&mut self, picks: &[Pick], [a, b]: [Reg; 2]) -> Option<Reg> {
        let (level, size) = (self.features.level, picks.len());
        let coarse = [1, 2, 4, 8, 16].map(|grain| coarsen(picks, grain));
        let usable = PATTERNS
            .iter()
            .filter(|pattern| (pattern.is_available)(level, size) && (a == b || pattern.n_operands == 2));
        let (pattern, [a, b], immediate) = usable
            .flat_map(|pattern| [(pattern, [a, b]), (pattern, [b, a])])
            .find_map(|(pattern, operands)| {
                Some((
                    pattern,
                    operands,
                    pattern.solve(coarse[pattern.grain.ilog2() as usize].as_ref()?, operands)?,
                ))
            })?;
        let inst = match pattern.op {
            Op::Psrldq | Op::Pslldq => self.shift_lanes(pattern.op, size as u8, a),
            _ if pattern.n_operands == 1 => Inst::new(pattern.op, size as u8).b(a),
            _ => self.two_operands(pattern.op, size as u8, a, b),
        };
        Some(self.vector(if pattern.choices > 1 { inst.imm(immediate) } else { inst }))
    }

    /// A register that holds these numbers, each in `grain` bytes.
    pub(super) fn table(&mut self, grain: usize, numbers: impl Iterator<Item = usize>) -> Reg {
        let bytes: Vec<u8> =
            numbers.flat_map(|number| number.to_le_bytes().into_iter().take(grain)).collect();
        let offset = self.pool(&bytes);
        self.vector_reg(Val::Pooled(offset), 1, bytes.len() as u8)
    }

    /// Uses an instruction that takes the positions from a register.
    fn permute_by_table(&mut self, picks: &[Pick], [a, b]: [Reg; 2]) -> Option<Reg> {
        let (size, has_avx512) = (picks.len() as u8, self.has(VectorLevel::Avx512));
        let stays_in_block =
            picks.iter().enumerate().all(|(k, pick)| pick.is_none_or(|(_, at)| at / 16 == k / 16));
        let (op, grain) = match (a == b, coarsen(picks, 4).is_some(), coarsen(picks, 2).is_some()) {
            (true, ..) if stays_in_block && self.has(VectorLevel::Sse4) => (Op::Pshufb, 1),
            (true, true, _) if size > 16 => (Op::Permps, 4),
            (true, _, true) if has_avx512 => (Op::Permw, 2),
            (false, true, _) if has_avx512 => (Op::Permt2ps, 4),
            (false, _, true) if has_avx512 => (Op::Permt2w, 2),
            _ => return None,
        };
        let units = coarsen(picks, grain)?;
        let table = self.table(
            grain,
            units.iter().map(|unit| unit.map_or(0, |(reg, at)| at + usize::from(reg != a) * units.len())),
        );
        Some(match op {
            Op::Pshufb => self.vector_op(op, size, a, table),
            _ if a == b => self.vector_op(op, size, table, a),
            _ => self.vector(Inst::new(op, size).tied(a).a(table).b(b)),
        })
    }

    /// Brings the bytes of each source to their places, and blends the two.
    fn permute_two(&mut self, picks: &[Pick], operands: [Reg; 2]) -> Reg {
        let placed = operands.map(|own| {
            self.permute(&picks.iter().map(|pick| pick.filter(|&(reg, _)| reg == own)).collect::<Vec<_>>())
        });
        let side = |pick: &Pick| pick.map(|(reg, _)| usize::from(reg == operands[1]));
        let blend: Vec<Pick> =
            picks.iter().enumerate().map(|(k, pick)| side(pick).map(|side| (placed[side], k))).collect();
        self.match_pattern(&blend, placed).unwrap_or_else(|| {
            let mask = self.table(1, picks.iter().map(|pick| 255 * side(pick).unwrap_or(0)));
            self.blend_bits(picks.len() as u8, mask, placed[1], placed[0])
        })
    }

    fn permute_one(&mut self, mut picks: Vec<Pick>, source: Reg) -> Reg {
        let size = picks.len();
        if size > 16 {
            // From copies with rotated blocks, each byte can be had within its block.
            for turn in (16..size).step_by(16) {
                let is_turned = |k: usize, at: usize| (at + size - k / 16 * 16) % size / 16 == turn / 16;
                let far: Vec<usize> = (0..size)
                    .filter(|&k| picks[k].is_some_and(|(reg, at)| reg == source && is_turned(k, at)))
                    .collect();
                if !far.is_empty() {
                    let turned = self
                        .permute(&(0..size).map(|k| Some((source, (k + turn) % size))).collect::<Vec<_>>());
                    far.into_iter()
                        .for_each(|k| picks[k] = picks[k].map(|(_, at)| (turned, k / 16 * 16 + at % 16)));
                }
            }
            return self.permute(&picks);
        }
        // SSE2 has no general shuffle of words or bytes.
        let mut result = source;
        for (k, pair) in picks.chunks(2).enumerate() {
            let mut word_at =
                |at: usize| Val::Reg(self.general(Inst::new(Op::Pextrw, 16).b(source).imm(at as u8 / 2)));
            let word = match coarsen(pair, 2).as_deref() {
                Some([Some((_, index))]) if *index != k => word_at(2 * index),
                Some(_) => continue,
                None => {
                    let words = [0, 1].map(|half| {
                        pair[half].map_or((0, Val::Imm(0)), |(_, at)| (8 * (at as u32 % 2), word_at(at)))
                    });
                    let bytes =
                        words.map(|(start, word)| (8, self.bit_field(Type::I32, word, start, Type::I8)));
                    self.concatenate(Type::I32, &bytes)
                }
            };
            let word = self.int_reg(word);
            result = self.vector_op_with(Op::Pinsrw, 16, result, word, k as u8);
        }
        result
    }
}
