//! Explicit tasks, their dependences, and waits for them.
//!
//! libgomp copies a task's data and later calls its body with the copy. To learn when, and for which
//! task, it is given [`run`] as the body, and data that starts with a [`Header`].

use std::mem::MaybeUninit;

use laggard_probe::{Switch, Task, ThreadRecorder};
use laggard_record::{Creation, EdgeKind, Use};

use crate::entry::{Call, call_body};
use crate::record;
use crate::taskloops::Chunks;
use crate::teams::site_of_body;
use crate::workshares::is_true;

// The arguments that `GOMP_task` and `GOMP_taskloop` share.
pub(crate) const BODY: usize = 0;
pub(crate) const DATA: usize = 1;
/// Null, or a function that copies the data, as with C++ objects and arrays.
pub(crate) const COPY: usize = 2;
const SIZE: usize = 3;
const ALIGNMENT: usize = 4;

pub(crate) const FLAG_FINAL: usize = 1 << 1;
const FLAG_DEPEND: usize = 1 << 3;
const FLAG_DETACH: usize = 1 << 13;

/// Which task a body is run for.
#[derive(Clone, Copy)]
pub(crate) enum Identity {
    Task(Task),
    /// libgomp writes its event to the first word of the data, if there is any, before copying that.
    Detached {
        task: Task,
        is_plain_data: bool,
    },
    /// libgomp writes a task's share of the loop to the first two words of the copy.
    Taskloop(Chunks),
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Header {
    /// What libgomp takes for the first words of the data.
    words: [usize; 3],
    body: usize,
    /// From here to the program's data.
    offset: usize,
    identity: Identity,
}

/// What libgomp is given to copy from, where the program has a function for that.
#[repr(C)]
struct Original {
    header: Header,
    copy: unsafe extern "C-unwind" fn(usize, usize),
    data: usize,
}

/// Makes a call that creates tasks, with their data wrapped.
///
/// # Safety
/// The call is of `GOMP_task` or `GOMP_taskloop`. libgomp reads no more of its data than `words`.
#[inline(always)]
pub(crate) unsafe fn forward_wrapped(
    call: &mut Call,
    identity: Identity,
    words: [usize; 3],
) -> usize {
    let (data, size, copy) = (call.argument(DATA), call.argument(SIZE), call.argument(COPY));
    let alignment = call.argument(ALIGNMENT).max(align_of::<Header>());
    let offset = size_of::<Header>().next_multiple_of(alignment);
    let header = Header { words, body: call.argument(BODY), offset, identity };
    // Most data is a few scalars. The stack may be deep in recursive tasks, so the rest is not put there.
    let mut small = MaybeUninit::<[usize; 24]>::uninit();
    let needed = offset + size + alignment;
    // SAFETY: the block is as large and as aligned as libgomp is told, and outlives the call, in which
    // it is either copied or used up. With no function to copy it, the data is plain bytes. libgomp
    // treats tasks that have such a function differently, so none is added.
    unsafe {
        call.replace(BODY, run as *const () as usize);
        call.replace(SIZE, offset + size);
        call.replace(ALIGNMENT, alignment);
        if copy != 0 {
            let original = small.as_mut_ptr().cast::<Original>();
            let copy =
                std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize, usize)>(copy);
            original.write(Original { header, copy, data });
            call.replace(DATA, original as usize);
            call.replace(COPY, copy_original as *const () as usize);
            return call.forward();
        }
        let large = (needed > size_of_val(&small))
            .then(|| Box::into_raw(Box::<[u8]>::new_uninit_slice(needed)));
        let start = large.map_or(small.as_mut_ptr() as usize, |it| it as *mut u8 as usize);
        let block = start.next_multiple_of(alignment);
        (block as *mut Header).write(header);
        if size > 0 {
            ((block + offset) as *mut u8).copy_from_nonoverlapping(data as *const u8, size);
        }
        call.replace(DATA, block);
        let result = call.forward();
        drop(large.map(|it| Box::from_raw(it)));
        result
    }
}

unsafe extern "C-unwind" fn copy_original(to: *mut Header, original: &Original) {
    let Original { header, copy, data } = *original;
    // SAFETY: `to` has the size and alignment that libgomp was told. The rest is what it would have done.
    unsafe {
        if matches!(header.identity, Identity::Detached { .. }) && data != 0 {
            (data as *mut usize).write(header.words[0]);
        }
        to.write(header);
        copy(to as usize + header.offset, data);
    }
}

