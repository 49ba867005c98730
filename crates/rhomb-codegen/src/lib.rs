//! From a plan to LLVM IR.
//!
//! The new loops become a function of their own, the *kernel*, whose pointers are `noalias`. The nest's
//! function gets the run-time checks and a call to the kernel. The original nest stays as the other branch.
//! This crate does not know how a plan was chosen.

mod arithmetic;
mod branches;
mod checks;
mod divergence;
mod kernel;
mod lines;
mod loops;
mod mask;
mod memory;
mod operation;
mod overlap;
mod scratch;
mod spread;
mod statement;
mod threads;
mod transpose;

use itertools::Itertools;
use rhomb_analysis::{CallKind, classify_call, demote, promote, remove_dead_code, split_block};
use rhomb_ir::{Attachment, BlockId, Builder, CastOp, Function, MetaId, Module, Patch, Scalar, Type, Value};
use rhomb_optimize::Plan;
use rhomb_scop::{ArrayId, Nest, Scop};

use crate::arithmetic::Arithmetic;
use crate::checks::Known;
use crate::kernel::Interface;

/// Why a plan cannot be turned into code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("its bounds or subscripts have coefficients too large for 64-bit arithmetic")]
    TooLarge,
    #[error("it needs `{0}` from the C library, which may not be used here")]
    NoLibrary(&'static str),
}

/// A nest, and what is to become of it.
#[derive(Clone, Copy)]
pub struct Replacement<'a> {
    pub nest: &'a Nest,
    pub scop: &'a Scop,
    pub plan: &'a Plan,
    /// The kernel's name. Other new functions have it as a prefix.
    pub name: &'a str,
    /// If present, the program says on standard error, under this title, which branch it takes.
    pub report: Option<&'a str>,
}

/// Makes `func` run the plan in place of the nest whenever the model's assumptions hold, and returns the
/// functions that it now calls and the nest that is left for the other case. On an error `func` is unchanged.
///
/// The nests of one function must be replaced from last to first, and then [`finish`] must run.
pub fn replace_nest(
    module: &Module,
    patch: &mut Patch,
    func: &mut Function,
    replacement: Replacement,
) -> Result<(Vec<Function>, Nest), Unsupported> {
    let Replacement { nest, scop, plan, name, report } = replacement;
    let mut edited = func.clone();
    let split_at_end =
        |func: &mut Function, block: BlockId| split_block(func, block, func.blocks[block].insts.len() - 1);
    let after = split_at_end(&mut edited, nest.exit);
    let slots = scop
        .results
        .iter()
        .map(|&(id, _)| demote(&mut edited, id, |block| !nest.blocks.contains(&block)))
        .collect_vec();
    let original = split_at_end(&mut edited, nest.entry);
    edited.blocks[nest.entry].insts.pop();
    let failed = edited.add_block();

    let (a, known) = checks::emit(
        Builder { func: &mut edited, types: module.types(), block: nest.entry },
        scop,
        plan,
        failed,
    );
    let mut site =
        CallSite { module, patch, caller: func, nest, scop, a, known, failed, functions: Vec::new() };
    site.check_overlap(&suffixed(name, ".check"))?;
    if scop.assumptions.has_row_pointers() {
        require_libc(module, func, &["malloc", "free", "qsort"])?;
        let runtime = Module::parse(include_str!("rows.ll").to_owned()).expect("the runtime is valid IR");
        let parsed = runtime.definitions().map(|id| runtime.function(id).expect("the runtime is valid IR"));
        site.functions.extend(parsed.filter(|function| !module.has_symbol(&function.signature.name)));
    }
    let mut inspected = Vec::new();
    for index in 0..plan.inspections.len() {
        inspected.push(site.inspect(&inspected, plan, &suffixed(name, &format!(".inspect{index}")))?);
    }
    let results = scop.results.iter().map(|&(id, array)| (array, func[id].ty)).collect_vec();
    for (value, slot) in site.call(plan, name, &results, &[])?.into_iter().zip(slots) {
        site.a.store(value, slot, 1);
    }
    site.leave(report.map(|title| format!("{title}: the checks passed\n")), after)?;
    site.a.enter(failed);
    site.leave(
        report.map(|title| format!("{title}: a check failed, so the original loops ran\n")),
        original,
    )?;
    let CallSite { a, functions, .. } = site;
    a.finish()?;
    remove_inner_lifetimes(module, &mut edited, nest);
    *func = edited;
    Ok((
        functions,
        Nest { entry: original, exit: nest.exit, blocks: [&[original], &nest.blocks[1..]].concat() },
    ))
}

/// The code before a nest, once its checks have passed.
struct CallSite<'a> {
    patch: &'a mut Patch,
    module: &'a Module,
    caller: &'a Function,
    nest: &'a Nest,
    scop: &'a Scop,
    a: Arithmetic<'a>,
    known: Known,
    failed: BlockId,
    functions: Vec<Function>,
}

