//! `switch`: a balanced tree of comparisons, whose leaves are ranges, sets of bits and jump tables.

use rhomb_ir::{InstId, IntPredicate, Map, Op as Ir, Type};

use super::Selector;
use super::compare::Test;
use super::value::{Val, bits_of, imm, operand_size, unsigned};
use crate::x64::inst::{Anchor, Inst, Mem};
use crate::x64::machine::Label;
use crate::x64::op::{Cond, Op};

/// A table needs this many ranges, and may have this many entries for each.
const MIN_TABLE_RANGES: usize = 4;
const MAX_ENTRIES_PER_RANGE: u64 = 10;
/// Up to this many clusters are tried one after another.
const MAX_IN_A_ROW: usize = 3;

/// Consecutive values that lead to one block.
#[derive(Clone, Copy)]
struct Run {
    low: u64,
    high: u64,
    to: Label,
    weight: f32,
}

#[derive(Clone, Copy)]
struct Switch {
    /// The tested value, zero-extended to `i32` or `i64`.
    ty: Type,
    value: Val,
    default: Label,
    default_weight: f32,
    is_exhaustive: bool,
}

fn weight(runs: &[Run]) -> f32 {
    runs.iter().map(|run| run.weight).sum()
}

/// Cuts sorted runs into clusters: dense stretches, and single runs between them.
fn clusters(mut runs: &[Run]) -> Vec<&[Run]> {
    let mut clusters = Vec::new();
    while !runs.is_empty() {
        let is_dense = |n: usize| runs[n - 1].high - runs[0].low < (MAX_ENTRIES_PER_RANGE * n as u64).max(64);
        let whole = Some(runs.len()).filter(|&n| is_dense(n));
        let n = whole.unwrap_or_else(|| (2..runs.len()).take_while(|&n| is_dense(n)).last().unwrap_or(1));
        let is_one_set = n >= 3 && runs[..n].iter().all(|run| run.to == runs[0].to);
        clusters.extend(runs.split_off(..if n >= MIN_TABLE_RANGES || is_one_set { n } else { 1 }));
    }
    clusters
}

