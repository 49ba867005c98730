//! Models and dependences as text. Sets and maps are in isl's notation, and parse back.

use std::fmt::{self, Display};

use itertools::Itertools;
use rhomb_ir::Types;
use rhomb_schedule::vars::{self, Role};
use rhomb_schedule::{AccessKind, Dependence, DependenceKind, Names, StmtId};
use rhomb_sets::{Aff, Constraint, Map, Polyhedron, Region, Set, Tuple, Var};

use crate::{Access, Array, PARAM_LIMIT, Scop, Statement, Storage, Stride};

impl Scop {
    pub fn names(&self) -> Names<'_> {
        Names(&self.param_names)
    }

    fn tuple(&self, id: StmtId) -> Tuple {
        Tuple::new(id.to_string(), self.statements[id.0].depth())
    }

    /// `region` with its variables numbered as a set or map wants them; the left tuple has `depth` entries.
    fn renumbered(&self, region: Region, depth: usize) -> Region {
        region.substitute(&|var| match vars::role(var) {
            Role::Iterator(k) => Some(Var::new(self.params.len() + k).into()),
            Role::Sink(k) => Some(Var::new(self.params.len() + depth + k).into()),
            _ => None,
        })
    }

    pub fn parameter_set(&self, region: Region) -> Set {
        Set::new(self.param_names.clone(), None, region)
    }

    pub fn domain(&self, id: StmtId) -> Set {
        Set::new(
            self.param_names.clone(),
            Some(self.tuple(id)),
            self.renumbered(self.statements[id.0].domain.clone().into(), 0),
        )
    }

    fn map(&self, from: StmtId, to: Tuple, relation: Polyhedron) -> Map {
        let from = self.tuple(from);
        let region = self.renumbered(relation.into(), from.len);
        Map::new(self.param_names.clone(), from, to, region)
    }

    /// A relation between the instances of two statements.
    pub fn relation(&self, source: StmtId, sink: StmtId, pairs: Polyhedron) -> Map {
        self.map(source, self.tuple(sink), pairs)
    }

    fn function(&self, from: StmtId, name: &str, values: &[Aff]) -> Map {
        let equalities = values.iter().enumerate().map(|(k, value)| Constraint::equal(vars::sink(k), value));
        self.map(from, Tuple::new(name, values.len()), equalities.collect())
    }

    pub fn access_map(&self, id: StmtId, access: &Access) -> Map {
        self.function(id, &self.arrays[access.array].name, &access.subscripts)
    }

    /// The times at which the source runs a statement: its place in each loop's body, and the iterators.
    pub fn source_schedule(&self, id: StmtId) -> Map {
        let position = &self.statements[id.0].position;
        let rank = |depth: usize| {
            let siblings = self.statements[..id.0]
                .iter()
                .map(|other| &other.position)
                .filter(|other| other.starts_with(&position[..depth]));
            let earlier = siblings.map(|other| other[depth]).filter(|&other| other < position[depth]);
            Aff::from(earlier.dedup().count() as i64)
        };
        let iterators = (1..position.len()).map(|depth| vars::iterator(depth - 1).into());
        self.function(id, "", &(0..position.len()).map(rank).interleave(iterators).collect_vec())
    }

    fn show_array(&self, array: &Array, types: &Types) -> String {
        let stride = |stride: &Stride| {
            [stride.bytes.to_string()]
                .into_iter()
                .chain(stride.params.iter().map(|&param| self.names().var(param)))
                .join(" * ")
        };
        match &array.storage {
            Storage::Temporary(ty) => format!("{} {}; // A scalar", types.show(*ty), array.name),
            Storage::Memory { strides, .. } if strides.is_empty() => {
                format!("{}; // Accessed at computed offsets", array.name)
            }
            Storage::Memory { strides, row_pointers, .. } => {
                let table = if *row_pointers { ", the first in a table of rows" } else { "" };
                format!(
                    "{}{}; // Strides in bytes: {}{table}",
                    array.name,
                    "[*]".repeat(strides.len()),
                    strides.iter().map(stride).join(", ")
                )
            }
        }
    }

    /// The contexts, the arrays and the statements, in the layout of `-polly-print-scops`.
    pub fn show<'a>(&'a self, types: &'a Types) -> impl Display {
        fmt::from_fn(move |f| {
            let assumptions = &self.assumptions;
            writeln!(
                f,
                "    Max Loop Depth:  {}",
                self.statements.iter().map(Statement::depth).max().unwrap_or(0)
            )?;
            writeln!(f, "    Invariant Accesses: {{")?;
            for condition in assumptions.preloads.values() {
                writeln!(f, "            Execution Context: {}", self.parameter_set(condition.clone()))?;
            }
            let limits = (0..self.params.len())
                .map(vars::param)
                .flat_map(|param| [Constraint::le(-PARAM_LIMIT, param), Constraint::le(param, PARAM_LIMIT)]);
            writeln!(f, "    }}\n    Context:\n    {}", self.parameter_set(self.context.clone().into()))?;
            writeln!(f, "    Assumed Context:\n    {}", self.parameter_set(Polyhedron::new(limits).into()))?;
            writeln!(
                f,
                "    Invalid Context:\n    {}\n    Arrays {{",
                self.parameter_set(assumptions.invalid.clone())
            )?;
            self.arrays
                .values()
                .try_for_each(|array| writeln!(f, "        {}", self.show_array(array, types)))?;
            writeln!(
                f,
                "    }}\n    Alias Checks: {}\n    Statements {{",
                assumptions.disjoint.len() + assumptions.inspections.len()
            )?;
            for id in (0..self.statements.len()).map(StmtId) {
                let mut entries = vec![
                    ("Domain", self.domain(id).to_string()),
                    ("Schedule", self.source_schedule(id).to_string()),
                ];
                for (kind, access) in self.statements[id.0].accesses() {
                    let title = match kind {
                        AccessKind::Read => "ReadAccess",
                        AccessKind::Write => "MustWriteAccess",
                        AccessKind::MayWrite => "MayWriteAccess",
                    };
                    entries.push((title, self.access_map(id, access).to_string()));
                }
                writeln!(f, "        {id}")?;
                entries.iter().try_for_each(|(title, text)| {
                    writeln!(f, "            {title} :=\n                {text};")
                })?;
            }
            writeln!(f, "    }}")
        })
    }

    /// Dependences between this model's statements, by kind.
    pub fn show_dependences<'a>(&'a self, dependences: &'a [Dependence]) -> impl Display {
        fmt::from_fn(move |f| {
            for (kind, title) in [
                (DependenceKind::Flow, "RAW"),
                (DependenceKind::Anti, "WAR"),
                (DependenceKind::Output, "WAW"),
            ] {
                writeln!(f, "    {title} dependences:")?;
                let chosen = dependences
                    .iter()
                    .filter(|dep| dep.kind == kind)
                    .map(|dep| (dep.source, dep.sink, &dep.relation));
                for (source, sink, relation) in chosen.sorted().dedup() {
                    writeln!(f, "        {}", self.relation(source, sink, relation.clone()))?;
                }
            }
            Ok(())
        })
    }
}
