//! A compiled module as sections, symbols and relocations. The ELF writer and the loader both start from this.

mod data;
mod debug;
mod exceptions;
mod unwind;

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use rhomb_ir::{Linkage, Map, SymbolId, SymbolKind, Text, Visibility};
use rhomb_target::X86Features;

use crate::code::{Code, Relocation, Target};
use crate::jobs::Definition;
use crate::symbols::Symbols;
use crate::{Error, Options};

/// Code reaches all of the image with 32-bit distances.
const MAX_SECTION_BYTES: u64 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Code,
    Constants,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    Constructors,
    Destructors,
    Note,
    Unwind,
    /// Not needed to run the program.
    Debug,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionId(pub usize);

#[derive(Debug)]
pub struct Section {
    pub name: Vec<u8>,
    pub content: Content,
    pub comdat: Option<Vec<u8>>,
    pub align: u64,
    /// A section of zeros has a size and no bytes.
    pub size: u64,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Patch>,
    /// A linker must keep it even if nothing refers to it.
    pub is_retained: bool,
}

/// A place in a section that depends on where something ends up.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    pub offset: u64,
    pub to: Referent,
    pub kind: Relocation,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    /// By its position among the entries.
    Symbol(usize),
    Section(SectionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub section: SectionId,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Function,
    /// Its position is that of a function which returns the real address.
    IndirectFunction,
    Variable,
    ThreadLocal,
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub role: Role,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub position: Option<Position>,
    pub size: u64,
    /// The alignment of a common symbol.
    pub align: u64,
}

#[derive(Default)]
pub struct Image<'a> {
    pub source: Option<Cow<'a, [u8]>>,
    pub sections: Vec<Section>,
    /// The module's symbols with their own numbers, and then those of the runtime.
    pub entries: Vec<Entry<'a>>,
    /// What the functions need of the CPU, each once.
    pub features: Vec<X86Features>,
}

/// A function that has its place.
struct Placed {
    id: SymbolId,
    code: Box<Code>,
    start: Position,
    size: u64,
}

struct Builder<'a> {
    symbols: &'a Symbols<'a>,
    options: &'a Options,
    image: Image<'a>,
    /// By name and comdat.
    sections: Map<(Vec<u8>, Option<&'a [u8]>), SectionId>,
    runtime: Map<String, usize>,
    labels: Map<(SymbolId, Text), u64>,
    /// Where the addresses of personalities and of caught types are kept.
    cells: Map<SymbolId, Position>,
}

impl<'a> Image<'a> {
    pub fn new(
        symbols: &'a Symbols<'a>,
        definitions: Vec<(SymbolId, Definition)>,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let entry = |symbol: &'a rhomb_ir::Symbol<'a>| Entry {
            name: Cow::Borrowed(&symbol.name),
            role: match symbol.kind {
                _ if symbol.thread_model.is_some() => Role::ThreadLocal,
                SymbolKind::Function(_) => Role::Function,
                SymbolKind::IndirectFunction { .. } => Role::IndirectFunction,
                _ => Role::Variable,
            },
            linkage: symbol.linkage,
            visibility: symbol.visibility,
            position: None,
            size: 0,
            align: 1,
        };
        let image = Image {
            source: symbols.module.source_filename(),
            entries: symbols.all.values().map(entry).collect(),
            ..Self::default()
        };
        let (sections, runtime, labels, cells) = Default::default();
        let mut builder = Builder { symbols, options, image, sections, runtime, labels, cells };
        let (mut functions, mut data) = (Vec::new(), Vec::new());
        for (id, definition) in definitions {
            match definition {
                Definition::Function(code) => functions.push(builder.place_function(id, code)?),
                Definition::Data(bytes) => data.push((id, bytes)),
            }
        }
        builder.define_data(&data)?;
        functions.iter().try_for_each(|function| builder.link_function(function))?;
        builder.describe_frames(&functions)?;
        builder.describe_source(&functions)?;
        Ok(builder.image)
    }
}

impl<'a> Builder<'a> {
    fn section(&mut self, name: &[u8], comdat: Option<&'a [u8]>, content: Content) -> SectionId {
        let sections = &mut self.image.sections;
        let is_it = |section: &Section| section.name == name && section.comdat.as_deref() == comdat;
        // Most requests are for one of the first few.
        let id = sections.iter().take(8).position(is_it).map(SectionId).unwrap_or_else(|| {
            *self.sections.entry((name.to_vec(), comdat)).or_insert_with(|| {
                let (name, comdat) = (name.to_vec(), comdat.map(<[u8]>::to_vec));
                sections.push(Section {
                    name,
                    content,
                    comdat,
                    align: 1,
                    size: 0,
                    bytes: Vec::new(),
                    relocations: Vec::new(),
                    is_retained: false,
                });
                SectionId(sections.len() - 1)
            })
        });
        if (sections[id.0].content, content) == (Content::Constants, Content::Data) {
            sections[id.0].content = content;
        }
        id
    }

    /// The section for something that belongs to `owner`, and goes away with it.
    fn section_of(&mut self, owner: SymbolId, name: &str, content: Content) -> SectionId {
        let symbol = &self.symbols.all[owner];
        let is_apart = if self.symbols.function(owner).is_some() {
            self.options.function_sections
        } else {
            self.options.data_sections
        };
        match symbol.comdat.as_deref() {
            None if !is_apart => self.section(name.as_bytes(), None, content),
            comdat => self.section(&[name.as_bytes(), b".", &symbol.name].concat(), comdat, content),
        }
    }

