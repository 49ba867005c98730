//! The language of iscc.
//!
//! ```text
//! statement  = [ name ":=" | "print" | "assert" ] expression ";"
//! expression = chain [ comparison chain ]
//! chain      = operand { operator operand }
//! operand    = function operand | ( name | literal | "(" expression ")" ) { "(" expression ")" | "^" power | "[" n "]" }
//!            | { ( "last" | "any" ) operand } "before" operand "under" operand
//!            | "schedule" operand [ "respecting" operand ] [ "minimizing" operand ]
//! ```
//!
//! The operators of a chain have no precedence, and apply from left to right.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use rhomb_schedule::ScheduleError;
use rhomb_sets::{Budget, Error, MAX_NESTING, Object};

use super::Source;
use super::operations::{self, COMPARISONS, FUNCTIONS, OPERATORS};
use super::value::{Failure, Value};

pub struct Calculator {
    variables: BTreeMap<String, Value>,
    /// For each statement.
    steps: u64,
}

impl Calculator {
    pub fn new(steps: u64) -> Self {
        Self { variables: BTreeMap::new(), steps }
    }

    /// Runs the statements up to the first that is at fault.
    pub fn run(&mut self, source: &Source, out: &mut impl Write) -> Result<()> {
        let mut rest = source.text.as_str();
        loop {
            let budget = Budget::new(self.steps);
            let mut reader = Reader {
                text: &source.text,
                rest,
                variables: &mut self.variables,
                budget: &budget,
                depth: 0,
            };
            reader.advance(0);
            if reader.rest.is_empty() {
                return Ok(());
            }
            if let Some(result) = reader.statement().map_err(|error| source.explain(error))? {
                writeln!(out, "{result}")?;
            }
            rest = reader.rest;
        }
    }
}

/// Evaluates while it reads.
struct Reader<'a, 'b> {
    text: &'a str,
    rest: &'a str,
    variables: &'b mut BTreeMap<String, Value>,
    budget: &'b Budget,
    depth: usize,
}

