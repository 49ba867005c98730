; Decides whether some ranges of memory are apart, by sorting them.
;
; A group is six i64s: the address of a table of pointers, the bytes from one entry to the next, the number
; of entries, the offsets at which each entry's range starts and ends, and whether it is written.
; A range is three i64s: start, end, and whether it is written. Ranges that are only read may overlap.

declare ptr @malloc(i64)
declare void @free(ptr)
declare void @qsort(ptr, i64, i64, ptr)

define internal i32 @rhomb.compare_starts(ptr %a, ptr %b) nounwind {
  %x = load i64, ptr %a
  %y = load i64, ptr %b
  %above = icmp sgt i64 %x, %y
  %below = icmp slt i64 %x, %y
  %plus = zext i1 %above to i32
  %minus = zext i1 %below to i32
  %order = sub i32 %plus, %minus
  ret i32 %order
}

; There must be at least one group, each with at least one entry, and %total entries in all.
define internal i1 @rhomb.ranges_are_apart(ptr %groups, i64 %total) nounwind {
entry:
  %bytes = mul i64 %total, 24
  %ranges = call ptr @malloc(i64 %bytes)
  %ranges_end = getelementptr i8, ptr %ranges, i64 %bytes
  %no_memory = icmp eq ptr %ranges, null
  br i1 %no_memory, label %done, label %each_group

each_group:
  %group = phi ptr [ %groups, %entry ], [ %next_group, %group_done ]
  %first_out = phi ptr [ %ranges, %entry ], [ %next_out, %group_done ]
  %fields = load <6 x i64>, ptr %group, align 8
  %table_address = extractelement <6 x i64> %fields, i64 0
  %table = inttoptr i64 %table_address to ptr
  %pitch = extractelement <6 x i64> %fields, i64 1
  %count = extractelement <6 x i64> %fields, i64 2
  %shape = shufflevector <6 x i64> %fields, <6 x i64> poison, <3 x i32> <i32 3, i32 4, i32 5>
  br label %each_entry

each_entry:
  %left = phi i64 [ %count, %each_group ], [ %fewer, %each_entry ]
  %slot = phi ptr [ %table, %each_group ], [ %next_slot, %each_entry ]
  %out = phi ptr [ %first_out, %each_group ], [ %next_out, %each_entry ]
  %stored = load i64, ptr %slot, align 1
  %row = freeze i64 %stored
  %once = insertelement <3 x i64> zeroinitializer, i64 %row, i64 0
  %twice = insertelement <3 x i64> %once, i64 %row, i64 1
  %range = add <3 x i64> %twice, %shape
  store <3 x i64> %range, ptr %out, align 8
  %next_out = getelementptr i8, ptr %out, i64 24
  %next_slot = getelementptr i8, ptr %slot, i64 %pitch
  %fewer = sub i64 %left, 1
  %more_entries = icmp sgt i64 %fewer, 0
  br i1 %more_entries, label %each_entry, label %group_done

group_done:
  %next_group = getelementptr i8, ptr %group, i64 48
  %more_groups = icmp ult ptr %next_out, %ranges_end
  br i1 %more_groups, label %each_group, label %sort

sort:
  call void @qsort(ptr %ranges, i64 %total, i64 24, ptr @rhomb.compare_starts)
  br label %scan

scan:
  %at = phi ptr [ %ranges, %sort ], [ %next, %advance ]
  %used_until = phi i64 [ -9223372036854775808, %sort ], [ %next_used_until, %advance ]
  %written_until = phi i64 [ -9223372036854775808, %sort ], [ %next_written_until, %advance ]
  %own = load <3 x i64>, ptr %at, align 8
  %start = extractelement <3 x i64> %own, i64 0
  %end = extractelement <3 x i64> %own, i64 1
  %flag = extractelement <3 x i64> %own, i64 2
  %written = icmp ne i64 %flag, 0
  %taken_until = select i1 %written, i64 %used_until, i64 %written_until
  %overlaps = icmp slt i64 %start, %taken_until
  br i1 %overlaps, label %done, label %advance

advance:
  %next_used_until = call i64 @llvm.smax.i64(i64 %used_until, i64 %end)
  %further = call i64 @llvm.smax.i64(i64 %written_until, i64 %end)
  %next_written_until = select i1 %written, i64 %further, i64 %written_until
  %next = getelementptr i8, ptr %at, i64 24
  %more = icmp ult ptr %next, %ranges_end
  br i1 %more, label %scan, label %done

done:
  %apart = phi i1 [ false, %entry ], [ false, %scan ], [ true, %advance ]
  call void @free(ptr %ranges)
  ret i1 %apart
}
