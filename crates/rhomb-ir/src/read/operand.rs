//! Operands, and the recording of templates.

use smallvec::SmallVec;

use super::Result;
use super::body::{BodyParser, Detail, RECENT_INTS};
use super::cursor::{Cursor, starts_type};
use crate::{BinaryOp, BlockId, CastOp, ConstantKind, Inst, Op, Template, Type, Types, Value};

/// Whether `word` begins a constant, and so is no attribute.
pub(super) fn starts_constant(word: &str) -> bool {
    matches!(
        word,
        "true"
            | "false"
            | "null"
            | "none"
            | "undef"
            | "poison"
            | "zeroinitializer"
            | "splat"
            | "c"
            | "asm"
            | "blockaddress"
            | "dso_local_equivalent"
            | "no_cfi"
            | "ptrauth"
            | "getelementptr"
            | "icmp"
            | "fcmp"
            | "select"
            | "extractelement"
            | "insertelement"
            | "shufflevector"
    ) || word.starts_with("u0x")
        || word.starts_with("s0x")
        || CastOp::from_keyword(word).is_some()
        || BinaryOp::from_keyword(word).is_some()
}

/// Copies an instruction's text while the parser passes over it, leaving holes for operands.
pub(super) struct Recorder {
    text: String,
    copied: usize,
    pub args: SmallVec<[Value; 3]>,
    labels: SmallVec<[BlockId; 2]>,
}

impl Recorder {
    pub fn new(start: usize) -> Self {
        Self { text: String::new(), copied: start, args: SmallVec::new(), labels: SmallVec::new() }
    }

    /// Leaves a hole for the text from `start` to the last token.
    fn hole(&mut self, cursor: &Cursor, start: usize, hole: char) {
        self.text.push_str(&cursor.text[self.copied..start]);
        self.text.push(hole);
        self.copied = cursor.end;
    }

    pub fn finish(mut self, cursor: &Cursor, ty: Type, op: impl FnOnce(Template) -> Op) -> Result<Inst> {
        self.text.push_str(cursor.since(self.copied));
        let holes = self.text.matches([Template::VALUE, Template::TYPED_VALUE, Template::LABEL]).count();
        if holes != self.args.len() + self.labels.len() {
            return cursor
                .error("the instruction before this holds a control character; write it as an escape");
        }
        Ok(Inst { labels: self.labels, ..Inst::new(op(Template(self.text.into())), ty, self.args) })
    }
}

