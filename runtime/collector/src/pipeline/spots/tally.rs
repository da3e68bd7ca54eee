//! Sums a thread's samples by place and instruction, in bounded memory.

use std::ops::Range;

use laggard_counters::SLOW_PERIOD_NS as PERIOD_NS;
use laggard_dump::tables::HotSpot;
use laggard_probe::{arrivals, monotonic_ns, registry};
use laggard_record::{Module, TimelineId};
use laggard_sensors::FAULT_PERIOD;
use rustc_hash::FxHashMap;

use super::{Place, Sample, What};

const MOST_ROWS: usize = 1024;
/// Functions begin at multiples of this.
const CODE_BYTES: u64 = 16;
/// Code that is in no module, as a JIT compiler's, has the loader asked no more often.
const RESCAN_NS: u64 = 500_000_000;

/// A module, and an address in its file.
type Code = (u32, u64);

/// The loaded modules. Asking the loader takes its lock, so that is done only when they have changed.
#[derive(Default)]
pub(crate) struct Modules {
    loaded: Vec<(Module, Range<u64>)>,
    scanned_ns: u64,
}

impl Modules {
    fn locate(&mut self, address: u64, time_ns: u64) -> Option<Code> {
        let is_unknown = || self.find(address).is_none() && time_ns > self.scanned_ns + RESCAN_NS;
        if self.scanned_ns <= arrivals::latest_ns() || is_unknown() {
            self.scanned_ns = monotonic_ns();
            self.loaded = registry::loaded_modules();
        }
        arrivals::locate_then(address, time_ns, self.find(address))
    }

    fn find(&self, address: u64) -> Option<Code> {
        let (module, _) = self.loaded.iter().find(|(_, range)| range.contains(&address))?;
        Some((module.module, address.wrapping_sub(module.bias)))
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    /// The first that was seen.
    code: Option<Code>,
    samples: u32,
    running: u32,
    kernel: u32,
    preempted: u32,
    faults: u32,
}

impl Sum {
    fn add(&mut self, more: Self) {
        let Self { samples, running, kernel, preempted, faults, .. } = self;
        let more = [more.samples, more.running, more.kernel, more.preempted, more.faults];
        for (sum, more) in [samples, running, kernel, preempted, faults].into_iter().zip(more) {
            *sum = sum.saturating_add(more);
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tally(FxHashMap<(Place, Option<Code>), Sum>);

impl Tally {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, Sample { time_ns, what, weight, place }: Sample, modules: &mut Modules) {
        let (address, more) = match what {
            What::Running(address) => {
                (Some(address), Sum { samples: 1, running: weight, ..Sum::default() })
            }
            What::Faults(address) => (Some(address), Sum { faults: weight, ..Sum::default() }),
            What::Kernel => (None, Sum { kernel: weight, ..Sum::default() }),
            What::Preempted => (None, Sum { preempted: weight, ..Sum::default() }),
        };
        let code = address.filter(|_| !place.is_in_call).and_then(|it| modules.locate(it, time_ns));
        let key = (place, code.map(|(module, address)| (module, address / CODE_BYTES)));
        self.0.entry(key).or_insert(Sum { code, ..Sum::default() }).add(more);
        if self.0.len() > MOST_ROWS {
            self.fold_least();
        }
    }

    /// The lesser half lose their instructions; and those that had none, their places.
    fn fold_least(&mut self) {
        let mut rows: Vec<_> = self.0.drain().collect();
        rows.sort_unstable_by_key(|(_, it)| {
            [it.running, it.kernel, it.preempted, it.faults].into_iter().max()
        });
        self.0.extend(rows.drain(MOST_ROWS / 2..));
        for ((place, code), sum) in rows {
            let has_room = code.is_some() && self.0.len() < MOST_ROWS * 3 / 4;
            let place = if has_room {
                place
            } else {
                Place { barrier: None, call: None, task: None, ..place }
            };
            self.0.entry((place, None)).or_default().add(sum);
        }
    }

    pub fn rows(&self, timeline: TimelineId) -> impl Iterator<Item = HotSpot> {
        self.0.iter().map(move |(&(Place { thread, barrier, call, is_in_call, task }, _), sum)| {
            let (module, address) = sum.code.unzip();
            let [running_ns, kernel_ns, preempted_ns] =
                [sum.running, sum.kernel, sum.preempted].map(|it| u64::from(it) * PERIOD_NS);
            let (samples, faults) = (sum.samples.into(), u64::from(sum.faults) * FAULT_PERIOD);
            HotSpot {
                timeline,
                thread,
                barrier,
                call,
                is_in_call,
                module,
                address,
                samples,
                running_ns,
                kernel_ns,
                preempted_ns,
                faults,
                task: task.map(|it| it.site),
                task_ns: task.map(|it| it.least_ns),
            }
        })
    }
}
