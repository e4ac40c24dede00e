; Writes text and numbers to the C library's stdout, as Python formats them. It builds on support.ll.

declare %size_t @fwrite(ptr, %size_t, %size_t, ptr) nounwind
declare i32 @fflush(ptr) nounwind
declare %size_t @strlen(ptr) nounwind
declare %size_t @strspn(ptr, ptr) nounwind
declare ptr @newlocale(i32, ptr, ptr) nounwind
declare ptr @uselocale(ptr) nounwind
declare void @freelocale(ptr) nounwind

@adcc.c_locale = private constant [2 x i8] c"C\00"
@adcc.zero = private constant [2 x i8] c"0\00"

; What a format spec says of all but the digits.
%adcc.layout = type {
  ptr,  ; 0 the sign of a number that is not negative
  ptr,  ; 1 what follows the sign, such as 0x
  ptr,  ; 2 the digits of the base
  ptr,  ; 3 the separator of groups
  ptr,  ; 4 the fill character
  i64,  ; 5 its bytes
  i64,  ; 6 width
  i64,  ; 7 digits in a group
  i8,   ; 8 alignment: < > ^ or =
  i1    ; 9 whether the fill is of zeros that join the groups
}

define internal i64 @adcc.length(ptr %text) alwaysinline nounwind {
  %size = call %size_t @strlen(ptr %text)
  %bytes = call i64 @adcc.from_size(%size_t %size)
  ret i64 %bytes
}

define internal void @adcc.write(ptr %text, i64 %bytes) cold noinline nounwind optsize {
  %stream = call ptr @adcc.standard_output()
  %size = call %size_t @adcc.to_size(i64 %bytes)
  call %size_t @fwrite(ptr %text, %size_t 1, %size_t %size, ptr %stream)
  ret void
}

define internal void @adcc.flush() cold noinline nounwind optsize {
  %stream = call ptr @adcc.standard_output()
  call i32 @fflush(ptr %stream)
  ret void
}

define internal void @adcc.fill(ptr %text, i64 %bytes, i64 %times) cold noinline nounwind optsize {
entry:
  br label %test
test:
  %left = phi i64 [ %times, %entry ], [ %fewer, %write ]
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %write, label %done
write:
  call void @adcc.write(ptr %text, i64 %bytes)
  %fewer = sub i64 %left, 1
  br label %test
done:
  ret void
}

; The %given digits at %text, in groups, after as many zeros as make them %count.
define internal void @adcc.write_groups(ptr %text, i64 %given, i64 %count, i64 %group, ptr %separator) cold nounwind optsize {
entry:
  br label %test
test:
  %left = phi i64 [ %count, %entry ], [ %fewer, %write ]
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %write, label %done
write:
  %index = sub i64 %given, %left
  %digit = getelementptr i8, ptr %text, i64 %index
  %before = icmp slt i64 %index, 0
  %shown = select i1 %before, ptr @adcc.zero, ptr %digit
  call void @adcc.write(ptr %shown, i64 1)
  %fewer = sub i64 %left, 1
  %place = urem i64 %fewer, %group
  %boundary = icmp eq i64 %place, 0
  %inner = icmp ne i64 %fewer, 0
  %separated = and i1 %boundary, %inner
  %times = zext i1 %separated to i64
  call void @adcc.fill(ptr %separator, i64 1, i64 %times)
  br label %test
done:
  ret void
}

