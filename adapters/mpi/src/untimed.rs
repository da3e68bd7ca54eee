//! Polls that are only counted, as far as the recorder's [`PollAllowance`] goes.
//!
//! Programs poll every 50 ns, so this path reads no clock and makes no call but the program's own.

use std::sync::atomic::Ordering::Relaxed;

use laggard_record::{PollAllowance, Seen};
use smallvec::SmallVec;

use crate::abi::Mpi;
use crate::arguments::Arguments;
use crate::constants::UNDEFINED;
use crate::dispatch::{Ending, Place, Restore, Thread, guarded};
use crate::entries::{Entry, Known};
use crate::frame::Frame;
use crate::handles::Handles;
use crate::probe;
use crate::roles::{Call, Role};
use crate::room::Room;

/// Makes the call and returns its result, if it is a poll that may go untimed.
///
/// # Safety
/// The program has called `entry`, and `frame` is from the trampoline.
#[inline(always)]
pub unsafe fn try_poll<K: Known>(entry: &Entry, frame: Frame, thread: &Thread) -> Option<usize> {
    let function = K::only().filter(|it| matches!(it.role, Role::Test | Role::Probe))?;
    let (allowance, place) = (&thread.allowance, thread.place.get());
    let left = allowance.left.get().checked_sub(1)?;
    let site = place.call(entry, frame)?.1.return_address();
    let count = allowance.count_of(PollAllowance::key(function.id.load(Relaxed), site))?;
    // SAFETY: it is null, or points to a static.
    let mpi = unsafe { entry.mpi.load(Relaxed).as_ref() }?;
    let next = entry.next.load(Relaxed);
    // SAFETY: polls are left.
    if next == 0 || unsafe { has_ticked(allowance) || has_moved(allowance) } {
        return None;
    }
    let _restore = Restore(&thread.place, place);
    thread.place.set(Place::Inside);
    let mut statuses = Room::new();
    let mut handles = Handles::new();
    // SAFETY: the frame has the arguments of this function, under the ABI that was recognised.
    let mut arguments = unsafe { Arguments::<K>::new(frame, function, mpi.abi, &mut statuses) };
    guarded(|| {
        if function.role == Role::Test {
            handles.save(mpi, &arguments);
        }
        arguments.keep_all_statuses();
    });
    // SAFETY: `next` is the function that the program meant, and each argument has a letter.
    let result = unsafe { frame.forward_first(function.signature.len, next) };
    let is_empty = result as i32 == 0 && has_found_nothing(mpi, &arguments, &handles);
    // SAFETY: polls were left, and the kernel's clock never moves.
    if is_empty && !unsafe { has_ticked(allowance) } {
        count.set(count.get() + 1);
        allowance.left.set(left);
    } else {
        // SAFETY: as above. The statuses stay in their room.
        unsafe { record_late::<K>(frame, mpi, &mut handles, site, result as i32) };
    }
    Some(result)
}

/// Tests of null requests succeed, and find nothing too.
#[inline(always)]
fn has_found_nothing<K: Known>(mpi: &Mpi, arguments: &Arguments<K>, handles: &Handles) -> bool {
    match arguments.int_at(b'k', 0) {
        Some(count) => count <= 0,
        None if arguments.int_at(b'f', 0) == Some(0) => true,
        None if arguments.picks_one() => arguments.int_at(b'i', 0) == Some(UNDEFINED),
        None => !arguments.has(b'N') && handles.get(0) == Some(mpi.null_request),
    }
}

/// # Safety
/// The allowance has been granted.
#[inline(always)]
unsafe fn has_ticked(allowance: &PollAllowance) -> bool {
    let Seen(clock, tick) = allowance.tick.get();
    // SAFETY: the caller's promise.
    PollAllowance::tick_of(unsafe { &*clock }) != tick
}

/// Whether the thread is in another region than it was.
///
/// # Safety
/// The allowance has polls left.
#[inline(always)]
unsafe fn has_moved(allowance: &PollAllowance) -> bool {
    let (Seen(depth, depth_was), Seen(start, start_was)) =
        (allowance.depth.get(), allowance.start.get());
    // SAFETY: the caller's promise.
    unsafe { (*depth).load(Relaxed) != depth_was as usize || (*start).load(Relaxed) != start_was }
}

/// Records a poll that has found something, has failed or may have taken long.
///
/// # Safety
/// `frame` has the arguments of the call, as MPI has left them.
#[cold]
#[inline(never)]
unsafe fn record_late<K: Known>(
    frame: Frame,
    mpi: &'static Mpi,
    handles: &mut Handles,
    site: u64,
    result: i32,
) {
    let Some(function) = K::only() else { return };
    probe::begin_late(function, site);
    let (mut unused, mut ending) = (Room::new(), Ending(SmallVec::new()));
    // SAFETY: the caller's promise.
    let arguments = unsafe { Arguments::<K>::new(frame, function, mpi.abi, &mut unused) };
    let mut call = Call::new(mpi, arguments, handles, &mut ending.0);
    guarded(|| {
        call.find_communicator();
        call.conclude(result);
    });
}
