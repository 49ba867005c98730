//! Function bodies: blocks, local names and forward references.

use std::num::NonZeroU32;

use smallvec::SmallVec;

use super::cursor::Cursor;
use super::lean::passing;
use super::{Fault, Result};
use crate::{
    Block, BlockId, Function, FunctionEntry, Inst, InstId, LeanBody, Map, Module, Op, Text, Type, Value,
};

/// A little below the usual length of an instruction's text.
const TYPICAL_INSTRUCTION_BYTES: usize = 40;

pub(super) const RECENT_INTS: usize = 64;

const BLANK: Inst = Inst {
    op: Op::Unreachable,
    ty: Type::Void,
    args: SmallVec::new_const(),
    labels: SmallVec::new_const(),
    flags: crate::Flags::empty(),
    name: None,
    attachments: Vec::new(),
    offset: 0,
};

/// Whether a body keeps all that is needed to write it back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Full,
    Lean,
}

/// With full detail, only the `func` of the result is filled in.
pub(crate) fn function(
    module: &Module,
    entry: &FunctionEntry,
    detail: Detail,
    spent: Option<LeanBody>,
) -> Result<LeanBody> {
    let Some(start) = entry.body else {
        return Err(Fault::at(entry.span.start, format!("`@{}` has no body", entry.signature.name)));
    };
    let mut body = LeanBody {
        func: Function::new(entry.signature.clone()),
        locations: Default::default(),
        profiles: Map::default(),
        block_names: Map::default(),
        params: Vec::new(),
        passing: Vec::new(),
    };
    let mut spare_lists = Vec::new();
    if let Some(LeanBody { func: Function { mut insts, mut blocks, .. }, .. }) = spent {
        spare_lists.extend(blocks.values_mut().map(|block| std::mem::take(&mut block.insts)));
        insts.clear();
        blocks.clear();
        (body.func.insts, body.func.blocks) = (insts, blocks);
    }
    let expected = entry.span.len() / TYPICAL_INSTRUCTION_BYTES;
    body.func.insts.reserve(expected);
    let mut parser = BodyParser {
        module,
        detail,
        cursor: Cursor::new(&module.text[..entry.span.end], start),
        body,
        numbered: vec![None; expected + 16],
        named: Map::default(),
        recent_ints: [None; RECENT_INTS],
        n_undefined: 0,
        next_number: 0,
        spare_lists,
    };
    for (index, param) in entry.signature.params.iter().enumerate() {
        let name = parser.define_name(param.name.as_deref());
        parser.body.func.signature.params[index].name = parser.spelling(name);
        *parser.slot(name) = Some(Local { id: Named::Value(Value::Arg(index as u32)), undefined_use: None });
        if detail == Detail::Lean {
            let passing = passing(&mut Cursor::new(&param.attributes, 0), &module.types, |_| false)?;
            parser.body.params.push(passing);
        }
    }
    while parser.cursor.peek() != b'}' || parser.body.func.layout.is_empty() {
        parser.block()?;
    }
    if parser.n_undefined == 0 {
        return Ok(parser.body);
    }
    let locals = parser.numbered.iter().chain(parser.named.values()).flatten();
    let first = locals.filter_map(|local| local.undefined_use).min().map_or(start, |at| at.get() as usize);
    let name = Cursor::new(&module.text, first).name(b'%')?;
    Err(Fault::at(first, format!("`%{name}` is never defined")))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'a> {
    Number(u32),
    Text(&'a str),
}

impl<'a> From<&'a str> for Name<'a> {
    fn from(text: &'a str) -> Self {
        text.parse().map_or(Self::Text(text), Self::Number)
    }
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Values and blocks share one space of names.
#[derive(Clone, Copy)]
enum Named {
    Value(Value),
    Block(BlockId),
}

/// A value or block gets its id when it is first mentioned.
#[derive(Clone, Copy)]
struct Local {
    id: Named,
    /// The offset of the first use, for as long as no definition has been seen.
    undefined_use: Option<NonZeroU32>,
}

pub(super) struct BodyParser<'a> {
    pub module: &'a Module,
    pub detail: Detail,
    pub cursor: Cursor<'a>,
    pub body: LeanBody,
    /// The locals with small numbers, and all others.
    numbered: Vec<Option<Local>>,
    named: Map<Name<'a>, Option<Local>>,
    /// Integer constants by their width and value, which saves most hashing.
    pub recent_ints: [Option<((u32, u32), Value)>; RECENT_INTS],
    n_undefined: usize,
    next_number: u32,
    /// Memory for the instructions of blocks.
    spare_lists: Vec<Vec<InstId>>,
}

