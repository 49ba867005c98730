//! Dataflow problems and their answers in isl's YAML.

use std::fmt;
use std::str::FromStr;

use rhomb_sets::Error;

use crate::yaml::{Yaml, optional, write_field};
use crate::{Accesses, Flow, Order, Schedule};

const FLOW_KEYS: [&str; 4] = ["must_dependence", "may_dependence", "must_no_source", "may_no_source"];

impl FromStr for Accesses {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let yaml = Yaml::read(text)?;
        let [sink, must, may, kill, tree, map] =
            yaml.fields(["sink", "must_source", "may_source", "kill", "schedule", "schedule_map"])?;
        let order = match (tree, map) {
            (Some(tree), None) => Order::Tree(Schedule::from_yaml(tree)?),
            (None, Some(map)) => Order::Map(map.parse()?),
            _ => return Err(yaml.error("expected either `schedule` or `schedule_map`")),
        };
        let sink = sink.ok_or_else(|| yaml.error("there is no `sink`"))?.parse()?;
        Ok(Self {
            sink,
            must_source: optional(must)?,
            may_source: optional(may)?,
            kill: optional(kill)?,
            order,
        })
    }
}

impl fmt::Display for Accesses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = [
            ("sink", &self.sink),
            ("must_source", &self.must_source),
            ("may_source", &self.may_source),
            ("kill", &self.kill),
        ];
        fields.into_iter().try_for_each(|(key, value)| write_field(f, key, value))?;
        match &self.order {
            Order::Map(map) => write_field(f, "schedule_map", map),
            Order::Tree(tree) => {
                writeln!(f, "schedule:")?;
                tree.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))
            }
        }
    }
}

impl FromStr for Flow {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let [must, may, unreached, open] = Yaml::read(text)?.fields(FLOW_KEYS)?.map(optional);
        Ok(Self {
            must_dependence: must?,
            may_dependence: may?,
            must_no_source: unreached?,
            may_no_source: open?,
        })
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = [&self.must_dependence, &self.may_dependence, &self.must_no_source, &self.may_no_source];
        FLOW_KEYS.into_iter().zip(values).try_for_each(|(key, value)| write_field(f, key, value))
    }
}
