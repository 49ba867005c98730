//! The matrices of PolyLib and PipLib.
//!
//! A matrix is a line `rows columns`, then one constraint a line: 0 for an equality or 1 for an inequality, the
//! coefficients of the entries, those of the parameters, and the constant. `#` starts a comment. A union is a line
//! with the number of its matrices, and then those. A longer header `rows columns outputs inputs locals
//! parameters` gives the columns of a relation in that order.

use itertools::Itertools;

use super::MAX_DIMENSIONS;
use crate::{Aff, Budget, Constraint, Error, Int, Params, Polyhedron, Region, Set, Term, Tuple, Var};

/// Reads matrices, and values in isl's notation, one after another from a text.
///
/// ```
/// let mut reader = rhomb_sets::MatrixReader::new("2 3\n1 1 0\n1 -1 9\n");
/// assert_eq!(reader.set(&Default::default(), &Default::default())?.to_string(), "{ [i0] : 0 <= i0 <= 9 }");
/// # Ok::<(), rhomb_sets::Error>(())
/// ```
pub struct MatrixReader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> MatrixReader<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut reader = Self { text, rest: text.trim_start_matches('\u{feff}') };
        reader.advance(0);
        reader
    }

    fn advance(&mut self, len: usize) {
        self.rest = self.rest[len..].trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n').trim_start();
        }
    }

    /// A syntax error at the next word.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::syntax(self.text, self.text.len() - self.rest.len(), message)
    }

    /// The next word; `None` at the end.
    pub fn peek(&self) -> Option<&'a str> {
        self.rest.split(|c: char| c.is_whitespace() || c == '#').next().filter(|word| !word.is_empty())
    }

    pub fn skip_word(&mut self) {
        self.advance(self.peek().map_or(0, str::len));
    }

    fn number<T: std::str::FromStr>(&mut self, what: &str) -> Result<T, Error> {
        let number = self
            .peek()
            .and_then(|word| word.parse().ok())
            .ok_or_else(|| self.error(format!("expected {what}")))?;
        self.skip_word();
        Ok(number)
    }

    /// The counts on the next line.
    fn header(&mut self) -> Result<Vec<usize>, Error> {
        let count = self.rest.split(['\n', '#']).next().unwrap_or_default().split_whitespace().count();
        (0..count.max(1)).map(|_| self.number("the size of a matrix")).collect()
    }

    /// The next value in isl's notation, which ends at its closing brace.
    pub fn notation<T: std::str::FromStr<Err = Error>>(&mut self) -> Result<T, Error> {
        let (start, len) = (self.text.len() - self.rest.len(), super::notation_len(self.rest));
        let value = self.rest[..len].parse().map_err(|error: Error| error.within(self.text, start))?;
        self.advance(len);
        Ok(value)
    }

    /// The next set. The last columns of a matrix with a short header stand for `params`.
    pub fn set(&mut self, params: &Params, budget: &Budget) -> Result<Set, Error> {
        if self.rest.starts_with(['[', '{']) {
            return self.notation();
        }
        match self.header()?[..] {
            [count] => {
                let mut parts =
                    (0..count).map(|_| self.header().and_then(|header| self.matrix(&header, params, budget)));
                let none = || Ok(Set::new(params.clone(), None, Region::empty()));
                let first = parts.next().unwrap_or_else(none)?;
                parts.try_fold(first, |all, part| all.union(&part?))
            }
            ref header => self.matrix(header, params, budget),
        }
    }

    fn matrix(&mut self, header: &[usize], params: &Params, budget: &Budget) -> Result<Set, Error> {
        let (n_rows, n_columns, [n_out, n_in, n_locals, n_params]) = match *header {
            [_, columns, ..]
                if header[1..].iter().any(|&count| count > MAX_DIMENSIONS + 2) || columns < 2 =>
            {
                return Err(self.error(format!("a matrix has from 2 to {} columns", MAX_DIMENSIONS + 2)));
            }
            [rows, columns] => {
                (rows, columns, [(columns - 2).saturating_sub(params.len()), 0, 0, params.len()])
            }
            [rows, columns, n_out, n_in, n_locals, n_params] => {
                (rows, columns, [n_out, n_in, n_locals, n_params])
            }
            _ => return Err(self.error("the line before must give the rows and the columns of a matrix")),
        };
        let n_visible = n_params + n_in + n_out;
        if n_columns != n_visible + n_locals + 2 {
            return Err(self.error(format!(
                "this matrix needs {} columns, and has {n_columns}",
                n_visible + n_locals + 2
            )));
        }
        let vars = (n_params + n_in..n_visible)
            .chain(n_params..n_params + n_in)
            .chain(n_visible..n_visible + n_locals);
        let vars = vars.chain(0..n_params).map(|index| Term::Var(Var::new(index))).collect_vec();
        let mut constraints = Vec::new();
        for _ in 0..n_rows {
            let kind = self.peek().filter(|&kind| kind == "0" || kind == "1");
            let is_equality =
                kind.ok_or_else(|| self.error("expected 0 for an equality or 1 for an inequality"))? == "0";
            self.skip_word();
            let terms: Vec<(Term, Int)> = vars
                .iter()
                .map(|var| Ok::<_, Error>((var.clone(), self.number("a coefficient")?)))
                .try_collect()?;
            let aff = Aff::new(terms, self.number::<Int>("a constant")?);
            constraints.push(if is_equality { Constraint::zero(aff) } else { Constraint::non_negative(aff) });
        }
        let params = if n_params == params.len() { params.clone() } else { Params::numbered(n_params) };
        let tuple = if n_in == 0 {
            Tuple::unnamed(n_out)
        } else {
            Tuple::pair(&Tuple::unnamed(n_in), &Tuple::unnamed(n_out))
        };
        Ok(Set::new(
            params,
            Some(tuple),
            Polyhedron::new(constraints).project(|var| var.index() >= n_visible, budget)?,
        ))
    }
}

impl Set {
    /// The set as a union of PolyLib matrices. One with floors has the longer header, and a local column for each.
    pub fn to_matrices(&self) -> String {
        let (n_params, n_vars) = (self.params().len(), self.space().n_vars());
        let matrix = |part: &Polyhedron| {
            let lifted = crate::project::lift_floors(part, |_| true).0;
            let first_local = part.vars().last().map_or(0, |last| last.index() + 1);
            let locals = lifted.vars().into_iter().filter(|var| var.index() >= first_local).collect_vec();
            let coefficient = |aff: &Aff, index| {
                if index < first_local { aff.coefficient(Var::new(index)) } else { Int::ZERO }
            };
            let rows = lifted.constraints().iter().map(|c| {
                let entries = (n_params..n_vars).map(|index| coefficient(c.aff(), index));
                let cells = entries.chain(locals.iter().map(|&var| c.aff().coefficient(var)));
                let cells = cells.chain((0..n_params).map(|index| coefficient(c.aff(), index)));
                format!(
                    "{} {}\n",
                    u8::from(!c.is_equality()),
                    cells.chain([c.aff().constant().clone()]).format(" ")
                )
            });
            let layout = if locals.is_empty() {
                String::new()
            } else {
                format!(" {} 0 {} {n_params}", n_vars - n_params, locals.len())
            };
            format!(
                "\n{} {}{layout}\n{}",
                lifted.constraints().len(),
                n_vars + locals.len() + 2,
                rows.format("")
            )
        };
        format!("{}\n{}", self.region().parts().len(), self.region().parts().iter().map(matrix).format(""))
    }
}
