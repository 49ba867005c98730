//! Moves that must seem to happen at once.

use smallvec::SmallVec;

use super::Edit;
use crate::x64::reg::{Reg, RegSet};

/// A variable that must come to be in `to`. `from` is `NONE` if it is in its slot.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub variable: Reg,
    pub from: Reg,
    pub to: Reg,
    pub bytes: u8,
}

pub(super) type Transfers = SmallVec<[Transfer; 8]>;

/// Orders transfers into distinct registers so that none destroys the source of another. Cycles are swapped.
pub(super) fn sequence(transfers: &[Transfer], mut emit: impl FnMut(Edit)) {
    let mut pending: Transfers =
        transfers.iter().copied().filter(|each| each.from.is_some() && each.from != each.to).collect();
    while let Some(&last) = pending.last() {
        let sources = pending.iter().fold(RegSet::EMPTY, |all, each| all | RegSet::of(each.from));
        if let Some(free) = pending.iter().position(|each| !sources.has(each.to)) {
            let Transfer { from, to, bytes, .. } = pending.swap_remove(free);
            emit(Edit::Move { to, from, bytes });
            continue;
        }
        pending.pop();
        let displaced = pending.iter_mut().find(|each| each.from == last.to).expect("what remains is cycles");
        displaced.from = last.from;
        emit(Edit::Swap { a: last.from, b: last.to, bytes: last.bytes.max(displaced.bytes) });
        pending.retain(|each| each.from != each.to);
    }
    transfers
        .iter()
        .filter(|each| !each.from.is_some())
        .for_each(|each| emit(Edit::Reload { variable: each.variable, to: each.to }));
}
