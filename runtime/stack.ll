; How far recursion may go. Only a library that recurses holds this.
;
; %call lies in the outermost frame. The first 16 KiB below it are taken on trust, so shallow recursion never asks where
; the stack ends.

; Whether there are %bytes more below the caller's frame.
define internal i1 @adcc.has_stack(ptr %call, i64 %bytes) alwaysinline nounwind {
  %room.at = getelementptr %adcc.call, ptr %call, i64 0, i32 17
  %here = call ptr @llvm.stacksave()
  %used = call i64 @adcc.distance(ptr %here, ptr %call)
  %needed = add i64 %used, %bytes
  %room = load i64, ptr %room.at
  %fits = icmp sle i64 %needed, %room
  br i1 %fits, label %yes, label %measure
yes:
  ret i1 true
measure:
  %found = call preserve_mostcc i1 @adcc.measure_stack(ptr %call, i64 %needed)
  ret i1 %found
}

define internal preserve_mostcc i1 @adcc.measure_stack(ptr %call, i64 %needed) cold noinline nounwind {
  %unkept = alloca %adcc.stack
  %root.at = getelementptr %adcc.call, ptr %call, i64 0, i32 14
  %helping.at = getelementptr %adcc.call, ptr %call, i64 0, i32 16
  %room.at = getelementptr %adcc.call, ptr %call, i64 0, i32 17
  %helping = load i64, ptr %helping.at
  %is_ours = icmp ne i64 %helping, 0  ; a thread of the pool, whose room is set already
  br i1 %is_ours, label %full, label %look_up
full:
  ret i1 false
look_up:
  store %adcc.stack zeroinitializer, ptr %unkept
  %root = load ptr, ptr %root.at
  %context = load ptr, ptr %root
  %no_context = icmp eq ptr %context, null
  %kept = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 3
  %stack = select i1 %no_context, ptr %unkept, ptr %kept
  %left = call i64 @adcc.stack_below(ptr %stack, ptr %call)
  ; The C library needs some for a message, and the host for a signal handler.
  %share = lshr i64 %left, 5
  %reserve = call i64 @llvm.umax.i64(i64 %share, i64 16384)
  %room = sub i64 %left, %reserve
  store i64 %room, ptr %room.at
  %fits = icmp sle i64 %needed, %room
  ret i1 %fits
}

define internal i1 @adcc.stack_holds(ptr %stack, ptr %here) alwaysinline nounwind {
  %known = load %adcc.stack, ptr %stack
  %lowest = extractvalue %adcc.stack %known, 1
  %size = extractvalue %adcc.stack %known, 2
  %address = ptrtoint ptr %here to i64
  %left = sub i64 %address, %lowest
  %inside = icmp ult i64 %left, %size
  ret i1 %inside
}

; The bytes below %here. %stack remembers the answer, for that thread: a later one may have a smaller stack in its place.
define internal i64 @adcc.stack_below(ptr %stack, ptr %here) noinline nounwind optsize {
  %lowest.at = getelementptr %adcc.stack, ptr %stack, i64 0, i32 1
  %size.at = getelementptr %adcc.stack, ptr %stack, i64 0, i32 2
  %owner = load i64, ptr %stack
  %declared = icmp eq i64 %owner, 1
  br i1 %declared, label %answer, label %identify
identify:
  %identity = call i64 @adcc.thread_identity()
  %thread = shl i64 %identity, 1
  %same = icmp eq i64 %owner, %thread
  br i1 %same, label %answer, label %ask
ask:
  %found = call i1 @adcc.find_stack(ptr %here, ptr %lowest.at, ptr %size.at)
  %new_owner = select i1 %found, i64 %thread, i64 0
  store i64 %new_owner, ptr %stack
  br i1 %found, label %answer, label %unknown
answer:
  %inside = call i1 @adcc.stack_holds(ptr %stack, ptr %here)
  br i1 %inside, label %known, label %unknown
known:
  %lowest = load i64, ptr %lowest.at
  %address = ptrtoint ptr %here to i64
  %left = sub i64 %address, %lowest
  ret i64 %left
unknown:  ; as a coroutine's is
  ret i64 49152
}

; For context_use, after which no call may use malloc, as asking the C library does.
define internal void @adcc.remember_stack(ptr %context) nounwind optsize {
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %ask
ask:
  %stack = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 3
  %here = call ptr @llvm.stacksave()
  call i64 @adcc.stack_below(ptr %stack, ptr %here)
  br label %done
done:
  ret void
}
