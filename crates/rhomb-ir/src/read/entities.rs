//! The top level of a module: everything but function bodies.

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;

use super::cursor::{Cursor, starts_type};
use super::{ParseError, Result};
use crate::layout::DataLayout;
use crate::{FunctionEntry, Global, Map, MetaId, Module, Param, Signature, Types, Words};

pub(crate) fn module(mut text: Cow<'static, str>) -> std::result::Result<Module, ParseError> {
    if text.starts_with('\u{feff}') {
        text.to_mut().remove(0);
    }
    let mut module = Module {
        text: Cow::default(),
        triple: "".into(),
        layout: DataLayout::parse(""),
        types: Types::default(),
        functions: PrimaryMap::new(),
        function_names: Map::default(),
        globals: Map::default(),
        attribute_groups: Map::default(),
        metadata: Map::default(),
        flags: 0..0,
        source_filename: None,
        has_assembly: false,
        repeatable_comdats: Default::default(),
        block_address_owners: Default::default(),
    };
    let mut cursor = Cursor::new(&text, 0);
    if u32::try_from(text.len()).is_err() {
        return Err(ParseError::new(&text, 0, "a module may hold at most 4 GiB of text"));
    }
    while !cursor.at_end() {
        entity(&mut cursor, &mut module).map_err(|fault| fault.locate(&text))?;
    }
    module.text = text;
    Ok(module)
}

fn entity(cursor: &mut Cursor, module: &mut Module) -> Result<()> {
    let start = *cursor;
    match cursor.peek() {
        b'%' => {
            let name = cursor.name(b'%')?;
            cursor.expect(b'=')?;
            cursor.expect_word("type")?;
            let body = if cursor.eat_word("opaque") { None } else { Some(cursor.ty(&module.types)?) };
            let ty = module.types.by_name(name);
            module.types.named.insert(name.into(), (ty, body));
        }
        b'@' => {
            let name = cursor.name(b'@')?;
            cursor.expect(b'=')?;
            let is_kind = |word: &str| matches!(word, "global" | "constant" | "alias" | "ifunc");
            let linkage = cursor.skip_attributes(|word| is_kind(word) || starts_type(word))?;
            let is_defined = !Words::split(linkage)
                .iter()
                .any(|word| matches!(word, "external" | "extern_weak" | "weak" | "linkonce" | "common"));
            if !is_kind(cursor.peek_word()) {
                return cursor.expected("`global`, `constant` or `alias`");
            }
            let is_variable = matches!(cursor.word(), "global" | "constant");
            let ty = cursor.ty(&module.types)?;
            while !cursor.at_line_start() && cursor.peek() != b',' {
                cursor.skip()?;
            }
            let suffix = cursor.end;
            cursor.skip_entity()?;
            check_new_symbol(start, module, name)?;
            module
                .globals
                .insert(name.into(), Global { is_variable, is_defined, ty, offset: start.pos, suffix });
        }
        b'!' => {
            let name = cursor.name(b'!')?;
            cursor.expect(b'=')?;
            let node = cursor.pos;
            cursor.skip_entity()?;
            module.metadata.extend(name.parse().map(|id| (MetaId(id), node..cursor.end)));
            if name == "llvm.module.flags" {
                module.flags = node..cursor.end;
            }
        }
        sigil @ (b'$' | b'^') => {
            let name = cursor.name(sigil)?;
            cursor.skip_entity()?;
            if cursor.since(start.pos).ends_with("nodeduplicate") {
                module.repeatable_comdats.insert(name.into());
            }
        }
        _ => match cursor.word() {
            keyword @ ("define" | "declare") => {
                let (signature, suffix) = signature(cursor, &module.types, keyword == "define")?;
                let body = (keyword == "define").then_some(cursor.pos + 1);
                if body.is_some() {
                    skip_body(cursor)?;
                }
                check_new_symbol(start, module, &signature.name)?;
                let name = signature.name.clone();
                let id = module.functions.push(FunctionEntry {
                    signature,
                    span: start.pos..cursor.end,
                    body,
                    suffix,
                });
                module.function_names.insert(name, id);
            }
            "attributes" => {
                cursor.expect(b'#')?;
                let id = cursor.number()?;
                cursor.expect(b'=')?;
                let open = cursor.pos;
                if cursor.peek() != b'{' {
                    return cursor.expected("`{`");
                }
                cursor.skip()?;
                module.attribute_groups.insert(id, open + 1..cursor.end - 1);
            }
            "target" => {
                let key = cursor.word();
                cursor.expect(b'=')?;
                let value = cursor.string()?.trim_matches('"');
                match key {
                    "triple" => module.triple = value.into(),
                    "datalayout" => module.layout = DataLayout::parse(value),
                    _ => return start.expected("`target triple` or `target datalayout`"),
                }
            }
            "source_filename" => {
                cursor.expect(b'=')?;
                module.source_filename = Some(cursor.pos..cursor.pos + cursor.string()?.len());
            }
            "module" => {
                module.has_assembly = true;
                cursor.skip_entity()?;
            }
            "uselistorder" | "uselistorder_bb" => cursor.skip_entity()?,
            _ => return start.expected("a top-level entity of LLVM IR, such as `define`"),
        },
    }
    Ok(())
}

