//! Domains: for which values of the iterators each piece of the nest runs.
//!
//! Blocks are grouped into *segments*, which run from start to end whenever they are entered. A branch on
//! an affine condition ends a segment and divides its domain. A branch on data stays inside one, and the
//! blocks up to its join are *guarded*, as are those of a loop that depends on data.
//! A loop's body is first walked as if the loop never ended; then the
//! iterations after the first exit are removed. Paths that abort are assumed not to be taken.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_analysis::LoopId;
use rhomb_ir::{BlockId, IntPredicate, Op};
use rhomb_schedule::vars;
use rhomb_sets::{Budget, Constraint, Region};

use super::Scope;
use super::affine::Evaluator;
use crate::Declined;

/// A domain may have this many parts.
const MAX_PARTS: usize = 12;

pub(super) enum Obstacle {
    Declined(Declined),
    /// The walk can start again with this loop as an opaque one.
    DataDependentLoop(LoopId),
}

impl<T: Into<Declined>> From<T> for Obstacle {
    fn from(declined: T) -> Self {
        Self::Declined(declined.into())
    }
}

pub(super) struct Segment {
    /// In an order in which each loop's blocks are together.
    pub blocks: Vec<BlockId>,
    pub domain: Region,
    /// Each block that control can go to next, and from which instances.
    pub exits: Vec<(BlockId, Region)>,
}

pub(super) struct Flow {
    pub segments: Vec<Segment>,
    pub segment_of: SecondaryMap<BlockId, usize>,
    pub guarded: SecondaryMap<BlockId, bool>,
    /// The instances of blocks that must not happen: they abort, or start a loop that never ends.
    pub forbidden: Vec<Region>,
}

impl Flow {
    pub fn domain(&self, block: BlockId) -> &Region {
        &self.segments[self.segment_of[block]].domain
    }
}

pub(super) fn build<'a>(
    scope: Scope<'a>,
    evaluator: &mut Evaluator<'a>,
    budget: &Budget,
) -> Result<Flow, Obstacle> {
    let flow = Flow {
        segments: Vec::new(),
        segment_of: SecondaryMap::with_default(usize::MAX),
        guarded: SecondaryMap::new(),
        forbidden: Vec::new(),
    };
    let mut walker = Walker { scope, evaluator, budget, flow, arrivals: SecondaryMap::new() };
    walker.arrivals[scope.nest.entry] = Region::universe();
    walker.walk(&scope.nest.blocks, None)?;
    Ok(walker.flow)
}

struct Walker<'a, 'b> {
    scope: Scope<'a>,
    evaluator: &'b mut Evaluator<'a>,
    budget: &'b Budget,
    flow: Flow,
    /// The instances of each block that the edges seen so far lead to.
    arrivals: SecondaryMap<BlockId, Region>,
}

