//! A lock that costs no atomic operation while only the thread that started MPI uses it.
//!
//! An atomic operation waits for all the thread's earlier stores, and MPI's last ones are to memory
//! that another rank is reading. So below `MPI_THREAD_MULTIPLE` that thread is the *owner*, and only
//! sets a flag. The first call from another thread ends this for good, and all use a mutex.
//!
//! Below that level the program itself keeps calls apart, which makes the change safe. For a
//! program that fails to, the newcomer also waits far longer than the flag can take to be seen.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

const NOBODY: usize = 0;
/// The owner may not have noticed yet that it is none.
const CHANGING: usize = 1;
const CHANGE_TAKES: Duration = Duration::from_micros(100);

/// One of those, or a thread pointer.
static OWNER: AtomicUsize = AtomicUsize::new(NOBODY);

#[inline(always)]
fn this_thread() -> usize {
    laggard_arch::thread_pointer().addr()
}

/// Makes this thread the owner of all locks.
///
/// # Safety
/// This is the only time, no lock is held, and the program has promised to make one call at a time.
pub unsafe fn own_all() {
    OWNER.store(this_thread(), SeqCst);
}

/// Whether only this thread has called MPI.
#[inline(always)]
pub fn is_owner() -> bool {
    OWNER.load(Relaxed) == this_thread()
}

#[cold]
fn end_ownership() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        OWNER.store(CHANGING, SeqCst);
        let start = Instant::now();
        while start.elapsed() < CHANGE_TAKES {
            std::hint::spin_loop();
        }
        OWNER.store(NOBODY, SeqCst);
    });
}

/// A thread must not take one that it holds.
#[derive(Default)]
pub struct Lock<T> {
    is_held_by_owner: AtomicBool,
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: only a `Locked` reaches the value, and there is one at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Locked<'a, T> {
    lock: &'a Lock<T>,
    /// `None` for the owner.
    guard: Option<MutexGuard<'a, ()>>,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        let is_held_by_owner = AtomicBool::new(false);
        Self { is_held_by_owner, mutex: Mutex::new(()), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Locked<'_, T> {
        if is_owner() {
            self.is_held_by_owner.store(true, Relaxed);
            compiler_fence(SeqCst);
            if is_owner() {
                return Locked { lock: self, guard: None };
            }
            self.is_held_by_owner.store(false, Release);
        }
        Locked { lock: self, guard: Some(self.lock_mutex()) }
    }

    #[inline(never)]
    fn lock_mutex(&self) -> MutexGuard<'_, ()> {
        if OWNER.load(Acquire) != NOBODY {
            end_ownership();
        }
        let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        while self.is_held_by_owner.load(Acquire) {
            std::thread::yield_now();
        }
        guard
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.guard.is_none() {
            self.lock.is_held_by_owner.store(false, Release);
        }
    }
}
