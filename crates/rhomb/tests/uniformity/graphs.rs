//! Random kernels with any control flow, and a simulation of their lanes that shares nothing with the analysis.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use itertools::Itertools;
use rhomb_ir::{BinaryOp, BlockId, Function, InstId, Module, Op, Value};

const VARIABLES: usize = 3;
const LANES: i32 = 8;
/// A lane stops after this many blocks.
const STEPS: usize = 48;

/// A module with one kernel, in SSA form.
pub fn module(seed: u64) -> Module {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(3..12);
    let mut text = "target triple = \"amdgcn--\"\ndeclare i32 @llvm.amdgcn.workitem.id.x()\n".to_owned();
    text += &format!(
        "define amdgpu_kernel void @k{seed}(i32 %u) {{\nentry:\n%t = call i32 @llvm.amdgcn.workitem.id.x()\n"
    );
    text.extend((0..VARIABLES).map(|v| format!("%v{v} = alloca i32\nstore i32 {v}, ptr %v{v}\n")));
    text += "br label %b0\n";
    for b in 0..count {
        let [from, to, tested] = [(); 3].map(|()| rng.usize(..VARIABLES));
        let operand = ["1", "3", "5", "%u", "%u", "7", "2", "%t"][rng.usize(..8)];
        let operation = ["add", "add", "xor", "mul"][rng.usize(..4)];
        text += &format!(
            "b{b}:\n%a{b} = load i32, ptr %v{from}\n%x{b} = {operation} i32 %a{b}, {operand}\nstore i32 %x{b}, ptr %v{to}\n"
        );
        let mixed = if rng.u8(..4) == 0 { "%t" } else { "%u" };
        text += &format!(
            "%l{b} = load i32, ptr %v{tested}\n%m{b} = add i32 %l{b}, {mixed}\n%n{b} = and i32 %m{b}, {}\n",
            rng.u8(1..4)
        );
        text += &format!("%c{b} = icmp eq i32 %n{b}, 0\n");
        let mut targets = [b + 1, rng.usize(..count), rng.usize(..count)];
        let ways = [1, 2, 2, 2, 2, 3][rng.usize(..6)];
        rng.shuffle(&mut targets[..ways]);
        let [p, q, r] = targets;
        text += &match ways {
            _ if b + 1 == count => "ret void\n".to_owned(),
            1 => format!("br label %b{p}\n"),
            2 => format!("br i1 %c{b}, label %b{p}, label %b{q}\n"),
            _ => format!("switch i32 %n{b}, label %b{p} [i32 0, label %b{q} i32 2, label %b{r}]\n"),
        };
    }
    let module = Module::parse(text + "}\n").unwrap();
    let id = module.definitions().next().unwrap();
    let (mut func, mut patch) = (module.function(id).unwrap(), rhomb_ir::Patch::default());
    rhomb_analysis::promote(&module, &mut func);
    patch.replace(id, func);
    Module::parse(module.write(&patch)).unwrap()
}

/// The cycles among `blocks`, each as its header and its blocks, outer ones first. The header is the entry that
/// `pick` chooses.
fn cycles(
    func: &Function,
    blocks: &BTreeSet<BlockId>,
    pick: &mut dyn FnMut(&[BlockId]) -> BlockId,
) -> Vec<(BlockId, BTreeSet<BlockId>)> {
    let reach = |from: BlockId| {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
        while let Some(block) = waiting.pop() {
            waiting.extend(
                func.successors(block).iter().filter(|next| blocks.contains(next) && seen.insert(**next)),
            );
        }
        seen
    };
    let region =
        |&block: &BlockId| reach(block).into_iter().filter(|&other| reach(other).contains(&block)).collect();
    let regions: BTreeSet<BTreeSet<BlockId>> = blocks.iter().map(region).collect();
    let mut found = Vec::new();
    for mut region in regions.into_iter().filter(|region| !region.is_empty()) {
        let outside = func.layout.iter().filter(|block| !region.contains(block));
        let entries =
            outside.flat_map(|&block| func.successors(block)).copied().filter(|to| region.contains(to));
        let header = pick(&entries.sorted().dedup().collect_vec());
        found.push((header, region.clone()));
        region.remove(&header);
        found.extend(cycles(func, &region, pick));
    }
    found
}

pub fn is_reducible(func: &Function) -> bool {
    let mut most = 1;
    cycles(func, &func.layout.iter().copied().collect(), &mut |entries| {
        most = most.max(entries.len());
        entries[0]
    });
    most == 1
}

/// For each instruction and each round of the cycles around it, the lanes that ran it and their results.
pub type Executions = BTreeMap<(InstId, Vec<usize>), Vec<(i32, i32)>>;

pub fn simulate(func: &Function, argument: i32) -> Executions {
    let (mut found, mut waiting) = (Vec::new(), vec![func.entry()]);
    while let Some(block) = waiting.pop() {
        if !found.contains(&block) {
            found.push(block);
            waiting.extend(func.successors(block));
        }
    }
    let pick = &mut |entries: &[BlockId]| *found.iter().find(|block| entries.contains(block)).unwrap();
    let (cycles, mut executions) =
        (cycles(func, &func.layout.iter().copied().collect(), pick), Executions::new());
    for lane in 0..LANES {
        let (mut values, mut rounds) = (BTreeMap::from([(Value::Arg(0), argument)]), vec![0; cycles.len()]);
        let (mut from, mut block) = (func.entry(), func.entry());
        for _ in 0..STEPS {
            // A header starts a new round of its cycle, and ends those of all inside it.
            let mut restarts = false;
            for (round, (header, members)) in rounds.iter_mut().zip(&cycles) {
                *round = if members.contains(&block) && !restarts {
                    *round + usize::from(*header == block)
                } else {
                    0
                };
                restarts |= *header == block;
            }
            let before = values.clone();
            let mut next = None;
            for &id in &func.blocks[block].insts {
                let inst = &func[id];
                let read = |values: &BTreeMap<Value, i32>, value| {
                    func.as_int(value).map_or_else(|| values[&value], |int| int as i32)
                };
                let arg = |k: usize| read(&values, inst.args[k]);
                let result = match inst.op {
                    Op::Phi => read(&before, inst.incoming(from).unwrap()),
                    Op::Call(_) => lane,
                    Op::Binary(BinaryOp::Add) => arg(0).wrapping_add(arg(1)),
                    Op::Binary(BinaryOp::Mul) => arg(0).wrapping_mul(arg(1)),
                    Op::Binary(BinaryOp::Xor) => arg(0) ^ arg(1),
                    Op::Binary(BinaryOp::And) => arg(0) & arg(1),
                    Op::ICmp(_) => i32::from(arg(0) == arg(1)),
                    Op::Br if !inst.args.is_empty() => 1 - arg(0),
                    Op::Switch => (1..inst.args.len()).find(|&k| arg(k) == arg(0)).unwrap_or(0) as i32,
                    _ => 0,
                };
                next = inst.labels.get(result as usize).filter(|_| inst.is_terminator());
                values.insert(Value::Inst(id), result);
                executions.entry((id, rounds.clone())).or_default().push((lane, result));
            }
            let Some(&next) = next else { break };
            (from, block) = (block, next);
        }
    }
    executions
}
