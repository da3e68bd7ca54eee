//! Follows what the kernel does with each thread, so that a stretch can be split by cause.
//!
//! Its samples are taken here too, and `spots` places them.
//!
//! The causes are added to arrivals and calls, so a replay gives the live result. Context switches
//! are not records: a yielding rank makes 100,000 a second.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use laggard_config::settings::Evidence;
use laggard_dump::ProcessWriter;
use laggard_perf::Refusal;
use laggard_probe::monotonic_ns;
use laggard_record::{Causes, FAULT_NS, Thread, TimelineId};
use laggard_sensors::{FAULT_PERIOD, SchedulerTotals, Switch, Switches};

use crate::host::control::Control;
use crate::pipeline::absences::{Absences, BLOCKED, FAULTS, PREEMPTED, UNSEEN};
use crate::pipeline::pauses::Pauses;
use crate::pipeline::spots::{Peers, Sampled, Spots};

/// The spacing beyond which faults are not counted.
const SPARSE_FAULTS_NS: u64 = 20_000;
/// The time between two readings of the scheduler's totals: the least, and what each thread adds.
/// That keeps them under 1% of one CPU.
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const PERIOD_PER_THREAD: Duration = Duration::from_millis(4);

struct Exact {
    switches: Switches,
    /// Why and since when the thread has been off its CPU, if it is.
    away: Option<(usize, u64)>,
    /// The time of the last record, and whether the state since then is known.
    last: (u64, bool),
    /// The last sample of faults, and the time that the thread had been away by then.
    faulted: Option<(u64, i64)>,
}

struct Watch {
    thread: Thread,
    absences: Absences,
    exact: Option<Exact>,
    totals: Option<(u64, SchedulerTotals)>,
    /// How far `absences` goes.
    known_ns: u64,
    has_tried: bool,
    sampled: Sampled,
}

impl Watch {
    fn sample(&mut self) {
        let (Some(now), now_ns) = (SchedulerTotals::read(self.thread.tid), monotonic_ns()) else {
            return;
        };
        match self.totals {
            // A wait for a CPU is booked only when it is over.
            Some((_, then)) if now.is_runnable && now.run_ns == then.run_ns => return,
            Some((then_ns, then)) => {
                let (run_ns, queued_ns) = (
                    now.run_ns.saturating_sub(then.run_ns),
                    now.queued_ns.saturating_sub(then.queued_ns),
                );
                let faults_ns = time_in_faults(now.faults.saturating_sub(then.faults), run_ns);
                let blocked_ns = (now_ns - then_ns) as i64 - run_ns as i64 - queued_ns as i64;
                // A thread that never ran slept all along.
                self.absences.add(
                    then_ns,
                    now_ns,
                    run_ns == 0,
                    [queued_ns as i64, blocked_ns, faults_ns as i64, 0],
                );
            }
            None => self.absences = Absences::since(now_ns),
        }
        (self.totals, self.known_ns) = (Some((now_ns, now)), now_ns);
    }

    fn open(&mut self) -> Result<(), Refusal> {
        self.has_tried = true;
        let switches = Switches::open(self.thread.tid)?;
        self.sample();
        let now_ns = monotonic_ns();
        match self.totals {
            Some(_) => self.absences.add_whole(UNSEEN, self.known_ns, now_ns),
            None => self.absences = Absences::since(now_ns),
        }
        let state = self.totals.filter(|(_, totals)| !totals.is_runnable);
        self.exact = Some(Exact {
            switches,
            away: state.map(|_| (BLOCKED, now_ns)),
            last: (now_ns, true),
            faulted: None,
        });
        self.sampled.clock.start(self.thread.tid, 1)
    }

