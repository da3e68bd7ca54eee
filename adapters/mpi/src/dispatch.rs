//! Decides whether a call is recorded, and passes it on.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{
    AtomicBool,
    Ordering::{Acquire, Relaxed},
};

use laggard_record::Transfer;
use smallvec::SmallVec;

use crate::arguments::Arguments;
use crate::entries::{Entry, Known, Way};
use crate::files::Access;
use crate::frame::Frame;
use crate::roles::Call;
use crate::{loader, probe};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Program,
    /// In a Fortran binding that was called from here.
    Binding(u64),
    /// In a recorded call. What MPI or a callback calls there is part of it.
    Inside,
}

thread_local!(static PLACE: Cell<Place> = const { Cell::new(Place::Program) });

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Puts the thread's place back, also when an exception passes.
struct Restore<'a>(&'a Cell<Place>, Place);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// What a call did. Dropping it ends the call, so that an exception does too.
struct Ending(SmallVec<[Transfer; 8]>);

impl Drop for Ending {
    #[inline(always)]
    fn drop(&mut self) {
        probe::end(&self.0);
    }
}

/// # Safety
/// The program has called `entry`, and `frame` is from the trampoline.
pub unsafe extern "C-unwind" fn dispatch<K: Known>(entry: &Entry, frame: Frame) -> usize {
    let next = match entry.next.load(Acquire) {
        0 => loader::resolve(entry, frame.return_address()),
        known => known,
    };
    // SAFETY: `next` is the function that the program meant.
    let forward = || unsafe { frame.forward(next) };
    if !probe::is_enabled() || HAS_FAILED.load(Relaxed) {
        return forward();
    }
    PLACE.with(|place| {
        let _restore = Restore(place, place.get());
        let (function, site) = match (&entry.way, place.get()) {
            (Way::C(function), Place::Program) => (*function, frame.return_address()),
            (Way::C(function) | Way::Profiling(function), Place::Binding(site)) => {
                (*function, site)
            }
            (Way::Profiling(function), Place::Program) if entry.is_behind.load(Relaxed) => {
                (*function, frame.return_address())
            }
            (Way::Fortran, Place::Program) => {
                place.set(Place::Binding(frame.return_address()));
                return forward();
            }
            _ => return forward(),
        };
        place.set(Place::Inside);
        // SAFETY: it is null, or points to a static.
        let Some(mpi) = (unsafe { entry.mpi.load(Relaxed).as_ref() }) else { return forward() };
        // Each buffer is made where it stays: moving them together would cost more than the rest.
        let mut statuses = SmallVec::new();
        let mut handles = SmallVec::new();
        // SAFETY: the frame has the arguments of this function, under the ABI that was recognised.
        let mut arguments = unsafe { Arguments::<K>::new(frame, function, mpi.abi, &mut statuses) };
        let access = Access::begin(&mut arguments);
        let end_access = |access: Option<Access>, arguments: &Arguments<K>, result: usize| {
            if let Some(access) = access.filter(|_| result as i32 == 0) {
                guarded(|| _ = access.end(mpi, arguments));
            }
        };
        if access.is_some() && Access::is_independent(&arguments) {
            let _call = probe::Independent::begin(function, site);
            let result = forward();
            end_access(access, &arguments, result);
            return result;
        }
        let mut ending = Ending(SmallVec::new());
        let mut call = Call::new(mpi, arguments, &mut handles, &mut ending.0);
        guarded(|| call.prepare());
        probe::begin(K::function(function), site, call.purpose);
        // SAFETY: as above, and the signature has a letter for each argument.
        let result = unsafe { frame.forward_first(K::function(function).signature.len, next) };
        end_access(access, &call.arguments, result);
        guarded(|| call.conclude(result as i32));
        result
    })
}

/// Runs our own part of a call. A panic stops the recording of MPI, and goes no further.
#[inline(always)]
pub fn guarded(part: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(part)).is_err() && !HAS_FAILED.swap(true, Relaxed) {
        probe::warn("MPI was recorded only until an internal error");
    }
}
