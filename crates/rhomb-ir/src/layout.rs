//! Sizes, alignments and field offsets, as the module's `target datalayout` gives them.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use crate::{Compound, Map, Module, Scalar, Type};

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
    compounds: RwLock<Map<Type, Arc<Layout>>>,
}

impl DataLayout {
    pub(crate) fn parse(text: &str) -> Self {
        let mut layout = Self {
            ints: [(1, 8), (8, 8), (16, 16), (32, 32), (64, 32)].into(),
            floats: [(16, 16), (32, 32), (64, 64), (128, 128)].into(),
            vectors: [(64, 64), (128, 128)].into(),
            pointers: [(0, (64, 64))].into(),
            compounds: RwLock::default(),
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

/// How an array or a struct lies in memory, in bytes.
#[derive(Debug)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    pub members: Members,
    /// How many levels of arrays and structs it has.
    height: u32,
}

#[derive(Debug)]
pub enum Members {
    Elements { ty: Type, stride: u64, len: u64 },
    Fields(Vec<(u64, Type)>),
}

impl Members {
    /// The offset and type of a member. An array's index may be out of bounds, and its offset wraps.
    pub fn get(&self, index: u64) -> Option<(u64, Type)> {
        match self {
            Self::Elements { ty, stride, .. } => Some((index.wrapping_mul(*stride), *ty)),
            Self::Fields(fields) => fields.get(usize::try_from(index).ok()?).copied(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, Type)> {
        let len = match self {
            Self::Elements { len, .. } => *len,
            Self::Fields(fields) => fields.len() as u64,
        };
        (0..len).filter_map(|index| self.get(index))
    }
}

#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    align: u64,
    height: u32,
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
        let Members::Fields(fields) = &self.layout_of(ty)?.members else { return None };
        Some(fields.get(index)?.0)
    }

    /// What a `getelementptr` over `source` adds to its pointer, for constant indices.
    pub fn offset_of(&self, source: Type, indices: &[i64]) -> Option<i64> {
        let Some((first, rest)) = indices.split_first() else { return Some(0) };
        let start = (first.wrapping_mul(self.size_of(source)? as i64), source);
        let step = |(offset, ty): (i64, Type), &index: &i64| {
            let (more, member) = match ty {
                Type::Vector(lane, _) => {
                    ((index as u64).wrapping_mul((lane.bits() / 8).into()), Type::Scalar(lane))
                }
                _ => self.layout_of(ty)?.members.get(index as u64)?,
            };
            Some((offset.wrapping_add_unsigned(more), member))
        };
        Some(rest.iter().try_fold(start, step)?.0)
    }

    /// `None` unless `ty` is an array or a struct of fixed size.
    pub fn layout_of(&self, ty: Type) -> Option<Arc<Layout>> {
        self.nested_layout(ty, 0)
    }

    fn nested_layout(&self, ty: Type, depth: u32) -> Option<Arc<Layout>> {
        let known = &self.layout.compounds;
        if let Some(layout) = known.read().unwrap_or_else(PoisonError::into_inner).get(&ty) {
            return Some(layout.clone());
        }
        let mut whole = Extent { size: 0, align: 1, height: 0 };
        let members = match &*self.types.resolve(ty).filter(|_| depth <= MAX_DEPTH)? {
            &Compound::Array(ty, len) => {
                let element = self.extent(ty, depth + 1)?;
                whole = Extent { size: element.size.checked_mul(len)?, ..element };
                Members::Elements { ty, stride: element.size, len }
            }
            Compound::Struct { fields, packed } => {
                let place = |&ty: &Type| {
                    let field = self.extent(ty, depth + 1)?;
                    let align = if *packed { 1 } else { field.align };
                    let offset = whole.size.checked_next_multiple_of(align)?;
                    whole.size = offset.checked_add(field.size)?;
                    (whole.align, whole.height) = (whole.align.max(align), whole.height.max(field.height));
                    Some((offset, ty))
                };
                Members::Fields(fields.iter().map(place).collect::<Option<_>>()?)
            }
            _ => return None,
        };
        // The limit holds for the whole height, so that the answer does not depend on what is known already.
        let height = Some(whole.height + 1).filter(|&height| height <= MAX_DEPTH)?;
        let size = whole.size.checked_next_multiple_of(whole.align)?;
        let layout = Arc::new(Layout { size, align: whole.align, members, height });
        known.write().unwrap_or_else(PoisonError::into_inner).insert(ty, layout.clone());
        Some(layout)
    }

    fn extent(&self, ty: Type, depth: u32) -> Option<Extent> {
        let (bits, align) = match ty {
            Type::Scalar(scalar) => self.layout.scalar(scalar),
            Type::Vector(element, len) => {
                let bits = self.layout.scalar(element).0.checked_mul(len.into())?;
                (bits, self.layout.vectors.get(&bits).copied().or(bits.checked_next_power_of_two())?)
            }
            _ => {
                let Layout { size, align, height, .. } = *self.nested_layout(ty, depth)?;
                return Some(Extent { size, align, height });
            }
        };
        let align = align.div_ceil(8).max(1);
        Some(Extent { size: bits.div_ceil(8).checked_next_multiple_of(align)?, align, height: 0 })
    }
}
