//! Recovering array shapes from byte offsets.
//!
//! Every product of parameters that multiplies an iterator is the stride of a dimension, and so is a
//! constant that is much larger than the ones below it. `8 n i + 8 j + 8` becomes `A[i][j + 1]` with strides
//! `8 n` and `8`. Any such reading gives the right addresses. A wrong guess only makes the run-time check
//! fail, which requires the rows of a written array not to overlap.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_analysis::Recurrence;
use rhomb_ir::InstId;
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Budget, Constraint, Int, Polyhedron, Var};

use super::Scope;
use super::affine::Address;
use super::invariants::Table;
use super::lower::Place;
use super::scalars::Scalars;
use super::statements::Draft;
use crate::polynomial::{Monomial, quotient_of};
use crate::{
    Access, Array, ArrayId, Body, Declined, InvariantId, Node, NodeKind, Param, Polynomial, Statement,
    Storage, Stride,
};

/// A coefficient this many times larger than all below it starts a new dimension.
const NEW_DIMENSION: i64 = 16;

/// One load or store.
struct Use<'a> {
    /// The statement and the node.
    site: (usize, usize),
    domain: &'a Polyhedron,
    address: &'a Address,
    size: i64,
    writes: bool,
}

type Model = (PrimaryMap<ArrayId, Array>, Vec<Statement>, Vec<(InstId, ArrayId)>);

