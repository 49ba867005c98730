//! Finding the nests of a function.
//!
//! Each outermost loop is a candidate. Where one has no model, the loops inside it are candidates instead.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_analysis::{LoopId, Loops, is_dead_end};
use rhomb_ir::{BlockId, Cfg, Dominators, Function, InstId, Location, Module, Op, Value};
use rhomb_sets::{Budget, Set};

use crate::{Declined, Scop, build, strides};

/// The steps that modelling one nest may take.
const STEPS_PER_NEST: u64 = 3_000_000;

/// The blocks that a model stands for.
#[derive(Clone, Debug)]
pub struct Nest {
    /// An empty block before the code, such as a loop's preheader.
    pub entry: BlockId,
    /// The block through which the loop ends normally. It holds only phis and a jump.
    pub exit: BlockId,
    /// From `entry` to `exit`, in reverse post-order. Paths that abort or throw are not among them.
    pub blocks: Vec<BlockId>,
}

/// How finely blocks are split into statements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Granularity {
    /// One statement for each run of straight-line code.
    Block,
    /// Stores that share no computed value are separate statements.
    IndependentScalars,
    /// Each store is a statement, with its own copy of any cheap value that it shares.
    #[default]
    Store,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Nests with fewer levels of loops are passed over.
    pub min_depth: usize,
    /// Also look inside the nests whose models have an indirect store, which must then not be replaced.
    pub skip_indirect_stores: bool,
    pub granularity: Granularity,
    /// What the user promises of parameters, by their names in the IR. It is checked at run time.
    pub context: Option<Set>,
}

#[derive(Debug)]
pub struct Detected {
    pub location: Option<Location>,
    pub last_line: Option<u32>,
    /// How many loops stand around the nest, and how deep it is itself.
    pub outer_loops: usize,
    pub depth: usize,
    pub model: Result<(Nest, Scop), Declined>,
    /// Models for the likely values of its strides, which each check for themselves.
    pub versions: Vec<(Nest, Scop)>,
}

/// Runs `work` with the analyses of `func`.
pub(crate) fn analysed<T>(module: &Module, func: &Function, work: impl FnOnce(&build::Source) -> T) -> T {
    let cfg = &Cfg::new(func);
    let dominators = &Dominators::new(cfg);
    work(&build::Source {
        module,
        func,
        cfg,
        dominators,
        loops: &Loops::new(cfg, dominators),
        homes: &func.inst_blocks(),
    })
}

pub(crate) fn model(
    module: &Module,
    func: &Function,
    nest: &Nest,
    options: &Options,
    budget: &Budget,
) -> Result<Scop, Declined> {
    analysed(module, func, |source| {
        budget.limited(STEPS_PER_NEST, |budget| build::build(source, nest, options, &[], budget))
    })
}

/// The candidates of a canonical function, outer ones first.
pub fn detect(module: &Module, func: &Function, options: &Options, budget: &Budget) -> Vec<Detected> {
    analysed(module, func, |source| candidates(source, options, budget))
}

