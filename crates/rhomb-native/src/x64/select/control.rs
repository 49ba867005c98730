//! Blocks, branches, phis, computed jumps and landing pads.
//!
//! Each phi has an input variable, which every edge into its block sets and which the phi copies (Sreedhar and
//! others, "Translating Out of Static Single Assignment Form", 1999, method I). No input is live beside
//! another value of its phi, so the copies need no order. The allocator merges most of them away.

use cranelift_entity::EntityRef;
use rhomb_ir::{
    BlockId, Compound, ConstantKind, InstId, IntPredicate, Lean, Map, Op as Ir, Set, Text, Type, Value,
};

use super::Selector;
use super::compare::Test;
use super::intrinsic::is_without_code;
use super::survey::intrinsic_name;
use super::value::Val;
use crate::Fault;
use crate::code::Clause;
use crate::x64::inst::Inst;
use crate::x64::machine::{Block, Edge, Fixed, Label, Variable};
use crate::x64::op::Op;
use crate::x64::reg::{RAX, RDX, Reg};

/// The entries of phis with more than this many are looked up by hashing.
const SHORT_PHI: usize = 8;

#[derive(Default)]
pub(super) struct Control {
    /// The block that instructions go into.
    open: Option<Label>,
    inputs: Map<InstId, Val>,
    long_phis: Map<(InstId, BlockId), Value>,
    /// The blocks that edges from the current one need for their copies, which are still to be filled.
    edge_blocks: Map<BlockId, Label>,
    /// The block through which all computed jumps go, and the variable that holds their address.
    dispatch: Option<(Label, Reg)>,
    names: Set<Text>,
    /// The variables that carry an exception and its type's number into a landing pad.
    exception: Option<[Reg; 2]>,
    /// The position of each landing pad's clauses.
    pads: Set<BlockId>,
}

