//! Threads, through the entry points that GCC's and LLVM's OpenMP runtimes have in common.
//!
//! A threaded kernel is three functions. The *launcher* allocates scratch memory and starts a team. Each
//! member enters through a *trampoline*, which unpacks the arguments for the *worker*. With one thread the
//! launcher calls the worker itself, and the runtime is not involved.

use itertools::Itertools;
use rhomb_ir::{
    BinaryOp, Builder, CastOp, Compound, ConstantKind, Function, IntPredicate, Param, Signature, Type, Value,
};
use rhomb_optimize::SizeTest;
use rhomb_schedule::{Ast, For};

use crate::arithmetic::Arithmetic;
use crate::kernel::Kernel;

const ERRNO: &str = "__errno_location";

/// Each thread takes about this many separate runs of a loop's iterations, which evens out triangles.
const CHUNKS_PER_THREAD: i64 = 8;

/// A pipeline has about this many stages for each thread, of which two are spent waiting for the one before.
const STAGES_PER_THREAD: i64 = 16;

/// A thread's place in its team, as `i64`s.
#[derive(Clone, Copy)]
pub(crate) struct Team {
    pub member: Value,
    pub size: Value,
}

pub(crate) fn is_threaded(ast: &Ast) -> bool {
    let mut found = false;
    ast.visit(&mut |node| found |= matches!(node, Ast::For(lp) if lp.threaded));
    found
}

/// The threaded loop that makes a pipeline of the threaded loop whose body is `ast`.
pub(crate) fn pipelined(ast: &Ast) -> Option<&For> {
    match ast {
        Ast::If(_, body) => pipelined(body),
        Ast::For(lp) if lp.threaded => Some(lp),
        _ => None,
    }
}

fn query(b: &mut Builder, function: &str) -> Value {
    let answer = b.call(Type::I32, function, &[]);
    b.cast(CastOp::SExt, answer, Type::I64)
}

/// The function that reads arguments of the given types from consecutive 8-byte slots, and calls `worker`.
pub(crate) fn trampoline(types: &rhomb_ir::Types, name: &str, worker: &Signature) -> Function {
    let params = vec![Param { ty: Type::PTR, attributes: "".into(), name: None }];
    let mut func = Function::new(Signature { name: name.into(), ret: Type::Void, params, ..worker.clone() });
    let block = func.add_block();
    let mut b = Builder { func: &mut func, types, block };
    let read = |(param, slot): (&Param, i64)| {
        let offset = b.i64(8 * slot);
        let address = b.offset(Value::Arg(0), offset);
        b.load(param.ty, address, 8)
    };
    let mut args = worker.params.iter().dropping_back(2).zip(0..).map(read).collect_vec();
    args.extend(["omp_get_thread_num", "omp_get_num_threads"].map(|function| query(&mut b, function)));
    // Each thread has its own `errno`. All failures give it one value, which goes into the slot after the arguments.
    let (errno, zero) = (b.call(Type::PTR, ERRNO, &[]), b.zero(Type::I32));
    b.store(zero, errno, 4);
    b.call(Type::Void, &worker.name, &args);
    let (error, offset) = (b.load(Type::I32, errno, 4), b.i64(8 * (args.len() as i64 - 2)));
    let (has_failed, slot) = (b.icmp(IntPredicate::Ne, error, zero), b.offset(Value::Arg(0), offset));
    let target = b.select(has_failed, slot, errno);
    b.store(error, target, 4);
    b.ret(None);
    func
}

/// A multiple of `step` that cuts a range into about `per_thread` chunks for each thread.
fn chunk_size(
    a: &mut Arithmetic,
    [first, last]: [Value; 2],
    step: i64,
    team: Team,
    per_thread: i64,
) -> Value {
    let (gap, per_thread, step) =
        (a.binary(BinaryOp::Sub, last, first), a.i64(per_thread * step), a.i64(step));
    let parts = a.mul(team.size, per_thread);
    let steps = a.binary(BinaryOp::UDiv, gap, parts);
    let steps = a.add_constant(steps, 1);
    a.mul(steps, step)
}

