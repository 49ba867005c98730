%pair = type { i32, [2 x double] }

@start = internal global i64 0
@count = thread_local global i64 6
@farewell = global ptr null
@weights = private constant %pair { i32 5, [2 x double] [double 0.5, double 2.0] }
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @begin, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @end, ptr null }]

define internal void @begin() {
  store i64 100, ptr @start
  ret void
}

define internal void @end() {
  %place = load ptr, ptr @farewell
  %word = load atomic i64, ptr @start seq_cst, align 8
  %old = atomicrmw xchg ptr %place, i64 %word seq_cst, align 8
  ret void
}

define i64 @next() {
  %own = call ptr @llvm.threadlocal.address.p0(ptr @count)
  %old = load i64, ptr %own
  %new = add i64 %old, 1
  store i64 %new, ptr %own
  %start = load i64, ptr @start
  %sum = add i64 %start, %new
  ret i64 %sum
}

define double @mixed(i32 %case, double %x) {
entry:
  switch i32 %case, label %other [ i32 0, label %library i32 1, label %loop i32 2, label %vector ]

library:
  %log = call double @llvm.log2.f64(double %x)
  br label %done

loop:
  %i = phi i128 [ 0, %entry ], [ %j, %loop ]
  %total = phi i128 [ 0, %entry ], [ %more, %loop ]
  %j = add i128 %i, 1
  %more = add i128 %total, %j
  %real = sitofp i128 %j to double
  %again = fcmp olt double %real, %x
  br i1 %again, label %loop, label %summed

summed:
  %pair = insertvalue { i32, i128 } poison, i128 %more, 1
  %whole = extractvalue { i32, i128 } %pair, 1
  %narrow = trunc i128 %whole to i8
  %sum = uitofp i8 %narrow to double
  br label %done

vector:
  %address = getelementptr %pair, ptr @weights, i64 0, i32 1
  %weights = load <2 x double>, ptr %address, align 8
  %one = insertelement <2 x double> poison, double %x, i32 0
  %both = shufflevector <2 x double> %one, <2 x double> poison, <2 x i32> <i32 0, i32 0>
  %products = call <2 x double> @llvm.fmuladd.v2f64(<2 x double> %both, <2 x double> %weights, <2 x double> zeroinitializer)
  %large = fcmp ogt <2 x double> %products, splat (double 1.0)
  %kept = select <2 x i1> %large, <2 x double> %products, <2 x double> %weights
  %dot = call double @llvm.vector.reduce.fadd.v2f64(double 1.0, <2 x double> %kept)
  br label %done

other:
  %negated = fneg double %x
  br label %done

done:
  %result = phi double [ %log, %library ], [ %sum, %summed ], [ %dot, %vector ], [ %negated, %other ]
  ret double %result
}
