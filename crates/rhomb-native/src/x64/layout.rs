//! The order of blocks in the code, and where the frame is built.

use cranelift_entity::SecondaryMap;

use super::allocate::{Allocation, Edit};
use super::frame::Frame;
use super::inst::Inst;
use super::machine::{Label, Machine};
use super::op::Op;
use super::plan::Plan;
use super::reg::{RSP, Reg, RegSet};

/// A function may have this many prologues.
const MAX_PROLOGUES: usize = 4;
/// A block that runs less often than this, relative to its loop or function, goes to the end.
const COLD: f32 = 0.005;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Framing {
    /// Control arrives without a frame, and the block needs none.
    Without,
    /// The block starts with a prologue.
    Builds,
    #[default]
    Within,
}

pub struct Layout {
    /// The blocks that have code.
    pub order: Vec<Label>,
    /// The block to jump to in place of each. They differ if the block would only jump on.
    pub targets: SecondaryMap<Label, Option<Label>>,
    pub framing: SecondaryMap<Label, Framing>,
}

impl Layout {
    /// Keeps the order in which the blocks were made.
    pub fn plain(machine: &Machine) -> Self {
        let mut order: Vec<Label> =
            machine.blocks.keys().filter(|&block| !machine.blocks[block].insts.is_empty()).collect();
        order.sort_unstable_by_key(|&block| machine.blocks[block].insts.start);
        let mut framing = SecondaryMap::new();
        framing[Machine::ENTRY] = Framing::Builds;
        Self { order, targets: SecondaryMap::new(), framing }
    }

    pub fn planned(machine: &Machine, plan: &Plan, allocation: &Allocation, frame: &Frame) -> Self {
        let mut layout = Self {
            order: Vec::new(),
            targets: SecondaryMap::new(),
            framing: framing(machine, plan, allocation, frame),
        };
        // A block's target is settled before its own predecessors ask for it, unless it is in a cycle.
        for &block in plan.flow.order[1..].iter().rev() {
            let (last, body) = machine.insts_of(block).split_last().expect("a block has a terminator");
            let has_code = !body.iter().all(Inst::is_idle)
                || allocation.edits_of(block).next().is_some()
                || layout.framing[block] == Framing::Builds;
            if last.op == Op::Jump && !has_code && plan.flow.headed_by(block).is_none() {
                let next = machine.edges_of(block)[0].to;
                if plan.flow.position(next) > plan.flow.position(block) || plan.flow.headed_by(next).is_some()
                {
                    layout.targets[block] = Some(layout.target(next));
                }
            }
        }
        layout.order = layout.chains(machine, plan);
        layout
    }

    pub fn target(&self, block: Label) -> Label {
        self.targets[block].unwrap_or(block)
    }

    /// Lets each block fall into its likeliest successor, if no other way into that is likelier.
    fn chains(&self, machine: &Machine, plan: &Plan) -> Vec<Label> {
        let (flow, frequencies) = (&plan.flow, &plan.frequencies);
        let has_code = |block: &Label| self.targets[*block].is_none();
        let is_cold = |block: Label| {
            let context = flow.innermost(block).map_or(1.0, |id| frequencies[flow.loops[id].header]);
            frequencies[block] < COLD * context.min(1.0)
        };
        // How often each block is entered from warm blocks before it that are not placed yet.
        let mut awaited = SecondaryMap::<Label, (f32, u32)>::new();
        let forward = |block: Label| {
            let edges = machine
                .chances(block)
                .map(move |(next, chance)| (self.target(next), chance * frequencies[block]));
            edges.filter(move |&(next, _)| flow.position(next) > flow.position(block))
        };
        for block in flow.order.iter().copied().filter(has_code).filter(|&block| !is_cold(block)) {
            forward(block)
                .for_each(|(next, share)| awaited[next] = (awaited[next].0 + share, awaited[next].1 + 1));
        }
        let (mut is_placed, mut order) = (SecondaryMap::<Label, bool>::new(), Vec::new());
        let blocks = || flow.order.iter().copied().filter(has_code);
        for start in blocks().filter(|&block| !is_cold(block)).chain(blocks()) {
            let mut next = Some(start);
            while let Some(block) = next.filter(|&block| !is_placed[block]) {
                is_placed[block] = true;
                order.push(block);
                if !is_cold(block) {
                    forward(block).for_each(|(next, share)| {
                        awaited[next] = (awaited[next].0 - share, awaited[next].1 - 1)
                    });
                }
                let is_fit = |&(next, share): &(Label, f32)| {
                    let (other_share, n_others) = awaited[next];
                    !is_placed[next]
                        && (is_cold(block) || !is_cold(next))
                        && (n_others == 0 || share > 2.0 * other_share)
                };
                let likeliest = |a: &(Label, f32), b: &(Label, f32)| {
                    a.1.total_cmp(&b.1).then(flow.position(b.0).cmp(&flow.position(a.0)))
                };
                next = forward(block).filter(is_fit).max_by(likeliest).map(|(next, _)| next);
            }
        }
        order
    }
}

/// Builds the frame only on the paths that need it, if some path to a return does not.
fn framing(
    machine: &Machine,
    plan: &Plan,
    allocation: &Allocation,
    frame: &Frame,
) -> SecondaryMap<Label, Framing> {
    let flow = &plan.flow;
    let is_framed = |reg: Reg| reg == RSP || RegSet::CALLEE_SAVED.has(reg);
    let needs_frame = |&block: &Label| {
        let in_instruction = |inst: &Inst| {
            let in_fixed = machine.fixed[inst.fixed()].iter().any(|fixed| is_framed(fixed.reg));
            inst.is_call() || in_fixed || inst.regs.into_iter().any(is_framed)
        };
        let in_edit = |(_, edit): &(u32, Edit)| match *edit {
            Edit::Move { to: a, from: b, .. } | Edit::Swap { a, b, .. } => is_framed(a) || is_framed(b),
            _ => true,
        };
        machine.insts_of(block).iter().any(in_instruction) || allocation.edits_of(block).any(in_edit)
    };
    let mut framing = SecondaryMap::with_default(Framing::Without);
    let mut stack: Vec<Label> = flow.order.iter().copied().filter(needs_frame).collect();
    while let Some(block) = stack.pop() {
        if std::mem::replace(&mut framing[block], Framing::Within) == Framing::Without {
            stack.extend(machine.edges_of(block).iter().map(|edge| edge.to));
            stack.extend(Some(flow.predecessors(block)).filter(|all| all.len() > 1).into_iter().flatten());
        }
    }
    let is_first = |&block: &Label| {
        framing[block] == Framing::Within
            && flow.predecessors(block).iter().all(|&before| framing[before] == Framing::Without)
    };
    let mut builders: Vec<Label> = flow.order.iter().copied().filter(is_first).collect();
    let gains = flow.order.iter().any(|&block| {
        framing[block] == Framing::Without
            && matches!(machine.terminator(block).op, Op::Return | Op::TailCall)
    });
    if !gains
        || builders.len() > MAX_PROLOGUES
        || machine.needs.frame_pointer
        || !frame.is_rigid()
        || frame.size >= super::prologue::PAGE
    {
        (framing, builders) = (SecondaryMap::new(), vec![Machine::ENTRY]);
    }
    builders.into_iter().for_each(|block| framing[block] = Framing::Builds);
    framing
}
