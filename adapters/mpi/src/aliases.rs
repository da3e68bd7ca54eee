//! More entry points, for modules whose calls do not go where the exported ones lead.
//!
//! The return address cannot tell callers apart, since a call in tail position leaves none of its
//! own. So each word that a module calls through gets its own entry, and a few bytes of code to
//! reach it.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::AcqRel;

use crate::entries::Entry;
use crate::trampoline::aliases;

pub const CAPACITY: usize = 8192;
pub const CODE_BYTES: usize = 16;

pub static ENTRIES: [AtomicPtr<Entry>; CAPACITY] = [const { AtomicPtr::new(null_mut()) }; CAPACITY];

fn address(index: usize) -> usize {
    aliases as *const () as usize + index * CODE_BYTES
}

pub fn is_alias(code: usize) -> bool {
    (address(0)..address(CAPACITY)).contains(&code)
}

/// Which aliases are in use.
pub struct Aliases {
    /// For each one that was ever handed out, the address of the word that got it.
    words: Vec<usize>,
    free: Vec<usize>,
}

impl Aliases {
    pub const fn new() -> Self {
        Self { words: Vec::new(), free: Vec::new() }
    }

    /// The address to store in `word` so that its calls reach `entry`, unless all are in use.
    /// `read` gives what a word holds, or `None` if its module has been unloaded.
    pub fn add(
        &mut self,
        word: usize,
        entry: Entry,
        read: impl Fn(usize) -> Option<usize>,
    ) -> Option<usize> {
        let index = if self.words.len() < CAPACITY {
            self.words.push(word);
            self.words.len() - 1
        } else {
            if self.free.is_empty() {
                let is_unused = |&index: &usize| read(self.words[index]) != Some(address(index));
                self.free = (0..CAPACITY).filter(is_unused).collect();
            }
            self.free.pop()?
        };
        self.words[index] = word;
        let old = ENTRIES[index].swap(Box::into_raw(Box::new(entry)), AcqRel);
        if !old.is_null() {
            // SAFETY: it was boxed above, and the word that led to it is gone.
            drop(unsafe { Box::from_raw(old) });
        }
        Some(address(index))
    }
}
