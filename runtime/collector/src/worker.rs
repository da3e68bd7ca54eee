//! The collector thread. It sleeps until a ring fills or a flush is due.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use laggard_probe::{Clock, Joins, Reader, Sink, contain, current_cpu, monotonic_ns, registry};
use laggard_record::{Activity, Communication, Frontier, Record};

use crate::control::{Closed, Control};
use crate::output::Output;
use crate::pipeline::Pipeline;
use crate::placement::Placement;
use crate::session::{Beginning, Config};
use crate::system::Affinity;
use crate::tap::with_sink;
use crate::voice::Voice;
use crate::{crew, system, threads};

/// Under a second, so that a late wake-up still flushes within one.
const FLUSH_INTERVAL: Duration = Duration::from_millis(900);

/// A pass that finds no records is itself recorded from this much CPU time.
const NOTICEABLE_NS: u64 = 2_000_000;

/// What the collector has to do.
pub(crate) enum Work {
    New(Beginning),
    Paused(Box<Worker>),
}

// SAFETY: a worker's `Rc`s are all its own, so they change threads together.
unsafe impl Send for Work {}

/// The thread's whole life.
pub(crate) fn run(config: &'static Config, control: &Control) {
    registry::set_collector(true);
    config.affinity.inspect(Affinity::apply_to_this_thread);
    threads::take_private_descriptors();
    collect(config, control);
}

/// Works until the run is closed, or until a pause.
pub(crate) fn collect(config: &'static Config, control: &Control) {
    let give_up = |why: &str| {
        let mut voice = Voice::new(config, control.is_first);
        voice.complain(why);
        voice.catch_up();
    };
    let work = control.work.lock().take();
    let outcome = contain(|| match work.map(|work| Worker::take_up(work, config, control)) {
        Some(Ok(worker)) => worker.work_to_the_end(control),
        Some(Err(error)) => {
            give_up(&format!(
                "cannot write to {}: {error}. Nothing is recorded; set LAGGARD_OUTPUT to a writable directory",
                config.directory.display()
            ));
            Outcome::Closed(None)
        }
        None => Outcome::Closed(None),
    });
    let closed = match outcome {
        Some(Outcome::Paused) => return,
        Some(Outcome::Closed(closed)) => closed,
        None => laggard_probe::failure().and_then(|why| {
            give_up(&why);
            None
        }),
    };
    laggard_probe::disable();
    let _ = control.closed.set(closed);
    control.set(&control.has_claimed);
}

#[derive(PartialEq)]
enum Stop {
    Pause,
    Close,
}

enum Outcome {
    Paused,
    /// With `None` inside if there is no run.
    Closed(Option<Closed>),
}

pub(crate) struct Worker {
    clock: Clock,
    readers: Vec<Reader>,
    joins: Joins,
    output: Output,
    retired_drops: u64,
    placement: Placement,
}

impl Worker {
    fn take_up(work: Work, config: &'static Config, control: &Control) -> io::Result<Box<Self>> {
        let placement = Placement::new(config.affinity);
        match work {
            Work::New(beginning) => {
                let output =
                    Output::create(config, &beginning, || control.set(&control.has_claimed))?;
                let (readers, joins, retired_drops) = Default::default();
                let clock = beginning.clock;
                Ok(Box::new(Self { clock, placement, readers, joins, output, retired_drops }))
            }
            Work::Paused(mut worker) => {
                worker.placement = placement;
                worker.output.resume();
                Ok(worker)
            }
        }
    }

    fn work_to_the_end(mut self: Box<Self>, control: &Control) -> Outcome {
        // After a panic, what was gathered before it is still written.
        while contain(|| self.work(control)) == Some(Stop::Pause) {
            let mut work = control.work.lock();
            registry::set_collector(false);
            if crew::agree_to_pause(control) {
                *work = Some(Work::Paused(self));
                return Outcome::Paused;
            }
            registry::set_collector(true);
        }
        contain(|| self.finish(control));
        let dropped = self.dropped();
        Outcome::Closed(self.output.close(dropped))
    }

    fn work(&mut self, control: &Control) -> Stop {
        let mut next_flush = Instant::now() + FLUSH_INTERVAL;
        loop {
            control.note_pass();
            let (must_close, asked) = (control.must_close.load(SeqCst), control.asked_flush());
            self.output.pipeline.add_samplers(|| std::mem::take(&mut control.samplers.lock()));
            if must_close || laggard_probe::failure().is_some() {
                return Stop::Close;
            }
            self.output.pipeline.watcher.take_first_event(control);
            let must_pause = crew::is_asked_to_pause(control);
            let flush = Instant::now() >= next_flush || asked.is_some() || must_pause;
            if flush {
                next_flush = Instant::now() + FLUSH_INTERVAL;
            }
            let questions = self.output.pipeline.admit_tools(control);
            self.pass(control, flush);
            self.output.pipeline.serve_tools(control, &questions, false);
            if let Some(ticket) = asked {
                self.output.hurry();
                control.answer_flush(ticket);
            }
            if must_pause {
                return Stop::Pause;
            }
            let due = self.output.machine.due(next_flush);
            let wake = self.output.pipeline.watcher.deadline().map_or(due, |at| at.min(due));
            let rest = wake.saturating_duration_since(Instant::now());
            let rest = rest.min(self.until_next_sample());
            laggard_probe::sleep_until_woken(rest.min(self.output.pipeline.longest_rest()));
        }
    }