fn check_new_symbol(at: Cursor, module: &Module, name: &str) -> Result<()> {
    if module.has_symbol(name) { at.error(format!("`@{name}` is defined twice")) } else { Ok(()) }
}

/// Parses from after `define` or `declare` to the body's `{` or the end of the line. Also returns where
/// the suffix starts.
fn signature(cursor: &mut Cursor, types: &Types, has_body: bool) -> Result<(Signature, usize)> {
    let start = cursor.pos;
    while cursor.peek() == b'!' {
        cursor.name(b'!')?;
    }
    cursor.skip_attributes(starts_type)?;
    let prefix = cursor.since(start).into();
    let ret = cursor.ty(types)?;
    let name = cursor.name(b'@')?.into();
    cursor.expect(b'(')?;
    let (mut params, mut variadic) = (Vec::new(), false);
    cursor.list(b')', |cursor| {
        variadic = cursor.eat_word("...");
        if !variadic {
            let ty = cursor.ty(types)?;
            let attributes = cursor.skip_attributes(|_| false)?.into();
            let name = if cursor.peek() == b'%' { Some(cursor.name(b'%')?.into()) } else { None };
            params.push(Param { ty, attributes, name });
        }
        Ok(())
    })?;
    let start = cursor.pos;
    while if has_body { cursor.peek() != b'{' } else { !cursor.at_line_start() } {
        // These take a typed constant, whose braces are not the body's.
        if cursor.eat_word("prefix") || cursor.eat_word("prologue") {
            cursor.ty(types)?;
        }
        cursor.skip()?;
    }
    Ok((Signature { prefix, ret, name, params, variadic, suffix: cursor.since(start).into() }, start))
}

/// Finds the brace that ends a body, looking only at braces, strings and comments.
fn skip_body(cursor: &mut Cursor) -> Result<()> {
    let (bytes, mut pos, mut depth) = (cursor.text.as_bytes(), cursor.pos, 0u32);
    // Comments are many, so they are not sought. `clear` is a place known to be outside of one.
    let mut clear = pos;
    while let Some(found) = memchr::memchr3(b'{', b'}', b'"', &bytes[pos..]) {
        let at = pos + found;
        let until = |end| memchr::memchr(end, &bytes[at + 1..]).map_or(bytes.len(), |len| at + len + 2);
        let in_comment =
            memchr::memrchr2(b';', b'\n', &bytes[clear..at]).is_some_and(|k| bytes[clear + k] == b';');
        pos = at + 1;
        match bytes[at] {
            _ if in_comment => pos = until(b'\n'),
            b'{' => depth += 1,
            b'}' => depth -= 1,
            _ => pos = until(b'"'),
        }
        clear = pos;
        if depth == 0 {
            *cursor = Cursor::new(cursor.text, pos);
            return Ok(());
        }
    }
    cursor.error("this function's body is never closed")
}
