//! The writer: the module's own text, with patched functions printed in place.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use crate::{
    Attachment, BlockId, ConstantKind, Flags, Function, FunctionId, Inst, InstId, Module, Op, Scalar,
    Template, Text, Type, Value,
};

/// Changes to a module.
#[derive(Debug, Default)]
pub struct Patch {
    replaced: BTreeMap<FunctionId, Function>,
    added: Vec<Function>,
    nodes: Vec<String>,
}

impl Patch {
    pub fn replace(&mut self, id: FunctionId, function: Function) {
        self.replaced.insert(id, function);
    }

    /// Adds a function whose name the module does not have. A second one of that name is ignored.
    pub fn add(&mut self, function: Function) {
        if self.added.iter().all(|other| other.signature.name != function.signature.name) {
            self.added.push(function);
        }
    }

    /// Adds a metadata node, and returns a reference to it.
    pub fn add_node(&mut self, module: &Module, text: String) -> String {
        self.nodes.push(text);
        format!("!{}", module.unused_node() + self.nodes.len() as u64 - 1)
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty() && self.added.is_empty()
    }
}

impl Module {
    /// The text of the module with `patch` applied. Functions that the patch calls but nothing declares,
    /// such as intrinsics, get a declaration.
    pub fn write(&self, patch: &Patch) -> String {
        let mut out = String::with_capacity(self.text.len());
        self.write_to(patch, &mut out).expect("writing to a string cannot fail");
        out
    }

    fn unused_node(&self) -> u64 {
        self.metadata.keys().map(|id| u64::from(id.0) + 1).max().unwrap_or(0)
    }

    fn write_to(&self, patch: &Patch, out: &mut String) -> fmt::Result {
        let first_node = self.unused_node() + patch.nodes.len() as u64;
        let mut next_node = first_node;
        let mut copied = 0;
        for (&id, function) in &patch.replaced {
            let span = &self.functions[id].span;
            out.push_str(&self.text[copied..span.start]);
            Printer::new(self, function).function(out, &mut next_node)?;
            copied = span.end;
        }
        out.push_str(&self.text[copied..]);
        for function in &patch.added {
            out.push('\n');
            Printer::new(self, function).function(out, &mut next_node)?;
            out.push('\n');
        }
        for declaration in self.missing_declarations(patch).values() {
            write!(out, "\ndeclare {declaration}")?;
        }
        for (text, node) in patch.nodes.iter().zip(self.unused_node()..) {
            write!(out, "\n!{node} = {text}")?;
        }
        for node in first_node..next_node {
            write!(
                out,
                "\n!{node} = distinct !{{!{node}, !{{!\"llvm.loop.unroll.disable\"}}, !{{!\"llvm.loop.isvectorized\", i32 1}}}}"
            )?;
        }
        if !patch.is_empty() && !out.ends_with('\n') {
            out.push('\n');
        }
        Ok(())
    }

    fn missing_declarations<'a>(&self, patch: &'a Patch) -> BTreeMap<&'a str, String> {
        const DEBUG_VALUE: &str = "llvm.dbg.value";
        let mut missing = BTreeMap::new();
        for function in patch.replaced.values().chain(&patch.added) {
            for (_, id) in function.all_insts() {
                let inst = &function[id];
                if let Op::Debug(_, template) = &inst.op
                    && template.text().contains(DEBUG_VALUE)
                {
                    missing.insert(DEBUG_VALUE, format!("void @{DEBUG_VALUE}(metadata, metadata, metadata)"));
                } else if let Some(name) = function.callee(inst)
                    && !self.has_symbol(name)
                {
                    let params =
                        inst.call_args().iter().map(|&arg| self.types.show(function.type_of(arg))).join(", ");
                    missing.insert(name, format!("{} @{name}({params})", self.types.show(inst.ty)));
                }
            }
        }
        missing.retain(|&name, _| {
            !self.has_symbol(name) && patch.added.iter().all(|added| *added.signature.name != *name)
        });
        missing
    }

    /// The texts of a function's parts.
    pub fn printer<'a>(&'a self, function: &'a Function) -> Printer<'a> {
        Printer::new(self, function)
    }

    /// The text of one function.
    pub fn show_function(&self, function: &Function) -> String {
        let mut out = String::new();
        Printer::new(self, function).function(&mut out, &mut 0).expect("writing to a string cannot fail");
        out
    }
}

/// Spells the values, blocks and instructions of one function.
pub struct Printer<'a> {
    module: &'a Module,
    func: &'a Function,
    param_numbers: Vec<u32>,
    inst_numbers: SecondaryMap<InstId, u32>,
    block_numbers: SecondaryMap<BlockId, u32>,
}

