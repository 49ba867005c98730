//! The memory that a nest touches, and which parts of it could overlap.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rhomb_ir::{ConstantKind, Op, Value, Words};
use rhomb_schedule::AccessKind;
use rhomb_sets::{Budget, Region};

use super::Scope;
use super::invariants::Table;
use crate::{
    Array, ArrayId, Declined, Extent, Footprint, Invariant, InvariantId, Statement, Storage, Stride,
};

/// The read-only bytes from `first` to `last` after `base`.
pub(super) fn bytes(base: InvariantId, first: i64, last: i64) -> Footprint {
    let extent = Extent { lower: vec![vec![first.into()]], upper: vec![vec![last.into()]] };
    Footprint { base, dimensions: vec![(Stride::constant(1), extent)], written: false, row_pointers: false }
}

/// The footprints of the arrays with subscripts, of their tables of rows, and of the invariant loads.
pub(super) fn footprints(
    scope: Scope,
    table: &Table,
    arrays: &PrimaryMap<ArrayId, Array>,
    statements: &[Statement],
    preloads: &BTreeMap<InvariantId, Region>,
    budget: &Budget,
) -> Result<Vec<Footprint>, Declined> {
    let mut footprints = Vec::new();
    for (id, array) in arrays {
        let Storage::Memory { base, ref strides, row_pointers } = array.storage else { continue };
        if strides.is_empty() {
            continue;
        }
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
        if row_pointers {
            let pointer = bytes(base, 0, 7).dimensions.remove(0);
            footprints.push(Footprint {
                base,
                dimensions: vec![dimensions[0].clone(), pointer],
                written: false,
                row_pointers: false,
            });
        }
        footprints.push(Footprint {
            base,
            dimensions,
            row_pointers,
            written: uses.iter().any(|&(_, kind, _)| kind != AccessKind::Read),
        });
    }
    for &load in preloads.keys() {
        let &Invariant::Load { address, ty, .. } = table.get(load) else { continue };
        let size = scope.source.module.size_of(ty).expect("a scalar has a size") as i64;
        footprints.push(bytes(address, 0, size - 1));
    }
    Ok(footprints)
}

/// Whether two pointers are known to lead into different objects.
pub(super) fn are_distinct(scope: Scope, table: &Table, a: InvariantId, b: InvariantId) -> bool {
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

/// Whether the invariant load `load` cannot trap, wherever it is run.
pub(super) fn is_dereferenceable(scope: Scope, table: &Table, load: InvariantId) -> Option<bool> {
    let super::Source { module, func, .. } = scope.source;
    let &Invariant::Load { mut address, ty, .. } = table.get(load) else { return None };
    let mut offset = 0i64;
    while let Invariant::Compute { operation: crate::Operation::Plain(Op::Gep(source)), args, .. } =
        table.get(address)
    {
        let constant = |&index: &InvariantId| {
            if let Invariant::Input(value) = *table.get(index) {
                func.as_int(value).map(|int| Ok(int as i64))
            } else {
                None
            }
        };
        let indices: Vec<_> = args[1..].iter().map(constant).collect::<Option<_>>()?;
        (address, offset) = (
            args[0],
            offset.checked_add(rhomb_analysis::Offset::of_indices(module, *source, indices)?.constant)?,
        );
    }
    let &Invariant::Input(pointer) = table.get(address) else { return None };
    let known = match pointer {
        Value::Arg(index) => {
            let attributes = Words::split(&func.signature.params[index as usize].attributes);
            attributes
                .iter()
                .find_map(|word| word.strip_prefix("dereferenceable(")?.strip_suffix(')')?.parse().ok())?
        }
        _ => object_size(scope, pointer)?,
    };
    Some(u64::try_from(offset).ok()?.checked_add(module.size_of(ty)?)? <= known)
}

/// The size of the global variable or stack slot that `pointer` is.
pub(super) fn object_size(scope: Scope, pointer: Value) -> Option<u64> {
    let super::Source { module, func, .. } = scope.source;
    let ty = match (func.as_constant(pointer).map(|constant| &constant.kind), func.def(pointer)) {
        (Some(ConstantKind::Global(name)), _) => {
            module.find_global(name).filter(|global| global.is_variable && global.is_defined)?.ty
        }
        (_, Some(rhomb_ir::Inst { op: Op::Alloca { allocated, .. }, args, .. })) if args.is_empty() => {
            *allocated
        }
        _ => return None,
    };
    module.size_of(ty)
}
