; The pool of threads behind `prange`. Only a library that has such a loop holds it.
;
; A team is one run of a loop, divided into numbered shares. Results depend on the number of shares, never on which
; thread takes which. So a caller that finds the pool busy, or that cannot start a thread, does the shares itself.
;
; One mutex guards the pool, every team, and the memory of a call that is waiting for its team. Spinning only watches a
; counter, to put off sleep. The C library's types have room for any target.

%adcc.pool = type {
  [8 x i64],    ; 0 mutex
  [8 x i64],    ; 1 condition: field 3 has changed
  [8 x i64],    ; 2 condition: a team has finished
  i64,          ; 3 counts the teams offered, and the order to stop
  ptr,          ; 4 the team that has shares on offer, or null
  i64,          ; 5 whether no thread may run, as when the library is being unloaded
  i64,          ; 6 the threads started
  [255 x i64]   ; 7 their handles
}

%adcc.team = type {
  ptr,  ; 0 the call that waits for it
  ptr,  ; 1 the function that does a share
  ptr,  ; 2 its arguments. The first has 16 words for each share, and the first of those says how far it has come
  i64,  ; 3 shares
  i64,  ; 4 those taken
  i64,  ; 5 those not finished
  ptr,  ; 6 the chunks that finished shares had borrowed
  i64,  ; 7 how far the earliest failure had come
  i32   ; 8 its status
}

; A share has a call of its own, which counts references only to its own blocks.
%adcc.share = type { %adcc.call, %adcc.context, ptr }  ; the last is the call that waits for it

@adcc.pool = internal global %adcc.pool zeroinitializer, align 64
@adcc.default_threads = internal global i64 1
@adcc.threads_variable = private constant [17 x i8] c"ADCC_NUM_THREADS\00"

declare i32 @pthread_once(ptr, ptr) nounwind
declare i32 @pthread_atfork(ptr, ptr, ptr) nounwind
declare i32 @pthread_attr_init(ptr) nounwind
declare i32 @pthread_attr_setstacksize(ptr, i64) nounwind
declare i32 @pthread_sigmask(i32, ptr, ptr) nounwind
declare i32 @pthread_create(ptr, ptr, ptr, ptr) nounwind
declare i32 @pthread_join(i64, ptr) nounwind
declare i32 @pthread_mutex_lock(ptr) nounwind
declare i32 @pthread_mutex_unlock(ptr) nounwind
declare i32 @pthread_cond_wait(ptr, ptr) nounwind
declare i32 @pthread_cond_timedwait(ptr, ptr, ptr) nounwind
declare i32 @pthread_cond_broadcast(ptr) nounwind
declare i32 @sched_yield() nounwind
declare i32 @sigfillset(ptr) nounwind
declare i32 @atexit(ptr) nounwind
declare ptr @getenv(ptr) nounwind
declare i64 @atol(ptr) nounwind

; ---- The life of the pool

define internal void @adcc.prepare_pool() cold nounwind optsize {
entry:
  call void @adcc.start_pool_locks()
  call void @adcc.protect_handlers()
  ; Both can lack memory. Threads would then outlive dlclose, or be missed after a fork, so none may start.
  %exit.error = call i32 @atexit(ptr @adcc.stop_pool)
  %joins = icmp eq i32 %exit.error, 0
  br i1 %joins, label %watch_forks, label %stay_serial
watch_forks:
  %fork.error = call i32 @pthread_atfork(ptr null, ptr null, ptr @adcc.forget_pool)
  %forgets = icmp eq i32 %fork.error, 0
  br i1 %forgets, label %read, label %stay_serial
stay_serial:
  %stopping.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 5
  store i64 1, ptr %stopping.at
  br label %read
read:
  %text = call ptr @getenv(ptr @adcc.threads_variable)
  %unset = icmp eq ptr %text, null
  br i1 %unset, label %count_cpus, label %parse
parse:
  %given = call i64 @atol(ptr %text)
  %usable = icmp sgt i64 %given, 0
  br i1 %usable, label %done, label %count_cpus
count_cpus:
  %allowed = call i64 @adcc.count_cpus()
  br label %done
done:
  %count = phi i64 [ %given, %parse ], [ %allowed, %count_cpus ]
  %positive = call i64 @llvm.smax.i64(i64 %count, i64 1)
  store i64 %positive, ptr @adcc.default_threads
  ret void
}