    /// Appends `size` bytes for `owner`, which start with `bytes` and are zero after them.
    fn append(
        &mut self,
        owner: SymbolId,
        id: SectionId,
        bytes: &[u8],
        size: u64,
        align: u64,
    ) -> Result<Position, Error> {
        let section = &mut self.image.sections[id.0];
        let offset = section.size.next_multiple_of(align);
        (section.size, section.align) = (offset.saturating_add(size), section.align.max(align));
        if section.size > MAX_SECTION_BYTES {
            return Err(Error::unsupported(&self.symbols.all[owner].name, "a section of more than 2 GiB"));
        }
        if !matches!(section.content, Content::Zeros | Content::ThreadZeros) {
            section.bytes.resize(offset as usize, if section.content == Content::Code { 0xcc } else { 0 });
            section.bytes.extend_from_slice(bytes);
            section.bytes.resize(section.size as usize, 0);
        }
        Ok(Position { section: id, offset })
    }

    fn place_function(&mut self, id: SymbolId, mut code: Box<Code>) -> Result<Placed, Error> {
        let symbol = &self.symbols.all[id];
        let section = match &symbol.section {
            Some(name) => self.section(name, symbol.comdat.as_deref(), Content::Code),
            None => self.section_of(id, ".text", Content::Code),
        };
        let (size, bytes) = (code.bytes.len() as u64, std::mem::take(&mut code.bytes));
        let start = self.append(id, section, &bytes, size, code.align.max(symbol.align.unwrap_or(1)))?;
        (self.image.entries[id.index()].position, self.image.entries[id.index()].size) = (Some(start), size);
        self.labels.extend(code.labels.iter().map(|(name, offset)| ((id, name.clone()), u64::from(*offset))));
        self.image.features.extend(code.features.filter(|features| !self.image.features.contains(features)));
        Ok(Placed { id, code, start, size })
    }

    fn link_function(&mut self, function: &Placed) -> Result<(), Error> {
        let Placed { id, code, start, .. } = function;
        let mut constants = *start;
        if !code.constants.is_empty() {
            let section = self.section_of(*id, ".rodata", Content::Constants);
            constants = self.append(
                *id,
                section,
                &code.constants,
                code.constants.len() as u64,
                code.constants_align,
            )?;
        }
        for &(offset, addend) in &code.table_entries {
            self.refer(constants.plus(offset.into()), *start, Relocation::Relative(4), addend.into());
        }
        for fixup in &code.fixups {
            let at = start.plus(fixup.offset.into());
            match &fixup.target {
                Target::Constants => self.refer(at, constants, fixup.kind, fixup.addend),
                Target::Symbol(id) => self.refer_to_symbol(at, id.index(), fixup.kind, fixup.addend),
                Target::Runtime(name) => {
                    let entry = self.runtime_entry(name);
                    self.refer_to_symbol(at, entry, fixup.kind, fixup.addend);
                }
            }
        }
        Ok(())
    }

    fn runtime_entry(&mut self, name: &str) -> usize {
        let entries = &mut self.image.entries;
        *self.runtime.entry(name.to_owned()).or_insert_with(|| {
            self.symbols.module.find_symbol(name).map(SymbolId::index).unwrap_or_else(|| {
                let (name, linkage, visibility) =
                    (name.as_bytes().to_vec().into(), Linkage::External, Visibility::Default);
                entries.push(Entry {
                    name,
                    role: Role::Function,
                    linkage,
                    visibility,
                    position: None,
                    size: 0,
                    align: 1,
                });
                entries.len() - 1
            })
        })
    }

    /// Makes the bytes at `at` refer to a position. A distance within one section is filled in at once.
    fn refer(&mut self, at: Position, to: Position, kind: Relocation, addend: i64) {
        let (kind, addend) = (
            if kind == Relocation::Call { Relocation::Relative(4) } else { kind },
            addend.wrapping_add_unsigned(to.offset),
        );
        match kind {
            Relocation::Relative(width) if at.section == to.section => {
                self.write(at, width, addend.wrapping_sub_unsigned(at.offset))
            }
            _ => self.image.sections[at.section.0].relocations.push(Patch {
                offset: at.offset,
                to: Referent::Section(to.section),
                kind,
                addend,
            }),
        }
    }

    fn refer_to_symbol(&mut self, at: Position, index: usize, kind: Relocation, addend: i64) {
        let entry = &self.image.entries[index];
        let is_fixed = matches!(entry.linkage, Linkage::Private | Linkage::Internal)
            && matches!(entry.role, Role::Function | Role::Variable);
        match entry.position.filter(|_| is_fixed && kind != Relocation::Cell) {
            Some(position) => self.refer(at, position, kind, addend),
            None => self.image.sections[at.section.0].relocations.push(Patch {
                offset: at.offset,
                to: Referent::Symbol(index),
                kind,
                addend,
            }),
        }
    }

    fn write(&mut self, at: Position, width: u8, value: i64) {
        self.image.sections[at.section.0].bytes[at.offset as usize..][..width.into()]
            .copy_from_slice(&value.to_le_bytes()[..width.into()]);
    }
}

impl Position {
    fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}
