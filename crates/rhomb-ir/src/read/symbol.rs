//! The keywords around a function or a global: linkage, section, alignment and so on.

use std::borrow::Cow;

use super::Result;
use super::cursor::{Cursor, starts_type};
use super::lean::{is_foreign_convention, passing};
use crate::{
    ConstantText, FunctionId, FunctionSymbol, Global, Linkage, MetaId, Module, Passing, Symbol, SymbolKind,
    ThreadModel, Type, Visibility,
};

/// The bytes that a name or string stands for. Within quotes, `\XX` is a byte and `\\` a backslash.
pub(crate) fn unquoted(text: &str) -> Cow<'_, [u8]> {
    let mut rest = text.trim_matches('"');
    let mut bytes = Vec::new();
    while let Some((before, after)) = rest.split_once('\\') {
        let byte = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend_from_slice(before.as_bytes());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = if byte.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    if bytes.is_empty() {
        return rest.as_bytes().into();
    }
    bytes.extend_from_slice(rest.as_bytes());
    bytes.into()
}

/// A leading `\01` asks that a name be left unmangled, which on ELF it is anyway.
fn linker_name(name: &str) -> Cow<'_, [u8]> {
    unquoted(name.strip_prefix("\"\\01").unwrap_or(name))
}

struct SymbolParser<'a> {
    module: &'a Module,
    cursor: Cursor<'a>,
    name: &'a str,
    symbol: Symbol<'a>,
}

pub(crate) fn global_symbol<'a>(module: &'a Module, global: &Global) -> Result<Symbol<'a>> {
    let mut cursor = Cursor::new(&module.text, global.offset);
    let name = cursor.name(b'@')?;
    cursor.expect(b'=')?;
    let mut parser = SymbolParser::new(module, cursor, name);
    let is_declaration = matches!(cursor.peek_word(), "external" | "extern_weak");
    parser.prefix(|word| matches!(word, "global" | "constant" | "alias" | "ifunc"))?;
    let cursor = &mut parser.cursor;
    let (keyword, ty) = (cursor.word(), cursor.ty(&module.types)?);
    parser.symbol.kind = if let "global" | "constant" = keyword {
        let initializer = (!is_declaration).then_some(ConstantText { ty, offset: cursor.pos });
        SymbolKind::Variable { ty, is_constant: keyword == "constant", initializer }
    } else {
        cursor.expect(b',')?;
        if starts_type(cursor.peek_word()) {
            cursor.ty(&module.types)?;
        }
        let target = ConstantText { ty: Type::PTR, offset: cursor.pos };
        match keyword {
            "alias" => SymbolKind::Alias { ty, target },
            _ => SymbolKind::IndirectFunction { resolver: target },
        }
    };
    parser.cursor = Cursor::new(&module.text, global.suffix);
    while !parser.cursor.at_line_start() || parser.cursor.peek() == b',' {
        if !(parser.cursor.eat(b',') && parser.placement()?) {
            parser.cursor.skip()?;
        }
    }
    Ok(parser.symbol)
}

pub(crate) fn function_symbol(module: &Module, id: FunctionId) -> Result<Symbol<'_>> {
    let entry = module.entry(id);
    let text = &module.text[..entry.body.map_or(entry.span.end, |body| body - 1)];
    let mut parser = SymbolParser::new(module, Cursor::new(text, entry.span.start), &entry.signature.name);
    parser.cursor.word();
    while parser.cursor.peek() == b'!' {
        parser.cursor.name(b'!')?;
    }
    let result = parser.prefix(starts_type)?;
    let mut function =
        FunctionSymbol { id, result, attributes: Default::default(), personality: None, subprogram: None };
    parser.cursor = Cursor::new(text, entry.suffix.min(text.len()));
    while !parser.cursor.at_end() {
        if parser.placement()? {
            continue;
        }
        let cursor = &mut parser.cursor;
        let start = cursor.pos;
        match cursor.peek() {
            b'!' => {
                let (kind, node) = (cursor.name(b'!')?, cursor.name(b'!')?);
                function.subprogram =
                    node.parse().ok().filter(|_| kind == "dbg").map(MetaId).or(function.subprogram);
            }
            b'#' => {
                cursor.name(b'#')?;
                function.attributes.push(cursor.since(start));
            }
            _ => match cursor.peek_word() {
                "personality" => {
                    cursor.word();
                    cursor.ty(&module.types)?;
                    function.personality = module.find_symbol(cursor.name(b'@')?);
                }
                "unnamed_addr" | "local_unnamed_addr" => drop(cursor.word()),
                word @ ("prefix" | "prologue" | "gc") => {
                    parser.symbol.unexpressed = Some(word);
                    break;
                }
                _ => {
                    cursor.skip()?;
                    if cursor.eat(b'=') || cursor.peek() == b'(' {
                        cursor.skip()?;
                    }
                    function.attributes.push(cursor.since(start));
                }
            },
        }
    }
    parser.symbol.kind = SymbolKind::Function(function);
    Ok(parser.symbol)
}

impl<'a> SymbolParser<'a> {
    fn new(module: &'a Module, cursor: Cursor<'a>, name: &'a str) -> Self {
        let symbol = Symbol {
            name: linker_name(name),
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            thread_model: None,
            section: None,
            comdat: None,
            align: None,
            unexpressed: None,
            kind: SymbolKind::Variable { ty: Type::Void, is_constant: false, initializer: None },
        };
        Self { module, cursor, name, symbol }
    }

    /// Parses the keywords before the type, and returns what they say about a function's result.
    fn prefix(&mut self, stop: impl Fn(&str) -> bool + Copy) -> Result<Passing> {
        let (start, symbol) = (self.cursor, &mut self.symbol);
        let result = passing(&mut self.cursor, &self.module.types, stop)?;
        let mut words = start;
        while words.pos < self.cursor.pos {
            match words.peek_word() {
                "dso_local" => symbol.dso_local = true,
                "thread_local" => {
                    let mut inside = words;
                    inside.word();
                    let named = inside.eat(b'(').then(|| ThreadModel::from_keyword(inside.word()));
                    symbol.thread_model = named.flatten().or(Some(ThreadModel::GeneralDynamic));
                }
                word if word == "addrspace" || is_foreign_convention(word) => symbol.unexpressed = Some(word),
                word => {
                    symbol.linkage = Linkage::from_keyword(word).unwrap_or(symbol.linkage);
                    symbol.visibility = Visibility::from_keyword(word).unwrap_or(symbol.visibility);
                }
            }
            words.skip()?;
        }
        Ok(result)
    }

    /// Parses `section`, `comdat` or `align`, if one of them comes next.
    fn placement(&mut self) -> Result<bool> {
        let cursor = &mut self.cursor;
        if cursor.eat_word("align") {
            let at = *cursor;
            let align = cursor.number::<u64>()?;
            if !align.is_power_of_two() || align > 1 << 32 {
                return at.error("an alignment must be a power of two, and at most 2^32");
            }
            self.symbol.align = Some(align);
        } else if cursor.eat_word("section") {
            self.symbol.section = Some(unquoted(cursor.string()?));
        } else if cursor.eat_word("comdat") {
            let mut name = self.name;
            if cursor.eat(b'(') {
                name = cursor.name(b'$')?;
                cursor.expect(b')')?;
            }
            self.symbol.comdat = (!self.module.repeatable_comdats.contains(name)).then(|| linker_name(name));
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
