//! Models of code with no loop. Nothing can be gained there, but someone who asks for every model gets one,
//! as from Polly.

use std::collections::BTreeSet;

use itertools::Itertools;
use rhomb_analysis::{CallKind, classify_call, split_block, split_predecessors};
use rhomb_ir::{BlockId, Cfg, Function, InstId, Module, Op};
use rhomb_sets::Budget;

use crate::detect::model;
use crate::{Detected, Nest, Options};

/// Each attempt copies the function, so only this many blocks are tried.
const MAX_ATTEMPTS: usize = 16;

/// The first stretch of a canonical function that accesses memory and has a model: the end of a block, with
/// the conditional that follows it if that has one too. Blocks are split to give it an entry and an exit.
pub fn detect_loop_free(
    module: &Module,
    func: &mut Function,
    options: &Options,
    budget: &Budget,
) -> Option<Detected> {
    let cfg = Cfg::new(func);
    for (&head, with_branches) in cfg.order().iter().take(MAX_ATTEMPTS).cartesian_product([true, false]) {
        let mut trial = func.clone();
        let Some(nest) = isolate(module, &mut trial, &cfg, head, with_branches) else { continue };
        if let Some(scop) =
            model(module, &trial, &nest, options, budget).ok().filter(|scop| !scop.statements.is_empty())
        {
            *func = trial;
            return Some(Detected {
                versions: Vec::new(),
                location: None,
                last_line: None,
                outer_loops: 0,
                depth: 0,
                model: Ok((nest, scop)),
            });
        }
    }
    None
}

fn isolate(
    module: &Module,
    func: &mut Function,
    cfg: &Cfg,
    head: BlockId,
    with_branches: bool,
) -> Option<Nest> {
    let is_fixed = |&id: &InstId| match func[id].op {
        Op::Call(_) => {
            matches!(classify_call(module, func, &func[id]), CallKind::Unknown | CallKind::Block(_))
        }
        _ => matches!(func[id].op, Op::Phi | Op::Alloca { .. } | Op::Other { .. }),
    };
    let (_, body) = func.blocks[head].insts.split_last()?;
    let start = body.iter().rposition(is_fixed).map_or(0, |last| last + 1);
    let (mut inner, mut pending) = (Vec::new(), BTreeSet::new());
    let join = loop {
        let last = inner.last().copied().unwrap_or(head);
        if !with_branches {
            break None;
        }
        let is_forward = func.successors(last).iter().all(|&to| cfg.position(to) > cfg.position(last));
        (is_forward && matches!(func[func.terminator(last)].op, Op::Br | Op::Switch)).then_some(())?;
        pending.extend(func.successors(last).iter().map(|&to| (cfg.position(to), to)));
        let (_, next) = pending.pop_first()?;
        if pending.is_empty() {
            break Some(next);
        }
        cfg.predecessors(next).iter().all(|from| *from == head || inner.contains(from)).then_some(())?;
        inner.push(next);
    };
    let entry = split_block(func, head, start);
    let first = split_block(func, entry, 0);
    inner.insert(0, first);
    let exit = match join {
        Some(join) => split_predecessors(
            func,
            join,
            &inner.iter().copied().filter(|&from| func.successors(from).contains(&join)).collect_vec(),
        ),
        None => {
            let exit = split_block(func, first, func.blocks[first].insts.len() - 1);
            split_block(func, exit, 0);
            exit
        }
    };
    Some(Nest { entry, exit, blocks: [entry].into_iter().chain(inner).chain([exit]).collect() })
}
