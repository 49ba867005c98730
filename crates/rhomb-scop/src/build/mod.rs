//! The model builder: a series of stages, each of which returns finished parts.

mod affine;
mod block_operations;
mod checks;
mod context;
mod domains;
mod footprints;
mod forwarded;
mod indirect;
mod invariants;
mod lower;
mod scalars;
mod shapes;
mod statements;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_analysis::{BlockOperation, CallKind, LoopId, Loops, classify_call};
use rhomb_ir::{BlockId, Cfg, Dominators, Function, Inst, InstId, Module, Op, Value};
use rhomb_sets::Budget;

use crate::{Declined, Nest, Options, Scop};

const MAX_DEPTH: usize = 10;
const MAX_INSTRUCTIONS: usize = 4000;
const MAX_STATEMENTS: usize = 64;
const MAX_PARAMS: usize = 48;

/// A function with its analyses.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub module: &'a Module,
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub loops: &'a Loops,
    pub homes: &'a SecondaryMap<InstId, Option<BlockId>>,
}

/// One nest of a [`Source`].
#[derive(Clone, Copy)]
struct Scope<'a> {
    source: Source<'a>,
    nest: &'a Nest,
    members: &'a SecondaryMap<BlockId, bool>,
    /// Loops that depend on data. They and the loops in them run inside one statement, and have no iterators.
    opaque: &'a [LoopId],
}

impl<'a> Scope<'a> {
    fn contains(&self, block: BlockId) -> bool {
        self.members[block]
    }

    /// The instruction and its block, if `value` is computed inside the nest.
    fn inner(&self, value: Value) -> Option<(InstId, BlockId)> {
        let id = value.inst()?;
        self.source.homes[id]
            .filter(|&block| block != self.nest.entry && self.contains(block))
            .map(|block| (id, block))
    }

    /// Whether an instruction of the nest has `value` as an operand.
    fn uses(&self, value: Value) -> bool {
        let func = self.source.func;
        func.insts_in(&self.nest.blocks).any(|(_, id)| func[id].args.contains(&value))
    }

    /// The instruction of a value from before the nest, if its operands may be used too. An earlier loop may
    /// itself be replaced, and then hands on only the values that were in use after it.
    fn settled(&self, value: Value) -> Option<&'a Inst> {
        let (id, loops) = (value.inst()?, self.source.loops);
        loops
            .innermost(self.source.homes[id]?)
            .is_none_or(|own| loops.contains(own, self.nest.entry))
            .then(|| &self.source.func[id])
    }

    /// All the nest's loops around `block`, outermost first.
    fn all_loops_around(&self, block: BlockId) -> Vec<LoopId> {
        let mut around = self
            .source
            .loops
            .around(block)
            .take_while(|&id| self.contains(self.source.loops[id].header))
            .collect_vec();
        around.reverse();
        around
    }

    /// The loops around `block` that have iterators, outermost first.
    fn loops_around(&self, block: BlockId) -> Vec<LoopId> {
        self.all_loops_around(block).into_iter().take_while(|id| !self.opaque.contains(id)).collect()
    }

    /// The index of the iterator of one of the nest's loops.
    fn depth(&self, id: LoopId) -> usize {
        self.all_loops_around(self.source.loops[id].header).len() - 1
    }

    /// The `memset`, `memcpy` or `memmove` that a block holds.
    fn block_operation(&self, block: BlockId) -> Option<(InstId, BlockOperation)> {
        let Source { module, func, .. } = self.source;
        func.blocks[block].insts.iter().find_map(|&id| match classify_call(module, func, &func[id]) {
            CallKind::Block(operation) => Some((id, operation)),
            _ => None,
        })
    }
}

