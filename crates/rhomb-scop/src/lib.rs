//! Polyhedral models of loop nests.
//!
//! [`detect`] finds the nests of a canonical function and models each as a [`Scop`]: statements over
//! integer domains, each a short list of operations on array elements. The model is complete. New code is
//! made from it alone, and the IR is only asked for the values that flow in and out.
//!
//! A model may assume what ordinary code does anyway: no overlap, no wrapping, subscripts within their
//! rows. Each assumption is recorded in [`Assumptions`], to be checked at run time.

mod assumptions;
mod body;
mod build;
mod declined;
mod detect;
mod lanes;
mod loop_free;
mod model;
mod polynomial;
mod print;
mod sequence;
mod strides;

pub use assumptions::{Assumptions, Extent, Footprint, Inspection, PARAM_LIMIT, RangeCheck};
pub use body::{Body, Node, NodeId, NodeKind, Operation};
pub use declined::Declined;
pub use detect::{Detected, Granularity, Nest, Options, detect};
pub use lanes::Lanes;
pub use loop_free::detect_loop_free;
pub use model::{Access, Array, ArrayId, Invariant, InvariantId, Param, Scop, Statement, Storage, Stride};
pub use polynomial::Polynomial;
pub use sequence::{follows, sequence};
