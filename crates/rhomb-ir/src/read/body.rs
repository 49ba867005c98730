//! Function bodies: blocks, local names and forward references.

use super::cursor::Cursor;
use super::{Fault, Result};
use crate::{Block, BlockId, Function, FunctionEntry, Inst, InstId, Map, Module, Op, Text, Type, Value};

pub(crate) fn function(module: &Module, entry: &FunctionEntry) -> Result<Function> {
    let Some(body) = entry.body else {
        return Err(Fault::at(entry.span.start, format!("`@{}` has no body", entry.signature.name)));
    };
    let mut parser = BodyParser {
        module,
        cursor: Cursor::new(&module.text[..entry.span.end], body),
        func: Function::new(entry.signature.clone()),
        values: Map::default(),
        blocks: Map::default(),
        next_number: 0,
    };
    for (index, param) in entry.signature.params.iter().enumerate() {
        let name = parser.define_name(param.name.as_deref());
        parser.func.signature.params[index].name = name.text();
        parser.values.insert(name, Local { id: Value::Arg(index as u32), undefined_use: None });
    }
    while parser.cursor.peek() != b'}' || parser.func.layout.is_empty() {
        parser.block()?;
    }
    let values = parser.values.iter().filter_map(|(name, local)| Some((local.undefined_use?, name)));
    let blocks = parser.blocks.iter().filter_map(|(name, local)| Some((local.undefined_use?, name)));
    match values.chain(blocks).min_by_key(|&(offset, _)| offset) {
        Some((offset, name)) => Err(Fault::at(offset, format!("`%{name}` is never defined"))),
        None => Ok(parser.func),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'a> {
    Number(u32),
    Text(&'a str),
}

impl<'a> Name<'a> {
    fn new(text: &'a str) -> Self {
        text.parse().map_or(Self::Text(text), Self::Number)
    }

    fn text(self) -> Option<Text> {
        match self {
            Self::Number(_) => None,
            Self::Text(text) => Some(text.into()),
        }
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

/// A value or block gets its id when it is first mentioned.
struct Local<T> {
    id: T,
    /// The first use, for as long as no definition has been seen.
    undefined_use: Option<usize>,
}

pub(super) struct BodyParser<'a> {
    pub module: &'a Module,
    pub cursor: Cursor<'a>,
    pub func: Function,
    values: Map<Name<'a>, Local<Value>>,
    blocks: Map<Name<'a>, Local<BlockId>>,
    next_number: u32,
}

impl<'a> BodyParser<'a> {
    /// The name that a definition gets: the one written, or the next number.
    fn define_name(&mut self, written: Option<&'a str>) -> Name<'a> {
        let name = written.map_or(Name::Number(self.next_number), Name::new);
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    fn block(&mut self) -> Result<()> {
        let start = self.cursor;
        let mut ahead = start;
        let written = ahead.bare_name().ok().filter(|_| ahead.eat(b':'));
        if written.is_some() {
            self.cursor = ahead;
        }
        let name = self.define_name(written);
        let local = self.mention_block(name, start.pos);
        let block = local.id;
        if local.undefined_use.take().is_none() {
            return start.error(format!("`%{name}` is defined twice"));
        }
        self.func.blocks[block].name = name.text();
        self.func.layout.push(block);
        loop {
            let id = self.definition()?;
            self.func.blocks[block].insts.push(id);
            if self.func[id].is_terminator() {
                break;
            }
        }
        // The order of uses has no meaning, and would be stale after any change.
        while self.cursor.eat_word("uselistorder") {
            self.cursor.skip_entity()?;
        }
        Ok(())
    }

    fn definition(&mut self) -> Result<InstId> {
        let start = self.cursor;
        let mut written = None;
        if self.cursor.peek() == b'%' {
            written = Some(self.cursor.name(b'%')?);
            self.cursor.expect(b'=')?;
        }
        let mut inst = self.instruction()?;
        inst.offset = start.pos as u32;
        if inst.ty == Type::Void {
            return match written {
                Some(_) => start.error("this instruction has no result to name"),
                None => Ok(self.func.insts.push(inst)),
            };
        }
        let name = self.define_name(written);
        inst.name = name.text();
        let Some(local) = self.values.get_mut(&name) else {
            let id = self.func.insts.push(inst);
            self.values.insert(name, Local { id: Value::Inst(id), undefined_use: None });
            return Ok(id);
        };
        let (Value::Inst(id), Some(first_use)) = (local.id, local.undefined_use.take()) else {
            return start.error(format!("`%{name}` is defined twice"));
        };
        if self.func[id].ty != Type::Void {
            self.check_type(first_use, name, inst.ty, self.func[id].ty)?;
        }
        self.func[id] = inst;
        Ok(id)
    }

    fn check_type(&self, offset: usize, name: Name, actual: Type, wanted: Type) -> Result<()> {
        if actual == wanted {
            return Ok(());
        }
        let (actual, wanted) = (self.module.types.show(actual), self.module.types.show(wanted));
        Err(Fault::at(offset, format!("`%{name}` has type `{actual}`, but is used as `{wanted}`")))
    }

    /// Parses `%name`. `ty` is the type that the use states, if it states one.
    pub fn local(&mut self, ty: Option<Type>) -> Result<Value> {
        let offset = self.cursor.pos;
        let name = Name::new(self.cursor.name(b'%')?);
        let insts = &mut self.func.insts;
        let placeholder = || Local {
            id: Value::Inst(insts.push(Inst::new(Op::Unreachable, Type::Void, []))),
            undefined_use: Some(offset),
        };
        let value = self.values.entry(name).or_insert_with(placeholder).id;
        match (ty, value) {
            (Some(ty), Value::Inst(id)) if self.func[id].ty == Type::Void => self.func[id].ty = ty,
            (Some(ty), _) => self.check_type(offset, name, self.func.type_of(value), ty)?,
            (None, _) => {}
        }
        Ok(value)
    }

    fn mention_block(&mut self, name: Name<'a>, offset: usize) -> &mut Local<BlockId> {
        let blocks = &mut self.func.blocks;
        self.blocks
            .entry(name)
            .or_insert_with(|| Local { id: blocks.push(Block::default()), undefined_use: Some(offset) })
    }

    /// Parses `%name` as a block.
    pub fn block_name(&mut self) -> Result<BlockId> {
        let offset = self.cursor.pos;
        let name = Name::new(self.cursor.name(b'%')?);
        Ok(self.mention_block(name, offset).id)
    }

    /// Parses `label %name`.
    pub fn label(&mut self) -> Result<BlockId> {
        self.cursor.expect_word("label")?;
        self.block_name()
    }
}
