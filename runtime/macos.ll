; What the rest of the runtime needs to know of macOS and its C library. A test holds the numbers to Apple's headers.

%size_t = type i64

@adcc.absurd_bytes = internal constant i64 70368744177664  ; 2^46

; ---- For cancelling.ll

declare i32 @clock_gettime(i32, ptr) nounwind

@adcc.steady_clock = internal constant i32 6  ; CLOCK_MONOTONIC

define internal void @adcc.read_steady_clock(ptr %time) alwaysinline nounwind {
  %clock = load i32, ptr @adcc.steady_clock
  call i32 @clock_gettime(i32 %clock, ptr %time)
  ret void
}

; ---- For stack.ll

declare i64 @pthread_self() nounwind
declare i32 @pthread_threadid_np(i64, ptr) nounwind
declare i64 @pthread_get_stackaddr_np(i64) nounwind
declare i64 @pthread_get_stacksize_np(i64) nounwind

define internal i64 @adcc.thread_identity() alwaysinline nounwind {
  %identity.at = alloca i64
  call i32 @pthread_threadid_np(i64 0, ptr %identity.at)
  %identity = load i64, ptr %identity.at
  ret i64 %identity
}

define internal i1 @adcc.find_stack(ptr %here, ptr %lowest.at, ptr %size.at) alwaysinline nounwind {
  %thread = call i64 @pthread_self()
  %top = call i64 @pthread_get_stackaddr_np(i64 %thread)
  %size = call i64 @pthread_get_stacksize_np(i64 %thread)
  %lowest = sub i64 %top, %size
  store i64 %lowest, ptr %lowest.at
  store i64 %size, ptr %size.at
  ret i1 true
}

; ---- For printing.ll

@__stdoutp = external global ptr

@adcc.locale_categories = internal constant i32 63  ; LC_ALL_MASK

define internal ptr @adcc.standard_output() alwaysinline nounwind {
  %stream = load ptr, ptr @__stdoutp
  ret ptr %stream
}

; ---- For threads.ll

declare i32 @pthread_attr_destroy(ptr) nounwind
declare i32 @pthread_mutex_init(ptr, ptr) nounwind
declare i32 @pthread_cond_init(ptr, ptr) nounwind
declare i32 @dladdr(ptr, ptr) nounwind
declare ptr @dlopen(ptr, i32) nounwind
declare i64 @sysconf(i32) nounwind

@adcc.pool_once = internal global [2 x i64] [i64 816954554, i64 0]  ; _PTHREAD_ONCE_SIG_init
@adcc.sig_setmask = internal constant i32 3  ; SIG_SETMASK

; Each must start with a signature, so zeros will not do.
define internal void @adcc.start_locks(ptr %mutex, ptr %first, ptr %second) cold nounwind optsize {
  call i32 @pthread_mutex_init(ptr %mutex, ptr null)
  call i32 @pthread_cond_init(ptr %first, ptr null)
  call i32 @pthread_cond_init(ptr %second, ptr null)
  ret void
}

; Nothing promises that dlclose forgets a fork handler, so a library that has one stays loaded.
define internal void @adcc.protect_handlers() cold nounwind optsize {
  %info = alloca [4 x ptr]
  %found = call i32 @dladdr(ptr @adcc.pool_once, ptr %info)
  %unknown = icmp eq i32 %found, 0
  br i1 %unknown, label %done, label %pin
pin:
  %path = load ptr, ptr %info
  call ptr @dlopen(ptr %path, i32 145)  ; RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE
  br label %done
done:
  ret void
}

define internal i64 @adcc.count_cpus() alwaysinline nounwind {
  %online = call i64 @sysconf(i32 58)  ; _SC_NPROCESSORS_ONLN
  ret i64 %online
}
