//! The values of the calculator.

use std::fmt;

use itertools::Itertools;
use rhomb_schedule::{Code, Schedule, ScheduleError};
use rhomb_sets::{Budget, Int, Object, Relation, UnionMap, UnionPwFold, UnionPwPolynomial, UnionSet};

#[derive(Clone)]
pub enum Value {
    Set(UnionSet),
    Map(UnionMap),
    Polynomial(UnionPwPolynomial),
    Fold(UnionPwFold),
    Schedule(Schedule),
    Code(Code),
    Truth(bool),
    Integer(Int),
    List(Vec<Value>),
    /// Why there is no result.
    Missing(String),
}

pub enum Failure {
    /// The operation does not apply to values of these kinds.
    Operands,
    Library(ScheduleError),
}

impl<E: Into<ScheduleError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Library(error.into())
    }
}

pub type Result<T = Value> = std::result::Result<T, Failure>;

macro_rules! conversions {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}
conversions!(Set(UnionSet), Map(UnionMap), Polynomial(UnionPwPolynomial), Fold(UnionPwFold), Truth(bool));

impl<T: Into<Value>> From<(T, bool)> for Value {
    fn from((value, is_exact): (T, bool)) -> Self {
        Self::List(vec![value.into(), is_exact.into()])
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        match object {
            Object::Set(set) => set.into(),
            Object::Map(map) => map.into(),
            Object::Polynomial(polynomial) => polynomial.into(),
            Object::Fold(fold) => fold.into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(set) => set.fmt(f),
            Self::Map(map) => map.fmt(f),
            Self::Polynomial(polynomial) => Object::Polynomial(polynomial.clone()).fmt(f),
            Self::Fold(fold) => fold.fmt(f),
            Self::Schedule(schedule) => f.write_str(schedule.to_string().trim_end()),
            Self::Code(code) => f.write_str(code.to_string().trim_end()),
            Self::Truth(holds) => f.write_str(if *holds { "True" } else { "False" }),
            Self::Integer(integer) => integer.fmt(f),
            Self::List(items) => write!(f, "({})", items.iter().format(", ")),
            Self::Missing(reason) => f.write_str(reason),
        }
    }
}

impl Value {
    pub fn constant(name: &str) -> Option<Self> {
        ["false", "true"]
            .iter()
            .position(|truth| truth.eq_ignore_ascii_case(name))
            .map(|index| Self::Truth(index == 1))
    }

    /// The kind of the value, and for a relation its spaces.
    pub fn describe(&self) -> String {
        match self {
            Self::Set(set) => {
                format!("a set in {{ {} }}", set.members().iter().map(Relation::space).format("; "))
            }
            Self::Map(map) => {
                format!("a map in {{ {} }}", map.members().iter().map(Relation::space).format("; "))
            }
            Self::Polynomial(_) => "a polynomial".to_owned(),
            Self::Fold(_) => "a fold".to_owned(),
            Self::Schedule(_) => "a schedule".to_owned(),
            Self::Code(_) => "code".to_owned(),
            Self::List(_) => "a list".to_owned(),
            other => format!("`{other}`"),
        }
    }

    pub fn item(&self, index: usize) -> Result {
        if let Self::List(items) = self {
            items.get(index).cloned().ok_or(Failure::Operands)
        } else {
            Err(Failure::Operands)
        }
    }

    /// The value as it is printed, without empty parts and redundant constraints.
    pub fn tidied(&self, budget: &Budget) -> Result {
        Ok(match self {
            Self::Set(set) => set.simplify(budget)?.into(),
            Self::Map(map) => map.simplify(budget)?.into(),
            Self::List(items) => Self::List(items.iter().map(|item| item.tidied(budget)).try_collect()?),
            other => other.clone(),
        })
    }

    /// A pair of a result and its exactness stands for the result.
    pub fn plain(&self) -> &Self {
        if let Self::List(items) = self
            && let [result, Self::Truth(_)] = &items[..]
        {
            result
        } else {
            self
        }
    }

    /// `{ }` is an empty map too.
    pub fn to_map(&self) -> Result<UnionMap> {
        match self.plain() {
            Self::Map(map) => Ok(map.clone()),
            Self::Set(set) if set.members().is_empty() => Ok(set.identity()),
            _ => Err(Failure::Operands),
        }
    }
}