fn name_or_number(name: &Option<Text>, number: u32) -> impl fmt::Display {
    fmt::from_fn(move |f| match name {
        Some(name) => f.write_str(name),
        None => write!(f, "{number}"),
    })
}

/// `text` after a space, or nothing if it is empty.
fn spaced(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| if text.is_empty() { Ok(()) } else { write!(f, " {text}") })
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, func: &'a Function) -> Self {
        let mut next = 0;
        let mut number = |numbered: bool| {
            next += u32::from(numbered);
            next.wrapping_sub(1)
        };
        let param_numbers = func.signature.params.iter().map(|param| number(param.name.is_none())).collect();
        let (mut inst_numbers, mut block_numbers) = (SecondaryMap::new(), SecondaryMap::new());
        for &block in &func.layout {
            block_numbers[block] = number(func.blocks[block].name.is_none());
            for &id in &func.blocks[block].insts {
                inst_numbers[id] = number(func[id].name.is_none() && func[id].ty != Type::Void);
            }
        }
        Self { module, func, param_numbers, inst_numbers, block_numbers }
    }

    fn ty(&self, ty: Type) -> impl fmt::Display {
        self.module.types.show(ty)
    }

    pub fn block(&self, block: BlockId) -> impl fmt::Display {
        name_or_number(&self.func.blocks[block].name, self.block_numbers[block])
    }

    pub fn value(&self, value: Value) -> impl fmt::Display {
        fmt::from_fn(move |f| match (value, self.func.as_constant(value)) {
            (_, Some(constant)) => match &constant.kind {
                ConstantKind::Int(int) if constant.ty == Type::BOOL => write!(f, "{}", *int != 0),
                ConstantKind::Int(int) => write!(f, "{int}"),
                ConstantKind::Global(name) => write!(f, "@{name}"),
                ConstantKind::Zero if constant.ty.is_ptr() => f.write_str("null"),
                ConstantKind::Zero => f.write_str("zeroinitializer"),
                ConstantKind::Undef => f.write_str("undef"),
                ConstantKind::Poison => f.write_str("poison"),
                ConstantKind::Gep { text, .. } | ConstantKind::Text(text) => f.write_str(text),
            },
            (Value::Arg(index), _) => {
                let index = index as usize;
                write!(
                    f,
                    "%{}",
                    name_or_number(&self.func.signature.params[index].name, self.param_numbers[index])
                )
            }
            (Value::Inst(id), _) => {
                write!(f, "%{}", name_or_number(&self.func[id].name, self.inst_numbers[id]))
            }
            (Value::Const(_), None) => Err(fmt::Error),
        })
    }

    pub fn typed(&self, value: Value) -> impl fmt::Display {
        fmt::from_fn(move |f| write!(f, "{} {}", self.ty(self.func.type_of(value)), self.value(value)))
    }

    fn function(&self, out: &mut String, next_node: &mut u64) -> fmt::Result {
        let signature = &self.func.signature;
        let params = signature.params.iter().zip(0..).map(|(param, index)| {
            format!("{}{} {}", self.ty(param.ty), spaced(&param.attributes), self.value(Value::Arg(index)))
        });
        let params = params.chain(signature.variadic.then(|| "...".to_owned())).join(", ");
        let (prefix, ret, suffix) =
            (spaced(&signature.prefix), self.ty(signature.ret), spaced(&signature.suffix));
        write!(out, "define{prefix} {ret} @{}({params}){suffix} {{", signature.name)?;
        for &block in &self.func.layout {
            writeln!(out, "\n{}:", self.block(block))?;
            for &id in &self.func.blocks[block].insts {
                self.line(id, out, next_node)?;
            }
        }
        out.write_char('}')
    }

    /// Appends an instruction as an indented line.
    pub fn instruction(&self, id: InstId, out: &mut String) {
        self.line(id, out, &mut 0).expect("writing to a string cannot fail");
    }

    fn line(&self, id: InstId, out: &mut String, next_node: &mut u64) -> fmt::Result {
        let inst = &self.func[id];
        out.push_str("  ");
        if inst.ty != Type::Void {
            write!(out, "{} = ", self.value(Value::Inst(id)))?;
        }
        self.operation(inst, out)?;
        for attachment in &inst.attachments {
            match attachment {
                Attachment::Node(kind, node) => write!(out, ", !{kind} !{}", node.0)?,
                Attachment::Inline(text) => write!(out, ", {text}")?,
                Attachment::Origin(..) => {}
                Attachment::FinishedLoop => {
                    write!(out, ", !llvm.loop !{next_node}")?;
                    *next_node += 1;
                }
            }
        }
        out.write_char('\n')
    }

    fn template(&self, template: &Template, inst: &Inst, out: &mut String) -> fmt::Result {
        let (mut args, mut labels) = (inst.args.iter().copied(), inst.labels.iter().copied());
        template.text().chars().try_for_each(|c| match c {
            Template::VALUE => write!(out, "{}", self.value(args.next().ok_or(fmt::Error)?)),
            Template::TYPED_VALUE => write!(out, "{}", self.typed(args.next().ok_or(fmt::Error)?)),
            Template::LABEL => write!(out, "label %{}", self.block(labels.next().ok_or(fmt::Error)?)),
            _ => out.write_char(c),
        })
    }

    fn operation(&self, inst: &Inst, out: &mut String) -> fmt::Result {
        let flags = flag_keywords(inst.flags);
        let ty = self.ty(inst.ty);
        let all = inst.args.iter().map(|&arg| self.typed(arg)).format(", ");
        let pair = fmt::from_fn(|f| write!(f, "{}, {}", self.typed(inst.args[0]), self.value(inst.args[1])));
        let entries = inst.args.iter().zip(&inst.labels);
        let options = |out: &mut String, ordering: &Option<Text>, align: &Option<u64>| {
            write!(out, "{}", spaced(ordering.as_deref().unwrap_or("")))?;
            align.map_or(Ok(()), |align| write!(out, ", align {align}"))
        };
        match &inst.op {
            Op::Binary(op) => write!(out, "{}{flags} {pair}", op.keyword()),
            Op::FNeg => write!(out, "fneg{flags} {all}"),
            Op::Freeze => write!(out, "freeze {all}"),
            Op::Cast(op) => write!(out, "{}{flags} {all} to {ty}", op.keyword()),
            Op::ICmp(predicate) => write!(out, "icmp{flags} {} {pair}", predicate.keyword()),
            Op::FCmp(predicate) => write!(out, "fcmp{flags} {} {pair}", predicate.keyword()),
            Op::Select => write!(out, "select{flags} {all}"),
            Op::ExtractElement => write!(out, "extractelement {all}"),
            Op::InsertElement => write!(out, "insertelement {all}"),
            Op::ShuffleVector => write!(out, "shufflevector {all}"),
            Op::ExtractValue(indices) => write!(out, "extractvalue {all}, {}", indices.iter().format(", ")),
            Op::InsertValue(indices) => write!(out, "insertvalue {all}, {}", indices.iter().format(", ")),
            Op::Gep(source) => write!(out, "getelementptr{flags} {}, {all}", self.ty(*source)),
            Op::Alloca { allocated, align } => {
                write!(out, "alloca{flags} {}", self.ty(*allocated))?;
                if !inst.args.is_empty() {
                    write!(out, ", {all}")?;
                }
                options(out, &None, align)?;
                match inst.ty {
                    Type::Scalar(Scalar::Ptr(space @ 1..)) => write!(out, ", addrspace({space})"),
                    _ => Ok(()),
                }
            }
            Op::Load { align, ordering } => {
                write!(out, "load{flags} {ty}, {all}")?;
                options(out, ordering, align)
            }
            Op::Store { align, ordering } => {
                write!(out, "store{flags} {all}")?;
                options(out, ordering, align)
            }
            Op::Phi => {
                let entries = entries.format_with(", ", |(&value, &from), f| {
                    f(&format_args!("[ {}, %{} ]", self.value(value), self.block(from)))
                });
                write!(out, "phi{flags} {ty} {entries}")
            }
            Op::Br => match inst.labels[..] {
                [yes, no] => write!(out, "br {all}, label %{}, label %{}", self.block(yes), self.block(no)),
                _ => write!(out, "br label %{}", self.block(inst.labels[0])),
            },
            Op::Switch => {
                for (k, (&value, &to)) in entries.enumerate() {
                    let (before, after) = if k == 0 { ("switch", " [") } else { ("\n   ", "") };
                    write!(out, "{before} {}, label %{}{after}", self.typed(value), self.block(to))?;
                }
                out.write_str("\n  ]")
            }
            Op::Ret if inst.args.is_empty() => out.write_str("ret void"),
            Op::Ret => write!(out, "ret {all}"),
            Op::Unreachable => out.write_str("unreachable"),
            Op::Lean(_) => unreachable!("a lean body is never written"),
            Op::Call(call) => self.template(&call.template, inst, out),
            Op::Debug(_, template) | Op::Other { template, .. } => self.template(template, inst, out),
        }
    }
}

/// The keywords of `flags`, each after a space.
pub(crate) fn flag_keywords(flags: Flags) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        flags.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))
    })
}
