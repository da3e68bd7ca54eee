//! Whether recording is on, and the calling thread's recorder.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicPtr, compiler_fence};

use laggard_perf::Wiped;

use crate::thread::ThreadRecorder;
use crate::{Undisturbed, clock, contain, cpu, registry, slot};

/// Nonzero while recording. The C header's macros test it inline.
#[unsafe(export_name = "laggard_enabled")]
pub static ENABLED: AtomicI32 = AtomicI32::new(0);

/// 0 in a child that ran no fork handler. Any of our locks may be held there for ever.
static IS_SOUND: Wiped = Wiped::new();
static SETUP: OnceLock<Setup> = OnceLock::new();
/// In a forked child, the recorder that the forking thread had in the parent.
static INHERITED: AtomicPtr<ThreadRecorder> = AtomicPtr::new(null_mut());

// A thread's slot holds its recorder, or one of these.
const UNSEEN: usize = 0;
/// The thread is none of the program's, so nothing is lost with what it does.
const IGNORED: usize = 1;
/// The recorder is in use further up this thread's stack, or there will never be one.
const UNAVAILABLE: usize = 2;

/// How to record.
#[derive(Clone, Copy)]
pub struct Options {
    /// Use the cycle counter. See [`counter_is_usable`](crate::counter_is_usable).
    pub counter: bool,
    /// Wait for room in a full ring, instead of dropping.
    pub wait_when_full: bool,
    /// The share of a thread's time that recording may take, or `None` to keep every event.
    pub budget: Option<f64>,
    /// Whether samples are joined to the spans around them, which must then come as soon as they end.
    pub joins_samples: bool,
    /// Called on each thread before its first record, to make sure that a collector runs.
    pub on_new_thread: fn(),
}

struct Setup {
    options: Options,
    rseq_offset: Option<isize>,
    /// Its destructor tells us that a thread is ending, after C++'s `thread_local` destructors.
    exit_key: Option<libc::pthread_key_t>,
}

/// Turns recording on. The options of the first call hold for the life of the process.
pub fn enable(options: Options) {
    SETUP.get_or_init(|| {
        slot::locate();
        clock::use_counter(options.counter);
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the library is never unloaded.
        let created = unsafe { libc::pthread_key_create(&mut key, Some(on_thread_exit)) } == 0;
        Setup { options, rseq_offset: cpu::rseq_offset(), exit_key: created.then_some(key) }
    });
    adopt_process();
    ENABLED.store(1, Relaxed);
}

/// Declares that Laggard's state is whole in this process, as after a fork that it has prepared.
pub fn adopt_process() {
    if let Some(word) = IS_SOUND.get_or_make() {
        word.store(1, Relaxed);
    }
}

#[inline(always)]
fn is_sound() -> bool {
    IS_SOUND.get().is_none_or(|word| word.load(Relaxed) != 0)
}

/// Undoes [`disable`].
pub fn enable_again() {
    ENABLED.store(SETUP.get().is_some().into(), Relaxed);
}

/// Turns recording off.
pub fn disable() {
    ENABLED.store(0, Relaxed);
}

/// Whether recording is on.
#[inline(always)]
pub fn is_enabled() -> bool {
    ENABLED.load(Relaxed) != 0 && is_sound()
}

/// Runs `record` with the calling thread's recorder, unless recording is off.
///
/// A call that has no recorder, as in a signal handler that interrupted another, is counted as
/// dropped. A panic turns recording off and goes no further.
#[inline(always)]
pub fn with_thread(record: impl FnOnce(&mut ThreadRecorder)) {
    with_recorder::<1>(record);
}

/// The same for a call that only opens a span, whose loss is counted when it ends.
#[inline(always)]
pub fn with_thread_to_open(record: impl FnOnce(&mut ThreadRecorder)) {
    with_recorder::<0>(record);
}

/// Sends what the calling thread has held back, if it has recorded at all.
pub fn release_held() {
    if slot::get() > UNAVAILABLE {
        with_thread_to_open(ThreadRecorder::release_held);
    }
}

