//! `rhomb explain`: what is done to each loop nest, or why nothing is.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rhomb_ir::{Location, Module};
use serde_json::json;

use crate::cli::Options;
use crate::pipeline::{self, Fate, Report};
use crate::{cc, files};

pub fn main(file: &Path, as_json: bool, options: &Options, flags: &[OsString]) -> Result<String> {
    let is_ir = file.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
    let module = if is_ir { files::read_verified(file)? } else { cc::raw_ir(file, flags)? };
    let reports = pipeline::survey(&module, options).reports;
    let nests = reports.chunk_by(|_, next| next.outer_loops > 0);
    if as_json {
        return Ok(format!("{:#}\n", nests.map(|nest| object(&module, nest)).collect::<serde_json::Value>()));
    }
    let text = nests.flatten().map(|report| paragraph(&module, report)).join("\n");
    Ok(if text.is_empty() { format!("{} has no loops.\n", file.display()) } else { text })
}

fn is_transformed(report: &Report) -> bool {
    matches!(report.fate, Fate::Modelled(_, Ok(_)))
}

fn reason(report: &Report) -> String {
    match &report.fate {
        Fate::Declined(declined, Some(place)) => format!("{declined} (line {})", place.line),
        Fate::Declined(declined, None) => declined.to_string(),
        Fate::Modelled(_, Err(unchanged)) => unchanged.to_string(),
        Fate::Modelled(_, Ok(plan)) if plan.techniques.is_empty() => "rescheduled and tiled".to_owned(),
        Fate::Modelled(_, Ok(plan)) => plan.techniques.iter().join("; "),
    }
}

/// A nest, and the nests inside it that were tried because it has no model.
fn object(module: &Module, nest: &[Report]) -> serde_json::Value {
    let (own, inner) = nest.split_first().expect("a chunk is never empty");
    json!({
        "function": module.source_name(own.function),
        "file": own.location.as_ref().map(|place| &place.file),
        "line": own.location.as_ref().map(|place| place.line),
        "modelled": matches!(own.fate, Fate::Modelled(..)),
        "transformed": nest.iter().any(is_transformed),
        "reason": reason(own),
        "inner": inner.chunk_by(|_, next| next.outer_loops > own.outer_loops + 1).map(|nest| object(module, nest)).collect_vec(),
    })
}

fn source_line(place: &Location) -> Option<String> {
    let source = std::fs::read(&place.file).ok()?;
    Some(String::from_utf8_lossy(&source).lines().nth(place.line.checked_sub(1)? as usize)?.trim().to_owned())
}

fn paragraph(module: &Module, report: &Report) -> String {
    let place =
        report.location.as_ref().map(|place| format!("{}:{}: ", place.file, place.line)).unwrap_or_default();
    let mut lines = vec![format!("{place}in {}", module.source_name(report.function))];
    lines.extend(report.location.as_ref().and_then(source_line).map(|line| format!("  | {line}")));
    match &report.fate {
        Fate::Declined(_, culprit) => {
            lines.push(format!("  not modelled: {}", reason(report)));
            lines.extend(
                culprit
                    .as_ref()
                    .filter(|culprit| Some(culprit.line) != report.location.as_ref().map(|place| place.line))
                    .and_then(source_line)
                    .map(|line| format!("  | {line}")),
            );
        }
        Fate::Modelled(_, Err(_)) => lines.push(format!("  modelled, and left as it is: {}", reason(report))),
        Fate::Modelled(scop, Ok(plan)) => {
            let assumptions = &scop.assumptions;
            let checks = [
                (plan.size_test.is_some(), "the sizes are large enough to gain"),
                (!assumptions.disjoint.is_empty(), "the arrays do not overlap"),
                (
                    assumptions.footprints.iter().any(|array| array.written && array.dimensions.len() > 1),
                    "subscripts stay within their rows",
                ),
                (
                    !assumptions.ranges.is_empty() || !assumptions.invalid.parts().is_empty(),
                    "no index wraps around or aborts",
                ),
            ];
            lines.push(format!("  transformed: {}", reason(report)));
            lines.extend(
                checks
                    .iter()
                    .filter(|check| check.0)
                    .map(|check| format!("  checked at run time: {}", check.1)),
            );
        }
    }
    lines.iter().map(|line| format!("{}{line}\n", "  ".repeat(report.outer_loops))).collect()
}
