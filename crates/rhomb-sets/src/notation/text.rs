//! `FromStr` and serde for all named types.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::expression::Expr;
use super::lex::{Kind, Parser, Result};
use super::parse::{Body, Expect, Header, Piece};
use crate::*;

/// A member of a union that can be made of one piece of text.
trait Readable: Member {
    const EXPECT: Expect;

    fn read(piece: Piece, budget: &Budget) -> Result<Self>;
}

impl<const M: bool> Readable for Relation<M> {
    const EXPECT: Expect = if M { Expect::Map } else { Expect::Set };

    fn read(piece: Piece, _: &Budget) -> Result<Self> {
        Ok(Self { space: piece.space, region: piece.region })
    }
}

/// The function that an expression is on a piece.
fn function(space: &Space, region: &Region, value: Expr) -> PwAff {
    let cases = value.into_cases().into_iter().map(|(part, value)| (region.restrict(&part), value));
    PwAff::from_pieces(space.clone(), None, cases.collect())
}

impl Readable for PwAff {
    const EXPECT: Expect = Expect::Values;

    fn read(piece: Piece, _: &Budget) -> Result<Self> {
        let Body::Values(tuple, mut values) = piece.body else {
            unreachable!("the parser was told to expect values")
        };
        match values.pop() {
            Some(value) if values.is_empty() => Ok(function(&piece.space, &piece.region, value)),
            _ => Err(Error::WrongShape(piece.space.with_tuples([tuple]), "that of a single value")),
        }
    }
}

impl Readable for PwMultiAff {
    const EXPECT: Expect = Expect::Values;

    fn read(piece: Piece, budget: &Budget) -> Result<Self> {
        let Body::Values(tuple, values) = piece.body else {
            unreachable!("the parser was told to expect values")
        };
        let mut all = Self::from_pieces(piece.space.clone(), None, vec![(piece.region, Vec::new())]);
        for value in values {
            all = all
                .flat_range_product(&function(&piece.space, &Region::universe(), value).to_multi(), budget)?;
        }
        Ok(all.with_range(tuple))
    }
}

impl Readable for PwPolynomial {
    const EXPECT: Expect = Expect::Polynomial;

    fn read(piece: Piece, _: &Budget) -> Result<Self> {
        let Body::Polynomial(value) = piece.body else {
            unreachable!("the parser was told to expect a polynomial")
        };
        Ok(Self::from_pieces(piece.space, None, vec![(piece.region, value)]))
    }
}

impl Readable for PwFold {
    const EXPECT: Expect = Expect::Fold;

    fn read(piece: Piece, _: &Budget) -> Result<Self> {
        let Body::Fold(value) = piece.body else { unreachable!("the parser was told to expect a fold") };
        Ok(Self::from_pieces(piece.space, None, vec![(piece.region, value)]))
    }
}

/// Runs `read` on all of `text`.
fn whole<T>(text: &str, budget: &Budget, read: impl FnOnce(&mut Parser, Header) -> Result<T>) -> Result<T> {
    let mut parser = Parser::new(text, budget)?;
    let header = parser.header(&Header::default())?;
    let value = read(&mut parser, header)?;
    if parser.peek(0) == Kind::End { Ok(value) } else { parser.error("expected the end of the text") }
}

fn union_of<T: Readable>(params: &Params, pieces: Vec<Piece>, budget: &Budget) -> Result<Union<T>> {
    Union::new(
        params,
        pieces.into_iter().map(|piece| T::read(piece, budget)).collect::<Result<Vec<T>>>()?,
        budget,
    )
}

fn union<T: Readable>(parser: &mut Parser, header: Header) -> Result<Union<T>> {
    union_of(&header.params, parser.pieces(&header, &mut { T::EXPECT })?, parser.budget)
}

