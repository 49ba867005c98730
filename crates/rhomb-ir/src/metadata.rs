//! Reading metadata nodes on demand: source locations and loop properties.

use crate::{Function, FunctionId, Inst, Module, Op, Value};

/// The number of a metadata node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MetaId(pub(crate) u32);

impl MetaId {
    /// From `!7`.
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix('!')?.parse().ok().map(Self)
    }
}

/// A place in the program's source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// As the compiler was given it, relative to `directory`.
    pub file: String,
    pub directory: String,
    pub line: u32,
    pub column: u32,
}

fn unescaped(string: &str) -> String {
    String::from_utf8_lossy(&crate::read::unquoted(string)).into_owned()
}

impl Module {
    /// The operands of a tuple, or the fields of a specialised node, split at the outer commas.
    pub fn node_items(&self, id: MetaId) -> impl Iterator<Item = &str> {
        let text = self.metadata.get(&id).map_or("", |span| &self.text[span.clone()]);
        let inside = text.find(['{', '(']).and_then(|open| text.get(open + 1..text.len() - 1)).unwrap_or("");
        let (mut quoted, mut depth) = (false, 0i32);
        let is_separator = move |c: char| {
            match c {
                '"' => quoted = !quoted,
                '(' | '{' if !quoted => depth += 1,
                ')' | '}' if !quoted => depth -= 1,
                _ => {}
            }
            c == ',' && !quoted && depth == 0
        };
        inside.split(is_separator).map(str::trim)
    }

    /// The value of `name: value` in a specialised node such as `!DILocation`, without quotes.
    pub fn node_field(&self, id: MetaId, name: &str) -> Option<&str> {
        self.node_items(id)
            .find_map(|item| Some(item.strip_prefix(name)?.strip_prefix(':')?.trim().trim_matches('"')))
    }

    /// The node that the field `name` refers to.
    pub fn node_link(&self, id: MetaId, name: &str) -> Option<MetaId> {
        MetaId::parse(self.node_field(id, name)?)
    }

    /// The value of a module flag, such as `i32 2` for `PIE Level`.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.text[self.flags.clone()].split([',', ' ', '{', '}']).filter_map(MetaId::parse).find_map(|id| {
            let mut items = self.node_items(id).skip(1);
            items.next()?.strip_prefix('!').filter(|key| key.trim_matches('"') == name).and(items.next())
        })
    }

    /// The string in the field `name`, with its escapes undone.
    pub fn node_string(&self, id: MetaId, name: &str) -> Option<String> {
        self.node_field(id, name).map(unescaped)
    }

    /// The place that a `!DILocation` names.
    pub fn location(&self, id: MetaId) -> Option<Location> {
        let file = self.node_link(self.node_link(id, "scope")?, "file")?;
        Some(Location {
            file: self.node_string(file, "filename")?,
            directory: self.node_string(file, "directory").unwrap_or_default(),
            line: self.node_field(id, "line")?.parse().ok()?,
            column: self.node_field(id, "column").and_then(|column| column.parse().ok()).unwrap_or(0),
        })
    }

    /// A function's name in its source if there is debug information, and otherwise its symbol.
    pub fn source_name(&self, id: FunctionId) -> &str {
        let signature = &self.entry(id).signature;
        self.subprogram(signature).and_then(|node| self.node_field(node, "name")).unwrap_or(&signature.name)
    }

    /// The `!DISubprogram` of a function.
    pub fn subprogram(&self, signature: &crate::Signature) -> Option<MetaId> {
        signature
            .suffix
            .split_ascii_whitespace()
            .skip_while(|&word| word != "!dbg")
            .nth(1)
            .and_then(MetaId::parse)
    }

    /// The name of a source variable that holds `value`, by the debug records of `func`.
    pub fn variable_name(&self, func: &Function, value: Value) -> Option<&str> {
        func.all_insts().find_map(|(_, id)| match &func[id].op {
            Op::Debug(_, template) if func[id].args[..] == [value] => {
                self.node_field(template.text().split([',', ' ']).find_map(MetaId::parse)?, "name")
            }
            _ => None,
        })
    }

    /// The nodes that the `!llvm.loop` of a latch's branch lists.
    fn loop_nodes(&self, branch: &Inst) -> impl Iterator<Item = MetaId> {
        branch
            .origin("llvm.loop")
            .into_iter()
            .flat_map(|id| self.node_items(id).skip(1))
            .filter_map(MetaId::parse)
    }

    /// Where the loop of a latch's branch starts in the source.
    pub fn loop_location(&self, branch: &Inst) -> Option<Location> {
        self.loop_nodes(branch).chain(branch.origin("dbg")).find_map(|id| self.location(id))
    }

    /// The last line of the loop of a latch's branch.
    pub fn loop_end(&self, branch: &Inst) -> Option<u32> {
        self.loop_nodes(branch).filter_map(|id| self.location(id)).last().map(|place| place.line)
    }

    /// The properties of the loop of a latch's branch, such as `("llvm.loop.vectorize.width", "i32 1")`.
    pub fn loop_properties(&self, branch: &Inst) -> Vec<(&str, &str)> {
        let property = |id| {
            let mut items = self.node_items(id);
            Some((items.next()?.strip_prefix("!\"")?.strip_suffix('"')?, items.next().unwrap_or("")))
        };
        self.loop_nodes(branch).filter_map(property).collect()
    }
}
