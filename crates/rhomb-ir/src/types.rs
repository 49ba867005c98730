//! Types. Scalars and fixed vectors are plain values; the rest are interned in [`Types`].

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use itertools::Itertools;

use crate::inst::keywords;
use crate::{Map, Set, Text};

keywords! {
    /// A floating-point format.
    FloatKind {
        Half = "half", BFloat = "bfloat", Single = "float", Double = "double",
        X87 = "x86_fp80", Quad = "fp128", DoubleDouble = "ppc_fp128",
    }
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Single => 32,
            Self::Double => 64,
            Self::X87 => 80,
            Self::Quad | Self::DoubleDouble => 128,
        }
    }
}

/// A type that can be a vector's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Int(u32),
    Float(FloatKind),
    /// A pointer into the given address space.
    Ptr(u32),
}

impl Scalar {
    /// The width in bits, for a target whose pointers have 64.
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Float(kind) => kind.bits(),
            Self::Ptr(_) => 64,
        }
    }
}

/// An index into [`Types`]. It has no order, since its number depends on which bodies were parsed first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CompoundId(u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    #[default]
    Void,
    Scalar(Scalar),
    Vector(Scalar, u32),
    Label,
    Metadata,
    Token,
    Compound(CompoundId),
}

impl Type {
    pub const BOOL: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const PTR: Self = Self::Scalar(Scalar::Ptr(0));

    pub const fn int(bits: u32) -> Self {
        Self::Scalar(Scalar::Int(bits))
    }

    /// The width of a scalar integer type.
    pub fn int_bits(self) -> Option<u32> {
        match self {
            Self::Scalar(Scalar::Int(bits)) => Some(bits),
            _ => None,
        }
    }

    pub fn is_ptr(self) -> bool {
        matches!(self, Self::Scalar(Scalar::Ptr(_)))
    }

    /// The type itself if it is a scalar, or the element of a fixed vector.
    pub fn element(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => Some(scalar),
            _ => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(kind) => f.write_str(kind.keyword()),
            Self::Ptr(0) => f.write_str("ptr"),
            Self::Ptr(space) => write!(f, "ptr addrspace({space})"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Compound {
    Array(Type, u64),
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
    /// A struct by name, without the `%`. [`Types::resolve`] gives its body.
    Named(Text),
    ScalableVector(Scalar, u32),
    Function {
        ret: Type,
        params: Vec<Type>,
        variadic: bool,
    },
    /// A target's own type, such as `x86_amx`, as it was spelt.
    Target(Text),
}

/// The compound types of one module. Bodies that parse in parallel share the table.
#[derive(Debug, Default)]
pub struct Types {
    compounds: RwLock<Set<Arc<Compound>>>,
    /// Each named type, and its body unless it is opaque.
    pub(crate) named: Map<Text, (Type, Option<Type>)>,
}

impl Types {
    pub fn intern(&self, compound: Compound) -> Type {
        let known = self.compounds.read().unwrap_or_else(PoisonError::into_inner).get_index_of(&compound);
        let index = known.unwrap_or_else(|| {
            self.compounds.write().unwrap_or_else(PoisonError::into_inner).insert_full(Arc::new(compound)).0
        });
        Type::Compound(CompoundId(index as u32))
    }

    pub(crate) fn by_name(&self, name: &str) -> Type {
        self.named.get(name).map_or_else(|| self.intern(Compound::Named(name.into())), |&(ty, _)| ty)
    }

    pub fn compound(&self, ty: Type) -> Option<Arc<Compound>> {
        let Type::Compound(CompoundId(index)) = ty else { return None };
        Some(self.compounds.read().unwrap_or_else(PoisonError::into_inner)[index as usize].clone())
    }

    /// Like [`Self::compound`], but gives the body of a named struct.
    pub fn resolve(&self, ty: Type) -> Option<Arc<Compound>> {
        let compound = self.compound(ty)?;
        match &*compound {
            Compound::Named(name) => self.compound(self.named.get(name)?.1?),
            _ => Some(compound),
        }
    }

    /// The type of member `index` of an array, a struct or a vector.
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        if let Type::Vector(element, _) = ty {
            return Some(Type::Scalar(element));
        }
        match &*self.resolve(ty)? {
            Compound::Array(element, _) => Some(*element),
            Compound::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            Compound::ScalableVector(element, _) => Some(Type::Scalar(*element)),
            _ => None,
        }
    }

    /// A type of the same shape as `ty` (scalar, fixed or scalable vector) with another element.
    #[inline]
    pub fn with_element(&self, ty: Type, element: Scalar) -> Type {
        match ty {
            Type::Vector(_, len) => Type::Vector(element, len),
            Type::Compound(_)
                if let Some(&Compound::ScalableVector(_, len)) = self.compound(ty).as_deref() =>
            {
                self.intern(Compound::ScalableVector(element, len))
            }
            _ => Type::Scalar(element),
        }
    }

    /// Displays `ty` in LLVM's syntax.
    pub fn show(&self, ty: Type) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(ty, f))
    }

    fn write(&self, ty: Type, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[Type]| types.iter().map(|&ty| self.show(ty).to_string()).collect_vec();
        match (ty, self.compound(ty).as_deref()) {
            (_, Some(Compound::Array(element, len))) => write!(f, "[{len} x {}]", self.show(*element)),
            (_, Some(Compound::Struct { fields, packed: false })) => {
                write!(f, "{{ {} }}", list(fields).join(", "))
            }
            (_, Some(Compound::Struct { fields, packed: true })) => {
                write!(f, "<{{ {} }}>", list(fields).join(", "))
            }
            (_, Some(Compound::Named(name))) => write!(f, "%{name}"),
            (_, Some(Compound::ScalableVector(element, len))) => write!(f, "<vscale x {len} x {element}>"),
            (_, Some(Compound::Function { ret, params, variadic })) => {
                let mut params = list(params);
                params.extend(variadic.then(|| "...".to_owned()));
                write!(f, "{} ({})", self.show(*ret), params.join(", "))
            }
            (_, Some(Compound::Target(text))) => f.write_str(text),
            (Type::Scalar(scalar), _) => write!(f, "{scalar}"),
            (Type::Vector(element, len), _) => write!(f, "<{len} x {element}>"),
            (Type::Label, _) => f.write_str("label"),
            (Type::Metadata, _) => f.write_str("metadata"),
            (Type::Token, _) => f.write_str("token"),
            (Type::Void | Type::Compound(_), _) => f.write_str("void"),
        }
    }
}
