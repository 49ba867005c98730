//! Calls and rare instructions of a lean body, which keep their meaning in place of their text.

use super::Result;
use super::body::BodyParser;
use super::cursor::{Cursor, starts_type};
use super::operand::starts_constant;
use crate::{AtomicOp, CallSite, Compound, Inst, InstId, Lean, Op, Passing, Tail, Type, Types};

/// Whether `word` names a calling convention that differs from C's.
pub(super) fn is_foreign_convention(word: &str) -> bool {
    word.ends_with("cc") && !matches!(word, "ccc" | "fastcc" | "coldcc" | "x86_64_sysvcc")
}

/// Parses attributes until `stop` accepts the next word or something else follows.
pub(super) fn passing(cursor: &mut Cursor, types: &Types, stop: impl Fn(&str) -> bool) -> Result<Passing> {
    const OTHERS: [&str; 7] =
        ["inreg", "nest", "inalloca", "preallocated", "swiftself", "swiftasync", "swifterror"];
    let (mut passing, mut alignment) = (Passing::Plain, None);
    while cursor.peek().is_ascii_alphabetic() || cursor.peek() == b'"' {
        if cursor.eat_word("noundef") {
            continue;
        }
        let word = cursor.peek_word();
        match word {
            "signext" => passing = Passing::SignExtended,
            "zeroext" => passing = Passing::ZeroExtended,
            "sret" => passing = Passing::Result,
            "byval" => {
                let mut inside = *cursor;
                inside.word();
                inside.expect(b'(')?;
                passing = Passing::ByValue { ty: inside.ty(types)?, align: None };
            }
            "align" | "alignstack" => {
                let mut inside = *cursor;
                inside.word();
                inside.eat(b'(');
                alignment = inside.number().ok().filter(|align: &u32| align.is_power_of_two());
            }
            _ if stop(word) => break,
            _ => passing = OTHERS.into_iter().find(|&other| other == word).map_or(passing, Passing::Other),
        }
        cursor.skip_attribute(word)?;
    }
    if let Passing::ByValue { align, .. } = &mut passing {
        *align = alignment;
    }
    Ok(passing)
}

impl<'a> BodyParser<'a> {
    pub fn lean_call(&mut self, id: InstId, start: usize, opcode: &str) -> Result<()> {
        let types = &self.module.types;
        let tail = match self.cursor.text.as_bytes()[start] {
            b't' => Tail::Allowed,
            b'm' => Tail::Required,
            _ => Tail::Never,
        };
        let is_standard = opcode != "callbr" && !is_foreign_convention(self.cursor.peek_word());
        self.cursor.skip_attributes(starts_type)?;
        let ty = self.cursor.simple_type(types)?;
        let mut variadic = false;
        if self.cursor.peek() == b'(' {
            self.cursor.skip()?;
            variadic = self.cursor.since(start).trim_end_matches([')', ' ']).ends_with("...");
        }
        let callee = self.value(Type::PTR)?;
        self.body.func[id].args.push(callee);
        let first = self.body.passing.len() as u32;
        self.cursor.expect(b'(')?;
        while !self.cursor.eat(b')') {
            let position = self.body.func[id].args.len() as u32 - 1;
            if position > 0 {
                self.cursor.expect(b',')?;
            }
            if self.cursor.peek() == b'.' && self.cursor.eat_word("...") {
                self.body.passing.push((position, Passing::Other("...")));
                continue;
            }
            let (pos, end) = (self.cursor.pos, self.cursor.end);
            let pointer = self.cursor.eat_number("ptr noundef %");
            if let Some(value) = pointer.and_then(|number| self.numbered_value(number, |ty| *ty == Type::PTR))
            {
                self.body.func[id].args.push(value);
                continue;
            }
            (self.cursor.pos, self.cursor.end) = (pos, end);
            let ty = self.ty()?;
            if ty == Type::Metadata {
                while !matches!(self.cursor.peek(), b',' | b')') {
                    self.cursor.skip()?;
                }
                let nothing = self.body.func.constant(ty, crate::ConstantKind::Undef);
                self.body.func[id].args.push(nothing);
                continue;
            }
            match passing(&mut self.cursor, types, starts_constant)? {
                Passing::Plain => {}
                special => self.body.passing.push((position, special)),
            }
            let value = self.value(ty)?;
            self.body.func[id].args.push(value);
        }
        self.cursor.eat_number("#");
        while !self.at_instruction_end() && self.cursor.peek_word() != "to" {
            let is_bundle = self.cursor.peek() == b'[';
            self.cursor.skip()?;
            if is_bundle && !self.cursor.since(start).contains("@llvm.assume(") {
                self.body.passing.push((0, Passing::Other("operand bundle")));
            }
        }
        if opcode != "call" {
            self.cursor.expect_word("to")?;
            self.add_label(id)?;
            if opcode == "invoke" {
                self.cursor.expect_word("unwind")?;
                self.add_label(id)?;
            } else {
                self.cursor.skip()?;
            }
        }
        let passing = first..self.body.passing.len() as u32;
        self.fill(id, Op::Lean(Lean::Call(CallSite { passing, variadic, tail, is_standard })), ty, []);
        Ok(())
    }

