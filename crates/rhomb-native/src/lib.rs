//! A back end from the text of LLVM IR to x86-64 machine code, as an ELF object or in memory.
//!
//! Functions compile independently, on any number of threads, and are merged in the order of the text. So the
//! output depends on the module and the [`Tier`] alone. What cannot be compiled is an [`Error`].
//!
//! ```
//! use rhomb_ir::Module;
//! use rhomb_native::{Options, Program, compile};
//!
//! let text = "define i64 @triple(i64 %x) {\n  %y = mul i64 %x, 3\n  ret i64 %y\n}\n";
//! let module = Module::parse(text.to_owned())?;
//! assert!(compile(&module, &Options::default())?.starts_with(b"\x7fELF"));
//!
//! # #[cfg(all(target_arch = "x86_64", target_os = "linux"))] {
//! // SAFETY: the module has no constructors, and `triple` has this type.
//! let program = unsafe { Program::load(&module, &Options::default())? };
//! let triple: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(program.address("triple").unwrap()) };
//! assert_eq!(triple(14), 42);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod elf;
mod flow;
mod image;
mod jobs;
mod load;
mod symbols;
mod x64;

use std::num::NonZeroUsize;

use rhomb_ir::{Inst, Module, ParseError};

use self::image::Image;
pub use self::load::Program;
use self::symbols::{Destination, Symbols};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Compiles fastest.
    O0,
    /// Makes the fastest code.
    #[default]
    O2,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub tier: Tier,
    pub threads: NonZeroUsize,
    /// Gives each function, and each variable, a section of its own, which a linker can drop.
    pub function_sections: bool,
    pub data_sections: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tier: Tier::default(),
            threads: NonZeroUsize::MIN,
            function_sections: false,
            data_sections: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The module is not valid IR.
    #[error(transparent)]
    Invalid(#[from] ParseError),
    /// The module is valid as far as is known. `place` is a function or a global, with a line if there is one.
    #[error("{place}: the native back end does not support {construct}")]
    Unsupported { place: String, construct: String },
    #[error("in `{0}`: the native back end met an internal fault")]
    Internal(String),
    #[error("`{0}` is defined neither in the module nor in the C library")]
    Unresolved(String),
    #[error("the module needs {0}, which this machine lacks")]
    WrongMachine(&'static str),
    #[error("cannot map memory for the program: {0}")]
    Memory(#[from] std::io::Error),
}

impl Error {
    fn unsupported(symbol: &[u8], construct: impl Into<String>) -> Self {
        Self::Unsupported {
            place: format!("in `{}`", String::from_utf8_lossy(symbol)),
            construct: construct.into(),
        }
    }
}

/// An error within a function, with an offset in the module's text.
#[derive(Debug)]
enum Fault {
    Invalid(&'static str, usize),
    Unsupported(String, Option<usize>),
}

impl Fault {
    #[cold]
    fn invalid(inst: &Inst, message: &'static str) -> Self {
        Self::Invalid(message, inst.offset as usize)
    }

    fn locate(self, module: &Module, function: &[u8]) -> Error {
        match self {
            Self::Invalid(message, offset) => module.error_at(offset, message).into(),
            Self::Unsupported(construct, None) => Error::unsupported(function, construct),
            Self::Unsupported(construct, Some(offset)) => {
                let (name, line) = (String::from_utf8_lossy(function), module.error_at(offset, "").line);
                Error::Unsupported { place: format!("in `{name}`, at line {line} of the IR"), construct }
            }
        }
    }
}

/// Compiles `module` to a relocatable ELF object. Its code is independent of its position.
pub fn compile(module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
    let symbols = Symbols::new(module, Destination::Object)?;
    elf::write(&Image::new(&symbols, jobs::compile_all(&symbols, options)?, options)?)
}
