//! Splitting a local struct or small array into one stack slot for each scalar in it.
//!
//! A slot splits when every use is at a constant offset, and any two accesses cover the same bytes or
//! disjoint ones. A small `memcpy`, a clearing `memset`, or a load or store of a
//! whole struct, counts as one load and store for each of its scalars.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{
    BlockId, Builder, Compound, ConstantKind, Function, Inst, InstId, Map, Module, Op, Type, Value,
};

use crate::edit::forget_deleted_values;
use crate::{BlockOperation, CallKind, classify_call, gep_offset};

/// Larger slots are arrays in earnest, and stay whole.
const MAX_BYTES: u64 = 256;

pub(crate) fn split_allocas(module: &Module, func: &mut Function) -> bool {
    let places = constant_places(module, func);
    let place = |value: Value| value.inst().and_then(|id| places[id]);
    let mut uses: Map<InstId, Option<Uses>> = Map::default();
    for (block, id) in func.all_insts() {
        let inst = &func[id];
        for (k, (slot, offset)) in inst.args.iter().enumerate().filter_map(|(k, &arg)| Some((k, place(arg)?)))
        {
            let entry = uses.entry(slot).or_insert_with(|| Some(Uses::default()));
            let Some(found) = entry else { continue };
            match (&inst.op, k) {
                (Op::Load { .. }, 0) | (Op::Store { .. }, 1)
                    if let Some(fields) = pair_fields(module, func, inst) =>
                {
                    found.copies.push((block, id, fields))
                }
                (Op::Load { .. }, 0) if inst.is_plain_access() => found.accesses.push((id, offset, inst.ty)),
                (Op::Store { .. }, 1) if inst.is_plain_access() => {
                    found.accesses.push((id, offset, func.type_of(inst.args[0])))
                }
                (Op::Gep(_), 0) if places[id].is_some() => found.discarded.push(id),
                (Op::Debug(..), _) => {}
                _ if classify_call(module, func, inst) == CallKind::Lifetime => found.discarded.push(id),
                _ if let Some(fields) = copied_fields(module, func, inst, slot, offset) => {
                    found.copies.push((block, id, fields))
                }
                _ => *entry = None,
            }
        }
    }
    let mut deleted = SecondaryMap::<InstId, bool>::new();
    let mut changed = false;
    for (slot, uses) in uses.into_iter().filter_map(|(slot, uses)| Some((slot, uses?))) {
        // The accesses that replace a copy are split in the next round.
        if uses.copies.is_empty() {
            changed |= split(module, func, slot, &uses, &mut deleted).is_some();
        }
        for (block, copy, fields) in uses.copies {
            changed |= expand_copy(module, func, block, copy, &fields).is_some();
        }
    }
    if changed {
        func.retain_insts(|id| !deleted[id]);
        forget_deleted_values(func);
    }
    changed
}

/// Scalars by their byte offsets.
type Fields = Vec<(i64, Type)>;

#[derive(Default)]
struct Uses {
    accesses: Vec<(InstId, i64, Type)>,
    copies: Vec<(BlockId, InstId, Fields)>,
    /// Address computations and lifetime markers.
    discarded: Vec<InstId>,
}

/// For each pointer at a constant offset into a small aggregate slot: the slot and the offset.
fn constant_places(module: &Module, func: &Function) -> SecondaryMap<InstId, Option<(InstId, i64)>> {
    let mut places = SecondaryMap::new();
    for (block, id) in func.all_insts() {
        let inst = &func[id];
        places[id] = match inst.op {
            Op::Alloca { allocated: ty @ Type::Compound(_), .. }
                if block == func.entry() && inst.args.is_empty() && inst.flags.is_empty() =>
            {
                module.size_of(ty).filter(|&size| size <= MAX_BYTES).map(|_| (id, 0))
            }
            Op::Gep(_) => {
                inst.args[0].inst().and_then(|base| places[base]).and_then(|(slot, offset): (InstId, i64)| {
                    let more = gep_offset(module, func, inst).filter(|more| more.terms.is_empty())?;
                    Some((slot, offset.checked_add(more.constant)?))
                })
            }
            _ => None,
        };
    }
    places
}

fn split(
    module: &Module,
    func: &mut Function,
    slot: InstId,
    uses: &Uses,
    deleted: &mut SecondaryMap<InstId, bool>,
) -> Option<()> {
    let mut fields = BTreeMap::new();
    for &(_, offset, ty) in &uses.accesses {
        (*fields.entry(offset).or_insert(ty) == ty && ty.element().is_some()).then_some(())?;
    }
    for ((&offset, &ty), (&next, _)) in fields.iter().tuple_windows() {
        (offset.checked_add_unsigned(module.size_of(ty)?)? <= next).then_some(())?;
    }
    let mut new_slot = |ty| {
        Value::Inst(func.insert(
            func.entry(),
            0,
            Inst::new(Op::Alloca { allocated: ty, align: None }, Type::PTR, []),
        ))
    };
    let slots: BTreeMap<i64, Value> = fields.into_iter().map(|(offset, ty)| (offset, new_slot(ty))).collect();
    for &(id, offset, _) in &uses.accesses {
        *func[id].args.last_mut()? = slots[&offset];
        if let Op::Load { align, .. } | Op::Store { align, .. } = &mut func[id].op {
            *align = None;
        }
    }
    uses.discarded.iter().chain([&slot]).for_each(|&id| deleted[id] = true);
    Some(())
}

