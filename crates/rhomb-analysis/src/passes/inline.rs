//! Inlining the helpers that loops call, and tiny ones anywhere, since those keep locals in memory.
//!
//! Inlined code takes the call's debug location. Its own stays with it as an origin, for reports.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rhomb_ir::{
    Attachment, BlockId, ConstantKind, Function, FunctionId, Inst, InstId, Module, Op, Type, Value, Words,
};

use crate::edit::{Replacements, split_block};
use crate::{CallKind, Loops, classify_call};

/// Limits on a callee's canonical instructions, in and outside loops.
const MAX_IN_LOOP: usize = 300;
const MAX_ELSEWHERE: usize = 16;
/// No more is inlined into a function that has grown by this many instructions.
const MAX_GROWTH: usize = 3000;

/// Gives the canonical body of a function, if it can be inlined.
pub(crate) type Callees<'a> = &'a mut dyn FnMut(FunctionId) -> Option<Rc<Function>>;

pub(crate) fn inline(module: &Module, func: &mut Function, callees: Callees) -> bool {
    let loops = Loops::of(func);
    let calls = func
        .all_insts()
        .filter_map(|(block, id)| Some((block, id, inlinable_callee(module, func, &func[id])?)))
        .collect_vec();
    let (start, mut replacements) = (func.insts.len(), Replacements::default());
    // Later calls go first, so that splitting a block leaves the earlier ones where they were.
    for (block, call, callee) in calls.into_iter().rev() {
        let Some(callee) = callees(callee) else { continue };
        let body = || callee.all_insts().map(|(_, id)| &callee[id]).filter(|inst| !inst.is_debug());
        let in_loop = loops.innermost(block).is_some();
        // A caller with no loop is itself a helper, and may end up in one.
        let limit = if in_loop || loops.ids().next().is_none() { MAX_IN_LOOP } else { MAX_ELSEWHERE };
        let may_unwind = || {
            body().any(|inst| {
                matches!(inst.op, Op::Call(_)) && classify_call(module, &callee, inst) == CallKind::Unknown
            })
        };
        if body().count() <= limit
            && func.insts.len() < start + MAX_GROWTH
            && !(func[call].is_terminator() && may_unwind())
        {
            splice(func, block, call, &callee, &mut replacements);
        }
    }
    replacements.apply(func);
    func.insts.len() > start
}

fn inlinable_callee(module: &Module, caller: &Function, inst: &Inst) -> Option<FunctionId> {
    let id = module.find_function(caller.callee(inst)?)?;
    let (entry, Op::Call(call)) = (module.entry(id), &inst.op) else { return None };
    let signature = &entry.signature;
    let (linkage, attributes) = (Words::split(&signature.prefix), module.attributes(&signature.suffix));
    // Another definition may win at link or load time, unless all must be equivalent.
    let is_final = !["weak", "linkonce"].iter().any(|word| linkage.has(word))
        && ["dso_local", "internal", "private", "linkonce_odr", "weak_odr", "available_externally", "hidden"]
            .iter()
            .any(|word| linkage.has(word));
    let is_special = |word: &str| {
        [
            "noinline",
            "optnone",
            "naked",
            "strictfp",
            "returns_twice",
            "presplitcoroutine",
            "null_pointer_is_valid",
            "gc",
            "cold",
        ]
        .contains(&word)
            || ["sanitize_", "\"instrument-function"].iter().any(|prefix| word.starts_with(prefix))
    };
    let own = module.attributes(&caller.signature.suffix);
    let same_target =
        ["target-cpu", "target-features"].iter().all(|key| attributes.value(key) == own.value(key));
    let passes_memory = |text: &str| {
        ["byval", "inalloca", "preallocated", "swifterror"].iter().any(|word| text.contains(word))
    };
    let matches_call = !signature.variadic
        && signature.ret == inst.ty
        && signature
            .params
            .iter()
            .map(|param| param.ty)
            .eq(inst.args[1..].iter().map(|&arg| caller.type_of(arg)));
    let is_plain = !attributes.iter().chain(module.attributes(&call.attributes).iter()).any(is_special)
        && !passes_memory(call.template.text())
        && !call.template.text().starts_with("musttail");
    (entry.is_defined() && is_final && same_target && matches_call && is_plain).then_some(id)
}

