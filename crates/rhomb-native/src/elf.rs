//! An image as a relocatable ELF file, by the System V ABI for AMD64, chapter 4.

use object::write::{Comdat, Object, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, RelocationFlags, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
};
use rhomb_ir::{Linkage, Map, Visibility};

use crate::Error;
use crate::code::Relocation;
use crate::image::{Content, Entry, Image, Patch, Referent, Role, Section};

pub fn write(image: &Image) -> Result<Vec<u8>, Error> {
    let refuse = |error: object::write::Error| Error::Unsupported {
        place: "in the module".to_owned(),
        construct: format!("this object ({error})"),
    };
    let names = image
        .entries
        .iter()
        .map(|entry| &*entry.name)
        .chain(image.sections.iter().map(|section| &*section.name));
    if let Some(name) = names.chain(image.source.as_deref()).find(|name| name.contains(&0)) {
        return Err(Error::unsupported(name, "a name with a zero byte"));
    }
    let mut file = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    if let Some(source) = &image.source {
        file.add_file_symbol(source.to_vec());
    }
    let sections: Vec<_> = image.sections.iter().map(|section| add_section(&mut file, section)).collect();
    file.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    let mut symbols: Vec<Option<SymbolId>> = vec![None; image.entries.len()];
    let mut symbol = |file: &mut Object, index: usize| {
        *symbols[index].get_or_insert_with(|| file.add_symbol(describe(&image.entries[index], &sections)))
    };
    for (index, entry) in image.entries.iter().enumerate() {
        if (entry.position.is_some() && entry.linkage != Linkage::Private) || entry.linkage == Linkage::Common
        {
            symbol(&mut file, index);
        }
    }
    let mut groups = Map::<&[u8], Vec<_>>::default();
    for (section, &id) in image.sections.iter().zip(&sections) {
        for patch in &section.relocations {
            let symbol = match patch.to {
                Referent::Symbol(index) => symbol(&mut file, index),
                Referent::Section(other) => file.section_symbol(sections[other.0]),
            };
            let flags = RelocationFlags::Elf { r_type: relocation_type(patch, &section.bytes) };
            file.add_relocation(
                id,
                object::write::Relocation { offset: patch.offset, symbol, addend: patch.addend, flags },
            )
            .map_err(refuse)?;
        }
        section.comdat.iter().for_each(|name| groups.entry(name).or_default().push(id));
    }
    for (name, sections) in groups {
        // A group is known by a symbol's name, which may exist for that alone.
        let symbol = file.symbol_id(name).unwrap_or_else(|| {
            let (kind, scope, section) =
                (SymbolKind::Label, SymbolScope::Compilation, SymbolSection::Section(sections[0]));
            file.add_symbol(Symbol {
                name: name.to_vec(),
                value: 0,
                size: 0,
                kind,
                scope,
                weak: false,
                section,
                flags: SymbolFlags::None,
            })
        });
        file.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections });
    }
    file.write().map_err(refuse)
}

fn add_section<'a>(file: &mut Object<'a>, section: &'a Section) -> object::write::SectionId {
    let (writable, thread) =
        (elf::SHF_ALLOC | elf::SHF_WRITE, elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS);
    let (sh_type, mut sh_flags) = match section.content {
        Content::Code => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
        Content::Constants => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
        Content::Data => (elf::SHT_PROGBITS, writable),
        Content::Zeros => (elf::SHT_NOBITS, writable),
        Content::ThreadData => (elf::SHT_PROGBITS, thread),
        Content::ThreadZeros => (elf::SHT_NOBITS, thread),
        Content::Constructors => (elf::SHT_INIT_ARRAY, writable),
        Content::Destructors => (elf::SHT_FINI_ARRAY, writable),
        Content::Note => (elf::SHT_NOTE, elf::SHF_ALLOC),
        Content::Unwind => (elf::SHT_X86_64_UNWIND, elf::SHF_ALLOC),
        Content::Debug => (elf::SHT_PROGBITS, elf::SectionFlags::default()),
    };
    if section.comdat.is_some() {
        sh_flags |= elf::SHF_GROUP;
    }
    if section.is_retained {
        sh_flags |= elf::SHF_GNU_RETAIN;
        file.flags =
            object::FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags: Default::default() };
    }
    let is_empty = sh_type == elf::SHT_NOBITS;
    let id = file.add_section(
        Vec::new(),
        section.name.clone(),
        if is_empty { SectionKind::UninitializedData } else { SectionKind::Data },
    );
    file.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
    if is_empty {
        file.append_section_bss(id, section.size, section.align);
    } else {
        file.set_section_data(id, &section.bytes[..], section.align);
    }
    id
}

fn describe(entry: &Entry, sections: &[object::write::SectionId]) -> Symbol {
    use Linkage::*;
    let is_local = matches!(entry.linkage, Private | Internal) && entry.position.is_some();
    let weak = matches!(entry.linkage, LinkOnce | LinkOnceOdr | Weak | WeakOdr | ExternWeak);
    let (section, value) = match entry.position {
        Some(position) => (SymbolSection::Section(sections[position.section.0]), position.offset),
        None if entry.linkage == Common => (SymbolSection::Common, entry.align),
        None => (SymbolSection::Undefined, 0),
    };
    let (kind, st_type) = match entry.role {
        Role::ThreadLocal => (SymbolKind::Tls, elf::STT_TLS),
        _ if section == SymbolSection::Undefined => (SymbolKind::Data, elf::STT_NOTYPE),
        Role::Function => (SymbolKind::Text, elf::STT_FUNC),
        Role::IndirectFunction => (SymbolKind::Text, elf::STT_GNU_IFUNC),
        Role::Variable => (SymbolKind::Data, elf::STT_OBJECT),
    };
    let binding = if is_local {
        elf::STB_LOCAL
    } else if weak {
        elf::STB_WEAK
    } else {
        elf::STB_GLOBAL
    };
    let visibility = match entry.visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    };
    let flags = SymbolFlags::Elf {
        st_info: elf::SymbolInfo::new(binding, st_type),
        st_other: elf::SymbolOther::default().with_visibility(visibility),
    };
    let scope = if is_local { SymbolScope::Compilation } else { SymbolScope::Dynamic };
    Symbol { name: entry.name.to_vec(), value, size: entry.size, kind, scope, weak, section, flags }
}

fn relocation_type(patch: &Patch, bytes: &[u8]) -> elf::RelocationType {
    match patch.kind {
        Relocation::Absolute(8) => elf::R_X86_64_64,
        Relocation::Absolute(_) => elf::R_X86_64_32,
        Relocation::Relative(8) => elf::R_X86_64_PC64,
        Relocation::Relative(_) => elf::R_X86_64_PC32,
        Relocation::Call => elf::R_X86_64_PLT32,
        // A linker may turn this `mov` from the cell into a `lea` of the symbol.
        Relocation::Cell if matches!(bytes[..patch.offset as usize], [.., 0x48 | 0x4c, 0x8b, _]) => {
            elf::R_X86_64_REX_GOTPCRELX
        }
        Relocation::Cell => elf::R_X86_64_GOTPCREL,
        Relocation::ThreadOffset => elf::R_X86_64_TPOFF32,
        Relocation::ThreadOffsetCell => elf::R_X86_64_GOTTPOFF,
        Relocation::ThreadIndex => elf::R_X86_64_TLSGD,
    }
}
