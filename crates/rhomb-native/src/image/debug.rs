//! DWARF 5 for backtraces: a line table, the functions, and the calls that were inlined into them.

use gimli::write::{
    AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, Sections, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, constants as dw};
use rhomb_ir::{Map, MetaId, Module};

use super::unwind::Written;
use super::{Builder, Content, Placed};
use crate::Error;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 5, address_size: 8 };
/// Chains of scopes and of inlined calls are followed this far, in case they are cycles.
const MAX_DEPTH: usize = 1000;

/// A `!DILocation`.
#[derive(Clone, Copy)]
struct Spot {
    file: FileId,
    line: u64,
    column: u64,
    subprogram: MetaId,
    inlined_at: Option<MetaId>,
}

struct Describer<'a> {
    module: &'a Module,
    dwarf: DwarfUnit,
    /// The file and the function of each scope.
    scopes: Map<MetaId, Option<(FileId, MetaId)>>,
    files: Map<MetaId, FileId>,
    spots: Map<MetaId, Option<Spot>>,
    /// The entry that the inlined copies of each function refer to.
    origins: Map<MetaId, UnitEntryId>,
}

/// `gimli` takes no string that is empty or holds a zero.
fn line_string(text: Option<String>, otherwise: &str) -> LineString {
    LineString::String(
        text.filter(|text| !text.is_empty() && !text.contains('\0'))
            .unwrap_or(otherwise.to_owned())
            .into_bytes(),
    )
}

impl Builder<'_> {
    pub(super) fn describe_source(&mut self, functions: &[Placed]) -> Result<(), Error> {
        let module = self.symbols.module;
        let described = || {
            functions
                .iter()
                .filter_map(|function| Some((function, self.symbols.function(function.id)?.subprogram?)))
        };
        let unit = described().find_map(|(_, subprogram)| module.node_link(subprogram, "unit"));
        let Some(unit) = unit.filter(|&unit| module.node_field(unit, "emissionKind") != Some("NoDebug"))
        else {
            return Ok(());
        };
        let (scopes, files, spots, origins) = Default::default();
        let mut describer =
            Describer { module, dwarf: DwarfUnit::new(ENCODING), scopes, files, spots, origins };
        describer.start_unit(unit);
        let ranges = described().map(|(function, subprogram)| {
            describer.function(function, subprogram);
            Range::StartLength { begin: function.start.into(), length: function.size }
        });
        let ranges = RangeList(ranges.collect());
        describer.set_ranges(describer.dwarf.unit.root(), ranges);
        let mut sections = Sections::new(Written::default());
        describer.dwarf.write(&mut sections)?;
        sections.for_each(|id, written| {
            self.adopt(id.name(), Content::Debug, written);
            Ok(())
        })
    }
}