/// Whether the body means the same in another function's frame. It must also have no loop pragmas, whose
/// metadata could not come along.
pub(crate) fn can_inline_body(module: &Module, body: &Function) -> bool {
    const FRAME_BOUND: [&str; 8] = [
        "llvm.frameaddress",
        "llvm.returnaddress",
        "llvm.addressofreturnaddress",
        "llvm.stacksave",
        "llvm.localescape",
        "setjmp",
        "getcontext",
        "vfork",
    ];
    body.all_insts().all(|(block, id)| {
        let inst = &body[id];
        match &inst.op {
            Op::Alloca { .. } => block == body.entry() && inst.args.is_empty(),
            Op::Call(call) => {
                !inst.is_terminator()
                    && !call.template.text().starts_with("musttail")
                    && body
                        .callee(inst)
                        .is_some_and(|name| !FRAME_BOUND.iter().any(|bound| name.contains(bound)))
            }
            Op::Other { terminator, .. } => !terminator,
            _ => module.loop_properties(inst).iter().all(|(name, _)| *name == "llvm.loop.mustprogress"),
        }
    })
}

fn splice(
    func: &mut Function,
    block: BlockId,
    call: InstId,
    callee: &Function,
    replacements: &mut Replacements,
) {
    let site = func[call].clone();
    let position =
        func.blocks[block].insts.iter().position(|&id| id == call).expect("the call is in its block");
    let after = split_block(func, block, position);
    if let [normal, unwind] = site.labels[..] {
        func.edit_phis(unwind, |phi| phi.retain_incoming(|from| from != after));
        func.append(after, Inst::jump(normal));
    }
    func.blocks[after].insts.remove(0);
    let (mut blocks, mut copies) =
        (SecondaryMap::<BlockId, Option<BlockId>>::new(), SecondaryMap::<InstId, Option<InstId>>::new());
    for &old in &callee.layout {
        blocks[old] = Some(func.add_block());
    }
    let image = |old: BlockId| blocks[old].expect("every block is copied");
    // Scopes of `noalias` and lifetimes describe one call; copies of them in a loop would say too much.
    let is_dropped = |inst: &Inst| {
        inst.is_debug()
            || callee
                .callee(inst)
                .is_some_and(|name| name.starts_with("llvm.lifetime.") || name.contains("noalias.scope"))
    };
    for (old_block, old) in callee.all_insts().filter(|&(_, old)| !is_dropped(&callee[old])) {
        let copy = relocated(&callee[old], &site);
        let is_slot = matches!(copy.op, Op::Alloca { .. });
        copies[old] = Some(if is_slot {
            func.insert(func.entry(), 0, copy)
        } else {
            func.append(image(old_block), copy)
        });
    }
    let mut result = Inst::new(Op::Phi, site.ty, []);
    for (old_block, id) in callee.all_insts().filter_map(|(old_block, old)| Some((old_block, copies[old]?))) {
        for k in 0..func[id].args.len() {
            func[id].args[k] = match (func[id].args[k], callee.as_constant(func[id].args[k])) {
                (_, Some(constant)) => func.constant(constant.ty, constant.kind.clone()),
                (Value::Arg(index), _) => site.call_args()[index as usize],
                (value, _) => {
                    Value::Inst(value.inst().and_then(|old| copies[old]).expect("every operand is copied"))
                }
            };
        }
        func[id].labels.iter_mut().for_each(|label| *label = image(*label));
        if func[id].op == Op::Ret {
            result.args.extend(func[id].args.first().copied());
            result.labels.push(image(old_block));
            func[id] = Inst::jump(after);
        }
    }
    let enter = func.terminator(block);
    func[enter] = Inst::jump(image(callee.entry()));
    if site.ty != Type::Void {
        let value = if result.args.is_empty() {
            func.constant(site.ty, ConstantKind::Poison)
        } else {
            Value::Inst(func.insert(after, 0, result))
        };
        replacements.insert(call, value);
    }
}

/// A copy of `inst` that can stand at the call `site`.
fn relocated(inst: &Inst, site: &Inst) -> Inst {
    let mut copy = Inst { name: None, attachments: Vec::new(), ..inst.clone() };
    for kind in ["dbg", "llvm.loop"] {
        copy.attachments.extend(inst.origin(kind).map(|node| Attachment::Origin(kind.into(), node)));
    }
    for (kind, node) in [("tbaa", inst.attachment("tbaa")), ("dbg", site.attachment("dbg"))] {
        copy.attachments.extend(node.map(|node| Attachment::Node(kind.into(), node)));
    }
    // `tail` promises that the callee does not touch this frame, which now holds more.
    if let Op::Call(call) = &mut copy.op
        && call.template.text().starts_with("tail ")
    {
        call.template = call.template.replace("tail ", "");
    }
    copy
}
