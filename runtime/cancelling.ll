; How a call learns that it should stop. Generated code counts its work off %call's fuel, and attends when that is gone.

define internal void @adcc.set_cancelled(ptr %context, i64 %cancelled) nounwind {
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %set
set:
  %cancelled.at = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 0
  store atomic i64 %cancelled, ptr %cancelled.at monotonic, align 8
  br label %done
done:
  ret void
}

; Refuels, and tells whether the call may go on. It saves the caller's registers itself, so hot loops keep them.
define internal preserve_mostcc i1 @adcc.attend(ptr %call) cold noinline nounwind {
  %fuel.at = getelementptr %adcc.call, ptr %call, i64 0, i32 13
  %root.at = getelementptr %adcc.call, ptr %call, i64 0, i32 14
  %fuel = load i64, ptr @adcc.full_tank
  store i64 %fuel, ptr %fuel.at
  %root = load ptr, ptr %root.at
  %context = load ptr, ptr %root
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %go_on, label %read
go_on:
  ret i1 true
read:
  call void @adcc.consult(ptr %call, ptr %root, ptr %context)
  %cancelled.at = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 0
  %interrupted.at = getelementptr %adcc.call, ptr %root, i64 0, i32 15
  %cancelled = load atomic i64, ptr %cancelled.at monotonic, align 8
  %interrupted = load atomic i64, ptr %interrupted.at monotonic, align 8
  %stopped = or i64 %cancelled, %interrupted
  %free = icmp eq i64 %stopped, 0
  ret i1 %free
}

; Asks the context's hook, if it has one: on the host's own thread, and at most ten times a second, since Python's
; may have to wait for the GIL.
define internal void @adcc.consult(ptr %call, ptr %root, ptr %context) alwaysinline nounwind {
  %memory = alloca [8 x %adcc.slot]
  %clock = alloca [2 x i64]
  %hook.at = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 1
  %due.at = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 2
  %helping.at = getelementptr %adcc.call, ptr %call, i64 0, i32 16
  %interrupted.at = getelementptr %adcc.call, ptr %root, i64 0, i32 15
  %hook = load ptr, ptr %hook.at
  %helping = load i64, ptr %helping.at
  %interrupted = load atomic i64, ptr %interrupted.at monotonic, align 8
  %excuse = or i64 %helping, %interrupted
  %has_hook = icmp ne ptr %hook, null
  %no_excuse = icmp eq i64 %excuse, 0
  %wanted = and i1 %has_hook, %no_excuse
  br i1 %wanted, label %time, label %done
time:
  call void @adcc.read_steady_clock(ptr %clock)
  %time.spec = load [2 x i64], ptr %clock
  %seconds = extractvalue [2 x i64] %time.spec, 0
  %nanoseconds = extractvalue [2 x i64] %time.spec, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %nanoseconds
  %due = load i64, ptr %due.at
  %early = icmp slt i64 %now, %due
  br i1 %early, label %done, label %ask
ask:
  ; The hook runs signal handlers, which may call with this context. So it finds one that has no memory.
  %next = add i64 %now, 100000000
  store i64 %next, ptr %due.at
  %fixed.at = getelementptr %adcc.context, ptr %context, i64 0, i32 5
  call void @llvm.memcpy.p0.p0.i64(ptr %memory, ptr %fixed.at, i64 64, i1 false)
  call void @llvm.memset.p0.i64(ptr %fixed.at, i8 0, i64 64, i1 false)
  %answer = call i32 %hook()
  call void @adcc.drop_memory(ptr %context)
  call void @llvm.memcpy.p0.p0.i64(ptr %fixed.at, ptr %memory, i64 64, i1 false)
  %wide = zext i32 %answer to i64
  store atomic i64 %wide, ptr %interrupted.at monotonic, align 8
  br label %done
done:
  ret void
}
