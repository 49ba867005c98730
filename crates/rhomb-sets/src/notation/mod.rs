//! isl's notation for sets and maps.

mod parse;
mod print;

pub(crate) use parse::parse;
