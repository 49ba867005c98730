//! The reader: a recursive-descent parser that works on bytes, with no token list.

mod body;
mod cursor;
mod entities;
mod instruction;
mod operand;

pub(crate) use body::function;
pub(crate) use entities::module;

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
pub(crate) struct Fault {
    offset: usize,
    message: String,
}

impl Fault {
    fn at(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into() }
    }

    pub(crate) fn locate(self, text: &str) -> ParseError {
        ParseError::new(text, self.offset, self.message)
    }
}

type Result<T> = std::result::Result<T, Fault>;
