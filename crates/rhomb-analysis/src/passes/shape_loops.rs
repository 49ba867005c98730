//! Giving each loop an empty preheader, one latch, and exit blocks that only it reaches. A `memset`
//! or `memcpy` is a loop in disguise, and gets a block to itself.

use itertools::Itertools;
use rhomb_ir::{Cfg, Function, InstId, Module};

use crate::edit::{is_landing_pad, split_block, split_predecessors};
use crate::{CallKind, Loops, classify_call};

pub(crate) fn shape_loops(module: &Module, func: &mut Function) {
    for block in func.layout.clone() {
        let is_block_operation =
            |&id: &InstId| matches!(classify_call(module, func, &func[id]), CallKind::Block(_));
        for position in func.blocks[block].insts.iter().positions(is_block_operation).rev().collect_vec() {
            if block != func.entry() {
                split_block(func, block, position + 1);
                split_block(func, block, position);
            }
        }
    }
    let (cfg, loops) = (Cfg::new(func), Loops::of(func));
    for id in loops.ids().filter(|&id| !is_landing_pad(func, loops[id].header)).collect_vec() {
        let (header, latches) = (loops[id].header, &loops[id].latches);
        let entries =
            cfg.predecessors(header).iter().copied().filter(|from| !latches.contains(from)).collect_vec();
        split_predecessors(func, header, &entries);
        if latches.len() > 1 {
            let latch = split_predecessors(func, header, latches);
            let properties =
                latches.iter().find_map(|&old| func[func.terminator(old)].attachment("llvm.loop"));
            let branch = func.terminator(latch);
            func[branch]
                .attachments
                .extend(properties.map(|node| rhomb_ir::Attachment::Node("llvm.loop".into(), node)));
        }
    }
    // An edge that leaves several loops belongs to the outermost one, which comes first.
    let loops = Loops::of(func);
    let exits = loops.ids().map(|id| (id, loops.exits(func, id))).collect_vec();
    for (id, mut exits) in exits {
        exits.retain(|&(_, to)| {
            loops[id].parent.is_none_or(|parent| loops.contains(parent, to)) && !is_landing_pad(func, to)
        });
        for to in exits.iter().map(|&(_, to)| to).sorted().dedup() {
            let sources = exits.iter().filter(|exit| exit.1 == to).map(|exit| exit.0).collect_vec();
            split_predecessors(func, to, &sources);
        }
    }
}
