; What the rest of the runtime needs to know of Linux and its C library. macos.ll and wasi.ll define the same names.

%size_t = type i64

; 2^46: more than any machine has, and too little to overflow a sum of sizes.
@adcc.absurd_bytes = internal constant i64 70368744177664

; ---- For cancelling.ll

declare i32 @clock_gettime(i32, ptr) nounwind

define internal void @adcc.read_steady_clock(ptr %time) alwaysinline nounwind {
  call i32 @clock_gettime(i32 6, ptr %time)  ; CLOCK_MONOTONIC_COARSE
  ret void
}

; ---- For stack.ll

declare i64 @getauxval(i64) nounwind
declare i32 @getrlimit(i32, ptr) nounwind
declare i64 @pthread_self() nounwind
declare i32 @pthread_getcpuclockid(i64, ptr) nounwind
declare i32 @pthread_getattr_np(i64, ptr) nounwind
declare i32 @pthread_attr_getstack(ptr, ptr, ptr) nounwind
declare i32 @pthread_attr_destroy(ptr) nounwind

; The number of a thread's clock is made of the kernel's number for the thread, and takes no system call.
define internal i64 @adcc.thread_identity() alwaysinline nounwind {
  %clock.at = alloca i32
  %thread = call i64 @pthread_self()
  call i32 @pthread_getcpuclockid(i64 %thread, ptr %clock.at)
  %clock = load i32, ptr %clock.at
  %identity = zext i32 %clock to i64
  ret i64 %identity
}

; Of this thread. For the main one, the C library would read /proc. But its stack ends with the program's path, and the
; kernel maps nothing else within 128 MiB of that.
define internal i1 @adcc.find_stack(ptr %here, ptr %lowest.at, ptr %size.at) alwaysinline nounwind {
  %scratch = alloca [16 x i64]
  %path = call i64 @getauxval(i64 31)  ; AT_EXECFN
  %address = ptrtoint ptr %here to i64
  %depth = sub i64 %path, %address
  %is_main = icmp ult i64 %depth, 134217728
  br i1 %is_main, label %main, label %other
main:
  store i64 0, ptr %scratch
  call i32 @getrlimit(i32 3, ptr %scratch)  ; RLIMIT_STACK
  %limit = load i64, ptr %scratch
  %bounded = call i64 @llvm.umin.i64(i64 %limit, i64 134217728)
  %size = call i64 @llvm.usub.sat.i64(i64 %bounded, i64 8192)  ; the longest path, and a page
  %lowest = sub i64 %path, %size
  store i64 %lowest, ptr %lowest.at
  store i64 %size, ptr %size.at
  %inside = icmp ult i64 %depth, %size
  br i1 %inside, label %yes, label %other
other:
  %thread = call i64 @pthread_self()
  %error = call i32 @pthread_getattr_np(i64 %thread, ptr %scratch)
  %told = icmp eq i32 %error, 0
  br i1 %told, label %read, label %no
read:
  call i32 @pthread_attr_getstack(ptr %scratch, ptr %lowest.at, ptr %size.at)
  call i32 @pthread_attr_destroy(ptr %scratch)
  br label %yes
yes:
  ret i1 true
no:
  ret i1 false
}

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