    /// `until_ns` has passed.
    fn drain(&mut self, until_ns: u64) {
        let (Some(Exact { switches, away, last, faulted }), absences) =
            (&mut self.exact, &mut self.absences)
        else {
            return;
        };
        let clock = &mut self.sampled.clock;
        let had_room = switches.drain(|switch, time_ns| {
            match (switch, away.take(), *last) {
                (.., (since_ns, false)) => absences.add_whole(UNSEEN, since_ns, time_ns),
                (Switch::Resumed, Some((sort, since_ns)), _) => {
                    if sort == PREEMPTED {
                        clock.note_preemption(since_ns, time_ns);
                    }
                    absences.add_whole(sort, since_ns, time_ns)
                }
                // It was waiting for a CPU when the watch began.
                (Switch::Resumed, None, (since_ns, _)) => {
                    absences.add_whole(PREEMPTED, since_ns, time_ns)
                }
                _ => {}
            }
            match switch {
                Switch::Preempted => *away = Some((PREEMPTED, time_ns)),
                Switch::Blocked => *away = Some((BLOCKED, time_ns)),
                Switch::Resumed => clock.activity.turns += 1,
                Switch::Faults(address) => {
                    clock.note_faults(time_ns, address);
                    if let Some((then_ns, away_ns)) = faulted.replace((time_ns, absences.away_ns()))
                    {
                        let run_ns = time_ns
                            .saturating_sub(then_ns)
                            .saturating_add_signed(away_ns - absences.away_ns());
                        if let ns @ 1.. = time_in_faults(FAULT_PERIOD, run_ns) {
                            absences.add(
                                time_ns - ns,
                                time_ns,
                                true,
                                std::array::from_fn(|at| if at == FAULTS { ns as i64 } else { 0 }),
                            );
                        }
                    }
                }
            }
            *last = (time_ns, true);
        });
        last.1 &= had_room;
        // After a loss nothing is known until the next record.
        if !last.1 {
            absences.add_whole(UNSEEN, last.0, until_ns);
        }
        self.known_ns = until_ns;
    }

    /// Call after [`drain`](Self::drain).
    fn take_ticks(&mut self, peers: Peers) {
        let away_since =
            self.exact.as_ref().and_then(|exact| exact.away).map(|(_, since_ns)| since_ns);
        self.sampled.clock.drain(&self.absences, self.known_ns, away_since);
        self.sampled.clock.review(self.thread.tid, self.known_ns, peers);
    }
}

fn time_in_faults(faults: u64, run_ns: u64) -> u64 {
    if run_ns <= faults * SPARSE_FAULTS_NS { run_ns.min(faults * FAULT_NS) } else { 0 }
}

/// The first perf event on a host takes the kernel some 20 ms, for which an exit would have to wait.
/// So a process has only the scheduler's totals until it has lived this long.
const YOUTH: Duration = Duration::from_millis(40);

/// A thread's whole life: this would keep the collector from the rings. The pause after the first
/// `pauses` ends it early.
pub(crate) fn open_first_event(control: &Control, pauses: u64) {
    if !control.bell.wait(YOUTH, || control.pauses.load(SeqCst) != pauses) {
        crate::host::threads::take_private_descriptors();
        let first = Switches::open_small();
        *control.first_event.lock() = Some(first);
        control.set(&control.has_opened_perf);
    }
}

enum Perf {
    Unused,
    /// See [`open_first_event`].
    Awaited,
    /// Holds that first event, which keeps later ones quick.
    Ready {
        _first: Switches,
    },
}

/// The watch on all of a process's threads. The default watches none.
pub struct Watcher {
    evidence: Evidence,
    perf: Perf,
    /// In order of timeline.
    threads: Vec<Watch>,
    next_sample: Instant,
    spots: Spots,
    /// The most time that one thread has been sampled for, counted at the full rate.
    pub sampled_ns: u64,
    /// Why some thread has no context-switch records or samples.
    pub refusal: Option<String>,
}

impl Default for Watcher {
    fn default() -> Self {
        Self {
            evidence: Evidence::Off,
            perf: Perf::Unused,
            threads: Vec::new(),
            next_sample: Instant::now(),
            spots: Spots::default(),
            sampled_ns: 0,
            refusal: None,
        }
    }
}

impl Watcher {
    pub(crate) fn new(evidence: Evidence) -> Self {
        let perf = if evidence == Evidence::Auto { Perf::Awaited } else { Perf::Unused };
        Self { evidence, perf, ..Self::default() }
    }