define internal void @adcc.start_pool_locks() alwaysinline nounwind {
  %changed = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 1
  %finished = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 2
  call void @adcc.start_locks(ptr @adcc.pool, ptr %changed, ptr %finished)
  ret void
}

; The child of a fork has none of the threads, and one of them may have held the mutex.
define internal void @adcc.forget_pool() cold nounwind optsize {
  %handles = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 7
  %bytes = call i64 @adcc.distance(ptr @adcc.pool, ptr %handles)
  call void @llvm.memset.p0.i64(ptr @adcc.pool, i8 0, i64 %bytes, i1 false)
  call void @adcc.start_pool_locks()
  ret void
}

define internal void @adcc.stop_pool() cold nounwind optsize {
entry:
  %stopping.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 5
  %started.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 6
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  store i64 1, ptr %stopping.at
  %started = load i64, ptr %started.at
  call void @adcc.wake_pool()
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %join ]
  %more = icmp ult i64 %index, %started
  br i1 %more, label %join, label %done
join:
  %handle.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 7, i64 %index
  %handle = load i64, ptr %handle.at
  call i32 @pthread_join(i64 %handle, ptr null)
  %next = add i64 %index, 1
  br label %loop
done:
  ret void
}

; What a context, or null, asks for: from 1 to 256.
define internal i64 @adcc.threads_wanted(ptr %context) noinline nounwind {
entry:
  call i32 @pthread_once(ptr @adcc.pool_once, ptr @adcc.prepare_pool)
  %no_context = icmp eq ptr %context, null
  br i1 %no_context, label %default, label %read
read:
  %chosen.at = getelementptr %adcc.context, ptr %context, i64 0, i32 11
  %chosen = load i64, ptr %chosen.at
  %is_chosen = icmp sgt i64 %chosen, 0
  br i1 %is_chosen, label %done, label %default
default:
  call i32 @pthread_mutex_lock(ptr @adcc.pool)  ; race detectors do not know pthread_once
  %usual = load i64, ptr @adcc.default_threads
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  br label %done
done:
  %count = phi i64 [ %chosen, %read ], [ %usual, %default ]
  %limited = call i64 @llvm.smin.i64(i64 %count, i64 256)
  ret i64 %limited
}

define internal i64 @adcc.thread_count(ptr %call) nounwind {
  %context = load ptr, ptr %call
  %count = call i64 @adcc.threads_wanted(ptr %context)
  ret i64 %count
}

; For context_use, after which no call may use malloc, as starting a thread does.
define internal void @adcc.start_pool(ptr %context) nounwind optsize {
  %count = call i64 @adcc.threads_wanted(ptr %context)
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  call void @adcc.grow_pool(i64 %count)
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  ret void
}

; ---- With the mutex held

; Tries to have that many threads, the caller included. They take no signals, which are the host's business.
define internal void @adcc.grow_pool(i64 %count) noinline nounwind optsize {
entry:
  %attributes = alloca [16 x i64]
  %all = alloca [16 x i64]
  %before = alloca [16 x i64]
  %stopping.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 5
  %started.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 6
  br label %loop
loop:
  %stopping = load i64, ptr %stopping.at
  %started = load i64, ptr %started.at
  %with_caller = add i64 %started, 1
  %few = icmp slt i64 %with_caller, %count
  %alive = icmp eq i64 %stopping, 0
  %wanted = and i1 %few, %alive
  br i1 %wanted, label %create, label %done
create:
  %handle.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 7, i64 %started
  call i32 @pthread_attr_init(ptr %attributes)
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 8388608)
  call i32 @sigfillset(ptr %all)
  %replace = load i32, ptr @adcc.sig_setmask
  call i32 @pthread_sigmask(i32 %replace, ptr %all, ptr %before)
  %error = call i32 @pthread_create(ptr %handle.at, ptr %attributes, ptr @adcc.help, ptr null)
  call i32 @pthread_sigmask(i32 %replace, ptr %before, ptr null)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %created = icmp eq i32 %error, 0
  br i1 %created, label %record, label %done
record:
  store i64 %with_caller, ptr %started.at
  br label %loop
done:
  ret void
}

define internal void @adcc.wake_pool() nounwind {
  %changed = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 1
  %offers.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 3
  atomicrmw add ptr %offers.at, i64 1 monotonic
  call i32 @pthread_cond_broadcast(ptr %changed)
  ret void
}

