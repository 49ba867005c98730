//! Models and dependences as text. Sets and maps are in isl's notation, and parse back.

use std::fmt::{self, Display};

use itertools::Itertools;
use rhomb_ir::Types;
use rhomb_schedule::vars::{self, Role};
use rhomb_schedule::{AccessKind, Dependence, DependenceKind, Names, StmtId};
use rhomb_sets::{Aff, Constraint, Map, Polyhedron, Region, Set, Tuple, Var};

use crate::{Scop, Storage};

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

    fn set(&self, tuple: Option<Tuple>, region: Region) -> Set {
        Set::new(self.param_names.clone(), tuple, self.renumbered(region, 0))
    }

    fn map(&self, from: StmtId, to: Tuple, relation: Polyhedron) -> Map {
        let from = self.tuple(from);
        let region = self.renumbered(relation.into(), from.len);
        Map::new(self.param_names.clone(), from, to, region)
    }

    fn function(&self, from: StmtId, name: &str, values: &[Aff]) -> Map {
        let equalities = values.iter().enumerate().map(|(k, value)| Constraint::equal(vars::sink(k), value));
        self.map(from, Tuple::new(name, values.len()), equalities.collect())
    }

    /// The context, the arrays and the statements.
    pub fn show<'a>(&'a self, types: &'a Types) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "    Invalid Context:\n    {}", self.set(None, self.assumptions.invalid.clone()))?;
            writeln!(f, "    Arrays {{")?;
            for array in self.arrays.values() {
                match &array.storage {
                    Storage::Temporary(ty) => writeln!(f, "        {} {};", types.show(*ty), array.name)?,
                    Storage::Memory { strides, .. } => {
                        let factors = |stride: &crate::Stride| {
                            stride
                                .params
                                .iter()
                                .map(|&param| format!(" * {}", self.names().var(param)))
                                .join("")
                        };
                        let strides = strides
                            .iter()
                            .map(|stride| format!("{}{}", stride.bytes, factors(stride)))
                            .join(", ");
                        writeln!(f, "        {}; // Strides in bytes: {strides}", array.name)?;
                    }
                }
            }
            writeln!(
                f,
                "    }}\n    Overlap Checks: {}\n    Statements {{",
                self.assumptions.disjoint.len()
            )?;
            for (id, statement) in
                self.statements.iter().enumerate().map(|(index, statement)| (StmtId(index), statement))
            {
                writeln!(
                    f,
                    "        {id}\n            Domain :=\n                {};",
                    self.set(Some(self.tuple(id)), statement.domain.clone().into())
                )?;
                let rank = |depth: usize| {
                    let earlier = self.statements[..id.0]
                        .iter()
                        .map(|other| &other.position)
                        .filter(|other| other.starts_with(&statement.position[..depth]));
                    Aff::from(
                        earlier
                            .map(|other| other[depth])
                            .filter(|&other| other < statement.position[depth])
                            .dedup()
                            .count() as i64,
                    )
                };
                let times = (0..=statement.depth())
                    .map(rank)
                    .interleave((0..statement.depth()).map(|depth| vars::iterator(depth).into()));
                writeln!(
                    f,
                    "            Schedule :=\n                {};",
                    self.function(id, "", &times.collect_vec())
                )?;
                for (kind, access) in statement.accesses() {
                    let kind = match kind {
                        AccessKind::Read => "Read",
                        AccessKind::Write => "MustWrite",
                        AccessKind::MayWrite => "MayWrite",
                    };
                    writeln!(
                        f,
                        "            {kind}Access :=\n                {};",
                        self.function(id, &self.arrays[access.array].name, &access.subscripts)
                    )?;
                }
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
                    writeln!(f, "        {}", self.map(source, self.tuple(sink), relation.clone()))?;
                }
            }
            Ok(())
        })
    }
}
