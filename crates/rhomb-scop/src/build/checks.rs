//! Turning what the other stages assumed into conditions on the parameters.
//!
//! An assumption that the bounds on the parameters already prove costs nothing at run time. No condition is
//! simplified with another one, as that one may not hold.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{ConstantKind, Op, Value, Words};
use rhomb_schedule::{AccessKind, vars};
use rhomb_sets::{Aff, Budget, Constraint, Polyhedron, Region, Var};

use super::Scope;
use super::affine::{Evaluator, Requirement};
use super::domains::Flow;
use super::invariants::Table;
use crate::{
    Array, ArrayId, Assumptions, Declined, Extent, Footprint, Invariant, InvariantId, PARAM_LIMIT, Param,
    Polynomial, RangeCheck, Statement, Storage, Stride,
};

pub(super) fn gather(
    scope: Scope,
    flow: &Flow,
    evaluator: &mut Evaluator,
    arrays: &PrimaryMap<ArrayId, Array>,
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
    let (preloads, unsure) = preload_conditions(flow, table, budget)?;
    forbidden.extend(unsure);
    let footprints = footprints(scope, table, arrays, statements, &preloads, budget)?;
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
            && !are_distinct(scope, table, footprints[a].base, footprints[b].base)
    };
    let disjoint = (0..footprints.len()).tuple_combinations().filter(may_overlap).collect();
    Ok(Assumptions {
        invalid,
        preloads,
        ranges: ranges.into_iter().sorted().dedup().collect(),
        footprints,
        disjoint,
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
            if !flow.guarded[block] {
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

fn footprints(
    scope: Scope,
    table: &Table,
    arrays: &PrimaryMap<ArrayId, Array>,
    statements: &[Statement],
    preloads: &BTreeMap<InvariantId, Region>,
    budget: &Budget,
) -> Result<Vec<Footprint>, Declined> {
    let mut footprints = Vec::new();
    for (id, array) in arrays {
        let Storage::Memory { base, strides } = &array.storage else { continue };
        let uses = statements.iter().flat_map(|statement| {
            statement.accesses().map(move |(kind, access)| (&statement.domain, kind, access))
        });
        let uses = uses.filter(|(_, _, access)| access.array == id).collect_vec();
        let mut dimensions = Vec::new();
        for (k, stride) in strides.iter().enumerate() {
            let ends = uses.iter().flat_map(|&(domain, _, access)| {
                [0, if k + 1 == strides.len() { access.extent - 1 } else { 0 }]
                    .map(|reach| (domain, &access.subscripts[k] + reach))
            });
            let ends = ends.collect_vec();
            let extent = Extent::of(ends.iter().map(|(domain, end)| (*domain, end)), budget)?;
            dimensions.push((stride.clone(), extent.ok_or(Declined::NeverValid)?));
        }
        footprints.push(Footprint {
            base: *base,
            dimensions,
            written: uses.iter().any(|&(_, kind, _)| kind != AccessKind::Read),
        });
    }
    for &load in preloads.keys() {
        let &Invariant::Load { address, ty, .. } = table.get(load) else { continue };
        let size = scope.source.module.size_of(ty).expect("a scalar has a size") as i64;
        let extent = Extent { lower: vec![vec![Aff::ZERO]], upper: vec![vec![Aff::ZERO]] };
        footprints.push(Footprint {
            base: address,
            dimensions: vec![(Stride::constant(size), extent)],
            written: false,
        });
    }
    Ok(footprints)
}

/// Whether two pointers are known to lead into different objects.
fn are_distinct(scope: Scope, table: &Table, a: InvariantId, b: InvariantId) -> bool {
    let super::Source { module, func, .. } = scope.source;
    let (&Invariant::Input(a), &Invariant::Input(b)) = (table.get(a), table.get(b)) else { return false };
    let is_object = |value: Value| match (value, func.as_constant(value).map(|constant| &constant.kind)) {
        (_, Some(ConstantKind::Global(name))) => {
            module.find_global(name).is_some_and(|global| global.is_variable)
        }
        (Value::Inst(id), _) => matches!(func[id].op, Op::Alloca { .. }),
        _ => false,
    };
    let is_restrict = |value: Value| matches!(value, Value::Arg(index) if Words::split(&func.signature.params[index as usize].attributes).has("noalias"));
    let excludes =
        |own: Value, other: Value| is_restrict(own) && (matches!(other, Value::Arg(_)) || is_object(other));
    a != b && ((is_object(a) && is_object(b)) || excludes(a, b) || excludes(b, a))
}
