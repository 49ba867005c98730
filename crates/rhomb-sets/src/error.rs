//! What can go wrong.

use crate::{OverBudget, Space};

/// Why an operation gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("the spaces {0} and {1} do not match")]
    SpaceMismatch(Space, Space),
    /// The operation needs a space of the shape that the text describes.
    #[error("the space {0} is not {1}")]
    WrongShape(Space, &'static str),
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("the result is unbounded")]
    Unbounded,
    #[error("the relation gives an argument more than one value")]
    NotSingleValued,
}

/// A fault in a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct SyntaxError {
    /// In bytes, from 0.
    pub offset: usize,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    pub message: String,
}

impl Error {
    /// A syntax error at a byte of `text`.
    pub fn syntax(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..offset];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        SyntaxError { offset, line: before.matches('\n').count() + 1, column, message: message.into() }.into()
    }

    /// Places an error from reading a part of `text` that starts at the byte `start`.
    pub fn within(self, text: &str, start: usize) -> Self {
        match self {
            Self::Syntax(error) => Self::syntax(text, start + error.offset, error.message),
            Self::OverBudget(_) => self,
            other => Self::syntax(text, start, other.to_string()),
        }
    }
}