impl CallSite<'_> {
    fn location(&self) -> Option<MetaId> {
        self.nest.blocks[1..]
            .iter()
            .find_map(|&block| self.caller[self.caller.terminator(block)].attachment("dbg"))
    }

    /// Calls a new function, and leaves for the original nest if it returns false.
    fn require_call(&mut self, name: &str, args: &[Value]) {
        let done = self.a.call(Type::BOOL, name, args);
        let location = self.location();
        self.a.func[done.inst().expect("a call is an instruction")]
            .attachments
            .extend(location.map(|node| Attachment::Node("dbg".into(), node)));
        self.a.demand(done);
        self.a.require(self.failed);
    }

    fn check_overlap(&mut self, name: &str) -> Result<(), Unsupported> {
        self.functions.push(overlap::function(self.module, self.caller, self.scop, name)?);
        let bases =
            self.scop.assumptions.footprints.iter().map(|footprint| self.known.invariants[footprint.base]);
        self.require_call(name, &self.known.params.iter().copied().chain(bases).collect_vec());
        Ok(())
    }

    /// Builds a kernel and calls it. Returns its results, which start from the given values, if any.
    fn call(
        &mut self,
        plan: &Plan,
        name: &str,
        results: &[(ArrayId, Type)],
        starts: &[Value],
    ) -> Result<Vec<Value>, Unsupported> {
        let interface = Interface::new(self.module, self.caller, self.scop, plan, results);
        let first_line = self.location().and_then(|node| self.module.location(node)).map(|place| place.line);
        for (mut function, lines) in interface.build(name)? {
            // A call to a function with a subprogram must have a place itself.
            if let Some(line) = first_line {
                lines::describe(self.module, self.patch, self.caller, &mut function, &lines, line);
            }
            self.functions.push(function);
        }
        let slots = results.iter().map(|&(_, ty)| self.a.alloca(ty, 8)).collect_vec();
        starts.iter().zip(&slots).for_each(|(&start, &slot)| self.a.store(start, slot, 8));
        let inputs = interface.inputs.iter().map(|&(id, _)| self.known.invariants[id]).collect_vec();
        self.require_call(name, &[&self.known.params[..], &inputs, &slots].concat());
        Ok(results.iter().zip(slots).map(|(&(_, ty), slot)| self.a.load(ty, slot, 8)).collect())
    }

    /// Finds the addresses of the indirect access that follows the `earlier` ones, and checks them for overlap.
    /// If the access never runs, its range is empty and inverted.
    fn inspect(
        &mut self,
        earlier: &[[Value; 2]],
        plan: &Plan,
        name: &str,
    ) -> Result<[Value; 2], Unsupported> {
        let index = earlier.len();
        let assumptions = &self.scop.assumptions;
        let (inspection, ends) = (
            &assumptions.inspections[index],
            assumptions.offset_range.expect("inspections have their temporaries"),
        );
        let starts = [1 << 61, -1 << 61].map(|far| self.a.i64(far));
        let offsets =
            self.call(&plan.inspections[index], name, &ends.map(|array| (array, Type::I64)), &starts)?;
        let base = self.a.cast(CastOp::PtrToInt, self.known.invariants[inspection.base], Type::I64);
        let end = self.a.add_constant(offsets[1], inspection.size);
        let span = [offsets[0], end].map(|offset| self.a.add(base, offset));
        for footprint in inspection.avoids.iter().map(|&other| &assumptions.footprints[other]) {
            let written = overlap::span(&mut self.a, footprint, self.known.invariants[footprint.base]);
            overlap::demand_apart(&mut self.a, span, written);
        }
        inspection
            .avoids_inspections
            .iter()
            .for_each(|&other| overlap::demand_apart(&mut self.a, span, earlier[other]));
        self.a.require(self.failed);
        Ok(span)
    }

    /// Writes `message` to standard error, and goes on to `next`.
    fn leave(&mut self, message: Option<String>, next: BlockId) -> Result<(), Unsupported> {
        if let Some(message) = message {
            require_libc(self.module, self.caller, &["write"])?;
            let bytes = self.a.int_vector(8, message.bytes().map(|byte| byte.cast_signed().into()));
            let buffer = self.a.alloca(Type::Vector(Scalar::Int(8), message.len() as u32), 1);
            self.a.store(bytes, buffer, 1);
            let args = [self.a.func.int(Type::I32, 2), buffer, self.a.i64(message.len() as i64)];
            self.a.call(Type::I64, "write", &args);
        }
        self.a.jump(next);
        Ok(())
    }
}

/// A symbol with more text at its end, inside any quotes.
fn suffixed(name: &str, suffix: &str) -> String {
    name.strip_suffix('"').map_or_else(|| format!("{name}{suffix}"), |open| format!("{open}{suffix}\""))
}

/// Checks that the C library's functions of these names can be called from `caller`.
fn require_libc(module: &Module, caller: &Function, names: &[&'static str]) -> Result<(), Unsupported> {
    let attributes = module.attributes(&caller.signature.suffix);
    let is_libc = |name: &str| {
        let is_own = module.find_global(name).is_some()
            || module.find_function(name).is_some_and(|id| module.entry(id).is_defined());
        !is_own && !attributes.has("\"no-builtins\"") && !attributes.has(&format!("\"no-builtin-{name}\""))
    };
    names.iter().find(|name| !is_libc(name)).map_or(Ok(()), |name| Err(Unsupported::NoLibrary(name)))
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
