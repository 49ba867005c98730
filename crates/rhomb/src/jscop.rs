//! JSCoP, Polly's JSON form of a model, in which a user can replace the schedule.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rhomb_schedule::{AccessKind, StmtId, vars};
use rhomb_scop::Scop;
use rhomb_sets::{Aff, Budget, Map, Var};
use serde_json::{Value, json};

/// The steps that comparing one file's sets with the model's may take.
const STEPS: u64 = 5_000_000;

/// The file of the nest with the given number in a function.
pub fn path(folder: &Path, function: &str, index: usize) -> PathBuf {
    folder.join(format!("{}___{index}.jscop", function.trim_matches('"').replace('/', "_")))
}

fn statement(scop: &Scop, id: StmtId) -> Value {
    let access = |(kind, access)| json!({ "kind": if kind == AccessKind::Read { "read" } else { "write" }, "relation": scop.access_map(id, access).to_string() });
    json!({
        "name": id.to_string(),
        "domain": scop.domain(id).to_string(),
        "schedule": scop.source_schedule(id).to_string(),
        "accesses": scop.statements[id.0].accesses().map(access).collect_vec(),
    })
}

pub fn export(scop: &Scop, name: &str) -> String {
    let document = json!({
        "name": name,
        "context": scop.parameter_set(scop.context.clone().into()).to_string(),
        "arrays": scop.arrays.values().map(|array| json!({ "name": array.name })).collect_vec(),
        "statements": (0..scop.statements.len()).map(|index| statement(scop, StmtId(index))).collect_vec(),
    });
    format!("{document:#}\n")
}

/// The times that a file gives each statement.
pub fn import(scop: &Scop, text: &str) -> Result<Vec<Vec<Aff>>> {
    let document: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let statements = document["statements"].as_array().context("it has no list of `statements`")?;
    ensure!(
        statements.len() == scop.statements.len(),
        "it has {} statements, and the nest has {}",
        statements.len(),
        scop.statements.len()
    );
    let budget = &Budget::new(STEPS);
    let times = |(index, entry): (usize, &Value)| {
        let id = StmtId(index);
        let map = |text: &Value| {
            Ok::<Map, anyhow::Error>(text.as_str().context("a relation must be a string")?.parse()?)
        };
        for (given, (_, own)) in
            entry["accesses"].as_array().into_iter().flatten().zip(scop.statements[index].accesses())
        {
            ensure!(
                map(&given["relation"])?.is_equal(&scop.access_map(id, own), budget)?,
                "only schedules can be imported, and an access of {id} has changed"
            );
        }
        times(scop, id, &map(&entry["schedule"])?, budget).with_context(|| format!("in the schedule of {id}"))
    };
    statements.iter().enumerate().map(times).collect()
}

/// Each output of `schedule` as a function of parameters and iterators.
fn times(scop: &Scop, id: StmtId, schedule: &Map, budget: &Budget) -> Result<Vec<Aff>> {
    let ((from, to), n_params) = (schedule.tuples(), schedule.params().len());
    ensure!(
        Some(from) == scop.domain(id).tuple(),
        "it must map from {}",
        scop.domain(id).tuple().expect("a domain has a tuple")
    );
    let param = |name: &String| {
        scop.param_names
            .iter()
            .position(|own| own == name)
            .map(vars::param)
            .with_context(|| format!("`{name}` is no parameter of the nest"))
    };
    let own: Vec<Var> = schedule
        .params()
        .iter()
        .map(param)
        .chain((0..from.len).map(|depth| Ok(vars::iterator(depth))))
        .try_collect()?;
    let [part] = schedule.region().parts() else { bail!("it must have exactly one piece") };
    let time = |output: Var| {
        let bounds = part.bounds(&output.into(), |var| var.index() >= own.len(), budget)?;
        let value = bounds
            .upper
            .iter()
            .find(|value| bounds.lower.contains(value))
            .context("each time must be one quasi-affine function")?;
        Ok(value.substitute(&|var| Some(own[var.index()].into())))
    };
    (0..to.len).map(|k| time(Var::new(n_params + from.len + k))).collect()
}
