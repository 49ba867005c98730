//! `rhomb explain` for GPU code: divergent branches, accesses that are not coalesced, and barriers that some
//! threads may skip.

use itertools::Itertools;
use rhomb_analysis::gpu::{Device, Kernel, Precision};
use rhomb_analysis::uniformity::{Cause, NodeId, Stride};
use rhomb_ir::{Function, FunctionId, InstId, Location, Module, Op, Value};
use serde_json::json;

/// A chain is cut off after this many steps.
const MAX_STEPS: usize = 200;

pub struct Finding {
    function: FunctionId,
    location: Option<Location>,
    kind: &'static str,
    summary: String,
    /// From the finding back to the source of divergence.
    chain: Vec<String>,
}

pub fn findings(module: &Module) -> anyhow::Result<Vec<Finding>> {
    let Some(device) = Device::of(module) else { return Ok(Vec::new()) };
    let mut all = Vec::new();
    for function in module.definitions() {
        let func = &module.function(function)?;
        let kernel = &Kernel::new(&device, func, Precision::Full);
        let context = Context { module, func, kernel };
        let (barriers, first) = (kernel.divergent_barriers(), all.len());
        for (_, id) in func.all_insts().filter(|&(_, id)| !func[id].is_debug()) {
            let (inst, node) = (&func[id], kernel.node(id));
            let verb = if matches!(inst.op, Op::Load { .. }) { "load" } else { "store" };
            let (kind, summary, chain) =
                match (kernel.global_access(id), barriers.iter().find(|own| own.0 == id)) {
                    (_, Some(&(_, branch))) => (
                        "barrier",
                        format!(
                            "barrier under divergent control: some threads may not reach it, by the branch{}",
                            context.at(branch)
                        ),
                        context.chain(branch),
                    ),
                    (Some((stride, size)), _) => {
                        let how = match stride {
                            Stride::Step(step) if step.abs() > size => format!(
                                "neighbouring threads are {} bytes apart, and each uses {size}",
                                step.abs()
                            ),
                            Stride::Strided => "neighbouring threads are a run-time stride apart".to_owned(),
                            Stride::Varying => "the threads' addresses follow no pattern".to_owned(),
                            _ => continue,
                        };
                        ("access", format!("global {verb} is not coalesced: {how}"), Vec::new())
                    }
                    _ if inst.labels.len() > 1
                        && inst.is_terminator()
                        && kernel.uniformity.causes[node].is_some() =>
                    {
                        ("branch", "divergent branch".to_owned(), context.chain(node))
                    }
                    _ => continue,
                };
            all.push(Finding { function, location: context.location(id), kind, summary, chain });
        }
        all[first..].sort_by_key(|finding| finding.location.clone());
    }
    // Unrolling and inlining copy lines of the source.
    let copies = all.into_iter().enumerate().unique_by(|(index, own)| {
        (
            own.location.as_ref().map(|at| (at.file.clone(), at.line, at.column)).ok_or(*index),
            own.summary.clone(),
        )
    });
    Ok(copies.map(|(_, finding)| finding).collect())
}

struct Context<'a> {
    module: &'a Module,
    func: &'a Function,
    kernel: &'a Kernel<'a>,
}

impl Context<'_> {
    fn location(&self, id: InstId) -> Option<Location> {
        self.module.location(self.func[id].attachment("dbg")?).filter(|place| place.line > 0)
    }

    /// A node's line as the end of a phrase, if it has one.
    fn at(&self, node: NodeId) -> String {
        let line = self.kernel.values[node].inst().and_then(|id| self.location(id));
        line.map(|place| format!(" on line {}", place.line)).unwrap_or_default()
    }

    /// What a node is called in the source, or in IR that has no debug information.
    fn name(&self, node: NodeId) -> Option<String> {
        let value = self.kernel.values[node];
        let in_ir = || match value {
            Value::Inst(id) if self.func[id].attachment("dbg").is_none() => self.func[id].name.as_deref(),
            Value::Arg(index) => self.func.signature.params[index as usize].name.as_deref(),
            _ => None,
        };
        self.module.variable_name(self.func, value).or_else(in_ir).map(|name| format!("`{name}`"))
    }

    /// The steps that make a node divergent, without the nameless values between them.
    fn chain(&self, start: NodeId) -> Vec<String> {
        let causes = &self.kernel.uniformity.causes;
        let previous = |&node: &NodeId| match causes[node]? {
            Cause::Source => None,
            Cause::Operand(other) | Cause::Join(other) | Cause::Exit(other) | Cause::Cycle(other) => {
                Some(other)
            }
        };
        let step = |node: NodeId| {
            let subject = || format!("{}{}", self.name(node).unwrap_or("a value".to_owned()), self.at(node));
            Some(match causes[node]? {
                Cause::Operand(_) => format!("it depends on {}{}", self.name(node)?, self.at(node)),
                Cause::Join(branch) => format!(
                    "{} depends on the way taken at the divergent branch{}",
                    subject(),
                    self.at(branch)
                ),
                Cause::Exit(branch) => {
                    format!(
                        "{} comes from a loop that threads leave at different times, by the branch{}",
                        subject(),
                        self.at(branch)
                    )
                }
                Cause::Cycle(branch) => {
                    format!(
                        "{} is in a cycle that threads enter at different places, after the branch{}",
                        subject(),
                        self.at(branch)
                    )
                }
                Cause::Source => format!("{} {}", subject(), self.origin(node)),
            })
        };
        std::iter::successors(Some(start), previous)
            .take(MAX_STEPS)
            .unique()
            .filter_map(step)
            .dedup()
            .collect()
    }

    fn origin(&self, node: NodeId) -> String {
        let Some(inst) = self.func.def(self.kernel.values[node]) else {
            return "is an argument, which each thread passes for itself".to_owned();
        };
        match (self.func.callee(inst), &inst.op) {
            _ if self.kernel.uniformity.strides[node] == Stride::Step(1) => {
                "is the thread's index".to_owned()
            }
            (Some(name), _) => format!("is the result of `{name}`, which may differ between threads"),
            (_, Op::Load { .. }) => "is loaded from memory that may be the thread's own".to_owned(),
            _ => "is the result of an operation that each thread does for itself".to_owned(),
        }
    }
}

impl Finding {
    pub fn paragraph(&self, module: &Module) -> String {
        let source = self.location.iter().flat_map(|place| super::source(place, None));
        let facts = [format!("  {}", self.summary)]
            .into_iter()
            .chain(self.chain.iter().map(|step| format!("    {step}")));
        let lines =
            [super::title(module, self.function, &self.location)].into_iter().chain(source).chain(facts);
        lines.map(|line| line + "\n").collect()
    }

    pub fn object(&self, module: &Module) -> serde_json::Value {
        json!({
            "function": module.source_name(self.function),
            "file": self.location.as_ref().map(|place| &place.file),
            "line": self.location.as_ref().map(|place| place.line),
            "kind": self.kind,
            "reason": self.summary,
            "chain": self.chain,
        })
    }
}
