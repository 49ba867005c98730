//! Instruction selection: one walk over a function's blocks that turns IR into machine instructions.
//!
//! Every operation is a method from [`Val`]s to a `Val`, for any type. One that the machine lacks is written
//! in terms of others, and one on a type that no register holds is done member by member. So there is no
//! separate pass of legalisation.
//!
//! The bits of a register above its value's width are arbitrary, unless the variable's `zero_from` says more.
//! The same goes for the lanes past a vector's length.

mod address;
mod atomic;
mod bits;
mod call;
mod cast;
mod compare;
mod constant;
mod control;
mod divide;
mod float;
mod integer;
mod intrinsic;
mod lanes;
mod mask;
mod masked_memory;
mod memory;
mod numeric;
mod passing;
mod shuffle;
mod stack;
mod survey;
mod switch;
mod value;
mod vector;
mod vector_cast;
mod vendor;
mod wide;

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use rhomb_ir::{
    BlockId, Function, FunctionSymbol, InstId, Layout, Lean, LeanBody, Map, Module, Op as Ir, Type, Value,
};
use rhomb_target::{VectorLevel, X86Features};

use self::call::Frame;
use self::compare::Test;
use self::control::Control;
use self::survey::Survey;
use self::value::Val;
use super::attributes::Attributes;
use super::inst::{Inst, Marks, Slot};
use super::machine::{Fixed, Machine, Variable};
use super::op::{Op, Traits};
use super::reg::Reg;
use crate::Fault;
use crate::symbols::Symbols;

/// The layouts of compound types, which one thread remembers from function to function.
pub type Layouts = Map<Type, Option<Arc<Layout>>>;

/// All that selection reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub symbols: &'a Symbols<'a>,
    pub function: &'a FunctionSymbol<'a>,
    pub body: &'a LeanBody,
    pub attributes: &'a Attributes,
    pub optimize: bool,
}

/// Fills the empty `machine` with the function's instructions.
pub fn select(input: Input, layouts: &mut Layouts, mut machine: Machine) -> Result<Machine, Fault> {
    let func = &input.body.func;
    // Room that is never touched costs nothing, and growing would touch it all twice.
    machine.insts.reserve(2 * func.insts.len());
    let survey = Survey::new(input.body, input.optimize)?;
    let mut selector = Selector {
        input,
        module: input.symbols.module,
        func,
        features: input.attributes.features,
        survey: &survey,
        layouts,
        machine,
        values: vec![Val::Undefined; func.insts.len()],
        arguments: Vec::new(),
        constants: Vec::new(),
        groups: Vec::new(),
        tests: Vec::new(),
        pooled: Map::default(),
        labels: SecondaryMap::new(),
        control: Control::default(),
        frame: Frame::default(),
        scratch: None,
        block: func.entry(),
        current: func.terminator(func.entry()),
        location: 0,
        fault: None,
    };
    selector.function();
    selector.fault.map_or(Ok(selector.machine), Err)
}

struct Selector<'a> {
    input: Input<'a>,
    module: &'a Module,
    func: &'a Function,
    features: X86Features,
    survey: &'a Survey,
    layouts: &'a mut Layouts,
    machine: Machine,
    /// The value of each instruction, argument and constant so far.
    values: Vec<Val>,
    arguments: Vec<Val>,
    constants: Vec<Option<Val>>,
    /// What `Val::Group` and `Val::Test` point into.
    groups: Vec<Val>,
    tests: Vec<Test>,
    /// The offset of each constant in the pool.
    pooled: Map<Vec<u8>, u32>,
    labels: SecondaryMap<BlockId, Option<super::machine::Label>>,
    control: Control,
    frame: Frame,
    /// A stack object for short trips through memory.
    scratch: Option<u32>,
    /// What is being selected.
    block: BlockId,
    current: InstId,
    location: u32,
    /// The first thing that could not be selected. What is emitted after it is thrown away.
    fault: Option<Fault>,
}