/// Runs `record`, which must not panic, if the thread has a recorder already. Returns whether it ran
/// and succeeded.
#[inline(always)]
pub(crate) fn try_with_thread(record: impl FnOnce(&mut ThreadRecorder) -> bool) -> bool {
    let Some(word) = slot::Direct::find() else { return false };
    let held = word.get();
    if held <= UNAVAILABLE {
        return false;
    }
    word.set(UNAVAILABLE);
    compiler_fence(SeqCst);
    // SAFETY: as in `with_recorder`.
    let is_done = record(unsafe { &mut *(held as *mut ThreadRecorder) });
    compiler_fence(SeqCst);
    word.set(held);
    is_done
}

#[inline(always)]
fn with_recorder<const RECORDS: u64>(record: impl FnOnce(&mut ThreadRecorder)) {
    if !is_sound() {
        return;
    }
    let mut held = slot::get();
    if held <= UNAVAILABLE {
        held = register(RECORDS);
        if held <= UNAVAILABLE {
            return;
        }
    }
    slot::set(UNAVAILABLE);
    compiler_fence(SeqCst);
    // SAFETY: the slot held this thread's live recorder, and while it is empty nothing else can
    // reach that.
    let recorder = unsafe { &mut *(held as *mut ThreadRecorder) };
    if contain(|| record(recorder)).is_some() {
        compiler_fence(SeqCst);
        slot::set(held);
    }
}

/// Returns the thread's recorder, or else counts `records` as lost.
#[cold]
fn register(records: u64) -> usize {
    let Some(setup) = SETUP.get().filter(|_| is_enabled()) else { return UNSEEN };
    if slot::get() == UNSEEN {
        let _undisturbed = Undisturbed::default();
        // A signal handler may have got there first.
        if slot::get() == UNSEEN {
            slot::set(UNAVAILABLE);
            slot::set(contain(|| create(setup)).flatten().unwrap_or(UNAVAILABLE));
        }
    }
    if slot::get() == UNAVAILABLE {
        registry::UNPLACED.fetch_add(records, Relaxed);
    }
    slot::get()
}

/// A recorder that is nobody's own, for a test or benchmark that plays a whole team on one thread.
pub fn detached_recorder() -> Option<Box<ThreadRecorder>> {
    SETUP.get().and_then(|setup| ThreadRecorder::register(&setup.options, setup.rseq_offset))
}

fn create(setup: &Setup) -> Option<usize> {
    let mut recorder = ThreadRecorder::register(&setup.options, setup.rseq_offset)?;
    if recorder.is_main() {
        // SAFETY: in the child nothing else refers to the parent's recorder, which is never freed.
        if let Some(parent) = unsafe { INHERITED.swap(null_mut(), Relaxed).as_ref() } {
            recorder.inherit_regions(parent);
        }
    }
    let recorder = Box::into_raw(recorder);
    if let Some(key) = setup.exit_key {
        // SAFETY: the key is valid. The value only has to be non-null.
        unsafe { libc::pthread_setspecific(key, recorder.cast()) };
    }
    Some(recorder as usize)
}

unsafe extern "C" fn on_thread_exit(_: *mut c_void) {
    let _undisturbed = Undisturbed::default();
    let held = slot::get();
    if held > UNAVAILABLE {
        slot::set(UNAVAILABLE);
        // SAFETY: the slot owned this box, and no longer refers to it.
        contain(|| unsafe { Box::from_raw(held as *mut ThreadRecorder) }.retire());
        // A later destructor that records gets a new recorder, and brings us back here.
        slot::set(UNSEEN);
    }
}

/// Ends the calling thread's recording for good. For a helper that a runtime has started.
pub fn ignore_this_thread() {
    // SAFETY: it takes no notice of its argument.
    unsafe { on_thread_exit(null_mut()) };
    slot::set(IGNORED);
}

/// Until dropped, whatever this thread records is counted as lost. For running other people's code,
/// such as fork handlers, while holding Laggard's locks.
pub struct Aside(usize);

impl Default for Aside {
    fn default() -> Self {
        let held = slot::get();
        slot::set(UNAVAILABLE);
        Self(held)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        slot::set(self.0);
    }
}

/// In a forked child, makes the one thread start afresh at its next record.
pub fn reset_in_child() {
    let held = slot::get();
    if held > UNAVAILABLE {
        INHERITED.store(held as *mut ThreadRecorder, Relaxed);
        slot::set(UNSEEN);
    }
}
