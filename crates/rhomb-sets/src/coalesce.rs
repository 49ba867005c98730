//! Merging the parts of a region.
//!
//! The *envelope* of some polyhedra is made of those of their constraints that hold on all of them. It
//! contains them. Two parts merge when their envelope has no other integer point, which is tested exactly
//! (Bemporad, Fukuda and Torrisi, "Convexity recognition of the union of polyhedra", 2001).
//! So `0 <= i < 4 or 4 <= i < 9` becomes `0 <= i <= 8`.
//!
//! If one part lies in a plane, its constraints can be tilted about that plane without changing it, and tilted
//! ones may hold on the other part. So `i = j = 0 or i = j = 1` becomes `i = j and 0 <= i <= 1`.

use itertools::Itertools;

use crate::{Budget, Constraint, Int, Optimum, OverBudget, Polyhedron, Region, Solver};

impl Polyhedron {
    /// The constraints of `parts` that hold on every part.
    pub fn envelope(parts: &[Self], budget: &Budget) -> Result<Self, OverBudget> {
        match parts {
            [] => Ok(Self::empty()),
            [only] => Ok(only.clone()),
            _ => {
                let candidates = parts.iter().flat_map(Self::inequalities).sorted().dedup();
                let strides =
                    parts[0].constraints().iter().filter(|c| c.is_equality() && c.aff().has_floors());
                let mut valid = candidates.chain(strides.cloned()).collect_vec();
                for part in parts {
                    valid = split(valid, &mut Solver::new(part), budget)?.0;
                }
                Ok(Self::new(valid))
            }
        }
    }
}

/// The constraints that hold on all points of `solver`, and the others.
fn split(
    constraints: impl IntoIterator<Item = Constraint>,
    solver: &mut Solver,
    budget: &Budget,
) -> Result<(Vec<Constraint>, Vec<Constraint>), OverBudget> {
    let (mut valid, mut cuts) = (Vec::new(), Vec::new());
    for constraint in constraints {
        if solver.implies(&constraint, budget)? { valid.push(constraint) } else { cuts.push(constraint) }
    }
    Ok((valid, cuts))
}

impl Region {
    /// The same points in fewer parts, none of them empty or with redundant constraints.
    pub fn coalesce(&self, budget: &Budget) -> Result<Self, OverBudget> {
        let lean: Self = self.parts().iter().map(|part| part.without_redundancy(budget)).try_collect()?;
        if lean.parts().len() < 2 {
            return Ok(lean);
        }
        let mut waiting = lean.into_parts();
        let mut done: Vec<Solver> = Vec::new();
        'parts: while let Some(part) = waiting.pop() {
            let mut part = Solver::from(part).with_feasible(&[]);
            for index in 0..done.len() {
                if let Some(merged) = merge(&mut part, &mut done[index], budget)? {
                    done.remove(index);
                    waiting.push(merged);
                    continue 'parts;
                }
            }
            done.push(part);
        }
        Ok(done.iter().map(|part| part.polyhedron().clone()).collect())
    }
}

/// Whether parallel constraints leave a whole plane between the two, which their envelope would cross.
fn are_plainly_apart(a: &Polyhedron, b: &Polyhedron) -> bool {
    let is_apart = |x: &Constraint, y: &Constraint| {
        let (s, t) = (x.aff().constant(), y.aff().constant());
        x.plainly_excludes(y)
            && (if x.bounds_from_above() == y.bounds_from_above() { s - t } else { s + t }).abs() > 1
    };
    !a.has_floors()
        && !b.has_floors()
        && a.constraints().iter().any(|x| b.constraints().iter().any(|y| is_apart(x, y)))
}

fn merge(a: &mut Solver, b: &mut Solver, budget: &Budget) -> Result<Option<Polyhedron>, OverBudget> {
    budget.spend(1)?;
    if are_plainly_apart(a.polyhedron(), b.polyhedron()) {
        return Ok(None);
    }
    let (mut valid, cuts_a) = split(a.polyhedron().inequalities(), b, budget)?;
    if cuts_a.is_empty() {
        return Ok(Some(a.polyhedron().clone()));
    }
    let is_convex = !a.polyhedron().has_floors() && !b.polyhedron().has_floors();
    for cut in cuts_a.iter().filter(|_| is_convex) {
        if b.implies(&Constraint::le(cut.aff(), -2), budget)? {
            return Ok(None);
        }
    }
    let (more, cuts_b) = split(b.polyhedron().inequalities(), a, budget)?;
    if cuts_b.is_empty() {
        return Ok(Some(b.polyhedron().clone()));
    }
    valid.extend(more);
    let negations = |cuts: &[Constraint]| cuts.iter().flat_map(Constraint::negations).collect_vec();
    let (outside_a, outside_b) = (negations(&cuts_a), negations(&cuts_b));
    let exact = |valid: &[Constraint]| {
        let mut envelope = Solver::from(Polyhedron::new(valid.iter().cloned()));
        for (x, y) in outside_a.iter().cartesian_product(&outside_b) {
            if !x.plainly_excludes(y) && !envelope.excludes(&[x.clone(), y.clone()], budget)? {
                return Ok(None);
            }
        }
        envelope.polyhedron().without_redundancy(budget).map(Some)
    };
    if let Some(merged) = exact(&valid)? {
        return Ok(Some(merged));
    }
    let before = valid.len();
    tilt(a, &cuts_a, b, &cuts_b, &mut valid, budget)?;
    if valid.len() == before {
        tilt(b, &cuts_b, a, &cuts_a, &mut valid, budget)?;
    }
    if valid.len() == before { Ok(None) } else { exact(&valid) }
}

/// How far `cut` must tilt to hold on `plane`. A steep tilt that fits only its edge makes a part that is harder to
/// use than the two that it would replace.
fn slope(plane: &mut Solver, cut: &Constraint, budget: &Budget) -> Result<Option<Int>, OverBudget> {
    let Optimum::Value(least) = plane.minimum(cut.aff(), budget)? else { return Ok(None) };
    Ok((least.abs() <= 2 || plane.implies(&Constraint::le(cut.aff(), &least), budget)?).then_some(least))
}

/// If `flat` lies in the plane next to `other`, appends tilted constraints of both that hold on both.
fn tilt(
    flat: &mut Solver,
    flat_cuts: &[Constraint],
    other: &mut Solver,
    other_cuts: &[Constraint],
    valid: &mut Vec<Constraint>,
    budget: &Budget,
) -> Result<(), OverBudget> {
    let planes = flat.polyhedron().constraints().iter().filter(|c| c.is_equality() && !c.aff().has_floors());
    for height in planes.flat_map(|plane| [plane.aff().clone(), -plane.aff()]).collect_vec() {
        // `height` is 0 on `flat`. It must be at least 1 on `other`, and reach 1 there.
        if !flat_cuts.contains(&Constraint::le(&height, 0))
            || other.minimum(&height, budget)? != Optimum::Value(Int::ONE)
        {
            continue;
        }
        let mut next = other.with(&[Constraint::equal(&height, 1)]);
        let mut candidates = Vec::new();
        for cut in flat_cuts {
            if let Some(least) = slope(&mut next, cut, budget)? {
                candidates.push(Constraint::non_negative(cut.aff() - &height * least));
            }
        }
        for cut in other_cuts {
            if let Some(least) = slope(flat, cut, budget)? {
                candidates.push(Constraint::non_negative(cut.aff() + (&height - 1) * least));
            }
        }
        valid.extend(split(candidates, other, budget)?.0.into_iter().filter(|c| c.as_bool().is_none()));
        break;
    }
    Ok(())
}
