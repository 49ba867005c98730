//! `rhomb explain`: what is done to each loop nest, or why nothing is.

mod gpu;
mod picture;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rhomb_analysis::gpu::Device;
use rhomb_ir::{FunctionId, Location, Module};
use rhomb_optimize::Plan;
use rhomb_schedule::vars::{self, Role};
use rhomb_schedule::{Step, StmtId, Tree};
use rhomb_scop::{Scop, Storage};
use rhomb_sets::Aff;
use serde_json::json;

use crate::cli::Options;
use crate::pipeline::{self, Fate, Report};
use crate::{cc, files};

pub fn main(
    file: &Path,
    as_json: bool,
    html: Option<&Path>,
    options: &Options,
    flags: &[OsString],
) -> Result<String> {
    let is_ir = file.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
    let module = if is_ir { files::read_verified(file)? } else { cc::raw_ir(file, flags)? };
    if Device::of(&module).is_some() {
        ensure!(html.is_none(), "--html shows loop nests, and {} is code for a GPU", file.display());
        // Divergence is that of the code that will run, with its helpers inlined.
        let module = if is_ir { module } else { cc::optimized_ir(file, flags)? };
        let findings = gpu::findings(&module)?;
        return Ok(match as_json {
            true => format!(
                "{:#}\n",
                findings.iter().map(|own| own.object(&module)).collect::<serde_json::Value>()
            ),
            false if findings.is_empty() => {
                format!("{} has no divergent branches or scattered accesses.\n", file.display())
            }
            false => findings.iter().map(|own| own.paragraph(&module)).join("\n"),
        });
    }
    let reports = pipeline::survey(&module, options)?.reports;
    if let Some(html) = html {
        files::write(html, &page(file, &module, &reports)?)?;
    }
    if as_json {
        let nests = reports.chunk_by(|_, next| next.outer_loops > 0);
        return Ok(format!("{:#}\n", nests.map(|nest| object(&module, nest)).collect::<serde_json::Value>()));
    }
    let text = reports.iter().map(|report| paragraph(&module, report)).join("\n");
    Ok(if text.is_empty() { format!("{} has no loops.\n", file.display()) } else { text })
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
        "transformed": nest.iter().any(Report::is_transformed),
        "reason": reason(own),
        "inner": inner.chunk_by(|_, next| next.outer_loops > own.outer_loops + 1).map(|nest| object(module, nest)).collect_vec(),
    })
}

/// The lines of the source from a place up to line `last`, with their numbers.
fn source(place: &Location, last: Option<u32>) -> Vec<String> {
    let text = std::fs::read(Path::new(&place.directory).join(&place.file)).unwrap_or_default();
    let wanted = place.line..=last.unwrap_or(place.line);
    String::from_utf8_lossy(&text)
        .lines()
        .zip(1..)
        .filter(|(_, number)| wanted.contains(number))
        .map(|(line, number)| format!("{number:>5} | {line}"))
        .collect()
}

fn title(module: &Module, function: FunctionId, location: &Option<Location>) -> String {
    let place = location.as_ref().map(|place| format!("{}:{}: ", place.file, place.line)).unwrap_or_default();
    format!("{place}in {}", module.source_name(function))
}

/// The first of the deepest statements.
fn deepest(plan: &Plan) -> StmtId {
    StmtId(
        plan.statements
            .iter()
            .position_min_by_key(|statement| std::cmp::Reverse(statement.iterators.len()))
            .unwrap_or(0),
    )
}

/// The longest chain of loops around the deepest statement.
fn deepest_loops(plan: &Plan) -> Vec<(Aff, Step)> {
    fn chain(tree: &Tree, id: StmtId) -> Vec<(Aff, Step)> {
        match tree {
            Tree::Leaf => Vec::new(),
            Tree::Loop(lp, inner) => lp
                .row
                .get(&id)
                .map(|row| (row.clone(), lp.step))
                .into_iter()
                .chain(chain(inner, id))
                .collect(),
            Tree::Sequence(branches) => branches
                .iter()
                .filter(|branch| branch.pieces.contains_key(&id))
                .map(|branch| chain(&branch.tree, id))
                .max_by_key(Vec::len)
                .unwrap_or_default(),
            Tree::Extension(extension) => chain(&extension.body, id),
        }
    }
    chain(&plan.tree, deepest(plan))
}

