define void @nest(i64 %n, ptr %a) {
entry:
  br label %rows
rows:
  %i = phi i64 [ 0, %entry ], [ %i.next, %row.end ]
  br label %columns
columns:
  %j = phi i64 [ 0, %rows ], [ %j.next, %columns ]
  %element = getelementptr [100 x i64], ptr %a, i64 %i, i64 %j
  store i64 %j, ptr %element
  %j.next = add nsw i64 %j, 1
  %more.columns = icmp slt i64 %j.next, 100
  br i1 %more.columns, label %columns, label %row.end
row.end:
  %i.next = add nsw i64 %i, 1
  %more.rows = icmp slt i64 %i.next, %n
  br i1 %more.rows, label %rows, label %end
end:
  ret void
}
