//! From allocated instructions to a function's code.

use cranelift_entity::EntityRef;
use gimli::write::CallFrameInstruction;
use rhomb_target::VectorLevel;

use super::allocate::Allocation;
use super::assembler::{Assembler, Mark};
use super::attributes::Attributes;
use super::encode::encode;
use super::frame::Frame;
use super::inst::{Anchor, Inst, Marks};
use super::layout::{Framing, Layout};
use super::machine::{Label, Machine};
use super::op::Op;
use super::plan::Plan;
use super::reg::R11;
use crate::code::{Code, Fixup, Invoke, Relocation, Target};

/// A block of up to this many instructions that ends in a computed jump is copied into its predecessors, which
/// gives the branch predictor one jump for each.
const MAX_COPIED: usize = 10;
/// A return that is reached less often than this jumps to an epilogue that is there already.
const SELDOM: f32 = 0.1;

/// All that emission reads.
#[derive(Clone, Copy)]
pub struct Finished<'a> {
    pub machine: &'a Machine,
    pub plan: Option<&'a Plan>,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub layout: &'a Layout,
    pub attributes: &'a Attributes,
}

pub fn emit(function: Finished, assembler: &mut Assembler) -> Code {
    assembler.clear();
    let mut emitter = Emitter {
        function,
        machine: function.machine,
        frame: function.frame,
        attributes: function.attributes,
        has_avx: function.attributes.features.level >= VectorLevel::Avx,
        assembler,
        n_labels: function.machine.blocks.len(),
        shared_return: None,
        is_unwound: false,
        location: 0,
        align: 16,
        prologue_end: Mark::default(),
        linked: Vec::new(),
        rules: Vec::new(),
        invokes: Vec::new(),
        locations: Vec::new(),
    };
    let (order, mut has_frame) = (&function.layout.order, false);
    for (position, &block) in order.iter().enumerate() {
        emitter.start(block, has_frame);
        emitter.block(block, order.get(position + 1).copied());
        has_frame = function.layout.framing[block] != Framing::Without;
    }
    emitter.finish()
}

pub(super) struct Emitter<'a> {
    function: Finished<'a>,
    pub machine: &'a Machine,
    pub frame: &'a Frame,
    pub attributes: &'a Attributes,
    pub has_avx: bool,
    pub assembler: &'a mut Assembler,
    n_labels: usize,
    shared_return: Option<Label>,
    /// Whether the last rules for the unwinder are those after an epilogue.
    is_unwound: bool,
    location: u32,
    align: u32,
    prologue_end: Mark,
    /// The displacements that are still to be filled in, each with what it refers to and an addend.
    linked: Vec<(Mark, Anchor, i32)>,
    rules: Vec<(Mark, CallFrameInstruction)>,
    /// The start and end of each call that has a landing pad, that pad, and the number of its clauses.
    invokes: Vec<([Mark; 2], Label, usize)>,
    locations: Vec<(Mark, u32)>,
}