impl<'a> BodyParser<'a> {
    #[inline(always)]
    fn slot(&mut self, name: Name<'a>) -> &mut Option<Local> {
        match name {
            Name::Number(number) if (number as usize) < self.numbered.len() => {
                &mut self.numbered[number as usize]
            }
            _ => self.named_slot(name),
        }
    }

    #[inline(never)]
    fn named_slot(&mut self, name: Name<'a>) -> &mut Option<Local> {
        self.named.entry(name).or_default()
    }

    fn spelling(&self, name: Name) -> Option<Text> {
        match name {
            Name::Text(text) if self.detail == Detail::Full => Some(text.into()),
            _ => None,
        }
    }

    /// Parses `%name`.
    #[inline(always)]
    fn local_name(&mut self) -> Result<Name<'a>> {
        match self.cursor.eat_number("%") {
            Some(number) => Ok(Name::Number(number)),
            None => self.cursor.name(b'%').map(Name::from),
        }
    }

    /// The name that a definition gets: the one written, or the next number.
    fn define_name(&mut self, written: Option<impl Into<Name<'a>>>) -> Name<'a> {
        let name = written.map_or(Name::Number(self.next_number), Into::into);
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    /// Marks `name` as defined. Returns what it stands for and where it was first used, if it has been.
    #[inline(always)]
    fn define(&mut self, name: Name<'a>, new: Named, at: usize) -> Result<Option<(Named, usize)>> {
        match self.slot(name) {
            slot @ None => *slot = Some(Local { id: new, undefined_use: None }),
            Some(Local { id, undefined_use }) => {
                let Some(first_use) = undefined_use.take() else {
                    return Err(Fault::at(at, format!("`%{name}` is defined twice")));
                };
                let id = *id;
                self.n_undefined -= 1;
                return Ok(Some((id, first_use.get() as usize)));
            }
        }
        Ok(None)
    }

    fn block(&mut self) -> Result<()> {
        let start = self.cursor;
        let mut ahead = start;
        let written = ahead.eat_number("").map(Name::Number);
        let written =
            written.or_else(|| (ahead.peek() != b'%').then(|| ahead.bare_name().ok().map(Name::from))?);
        let written = written.filter(|_| ahead.eat(b':'));
        if written.is_some() {
            self.cursor = ahead;
        }
        let name = self.define_name(written);
        let block = match self.define(name, Named::Block(self.body.func.blocks.next_key()), start.pos)? {
            None => self.body.func.blocks.push(Block::default()),
            Some((Named::Block(block), _)) => block,
            Some((_, at)) => {
                return Err(Fault::at(at, format!("`%{name}` is a block, but is used as a value")));
            }
        };
        self.body.func.layout.push(block);
        let mut insts = self.spare_lists.pop().unwrap_or_else(|| Vec::with_capacity(16));
        insts.clear();
        loop {
            if self.detail == Detail::Lean && self.cursor.eat(b'#') {
                self.cursor.word();
                self.cursor.skip()?;
                continue;
            }
            let id = self.definition()?;
            while self.cursor.eat(b',') {
                self.attachment(id)?;
            }
            insts.push(id);
            if self.body.func[id].is_terminator() {
                break;
            }
        }
        self.body.func.blocks[block] = Block { name: self.spelling(name), insts };
        // The order of uses has no meaning, and would be stale after any change.
        while self.cursor.eat_word("uselistorder") {
            self.cursor.skip_entity()?;
        }
        Ok(())
    }

    fn definition(&mut self) -> Result<InstId> {
        let start = self.cursor.pos;
        let number = self.cursor.eat_number("%");
        let text = if number.is_none() && self.cursor.peek() == b'%' { self.cursor.name(b'%')? } else { "" };
        let is_named = self.cursor.pos != start;
        if is_named {
            self.cursor.expect(b'=')?;
        }
        let id = self.blank();
        self.instruction(id)?;
        let inst = &mut self.body.func[id];
        inst.offset = start as u32;
        match (
            matches!(inst.ty, Type::Void),
            number.and_then(|number| self.numbered.get_mut(number as usize)),
        ) {
            (true, _) if is_named => Err(Fault::at(start, "this instruction has no result to name")),
            (true, _) => Ok(id),
            (false, Some(slot @ None)) => {
                *slot = Some(Local { id: Named::Value(Value::Inst(id)), undefined_use: None });
                self.next_number = number.unwrap_or(0) + 1;
                Ok(id)
            }
            _ => self.name_result(id, number.map(Name::Number).or(is_named.then(|| text.into())), start),
        }
    }

    /// Returns the id by which the result of the new instruction `id` is known.
    fn name_result(&mut self, id: InstId, written: Option<Name<'a>>, start: usize) -> Result<InstId> {
        let (name, ty) = (self.define_name(written), self.body.func[id].ty);
        if let Some(spelling) = self.spelling(name) {
            self.body.func[id].name = Some(spelling);
        }
        match self.define(name, Named::Value(Value::Inst(id)), start)? {
            None => Ok(id),
            // Its users know it by an earlier id. The new one is left as a dead entry.
            Some((Named::Value(Value::Inst(known)), first_use)) => {
                if ![Type::Void, ty].contains(&self.body.func[known].ty) {
                    return Err(self.wrong_type(first_use, name, ty, self.body.func[known].ty));
                }
                self.body.func[known] = std::mem::replace(&mut self.body.func[id], BLANK);
                Ok(known)
            }
            Some((_, at)) => Err(Fault::at(at, format!("`%{name}` is a value, but is used as a block"))),
        }
    }

    #[inline(always)]
    fn blank(&mut self) -> InstId {
        self.body.func.insts.push(BLANK)
    }

    #[cold]
    fn wrong_type(&self, offset: usize, name: Name, actual: Type, wanted: Type) -> Fault {
        let (actual, wanted) = (self.module.types.show(actual), self.module.types.show(wanted));
        Fault::at(offset, format!("`%{name}` has type `{actual}`, but is used as `{wanted}`"))
    }

    /// Notes a use of `name`, at `offset`, that comes before its definition.
    fn forward(&mut self, name: Name<'a>, id: Named, offset: usize) {
        *self.slot(name) = Some(Local { id, undefined_use: NonZeroU32::new(offset as u32) });
        self.n_undefined += 1;
    }

    /// The value that has this number, if it is known and `fits` accepts its type.
    #[inline(always)]
    pub fn numbered_value(&self, number: u32, fits: impl Fn(&Type) -> bool) -> Option<Value> {
        let Some(Local { id: Named::Value(value), .. }) = self.numbered.get(number as usize)? else {
            return None;
        };
        let ty = match *value {
            Value::Inst(id) => &self.body.func[id].ty,
            Value::Arg(index) => &self.body.func.signature.params[index as usize].ty,
            Value::Const(_) => return None,
        };
        fits(ty).then_some(*value)
    }

    /// Parses `%name`. `ty` is the type that the use states, if it states one.
    #[inline(always)]
    pub fn local(&mut self, ty: Option<Type>) -> Result<Value> {
        let offset = self.cursor.pos;
        let number = self.cursor.eat_number("%");
        match number.and_then(|number| self.numbered_value(number, |own| Some(own) == ty.as_ref())) {
            Some(value) => Ok(value),
            None => {
                let name = number.map_or_else(|| self.local_name(), |number| Ok(Name::Number(number)))?;
                self.unusual_local(name, ty, offset)
            }
        }
    }

    /// A use that has no number, comes before the definition, states no type, or is wrong.
    fn unusual_local(&mut self, name: Name<'a>, ty: Option<Type>, offset: usize) -> Result<Value> {
        let value = match self.slot(name).map(|local| local.id) {
            Some(Named::Value(value)) => value,
            Some(Named::Block(_)) => {
                return Err(Fault::at(offset, format!("`%{name}` is a block, but is used as a value")));
            }
            None => {
                let value = Value::Inst(self.blank());
                self.forward(name, Named::Value(value), offset);
                value
            }
        };
        match (ty, self.body.func.type_of(value), value) {
            (Some(ty), actual, _) if ty == actual => {}
            (Some(ty), Type::Void, Value::Inst(id)) => self.body.func[id].ty = ty,
            (Some(ty), actual, _) => return Err(self.wrong_type(offset, name, actual, ty)),
            (None, ..) => {}
        }
        Ok(value)
    }

    /// Parses `%name` as a block.
    pub fn block_name(&mut self) -> Result<BlockId> {
        let offset = self.cursor.pos;
        let name = self.local_name()?;
        match self.slot(name).map(|local| local.id) {
            Some(Named::Block(block)) => Ok(block),
            Some(_) => Err(Fault::at(offset, format!("`%{name}` is a value, but is used as a block"))),
            None => {
                let block = self.body.func.blocks.push(Block::default());
                self.forward(name, Named::Block(block), offset);
                Ok(block)
            }
        }
    }

    /// Parses `label %name`.
    pub fn label(&mut self) -> Result<BlockId> {
        self.cursor.expect_word("label")?;
        self.block_name()
    }
}
