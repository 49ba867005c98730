; matmul.c after clang 22: clang -O2 -march=x86-64-v3 -fno-unroll-loops -fno-ident -S -emit-llvm
source_filename = "examples/matmul.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@.str = private unnamed_addr constant [4 x i8] c"%a\0A\00", align 1

; Function Attrs: nofree norecurse nosync nounwind memory(argmem: readwrite) uwtable
define dso_local void @matmul(i32 noundef %0, ptr noundef readonly captures(none) %1, ptr noundef readonly captures(none) %2, ptr noundef writeonly captures(none) %3) local_unnamed_addr #0 {
  %5 = icmp sgt i32 %0, 0
  br i1 %5, label %6, label %13

6:                                                ; preds = %4
  %7 = zext nneg i32 %0 to i64
  br label %8

8:                                                ; preds = %17, %6
  %9 = phi i64 [ 0, %6 ], [ %18, %17 ]
  %10 = mul nuw nsw i64 %9, %7
  %11 = getelementptr inbounds nuw double, ptr %1, i64 %10
  %12 = getelementptr inbounds nuw double, ptr %3, i64 %10
  br label %14

13:                                               ; preds = %17, %4
  ret void

14:                                               ; preds = %8, %20
  %15 = phi i64 [ 0, %8 ], [ %22, %20 ]
  %16 = getelementptr inbounds nuw double, ptr %2, i64 %15
  br label %24

17:                                               ; preds = %20
  %18 = add nuw nsw i64 %9, 1
  %19 = icmp eq i64 %18, %7
  br i1 %19, label %13, label %8, !llvm.loop !8

20:                                               ; preds = %24
  %21 = getelementptr inbounds nuw double, ptr %12, i64 %15
  store double %32, ptr %21, align 8, !tbaa !11
  %22 = add nuw nsw i64 %15, 1
  %23 = icmp eq i64 %22, %7
  br i1 %23, label %17, label %14, !llvm.loop !13

24:                                               ; preds = %14, %24
  %25 = phi i64 [ 0, %14 ], [ %33, %24 ]
  %26 = phi double [ 0.000000e+00, %14 ], [ %32, %24 ]
  %27 = getelementptr inbounds nuw double, ptr %11, i64 %25
  %28 = load double, ptr %27, align 8, !tbaa !11
  %29 = mul nuw nsw i64 %25, %7
  %30 = getelementptr inbounds nuw double, ptr %16, i64 %29
  %31 = load double, ptr %30, align 8, !tbaa !11
  %32 = tail call double @llvm.fmuladd.f64(double %28, double %31, double %26)
  %33 = add nuw nsw i64 %25, 1
  %34 = icmp eq i64 %33, %7
  br i1 %34, label %20, label %24, !llvm.loop !14
}

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare double @llvm.fmuladd.f64(double, double, double) #1

; Function Attrs: nofree nounwind uwtable
define dso_local range(i32 0, 2) i32 @main(i32 noundef %0, ptr noundef readonly captures(none) %1) local_unnamed_addr #2 {
  %3 = icmp sgt i32 %0, 1
  br i1 %3, label %4, label %9

4:                                                ; preds = %2
  %5 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %6 = load ptr, ptr %5, align 8, !tbaa !15
  %7 = tail call i64 @strtol(ptr noundef nonnull captures(none) %6, ptr noundef null, i32 noundef 10) #7
  %8 = trunc i64 %7 to i32
  br label %9

9:                                                ; preds = %2, %4
  %10 = phi i32 [ %8, %4 ], [ 1000, %2 ]
  %11 = sext i32 %10 to i64
  %12 = shl nsw i64 %11, 3
  %13 = mul i64 %12, %11
  %14 = tail call noalias ptr @malloc(i64 noundef %13) #8
  %15 = tail call noalias ptr @malloc(i64 noundef %13) #8
  %16 = tail call noalias ptr @malloc(i64 noundef %13) #8
  %17 = icmp ne ptr %14, null
  %18 = icmp ne ptr %15, null
  %19 = and i1 %17, %18
  %20 = icmp ne ptr %16, null
  %21 = and i1 %19, %20
  br i1 %21, label %22, label %106

