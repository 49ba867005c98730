//! Constants, from their text to their bytes.

use smallvec::{SmallVec, smallvec};

use super::cursor::Cursor;
use super::{Result, unquoted};
use crate::{Data, FloatKind, Link, Members, Module, Place, Scalar, Type};

/// A constant may spell out bytes this far from its start. Zeros that follow them take no room.
const MAX_BYTES: u64 = 1 << 31;

pub(crate) fn data(module: &Module, ty: Type, text: &str, offset: usize) -> Result<Data> {
    let mut parser = DataParser { module, cursor: Cursor::new(text, offset), data: Data::default() };
    parser.constant(ty, 0)?;
    Ok(parser.data)
}

/// The scalar `plus - minus + limbs`, with the low limb first.
#[derive(Clone, Default)]
struct Sum {
    limbs: SmallVec<[u64; 2]>,
    plus: Option<Place>,
    minus: Option<Place>,
}

impl Sum {
    fn number(bits: u128) -> Self {
        Self { limbs: smallvec![bits as u64, (bits >> 64) as u64], ..Self::default() }
    }

    fn low(&self) -> u64 {
        self.limbs.first().copied().unwrap_or(0)
    }

    fn with_low(self, low: u64) -> Self {
        Self { limbs: smallvec![low], ..self }
    }
}

struct DataParser<'a> {
    module: &'a Module,
    cursor: Cursor<'a>,
    data: Data,
}

