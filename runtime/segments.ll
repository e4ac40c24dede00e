; Segments: the pieces of memory that tapes, kept results and the workspace are made of.
;
; A segment comes from malloc or from a caller's fixed buffer. It is 64-aligned, a multiple of 64 bytes long, and
; starts with a 64-byte header that says how to free it, so freeing needs no context. Libraries that share a context
; share these layouts.

; Room for a pointer or a count, of one size on every target.
%adcc.slot = type { i64 }

%adcc.segment = type {
  ptr,  ; 0 next in its chain; first, so that a segment is also the address of that link
  i64,  ; 1 bytes, header included
  ptr,  ; 2 what malloc returned, or null in a fixed buffer
  ptr   ; 3 the inbox of that buffer
}

; A fixed buffer:   | inbox | workspace -->      <-- segments and holes |
;                   start   start + 64           floor                  end
;
; The inbox is a lock-free stack of freed segments. It lies in the buffer because a tape may be freed on any thread,
; and after its context is gone. Everything else is touched only by the context's own thread.
%adcc.buffer = type {
  ptr,  ; 0 start, or null if the buffer has no room even for the inbox
  ptr,  ; 1 floor
  ptr,  ; 2 end
  ptr   ; 3 holes: a chain of free segments, highest first, none touching another or the floor
}

declare noalias ptr @malloc(%size_t) nounwind
declare void @free(ptr) nounwind

; These two go by way of a pointer, because a cast between equal types is invalid.
define internal %size_t @adcc.to_size(i64 %wide) alwaysinline nounwind {
  %pointer = inttoptr i64 %wide to ptr
  %size = ptrtoint ptr %pointer to %size_t
  ret %size_t %size
}

define internal i64 @adcc.from_size(%size_t %size) alwaysinline nounwind {
  %pointer = inttoptr %size_t %size to ptr
  %wide = ptrtoint ptr %pointer to i64
  ret i64 %wide
}

; %mask is minus a power of two.
define internal ptr @adcc.align_down(ptr %p, i64 %mask) alwaysinline nounwind {
  %narrow = call %size_t @adcc.to_size(i64 %mask)
  %aligned = call ptr @llvm.ptrmask(ptr %p, %size_t %narrow)
  ret ptr %aligned
}

define internal i64 @adcc.round_to_line(i64 %bytes) alwaysinline nounwind {
  %padded = add i64 %bytes, 63
  %rounded = and i64 %padded, -64
  ret i64 %rounded
}

define internal i64 @adcc.distance(ptr %from, ptr %to) alwaysinline nounwind {
  %low = ptrtoint ptr %from to i64
  %high = ptrtoint ptr %to to i64
  %distance = sub i64 %high, %low
  ret i64 %distance
}

; Whether %low <= %p < %high.
define internal i1 @adcc.between(ptr %p, ptr %low, ptr %high) alwaysinline nounwind {
  %offset = call i64 @adcc.distance(ptr %low, ptr %p)
  %length = call i64 @adcc.distance(ptr %low, ptr %high)
  %inside = icmp ult i64 %offset, %length
  ret i1 %inside
}

; ---- Segments and chains of them

define internal ptr @adcc.segment_data(ptr %segment) alwaysinline nounwind {
  %data = getelementptr i8, ptr %segment, i64 64
  ret ptr %data
}

define internal ptr @adcc.segment_end(ptr %segment) alwaysinline nounwind {
  %bytes.at = getelementptr %adcc.segment, ptr %segment, i64 0, i32 1
  %bytes = load i64, ptr %bytes.at
  %end = getelementptr i8, ptr %segment, i64 %bytes
  ret ptr %end
}

define internal void @adcc.set_segment_end(ptr %segment, ptr %end) alwaysinline nounwind {
  %bytes.at = getelementptr %adcc.segment, ptr %segment, i64 0, i32 1
  %bytes = call i64 @adcc.distance(ptr %segment, ptr %end)
  store i64 %bytes, ptr %bytes.at
  ret void
}

define internal void @adcc.start_segment(ptr %segment, i64 %bytes, ptr %allocation, ptr %inbox) alwaysinline nounwind {
  %with.bytes = insertvalue %adcc.segment zeroinitializer, i64 %bytes, 1
  %with.allocation = insertvalue %adcc.segment %with.bytes, ptr %allocation, 2
  %header = insertvalue %adcc.segment %with.allocation, ptr %inbox, 3
  store %adcc.segment %header, ptr %segment
  ret void
}

