//! Where divergence starts on AMDGPU and NVPTX, and where it ends.

use rhomb_ir::{ConstantKind, Function, Inst, Module, Op, Param, Scalar, Type, Value, Words};

use super::{Gpu, Precision};
use crate::uniformity::{Rule, Stride};
use crate::{CallKind, classify_call};

const UNIFORM: Rule = Rule::Source(Stride::Uniform);
const VARYING: Rule = Rule::Source(Stride::Varying);
const CONSECUTIVE: Rule = Rule::Source(Stride::Step(1));

/// The address spaces that both targets number alike.
pub(super) const GENERIC: u32 = 0;
pub(super) const GLOBAL: u32 = 1;
const PRIVATE: u32 = 5;

/// Intrinsics by the start of their names. Lanes are neighbours along the first dimension of a group.
const INTRINSICS: &[(&[&str], Rule)] = &[
    (&["amdgcn.workitem.id.x", "nvvm.read.ptx.sreg.tid.x", "nvvm.read.ptx.sreg.laneid"], CONSECUTIVE),
    (
        &[
            "amdgcn.readfirstlane",
            "amdgcn.readlane",
            "amdgcn.icmp",
            "amdgcn.fcmp",
            "amdgcn.ballot",
            "amdgcn.if.break",
            "amdgcn.s.getpc",
            "amdgcn.s.getreg",
            "amdgcn.s.memrealtime",
            "amdgcn.s.memtime",
            "amdgcn.wave.reduce",
        ],
        UNIFORM,
    ),
    (
        &[
            "amdgcn.workgroup.id",
            "amdgcn.dispatch",
            "amdgcn.implicitarg.ptr",
            "amdgcn.kernarg",
            "amdgcn.queue.ptr",
            "amdgcn.wavefrontsize",
            "amdgcn.s.barrier",
            "amdgcn.wave.barrier",
            "amdgcn.s.waitcnt",
            "amdgcn.s.buffer.load",
            "amdgcn.s.sleep",
            "amdgcn.sched",
            "amdgcn.end.cf",
            "amdgcn.kill",
            "amdgcn.rcp",
            "amdgcn.rsq",
            "amdgcn.sqrt",
            "amdgcn.sin",
            "amdgcn.cos",
            "amdgcn.log",
            "amdgcn.exp",
            "amdgcn.fract",
            "amdgcn.frexp",
            "amdgcn.class",
            "amdgcn.fmed3",
            "amdgcn.div",
            "amdgcn.mul",
            "amdgcn.cvt",
            "amdgcn.ubfe",
            "amdgcn.sbfe",
            "amdgcn.is.",
            "amdgcn.raw.buffer.load",
            "amdgcn.raw.buffer.store",
            "amdgcn.raw.ptr.buffer.load",
            "amdgcn.raw.ptr.buffer.store",
            "nvvm.read.ptx.sreg.ctaid",
            "nvvm.read.ptx.sreg.ntid",
            "nvvm.read.ptx.sreg.nctaid",
            "nvvm.read.ptx.sreg.warpsize",
            "nvvm.bar",
            "sadd.with",
            "uadd.with",
            "ssub.with",
            "usub.with",
            "smul.with",
            "umul.with",
            "vector.reduce",
            "ldexp",
            "frexp",
            "powi",
            "is.fpclass",
            "canonicalize",
            "ptrmask",
            "expect",
            "trap",
            "fptosi.sat",
            "fptoui.sat",
        ],
        Rule::Pure,
    ),
];

/// A function on its target.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub module: &'a Module,
    pub func: &'a Function,
    pub gpu: Gpu,
    pub precision: Precision,
    pub is_kernel: bool,
}

