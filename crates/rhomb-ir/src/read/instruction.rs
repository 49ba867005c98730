//! The grammar of each instruction.

use smallvec::SmallVec;

use super::Result;
use super::body::{BodyParser, Detail};
use super::cursor::{Cursor, starts_type};
use super::operand::{Recorder, starts_constant};
use crate::{
    Attachment, BinaryOp, Call, CastOp, Compound, DebugKind, Flags, FloatPredicate, Inst, InstId,
    IntPredicate, MetaId, Op, Scalar, Text, Type, Value,
};

impl<'a> BodyParser<'a> {
    /// Parses an instruction from its opcode up to its attachments. It is large, and so is filled in where it
    /// stands: `id` is blank so far.
    #[inline(always)]
    pub fn instruction(&mut self, id: InstId) -> Result<()> {
        let start = self.cursor.pos;
        if self.cursor.eat(b'#') {
            let kind =
                if self.cursor.word() == "dbg_declare" { DebugKind::Declare } else { DebugKind::Other };
            let mut recorder = Recorder::new(start);
            self.record_token(&mut recorder)?;
            self.body.func[id] =
                recorder.finish(&self.cursor, Type::Void, |template| Op::Debug(kind, template))?;
            return Ok(());
        }
        let mut opcode = self.cursor.opcode();
        if matches!(opcode, "tail" | "musttail" | "notail") {
            self.cursor.expect_word("call")?;
            opcode = "call";
        }
        let mut flags = Flags::empty();
        while !self.cursor.at_common_operand()
            && let Some(flag) = Flags::from_keyword(self.cursor.peek_word())
        {
            flags |= flag;
            self.cursor.word();
        }
        self.body.func[id].flags = flags;
        self.operation(id, start, opcode)
    }

    #[inline(always)]
    pub fn fill<const N: usize>(&mut self, id: InstId, op: Op, ty: Type, args: [Value; N]) {
        let inst = &mut self.body.func[id];
        (inst.op, inst.ty) = (op, ty);
        args.into_iter().for_each(|arg| inst.args.push(arg));
    }

