//! The canonicalising passes. Each returns whether it changed the function.

mod branches;
mod dead_code;
mod fold;
mod inline;
mod promote;
mod shape_loops;
mod split_allocas;
mod tables;
mod thread_jumps;

pub(crate) use branches::{remove_unreachable_blocks, simplify_branches};
pub use dead_code::remove_dead_code;
pub(crate) use fold::fold;
pub(crate) use inline::{Callees, can_inline_body, inline};
pub use promote::promote;
pub(crate) use shape_loops::shape_loops;
pub(crate) use split_allocas::split_allocas;
pub(crate) use tables::{fold_tables, unroll_over_tables};
pub(crate) use thread_jumps::thread_jumps;
