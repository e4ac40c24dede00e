; The memory and the errors of one call, and the context that keeps them from call to call.
;
; Three kinds of memory, all made of the segments of segments.ll:
;   blocks    reference-counted, from free lists over a bump arena; forgotten all at once when the call ends
;   tapes     bump-allocated in a chain that the caller takes away
;   results   bump-allocated in two chains that the context keeps and that calls use in turn
;
; peak_bytes = 64 + the most that a call has bumped off the arena + twice the larger chain of results. None of these
; depends on where the memory came from, so the figure measured with malloc holds for a fixed buffer. Tapes never
; move, so only tapes of unequal sizes, freed out of order, can leave holes in a buffer that call for more.
;
; Intrinsics are left undeclared, which LLVM allows, so that the text joined to this may declare them or not.

; adcc_context of adcc.h. Fields 3 to 10 are its `internal`, and mean the same in every library: only add to them.
%adcc.context = type {
  i64,               ; 0 peak_bytes
  %adcc.slot,        ; 1 exception
  [512 x i8],        ; 2 message
  i64,               ; 3 the most that a call has bumped off the arena
  i64,               ; 4 the most that a chain of results has held
  i64,               ; 5 whether context_use has given a buffer
  [4 x %adcc.slot],  ; 6 that %adcc.buffer
  %adcc.slot,        ; 7 without one, the arena's only chunk, or null
  %adcc.slot,        ; 8 the chain for the next results
  %adcc.slot,        ; 9 the chain that holds the last results
  %adcc.host,        ; 10
  i64                ; 11 threads
}

; What a context knows of its host. Unlike the memory, this survives context_use.
%adcc.host = type {
  i64,          ; 0 whether calls are cancelled; any thread may write it
  %adcc.slot,   ; 1 null, or the bindings' hook, `int (void)`, which gives 1 to stop the call
  i64,          ; 2 when the hook is next due
  %adcc.stack,  ; 3
  [13 x %adcc.slot]
}

%adcc.stack = type {
  i64,  ; 0 twice the identity of the thread that it is of, 1 if context_stack has given it, or 0
  i64,  ; 1 its lowest address
  i64   ; 2 its size
}

; The free part of a segment: cursor and limit.
%adcc.span = type { ptr, ptr }

%adcc.call = type {
  ptr,         ; 0 context, or null
  i64,         ; 1 requests below this take the fast path; 0 until the call is opened
  ptr,         ; 2 the first block of the newest chunk, or of the fixed buffer
  %adcc.span,  ; 3 where the next block goes
  ptr,         ; 4 the chain of chunks, newest first; null in a fixed buffer
  i64,         ; 5 the bytes bumped off older chunks
  ptr,         ; 6 the tape's chain
  i64,         ; 7 its bytes
  %adcc.span,  ; 8 where its next record goes
  ptr,         ; 9 the link to the next segment for results
  %adcc.span,  ; 10 where the next result goes
  ptr,         ; 11 the context's %adcc.buffer, or null to use malloc
  ptr,         ; 12 null, or the function that gives a thread of threads.ll all its segments
  i64,         ; 13 fuel: the work that may be done before the next look at the context
  ptr,         ; 14 the call that the host made: this one, or the one that a share is part of
  i64,         ; 15 in that call, whether the hook has stopped it
  i64,         ; 16 whether this is on a thread of the pool
  i64,         ; 17 the bytes of stack below this that recursion is known to have
  [160 x %adcc.slot]  ; 18 a free list per size class; undefined until the call is opened
}

@adcc.full_tank = internal constant i64 1048576  ; FULL_TANK of codegen/work.py

; The 16 bytes before a block. Blocks are whole cache lines apart, so each lends its last 16 bytes to the next.
%adcc.block = type {
  i64,  ; 0 reference count
  i64   ; 1 the bytes asked for; once it is free, the next block of its list
}

declare i32 @vsnprintf(ptr, %size_t, ptr, ptr) nounwind

define internal i1 @adcc.is_absurd(i64 %bytes) alwaysinline nounwind {
  %bound = load i64, ptr @adcc.absurd_bytes
  %absurd = icmp uge i64 %bytes, %bound
  ret i1 %absurd
}

; Raises the i64 at %mark to at least %value, and returns it.
define internal i64 @adcc.raise_mark(ptr %mark, i64 %value) alwaysinline nounwind {
  %old = load i64, ptr %mark
  %new = call i64 @llvm.umax.i64(i64 %old, i64 %value)
  store i64 %new, ptr %mark
  ret i64 %new
}