impl Selector<'_> {
    pub(super) fn switch(&mut self, id: InstId) {
        let inst = &self.func[id];
        let (ty, value) = (self.func.type_of(inst.args[0]), self.value(inst.args[0]));
        let weights = self.stated_weights(id).unwrap_or_else(|| {
            let weight = |&to| match () {
                _ if self.survey.is_doomed[to] => 1e-3,
                _ if self.survey.flow.is_exit(self.block, to) => 0.1,
                _ => 1.0,
            };
            inst.labels.iter().map(weight).collect()
        });
        let labels: Vec<Label> = inst.labels.iter().map(|&to| self.edge(to)).collect();
        let bits = bits_of(ty);
        if bits > 64 {
            for (&case, &to) in inst.args.iter().zip(&labels).skip(1) {
                let case = self.value(case);
                let is_equal = self.compare_ints(IntPredicate::Eq, ty, value, case);
                self.leave_if(is_equal, to, 0.5);
            }
            self.jump(labels[0]);
            return self.fill_edges();
        }
        let mut runs: Vec<Run> = (1..labels.len())
            .map(|k| {
                let case = unsigned(bits, self.func.as_int(inst.args[k]).unwrap_or(0) as i64);
                Run { low: case, high: case, to: labels[k], weight: weights[k] }
            })
            .collect();
        runs.sort_by_key(|run| (run.low, run.to));
        runs.dedup_by(|next, run| {
            let continues = next.low == run.high || (next.low - 1 == run.high && next.to == run.to);
            if continues {
                (run.high, run.weight) = (next.high, run.weight + next.weight);
            }
            continues
        });
        let whole = self.extend(bits, operand_size(bits), false, value);
        let is_exhaustive = self.func[self.func.blocks[inst.labels[0]].insts[0]].op == Ir::Unreachable;
        let ty = Type::int(8 * u32::from(operand_size(bits)));
        let switch = Switch {
            ty,
            value: self.int_reg(whole).into(),
            default: labels[0],
            default_weight: weights[0],
            is_exhaustive,
        };
        self.search(switch, &clusters(&runs));
        self.fill_edges();
    }

    /// Branches to `to` if the condition holds, and goes on in a new block.
    fn leave_if(&mut self, condition: Val, to: Label, chance: f32) {
        let next = self.new_label();
        self.branch(condition, to, next, chance.clamp(1e-4, 1.0 - 1e-4));
        self.begin(next);
    }

    fn search(&mut self, switch: Switch, clusters: &[&[Run]]) {
        let total = |clusters: &[&[Run]]| {
            clusters.iter().map(|runs| weight(runs)).sum::<f32>() + switch.default_weight
        };
        if clusters.len() > MAX_IN_A_ROW {
            let (low, high) = clusters.split_at(clusters.len() / 2);
            let (below, pivot) = (self.new_label(), imm(bits_of(switch.ty), high[0][0].low as i64));
            let is_below = self.compare_ints(IntPredicate::Ult, switch.ty, switch.value, pivot);
            self.leave_if(is_below, below, total(low) / (total(low) + total(high)));
            self.search(switch, high);
            self.begin(below);
            return self.search(switch, low);
        }
        for (k, &runs) in clusters.iter().enumerate() {
            let (low, span) = (runs[0].low, runs[runs.len() - 1].high - runs[0].low);
            let (bits, chance) = (bits_of(switch.ty), weight(runs) / total(&clusters[k..]));
            // A table may as well start at 0, if that is near.
            let low = if runs.len() > 1 && low < 4 && (low + span < 64 || span >= 64) { 0 } else { low };
            let span = runs[runs.len() - 1].high - low;
            let offset =
                self.subtract(switch.ty, switch.value, imm(bits, if span == 0 { 0 } else { low as i64 }));
            let is_within = match span {
                0 => self.compare_ints(IntPredicate::Eq, switch.ty, switch.value, imm(bits, low as i64)),
                _ => self.compare_ints(IntPredicate::Ule, switch.ty, offset, imm(bits, span as i64)),
            };
            if let [only] = runs {
                self.leave_if(is_within, only.to, chance);
            } else if switch.is_exhaustive && k + 1 == clusters.len() {
                return self.dispatch(switch, runs, low, offset);
            } else {
                let (is_beyond, beyond) = (self.opposite(is_within), self.new_label());
                self.leave_if(is_beyond, beyond, 1.0 - chance);
                self.dispatch(switch, runs, low, offset);
                self.begin(beyond);
            }
        }
        self.jump(switch.default);
    }

    /// Ends the block for a value that is `offset` above `low`, and not above the last of `runs`.
    fn dispatch(&mut self, switch: Switch, runs: &[Run], low: u64, offset: Val) {
        let offset = self.resize(switch.ty, Type::I64, false, offset);
        let offset = self.int_reg(offset);
        let mut targets = Map::<Label, f32>::default();
        runs.iter().for_each(|run| *targets.entry(run.to).or_default() += run.weight);
        let span = runs[runs.len() - 1].high - low;
        if span < 64 && targets.len() <= 2 {
            for (&to, &own) in &targets {
                let set = runs
                    .iter()
                    .filter(|run| run.to == to)
                    .flat_map(|run| run.low..=run.high)
                    .map(|case| 1u64 << (case - low))
                    .sum::<u64>();
                let inst = Inst::new(Op::Bt, 8).b(self.int_reg(Val::Imm(set as i64))).a(offset);
                let is_member = self.test(Test::Flags(inst, Cond::BELOW));
                self.leave_if(is_member, to, own / (weight(runs) + switch.default_weight));
            }
            return self.jump(switch.default);
        }
        let default = targets.insert_full(switch.default, switch.default_weight).0;
        let first_edge = self.machine.edges.len();
        let mut table = vec![(first_edge + default) as u32; span as usize + 1];
        for run in runs {
            let edge = first_edge + targets.get_index_of(&run.to).unwrap_or(default);
            table[(run.low - low) as usize..=(run.high - low) as usize].fill(edge as u32);
        }
        self.machine.tables.push(table);
        let start =
            self.int_reg(Val::Address(Mem::anchored(Anchor::Table(self.machine.tables.len() as u32 - 1))));
        let distance = self.general(Inst::new(Op::Movsxd, 8).mem(Mem::at(start).indexed(offset, 4)));
        let target = self.general(Inst::new(Op::Add, 8).tied(distance).b(start));
        self.end(Inst::of(Op::JmpIndirect).b(target), &targets.into_iter().collect::<Vec<_>>());
    }
}