impl BodyParser<'_> {
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Type> {
        self.cursor.ty(&self.module.types)
    }

    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value(ty)
    }

    #[inline(always)]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.cursor.peek() == b'%' { self.local(Some(ty)) } else { self.constant(ty) }
    }

    fn constant(&mut self, ty: Type) -> Result<Value> {
        if let Some(..=128) = ty.int_bits()
            && let Some(number) = self.cursor.eat_number("")
        {
            let bits = ty.int_bits().unwrap_or(0);
            let recent = &mut self.recent_ints[(number as usize * 5 + bits as usize / 8) % RECENT_INTS];
            let known = recent.filter(|&(known, _)| known == (bits, number)).map(|(_, value)| value);
            let value = known.unwrap_or_else(|| self.body.func.int(ty, number.into()));
            *recent = Some(((bits, number), value));
            return Ok(value);
        }
        let start = self.cursor;
        let cursor = &mut self.cursor;
        let kind = match cursor.peek() {
            b'@' => match cursor.name(b'@')? {
                // Intrinsics need no declaration. A back end looks each name up in any case.
                name if self.detail == Detail::Lean
                    || self.module.has_symbol(name)
                    || name.starts_with("llvm.") =>
                {
                    ConstantKind::Global(name.into())
                }
                name => return start.error(format!("`@{name}` is never declared")),
            },
            b'[' | b'{' | b'<' => {
                cursor.skip()?;
                ConstantKind::Text(cursor.since(start.pos).into())
            }
            _ => match cursor.word() {
                word @ ("true" | "false") if ty == Type::BOOL => {
                    ConstantKind::Int(-i128::from(word == "true"))
                }
                "null" | "zeroinitializer" if ty.int_bits().is_some() => ConstantKind::Int(0),
                "null" | "zeroinitializer" => ConstantKind::Zero,
                "undef" => ConstantKind::Undef,
                "poison" => ConstantKind::Poison,
                word if word.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                    match (ty.int_bits(), word.parse()) {
                        (Some(..=128), Ok(int)) => return Ok(self.body.func.int(ty, int)),
                        (Some(_), _) if word[1..].bytes().all(|byte| byte.is_ascii_digit()) => {}
                        (None, Err(_)) if matches!(ty, Type::Scalar(crate::Scalar::Float(_))) => {}
                        _ => {
                            return start
                                .expected(&format!("a value of type `{}`", self.module.types.show(ty)));
                        }
                    }
                    ConstantKind::Text(word.into())
                }
                word if starts_constant(word) => {
                    skip_constant_operands(cursor, word)?;
                    let text = cursor.since(start.pos);
                    (self.detail == Detail::Full)
                        .then(|| constant_gep(start, &self.module.types, text))
                        .flatten()
                        .unwrap_or_else(|| ConstantKind::Text(text.into()))
                }
                _ => return start.expected("a value"),
            },
        };
        if let ConstantKind::Gep { global, .. } = &kind {
            // An analysis can then name the whole object without changing the function.
            self.body.func.constant(Type::PTR, ConstantKind::Global(global.clone()));
        }
        Ok(self.body.func.constant(ty, kind))
    }

    pub fn record_value(&mut self, recorder: &mut Recorder, ty: Type) -> Result<()> {
        let start = self.cursor.pos;
        recorder.args.push(self.value(ty)?);
        recorder.hole(&self.cursor, start, Template::VALUE);
        Ok(())
    }

    /// Records `TYPE VALUE` and returns the type.
    pub fn record_typed_value(&mut self, recorder: &mut Recorder) -> Result<Type> {
        let start = self.cursor.pos;
        let value = self.typed_value()?;
        recorder.args.push(value);
        recorder.hole(&self.cursor, start, Template::TYPED_VALUE);
        Ok(self.body.func.type_of(value))
    }

    /// Records the next token or bracketed group, whatever its grammar, with holes for the locals in it.
    pub fn record_token(&mut self, recorder: &mut Recorder) -> Result<()> {
        let mut after = self.cursor;
        after.skip()?;
        while self.cursor.pos < after.end {
            let start = self.cursor.pos;
            let mut ahead = self.cursor;
            let is_type = starts_type(ahead.peek_word())
                || matches!(ahead.peek(), b'<' | b'{' | b'[')
                || (ahead.peek() == b'%' && self.module.types.named.contains_key({ ahead }.name(b'%')?));
            if self.cursor.peek_word() == "label" {
                recorder.labels.push(self.label()?);
                recorder.hole(&self.cursor, start, Template::LABEL);
            } else if is_type
                && ahead.ty(&self.module.types).is_ok()
                && ahead.peek() == b'%'
                && !ahead.at_line_start()
            {
                self.record_typed_value(recorder)?;
            } else if self.cursor.peek() == b'%' && !is_type {
                recorder.args.push(self.local(None)?);
                recorder.hole(&self.cursor, start, Template::VALUE);
            } else if !b"([{<>}])".iter().any(|&bracket| self.cursor.eat(bracket)) {
                self.cursor.skip()?;
            }
        }
        Ok(())
    }
}

/// Passes what follows the first word of a constant.
fn skip_constant_operands(cursor: &mut Cursor, word: &str) -> Result<()> {
    match word {
        "c" | "dso_local_equivalent" | "no_cfi" => cursor.skip(),
        "asm" => {
            while !cursor.word().is_empty() {}
            cursor.string()?;
            cursor.expect(b',')?;
            cursor.string().map(drop)
        }
        _ if word == "none" || word.contains("0x") => Ok(()),
        _ => {
            cursor.skip_attributes_before_operands()?;
            if cursor.peek() == b'(' { cursor.skip() } else { cursor.expected("`(`") }
        }
    }
}

/// Recognises `getelementptr FLAGS (TYPE, ptr @global, INTEGERS)`.
fn constant_gep(mut cursor: Cursor, types: &Types, text: &str) -> Option<ConstantKind> {
    cursor.eat_word("getelementptr").then_some(())?;
    while !cursor.word().is_empty() {}
    cursor.expect(b'(').ok()?;
    let source = cursor.ty(types).ok()?;
    (cursor.eat(b',') && cursor.eat_word("ptr")).then_some(())?;
    let global = cursor.name(b'@').ok()?.into();
    let mut indices = Vec::new();
    while cursor.eat(b',') {
        cursor.ty(types).ok()?;
        indices.push(cursor.number().ok()?);
    }
    Some(ConstantKind::Gep { global, source, indices, text: text.into() })
}
