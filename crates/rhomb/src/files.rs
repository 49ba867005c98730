//! Reading IR and writing results.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use rhomb_ir::{Function, Module, verify};

/// Reads a module, and leaves its function bodies unread. `-` is standard input.
pub fn read(path: &Path) -> Result<Module> {
    let name = path.display();
    let mut bytes = Vec::new();
    let read = if path.as_os_str() == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.with_context(|| format!("cannot read {name}"))?;
    if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") {
        bail!(
            "{name} is LLVM bitcode; convert it to text with `llvm-dis`, or emit text with `-S -emit-llvm`"
        );
    }
    let text = String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8 text"))?;
    Module::parse(text).map_err(|error| anyhow!("{name}:{error}"))
}

/// Like [`read`], but a large file is mapped for the rest of the process, which is faster than copying it.
#[allow(unsafe_code, reason = "a mapping is sound only while nothing changes the file")]
pub fn map(path: &Path) -> Result<Module> {
    let file = std::fs::File::open(path)
        .ok()
        .filter(|file| file.metadata().is_ok_and(|about| about.len() > 1 << 16));
    // SAFETY: like any compiler, this one counts on its input staying as it is while it runs.
    let mapping = file.and_then(|file| unsafe { memmap2::MmapOptions::new().populate().map(&file) }.ok());
    match mapping.and_then(|mapping| std::str::from_utf8(Box::leak(Box::new(mapping))).ok()) {
        Some(text) => Module::parse(text).map_err(|error| anyhow!("{}:{error}", path.display())),
        None => read(path),
    }
}

/// Reads a module and checks all of its functions.
pub fn read_verified(path: &Path) -> Result<Module> {
    let module = read(path)?;
    functions(&module, path).try_for_each(|func| func.map(drop))?;
    Ok(module)
}

/// Reads and checks each function of a module that came from `path`.
pub fn functions<'a>(module: &'a Module, path: &'a Path) -> impl Iterator<Item = Result<Function>> + 'a {
    module.definitions().map(move |id| {
        let checked = module.function(id).and_then(|func| {
            verify(&func).map_err(|error| module.error_at(error.offset, error.message)).map(|()| func)
        });
        checked.map_err(|error| anyhow!("{}:{error}", path.display()))
    })
}

/// Replaces the file at `path` in one step, so that a failure leaves the old one whole. `-` is standard
/// output.
pub fn write(path: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let contents = contents.as_ref();
    if path.as_os_str() == "-" {
        return Ok(std::io::stdout().write_all(contents)?);
    }
    let attempt = || {
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let existing = std::fs::metadata(&target).ok();
        // A device or a pipe cannot be replaced, and has nothing to lose.
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return std::fs::write(path, contents);
        }
        let _finishing = crate::cleanup::uninterrupted();
        let folder = target.parent().unwrap_or(Path::new(""));
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
        file.write_all(contents)?;
        file.persist(target).map(drop).map_err(|error| error.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