define internal void @adcc.span_segment(ptr %span, ptr %segment) alwaysinline nounwind {
  %limit.at = getelementptr %adcc.span, ptr %span, i64 0, i32 1
  %data = call ptr @adcc.segment_data(ptr %segment)
  %end = call ptr @adcc.segment_end(ptr %segment)
  store ptr %data, ptr %span
  store ptr %end, ptr %limit.at
  ret void
}

; Negative only for the arena of a buffer too small for its inbox.
define internal i64 @adcc.span_room(ptr %span) alwaysinline nounwind {
  %limit.at = getelementptr %adcc.span, ptr %span, i64 0, i32 1
  %cursor = load ptr, ptr %span
  %limit = load ptr, ptr %limit.at
  %room = call i64 @adcc.distance(ptr %cursor, ptr %limit)
  ret i64 %room
}

define internal ptr @adcc.span_take(ptr %span, i64 %bytes) alwaysinline nounwind {
  %cursor = load ptr, ptr %span
  %advanced = getelementptr i8, ptr %cursor, i64 %bytes
  store ptr %advanced, ptr %span
  ret ptr %cursor
}

; ---- The life of a call

define internal void @adcc.enter(ptr %call, ptr %context) alwaysinline nounwind {
  %lists = getelementptr %adcc.call, ptr %call, i64 0, i32 18
  %bytes = call i64 @adcc.distance(ptr %call, ptr %lists)
  call void @llvm.memset.p0.i64(ptr align 8 %call, i8 0, i64 %bytes, i1 false)
  %fuel.at = getelementptr %adcc.call, ptr %call, i64 0, i32 13
  %root.at = getelementptr %adcc.call, ptr %call, i64 0, i32 14
  %room.at = getelementptr %adcc.call, ptr %call, i64 0, i32 17
  %fuel = load i64, ptr @adcc.full_tank
  store ptr %context, ptr %call
  store i64 %fuel, ptr %fuel.at
  store ptr %call, ptr %root.at
  store i64 16384, ptr %room.at
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %read
read:
  %cancelled.at = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 0
  %cancelled = load atomic i64, ptr %cancelled.at monotonic, align 8
  %free = icmp eq i64 %cancelled, 0
  br i1 %free, label %done, label %drain
drain:  ; so that even a short call fails, at its first poll
  store i64 -1, ptr %fuel.at
  br label %done
done:
  ret void
}

define internal i1 @adcc.is_open(ptr %call) alwaysinline nounwind {
  %bound.at = getelementptr %adcc.call, ptr %call, i64 0, i32 1
  %bound = load i64, ptr %bound.at
  %open = icmp ne i64 %bound, 0
  ret i1 %open
}

; The rest of entering, put off until the call first needs memory.
define internal void @adcc.open(ptr %call) noinline nounwind {
  %open = call i1 @adcc.is_open(ptr %call)
  br i1 %open, label %done, label %clear
clear:
  %bound.at = getelementptr %adcc.call, ptr %call, i64 0, i32 1
  %lists = getelementptr %adcc.call, ptr %call, i64 0, i32 18
  %bound = load i64, ptr @adcc.absurd_bytes
  store i64 %bound, ptr %bound.at
  call void @llvm.memset.p0.i64(ptr align 8 %lists, i8 0, i64 1280, i1 false)
  %context = load ptr, ptr %call
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %borrow
borrow:
  %link.at = getelementptr %adcc.call, ptr %call, i64 0, i32 9
  %results.at = getelementptr %adcc.context, ptr %context, i64 0, i32 8
  store ptr %results.at, ptr %link.at
  %fixed.at = getelementptr %adcc.context, ptr %context, i64 0, i32 5
  %fixed = load i64, ptr %fixed.at
  %from_malloc = icmp eq i64 %fixed, 0
  br i1 %from_malloc, label %find_chunk, label %use_buffer
use_buffer:
  %base.at = getelementptr %adcc.call, ptr %call, i64 0, i32 2
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %buffer.at = getelementptr %adcc.call, ptr %call, i64 0, i32 11
  %buffer = getelementptr %adcc.context, ptr %context, i64 0, i32 6
  %base = call ptr @adcc.buffer_base(ptr %buffer)
  store ptr %buffer, ptr %buffer.at
  store ptr %base, ptr %base.at
  store ptr %base, ptr %arena
  call void @adcc.follow_floor(ptr %call, ptr %buffer)
  ret void
find_chunk:
  %chunk.at = getelementptr %adcc.context, ptr %context, i64 0, i32 7
  %chunk = load ptr, ptr %chunk.at
  %no_chunk = icmp eq ptr %chunk, null
  br i1 %no_chunk, label %done, label %use_chunk
use_chunk:
  store ptr null, ptr %chunk.at
  call void @adcc.push_chunk(ptr %call, ptr %chunk)
  ret void
done:
  ret void
}

