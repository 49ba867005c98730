//! Schedule trees in isl's YAML.

use std::fmt::{self, Write};
use std::str::FromStr;

use itertools::Itertools;
use rhomb_sets::{Error, UnionSet};

use crate::yaml::{Yaml, optional, write_field};
use crate::{Band, Node, Schedule};

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_yaml(&Yaml::read(text)?)
    }
}

impl Schedule {
    pub(crate) fn from_yaml(yaml: &Yaml) -> Result<Self, Error> {
        let [domain, root] = yaml.fields(["domain", "child"])?;
        let domain = domain.ok_or_else(|| yaml.error("a schedule tree starts with `domain`"))?.parse()?;
        Ok(Self { domain, root: *child(root)? })
    }
}

fn child(yaml: Option<&Yaml>) -> Result<Box<Node>, Error> {
    yaml.map_or(Ok(Node::Leaf), node).map(Box::new)
}

fn branches(yaml: &Yaml) -> Result<Vec<(UnionSet, Node)>, Error> {
    let branch = |item: &Yaml| match node(item)? {
        Node::Filter(filter, child) => Ok((filter, *child)),
        _ => Err(item.error("each child of a sequence or a set must be a filter")),
    };
    yaml.list()?.iter().map(branch).collect()
}

fn node(yaml: &Yaml) -> Result<Node, Error> {
    if yaml.scalar() == Ok("leaf") {
        return Ok(Node::Leaf);
    }
    let is_detail =
        |key| matches!(key, Ok("child" | "permutable" | "coincident" | "options" | "contraction"));
    let Some((key, value)) = yaml.entries()?.iter().find(|(key, _)| !is_detail(key.scalar())) else {
        return Err(yaml.error("this node has no key that gives its kind"));
    };
    let kind = key.scalar()?;
    let below = || child(yaml.fields([kind, "child"])?[1]);
    Ok(match kind {
        "leaf" => Node::Leaf,
        "schedule" => {
            let [_, permutable, coincident, options, below] =
                yaml.fields([kind, "permutable", "coincident", "options", "child"])?;
            let band = Band {
                members: value.parse()?,
                permutable: permutable.map_or(Ok(false), Yaml::flag)?,
                coincident: coincident
                    .map_or(Ok(&[][..]), Yaml::list)?
                    .iter()
                    .map(Yaml::flag)
                    .try_collect()?,
                options: optional(options)?,
            };
            Node::Band(band, child(below)?)
        }
        "expansion" => {
            let [_, contraction, below] = yaml.fields([kind, "contraction", "child"])?;
            Node::Expansion {
                contraction: optional(contraction)?,
                expansion: value.parse()?,
                child: child(below)?,
            }
        }
        "sequence" => yaml.fields([kind]).and(branches(value)).map(Node::Sequence)?,
        "set" => yaml.fields([kind]).and(branches(value)).map(Node::Set)?,
        "filter" => Node::Filter(value.parse()?, below()?),
        "context" => Node::Context(value.parse()?, below()?),
        "guard" => Node::Guard(value.parse()?, below()?),
        "mark" => Node::Mark(value.scalar()?.to_owned(), below()?),
        "extension" => Node::Extension(value.parse()?, below()?),
        _ => return Err(key.error(format!("`{kind}` is no kind of node below the root"))),
    })
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_field(f, "domain", &self.domain)?;
        write_child(f, &self.root, 0)
    }
}

fn write_child(out: &mut impl Write, node: &Node, indent: usize) -> fmt::Result {
    if *node == Node::Leaf {
        return Ok(());
    }
    writeln!(out, "{:indent$}child:", "")?;
    let indent = indent + 2;
    let mut field =
        |key: &str, value: &dyn fmt::Display| write_field(out, &format!("{:indent$}{key}", ""), value);
    match node {
        Node::Leaf => {}
        Node::Filter(filter, _) => field("filter", filter)?,
        Node::Context(context, _) => field("context", context)?,
        Node::Guard(guard, _) => field("guard", guard)?,
        Node::Mark(mark, _) => field("mark", mark)?,
        Node::Extension(extension, _) => field("extension", extension)?,
        Node::Expansion { contraction, expansion, .. } => {
            field("contraction", contraction).and(field("expansion", expansion))?
        }
        Node::Band(band, _) => {
            field("schedule", &band.members)?;
            if !band.options.members().is_empty() {
                field("options", &band.options)?;
            }
            if band.permutable {
                writeln!(out, "{:indent$}permutable: 1", "")?;
            }
            if band.coincident.contains(&true) {
                let flags =
                    (0..band.members.entries().len()).map(|member| u8::from(band.is_coincident(member)));
                writeln!(out, "{:indent$}coincident: [ {} ]", "", flags.format(", "))?;
            }
        }
        Node::Sequence(branches) | Node::Set(branches) => {
            writeln!(
                out,
                "{:indent$}{}:",
                "",
                if matches!(node, Node::Set(_)) { "set" } else { "sequence" }
            )?;
            for (filter, child) in branches {
                write_field(out, &format!("{:indent$}- filter", ""), filter)?;
                write_child(out, child, indent + 2)?;
            }
            return Ok(());
        }
    }
    node.children().into_iter().try_for_each(|child| write_child(out, child, indent))
}
