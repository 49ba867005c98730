//! The module's symbols, and how code may reach each.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rhomb_ir::{FunctionSymbol, Linkage, Module, Symbol, SymbolId, SymbolKind, ThreadModel, Visibility};

use crate::Error;

/// Module flags that ask for code which this back end does not make, and the values that do not.
const REFUSED_FLAGS: [(&str, &str); 5] = [
    ("Code Model", "i32 1"),
    ("cf-protection-branch", "i32 0"),
    ("kcfi", "i32 0"),
    ("override-stack-alignment", "i32 16"),
    ("stack-protector-guard", "!\"tls\""),
];

/// Functions that return twice, whether or not their declarations say so.
const RETURN_TWICE: [&[u8]; 6] =
    [b"setjmp", b"_setjmp", b"sigsetjmp", b"__sigsetjmp", b"vfork", b"getcontext"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Object,
    Memory,
}

pub struct Symbols<'a> {
    pub module: &'a Module,
    pub all: PrimaryMap<SymbolId, Symbol<'a>>,
    destination: Destination,
    /// Whether the module says that it is for an executable.
    is_for_executable: bool,
    returns_twice: SecondaryMap<SymbolId, bool>,
}

impl<'a> Symbols<'a> {
    pub fn new(module: &'a Module, destination: Destination) -> Result<Self, Error> {
        let refuse = |construct| Err(Error::Unsupported { place: "in the module".to_owned(), construct });
        let triple = module.triple();
        let is_elf = ["linux", "freebsd", "elf"].iter().any(|system| triple.contains(system));
        let is_known = triple.starts_with("x86_64") && is_elf && !triple.ends_with("x32");
        if !triple.is_empty() && !is_known {
            return refuse(format!("the target `{triple}`, only x86-64 with ELF"));
        }
        if module.has_assembly() {
            return refuse("module-level assembly".to_owned());
        }
        if let Some((name, _)) =
            REFUSED_FLAGS.iter().find(|(name, plain)| module.flag(name).is_some_and(|value| value != *plain))
        {
            return refuse(format!("the module flag `{name}`"));
        }
        let all: PrimaryMap<SymbolId, Symbol> =
            module.symbol_ids().map(|id| module.symbol(id)).collect::<Result<_, _>>()?;
        let mut symbols = Self {
            module,
            all,
            destination,
            is_for_executable: module.flag("PIE Level").is_some(),
            returns_twice: SecondaryMap::new(),
        };
        let mut groups = rhomb_ir::Map::default();
        for (id, symbol) in &symbols.all {
            if let Some(keyword) = symbol.unexpressed.filter(|_| symbols.is_defined(id)) {
                return Err(Error::unsupported(&symbol.name, format!("`{keyword}`")));
            }
            let mut says_so = |&words: &&'a str| {
                *groups.entry(words).or_insert_with(|| module.attributes(words).has("returns_twice"))
            };
            let is_marked =
                symbols.function(id).is_some_and(|function| function.attributes.iter().any(&mut says_so));
            symbols.returns_twice[id] = is_marked || RETURN_TWICE.contains(&&*symbol.name);
        }
        Ok(symbols)
    }

    pub fn function(&self, id: SymbolId) -> Option<&FunctionSymbol<'a>> {
        if let SymbolKind::Function(function) = &self.all[id].kind { Some(function) } else { None }
    }

    /// Whether the output has a definition. The arrays that only instruct the back end have none.
    pub fn is_defined(&self, id: SymbolId) -> bool {
        let symbol = &self.all[id];
        let has_body = match &symbol.kind {
            SymbolKind::Function(function) => self.module.entry(function.id).is_defined(),
            SymbolKind::Variable { initializer, .. } => {
                initializer.is_some() && symbol.section.as_deref() != Some(b"llvm.metadata")
            }
            _ => true,
        };
        has_body && !matches!(symbol.linkage, Linkage::AvailableExternally | Linkage::Appending)
    }

    pub fn is_internal(&self, id: SymbolId) -> bool {
        matches!(self.all[id].linkage, Linkage::Private | Linkage::Internal)
    }

    /// Whether the symbol is sure to end up in the same linked file.
    fn is_local(&self, id: SymbolId) -> bool {
        let symbol = &self.all[id];
        match self.destination {
            Destination::Memory => self.is_defined(id),
            _ if symbol.linkage == Linkage::ExternWeak => false,
            _ => {
                self.is_internal(id)
                    || symbol.visibility == Visibility::Hidden
                    || (symbol.dso_local && self.is_defined(id))
            }
        }
    }

    /// Whether its address is at a fixed distance from the code.
    pub fn is_near(&self, id: SymbolId) -> bool {
        self.is_local(id) && !matches!(self.all[id].kind, SymbolKind::IndirectFunction { .. })
    }

    /// The fastest model that is known to work, if the symbol is thread-local.
    pub fn thread_model(&self, id: SymbolId) -> Option<ThreadModel> {
        let stated = self.all[id].thread_model?;
        Some(match self.destination {
            Destination::Memory => ThreadModel::GeneralDynamic,
            _ if !self.is_for_executable => stated,
            _ if self.is_local(id) => ThreadModel::LocalExec,
            _ => stated.max(ThreadModel::InitialExec),
        })
    }

    pub fn returns_twice(&self, id: SymbolId) -> bool {
        self.returns_twice[id]
    }
}