define internal i32 @adcc.leave(ptr %call, i32 %status) nounwind {
  %open = call i1 @adcc.is_open(ptr %call)
  br i1 %open, label %close, label %report
close:
  call void @adcc.close(ptr %call)
  br label %report
report:
  %context = load ptr, ptr %call
  %has_context = icmp ne ptr %context, null
  %ok = icmp eq i32 %status, 0
  %stale = and i1 %has_context, %ok
  br i1 %stale, label %clear_error, label %done
clear_error:
  %exception.at = getelementptr %adcc.context, ptr %context, i64 0, i32 1
  %message = getelementptr %adcc.context, ptr %context, i64 0, i32 2
  store ptr null, ptr %exception.at
  store i8 0, ptr %message
  br label %done
done:
  ret i32 %status
}

define internal void @adcc.close(ptr %call) noinline nounwind {
  %chunks.at = getelementptr %adcc.call, ptr %call, i64 0, i32 4
  %chunks = load ptr, ptr %chunks.at
  %context = load ptr, ptr %call
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %free_chunks, label %record
record:
  call void @adcc.record_peak(ptr %call, ptr %context)
  call void @adcc.keep_results(ptr %call, ptr %context)
  %no_chunks = icmp eq ptr %chunks, null
  br i1 %no_chunks, label %drop_tape, label %count_chunks
count_chunks:
  ; Several chunks are all freed: the next call to need one gets it large enough for the whole of this call.
  %older = load ptr, ptr %chunks
  %single = icmp eq ptr %older, null
  br i1 %single, label %keep_chunk, label %free_chunks
keep_chunk:
  %chunk.at = getelementptr %adcc.context, ptr %context, i64 0, i32 7
  store ptr %chunks, ptr %chunk.at
  br label %drop_tape
free_chunks:
  call void @adcc.free_tape(ptr %chunks)
  br label %drop_tape
drop_tape:
  %tape = call ptr @adcc.take_tape(ptr %call)
  call void @adcc.free_tape(ptr %tape)
  ret void
}

; A tape that was not taken counts as workspace, since the caller has no other way to learn its size.
define internal void @adcc.record_peak(ptr %call, ptr %context) alwaysinline nounwind {
  %tape_bytes.at = getelementptr %adcc.call, ptr %call, i64 0, i32 7
  %most.at = getelementptr %adcc.context, ptr %context, i64 0, i32 3
  %result_bytes.at = getelementptr %adcc.context, ptr %context, i64 0, i32 4
  %bumped = call i64 @adcc.bumped_bytes(ptr %call)
  %tape_bytes = load i64, ptr %tape_bytes.at
  %used = add i64 %bumped, %tape_bytes
  %most = call i64 @adcc.raise_mark(ptr %most.at, i64 %used)
  %result_bytes = load i64, ptr %result_bytes.at
  %both_chains = shl i64 %result_bytes, 1
  %contents = add i64 %most, %both_chains
  %peak = add i64 %contents, 64
  store i64 %peak, ptr %context
  ret void
}

define internal void @adcc.fail(ptr %call, ptr %exception, ptr %format, ...) cold noinline nounwind {
  %list = alloca [4 x ptr], align 16
  %context = load ptr, ptr %call
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %write
write:
  %exception.at = getelementptr %adcc.context, ptr %context, i64 0, i32 1
  %message = getelementptr %adcc.context, ptr %context, i64 0, i32 2
  store ptr %exception, ptr %exception.at
  ; A va_list is a record that is passed by address (x86-64, and AArch64 Linux) or one pointer that is passed by
  ; value (Apple silicon, wasm32). Only for a record does va_start fill the third word.
  %third.at = getelementptr ptr, ptr %list, i64 2
  store ptr null, ptr %third.at
  call void @llvm.va_start.p0(ptr %list)
  %first = load ptr, ptr %list
  %third = load ptr, ptr %third.at
  %is_pointer = icmp eq ptr %third, null
  %arguments = select i1 %is_pointer, ptr %first, ptr %list
  call i32 @vsnprintf(ptr %message, %size_t 512, ptr %format, ptr %arguments)
  call void @llvm.va_end.p0(ptr %list)
  br label %done
done:
  ret void
}

; ---- The arena

define internal i64 @adcc.bumped_bytes(ptr %call) alwaysinline nounwind {
  %base.at = getelementptr %adcc.call, ptr %call, i64 0, i32 2
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %older.at = getelementptr %adcc.call, ptr %call, i64 0, i32 5
  %base = load ptr, ptr %base.at
  %cursor = load ptr, ptr %arena
  %older = load i64, ptr %older.at
  %newest = call i64 @adcc.distance(ptr %base, ptr %cursor)
  %bumped = add i64 %older, %newest
  ret i64 %bumped
}