impl Kernel<'_> {
    /// How many threads to ask for: one if the sizes fail `test`.
    pub fn team_size(&mut self, test: &SizeTest) -> Value {
        let (is_large, most, one) =
            (self.a.size_test(test), query(&mut self.a, "omp_get_max_threads"), self.a.i64(1));
        self.a.select(is_large, most, one)
    }

    /// Runs `worker(args, member, size)` on each thread of a team of at most `size`.
    pub fn launch(&mut self, worker: &str, trampoline: &str, args: &[Value], size: Value) {
        let a = &mut self.a;
        let ([zero, one], [alone, together, after]) =
            ([0, 1].map(|int| a.i64(int)), [(); 3].map(|()| a.func.add_block()));
        let is_alone = a.icmp(IntPredicate::Sle, size, one);
        a.branch(is_alone, alone, together);
        a.enter(alone);
        a.call(Type::Void, worker, &[args, &[zero, one]].concat());
        a.jump(after);
        a.enter(together);
        let errno = a.call(Type::PTR, ERRNO, &[]);
        let args = [args, &[a.load(Type::I32, errno, 4)]].concat();
        let slots = a.types.intern(Compound::Array(Type::I64, args.len() as u64));
        let slots = a.alloca(slots, 8);
        for (&arg, slot) in args.iter().zip(0..) {
            let offset = a.i64(8 * slot);
            let address = a.offset(slots, offset);
            a.store(arg, address, 8);
        }
        let entry = a.func.constant(Type::PTR, ConstantKind::Global(trampoline.into()));
        let (size, flags) = (a.cast(CastOp::Trunc, size, Type::I32), a.zero(Type::I32));
        a.call(Type::Void, "GOMP_parallel", &[entry, slots, size, flags]);
        let offset = a.i64(8 * (args.len() as i64 - 1));
        let slot = a.offset(slots, offset);
        let error = a.load(Type::I32, slot, 4);
        a.store(error, errno, 4);
        a.jump(after);
        a.enter(after);
    }

    fn when(&mut self, predicate: IntPredicate, value: Value, constant: i64, then: impl FnOnce(&mut Self)) {
        let constant = self.a.i64(constant);
        let holds = self.a.icmp(predicate, value, constant);
        self.only_if(holds, then);
    }

    /// A team of one may be inside the program's own team, whose barrier it must not touch.
    fn barrier(&mut self, team: Team) {
        self.when(IntPredicate::Sgt, team.size, 1, |this| _ = this.a.call(Type::Void, "GOMP_barrier", &[]));
    }

    /// Runs code that has no threaded loop on the first thread alone.
    pub fn on_first_thread(&mut self, team: Team, code: impl FnOnce(&mut Self)) {
        self.team = None;
        self.when(IntPredicate::Eq, team.member, 0, code);
        self.team = Some(team);
        self.barrier(team);
    }

    /// Runs a wavefront of tiles. In each round every thread takes one iteration of `outer`. All go through the
    /// range of `inner` chunk by chunk, each two chunks behind the one before it, so that even a step which
    /// straddles two chunks has been taken by then.
    pub fn pipeline(&mut self, team: Team, outer: &For, inner: &For, [first, last]: [Value; 2]) {
        let (step, inner_step) = (self.a.i64(outer.step.size()), self.a.i64(inner.step.size()));
        let (round, [low, high]) =
            (self.a.mul(team.size, step), [(); 2].map(|()| self.a.alloca(Type::I64, 8)));
        self.team = None;
        self.repeat(first, last, round, true, |this, start| {
            // The range that any thread needs in this round.
            let end = this.a.add(start, round);
            let end = this.a.add_constant(end, -1);
            let end = this.a.extremum(false, end, last);
            for (slot, far) in [(low, 1 << 61), (high, -1 << 61)] {
                let far = this.a.i64(far);
                this.a.store(far, slot, 8);
            }
            this.repeat(start, end, step, true, |this, counter| {
                this.a.bind(outer.counter(), counter);
                for ((slot, greatest), own) in [(low, false), (high, true)].into_iter().zip(this.ends(inner))
                {
                    let so_far = this.a.load(Type::I64, slot, 8);
                    let further = this.a.extremum(greatest, so_far, own);
                    this.a.store(further, slot, 8);
                }
                counter
            });
            let a = &mut this.a;
            let [low, high] = [low, high].map(|slot| a.load(Type::I64, slot, 8));
            let high = a.extremum(true, low, high);
            let chunk = chunk_size(a, [low, high], inner.step.size(), team, STAGES_PER_THREAD);
            let lag = a.add(chunk, chunk);
            let others = a.add_constant(team.size, -1);
            let (own_lag, most_lag, skipped) =
                (a.mul(lag, team.member), a.mul(lag, others), a.mul(step, team.member));
            let (counter, end) = (a.add(start, skipped), a.add(high, most_lag));
            a.bind(outer.counter(), counter);
            let mut has_work = vec![a.icmp(IntPredicate::Sle, counter, last)];
            let mut ast = &outer.body;
            while let Ast::If(condition, body) = ast {
                has_work.push(a.condition(condition));
                ast = body;
            }
            let (has_work, [own_first, own_last]) = (a.combine(BinaryOp::And, has_work), this.ends(inner));
            this.repeat(low, end, chunk, true, |this, stage| {
                // The thread's own steps that start in its chunk.
                let a = &mut this.a;
                let from = a.binary(BinaryOp::Sub, stage, own_lag);
                let to = a.add(from, chunk);
                let to = a.add_constant(to, -1);
                let (from, to) = (a.extremum(true, from, own_first), a.extremum(false, to, own_last));
                let gap = a.binary(BinaryOp::Sub, from, own_first);
                let gap = a.add_constant(gap, inner.step.size() - 1);
                let steps = a.binary(BinaryOp::UDiv, gap, inner_step);
                let gap = a.mul(steps, inner_step);
                let from = a.add(own_first, gap);
                let runs = a.icmp(IntPredicate::Sle, from, to);
                let runs = a.binary(BinaryOp::And, has_work, runs);
                this.only_if(runs, |this| this.iterate(inner, from, to));
                this.barrier(team);
                stage
            });
            start
        });
        self.team = Some(team);
    }

    /// Deals the iterations from `first` to `last`, of which there is at least one, to the threads in chunks.
    pub fn share_loop(&mut self, team: Team, lp: &For, first: Value, last: Value) {
        let a = &mut self.a;
        let chunk = chunk_size(a, [first, last], lp.step.size(), team, CHUNKS_PER_THREAD);
        let (skipped, round) = (a.mul(chunk, team.member), a.mul(chunk, team.size));
        let start = a.add(first, skipped);
        let has_work = a.icmp(IntPredicate::Sle, start, last);
        self.team = None;
        self.only_if(has_work, |this| {
            this.repeat(start, last, round, true, |this, from| {
                let end = this.a.add(from, chunk);
                let end = this.a.add_constant(end, -1);
                let to = this.a.extremum(false, end, last);
                this.iterate(lp, from, to);
                from
            });
        });
        self.team = Some(team);
        self.barrier(team);
    }
}