impl Emitter<'_> {
    pub fn new_label(&mut self) -> Label {
        self.n_labels += 1;
        Label::new(self.n_labels - 1)
    }

    pub fn rule(&mut self, rule: CallFrameInstruction) {
        self.rules.push((self.assembler.here(), rule));
    }

    /// Appends one real instruction.
    #[inline]
    pub fn put(&mut self, inst: &Inst) {
        if let Some(position) = encode(inst, self.has_avx, &mut self.assembler.bytes) {
            let mem = inst.address().expect("only an address is linked");
            let rest = if mem.base.is_some() { 0 } else { (self.assembler.bytes.len() - position) as i32 };
            self.linked.push((
                self.assembler.here().at_byte(position),
                mem.rest.anchor,
                mem.rest.displacement - rest,
            ));
        }
    }

    /// Appends `opcode` and a distance to what `anchor` refers to.
    pub fn put_relative(&mut self, opcode: &[u8], anchor: Anchor) {
        self.assembler.bytes.extend(opcode);
        self.linked.push((self.assembler.here(), anchor, -4));
        self.assembler.bytes.extend([0; 4]);
    }

    fn start(&mut self, block: Label, had_frame: bool) {
        let framing = self.function.layout.framing[block];
        if let Some(plan) = self.function.plan
            && let Some(id) = plan.flow.headed_by(block).filter(|_| plan.frequencies[block] > 2.0)
        {
            let is_innermost =
                plan.flow.blocks_of(id).iter().take(64).all(|&inner| plan.flow.innermost(inner) == Some(id));
            let align = if is_innermost && plan.flow.blocks_of(id).len() <= 4 { 32 } else { 16 };
            self.align = self.align.max(align);
            self.assembler.align(align);
        }
        self.assembler.bind(block);
        let has_frame = framing == Framing::Within;
        if has_frame != had_frame || (has_frame && self.is_unwound) {
            self.describe_frame(has_frame, has_frame != had_frame);
        }
        self.is_unwound = false;
        if framing == Framing::Builds {
            self.prologue();
            if block == Machine::ENTRY {
                self.prologue_end = self.assembler.here();
            }
        }
    }

    /// Emits `block`. `following` is the one whose code comes next.
    fn block(&mut self, block: Label, following: Option<Label>) {
        let (machine, layout) = (self.machine, self.function.layout);
        let mut edits = self.function.allocation.edits_of(block).peekable();
        let successor = |k: usize| layout.target(machine.edges_of(block)[k].to);
        for index in machine.blocks[block].insts.clone() {
            let inst = &machine.insts[index];
            if inst.location != self.location && inst.location != 0 {
                self.location = inst.location;
                self.locations.push((self.assembler.here(), inst.location));
            }
            while let Some(&(_, edit)) = edits.next_if(|(position, _)| *position as usize == index) {
                self.edit(edit);
            }
            match inst.op {
                Op::Nop | Op::Undefined | Op::Receive => {}
                Op::Call => {
                    self.clear_upper_lanes(inst);
                    let start = self.assembler.here();
                    self.transfer(inst, 0xe8, Op::CallIndirect);
                    if inst.has(Marks::IMMEDIATE) {
                        self.invokes.push((
                            [start, self.assembler.here()],
                            successor(1),
                            inst.immediate as usize,
                        ));
                    }
                }
                Op::Jump => self.jump(successor(0), following),
                Op::Branch if following == Some(successor(0)) => {
                    self.assembler.jump(Some(!inst.cond), successor(1))
                }
                Op::Branch => {
                    let (cond, [first, second]) = match machine.edges_of(block) {
                        [yes, no] if no.weight > yes.weight && following != Some(successor(1)) => {
                            (!inst.cond, [1, 0])
                        }
                        _ => (inst.cond, [0, 1]),
                    };
                    self.assembler.jump(Some(cond), successor(first));
                    self.jump(successor(second), following);
                }
                Op::Return | Op::TailCall => self.leave(inst, block),
                _ => self.instruction(inst),
            }
        }
    }

    fn jump(&mut self, to: Label, following: Option<Label>) {
        if following == Some(to) {
            return;
        }
        let is_dispatch = self.function.plan.is_some() && self.machine.terminator(to).op == Op::JmpIndirect;
        let is_short =
            || self.machine.insts_of(to).iter().filter(|inst| !inst.is_idle()).count() <= MAX_COPIED;
        if is_dispatch && is_short() && self.function.layout.framing[to] != Framing::Builds {
            self.block(to, None);
        } else {
            self.assembler.jump(None, to);
        }
    }

    /// Calls or jumps to a symbol, or else through `r11`.
    fn transfer(&mut self, inst: &Inst, opcode: u8, indirect: Op) {
        match inst.memory {
            Some(rest) => self.put_relative(&[opcode], rest.anchor),
            None => self.put(&Inst::of(indirect).b(R11)),
        }
    }

    /// SSE code elsewhere is slow while the upper lanes are in use.
    fn clear_upper_lanes(&mut self, inst: &Inst) {
        if self.machine.needs.wide_vectors && !inst.has(Marks::WIDE_VALUES) {
            self.assembler.bytes.extend([0xc5, 0xf8, 0x77]);
        }
    }

    fn leave(&mut self, inst: &Inst, block: Label) {
        if self.function.layout.framing[block] != Framing::Without {
            if inst.op == Op::Return && self.frame.saved.len() > 1 {
                match self.shared_return {
                    Some(shared)
                        if self.function.plan.is_some_and(|plan| plan.frequencies[block] < SELDOM) =>
                    {
                        return self.assembler.jump(None, shared);
                    }
                    _ => {
                        let label = self.new_label();
                        self.assembler.bind(*self.shared_return.insert(label));
                    }
                }
            }
            self.epilogue();
            self.is_unwound = true;
        }
        self.clear_upper_lanes(inst);
        match inst.op {
            Op::Return => self.assembler.bytes.push(0xc3),
            _ => self.transfer(inst, 0xe9, Op::JmpIndirect),
        }
    }

    fn finish(self) -> Code {
        let (machine, layout, assembler) = (self.machine, self.function.layout, self.assembler);
        let mut code = Code {
            bytes: assembler.finish(),
            align: self.align.into(),
            constants: machine.pool.clone(),
            ..Code::default()
        };
        code.constants_align =
            if machine.pool.is_empty() { 4 } else { (machine.pool.len() as u64).next_power_of_two().min(64) };
        let edge_offset = |edge: u32| assembler.offset_of(layout.target(machine.edges[edge as usize].to));
        let mut table_starts = Vec::new();
        for table in &machine.tables {
            let start = code.constants.len().next_multiple_of(4);
            code.constants.resize(start + 4 * table.len(), 0);
            code.table_entries.extend(
                table
                    .iter()
                    .zip((0..).step_by(4))
                    .map(|(&edge, at)| (start as u32 + at, (edge_offset(edge) + at) as i32)),
            );
            table_starts.push(start as i64);
        }
        // A block that no computed jump reaches is only compared, and any address in the function will do.
        let labels = machine
            .named_edges
            .iter()
            .zip(0..)
            .map(|((name, edge), k)| (name.clone(), edge.map_or(k, edge_offset)));
        code.labels = labels.collect();
        code.fixups.reserve(self.linked.len());
        for (mark, anchor, addend) in self.linked {
            let offset = assembler.offset(mark);
            let (target, kind, start) = match anchor {
                Anchor::Reference(number) => {
                    (machine.references[number as usize].0.clone(), machine.references[number as usize].1, 0)
                }
                Anchor::Table(number) => {
                    (Target::Constants, Relocation::Relative(4), table_starts[number as usize])
                }
                Anchor::Thread => (Target::Runtime("__tls_get_addr".into()), Relocation::Call, 0),
                Anchor::Label(number) => {
                    let distance = code.labels[number as usize].1 as i32 + addend - offset as i32;
                    code.bytes[offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
                    continue;
                }
                _ => (Target::Constants, Relocation::Relative(4), 0),
            };
            code.bytes[offset as usize..][..4].fill(0);
            code.fixups.push(Fixup { offset, target, kind, addend: start + i64::from(addend) });
        }
        let invoke = |([start, end], pad, number): ([Mark; 2], Label, usize)| Invoke {
            call: assembler.offset(start)..assembler.offset(end),
            pad: assembler.offset_of(pad),
            clauses: machine.clauses[number].clone(),
        };
        code.invokes = self.invokes.into_iter().map(invoke).collect();
        code.caught_types = machine.caught_types.iter().copied().collect();
        code.unwind = self.rules.into_iter().map(|(mark, rule)| (assembler.offset(mark), rule)).collect();
        code.locations = self
            .locations
            .into_iter()
            .map(|(mark, number)| (assembler.offset(mark), machine.locations[number as usize - 1]))
            .collect();
        code.features = Some(self.attributes.features);
        code.prologue_end = assembler.offset(self.prologue_end);
        code
    }
}
