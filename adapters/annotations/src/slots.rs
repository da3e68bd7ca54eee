//! A small map that all threads share, and that takes no lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const BITS: u32 = 12;
/// A slot's key while its value is being replaced. Keys are stored plus 1.
const BUSY: u64 = u64::MAX;

/// A new entry may push out an old one, which is then lost.
pub struct Slots([(AtomicU64, AtomicU64); 1 << BITS]);

impl Slots {
    pub const fn new() -> Self {
        Self([const { (AtomicU64::new(0), AtomicU64::new(0)) }; 1 << BITS])
    }

    /// Consecutive keys, such as ids, are spread evenly by the golden ratio.
    fn slot(&self, key: u64) -> &(AtomicU64, AtomicU64) {
        &self.0[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS)) as usize]
    }

    pub fn insert(&self, key: u64, value: u64) {
        let (held_key, held_value) = self.slot(key);
        if self.get(key) != Some(value) && held_key.swap(BUSY, Acquire) != BUSY {
            held_value.store(value, Release);
            held_key.store(key.wrapping_add(1), Release);
        }
    }

    pub fn get(&self, key: u64) -> Option<u64> {
        let ((held_key, held_value), stored) = (self.slot(key), key.wrapping_add(1));
        let value =
            (stored != 0 && held_key.load(Acquire) == stored).then(|| held_value.load(Acquire));
        value.filter(|_| held_key.load(Relaxed) == stored)
    }
}
