//! The kernel's frame.
//!
//! A kernel takes the parameters, the invariants that it uses, and a pointer for each result, from which the
//! result also gets its first value. It returns false, having done nothing, if its scratch memory is too
//! large or cannot be had.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{Builder, CastOp, Constant, Function, Map, Module, Param, Signature, Text, Type, Value};
use rhomb_optimize::{Layout, Plan};
use rhomb_schedule::{Lanes, vars};
use rhomb_scop::{ArrayId, Invariant, InvariantId, NodeKind, Scop};
use rhomb_sets::Constraint;

use crate::Unsupported;
use crate::arithmetic::Arithmetic;
use crate::lines::Lines;
use crate::scratch::{Heap, Placement, memory_type};
use crate::threads::{Team, trampoline};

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
    /// Present wherever all threads of a team run the same code.
    pub team: Option<Team>,
    /// The loops with lanes around the current point, outermost first.
    pub lanes: Vec<Lanes>,
    /// Mask constraints that hold in every lane here.
    pub full: Vec<Constraint>,
    /// For each type of mask, a slot with the lanes that took the square root of a negative number, and the
    /// function and type that they did it with.
    pub negative_roots: Map<Type, (Value, Text, Type)>,
    /// Whether some lanes load or store their elements one by one.
    pub has_scalar_lanes: bool,
    pub lines: Lines,
}

/// What a kernel and its caller agree on.
pub(crate) struct Interface<'a> {
    module: &'a Module,
    caller: &'a Function,
    plan: &'a Plan,
    n_params: usize,
    /// The invariants that are passed after the parameters.
    pub inputs: Vec<(InvariantId, Type)>,
    constants: Vec<(InvariantId, &'a Constant)>,
    results: &'a [(ArrayId, Type)],
}

impl<'a> Interface<'a> {
    pub fn new(
        module: &'a Module,
        caller: &'a Function,
        scop: &Scop,
        plan: &'a Plan,
        results: &'a [(ArrayId, Type)],
    ) -> Self {
        let bases = plan.layouts.values().filter_map(|layout| {
            if let Layout::Memory { base, .. } = layout { Some((*base, Type::PTR)) } else { None }
        });
        let nodes = plan.statements.iter().flat_map(|statement| &statement.body.nodes);
        let data = nodes.filter_map(|node| {
            if let NodeKind::Invariant(id) = node.kind { Some((id, node.ty)) } else { None }
        });
        let (constants, inputs) =
            bases.chain(data).sorted_by_key(|input| input.0).dedup().partition_map(|(id, ty)| {
                match scop.invariants[id] {
                    Invariant::Input(value)
                        if ty != Type::PTR
                            && let Some(constant) = caller.as_constant(value) =>
                    {
                        itertools::Either::Left((id, constant))
                    }
                    _ => itertools::Either::Right((id, ty)),
                }
            });
        Self { module, caller, plan, n_params: scop.params.len(), inputs, constants, results }
    }

    /// The kernel named `name`, and the functions that it needs.
    pub fn build(&self, name: &str) -> Result<Vec<(Function, Lines)>, Unsupported> {
        let n_args = (self.n_params + self.inputs.len() + self.results.len()) as u32;
        let (worker, entry) = (crate::suffixed(name, ".worker"), crate::suffixed(name, ".start"));
        let mut functions = vec![self.function(name, Type::BOOL, &[], |kernel, heap| {
            let threads = self.plan.thread_test.as_ref().map(|test| kernel.team_size(test));
            let (zero, one) = (kernel.a.i64(0), kernel.a.i64(1));
            let mut scratch = None;
            if !heap.is_empty() {
                crate::require_libc(self.module, self.caller, &["malloc", "free"])?;
                let (allocation, start) = kernel.allocate(heap, threads.unwrap_or(one));
                kernel.place_heap(heap, start, zero);
                scratch = Some((allocation, start));
            }
            self.copy_results(kernel, n_args, false);
            match threads {
                Some(threads) => {
                    let args = (0..n_args)
                        .map(Value::Arg)
                        .chain([scratch.map_or(kernel.sink, |scratch| scratch.1)])
                        .collect_vec();
                    kernel.launch(&worker, &entry, &args, threads);
                }
                None => kernel.node(&self.plan.ast),
            }
            self.copy_results(kernel, n_args, true);
            if let Some((allocation, _)) = scratch {
                kernel.a.call(Type::Void, "free", &[allocation]);
            }
            Ok(Some(kernel.a.bool(true)))
        })?];
        if self.plan.thread_test.is_some() {
            let worker =
                self.function(&worker, Type::Void, &[Type::PTR, Type::I64, Type::I64], |kernel, heap| {
                    let [start, member, size] = [0, 1, 2].map(|k| Value::Arg(n_args + k));
                    kernel.place_heap(heap, start, member);
                    kernel.team = Some(Team { member, size });
                    kernel.node(&self.plan.ast);
                    Ok(None)
                })?;
            functions.extend([
                (trampoline(self.module.types(), &entry, &worker.0.signature), Lines::new()),
                worker,
            ]);
        }
        Ok(functions)
    }

