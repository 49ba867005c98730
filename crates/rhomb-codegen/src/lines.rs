//! Line tables for kernels, so that a debugger and a profiler see the nest's source.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{Attachment, Function, InstId, Module, Patch};

/// The source line of each instruction of a kernel; 0 for those that stand for none.
pub(crate) type Lines = SecondaryMap<InstId, u32>;

/// Gives `kernel` a subprogram like that of `caller`, and each instruction its line or else `first_line`.
pub(crate) fn describe(
    module: &Module,
    patch: &mut Patch,
    caller: &Function,
    kernel: &mut Function,
    lines: &Lines,
    first_line: u32,
) {
    let Some(model) = module.subprogram(&caller.signature) else { return };
    let Some([file, unit]) =
        ["file", "unit"].into_iter().filter_map(|name| module.node_field(model, name)).collect_array()
    else {
        return;
    };
    let name = kernel.signature.name.trim_matches('"');
    let scope = patch.add_node(
        module,
        format!(
            "distinct !DISubprogram(name: \"{name}\", scope: {file}, file: {file}, line: {first_line}, type: !DISubroutineType(types: !{{}}), \
             scopeLine: {first_line}, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
        ),
    );
    kernel.signature.suffix = format!("{} !dbg {scope}", kernel.signature.suffix).into();
    for (_, id) in kernel.all_insts().collect_vec() {
        let line = if lines[id] == 0 { first_line } else { lines[id] };
        kernel[id]
            .attachments
            .push(Attachment::Inline(format!("!dbg !DILocation(line: {line}, scope: {scope})").into()));
    }
}
