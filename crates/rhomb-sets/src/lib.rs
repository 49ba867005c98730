//! Exact integer sets and relations.
//!
//! The library has two layers.
//!
//! * [`Set`] and [`Map`] have named parameters and tuples, and read and print isl's notation.
//! * [`Polyhedron`] and [`Region`] hold the constraints underneath. Their variables are plain numbers
//!   ([`Var`]), and a variable that no constraint mentions is free. Algorithms that add and remove
//!   variables all the time work here, with no spaces to keep in step.
//!
//! Integer divisions are terms of an [`Aff`], and existential variables are eliminated as soon as they
//! arise, so every value is a quantifier-free formula. Values are immutable, `Send + Sync`, and kept in a
//! normal form that does not depend on the order in which constraints arrived. `==` compares that form;
//! `is_equal` compares meaning. Whatever can blow up takes a [`Budget`].
//!
//! ```
//! use rhomb_sets::{Budget, Map, Set};
//!
//! let budget = Budget::unlimited();
//! let rows: Set = "[n] -> { S[i] : 0 <= i < n }".parse()?;
//! let double: Map = "{ S[i] -> A[2i] }".parse()?;
//! let touched = rows.apply(&double, &budget)?;
//! assert!(touched.is_equal(&"[n] -> { A[x] : x mod 2 = 0 and 0 <= x < 2n }".parse()?, &budget)?);
//! # Ok::<(), rhomb_sets::Error>(())
//! ```

mod aff;
mod budget;
mod coalesce;
mod constraint;
mod gist;
mod int;
mod map;
mod notation;
mod polyhedron;
mod project;
mod region;
mod set;
mod solve;
mod space;

pub use aff::{Aff, Floor, Term, Var};
pub use budget::{Budget, OverBudget};
pub use constraint::Constraint;
pub use int::Int;
pub use map::Map;
pub use polyhedron::Polyhedron;
pub use project::Bounds;
pub use region::Region;
pub use set::Set;
pub use space::Tuple;

/// Why an operation on named sets gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("the spaces {0} and {1} do not match")]
    SpaceMismatch(String, String),
    #[error("at byte {offset}: {message}")]
    Syntax { offset: usize, message: String },
}