    /// A function with the kernel's arguments and `more`, which returns what `body` does.
    fn function(
        &self,
        name: &str,
        ret: Type,
        more: &[Type],
        body: impl FnOnce(&mut Kernel, &Heap) -> Result<Option<Value>, Unsupported>,
    ) -> Result<(Function, Lines), Unsupported> {
        let Self { module, plan, .. } = *self;
        let own = self.inputs.iter().map(|input| input.1).chain(self.results.iter().map(|_| Type::PTR));
        let types = std::iter::repeat_n(Type::I64, self.n_params).chain(own).chain(more.iter().copied());
        // Other threads write through the same pointers between barriers.
        let promise = |ty| if ty == Type::PTR && plan.thread_test.is_none() { "noalias" } else { "" };
        let params = types.map(|ty| Param { ty, attributes: promise(ty).into(), name: None }).collect();
        let mut func = Function::new(Signature {
            prefix: "internal".into(),
            ret,
            name: name.into(),
            params,
            variadic: false,
            suffix: attributes(module, self.caller).into(),
        });
        let (block, mut args) = (func.add_block(), (0..).map(Value::Arg));
        let mut a = Arithmetic::new(Builder { func: &mut func, types: module.types(), block });
        (0..self.n_params).zip(args.by_ref()).for_each(|(index, arg)| a.bind(vars::param(index), arg));
        let mut invariants: BTreeMap<_, _> = self.inputs.iter().map(|input| input.0).zip(args).collect();
        invariants.extend(
            self.constants
                .iter()
                .map(|(id, constant)| (*id, a.func.constant(constant.ty, constant.kind.clone()))),
        );
        let (sink, placements, registers) = (a.alloca(Type::I64, 8), PrimaryMap::new(), Map::default());
        let mut kernel = Kernel {
            a,
            module,
            plan,
            invariants,
            placements,
            registers,
            sink,
            team: None,
            lanes: Vec::new(),
            full: Vec::new(),
            negative_roots: Map::default(),
            has_scalar_lanes: false,
            lines: Lines::new(),
        };
        let heap = kernel.place_arrays();
        let result = body(&mut kernel, &heap)?;
        kernel.raise_domain_errors();
        kernel.a.ret(result);
        let Kernel { a, has_scalar_lanes, lines, .. } = kernel;
        a.finish()?;
        // This keeps LLVM's vectorisers from packing those lanes into gathers, which are several times slower.
        if has_scalar_lanes {
            func.signature.suffix = format!("noimplicitfloat {}", func.signature.suffix).into();
        }
        crate::finish(module, &mut func);
        Ok((func, lines))
    }

    /// Copies each result from its pointer, the last of `n_args` arguments, to its temporary, or back.
    fn copy_results(&self, kernel: &mut Kernel, n_args: u32, back: bool) {
        for (&(array, ty), pointer) in self.results.iter().rev().zip((0..n_args).rev().map(Value::Arg)) {
            let home = kernel.placements[array].as_ref().expect("a result outlives all lanes").base;
            let (from, to, read, cast, written) = if back {
                (home, pointer, memory_type(ty), CastOp::Trunc, ty)
            } else {
                (pointer, home, ty, CastOp::ZExt, memory_type(ty))
            };
            let value = kernel.a.load(read, from, 1);
            let value = kernel.a.cast(cast, value, written);
            kernel.a.store(value, to, 1);
        }
    }
}

/// The caller's target and floating-point settings. Without the two widths, LLVM would split 512-bit vectors.
pub(crate) fn attributes(module: &Module, caller: &Function) -> String {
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
