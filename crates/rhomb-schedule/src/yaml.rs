//! The YAML that isl reads and writes.
//!
//! It is not quite YAML: a set may stand unquoted, braces and all, over several lines. So a `{` opens a mapping
//! only if a key follows, and a plain value runs to the end of the line on which its brackets close.

use std::fmt::{Display, Write};
use std::str::FromStr;

use rhomb_sets::Error;

/// Mappings and lists may nest this deep.
pub(crate) const MAX_DEPTH: usize = 500;

/// A value, with its place in the text.
pub(crate) struct Yaml<'a> {
    text: &'a str,
    start: usize,
    content: Content<'a>,
}

enum Content<'a> {
    Scalar(&'a str),
    List(Vec<Yaml<'a>>),
    /// Keys are scalars. A key may have no value.
    Mapping(Vec<(Yaml<'a>, Yaml<'a>)>),
}

impl<'a> Yaml<'a> {
    pub fn read(text: &'a str) -> Result<Self, Error> {
        let mut reader = Reader { text, at: text.len() - text.trim_start_matches('\u{feff}').len() };
        reader.skip_blanks();
        let value = reader.value(0, false)?;
        reader.skip_blanks();
        if reader.rest().is_empty() {
            Ok(value)
        } else {
            Err(reader.error("expected the end of the text; check the indentation"))
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::syntax(self.text, self.start, message)
    }

    pub fn scalar(&self) -> Result<&'a str, Error> {
        if let Content::Scalar(text) = self.content {
            Ok(text)
        } else {
            Err(self.error("expected a single value"))
        }
    }

    /// A scalar in isl's notation.
    pub fn parse<T: FromStr<Err = Error>>(&self) -> Result<T, Error> {
        self.scalar()?.parse().map_err(|error: Error| error.within(self.text, self.start))
    }

    pub fn flag(&self) -> Result<bool, Error> {
        self.scalar()?.parse::<u32>().map(|number| number != 0).map_err(|_| self.error("expected 0 or 1"))
    }

    pub fn list(&self) -> Result<&[Self], Error> {
        match &self.content {
            Content::List(items) => Ok(items),
            Content::Scalar("") => Ok(&[]),
            _ => Err(self.error("expected a list")),
        }
    }

    /// The value of each of `keys` in a mapping that has no others, and none twice.
    pub fn fields<const N: usize>(&self, keys: [&str; N]) -> Result<[Option<&Self>; N], Error> {
        let mut values = [None; N];
        for (key, value) in self.entries()? {
            let name = key.scalar()?;
            let unknown =
                || key.error(format!("`{name}` is no key here; expected one of {}", keys.join(", ")));
            if values[keys.iter().position(|&known| known == name).ok_or_else(unknown)?]
                .replace(value)
                .is_some()
            {
                return Err(key.error(format!("`{name}` is given twice")));
            }
        }
        Ok(values)
    }

    pub fn entries(&self) -> Result<&[(Self, Self)], Error> {
        if let Content::Mapping(entries) = &self.content {
            Ok(entries)
        } else {
            Err(self.error("expected `key: value`"))
        }
    }
}

/// The value of a field that may be left out.
pub(crate) fn optional<T: FromStr<Err = Error> + Default>(field: Option<&Yaml>) -> Result<T, Error> {
    field.map_or_else(|| Ok(T::default()), Yaml::parse)
}

/// Writes `key: "value"` and a line end.
pub(crate) fn write_field(out: &mut impl Write, key: &str, value: impl Display) -> std::fmt::Result {
    writeln!(out, "{key}: \"{value}\"")
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

/// The length of the key that `text` starts with, if a colon follows it.
fn key_len(text: &str) -> Option<usize> {
    let len = text.find(|c: char| !c.is_ascii_alphabetic() && c != '_').filter(|&len| len > 0)?;
    text[len..].trim_start_matches([' ', '\t']).starts_with(':').then_some(len)
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn error(&self, message: &str) -> Error {
        Error::syntax(self.text, self.at, message)
    }

    fn column(&self) -> usize {
        self.text[..self.at]
            .trim_start_matches('\u{feff}')
            .bytes()
            .rev()
            .take_while(|&byte| byte != b'\n')
            .count()
    }

    fn skip_blanks(&mut self) {
        let mut rest = self.rest().trim_start();
        while rest.starts_with('#') || rest.starts_with("---") {
            rest = rest.trim_start_matches(|c| c != '\n').trim_start();
        }
        self.at = self.text.len() - rest.len();
    }

    fn eat(&mut self, mark: char) -> bool {
        self.skip_blanks();
        let found = self.rest().starts_with(mark);
        self.at += usize::from(found);
        found
    }

    fn at_item(&self) -> bool {
        self.rest().strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_whitespace))
    }

    fn node(&self, start: usize, content: Content<'a>) -> Yaml<'a> {
        Yaml { text: self.text, start, content }
    }

    fn key(&mut self) -> Result<Yaml<'a>, Error> {
        self.skip_blanks();
        let (start, len) =
            (self.at, key_len(self.rest()).ok_or_else(|| self.error("expected a key and a colon"))?);
        self.at += len;
        self.eat(':');
        self.skip_blanks();
        Ok(self.node(start, Content::Scalar(&self.text[start..start + len])))
    }

    /// The value that starts here. `in_flow` says that it stands between commas.
    fn value(&mut self, depth: usize, in_flow: bool) -> Result<Yaml<'a>, Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("this nests more than {MAX_DEPTH} deep")));
        }
        let (start, rest) = (self.at, self.rest());
        let content = if let Some(quoted) = rest.strip_prefix('"') {
            let len = quoted.find('"').ok_or_else(|| self.error("this quote is never closed"))?;
            self.at += len + 2;
            return Ok(self.node(start + 1, Content::Scalar(&quoted[..len])));
        } else if !in_flow && self.at_item() {
            let (column, mut items) = (self.column(), Vec::new());
            while self.at_item() && self.column() == column {
                self.eat('-');
                self.skip_blanks();
                items.push(self.value(depth + 1, false)?);
                self.skip_blanks();
            }
            Content::List(items)
        } else if !in_flow && key_len(rest).is_some() {
            let (column, mut entries) = (self.column(), Vec::new());
            while key_len(self.rest()).is_some() && self.column() == column {
                let key = self.key()?;
                let has_value = self.column() > column || self.at_item() && self.column() == column;
                entries.push((
                    key,
                    if has_value {
                        self.value(depth + 1, false)?
                    } else {
                        self.node(self.at, Content::Scalar(""))
                    },
                ));
                self.skip_blanks();
            }
            Content::Mapping(entries)
        } else if rest.strip_prefix('{').is_some_and(|inside| key_len(inside.trim_start()).is_some()) {
            Content::Mapping(self.flow('}', |this| Ok((this.key()?, this.value(depth + 1, true)?)))?)
        } else if rest.strip_prefix('[').map(str::trim_start).is_some_and(is_list_item) {
            Content::List(self.flow(']', |this| this.value(depth + 1, true))?)
        } else {
            self.plain(in_flow)
        };
        Ok(self.node(start, content))
    }

    fn flow<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') && !self.rest().starts_with(close) {
                return Err(self.error(&format!("expected `,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn plain(&mut self, in_flow: bool) -> Content<'a> {
        let (rest, mut depth) = (self.rest(), 0);
        let is_end = |&(index, c): &(usize, char)| {
            depth += i32::from(matches!(c, '(' | '[' | '{')) - i32::from(matches!(c, ')' | ']' | '}'));
            let ends_line = matches!(c, '\n' | '#') && !rest[..index].trim_end().ends_with("->");
            depth < 0 || (depth == 0 && (ends_line || (in_flow && c == ',')))
        };
        let len = rest.char_indices().find(is_end).map_or(rest.len(), |(index, _)| index);
        self.at += len;
        Content::Scalar(rest[..len].trim_end())
    }
}

/// Whether a bracket before `text` opens a list, and not parameters or the rows of a band.
fn is_list_item(text: &str) -> bool {
    let is_empty = text.strip_prefix(']').is_some_and(|after| !after.trim_start().starts_with("->"));
    is_empty
        || text.starts_with(|c: char| c.is_ascii_digit())
        || text.strip_prefix('{').is_some_and(|inside| key_len(inside.trim_start()).is_some())
}
