//! Turning what the other stages assumed into conditions on the parameters.
//!
//! An assumption that the bounds on the parameters already prove costs nothing at run time. No condition is
//! simplified with another one, as that one may not hold.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Budget, Constraint, Polyhedron, Region, Var};

use super::affine::{Evaluator, Requirement};
use super::domains::Flow;
use super::footprints::{are_distinct, footprints, is_dereferenceable};
use super::invariants::Table;
use super::{Scope, indirect};
use crate::{
    Array, ArrayId, Assumptions, Declined, Extent, InvariantId, PARAM_LIMIT, Param, Polynomial, RangeCheck,
    Statement, Storage, Stride,
};

pub(super) fn gather(
    scope: Scope,
    flow: &Flow,
    evaluator: &Evaluator,
    context: &Polyhedron,
    arrays: &mut PrimaryMap<ArrayId, Array>,
    statements: &[Statement],
    budget: &Budget,
) -> Result<Assumptions, Declined> {
    let table = &evaluator.table;
    let mut forbidden: Vec<Polyhedron> = flow.forbidden.iter().flat_map(Region::parts).cloned().collect();
    let mut ranges = Vec::new();
    for (block, requirement) in &evaluator.requirements {
        for domain in flow.domain(*block).parts() {
            match requirement {
                Requirement::Never(instances) => forbidden.push(domain.intersect(instances)),
                Requirement::Range { when, value, min, max } => match value.as_affine(|_| None) {
                    Some(value) => forbidden.extend(
                        [Constraint::lt(&value, *min), Constraint::lt(*max, &value)]
                            .map(|out| domain.intersect(when).with([out])),
                    ),
                    None => ranges.extend(
                        range_terms(&domain.intersect(when), value, budget)?.map(|terms| RangeCheck {
                            terms,
                            min: *min,
                            max: *max,
                        }),
                    ),
                },
            }
        }
    }
    let (preloads, unsure) = preload_conditions(scope, flow, table, budget)?;
    forbidden.extend(unsure);
    let mut footprints = footprints(scope, table, arrays, statements, &preloads, budget)?;
    let (inspections, offset_range) =
        indirect::bound_accesses(scope, table, arrays, statements, &mut footprints)?;
    forbidden.extend_from_slice(Region::from(context.clone()).complement(budget)?.parts());
    // The extent of a table of rows says which entries exist only if the nest does use some.
    for (id, _) in
        arrays.iter().filter(|(_, array)| matches!(array.storage, Storage::Memory { row_pointers: true, .. }))
    {
        for user in
            statements.iter().filter(|statement| statement.accesses().any(|(_, access)| access.array == id))
        {
            forbidden.extend_from_slice(
                user.domain.project(vars::is_iterator, budget)?.complement(budget)?.parts(),
            );
        }
    }
    let strides = footprints
        .iter()
        .flat_map(|footprint| &footprint.dimensions)
        .chain(ranges.iter().flat_map(|range| &range.terms));
    forbidden
        .extend(strides.flat_map(|(stride, _)| &stride.params).map(|&param| Constraint::lt(param, 0).into()));
    let invalid = invalid_parameters(forbidden, scope, table, budget)?;
    let mut is_useful = statements.is_empty();
    let deepest = statements.iter().map(Statement::depth).max();
    for statement in statements.iter().filter(|statement| Some(statement.depth()) == deepest) {
        is_useful = is_useful || !Region::from(statement.domain.clone()).is_subset(&invalid, budget)?;
    }
    if !is_useful {
        return Err(Declined::NeverValid);
    }
    let may_overlap = |&(a, b): &(usize, usize)| {
        (footprints[a].written || footprints[b].written)
            && !footprints[a].row_pointers
            && !footprints[b].row_pointers
            && !are_distinct(scope, table, footprints[a].base, footprints[b].base)
    };
    let disjoint = (0..footprints.len()).tuple_combinations().filter(may_overlap).collect();
    Ok(Assumptions {
        invalid,
        preloads,
        ranges: ranges.into_iter().sorted().dedup().collect(),
        footprints,
        disjoint,
        inspections,
        offset_range,
    })
}

