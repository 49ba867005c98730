//! Uniformity of the functions in a module for a GPU.

mod control;
mod sources;

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, CastOp, ConstantKind, Flags, Function, Inst, InstId, Module, Op, Value, Words};

use self::sources::Sources;
use crate::gep_offset;
use crate::uniformity::{self, Graph, Node, NodeId, Rule, Stride, Uniformity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gpu {
    Amd,
    Nvidia,
}

/// A module for a target whose threads run in lock step.
pub struct Device<'a> {
    module: &'a Module,
    gpu: Gpu,
    /// The functions that NVPTX's older annotations mark as kernels.
    annotated: BTreeSet<&'a str>,
}

impl<'a> Device<'a> {
    /// `None` for any other target.
    pub fn of(module: &'a Module) -> Option<Self> {
        let gpu = match module.triple().split('-').next()? {
            "amdgcn" => Gpu::Amd,
            "nvptx" | "nvptx64" => Gpu::Nvidia,
            _ => return None,
        };
        let marks = module.text().match_indices(", !\"kernel\", i32 1").filter(|_| gpu == Gpu::Nvidia);
        let annotated =
            marks.filter_map(|(at, _)| module.text()[..at].rsplit_once('@')?.1.split(',').next()).collect();
        Some(Self { module, gpu, annotated })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// The sources of divergence that LLVM has.
    Llvm,
    /// Also knows OpenCL's and CUDA's built-in functions and a kernel's generic pointers, and takes a warp to lie
    /// within one row of its group.
    Full,
}

/// The analysis of one function. Its nodes are the parameters, and then the instructions in order.
pub struct Kernel<'a> {
    sources: Sources<'a>,
    graph: Graph,
    /// The value that each node stands for.
    pub values: Vec<Value>,
    nodes: SecondaryMap<InstId, NodeId>,
    pub uniformity: Uniformity,
}

impl<'a> Kernel<'a> {
    pub fn new(device: &Device<'a>, func: &'a Function, precision: Precision) -> Self {
        let Device { module, gpu, .. } = *device;
        // clang keeps the body of an OpenCL kernel in a function of its own, which gets the kernel's arguments.
        let is_kernel = (precision == Precision::Full
            && func.signature.name.starts_with("__clang_ocl_kern_imp_"))
            || device.annotated.contains(&*func.signature.name)
            || Words::split(&func.signature.prefix).iter().any(|word| word.ends_with("_kernel"));
        let sources = Sources { module, func, gpu, precision, is_kernel };
        let mut values = (0..func.signature.params.len() as u32).map(Value::Arg).collect_vec();
        let mut nodes = SecondaryMap::with_capacity(func.insts.len());
        for (_, id) in func.all_insts().filter(|&(_, id)| !func[id].is_debug()) {
            nodes[id] = values.len();
            values.push(Value::Inst(id));
        }
        let node = |value: &Value| match *value {
            Value::Arg(index) => Some(index as usize),
            Value::Inst(id) => Some(nodes[id]),
            Value::Const(_) => None,
        };
        let mut graph = Graph::default();
        // The entry comes first among the blocks, as in every function that was read.
        graph.successors.extend(func.blocks.iter().map(|(block, own)| match own.insts[..] {
            [] => Default::default(),
            _ => func.successors(block).into(),
        }));
        let parameter = |param| Node {
            block: func.entry(),
            rule: sources.parameter(param),
            operands: Default::default(),
        };
        graph.nodes.extend(func.signature.params.iter().map(parameter));
        for (block, id) in func.all_insts().filter(|&(_, id)| !func[id].is_debug()) {
            let inst = &func[id];
            let (rule, operands) = match sources.instruction(inst) {
                _ if inst.is_terminator() && !matches!(inst.op, Op::Call(_)) => {
                    (Rule::Branch, inst.args.to_vec())
                }
                Some(rule) => (rule, inst.args.to_vec()),
                None => match linear(module, func, inst) {
                    Some(terms) => {
                        let (factors, operands) =
                            terms.into_iter().filter(|(_, value)| node(value).is_some()).unzip();
                        (Rule::Sum(factors), operands)
                    }
                    None => (general_rule(func, id), inst.args.to_vec()),
                },
            };
            graph.nodes.push(Node { block, rule, operands: operands.iter().filter_map(node).collect() });
        }
        Self { sources, uniformity: uniformity::analyse(&graph), graph, values, nodes }
    }