/// The scalars of `slot` that a `memcpy` at `offset` covers, if they account for all its bytes. Padding may
/// hold a union's data, so it is not skipped.
fn copied_fields(module: &Module, func: &Function, inst: &Inst, slot: InstId, offset: i64) -> Option<Fields> {
    let (&[_, _, len, _], Op::Alloca { allocated, .. }) = (inst.call_args(), &func[slot].op) else {
        return None;
    };
    match classify_call(module, func, inst) {
        CallKind::Block(BlockOperation::Copy) => {}
        CallKind::Block(BlockOperation::Set) if func.as_int(inst.call_args()[1]) == Some(0) => {}
        _ => return None,
    }
    let len = i64::try_from(func.as_int(len)?).ok()?;
    let mut fields = Vec::new();
    flatten(module, *allocated, offset.checked_neg()?, &mut fields)?;
    fields.retain(|(start, _)| (0..len).contains(start));
    let covered = fields
        .iter()
        .try_fold(0, |end, &(start, ty)| (start == end).then_some(end + module.size_of(ty)? as i64))?;
    (covered == len).then_some(fields)
}

/// The fields of a struct of scalars that `inst` loads or stores whole, as small structs are passed and returned.
fn pair_fields(module: &Module, func: &Function, inst: &Inst) -> Option<Fields> {
    let ty = if inst.ty == Type::Void { func.type_of(inst.args[0]) } else { inst.ty };
    let Compound::Struct { fields, .. } = &*module.types().resolve(ty).filter(|_| inst.is_plain_access())?
    else {
        return None;
    };
    fields
        .iter()
        .enumerate()
        .map(|(k, &field)| Some((module.field_offset(ty, k)? as i64, field.element().map(|_| field)?)))
        .collect()
}

fn flatten(module: &Module, ty: Type, offset: i64, fields: &mut Fields) -> Option<()> {
    match module.types().resolve(ty).as_deref() {
        _ if module.size_of(ty)? == 0 => {}
        Some(Compound::Struct { fields: members, .. }) => {
            for (k, &member) in members.iter().enumerate() {
                flatten(module, member, offset + module.field_offset(ty, k)? as i64, fields)?;
            }
        }
        Some(&Compound::Array(element, len)) => {
            for k in 0..len {
                flatten(module, element, offset + (k * module.size_of(element)?) as i64, fields)?;
            }
        }
        // Wider scalars, such as `long double`, have padding of their own.
        _ => fields.push((module.size_of(ty).filter(|&size| size <= 8).map(|_| offset)?, ty)),
    }
    Some(())
}

fn expand_copy(
    module: &Module,
    func: &mut Function,
    block: BlockId,
    copy: InstId,
    fields: &Fields,
) -> Option<()> {
    let position = func.blocks[block].insts.iter().position(|&id| id == copy)?;
    let (inst, rest) = (func[copy].clone(), func.blocks[block].insts.split_off(position));
    let mut b = Builder { func, types: module.types(), block };
    let mut whole = (inst.ty != Type::Void).then(|| b.func.constant(inst.ty, ConstantKind::Poison));
    for (&(offset, ty), k) in fields.iter().zip(0u32..) {
        let (offset, index) = (b.i64(offset), [k][..].into());
        let (from, to) = match inst.op {
            Op::Load { .. } => (Some(inst.args[0]), None),
            Op::Store { .. } => (None, Some(inst.args[1])),
            _ => (
                Some(inst.call_args()[1]).filter(|&from| b.type_of(from).is_ptr()),
                Some(inst.call_args()[0]),
            ),
        };
        let [from, to] = [from, to].map(|pointer| pointer.map(|pointer| b.offset(pointer, offset)));
        let value = match from {
            Some(from) => b.load(ty, from, 1),
            None if matches!(inst.op, Op::Call(_)) => b.zero(ty),
            None => b.push(Inst::new(Op::ExtractValue([k][..].into()), ty, [inst.args[0]])),
        };
        match to {
            Some(to) => b.store(value, to, 1),
            None => whole = Some(b.push(Inst::new(Op::InsertValue(index), inst.ty, [whole?, value]))),
        }
    }
    func.blocks[block].insts.extend(&rest[1..]);
    if let Some(whole) = whole {
        func.map_operands(|value| if value == Value::Inst(copy) { whole } else { value });
    }
    Some(())
}
