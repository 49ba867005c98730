//! A quick look at raw functions, which spares most of a program the cost of canonical form.

use rhomb_ir::{BlockId, Function, FunctionId, Map, Module, Op};

use crate::{CallKind, Loops, classify_call};

/// A function with more bytes of text than this is never a helper.
const MAX_TEXT: usize = 40_000;
/// Calls are followed this deep.
const MAX_CALL_DEPTH: usize = 100;

/// For each function seen so far that could become part of a nest, how deep its loops go. Such a function is
/// small and not recursive, and calls only known functions and others like it, except on paths that abort.
#[derive(Default)]
pub(crate) struct Summaries {
    depths: Map<FunctionId, Option<usize>>,
    call_depth: usize,
}

impl Summaries {
    pub fn depth(&mut self, module: &Module, id: FunctionId) -> Option<usize> {
        if let Some(&known) = self.depths.get(&id) {
            return known;
        }
        // A recursive call finds this entry.
        self.depths.insert(id, None);
        (module.entry(id).is_defined()
            && module.entry(id).text_len() <= MAX_TEXT
            && self.call_depth < MAX_CALL_DEPTH)
            .then_some(())?;
        let func = module.function(id).ok()?;
        let loops = Loops::of(&func);
        self.call_depth += 1;
        let mut returning = func.layout.iter().filter(|&&block| !crate::is_dead_end(&func, block));
        let depth = returning
            .try_fold(0, |deepest, &block| Some(deepest.max(self.depth_at(module, &func, &loops, block)?)));
        self.call_depth -= 1;
        self.depths.insert(id, depth);
        depth
    }

    /// How many loops are around the deepest code that a block runs; `None` if it makes an unknown call.
    fn depth_at(&mut self, module: &Module, func: &Function, loops: &Loops, block: BlockId) -> Option<usize> {
        let mut calls = func.blocks[block]
            .insts
            .iter()
            .map(|&id| &func[id])
            .filter(|inst| matches!(inst.op, Op::Call(_)));
        let inner = calls.try_fold(0, |deepest, call| {
            Some(deepest.max(match (classify_call(module, func, call), func.callee(call)?) {
                // Some other intrinsics fold away.
                (CallKind::Unknown, name) if !name.starts_with("llvm.") => {
                    self.depth(module, module.find_function(name)?)?
                }
                _ => 0,
            }))
        })?;
        Some(loops.around(block).count() + inner)
    }

    /// Whether a loop of `func` makes no unknown call, and is `min_depth` deep once helpers are inlined.
    pub fn may_hold_nest(&mut self, module: &Module, func: &Function, min_depth: usize) -> bool {
        let loops = Loops::of(func);
        loops.ids().any(|id| {
            let deepest = loops[id].blocks.iter().try_fold(0, |deepest, &block| {
                Some(deepest.max(self.depth_at(module, func, &loops, block)?))
            });
            deepest.is_some_and(|deepest| deepest + 1 >= loops[id].depth + min_depth)
        })
    }
}
