; Finds overlaps among many stretches of memory, in O(n log n) time and without memory of its own.
; The functions that take %call return a status and then a span's tag, or -1 for none.

; The first address, the one after the last, and a tag. It is never empty.
%adcc.stretch = type { i64, i64, i64 }

define internal i64 @adcc.stretch_word(ptr %spans, i64 %index, i64 %word) alwaysinline nounwind {
  %at = getelementptr [3 x i64], ptr %spans, i64 %index, i64 %word
  %value = load i64, ptr %at
  ret i64 %value
}

; Sorts the spans, and gives one that overlaps another.
define internal { i32, i64 } @adcc.sort_spans(ptr %call, ptr %spans, i64 %count) noinline nounwind optsize {
entry:
  %unsorted = call i64 @adcc.first_out_of_step(ptr %spans, i64 %count)
  %ascending = icmp slt i64 %unsorted, 0
  br i1 %ascending, label %done, label %sort
sort:
  call void @adcc.heap_sort(ptr %spans, i64 %count)
  %overlapping = call i64 @adcc.first_out_of_step(ptr %spans, i64 %count)
  br label %done
done:
  %tag = phi i64 [ -1, %entry ], [ %overlapping, %sort ]
  %both = insertvalue { i32, i64 } zeroinitializer, i64 %tag, 1
  ret { i32, i64 } %both
}

; The tag of the first span that starts before its predecessor ends.
define internal i64 @adcc.first_out_of_step(ptr %spans, i64 %count) noinline nounwind optsize {
entry:
  br label %next
next:
  %before = phi i64 [ 0, %entry ], [ %index, %compare ]
  %index = add i64 %before, 1
  %more = icmp slt i64 %index, %count
  br i1 %more, label %compare, label %none
compare:
  %end = call i64 @adcc.stretch_word(ptr %spans, i64 %before, i64 1)
  %start = call i64 @adcc.stretch_word(ptr %spans, i64 %index, i64 0)
  %early = icmp slt i64 %start, %end
  br i1 %early, label %found, label %next
found:
  %tag = call i64 @adcc.stretch_word(ptr %spans, i64 %index, i64 2)
  ret i64 %tag
none:
  ret i64 -1
}

; For two spans or more.
define internal void @adcc.heap_sort(ptr %spans, i64 %count) noinline nounwind optsize {
entry:
  br label %build
build:
  %built = phi i64 [ %count, %entry ], [ %node, %build ]
  %node = sub i64 %built, 1
  call void @adcc.sift_down(ptr %spans, i64 %node, i64 %count)
  %unbuilt = icmp sgt i64 %node, 0
  br i1 %unbuilt, label %build, label %extract
extract:
  %size = phi i64 [ %count, %build ], [ %last, %extract ]
  %last = sub i64 %size, 1
  call void @adcc.swap_spans(ptr %spans, i64 0, i64 %last)
  call void @adcc.sift_down(ptr %spans, i64 0, i64 %last)
  %more = icmp sgt i64 %last, 1
  br i1 %more, label %extract, label %done
done:
  ret void
}

define internal void @adcc.sift_down(ptr %spans, i64 %top, i64 %size) noinline nounwind optsize {
entry:
  br label %descend
descend:
  %node = phi i64 [ %top, %entry ], [ %child, %swap ]
  %twice = shl i64 %node, 1
  %left = add i64 %twice, 1
  %inner = icmp slt i64 %left, %size
  br i1 %inner, label %compare, label %done
compare:
  %beside = add i64 %left, 1
  %has_right = icmp slt i64 %beside, %size
  %right = select i1 %has_right, i64 %beside, i64 %left
  %left.start = call i64 @adcc.stretch_word(ptr %spans, i64 %left, i64 0)
  %right.start = call i64 @adcc.stretch_word(ptr %spans, i64 %right, i64 0)
  %right.later = icmp slt i64 %left.start, %right.start
  %child = select i1 %right.later, i64 %right, i64 %left
  %child.start = select i1 %right.later, i64 %right.start, i64 %left.start
  %node.start = call i64 @adcc.stretch_word(ptr %spans, i64 %node, i64 0)
  %sinks = icmp slt i64 %node.start, %child.start
  br i1 %sinks, label %swap, label %done
swap:
  call void @adcc.swap_spans(ptr %spans, i64 %node, i64 %child)
  br label %descend
done:
  ret void
}

define internal void @adcc.swap_spans(ptr %spans, i64 %a, i64 %b) alwaysinline nounwind {
  %a.at = getelementptr %adcc.stretch, ptr %spans, i64 %a
  %b.at = getelementptr %adcc.stretch, ptr %spans, i64 %b
  %a.span = load %adcc.stretch, ptr %a.at
  %b.span = load %adcc.stretch, ptr %b.at
  store %adcc.stretch %b.span, ptr %a.at
  store %adcc.stretch %a.span, ptr %b.at
  ret void
}

; Among spans that are sorted and apart, one that overlaps the addresses from %start to before %end.
define internal { i32, i64 } @adcc.find_span(ptr %call, ptr %spans, i64 %count, i64 %start, i64 %end) noinline nounwind optsize {
entry:
  br label %halve
halve:
  %low = phi i64 [ 0, %entry ], [ %low.next, %compare ]
  %high = phi i64 [ %count, %entry ], [ %high.next, %compare ]
  %some = icmp slt i64 %low, %high
  br i1 %some, label %compare, label %none
compare:
  %sum = add i64 %low, %high
  %middle = lshr i64 %sum, 1
  %above = add i64 %middle, 1
  %its.start = call i64 @adcc.stretch_word(ptr %spans, i64 %middle, i64 0)
  %its.end = call i64 @adcc.stretch_word(ptr %spans, i64 %middle, i64 1)
  %lies_before = icmp sle i64 %its.end, %start
  %lies_after = icmp sle i64 %end, %its.start
  %low.next = select i1 %lies_before, i64 %above, i64 %low
  %high.next = select i1 %lies_before, i64 %high, i64 %middle
  %apart = or i1 %lies_before, %lies_after
  br i1 %apart, label %halve, label %found
found:
  %tag = call i64 @adcc.stretch_word(ptr %spans, i64 %middle, i64 2)
  %both = insertvalue { i32, i64 } zeroinitializer, i64 %tag, 1
  ret { i32, i64 } %both
none:
  ret { i32, i64 } { i32 0, i64 -1 }
}
