//! isl's notation, and PolyLib's matrices.
//!
//! ```text
//! object   = [ tuple "->" ] "{" [ piece { ";" piece } ] "}"
//! piece    = [ tuple [ "->" tuple ] ] [ ":" formula ] | [ tuple "->" ] polynomial [ ":" formula ]
//! tuple    = [ name ] "[" ( entries | tuple "->" tuple ) "]"
//! entry    = name | "*" | [ name "=" ] ( expr | [ expr ] ":" [ expr ] )
//! formula  = "true" | "false" | "not" formula | "exists" names ":" formula
//!          | formula ( "and" | "or" | "implies" ) formula | exprs { relation exprs }
//! expr     = sums and constant multiples of: integer | name | floor(e) | ceil(e) | "[" e "]" | floord(e, d)
//!          | ceild(e, d) | e / d | e // d | e mod d | min(exprs) | max(exprs) | formula "?" e ":" e
//!          | "(" e ":" formula { ";" e ":" formula } ")"
//! ```

mod expression;
mod formula;
mod lex;
mod matrix;
mod parse;
mod polynomial;
mod print;
mod text;

pub use matrix::MatrixReader;
pub use text::Object;

/// Brackets and quantifiers may nest this deep.
pub const MAX_NESTING: usize = 100;
/// A piece may have this many variables: parameters, entries and existentials together.
pub const MAX_DIMENSIONS: usize = 1000;

/// The length of the value in isl's notation that starts `text`: up to its closing brace, or else to the end.
pub fn notation_len(text: &str) -> usize {
    let mut in_comment = false;
    let end = text.find(|c| {
        in_comment = c == '#' || (in_comment && c != '\n');
        c == '}' && !in_comment
    });
    end.map_or(text.len(), |end| end + 1)
}