impl<'a> Reader<'a, '_> {
    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn error<T>(&self, message: impl Into<String>) -> Result<T, Error> {
        Err(Error::syntax(self.text, self.offset(), message))
    }

    fn advance(&mut self, len: usize) {
        self.rest = self.rest[len..].trim_start_matches('\u{feff}').trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n').trim_start();
        }
    }

    /// The name or number that comes next; empty if there is none.
    fn word(&self) -> &'a str {
        self.rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '\'').next().unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = if token.starts_with(char::is_alphabetic) {
            self.word() == token
        } else {
            self.rest.starts_with(token)
        };
        self.advance(if found { token.len() } else { 0 });
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { self.error(format!("expected `{token}`")) }
    }

    fn number<T: std::str::FromStr>(&mut self) -> Result<T, Error> {
        let len = usize::from(self.rest.starts_with('-'));
        let len = len + self.rest[len..].bytes().take_while(u8::is_ascii_digit).count();
        let Ok(number) = self.rest[..len].parse() else {
            return self.error("expected an integer that is not too large");
        };
        self.advance(len);
        Ok(number)
    }

    /// Applies an operation that stands at `offset`. No result from an operand means none from the operation.
    fn apply(
        &self,
        offset: usize,
        operands: &[&Value],
        work: impl FnOnce(&Budget) -> Result<Value, Failure>,
    ) -> Result<Value, Error> {
        if let Some(&missing) = operands.iter().find(|operand| matches!(operand, Value::Missing(_))) {
            return Ok(missing.clone());
        }
        match work(self.budget) {
            Ok(value) => Ok(value),
            Err(Failure::Library(ScheduleError::Sets(Error::OverBudget(_)))) => {
                Ok(Value::Missing("over budget".to_owned()))
            }
            Err(Failure::Library(ScheduleError::Sets(Error::Unbounded))) => {
                Ok(Value::Missing("unbounded".to_owned()))
            }
            Err(Failure::Library(ScheduleError::Sets(error @ Error::Syntax(_)))) => {
                Err(error.within(self.text, offset))
            }
            Err(Failure::Library(error)) => Err(Error::syntax(self.text, offset, error.to_string())),
            Err(Failure::Operands) => {
                let kinds: Vec<_> = operands.iter().map(|operand| operand.describe()).collect();
                Err(Error::syntax(
                    self.text,
                    offset,
                    format!("this does not apply to {}", kinds.join(" and ")),
                ))
            }
        }
    }

    /// The value to print, if there is one.
    fn statement(&mut self) -> Result<Option<Value>, Error> {
        if self.eat(";") {
            return Ok(None);
        }
        let (start, name) = (self.offset(), self.word());
        let is_assignment = !name.is_empty() && self.rest[name.len()..].trim_start().starts_with(":=");
        if is_assignment {
            self.advance(name.len());
            self.expect(":=")?;
        }
        let is_assertion = !is_assignment && !self.eat("print") && self.eat("assert");
        let value = self.expression()?;
        if !self.rest.is_empty() {
            self.expect(";")?;
        }
        if is_assignment {
            self.variables.insert(name.to_owned(), value);
        } else if !is_assertion {
            return self.apply(start, &[&value], |budget| value.tidied(budget)).map(Some);
        } else if !matches!(value, Value::Truth(true)) {
            return Err(Error::syntax(self.text, start, "this assertion does not hold"));
        }
        Ok(None)
    }

    /// Applies the next of `operators`, for as long as one follows.
    fn chain(
        &mut self,
        operators: &[&'static str],
        operand: fn(&mut Self) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        let mut left = operand(self)?;
        loop {
            let offset = self.offset();
            let Some(operator) = operators.iter().find(|operator| self.eat(operator)) else {
                return Ok(left);
            };
            let right = operand(self)?;
            left = self.apply(offset, &[&left, &right], |budget| {
                operations::binary(operator, &left, &right, budget)
            })?;
        }
    }

    fn expression(&mut self) -> Result<Value, Error> {
        self.chain(&COMPARISONS, |this| this.chain(&OPERATORS, Self::operand))
    }

    fn operand(&mut self) -> Result<Value, Error> {
        if self.depth == MAX_NESTING {
            return self.error(format!("this nests more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let value = self.prefixed();
        self.depth -= 1;
        value
    }

    /// The operand after `keyword`, or an empty one if the keyword is left out.
    fn clause(&mut self, keyword: &str) -> Result<Value, Error> {
        if self.eat(keyword) { self.operand() } else { Ok(Value::Map(Default::default())) }
    }

    fn prefixed(&mut self) -> Result<Value, Error> {
        let (offset, word) = (self.offset(), self.word());
        match word {
            _ if self.variables.contains_key(word) => self.postfixed(),
            "last" | "any" => {
                let (early, must, late) = (self.clause("any")?, self.clause("last")?, self.clause("any")?);
                let may = self.apply(offset, &[&early, &late], |budget| {
                    operations::binary("+", &early, &late, budget)
                })?;
                let (sink, order) = (
                    self.expect("before").and_then(|()| self.operand())?,
                    self.expect("under").and_then(|()| self.operand())?,
                );
                self.apply(offset, &[&must, &may, &sink, &order], |budget| {
                    operations::dataflow(&must, &may, &sink, &order, budget)
                })
            }
            "schedule" => {
                let (domain, validity, proximity) =
                    (self.clause(word)?, self.clause("respecting")?, self.clause("minimizing")?);
                self.apply(offset, &[&domain, &validity, &proximity], |budget| {
                    operations::schedule(&domain, &validity, &proximity, budget)
                })
            }
            _ if FUNCTIONS.contains(&word) => {
                self.advance(word.len());
                let operand = self.operand()?;
                self.apply(offset, &[&operand], |budget| operations::unary(word, &operand, budget))
            }
            _ => self.postfixed(),
        }
    }

    fn postfixed(&mut self) -> Result<Value, Error> {
        let mut value = self.primary()?;
        loop {
            let offset = self.offset();
            value = if self.rest.starts_with('(') {
                let argument = self.primary()?;
                self.apply(offset, &[&value, &argument], |budget| {
                    operations::binary("()", &value, &argument, budget)
                })?
            } else if self.eat("[") {
                let index: usize = self.number()?;
                self.expect("]")?;
                self.apply(offset, &[&value], |_| value.item(index))?
            } else if !self.eat("^") {
                return Ok(value);
            } else if self.eat("+") {
                self.apply(offset, &[&value], |budget| operations::unary("^+", &value, budget))?
            } else {
                let is_parenthesised = self.eat("(");
                let exponent = self.number()?;
                if is_parenthesised {
                    self.expect(")")?;
                }
                self.apply(offset, &[&value], |budget| operations::power(&value, exponent, budget))?
            };
        }
    }

    fn primary(&mut self) -> Result<Value, Error> {
        let (offset, word) = (self.offset(), self.word());
        if self.eat("(") {
            let value = self.expression()?;
            self.expect(")")?;
            Ok(value)
        } else if self.rest.starts_with(['[', '{']) {
            let literal = &self.rest[..rhomb_sets::notation_len(self.rest)];
            self.advance(literal.len());
            self.apply(offset, &[], |budget| Ok(Object::read(literal, budget)?.into()))
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            self.number().map(Value::Integer)
        } else if let Some(value) = self.variables.get(word).cloned().or_else(|| Value::constant(word)) {
            self.advance(word.len());
            Ok(value)
        } else if word.is_empty() {
            self.error("expected a value")
        } else {
            self.error(format!("`{word}` is not defined"))
        }
    }
}