fn candidates(source: &build::Source, options: &Options, budget: &Budget) -> Vec<Detected> {
    let build::Source { module, func, loops, .. } = *source;
    let mut depths = SecondaryMap::<LoopId, usize>::with_default(1);
    for id in loops.ids().rev() {
        if let Some(parent) = loops[id].parent {
            depths[parent] = depths[parent].max(depths[id] + 1);
        }
    }
    let (mut found, mut declined) = (Vec::new(), SecondaryMap::<LoopId, bool>::new());
    let mut has_versions = SecondaryMap::<LoopId, bool>::new();
    for id in loops.ids().filter(|&id| depths[id] >= options.min_depth) {
        if loops[id].parent.is_none_or(|parent| declined[parent]) {
            let build = |nest: Nest, assumed: &[(Value, i64)]| {
                let scop = budget.limited(STEPS_PER_NEST, |budget| {
                    build::build(source, &nest, options, assumed, budget)
                })?;
                Ok((nest, scop))
            };
            let (nest, mut versions) = (nest(source, id), Vec::new());
            if let (Ok(nest), None) = (&nest, loops[id].parent.filter(|&parent| has_versions[parent])) {
                // Two kernels cannot hand on the same values.
                let likely = strides::likely_values(source, nest)
                    .into_iter()
                    .filter(|_| nest.escaping_values(func).is_empty());
                versions.extend(likely.filter_map(|assumed| build(nest.clone(), &assumed).ok()));
            }
            has_versions[id] =
                !versions.is_empty() || loops[id].parent.is_some_and(|parent| has_versions[parent]);
            let model = nest.and_then(|nest| build(nest, &[]));
            declined[id] = model
                .as_ref()
                .map_or(true, |(_, scop)| options.skip_indirect_stores && scop.has_indirect_store());
            let latch = &func[func.terminator(loops[id].latches[0])];
            let (location, last_line) = (module.loop_location(latch), module.loop_end(latch));
            found.push(Detected {
                location,
                last_line,
                outer_loops: loops[id].depth - 1,
                depth: depths[id],
                model,
                versions,
            });
        }
    }
    found
}

pub(crate) fn nest(source: &build::Source, id: LoopId) -> Result<Nest, Declined> {
    let build::Source { func, cfg, loops, .. } = *source;
    let entries =
        cfg.predecessors(loops[id].header).iter().copied().filter(|&from| !loops.contains(id, from));
    let mut exits = loops.exits(func, id).into_iter().map(|(_, to)| to).sorted().dedup().collect_vec();
    if exits.len() > 1 {
        // Where every way out is a dead end, as before `exit(0)`, the loop's own test is the normal one.
        let tested = |to: &BlockId| {
            [loops[id].header, loops[id].latches[0]].iter().any(|&from| func.successors(from).contains(to))
        };
        let all_dead = exits.iter().all(|&to| is_dead_end(func, to));
        exits.retain(|to| if all_dead { tested(to) } else { !is_dead_end(func, *to) });
    }
    let (Ok(entry), &[exit]) = (entries.exactly_one(), &exits[..]) else {
        return Err(Declined::IrregularControl);
    };
    let is_bare = |block: BlockId| {
        func.blocks[block].insts.len() == func.phis(block).count() + 1 && func.successors(block).len() == 1
    };
    if !is_bare(entry)
        || !is_bare(exit)
        || !cfg.predecessors(exit).iter().all(|&from| loops.contains(id, from))
    {
        return Err(Declined::IrregularControl);
    }
    Ok(Nest {
        entry,
        exit,
        blocks: [entry].into_iter().chain(loops[id].blocks.iter().copied()).chain([exit]).collect(),
    })
}

impl Nest {
    /// The values of the nest that code after its normal end uses.
    pub fn escaping_values(&self, func: &Function) -> Vec<InstId> {
        let mut own = SecondaryMap::<InstId, bool>::new();
        func.insts_in(&self.blocks).for_each(|(_, id)| own[id] = true);
        let mut after = SecondaryMap::<BlockId, bool>::new();
        let mut waiting = vec![self.exit];
        while let Some(block) = waiting.pop() {
            if block != self.entry && !std::mem::replace(&mut after[block], true) {
                waiting.extend(func.successors(block));
            }
        }
        let uses = func
            .all_insts()
            .filter(|&(block, id)| block != self.exit && !func[id].is_debug())
            .flat_map(|(block, id)| {
                let inst = &func[id];
                inst.args.iter().enumerate().map(move |(k, arg)| {
                    (if inst.op == Op::Phi { inst.labels[k] } else { block }, arg.inst())
                })
            });
        uses.filter(|&(block, _)| after[block])
            .filter_map(|(_, used)| used)
            .filter(|&id| own[id])
            .sorted()
            .dedup()
            .collect()
    }
}
