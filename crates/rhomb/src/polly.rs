//! Polly's flags, so that a build that passes them keeps working.

use std::ffi::OsString;

use itertools::Itertools;

/// Takes the `-mllvm -polly…` flags out of `args`. Returns the options of ours that they stand for, and the
/// names of the flags that have no counterpart.
pub fn extract(args: &mut Vec<OsString>) -> (Vec<String>, Vec<String>) {
    let (mut options, mut ignored, mut rest) =
        (Vec::new(), Vec::new(), std::mem::take(args).into_iter().peekable());
    let is_polly = |flag: &str| flag.trim_start_matches('-').starts_with("polly");
    while let Some(arg) = rest.next() {
        let joined = arg
            .to_str()
            .and_then(|arg| arg.strip_prefix("-mllvm="))
            .filter(|flag| is_polly(flag))
            .map(OsString::from);
        let Some(flag) =
            joined.or_else(|| rest.next_if(|flag| arg == "-mllvm" && flag.to_str().is_some_and(is_polly)))
        else {
            args.push(arg);
            continue;
        };
        let flag = flag.to_string_lossy();
        let (name, value) =
            flag.trim_start_matches('-').split_once('=').unwrap_or((flag.trim_start_matches('-'), "true"));
        let is_on = !["false", "0"].contains(&value);
        options.extend(match name {
            "polly" => (!is_on).then(|| "--max-nests=0".to_owned()),
            "polly-parallel" => is_on.then(|| "--parallel".to_owned()),
            "polly-process-unprofitable" => is_on.then(|| "--all".to_owned()),
            "polly-only-func" => Some(format!("--only-function={value}")),
            "polly-context" => Some(format!("--context={value}")),
            "polly-tile-sizes" | "polly-default-tile-size" => Some(format!("--tile-sizes={value}")),
            "polly-stmt-granularity" => Some(format!("--granularity={value}")),
            _ => {
                ignored.push(format!("-{name}"));
                None
            }
        });
    }
    (options, ignored.into_iter().sorted().dedup().collect())
}
