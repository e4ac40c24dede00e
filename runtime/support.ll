; Small functions that generated code calls. Those that take %call follow its convention, and return a status.

declare i32 @snprintf(ptr, %size_t, ptr, ...) nounwind
declare double @strtod(ptr, ptr) nounwind
declare float @strtof(ptr, ptr) nounwind
declare i64 @strtoll(ptr, ptr, i32) nounwind
declare ptr @strchr(ptr, i32) nounwind
declare ptr @strcpy(ptr, ptr) nounwind
declare double @lgamma_r(double, ptr) nounwind willreturn memory(argmem: write)
declare float @lgammaf_r(float, ptr) nounwind willreturn memory(argmem: write)

@adcc.rounded_format = private constant [6 x i8] c"%#.*e\00"
@adcc.scaled_format = private constant [10 x i8] c"%llde%lld\00"
@adcc.padded_format = private constant [26 x i8] c"0000%lld00000000000000000\00"
@adcc.plain_format = private constant [14 x i8] c"%.*s%.*s.%.*s\00"
@adcc.scientific_format = private constant [25 x i8] c"%.*s%.1s%.*s%.*se%+03lld\00"
@adcc.minus = private constant [2 x i8] c"-\00"
@adcc.point = private constant [2 x i8] c".\00"
@adcc.nan = private constant [4 x i8] c"nan\00"
@adcc.minus_infinity = private constant [5 x i8] c"-inf\00"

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

; A decimal is { digits, exponent }, which stands for digits * 10^exponent. No step depends on the locale.

; %x, which is finite and not negative, rounded to 1 to 17 digits.
define internal { i64, i64 } @adcc.round_decimal(double %x, i32 %count) cold noinline nounwind optsize {
  %text = alloca [48 x i8]
  %places = sub i32 %count, 1
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %text, %size_t 48, ptr @adcc.rounded_format, i32 %places, double %x)
  %e = call ptr @strchr(ptr %text, i32 101)
  %wide = zext i32 %count to i64
  %back = sub i64 0, %wide
  %start = getelementptr i8, ptr %e, i64 %back  ; the first digit takes the place of the point
  %first = load i8, ptr %text
  store i8 %first, ptr %start
  %digits = call i64 @strtoll(ptr %start, ptr null, i32 10)
  %after = getelementptr i8, ptr %e, i64 1
  %leading = call i64 @strtoll(ptr %after, ptr null, i32 10)
  %above = add i64 %leading, 1
  %exponent = sub i64 %above, %wide
  %half = insertvalue { i64, i64 } poison, i64 %digits, 0
  %decimal = insertvalue { i64, i64 } %half, i64 %exponent, 1
  ret { i64, i64 } %decimal
}

define internal i1 @adcc.reads_back(i64 %digits, i64 %exponent, double %x, i1 %single) cold noinline nounwind optsize {
  %text = alloca [32 x i8]
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %text, %size_t 32, ptr @adcc.scaled_format, i64 %digits, i64 %exponent)
  %wide = call double @strtod(ptr %text, ptr null)
  %narrow = call float @strtof(ptr %text, ptr null)  ; by way of a double, it would be rounded twice
  %widened = fpext float %narrow to double
  %read = select i1 %single, double %widened, double %wide
  %same = fcmp oeq double %read, %x
  ret i1 %same
}

; The shortest that reads back as %x. A power of two has more room above it, so the nearest is not the only candidate.
define internal { i64, i64 } @adcc.shortest_decimal(double %x, i1 %single) cold noinline nounwind optsize {
entry:
  %least_normal = select i1 %single, double 0x3810000000000000, double 0x0010000000000000
  %normal = fcmp oge double %x, %least_normal
  %faithful = select i1 %single, i32 6, i32 15  ; a shorter one shows as this one's trailing zeros
  %fewest = select i1 %normal, i32 %faithful, i32 1
  br label %try
try:
  %count = phi i32 [ %fewest, %entry ], [ %more, %try_above ]
  %nearest = call { i64, i64 } @adcc.round_decimal(double %x, i32 %count)
  %digits = extractvalue { i64, i64 } %nearest, 0
  %exponent = extractvalue { i64, i64 } %nearest, 1
  %fits = call i1 @adcc.reads_back(i64 %digits, i64 %exponent, double %x, i1 %single)
  %last = icmp eq i32 %count, 17
  %settled = or i1 %fits, %last
  br i1 %settled, label %done, label %try_above
try_above:
  %next = add i64 %digits, 1
  %above = insertvalue { i64, i64 } %nearest, i64 %next, 0
  %above_fits = call i1 @adcc.reads_back(i64 %next, i64 %exponent, double %x, i1 %single)
  %more = add i32 %count, 1
  br i1 %above_fits, label %done, label %try
done:
  %decimal = phi { i64, i64 } [ %nearest, %try ], [ %above, %try_above ]
  ret { i64, i64 } %decimal
}

