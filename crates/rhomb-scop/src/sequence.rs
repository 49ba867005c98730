//! Nests that follow each other, as one model.

use itertools::Itertools;
use rhomb_ir::{BlockId, Function, InstId, Module, Op};
use rhomb_sets::Budget;

use crate::detect::{analysed, model, nest};
use crate::{Declined, Nest, Options, Scop, build};

/// At most this many blocks and single loops may stand between two nests.
const MAX_BETWEEN: usize = 8;

/// The blocks after `first` and before `second`, if control always goes from one to the other.
fn between(source: &build::Source, first: &Nest, second: &Nest) -> Option<Vec<BlockId>> {
    let (mut blocks, mut last) = (Vec::new(), first.exit);
    for _ in 0..MAX_BETWEEN {
        let &[next] = source.func.successors(last) else { return None };
        match source.loops.headed_by(next) {
            Some(id) => blocks.extend(&nest(source, id).ok().filter(|own| own.entry == last)?.blocks[1..]),
            None if source.cfg.predecessors(next) != [last] => return None,
            None if next == second.entry => return Some(blocks),
            None => blocks.push(next),
        }
        last = *blocks.last()?;
    }
    None
}

/// For each two neighbours among `nests`, whether the second always runs soon after the first.
pub fn follows(module: &Module, func: &Function, nests: &[&Nest]) -> Vec<bool> {
    analysed(module, func, |source| {
        nests.iter().tuple_windows().map(|(a, b)| between(source, a, b).is_some()).collect()
    })
}

/// The model of nests that follow each other, with all that stands between them.
pub fn sequence(
    module: &Module,
    func: &Function,
    nests: &[&Nest],
    options: &Options,
    budget: &Budget,
) -> Result<(Nest, Scop), Declined> {
    let mut whole = nests[0].clone();
    analysed(module, func, |source| {
        for next in &nests[1..] {
            whole.blocks.extend(between(source, &whole, next).ok_or(Declined::IrregularControl)?);
            whole.blocks.extend(&next.blocks);
            whole.exit = next.exit;
        }
        // A later nest may look through a value from between two of these, and need an operand that is not handed on.
        let is_inside = |id: InstId| source.homes[id].is_some_and(|home| whole.blocks[1..].contains(&home));
        let is_plain = |id: InstId| {
            source.homes[id].and_then(|home| source.loops.innermost(home))
                != source.loops.innermost(whole.entry)
                || func[id].op == Op::Phi
                || !func[id].args.iter().filter_map(|arg| arg.inst()).any(is_inside)
        };
        whole
            .escaping_values(func)
            .into_iter()
            .find(|&id| !is_plain(id))
            .map_or(Ok(()), |id| Err(Declined::UnsupportedValue(id)))
    })?;
    model(module, func, &whole, options, budget).map(|scop| (whole, scop))
}
