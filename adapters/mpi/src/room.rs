//! Memory that a call needs while it lasts, for copies of handles or for statuses.

use std::mem::MaybeUninit;

use crate::lock::Lock;

/// Eight statuses.
const SMALL_WORDS: usize = 24;

/// Large rooms are used again: clearing a new one would cost more than a call that finds nothing.
static SPARE: Lock<Vec<Vec<u64>>> = Lock::new(Vec::new());

pub struct Room {
    small: MaybeUninit<[u64; SMALL_WORDS]>,
    large: Option<Vec<u64>>,
}

impl Room {
    #[inline(always)]
    pub fn new() -> Self {
        Self { small: MaybeUninit::uninit(), large: None }
    }

    /// Space for `bytes`, with any content. It lasts until the room is moved or asked again.
    #[inline(always)]
    pub fn reserve(&mut self, bytes: usize) -> *mut u8 {
        match bytes <= size_of_val(&self.small) {
            true => self.small.as_mut_ptr().cast(),
            false => self.large.insert(borrow(bytes.div_ceil(8))).as_mut_ptr().cast(),
        }
    }

    /// The same, with no byte uninitialised.
    #[inline(always)]
    pub fn reserve_initialised(&mut self, bytes: usize) -> *mut u8 {
        let start = self.reserve(bytes);
        if bytes <= size_of_val(&self.small) {
            // SAFETY: that much has just been reserved.
            unsafe { start.write_bytes(0, bytes) };
        }
        start
    }
}

impl Drop for Room {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(words) = self.large.take() {
            give_back(words);
        }
    }
}

#[inline(never)]
fn borrow(len: usize) -> Vec<u64> {
    let mut words = SPARE.lock().pop().unwrap_or_default();
    words.resize(len.max(words.len()), 0);
    words
}

#[cold]
#[inline(never)]
fn give_back(words: Vec<u64>) {
    SPARE.lock().push(words);
}
