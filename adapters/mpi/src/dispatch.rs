//! Decides whether a call is recorded, and passes it on.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use laggard_record::{PollAllowance, Transfer};
use smallvec::SmallVec;

use crate::arguments::Arguments;
use crate::entries::{Entry, Function, Known, Way};
use crate::files::Access;
use crate::frame::Frame;
use crate::handles::Handles;
use crate::roles::Call;
use crate::room::Room;
use crate::tuner::Tuned;
use crate::{loader, probe, untimed};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Program,
    /// In a Fortran binding that was called with this frame.
    Binding(Frame),
    /// In a recorded call. What MPI or a callback calls there is part of it.
    Inside,
}

impl Place {
    /// The function of a call from here, if it is one of the program's, and the frame that the program made.
    #[inline(always)]
    pub fn call(self, entry: &Entry, frame: Frame) -> Option<(&'static Function, Frame)> {
        match (entry.way, self) {
            (Way::C(function), Self::Program) => Some((function, frame)),
            (Way::C(function) | Way::Profiling(function), Self::Binding(outer)) => {
                Some((function, outer))
            }
            (Way::Profiling(function), Self::Program) if entry.is_behind.load(Relaxed) => {
                Some((function, frame))
            }
            _ => None,
        }
    }
}

pub struct Thread {
    pub place: Cell<Place>,
    pub allowance: PollAllowance,
}

thread_local!(static THREAD: Thread = const {
    Thread { place: Cell::new(Place::Program), allowance: PollAllowance::none() }
});

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Puts the thread's place back, also when an exception passes.
pub struct Restore<'a>(pub &'a Cell<Place>, pub Place);

impl Drop for Restore<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// What a call did. Dropping it ends the call, so that an exception does too.
pub struct Ending(pub SmallVec<[Transfer; 8]>);

impl Drop for Ending {
    #[inline(always)]
    fn drop(&mut self) {
        probe::end(&self.0);
    }
}

/// # Safety
/// The program has called `entry`, and `frame` is from the trampoline.
pub unsafe extern "C-unwind" fn dispatch<K: Known>(entry: &Entry, frame: Frame) -> usize {
    // SAFETY: it has no destructor, so it lasts as long as this thread.
    let thread = unsafe { &*THREAD.with(std::ptr::from_ref) };
    // SAFETY: the caller's promise.
    unsafe {
        untimed::try_poll::<K>(entry, frame, thread)
            .unwrap_or_else(|| record::<K>(entry, frame, thread))
    }
}

/// # Safety
/// As for [`dispatch`].
#[inline(never)]
unsafe fn record<K: Known>(entry: &Entry, frame: Frame, thread: &Thread) -> usize {
    let next = match entry.next.load(Acquire) {
        0 => loader::resolve(entry, frame.return_address()),
        known => known,
    };
    // SAFETY: `next` is the function that the program meant.
    let forward = || unsafe { frame.forward(next) };
    // SAFETY: the caller's promise.
    let _tuned = unsafe { Tuned::before::<K>(entry, frame) };
    if !probe::is_enabled() || HAS_FAILED.load(Relaxed) {
        return forward();
    }
    let place = &thread.place;
    let _restore = Restore(place, place.get());
    let Some((function, outer)) = place.get().call(entry, frame) else {
        if let (Way::Fortran, Place::Program) = (entry.way, place.get()) {
            place.set(Place::Binding(frame));
        }
        return forward();
    };
    place.set(Place::Inside);
    // SAFETY: it is null, or points to a static.
    let Some(mpi) = (unsafe { entry.mpi.load(Relaxed).as_ref() }) else { return forward() };
    // Each buffer is made where it stays: moving them together would cost more than the rest.
    let mut statuses = Room::new();
    let mut handles = Handles::new();
    // SAFETY: the frame has the arguments of this function, under the ABI that was recognised.
    let mut arguments = unsafe { Arguments::<K>::new(frame, function, mpi.abi, &mut statuses) };
    let access = Access::begin(&mut arguments);
    let end_access = |access: Option<Access>, arguments: &Arguments<K>, result: usize| {
        if let Some(access) = access.filter(|_| result as i32 == 0) {
            guarded(|| _ = access.end(mpi, arguments));
        }
    };
    if access.is_some() && Access::is_independent(&arguments) {
        let _call = probe::Independent::begin(function, outer.return_address());
        let result = forward();
        end_access(access, &arguments, result);
        return result;
    }
    // Our own work is inside the call, or it would be taken for the program's computation.
    let purpose = probe::begin(K::function(function), outer, &thread.allowance);
    let mut ending = Ending(SmallVec::new());
    let mut call = Call::new(mpi, arguments, &mut handles, &mut ending.0);
    guarded(|| call.prepare());
    purpose.show(call.purpose);
    // SAFETY: as above, and the signature has a letter for each argument.
    let result = unsafe { frame.forward_first(K::function(function).signature.len, next) };
    end_access(access, &call.arguments, result);
    guarded(|| call.conclude(result as i32));
    result
}

/// Runs our own part of a call. A panic stops the recording of MPI, and goes no further.
#[inline(always)]
pub fn guarded(part: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(part)).is_err() && !HAS_FAILED.swap(true, Relaxed) {
        probe::warn("MPI was recorded only until an internal error");
    }
}
