//! Why the kernel would not open an event, and what to do.

use std::{fmt, io};

use crate::{Attributes, abi};

/// Why there is no event. It displays as the reason and its remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// `kernel.perf_event_paranoid` is too high.
    Paranoid {
        /// What it is.
        level: i32,
        /// The most that the event allows.
        allowed: i32,
    },
    /// A seccomp filter or a security module forbids the call.
    Forbidden,
    /// The kernel has no perf events, or is too old for this one.
    Unsupported,
    /// The CPU cannot count it.
    NoCounter,
    /// No descriptor is left.
    Descriptors,
    /// Its ring would pass the limit on locked memory.
    LockedMemory,
    /// The thread has ended.
    NoThread,
    /// Any other `errno`.
    Other(i32),
}

impl Refusal {
    /// Interprets a failure of `perf_event_open`.
    pub fn of(error: &io::Error, attributes: &Attributes) -> Self {
        let paranoid = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
        let paranoid = paranoid.ok().and_then(|text| text.trim().parse().ok());
        Self::judge(error.raw_os_error().unwrap_or(0), paranoid, attributes)
    }

    fn judge(errno: i32, paranoid: Option<i32>, attributes: &Attributes) -> Self {
        let allowed = if attributes.exclude_kernel() == 0 { 1 } else { 2 };
        let is_software = attributes.type_ == abi::PERF_TYPE_SOFTWARE;
        let is_invalid =
            matches!(errno, libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL);
        match (errno, paranoid) {
            (libc::EACCES, Some(level)) if level > allowed => Self::Paranoid { level, allowed },
            (libc::EACCES | libc::EPERM, _) => Self::Forbidden,
            (libc::EMFILE | libc::ENFILE, _) => Self::Descriptors,
            (libc::ESRCH, _) => Self::NoThread,
            (libc::ENOSYS, _) => Self::Unsupported,
            _ if is_invalid && is_software => Self::Unsupported,
            _ if is_invalid => Self::NoCounter,
            _ => Self::Other(errno),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match *self {
            Self::Paranoid { level, allowed } => {
                return write!(out, "kernel.perf_event_paranoid is {level}; have it set to {allowed}");
            }
            Self::Other(errno) => {
                return write!(out, "perf_event_open failed: {}", io::Error::from_raw_os_error(errno));
            }
            Self::Forbidden => {
                "perf events are refused by a container or security policy; allow perf_event_open, as with CAP_PERFMON"
            }
            Self::Unsupported => "this kernel or sandbox has no such perf events",
            Self::NoCounter => "this CPU or virtual machine has no such counter",
            Self::Descriptors => "too few descriptors are left; raise ulimit -n",
            Self::LockedMemory => {
                "too little locked memory is left; raise ulimit -l or kernel.perf_event_mlock_kb"
            }
            Self::NoThread => "the thread has ended",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_is_blamed_only_where_it_forbids_the_event() {
        let user = crate::attributes(abi::PERF_TYPE_SOFTWARE, 0);
        let mut kernel = crate::attributes(abi::PERF_TYPE_HARDWARE, 0);
        kernel.set_exclude_kernel(0);
        for (errno, level, attributes, expected) in [
            (libc::EACCES, 3, &user, Refusal::Paranoid { level: 3, allowed: 2 }),
            (libc::EACCES, 2, &kernel, Refusal::Paranoid { level: 2, allowed: 1 }),
            (libc::EACCES, 2, &user, Refusal::Forbidden),
            // A filter answers before the kernel looks at the setting.
            (libc::EPERM, 3, &user, Refusal::Forbidden),
            (libc::ENOENT, 2, &user, Refusal::Unsupported),
            (libc::ENOENT, 2, &kernel, Refusal::NoCounter),
        ] {
            assert_eq!(Refusal::judge(errno, Some(level), attributes), expected);
        }
    }
}