pub(super) fn recover(
    scope: Scope,
    drafts: &[Draft],
    scalars: &Scalars,
    table: &mut Table,
    budget: &Budget,
) -> Result<Model, Declined> {
    let mut by_base = BTreeMap::<(InvariantId, bool), Vec<Use>>::new();
    let mut indirect = BTreeMap::<InvariantId, Vec<_>>::new();
    for (index, draft) in drafts.iter().enumerate() {
        let nodes = &draft.body.nodes;
        for (id, node) in nodes.iter().enumerate() {
            match node.place() {
                Some(Place::Memory { cases, .. }) => {
                    let (address, size) =
                        (&cases[0].1, scope.source.module.size_of(node.ty).expect("data has a size") as i64);
                    // The check of row pointers reads each one that the domain allows.
                    let reads_row = |other: &Node<Place>| {
                        other.guard.is_none()
                            && matches!(other.place(), Some(Place::Memory { cases, .. }) if cases[0].1.base == address.base)
                    };
                    if address.base.row.is_some() && !nodes.iter().any(reads_row) {
                        return Err(Declined::GuardedInvariant);
                    }
                    by_base.entry(address.base.array()).or_default().push(Use {
                        site: (index, id),
                        domain: &draft.domain,
                        address,
                        size,
                        writes: node.is_store(),
                    });
                }
                Some(&Place::Indirect { base, inst, .. }) => {
                    indirect.entry(base).or_default().push(((index, id), inst, node.is_store()))
                }
                _ => {}
            }
        }
    }
    let (mut arrays, mut subscripts) = (PrimaryMap::<ArrayId, Array>::new(), BTreeMap::new());
    let mut add_array = |table: &Table, base, strides, row_pointers| {
        let name =
            table.name(scope.source, base).filter(|name| arrays.values().all(|other| other.name != *name));
        arrays.push(Array {
            name: name.unwrap_or_else(|| format!("Array{}", arrays.len())),
            storage: Storage::Memory { base, strides, row_pointers },
        })
    };
    for (&(base, row_pointers), uses) in &by_base {
        let (mut strides, mut lists) = shape(uses, table, budget)?;
        let rows =
            uses.iter().filter_map(|one| one.address.base.row.as_ref()?.as_affine(|_| None)).collect_vec();
        if row_pointers {
            let pitch = rows.iter().fold(Int::ZERO, |gcd, row| gcd.gcd(&row.content()).gcd(row.constant()));
            strides.insert(
                0,
                Stride::constant(pitch.to_i64().filter(|&pitch| pitch > 0).ok_or(Declined::NeverValid)?),
            );
            lists.iter_mut().zip(rows).for_each(|(list, row)| list.insert(0, row.floor_div(&pitch)));
        }
        let unit = strides.last().expect("there is an innermost dimension").bytes;
        let array = add_array(table, base, strides, row_pointers);
        subscripts
            .extend(uses.iter().zip(lists).map(|(one, list)| (one.site, (array, list, one.size / unit))));
    }
    for (base, uses) in indirect {
        // One base with two shapes would hide dependences.
        let writes = uses.iter().any(|&(.., is_store)| is_store);
        if by_base.get(&(base, false)).is_some_and(|others| writes || others.iter().any(|one| one.writes)) {
            return Err(Declined::NonAffineAccess(uses[0].1));
        }
        let array = add_array(table, base, Vec::new(), false);
        subscripts.extend(uses.into_iter().map(|(site, ..)| (site, (array, Vec::new(), 1))));
    }
    let mut temporary =
        |ty| arrays.push(Array { name: format!("Scalar{}", arrays.len()), storage: Storage::Temporary(ty) });
    let temporaries: BTreeMap<_, _> =
        scalars.variables.iter().map(|(&scalar, &(ty, depth))| (scalar, (temporary(ty), depth))).collect();
    let statement = |(index, draft): (usize, &Draft)| {
        let access = |id: usize, place: &Place| match *place {
            Place::Scalar(scalar) => {
                let (array, depth) = temporaries[&scalar];
                Access {
                    array,
                    subscripts: (0..depth).map(|d| vars::iterator(d).into()).collect(),
                    extent: 1,
                    align: 1,
                }
            }
            Place::Memory { align, .. } | Place::Indirect { align, .. } => {
                let (array, subscripts, extent) = subscripts[&(index, id)].clone();
                Access { array, subscripts, extent, align }
            }
            Place::Unknown(_) => unreachable!("statements with unknown addresses are declined"),
        };
        let node = |(id, node): (usize, &Node<Place>)| {
            let kind = match node.kind.clone() {
                NodeKind::Load(place) => NodeKind::Load(access(id, &place)),
                NodeKind::Store(place) => NodeKind::Store(access(id, &place)),
                NodeKind::Invariant(id) => NodeKind::Invariant(id),
                NodeKind::Index(index) => NodeKind::Index(index),
                NodeKind::Begin => NodeKind::Begin,
                NodeKind::Carried => NodeKind::Carried,
                NodeKind::Repeat => NodeKind::Repeat,
                NodeKind::Final => NodeKind::Final,
                NodeKind::Compute(operation, flags) => NodeKind::Compute(operation, flags),
            };
            Node { kind, ty: node.ty, args: node.args.clone(), guard: node.guard, line: node.line }
        };
        let body = Body { nodes: draft.body.nodes.iter().enumerate().map(node).collect() };
        let super::Source { module, func, loops, .. } = scope.source;
        let counter = |depth: usize| {
            let mut counters = func.phis(loops[*draft.loops.get(depth)?].header).filter(|&phi| {
                Recurrence::of(module, func, loops, phi, draft.loops[depth])
                    .is_some_and(|found| found.step.terms.is_empty() && found.step.constant != 0)
            });
            counters.find_map(|phi| module.variable_name(func, rhomb_ir::Value::Inst(phi)))
        };
        let iterators = (0..draft.position.len() - 1)
            .map(|depth| counter(depth).map_or_else(|| format!("i{depth}"), str::to_owned))
            .collect();
        Statement { domain: draft.domain.clone(), position: draft.position.clone(), iterators, body }
    };
    let results = scalars.results.iter().map(|&(id, scalar)| (id, temporaries[&scalar].0)).collect();
    Ok((arrays, drafts.iter().enumerate().map(statement).collect(), results))
}