; %text is the number without its sign.
define internal void @adcc.lay_out(ptr %layout, ptr %text, i1 %negative) cold noinline nounwind optsize {
  %spec = load %adcc.layout, ptr %layout
  %plus = extractvalue %adcc.layout %spec, 0
  %prefix = extractvalue %adcc.layout %spec, 1
  %digits = extractvalue %adcc.layout %spec, 2
  %separator = extractvalue %adcc.layout %spec, 3
  %fill = extractvalue %adcc.layout %spec, 4
  %fill.bytes = extractvalue %adcc.layout %spec, 5
  %width = extractvalue %adcc.layout %spec, 6
  %group = extractvalue %adcc.layout %spec, 7
  %align = extractvalue %adcc.layout %spec, 8
  %grouped_zeros = extractvalue %adcc.layout %spec, 9

  %sign = select i1 %negative, ptr @adcc.minus, ptr %plus
  %leading = call %size_t @strspn(ptr %text, ptr %digits)
  %given = call i64 @adcc.from_size(%size_t %leading)
  %rest = getelementptr i8, ptr %text, i64 %given
  %sign.bytes = call i64 @adcc.length(ptr %sign)
  %prefix.bytes = call i64 @adcc.length(ptr %prefix)
  %rest.bytes = call i64 @adcc.length(ptr %rest)
  %head.bytes = add i64 %sign.bytes, %prefix.bytes
  %fixed = add i64 %head.bytes, %rest.bytes
  %room = sub i64 %width, %fixed

  ; With their separators, %filling digits take up the room. A separator cannot come first.
  %period = add i64 %group, 1
  %inner_room = sub i64 %room, 1
  %inner_separators = sdiv i64 %inner_room, %period
  %filling = sub i64 %room, %inner_separators
  %finite = icmp ne i64 %given, 0
  %extended = and i1 %grouped_zeros, %finite
  %least = select i1 %extended, i64 %filling, i64 0
  %count = call i64 @llvm.smax.i64(i64 %given, i64 %least)
  %gaps = sub i64 %count, 1
  %separators = sdiv i64 %gaps, %group
  %whole = add i64 %count, %separators
  %excess = sub i64 %room, %whole
  %spare = call i64 @llvm.smax.i64(i64 %excess, i64 0)

  %right = icmp eq i8 %align, 62
  %centred = icmp eq i8 %align, 94
  %within = icmp eq i8 %align, 61
  %half = lshr i64 %spare, 1
  %unless_right = select i1 %centred, i64 %half, i64 0
  %before = select i1 %right, i64 %spare, i64 %unless_right
  %between = select i1 %within, i64 %spare, i64 0
  %placed = add i64 %before, %between
  %after = sub i64 %spare, %placed
  call void @adcc.fill(ptr %fill, i64 %fill.bytes, i64 %before)
  call void @adcc.write(ptr %sign, i64 %sign.bytes)
  call void @adcc.write(ptr %prefix, i64 %prefix.bytes)
  call void @adcc.fill(ptr %fill, i64 %fill.bytes, i64 %between)
  call void @adcc.write_groups(ptr %text, i64 %given, i64 %count, i64 %group, ptr %separator)
  call void @adcc.write(ptr %rest, i64 %rest.bytes)
  call void @adcc.fill(ptr %fill, i64 %fill.bytes, i64 %after)
  ret void
}

define internal void @adcc.print_integer(ptr %layout, i64 %number, i64 %base) cold noinline nounwind optsize {
entry:
  %text = alloca [65 x i8]
  %end = getelementptr i8, ptr %text, i64 64
  store i8 0, ptr %end
  %digits.at = getelementptr %adcc.layout, ptr %layout, i64 0, i32 2
  %digits = load ptr, ptr %digits.at
  %magnitude = call i64 @llvm.abs.i64(i64 %number, i1 false)
  br label %next
next:
  %left = phi i64 [ %magnitude, %entry ], [ %quotient, %next ]
  %later = phi ptr [ %end, %entry ], [ %start, %next ]
  %quotient = udiv i64 %left, %base
  %value = urem i64 %left, %base
  %digit.at = getelementptr i8, ptr %digits, i64 %value
  %digit = load i8, ptr %digit.at
  %start = getelementptr i8, ptr %later, i64 -1
  store i8 %digit, ptr %start
  %more = icmp ne i64 %quotient, 0
  br i1 %more, label %next, label %done
done:
  %negative = icmp slt i64 %number, 0
  call void @adcc.lay_out(ptr %layout, ptr %start, i1 %negative)
  ret void
}

; %template is printf's, or null for @adcc.show_rounded. The text has room for the largest number with 1000 places.
define internal void @adcc.print_float(ptr %layout, double %number, ptr %template, i32 %precision, i1 %single, i1 %positive_zero) cold noinline nounwind optsize {
entry:
  %text = alloca [1320 x i8]
  %x = call double @llvm.fabs.f64(double %number)
  %categories = load i32, ptr @adcc.locale_categories
  %neutral = call ptr @newlocale(i32 %categories, ptr @adcc.c_locale, ptr null)
  %hosts = call ptr @uselocale(ptr %neutral)
  %plain = icmp eq ptr %template, null
  br i1 %plain, label %show, label %format
show:
  call void @adcc.show_rounded(ptr %text, double %x, i1 %single, i32 %precision)
  br label %sign
format:
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %text, %size_t 1320, ptr %template, i32 %precision, double %x)
  br label %sign
sign:
  %shown = call double @strtod(ptr %text, ptr null)
  call ptr @uselocale(ptr %hosts)
  call void @freelocale(ptr %neutral)
  %zero = fcmp oeq double %shown, 0.0
  %coerced = and i1 %zero, %positive_zero
  %nan = fcmp uno double %number, 0.0
  %unsigned = or i1 %coerced, %nan
  %bits = bitcast double %number to i64
  %minus = icmp slt i64 %bits, 0
  %negative = select i1 %unsigned, i1 false, i1 %minus
  call void @adcc.lay_out(ptr %layout, ptr %text, i1 %negative)
  ret void
}