define internal void @adcc.push_chunk(ptr %call, ptr %chunk) alwaysinline nounwind {
  %base.at = getelementptr %adcc.call, ptr %call, i64 0, i32 2
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %chunks.at = getelementptr %adcc.call, ptr %call, i64 0, i32 4
  %older.at = getelementptr %adcc.call, ptr %call, i64 0, i32 5
  %bumped = call i64 @adcc.bumped_bytes(ptr %call)
  store i64 %bumped, ptr %older.at
  %chunks = load ptr, ptr %chunks.at
  store ptr %chunks, ptr %chunk
  store ptr %chunk, ptr %chunks.at
  %base = call ptr @adcc.segment_data(ptr %chunk)
  store ptr %base, ptr %base.at
  call void @adcc.span_segment(ptr %arena, ptr %chunk)
  ret void
}

; In a fixed buffer, the arena ends where the segments begin.
define internal void @adcc.follow_floor(ptr %call, ptr %buffer) alwaysinline nounwind {
  %limit.at = getelementptr %adcc.call, ptr %call, i64 0, i32 3, i32 1
  %floor = call ptr @adcc.buffer_floor(ptr %buffer)
  store ptr %floor, ptr %limit.at
  ret void
}

; For a call that has no fixed buffer. A segment that is %lasting outlives the call.
define internal ptr @adcc.outside_segment(ptr %call, i64 %bytes, i1 %lasting) nounwind {
  %lender.at = getelementptr %adcc.call, ptr %call, i64 0, i32 12
  %lender = load ptr, ptr %lender.at
  %from_malloc = icmp eq ptr %lender, null
  br i1 %from_malloc, label %malloc, label %borrow
malloc:
  %allocated = call ptr @adcc.malloc_segment(i64 %bytes)
  ret ptr %allocated
borrow:
  %borrowed = call ptr %lender(ptr %call, i64 %bytes, i1 %lasting)
  ret ptr %borrowed
}

; Tries to make room for %size more bytes in the arena.
define internal i1 @adcc.grow_arena(ptr %call, i64 %size) nounwind {
  %buffer.at = getelementptr %adcc.call, ptr %call, i64 0, i32 11
  %buffer = load ptr, ptr %buffer.at
  %from_malloc = icmp eq ptr %buffer, null
  br i1 %from_malloc, label %find_context, label %reclaim
reclaim:
  call void @adcc.reclaim(ptr %buffer)
  call void @adcc.follow_floor(ptr %call, ptr %buffer)
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %room = call i64 @adcc.span_room(ptr %arena)
  %fits = icmp sge i64 %room, %size
  ret i1 %fits
find_context:
  %context = load ptr, ptr %call
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %generous, label %recall
recall:
  %most.at = getelementptr %adcc.context, ptr %context, i64 0, i32 3
  %recorded = load i64, ptr %most.at
  br label %generous
generous:
  ; As much again as this call has used, or all that any call has, and some more in case the calls are growing.
  %most = phi i64 [ 0, %find_context ], [ %recorded, %recall ]
  %bumped = call i64 @adcc.bumped_bytes(ptr %call)
  %doubled = add i64 %bumped, %size
  %expected = call i64 @llvm.umax.i64(i64 %doubled, i64 %most)
  %margin = lshr i64 %expected, 3
  %with_margin = add i64 %expected, %margin
  %wanted = add i64 %with_margin, 4096
  %ample.bytes = call i64 @adcc.round_to_line(i64 %wanted)
  %ample = call ptr @adcc.outside_segment(ptr %call, i64 %ample.bytes, i1 false)
  %ample.failed = icmp eq ptr %ample, null
  br i1 %ample.failed, label %frugal, label %push
frugal:
  %least.bytes = add i64 %size, 64
  %least = call ptr @adcc.outside_segment(ptr %call, i64 %least.bytes, i1 false)
  %least.failed = icmp eq ptr %least, null
  br i1 %least.failed, label %fail, label %push
push:
  %chunk = phi ptr [ %ample, %generous ], [ %least, %frugal ]
  call void @adcc.push_chunk(ptr %call, ptr %chunk)
  ret i1 true
fail:
  ret i1 false
}

; ---- Blocks