impl Walker<'_, '_> {
    fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.scope.loops_around(block).pop()
    }

    fn is_opaque(&self, block: BlockId) -> bool {
        self.scope.all_loops_around(block).iter().any(|id| self.scope.opaque.contains(id))
    }

    fn simplified(&self, region: &Region) -> Result<Region, Declined> {
        let simple = region.coalesce(self.budget)?;
        if simple.parts().len() > MAX_PARTS {
            Err(Declined::TooMany("cases in its conditions"))
        } else {
            Ok(simple)
        }
    }

    /// Walks one iteration of `current`, or the nest's top level.
    fn walk(&mut self, blocks: &[BlockId], current: Option<LoopId>) -> Result<(), Obstacle> {
        for &block in blocks {
            if self.flow.segment_of[block] != usize::MAX {
                continue;
            }
            let domain = self.simplified(&self.arrivals[block])?;
            match self.innermost(block) {
                Some(inner) if Some(inner) != current => self.walk_loop(inner, domain)?,
                _ => self.walk_segment(block, domain)?,
            }
        }
        Ok(())
    }

    fn walk_loop(&mut self, id: LoopId, mut entry: Region) -> Result<(), Obstacle> {
        let (loops, budget) = (self.scope.source.loops, self.budget);
        let (iterator, earlier) = (vars::iterator(self.scope.depth(id)), vars::between(0));
        let (first_segment, first_forbidden) = (self.flow.segments.len(), self.flow.forbidden.len());
        self.arrivals[loops[id].header] = entry.intersect(&self.evaluator.enter_loop(id), budget)?;
        self.walk(&loops[id].blocks, Some(id))?;

        let leaving = |segments: &[Segment]| {
            segments[first_segment..]
                .iter()
                .flat_map(|segment| &segment.exits)
                .filter(|(to, _)| !loops.contains(id, *to))
                .cloned()
                .collect_vec()
        };
        let exits =
            leaving(&self.flow.segments).iter().fold(Region::empty(), |all, (_, exit)| all.union(exit));
        let ends = exits.project(|var| var == iterator, budget)?;
        let endless = entry.subtract(&ends, budget)?;
        let exits_earlier = exits
            .substitute(&|var| (var == iterator).then(|| earlier.into()))
            .intersect(&Constraint::lt(earlier, iterator).into(), budget)?;
        let unreached = exits_earlier.project(|var| var == earlier, budget)?.union(&endless);
        let trim = |region: &mut Region| {
            let reached = region.subtract(&unreached, budget)?;
            if reached != *region {
                *region = reached.coalesce(budget)?;
            }
            Ok::<_, Declined>(())
        };
        for segment in &mut self.flow.segments[first_segment..] {
            segment.exits.iter_mut().map(|(_, exit)| exit).chain([&mut segment.domain]).try_for_each(trim)?;
        }
        self.flow.forbidden[first_forbidden..].iter_mut().try_for_each(trim)?;
        entry = entry.subtract(&endless, budget)?;
        self.flow.forbidden.push(endless);

        let exits = leaving(&self.flow.segments);
        self.evaluator.leave_loop(
            id,
            &exits.iter().fold(Region::empty(), |all, (_, exit)| all.union(exit)),
            budget,
        )?;
        let single_target = exits.iter().map(|(to, _)| to).all_equal();
        for (to, exit) in exits {
            if self.innermost(to) != self.scope.loops_around(loops[id].header).into_iter().rev().nth(1) {
                return Err(Declined::IrregularControl.into());
            }
            let arriving =
                if single_target { entry.clone() } else { exit.project(|var| var == iterator, budget)? };
            self.arrivals[to] = self.arrivals[to].union(&arriving);
        }
        Ok(())
    }

    fn walk_segment(&mut self, head: BlockId, domain: Region) -> Result<(), Obstacle> {
        let super::Source { func, cfg, loops, .. } = self.scope.source;
        let (mut blocks, mut last) = (vec![head], head);
        let exits = loop {
            let next = match self.affine_exits(last, &domain)? {
                Some(exits) if exits.len() == 1 && !self.is_opaque(exits[0].0) => exits[0].0,
                Some(exits) if exits.len() == 1 => self.guard_until_join(last, &mut blocks)?,
                Some(exits) => break exits,
                None => self.guard_until_join(last, &mut blocks)?,
            };
            let continues = self.innermost(next) == self.innermost(head)
                && loops.headed_by(next).is_none()
                && [last, next].iter().all(|&block| self.scope.block_operation(block).is_none());
            if !continues || !cfg.predecessors(next).iter().all(|from| blocks.contains(from)) {
                break vec![(next, domain.clone())];
            }
            blocks.push(next);
            last = next;
        };
        for (to, exit) in &exits {
            let is_join = self.innermost(*to) == self.innermost(head)
                && loops.headed_by(*to).is_none()
                && func.phis(*to).next().is_some();
            if is_join && !blocks.iter().any(|&from| from != last && func.successors(from).contains(to)) {
                self.evaluator.edges.insert((last, *to), exit.disjoint(self.budget)?);
            }
            if self.innermost(head).is_none_or(|id| loops.contains(id, *to)) {
                self.arrivals[*to] = self.arrivals[*to].union(exit);
            }
        }
        blocks.sort_by_cached_key(|&block| {
            loops
                .around(block)
                .map(|id| loops[id].header)
                .collect_vec()
                .into_iter()
                .rev()
                .chain([block])
                .map(|block| cfg.position(block))
                .collect_vec()
        });
        blocks.iter().for_each(|&block| self.flow.segment_of[block] = self.flow.segments.len());
        self.flow.segments.push(Segment { blocks, domain, exits });
        Ok(())
    }

    /// Divides `domain` among the successors of `block`; `None` if its branch depends on data.
    fn affine_exits(
        &mut self,
        block: BlockId,
        domain: &Region,
    ) -> Result<Option<Vec<(BlockId, Region)>>, Declined> {
        let func = self.scope.source.func;
        let branch = &func[func.terminator(block)];
        let mut ways: Vec<(BlockId, Region)> = Vec::new();
        match (&branch.op, &branch.args[..]) {
            _ if block == self.scope.nest.exit => return Ok(Some(ways)),
            (Op::Br, &[condition])
                if let Ok(stays) =
                    branch.labels.iter().positions(|&to| self.scope.contains(to)).exactly_one() =>
            {
                return Ok(self
                    .evaluator
                    .require(condition, stays == 0, block)
                    .map(|()| vec![(branch.labels[stays], domain.clone())]));
            }
            (Op::Br, &[condition]) => {
                let Some(test) = self.evaluator.condition(condition, block) else { return Ok(None) };
                for (&to, holds) in branch.labels.iter().zip([true, false]) {
                    ways.push((to, domain.intersect(&test.region(holds), self.budget)?));
                }
            }
            _ => {
                let mut rest = domain.clone();
                for (&case, &to) in branch.args.iter().zip(&branch.labels).skip(1) {
                    let Some(test) = self.evaluator.compare(IntPredicate::Eq, branch.args[0], case, block)
                    else {
                        return Ok(None);
                    };
                    ways.push((to, rest.intersect(&test.region(true), self.budget)?));
                    rest = rest.intersect(&test.region(false), self.budget)?;
                }
                ways.push((branch.labels[0], rest));
            }
        }
        self.flow
            .forbidden
            .extend(ways.extract_if(.., |(to, _)| !self.scope.contains(*to)).map(|(_, aborting)| aborting));
        ways.sort();
        Ok(Some(
            ways.into_iter()
                .coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1.union(&b.1))) } else { Err((a, b)) })
                .collect(),
        ))
    }

    /// Adds to `blocks` all that lies between the data-dependent branch of `fork`, or the opaque loop after
    /// it, and the join, which is returned.
    fn guard_until_join(&mut self, fork: BlockId, blocks: &mut Vec<BlockId>) -> Result<BlockId, Obstacle> {
        let super::Source { func, cfg, loops, .. } = self.scope.source;
        let (own, branch) = (self.innermost(fork), func.terminator(fork));
        let (mut pending, mut added) = (BTreeSet::new(), vec![fork]);
        loop {
            for &to in added
                .iter()
                .flat_map(|&block| func.successors(block))
                .filter(|&&to| !(added.contains(&to) && self.is_opaque(to)))
            {
                match own {
                    _ if !self.scope.contains(to) => {
                        return Err(Declined::DataDependentControl(branch).into());
                    }
                    Some(own) if !loops.contains(own, to) || to == loops[own].header => {
                        return Err(if self.scope.depth(own) > 0 {
                            Obstacle::DataDependentLoop(own)
                        } else {
                            Declined::NonAffineBound(branch).into()
                        });
                    }
                    _ => pending.insert((cfg.position(to), to)),
                };
            }
            let (_, block) = pending.pop_first().ok_or(Declined::NonAffineBound(branch))?;
            if pending.is_empty() && !self.is_opaque(block) {
                return Ok(block);
            }
            added = match loops.headed_by(block) {
                Some(inner) if self.is_opaque(block) => loops[inner].blocks.clone(),
                Some(inner) => return Err(Obstacle::DataDependentLoop(inner)),
                None => vec![block],
            };
            blocks.extend(&added);
            if !cfg.predecessors(block).iter().all(|from| blocks.contains(from))
                || added.iter().any(|&block| self.scope.block_operation(block).is_some())
            {
                return Err(Declined::DataDependentControl(branch).into());
            }
            added.iter().for_each(|&block| self.flow.guarded[block] = true);
        }
    }
}