unsafe extern "C-unwind" fn run(header: *mut Header) {
    // SAFETY: libgomp passes its copy of what it was given.
    let Header { words, body, offset, identity } = unsafe { header.read() };
    let data = header as usize + offset;
    // SAFETY: libgomp would have written those words there.
    unsafe {
        match identity {
            Identity::Detached { is_plain_data: true, .. } => (data as *mut usize).write(words[0]),
            Identity::Taskloop(_) => (data as *mut [usize; 2]).write([words[0], words[1]]),
            _ => {}
        }
    }
    let started = record(|thread| match identity {
        Identity::Task(task) => (thread.start_task(task), Switch::Finished),
        Identity::Detached { task, .. } => {
            let started = thread.start_task(task);
            thread.note_event(words[0] as u64);
            (started, Switch::Detached)
        }
        Identity::Taskloop(chunks) => {
            let task = chunks.task_at(words[0], thread);
            (thread.start_task(task), Switch::Finished)
        }
    });
    // SAFETY: this is the call that libgomp would have made.
    unsafe { call_body(data, body) };
    if let Some((started, how)) = started {
        record(|thread| thread.finish_task(started, how));
    }
}

/// The data of the usual task, which has a few scalars and no event. A deferred one is copied to the
/// heap and read on another core, so every line of the cache counts.
#[repr(C, align(16))]
struct Small {
    body: usize,
    task: Task,
    data: MaybeUninit<[u8; Self::MOST_BYTES]>,
}

impl Small {
    const MOST_BYTES: usize = 128;
    const OFFSET: usize = std::mem::offset_of!(Self, data);

    #[inline(always)]
    fn fits(call: &Call) -> bool {
        call.argument(COPY) == 0
            && call.argument(SIZE) <= Self::MOST_BYTES
            && call.argument(ALIGNMENT) <= align_of::<Self>()
    }

    /// # Safety
    /// The call is of `GOMP_task`, with no event, and [`fits`](Self::fits).
    #[inline(always)]
    unsafe fn forward(call: &mut Call, task: Task) -> usize {
        let (data, size) = (call.argument(DATA) as *const u8, call.argument(SIZE));
        let mut small = Self { body: call.argument(BODY), task, data: MaybeUninit::uninit() };
        // SAFETY: the data is that many plain bytes, which fit. The block outlives the call, in which it
        // is either copied or used up, and is as aligned as libgomp is told.
        unsafe {
            if size > 0 {
                small.data.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(data, size);
            }
            call.replace(BODY, Self::run as *const () as usize);
            call.replace(DATA, &raw mut small as usize);
            call.replace(SIZE, Self::OFFSET + size);
            call.replace(ALIGNMENT, call.argument(ALIGNMENT).max(align_of::<usize>()));
        }
        call.forward()
    }

    unsafe extern "C-unwind" fn run(copy: *mut usize) {
        // SAFETY: libgomp passes its copy of what it was given, which starts with these two words.
        let (body, task) = unsafe { (copy.read(), copy.add(1).cast::<Task>().read()) };
        let started = record(|thread| thread.start_task(task));
        // SAFETY: this is the call that libgomp would have made.
        unsafe { call_body(copy as usize + Self::OFFSET, body) };
        if let Some(started) = started {
            record(|thread| thread.finish_task(started, Switch::Finished));
        }
    }
}

#[inline(never)]
pub(crate) fn task(call: &mut Call) -> usize {
    const IF: usize = 5;
    const FLAGS: usize = 6;
    const DEPENDENCES: usize = 7;
    let has = |flag| call.argument(FLAGS) & flag != 0;
    let (is_detached, may_wait) = (has(FLAG_DETACH), has(FLAG_DEPEND | FLAG_DETACH));
    let created = record(|thread| {
        let site = site_of_body(call.argument(BODY));
        let flags = creation_flags(is_true(call.argument(IF)), has(FLAG_FINAL));
        let task = thread.create_task(thread.running_task(), site, flags);
        if has(FLAG_DEPEND) {
            // SAFETY: with that flag, this argument is the list.
            unsafe { depend(thread, task, call.argument(DEPENDENCES)) };
        }
        if may_wait {
            thread.begin_creation(site);
        }
        task
    });
    let Some(task) = created else { return call.forward() };
    let is_plain_data = call.argument(DATA) != 0 && call.argument(COPY) == 0;
    let identity =
        if is_detached { Identity::Detached { task, is_plain_data } } else { Identity::Task(task) };
    // SAFETY: this is `GOMP_task`, which reads none of the data.
    let result = unsafe {
        match identity {
            Identity::Task(task) if Small::fits(call) => Small::forward(call, task),
            _ => forward_wrapped(call, identity, [0; 3]),
        }
    };
    if may_wait {
        record(ThreadRecorder::end_creation);
    }
    result
}

