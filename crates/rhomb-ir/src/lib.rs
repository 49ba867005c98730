//! The textual IR of LLVM 16 to 22: data model, reader, writer, verifier and builder.
//!
//! A [`Module`] keeps its source text and an index of what stands in it. Function bodies parse on demand
//! and independently ([`Module::function`]). Changes are collected in a [`Patch`], and
//! [`Module::write`] copies everything that the patch leaves alone byte for byte. A back end reads
//! [`Module::symbol`] and [`Module::lean_function`] instead, which give meanings in place of spellings.
//!
//! ```
//! use rhomb_ir::{Module, Patch, verify};
//!
//! let module = Module::parse("define i32 @id(i32 %x) {\n  ret i32 %x\n}\n".to_owned())?;
//! let id = module.find_function("id").unwrap();
//! let function = module.function(id)?;
//! assert!(verify(&function).is_ok());
//! let mut patch = Patch::default();
//! patch.replace(id, function);
//! assert!(module.write(&patch).contains("ret i32 %x"));
//! # Ok::<(), rhomb_ir::ParseError>(())
//! ```

mod builder;
mod cfg;
mod function;
mod inst;
mod layout;
mod lean;
mod metadata;
mod module;
mod read;
mod symbol;
mod types;
mod verify;
mod write;

pub use builder::Builder;
pub use cfg::{Cfg, Dominators};
pub use function::{
    Block, BlockId, ConstId, Constant, ConstantKind, Function, InstId, Param, Signature, Value,
};
pub use inst::{
    Attachment, BinaryOp, Call, CastOp, DebugKind, Flags, FloatPredicate, Inst, IntPredicate, Op, Template,
};
pub use layout::{Layout, Members};
pub use lean::{AtomicOp, CallSite, Lean, LeanBody, Passing, Tail};
pub use metadata::{Location, MetaId};
pub use module::{FunctionEntry, FunctionId, Global, Module, Words};
pub use read::ParseError;
pub use symbol::{
    ConstantText, Data, FunctionSymbol, Link, Linkage, Place, Symbol, SymbolId, SymbolKind, ThreadModel,
    Visibility,
};
pub use types::{Compound, FloatKind, Scalar, Type, Types};
pub use verify::{VerifyError, verify, verify_types};
pub use write::{Patch, Printer};

/// A name or a piece of source text that is cheap to copy.
pub type Text = std::sync::Arc<str>;

/// A hash map that iterates in insertion order.
pub type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// A hash set that iterates in insertion order.
pub type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