    pub fn node(&self, id: InstId) -> NodeId {
        self.nodes[id]
    }

    /// For a load or store in global memory, the stride of its address in bytes and the size of its value.
    pub fn global_access(&self, id: InstId) -> Option<(Stride, i64)> {
        let (Sources { module, func, .. }, inst) = (self.sources, &self.sources.func[id]);
        let address = inst.address().filter(|&own| self.sources.space(own) == Some(sources::GLOBAL))?;
        let size = module.size_of(if inst.args.len() == 2 { func.type_of(inst.args[0]) } else { inst.ty })?;
        let stride = match address {
            Value::Arg(index) => self.uniformity.strides[index as usize],
            Value::Inst(own) => self.uniformity.strides[self.nodes[own]],
            Value::Const(_) => Stride::Uniform,
        };
        Some((stride, size as i64))
    }

    /// Each barrier that some threads may skip, with the divergent branch that lets them.
    pub fn divergent_barriers(&self) -> Vec<(InstId, NodeId)> {
        let controllers = control::divergent_controllers(&self.graph, &self.uniformity);
        let func = self.sources.func;
        let barriers = func.all_insts().filter(|&(_, id)| sources::is_barrier(func, &func[id]));
        barriers.filter_map(|(block, id)| Some((id, controllers[block]?))).collect()
    }
}

fn general_rule(func: &Function, id: InstId) -> Rule {
    let inst = &func[id];
    let is_defined = |value: &&Value| {
        let is_undefined = func
            .as_constant(**value)
            .is_some_and(|own| matches!(own.kind, ConstantKind::Undef | ConstantKind::Poison));
        !is_undefined && **value != Value::Inst(id)
    };
    match inst.op {
        Op::Phi => {
            let chooses = !inst.args.iter().filter(is_defined).all_equal();
            let has_constant =
                inst.args.iter().filter(is_defined).any(|value| matches!(value, Value::Const(_)));
            Rule::Phi { chooses, has_constant }
        }
        Op::Binary(BinaryOp::Mul) => Rule::Product,
        _ => Rule::Pure,
    }
}

/// An instruction as a sum of multiples of its operands, taking an index not to wrap between neighbouring lanes.
fn linear(module: &Module, func: &Function, inst: &Inst) -> Option<Vec<(i64, Value)>> {
    let constant = |value: Value| i64::try_from(func.as_int(value)?).ok();
    Some(match (&inst.op, &inst.args[..]) {
        (Op::Binary(BinaryOp::Add), &[a, b]) => vec![(1, a), (1, b)],
        (Op::Binary(BinaryOp::Or), &[a, b]) if inst.flags.contains(Flags::DISJOINT) => vec![(1, a), (1, b)],
        (Op::Binary(BinaryOp::Sub), &[a, b]) => vec![(1, a), (-1, b)],
        (Op::Binary(BinaryOp::Mul), &[a, b]) => {
            vec![constant(b).map(|own| (own, a)).or(constant(a).map(|own| (own, b)))?]
        }
        (Op::Binary(BinaryOp::Shl), &[a, b]) => vec![(1i64.checked_shl(constant(b)?.try_into().ok()?)?, a)],
        // LLVM extends the low half of an index by shifting it up and down, or by masking it.
        (Op::Binary(BinaryOp::AShr), &[a, b]) if inst.flags.contains(Flags::EXACT) => {
            let up = func.def(a).filter(|up| up.op == Op::Binary(BinaryOp::Shl))?;
            vec![
                (
                    1i64.checked_shl(constant(up.args[1])?.checked_sub(constant(b)?)?.try_into().ok()?)?,
                    up.args[0],
                ),
                (0, a),
            ]
        }
        (Op::Binary(BinaryOp::And), &[a, b]) if matches!(constant(b)?, 0x7fff_ffff | 0xffff_ffff) => {
            vec![(1, a)]
        }
        (Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc), &[a])
            if func.type_of(a).int_bits().min(inst.ty.int_bits()) >= Some(16) =>
        {
            vec![(1, a)]
        }
        (Op::Cast(CastOp::AddrSpaceCast | CastOp::PtrToInt | CastOp::IntToPtr) | Op::Freeze, &[a]) => {
            vec![(1, a)]
        }
        (Op::Gep(_), &[pointer, ..]) => {
            [vec![(1, pointer)], gep_offset(module, func, inst)?.terms.to_vec()].concat()
        }
        _ => return None,
    })
}
