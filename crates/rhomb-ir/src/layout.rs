//! Sizes, alignments and field offsets, as the module's `target datalayout` gives them.

use std::collections::BTreeMap;

use crate::{Compound, Module, Scalar, Type};

/// Types nested deeper than this have no layout. That also ends a struct that contains itself.
const MAX_DEPTH: u32 = 64;

/// ABI alignments in bits, keyed by width in bits. The defaults are those of the language reference.
#[derive(Debug)]
pub(crate) struct DataLayout {
    ints: BTreeMap<u64, u64>,
    floats: BTreeMap<u64, u64>,
    vectors: BTreeMap<u64, u64>,
    /// Size and alignment by address space.
    pointers: BTreeMap<u64, (u64, u64)>,
}

impl DataLayout {
    pub(crate) fn parse(text: &str) -> Self {
        let mut layout = Self {
            ints: [(1, 8), (8, 8), (16, 16), (32, 32), (64, 32)].into(),
            floats: [(16, 16), (32, 32), (64, 64), (128, 128)].into(),
            vectors: [(64, 64), (128, 128)].into(),
            pointers: [(0, (64, 64))].into(),
        };
        for spec in text.split('-') {
            let Some((kind, rest)) = spec.split_at_checked(1) else { continue };
            let numbers: Vec<u64> = rest.split(':').map(|field| field.parse().unwrap_or(0)).collect();
            match (kind, &numbers[..]) {
                ("i", &[bits, align, ..]) => drop(layout.ints.insert(bits, align)),
                ("f", &[bits, align, ..]) => drop(layout.floats.insert(bits, align)),
                ("v", &[bits, align, ..]) => drop(layout.vectors.insert(bits, align)),
                ("p", &[space, bits, align, ..]) => drop(layout.pointers.insert(space, (bits, align))),
                _ => {}
            }
        }
        layout
    }

    /// Width and alignment, both in bits.
    fn scalar(&self, scalar: Scalar) -> (u64, u64) {
        match scalar {
            Scalar::Int(bits) => {
                let bits = u64::from(bits);
                let entry = self.ints.range(bits..).next().or(self.ints.last_key_value());
                (bits, entry.map_or(8, |(_, &align)| align))
            }
            Scalar::Float(kind) => {
                let bits = u64::from(kind.bits());
                (bits, self.floats.get(&bits).copied().unwrap_or(bits.next_power_of_two()))
            }
            Scalar::Ptr(space) => *self.pointers.get(&space.into()).unwrap_or(&self.pointers[&0]),
        }
    }
}

#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    align: u64,
}

impl Module {
    /// The distance in bytes between neighbours in an array of `ty`, if the type has a fixed size.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        Some(self.extent(ty, 0)?.size)
    }

    /// The ABI alignment of `ty` in bytes.
    pub fn align_of(&self, ty: Type) -> Option<u64> {
        Some(self.extent(ty, 0)?.align)
    }

    /// The byte offset of field `index`, or `None` if `ty` is not a struct with such a field.
    pub fn field_offset(&self, ty: Type, index: usize) -> Option<u64> {
        let Compound::Struct { fields, packed } = &*self.types.resolve(ty)? else { return None };
        let field = self.extent(*fields.get(index)?, 0)?;
        let before = self.unpadded_struct(&fields[..index], *packed, 0)?;
        before.size.checked_next_multiple_of(if *packed { 1 } else { field.align })
    }

    fn unpadded_struct(&self, fields: &[Type], packed: bool, depth: u32) -> Option<Extent> {
        fields.iter().try_fold(Extent { size: 0, align: 1 }, |so_far, &field| {
            let field = self.extent(field, depth + 1)?;
            let align = if packed { 1 } else { field.align };
            let size = so_far.size.checked_next_multiple_of(align)?.checked_add(field.size)?;
            Some(Extent { size, align: so_far.align.max(align) })
        })
    }

    fn extent(&self, ty: Type, depth: u32) -> Option<Extent> {
        let from_bits =
            |(bits, align): (u64, u64)| Extent { size: bits.div_ceil(8), align: align.div_ceil(8).max(1) };
        let Extent { size, align } = match ty {
            _ if depth > MAX_DEPTH => return None,
            Type::Scalar(scalar) => from_bits(self.layout.scalar(scalar)),
            Type::Vector(element, len) => {
                let bits = self.layout.scalar(element).0.checked_mul(len.into())?;
                from_bits((
                    bits,
                    self.layout.vectors.get(&bits).copied().or(bits.checked_next_power_of_two())?,
                ))
            }
            _ => match &*self.types.resolve(ty)? {
                Compound::Array(element, len) => {
                    let element = self.extent(*element, depth + 1)?;
                    Extent { size: element.size.checked_mul(*len)?, align: element.align }
                }
                Compound::Struct { fields, packed } => self.unpadded_struct(fields, *packed, depth)?,
                _ => return None,
            },
        };
        Some(Extent { size: size.checked_next_multiple_of(align)?, align })
    }
}
