//! What must be checked at run time before a model may stand in for its nest.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_schedule::vars;
use rhomb_sets::{Aff, Budget, OverBudget, Polyhedron, Region};

use crate::{ArrayId, InvariantId, Statement, Stride};

/// Every parameter is checked to be at most this in size. Sums of a few then cannot wrap, even in 32 bits.
pub const PARAM_LIMIT: i64 = 1 << 30;

/// The range of an expression, in terms of the parameters: from the least of the greatest entries of the
/// lists in `lower`, to the greatest of the least entries of those in `upper`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub lower: Vec<Vec<Aff>>,
    pub upper: Vec<Vec<Aff>>,
}

impl Extent {
    /// A range that holds each expression's values on its domain; `None` if one has no bound.
    pub fn of<'a>(
        values: impl IntoIterator<Item = (&'a Polyhedron, &'a Aff)>,
        budget: &Budget,
    ) -> Result<Option<Self>, OverBudget> {
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for (domain, aff) in values.into_iter().sorted().dedup() {
            let bounds = domain.bounds(aff, |var| !vars::is_param(var), budget)?;
            if bounds.lower.is_empty() || bounds.upper.is_empty() {
                return Ok(None);
            }
            lower.push(bounds.lower);
            upper.push(bounds.upper);
        }
        Ok(Some(Self { lower: outermost(lower, -1), upper: outermost(upper, 1) }))
    }

    /// Both ends, if they are constants.
    pub fn as_constants(&self) -> Option<(i64, i64)> {
        let constant = |side: &[Vec<Aff>]| side.iter().flatten().exactly_one().ok()?.as_constant()?.to_i64();
        constant(&self.lower).zip(constant(&self.upper))
    }
}

/// Drops each list that another one passes by a constant in the direction of `sign`.
fn outermost(lists: Vec<Vec<Aff>>, sign: i64) -> Vec<Vec<Aff>> {
    let lists = lists.into_iter().sorted().dedup().collect_vec();
    let passes = |far: &[Aff], near: &[Aff]| {
        far.iter().all(|a| near.iter().any(|b| ((a - b) * sign).as_constant().is_some_and(|gap| *gap >= 0)))
    };
    lists
        .iter()
        .filter(|&near| !lists.iter().any(|far| passes(far, near) && !passes(near, far)))
        .cloned()
        .collect()
}

/// The bytes that the nest may touch through one base pointer.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub base: InvariantId,
    /// Outermost first. The last extent includes the steps that wide accesses span.
    pub dimensions: Vec<(Stride, Extent)>,
    /// Whether the nest writes here. Then each stride must exceed all that the dimensions inside it span,
    /// so that different subscripts mean different bytes.
    pub written: bool,
    /// Whether the first dimension runs over a table of pointers to rows, which the others describe.
    pub row_pointers: bool,
}

/// A dry run that finds the least and the greatest offset of an indirect access.
#[derive(Clone, Debug)]
pub struct Inspection {
    pub base: InvariantId,
    /// The bytes of each access.
    pub size: i64,
    /// Folds each offset into the temporaries [`Assumptions::offset_range`], and writes nothing else.
    pub statement: Statement,
    /// The footprints, and the earlier inspections, that the accesses must not overlap.
    pub avoids: Vec<usize>,
    pub avoids_inspections: Vec<usize>,
}

/// `sum(stride * value)`, for values in their extents, must lie in `min..=max`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RangeCheck {
    pub terms: Vec<(Stride, Extent)>,
    pub min: i64,
    pub max: i64,
}

#[derive(Clone, Debug)]
pub struct Assumptions {
    /// The parameter values for which the original nest must run.
    pub invalid: Region,
    /// For each invariant load, the parameter values for which the nest would perform it. Each condition
    /// uses only parameters that are known before that load.
    pub preloads: BTreeMap<InvariantId, Region>,
    pub ranges: Vec<RangeCheck>,
    pub footprints: Vec<Footprint>,
    /// The pairs of plain footprints that must not overlap. If there are row pointers, no row may overlap
    /// another row or a footprint either, where one of the two is written.
    pub disjoint: Vec<(usize, usize)>,
    pub inspections: Vec<Inspection>,
    /// Two `i64` temporaries for the inspections' results.
    pub offset_range: Option<[ArrayId; 2]>,
}

impl Assumptions {
    pub fn has_row_pointers(&self) -> bool {
        self.footprints.iter().any(|footprint| footprint.row_pointers)
    }
}
