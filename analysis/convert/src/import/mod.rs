//! Makes a run from another tool's trace, a process at a time.

mod contexts;
mod records;
mod rows;
mod teams;
mod threads;

use std::cell::RefCell;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use laggard_collector::Pipeline;
use laggard_config::quote;
use laggard_dump::shared::{GROUP_END, Member, close_if_last};
use laggard_dump::tables::{
    NAMES, PROCESSES, Process, SETTINGS, SITES, Setting, THREADS, WARNINGS, Warning,
};
use laggard_dump::{JOB_FILE, ProcessWriter};
use laggard_formats::otf2::Trace;
use laggard_probe::Sink;
use laggard_progress::{Progress, remark};
use laggard_run::draft::Draft;
use laggard_run::imported::{CLOCK, ORIGIN_SETTING};

use crate::trace;
use contexts::{Contexts, Function};
use records::Shared;
use rows::Rank;
use teams::Forks;
use threads::Threads;

/// The processes that share their files.
const GROUP: usize = 128;

struct Import<'a> {
    trace: Trace,
    functions: Vec<Function>,
    draft: &'a Draft,
    job: String,
    command: String,
    /// The run's time at the trace's time 0. A run has no negative times.
    origin_ns: u64,
}

/// Makes the run `output`, which must be missing or empty, from an OTF2 trace's anchor file. Returns
/// its number of MPI ranks. What it lacks is told in remarks.
pub fn otf2(anchor: &Path, output: &Path) -> Result<u32> {
    let cannot_make = || format!("cannot make {}", output.display());
    let draft = Draft::new(output).with_context(cannot_make)?;
    let trace = trace::open(anchor);
    draft.check_signals()?;
    let (trace, job) = (trace?, format!("import-{}", std::process::id()));
    let (ranks, outline) = (trace.ranks(), trace.outline());
    trace::warnings(outline, false).iter().for_each(|warning| remark(warning));
    let mut import = Import {
        functions: outline.regions.iter().map(Function::new).collect(),
        origin_ns: outline.start_ns.min(0).unsigned_abs(),
        command: quote(anchor.as_os_str()),
        draft: &draft,
        job,
        trace,
    };
    import.write(draft.path()).with_context(cannot_make)?;
    draft.publish().with_context(cannot_make)?;
    Ok(ranks)
}

impl Import<'_> {
    fn write(&mut self, run: &Path) -> Result<()> {
        std::fs::write(run.join(JOB_FILE), format!("{}\n", self.job))?;
        let count = self.trace.outline().processes.len() as u32;
        let digits = count.to_string().len();
        let progress = Progress::start("writing processes", Some(count.into()));
        for numbers in Vec::from_iter(0..count).chunks(GROUP) {
            let group = format!("{:0digits$}{GROUP_END}", numbers[0]);
            for &number in numbers {
                let mut writer = ProcessWriter::new(
                    run.into(),
                    self.job.clone(),
                    format!("{group}-{number:0digits$}"),
                    if number < self.trace.ranks() { number } else { 0 },
                );
                writer.member = Member::join(run, writer.name())?;
                self.write_process(number, writer)?;
                progress.advance(1);
            }
            close_if_last(run, &group, &self.job)?;
        }
        Ok(())
    }

    fn write_process(&mut self, number: u32, writer: ProcessWriter) -> Result<()> {
        let ranks = Some(self.trace.ranks()).filter(|ranks| number < *ranks);
        let has_start = self.functions.iter().any(|it| it.initializes);
        let shared = RefCell::new(Shared {
            contexts: Contexts::new(&self.functions),
            forks: Forks::default(),
            rank: ranks.map(|ranks| Rank::new(number, ranks, has_start)),
            origin_ns: self.origin_ns,
        });
        let mut pipeline =
            Pipeline::new(writer, |id| shared.borrow().contexts.describe(id), u64::MAX);
        let mut threads = Threads::new(&self.trace.outline().processes[number as usize].threads);
        let mut batch = Vec::new();
        loop {
            self.draft.check_signals()?;
            let turn = threads.turn(&mut self.trace, &mut shared.borrow_mut(), &mut batch)?;
            let Some(frontier) = turn else { break };
            batch.drain(..).for_each(|record| pipeline.record(record));
            pipeline.advance(frontier);
        }
        let flushed = pipeline.flush_trace(true);
        flushed.error.map_or(Ok(()), Err)?;
        ensure!(flushed.whole && flushed.unwritten == 0, "some rows could not be written");
        pipeline.write_summaries()?;

        let (start_ns, end_ns) = threads.times_ns().unwrap_or((self.origin_ns, self.origin_ns));
        let process = Process {
            host: self.trace.outline().processes[number as usize].host.clone(),
            command: self.command.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            clock: CLOCK.into(),
            start_ns,
            start_unix_ns: start_ns,
            duration_ns: end_ns - start_ns,
            records: pipeline.records(),
            complete: true,
            ranks,
            ..Process::default()
        };
        let (writer, contexts) = (&mut pipeline.writer, &shared.borrow().contexts);
        writer.replace(&NAMES, contexts.all())?;
        writer.replace(&THREADS, threads.rows(start_ns))?;
        let sites = contexts.sites();
        if !sites.is_empty() {
            writer.replace(&SITES, sites)?;
        }
        let origin = Setting { name: ORIGIN_SETTING.into(), value: self.origin_ns.to_string() };
        writer.replace(&SETTINGS, [origin])?;
        let mut warnings =
            if number == 0 { trace::warnings(self.trace.outline(), false) } else { Vec::new() };
        warnings.extend(contexts.warning());
        if !warnings.is_empty() {
            writer.replace(&WARNINGS, warnings.into_iter().map(|text| Warning { text }))?;
        }
        writer.replace(&PROCESSES, [process])?;
        Ok(writer.member.take().map_or(Ok(()), Member::leave)?)
    }
}