/// The strides, outermost first, and the subscripts of each use.
fn shape(uses: &[Use], table: &mut Table, budget: &Budget) -> Result<(Vec<Stride>, Vec<Vec<Aff>>), Declined> {
    // Beside a stride of `n`, one of `n + 1` is a walk along the diagonal.
    let is_stride = |params: &[Var]| {
        uses.iter()
            .flat_map(|one| one.address.offset.terms())
            .any(|(own, factor)| own == params && factor.as_constant().is_none())
    };
    let diagonals = table
        .sums
        .iter()
        .filter(|(_, sum)| sum.terms().all(|(params, _)| params.is_empty() || is_stride(params)))
        .collect_vec();
    let expanded = |one: &Use| {
        diagonals.iter().fold(one.address.offset.clone(), |offset, (param, sum)| {
            offset.with_stride(*param, sum).unwrap_or(offset)
        })
    };
    let offsets = uses.iter().map(expanded).collect_vec();
    let varying =
        offsets.iter().flat_map(Polynomial::terms).filter(|(_, factor)| factor.as_constant().is_none());
    // Longer products are outer dimensions. Among equals, so is the one that an outer iterator moves along.
    let innermost_iterator = |factor: &Aff| {
        let mut used = BTreeSet::new();
        factor.collect_vars(&mut used);
        used.pop_last()
    };
    let varying = varying.filter(|(monomial, _)| !monomial.is_empty());
    let ranked = varying.map(|(monomial, factor)| {
        (std::cmp::Reverse(monomial.len()), innermost_iterator(factor), monomial.to_vec())
    });
    let mut monomials: Vec<Monomial> = Vec::new();
    for monomial in ranked.sorted().map(|(_, _, monomial)| monomial).chain([Vec::new()]) {
        if !monomials.contains(&monomial) {
            monomials.push(monomial);
        }
    }
    let factors = offsets.iter().map(|offset| distribute(offset, &monomials, table)).collect_vec();
    let written = uses.iter().any(|one| one.writes);
    let (mut strides, mut subscripts) = (Vec::new(), vec![Vec::new(); uses.len()]);
    for (k, monomial) in monomials.iter().enumerate() {
        let column = factors.iter().map(|row| &row[k]).collect_vec();
        let element = uses.iter().fold(Int::ZERO, |gcd, one| gcd.gcd(&one.size.into()));
        let scales = scales(&column, monomial.is_empty().then_some(element), written);
        for (list, factor) in subscripts.iter_mut().zip(column) {
            list.extend(split_factor(factor, &scales));
        }
        for scale in scales {
            strides.push(Stride {
                bytes: scale.to_i64().ok_or(Declined::NeverValid)?,
                params: monomial.clone(),
            });
        }
    }
    for (one, list) in uses.iter().zip(&mut subscripts).filter(|_| written) {
        settle_rows(list, &strides, one.domain, budget)?;
    }
    Ok((strides, subscripts))
}

/// The factor of each of `monomials` in `offset`. A product that is no stride goes to the longest one that
/// divides it, and what is left of it becomes a parameter in that factor.
fn distribute(offset: &Polynomial, monomials: &[Monomial], table: &mut Table) -> Vec<Aff> {
    let mut factors = vec![Aff::ZERO; monomials.len()];
    for (product, factor) in offset.terms() {
        let (k, rest): (usize, Vec<Var>) = monomials
            .iter()
            .enumerate()
            .find_map(|(k, stride)| Some((k, quotient_of(product, stride)?)))
            .expect("1 divides all");
        factors[k] = &factors[k]
            + match rest[..] {
                [] => factor.clone(),
                [param] => Aff::from(param) * factor.constant(),
                _ => Aff::from(table.param(Param::Product(rest))) * factor.constant(),
            };
    }
    factors
}