fn single<T: Readable>(parser: &mut Parser, header: Header) -> Result<T> {
    let mut pieces = parser.pieces(&header, &mut { T::EXPECT })?;
    if pieces.is_empty() && T::EXPECT == Expect::Set {
        pieces.push(Piece {
            space: Space::new(header.params, []),
            region: Region::empty(),
            body: Body::None,
        });
    }
    let whole_space = |piece: &Piece| match &piece.body {
        Body::Values(tuple, _) => {
            piece.space.with_tuples(piece.space.tuples().iter().chain([tuple]).cloned())
        }
        _ => piece.space.clone(),
    };
    pieces.iter().skip(1).try_for_each(|piece| whole_space(&pieces[0]).check_tuples(&whole_space(piece)))?;
    let mut all: Vec<T> = pieces.into_iter().map(|piece| T::read(piece, parser.budget)).try_collect()?;
    match all.len() {
        0 => parser.error("without a piece the space is unknown; read this as a union"),
        1 => Ok(all.remove(0)),
        _ => T::merge(all, parser.budget),
    }
}

fn multi(parser: &mut Parser, header: Header) -> Result<MultiPwAff> {
    let Ok([piece]) = <[Piece; 1]>::try_from(parser.pieces(&header, &mut { Expect::Values })?) else {
        return parser.error("expected one piece, with the cases inside its entries");
    };
    let Body::Values(tuple, values) = piece.body else {
        unreachable!("the parser was told to expect values")
    };
    let entries = values.into_iter().map(|value| function(&piece.space, &piece.region, value)).collect();
    Ok(Multi::with_tuple(&header.params, tuple, entries))
}

/// `[{ ... }, { ... }]`, or `([...] : { domain })`.
fn multi_union(parser: &mut Parser, header: Header) -> Result<MultiUnionPwAff> {
    let (has_domain, mut entries) = (parser.eat(b'('), Vec::new());
    let tuple = parser.tuple(&mut |parser| {
        let header = parser.header(&header)?;
        union::<PwAff>(parser, header).map(|entry| entries.push(entry))
    })?;
    let all = Multi::with_tuple(&header.params, tuple, entries);
    if !has_domain {
        return Ok(all);
    }
    parser.expect(b':')?;
    let inner = parser.header(&header)?;
    let domain = union::<Set>(parser, inner)?;
    parser.expect(b')')?;
    all.map(|entry| entry.intersect_domain(&domain, parser.budget))
}

/// Any value that stands between braces.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Object {
    Set(UnionSet),
    Map(UnionMap),
    Polynomial(UnionPwPolynomial),
    Fold(UnionPwFold),
}

fn object(parser: &mut Parser, header: Header) -> Result<Object> {
    let mut kind = Expect::Any;
    let (pieces, params, budget) = (parser.pieces(&header, &mut kind)?, &header.params, parser.budget);
    Ok(match kind {
        Expect::Map => Object::Map(union_of(params, pieces, budget)?),
        Expect::Polynomial => Object::Polynomial(union_of(params, pieces, budget)?),
        Expect::Fold => Object::Fold(union_of(params, pieces, budget)?),
        _ => Object::Set(union_of(params, pieces, budget)?),
    })
}

macro_rules! text {
    ($($type:ty = $read:expr),*) => {$(
        impl $type {
            /// Reads isl's notation. `FromStr` does the same within the default budget.
            pub fn read(text: &str, budget: &Budget) -> Result<Self> {
                whole(text, budget, $read)
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Self::read(text, &Budget::default())
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        #[cfg(feature = "serde")]
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
text!(
    Set = single,
    Map = single,
    PwAff = single,
    PwMultiAff = single,
    PwPolynomial = single,
    PwFold = single,
    UnionSet = union,
    UnionMap = union,
    UnionPwAff = union,
    UnionPwMultiAff = union,
    UnionPwPolynomial = union,
    UnionPwFold = union,
    MultiPwAff = multi,
    MultiUnionPwAff = multi_union,
    Object = object
);
