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

use crate::kernel::Kernel;

/// Each thread takes about this many separate runs of a loop's iterations, which evens out triangles.
const CHUNKS_PER_THREAD: i64 = 8;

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
    b.call(Type::Void, &worker.name, &args);
    b.ret(None);
    func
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

    /// Deals the iterations from `first` to `last`, of which there is at least one, to the threads in chunks.
    pub fn share_loop(&mut self, team: Team, lp: &For, first: Value, last: Value) {
        let a = &mut self.a;
        let (gap, step, per_thread) = (
            a.binary(BinaryOp::Sub, last, first),
            a.i64(lp.step.size()),
            a.i64(CHUNKS_PER_THREAD * lp.step.size()),
        );
        let parts = a.mul(team.size, per_thread);
        let iterations = a.binary(BinaryOp::UDiv, gap, parts);
        let iterations = a.add_constant(iterations, 1);
        let chunk = a.mul(iterations, step);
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
