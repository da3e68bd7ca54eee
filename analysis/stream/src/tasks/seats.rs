//! Which of a graph's threads work, and how much waiting falls on those that do.

use laggard_record::TimelineId;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    /// It does something that is no part of the graph.
    #[default]
    Away,
    Busy,
    Idle,
}

/// Running totals, of which a thread that works between two readings has the difference.
#[derive(Clone, Copy, Default)]
pub(super) struct Meter {
    pub time_ns: u64,
    /// The time in which some thread was idle.
    pub exposed_ns: u64,
    /// The idle threads' time, shared equally among those that worked meanwhile.
    pub blame_ns: u64,
}

impl Meter {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            time_ns: self.time_ns - earlier.time_ns,
            exposed_ns: self.exposed_ns - earlier.exposed_ns,
            blame_ns: self.blame_ns - earlier.blame_ns,
        }
    }
}

/// One thread in a graph.
#[derive(Clone, Copy, Default)]
pub(super) struct Seat {
    state: State,
    pub thread: u32,
    /// The task whose code it is in, or 0 if that is unknown.
    pub running: u64,
    /// At its last event.
    pub reading: Meter,
    /// Whether it has nothing to do outside tasks.
    pub is_spare: bool,
    /// When the last execution ended here, and its id.
    pub last: Option<(u64, u64)>,
    /// Whether its own code is among the graph's executions.
    pub has_created: bool,
    /// Whether it is at a barrier, which then accounts for its waiting. Only for declared tasks.
    pub is_at_barrier: bool,
    /// Its time in tasks.
    pub tasks_ns: u64,
}

#[derive(Default)]
pub(super) struct Seats {
    pub seats: FxHashMap<TimelineId, Seat>,
    /// Of the team. A member that is not known to be idle is busy.
    pub size: u32,
    idle: u32,
    busy: u32,
    pub meter: Meter,
    /// The most threads at once.
    pub most: u32,
    /// Their idle time while another worked.
    pub idle_ns: u64,
}

impl Seats {
    /// An event that comes too late counts as happening now.
    pub fn advance(&mut self, time_ns: u64) {
        let passed_ns = time_ns.saturating_sub(self.meter.time_ns);
        let busy = self.busy.max(self.size.saturating_sub(self.idle));
        self.meter.time_ns += passed_ns;
        if self.idle > 0 && busy > 0 {
            let idle_ns = passed_ns.saturating_mul(self.idle.into());
            self.meter.exposed_ns += passed_ns;
            self.meter.blame_ns = self.meter.blame_ns.saturating_add(idle_ns / u64::from(busy));
            self.idle_ns = self.idle_ns.saturating_add(idle_ns);
        }
    }

    pub fn seat(&mut self, timeline: TimelineId) -> &mut Seat {
        self.seats
            .entry(timeline)
            .or_insert_with(|| Seat { reading: self.meter, ..Seat::default() })
    }

    pub fn set(&mut self, timeline: TimelineId, state: State) {
        let before = std::mem::replace(&mut self.seat(timeline).state, state);
        self.idle = self.idle + u32::from(state == State::Idle) - u32::from(before == State::Idle);
        self.busy = self.busy + u32::from(state == State::Busy) - u32::from(before == State::Busy);
        self.most = self.most.max(self.size).max(self.idle + self.busy);
    }

    pub fn remove(&mut self, timeline: TimelineId) {
        self.set(timeline, State::Away);
        self.seats.remove(&timeline);
    }
}