; Gives up the mutex until %counter has changed, or may have. A %call that waits goes on asking its hook.
define internal void @adcc.await(ptr %counter, ptr %condition, ptr %call) noinline nounwind optsize {
entry:
  %deadline = alloca [2 x i64]
  %seen = load atomic i64, ptr %counter monotonic, align 8
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  br label %spin
spin:
  %turn = phi i64 [ 0, %entry ], [ %next, %spin ]
  call i32 @sched_yield()
  %now = load atomic i64, ptr %counter monotonic, align 8
  %next = add i64 %turn, 1
  %same = icmp eq i64 %now, %seen
  %patient = icmp ult i64 %next, 400
  %again = and i1 %same, %patient
  br i1 %again, label %spin, label %lock
lock:
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  %last = load atomic i64, ptr %counter monotonic, align 8
  %still = icmp eq i64 %last, %seen
  br i1 %still, label %choose, label %done
choose:
  %idle = icmp eq ptr %call, null
  br i1 %idle, label %sleep, label %doze
sleep:
  call i32 @pthread_cond_wait(ptr %condition, ptr @adcc.pool)
  br label %done
doze:  ; for an eighth of a second
  call i32 @clock_gettime(i32 0, ptr %deadline)
  %nanoseconds.at = getelementptr i64, ptr %deadline, i64 1
  %seconds = load i64, ptr %deadline
  %nanoseconds = load i64, ptr %nanoseconds.at
  %later = add i64 %nanoseconds, 125000000
  %carry = udiv i64 %later, 1000000000
  %new_seconds = add i64 %seconds, %carry
  %new_nanoseconds = urem i64 %later, 1000000000
  store i64 %new_seconds, ptr %deadline
  store i64 %new_nanoseconds, ptr %nanoseconds.at
  %late = call i32 @pthread_cond_timedwait(ptr %condition, ptr @adcc.pool, ptr %deadline)
  %woken = icmp eq i32 %late, 0
  br i1 %woken, label %done, label %attend
attend:
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  call preserve_mostcc i1 @adcc.attend(ptr %call)
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  br label %done
done:
  ret void
}

; Puts %chain in front of the chain at %head.
define internal void @adcc.prepend(ptr %head, ptr %chain) nounwind optsize {
entry:
  %empty = icmp eq ptr %chain, null
  br i1 %empty, label %done, label %walk
walk:
  %segment = phi ptr [ %chain, %entry ], [ %next, %walk ]
  %next = load ptr, ptr %segment
  %last = icmp eq ptr %next, null
  br i1 %last, label %link, label %walk
link:
  %old = load ptr, ptr %head
  store ptr %old, ptr %segment
  store ptr %chain, ptr %head
  br label %done
done:
  ret void
}

; Does the team's next share, and gives up the mutex meanwhile.
define internal void @adcc.do_share(ptr %at, i1 %helping) noinline nounwind {
entry:
  %share = alloca %adcc.share
  %offered.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 4
  %taken.at = getelementptr %adcc.team, ptr %at, i64 0, i32 4
  %team = load %adcc.team, ptr %at
  %waiting = extractvalue %adcc.team %team, 0
  %task = extractvalue %adcc.team %team, 1
  %arguments = extractvalue %adcc.team %team, 2
  %shares = extractvalue %adcc.team %team, 3
  %number = extractvalue %adcc.team %team, 4
  %taken = add i64 %number, 1
  store i64 %taken, ptr %taken.at
  %offered = load ptr, ptr %offered.at
  %is_offered = icmp eq ptr %offered, %at
  %is_last = icmp eq i64 %taken, %shares
  %withdraw = and i1 %is_offered, %is_last
  %on_offer = select i1 %withdraw, ptr null, ptr %offered
  store ptr %on_offer, ptr %offered.at
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)

  %context = getelementptr %adcc.share, ptr %share, i64 0, i32 1
  %threads.at = getelementptr %adcc.context, ptr %context, i64 0, i32 11
  %waiting.at = getelementptr %adcc.share, ptr %share, i64 0, i32 2
  %lender.at = getelementptr %adcc.call, ptr %share, i64 0, i32 12
  call void @llvm.memset.p0.i64(ptr %context, i8 0, i64 768, i1 false)
  store i64 1, ptr %threads.at  ; a loop inside a share stays on its thread
  store ptr %waiting, ptr %waiting.at
  call void @adcc.enter(ptr %share, ptr %context)
  store ptr @adcc.lend, ptr %lender.at
  %root.at = getelementptr %adcc.call, ptr %share, i64 0, i32 14
  %helping.at = getelementptr %adcc.call, ptr %share, i64 0, i32 16
  %room.at = getelementptr %adcc.call, ptr %share, i64 0, i32 17
  %is_helping = zext i1 %helping to i64
  %room = select i1 %helping, i64 4194304, i64 0  ; half of the stack, which holds the host's thread-local data too
  store ptr %waiting, ptr %root.at
  store i64 %is_helping, ptr %helping.at
  store i64 %room, ptr %room.at
  %status = call i32 %task(ptr %share, i64 %number, ptr %arguments)

  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  %chunks.at = getelementptr %adcc.call, ptr %share, i64 0, i32 4
  %borrowed.at = getelementptr %adcc.team, ptr %at, i64 0, i32 6
  %chunks = load ptr, ptr %chunks.at
  call void @adcc.prepend(ptr %borrowed.at, ptr %chunks)
  %bytes.at = getelementptr %adcc.call, ptr %share, i64 0, i32 7
  %whole.at = getelementptr %adcc.call, ptr %waiting, i64 0, i32 6
  %total.at = getelementptr %adcc.call, ptr %waiting, i64 0, i32 7
  %bytes = load i64, ptr %bytes.at
  %total = load i64, ptr %total.at
  %sum = add i64 %total, %bytes
  store i64 %sum, ptr %total.at
  %tape = call ptr @adcc.take_tape(ptr %share)
  call void @adcc.prepend(ptr %whole.at, ptr %tape)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %compare, label %finish