; The free list for blocks of %bytes, and the size of such a block with its header. In cache lines, the classes are
; 1, 2, ... 8, and then four to a doubling: 10, 12, 14, 16, 20, ...
define internal { ptr, i64 } @adcc.size_class(ptr %call, i64 %bytes) alwaysinline nounwind {
  %last_byte = add i64 %bytes, 15
  %last_line = lshr i64 %last_byte, 6
  %at_least_4 = or i64 %last_line, 4
  %zeros = call i64 @llvm.ctlz.i64(i64 %at_least_4, i1 true)
  %shift = sub i64 61, %zeros
  %leading = lshr i64 %last_line, %shift
  %group = shl i64 %shift, 2
  %class = add i64 %group, %leading
  %list = getelementptr %adcc.call, ptr %call, i64 0, i32 18, i64 %class
  %steps = add i64 %leading, 1
  %lines = shl i64 %steps, %shift
  %plain = shl i64 %lines, 6
  ; Neighbours a whole number of pages apart would compete for cache sets, so those get nine lines more.
  %in_page = and i64 %plain, 4095
  %whole_pages = icmp eq i64 %in_page, 0
  %stagger = select i1 %whole_pages, i64 576, i64 0
  %size = add i64 %plain, %stagger
  %with.list = insertvalue { ptr, i64 } poison, ptr %list, 0
  %both = insertvalue { ptr, i64 } %with.list, i64 %size, 1
  ret { ptr, i64 } %both
}

; The slow paths are tail calls, so that the fast ones save no registers.
define internal ptr @adcc.allocate(ptr %call, i64 %bytes) noinline nounwind {
  %bound.at = getelementptr %adcc.call, ptr %call, i64 0, i32 1
  %bound = load i64, ptr %bound.at
  %ready = icmp ult i64 %bytes, %bound
  br i1 %ready, label %look_up, label %open
look_up:
  %class = call { ptr, i64 } @adcc.size_class(ptr %call, i64 %bytes)
  %list = extractvalue { ptr, i64 } %class, 0
  %head = load ptr, ptr %list
  %empty = icmp eq ptr %head, null
  br i1 %empty, label %measure, label %pop
pop:
  %next.at = getelementptr %adcc.block, ptr %head, i64 -1, i32 1
  %next = load ptr, ptr %next.at
  store ptr %next, ptr %list
  br label %found
measure:
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %size = extractvalue { ptr, i64 } %class, 1
  %room = call i64 @adcc.span_room(ptr %arena)
  %fits = icmp sge i64 %room, %size
  br i1 %fits, label %bump, label %grow
bump:
  %fresh = call ptr @adcc.span_take(ptr %arena, i64 %size)
  br label %found
found:
  %block = phi ptr [ %head, %pop ], [ %fresh, %bump ]
  %count.at = getelementptr %adcc.block, ptr %block, i64 -1, i32 0
  %bytes.at = getelementptr %adcc.block, ptr %block, i64 -1, i32 1
  store i64 1, ptr %count.at
  store i64 %bytes, ptr %bytes.at
  ret ptr %block
open:
  %first = tail call ptr @adcc.open_and_allocate(ptr %call, i64 %bytes)
  ret ptr %first
grow:
  %grown = tail call ptr @adcc.grow_and_allocate(ptr %call, i64 %bytes, i64 %size)
  ret ptr %grown
}

define internal ptr @adcc.open_and_allocate(ptr %call, i64 %bytes) cold noinline nounwind {
  %absurd = call i1 @adcc.is_absurd(i64 %bytes)
  br i1 %absurd, label %fail, label %retry
retry:
  call void @adcc.open(ptr %call)
  %block = tail call ptr @adcc.allocate(ptr %call, i64 %bytes)
  ret ptr %block
fail:
  ret ptr null
}

define internal ptr @adcc.grow_and_allocate(ptr %call, i64 %bytes, i64 %size) cold noinline nounwind {
  %grown = call i1 @adcc.grow_arena(ptr %call, i64 %size)
  br i1 %grown, label %retry, label %fail
retry:
  %block = tail call ptr @adcc.allocate(ptr %call, i64 %bytes)
  ret ptr %block
fail:
  ret ptr null
}

; Decides by address alone, as the bytes before any other pointer may not be readable.
define internal i1 @adcc.is_block(ptr %call, ptr %p) alwaysinline nounwind {
  %base.at = getelementptr %adcc.call, ptr %call, i64 0, i32 2
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %base = load ptr, ptr %base.at
  %cursor = load ptr, ptr %arena
  %in_newest = call i1 @adcc.between(ptr %p, ptr %base, ptr %cursor)
  br i1 %in_newest, label %yes, label %search
yes:
  ret i1 true
search:
  %chunks.at = getelementptr %adcc.call, ptr %call, i64 0, i32 4
  %chunks = load ptr, ptr %chunks.at
  %in_older = call i1 @adcc.chain_holds(ptr %chunks, ptr %p)
  ret i1 %in_older
}