impl Sources<'_> {
    pub fn parameter(self, param: &Param) -> Rule {
        let Self { func, gpu, is_kernel, .. } = self;
        let is_shader = Words::split(&func.signature.prefix).iter().any(|word| word.starts_with("amdgpu_"));
        let is_scalar = |word: &str| word == "inreg" || (is_shader && word.starts_with("byval"));
        let is_uniform =
            is_kernel || (gpu == Gpu::Amd && Words::split(&param.attributes).iter().any(is_scalar));
        if is_uniform { Rule::Pure } else { VARYING }
    }

    /// The address space of a pointer. With `Precision::Full`, a generic one that a kernel was given is global.
    pub fn space(self, mut pointer: Value) -> Option<u32> {
        let Self { func, precision, is_kernel, .. } = self;
        // The first operand leads back to the base, through offsets, casts and the start of a loop.
        for _ in 0..64 {
            let Type::Scalar(Scalar::Ptr(space)) = func.type_of(pointer) else { return None };
            match (pointer, func.def(pointer)) {
                _ if space != GENERIC || precision == Precision::Llvm => return Some(space),
                (Value::Arg(_), _) if is_kernel => return Some(GLOBAL),
                (_, Some(Inst { op: Op::Gep(_) | Op::Cast(_) | Op::Phi, args, .. })) => pointer = args[0],
                _ => break,
            }
        }
        Some(GENERIC)
    }

    /// The rule for an instruction, if the target has its own.
    pub fn instruction(self, inst: &Inst) -> Option<Rule> {
        let Self { module, func, gpu, precision, .. } = self;
        let is_atomic = inst.flags.contains(rhomb_ir::Flags::ATOMIC);
        match &inst.op {
            Op::Load { .. } => matches!(self.space(inst.args[0]), Some(GENERIC | PRIVATE)).then_some(VARYING),
            Op::Store { .. } => (gpu == Gpu::Nvidia && is_atomic).then_some(VARYING),
            Op::Other { template, .. } => {
                let is = |name: &str| template.text().starts_with(name);
                (is("atomicrmw") || is("cmpxchg") || is("va_arg") || (gpu == Gpu::Nvidia && is("fence")))
                    .then_some(VARYING)
            }
            // The second result of these is the mask of the whole wave.
            Op::ExtractValue(indices) if indices[..] == [1] => {
                let name = func.callee(func.def(inst.args[0])?)?;
                (name.starts_with("llvm.amdgcn.if.i") || name.starts_with("llvm.amdgcn.else"))
                    .then_some(UNIFORM)
            }
            Op::Call(_) => Some(match call(module, func, inst, precision) {
                Rule::Pure if gpu == Gpu::Nvidia && precision == Precision::Llvm => VARYING,
                rule => rule,
            }),
            _ => None,
        }
    }
}

fn call(module: &Module, func: &Function, inst: &Inst, precision: Precision) -> Rule {
    let is_full = precision == Precision::Full;
    let Some(name) = func.callee(inst) else { return assembly(func, inst) };
    let first_dimension =
        inst.call_args().first().and_then(|&arg| func.as_int(arg)).map(|dimension| dimension == 0);
    match name.strip_prefix("llvm.") {
        Some(_) if classify_call(module, func, inst) != CallKind::Unknown => Rule::Pure,
        // A group's rows are taken to be whole warps.
        Some(own) if is_full && ["id.y", "id.z"].iter().any(|end| own.ends_with(end)) => Rule::Pure,
        Some(own) => {
            let known = INTRINSICS.iter().find(|(names, _)| names.iter().any(|start| own.starts_with(start)));
            known.map_or(VARYING, |(_, rule)| rule.clone())
        }
        None if !is_full => VARYING,
        // OpenCL's built-in functions, as they are called before its library is linked.
        None if name.ends_with("get_global_idj") || name.ends_with("get_local_idj") => {
            first_dimension.map_or(VARYING, |is_first| if is_first { CONSECUTIVE } else { Rule::Pure })
        }
        None if ["_sizej", "get_group_idj", "get_num_groupsj"].iter().any(|end| name.ends_with(end)) => {
            Rule::Pure
        }
        None if matches!(classify_call(module, func, inst), CallKind::Math(..)) => Rule::Pure,
        None => VARYING,
    }
}

/// Inline assembly is as uniform as its inputs if all its results are in scalar registers.
fn assembly(func: &Function, inst: &Inst) -> Rule {
    let constraints = match func.as_constant(inst.args[0]).map(|callee| &callee.kind) {
        Some(ConstantKind::Text(text)) if text.starts_with("asm") => text.rsplit('"').nth(1),
        _ => None,
    };
    let is_scalar = |constraint: &str| {
        !constraint.starts_with('=') || constraint.trim_start_matches(['=', '&', '{']).starts_with('s')
    };
    if constraints.is_some_and(|all| all.split(',').all(is_scalar)) { Rule::Pure } else { VARYING }
}

/// Whether a call makes all threads of a group wait for each other.
pub(super) fn is_barrier(func: &Function, inst: &Inst) -> bool {
    let starts = [
        "llvm.amdgcn.s.barrier",
        "llvm.nvvm.barrier",
        "llvm.nvvm.bar.sync",
        "_Z7barrier",
        "_Z18work_group_barrier",
    ];
    func.callee(inst).is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
}
