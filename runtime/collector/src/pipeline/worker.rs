//! The collector thread. It sleeps until a ring fills or a flush is due.
//!
//! It does not poll: wake-ups would dominate at low rates, and a long sleep would miss a burst. It
//! records its own passes, so that their time is not blamed on a thread.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use laggard_probe::{Clock, Joins, Reader, Sink, Zipper, contain, current_cpu, registry};
use laggard_record::{Activity, Communication, Frontier, Record};

use crate::host::control::{Closed, Control};
use crate::host::session::{Beginning, Config};
use crate::host::system::Affinity;
use crate::host::voice::Voice;
use crate::host::{crew, system, threads};
use crate::pipeline::Pipeline;
use crate::pipeline::costs::Costs;
use crate::pipeline::output::Output;
use crate::pipeline::placement::Placement;
use crate::services::{Pass, Plan, Service};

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
    zipper: Zipper,
    costs: Costs,
    output: Output,
    retired_drops: u64,
    placement: Placement,
    /// Whether a pause began or ended just before this pass.
    has_new_pause: bool,
}

impl Worker {
    fn take_up(work: Work, config: &'static Config, control: &Control) -> io::Result<Box<Self>> {
        let placement = Placement::new(config);
        match work {
            Work::New(beginning) => {
                let output =
                    Output::create(config, &beginning, || control.set(&control.has_claimed))?;
                let (readers, joins, zipper, costs, retired_drops) = Default::default();
                let clock = beginning.clock;
                Ok(Box::new(Self {
                    clock,
                    placement,
                    readers,
                    joins,
                    zipper,
                    costs,
                    output,
                    retired_drops,
                    has_new_pause: false,
                }))
            }
            Work::Paused(mut worker) => {
                worker.placement = placement;
                worker.costs.resume();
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
            if must_close || laggard_probe::failure().is_some() {
                return Stop::Close;
            }
            self.output.pipeline.watcher.take_first_event(control);
            let must_pause = crew::is_asked_to_pause(control);
            let flush = Instant::now() >= next_flush || asked.is_some() || must_pause;
            if flush {
                next_flush = Instant::now() + FLUSH_INTERVAL;
            }
            self.pass(control, flush);
            self.output.pipeline.answer(control, false);
            if let Some(ticket) = asked {
                self.output.hurry();
                control.answer_flush(ticket);
            }
            if must_pause {
                return Stop::Pause;
            }
            let Pipeline { watcher, services, .. } = &self.output.pipeline;
            let wake = watcher.deadline().map_or(next_flush, |at| at.min(next_flush));
            let rest = wake.saturating_duration_since(Instant::now());
            laggard_probe::sleep_until_woken(rest.min(services.longest_rest()));
        }
    }

    /// Has each service take one step of a pass.
    fn serve(&mut self, control: &Control, plan: Plan, step: fn(&mut dyn Service, &mut Pass)) {
        let (clock, readers, is_tracing) =
            (&self.clock, &self.readers[..], self.output.pipeline.is_tracing());
        let Pipeline { services, writer, .. } = &mut self.output.pipeline;
        services.each_in(
            Pass { plan, control, clock, readers, is_tracing, writer, samples: None },
            step,
        );
    }

    /// Fixes the time up to which a pass drains, and takes on the threads that have appeared.
    fn begin_pass(&mut self, control: &Control, will_flush: bool, is_last: bool) -> Plan {
        self.output.pipeline.services.begin_pass(control, &mut self.output.pipeline.writer);
        self.clock.calibrate();
        // Read before draining: what happened before a barrier exit at this time is in the rings.
        let plan = Plan { until_ns: self.clock.now_ns(), will_flush, is_last };
        self.has_new_pause = self.output.pipeline.pauses.update(&self.clock, plan.until_ns);
        for reader in registry::take_readers() {
            self.output.add_thread(reader.thread(), reader.is_retired());
            self.readers.push(reader);
        }
        self.serve(control, plan, |it, pass| it.before_drain(pass));
        plan
    }

    /// The MPI calls that threads are in now.
    fn pending(&self) -> Vec<Communication> {
        self.readers.iter().filter_map(|reader| reader.pending_call(&self.clock)).collect()
    }

    fn pass(&mut self, control: &Control, flush: bool) {
        let stalled_before_ns = self.output.pipeline.stalled_ns();
        let (busy_before_ns, records_before) =
            (system::thread_cpu_ns(), self.output.pipeline.records());
        let mut plan = self.begin_pass(control, flush, false);
        let (start_ns, slots_before) = (plan.until_ns, self.slots_read());
        self.drain(start_ns);
        let slots = self.slots_read() - slots_before;
        let mut busy_cpus: Vec<u16> =
            self.readers.iter_mut().filter_map(Reader::take_cpu).collect();
        busy_cpus.sort_unstable();
        let is_in_the_way = self.placement.is_in_the_way(current_cpu(), &busy_cpus);
        self.costs.learn(slots, busy_before_ns, is_in_the_way);
        self.retire(false);
        plan.will_flush |= self.output.has_new_rank();
        if plan.will_flush || self.has_new_pause || control.tools.is_used() {
            self.readers
                .iter_mut()
                .for_each(|reader| reader.take_skipped(start_ns, &mut self.output.pipeline));
        }
        self.serve(control, plan, |it, pass| it.after_drain(pass));
        self.serve(control, plan, |it, pass| it.end_pass(pass));
        if plan.will_flush {
            self.output.flush(self.dropped(), self.pending());
        }
        let busy_after_ns = system::thread_cpu_ns();
        // A thread that sleeps for want of room leaves a CPU free, and yet waits for the collector.
        let has_stalled = self.output.pipeline.stalled_ns() > stalled_before_ns;
        self.output.overhead.taken_ns +=
            self.costs.take(busy_after_ns, is_in_the_way || has_stalled);
        let busy_ns = busy_after_ns - busy_before_ns;
        if self.output.pipeline.records() > records_before || busy_ns >= NOTICEABLE_NS {
            let duration_ns = self.clock.now_ns().saturating_sub(start_ns);
            let activity = Activity { cpu: current_cpu(), start_ns, duration_ns, busy_ns };
            self.output.pipeline.record(Record::Activity(activity));
            self.placement.update(activity.cpu, &busy_cpus, self.dropped());
        }
    }

    fn slots_read(&self) -> u64 {
        self.readers.iter().map(Reader::slots_read).sum()
    }

    /// Delivers every record made before `until_ns`.
    fn drain(&mut self, until_ns: u64) {
        self.output.learn_room();
        let Self { clock, readers, joins, zipper, output: Output { pipeline, .. }, .. } = self;
        pipeline.watcher.update(&mut pipeline.pauses, pipeline.communications.ranks().unwrap_or(1));
        pipeline.drain(readers, until_ns, clock, joins, zipper);
    }

    /// Closes the threads that have ended or, at exit, all of them.
    fn retire(&mut self, all: bool) {
        let Self { clock, readers, joins, output: Output { pipeline, .. }, retired_drops, .. } =
            self;
        for mut reader in readers.extract_if(.., |reader| all || reader.is_retired()) {
            while reader.drain(clock, joins, pipeline) {}
            reader.finish(clock, joins, pipeline);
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
        self.output.overhead.taken_ns +=
            self.costs.take(system::thread_cpu_ns(), self.costs.was_in_the_way);
        let mut plan = self.begin_pass(control, true, true);
        self.drain(plan.until_ns);
        if control.is_terminated.load(SeqCst) {
            self.output.note_signal(libc::SIGTERM, self.pending());
        }
        self.retire(true);
        plan.until_ns = self.clock.now_ns();
        self.joins.finish(plan.until_ns, self.retired_drops == 0, &mut self.output.pipeline);
        self.serve(control, plan, |it, pass| it.after_drain(pass));
        self.output.pipeline.advance(Frontier::END);
        self.serve(control, plan, |it, pass| it.end_pass(pass));
        self.output.pipeline.answer(control, true);
        // The application is waiting to exit.
        self.output.overhead.taken_ns += self.costs.take(system::thread_cpu_ns(), true);
    }
}