impl Selector<'_> {
    pub(super) fn new_label(&mut self) -> Label {
        self.machine.blocks.push(Block::default())
    }

    pub(super) fn label_of(&mut self, block: BlockId) -> Label {
        *self.labels[block].get_or_insert_with(|| self.machine.blocks.push(Block::default()))
    }

    pub(super) fn is_open(&self) -> bool {
        self.control.open.is_some()
    }

    pub(super) fn begin(&mut self, label: Label) {
        self.machine.blocks[label].insts.start = self.machine.insts.len();
        self.control.open = Some(label);
    }

    /// Ends the open block. Each successor has a weight.
    pub(super) fn end(&mut self, terminator: Inst, successors: &[(Label, f32)]) {
        self.emit(terminator);
        let (machine, label) = (&mut self.machine, self.control.open.take().expect("a block is open"));
        machine.blocks[label].insts.end = machine.insts.len();
        machine.blocks[label].edges = machine.edges.len()..machine.edges.len() + successors.len();
        machine.edges.extend(successors.iter().map(|&(to, weight)| Edge { to, weight }));
    }

    pub(super) fn jump(&mut self, to: Label) {
        self.end(Inst::of(Op::Jump), &[(to, 1.0)]);
    }

    /// Ends the open block by an `i1`, which is true with the given chance.
    pub(super) fn branch(&mut self, condition: Val, yes: Label, no: Label, chance: f32) {
        match condition {
            Val::Test(index)
                if let Test::Both(first, second) | Test::Either(first, second) =
                    self.tests[index as usize] =>
            {
                let middle = self.new_label();
                // Each half gets an equal share in leaving early.
                let (targets, first_chance, second_chance) = match self.tests[index as usize] {
                    Test::Both(..) => ([middle, no], chance.sqrt(), chance.sqrt()),
                    _ => ([yes, middle], 1.0 - (1.0 - chance).sqrt(), 1.0 - (1.0 - chance).sqrt()),
                };
                self.branch(first, targets[0], targets[1], first_chance);
                self.begin(middle);
                self.branch(second, yes, no, second_chance);
            }
            _ => {
                let cond = self.flags(condition);
                self.end(Inst::of(Op::Branch).when(cond), &[(yes, chance), (no, 1.0 - chance)]);
            }
        }
    }

    /// Whether `block` only returns. Each way into it then returns by itself, perhaps with a tail call.
    pub(super) fn is_copied_into_predecessors(&self, block: BlockId) -> bool {
        let insts = &self.func.blocks[block].insts;
        let is_idle = |&id: &InstId| {
            self.func[id].op == Ir::Phi
                || intrinsic_name(self.func, &self.func[id]).is_some_and(is_without_code)
        };
        self.input.optimize
            && insts.len() <= 8
            && self.func[insts[insts.len() - 1]].op == Ir::Ret
            && insts[..insts.len() - 1].iter().all(is_idle)
            && !self.input.body.block_names.contains_key(&block)
    }

    /// The label to branch to for the IR's edge from the current block to `to`.
    pub(super) fn edge(&mut self, to: BlockId) -> Label {
        if self.func.phis(to).next().is_none() && !self.is_copied_into_predecessors(to) {
            return self.label_of(to);
        }
        *self.control.edge_blocks.entry(to).or_insert_with(|| self.machine.blocks.push(Block::default()))
    }

    /// Fills the blocks that [`Self::edge`] has promised.
    pub(super) fn fill_edges(&mut self) {
        for (to, label) in std::mem::take(&mut self.control.edge_blocks) {
            self.begin(label);
            self.enter(to);
        }
    }

    /// Ends the open block with the IR's edge from the current block to `to`.
    pub(super) fn enter(&mut self, to: BlockId) {
        if self.is_copied_into_predecessors(to) {
            for phi in self.func.phis(to) {
                self.values[phi.index()] = self.incoming(phi);
            }
            let (last, location) = (self.func.terminator(to), self.location);
            self.locate(last);
            self.return_instruction(&self.func[last]);
            self.location = location;
        } else {
            self.set_phi_inputs(to);
            let label = self.label_of(to);
            self.jump(label);
        }
    }

    /// What `phi` takes when control comes from the current block.
    pub(super) fn entry_of(&mut self, phi: InstId) -> Option<Value> {
        let (inst, known) = (&self.func[phi], &mut self.control.long_phis);
        if inst.args.len() <= SHORT_PHI {
            return inst.incoming(self.block);
        }
        if !known.contains_key(&(phi, inst.labels[0])) {
            known.extend(inst.labels.iter().zip(&inst.args).map(|(&from, &value)| ((phi, from), value)));
        }
        known.get(&(phi, self.block)).copied()
    }

    fn incoming(&mut self, phi: InstId) -> Val {
        let Some(value) = self.entry_of(phi) else {
            self.fault.get_or_insert(Fault::invalid(
                &self.func[phi],
                "a phi needs one entry for each edge into its block",
            ));
            return Val::Undefined;
        };
        self.value(value)
    }

    fn set_phi_inputs(&mut self, to: BlockId) {
        for phi in self.func.phis(to).filter(|&phi| self.survey.of(phi).n_uses > 0) {
            let (ty, value) = (self.func[phi].ty, self.incoming(phi));
            let input = self.control.inputs.get(&phi).copied().unwrap_or_else(|| self.fresh(ty, value));
            self.control.inputs.insert(phi, input);
            self.assign(ty, input, value);
        }
    }

    pub(super) fn phi(&mut self, id: InstId) -> Val {
        let Some(&input) = self.control.inputs.get(&id) else { return Val::Undefined };
        let value = self.fresh(self.func[id].ty, input);
        self.assign(self.func[id].ty, value, input);
        value
    }

    pub(super) fn branch_instruction(&mut self, id: InstId) {
        let inst = &self.func[id];
        let &[yes, no] = &inst.labels[..] else { return self.enter(inst.labels[0]) };
        let (condition, chance) =
            (self.value(inst.args[0]), if self.input.optimize { self.chance(id) } else { 0.5 });
        let (yes, no) = (self.edge(yes), self.edge(no));
        self.branch(condition, yes, no, chance);
        self.fill_edges();
    }

    /// The numbers of a terminator's `branch_weights`, one for each label.
    pub(super) fn stated_weights(&self, id: InstId) -> Option<Vec<f32>> {
        let items = self.module.node_items(*self.input.body.profiles.get(&id)?);
        let weights: Vec<f32> = items
            .filter_map(|item| Some(item.strip_prefix("i32 ")?.parse::<i64>().ok()? as u32 as f32 + 0.01))
            .collect();
        (weights.len() == self.func[id].labels.len()).then_some(weights)
    }

    /// How likely the condition of a branch is. After Ball and Larus, "Branch Prediction for Free" (1993).
    fn chance(&self, id: InstId) -> f32 {
        let (inst, survey) = (&self.func[id], self.survey);
        if let Some(weights) = self.stated_weights(id) {
            return (weights[0] / (weights[0] + weights[1])).clamp(1e-4, 1.0 - 1e-4);
        }
        let avoid =
            |is_bad: &dyn Fn(BlockId) -> bool, chance: f32| match [0, 1].map(|k| is_bad(inst.labels[k])) {
                [true, false] => Some(chance),
                [false, true] => Some(1.0 - chance),
                _ => None,
            };
        let by_operands = || {
            let compare = self.func.def(inst.args[0])?;
            let (Ir::ICmp(predicate), ty) = (&compare.op, self.func.type_of(compare.args[0])) else {
                return None;
            };
            match (predicate, ty.is_ptr(), self.func.as_int(compare.args[1])) {
                (IntPredicate::Eq, true, _)
                | (IntPredicate::Eq, _, Some(0 | -1))
                | (IntPredicate::Slt, _, Some(0 | 1)) => Some(0.375),
                (IntPredicate::Ne, true, _) | (IntPredicate::Ne | IntPredicate::Sgt, _, Some(0 | -1)) => {
                    Some(0.625)
                }
                _ => None,
            }
        };
        let tests_bits = || {
            let operand = self.func.def(*self.func.def(inst.args[0])?.args.first()?)?;
            (operand.op == Ir::Binary(rhomb_ir::BinaryOp::And)).then_some(0.5)
        };
        avoid(&|to| survey.is_doomed[to], 1e-3)
            .or_else(|| avoid(&|to| survey.flow.is_exit(self.block, to), 0.06))
            .or_else(tests_bits)
            .or_else(|| {
                self.func.def(inst.args[0]).filter(|def| def.args.len() == 2).and_then(|_| by_operands())
            })
            .unwrap_or(0.5)
    }

    /// The position of a block's name among those that a `blockaddress` may have.
    pub(super) fn named_edge(&mut self, name: &Text) -> usize {
        let (position, is_new) = self.control.names.insert_full(name.clone());
        if is_new {
            self.machine.named_edges.push((name.clone(), None));
        }
        position
    }

    pub(super) fn computed_jump(&mut self, inst: &rhomb_ir::Inst) {
        let address = self.value(inst.args[0]);
        for to in inst.labels.iter().collect::<Set<_>>() {
            self.set_phi_inputs(*to);
        }
        let (dispatch, target) =
            self.control.dispatch.unwrap_or_else(|| (self.new_label(), self.variable(Variable::GENERAL)));
        self.control.dispatch = Some((dispatch, target));
        self.assign(Type::PTR, target.into(), address);
        self.jump(dispatch);
    }

    /// Emits the one block through which computed jumps go. Each block that it may reach can then be given a
    /// way in of its own.
    pub(super) fn finish_control(&mut self) {
        let Some((dispatch, target)) = self.control.dispatch else { return };
        let mut successors = Vec::new();
        for (&block, name) in
            self.input.body.block_names.iter().filter(|(block, _)| self.survey.flow.is_reachable(**block))
        {
            let position = self.named_edge(name);
            self.machine.named_edges[position].1 = Some((self.machine.edges.len() + successors.len()) as u32);
            successors.push((self.label_of(block), 1.0));
        }
        self.begin(dispatch);
        self.end(Inst::of(Op::JmpIndirect).b(target), &successors);
    }

    /// The number that a landing pad gets for an exception of the type that `value` describes.
    pub(super) fn type_number(&mut self, value: Value) -> u32 {
        let symbol = match self.func.as_constant(value).map(|constant| &constant.kind) {
            Some(ConstantKind::Global(name)) => self.module.find_symbol(name),
            Some(ConstantKind::Zero) => None,
            _ => {
                self.unsupported("an exception's type that is no global");
                None
            }
        };
        self.machine.caught_types.insert_full(symbol).0 as u32 + 1
    }

    fn clause(&mut self, value: Value) -> Clause {
        let ty = self.func.type_of(value);
        if !matches!(self.module.types().compound(ty).as_deref(), Some(Compound::Array(..))) {
            return Clause::Catch(self.type_number(value));
        }
        let links = match self.func.as_constant(value).map(|constant| &constant.kind) {
            Some(ConstantKind::Text(text)) => self.evaluate(ty, text).links,
            _ => Vec::new(),
        };
        Clause::Filter(
            links
                .iter()
                .map(|link| self.machine.caught_types.insert_full(Some(link.plus.symbol)).0 as u32 + 1)
                .collect(),
        )
    }

    /// The position of the clauses of the landing pad `pad`.
    pub(super) fn invoke_number(&mut self, pad: BlockId) -> u32 {
        let (position, is_new) = self.control.pads.insert_full(pad);
        if is_new {
            let first =
                self.func.blocks[pad].insts.iter().map(|&id| &self.func[id]).find(|inst| inst.op != Ir::Phi);
            let mut clauses = Vec::new();
            match first.map(|inst| (&inst.op, &inst.args)) {
                Some((Ir::Lean(Lean::LandingPad { cleanup }), args)) => {
                    clauses.extend(
                        args.iter().map(|&arg| self.clause(arg)).chain(cleanup.then_some(Clause::Cleanup)),
                    );
                }
                _ => _ = self.unsupported("an `invoke` that unwinds to no `landingpad`"),
            }
            self.machine.clauses.push(clauses);
        }
        position as u32
    }

    fn exception(&mut self) -> [Reg; 2] {
        let variables =
            self.control.exception.unwrap_or_else(|| [(); 2].map(|()| self.variable(Variable::GENERAL)));
        *self.control.exception.insert(variables)
    }

    /// Fills the block at which the unwinder resumes.
    pub(super) fn land(&mut self, pad: BlockId) {
        let [exception, number] = self.exception();
        self.emit_pinned(Inst::of(Op::Receive), &[Fixed::output(exception, RAX), Fixed::output(number, RDX)]);
        self.enter(pad);
    }

    pub(super) fn landing_pad(&mut self) -> Val {
        let pair = self
            .exception()
            .map(|carried| self.define(Variable::GENERAL, Inst::of(Op::Copy).tied(carried)).into());
        self.group(&pair)
    }

    pub(super) fn resume(&mut self, inst: &rhomb_ir::Inst) {
        let [pair] = self.operands(inst);
        self.call_runtime("_Unwind_Resume", Type::Void, &[(Type::PTR, self.member(pair, 0))]);
        self.end(Inst::of(Op::Unreachable), &[]);
    }
}