/// What was done, or why nothing was and what would help.
fn facts(report: &Report) -> Vec<String> {
    match &report.fate {
        Fate::Declined(declined, _) => [format!("not modelled: {}", reason(report))]
            .into_iter()
            .chain(declined.advice().map(|advice| format!("help: {advice}")))
            .collect(),
        Fate::Modelled(_, Err(_)) if report.is_transformed() => {
            vec![format!("transformed: {}", reason(report))]
        }
        Fate::Modelled(_, Err(_)) => vec![format!("modelled, and left as it is: {}", reason(report))],
        Fate::Modelled(scop, Ok(plan)) => {
            let name = |var| {
                if let Role::Iterator(depth) = vars::role(var) {
                    plan.statements[deepest(plan).0].iterators[depth].clone()
                } else {
                    scop.names().var(var)
                }
            };
            let one_loop = |(row, step): (Aff, Step)| match step {
                Step::Unit => row.show(&name),
                Step::Strip(size) => format!("{} in tiles of {size}", row.show(&name)),
                Step::Lanes { size, .. } => format!("{} in {size} lanes", row.show(&name)),
            };
            let order = Some(deepest_loops(plan).into_iter().map(one_loop).join(", "))
                .filter(|order| !order.is_empty());
            let checks = checks(scop, plan).into_iter().map(|check| format!("checked at run time: {check}"));
            [format!("transformed: {}", reason(report))]
                .into_iter()
                .chain(order.map(|order| format!("loop order: {order}")))
                .chain(checks)
                .collect()
        }
    }
}

fn checks(scop: &Scop, plan: &Plan) -> Vec<String> {
    let assumptions = &scop.assumptions;
    let name = |base| {
        scop.arrays
            .values()
            .find(|array| matches!(array.storage, Storage::Memory { base: own, .. } if own == base))
            .map(|array| &array.name)
    };
    let written = assumptions.footprints.iter().filter(|footprint| footprint.written);
    let with_rows = written
        .clone()
        .filter(|footprint| footprint.dimensions.len() > 1)
        .filter_map(|footprint| name(footprint.base))
        .join(", ");
    let may_overlap = !assumptions.disjoint.is_empty()
        || !assumptions.inspections.is_empty()
        || assumptions.has_row_pointers();
    let checks = [
        plan.size_test.is_some().then(|| "the sizes are large enough to gain".to_owned()),
        may_overlap.then(|| {
            format!(
                "nothing else overlaps {}",
                written.filter_map(|footprint| name(footprint.base)).join(", ")
            )
        }),
        (!with_rows.is_empty()).then(|| format!("subscripts stay within the rows of {with_rows}")),
        (!assumptions.ranges.is_empty()).then(|| "no index wraps around or fails a bounds check".to_owned()),
        (!assumptions.invalid.parts().is_empty()).then(|| {
            format!("none of this holds: {}", assumptions.invalid.show(&|var| scop.names().var(var)))
        }),
    ];
    checks.into_iter().flatten().collect()
}

fn paragraph(module: &Module, report: &Report) -> String {
    const MAX_LINES: usize = 12;
    let mut lines = vec![title(module, report.function, &report.location)];
    lines.extend(report.location.iter().flat_map(|place| source(place, report.last_line)).take(MAX_LINES));
    lines.extend(facts(report).iter().map(|fact| format!("  {fact}")));
    if let Fate::Declined(_, Some(culprit)) = &report.fate {
        lines.extend(source(culprit, None));
    }
    lines.iter().map(|line| format!("{}{line}\n", "  ".repeat(report.outer_loops))).collect()
}

fn page(file: &Path, module: &Module, reports: &[Report]) -> Result<String> {
    let section = |report: &Report| {
        let model = if let Fate::Modelled(scop, plan) = &report.fate {
            Some((scop, plan.as_deref().ok()))
        } else {
            None
        };
        json!({
            "title": title(module, report.function, &report.location),
            "transformed": report.is_transformed(),
            "facts": facts(report),
            "source": report.location.as_ref().map(|place| source(place, report.last_line).join("\n")),
            "loops": model.and_then(|(scop, plan)| Some(plan?.ast.show(scop.names()))),
            "picture": model.and_then(|(scop, plan)| picture::draw(scop, plan)),
        })
    };
    let data = json!({ "file": file.to_string_lossy(), "nests": reports.iter().map(section).collect_vec() });
    // The template's name makes the engine escape every value as HTML.
    Ok(minijinja::Environment::new().render_named_str("page.html", include_str!("page.html"), data)?)
}
