//! Where a thread may run, and how the scheduler has treated it.

use laggard_dump::tables::Binding;

use crate::files::{field, text};

/// `USER_HZ` is 100 on every architecture that Laggard runs on.
const TICK_NS: u64 = 10_000_000;

/// Examines a thread of this process, if it is still there. Its id and times are left to the caller.
pub fn binding(tid: u32) -> Option<Binding> {
    let read = |name| text(format!("/proc/self/task/{tid}/{name}"));
    let cpus = field(&read("status")?, "Cpus_allowed_list").map(str::to_owned);
    let migrations = read("sched").and_then(|text| field(&text, "se.nr_migrations")?.parse().ok());
    let times = read("schedstat").unwrap_or_default();
    let times: Vec<u64> = times.split(' ').map_while(|word| word.parse().ok()).collect();
    // A kernel that does not keep these gives zeros, even for the number of turns on a CPU.
    let (running_ns, queued_ns) = match times[..] {
        [running_ns, queued_ns, turns] if turns > 0 => (Some(running_ns), Some(queued_ns)),
        _ => (None, None),
    };
    let stat = read("stat").unwrap_or_default();
    // The fields that follow the thread's name begin with the third.
    let stat = |number: usize| {
        stat.rsplit(')').next()?.split_whitespace().nth(number - 3)?.parse::<u64>().ok()
    };
    let (faults, system_ns) = (stat(10), stat(15).map(|ticks| ticks * TICK_NS));
    Some(Binding {
        cpus,
        migrations,
        running_ns,
        queued_ns,
        system_ns,
        faults,
        ..Binding::default()
    })
}
