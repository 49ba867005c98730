//! `memset`, `memcpy` and `memmove` as loops over elements.
//!
//! The elements and rows are those in which the nest's loads and stores see the same arrays, so that a copy
//! of `8 n m` bytes becomes `A[i][j] = B[i][j]` and its dependences are as exact as any others.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct};
use rhomb_analysis::BlockOperation;
use rhomb_ir::InstId;
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Constraint, Int, Polyhedron};

use super::Scope;
use super::affine::{Address, Evaluator};
use crate::Polynomial;

type Addresses = Vec<(Polyhedron, Address)>;

pub(super) struct Elements {
    /// The bytes of one element.
    pub size: i64,
    /// The number of new iterators, and their ranges.
    pub depth: usize,
    pub domain: Polyhedron,
    pub target: Addresses,
    pub source: Option<Addresses>,
    /// The instances of the call for which these loops would not do what it does.
    pub forbidden: Vec<Polyhedron>,
}

impl Elements {
    /// The loops of the call `id`, which has `outer` iterators. `typed` are the nest's other accesses, with
    /// their sizes.
    pub fn new(
        evaluator: &mut Evaluator,
        scope: Scope,
        id: InstId,
        operation: BlockOperation,
        typed: &[(Address, i64)],
        outer: usize,
    ) -> Option<Self> {
        let (func, block) = (scope.source.func, scope.source.homes[id]?);
        let &[to, from, length, _] = func[id].call_args() else { return None };
        let length = evaluator.true_value(length, true, block)?.single()?.clone();
        let mut target = evaluator.address(to, block)?;
        let mut source =
            if operation == BlockOperation::Set { None } else { Some(evaluator.address(from, block)?) };
        let own = || target.iter().chain(source.iter().flatten()).map(|(_, address)| address);
        let typed = typed
            .iter()
            .filter(|(other, _)| own().any(|address| address.base.array() == other.base.array()))
            .collect_vec();
        let widest = if source.is_none() && func.as_int(from).is_none() {
            1
        } else {
            typed.iter().map(|(_, size)| *size).min().unwrap_or(8)
        };
        let size = [8, 4, 2, 1]
            .into_iter()
            .find(|&size| size <= widest && length.divided(&[], &size.into()).is_some())?;

        let terms = typed.iter().flat_map(|(address, _)| address.offset.terms());
        let strides = terms.flat_map(|(params, factor)| {
            factor.terms().iter().map(move |(_, coefficient)| (params, coefficient.abs()))
        });
        let rows = strides.filter(|(params, scale)| {
            (!params.is_empty() || *scale >= 16 * size)
                && scale.gcd(&size.into()) == size
                && operation != BlockOperation::Move
        });
        let strides = rows
            .sorted_by_key(|(params, scale)| Reverse((params.len(), scale.clone(), *params)))
            .dedup()
            .chain([(&[][..], Int::from(size))]);
        let (mut rest, mut offset, mut bounds, mut forbidden) =
            (length.clone(), Polynomial::default(), Vec::new(), Vec::new());
        for (params, scale) in strides {
            let Some(count) = rest.divided(params, &scale).and_then(|count| evaluator.affine(&count)) else {
                continue;
            };
            let iterator = vars::iterator(outer + bounds.len());
            forbidden.push(Constraint::lt(&count, 0).into());
            bounds.push([Constraint::le(0, iterator), Constraint::lt(iterator, count)]);
            offset = offset.plus(1, &Polynomial::monomial(params, Aff::from(iterator) * &scale));
            rest = Polynomial::monomial(params, scale.into());
        }
        (rest.as_constant()? == size).then_some(())?;

        // A move within one array runs backwards if its target is above its source.
        let same_array = iproduct!(&target, source.iter().flatten())
            .filter(|(a, b)| operation == BlockOperation::Move && a.1.base.array() == b.1.base.array());
        let gaps: Vec<Aff> = same_array
            .map(|(a, b)| evaluator.affine(&a.1.offset.plus(-1, &b.1.offset)))
            .collect::<Option<_>>()?;
        let backwards =
            !gaps.is_empty() && gaps.iter().all(|gap| gap.as_constant().is_some_and(|gap| *gap > 0));
        if backwards {
            offset = length.plus(-1, &offset).plus(-1, &Aff::from(size).into());
        } else {
            for gap in gaps {
                forbidden.push(Polyhedron::new([
                    Constraint::lt(0, &gap),
                    Constraint::lt(gap, evaluator.affine(&length)?),
                ]));
            }
        }
        target
            .iter_mut()
            .chain(source.iter_mut().flatten())
            .for_each(|(_, address)| address.offset = address.offset.plus(1, &offset));
        Some(Self {
            size,
            depth: bounds.len(),
            domain: bounds.into_iter().flatten().collect(),
            target,
            source,
            forbidden,
        })
    }
}