    pub(crate) fn add(&mut self, thread: Thread) {
        if self.evidence != Evidence::Off {
            let at = self.threads.partition_point(|watch| watch.thread.timeline < thread.timeline);
            let mut watch = Watch {
                thread,
                absences: Absences::since(u64::MAX),
                exact: None,
                totals: None,
                known_ns: 0,
                has_tried: false,
                sampled: Sampled::default(),
            };
            watch.sample();
            self.threads.insert(at, watch);
        }
    }

    pub(crate) fn remove(&mut self, timeline: TimelineId) {
        for watch in self.threads.extract_if(.., |watch| watch.thread.timeline == timeline) {
            self.spots.retire(timeline, &watch.sampled);
        }
    }

    pub(crate) fn take_first_event(&mut self, control: &Control) {
        if matches!(self.perf, Perf::Awaited)
            && let Some(first) = control.first_event.lock().take()
        {
            self.refusal = first.as_ref().err().map(Refusal::to_string);
            self.perf = first.map_or(Perf::Unused, |_first| Perf::Ready { _first });
        }
    }

    /// Call at the start of each pass.
    pub(crate) fn update(&mut self, pauses: &mut Pauses, ranks: u32) {
        let peers = Peers { threads: self.threads.len() as u64, ranks: ranks.into() };
        let (is_due, now_ns) = (Instant::now() >= self.next_sample, monotonic_ns());
        for watch in &mut self.threads {
            if matches!(self.perf, Perf::Ready { .. })
                && !watch.has_tried
                && let Err(error) = watch.open()
                && error != Refusal::NoThread
            {
                self.refusal.get_or_insert_with(|| error.to_string());
            }
            match watch.exact {
                Some(_) => {
                    watch.drain(now_ns);
                    watch.take_ticks(peers);
                    self.sampled_ns = self.sampled_ns.max(watch.sampled.clock.full_rate_ns);
                    self.spots.advance(&mut watch.sampled, pauses);
                }
                None if is_due => watch.sample(),
                None => {}
            }
        }
        if is_due {
            self.next_sample =
                Instant::now() + SHORTEST_PERIOD.max(PERIOD_PER_THREAD * self.threads.len() as u32);
        }
    }

    /// When [`update`](Self::update) is next needed, if before the next flush.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let is_sampled = |watch: &Watch| {
            watch.exact.is_none()
                && (watch.totals.is_some()
                    || !watch.has_tried && !matches!(self.perf, Perf::Unused))
        };
        let sample = self.threads.iter().any(is_sampled).then_some(self.next_sample);
        let (now, now_ns) = (Instant::now(), monotonic_ns());
        let reviews = self.threads.iter().filter_map(|it| it.sampled.clock.review_due_ns(now_ns));
        let review = reviews.min().map(|ns| now + Duration::from_nanos(ns.saturating_sub(now_ns)));
        sample.into_iter().chain(review.map(|at| at.max(self.next_sample))).min()
    }

    #[inline]
    fn watch(&mut self, timeline: TimelineId) -> Option<&mut Watch> {
        let at = self.threads.binary_search_by_key(&timeline, |watch| watch.thread.timeline);
        self.threads.get_mut(at.ok()?)
    }

    /// A thread's samples, to be told of its stretches and calls.
    #[inline]
    pub(crate) fn samples(&mut self, timeline: TimelineId) -> Option<&mut Sampled> {
        Some(&mut self.watch(timeline)?.sampled)
    }

    pub(crate) fn write_spots(
        &mut self,
        writer: &mut ProcessWriter,
        close: bool,
    ) -> io::Result<()> {
        let threads = self.threads.iter().map(|watch| (watch.thread.timeline, &watch.sampled));
        self.spots.write(threads, writer, close)
    }

    /// What a thread did in a period that is over.
    #[inline]
    pub(crate) fn between(&mut self, timeline: TimelineId, from_ns: u64, to_ns: u64) -> Causes {
        let Some(watch) = self.watch(timeline) else { return Causes::default() };
        if watch.known_ns < to_ns {
            watch.drain(to_ns);
        }
        watch.absences.between(from_ns, to_ns.min(watch.known_ns))
    }
}