compare:
  %earliest.at = getelementptr %adcc.team, ptr %at, i64 0, i32 7
  %progress = load ptr, ptr %arguments
  %reached.at = getelementptr [16 x i64], ptr %progress, i64 %number
  %reached = load i64, ptr %reached.at
  %earliest = load i64, ptr %earliest.at
  %earlier = icmp ule i64 %reached, %earliest  ; the first failure counts, even if its word was never set
  br i1 %earlier, label %record, label %finish
record:
  %status.at = getelementptr %adcc.team, ptr %at, i64 0, i32 8
  store i64 %reached, ptr %earliest.at
  store i32 %status, ptr %status.at
  %host = load ptr, ptr %waiting
  %no_host = icmp eq ptr %host, null
  br i1 %no_host, label %finish, label %tell
tell:
  %from = getelementptr %adcc.context, ptr %context, i64 0, i32 1
  %to = getelementptr %adcc.context, ptr %host, i64 0, i32 1
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 520, i1 false)  ; the exception and the message
  br label %finish
finish:
  %unfinished.at = getelementptr %adcc.team, ptr %at, i64 0, i32 5
  %finished = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 2
  atomicrmw sub ptr %unfinished.at, i64 1 monotonic
  call i32 @pthread_cond_broadcast(ptr %finished)
  ret void
}

; ---- Threads and teams

define internal ptr @adcc.help(ptr %unused) nounwind {
entry:
  %changed = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 1
  %offers.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 3
  %offered.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 4
  %stopping.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 5
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  br label %loop
loop:
  %stopping = load i64, ptr %stopping.at
  %alive = icmp eq i64 %stopping, 0
  br i1 %alive, label %look, label %done
look:
  %team = load ptr, ptr %offered.at
  %idle = icmp eq ptr %team, null
  br i1 %idle, label %wait, label %work
wait:
  call void @adcc.await(ptr %offers.at, ptr %changed, ptr null)
  br label %loop
work:
  call void @adcc.do_share(ptr %team, i1 true)
  br label %loop
done:
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  ret ptr null
}

; The status of the share that failed in the earliest iteration, or 0.
define internal i32 @adcc.run_team(ptr %call, i64 %shares, ptr %task, ptr %arguments) alwaysinline nounwind {
  %alone = icmp eq i64 %shares, 1
  br i1 %alone, label %direct, label %shared
direct:
  %own = call i32 %task(ptr %call, i64 0, ptr %arguments)
  ret i32 %own
shared:
  %status = call i32 @adcc.lead(ptr %call, i64 %shares, ptr %task, ptr %arguments)
  ret i32 %status
}