define internal void @adcc.retain(ptr %call, ptr %p) noinline nounwind {
  %counted = call i1 @adcc.is_block(ptr %call, ptr %p)
  br i1 %counted, label %increment, label %done
increment:
  %count.at = getelementptr %adcc.block, ptr %p, i64 -1, i32 0
  %count = load i64, ptr %count.at
  %more = add i64 %count, 1
  store i64 %more, ptr %count.at
  br label %done
done:
  ret void
}

define internal void @adcc.release(ptr %call, ptr %p) noinline nounwind {
  %counted = call i1 @adcc.is_block(ptr %call, ptr %p)
  br i1 %counted, label %decrement, label %done
decrement:
  %count.at = getelementptr %adcc.block, ptr %p, i64 -1, i32 0
  %count = load i64, ptr %count.at
  %fewer = sub i64 %count, 1
  store i64 %fewer, ptr %count.at
  %dead = icmp eq i64 %fewer, 0
  br i1 %dead, label %push, label %done
push:
  %bytes.at = getelementptr %adcc.block, ptr %p, i64 -1, i32 1
  %bytes = load i64, ptr %bytes.at
  %class = call { ptr, i64 } @adcc.size_class(ptr %call, i64 %bytes)
  %list = extractvalue { ptr, i64 } %class, 0
  %head = load ptr, ptr %list
  store ptr %head, ptr %bytes.at
  store ptr %p, ptr %list
  br label %done
done:
  ret void
}

; The bytes asked for if releasing %p would free it, else 0: the part whose pointers a destructor must release.
define internal i64 @adcc.dying_bytes(ptr %call, ptr %p) noinline nounwind {
  %counted = call i1 @adcc.is_block(ptr %call, ptr %p)
  br i1 %counted, label %inspect, label %foreign
inspect:
  %header.at = getelementptr %adcc.block, ptr %p, i64 -1
  %header = load %adcc.block, ptr %header.at
  %count = extractvalue %adcc.block %header, 0
  %bytes = extractvalue %adcc.block %header, 1
  %last = icmp eq i64 %count, 1
  %dying = select i1 %last, i64 %bytes, i64 0
  ret i64 %dying
foreign:
  ret i64 0
}

; ---- Tapes

; A segment that outlives the open call, or null.
define internal ptr @adcc.new_segment(ptr %call, i64 %bytes) noinline nounwind {
  %buffer.at = getelementptr %adcc.call, ptr %call, i64 0, i32 11
  %buffer = load ptr, ptr %buffer.at
  %from_malloc = icmp eq ptr %buffer, null
  br i1 %from_malloc, label %malloc, label %carve
malloc:
  %allocated = call ptr @adcc.outside_segment(ptr %call, i64 %bytes, i1 true)
  ret ptr %allocated
carve:
  %arena = getelementptr %adcc.call, ptr %call, i64 0, i32 3
  %cursor = load ptr, ptr %arena
  %carved = call ptr @adcc.carve_segment(ptr %buffer, ptr %cursor, i64 %bytes)
  call void @adcc.follow_floor(ptr %call, ptr %buffer)
  ret ptr %carved
}

; 16-aligned, and 64-aligned from 256 bytes on.
define internal ptr @adcc.allocate_tape(ptr %call, i64 %bytes) noinline nounwind {
  %span = getelementptr %adcc.call, ptr %call, i64 0, i32 8
  %limit.at = getelementptr %adcc.span, ptr %span, i64 0, i32 1
  %size = call i64 @llvm.umax.i64(i64 %bytes, i64 1)
  %large = icmp uge i64 %size, 256
  %padding = select i1 %large, i64 63, i64 15
  %mask = xor i64 %padding, -1
  %cursor = load ptr, ptr %span
  %beyond = getelementptr i8, ptr %cursor, i64 %padding
  %record = call ptr @adcc.align_down(ptr %beyond, i64 %mask)
  %limit = load ptr, ptr %limit.at
  %room = call i64 @adcc.distance(ptr %record, ptr %limit)
  %fits = icmp uge i64 %room, %size
  br i1 %fits, label %bump, label %grow
bump:
  %advanced = getelementptr i8, ptr %record, i64 %size
  store ptr %advanced, ptr %span
  ret ptr %record
grow:
  %grown = tail call ptr @adcc.grow_tape(ptr %call, i64 %size)
  ret ptr %grown
}