22:                                               ; preds = %9
  %23 = mul i32 %10, %10
  %24 = icmp eq i32 %10, 0
  br i1 %24, label %95, label %25

25:                                               ; preds = %22
  %26 = tail call i32 @llvm.umax.i32(i32 %23, i32 1)
  %27 = zext i32 %26 to i64
  %28 = icmp ult i32 %23, 4
  br i1 %28, label %47, label %29

29:                                               ; preds = %25
  %30 = and i64 %27, 4294967292
  br label %31

31:                                               ; preds = %31, %29
  %32 = phi i64 [ 0, %29 ], [ %42, %31 ]
  %33 = phi <4 x i32> [ <i32 0, i32 1, i32 2, i32 3>, %29 ], [ %43, %31 ]
  %34 = urem <4 x i32> %33, splat (i32 97)
  %35 = uitofp nneg <4 x i32> %34 to <4 x double>
  %36 = fdiv <4 x double> %35, splat (double 7.000000e+00)
  %37 = getelementptr inbounds nuw double, ptr %14, i64 %32
  store <4 x double> %36, ptr %37, align 8, !tbaa !11
  %38 = urem <4 x i32> %33, splat (i32 89)
  %39 = uitofp nneg <4 x i32> %38 to <4 x double>
  %40 = fdiv <4 x double> %39, splat (double 3.000000e+00)
  %41 = getelementptr inbounds nuw double, ptr %15, i64 %32
  store <4 x double> %40, ptr %41, align 8, !tbaa !11
  %42 = add nuw i64 %32, 4
  %43 = add <4 x i32> %33, splat (i32 4)
  %44 = icmp eq i64 %42, %30
  br i1 %44, label %45, label %31, !llvm.loop !18

45:                                               ; preds = %31
  %46 = icmp eq i64 %30, %27
  br i1 %46, label %49, label %47

47:                                               ; preds = %25, %45
  %48 = phi i64 [ 0, %25 ], [ %30, %45 ]
  br label %82

49:                                               ; preds = %82, %45
  %50 = icmp sgt i32 %10, 0
  br i1 %50, label %51, label %79

51:                                               ; preds = %49
  %52 = zext nneg i32 %10 to i64
  br label %53

53:                                               ; preds = %61, %51
  %54 = phi i64 [ 0, %51 ], [ %62, %61 ]
  %55 = mul nuw nsw i64 %54, %52
  %56 = getelementptr inbounds nuw double, ptr %14, i64 %55
  %57 = getelementptr inbounds nuw double, ptr %16, i64 %55
  br label %58

58:                                               ; preds = %64, %53
  %59 = phi i64 [ 0, %53 ], [ %66, %64 ]
  %60 = getelementptr inbounds nuw double, ptr %15, i64 %59
  br label %68

61:                                               ; preds = %64
  %62 = add nuw nsw i64 %54, 1
  %63 = icmp eq i64 %62, %52
  br i1 %63, label %79, label %53, !llvm.loop !8

64:                                               ; preds = %68
  %65 = getelementptr inbounds nuw double, ptr %57, i64 %59
  store double %76, ptr %65, align 8, !tbaa !11
  %66 = add nuw nsw i64 %59, 1
  %67 = icmp eq i64 %66, %52
  br i1 %67, label %61, label %58, !llvm.loop !13

68:                                               ; preds = %68, %58
  %69 = phi i64 [ 0, %58 ], [ %77, %68 ]
  %70 = phi double [ 0.000000e+00, %58 ], [ %76, %68 ]
  %71 = getelementptr inbounds nuw double, ptr %56, i64 %69
  %72 = load double, ptr %71, align 8, !tbaa !11
  %73 = mul nuw nsw i64 %69, %52
  %74 = getelementptr inbounds nuw double, ptr %60, i64 %73
  %75 = load double, ptr %74, align 8, !tbaa !11
  %76 = tail call double @llvm.fmuladd.f64(double %72, double %75, double %70)
  %77 = add nuw nsw i64 %69, 1
  %78 = icmp eq i64 %77, %52
  br i1 %78, label %64, label %68, !llvm.loop !14