impl Describer<'_> {
    fn set_string(&mut self, entry: UnitEntryId, attribute: dw::DwAt, node: MetaId, field: &str) {
        if let Some(text) = self.module.node_string(node, field).filter(|text| !text.contains('\0')) {
            let text = self.dwarf.strings.add(text);
            self.dwarf.unit.get_mut(entry).set(attribute, AttributeValue::StringRef(text));
        }
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: RangeList) {
        let list = self.dwarf.unit.ranges.add(ranges);
        self.dwarf.unit.get_mut(entry).set(dw::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn number(&self, node: MetaId, field: &str) -> u64 {
        self.module.node_field(node, field).and_then(|number| number.parse::<u32>().ok()).unwrap_or(0).into()
    }

    fn start_unit(&mut self, unit: MetaId) {
        let (root, file) = (self.dwarf.unit.root(), self.module.node_link(unit, "file").unwrap_or(unit));
        let [directory, name] = [("directory", "."), ("filename", "?")]
            .map(|(field, otherwise)| line_string(self.module.node_string(file, field), otherwise));
        self.dwarf.unit.line_program =
            LineProgram::new(ENCODING, LineEncoding::default(), directory, None, name, None);
        self.set_string(root, dw::DW_AT_producer, unit, "producer");
        self.set_string(root, dw::DW_AT_name, file, "filename");
        self.set_string(root, dw::DW_AT_comp_dir, file, "directory");
        let language = match self.module.node_field(unit, "language").unwrap_or_default() {
            name if name.contains("plus_plus") => dw::DW_LANG_C_plus_plus_14,
            name if name.contains("Rust") => dw::DW_LANG_Rust,
            name if name.contains("Fortran") => dw::DW_LANG_Fortran95,
            _ => dw::DW_LANG_C11,
        };
        self.dwarf.unit.get_mut(root).set(dw::DW_AT_language, AttributeValue::Language(language));
    }

    fn scope(&mut self, scope: MetaId) -> Option<(FileId, MetaId)> {
        let (module, lines) = (self.module, &mut self.dwarf.unit.line_program);
        *self.scopes.entry(scope).or_insert_with(|| {
            let node = module.node_link(scope, "file")?;
            let file = *self.files.entry(node).or_insert_with(|| {
                let directory = lines.add_directory(line_string(module.node_string(node, "directory"), "."));
                lines.add_file(line_string(module.node_string(node, "filename"), "?"), directory, None)
            });
            let mut outer =
                std::iter::successors(Some(scope), |&inner| module.node_link(inner, "scope")).take(MAX_DEPTH);
            Some((file, outer.find(|&scope| module.node_field(scope, "unit").is_some())?))
        })
    }

    fn spot(&mut self, location: MetaId) -> Option<Spot> {
        if let Some(&known) = self.spots.get(&location) {
            return known;
        }
        let scope = self.module.node_link(location, "scope").and_then(|scope| self.scope(scope));
        let (line, column, inlined_at) = (
            self.number(location, "line"),
            self.number(location, "column"),
            self.module.node_link(location, "inlinedAt"),
        );
        let spot = scope.map(|(file, subprogram)| Spot { file, line, column, subprogram, inlined_at });
        self.spots.insert(location, spot);
        spot
    }

    fn subprogram(&mut self, node: MetaId) -> UnitEntryId {
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), dw::DW_TAG_subprogram);
        self.set_string(entry, dw::DW_AT_name, node, "name");
        self.set_string(entry, dw::DW_AT_linkage_name, node, "linkageName");
        let (file, line) = (self.scope(node).map(|(file, _)| file), self.number(node, "line"));
        let own = self.dwarf.unit.get_mut(entry);
        own.set(dw::DW_AT_decl_file, AttributeValue::FileIndex(file));
        own.set(dw::DW_AT_decl_line, AttributeValue::Udata(line));
        if !self.module.node_field(node, "spFlags").is_some_and(|flags| flags.contains("LocalToUnit")) {
            own.set(dw::DW_AT_external, AttributeValue::FlagPresent);
        }
        entry
    }

    fn function(&mut self, function: &Placed, node: MetaId) {
        let entry = self.subprogram(node);
        self.dwarf.unit.get_mut(entry).set(dw::DW_AT_low_pc, AttributeValue::Address(function.start.into()));
        self.dwarf.unit.get_mut(entry).set(dw::DW_AT_high_pc, AttributeValue::Udata(function.size));
        let Some((file, _)) = self.scope(node) else { return };
        let opening = Spot {
            file,
            line: self.number(node, "scopeLine").max(self.number(node, "line")),
            column: 0,
            subprogram: node,
            inlined_at: None,
        };
        let spots = function
            .code
            .locations
            .iter()
            .filter_map(|&(offset, location)| Some((u64::from(offset), self.spot(location)?)));
        let mut rows: Vec<(u64, Spot)> =
            [(0, opening)].into_iter().chain(spots.filter(|(_, spot)| spot.line > 0)).collect();
        // Of several rows at one address, the last has the code.
        rows.dedup_by(|next, row| (next.0 == row.0).then(|| *row = *next).is_some());
        let (lines, body) = (
            &mut self.dwarf.unit.line_program,
            rows.iter().position(|row| row.0 >= function.code.prologue_end.max(1).into()),
        );
        lines.begin_sequence(Some(function.start.into()));
        for (position, &(offset, spot)) in rows.iter().enumerate() {
            let row = lines.row();
            row.is_statement =
                position == 0 || (row.file, row.line) != (spot.file, spot.line) || body == Some(position);
            (row.address_offset, row.file, row.line, row.column) =
                (offset, spot.file, spot.line, spot.column);
            row.prologue_end = body == Some(position);
            lines.generate_row();
        }
        lines.end_sequence(function.size);
        self.inlined_calls(function, entry, &rows);
    }

    fn inlined_calls(&mut self, function: &Placed, entry: UnitEntryId, rows: &[(u64, Spot)]) {
        // By the location of the call: its entry, and the offsets at which its code starts and ends.
        let mut calls = Map::<MetaId, (UnitEntryId, Vec<[u64; 2]>)>::default();
        for (&(start, spot), end) in rows.iter().zip(rows[1..].iter().map(|row| row.0).chain([function.size]))
        {
            let mut chain = Vec::new();
            let mut inner = spot;
            while let Some((call, outer)) = inner
                .inlined_at
                .filter(|_| chain.len() < MAX_DEPTH)
                .and_then(|call| Some((call, self.spot(call)?)))
            {
                chain.push((call, inner.subprogram, outer));
                inner = outer;
            }
            chain.into_iter().rev().fold(entry, |parent, (call, callee, site)| {
                let (entry, spans) = calls
                    .entry(call)
                    .or_insert_with(|| (self.inlined_call(parent, callee, site), Vec::new()));
                match spans.last_mut() {
                    Some(last) if last[1] == start => last[1] = end,
                    _ => spans.extend((start < end).then_some([start, end])),
                }
                *entry
            });
        }
        for (entry, spans) in calls.into_values() {
            let range = |[start, end]: [u64; 2]| Range::StartLength {
                begin: function.start.plus(start).into(),
                length: end - start,
            };
            self.set_ranges(entry, RangeList(spans.into_iter().map(range).collect()));
        }
    }

    fn inlined_call(&mut self, parent: UnitEntryId, callee: MetaId, site: Spot) -> UnitEntryId {
        let origin = self.origins.get(&callee).copied().unwrap_or_else(|| self.subprogram(callee));
        self.origins.insert(callee, origin);
        self.dwarf.unit.get_mut(origin).set(dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
        let entry = self.dwarf.unit.add(parent, dw::DW_TAG_inlined_subroutine);
        let own = self.dwarf.unit.get_mut(entry);
        own.set(dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        own.set(dw::DW_AT_call_file, AttributeValue::FileIndex(Some(site.file)));
        own.set(dw::DW_AT_call_line, AttributeValue::Udata(site.line));
        own.set(dw::DW_AT_call_column, AttributeValue::Udata(site.column));
        entry
    }
}
