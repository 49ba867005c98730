//! Variables, aliases, and the lists of constructors and destructors.

use cranelift_entity::EntityRef;
use rhomb_ir::{Data, Link, Linkage, Place, SymbolId, SymbolKind, Type};

use super::{Builder, Content, Position, Role};
use crate::Error;
use crate::code::Relocation;

/// An entry of `llvm.global_ctors` has a priority, a function and a global that it goes with.
const LIST_ENTRY_BYTES: u64 = 24;
const DEFAULT_PRIORITY: u64 = 65535;

/// What the sections with these names, or with names that go on after a dot, must hold.
const SPECIAL_SECTIONS: [(&str, Content); 6] = [
    (".init_array", Content::Constructors),
    (".fini_array", Content::Destructors),
    (".note", Content::Note),
    (".text", Content::Code),
    (".debug_gdb_scripts", Content::Constants),
    (".tdata", Content::ThreadData),
];

impl<'a> Builder<'a> {
    pub(super) fn define_data(&mut self, definitions: &[(SymbolId, Data)]) -> Result<(), Error> {
        let mut aliases = Vec::new();
        for (id, data) in definitions {
            match self.symbols.all[*id].kind {
                SymbolKind::Variable { ty, is_constant, .. } => {
                    self.place_variable(*id, ty, is_constant, data)?
                }
                _ => aliases.push((*id, data)),
            }
        }
        // An alias may name another that comes later.
        while let Some(&(first, _)) = aliases.first() {
            let n_left = aliases.len();
            aliases.retain(|&(id, data)| !self.place_alias(id, data));
            if aliases.len() == n_left {
                return Err(Error::unsupported(
                    &self.symbols.all[first].name,
                    "an alias of what the module does not define",
                ));
            }
        }
        for (id, data) in definitions
            .iter()
            .filter(|(id, _)| matches!(self.symbols.all[*id].kind, SymbolKind::Variable { .. }))
        {
            if let Some(start) = self.image.entries[id.index()].position {
                data.links.iter().try_for_each(|link| self.link(*id, start.plus(link.offset), link))?;
            }
        }
        self.list("llvm.global_ctors", ".init_array", Content::Constructors)?;
        self.list("llvm.global_dtors", ".fini_array", Content::Destructors)?;
        for link in self.array("llvm.used")?.links {
            if let Some(position) = self.image.entries[link.plus.symbol.index()].position {
                self.image.sections[position.section.0].is_retained = true;
            }
        }
        Ok(())
    }

