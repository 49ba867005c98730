//! Reading tuples, and the pieces between braces.

use itertools::Itertools;

use super::expression::Expr;
use super::formula::Conjunction;
use super::lex::{Kind, Parser, Relation, Result};
use crate::{Aff, Fold, Params, Polynomial, Region, Space, Tuple};

/// What the pieces are expected to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    Set,
    Map,
    /// The last tuple holds expressions.
    Values,
    Polynomial,
    Fold,
    /// A set, a map, a polynomial or a fold, as the first piece shows.
    Any,
}

pub(super) enum Body {
    None,
    Values(Tuple, Vec<Expr>),
    Polynomial(Polynomial),
    Fold(Fold),
}

pub(super) struct Piece {
    pub space: Space,
    pub region: Region,
    pub body: Body,
}

/// The parameters that an object declares, and the constraints that their declarations hold.
#[derive(Clone, Default)]
pub(super) struct Header {
    pub params: Params,
    constraints: Conjunction,
}

impl Parser<'_> {
    /// `[n, m] ->`, if that comes next. Its parameters follow those of `outer`.
    pub fn header(&mut self, outer: &Header) -> Result<Header> {
        self.scope.truncate(outer.params.len());
        let mut constraints = outer.constraints.clone();
        if !self.at(b'[') || self.token(self.token(self.next).partner + 1).kind != Kind::Arrow {
            return Ok(outer.clone());
        }
        self.next += 1;
        if !self.at(b']') {
            self.separated(|this| match this.scope.iter().position(|&known| known == this.spelling()) {
                _ if this.peek(0) != Kind::Name => this.error("expected the name of a parameter"),
                Some(index) if index < outer.params.len() => this.variable().map(drop),
                Some(_) => this.error(format!("`{}` is declared twice", this.spelling())),
                None => this.entry(&mut constraints),
            })?;
        }
        self.expect(b']')?;
        self.expect_arrow()?;
        if self.scope.contains(&"") {
            return self.error("each parameter needs a name");
        }
        Ok(Header {
            params: self.scope.iter().map(|&name| name.to_owned()).collect_vec().into(),
            constraints,
        })
    }

    /// `{ piece; piece }`.
    pub fn pieces(&mut self, header: &Header, expect: &mut Expect) -> Result<Vec<Piece>> {
        self.expect(b'{')?;
        let mut pieces = Vec::new();
        while !self.at(b'}') {
            self.scope.truncate(header.params.len());
            pieces.push(self.piece(header, expect)?);
            if !self.eat(b';') {
                break;
            }
        }
        self.expect(b'}')?;
        Ok(pieces)
    }

    /// The index of the opening bracket, if a tuple comes next.
    fn tuple_start(&self) -> Option<usize> {
        let is_word = self.spelling().starts_with(|c: char| c.is_alphabetic() || c == '_');
        Some(self.next + usize::from(is_word)).filter(|&index| self.token(index).kind == Kind::Mark(b'['))
    }

    /// Whether a tuple comes next, and an arrow after it.
    fn at_tuple_and_arrow(&self) -> bool {
        let after = |start: usize, ahead: usize| self.token(self.token(start).partner + ahead).kind;
        self.tuple_start()
            .is_some_and(|start| after(start, 1) == Kind::Arrow && after(start, 2) != Kind::Mark(b'{'))
    }

    fn piece(&mut self, header: &Header, expect: &mut Expect) -> Result<Piece> {
        if self.spelling() == "rat" && self.peek(1) == Kind::Mark(b':') {
            return self.error("only sets of integers are supported, and `rat` marks one of rationals");
        }
        let (mut tuples, mut all) = (Vec::new(), header.constraints.clone());
        if *expect == Expect::Map || (*expect != Expect::Set && self.at_tuple_and_arrow()) {
            tuples.push(self.tuple(&mut |this| this.entry(&mut all))?);
            self.expect_arrow()?;
        }
        if *expect == Expect::Any {
            let after = self.tuple_start().map(|start| self.token(self.token(start).partner + 1).kind);
            *expect = match after.unwrap_or(self.peek(0)) {
                Kind::Mark(b':' | b';' | b'}') if tuples.is_empty() => Expect::Set,
                Kind::Mark(b':' | b';' | b'}') => Expect::Map,
                Kind::Max | Kind::Min => Expect::Fold,
                _ => Expect::Polynomial,
            };
        }
        let body = match *expect {
            Expect::Polynomial => Body::Polynomial(self.polynomial()?),
            Expect::Fold => Body::Fold(self.fold()?),
            Expect::Values => {
                let mut values = Vec::new();
                Body::Values(
                    self.tuple(&mut |this| this.expression().map(|value| values.push(value)))?,
                    values,
                )
            }
            Expect::Set if self.at(b':') => Body::None,
            _ => {
                tuples.push(self.tuple(&mut |this| this.entry(&mut all))?);
                Body::None
            }
        };
        if self.peek(0) == Kind::Arrow && *expect == Expect::Set {
            return self.error("expected a set, and this is a map");
        }
        if self.eat(b':') && !self.at(b'}') && !self.at(b';') {
            self.formula_into(&mut all)?;
        }
        Ok(Piece { space: Space::new(header.params.clone(), tuples), region: self.finish(all)?, body })
    }

    /// A tuple whose entries `entry` reads.
    pub fn tuple(&mut self, entry: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<Tuple> {
        let name = if self.tuple_start() > Some(self.next) { self.take() } else { "" };
        self.expect(b'[')?;
        let tuple = if self.at_tuple_and_arrow() {
            let from = self.tuple(entry)?;
            self.expect_arrow()?;
            Tuple::pair(&from, &self.tuple(entry)?)
        } else {
            Tuple::unnamed(if self.at(b']') { 0 } else { self.separated(entry)?.len() })
        };
        self.expect(b']')?;
        Ok(if name.is_empty() { tuple } else { tuple.named(name) })
    }

    /// Declares the next variable, and adds what its entry says about it to `all`.
    fn entry(&mut self, all: &mut Conjunction) -> Result<()> {
        let is_new = self.peek(0) == Kind::Name && !self.scope.contains(&self.spelling());
        let name = if is_new { self.take() } else { "" };
        let var = self.declare(name)?;
        if (is_new && !self.eat_kind(Kind::Relation(Relation::Equal))) || self.eat(b'*') {
            return Ok(());
        }
        let bound = |greater| Relation::Order { greater, or_equal: true, lexicographic: false };
        let first = if self.at(b':') { Expr::Plain(Aff::from(var).into()) } else { self.expression()? };
        if !self.eat(b':') {
            return self.relate_var(var, Relation::Equal, first, all);
        }
        self.relate_var(var, bound(true), first, all)?;
        if self.at(b',') || self.at(b']') {
            return Ok(());
        }
        let last = self.expression()?;
        self.relate_var(var, bound(false), last, all)
    }
}
