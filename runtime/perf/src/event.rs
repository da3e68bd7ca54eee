//! Opening an event.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use crate::{Refusal, abi, check_filter};

/// What to count or sample.
pub type Attributes = abi::perf_event_attr;

/// An event in user mode, whose times are on `CLOCK_MONOTONIC_RAW`.
pub fn attributes(kind: u32, config: u64) -> Attributes {
    let mut attributes = Attributes::default();
    attributes.size = size_of::<Attributes>() as u32;
    (attributes.type_, attributes.config) = (kind, config);
    attributes.clockid = libc::CLOCK_MONOTONIC_RAW;
    attributes.set_use_clockid(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}

/// An event that is running. It ends when this and its [`Ring`](crate::Ring) have been dropped.
pub struct Event(pub(crate) OwnedFd);

impl Event {
    /// Watches a thread of this process, or with 0 the caller, in the group of `leader`. The first
    /// event on a machine takes the kernel tens of milliseconds.
    pub fn open(attributes: &Attributes, tid: u32, leader: Option<&Self>) -> Result<Self, Refusal> {
        Self::open_raw(*attributes, tid, leader.map_or(-1, |it| it.0.as_raw_fd()))
    }

    /// Watches the caller, in the group of an event that was opened in another way.
    pub fn open_beside(attributes: &Attributes, leader: &impl AsRawFd) -> Result<Self, Refusal> {
        Self::open_raw(*attributes, 0, leader.as_raw_fd())
    }

    fn open_raw(mut attributes: Attributes, tid: u32, leader: RawFd) -> Result<Self, Refusal> {
        check_filter().map_err(|error| Refusal::of(&error, &attributes))?;
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are valid for as many bytes as they say.
        match unsafe {
            perf_event_open_sys::perf_event_open(&mut attributes, tid as i32, -1, leader, flags)
        } {
            ..0 => Err(Refusal::of(&io::Error::last_os_error(), &attributes)),
            // SAFETY: the descriptor is new, and so ours.
            number => Ok(Self(unsafe { OwnedFd::from_raw_fd(number) })),
        }
    }
}
