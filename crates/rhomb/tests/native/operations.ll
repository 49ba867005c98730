target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@format = constant [11 x i8] c"f%d %016lx\00"
@output = internal global [128 x i64] zeroinitializer

declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

; Runs a function on 64 windows of the input, and prints a hash of all that it writes.
define internal void @try(i32 %number, ptr %function) {
entry:
  br label %round

round:
  %offset = phi i64 [ 0, %entry ], [ %next_offset, %hashed ]
  %before = phi i64 [ 0, %entry ], [ %mixed, %hashed ]
  %in = getelementptr i8, ptr @input, i64 %offset
  call void @llvm.memset.p0.i64(ptr @output, i8 0, i64 1024, i1 false)
  call void %function(ptr %in, ptr @output)
  br label %word

word:
  %index = phi i64 [ 0, %round ], [ %next_index, %word ]
  %hash = phi i64 [ %before, %round ], [ %mixed, %word ]
  %address = getelementptr i64, ptr @output, i64 %index
  %value = load i64, ptr %address
  %sum = add i64 %hash, %value
  %product = mul i64 %sum, 1099511628211
  %mixed = call i64 @llvm.fshl.i64(i64 %product, i64 %product, i64 29)
  %next_index = add i64 %index, 1
  %is_hashed = icmp eq i64 %next_index, 128
  br i1 %is_hashed, label %hashed, label %word

hashed:
  %next_offset = add i64 %offset, 61
  %is_done = icmp eq i64 %next_offset, 3904
  br i1 %is_done, label %done, label %round

done:
  call i32 (ptr, ...) @printf(ptr @format, i32 %number, i64 %mixed)
  call i32 @putchar(i32 10)
  ret void
}
