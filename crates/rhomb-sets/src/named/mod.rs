//! Sets, maps and functions whose variables have names.

mod function;
mod map;
mod multi;
mod operators;
mod polynomial;
mod relation;
mod set;
mod space;
mod union;
mod union_relation;

pub use function::{Piecewise, PwAff, PwMultiAff, UnionPwAff, UnionPwMultiAff, Value};
pub use map::Map;
pub use multi::{Multi, MultiPwAff, MultiUnionPwAff};
pub use polynomial::{PwFold, PwPolynomial, UnionPwFold, UnionPwPolynomial};
pub use relation::Relation;
pub use set::Set;
pub use space::{Params, Space, Spaced, Tuple};
pub use union::{Member, Union};
pub use union_relation::{UnionMap, UnionSet};
