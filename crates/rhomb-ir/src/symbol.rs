//! What a linker needs to know about functions and globals, and the bytes of constants.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, entity_impl};

use crate::inst::keywords;
use crate::read::{self, ParseError};
use crate::{FunctionId, MetaId, Module, Passing, Text, Type};

/// Functions come first, each with the number of its [`FunctionId`], and then the globals.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

keywords! {
    Linkage {
        External = "external", Private = "private", Internal = "internal",
        AvailableExternally = "available_externally", LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr",
        Weak = "weak", WeakOdr = "weak_odr", Common = "common", Appending = "appending",
        ExternWeak = "extern_weak",
    }
}

keywords! {
    Visibility { Default = "default", Hidden = "hidden", Protected = "protected" }
}

keywords! {
    ThreadModel {
        GeneralDynamic = "generaldynamic", LocalDynamic = "localdynamic",
        InitialExec = "initialexec", LocalExec = "localexec",
    }
}

#[derive(Debug)]
pub struct Symbol<'a> {
    /// The name in an object file.
    pub name: Cow<'a, [u8]>,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub thread_model: Option<ThreadModel>,
    pub section: Option<Cow<'a, [u8]>>,
    /// The comdat of which a link keeps one copy.
    pub comdat: Option<Cow<'a, [u8]>>,
    pub align: Option<u64>,
    /// The first keyword that changes the symbol's meaning in a way that no field here expresses.
    pub unexpressed: Option<&'a str>,
    pub kind: SymbolKind<'a>,
}

#[derive(Debug)]
pub enum SymbolKind<'a> {
    Function(FunctionSymbol<'a>),
    Variable { ty: Type, is_constant: bool, initializer: Option<ConstantText> },
    Alias { ty: Type, target: ConstantText },
    IndirectFunction { resolver: ConstantText },
}

#[derive(Debug)]
pub struct FunctionSymbol<'a> {
    pub id: FunctionId,
    pub result: Passing,
    /// As written, so with references such as `#0`.
    pub attributes: Vec<&'a str>,
    pub personality: Option<SymbolId>,
    pub subprogram: Option<MetaId>,
}

/// A constant in the module's text that is not read yet.
#[derive(Clone, Copy, Debug)]
pub struct ConstantText {
    pub(crate) ty: Type,
    pub(crate) offset: usize,
}

/// A constant as it lies in little-endian memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// All bytes past these are zero.
    pub bytes: Vec<u8>,
    pub links: Vec<Link>,
    /// The positions of the `undef` and `poison` lanes, if the constant is a vector.
    pub undefined_lanes: Vec<u32>,
}

/// `width` bytes at `offset` that hold `plus - minus + addend`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub offset: u64,
    pub width: u8,
    pub plus: Place,
    pub minus: Option<Place>,
    pub addend: i64,
}

/// The address of a symbol, or of the named block of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub symbol: SymbolId,
    pub block: Option<Text>,
}

impl Data {
    /// The `count` bits from bit `start` on. At most 64.
    pub fn bits(&self, start: u64, count: u32) -> u64 {
        let bytes = self.bytes.iter().skip((start / 8) as usize).take(9).rev();
        let window = bytes.fold(0u128, |high, &byte| high << 8 | u128::from(byte));
        (window >> (start % 8) & ((1 << count) - 1)) as u64
    }
}

impl Module {
    pub fn symbol_ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.functions.len() + self.globals.len()).map(SymbolId::new)
    }

    pub fn find_symbol(&self, name: &str) -> Option<SymbolId> {
        let function = self.function_names.get_index_of(name);
        function.or_else(|| Some(self.functions.len() + self.globals.get_index_of(name)?)).map(SymbolId::new)
    }

    pub fn symbol(&self, id: SymbolId) -> Result<Symbol<'_>, ParseError> {
        let symbol = match id.index().checked_sub(self.functions.len()) {
            Some(index) => read::global_symbol(self, &self.globals[index]),
            None => read::function_symbol(self, FunctionId::new(id.index())),
        };
        symbol.map_err(|fault| fault.locate(&self.text))
    }

    pub fn initializer(&self, constant: ConstantText) -> Result<Data, ParseError> {
        read::data(self, constant.ty, &self.text, constant.offset).map_err(|fault| fault.locate(&self.text))
    }

    /// The bytes of an operand that is spelt `text`. An error's place is relative to that text.
    pub fn evaluate(&self, ty: Type, text: &str) -> Result<Data, ParseError> {
        read::data(self, ty, text, 0).map_err(|fault| fault.locate(text))
    }

    /// Whether the module has `module asm`.
    pub fn has_assembly(&self) -> bool {
        self.has_assembly
    }

    pub fn source_filename(&self) -> Option<Cow<'_, [u8]>> {
        self.source_filename.clone().map(|span| read::unquoted(&self.text[span]))
    }
}