; Null on failure. Aligns by hand, as aligned_alloc is slower and not in every libc.
define internal ptr @adcc.malloc_segment(i64 %bytes) noinline nounwind {
  %padded = add i64 %bytes, 63
  %absurd = call i1 @adcc.is_absurd(i64 %padded)
  br i1 %absurd, label %fail, label %ask
ask:
  %size = call %size_t @adcc.to_size(i64 %padded)
  %allocation = call ptr @malloc(%size_t %size)
  %failed = icmp eq ptr %allocation, null
  br i1 %failed, label %fail, label %align
align:
  %beyond = getelementptr i8, ptr %allocation, i64 63
  %segment = call ptr @adcc.align_down(ptr %beyond, i64 -64)
  call void @adcc.start_segment(ptr %segment, i64 %bytes, ptr %allocation, ptr null)
  ret ptr %segment
fail:
  ret ptr null
}

; Frees any chain of segments.
define internal void @adcc.free_tape(ptr %chain) noinline nounwind {
entry:
  br label %loop
loop:
  %segment = phi ptr [ %chain, %entry ], [ %next, %to_heap ], [ %next, %push ]
  %finished = icmp eq ptr %segment, null
  br i1 %finished, label %done, label %visit
visit:
  %header = load %adcc.segment, ptr %segment
  %next = extractvalue %adcc.segment %header, 0
  %allocation = extractvalue %adcc.segment %header, 2
  %inbox = extractvalue %adcc.segment %header, 3
  %in_buffer = icmp eq ptr %allocation, null
  br i1 %in_buffer, label %push, label %to_heap
to_heap:
  call void @free(ptr %allocation)
  br label %loop
push:
  %expected = phi ptr [ null, %visit ], [ %found, %push ]
  store ptr %expected, ptr %segment
  %outcome = cmpxchg ptr %inbox, ptr %expected, ptr %segment release monotonic
  %found = extractvalue { ptr, i1 } %outcome, 0
  %pushed = extractvalue { ptr, i1 } %outcome, 1
  br i1 %pushed, label %loop, label %push
done:
  ret void
}

; The room that any chain of segments takes in a fixed buffer, wherever it lies now.
define internal i64 @adcc.tape_bytes(ptr %chain) noinline nounwind {
entry:
  br label %loop
loop:
  %segment = phi ptr [ %chain, %entry ], [ %next, %visit ]
  %total = phi i64 [ 0, %entry ], [ %sum, %visit ]
  %finished = icmp eq ptr %segment, null
  br i1 %finished, label %done, label %visit
visit:
  %header = load %adcc.segment, ptr %segment
  %next = extractvalue %adcc.segment %header, 0
  %bytes = extractvalue %adcc.segment %header, 1
  %sum = add i64 %total, %bytes
  br label %loop
done:
  ret i64 %total
}

define internal i1 @adcc.chain_holds(ptr %chain, ptr %p) alwaysinline nounwind {
entry:
  br label %loop
loop:
  %segment = phi ptr [ %chain, %entry ], [ %next, %visit ]
  %finished = icmp eq ptr %segment, null
  br i1 %finished, label %no, label %visit
visit:
  %next = load ptr, ptr %segment
  %data = call ptr @adcc.segment_data(ptr %segment)
  %end = call ptr @adcc.segment_end(ptr %segment)
  %inside = call i1 @adcc.between(ptr %p, ptr %data, ptr %end)
  br i1 %inside, label %yes, label %loop
yes:
  ret i1 true
no:
  ret i1 false
}

; ---- Fixed buffers

; Sets up the zeroed %buffer on the aligned part of the caller's memory, and returns the size of that part.
define internal i64 @adcc.start_buffer(ptr %buffer, ptr %memory, i64 %bytes) nounwind {
  %beyond = getelementptr i8, ptr %memory, i64 63
  %start = call ptr @adcc.align_down(ptr %beyond, i64 -64)
  %skipped = call i64 @adcc.distance(ptr %memory, ptr %start)
  %rest = call i64 @llvm.usub.sat.i64(i64 %bytes, i64 %skipped)
  %usable = and i64 %rest, -64
  %tiny = icmp eq i64 %usable, 0
  %missing = icmp eq ptr %memory, null
  %useless = or i1 %tiny, %missing
  br i1 %useless, label %empty, label %set_up
set_up:
  %floor.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 1
  %end.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 2
  %end = getelementptr i8, ptr %start, i64 %usable
  store ptr null, ptr %start
  store ptr %start, ptr %buffer
  store ptr %end, ptr %floor.at
  store ptr %end, ptr %end.at
  ret i64 %usable
empty:
  ret i64 0
}

define internal ptr @adcc.buffer_base(ptr %buffer) alwaysinline nounwind {
  %start = load ptr, ptr %buffer
  %base = getelementptr i8, ptr %start, i64 64
  ret ptr %base
}

define internal ptr @adcc.buffer_floor(ptr %buffer) alwaysinline nounwind {
  %floor.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 1
  %floor = load ptr, ptr %floor.at
  ret ptr %floor
}