/// Parameter values that include all for which a forbidden instance exists.
fn invalid_parameters(
    forbidden: Vec<Polyhedron>,
    scope: Scope,
    table: &Table,
    budget: &Budget,
) -> Result<Region, Declined> {
    let limits = |(var, param): (Var, &Param)| {
        let bits = if let Param::Value(id) = param {
            table.type_of(scope.source.func, *id).int_bits()
        } else {
            None
        };
        let half = bits.filter(|&bits| bits < 32).map(|bits| 1i64 << (bits - 1));
        [
            Constraint::le(-half.unwrap_or(PARAM_LIMIT), var),
            Constraint::le(var, half.map_or(PARAM_LIMIT, |half| half - 1)),
        ]
    };
    let limits: Polyhedron = table.params().flat_map(limits).collect();
    let mut invalid = Vec::new();
    for instances in forbidden.into_iter().sorted().dedup() {
        let used = instances.vars();
        let known = limits.filter(|limit| limit.aff().mentions(|var| used.contains(&var)));
        if !known.excludes(instances.constraints(), budget)? {
            invalid.extend_from_slice(
                instances.project(vars::is_iterator, budget)?.gist(&known, budget)?.parts(),
            );
        }
    }
    Ok(Region::from_iter(invalid).coalesce(budget)?)
}

/// Each product in `value` with the extent of its factor; `None` if the domain is empty.
fn range_terms(
    domain: &Polyhedron,
    value: &Polynomial,
    budget: &Budget,
) -> Result<Option<Vec<(Stride, Extent)>>, Declined> {
    if domain.is_empty(budget)? {
        return Ok(None);
    }
    let term = |(monomial, factor): (&[Var], &Aff)| {
        let extent = Extent::of([(domain, factor)], budget)?.ok_or(Declined::NeverValid)?;
        Ok((Stride { bytes: 1, params: monomial.to_vec() }, extent))
    };
    // A parameter that is only added may be negative, so it is no stride.
    let (added, scaled): (Vec<_>, Vec<_>) = value
        .terms()
        .partition(|(monomial, factor)| monomial.len() + usize::from(factor.as_constant().is_none()) <= 1);
    let added = added.iter().fold(Aff::ZERO, |sum, (monomial, factor)| {
        sum + monomial.first().map_or((*factor).clone(), |&param| Aff::from(param) * factor.constant())
    });
    scaled.into_iter().chain([(&[][..], &added)]).map(term).try_collect().map(Some)
}

/// When each invariant load is sure to run, and the parameter values for which its value may be needed
/// although it is not sure.
fn preload_conditions(
    scope: Scope,
    flow: &Flow,
    table: &Table,
    budget: &Budget,
) -> Result<(BTreeMap<InvariantId, Region>, Vec<Polyhedron>), Declined> {
    let (mut conditions, mut unsure) = (BTreeMap::new(), Vec::new());
    for (load, sites) in &table.load_sites.iter().sorted().dedup().chunk_by(|site| site.0) {
        let (mut needed, mut runs) = (Region::empty(), Region::empty());
        for &(_, block) in sites {
            let reached = flow.domain(block).project(vars::is_iterator, budget)?;
            needed = needed.union(&reached);
            if !flow.guarded[block] || is_dereferenceable(scope, table, load) == Some(true) {
                runs = runs.union(&reached);
            }
        }
        let is_later = |param: Var| table.last_input(param) >= Some(load);
        let mut sure = runs.coalesce(budget)?;
        if sure.parts().iter().any(|part| part.vars().into_iter().any(is_later)) {
            sure =
                sure.complement(budget)?.project(is_later, budget)?.complement(budget)?.coalesce(budget)?;
        }
        if sure.parts().is_empty() && !needed.parts().is_empty() {
            return Err(Declined::GuardedInvariant);
        }
        unsure.extend_from_slice(needed.subtract(&sure, budget)?.parts());
        conditions.insert(load, sure);
    }
    Ok((conditions, unsure))
}