; A tape is kept, so it grows by only an eighth at a time. A record that would fill over a quarter of such a step
; gets a segment of its own size instead, and the current segment stays in use.
define internal ptr @adcc.grow_tape(ptr %call, i64 %size) cold noinline nounwind {
  %chain.at = getelementptr %adcc.call, ptr %call, i64 0, i32 6
  %total.at = getelementptr %adcc.call, ptr %call, i64 0, i32 7
  %span = getelementptr %adcc.call, ptr %call, i64 0, i32 8
  %absurd = call i1 @adcc.is_absurd(i64 %size)
  br i1 %absurd, label %fail, label %obtain
obtain:
  call void @adcc.open(ptr %call)
  %total = load i64, ptr %total.at
  %eighth = lshr i64 %total, 3
  %step = add i64 %eighth, 448
  %quarter = lshr i64 %step, 2
  %alone = icmp ugt i64 %size, %quarter
  %payload = select i1 %alone, i64 %size, i64 %step
  %lines = call i64 @adcc.round_to_line(i64 %payload)
  %bytes = add i64 %lines, 64
  %segment = call ptr @adcc.new_segment(ptr %call, i64 %bytes)
  %failed = icmp eq ptr %segment, null
  br i1 %failed, label %fail, label %link
link:
  %chain = load ptr, ptr %chain.at
  store ptr %chain, ptr %segment
  store ptr %segment, ptr %chain.at
  %sum = add i64 %total, %bytes
  store i64 %sum, ptr %total.at
  br i1 %alone, label %whole, label %share
whole:
  %data = call ptr @adcc.segment_data(ptr %segment)
  ret ptr %data
share:
  call void @adcc.span_segment(ptr %span, ptr %segment)
  %record = call ptr @adcc.span_take(ptr %span, i64 %size)
  ret ptr %record
fail:
  ret ptr null
}

define internal ptr @adcc.take_tape(ptr %call) alwaysinline nounwind {
  %chain.at = getelementptr %adcc.call, ptr %call, i64 0, i32 6
  %total.at = getelementptr %adcc.call, ptr %call, i64 0, i32 7
  %span = getelementptr %adcc.call, ptr %call, i64 0, i32 8
  %chain = load ptr, ptr %chain.at
  store ptr null, ptr %chain.at
  store i64 0, ptr %total.at
  store %adcc.span zeroinitializer, ptr %span
  ret ptr %chain
}

; ---- Results

; The two chains only ever grow, each time to at least double, so results leave no holes among a buffer's tapes.
define internal ptr @adcc.allocate_result(ptr %call, i64 %bytes) noinline nounwind optsize {
  %link.at = getelementptr %adcc.call, ptr %call, i64 0, i32 9
  %span = getelementptr %adcc.call, ptr %call, i64 0, i32 10
  %context = load ptr, ptr %call
  %no_context = icmp eq ptr %context, null
  %absurd = call i1 @adcc.is_absurd(i64 %bytes)
  %hopeless = or i1 %no_context, %absurd
  br i1 %hopeless, label %fail, label %open
open:
  call void @adcc.open(ptr %call)
  %nonzero = call i64 @llvm.umax.i64(i64 %bytes, i64 1)
  %size = call i64 @adcc.round_to_line(i64 %nonzero)
  br label %measure
measure:
  %room = call i64 @adcc.span_room(ptr %span)
  %fits = icmp uge i64 %room, %size
  br i1 %fits, label %bump, label %follow
bump:
  %result = call ptr @adcc.span_take(ptr %span, i64 %size)
  ret ptr %result
follow:
  %link = load ptr, ptr %link.at
  %next = load ptr, ptr %link
  %exhausted = icmp eq ptr %next, null
  br i1 %exhausted, label %obtain, label %advance
obtain:
  %chain.at = getelementptr %adcc.context, ptr %context, i64 0, i32 8
  %chain = load ptr, ptr %chain.at
  %total = call i64 @adcc.tape_bytes(ptr %chain)
  %least = add i64 %size, 64
  %step = call i64 @llvm.umax.i64(i64 %least, i64 %total)
  %fresh = call ptr @adcc.new_segment(ptr %call, i64 %step)
  %failed = icmp eq ptr %fresh, null
  br i1 %failed, label %fail, label %append
append:
  store ptr %fresh, ptr %link
  %most.at = getelementptr %adcc.context, ptr %context, i64 0, i32 4
  %sum = add i64 %total, %step
  call i64 @adcc.raise_mark(ptr %most.at, i64 %sum)
  br label %advance
advance:
  %segment = phi ptr [ %next, %follow ], [ %fresh, %append ]
  store ptr %segment, ptr %link.at
  call void @adcc.span_segment(ptr %span, ptr %segment)
  br label %measure
fail:
  ret ptr null
}

