//! Exact integer sets and relations.
//!
//! The library has two layers.
//!
//! * [`Set`], [`Map`], the [`Piecewise`] functions and the [`Union`]s of all these have named parameters and
//!   tuples, and read and print isl's notation.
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
//! let budget = Budget::default();
//! let rows: Set = "[n] -> { S[i] : 0 <= i < n }".parse()?;
//! let double: Map = "{ S[i] -> A[2i] }".parse()?;
//! let touched = rows.apply(&double, &budget)?;
//! assert!(touched.is_equal(&"[n] -> { A[x] : x mod 2 = 0 and 0 <= x < 2n }".parse()?, &budget)?);
//! assert_eq!(touched.count(&budget)?.to_string(), "[n] -> { n : n >= 1 }");
//! # Ok::<(), rhomb_sets::Error>(())
//! ```
//!
//! With the feature `serde`, the named types serialise as their notation.

mod aff;
mod budget;
mod closure;
mod coalesce;
mod constraint;
mod count;
mod error;
mod gist;
mod hull;
mod int;
mod named;
mod notation;
mod pip;
mod points;
mod polyhedron;
mod project;
mod ratio;
mod rational;
mod region;
mod solve;

pub use aff::{Aff, Floor, Term, Var};
pub use budget::{Budget, OverBudget};
pub use constraint::Constraint;
pub use count::{Extremum, Fold, Polynomial};
pub use error::{Error, SyntaxError};
pub use int::Int;
pub use named::*;
pub use notation::{MAX_DIMENSIONS, MAX_NESTING, MatrixReader, Object, notation_len};
pub use pip::Solution;
pub use polyhedron::Polyhedron;
pub use project::Bounds;
pub use ratio::Ratio;
pub use rational::Rational;
pub use region::Region;
pub use solve::cone::Generator;
pub use solve::lexicographic::NaturalProgram;
pub use solve::{Optimum, Solver};
