//! `rhomb print uniformity`, in the layout of LLVM 22.

use std::fmt::Write;

use anyhow::{Context, Result};
use itertools::Itertools;
use rhomb_analysis::CycleId;
use rhomb_analysis::gpu::{Device, Kernel, Precision};
use rhomb_analysis::uniformity::Escape;
use rhomb_ir::{Function, Module, Op, Value};

pub fn main(module: &Module, functions: impl Iterator<Item = Result<Function>>) -> Result<String> {
    let device = Device::of(module).with_context(|| {
        let target = Some(module.triple()).filter(|triple| !triple.is_empty());
        let target = target
            .map_or("a module with no target triple".to_owned(), |triple| format!("the target `{triple}`"));
        format!("{target} has no threads that run in lock step; uniformity needs amdgcn or nvptx")
    })?;
    let mut out = String::with_capacity(2 * module.text().len());
    for func in functions {
        let mut func = func?;
        state_alignments(module, &mut func);
        function(module, &func, &device, &mut out)?;
    }
    Ok(out)
}

/// LLVM prints the alignment that an access has by default.
fn state_alignments(module: &Module, func: &mut Function) {
    for id in func.insts.keys() {
        let ty =
            if let Op::Store { .. } = func[id].op { func.type_of(func[id].args[0]) } else { func[id].ty };
        match &mut func[id].op {
            Op::Load { align: align @ None, .. } | Op::Store { align: align @ None, .. } => {
                *align = module.align_of(ty)
            }
            Op::Alloca { allocated, align: align @ None } => *align = module.align_of(*allocated),
            _ => {}
        }
    }
}

fn function(module: &Module, func: &Function, device: &Device, out: &mut String) -> std::fmt::Result {
    let (kernel, printer) = (Kernel::new(device, func, Precision::Llvm), module.printer(func));
    let found = &kernel.uniformity;
    writeln!(out, "UniformityInfo for function '{}':", func.signature.name.trim_matches('"'))?;
    if found.causes.iter().all(Option::is_none) {
        return writeln!(out, "ALL VALUES UNIFORM");
    }
    let cycle = |id: CycleId| {
        let own = &found.cycles[id];
        let others = found.cycles.blocks(id).iter().filter(|block| !own.entries.contains(block)).sorted();
        let entries = own.entries.iter().map(|&block| printer.block(block)).format(" ");
        let others = others.format_with("", |&block, f| f(&format_args!(" {}", printer.block(block))));
        format!("depth={}: entries({entries}){others}", own.depth)
    };
    let arguments = (0..func.signature.params.len()).filter(|&index| found.causes[index].is_some());
    let sections: [(&str, Vec<String>); 3] = [
        (
            "DIVERGENT ARGUMENTS",
            arguments.map(|index| format!("DIVERGENT: {}", printer.typed(kernel.values[index]))).collect(),
        ),
        ("CYCLES ASSUMED DIVERGENT", found.assumed_divergent.iter().copied().map(cycle).collect()),
        ("CYCLES WITH DIVERGENT EXIT", found.divergent_exits.iter().copied().map(cycle).collect()),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(out, "{title}:\n  {}", lines.iter().format("\n  "))?;
    }
    if !found.temporal.is_empty() {
        out.push_str("\nTEMPORAL DIVERGENCE LIST:\n");
    }
    for escapes in found.temporal.chunk_by(|a, b| a.cycle == b.cycle) {
        let cycle = cycle(escapes[0].cycle);
        for &Escape { value, user, .. } in escapes {
            for (title, node) in [("Value         :", value), ("Used by       :", user)] {
                out.push_str(title);
                printer.instruction(
                    Value::inst(kernel.values[node]).expect("it is in a cycle, or uses something"),
                    out,
                );
            }
            writeln!(out, "Outside cycle :{cycle}\n")?;
        }
    }
    for &block in &func.layout {
        write!(out, "\nBLOCK {}\nDEFINITIONS\n", printer.block(block))?;
        for &id in func.blocks[block].insts.iter().filter(|&&id| !func[id].is_debug()) {
            if func[id].is_terminator() {
                out.push_str("TERMINATORS\n");
            }
            out.push_str(if found.causes[kernel.node(id)].is_some() {
                "  DIVERGENT: "
            } else {
                "             "
            });
            printer.instruction(id, out);
        }
        out.push_str("END BLOCK\n");
    }
    Ok(())
}
