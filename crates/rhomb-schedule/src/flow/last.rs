//! The sources that reach one convex set of sink accesses.
//!
//! Sources are tried by the *level* at which they come before the sink: the step of the schedule that decides.
//! Deeper levels are later, so each level only sees the sink accesses that deeper ones left without a certain
//! write. Within a level, a parametric integer program gives the last write of each source, and those compete.

use itertools::Itertools;
use rhomb_sets::{Aff, Budget, Constraint, Optimum, Polyhedron, Region, Solver, Term, Var};

use super::{Access, Effect};
use crate::schedules::strand::Strand;
use crate::{ScheduleError, vars};

pub(super) struct Source<'a> {
    access: Access<'a>,
    effect: Effect,
    /// The variables whose lexicographic optimum is the last instance, each with whether it is to be greatest.
    goals: Vec<(Var, bool)>,
    /// Whether the times alone determine the instance.
    is_injective: bool,
}

impl<'a> Source<'a> {
    pub fn new(mut access: Access<'a>, effect: Effect) -> Self {
        let (strand, mut goals) = (&mut access.strand, Vec::<(Var, bool)>::new());
        for time in strand.times().cloned().collect_vec() {
            let is_new = |var| vars::is_iterator(var) && goals.iter().all(|goal| goal.0 != var);
            match time.terms().iter().filter(|(term, _)| term.mentions(&is_new)).collect_vec()[..] {
                [] => {}
                // Once the earlier goals are fixed, this time rises or falls with one iterator.
                [(Term::Var(var), coefficient)] => goals.push((*var, *coefficient > 0)),
                _ => {
                    let var = vars::iterator(strand.n_iterators);
                    strand.domain = strand.domain.with([Constraint::equal(var, time)]);
                    strand.n_iterators += 1;
                    goals.push((var, true));
                }
            }
        }
        let rest =
            (0..strand.n_iterators).map(vars::iterator).filter(|&var| goals.iter().all(|goal| goal.0 != var));
        let is_used = |&var: &Var| {
            strand.domain.constraints().iter().any(|c| c.uses(var))
                || strand.coordinates.iter().any(|c| c.uses(var))
        };
        let rest = rest.filter(is_used).collect_vec();
        let is_injective = !access.instance().iter().any(|value| value.mentions(|var| rest.contains(&var)));
        goals.extend(rest.into_iter().map(|var| (var, true)));
        Self { access, effect, goals, is_injective }
    }
}

/// Dependences from one source.
pub(super) struct Reach<'s, 'a> {
    pub source: &'s Access<'a>,
    /// Over the sink's iterators, and those of the source that `instance` still has.
    pub pairs: Polyhedron,
    pub instance: Vec<Aff>,
    pub is_must: bool,
}

pub(super) struct Answer<'s, 'a> {
    pub reaches: Vec<Reach<'s, 'a>>,
    /// The sink accesses with no certain write or kill before them.
    pub open: Vec<Polyhedron>,
    /// Those of them that no possible write reaches either.
    pub unreached: Vec<Polyhedron>,
}

/// The instances of a source that access the sink's element before it, at one level.
struct Candidate<'s, 'a> {
    level: usize,
    source: &'s Source<'a>,
    pairs: Polyhedron,
}

/// The last instance of a candidate, as a function of the sink's iterators on `domain`.
struct Last<'c, 's, 'a> {
    candidate: &'c Candidate<'s, 'a>,
    domain: Polyhedron,
    values: Vec<Aff>,
}

impl<'a> Last<'_, '_, 'a> {
    fn at(&self, value: &Aff) -> Aff {
        value.substitute(&|var| {
            Some(self.values[self.candidate.source.goals.iter().position(|goal| goal.0 == var)?].clone())
        })
    }

    fn strand(&self) -> Strand<'a> {
        let mut strand = self.candidate.source.access.strand.clone();
        strand.map_values(|value| Some(self.at(value)));
        strand
    }
}

struct Search<'s, 'a, 'b> {
    sink: &'b Access<'b>,
    reaches: Vec<Reach<'s, 'a>>,
    /// The sink accesses that more than a single certain write may reach.
    uncertain: Vec<Polyhedron>,
    budget: &'b Budget,
}

pub(super) fn reach<'s, 'a>(
    sink: &Access,
    sources: &'s [Source<'a>],
    budget: &Budget,
) -> Result<Answer<'s, 'a>, ScheduleError> {
    let mut candidates = Vec::new();
    for source in sources.iter().filter(|source| source.access.array == sink.array) {
        budget.spend(1)?;
        let same_element =
            source.access.element().iter().zip(sink.element()).map(|(a, b)| Constraint::equal(a, b));
        let pairs = source.access.strand.domain.with(same_element);
        let ways =
            if pairs.is_plainly_empty() { Vec::new() } else { source.access.strand.precedes(&sink.strand).0 };
        candidates.extend(ways.into_iter().map(|(level, order)| Candidate {
            level,
            source,
            pairs: pairs.intersect(&order),
        }));
    }
    candidates.retain(|candidate| !candidate.pairs.is_plainly_empty());
    candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.level));
    let mut search = Search { sink, reaches: Vec::new(), uncertain: Vec::new(), budget };
    let mut open =
        if sink.strand.domain.is_empty(budget)? { Vec::new() } else { vec![sink.strand.domain.clone()] };
    for level in candidates.chunk_by(|a, b| a.level == b.level) {
        for part in std::mem::take(&mut open) {
            open.extend(search.level(level, part)?);
        }
    }
    let (uncertain, mut reaches) = (Region::from_iter(search.uncertain), Vec::new());
    for reach in search.reaches {
        if !reach.is_must || uncertain.is_plainly_empty() {
            reaches.push(reach);
            continue;
        }
        let certain = Region::from(reach.pairs.clone()).subtract(&uncertain, budget)?;
        if certain.parts() != std::slice::from_ref(&reach.pairs) {
            reaches.push(Reach {
                pairs: reach.pairs,
                instance: reach.instance.clone(),
                is_must: false,
                ..reach
            });
        }
        reaches.extend(certain.into_parts().into_iter().map(|pairs| Reach {
            pairs,
            instance: reach.instance.clone(),
            ..reach
        }));
    }
    let unreached = Region::from_iter(open.iter().cloned()).subtract(&uncertain, budget)?.into_parts();
    Ok(Answer { reaches, open, unreached })
}