pub(crate) fn build(
    source: &Source,
    nest: &Nest,
    options: &Options,
    assumed: &[(Value, i64)],
    budget: &Budget,
) -> Result<Scop, Declined> {
    let mut members = SecondaryMap::new();
    nest.blocks.iter().for_each(|&block| members[block] = true);
    screen(Scope { source: *source, nest, members: &members, opaque: &[] })?;
    let mut opaque = Vec::new();
    loop {
        let scope = Scope { source: *source, nest, members: &members, opaque: &opaque };
        let mut evaluator = affine::Evaluator::new(scope, assumed);
        match domains::build(scope, &mut evaluator, budget) {
            Ok(flow) => return model(scope, &flow, evaluator, options, budget),
            Err(domains::Obstacle::Declined(declined)) => return Err(declined),
            Err(domains::Obstacle::DataDependentLoop(id)) => opaque.push(id),
        }
    }
}

fn model<'a>(
    scope: Scope<'a>,
    flow: &domains::Flow,
    mut evaluator: affine::Evaluator<'a>,
    options: &Options,
    budget: &Budget,
) -> Result<Scop, Declined> {
    let mut program = lower::lower(scope, flow, &mut evaluator)?;
    let scalars = scalars::assign(&mut program);
    let context = context::gather(scope, &mut evaluator, options.context.as_ref(), budget)?;
    let (drafts, left_out) = statements::split(&program, &context, options.granularity, budget)?;
    let never = left_out.into_iter().map(|sizes| (scope.nest.entry, affine::Requirement::Never(sizes)));
    evaluator.requirements.extend(never);
    let (mut arrays, statements, results) =
        shapes::recover(scope, &drafts, &scalars, &mut evaluator.table, budget)?;
    let assumptions = checks::gather(scope, flow, &evaluator, &context, &mut arrays, &statements, budget)?;
    let param_names = evaluator.table.param_names(scope.source);
    let (invariants, params) = evaluator.table.finish();
    if params.len() > MAX_PARAMS {
        return Err(Declined::TooMany("sizes and offsets"));
    }
    Ok(Scop { invariants, params, param_names, context, arrays, statements, assumptions, results })
}

/// Declines what no later stage could model, before any work on sets.
fn screen(scope: Scope) -> Result<(), Declined> {
    let Source { module, func, cfg, loops, .. } = scope.source;
    if scope.nest.blocks.iter().map(|&block| func.blocks[block].insts.len()).sum::<usize>() > MAX_INSTRUCTIONS
    {
        return Err(Declined::TooMany("instructions"));
    }
    for &block in &scope.nest.blocks {
        if scope.loops_around(block).len() > MAX_DEPTH {
            return Err(Declined::TooMany("levels of loops"));
        }
        let is_back_edge = |to: BlockId| loops.headed_by(to).is_some_and(|id| loops[id].latches == [block]);
        let goes_back = |&to: &BlockId| {
            scope.contains(to) && cfg.position(to) <= cfg.position(block) && !is_back_edge(to)
        };
        if block != scope.nest.exit && func.successors(block).iter().any(goes_back) {
            return Err(Declined::IrregularControl);
        }
        for &id in &func.blocks[block].insts {
            let inst = &func[id];
            match &inst.op {
                Op::Call(_)
                    if classify_call(module, func, inst) == CallKind::Unknown || inst.is_terminator() =>
                {
                    return Err(Declined::Call(
                        id,
                        func.callee(inst).map_or("a function pointer", |name| name).to_owned(),
                    ));
                }
                Op::Load { .. } | Op::Store { .. } if !inst.is_plain_access() => {
                    return Err(Declined::OrderedAccess(id));
                }
                Op::Alloca { .. } | Op::Other { .. } => return Err(Declined::UnsupportedOperation(id)),
                Op::Br if module.loop_properties(inst).into_iter().any(forbids_changes) => {
                    return Err(Declined::Pragma);
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// `#pragma clang loop vectorize(disable)` and the like. `unroll.disable` is not among them, since
/// `-fno-unroll-loops` puts it on every loop.
fn forbids_changes((name, value): (&str, &str)) -> bool {
    matches!(
        (name.trim_start_matches("llvm.loop."), value),
        ("vectorize.width", "i32 1")
            | ("vectorize.enable" | "distribute.enable", "i1 false")
            | ("disable_nonforced", _)
    )
}
