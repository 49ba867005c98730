//! The table that tells a function's personality routine where exceptions land, in the format that GCC and
//! the Itanium C++ ABI's runtimes read.
//!
//! It has a list of call sites that covers the whole function, chains of actions, the caught types from the last
//! to the first, and the lists of filters.

use cranelift_entity::EntityRef;
use gimli::{DW_EH_PE_omit, DW_EH_PE_uleb128, DwEhPe, leb128};
use rhomb_ir::{Map, SymbolId};

use super::{Builder, Content, Placed, Position};
use crate::Error;
use crate::code::{Clause, Relocation};

/// Four bytes that lead, relative to themselves, to a cell with the address.
pub(super) const THROUGH_CELL: DwEhPe = DwEhPe(0x9b);

fn unsigned(out: &mut Vec<u8>, value: u64) {
    out.extend(leb128::write::Leb128::unsigned(value).bytes());
}

fn signed(out: &mut Vec<u8>, value: i64) {
    out.extend(leb128::write::Leb128::signed(value).bytes());
}

impl Builder<'_> {
    /// A cell that holds the address of `symbol`.
    pub(super) fn cell(&mut self, symbol: SymbolId) -> Result<Position, Error> {
        if let Some(&cell) = self.cells.get(&symbol) {
            return Ok(cell);
        }
        let section = self.section(b".data.rel.ro", None, Content::Data);
        let cell = self.append(symbol, section, &[], 8, 8)?;
        self.refer_to_symbol(cell, symbol.index(), Relocation::Absolute(8), 0);
        self.cells.insert(symbol, cell);
        Ok(cell)
    }

    pub(super) fn exception_table(&mut self, function: &Placed) -> Result<Position, Error> {
        let (mut sites, mut actions, mut filters) = (Vec::new(), Vec::new(), Vec::new());
        let (mut chains, mut covered) = (Map::<&[Clause], u64>::default(), 0);
        let mut site = |start: u64, end: u64, pad: u32, action: u64| {
            [start, end - start, pad.into(), action]
                .into_iter()
                .filter(|_| start < end)
                .for_each(|field| unsigned(&mut sites, field));
        };
        for invoke in &function.code.invokes {
            let action = *chains.entry(&invoke.clauses).or_insert_with(|| {
                if let [] | [Clause::Cleanup] = invoke.clauses[..] {
                    return 0;
                }
                let first = actions.len() as u64 + 1;
                for (position, clause) in invoke.clauses.iter().enumerate() {
                    let selector = match clause {
                        Clause::Cleanup => 0,
                        Clause::Catch(number) => i64::from(*number),
                        Clause::Filter(numbers) => {
                            let selector = -1 - filters.len() as i64;
                            numbers
                                .iter()
                                .chain(&[0])
                                .for_each(|&number| unsigned(&mut filters, number.into()));
                            selector
                        }
                    };
                    signed(&mut actions, selector);
                    // The next action follows this one byte, unless there is none.
                    actions.push(u8::from(position + 1 < invoke.clauses.len()));
                }
                first
            });
            site(covered, invoke.call.start.into(), 0, 0);
            site(invoke.call.start.into(), invoke.call.end.into(), invoke.pad, action);
            covered = invoke.call.end.into();
        }
        site(covered, function.size, 0, 0);
        let types = &function.code.caught_types;
        let mut body = vec![DW_EH_PE_uleb128.0];
        unsigned(&mut body, sites.len() as u64);
        body.extend(sites.into_iter().chain(actions).chain(std::iter::repeat_n(0, 4 * types.len())));
        let mut table = vec![DW_EH_PE_omit.0, THROUGH_CELL.0];
        unsigned(&mut table, body.len() as u64);
        let types_end = (table.len() + body.len()) as u64;
        table.extend(body.into_iter().chain(filters));
        let section = self.section_of(function.id, ".gcc_except_table", Content::Constants);
        let start = self.append(function.id, section, &table, table.len() as u64, 4)?;
        for (caught, number) in types.iter().zip(1..) {
            if let Some(symbol) = *caught {
                let cell = self.cell(symbol)?;
                self.refer(start.plus(types_end - 4 * number), cell, Relocation::Relative(4), 0);
            }
        }
        Ok(start)
    }
}
