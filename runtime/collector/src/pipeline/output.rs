//! A process's files: what is written at the start, at each flush, and at exit.

use std::fs;
use std::io;
use std::path::Path;

use laggard_dump::tables::*;
use laggard_dump::{Appender, ProcessWriter, Purpose};
use laggard_probe::{monotonic_ns, registry};
use laggard_record::{Communication, Context, ContextId, Module, Thread};

use crate::host::control::Closed;
use crate::host::home::Home;
use crate::host::session::{Beginning, Config};
use crate::host::voice::Voice;
use crate::host::{silence, system};
use crate::pipeline::Pipeline;
use crate::pipeline::identity;
use crate::pipeline::overhead::Overhead;
use crate::pipeline::watcher::Watcher;
use crate::services;

pub(crate) struct Output {
    pub pipeline: Pipeline<fn(ContextId) -> Option<Context>>,
    pub overhead: Overhead,
    config: &'static Config,
    home: Home,
    voice: Voice,
    process: Process,
    is_introduced: bool,
    threads: Appender<Thread>,
    has_thread: bool,
    pending: Vec<Communication>,
    contexts_written: u32,
    modules_written: usize,
    warnings: Vec<String>,
    warnings_written: usize,
    /// The first, as it was told.
    write_error: Option<String>,
    /// The CPU time of the thread that collects, when it was last added to the process's row.
    counted_cpu_ns: u64,
}

impl Output {
    /// Claims the directory and writes what is known already, so that even an early kill leaves a
    /// run that opens. A full disk is no failure: there may be room later.
    /// `on_claim` is called once the run shows that the process exists.
    pub fn create(
        config: &'static Config,
        beginning: &Beginning,
        on_claim: impl FnOnce(),
    ) -> io::Result<Self> {
        let Config { settings, job, rank, .. } = config;
        let watcher = Watcher::new(settings.evidence);
        let mut process = identity::process(config, beginning);
        let services = services::open(settings, &mut process);
        let (home, warning) = Home::claim(config, beginning, &process.host)?;
        on_claim();
        let writer =
            ProcessWriter::new(home.directory.clone(), job.clone(), home.name.clone(), *rank);
        let trace_limit = if settings.traces() { settings.trace_limit } else { 0 };
        let mut output = Self {
            pipeline: Pipeline::new(writer, registry::describe, trace_limit),
            overhead: Overhead::new(!settings.counters.is_empty(), settings.thinning_budget()),
            config,
            home,
            voice: Voice::new(config, beginning.is_first),
            process,
            is_introduced: false,
            threads: Appender::new(THREADS),
            has_thread: false,
            pending: Vec::new(),
            contexts_written: 0,
            modules_written: 0,
            warnings: settings.warnings.clone(),
            warnings_written: 0,
            write_error: None,
            counted_cpu_ns: system::thread_cpu_ns(),
        };
        output.pipeline.watcher = watcher;
        output.pipeline.services = services;
        output.pipeline.communications.limit = settings.communication_limit;
        let introduced = output.introduce();
        output.note_error(introduced.err());
        output.warn(warning);
        output.home.offer_copy(true);
        registry::scan_modules();
        Ok(output)
    }

    /// Writes the tables that never change, unless that is done.
    fn introduce(&mut self) -> io::Result<()> {
        if self.is_introduced {
            return Ok(());
        }
        self.home.settle(&mut self.pipeline.writer)?;
        self.voice.meeting_place = Some(self.home.meeting_place());
        let writer = &mut self.pipeline.writer;
        writer.move_to(self.home.directory.clone());
        writer.replace(&PROCESSES, [self.process.clone()])?;
        writer.replace(&SETTINGS, identity::applied_settings(self.config))?;
        writer.replace(&CPUS, laggard_sensors::cpus(Path::new(laggard_sensors::SYSTEM_ROOT)))?;
        let (common, host) = (&self.home.common, &self.process.host);
        self.pipeline.services.each(writer, |it, writer| it.join_host(common, host, writer));
        self.is_introduced = true;
        Ok(())
    }