    /// The funclet instructions of Windows, and atomic operations without an [`AtomicOp`], stay templates.
    pub fn lean_rare(&mut self, start: Cursor<'a>, opcode: &str) -> Result<Inst> {
        let lean = |op, ty, args: &[_]| Inst::new(Op::Lean(op), ty, args.iter().copied());
        let inst = match opcode {
            "resume" => lean(Lean::Resume, Type::Void, &[self.typed_value()?]),
            "indirectbr" => {
                let mut inst = lean(Lean::IndirectBr, Type::Void, &[self.typed_value()?]);
                self.cursor.expect(b',')?;
                self.cursor.expect(b'[')?;
                while !self.cursor.eat(b']') {
                    self.cursor.eat(b',');
                    self.cursor.expect_word("label")?;
                    let name = { self.cursor }.name(b'%')?;
                    let block = self.block_name()?;
                    self.body.block_names.insert(block, name.into());
                    inst.labels.push(block);
                }
                inst
            }
            "fence" => {
                let is_local =
                    self.cursor.skip_attributes(|word| word != "syncscope")?.contains("singlethread");
                let is_total = self.cursor.word() == "seq_cst" && !is_local;
                lean(Lean::Fence(is_total), Type::Void, &[])
            }
            "landingpad" => {
                let (ty, cleanup, mut clauses) = (self.ty()?, self.cursor.eat_word("cleanup"), Vec::new());
                while self.cursor.eat_word("catch") || self.cursor.eat_word("filter") {
                    clauses.push(self.typed_value()?);
                }
                lean(Lean::LandingPad { cleanup }, ty, &clauses)
            }
            "va_arg" => {
                let list = self.typed_value()?;
                self.cursor.expect(b',')?;
                lean(Lean::VaArg, self.ty()?, &[list])
            }
            "atomicrmw" if let Some(op) = AtomicOp::from_keyword(self.cursor.peek_word()) => {
                self.cursor.word();
                let args = self.typed_values::<2>()?;
                lean(Lean::AtomicRmw(op), self.body.func.type_of(args[1]), &args)
            }
            "cmpxchg" => {
                self.cursor.skip_attributes(starts_type)?;
                let args = self.typed_values::<3>()?;
                let fields = vec![self.body.func.type_of(args[1]), Type::BOOL];
                lean(
                    Lean::CmpXchg,
                    self.module.types.intern(Compound::Struct { fields, packed: false }),
                    &args,
                )
            }
            _ => return self.rare(start, opcode),
        };
        while !self.at_instruction_end() {
            self.cursor.skip()?;
        }
        Ok(inst)
    }
}
