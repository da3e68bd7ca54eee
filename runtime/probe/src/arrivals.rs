//! Which module held an address at an earlier time.
//!
//! A sample is looked at up to a second after it was taken. By then its library may have been
//! unloaded, and another loaded in its place.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::lock::Lock;
use crate::modules::{Loaded, loaded_last, visit_while};
use crate::{monotonic_ns, registry};

const REMEMBERED: usize = 256;

/// The modules that were loaded last, each with when, oldest first. It is locked only inside
/// `with_loader`, which keeps a fork away.
static ARRIVALS: Lock<VecDeque<(u64, Loaded)>> = Lock::new(VecDeque::new());
static LATEST_NS: AtomicU64 = AtomicU64::new(0);

/// Call when a module has been loaded, before it runs.
pub fn note() {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    registry::with_loader(|| {
        let mut loads = 0;
        visit_while(|info| {
            loads = info.dlpi_adds;
            false
        });
        // Those that were there at the start took nobody's place.
        let before = LOADS.swap(loads, Relaxed);
        if before == 0 || before >= loads {
            return;
        }
        let (new, now_ns) = (loaded_last((loads - before) as usize), monotonic_ns());
        let mut arrivals = ARRIVALS.lock();
        arrivals.extend(new.into_iter().map(|module| (now_ns, module)));
        let excess = arrivals.len().saturating_sub(REMEMBERED);
        arrivals.drain(..excess);
        LATEST_NS.store(now_ns, Relaxed);
    });
}

/// When a module was last loaded, by [`monotonic_ns`]; or 0.
pub fn latest_ns() -> u64 {
    LATEST_NS.load(Relaxed)
}

/// The same for the modules that have held an address.
pub fn latest_at(address: u64) -> u64 {
    registry::with_loader(|| {
        let arrivals = ARRIVALS.lock();
        arrivals.iter().rfind(|(_, it)| it.range.contains(&address)).map_or(0, |(at_ns, _)| *at_ns)
    })
}

/// Whether a module has been loaded over an address since `time_ns`.
pub fn is_replaced(address: u64, time_ns: u64) -> bool {
    time_ns < latest_ns() && time_ns < latest_at(address)
}

/// As [`registry::locate`] would have answered at `time_ns`, given what it answers `now`.
pub fn locate_then(address: u64, time_ns: u64, now: Option<(u32, u64)>) -> Option<(u32, u64)> {
    if !is_replaced(address, time_ns) {
        return now;
    }
    let held_it = |(at_ns, it): &&(u64, Loaded)| *at_ns <= time_ns && it.range.contains(&address);
    let former = || ARRIVALS.lock().iter().rfind(held_it).map(|(_, it)| it.module.clone());
    let module = registry::with_loader(former)?;
    let in_file = address.wrapping_sub(module.bias);
    Some((registry::module_id(module), in_file))
}
