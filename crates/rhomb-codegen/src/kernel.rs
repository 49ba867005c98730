//! The kernel's frame: its signature, its scratch memory and its results.
//!
//! It takes the parameters, the invariants that it uses, and a pointer for each result. It returns false,
//! having done nothing, if its scratch memory is too large or cannot be had.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{
    BinaryOp, BlockId, Builder, CastOp, Compound, Function, IntPredicate, Map, Module, Param, Signature,
    Type, Value,
};
use rhomb_optimize::{Dimension, Layout, Plan};
use rhomb_schedule::{Lanes, vars};
use rhomb_scop::{ArrayId, Invariant, InvariantId, NodeKind, Scop};
use rhomb_sets::Constraint;

use crate::Unsupported;
use crate::arithmetic::Arithmetic;

/// A kernel that would need more scratch memory than this leaves the work to the original nest.
const MAX_SCRATCH: i64 = 256 << 20;
/// Buffers up to this size live on the stack.
const MAX_ON_STACK: i64 = 1024;
const CACHE_LINE: i64 = 64;

/// Where subscript zero of an array is, and the bytes of a step in each dimension.
#[derive(Clone)]
pub(crate) struct Placement {
    pub base: Value,
    pub strides: Vec<Value>,
}

/// The state of code generation inside a kernel.
pub(crate) struct Kernel<'a> {
    pub a: Arithmetic<'a>,
    pub module: &'a Module,
    pub plan: &'a Plan,
    pub invariants: BTreeMap<InvariantId, Value>,
    /// `None` for an array in registers.
    pub placements: PrimaryMap<ArrayId, Option<Placement>>,
    /// The stack slot that stands for each register, by array and first lanes, until it is promoted.
    pub registers: Map<(ArrayId, Vec<i64>), Value>,
    /// A harmless address for inactive scalar lanes to load from and store to.
    pub sink: Value,
    /// The loops with lanes around the current point, outermost first.
    pub lanes: Vec<Lanes>,
    /// Mask constraints that hold in every lane here.
    pub full: Vec<Constraint>,
    /// Whether some lanes load or store their elements one by one.
    pub has_scalar_lanes: bool,
}

/// The kernel, and the invariants that it takes after the parameters.
pub(crate) fn build(
    module: &Module,
    caller: &Function,
    scop: &Scop,
    plan: &Plan,
    name: &str,
) -> Result<(Function, Vec<InvariantId>), Unsupported> {
    let bases = plan
        .layouts
        .values()
        .filter_map(|layout| if let Layout::Memory { base, .. } = layout { Some(*base) } else { None });
    let nodes = plan.statements.iter().flat_map(|statement| &statement.body.nodes);
    let data = nodes
        .filter_map(|node| if let NodeKind::Invariant(id) = node.kind { Some((id, node.ty)) } else { None });
    let constant = |&(id, ty): &(InvariantId, Type)| match scop.invariants[id] {
        Invariant::Input(value) if ty != Type::PTR => caller.as_constant(value),
        _ => None,
    };
    let used = bases.map(|base| (base, Type::PTR)).chain(data).sorted_by_key(|input| input.0).dedup();
    let (constants, inputs): (Vec<_>, Vec<_>) = used.partition(|input| constant(input).is_some());

    let types = scop
        .params
        .iter()
        .map(|_| Type::I64)
        .chain(inputs.iter().map(|input| input.1))
        .chain(scop.results.iter().map(|_| Type::PTR));
    let params = types
        .map(|ty| Param { ty, attributes: if ty == Type::PTR { "noalias" } else { "" }.into(), name: None })
        .collect();
    let suffix = attributes(module, caller).into();
    let mut func = Function::new(Signature {
        prefix: "internal".into(),
        ret: Type::BOOL,
        name: name.into(),
        params,
        variadic: false,
        suffix,
    });
    let mut args = (0..).map(Value::Arg);
    let block = func.add_block();
    let mut a = Arithmetic::new(Builder { func: &mut func, types: module.types(), block });
    (0..scop.params.len()).zip(args.by_ref()).for_each(|(index, arg)| a.bind(vars::param(index), arg));
    let mut invariants: BTreeMap<_, _> = inputs.iter().map(|input| input.0).zip(args.by_ref()).collect();
    invariants.extend(
        constants
            .iter()
            .filter_map(|input| Some((input.0, a.func.constant(input.1, constant(input)?.kind.clone())))),
    );

    let sink = a.alloca(Type::I64, 8);
    let mut kernel = Kernel {
        a,
        module,
        plan,
        invariants,
        placements: PrimaryMap::new(),
        registers: Map::default(),
        sink,
        lanes: Vec::new(),
        full: Vec::new(),
        has_scalar_lanes: false,
    };
    let scratch = kernel.place_arrays();
    if scratch.is_some() && !may_allocate(module, caller) {
        return Err(Unsupported::NoAllocator);
    }
    kernel.node(&plan.ast);
    for (&(id, array), pointer) in scop.results.iter().zip(args) {
        let home = kernel.placements[array].as_ref().expect("a result outlives all lanes").base;
        let stored = kernel.a.load(memory_type(caller[id].ty), home, 1);
        let value = kernel.a.cast(CastOp::Trunc, stored, caller[id].ty);
        kernel.a.store(value, pointer, 8);
    }
    if let Some(scratch) = scratch {
        kernel.a.call(Type::Void, "free", &[scratch]);
    }
    let done = kernel.a.bool(true);
    kernel.a.ret(Some(done));
    let has_scalar_lanes = kernel.has_scalar_lanes;
    kernel.a.finish()?;
    // This keeps LLVM's vectorisers from packing those lanes into gathers, which are several times slower.
    if has_scalar_lanes {
        func.signature.suffix = format!("noimplicitfloat {}", func.signature.suffix).into();
    }
    Ok((func, inputs.into_iter().map(|input| input.0).collect()))
}

