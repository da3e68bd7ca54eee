//! The parts of a run that the program has asked to leave out.
//!
//! The threads go on recording, so that regions and requests may span a pause. What lies wholly inside
//! one is dropped here. MPI's rows stay, since later messages are matched by their number.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_dump::tables::{PAUSES, Pause};
use laggard_dump::{Appender, Flushed, ProcessWriter};
use laggard_probe::{Clock, Undisturbed, registry, ticks, with_thread_to_open};
use laggard_record::{Record, Span};

use crate::host::control::Control;

/// A record comes at most so long after its time.
const MEMORY_NS: u64 = 2_000_000_000;

/// Whether [`Asked`] has changes. A drain may reach records that were made after its pass began. The ring orders
/// this before those, so a look at it for each keeps them from being judged by what no longer holds.
static HAS_CHANGES: AtomicBool = AtomicBool::new(false);

/// What the program has asked for since the collector last looked.
#[derive(Default)]
pub(crate) struct Asked {
    is_paused: bool,
    /// In ticks. Each changes that.
    changes: Vec<u64>,
}

/// Begins or ends a pause of the whole process. Pauses do not nest.
pub fn set_paused(is_paused: bool) {
    let mut is_in_team = false;
    with_thread_to_open(|thread| is_in_team = thread.is_in_team());
    let _undisturbed = Undisturbed::default();
    let Some(control) = Control::get().filter(|it| it.asked_pauses.lock().is_paused != is_paused)
    else {
        return;
    };
    if is_in_team {
        return registry::warn("pause in a team", || {
            "a pause can neither begin nor end inside a parallel region, so that call had no effect"
                .into()
        });
    }
    let mut asked = control.asked_pauses.lock();
    if std::mem::replace(&mut asked.is_paused, is_paused) != is_paused {
        asked.changes.push(ticks());
        HAS_CHANGES.store(true, Relaxed);
    }
    drop(asked);
    laggard_probe::wake_collector();
}

pub(crate) struct Pauses {
    /// The recent ones. One that has not ended goes on for ever.
    recent: VecDeque<Range<u64>>,
    ended_ns: Option<u64>,
    /// As of the present pass.
    clock: Option<Clock>,
    /// The changes that are not in the table yet.
    unwritten: Vec<Pause>,
    has_changed: bool,
    table: Appender<Pause>,
}

impl Default for Pauses {
    fn default() -> Self {
        let (recent, ended_ns, clock, unwritten, has_changed) = Default::default();
        Self { recent, ended_ns, clock, unwritten, has_changed, table: Appender::new(PAUSES) }
    }
}

impl Pauses {
    /// Call before a pass drains up to `until_ns`. Returns whether there is any change since the last.
    pub fn update(&mut self, clock: &Clock, until_ns: u64) -> bool {
        while self
            .recent
            .front()
            .is_some_and(|first| first.end.saturating_add(MEMORY_NS) < until_ns)
        {
            self.recent.pop_front();
        }
        self.clock = Some(clock.clone());
        self.take_changes();
        std::mem::take(&mut self.has_changed)
    }

    #[cold]
    fn take_changes(&mut self) {
        let Some((control, clock)) = Control::get().zip(self.clock.as_ref()) else { return };
        let mut asked = control.asked_pauses.lock();
        let changes = std::mem::take(&mut asked.changes);
        HAS_CHANGES.store(false, Relaxed);
        drop(asked);
        for time_ns in changes.into_iter().map(|tick| clock.ns(tick)) {
            let ended_ns = self.ended_ns.get_or_insert(0);
            let open = self.recent.back_mut().filter(|last| last.end == u64::MAX);
            self.unwritten.push(Pause { time_ns, begins: open.is_none() });
            self.has_changed = true;
            match open {
                Some(pause) => {
                    *ended_ns += time_ns.saturating_sub(pause.start);
                    pause.end = time_ns;
                }
                None => self.recent.push_back(time_ns..u64::MAX),
            }
        }
    }

    /// Whether any record that has been read may have to be dropped.
    #[inline(always)]
    pub fn are_near(&self) -> bool {
        !self.recent.is_empty() || HAS_CHANGES.load(Relaxed)
    }

    #[inline(always)]
    pub fn hold(&mut self, start_ns: u64, end_ns: u64) -> bool {
        self.are_near() && {
            if HAS_CHANGES.load(Relaxed) {
                self.take_changes();
            }
            let at = self.recent.partition_point(|pause| pause.end <= end_ns);
            self.recent.get(at).is_some_and(|pause| pause.start <= start_ns)
        }
    }

    #[inline(always)]
    pub fn hold_span(&mut self, span: &Span) -> bool {
        self.hold(span.start_ns, span.end_ns())
    }

    #[inline(always)]
    pub fn hold_record(&mut self, record: &Record) -> bool {
        self.are_near()
            && match record {
                Record::Arrival(it) => self.hold(it.start_ns, it.start_ns + it.duration_ns),
                Record::Io(it) => self.hold(it.start_ns, it.start_ns + it.duration_ns),
                Record::Task(it) => self.hold(it.time_ns, it.time_ns),
                _ => false,
            }
    }

    /// How much of a recent period they take.
    pub fn part_of(&self, period: Range<u64>) -> u64 {
        self.recent
            .iter()
            .map(|it| it.end.min(period.end).saturating_sub(it.start.max(period.start)))
            .sum()
    }

    /// Their time so far, if there has been any.
    pub fn total_ns(&self, now_ns: u64) -> Option<u64> {
        let open = self.recent.back().filter(|last| last.end == u64::MAX);
        Some(self.ended_ns? + open.map_or(0, |pause| now_ns.saturating_sub(pause.start)))
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.unwritten.drain(..).for_each(|change| self.table.push(change, writer));
        self.table.flush(writer, close)
    }
}
