//! Constant tables of offsets, such as the directions of a lattice or the neighbours of a cell.
//!
//! A subscript that comes from such a table is not affine. But once the short loop over the table is unrolled and
//! its loads are folded, each copy has a constant. The loop's short neighbours are unrolled with it, since they
//! tend to share a small local array.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{
    Attachment, BlockId, ConstantKind, FloatKind, Function, Inst, InstId, Linkage, Module, Op, Scalar,
    SymbolKind, Type, Value,
};

use crate::edit::Replacements;
use crate::{LoopId, Loops, Offset, Recurrence, gep_offset};

const MAX_ROUNDS: usize = 32;
const MAX_INSTRUCTIONS: usize = 200;
const MAX_TABLE_BYTES: u64 = 1024;

/// The bytes of the small constant that a pointer leads into, and its offset if that is constant too.
fn table(module: &Module, func: &Function, pointer: Value) -> Option<(rhomb_ir::Data, Option<i64>)> {
    let (name, offset) = match func.as_constant(pointer).map(|constant| &constant.kind) {
        Some(ConstantKind::Global(name)) => (name, 0),
        Some(ConstantKind::Gep { global, source, indices, .. }) => {
            (global, Offset::of_indices(module, *source, indices.iter().copied().map(Ok))?.constant)
        }
        _ => {
            let gep = func.def(pointer)?;
            let (own, (data, before)) = (gep_offset(module, func, gep)?, table(module, func, gep.args[0])?);
            return Some((
                data,
                before.filter(|_| own.terms.is_empty()).and_then(|before| before.checked_add(own.constant)),
            ));
        }
    };
    let size = module.size_of(module.find_global(name)?.ty).filter(|&size| size <= MAX_TABLE_BYTES)?;
    let symbol = module.symbol(module.find_symbol(name)?).ok()?;
    let is_final = matches!(
        symbol.linkage,
        Linkage::Private | Linkage::Internal | Linkage::LinkOnceOdr | Linkage::WeakOdr
    ) || (symbol.linkage == Linkage::External && symbol.dso_local);
    let SymbolKind::Variable { is_constant: true, initializer: Some(text), .. } = symbol.kind else {
        return None;
    };
    let mut data = module.initializer(text).ok().filter(|data| is_final && data.links.is_empty())?;
    data.bytes.resize(size as usize, 0);
    Some((data, Some(offset)))
}

fn loaded_table(module: &Module, func: &Function, inst: &Inst) -> Option<(rhomb_ir::Data, Option<i64>)> {
    (matches!(inst.op, Op::Load { .. }) && inst.is_plain_access())
        .then(|| table(module, func, inst.args[0]))?
}

/// Replaces loads from tables at constant offsets by constants.
pub(crate) fn fold_tables(module: &Module, func: &mut Function) -> bool {
    let mut replacements = Replacements::default();
    for (_, id) in func.all_insts().collect_vec() {
        let (ty, Some((data, Some(offset)))) = (func[id].ty, loaded_table(module, func, &func[id])) else {
            continue;
        };
        let read = |bits: u32| {
            let start =
                usize::try_from(offset).ok().filter(|start| start + bits as usize / 8 <= data.bytes.len())?;
            Some(data.bits(8 * start as u64, bits))
        };
        let float = |value: f64| {
            (!value.is_nan()).then(|| ConstantKind::Text(format!("0x{:016X}", value.to_bits()).into()))
        };
        let constant = match ty {
            Type::Scalar(Scalar::Int(bits @ (8 | 16 | 32 | 64))) => {
                read(bits).map(|int| func.int(ty, int.into()))
            }
            Type::Scalar(Scalar::Float(FloatKind::Single)) => read(32)
                .and_then(|bits| float(f32::from_bits(bits as u32).into()))
                .map(|kind| func.constant(ty, kind)),
            Type::Scalar(Scalar::Float(FloatKind::Double)) => {
                read(64).and_then(|bits| float(f64::from_bits(bits))).map(|kind| func.constant(ty, kind))
            }
            _ => None,
        };
        constant.into_iter().for_each(|constant| replacements.insert(id, constant));
    }
    replacements.apply(func)
}

