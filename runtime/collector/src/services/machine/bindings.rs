//! Each thread's binding: examined by the collector now and then, and by the thread as it ends.

use std::ffi::c_void;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use laggard_dump::ProcessWriter;
use laggard_dump::tables::{BINDINGS, Binding};
use laggard_probe::{Undisturbed, contain, monotonic_ns};
use laggard_record::Thread;

use crate::host::control::Control;
use crate::host::system::{thread_cpu_ns, thread_id};

const MOST_THREADS: usize = 4096;
/// An examination takes longer than starting a thread, so it is not for all of a stream of them.
const MOST_FAREWELLS: usize = 512;
/// The flushes between examinations double up to this, since each reads three files for a thread.
const LONGEST_PAUSE: u64 = 32;

/// The last examinations of the threads that have ended, by their kernel ids.
#[derive(Default)]
pub(super) struct Farewells {
    rows: Mutex<Vec<(u32, Binding)>>,
    count: AtomicUsize,
}

fn examine(tid: u32) -> Option<Binding> {
    Some(Binding { end_ns: monotonic_ns(), ..laggard_sensors::binding(tid)? })
}

/// Has the calling thread examine itself when it ends: the kernel then forgets it at once.
pub(crate) fn watch_exit() {
    /// The key plus one. Not a `OnceLock`, which a fork could leave half set for ever.
    static KEY: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn on_exit(_: *mut c_void) {
        let _undisturbed = Undisturbed::default();
        contain(|| {
            let (control, tid) = (Control::get()?, thread_id());
            let Farewells { rows, count } = &control.inbox.farewells;
            let row = (count.fetch_add(1, Relaxed) < MOST_FAREWELLS).then(|| examine(tid))??;
            // For a thread that is running, the scheduler's own sum is up to a tick behind.
            let row = Binding { running_ns: Some(thread_cpu_ns()), ..row };
            rows.lock().ok().map(|mut rows| rows.push((tid, row)))
        });
    }
    // SAFETY: `key` is valid for writing, the library is never unloaded, a key is deleted only if
    // no other thread has seen it, and the value is never read through.
    unsafe {
        let mut key = 0;
        if KEY.load(Relaxed) == 0
            && libc::pthread_key_create(&mut key, Some(on_exit)) == 0
            && KEY.compare_exchange(0, key as usize + 1, Relaxed, Relaxed).is_err()
        {
            libc::pthread_key_delete(key);
        }
        if let Some(key) = KEY.load(Relaxed).checked_sub(1) {
            libc::pthread_setspecific(key as _, std::ptr::dangling());
        }
    }
}

#[derive(Default)]
pub(super) struct Bindings {
    /// With the kernel's id for each thread that has not ended.
    rows: Vec<(Option<u32>, Binding)>,
    flushes: u64,
    has_changed: bool,
}

fn update(row: &mut Binding, found: Binding) {
    *row = Binding { timeline: row.timeline, start_ns: row.start_ns, ..found };
}

impl Bindings {
    pub fn add(&mut self, Thread { timeline, tid, start_ns }: Thread) {
        if self.rows.len() < MOST_THREADS {
            let row = Binding { timeline, start_ns, end_ns: start_ns, ..Binding::default() };
            self.rows.push((Some(tid), row));
        }
    }

    /// A thread that has not been added yet keeps its farewell until it has.
    pub fn receive(&mut self, farewells: &Farewells) {
        let lock = || farewells.rows.lock().unwrap_or_else(PoisonError::into_inner);
        let (arrived, is_full) = (std::mem::take(&mut *lock()), self.rows.len() == MOST_THREADS);
        for (ended, found) in arrived {
            match self.rows.iter_mut().find(|(tid, _)| *tid == Some(ended)) {
                Some((tid, row)) => {
                    update(row, found);
                    (*tid, self.has_changed) = (None, true);
                }
                None if is_full => {}
                None => lock().push((ended, found)),
            }
        }
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> io::Result<()> {
        self.flushes += 1;
        if close || self.flushes.is_power_of_two() || self.flushes.is_multiple_of(LONGEST_PAUSE) {
            for (tid, row) in &mut self.rows {
                if let Some(found) = tid.and_then(examine) {
                    update(row, found);
                }
            }
            self.has_changed = true;
        }
        if !std::mem::take(&mut self.has_changed) {
            return Ok(());
        }
        writer.replace(&BINDINGS, self.rows.iter().map(|(_, row)| row.clone()))
    }
}