impl DataParser<'_> {
    fn ty(&mut self) -> Result<Type> {
        self.cursor.ty(&self.module.types)
    }

    fn expect_type(&mut self, wanted: Type) -> Result<()> {
        let start = self.cursor;
        if self.ty()? == wanted {
            return Ok(());
        }
        start.expected(&format!("`{}`", self.module.types.show(wanted)))
    }

    fn constant(&mut self, ty: Type, at: u64) -> Result<()> {
        if let Type::Scalar(scalar) = ty {
            let value = self.scalar(scalar)?;
            return self.put(&value, at.saturating_mul(8), scalar.bits());
        }
        if let "zeroinitializer" | "undef" | "poison" = self.cursor.peek_word() {
            self.cursor.word();
            return Ok(());
        }
        if let Type::Vector(element, len) = ty {
            return self.vector(element, len, at);
        }
        let Some(layout) = self.module.layout_of(ty) else {
            return self.cursor.error("this constant's type has no size");
        };
        let start = self.cursor;
        if self.cursor.eat_word("c") {
            let bytes = unquoted(self.cursor.string()?);
            if bytes.len() as u64 != layout.size {
                return start.error("this string's length is not that of its type");
            }
            self.room(at, layout.size)?.copy_from_slice(&bytes);
            return Ok(());
        }
        let is_packed = self.cursor.eat(b'<');
        let (opener, closer) =
            if let Members::Fields(_) = layout.members { (b'{', b'}') } else { (b'[', b']') };
        self.cursor.expect(opener)?;
        let mut previous = (Type::Void, "");
        for (index, (offset, member)) in layout.members.iter().enumerate() {
            if index > 0 {
                self.cursor.expect(b',')?;
            }
            // The elements of an array repeat their type, which need be read only once.
            if member != previous.0 || !self.cursor.eat_exactly(previous.1) {
                let start = self.cursor.pos;
                self.expect_type(member)?;
                let spelling = &self.cursor.text[start..self.cursor.pos];
                previous = (if spelling.ends_with(' ') { member } else { Type::Void }, spelling);
            }
            self.constant(member, at + offset)?;
        }
        self.cursor.expect(closer)?;
        if is_packed { self.cursor.expect(b'>') } else { Ok(()) }
    }

    /// The lanes of a vector lie bit by bit, with no padding.
    fn vector(&mut self, element: Scalar, len: u32, at: u64) -> Result<()> {
        let is_splat = self.cursor.eat_word("splat");
        self.cursor.expect(if is_splat { b'(' } else { b'<' })?;
        let mut value = Sum::default();
        for lane in 0..len {
            if lane == 0 || !is_splat {
                if lane > 0 {
                    self.cursor.expect(b',')?;
                }
                self.expect_type(Type::Scalar(element))?;
                if let "undef" | "poison" = self.cursor.peek_word() {
                    self.data.undefined_lanes.push(lane);
                }
                value = self.scalar(element)?;
            }
            let start = at.saturating_mul(8).saturating_add(u64::from(lane) * u64::from(element.bits()));
            self.put(&value, start, element.bits())?;
        }
        self.cursor.expect(if is_splat { b')' } else { b'>' })
    }

    fn room(&mut self, at: u64, len: u64) -> Result<&mut [u8]> {
        let end = at.saturating_add(len);
        if end > MAX_BYTES {
            return self.cursor.error("a constant may hold at most 2 GiB");
        }
        if self.data.bytes.len() < end as usize {
            self.data.bytes.resize(end as usize, 0);
        }
        Ok(&mut self.data.bytes[at as usize..end as usize])
    }

    /// Writes the low `count` bits of `value` from bit `start` on.
    fn put(&mut self, value: &Sum, start: u64, count: u32) -> Result<()> {
        if let Some(plus) = value.plus.clone() {
            let (minus, addend) = (value.minus.clone(), value.low() as i64);
            let width = count.min(64).div_ceil(8) as u8;
            self.data.links.push(Link { offset: start / 8, width, plus, minus, addend });
            return self.room(start / 8, width.into()).map(drop);
        }
        if value.minus.is_some() {
            return self.cursor.error("the constant before this negates an address");
        }
        for (index, &limb) in (0..count.div_ceil(64)).zip(&value.limbs).filter(|(_, limb)| **limb != 0) {
            let (width, shift) = ((count - 64 * index).min(64), start % 8);
            let bits = (u128::from(limb) & ((1 << width) - 1)) << shift;
            let room = self.room(start / 8 + 8 * u64::from(index), (shift + u64::from(width)).div_ceil(8))?;
            room.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte |= new);
        }
        Ok(())
    }

    fn typed_scalar(&mut self) -> Result<(Scalar, Sum)> {
        let start = self.cursor;
        let Type::Scalar(ty) = self.ty()? else { return start.expected("a scalar constant") };
        self.cursor.descend()?;
        let value = self.scalar(ty)?;
        self.cursor.ascend();
        Ok((ty, value))
    }

    fn place(&mut self) -> Result<Place> {
        let start = self.cursor;
        let name = self.cursor.name(b'@')?;
        match self.module.find_symbol(name) {
            Some(symbol) => Ok(Place { symbol, block: None }),
            None => start.error(format!("`@{name}` is never declared")),
        }
    }

    fn scalar(&mut self, ty: Scalar) -> Result<Sum> {
        if let Scalar::Int(_) = ty
            && let Some(number) = self.cursor.eat_number("")
        {
            return Ok(Sum::number(number.into()));
        }
        let start = self.cursor;
        if self.cursor.peek() == b'@' {
            return Ok(Sum { plus: Some(self.place()?), ..Sum::default() });
        }
        let word = self.cursor.word();
        if word.starts_with(|c: char| c.is_ascii_digit() || c == '-') || word.starts_with("u0x") {
            let value = match ty {
                Scalar::Int(bits) => integer(word, bits),
                Scalar::Float(kind) => float(word, kind).map(Sum::number),
                Scalar::Ptr(_) => None,
            };
            return value.map_or_else(|| start.expected(&format!("a value of type `{ty}`")), Ok);
        }
        match word {
            "false" | "null" | "zeroinitializer" | "undef" | "poison" => return Ok(Sum::default()),
            "true" => return Ok(Sum::number(1)),
            "dso_local_equivalent" | "no_cfi" => {
                return Ok(Sum { plus: Some(self.place()?), ..Sum::default() });
            }
            _ => {}
        }
        self.cursor.skip_attributes_before_operands()?;
        if !self.cursor.eat(b'(') {
            return start.expected("a constant");
        }
        let value = self.expression(start, word)?;
        self.cursor.expect(b')')?;
        Ok(value)
    }

    /// Evaluates what stands between the parentheses of a constant expression.
    fn expression(&mut self, start: Cursor, operator: &str) -> Result<Sum> {
        let unknown = || start.error(format!("this `{operator}` is no address plus or minus a number"));
        match operator {
            "blockaddress" => {
                let symbol = self.place()?.symbol;
                self.cursor.expect(b',')?;
                let block = Some(self.cursor.name(b'%')?.into());
                Ok(Sum { plus: Some(Place { symbol, block }), ..Sum::default() })
            }
            "getelementptr" => {
                let source = self.ty()?;
                self.cursor.expect(b',')?;
                let (base, mut indices) = (self.typed_scalar()?.1, SmallVec::<[i64; 4]>::new());
                while self.cursor.eat(b',') {
                    self.cursor.eat_word("inrange");
                    let (ty, index) = self.typed_scalar()?;
                    if index.plus.is_some() {
                        return unknown();
                    }
                    let unused = 64u32.saturating_sub(ty.bits());
                    indices.push((index.low() << unused) as i64 >> unused);
                }
                let Some(offset) = self.module.offset_of(source, &indices) else { return unknown() };
                let low = base.low().wrapping_add_signed(offset);
                Ok(base.with_low(low))
            }
            "bitcast" | "addrspacecast" | "inttoptr" | "ptrtoint" | "ptrtoaddr" | "trunc" => {
                let (from, value) = self.typed_scalar()?;
                self.cursor.expect_word("to")?;
                self.ty()?;
                let low = value.low() & u64::MAX >> 64u32.saturating_sub(from.bits());
                Ok(if from.bits() <= 64 { value.with_low(low) } else { value })
            }
            "add" | "sub" => {
                let (ty, a) = self.typed_scalar()?;
                self.cursor.expect(b',')?;
                let mut b = self.typed_scalar()?.1;
                if operator == "sub" {
                    b = Sum { limbs: smallvec![b.low().wrapping_neg()], plus: b.minus, minus: b.plus };
                }
                if ty.bits() > 64
                    || (a.plus.is_some() && b.plus.is_some())
                    || (a.minus.is_some() && b.minus.is_some())
                {
                    return unknown();
                }
                let limbs = smallvec![a.low().wrapping_add(b.low())];
                Ok(Sum { limbs, plus: a.plus.or(b.plus), minus: a.minus.or(b.minus) })
            }
            _ => unknown(),
        }
    }
}