    /// Most operands are numbered pointers or integers, whose types need not be built to be checked.
    #[inline(always)]
    pub fn add_typed_value(&mut self, id: InstId) -> Result<()> {
        let (pos, end) = (self.cursor.pos, self.cursor.end);
        let known = match self.cursor.eat_number("ptr %") {
            Some(number) => self.numbered_value(number, |ty| matches!(ty, Type::Scalar(Scalar::Ptr(0)))),
            None => self.cursor.eat_number("i").and_then(|bits| {
                let number = self.cursor.eat_number("%")?;
                self.numbered_value(number, |ty| matches!(*ty, Type::Scalar(Scalar::Int(own)) if own == bits))
            }),
        };
        match known {
            Some(value) => self.body.func[id].args.push(value),
            None => {
                (self.cursor.pos, self.cursor.end) = (pos, end);
                let value = self.typed_value()?;
                self.body.func[id].args.push(value);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read_result_type(&mut self, id: InstId) -> Result<()> {
        match self.cursor.eat_exactly("ptr,") {
            true => self.body.func[id].ty = Type::PTR,
            false => {
                self.body.func[id].ty = self.ty()?;
                self.cursor.expect(b',')?;
            }
        }
        Ok(())
    }

    pub fn add_label(&mut self, id: InstId) -> Result<()> {
        let label = self.label()?;
        self.body.func[id].labels.push(label);
        Ok(())
    }

    /// Parses what follows a comma at the end of instruction `id`.
    pub fn attachment(&mut self, id: InstId) -> Result<()> {
        let start = self.cursor.pos;
        let kind = self.cursor.name(b'!')?;
        let at = self.cursor;
        let long = |cursor: &mut Cursor| cursor.expect(b'!').map(|()| cursor.word().parse().ok());
        let number =
            self.cursor.eat_number("!").map_or_else(|| long(&mut self.cursor), |number| Ok(Some(number)))?;
        let Some(node) = number.map(MetaId) else {
            self.cursor.skip()?;
            if self.detail == Detail::Full {
                self.body.func[id].attachments.push(Attachment::Inline(self.cursor.since(start).into()));
            }
            return Ok(());
        };
        match (self.detail, kind) {
            (Detail::Lean, "dbg") => self.body.locations[id] = Some(node),
            (Detail::Lean, "prof") => drop(self.body.profiles.insert(id, node)),
            (Detail::Lean, _) => {}
            _ if !self.module.metadata.contains_key(&node) => {
                return at.error(format!("`!{}` is never defined", node.0));
            }
            _ => self.body.func[id].attachments.push(Attachment::Node(kind.into(), node)),
        }
        Ok(())
    }

    /// Passes a comma, unless attachments follow it.
    #[inline(always)]
    fn more(&mut self) -> bool {
        let (pos, end) = (self.cursor.pos, self.cursor.end);
        let more = self.cursor.eat(b',') && self.cursor.peek() != b'!';
        if !more {
            (self.cursor.pos, self.cursor.end) = (pos, end);
        }
        more
    }

    pub fn typed_values<const N: usize>(&mut self) -> Result<[Value; N]> {
        let mut values = [self.typed_value()?; N];
        for value in &mut values[1..] {
            self.cursor.expect(b',')?;
            *value = self.typed_value()?;
        }
        Ok(values)
    }

    /// Parses `TYPE A, B`.
    #[inline(always)]
    fn pair(&mut self) -> Result<(Type, [Value; 2])> {
        let ty = self.ty()?;
        let first = self.value(ty)?;
        self.cursor.expect(b',')?;
        Ok((ty, [first, self.value(ty)?]))
    }

    fn indices(&mut self) -> Result<SmallVec<[u32; 2]>> {
        let mut indices = SmallVec::new();
        while self.more() {
            indices.push(self.cursor.number()?);
        }
        Ok(indices)
    }

    /// Parses what follows the address of a load or store.
    #[inline(always)]
    fn access_options(&mut self, id: InstId, op: impl Fn(Option<u64>, Option<Text>) -> Op) -> Result<()> {
        let is_ordering = |word: &str| {
            matches!(
                word,
                "syncscope" | "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst"
            )
        };
        if let Some(align) = self.cursor.eat_number(", align ") {
            self.body.func[id].op = op(Some(align.into()), None);
            return Ok(());
        }
        let ordering = self.cursor.skip_attributes(|word| !is_ordering(word))?;
        let mut align = None;
        if self.more() {
            self.cursor.expect_word("align")?;
            align = Some(self.cursor.number()?);
        }
        self.body.func[id].op = op(align, (!ordering.is_empty()).then(|| ordering.into()));
        Ok(())
    }

    /// The instructions that make up most of any function.
    #[inline(always)]
    fn operation(&mut self, id: InstId, start: usize, opcode: &str) -> Result<()> {
        let types = &self.module.types;
        match opcode {
            "load" => {
                self.read_result_type(id)?;
                self.add_typed_value(id)?;
                self.access_options(id, |align, ordering| Op::Load { align, ordering })?;
            }
            "store" => {
                self.add_typed_value(id)?;
                self.cursor.expect(b',')?;
                self.add_typed_value(id)?;
                self.access_options(id, |align, ordering| Op::Store { align, ordering })?;
            }
            "getelementptr" => {
                self.body.func[id].op = Op::Gep(self.ty()?);
                self.cursor.expect(b',')?;
                self.add_typed_value(id)?;
                while self.more() {
                    self.add_typed_value(id)?;
                }
                let func = &self.body.func;
                let widen = |ty, &index| match (ty, func.type_of(index)) {
                    (Type::Scalar(pointer), index) => types.with_element(index, pointer),
                    _ => ty,
                };
                self.body.func[id].ty = func[id].args[1..].iter().fold(func.type_of(func[id].args[0]), widen);
            }
            "br" => {
                if self.cursor.peek() != b'l' {
                    self.add_typed_value(id)?;
                    self.cursor.expect(b',')?;
                    self.add_label(id)?;
                    self.cursor.expect(b',')?;
                }
                self.add_label(id)?;
                self.fill(id, Op::Br, Type::Void, []);
            }
            "alloca" => self.alloca(id)?,
            "call" | "invoke" | "callbr" if self.detail == Detail::Lean => {
                self.lean_call(id, start, opcode)?
            }
            "icmp" | "fcmp" => {
                let at = self.cursor.pos;
                let word = self.cursor.word();
                let op = match opcode {
                    "icmp" => IntPredicate::from_keyword(word).map(Op::ICmp),
                    _ => FloatPredicate::from_keyword(word).map(Op::FCmp),
                };
                let Some(op) = op else { return Cursor::new(self.cursor.text, at).expected("a predicate") };
                let (ty, args) = self.pair()?;
                self.fill(id, op, types.with_element(ty, Scalar::Int(1)), args);
            }
            _ if let Some(op) = BinaryOp::from_keyword(opcode) => {
                let (ty, args) = self.pair()?;
                self.fill(id, Op::Binary(op), ty, args);
            }
            _ if let Some(op) = CastOp::from_keyword(opcode) => {
                self.add_typed_value(id)?;
                self.cursor.expect_word("to")?;
                let ty = self.ty()?;
                self.fill(id, Op::Cast(op), ty, []);
            }
            _ => {
                self.body.func[id] = Inst {
                    flags: self.body.func[id].flags,
                    ..self.other_operation(Cursor::new(self.cursor.text, start), opcode)?
                }
            }
        }
        Ok(())
    }

    fn other_operation(&mut self, start: Cursor<'a>, opcode: &str) -> Result<Inst> {
        let types = &self.module.types;
        Ok(match opcode {
            "call" | "invoke" | "callbr" => self.call(start, opcode)?,
            "switch" => {
                let mut inst = Inst::new(Op::Switch, Type::Void, []);
                while inst.args.is_empty() || !self.cursor.eat(b']') {
                    inst.args.push(self.typed_value()?);
                    self.cursor.expect(b',')?;
                    inst.labels.push(self.label()?);
                    if inst.args.len() == 1 {
                        self.cursor.expect(b'[')?;
                    }
                }
                inst
            }
            "ret" if self.cursor.eat_word("void") => Inst::new(Op::Ret, Type::Void, []),
            "ret" => Inst::new(Op::Ret, Type::Void, [self.typed_value()?]),
            "unreachable" => Inst::new(Op::Unreachable, Type::Void, []),
            "phi" => {
                let mut inst = Inst::new(Op::Phi, self.ty()?, []);
                while (inst.args.is_empty() || self.more()) && self.cursor.eat(b'[') {
                    inst.args.push(self.value(inst.ty)?);
                    self.cursor.expect(b',')?;
                    inst.labels.push(self.block_name()?);
                    self.cursor.expect(b']')?;
                }
                inst
            }
            "fneg" | "freeze" => {
                let arg = self.typed_value()?;
                Inst::new(
                    if opcode == "fneg" { Op::FNeg } else { Op::Freeze },
                    self.body.func.type_of(arg),
                    [arg],
                )
            }
            "select" => {
                let args = self.typed_values::<3>()?;
                Inst::new(Op::Select, self.body.func.type_of(args[1]), args)
            }
            "insertelement" => {
                let args = self.typed_values::<3>()?;
                Inst::new(Op::InsertElement, self.body.func.type_of(args[0]), args)
            }
            "extractelement" => {
                let args = self.typed_values::<2>()?;
                Inst::new(Op::ExtractElement, Type::Scalar(self.element_of(start, args[0])?), args)
            }
            "shufflevector" => {
                let args = self.typed_values::<3>()?;
                let ty =
                    types.with_element(self.body.func.type_of(args[2]), self.element_of(start, args[0])?);
                Inst::new(Op::ShuffleVector, ty, args)
            }
            "extractvalue" => {
                let aggregate = self.typed_value()?;
                let indices = self.indices()?;
                let ty = indices
                    .iter()
                    .try_fold(self.body.func.type_of(aggregate), |ty, &k| types.member(ty, k.into()));
                let Some(ty) = ty else {
                    return start.error("these indices name no member of the aggregate");
                };
                Inst::new(Op::ExtractValue(indices), ty, [aggregate])
            }
            "insertvalue" => {
                let args = self.typed_values::<2>()?;
                Inst::new(Op::InsertValue(self.indices()?), self.body.func.type_of(args[0]), args)
            }
            _ if self.detail == Detail::Lean => self.lean_rare(start, opcode)?,
            _ => self.rare(start, opcode)?,
        })
    }

    fn element_of(&self, start: Cursor, vector: Value) -> Result<Scalar> {
        match self.module.types.member(self.body.func.type_of(vector), 0) {
            Some(Type::Scalar(element)) => Ok(element),
            _ => start.error("the first operand must be a vector"),
        }
    }

    fn alloca(&mut self, id: InstId) -> Result<()> {
        let allocated = self.ty()?;
        let (mut align, mut space) = (self.cursor.eat_number(", align ").map(u64::from), 0);
        while self.more() {
            if self.cursor.eat_word("align") {
                align = Some(self.cursor.number()?);
            } else if self.cursor.eat_word("addrspace") {
                self.cursor.expect(b'(')?;
                space = self.cursor.number()?;
                self.cursor.expect(b')')?;
            } else {
                self.add_typed_value(id)?;
            }
        }
        self.fill(id, Op::Alloca { allocated, align }, Type::Scalar(Scalar::Ptr(space)), []);
        Ok(())
    }

    fn call(&mut self, start: Cursor<'a>, opcode: &str) -> Result<Inst> {
        let mut recorder = Recorder::new(start.pos);
        self.cursor.skip_attributes(starts_type)?;
        let mut ty = self.ty()?;
        if let Some(Compound::Function { ret, .. }) = self.module.types.compound(ty).as_deref() {
            ty = *ret;
        }
        let intrinsic = self.cursor.rest().strip_prefix("@llvm.dbg.");
        let debug = intrinsic
            .map(|rest| if rest.starts_with("declare") { DebugKind::Declare } else { DebugKind::Other });
        if debug.is_some() {
            self.cursor.skip()?;
        } else {
            self.record_value(&mut recorder, Type::PTR)?;
        }
        self.cursor.expect(b'(')?;
        while !self.cursor.eat(b')') {
            if self.cursor.eat_word("metadata") {
                while !matches!(self.cursor.peek(), b',' | b')') {
                    self.record_token(&mut recorder)?;
                }
            } else if !self.cursor.eat_word("...") {
                let ty = self.ty()?;
                self.cursor.skip_attributes(starts_constant)?;
                self.record_value(&mut recorder, ty)?;
            }
            if self.cursor.peek() != b')' {
                self.cursor.expect(b',')?;
            }
        }
        let n_args = recorder.args.len().saturating_sub(1) as u32;
        let attributes_start = self.cursor.pos;
        while !self.at_instruction_end() && self.cursor.peek() != b'[' && self.cursor.peek_word() != "to" {
            self.cursor.skip()?;
        }
        let attributes = self.cursor.since(attributes_start).into();
        if opcode != "call" {
            while !self.cursor.eat_word("to") {
                self.record_token(&mut recorder)?;
            }
        }
        self.record_rest(&mut recorder)?;
        recorder.finish(&self.cursor, ty, |template| match debug {
            Some(kind) => Op::Debug(kind, template),
            None => Op::Call(Call { template, n_args, attributes }),
        })
    }

    #[inline]
    pub fn at_instruction_end(&self) -> bool {
        let cursor = &self.cursor;
        let after = |pass: fn(&mut Cursor)| {
            let mut ahead = *cursor;
            pass(&mut ahead);
            ahead.peek()
        };
        match cursor.peek() {
            b'}' => true,
            b',' => after(|ahead| _ = ahead.eat(b',')) == b'!' || cursor.at_line_start(),
            // These words continue an instruction on a new line, unless they name a block.
            b'c' | b'f' | b'u' if matches!(cursor.peek_word(), "cleanup" | "catch" | "filter" | "unwind") => {
                cursor.at_line_start() && after(|ahead| _ = ahead.word()) == b':'
            }
            _ => cursor.at_line_start(),
        }
    }

    fn record_rest(&mut self, recorder: &mut Recorder) -> Result<()> {
        while !self.at_instruction_end() {
            self.record_token(recorder)?;
        }
        Ok(())
    }

    /// Parses an instruction of which only the operands and the result type matter.
    pub fn rare(&mut self, start: Cursor<'a>, opcode: &str) -> Result<Inst> {
        let mut recorder = Recorder::new(start.pos);
        let (ty, terminator) = match opcode {
            "resume" | "indirectbr" | "catchret" | "cleanupret" => (Type::Void, true),
            "catchswitch" => (Type::Token, true),
            "catchpad" | "cleanuppad" => (Type::Token, false),
            "fence" => (Type::Void, false),
            "landingpad" => (self.ty()?, false),
            "va_arg" | "atomicrmw" | "cmpxchg" => {
                self.cursor.skip_attributes(starts_type)?;
                self.record_typed_value(&mut recorder)?;
                self.cursor.expect(b',')?;
                let ty =
                    if opcode == "va_arg" { self.ty()? } else { self.record_typed_value(&mut recorder)? };
                let pair = Compound::Struct { fields: vec![ty, Type::BOOL], packed: false };
                (if opcode == "cmpxchg" { self.module.types.intern(pair) } else { ty }, false)
            }
            _ => return start.expected("an instruction"),
        };
        self.record_rest(&mut recorder)?;
        recorder.finish(&self.cursor, ty, |template| Op::Other { template, terminator })
    }
}