; If this call made results, the next must leave them alone, and may overwrite those from before.
define internal void @adcc.keep_results(ptr %call, ptr %context) alwaysinline nounwind {
  %span = getelementptr %adcc.call, ptr %call, i64 0, i32 10
  %cursor = load ptr, ptr %span
  %none = icmp eq ptr %cursor, null
  br i1 %none, label %done, label %swap
swap:
  %next.at = getelementptr %adcc.context, ptr %context, i64 0, i32 8
  %last.at = getelementptr %adcc.context, ptr %context, i64 0, i32 9
  %new = load ptr, ptr %next.at
  %old = load ptr, ptr %last.at
  store ptr %old, ptr %next.at
  store ptr %new, ptr %last.at
  br label %done
done:
  ret void
}

; ---- Contexts

; Frees or forgets all of a context's memory. A fixed buffer is not touched: the caller may have freed it already.
define internal void @adcc.drop_memory(ptr %context) noinline nounwind {
  %fixed.at = getelementptr %adcc.context, ptr %context, i64 0, i32 5
  %fixed = load i64, ptr %fixed.at
  %from_malloc = icmp eq i64 %fixed, 0
  br i1 %from_malloc, label %free, label %forget
free:
  %chunk.at = getelementptr %adcc.context, ptr %context, i64 0, i32 7
  %next.at = getelementptr %adcc.context, ptr %context, i64 0, i32 8
  %last.at = getelementptr %adcc.context, ptr %context, i64 0, i32 9
  %chunk = load ptr, ptr %chunk.at
  %next = load ptr, ptr %next.at
  %last = load ptr, ptr %last.at
  call void @adcc.free_tape(ptr %chunk)
  call void @adcc.free_tape(ptr %next)
  call void @adcc.free_tape(ptr %last)
  br label %forget
forget:
  %unused = getelementptr %adcc.context, ptr %context, i64 0, i32 10
  %bytes = call i64 @adcc.distance(ptr %fixed.at, ptr %unused)
  call void @llvm.memset.p0.i64(ptr %fixed.at, i8 0, i64 %bytes, i1 false)
  ret void
}

define internal void @adcc.context_use(ptr %context, ptr %memory, %size_t %size) nounwind optsize {
  %bytes = call i64 @adcc.from_size(%size_t %size)
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %adopt
adopt:
  %result_bytes.at = getelementptr %adcc.context, ptr %context, i64 0, i32 4
  %fixed.at = getelementptr %adcc.context, ptr %context, i64 0, i32 5
  %buffer = getelementptr %adcc.context, ptr %context, i64 0, i32 6
  call void @adcc.drop_memory(ptr %context)
  store i64 1, ptr %fixed.at
  %usable = call i64 @adcc.start_buffer(ptr %buffer, ptr %memory, i64 %bytes)
  %peak.size = load %size_t, ptr %context
  %peak = call i64 @adcc.from_size(%size_t %peak.size)
  %result_bytes = load i64, ptr %result_bytes.at
  %enough = icmp uge i64 %usable, %peak
  %has_results = icmp ne i64 %result_bytes, 0
  %worthwhile = and i1 %enough, %has_results
  br i1 %worthwhile, label %reserve, label %done
reserve:
  ; With both chains at full size from the start, the calls that were measured fit in any order.
  %next.at = getelementptr %adcc.context, ptr %context, i64 0, i32 8
  %last.at = getelementptr %adcc.context, ptr %context, i64 0, i32 9
  %base = call ptr @adcc.buffer_base(ptr %buffer)
  %next = call ptr @adcc.carve_segment(ptr %buffer, ptr %base, i64 %result_bytes)
  %last = call ptr @adcc.carve_segment(ptr %buffer, ptr %base, i64 %result_bytes)
  store ptr %next, ptr %next.at
  store ptr %last, ptr %last.at
  br label %done
done:
  ret void
}

define internal void @adcc.context_stack(ptr %context, ptr %lowest, %size_t %size) nounwind optsize {
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %record
record:
  %given = icmp ne ptr %lowest, null
  %owner = zext i1 %given to i64
  %address = ptrtoint ptr %lowest to i64
  %bytes = call i64 @adcc.from_size(%size_t %size)
  %with.owner = insertvalue %adcc.stack poison, i64 %owner, 0
  %with.address = insertvalue %adcc.stack %with.owner, i64 %address, 1
  %stack = insertvalue %adcc.stack %with.address, i64 %bytes, 2
  %stack.at = getelementptr %adcc.context, ptr %context, i64 0, i32 10, i32 3
  store %adcc.stack %stack, ptr %stack.at
  br label %done
done:
  ret void
}

define internal void @adcc.context_free(ptr %context) nounwind optsize {
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %done, label %clear
clear:
  call void @adcc.drop_memory(ptr %context)
  call void @llvm.memset.p0.i64(ptr %context, i8 0, i64 768, i1 false)
  br label %done
done:
  ret void
}
