//! Compiling all definitions, on several threads.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use rhomb_ir::{Data, LeanBody, SymbolId, SymbolKind};

use crate::code::Code;
use crate::symbols::Symbols;
use crate::x64::Compiler;
use crate::{Error, Options};

/// A thread is started for each this many bytes of text.
const BYTES_PER_THREAD: usize = 1 << 16;

pub enum Definition {
    Function(Box<Code>),
    /// The bytes of a variable, or the address that an alias or a resolver has.
    Data(Data),
}

/// In the order of the symbols. Of several errors, that of the first symbol is returned.
pub fn compile_all(symbols: &Symbols, options: &Options) -> Result<Vec<(SymbolId, Definition)>, Error> {
    let n_threads = options.threads.get().min(1 + symbols.module.text().len() / BYTES_PER_THREAD);
    let mut queue: Vec<SymbolId> = symbols.all.keys().filter(|&id| symbols.is_defined(id)).collect();
    if n_threads > 1 {
        // The largest first, so that no thread ends long after the others.
        queue.sort_by_key(|&id| {
            Reverse(symbols.function(id).map_or(0, |function| symbols.module.entry(function.id).text_len()))
        });
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut compiler, mut spent) = (Compiler::new(symbols, options.tier), None);
        let taken = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)));
        taken
            .map(|&id| (id, guarded(symbols, id, || define(symbols, &mut compiler, &mut spent, id))))
            .collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let helpers: Vec<_> = (1..n_threads)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok())
            .collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|fault| std::panic::resume_unwind(fault)));
        }
        results
    });
    results.sort_by_key(|&(id, _)| id);
    results.into_iter().map(|(id, definition)| Ok((id, definition?))).collect()
}

/// Turns a broken invariant into an error that names the symbol, so that a build can go on without this back end.
fn guarded(
    symbols: &Symbols,
    id: SymbolId,
    work: impl FnOnce() -> Result<Definition, Error>,
) -> Result<Definition, Error> {
    if cfg!(debug_assertions) {
        return work();
    }
    let failed = |_| Err(Error::Internal(String::from_utf8_lossy(&symbols.all[id].name).into_owned()));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed)
}

fn define<'a>(
    symbols: &'a Symbols<'a>,
    compiler: &mut Compiler<'a>,
    spent: &mut Option<LeanBody>,
    id: SymbolId,
) -> Result<Definition, Error> {
    let (module, symbol) = (symbols.module, &symbols.all[id]);
    match &symbol.kind {
        SymbolKind::Function(function) => {
            let body = module.lean_function(function.id, spent.take())?;
            let code = compiler.compile(function, spent.insert(body));
            Ok(Definition::Function(Box::new(code.map_err(|fault| fault.locate(module, &symbol.name))?)))
        }
        &SymbolKind::Variable { initializer: Some(text), .. }
        | &SymbolKind::Alias { target: text, .. }
        | &SymbolKind::IndirectFunction { resolver: text } => Ok(Definition::Data(module.initializer(text)?)),
        SymbolKind::Variable { .. } => Ok(Definition::Data(Data::default())),
    }
}
