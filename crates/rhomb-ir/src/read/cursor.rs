//! A position in the text, with the lexical rules and the grammar of types.

use std::str::FromStr;

use super::{Fault, Result};
use crate::{Compound, FloatKind, Scalar, Type, Types};

/// Types and constants may nest this deep.
const MAX_NESTING: u32 = 200;
/// The language reference's limit on the width of an integer.
const MAX_INT_BITS: u32 = 1 << 23;

/// The cursor always rests on the first byte of a token, or at the end.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub pos: usize,
    /// The end of the last token.
    pub end: usize,
    depth: u32,
}

const WORD_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

fn is_word_byte(byte: u8) -> bool {
    WORD_BYTES[usize::from(byte)]
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, pos: usize) -> Self {
        let mut cursor = Self { text, pos, end: pos, depth: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Fault::at(self.pos, message))
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let rest = self.rest();
        match rest[..rest.floor_char_boundary(40)].split_ascii_whitespace().next() {
            Some(found) => self.error(format!("expected {what}, found `{}`", found.escape_debug())),
            None => self.error(format!("expected {what}, found the end of the file")),
        }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.pos..]
    }

    /// The text from `start` to the end of the last token.
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.end.max(start)]
    }

    /// The next byte; 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.pos).copied().unwrap_or(0)
    }

    pub fn at_end(&self) -> bool {
        self.pos == self.text.len()
    }

    /// Whether the next token is the first of its line.
    pub fn at_line_start(&self) -> bool {
        self.byte_at(self.end) == b'\n'
            || self.at_end()
            || self.text.as_bytes()[self.end..self.pos].contains(&b'\n')
    }

    #[inline(always)]
    fn byte_at(&self, pos: usize) -> u8 {
        self.text.as_bytes().get(pos).copied().unwrap_or(0)
    }

    /// Passes a token of `len` bytes, then white space and comments.
    #[inline(always)]
    fn advance(&mut self, len: usize) {
        self.end = self.pos + len;
        self.pos = self.end + usize::from(self.byte_at(self.end) == b' ');
        if matches!(self.peek(), 0..=b' ' | b';' | b'/') {
            // Most gaps are the end of a line and the indentation of the next.
            let next = self.eight_bytes(self.pos);
            if next & 0xff_ffff == 0x20_200a && matches!((next >> 24) as u8, b'%' | b'a'..=b'z') {
                self.pos += 3;
            } else {
                self.pass_gap();
            }
        }
    }

    fn pass_gap(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\n' | b'\r' => self.pos += 1,
                b';' => {
                    self.pos += memchr::memchr(b'\n', self.rest().as_bytes()).unwrap_or(self.rest().len())
                }
                b'/' if self.rest().starts_with("/*") => {
                    self.pos += self.rest().find("*/").map_or(self.rest().len(), |at| at + 2)
                }
                _ => return,
            }
        }
    }

    /// Passes `spelling` if the text goes on with exactly that. It must end where a token does.
    #[inline(always)]
    pub fn eat_exactly(&mut self, spelling: &str) -> bool {
        let found = self.text.as_bytes()[self.pos..].starts_with(spelling.as_bytes());
        if found {
            self.advance(spelling.len());
        }
        found
    }

    /// Passes `prefix` and a number of up to eight digits that makes up the rest of a word, if they come next.
    #[inline(always)]
    pub fn eat_number(&mut self, prefix: &str) -> Option<u32> {
        if !self.text.as_bytes()[self.pos..].starts_with(prefix.as_bytes()) {
            return None;
        }
        let start = self.pos + prefix.len();
        // Eight bytes at once: with the digits moved to the top, pairs, fours and eights of them are summed.
        let digits = self.eight_bytes(start) ^ 0x3030_3030_3030_3030;
        let len = ((digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080)
            .trailing_zeros()
            / 8;
        let end = start + len as usize;
        if len == 0 || is_word_byte(self.byte_at(end)) {
            return None;
        }
        let pairs = (digits << (64 - 8 * len)).wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        self.advance(end - self.pos);
        Some((fours.wrapping_mul(10000 << 32 | 1) >> 32) as u32)
    }

    /// The bytes from `pos` on, with zeros past the end.
    #[inline(always)]
    fn eight_bytes(&self, pos: usize) -> u64 {
        let rest = &self.text.as_bytes()[pos..];
        rest.first_chunk().map_or_else(
            || rest.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)),
            |&bytes| u64::from_le_bytes(bytes),
        )
    }

    /// Like [`Self::word`], and faster for the commonest opcodes.
    #[inline(always)]
    pub fn opcode(&mut self) -> &'a str {
        match self.peek() {
            b'l' if self.eat_word("load") => "load",
            b's' if self.eat_word("store") => "store",
            b'g' if self.eat_word("getelementptr") => "getelementptr",
            b'b' if self.eat_word("br") => "br",
            b'c' if self.eat_word("call") => "call",
            _ => self.word(),
        }
    }

    /// Whether what follows is sure to be no flag, by a quick look.
    #[inline(always)]
    pub fn at_common_operand(&self) -> bool {
        matches!(self.peek(), b'p' | b'l' | b'%') | self.byte_at(self.pos + 1).is_ascii_digit()
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { self.expected_token(&char::from(byte)) }
    }

    #[cold]
    fn expected_token(&self, token: &dyn std::fmt::Display) -> Result<()> {
        self.expected(&format!("`{token}`"))
    }

    /// The keyword, number or unquoted name that comes next; empty if there is none.
    #[inline]
    pub fn peek_word(&self) -> &'a str {
        let mut end = self.pos;
        while is_word_byte(self.byte_at(end))
            || (self.byte_at(end) == b'+' && matches!(self.peek(), b'0'..=b'9' | b'-'))
        {
            end += 1;
        }
        &self.text[self.pos..end]
    }

    #[inline]
    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        if !word.is_empty() {
            self.advance(word.len());
        }
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        !is_word_byte(self.byte_at(self.pos + word.len())) && self.eat_exactly(word)
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected_token(&word) }
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let Ok(number) = self.peek_word().parse() else { return self.expected("a number") };
        self.word();
        Ok(number)
    }

    /// A string, with its quotes.
    pub fn string(&mut self) -> Result<&'a str> {
        let Some(inside) = self.rest().strip_prefix('"') else { return self.expected("a string") };
        let Some(len) = memchr::memchr(b'"', inside.as_bytes()) else {
            return self.error("this string has no closing quote");
        };
        let string = &self.rest()[..len + 2];
        self.advance(string.len());
        Ok(string)
    }

    /// A name, quoted only if it has to be, so that each name has one spelling.
    pub fn bare_name(&mut self) -> Result<&'a str> {
        if self.peek() == b'"' {
            let quoted = self.string()?;
            let inside = &quoted[1..quoted.len() - 1];
            let plain = inside.bytes().all(is_word_byte) && inside.starts_with(|c: char| !c.is_ascii_digit());
            return Ok(if plain { inside } else { quoted });
        }
        match self.word() {
            "" => self.expected("a name"),
            name => Ok(name),
        }
    }

    /// The name after `sigil`.
    pub fn name(&mut self, sigil: u8) -> Result<&'a str> {
        self.expect(sigil)?;
        self.bare_name()
    }

    /// Passes one token, or one bracketed group with all that is in it.
    pub fn skip(&mut self) -> Result<()> {
        let mut open = smallvec::SmallVec::<[(u8, usize); 8]>::new();
        loop {
            match self.peek() {
                b'"' => drop(self.string()?),
                opener @ (b'(' | b'[' | b'{' | b'<') => {
                    open.push((if opener == b'(' { b')' } else { opener + 2 }, self.pos));
                    self.advance(1);
                }
                closer @ (b')' | b']' | b'}' | b'>') => match open.pop() {
                    Some((wanted, _)) => self.expect(wanted)?,
                    None => return self.error(format!("`{}` closes nothing", char::from(closer))),
                },
                b'%' | b'@' => drop(self.name(self.peek())?),
                b',' | b'=' | b'!' | b'#' | b':' | b'|' | b'^' | b'\\' | b'+' => self.advance(1),
                b'*' => return self.typed_pointer(),
                byte if is_word_byte(byte) => drop(self.word()),
                _ => match open.last() {
                    Some(&(_, start)) if self.at_end() => {
                        return Err(Fault::at(start, "this bracket is never closed"));
                    }
                    _ => return self.expected("LLVM IR"),
                },
            }
            if open.is_empty() {
                return Ok(());
            }
            // Within brackets, words and commas need no second look.
            let rest = &self.text.as_bytes()[self.pos..];
            self.advance(
                rest.iter().take_while(|&&byte| is_word_byte(byte) | (byte == b' ') | (byte == b',')).count(),
            );
        }
    }

    /// Passes what remains of an entity: the rest of its line, and lines that a `,` or `=` continues.
    pub fn skip_entity(&mut self) -> Result<()> {
        while !self.at_line_start() || self.peek() == b',' || self.text[..self.end].ends_with([',', '=']) {
            self.skip()?;
        }
        Ok(())
    }

    /// Passes keywords and attributes until `stop` accepts the next word or something else follows.
    pub fn skip_attributes(&mut self, stop: impl Fn(&str) -> bool) -> Result<&'a str> {
        let start = self.pos;
        while (self.peek().is_ascii_alphabetic() || self.peek() == b'"')
            && let word = self.peek_word()
            && (word.is_empty() || !stop(word))
        {
            self.skip_attribute(word)?;
        }
        Ok(self.since(start))
    }

    /// Passes the attribute that starts with `word`, which is empty before a string.
    pub fn skip_attribute(&mut self, word: &str) -> Result<()> {
        if word.is_empty() {
            self.string()?;
            return if self.eat(b'=') { self.string().map(drop) } else { Ok(()) };
        }
        self.advance(word.len());
        if self.peek() == b'(' || matches!(word, "align" | "cc") { self.skip() } else { Ok(()) }
    }

    /// Passes the flags between a constant expression's operator and its `(`.
    pub fn skip_attributes_before_operands(&mut self) -> Result<()> {
        while let flag = self.word()
            && !flag.is_empty()
        {
            if flag == "inrange" {
                self.skip()?;
            }
        }
        Ok(())
    }

    /// Enters a nested type or constant.
    pub fn descend(&mut self) -> Result<()> {
        if self.depth == MAX_NESTING {
            return self.error(format!("types nest more than {MAX_NESTING} deep, or constants do"));
        }
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Parses a list up to `closer`, calling `item` for each entry.
    pub fn list(&mut self, closer: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(closer) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(closer);
            }
        }
    }

    fn typed_pointer<T>(&self) -> Result<T> {
        self.error("this IR has typed pointers; emit it with LLVM 16 or later, or upgrade it with `opt -S`")
    }

    #[inline(always)]
    pub fn ty(&mut self, types: &Types) -> Result<Type> {
        let ty = self.simple_type(types)?;
        if matches!(self.peek(), b'(' | b'*' | b'a') { self.type_suffix(ty, types) } else { Ok(ty) }
    }

    fn type_suffix(&mut self, mut ty: Type, types: &Types) -> Result<Type> {
        self.descend()?;
        if self.eat(b'(') {
            let (mut params, mut variadic) = (Vec::new(), false);
            self.list(b')', |this| {
                variadic = this.eat_word("...");
                if !variadic {
                    params.push(this.ty(types)?);
                }
                Ok(())
            })?;
            ty = types.intern(Compound::Function { ret: ty, params, variadic });
        }
        self.ascend();
        if self.peek() == b'*' || self.peek_word() == "addrspace" { self.typed_pointer() } else { Ok(ty) }
    }

    /// Any type but a function's.
    #[inline(always)]
    pub fn simple_type(&mut self, types: &Types) -> Result<Type> {
        if self.eat_word("ptr") {
            return if self.peek() == b'a' { self.address_space() } else { Ok(Type::PTR) };
        }
        let start = self.pos;
        match self.eat_number("i") {
            Some(bits @ 1..=MAX_INT_BITS) => Ok(Type::int(bits)),
            Some(_) => Self::new(self.text, start).expected("a type"),
            None => {
                self.descend()?;
                let ty = self.rarer_type(types)?;
                self.ascend();
                Ok(ty)
            }
        }
    }

    fn address_space(&mut self) -> Result<Type> {
        if !self.eat_word("addrspace") {
            return Ok(Type::PTR);
        }
        self.expect(b'(')?;
        let space = self.number()?;
        self.expect(b')')?;
        Ok(Type::Scalar(Scalar::Ptr(space)))
    }

    fn rarer_type(&mut self, types: &Types) -> Result<Type> {
        let start = *self;
        if self.peek() == b'%' {
            let name = self.name(b'%')?;
            return Ok(types.by_name(name));
        }
        if self.eat(b'[') {
            let len = self.number()?;
            self.expect_word("x")?;
            let element = self.ty(types)?;
            self.expect(b']')?;
            return Ok(types.intern(Compound::Array(element, len)));
        }
        let angled = self.eat(b'<');
        if self.eat(b'{') {
            let mut fields = Vec::new();
            self.list(b'}', |this| this.ty(types).map(|field| fields.push(field)))?;
            if angled {
                self.expect(b'>')?;
            }
            return Ok(types.intern(Compound::Struct { fields, packed: angled }));
        }
        if angled {
            let scalable = self.eat_word("vscale") && self.eat_word("x");
            let len = self.number()?;
            self.expect_word("x")?;
            let Type::Scalar(element) = self.ty(types)? else {
                return start.error("a vector's elements must be scalars");
            };
            self.expect(b'>')?;
            return Ok(if scalable {
                types.intern(Compound::ScalableVector(element, len))
            } else {
                Type::Vector(element, len)
            });
        }
        match self.word() {
            word @ ("target" | "x86_amx" | "x86_mmx") => {
                if word == "target" {
                    self.skip()?;
                }
                Ok(types.intern(Compound::Target(self.since(start.pos).into())))
            }
            word => keyword_type(word).map_or_else(|| start.expected("a type"), Ok),
        }
    }
}

fn keyword_type(word: &str) -> Option<Type> {
    Some(match word {
        "ptr" => Type::PTR,
        "void" => Type::Void,
        "label" => Type::Label,
        "metadata" => Type::Metadata,
        "token" => Type::Token,
        _ => match word.strip_prefix('i') {
            Some(bits) => Type::int(bits.parse().ok().filter(|bits| (1..=MAX_INT_BITS).contains(bits))?),
            None => Type::Scalar(Scalar::Float(FloatKind::from_keyword(word)?)),
        },
    })
}

pub(super) fn starts_type(word: &str) -> bool {
    keyword_type(word).is_some() || matches!(word, "target" | "x86_amx" | "x86_mmx")
}
