//! A module: its text, and an index of the entities in it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::layout::DataLayout;
use crate::read::{self, ParseError};
use crate::{Function, LeanBody, Map, MetaId, Set, Signature, Text, Type, Types};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

/// A declared or defined function.
#[derive(Debug)]
pub struct FunctionEntry {
    pub signature: Signature,
    /// From `define` or `declare` to the end of the entity.
    pub(crate) span: Range<usize>,
    /// The offset just after the body's `{`.
    pub(crate) body: Option<usize>,
    /// The offset of what follows the parameters.
    pub(crate) suffix: usize,
}

impl FunctionEntry {
    /// The length of the function's text in bytes.
    pub fn text_len(&self) -> usize {
        self.span.len()
    }

    pub fn is_defined(&self) -> bool {
        self.body.is_some()
    }
}

/// A global variable, alias or ifunc.
#[derive(Debug)]
pub struct Global {
    /// A variable has storage of its own, unlike an alias.
    pub is_variable: bool,
    /// Whether this module has the definition that will be used.
    pub is_defined: bool,
    pub ty: Type,
    /// Where it starts, and what follows its initialiser.
    pub(crate) offset: usize,
    pub(crate) suffix: usize,
}

#[derive(Debug)]
pub struct Module {
    pub(crate) text: Cow<'static, str>,
    pub(crate) triple: Text,
    pub(crate) layout: DataLayout,
    pub(crate) types: Types,
    pub(crate) functions: PrimaryMap<FunctionId, FunctionEntry>,
    pub(crate) function_names: Map<Text, FunctionId>,
    pub(crate) globals: Map<Text, Global>,
    /// What stands between the braces of each `attributes #N`.
    pub(crate) attribute_groups: Map<u32, Range<usize>>,
    /// What follows the `=` of each `!N`.
    pub(crate) metadata: Map<MetaId, Range<usize>>,
    /// The operands of `!llvm.module.flags`.
    pub(crate) flags: Range<usize>,
    pub(crate) source_filename: Option<Range<usize>>,
    pub(crate) has_assembly: bool,
    /// The comdats of kind `nodeduplicate`.
    pub(crate) repeatable_comdats: Set<Text>,
    pub(crate) block_address_owners: OnceLock<Set<FunctionId>>,
}

impl Module {
    /// Indexes `text`. Function bodies are skipped until [`Self::function`] asks for them.
    pub fn parse(text: impl Into<Cow<'static, str>>) -> Result<Self, ParseError> {
        read::module(text.into())
    }

    /// Parses the body of a defined function.
    pub fn function(&self, id: FunctionId) -> Result<Function, ParseError> {
        let body = read::function(self, &self.functions[id], read::Detail::Full, None);
        body.map(|body| body.func).map_err(|fault| fault.locate(&self.text))
    }

    /// Parses the body of a defined function for a back end. It takes over the memory of `spent`.
    pub fn lean_function(&self, id: FunctionId, spent: Option<LeanBody>) -> Result<LeanBody, ParseError> {
        read::function(self, &self.functions[id], read::Detail::Lean, spent)
            .map_err(|fault| fault.locate(&self.text))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The target triple; empty if the module names none.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    pub fn types(&self) -> &Types {
        &self.types
    }

    pub fn entry(&self, id: FunctionId) -> &FunctionEntry {
        &self.functions[id]
    }

    /// The functions that have a body, in the order of the text.
    pub fn definitions(&self) -> impl Iterator<Item = FunctionId> {
        self.functions.iter().filter(|(_, entry)| entry.is_defined()).map(|(id, _)| id)
    }

    pub fn find_function(&self, name: &str) -> Option<FunctionId> {
        self.function_names.get(name).copied()
    }

    pub fn find_global(&self, name: &str) -> Option<&Global> {
        self.globals.get(name)
    }

    /// Whether a `blockaddress` anywhere names a block of this function.
    pub fn takes_block_address(&self, id: FunctionId) -> bool {
        let owners = self.block_address_owners.get_or_init(|| {
            self.text
                .split("blockaddress(@")
                .skip(1)
                .filter_map(|rest| self.find_function(rest.split(',').next()?))
                .collect()
        });
        owners.contains(&id)
    }

    /// Whether a function or global has this name.
    pub fn has_symbol(&self, name: &str) -> bool {
        self.function_names.contains_key(name) || self.globals.contains_key(name)
    }

    /// The attributes in `text`, with references such as `#0` expanded.
    pub fn attributes<'a>(&'a self, text: &'a str) -> Words<'a> {
        let mut words = Vec::new();
        for word in Words::split(text).0 {
            let group =
                word.strip_prefix('#').and_then(|id| self.attribute_groups.get(&id.parse::<u32>().ok()?));
            match group {
                Some(span) => words.extend(Words::split(&self.text[span.clone()]).0),
                None => words.push(word),
            }
        }
        Words(words)
    }

    /// An error at byte `offset` of the text.
    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> ParseError {
        ParseError::new(&self.text, offset, message)
    }
}

/// A list of attributes or keywords, such as `nounwind`, `memory(argmem: read)` and `"key"="value"`.
#[derive(Debug)]
pub struct Words<'a>(Vec<&'a str>);

impl<'a> Words<'a> {
    /// Splits at white space that is outside quotes and parentheses.
    pub fn split(text: &'a str) -> Self {
        let (mut quoted, mut depth) = (false, 0i32);
        let is_gap = |c: char| {
            match c {
                '"' => quoted = !quoted,
                '(' if !quoted => depth += 1,
                ')' if !quoted => depth -= 1,
                _ => {}
            }
            c.is_ascii_whitespace() && !quoted && depth == 0
        };
        Self(text.split(is_gap).filter(|word| !word.is_empty()).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied()
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.contains(&word)
    }

    /// The value of `"key"="value"`.
    pub fn value(&self, key: &str) -> Option<&'a str> {
        self.iter().find_map(|word| {
            word.strip_prefix('"')?.strip_prefix(key)?.strip_prefix("\"=\"")?.strip_suffix('"')
        })
    }
}
