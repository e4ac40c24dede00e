; What the rest of the runtime needs to know of Linux and its C library. macos.ll and wasi.ll define the same names.

%size_t = type i64

; 2^46: more than any machine has, and too little to overflow a sum of sizes.
@adcc.absurd_bytes = internal constant i64 70368744177664

; ---- For printing.ll

@stdout = external global ptr

; For newlocale. With no category, glibc gives its static C locale, so that it cannot fail.
@adcc.locale_categories = internal constant i32 0

define internal ptr @adcc.standard_output() alwaysinline nounwind {
  %stream = load ptr, ptr @stdout
  ret ptr %stream
}

; ---- For threads.ll

declare i32 @sched_getaffinity(i32, i64, ptr) nounwind

@adcc.pool_once = internal global i64 0
@adcc.sig_setmask = internal constant i32 2

; Zeros are a mutex, and a condition.
define internal void @adcc.start_locks(ptr %mutex, ptr %first, ptr %second) alwaysinline nounwind {
  ret void
}

; dlclose runs a library's exit handlers, and forgets its fork handlers.
define internal void @adcc.protect_handlers() alwaysinline nounwind {
  ret void
}

define internal i64 @adcc.count_cpus() alwaysinline nounwind {
  %cpus = alloca [16 x i64]
  store [16 x i64] zeroinitializer, ptr %cpus
  call i32 @sched_getaffinity(i32 0, i64 128, ptr %cpus)
  %mask = load i1024, ptr %cpus, align 8
  %set = call i1024 @llvm.ctpop.i1024(i1024 %mask)
  %allowed = trunc i1024 %set to i64
  ret i64 %allowed
}