/// The constant strides within one product's factors, largest first. The last one divides all constants,
/// and `element` if it is given.
fn scales(factors: &[&Aff], element: Option<Int>, may_split: bool) -> Vec<Int> {
    let sizes = |factor: &Aff| factor.terms().iter().map(|(_, coefficient)| coefficient.abs()).collect_vec();
    let meet = |small: &Int, large: &Int| {
        factors.iter().any(|factor| sizes(factor).contains(small) && sizes(factor).contains(large))
    };
    let mut classes: Vec<Vec<Int>> = element.iter().map(|element| vec![element.clone()]).collect();
    for size in factors.iter().flat_map(|factor| sizes(factor)).sorted().dedup() {
        let is_apart = |below: &Int| {
            size >= below.clone() * NEW_DIMENSION || (size >= below.clone() * 3 && meet(below, &size))
        };
        match classes.last_mut() {
            Some(class) if !(may_split && class.iter().all(is_apart)) => class.push(size),
            _ => classes.push(vec![size]),
        }
    }
    // A class holds multiples of a row's length, and sizes near it where an iterator walks a diagonal. Then the
    // most used size is taken for the row's.
    let all = factors.iter().flat_map(|factor| sizes(factor)).collect_vec();
    let row = |(below, class): (&Vec<Int>, &Vec<Int>)| {
        let gcd = class.iter().fold(Int::ZERO, |gcd, size| gcd.gcd(size));
        let most_used =
            class.iter().rev().max_by_key(|&size| all.iter().filter(|&other| other == size).count());
        most_used.filter(|_| below.iter().any(|small| *small >= gcd)).cloned().unwrap_or(gcd)
    };
    let constants = factors.iter().map(|factor| factor.constant());
    let unit = classes.iter().flatten().chain(constants).fold(Int::ZERO, |gcd, size| gcd.gcd(size));
    [unit]
        .into_iter()
        .chain(classes.iter().tuple_windows().map(row))
        .collect_vec()
        .into_iter()
        .rev()
        .collect()
}

/// Subscripts whose sum, weighted by `scales`, is `factor`. Each term goes to the nearest row.
fn split_factor(factor: &Aff, scales: &[Int]) -> Vec<Aff> {
    let mut rest = factor.clone();
    let subscript = |scale: &Int| {
        let nearest = |int: &Int| (int + &(scale - &Int::ONE).div_floor(&2.into())).div_floor(scale);
        let subscript = Aff::new(
            rest.terms().iter().map(|(term, c)| (term.clone(), nearest(c))),
            nearest(rest.constant()),
        );
        rest = &rest - &subscript * scale;
        subscript
    };
    scales.iter().map(subscript).collect()
}

/// Moves a whole row between neighbouring subscripts where that provably puts the inner one in its row:
/// `A[i + 1][-1 - j]` is `A[i][n - 1 - j]`.
fn settle_rows(
    subscripts: &mut [Aff],
    strides: &[Stride],
    domain: &Polyhedron,
    budget: &Budget,
) -> Result<(), Declined> {
    for (inner, (above, below)) in strides
        .iter()
        .tuple_windows()
        .enumerate()
        .map(|(k, pair)| (k + 1, pair))
        .collect_vec()
        .into_iter()
        .rev()
    {
        let extra = above.params.iter().filter(|param| !below.params.contains(param)).collect_vec();
        let length = match extra[..] {
            _ if above.bytes % below.bytes != 0 || above.params.len() != below.params.len() + extra.len() => {
                continue;
            }
            [] => Aff::from(above.bytes / below.bytes),
            [&param] => Aff::from(param) * (above.bytes / below.bytes),
            _ => continue,
        };
        // Rows so short that this would fail are not worth a check that passes.
        let domain =
            domain.with([Constraint::le(NEW_DIMENSION, &length)].into_iter().filter(|_| !extra.is_empty()));
        for rows in [1, -1] {
            let moved = &subscripts[inner] + &length * rows;
            let in_row = Polyhedron::new([Constraint::le(0, &moved), Constraint::lt(&moved, &length)]);
            if domain.is_subset(&in_row, budget)? && !domain.is_empty(budget)? {
                subscripts[inner] = moved;
                subscripts[inner - 1] = &subscripts[inner - 1] - rows;
                break;
            }
        }
    }
    Ok(())
}
