//! Transitive closure (Verdoolaege, Cohen and Beletska, "Transitive closures of affine integer tuple relations
//! and their overapproximations", 2011).
//!
//! The closure need not be affine, so the result contains it and comes with a flag that says it is no more. The
//! domains and ranges of all parts fall into groups that do not overlap, and Floyd and Warshall's algorithm joins
//! paths between groups. Within a group, a path of length `k` moves by a sum of `k` of the parts' differences,
//! and such sums have an affine description. Induction on `k` then tests whether every such pair is a path.

use itertools::{Itertools, iproduct};

use crate::{
    Aff, Budget, Constraint, Error, Map, Optimum, Polyhedron, Region, Set, Solver, Term, Tuple, UnionMap, Var,
};

/// If composing this many times adds nothing more, the closure is the union of the powers.
const MAX_POWERS: usize = 3;
/// The steps that each attempt to prove or to improve a closure may take.
const ATTEMPT_STEPS: u64 = 3_000_000;

impl Map {
    /// A relation that contains the transitive closure, and whether it is known to equal it.
    ///
    /// ```
    /// # use rhomb_sets::{Budget, Map};
    /// let step: Map = "[n] -> { [i] -> [i + 1] : 0 <= i < n }".parse()?;
    /// let (closure, is_exact) = step.transitive_closure(&Budget::default())?;
    /// assert!(is_exact && closure.is_equal(&"[n] -> { [i] -> [j] : 0 <= i < j <= n }".parse()?, &Budget::default())?);
    /// # Ok::<(), rhomb_sets::Error>(())
    /// ```
    pub fn transitive_closure(&self, budget: &Budget) -> Result<(Self, bool), Error> {
        let (closure, is_exact) = UnionMap::from(self.clone()).transitive_closure(budget)?;
        Ok((closure.get(self).unwrap_or(self).clone(), is_exact))
    }
}

impl UnionMap {
    /// Like [`Map::transitive_closure`], with paths through several spaces.
    pub fn transitive_closure(&self, budget: &Budget) -> Result<(Self, bool), Error> {
        let whole = self.coalesce(budget)?;
        let parts = whole
            .members()
            .iter()
            .flat_map(|map| map.region().parts().iter().map(|part| map.with_region(part.clone())));
        let parts = parts.collect_vec();
        let ends: Vec<Set> =
            parts.iter().flat_map(|part| [part.domain(budget), part.range(budget)]).try_collect()?;
        let mut groups = (0..ends.len()).collect_vec();
        for (a, b) in (0..ends.len()).tuple_combinations() {
            let (kept, merged) = (groups[a], groups[b]);
            if kept != merged
                && ends[a].tuple() == ends[b].tuple()
                && !ends[a].is_disjoint(&ends[b], budget)?
            {
                groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
            }
        }
        let mut paths = Paths::new();
        for (part, (&from, &to)) in parts.into_iter().zip(groups.iter().tuples()) {
            add(&mut paths, (from, to), part, budget)?;
        }
        let mut is_exact = true;
        for &via in groups.iter().sorted().dedup() {
            let ending = |paths: &Paths, end: fn(&(usize, usize)) -> usize| {
                let found = paths.iter().filter(|(key, _)| end(key) == via && key.0 != key.1);
                found.map(|(key, map)| (*key, map.clone())).collect_vec()
            };
            let leaving = ending(&paths, |key| key.0);
            if let Some(cycles) = paths.remove(&(via, via)) {
                let (cycles, exact) = close(&cycles, budget)?;
                is_exact &= exact;
                for (key, map) in ending(&paths, |key| key.1) {
                    add(&mut paths, key, map.then(&cycles, budget)?, budget)?;
                }
                for (key, map) in &leaving {
                    add(&mut paths, *key, cycles.then(map, budget)?, budget)?;
                }
                paths.insert((via, via), cycles);
            }
            for ((from, first), (to, second)) in iproduct!(&ending(&paths, |key| key.1), &leaving) {
                add(&mut paths, (from.0, to.1), first.then(second, budget)?, budget)?;
            }
        }
        Ok((Self::new(self.params(), paths.into_values(), budget)?.coalesce(budget)?, is_exact))
    }
}

/// The known paths from one group to another.
type Paths = std::collections::BTreeMap<(usize, usize), Map>;

fn add(paths: &mut Paths, key: (usize, usize), more: Map, budget: &Budget) -> Result<(), Error> {
    let all = paths.get(&key).map_or(Ok(more.clone()), |known| known.union(&more))?.coalesce(budget)?;
    if !all.region().is_plainly_empty() {
        paths.insert(key, all);
    }
    Ok(())
}

/// The result of `work`, or `None` if it takes too long.
fn attempt<T>(
    budget: &Budget,
    work: impl FnOnce(&Budget) -> Result<Option<T>, Error>,
) -> Result<Option<T>, Error> {
    match budget.limited(ATTEMPT_STEPS, work) {
        Err(Error::OverBudget(_)) if budget.remaining() > 0 => Ok(None),
        result => result,
    }
}

/// The union of the powers of `step`, if the first few are all there is.
fn few_powers(step: &Map, count: usize, budget: &Budget) -> Result<Option<Map>, Error> {
    let (mut all, mut last) = (step.clone(), step.clone());
    for _ in 0..count {
        last = last.then(step, budget)?.coalesce(budget)?;
        if last.is_subset(&all, budget)? {
            return Ok(Some(all));
        }
        all = all.union(&last)?.coalesce(budget)?;
    }
    Ok(None)
}

