//! Parallel regions. Their first two arguments are the outlined body and its data, for which
//! [`run`] and a [`Region`] are passed.

use std::sync::atomic::{AtomicU32, Ordering::AcqRel};

use laggard_probe::{Fork, ThreadRecorder};
use laggard_record::Kind;

use crate::entry::{Call, Runtime, call_body};
use crate::functions::Work;
use crate::record;
use crate::shelf::Shelf;

/// Where a combined construct's work is among the arguments, after the number of threads.
const WORK_AT: usize = 3;

/// The site of a construct that has an outlined body. Like a return address, it is one past the
/// code that it means.
pub(crate) fn site_of_body(body: usize) -> u64 {
    body as u64 + 1
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Region {
    /// First, where libgomp looks for it.
    reductions: usize,
    body: usize,
    data: usize,
    runtime: Runtime,
    fork: Fork,
    /// The construct that it is combined with, and its iterations.
    workshare: Option<(Kind, u64)>,
}

impl Region {
    #[inline(always)]
    fn fork(call: &Call, work: Option<Work>) -> Option<Self> {
        let (body, data) = (call.argument(0), call.argument(1));
        let workshare = work.map(|work| (work.kind(), work.iterations(call, WORK_AT)));
        let fork = record(|thread| thread.fork(site_of_body(body)))?;
        Some(Self { reductions: 0, body, data, runtime: call.runtime(), fork, workshare })
    }

    #[inline(always)]
    fn enter(&self) {
        // Without a tool, this miss would overlap that for the team's size.
        laggard_probe::prefetch(self.data as *const u8);
        let (number, size) = (self.runtime.thread_number(), self.runtime.team_size());
        record(|thread| {
            // Only now does a worker show that it has left the barrier of its last team.
            if number != 0 {
                thread.leave_team();
            }
            thread.enter_team(self.fork, number, size);
            if let Some((kind, iterations)) = self.workshare {
                thread.begin_workshare(kind, site_of_body(self.body), iterations);
            }
        });
    }
}

#[inline(always)]
fn arrive_at_join(thread: &mut ThreadRecorder) {
    // A thread whose barrier was cancelled is still in that.
    if !thread.is_at_barrier() {
        thread.arrive(0);
    }
}

/// One thread's part in a region. libgomp goes from here to the join.
#[inline(always)]
extern "C-unwind" fn run(region: &Region) {
    region.enter();
    // SAFETY: this is the call that libgomp would have made.
    unsafe { call_body(region.data, region.body) };
    record(|thread| {
        // The data is on this thread's stack, where the stores of the next fork would queue up behind a miss.
        if !thread.is_worker() {
            laggard_probe::prefetch_to_write(region.data as *const u8);
        }
        arrive_at_join(thread);
    });
}

/// Of each region's fork, it has only the bits [`Fork::OF_PLACE`].
static SHELF: Shelf<Region> = Shelf::new();

/// # Safety
/// `word` is a fork with, instead of those bits, the place of a loan that outlasts the call.
unsafe extern "C-unwind" fn run_shelved(word: u64) {
    // SAFETY: the caller's promise.
    let region = unsafe { SHELF.read(word as u8) };
    run(&Region { fork: Fork(word & !Fork::OF_PLACE | region.fork.0), ..region });
}

#[inline(never)]
pub(crate) fn parallel(call: &mut Call, work: Option<Work>, has_reductions: bool) -> usize {
    let Some(mut region) = Region::fork(call, work) else { return call.forward() };
    let loan = if has_reductions {
        // SAFETY: with reductions, the data starts with their address.
        region.reductions = unsafe { (region.data as *const usize).read() };
        None
    } else {
        let lasting = Region { fork: Fork(region.fork.0 & Fork::OF_PLACE), ..region };
        SHELF.lend(region.body ^ region.data << 8, lasting)
    };
    let (body, data) = match &loan {
        Some(loan) => {
            let word = region.fork.0 & !Fork::OF_PLACE | u64::from(loan.place);
            (run_shelved as *const (), word as usize)
        }
        None => (run as *const (), &raw const region as usize),
    };
    // SAFETY: that body takes that data, and no thread is in it once the call has returned.
    unsafe {
        call.replace(0, body as usize);
        call.replace(1, data);
    }
    let result = call.forward();
    record(ThreadRecorder::depart_and_join);
    result
}

/// A region that outlasts the call that starts it. The last of its threads to read it frees it.
struct Started {
    region: Region,
    readers: AtomicU32,
}

/// # Safety
/// `started` is from a `Box`, and each thread of its team calls this once.
unsafe fn read_once(started: *mut Started) -> Region {
    // SAFETY: the caller's promise, by which it is not freed before this thread has counted itself.
    unsafe {
        let region = (*started).region;
        if (*started).readers.fetch_add(1, AcqRel) + 1 == region.runtime.team_size() {
            drop(Box::from_raw(started));
        }
        region
    }
}

#[inline(never)]
pub(crate) fn parallel_start(call: &mut Call, work: Option<Work>) -> usize {
    unsafe extern "C-unwind" fn run_worker(started: *mut Started) {
        // SAFETY: libgomp calls this once on each thread but the first, with the argument below.
        run(&unsafe { read_once(started) });
    }

    let Some(region) = Region::fork(call, work) else { return call.forward() };
    let started = Box::into_raw(Box::new(Started { region, readers: AtomicU32::new(0) }));
    // SAFETY: `run_worker` takes that. After the call this is the team's first thread.
    unsafe {
        call.replace(0, run_worker as *const () as usize);
        call.replace(1, started as usize);
        let result = call.forward();
        read_once(started).enter();
        result
    }
}

#[inline(never)]
pub(crate) fn parallel_end(call: &mut Call) -> usize {
    let size = call.runtime().team_size();
    let was_seen = record(|thread| thread.team_size() == Some(size)) == Some(true);
    if !was_seen {
        return call.forward();
    }
    record(arrive_at_join);
    let result = call.forward();
    record(ThreadRecorder::depart_and_join);
    result
}

/// libgomp runs the teams one after another, on the calling thread.
#[inline(never)]
pub(crate) fn teams(call: &mut Call) -> usize {
    record(|thread| {
        let fork = thread.fork(site_of_body(call.argument(0)));
        thread.enter_team(fork, 0, 1);
    });
    let result = call.forward();
    record(ThreadRecorder::join);
    result
}