impl<'s, 'a> Search<'s, 'a, '_> {
    /// Finds what reaches `part` at one level, and returns what is left of it.
    fn level(
        &mut self,
        candidates: &[Candidate<'s, 'a>],
        part: Polyhedron,
    ) -> Result<Vec<Polyhedron>, ScheduleError> {
        let (budget, mut lasts, mut left) = (self.budget, Vec::new(), vec![part.clone()]);
        for candidate in candidates.iter().filter(|candidate| candidate.source.effect != Effect::May) {
            let (is_first, mut empty) = (lasts.is_empty(), Vec::new());
            let before = lasts.len();
            let context = Solver::new(&part).with_feasible(&[]);
            for solution in candidate.pairs.lex_optimum(&candidate.source.goals, context, is_first, budget)? {
                match solution.optimum {
                    Optimum::Empty => empty.push(solution.domain),
                    Optimum::Unbounded => {
                        return Err(ScheduleError::NoLastWrite(self.sink.strand.tuple.clone()));
                    }
                    Optimum::Value(values) => lasts.push(Last { candidate, domain: solution.domain, values }),
                }
            }
            if is_first && !lasts.is_empty() {
                left = empty;
            } else if lasts.len() > before {
                let found = lasts[before..].iter().map(|last| last.domain.clone()).collect();
                left = Region::from_iter(left).subtract(&found, budget)?.into_parts();
            }
        }
        let is_alone = candidates.iter().all(|c| c.source.effect != Effect::May)
            && lasts.iter().map(|last| last.candidate as *const _).all_equal();
        let strands = if is_alone { Vec::new() } else { lasts.iter().map(Last::strand).collect() };
        for (index, last) in lasts.iter().enumerate() {
            let (mut lost, mut tied) = (Vec::new(), Vec::new());
            for (other, strand) in
                lasts.iter().zip(&strands).filter(|(other, _)| !std::ptr::eq(other.candidate, last.candidate))
            {
                let (ways, tie) = strands[index].precedes(strand);
                lost.extend(ways.into_iter().map(|(_, way)| way.intersect(&other.domain)));
                tied.push(tie.intersect(&other.domain));
            }
            for domain in
                Region::from(last.domain.clone()).subtract(&Region::from_iter(lost), budget)?.into_parts()
            {
                self.uncertain.extend(tied.iter().map(|tie| tie.intersect(&domain)));
                self.report(last, domain)?;
            }
        }
        for candidate in candidates.iter().filter(|candidate| candidate.source.effect == Effect::May) {
            let (source, pairs) = (&candidate.source.access, candidate.pairs.intersect(&part));
            if pairs.is_empty(budget)? {
                continue;
            }
            let killed = lasts.iter().zip(&strands).flat_map(|(last, strand)| {
                source.strand.precedes(strand).0.into_iter().map(|(_, way)| way.intersect(&last.domain))
            });
            for pairs in Region::from(pairs).subtract(&killed.collect(), budget)?.into_parts() {
                self.uncertain.extend(project_sources(&pairs, budget)?);
                self.reaches.push(Reach {
                    source,
                    pairs,
                    instance: source.instance().to_vec(),
                    is_must: false,
                });
            }
        }
        Ok(left)
    }

    /// Records that `last` is not overwritten before the sink accesses in `domain`.
    fn report(&mut self, last: &Last<'_, 's, 'a>, domain: Polyhedron) -> Result<(), ScheduleError> {
        let Source { access: source, effect, is_injective, .. } = last.candidate.source;
        if *effect == Effect::Kill {
            return Ok(());
        }
        let (is_must, instance) =
            (*effect == Effect::Must, source.instance().iter().map(|value| last.at(value)).collect_vec());
        if !is_injective {
            let same_time = source.strand.times().map(|time| Constraint::equal(time, last.at(time)));
            let peers = last.candidate.pairs.intersect(&domain).with(same_time);
            for way in Region::lex_less(source.instance(), &instance)
                .parts()
                .iter()
                .chain(Region::lex_less(&instance, source.instance()).parts())
            {
                let pairs = peers.intersect(way);
                if !pairs.is_empty(self.budget)? {
                    self.uncertain.extend(project_sources(&pairs, self.budget)?);
                    self.reaches.push(Reach {
                        source,
                        pairs,
                        instance: source.instance().to_vec(),
                        is_must: false,
                    });
                }
            }
        }
        self.reaches.push(Reach { source, pairs: domain, instance, is_must });
        Ok(())
    }
}

fn project_sources(pairs: &Polyhedron, budget: &Budget) -> Result<Vec<Polyhedron>, ScheduleError> {
    Ok(pairs.project(|var| matches!(vars::role(var), vars::Role::Iterator(_)), budget)?.into_parts())
}
