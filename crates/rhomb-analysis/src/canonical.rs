//! The pipeline that turns a function, raw from a front end or already optimised, into canonical form.
//!
//! A canonical function has its helpers inlined, its local variables in registers and its small
//! conditionals as selects. Each loop has an empty preheader, one latch, and exit blocks of its own.

use std::rc::Rc;

use rhomb_ir::{Function, FunctionId, Map, Module};

use crate::passes::{self, Callees};
use crate::summary::Summaries;

/// Helpers are followed this many calls deep.
const MAX_INLINE_DEPTH: u32 = 8;
/// The passes repeat until none changes anything, or this often.
const MAX_ROUNDS: usize = 12;

type Pass = fn(&Module, &mut Function) -> bool;

/// Splitting precedes promotion, which it feeds. Dead code goes before control flow, which looks for
/// blocks that hold nothing.
const CLEANUP: &[(&str, Pass)] = &[
    ("split-allocas", passes::split_allocas),
    ("promote", passes::promote),
    ("fold", passes::fold),
    ("fold-tables", passes::fold_tables),
    ("remove-dead-code", passes::remove_dead_code),
    ("thread-jumps", passes::thread_jumps),
    ("simplify-branches", passes::simplify_branches),
];

fn clean_up(module: &Module, func: &mut Function) {
    passes::remove_unreachable_blocks(func);
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for (name, pass) in CLEANUP {
            changed |= pass(module, func);
            debug_assert_eq!(rhomb_ir::verify(func), Ok(()), "after {name}:\n{}", module.show_function(func));
        }
        if !changed {
            break;
        }
    }
}

/// Canonicalises the functions of one module, and remembers the helpers that it has prepared.
pub struct Canonicalizer<'a> {
    module: &'a Module,
    summaries: Summaries,
    /// The depth is part of the key, so that a helper's form does not depend on who asked first.
    helpers: Map<(FunctionId, u32), Option<Rc<Function>>>,
}

impl<'a> Canonicalizer<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, summaries: Summaries::default(), helpers: Map::default() }
    }

    /// Whether the canonical form of the raw function `func` could have a nest this deep that can be modelled.
    pub fn may_hold_nest(&mut self, func: &Function, min_depth: usize) -> bool {
        self.summaries.may_hold_nest(self.module, func, min_depth)
    }

    /// Brings `func` into canonical form. It must not take the address of a block.
    pub fn run(&mut self, func: &mut Function) {
        self.simplify(func, MAX_INLINE_DEPTH);
        if passes::unroll_over_tables(self.module, func) {
            clean_up(self.module, func);
        }
        passes::shape_loops(self.module, func);
        debug_assert_eq!(
            rhomb_ir::verify(func),
            Ok(()),
            "after shaping loops:\n{}",
            self.module.show_function(func)
        );
    }

    fn simplify(&mut self, func: &mut Function, depth: u32) {
        let module = self.module;
        clean_up(module, func);
        let callees: Callees = &mut |id| self.helper(id, depth.checked_sub(1)?);
        if passes::inline(module, func, callees) {
            clean_up(module, func);
        }
    }

    fn helper(&mut self, id: FunctionId, depth: u32) -> Option<Rc<Function>> {
        if let Some(known) = self.helpers.get(&(id, depth)) {
            return known.clone();
        }
        self.summaries.depth(self.module, id)?;
        let body = self.module.function(id).ok().filter(|body| passes::can_inline_body(self.module, body));
        let helper = body.map(|mut body| {
            self.simplify(&mut body, depth);
            Rc::new(body)
        });
        self.helpers.insert((id, depth), helper.clone());
        helper
    }
}
