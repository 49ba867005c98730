//! Loops and conditions.
//!
//! The innermost loop with lanes gets two bodies. The *full* one runs while every lane is active and has no
//! masks. The *edge* one runs the blocks that cross a boundary. Unless it needs all its lanes to hide the
//! latency of a recurrence, it takes them a few at a time, which makes it small and skips the empty ones.

use itertools::Itertools;
use rhomb_ir::{Attachment, BinaryOp, BlockId, Flags, Inst, IntPredicate, Op, Type, Value};
use rhomb_optimize::Layout;
use rhomb_schedule::{Ast, For, Lanes, vars};
use rhomb_scop::{Access, NodeKind};
use rhomb_sets::{Constraint, Polyhedron};

use crate::kernel::Kernel;
use crate::threads::{is_threaded, pipelined};

/// LLVM may unroll a loop with a constant number of iterations up to this.
const MAX_UNROLLED: i64 = 9;

fn has_lanes(ast: &Ast) -> bool {
    let mut found = false;
    ast.visit(&mut |node| found |= matches!(node, Ast::For(lp) if lp.lanes().is_some()));
    found
}

impl Kernel<'_> {
    pub fn node(&mut self, ast: &Ast) {
        match ast {
            _ if let Some(team) = self.team.filter(|_| !is_threaded(ast)) => {
                self.on_first_thread(team, |this| this.node(ast))
            }
            Ast::Block(items) => items.iter().for_each(|item| self.node(item)),
            Ast::Call(call) => self.statement(call),
            Ast::If(condition, body) => {
                let holds = self.a.condition(condition);
                self.only_if(holds, |this| this.node(body));
            }
            Ast::For(lp) => {
                self.lanes.extend(lp.lanes());
                let [first, last] = self.ends(lp);
                let runs = self.a.icmp(IntPredicate::Sle, first, last);
                self.only_if(runs, |this| match this.team.filter(|_| lp.threaded) {
                    Some(team) if let Some(inner) = pipelined(&lp.body) => {
                        this.pipeline(team, lp, inner, [first, last])
                    }
                    Some(team) => this.share_loop(team, lp, first, last),
                    None => this.iterate(lp, first, last),
                });
                self.lanes.truncate(self.lanes.len() - usize::from(lp.lanes().is_some()));
            }
        }
    }

    pub fn ends(&mut self, lp: &For) -> [Value; 2] {
        if lp.lower.iter().flatten().any(|bound| bound.uses(vars::ALIGNMENT)) {
            let zero = self.a.i64(0);
            self.a.bind(lp.counter(), zero);
            let aligned = lp.body.calls().into_iter().find_map(|call| self.aligned_lane(call));
            self.a.bind(vars::ALIGNMENT, aligned.unwrap_or(zero));
        }
        [self.a.bound(&lp.lower, false), self.a.bound(&lp.upper, true)]
    }

    pub fn only_if(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let after = self.a.func.add_block();
        self.continue_if(condition, after);
        then(self);
        self.a.jump(after);
        self.a.enter(after);
    }

    fn continue_if(&mut self, condition: Value, otherwise: BlockId) {
        self.a.demand(condition);
        self.a.require(otherwise);
    }

    fn continue_if_le(&mut self, a: Value, b: Value, otherwise: BlockId) {
        self.a.demand_le(a, b);
        self.a.require(otherwise);
    }

    /// The iterations from `first` to `last`, of which there is at least one.
    pub fn iterate(&mut self, lp: &For, first: Value, last: Value) {
        let (full, after) = (self.steady_constraints(lp), self.a.func.add_block());
        if full.is_empty() {
            self.step_through(lp, first, last, |this, counter| this.body(lp, counter));
        } else {
            self.step_through(lp, first, last, |this, counter| {
                this.full_blocks_then_edge(lp, counter, last, full, after)
            });
        }
        self.a.jump(after);
        self.a.enter(after);
    }

    fn step_through(
        &mut self,
        lp: &For,
        first: Value,
        last: Value,
        body: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let is_short = match (&lp.lower.concat()[..], &lp.upper.concat()[..]) {
            ([lower], [upper]) => {
                lp.lanes().is_none() && (upper - lower).as_constant().is_some_and(|gap| *gap < MAX_UNROLLED)
            }
            _ => false,
        };
        // Plain scalar loops are left to LLVM, which may still vectorise a reduction in them.
        let (step, is_final) =
            (self.a.i64(lp.step.size()), !is_short && (!self.lanes.is_empty() || has_lanes(&lp.body)));
        self.repeat(first, last, step, is_final, body)
    }

    fn body(&mut self, lp: &For, counter: Value) -> Value {
        self.a.bind(lp.counter(), counter);
        self.node(&lp.body);
        counter
    }

    /// Runs `body` at least once, from `first` for as long as the counter is at most `last`. The body returns
    /// the last value that it has handled. Returns the first value that is not handled.
    pub fn repeat(
        &mut self,
        first: Value,
        last: Value,
        step: Value,
        is_final: bool,
        body: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let (before, [head, after]) = (self.a.block, [(); 2].map(|()| self.a.func.add_block()));
        self.a.jump(head);
        self.a.enter(head);
        let counter = self.a.phi(&[(first, before)]);
        let handled = body(self, counter);
        let next = self.a.push(Inst {
            flags: Flags::NSW,
            ..Inst::new(Op::Binary(BinaryOp::Add), Type::I64, [handled, step])
        });
        let (again, latch) = (self.a.icmp(IntPredicate::Sle, next, last), self.a.block);
        self.a.branch(again, head, after);
        self.a.func.edit_phis(head, |phi| {
            phi.args.push(next);
            phi.labels.push(latch);
        });
        if is_final {
            let branch = self.a.func.terminator(latch);
            self.a.func[branch].attachments.push(Attachment::FinishedLoop);
        }
        self.a.enter(after);
        next
    }

    /// The mask constraints below an innermost loop with lanes that do not change inside its body.
    fn steady_constraints(&self, lp: &For) -> Vec<Constraint> {
        let Some(lanes) = lp.lanes().filter(|_| !has_lanes(&lp.body)) else { return Vec::new() };
        let is_steady = |constraint: &&Constraint| {
            !constraint.is_equality()
                && !constraint.aff().mentions(|var| var > lanes.value)
                && !constraint.aff().divides(|var| !vars::is_param(var))
        };
        // A constraint of only a few statements marks a boundary case, which few blocks would meet in full.
        let calls = lp.body.calls();
        let uses = calls
            .iter()
            .flat_map(|call| call.mask.constraints())
            .filter(is_steady)
            .sorted()
            .dedup_with_count()
            .collect_vec();
        let most = uses.iter().map(|&(count, _)| count).max().unwrap_or(0);
        uses.into_iter()
            .filter(|&(count, _)| 2 * count > most)
            .map(|(_, constraint)| constraint.clone())
            .collect()
    }

    /// From `counter` on, runs all full blocks that follow each other, and then one edge block.
    fn full_blocks_then_edge(
        &mut self,
        lp: &For,
        counter: Value,
        last: Value,
        full: Vec<Constraint>,
        after: BlockId,
    ) -> Value {
        let in_all_lanes: Polyhedron = full
            .iter()
            .map(|constraint| self.lanes.iter().fold(constraint.clone(), |c, lanes| lanes.for_all(&c)))
            .collect();
        self.a.bind(lp.counter(), counter);
        let (is_full, tested, edge) =
            (self.a.condition(&in_all_lanes), self.a.block, self.a.func.add_block());
        self.continue_if(is_full, edge);
        let mut last_full = last;
        for limit in in_all_lanes.stated_bounds(lp.counter()).upper {
            let limit = self.a.aff(&limit);
            last_full = self.a.extremum(false, last_full, limit);
        }
        self.full = full;
        let next = self.step_through(lp, counter, last_full, |this, counter| this.body(lp, counter));
        self.full.clear();
        self.continue_if_le(next, last, after);
        let finished = self.a.block;
        self.a.jump(edge);
        self.a.enter(edge);
        let counter = self.a.phi(&[(counter, tested), (next, finished)]);
        self.a.bind(lp.counter(), counter);
        let (whole, narrow) = (self.lanes.clone(), self.edge_sizes(lp));
        self.in_parts(lp, &narrow, last);
        self.lanes = whole;
        counter
    }

    /// How many lanes of each loop the edge body runs at once.
    fn edge_sizes(&self, lp: &For) -> Vec<i64> {
        let mut sizes = self.lanes.iter().map(|lanes| lanes.size).collect_vec();
        let mut has_loop = false;
        lp.body.visit(&mut |node| has_loop |= matches!(node, Ast::For(_)));
        let nodes =
            lp.body.calls().into_iter().flat_map(|call| &self.plan.statements[call.stmt.0].body.nodes);
        let nodes = nodes.collect_vec();
        has_loop |= nodes.iter().any(|node| node.kind == NodeKind::Begin);
        let is_held = |access: &Access| matches!(self.plan.layouts[access.array], Layout::Registers { .. });
        match self.lanes[..] {
            [only] if !has_loop && only.width > 1 => sizes[0] = only.width,
            [_, columns] if has_loop => sizes[1] = columns.width,
            // A square with masks cannot be transposed.
            [_, _] if !nodes.iter().filter_map(|node| node.place()).any(is_held) => sizes.fill(1),
            _ => {}
        }
        sizes
    }

    /// Runs the current block of `lp` with loops over parts of the given sizes. No dependence runs from a lane
    /// to an earlier one, so any such division is legal.
    fn in_parts(&mut self, lp: &For, sizes: &[i64], last: Value) {
        let Some(index) = (0..sizes.len()).find(|&index| self.lanes[index].size > sizes[index]) else {
            return self.node(&lp.body);
        };
        let whole = self.lanes[index];
        let (first, size) = (self.a.vars[&whole.origin], sizes[index]);
        let mut end = self.a.add_constant(first, whole.size - 1);
        if index + 1 == sizes.len() {
            end = self.a.extremum(false, end, last);
        }
        self.lanes[index] = Lanes { origin: whole.value, size, width: whole.width.min(size), ..whole };
        let step = self.a.i64(size);
        self.repeat(first, end, step, true, |this, part| {
            this.a.bind(whole.value, part);
            this.in_parts(lp, sizes, last);
            part
        });
    }
}