    /// When the energy, or the host's state, must next be looked at.
    fn until_next_sample(&self) -> Duration {
        let Pipeline { flight, energy, .. } = &self.output.pipeline;
        let due =
            flight.iter().filter_map(|it| it.due_ns()).chain(energy.iter().map(|it| it.due_ns()));
        due.min()
            .map_or(Duration::MAX, |ns| Duration::from_nanos(ns.saturating_sub(monotonic_ns())))
    }

    /// Call after draining up to `drained_ns`.
    fn sample(&mut self, control: &Control, drained_ns: u64, is_last: bool) {
        let Pipeline { flight, energy, writer, .. } = &mut self.output.pipeline;
        if let Some(energy) = energy {
            let mut open = Vec::new();
            let outermost = self.readers.iter().filter_map(|reader| {
                open.clear();
                reader.open_spans(&self.clock, &mut open);
                open.pop()
            });
            energy.pass(is_last, outermost);
        }
        flight.iter_mut().for_each(|flight| flight.pass(control, drained_ns, is_last, writer));
    }

    /// The MPI calls that threads are in now.
    fn pending(&self) -> Vec<Communication> {
        self.readers.iter().filter_map(|reader| reader.pending_call(&self.clock)).collect()
    }

    fn pass(&mut self, control: &Control, flush: bool) {
        let (busy_before_ns, records_before) =
            (system::thread_cpu_ns(), self.output.pipeline.records());
        self.clock.calibrate();
        // Read before draining: what happened before a barrier exit at this time is in the rings.
        let start_ns = self.clock.now_ns();
        self.output.machine.pass(&control.inbox, &mut self.output.pipeline.writer);
        self.drain(start_ns);
        let busy_cpus: Vec<u16> = self.readers.iter_mut().filter_map(Reader::take_cpu).collect();
        self.retire(false);
        self.sample(control, start_ns, false);
        self.output.pipeline.end_sampling(false);
        if flush || self.output.has_new_rank() {
            self.output.files.read(&self.clock, control.asked_flush().is_some());
            self.output.flush(self.dropped(), self.pending());
        }
        let busy_ns = system::thread_cpu_ns() - busy_before_ns;
        if self.output.pipeline.records() > records_before || busy_ns >= NOTICEABLE_NS {
            let duration_ns = self.clock.now_ns().saturating_sub(start_ns);
            let activity = Activity { cpu: current_cpu(), start_ns, duration_ns, busy_ns };
            self.output.pipeline.record(Record::Activity(activity));
            self.placement.update(activity.cpu, &busy_cpus, self.dropped());
        }
    }

    /// Delivers every record made before `until_ns`.
    ///
    /// The rings take turns, and slices are solved between turns. That keeps the unsolved ones few
    /// enough to stay in the cache, however full the rings are.
    fn drain(&mut self, until_ns: u64) {
        for reader in registry::take_readers() {
            self.output.add_thread(reader.thread(), reader.is_retired());
            self.readers.push(reader);
        }
        let Self { clock, readers, joins, output: Output { pipeline, .. }, .. } = self;
        pipeline.watcher.update();
        pipeline.begin_sampling(readers, clock, until_ns);
        let mut behind: Vec<&mut Reader> = readers.iter_mut().collect();
        loop {
            behind.retain_mut(|reader| {
                with_sink!(pipeline, |sink| reader.drain(clock, joins, sink))
                    && reader.last_ns() < until_ns
            });
            with_sink!(pipeline, |sink| joins.settle(sink));
            let reached_ns = behind.iter().map(|reader| reader.last_ns()).min();
            pipeline.advance(Frontier::of_pass(reached_ns.unwrap_or(until_ns)));
            if behind.is_empty() {
                return joins.expire(until_ns);
            }
        }
    }

    /// Closes the threads that have ended or, at exit, all of them.
    fn retire(&mut self, all: bool) {
        let Self { clock, readers, joins, output: Output { pipeline, .. }, retired_drops, .. } =
            self;
        for mut reader in readers.extract_if(.., |reader| all || reader.is_retired()) {
            while with_sink!(pipeline, |sink| reader.drain(clock, joins, sink)) {}
            with_sink!(pipeline, |sink| reader.finish(clock, joins, sink));
            pipeline.retire(reader.thread().timeline, clock.now_ns());
            pipeline.watcher.remove(reader.thread().timeline);
            *retired_drops += reader.dropped();
        }
    }

    fn dropped(&self) -> u64 {
        let live: u64 = self.readers.iter().map(Reader::dropped).sum();
        live + self.retired_drops + self.joins.lost() + registry::unplaced()
    }

    /// Takes in the last records.
    fn finish(&mut self, control: &Control) {
        let questions = self.output.pipeline.admit_tools(control);
        self.clock.calibrate();
        self.drain(self.clock.now_ns());
        if control.is_terminated.load(SeqCst) {
            self.output.note_signal(libc::SIGTERM, self.pending());
        }
        self.retire(true);
        self.output.files.read(&self.clock, true);
        self.output.machine.pass(&control.inbox, &mut self.output.pipeline.writer);
        let (now_ns, pipeline) = (self.clock.now_ns(), &mut self.output.pipeline);
        with_sink!(pipeline, |sink| self.joins.finish(now_ns, self.retired_drops == 0, sink));
        self.output.pipeline.end_sampling(true);
        self.output.pipeline.advance(Frontier::END);
        self.sample(control, now_ns, true);
        self.output.pipeline.serve_tools(control, &questions, true);
    }
}
