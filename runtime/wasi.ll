; What the rest of the runtime needs to know of wasm32 and WASI's C library. It has no threads: see serial.ll.

%size_t = type i32

; 2^31: no object may be larger than the difference of two pointers can say.
@adcc.absurd_bytes = internal constant i64 2147483648

; ---- For printing.ll

@stdout = external global ptr

; All, or newlocale would read the others from the environment.
@adcc.locale_categories = internal constant i32 2147483647

define internal ptr @adcc.standard_output() alwaysinline nounwind {
  %stream = load ptr, ptr @stdout
  ret ptr %stream
}