    pub fn add_thread(&mut self, thread: Thread, has_ended: bool) {
        self.pipeline.is_alone = !std::mem::replace(&mut self.has_thread, true);
        self.pipeline.services.each(&mut self.pipeline.writer, |it, _| it.add_thread(thread));
        if !has_ended {
            self.pipeline.watcher.add(thread);
        }
        self.threads.push(thread, &mut self.pipeline.writer);
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.voice.remark(&warning);
                self.warnings.push(warning);
            }
        }
    }

    /// Call on the thread that carries on after a pause.
    pub fn resume(&mut self) {
        self.counted_cpu_ns = system::thread_cpu_ns();
        let paused_ns = monotonic_ns() - self.process.start_ns - self.process.duration_ns;
        let (Pipeline { services, writer, .. }, mut warnings) = (&mut self.pipeline, Vec::new());
        services.each(writer, |it, _| warnings.extend(it.resume(paused_ns)));
        self.warn(warnings);
    }

    /// Call before each pass: a flood of calls may fill a small room before the next flush.
    pub fn learn_room(&mut self) {
        self.home.inform(&mut self.pipeline.writer, false);
        self.pipeline.communications.fit_limit(&self.pipeline.writer);
    }

    /// Whether MPI has started since the last flush.
    pub fn has_new_rank(&self) -> bool {
        self.process.ranks != self.pipeline.communications.ranks()
    }

    /// `pending` are the MPI calls that threads are in now.
    pub fn flush(&mut self, dropped: u64, pending: Vec<Communication>) {
        self.voice.catch_up();
        self.pending = pending;
        self.write(dropped, false);
        self.home.offer_copy(false);
    }

    /// Call after a flush that the application asked for.
    pub fn hurry(&mut self) {
        self.home.offer_copy(true);
    }

    /// Call before the threads' open regions are ended, which is then no fault of the program's.
    pub fn note_signal(&mut self, signal: libc::c_int, pending: Vec<Communication>) {
        self.warn(registry::warnings());
        (self.process.signal, self.pending) = (Some(signal as u32), pending);
    }

    pub fn close(mut self, dropped: u64) -> Option<Closed> {
        if self.process.signal.is_none() {
            self.pending.clear();
        }
        registry::scan_modules();
        self.warn(silence::openmp_obstacle().map(String::from));
        self.warn(laggard_probe::failure());
        let is_written = self.write(dropped, true);
        self.home.release_reserve(&mut self.pipeline.writer);
        let is_stored = is_written || self.write(dropped, true);
        self.home.inform(&mut self.pipeline.writer, true);
        if self.note_ends() {
            let status = self.write_status();
            self.note_error(status.err());
        }
        let lost = dropped + self.process.unwritten;
        match self.write_error.as_ref().filter(|_| !is_stored) {
            Some(error) => self.voice.complain(&format!(
                "the run could not be finished, and lacks at least {lost} of a process's records: {error}"
            )),
            None if lost > 0 => self
                .voice
                .remark(&format!("{lost} records were dropped; the report says what that affects")),
            None => {}
        }
        self.voice.catch_up();
        let has_sites = self.config.settings.memory
            || self.config.settings.stacks
            || self.config.settings.samples
            || self.config.settings.explore
            || contexts().any(|context| context.address.is_some());
        let directory =
            self.home.close(&mut self.pipeline.writer).map_err(|why| self.voice.complain(&why));
        self.voice.catch_up();
        Some(Closed { directory: directory.ok().filter(|_| self.is_introduced)?, has_sites })
    }

    /// Returns whether all was written that is not counted as lost.
    fn write(&mut self, dropped: u64, close: bool) -> bool {
        self.process.duration_ns = monotonic_ns() - self.process.start_ns;
        self.home.inform(&mut self.pipeline.writer, false);
        // Names come first, so that a kill leaves no row that refers to an unknown one.
        let names = self.introduce().and_then(|()| self.write_names());
        let trace = self
            .pipeline
            .flush_trace(close)
            .and(self.threads.flush(&mut self.pipeline.writer, close));
        let summaries = names.and(self.pipeline.write_summaries()).and(self.write_mpi_status());
        crate::pipeline::usage::fill(&mut self.process, !self.config.settings.counters.is_empty());
        let Pipeline { services, writer, watcher, .. } = &mut self.pipeline;
        // The application's own events are whole without its samples.
        let sampled = watcher.write_spots(writer, close);
        let services = services
            .write_each(writer, |it, writer| it.write_summaries(&mut self.process, writer, close));
        let is_whole = trace.whole && summaries.is_ok() && services.whole;

        self.note_ends();
        self.process.causes_refused.clone_from(&self.pipeline.watcher.refusal);
        self.process.records = self.pipeline.records();
        let Pipeline { analysis, skipped, tally, watcher, .. } = &self.pipeline;
        self.overhead.sampled_ns = watcher.sampled_ns;
        self.process.skipped = Some(*skipped).filter(|&count| count > 0);
        self.process.overhead_ns =
            Some(self.overhead.total_ns(analysis, tally, self.process.duration_ns));
        self.process.dropped = dropped;
        self.process.unqueued = Some(registry::unplaced().min(dropped)).filter(|&count| count > 0);
        self.process.paused_ns =
            self.pipeline.pauses.total_ns(self.process.start_ns + self.process.duration_ns);
        self.process.unwritten += trace.unwritten + services.unwritten;
        let before_ns = std::mem::replace(&mut self.counted_cpu_ns, system::thread_cpu_ns());
        self.process.collector_ns += self.counted_cpu_ns - before_ns;
        let has_run_out = self.process.signal.is_none() && laggard_probe::failure().is_none();
        self.process.complete = close && is_whole && has_run_out;
        self.note_error(summaries.err().or(trace.error).or(services.error).or(sampled.err()));
        let status = self.write_status();
        let is_stored = is_whole && status.is_ok();
        self.note_error(status.err());
        is_stored
    }

    fn write_mpi_status(&mut self) -> io::Result<()> {
        let Pipeline { communications, writer, .. } = &mut self.pipeline;
        self.process.ranks = communications.ranks();
        communications.write_pending(&self.pending, writer)
    }

    /// Notes which tables have ended early, and why. Returns whether that is news.
    fn note_ends(&mut self) -> bool {
        let Self { pipeline, process, config: Config { settings, .. }, .. } = self;
        let (before, mut warnings) = ((process.traced_ns, process.communicated_ns), Vec::new());
        let has_ended = |purpose| pipeline.writer.has_ended(purpose);
        if settings.traces() && (has_ended(Purpose::Trace) || !pipeline.is_tracing()) {
            process.traced_ns.get_or_insert(process.duration_ns);
            let limit = settings.trace_limit;
            warnings.extend((!has_ended(Purpose::Trace)).then(|| format!(
                "the trace reached its limit of {limit} bytes, so only summaries cover the rest of the run; LAGGARD_TRACE_LIMIT sets it"
            )));
        }
        if has_ended(Purpose::Calls) || pipeline.communications.is_cut() {
            process.communicated_ns.get_or_insert(process.duration_ns);
        }
        let lacks = [
            (
                Purpose::Trace,
                "events and samples end early, and only summaries cover the rest of the run",
            ),
            (
                Purpose::Log,
                "the lists of threads, anomalies, checkpoints and hosts' load end early",
            ),
        ];
        warnings.extend(lacks.iter().filter(|it| has_ended(it.0)).map(|(_, lack)| {
            format!("the job's share of the disk ran short, so {lack}; LAGGARD_DISK_SHARE sets it")
        }));
        let is_news = before != (process.traced_ns, process.communicated_ns);
        self.warn(warnings);
        is_news || self.warnings.len() > self.warnings_written
    }

    fn note_error(&mut self, error: Option<io::Error>) {
        if let Some(error) = error.filter(|_| self.write_error.is_none()) {
            let directory = self.home.shown().display();
            let told = self.write_error.insert(format!("cannot write to {directory}: {error}"));
            let warning = format!("{told}; what cannot be written is counted as lost");
            self.warn([warning]);
        }
    }

    fn write_names(&mut self) -> io::Result<()> {
        let writer = &mut self.pipeline.writer;
        if registry::describe(ContextId(self.contexts_written)).is_some() {
            let mut count = 0;
            writer.replace(&NAMES, contexts().inspect(|_| count += 1))?;
            let launches = || (0..count).filter_map(|id| registry::describe_launch(ContextId(id)));
            if launches().next().is_some() {
                writer.replace(&laggard_dump::tables::LAUNCHES, launches())?;
            }
            self.contexts_written = count;
        }
        let modules = registry::modules();
        if modules.len() > self.modules_written {
            let count = modules.len();
            writer.replace(&MODULES, modules.into_iter().map(with_full_path))?;
            self.modules_written = count;
        }
        Ok(())
    }

    /// The process's row is written even if the warnings cannot be, since it counts the losses.
    fn write_status(&mut self) -> io::Result<()> {
        if self.process.signal.is_none() {
            self.warn(registry::warnings());
        }
        let mut warned = Ok(());
        if self.warnings.len() > self.warnings_written {
            let rows = self.warnings.iter().map(|text| Warning { text: text.clone() });
            warned = self.pipeline.writer.replace(&WARNINGS, rows);
            self.warnings_written = if warned.is_ok() { self.warnings.len() } else { 0 };
        }
        self.pipeline.writer.replace(&PROCESSES, [self.process.clone()]).and(warned)
    }
}

pub(crate) fn contexts() -> impl Iterator<Item = Context> {
    (0..).map_while(|id| registry::describe(ContextId(id)))
}

fn with_full_path(module: Module) -> Module {
    // Once the main thread has left, only a living thread's own entry has the executable.
    let own = ["/proc/self/exe", "/proc/thread-self/exe"].into_iter();
    let executable = || own.clone().find(|link| fs::read_link(link).is_ok()).unwrap_or_default();
    let path = if module.path.is_empty() { executable() } else { &module.path };
    match system::real_path(path).or_else(|_| fs::read_link(path)) {
        Ok(path) => Module { path: path.to_string_lossy().into_owned(), ..module },
        Err(_) => module,
    }
}