/// An integer of any width, in two's complement.
fn integer(word: &str, bits: u32) -> Option<Sum> {
    let (digits, radix) =
        word.strip_prefix("u0x").map_or((word.trim_start_matches('-'), 10), |hex| (hex, 16));
    let mut limbs: SmallVec<[u64; 2]> = smallvec![0; bits.div_ceil(64) as usize];
    let mut multiply_add = |factor: u64, flip: u64, mut carry: u64| {
        limbs.iter_mut().for_each(|limb| (*limb, carry) = (*limb ^ flip).carrying_mul(factor, carry));
    };
    for digit in digits.chars() {
        multiply_add(radix.into(), 0, digit.to_digit(radix)?.into());
    }
    if word.starts_with('-') {
        multiply_add(1, u64::MAX, 1);
    }
    Some(Sum { limbs, ..Sum::default() })
}

/// The bits of a floating-point literal. Those without a letter after `0x` are spelt as doubles.
fn float(word: &str, kind: FloatKind) -> Option<u128> {
    let hex = |digits: &str| u128::from_str_radix(digits, 16).ok();
    let double = match word.strip_prefix("0x").and_then(|rest| rest.split_at_checked(1)) {
        Some(("K" | "H" | "R", digits)) => return hex(digits),
        Some(("L" | "M", digits)) => return Some(hex(digits)?.rotate_left(64)),
        Some(_) => u64::try_from(hex(&word[2..])?).ok()?,
        None => word.parse::<f64>().ok()?.to_bits(),
    };
    let (exponent_bits, fraction_bits) = match kind {
        FloatKind::Double => return Some(double.into()),
        FloatKind::Single => (8, 23),
        FloatKind::Half => (5, 10),
        FloatKind::BFloat => (8, 7),
        _ => return None,
    };
    // The value is exact in the narrower format, so its fields only move.
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i64, double & ((1 << 52) - 1));
    let (top, dropped) = ((1i64 << exponent_bits) - 1, 52 - fraction_bits);
    let magnitude = match exponent - 1023 + top / 2 {
        _ if exponent == 0x7ff => (top as u64) << fraction_bits | fraction >> dropped,
        biased @ ..=0 => (fraction | 1 << 52).checked_shr((dropped + 1 - biased) as u32).unwrap_or(0),
        biased if biased < top => (biased as u64) << fraction_bits | fraction >> dropped,
        _ => return None,
    };
    Some((double >> 63 << (exponent_bits + fraction_bits) | magnitude).into())
}