/// How often the body of a small innermost loop runs, if its header alone decides that from constants.
fn rounds(module: &Module, func: &Function, loops: &Loops, id: LoopId) -> Option<usize> {
    let (own, branch) = (&loops[id], &func[func.terminator(loops[id].header)]);
    let size = own.blocks.iter().map(|&block| func.blocks[block].insts.len()).sum::<usize>();
    let is_plain =
        own.latches.len() == 1 && own.latches[0] != own.header && loops.children(Some(id)).next().is_none();
    (is_plain && size <= MAX_INSTRUCTIONS && branch.op == Op::Br).then_some(())?;
    (loops.exits(func, id) == [(own.header, *branch.labels.get(1)?)]).then_some(())?;
    let Inst { op: Op::ICmp(predicate), args, .. } = func.def(branch.args[0])? else { return None };
    let counter = args[0].inst().filter(|phi| func.phis(own.header).contains(phi))?;
    let Recurrence { start, step, .. } =
        Recurrence::of(module, func, loops, counter, id).filter(|own| own.step.terms.is_empty())?;
    let (start, limit) = (func.as_int(start)?, func.as_int(args[1])?);
    let values = (0..=MAX_ROUNDS as i128).map(|round| start + round * i128::from(step.constant));
    // In this range signed and unsigned comparisons agree, and nothing wraps.
    let least = if predicate.is_unsigned() { 0 } else { -128 };
    let mut values = values.take_while(|value| [*value, limit].iter().all(|own| (least..128).contains(own)));
    values
        .position(|value| !predicate.holds(value.cmp(&limit)))
        .filter(|_| func[counter].ty.int_bits() >= Some(8))
}

/// Unrolls the short loops inside each loop in which one of them loads integers from a table.
pub(crate) fn unroll_over_tables(module: &Module, func: &mut Function) -> bool {
    let loops = Loops::of(func);
    let reads_table = |func: &Function, id: LoopId| {
        let mut insts = func.insts_in(&loops[id].blocks).map(|(_, inst)| &func[inst]);
        insts.any(|inst| inst.ty.int_bits().is_some() && loaded_table(module, func, inst).is_some())
    };
    let inner = loops.ids().filter(|&id| loops[id].depth > 1);
    let short = inner.filter_map(|id| Some((id, rounds(module, func, &loops, id)?))).collect_vec();
    let parents =
        short.iter().filter(|&&(id, _)| reads_table(func, id)).map(|&(id, _)| loops[id].parent).collect_vec();
    for &(id, rounds) in short.iter().filter(|&&(id, _)| parents.contains(&loops[id].parent)) {
        let (header, latch) = (loops[id].header, loops[id].latches[0]);
        (0..rounds).for_each(|_| peel(func, &loops[id].blocks, latch));
        let (never, branch) = (func.int(Type::BOOL, 0), func.terminator(header));
        func[branch].args[0] = never;
    }
    !parents.is_empty()
}

/// Puts a copy of the first round, which is certain to run, before a loop with one way in.
fn peel(func: &mut Function, blocks: &[BlockId], latch: BlockId) {
    let header = blocks[0];
    let (mut images, mut values) =
        (SecondaryMap::<BlockId, Option<BlockId>>::new(), SecondaryMap::<InstId, Option<Value>>::new());
    let phis = func.phis(header).collect_vec();
    let outside = usize::from(func[phis[0]].labels[0] == latch);
    let entry = func[phis[0]].labels[outside];
    phis.iter().for_each(|&phi| values[phi] = func[phi].incoming(entry));
    let mut copies = Vec::new();
    for &block in blocks {
        let image = *images[block].insert(func.add_block());
        for id in func.blocks[block].insts.clone().into_iter().filter(|id| !phis.contains(id)) {
            let mut copy = Inst { name: None, ..func[id].clone() };
            if id == func.terminator(header) {
                copy = Inst::jump(copy.labels[0]);
            }
            copy.attachments
                .retain(|own| !matches!(own, Attachment::Node(kind, _) if &**kind == "llvm.loop"));
            copies.push(func.append(image, copy));
            values[id] = copies.last().copied().map(Value::Inst);
        }
    }
    let value = |old: Value| old.inst().and_then(|id| values[id]).unwrap_or(old);
    let image = |old: BlockId| images[old].unwrap_or(old);
    for id in copies {
        let is_phi = func[id].op == Op::Phi;
        func[id].args.iter_mut().for_each(|arg| *arg = value(*arg));
        func[id]
            .labels
            .iter_mut()
            .filter(|label| is_phi || **label != header)
            .for_each(|label| *label = image(*label));
    }
    for phi in phis {
        let (next, k) = (
            func[phi].incoming(latch).expect("a phi covers every edge"),
            usize::from(func[phi].labels[0] == latch),
        );
        (func[phi].args[k], func[phi].labels[k]) = (value(next), image(latch));
    }
    let jump = func.terminator(entry);
    func[jump].labels.iter_mut().filter(|label| **label == header).for_each(|label| *label = image(header));
}