/// The caller's target and floating-point settings. Without the two widths, LLVM would split 512-bit vectors.
fn attributes(module: &Module, caller: &Function) -> String {
    let is_inherited = |word: &&str| {
        (word.starts_with('"')
            || word.starts_with("uwtable")
            || word.starts_with("denormal")
            || *word == "noredzone")
            && !["vector-width", "instrument-function", "patchable-function", "alloc-family"]
                .iter()
                .any(|key| word.contains(key))
    };
    let own =
        ["noinline", "nounwind", "\"min-legal-vector-width\"=\"512\"", "\"prefer-vector-width\"=\"512\""];
    own.into_iter().chain(module.attributes(&caller.signature.suffix).iter().filter(is_inherited)).join(" ")
}

fn may_allocate(module: &Module, caller: &Function) -> bool {
    let is_libc = |name| {
        module.find_global(name).is_none()
            && module.find_function(name).is_none_or(|id| !module.entry(id).is_defined())
    };
    let is_freestanding = module
        .attributes(&caller.signature.suffix)
        .iter()
        .any(|word| ["\"no-builtins\"", "\"no-builtin-malloc\""].contains(&word));
    is_libc("malloc") && is_libc("free") && !is_freestanding
}

/// A truth value takes a byte in a buffer.
pub(crate) fn memory_type(ty: Type) -> Type {
    if ty == Type::BOOL { Type::I8 } else { ty }
}

impl Kernel<'_> {
    pub fn size_of(&self, ty: Type) -> i64 {
        self.module.size_of(ty).expect("data has a size") as i64
    }

    /// Fills `placements`, and returns the allocation to free, if any.
    fn place_arrays(&mut self) -> Option<Value> {
        let (mut total, mut on_heap) = (self.a.i64(0), Vec::new());
        for (id, layout) in &self.plan.layouts {
            let placement = match layout {
                Layout::Registers { .. } => None,
                Layout::Memory { base, strides } => Some(Placement {
                    base: self.invariants[base],
                    strides: strides.iter().map(|stride| self.a.stride(stride, false)).collect(),
                }),
                Layout::Buffer { ty, dimensions, .. } => {
                    let (size, shift, strides) = self.measure(memory_type(*ty), dimensions);
                    let base = match self.a.func.as_int(size).filter(|&size| size <= MAX_ON_STACK.into()) {
                        Some(_) if dimensions.is_empty() => self.a.alloca(memory_type(*ty), 8),
                        Some(size) => self.a.alloca(
                            self.module.types().intern(Compound::Array(Type::I8, size as u64)),
                            CACHE_LINE as u64,
                        ),
                        None => {
                            on_heap.push((id, self.a.add(total, shift)));
                            let end = self.a.add(total, size);
                            total = self.round_up(end);
                            self.sink
                        }
                    };
                    Some(Placement { base, strides })
                }
            };
            self.placements.push(placement);
        }
        on_heap.first()?;
        let (scratch, start) = self.allocate(total);
        for (id, offset) in on_heap {
            self.placements[id].as_mut()?.base = self.a.offset(start, offset);
        }
        Some(scratch)
    }

    /// A buffer's size in bytes, the offset of its subscript zero, and its strides.
    fn measure(&mut self, ty: Type, dimensions: &[Dimension]) -> (Value, Value, Vec<Value>) {
        let size = self.size_of(ty);
        let (mut size, mut shift, mut strides) = (self.a.i64(size), self.a.i64(0), Vec::new());
        for dimension in dimensions.iter().rev() {
            strides.insert(0, size);
            size = match dimension {
                Dimension::Fixed(length) if self.a.func.as_int(size).is_some() => {
                    let length = self.a.i64(*length);
                    self.a.mul(size, length)
                }
                Dimension::Fixed(length) => {
                    let length = self.a.i64(*length);
                    self.a.checked_mul(size, length)
                }
                Dimension::Dynamic(extent) => {
                    let ([first, _], length) = (self.a.ends(extent), self.a.length(extent));
                    let skipped = self.a.mul(first, size);
                    shift = self.a.binary(BinaryOp::Sub, shift, skipped);
                    self.a.checked_mul(size, length)
                }
            };
        }
        (size, shift, strides)
    }

    fn round_up(&mut self, bytes: Value) -> Value {
        let (padded, mask) = (self.a.add_constant(bytes, CACHE_LINE - 1), self.a.i64(-CACHE_LINE));
        self.a.binary(BinaryOp::And, padded, mask)
    }

    /// The allocation, and its first address that is aligned to a cache line.
    fn allocate(&mut self, bytes: Value) -> (Value, Value) {
        let give_up = self.give_up();
        let limit = self.a.i64(MAX_SCRATCH);
        self.a.demand_le(bytes, limit);
        self.a.require(give_up);
        let padded = self.a.add_constant(bytes, CACHE_LINE);
        let (scratch, null) = (self.a.call(Type::PTR, "malloc", &[padded]), self.a.zero(Type::PTR));
        let succeeded = self.a.icmp(IntPredicate::Ne, scratch, null);
        self.a.demand(succeeded);
        self.a.require(give_up);
        let address = self.a.cast(CastOp::PtrToInt, scratch, Type::I64);
        let aligned = self.round_up(address);
        let slack = self.a.binary(BinaryOp::Sub, aligned, address);
        (scratch, self.a.offset(scratch, slack))
    }

    fn give_up(&mut self) -> BlockId {
        let (current, block) = (self.a.block, self.a.func.add_block());
        self.a.block = block;
        let no = self.a.bool(false);
        self.a.ret(Some(no));
        self.a.block = current;
        block
    }
}
