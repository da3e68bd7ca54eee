//! The large blocks that are alive, so that `free` can tell them without asking the allocator.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{queue, site};

const LARGE: usize = 64 << 10;
const SET_BITS: u32 = 10;
const WAYS: usize = 4;

#[repr(align(32))]
struct Set([AtomicUsize; WAYS]);

/// A block whose set is full goes unnamed.
static LIVE: [Set; 1 << SET_BITS] =
    [const { Set([const { AtomicUsize::new(0) }; WAYS]) }; 1 << SET_BITS];

#[inline(always)]
fn set(address: usize) -> &'static [AtomicUsize; WAYS] {
    // Large blocks start in different pages, and small ones that are freed together share a set.
    &LIVE[(address >> 12).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SET_BITS)].0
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
    // One allocator function may call another, and then the block is here already.
    let is_known = set(address).iter().any(|way| way.load(Relaxed) == address);
    if is_known
        || set(address).iter().any(|way| way.compare_exchange(0, address, Relaxed, Relaxed).is_ok())
    {
        queue::push(address, bytes, site::behind_new(caller));
    }
}

/// Called before the allocator may hand the address out again.
#[inline(always)]
pub fn freeing(block: *mut c_void) {
    let address = block as usize;
    if address != 0
        && let Some(way) = set(address).iter().find(|way| way.load(Relaxed) == address)
    {
        way.store(0, Relaxed);
        queue::push(address, 0, 0);
    }
}