pub(crate) fn creation_flags(may_be_deferred: bool, is_final: bool) -> u32 {
    (if may_be_deferred { 0 } else { Creation::UNDEFERRED })
        | if is_final { Creation::FINAL } else { 0 }
}

/// Records a list of dependences, which has one of two forms:
///
/// - the total, the number that write, and the addresses, those that write first;
/// - 0, the total, the numbers of `out` and `inout`, of `mutexinoutset` and of `in`, their
///   addresses, and then pointers to pairs of an address and a kind.
///
/// # Safety
/// `list` is the address of such a list.
unsafe fn depend(thread: &mut ThreadRecorder, task: Task, list: usize) {
    // SAFETY: the caller's promise.
    let word = |array: usize, at: usize| unsafe { (array as *const usize).add(at).read() };
    let at = |index| word(list, index);
    let (total, first, [writes, exclusive, reads]) = match at(0) {
        0 if at(1) == 0 => return,
        0 => (at(1), 5, [at(2), at(3), at(4)]),
        total => (total, 2, [at(1), 0, total - at(1)]),
    };
    for index in 0..total {
        let item = at(first + index);
        let (address, how) = match index {
            _ if index < writes => (item, Use::Write),
            _ if index < writes + exclusive => (item, Use::Exclusive),
            _ if index < writes + exclusive + reads => (item, Use::Read),
            _ => match word(item, 1) {
                1 => (word(item, 0), Use::Read),
                4 => (word(item, 0), Use::Exclusive),
                5 => (word(item, 0), Use::Shared),
                _ => (word(item, 0), Use::Write),
            },
        };
        let how = if (address, how) == (0, Use::Write) { Use::Everything } else { how };
        thread.depend(task, address as u64, how);
    }
}

#[inline(always)]
fn wait(call: &Call, awaited: EdgeKind, describe: impl FnOnce(&mut ThreadRecorder)) -> usize {
    record(|thread| {
        thread.begin_taskwait(call.site());
        describe(thread);
    });
    let result = call.forward();
    record(|thread| thread.end_taskwait(awaited));
    result
}

#[inline(never)]
pub(crate) fn taskwait(call: &mut Call) -> usize {
    wait(call, EdgeKind::Taskwait, |_| {})
}

#[inline(never)]
pub(crate) fn wait_for_dependences(call: &mut Call) -> usize {
    // SAFETY: the argument is the list.
    wait(call, EdgeKind::Dependence, |thread| unsafe { depend(thread, Task(0), call.argument(0)) })
}

/// libgomp runs this task unseen. As one that never ends, it shows that the graph lacks edges.
#[inline(never)]
pub(crate) fn empty_task(call: &mut Call) -> usize {
    record(|thread| thread.create_task(thread.running_task(), call.site(), 0));
    call.forward()
}

#[inline(never)]
pub(crate) fn taskgroup_start(call: &mut Call) -> usize {
    record(ThreadRecorder::begin_taskgroup);
    call.forward()
}

#[inline(never)]
pub(crate) fn taskgroup_end(call: &mut Call) -> usize {
    wait(call, EdgeKind::Taskgroup, |_| {})
}

#[inline(never)]
pub(crate) fn fulfil(call: &mut Call) -> usize {
    record(|thread| thread.fulfil_event(call.argument(0) as u64));
    call.forward()
}

/// libgomp discards the tasks that have not begun, without a word.
#[inline(never)]
pub(crate) fn cancel(call: &mut Call) -> usize {
    let is_cancelled = call.forward();
    if is_true(is_cancelled) {
        record(ThreadRecorder::cancel_tasks);
    }
    is_cancelled
}