; Turns a freed segment into a hole, merged with its neighbours, or gives it back to the workspace.
define internal void @adcc.add_hole(ptr %buffer, ptr %segment) nounwind {
entry:
  %floor.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 1
  %holes.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 3
  br label %search
search:
  %link = phi ptr [ %holes.at, %entry ], [ %hole, %above ], [ %link, %absorb ]
  %hole = load ptr, ptr %link
  %end = call ptr @adcc.segment_end(ptr %segment)
  %higher = icmp ugt ptr %hole, %segment
  br i1 %higher, label %above, label %place
above:
  %touches.above = icmp eq ptr %hole, %end
  br i1 %touches.above, label %absorb, label %search
absorb:
  %merged.end = call ptr @adcc.segment_end(ptr %hole)
  call void @adcc.set_segment_end(ptr %segment, ptr %merged.end)
  %next = load ptr, ptr %hole
  store ptr %next, ptr %link
  br label %search
place:
  %lowest = icmp eq ptr %hole, null
  br i1 %lowest, label %over_floor, label %over_hole
over_floor:
  %floor = load ptr, ptr %floor.at
  %touches.floor = icmp eq ptr %segment, %floor
  br i1 %touches.floor, label %raise_floor, label %insert
raise_floor:
  store ptr %end, ptr %floor.at
  ret void
over_hole:
  %below.end = call ptr @adcc.segment_end(ptr %hole)
  %touches.below = icmp eq ptr %segment, %below.end
  br i1 %touches.below, label %extend, label %insert
extend:
  call void @adcc.set_segment_end(ptr %hole, ptr %end)
  ret void
insert:
  store ptr %hole, ptr %segment
  store ptr %segment, ptr %link
  ret void
}

; Empties the inbox, which may raise the floor.
define internal void @adcc.reclaim(ptr %buffer) noinline nounwind optsize {
entry:
  %end.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 2
  %end = load ptr, ptr %end.at
  %inbox = load ptr, ptr %buffer
  %no_inbox = icmp eq ptr %inbox, null
  br i1 %no_inbox, label %done, label %take
take:
  %freed = atomicrmw xchg ptr %inbox, ptr null acquire
  br label %loop
loop:
  %segment = phi ptr [ %freed, %take ], [ %next, %visit ], [ %next, %add ]
  %finished = icmp eq ptr %segment, null
  br i1 %finished, label %done, label %visit
visit:
  ; A tape from an earlier context_use of the same memory posts to the same inbox.
  %next = load ptr, ptr %segment
  %floor = call ptr @adcc.buffer_floor(ptr %buffer)
  %ours = call i1 @adcc.between(ptr %segment, ptr %floor, ptr %end)
  br i1 %ours, label %add, label %loop
add:
  call void @adcc.add_hole(ptr %buffer, ptr %segment)
  br label %loop
done:
  ret void
}

; A segment from the highest hole that fits, else from between %workspace_end and the floor; else null.
define internal ptr @adcc.carve_segment(ptr %buffer, ptr %workspace_end, i64 %bytes) noinline nounwind optsize {
entry:
  %floor.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 1
  %holes.at = getelementptr %adcc.buffer, ptr %buffer, i64 0, i32 3
  call void @adcc.reclaim(ptr %buffer)
  br label %search
search:
  %link = phi ptr [ %holes.at, %entry ], [ %hole, %measure ]
  %hole = load ptr, ptr %link
  %exhausted = icmp eq ptr %hole, null
  br i1 %exhausted, label %at_floor, label %measure
measure:
  %hole.end = call ptr @adcc.segment_end(ptr %hole)
  %hole.bytes = call i64 @adcc.distance(ptr %hole, ptr %hole.end)
  %hole.fits = icmp uge i64 %hole.bytes, %bytes
  br i1 %hole.fits, label %split, label %search
split:
  %left = sub i64 %hole.bytes, %bytes
  %upper = getelementptr i8, ptr %hole, i64 %left
  call void @adcc.set_segment_end(ptr %hole, ptr %upper)
  %filled = icmp eq i64 %left, 0
  br i1 %filled, label %unlink, label %found
unlink:
  %next = load ptr, ptr %hole
  store ptr %next, ptr %link
  br label %found
at_floor:
  %floor = load ptr, ptr %floor.at
  %room = call i64 @adcc.distance(ptr %workspace_end, ptr %floor)
  %fits = icmp sge i64 %room, %bytes
  br i1 %fits, label %lower_floor, label %fail
lower_floor:
  %down = sub i64 0, %bytes
  %lowered = getelementptr i8, ptr %floor, i64 %down
  store ptr %lowered, ptr %floor.at
  br label %found
found:
  %segment = phi ptr [ %upper, %split ], [ %upper, %unlink ], [ %lowered, %lower_floor ]
  %inbox = load ptr, ptr %buffer
  call void @adcc.start_segment(ptr %segment, i64 %bytes, ptr null, ptr %inbox)
  ret ptr %segment
fail:
  ret ptr null
}
