//! A lock that is safe to share with signal handlers.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Undisturbed;

/// A mutex that is only held [`Undisturbed`], and ignores poison: after a panic measurement stops,
/// and what was gathered is still written.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

/// A held [`Lock`].
pub struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    /// Last, so that it outlives the guard.
    _undisturbed: Undisturbed,
}

impl<T> Lock<T> {
    /// An open lock.
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Waits for the lock. If several are held, release them in reverse order.
    #[inline]
    pub fn lock(&self) -> Locked<'_, T> {
        let _undisturbed = Undisturbed::default();
        Locked { guard: self.0.lock().unwrap_or_else(PoisonError::into_inner), _undisturbed }
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