/// The closure of a relation from a tuple to itself.
fn close(step: &Map, budget: &Budget) -> Result<(Map, bool), Error> {
    if let Some(closed) = attempt(budget, |budget| few_powers(step, 1, budget))? {
        return Ok((closed, true));
    }
    let (closure, is_exact) = by_differences(step, budget)?;
    if is_exact {
        return Ok((closure, true));
    }
    let exact = match attempt(budget, |budget| few_powers(step, MAX_POWERS, budget))? {
        None => attempt(budget, |budget| in_stages(step, budget))?,
        found => found,
    };
    if let Some(exact) = exact {
        return Ok((exact, true));
    }
    // Every longer path starts with a step, which excludes some pairs that are none.
    let tighter = attempt(budget, |budget| {
        step.union(&step.then(&closure, budget)?)?.intersect(&closure, budget).map(Some)
    })?;
    Ok((tighter.unwrap_or(closure), false))
}

/// The exact closure, if one part can be moved to the start of every path and both stages close exactly.
fn in_stages(step: &Map, budget: &Budget) -> Result<Option<Map>, Error> {
    let parts = step.region().parts();
    for part in parts.iter().filter(|_| parts.len() > 1) {
        let first = step.with_region(part.clone());
        let rest = step.with_region(parts.iter().filter(|other| *other != part).cloned().collect::<Region>());
        if rest.then(&first, budget)?.is_subset(&first.then(&rest, budget)?, budget)?
            && let ((first, true), (rest, true)) = (close(&first, budget)?, close(&rest, budget)?)
        {
            return Ok(Some(first.then(&rest, budget)?.union(&first)?.union(&rest)?.coalesce(budget)?));
        }
    }
    Ok(None)
}

/// The sums of `length >= 1` points of `differences`, or more. Variables from `first` on are the entries.
fn multiples(
    differences: &Polyhedron,
    first: Var,
    length: Var,
    budget: &Budget,
) -> Result<Polyhedron, Error> {
    let is_entry = |var| var >= first;
    let strides = differences.constraints().iter().filter_map(Constraint::as_congruence);
    let pure = strides.filter(|(aff, _)| !aff.has_floors() && !aff.mentions(|var| !is_entry(var)));
    let scaled = |aff: &Aff| aff.without_constant() + Aff::from(length) * aff.constant();
    let mut constraints =
        pure.map(|(aff, modulus)| Constraint::divisible(&scaled(aff), modulus)).collect_vec();
    let mut solver = Solver::new(differences);
    for constraint in differences.relax_floors(is_entry, false, budget)?.inequalities() {
        let moved = constraint.aff().filter(|term| matches!(term, Term::Var(var) if is_entry(*var)));
        // Each step has `moved + slack >= 0`. Summed, that holds with the slack once if it is never positive.
        if let Optimum::Value(most) = solver.maximum(&(constraint.aff() - &moved), budget)?
            && moved != Aff::ZERO
        {
            constraints.push(Constraint::non_negative(&moved + Aff::from(length) * &most));
            if most > 0 {
                continue;
            }
        } else if moved != Aff::ZERO {
            continue;
        }
        constraints.push(constraint);
    }
    Ok(Polyhedron::new(constraints).with([Constraint::le(1, length)]))
}

fn by_differences(step: &Map, budget: &Budget) -> Result<(Map, bool), Error> {
    let (params, tuple, space) = (step.params(), step.tuples().0, step.space());
    let (len, length) = (tuple.len, space.dim(tuple.len));
    // The pairs of a total difference and a length, as a set with one more entry.
    let mut sums = Set::new(params.clone(), Some(Tuple::unnamed(len + 1)), Region::empty());
    for part in step.region().parts() {
        let differences = step.with_region(part.clone()).deltas(budget)?.region().simple_hull(budget)?;
        let own = sums.with_region(multiples(&differences, space.dim(0), length, budget)?);
        sums = sums.sum(&own, budget)?.union(&sums)?.union(&own)?.coalesce(budget)?;
    }
    // `x -> [y, length]`.
    let difference = |var: Var| {
        let dim = var.index().checked_sub(params.len())?;
        Some(if dim == len { space.dim(2 * len).into() } else { Aff::from(space.dim(len + dim)) - var })
    };
    let range = step.range(budget)?.coalesce(budget)?.moved(params, |dim| len + dim).into_owned();
    let ends = range.intersect(step.domain(budget)?.coalesce(budget)?.region(), budget)?;
    let paths = Map::new(
        params.clone(),
        tuple.clone(),
        Tuple::unnamed(len + 1),
        sums.region().substitute(&difference).intersect(&ends, budget)?,
    );
    let closure =
        step.with_region(paths.eliminate(2 * len..2 * len + 1, budget)?.region().clone()).coalesce(budget)?;
    let is_exact = attempt(budget, |budget| {
        if has_bounded_lengths(&sums, length, budget)? {
            return closure.is_subset(&step.union(&step.then(&closure, budget)?)?, budget).map(Some);
        }
        let length = space.dim(2 * len);
        let longer = step
            .then(&paths, budget)?
            .region()
            .substitute(&|var| (var == length).then(|| Aff::from(length) - 1));
        let single = step.region().restrict(&Constraint::equal(length, 1).into());
        Ok(Some(paths.region().is_subset(&single.union(&longer), budget)?))
    })?;
    Ok((closure, is_exact == Some(true)))
}

/// Whether each difference is the sum of only finitely many lengths, which is what induction without them needs.
fn has_bounded_lengths(sums: &Set, length: Var, budget: &Budget) -> Result<bool, Error> {
    let mut parts =
        sums.region().parts().iter().map(|part| part.relax_floors(|var| var == length, false, budget));
    Ok(parts
        .try_fold(true, |all, part| part.map(|part| all && !part.stated_bounds(length).upper.is_empty()))?)
}