impl Selector<'_> {
    fn function(&mut self) {
        let entry = self.label_of(self.func.entry());
        self.begin(entry);
        self.receive_arguments();
        for &block in &self.survey.flow.order {
            if block != self.func.entry() {
                if self.is_copied_into_predecessors(block) {
                    continue;
                }
                let label = self.label_of(block);
                self.begin(label);
            }
            self.block = block;
            self.instructions(block);
            if self.fault.is_some() {
                return;
            }
        }
        self.finish_control();
    }

    fn instructions(&mut self, block: BlockId) {
        for &id in &self.func.blocks[block].insts {
            if !self.is_open() {
                // A tail call has ended the block.
                return;
            }
            self.current = id;
            if self.survey.is_needless(id) {
                continue;
            }
            if self.input.function.subprogram.is_some() {
                self.locate(id);
            }
            if !self.plain_access(id) {
                self.values[id.index()] = self.instruction(id);
            }
        }
    }

    fn locate(&mut self, id: InstId) {
        let locations = &mut self.machine.locations;
        if let Some(node) = self.input.body.locations[id] {
            if locations.last() != Some(&node) {
                locations.push(node);
            }
            self.location = locations.len() as u32;
        }
    }

    fn instruction(&mut self, id: InstId) -> Val {
        let inst = &self.func[id];
        let ty = inst.ty;
        match &inst.op {
            Ir::Load { .. } => self.load_instruction(inst),
            Ir::Gep(source) => self.element_address(id, *source),
            Ir::Binary(op) => self.binary_instruction(id, *op),
            Ir::ICmp(predicate) => self.compare_instruction(id, *predicate),
            Ir::FCmp(predicate) => {
                let [a, b] = self.operands(inst);
                let result = self.compare_floats(*predicate, self.func.type_of(inst.args[0]), a, b);
                self.settle_test(id, result)
            }
            Ir::Cast(op) => {
                let [a] = self.operands(inst);
                self.cast_instruction(inst, *op, a)
            }
            Ir::Select => self.select_instruction(id),
            Ir::FNeg => {
                let [a] = self.operands(inst);
                self.negate_float(ty, a)
            }
            Ir::Freeze => {
                let [a] = self.operands(inst);
                self.freeze(ty, a)
            }
            Ir::ExtractElement => {
                let [vector, index] = self.operands(inst);
                self.extract_element(
                    self.func.type_of(inst.args[0]),
                    vector,
                    self.func.type_of(inst.args[1]),
                    index,
                )
            }
            Ir::InsertElement => {
                let [vector, lane, index] = self.operands(inst);
                self.insert_element(ty, vector, lane, self.func.type_of(inst.args[2]), index)
            }
            Ir::ShuffleVector => self.shuffle_instruction(inst),
            Ir::ExtractValue(path) => {
                let [whole] = self.operands(inst);
                path.iter().fold(whole, |whole, &index| self.member(whole, index as usize))
            }
            Ir::InsertValue(path) => {
                let [whole, part] = self.operands(inst);
                self.replace_member(ty, whole, path, part)
            }
            Ir::Alloca { allocated, align } => self.alloca(inst, *allocated, *align),
            Ir::Phi => self.phi(id),
            Ir::Lean(Lean::Call(site)) => self.call_instruction(id, site),
            Ir::Lean(Lean::AtomicRmw(op)) => self.atomic_update(id, *op),
            Ir::Lean(Lean::CmpXchg) => self.compare_exchange_instruction(inst),
            Ir::Lean(Lean::LandingPad { .. }) => self.landing_pad(),
            Ir::Lean(Lean::VaArg) => self.next_variadic(inst),
            Ir::Other { template, .. } => self.unsupported(format!(
                "`{}`",
                template
                    .text()
                    .split(' ')
                    .take(2)
                    .collect::<Vec<_>>()
                    .join(" ")
                    .trim_end_matches(char::is_control)
                    .trim()
            )),
            op => {
                match op {
                    Ir::Store { .. } => self.store_instruction(inst),
                    Ir::Br => self.branch_instruction(id),
                    Ir::Switch => self.switch(id),
                    Ir::Ret => self.return_instruction(inst),
                    Ir::Lean(Lean::Resume) => self.resume(inst),
                    Ir::Lean(Lean::IndirectBr) => self.computed_jump(inst),
                    Ir::Lean(Lean::Fence(is_total)) => self.fence(*is_total),
                    _ => self.end(Inst::of(Op::Unreachable), &[]),
                }
                Val::Undefined
            }
        }
    }

    #[inline]
    fn value(&mut self, value: Value) -> Val {
        match value {
            Value::Inst(id) => self.values[id.index()],
            Value::Arg(index) => self.arguments[index as usize],
            Value::Const(id) => self.constant(id),
        }
    }

    fn operands<const N: usize>(&mut self, inst: &rhomb_ir::Inst) -> [Val; N] {
        std::array::from_fn(|k| self.value(inst.args[k]))
    }

    /// Gives up on the function.
    #[cold]
    fn unsupported(&mut self, construct: impl Into<String>) -> Val {
        self.fault.get_or_insert(Fault::Unsupported(
            construct.into(),
            Some(self.func[self.current].offset as usize),
        ));
        Val::Undefined
    }

    #[cold]
    fn unsupported_type(&mut self, operation: &str, ty: Type) -> Val {
        self.unsupported(format!("{operation} of type `{}`", self.module.types().show(ty)))
    }

    fn has(&self, level: VectorLevel) -> bool {
        self.features.level >= level
    }

    #[inline(always)]
    fn variable(&mut self, variable: Variable) -> Reg {
        self.machine.needs.wide_vectors |= variable.bytes > 16;
        self.machine.variables.push(variable);
        Reg::new(self.machine.variables.len() - 1)
    }

    #[inline(always)]
    fn emit(&mut self, inst: Inst) {
        self.machine.insts.push(Inst { location: self.location, ..inst });
    }

    /// Attaches operands that must be in fixed registers.
    fn pinned(&mut self, inst: Inst, fixed: &[Fixed]) -> Inst {
        let first_fixed = self.machine.fixed.len() as u32;
        self.machine.fixed.extend(fixed);
        Inst { first_fixed, n_fixed: fixed.len() as u8, ..inst }
    }

    fn emit_pinned(&mut self, inst: Inst, fixed: &[Fixed]) {
        let inst = self.pinned(inst, fixed);
        self.emit(inst);
    }

    /// Emits `inst` with a new variable for its result.
    #[inline(always)]
    fn define(&mut self, variable: Variable, inst: Inst) -> Reg {
        let result = self.variable(variable);
        self.emit(inst.dst(result));
        result
    }

    /// Emits an instruction whose result is in a general register, and notes which of its bits are zero.
    #[inline(always)]
    fn general(&mut self, inst: Inst) -> Reg {
        let whole = if inst.size == 4 { 32 } else { 64 };
        let zero_from = |slot| self.machine.variable(inst[slot]).zero_from;
        let immediate_bits = 64 - inst.immediate.leading_zeros() as u8;
        let known = match inst.op {
            Op::MovzxByte => zero_from(Slot::B).min(8).max(8 * u8::from(inst.memory.is_some())),
            Op::MovzxWord => 16,
            Op::Mov if inst.has(Marks::IMMEDIATE) => immediate_bits,
            Op::And if inst.has(Marks::IMMEDIATE) => immediate_bits.min(zero_from(Slot::Tied)),
            Op::And => zero_from(Slot::Tied).min(zero_from(Slot::B)),
            Op::Or | Op::Xor if inst.has(Marks::IMMEDIATE) => immediate_bits.max(zero_from(Slot::Tied)),
            Op::Or | Op::Xor | Op::Cmov => zero_from(Slot::Tied).max(zero_from(Slot::B)),
            Op::Shr if inst.has(Marks::IMMEDIATE) => {
                zero_from(Slot::Tied).min(whole).saturating_sub(inst.immediate as u8)
            }
            _ => 64,
        };
        let zero_from = if inst.size < 4 || inst.op.is(Traits::VECTOR) { 64 } else { known.min(whole) };
        self.define(Variable { zero_from, ..Variable::GENERAL }, inst)
    }

    /// Emits an instruction whose result is in a vector register of the instruction's size.
    fn vector(&mut self, inst: Inst) -> Reg {
        self.define(Variable::vector(inst.size), inst)
    }

    /// `a op b` on vectors. Without AVX it overwrites `a`.
    fn two_operands(&self, op: Op, size: u8, a: Reg, b: Reg) -> Inst {
        Inst::new(op, size).with(if self.has(VectorLevel::Avx) { Slot::A } else { Slot::Tied }, a).b(b)
    }

    fn vector_op(&mut self, op: Op, size: u8, a: Reg, b: Reg) -> Reg {
        self.vector(self.two_operands(op, size, a, b))
    }

    fn vector_op_with(&mut self, op: Op, size: u8, a: Reg, b: Reg, immediate: u8) -> Reg {
        self.vector(self.two_operands(op, size, a, b).imm(immediate))
    }
}