    fn place_variable(
        &mut self,
        id: SymbolId,
        ty: Type,
        is_constant: bool,
        data: &Data,
    ) -> Result<(), Error> {
        let (module, symbol) = (self.symbols.module, &self.symbols.all[id]);
        let Some((size, natural)) = module.size_of(ty).zip(module.align_of(ty)) else {
            return Err(Error::unsupported(&symbol.name, "a variable whose type has no size"));
        };
        let align = symbol.align.unwrap_or(if size >= 16 && symbol.section.is_none() {
            natural.max(16)
        } else {
            natural
        });
        let is_zero = data.links.is_empty() && data.bytes.iter().all(|&byte| byte == 0);
        let (name, content) =
            match (symbol.thread_model.is_some(), is_constant, is_zero && symbol.section.is_none()) {
                (true, _, true) => (".tbss", Content::ThreadZeros),
                (true, _, false) => (".tdata", Content::ThreadData),
                (_, true, _) if data.links.is_empty() => (".rodata", Content::Constants),
                (_, true, _) => (".data.rel.ro", Content::Data),
                (_, _, true) => (".bss", Content::Zeros),
                _ => (".data", Content::Data),
            };
        (self.image.entries[id.index()].size, self.image.entries[id.index()].align) = (size, align);
        if symbol.linkage == Linkage::Common && content == Content::Zeros {
            return Ok(());
        }
        let section = match symbol.section.as_deref() {
            Some(name) => {
                let is_named = |start: &str| {
                    name.strip_prefix(start.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
                };
                let special =
                    SPECIAL_SECTIONS.iter().find(|(start, _)| is_named(start)).map(|&(_, content)| content);
                let zeros = [(".bss", Content::Zeros), (".tbss", Content::ThreadZeros)]
                    .into_iter()
                    .find(|(start, _)| is_named(start));
                if zeros.is_some() && !is_zero {
                    return Err(Error::unsupported(&symbol.name, "an initialiser in a section of zeros"));
                }
                self.section(
                    name,
                    symbol.comdat.as_deref(),
                    special.or(zeros.map(|row| row.1)).unwrap_or(content),
                )
            }
            None => self.section_of(id, name, content),
        };
        // Two variables never share an address.
        let size = if symbol.section.is_none() { size.max(1) } else { size };
        self.image.entries[id.index()].position = Some(self.append(id, section, &data.bytes, size, align)?);
        Ok(())
    }

    fn position_of(&self, place: &Place) -> Option<Position> {
        let start = self.image.entries[place.symbol.index()].position?;
        Some(
            start.plus(
                place
                    .block
                    .as_ref()
                    .and_then(|name| self.labels.get(&(place.symbol, name.clone())))
                    .copied()
                    .unwrap_or(0),
            ),
        )
    }

    /// Returns whether the target has its place already.
    fn place_alias(&mut self, id: SymbolId, data: &Data) -> bool {
        let [link @ Link { minus: None, .. }] = &data.links[..] else { return false };
        let Some(position) = self.position_of(&link.plus) else { return false };
        let (role, size) = (
            self.image.entries[link.plus.symbol.index()].role,
            self.image.entries[link.plus.symbol.index()].size,
        );
        let entry = &mut self.image.entries[id.index()];
        entry.position = Some(position.plus(link.addend as u64));
        if let SymbolKind::Alias { ty, .. } = self.symbols.all[id].kind {
            (entry.role, entry.size) = (
                role,
                if role == Role::Function { size } else { self.symbols.module.size_of(ty).unwrap_or(0) },
            );
        }
        true
    }

    fn link(&mut self, owner: SymbolId, at: Position, link: &Link) -> Result<(), Error> {
        let (mut kind, mut addend) = (Relocation::Absolute(link.width), link.addend);
        match (link.minus.as_ref().map(|minus| self.position_of(minus)), self.position_of(&link.plus)) {
            (None, _) if link.width >= 4 => {}
            (Some(Some(minus)), Some(plus)) if minus.section == plus.section => {
                self.write(
                    at,
                    link.width,
                    addend.wrapping_add_unsigned(plus.offset).wrapping_sub_unsigned(minus.offset),
                );
                return Ok(());
            }
            (Some(Some(minus)), _) if minus.section == at.section && link.width >= 4 => {
                let is_call = link.width == 4 && self.symbols.function(link.plus.symbol).is_some();
                kind = if is_call { Relocation::Call } else { Relocation::Relative(link.width) };
                addend = addend.wrapping_add_unsigned(at.offset).wrapping_sub_unsigned(minus.offset);
            }
            _ => {
                return Err(Error::unsupported(
                    &self.symbols.all[owner].name,
                    "an initialiser that no relocation expresses",
                ));
            }
        }
        match self.position_of(&link.plus).filter(|_| link.plus.block.is_some()) {
            Some(label) => self.refer(at, label, kind, addend),
            None => self.refer_to_symbol(at, link.plus.symbol.index(), kind, addend),
        }
        Ok(())
    }

    /// The contents of one of the arrays that instruct the back end.
    fn array(&self, name: &str) -> Result<Data, Error> {
        match self.symbols.module.find_symbol(name).map(|id| &self.symbols.all[id].kind) {
            Some(&SymbolKind::Variable { initializer: Some(text), .. }) => {
                Ok(self.symbols.module.initializer(text)?)
            }
            _ => Ok(Data::default()),
        }
    }

    fn list(&mut self, array: &str, section: &str, content: Content) -> Result<(), Error> {
        let data = self.array(array)?;
        for links in data.links.chunk_by(|a, b| a.offset / LIST_ENTRY_BYTES == b.offset / LIST_ENTRY_BYTES) {
            let function = links[0].plus.symbol;
            let name = match data.bits(8 * (links[0].offset - links[0].offset % LIST_ENTRY_BYTES), 32) {
                DEFAULT_PRIORITY => section.to_owned(),
                priority => format!("{section}.{priority:05}"),
            };
            let comdat = links.get(1).and_then(|with| self.symbols.all[with.plus.symbol].comdat.as_deref());
            let section = self.section(name.as_bytes(), comdat, content);
            let at = self.append(function, section, &[], 8, 8)?;
            self.refer_to_symbol(at, function.index(), Relocation::Absolute(8), 0);
        }
        Ok(())
    }
}
