//! The model builder: a series of stages, each of which returns finished parts.

mod affine;
mod checks;
mod domains;
mod invariants;
mod lower;
mod scalars;
mod shapes;
mod statements;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_analysis::{CallKind, LoopId, Loops, classify_call};
use rhomb_ir::{BlockId, Cfg, Function, InstId, Module, Op, Value};
use rhomb_sets::Budget;

use crate::{Declined, Nest, Scop};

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
    pub loops: &'a Loops,
    pub homes: &'a SecondaryMap<InstId, Option<BlockId>>,
}

/// One nest of a [`Source`].
#[derive(Clone, Copy)]
struct Scope<'a> {
    source: Source<'a>,
    nest: &'a Nest,
    root: LoopId,
}

impl<'a> Scope<'a> {
    fn contains(&self, block: BlockId) -> bool {
        block == self.nest.exit || block == self.nest.entry || self.source.loops.contains(self.root, block)
    }

    /// The instruction and its block, if `value` is computed inside the nest.
    fn inner(&self, value: Value) -> Option<(InstId, BlockId)> {
        let id = value.inst()?;
        self.source.homes[id]
            .filter(|&block| block != self.nest.entry && self.contains(block))
            .map(|block| (id, block))
    }

    /// The nest's loops around `block`, outermost first.
    fn loops_around(&self, block: BlockId) -> Vec<LoopId> {
        let loops = self.source.loops;
        let mut around = loops
            .around(block)
            .take_while(|&id| loops[id].depth >= loops[self.root].depth && loops.contains(self.root, block))
            .collect_vec();
        around.reverse();
        around
    }

    /// The index of the iterator of one of the nest's loops.
    fn depth(&self, id: LoopId) -> usize {
        self.source.loops[id].depth - self.source.loops[self.root].depth
    }
}

pub(crate) fn build(source: &Source, nest: &Nest, budget: &Budget) -> Result<Scop, Declined> {
    let root = source.loops.headed_by(nest.blocks[1]).expect("a nest's entry leads to its header");
    let scope = Scope { source: *source, nest, root };
    screen(scope)?;
    let mut evaluator = affine::Evaluator::new(scope);
    let flow = domains::build(scope, &mut evaluator, budget)?;
    let mut program = lower::lower(scope, &flow, &mut evaluator)?;
    let scalars = scalars::assign(&mut program);
    let drafts = statements::split(&program, budget)?;
    if drafts.len() > MAX_STATEMENTS {
        return Err(Declined::TooMany("statements"));
    }
    let (arrays, statements, results) =
        shapes::recover(scope, &drafts, &scalars, &mut evaluator.table, budget)?;
    let assumptions = checks::gather(scope, &flow, &mut evaluator, &arrays, &statements, budget)?;
    let param_names = evaluator.table.param_names(source.func);
    let (invariants, params) = evaluator.table.finish();
    if params.len() > MAX_PARAMS {
        return Err(Declined::TooMany("sizes and offsets"));
    }
    Ok(Scop { invariants, params, param_names, arrays, statements, assumptions, results })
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
