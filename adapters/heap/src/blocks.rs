//! The large blocks that are alive, so that `free` can tell them without asking the allocator,
//! and the collector can catch up when the queue has overflowed.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::{queue, site};

const LARGE: usize = 64 << 10;
const SET_BITS: u32 = 10;
const WAYS: usize = 4;

#[repr(align(32))]
struct Set([AtomicUsize; WAYS]);

/// A block whose set is full goes unnamed.
static LIVE: [Set; 1 << SET_BITS] =
    [const { Set([const { AtomicUsize::new(0) }; WAYS]) }; 1 << SET_BITS];

/// For each way of each set, its block's time, size and return address. The time is 0 while the
/// others are changing.
static DETAILS: [[AtomicU64; 3]; WAYS << SET_BITS] =
    [const { [const { AtomicU64::new(0) }; 3] }; WAYS << SET_BITS];

/// The set for an address, and the index of its first way's details.
#[inline(always)]
fn set(address: usize) -> (&'static [AtomicUsize; WAYS], usize) {
    // Large blocks start in different pages, and small ones that are freed together share a set.
    let index = (address >> 12).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SET_BITS);
    (&LIVE[index].0, index * WAYS)
}

/// Makes an allocation, and notes it if it is large.
#[inline(always)]
pub fn allocated(
    bytes: usize,
    caller: usize,
    allocate: impl FnOnce() -> *mut c_void,
) -> *mut c_void {
    let block = allocate();
    if bytes >= LARGE && !block.is_null() {
        note(block as usize, bytes, caller);
    }
    block
}

#[cold]
fn note(address: usize, bytes: usize, caller: usize) {
    let (ways, first) = set(address);
    // One allocator function may call another, and then the block is here already.
    let known = ways.iter().position(|way| way.load(Relaxed) == address);
    let take = |way: &AtomicUsize| way.compare_exchange(0, address, Acquire, Relaxed).is_ok();
    let Some(way) = known.or_else(|| ways.iter().position(take)) else { return };
    let (caller, now_ns) = (site::behind_new(caller) as u64, queue::now_ns());
    let [time, size, site] = &DETAILS[first + way];
    size.store(bytes as u64, Release);
    site.store(caller, Release);
    time.store(now_ns, Release);
    queue::push([now_ns, address as u64, bytes as u64, caller]);
}

/// Called before the allocator may hand the address out again.
#[inline(always)]
pub fn freeing(block: *mut c_void) {
    let (address, (ways, first)) = (block as usize, set(block as usize));
    if address != 0
        && let Some(way) = ways.iter().position(|way| way.load(Relaxed) == address)
    {
        DETAILS[first + way][0].store(0, Relaxed);
        ways[way].store(0, Release);
        queue::push([queue::now_ns(), address as u64, 0, 0]);
    }
}

/// Private to Laggard's collector: the event that began the block in a place of the table, with
/// time 0 if there is none. Returns false past the last place.
#[unsafe(no_mangle)]
extern "C" fn laggard_heap_alive_v2(place: usize, event: &mut [u64; 4]) -> bool {
    let Some([time, size, site]) = DETAILS.get(place) else { return false };
    let (since_ns, address) =
        (time.load(Acquire), LIVE[place / WAYS].0[place % WAYS].load(Acquire));
    *event = [since_ns, address as u64, size.load(Acquire), site.load(Acquire)];
    if time.load(Relaxed) != since_ns {
        event[0] = 0;
    }
    true
}
