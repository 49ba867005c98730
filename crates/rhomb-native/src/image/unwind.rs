//! `.eh_frame`, and the bridge from `gimli`'s writers to sections.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry,
    FrameTable, RelocateWriter, RelocationTarget,
};
use gimli::{DwEhPe, Encoding, Format, LittleEndian, X86_64};
use rhomb_ir::Map;

use super::exceptions::THROUGH_CELL;
use super::{Builder, Content, Placed, Position, SectionId};
use crate::Error;
use crate::code::Relocation;

/// Four bytes, relative to themselves.
const RELATIVE: DwEhPe = DwEhPe(0x1b);

/// A section as `gimli` writes it. Its symbols are the numbers of sections.
#[derive(Clone)]
pub(super) struct Written {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl Default for Written {
    fn default() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Written {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

impl From<Position> for Address {
    fn from(position: Position) -> Self {
        Self::Symbol { symbol: position.section.0, addend: position.offset as i64 }
    }
}

impl From<gimli::write::Error> for Error {
    fn from(error: gimli::write::Error) -> Self {
        Self::Unsupported {
            place: "in the module".to_owned(),
            construct: format!("this debug information ({error})"),
        }
    }
}

impl Builder<'_> {
    pub(super) fn describe_frames(&mut self, functions: &[Placed]) -> Result<(), Error> {
        let (mut table, mut commons) = (FrameTable::default(), Map::default());
        for function in functions {
            let personality = self.symbols.function(function.id).and_then(|symbol| symbol.personality);
            if personality.is_none() && !function.code.invokes.is_empty() {
                return Err(Error::unsupported(
                    &self.symbols.all[function.id].name,
                    "an `invoke` without a personality",
                ));
            }
            let personality = personality.filter(|_| !function.code.invokes.is_empty());
            let cell = personality.map(|symbol| self.cell(symbol)).transpose()?;
            let common = *commons.entry(personality).or_insert_with(|| {
                let mut common = CommonInformationEntry::new(
                    Encoding { format: Format::Dwarf32, version: 1, address_size: 8 },
                    1,
                    -8,
                    X86_64::RA,
                );
                common.fde_address_encoding = RELATIVE;
                common.personality = cell.map(|cell| (THROUGH_CELL, cell.into()));
                common.lsda_encoding = cell.map(|_| RELATIVE);
                common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
                common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
                table.add_cie(common)
            });
            let mut entry = FrameDescriptionEntry::new(function.start.into(), function.size as u32);
            entry.lsda = cell.map(|_| self.exception_table(function)).transpose()?.map(Address::from);
            function
                .code
                .unwind
                .iter()
                .for_each(|(offset, rule)| entry.add_instruction(*offset, rule.clone()));
            table.add_fde(common, entry);
        }
        let mut written = EhFrame(Written::default());
        table.write_eh_frame(&mut written)?;
        self.adopt(".eh_frame", Content::Unwind, &written.0);
        Ok(())
    }

    /// Makes a section of what `gimli` has written, unless that is nothing.
    pub(super) fn adopt(&mut self, name: &str, content: Content, written: &Written) {
        if written.bytes.slice().is_empty() {
            return;
        }
        let id = self.section(name.as_bytes(), None, content);
        let section = &mut self.image.sections[id.0];
        (section.bytes, section.size) = (written.bytes.slice().to_vec(), written.bytes.slice().len() as u64);
        section.align = if content == Content::Unwind { 8 } else { 1 };
        for relocation in &written.relocations {
            let section = match relocation.target {
                RelocationTarget::Symbol(number) => SectionId(number),
                RelocationTarget::Section(other) => {
                    self.section(other.name().as_bytes(), None, Content::Debug)
                }
            };
            let kind = if relocation.eh_pe.is_some() {
                Relocation::Relative(relocation.size)
            } else {
                Relocation::Absolute(relocation.size)
            };
            self.refer(
                Position { section: id, offset: relocation.offset as u64 },
                Position { section, offset: 0 },
                kind,
                relocation.addend,
            );
        }
    }
}
