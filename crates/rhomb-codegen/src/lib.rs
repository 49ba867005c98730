//! From a plan to LLVM IR.
//!
//! The new loops become a function of their own, the *kernel*, whose pointers are `noalias`. The nest's
//! function gets the run-time checks and a call to the kernel. The original nest stays as the other branch.
//! This crate does not know how a plan was chosen.

mod arithmetic;
mod checks;
mod kernel;
mod loops;
mod mask;
mod memory;
mod operation;
mod statement;

use itertools::Itertools;
use rhomb_analysis::{CallKind, classify_call, demote, promote, remove_dead_code, split_block};
use rhomb_ir::{Attachment, Builder, Function, Module, Value};
use rhomb_optimize::Plan;
use rhomb_scop::{Nest, Scop};

/// Why a plan cannot be turned into code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("its bounds or subscripts have coefficients too large for 64-bit arithmetic")]
    TooLarge,
    #[error("it needs scratch memory, and the C library's allocator may not be used here")]
    NoAllocator,
}

/// Makes `func` run `plan` in place of `nest` whenever the model's assumptions hold, and returns the kernel,
/// which gets the given name. On an error `func` is unchanged.
///
/// The nests of one function must be replaced from last to first, and then [`finish`] must run.
pub fn replace_nest(
    module: &Module,
    func: &mut Function,
    nest: &Nest,
    scop: &Scop,
    plan: &Plan,
    name: &str,
) -> Result<Function, Unsupported> {
    let (mut kernel, inputs) = kernel::build(module, func, scop, plan, name)?;
    finish(module, &mut kernel);

    let mut edited = func.clone();
    let (header, jump_out) = (nest.blocks[1], edited.blocks[nest.exit].insts.len() - 1);
    let location = edited[edited.terminator(header)].attachment("dbg");
    let after = split_block(&mut edited, nest.exit, jump_out);
    let slots = scop
        .results
        .iter()
        .map(|&(id, _)| demote(&mut edited, id, |block| !nest.blocks.contains(&block)))
        .collect_vec();
    let jump_in = edited.blocks[nest.entry].insts.len() - 1;
    let original = split_block(&mut edited, nest.entry, jump_in);
    edited.blocks[nest.entry].insts.pop();

    let b = Builder { func: &mut edited, types: module.types(), block: nest.entry };
    let (mut b, known) = checks::emit(b, scop, plan, original)?;
    let results =
        scop.results.iter().map(|&(id, _)| (b.func[id].ty, b.alloca(b.func[id].ty, 8))).collect_vec();
    let args = known
        .params
        .into_iter()
        .chain(inputs.iter().map(|&id| known.invariants[id]))
        .chain(results.iter().map(|result| result.1))
        .collect_vec();
    let done = b.call(rhomb_ir::Type::BOOL, name, &args);
    b.func[done.inst().expect("a call is an instruction")]
        .attachments
        .extend(location.map(|node| Attachment::Node("dbg".into(), node)));
    let succeeded = b.func.add_block();
    b.branch(done, succeeded, original);
    b.block = succeeded;
    for ((ty, result), slot) in results.into_iter().zip(slots) {
        let value = b.load(ty, result, 8);
        b.store(value, slot, 1);
    }
    b.jump(after);
    remove_inner_lifetimes(module, &mut edited, nest);
    *func = edited;
    Ok(kernel)
}

/// Restores SSA form after nests were replaced.
pub fn finish(module: &Module, func: &mut Function) {
    promote(module, func);
    remove_dead_code(module, func);
}

/// The kernel uses a local array of the nest's body without starting its lifetime, so that array must now
/// live for the whole function.
fn remove_inner_lifetimes(module: &Module, func: &mut Function, nest: &Nest) {
    let markers =
        func.all_insts().filter(|&(_, id)| classify_call(module, func, &func[id]) == CallKind::Lifetime);
    let markers = markers.map(|(block, id)| (block, id, func[id].call_args().last().copied())).collect_vec();
    let inner: Vec<Option<Value>> =
        markers.iter().filter(|marker| nest.blocks.contains(&marker.0)).map(|marker| marker.2).collect();
    func.retain_insts(|id| !markers.iter().any(|marker| marker.1 == id && inner.contains(&marker.2)));
}
