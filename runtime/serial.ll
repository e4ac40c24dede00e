; Takes the place of threads.ll where there are no threads. A `prange` loop then has one share.

define internal i64 @adcc.thread_count(ptr %call) alwaysinline nounwind {
  ret i64 1
}

define internal void @adcc.start_pool(ptr %context) alwaysinline nounwind {
  ret void
}

define internal i32 @adcc.run_team(ptr %call, i64 %shares, ptr %task, ptr %arguments) alwaysinline nounwind {
  %status = call i32 %task(ptr %call, i64 0, ptr %arguments)
  ret i32 %status
}

define internal ptr @adcc.allocate_shared(ptr %call, i64 %bytes) alwaysinline nounwind {
  %block = call ptr @adcc.allocate(ptr %call, i64 %bytes)
  ret ptr %block
}