; Writes %number into the 32 bytes at %text as Python's format(number, ".{precision}") does. With a precision of 0, it
; writes Python's repr, or NumPy's str of a float32.
define internal void @adcc.show_rounded(ptr %text, double %number, i1 %single, i32 %precision) cold noinline nounwind optsize {
entry:
  %padded = alloca [48 x i8]
  %x = call double @llvm.fabs.f64(double %number)
  %bits = bitcast double %number to i64
  %negative = icmp slt i64 %bits, 0
  %shortest = icmp eq i32 %precision, 0
  %finite = fcmp olt double %x, 0x7FF0000000000000
  br i1 %finite, label %choose, label %special
special:
  %nan = fcmp uno double %x, 0.0
  %infinity = getelementptr i8, ptr @adcc.minus_infinity, i64 1
  %signed = select i1 %negative, ptr @adcc.minus_infinity, ptr %infinity
  %name = select i1 %nan, ptr @adcc.nan, ptr %signed
  call ptr @strcpy(ptr %text, ptr %name)
  ret void
choose:
  br i1 %shortest, label %search, label %round
search:
  %found = call { i64, i64 } @adcc.shortest_decimal(double %x, i1 %single)
  br label %unpack
round:
  %rounded = call { i64, i64 } @adcc.round_decimal(double %x, i32 %precision)
  br label %unpack
unpack:
  %decimal = phi { i64, i64 } [ %found, %search ], [ %rounded, %round ]
  %all_digits = extractvalue { i64, i64 } %decimal, 0
  %given_exponent = extractvalue { i64, i64 } %decimal, 1
  %nonzero = icmp ne i64 %all_digits, 0
  %lowest = select i1 %nonzero, i64 %given_exponent, i64 0
  br label %strip
strip:
  %digits = phi i64 [ %all_digits, %unpack ], [ %tenth, %strip ]
  %exponent = phi i64 [ %lowest, %unpack ], [ %raised, %strip ]
  %tenth = udiv i64 %digits, 10
  %raised = add i64 %exponent, 1
  %unit = urem i64 %digits, 10
  %trailing = icmp eq i64 %unit, 0
  %again = and i1 %trailing, %nonzero
  br i1 %again, label %strip, label %lay_out
lay_out:
  %length = call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %padded, %size_t 48, ptr @adcc.padded_format, i64 %digits)
  %later = sub i32 %length, 22  ; how many digits follow the first, which is at 4
  %low = trunc i64 %exponent to i32
  %leading = add i32 %low, %later
  %sign = zext i1 %negative to i32
  %usual_limit = select i1 %single, i32 6, i32 16
  %rounded_limit = sub i32 %precision, 1
  %limit = select i1 %shortest, i32 %usual_limit, i32 %rounded_limit
  %large = icmp sge i32 %leading, %limit
  %small_digits = icmp slt i32 %leading, -4
  %below = fcmp olt double %x, 1.0e-4  ; NumPy judges by the value
  %by_value = and i1 %single, %nonzero
  %small_value = and i1 %by_value, %below
  %small = or i1 %small_digits, %small_value
  %extreme = or i1 %large, %small
  br i1 %extreme, label %scientific, label %plain
plain:
  %zeros = call i32 @llvm.smin.i32(i32 %leading, i32 0)
  %whole.from = add i32 %zeros, 4
  %fraction.from = add i32 %leading, 5
  %whole.length = sub i32 %fraction.from, %whole.from
  %places = sub i32 0, %low
  %fraction.length = call i32 @llvm.smax.i32(i32 %places, i32 1)
  %whole = getelementptr i8, ptr %padded, i32 %whole.from
  %fraction = getelementptr i8, ptr %padded, i32 %fraction.from
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %text, %size_t 32, ptr @adcc.plain_format, i32 %sign, ptr @adcc.minus,
                                          i32 %whole.length, ptr %whole, i32 %fraction.length, ptr %fraction)
  ret void
scientific:
  %first = getelementptr i8, ptr %padded, i64 4
  %rest = getelementptr i8, ptr %padded, i64 5
  %power = sext i32 %leading to i64
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %text, %size_t 32, ptr @adcc.scientific_format, i32 %sign, ptr @adcc.minus,
                                          ptr %first, i32 %later, ptr @adcc.point, i32 %later, ptr %rest, i64 %power)
  ret void
}

define internal void @adcc.show_float(ptr %text, double %number, i1 %single) alwaysinline nounwind {
  call void @adcc.show_rounded(ptr %text, double %number, i1 %single, i32 0)
  ret void
}
