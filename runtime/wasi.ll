; What the rest of the runtime needs to know of wasm32 and WASI's C library. It has no threads: see serial.ll.

%size_t = type i32

; 2^31: no object may be larger than the difference of two pointers can say.
@adcc.absurd_bytes = internal constant i64 2147483648

; ---- For cancelling.ll

; No host here sets a hook, so the library need not import a clock.
define internal void @adcc.read_steady_clock(ptr %time) alwaysinline nounwind {
  store [2 x i64] zeroinitializer, ptr %time
  ret void
}

; ---- For stack.ll

define internal i64 @adcc.thread_identity() alwaysinline nounwind {
  ret i64 1
}

; Half of the 8 MiB that adcc gives the linker.
define internal i1 @adcc.find_stack(ptr %here, ptr %lowest.at, ptr %size.at) alwaysinline nounwind {
  %address = ptrtoint ptr %here to i64
  %lowest = call i64 @llvm.usub.sat.i64(i64 %address, i64 4194304)
  store i64 %lowest, ptr %lowest.at
  store i64 8388608, ptr %size.at
  ret i1 true
}

; ---- For printing.ll

@stdout = external global ptr

; All, or newlocale would read the others from the environment.
@adcc.locale_categories = internal constant i32 2147483647

define internal ptr @adcc.standard_output() alwaysinline nounwind {
  %stream = load ptr, ptr @stdout
  ret ptr %stream
}
