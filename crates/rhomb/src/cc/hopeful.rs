//! Compiling a small file in one run of clang, in the hope that it has nothing to transform.
//!
//! Starting clang three times costs a small file a third of its time. So clang compiles it whole, and dumps the
//! raw IR on the way. Only if that has a nest to transform is the file compiled again, in halves.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::{Clang, code};
use crate::cli::Options;
use crate::{files, pipeline};

/// The first version that dumps IR by the number of a pass into a folder.
const DUMPING_VERSION: u32 = 22;
/// On a larger source, starting clang costs little beside compiling it twice.
const MAX_BYTES: u64 = 200_000;

/// Whether a `for` starts soon after another, before any block has closed.
fn shows_a_nest(source: &str) -> bool {
    let loops = source.match_indices("for").filter(|&(at, _)| source[at + 3..].trim_start().starts_with('('));
    let is_inside = |between: &str| !between.contains('}') && between.len() < 400;
    loops.tuple_windows().any(|((outer, _), (inner, _))| is_inside(&source[outer..inner]))
}

fn is_worth_hoping(clang: &Clang, args: &[OsString], options: &Options) -> Option<()> {
    let args: Vec<&str> = args.iter().map(|arg| arg.to_str()).collect::<Option<_>>()?;
    let is_source = |arg: &&&str| [".c", ".cc", ".cpp", ".cxx"].iter().any(|end| arg.ends_with(end));
    let source = args.iter().filter(is_source).exactly_one().ok()?;
    // These hide arguments, would notice ours, or write more than the object.
    let is_unusual = |arg: &&str| {
        *arg == "-"
            || [
                "@",
                "-###",
                "-v",
                "-E",
                "-S",
                "-mllvm",
                "-X",
                "-frecord",
                "-grecord",
                "-fsanitize",
                "-fsyntax",
                "-save",
                "-MJ",
            ]
            .iter()
            .any(|start| arg.starts_with(start))
    };
    let optimizes = ["-O", "-O1", "-O2", "-O3"].contains(args.iter().rfind(|arg| arg.starts_with("-O"))?);
    let is_plain = !options.all && options.backend.is_none() && options.context.is_none();
    let uses_files = options.export_jscop.is_some() || options.import_jscop.is_some();
    (optimizes && is_plain && !uses_files && args.contains(&"-c") && !args.iter().any(is_unusual))
        .then_some(())?;
    (clang.version()? >= DUMPING_VERSION && std::fs::metadata(source).ok()?.len() <= MAX_BYTES)
        .then_some(())?;
    (!shows_a_nest(&String::from_utf8_lossy(&std::fs::read(source).ok()?))).then_some(())
}

pub enum Hope {
    NotTried,
    /// clang has finished with this status, and nothing is left to do.
    Fulfilled(u8),
    /// clang has printed its warnings, but the file has a nest to transform.
    Dashed,
}

pub fn compile(clang: &Clang, args: &[OsString], options: &Options, folder: &Path) -> Result<Hope> {
    if is_worth_hoping(clang, args, options).is_none() {
        return Ok(Hope::NotTried);
    }
    let (dumps, mut place) = (folder.join("dumps"), OsString::from("-ir-dump-directory="));
    place.push(&dumps);
    let own = ["-mllvm".into(), "-print-before-pass-number=1".into(), "-mllvm".into(), place];
    let status = clang.run(&[&own, args].concat())?;
    let module =
        dumps.read_dir().ok().and_then(|mut entries| files::read(&entries.next()?.ok()?.path()).ok());
    Ok(match module {
        _ if !status.success() => Hope::Fulfilled(code(status)),
        Some(module) if pipeline::optimize(&module, options)?.patch.is_empty() => Hope::Fulfilled(0),
        _ => Hope::Dashed,
    })
}
