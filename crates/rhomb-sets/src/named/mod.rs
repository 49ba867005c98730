//! Sets, maps and functions whose variables have names.

mod affine;
mod map;
mod multi;
mod operators;
mod piecewise;
mod polynomial;
mod relation;
mod set;
mod space;
mod union;
mod union_relation;

pub use affine::{PwAff, PwMultiAff, UnionPwAff, UnionPwMultiAff};
pub use map::Map;
pub use multi::{Multi, MultiPwAff, MultiUnionPwAff};
pub use piecewise::{Piecewise, Value};
pub use polynomial::{PwFold, PwPolynomial, UnionPwFold, UnionPwPolynomial};
pub use relation::Relation;
pub use set::Set;
pub use space::{Params, Space, Spaced, Tuple};
pub use union::{Member, Union};
pub use union_relation::{UnionMap, UnionSet};