define internal i32 @adcc.lead(ptr %call, i64 %shares, ptr %task, ptr %arguments) noinline nounwind {
entry:
  %team = alloca %adcc.team
  %with.call = insertvalue %adcc.team zeroinitializer, ptr %call, 0
  %with.task = insertvalue %adcc.team %with.call, ptr %task, 1
  %with.arguments = insertvalue %adcc.team %with.task, ptr %arguments, 2
  %with.shares = insertvalue %adcc.team %with.arguments, i64 %shares, 3
  %with.unfinished = insertvalue %adcc.team %with.shares, i64 %shares, 5
  %fresh = insertvalue %adcc.team %with.unfinished, i64 -1, 7
  store %adcc.team %fresh, ptr %team
  %taken.at = getelementptr %adcc.team, ptr %team, i64 0, i32 4
  %unfinished.at = getelementptr %adcc.team, ptr %team, i64 0, i32 5
  %borrowed.at = getelementptr %adcc.team, ptr %team, i64 0, i32 6
  %status.at = getelementptr %adcc.team, ptr %team, i64 0, i32 8
  %finished = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 2
  %offered.at = getelementptr %adcc.pool, ptr @adcc.pool, i64 0, i32 4
  %buffer.at = getelementptr %adcc.call, ptr %call, i64 0, i32 11
  call void @adcc.open(ptr %call)
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  %buffer = load ptr, ptr %buffer.at
  %may_malloc = icmp eq ptr %buffer, null
  %needed = select i1 %may_malloc, i64 %shares, i64 1
  call void @adcc.grow_pool(i64 %needed)
  %offered = load ptr, ptr %offered.at
  %free = icmp eq ptr %offered, null
  br i1 %free, label %offer, label %loop
offer:
  store ptr %team, ptr %offered.at
  call void @adcc.wake_pool()
  br label %loop
loop:
  %taken = load i64, ptr %taken.at
  %more = icmp ult i64 %taken, %shares
  br i1 %more, label %work, label %join
work:
  call void @adcc.do_share(ptr %team, i1 false)
  br label %loop
join:
  %unfinished = load atomic i64, ptr %unfinished.at monotonic, align 8
  %all_done = icmp eq i64 %unfinished, 0
  br i1 %all_done, label %leave, label %wait
wait:
  call void @adcc.await(ptr %unfinished.at, ptr %finished, ptr %call)
  br label %join
leave:
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  %borrowed = load ptr, ptr %borrowed.at
  br label %repay
repay:
  ; Only now, so that peak_bytes does not depend on the order in which the shares ran.
  %chunk = phi ptr [ %borrowed, %leave ], [ %next, %release ]
  %repaid = icmp eq ptr %chunk, null
  br i1 %repaid, label %done, label %release
release:
  %next = load ptr, ptr %chunk
  call void @adcc.release(ptr %call, ptr %chunk)
  br label %repay
done:
  %fuel.at = getelementptr %adcc.call, ptr %call, i64 0, i32 13
  store i64 -1, ptr %fuel.at  ; the shares had their own
  %status = load i32, ptr %status.at
  ret i32 %status
}

; ---- The memory of a share, which all comes from the call that waits for it

; A segment of the tape if it is %lasting, and else a chunk for the share's arena. Null on failure.
define internal ptr @adcc.lend(ptr %share, i64 %bytes, i1 %lasting) nounwind optsize {
  br i1 %lasting, label %segment, label %block
segment:
  %waiting.at = getelementptr %adcc.share, ptr %share, i64 0, i32 2
  %waiting = load ptr, ptr %waiting.at
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  %new = call ptr @adcc.new_segment(ptr %waiting, i64 %bytes)
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  ret ptr %new
block:
  %chunk = call ptr @adcc.allocate_shared(ptr %share, i64 %bytes)
  %failed = icmp eq ptr %chunk, null
  br i1 %failed, label %done, label %start
start:
  call void @adcc.start_segment(ptr %chunk, i64 %bytes, ptr null, ptr null)
  br label %done
done:
  ret ptr %chunk
}

; A block that outlives the share, if %call is one.
define internal ptr @adcc.allocate_shared(ptr %call, i64 %bytes) noinline nounwind {
  %lender.at = getelementptr %adcc.call, ptr %call, i64 0, i32 12
  %lender = load ptr, ptr %lender.at
  %is_share = icmp ne ptr %lender, null
  br i1 %is_share, label %borrow, label %own
own:
  %block = call ptr @adcc.allocate(ptr %call, i64 %bytes)
  ret ptr %block
borrow:
  %waiting.at = getelementptr %adcc.share, ptr %call, i64 0, i32 2
  %waiting = load ptr, ptr %waiting.at
  call i32 @pthread_mutex_lock(ptr @adcc.pool)
  %borrowed = call ptr @adcc.allocate(ptr %waiting, i64 %bytes)
  call i32 @pthread_mutex_unlock(ptr @adcc.pool)
  ret ptr %borrowed
}