79:                                               ; preds = %61, %49
  %80 = tail call i32 @llvm.umax.i32(i32 %23, i32 1)
  %81 = zext i32 %80 to i64
  br label %98

82:                                               ; preds = %47, %82
  %83 = phi i64 [ %93, %82 ], [ %48, %47 ]
  %84 = trunc nuw nsw i64 %83 to i32
  %85 = urem i32 %84, 97
  %86 = uitofp nneg i32 %85 to double
  %87 = fdiv double %86, 7.000000e+00
  %88 = getelementptr inbounds nuw double, ptr %14, i64 %83
  store double %87, ptr %88, align 8, !tbaa !11
  %89 = urem i32 %84, 89
  %90 = uitofp nneg i32 %89 to double
  %91 = fdiv double %90, 3.000000e+00
  %92 = getelementptr inbounds nuw double, ptr %15, i64 %83
  store double %91, ptr %92, align 8, !tbaa !11
  %93 = add nuw nsw i64 %83, 1
  %94 = icmp eq i64 %93, %27
  br i1 %94, label %49, label %82, !llvm.loop !21

95:                                               ; preds = %98, %22
  %96 = phi double [ 0.000000e+00, %22 ], [ %103, %98 ]
  %97 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, double noundef %96)
  br label %106

98:                                               ; preds = %79, %98
  %99 = phi i64 [ 0, %79 ], [ %104, %98 ]
  %100 = phi double [ 0.000000e+00, %79 ], [ %103, %98 ]
  %101 = getelementptr inbounds nuw double, ptr %16, i64 %99
  %102 = load double, ptr %101, align 8, !tbaa !11
  %103 = fadd double %100, %102
  %104 = add nuw nsw i64 %99, 1
  %105 = icmp eq i64 %104, %81
  br i1 %105, label %95, label %98, !llvm.loop !22

106:                                              ; preds = %9, %95
  %107 = phi i32 [ 0, %95 ], [ 1, %9 ]
  ret i32 %107
}

; Function Attrs: mustprogress nofree nounwind willreturn allockind("alloc,uninitialized") allocsize(0) memory(inaccessiblemem: readwrite)
declare noalias noundef ptr @malloc(i64 noundef) local_unnamed_addr #3

; Function Attrs: nofree nounwind
declare noundef i32 @printf(ptr noundef readonly captures(none), ...) local_unnamed_addr #4

; Function Attrs: mustprogress nocallback nofree nounwind willreturn
declare i64 @strtol(ptr noundef readonly, ptr noundef captures(none), i32 noundef) local_unnamed_addr #5

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.umax.i32(i32, i32) #6

attributes #0 = { nofree norecurse nosync nounwind memory(argmem: readwrite) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" }
attributes #1 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nofree nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" }
attributes #3 = { mustprogress nofree nounwind willreturn allockind("alloc,uninitialized") allocsize(0) memory(inaccessiblemem: readwrite) "alloc-family"="malloc" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" }
attributes #4 = { nofree nounwind "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" }
attributes #5 = { mustprogress nocallback nofree nounwind willreturn "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" }
attributes #6 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #7 = { nounwind }
attributes #8 = { nounwind allocsize(0) }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = distinct !{!8, !9, !10}
!9 = !{!"llvm.loop.mustprogress"}
!10 = !{!"llvm.loop.unroll.disable"}
!11 = !{!12, !12, i64 0}
!12 = !{!"double", !6, i64 0}
!13 = distinct !{!13, !9, !10}
!14 = distinct !{!14, !9, !10}
!15 = !{!16, !16, i64 0}
!16 = !{!"p1 omnipotent char", !17, i64 0}
!17 = !{!"any pointer", !6, i64 0}
!18 = distinct !{!18, !9, !10, !19, !20}
!19 = !{!"llvm.loop.isvectorized", i32 1}
!20 = !{!"llvm.loop.unroll.runtime.disable"}
!21 = distinct !{!21, !9, !10, !19}
!22 = distinct !{!22, !9, !10}
