//! Merging the parts of a region.
//!
//! The *envelope* of some polyhedra is made of those of their constraints that hold on all of them. It
//! contains them. Two parts merge when their envelope has no other integer point, which is tested exactly
//! (Bemporad, Fukuda and Torrisi, "Convexity recognition of the union of polyhedra", 2001).
//! So `0 <= i < 4 or 4 <= i < 9` becomes `0 <= i <= 8`.

use itertools::Itertools;

use crate::{Budget, OverBudget, Polyhedron, Region};

impl Polyhedron {
    /// The constraints of `parts` that hold on every part.
    pub fn envelope(parts: &[Self], budget: &Budget) -> Result<Self, OverBudget> {
        match parts {
            [] => return Ok(Self::empty()),
            [only] => return Ok(only.clone()),
            _ => {}
        }
        let mut valid = Vec::new();
        for candidate in parts.iter().flat_map(Self::inequalities).sorted().dedup() {
            if parts
                .iter()
                .map(|part| part.implies(&candidate, budget))
                .process_results(|mut holds| holds.all(|holds| holds))?
            {
                valid.push(candidate);
            }
        }
        Ok(Self::new(valid))
    }
}

impl Region {
    /// The same points in fewer parts, none of them empty or with redundant constraints.
    pub fn coalesce(&self, budget: &Budget) -> Result<Self, OverBudget> {
        let mut waiting = self.parts().to_vec();
        let mut done: Vec<Polyhedron> = Vec::new();
        'parts: while let Some(part) = waiting.pop() {
            if part.is_empty(budget)? {
                continue;
            }
            for index in 0..done.len() {
                if let Some(merged) = merge(&part, &done[index], budget)? {
                    done.remove(index);
                    waiting.push(merged);
                    continue 'parts;
                }
            }
            done.push(part);
        }
        done.iter().map(|part| part.without_redundancy(budget)).collect()
    }
}

fn merge(a: &Polyhedron, b: &Polyhedron, budget: &Budget) -> Result<Option<Polyhedron>, OverBudget> {
    let envelope = Polyhedron::envelope(&[a.clone(), b.clone()], budget)?;
    let cuts = |part: &Polyhedron| {
        let dropped = part.filter(|constraint| !envelope.constraints().contains(constraint));
        dropped.constraints().iter().flat_map(|constraint| constraint.negations()).collect_vec()
    };
    for (outside_a, outside_b) in cuts(a).into_iter().cartesian_product(cuts(b)) {
        if !envelope.excludes(&[outside_a, outside_b], budget)? {
            return Ok(None);
        }
    }
    Ok(Some(envelope))
}
