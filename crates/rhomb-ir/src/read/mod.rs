//! The reader: a recursive-descent parser that works on bytes, with no token list.

mod body;
mod cursor;
mod data;
mod entities;
mod instruction;
mod lean;
mod operand;
mod symbol;

pub(crate) use body::{Detail, function};
pub(crate) use data::data;
pub(crate) use entities::module;
pub(crate) use symbol::{function_symbol, global_symbol, unquoted};

/// Malformed IR, with the place of the fault. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl ParseError {
    pub(crate) fn new(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        Self {
            line: before.matches('\n').count() + 1,
            column: line.chars().count() + 1,
            message: message.into(),
        }
    }
}

/// An error whose line is not counted yet, so that trying a rule and backing off stays cheap.
pub(crate) struct Fault(Box<(usize, String)>);

impl Fault {
    #[cold]
    fn at(offset: usize, message: impl Into<String>) -> Self {
        Self(Box::new((offset, message.into())))
    }

    pub(crate) fn locate(self, text: &str) -> ParseError {
        let (offset, message) = *self.0;
        ParseError::new(text, offset, message)
    }
}

type Result<T> = std::result::Result<T, Fault>;
