; Small functions that generated code calls. Those that take %call follow its convention, and return a status.

declare i32 @snprintf(ptr, i64, ptr, ...) nounwind
declare double @strtod(ptr, ptr) nounwind
declare i64 @strspn(ptr, ptr) nounwind
declare double @lgamma_r(double, ptr) nounwind willreturn memory(argmem: write)
declare float @lgammaf_r(float, ptr) nounwind willreturn memory(argmem: write)

@adcc.general_format = private constant [5 x i8] c"%.*g\00"
@adcc.whole_characters = private constant [12 x i8] c"-0123456789\00"

define internal { i32 } @adcc.clear(ptr %call, ptr %to, i64 %bytes) alwaysinline nounwind {
  call void @llvm.memset.p0.i64(ptr %to, i8 0, i64 %bytes, i1 false)
  ret { i32 } zeroinitializer
}

define internal { i32 } @adcc.copy(ptr %call, ptr %to, ptr %from, i64 %bytes) alwaysinline nounwind {
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  ret { i32 } zeroinitializer
}

; Plain lgamma writes the global signgam.
define internal double @adcc.lgamma(double %x) noinline nounwind willreturn memory(none) {
  %sign = alloca i32
  %y = call double @lgamma_r(double %x, ptr %sign)
  ret double %y
}

define internal float @adcc.lgammaf(float %x) noinline nounwind willreturn memory(none) {
  %sign = alloca i32
  %y = call float @lgammaf_r(float %x, ptr %sign)
  ret float %y
}

; Writes %number into the 32 bytes at %text much as Python prints it: with the fewest digits that read back the same.
define internal void @adcc.show_float(ptr %text, double %number, i1 %single) cold noinline nounwind optsize {
entry:
  %nan = fcmp uno double %number, 0.0
  %x = select i1 %nan, double 0x7FF8000000000000, double %number
  %fewest = select i1 %single, i32 6, i32 15
  br label %try
try:
  %digits = phi i32 [ %fewest, %entry ], [ %more, %try ]
  %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 32, ptr @adcc.general_format, i32 %digits, double %x)
  %wide = call double @strtod(ptr %text, ptr null)
  %narrow = fptrunc double %wide to float
  %widened = fpext float %narrow to double
  %read = select i1 %single, double %widened, double %wide
  %differs = fcmp one double %read, %x
  %more = add i32 %digits, 1
  %short = icmp slt i32 %digits, 17
  %again = and i1 %differs, %short
  br i1 %again, label %try, label %inspect
inspect:
  %plain = call i64 @strspn(ptr %text, ptr @adcc.whole_characters)
  %end = getelementptr i8, ptr %text, i64 %plain
  %next = load i8, ptr %end
  %whole = icmp eq i8 %next, 0
  br i1 %whole, label %point, label %done
point:
  store [3 x i8] c".0\00", ptr %end
  br label %done
done:
  ret void
}
