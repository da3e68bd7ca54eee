//! Makes a run from another tool's trace, a rank at a time.

mod contexts;
mod records;

use std::cell::RefCell;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use laggard_collector::Pipeline;
use laggard_config::quote;
use laggard_dump::shared::{GROUP_END, Member, close_if_last};
use laggard_dump::tables::{
    NAMES, PROCESSES, Process, SETTINGS, Setting, THREADS, WARNINGS, Warning,
};
use laggard_dump::{JOB_FILE, ProcessWriter};
use laggard_formats::otf2::Trace;
use laggard_probe::Sink;
use laggard_progress::{Progress, remark};
use laggard_record::{Frontier, Thread, TimelineId};
use laggard_run::draft::Draft;
use laggard_run::imported::{CLOCK, ORIGIN_SETTING};

use crate::trace;
use contexts::{Contexts, Function};
use records::Records;

/// Events between two writes.
const BATCH: usize = 16_384;
/// The ranks that share their files.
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
/// its number of ranks. What it lacks is told in remarks.
pub fn otf2(anchor: &Path, output: &Path) -> Result<u32> {
    let cannot_make = || format!("cannot make {}", output.display());
    let draft = Draft::new(output).with_context(cannot_make)?;
    let trace = trace::open(anchor);
    draft.check_signals()?;
    let (trace, job) = (trace?, format!("import-{}", std::process::id()));
    let (ranks, outline) = (trace.ranks(), trace.outline());
    trace::warnings(outline).iter().for_each(|warning| remark(warning));
    let mut import = Import {
        functions: outline.functions.iter().map(|name| Function::new(name)).collect(),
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
        let digits = self.trace.ranks().to_string().len();
        let progress = Progress::start("writing ranks", Some(self.trace.ranks().into()));
        for ranks in Vec::from_iter(0..self.trace.ranks()).chunks(GROUP) {
            let group = format!("{:0digits$}{GROUP_END}", ranks[0]);
            for &rank in ranks {
                let mut writer = ProcessWriter::new(
                    run.into(),
                    self.job.clone(),
                    format!("{group}-{rank:0digits$}"),
                    rank,
                );
                writer.member = Member::join(run, writer.name())?;
                self.write_rank(rank, writer)?;
                progress.advance(1);
            }
            close_if_last(run, &group, &self.job)?;
        }
        Ok(())
    }

    fn write_rank(&mut self, rank: u32, writer: ProcessWriter) -> Result<()> {
        let contexts = RefCell::new(Contexts::new(&self.functions));
        let mut pipeline = Pipeline::new(writer, |id| contexts.borrow().describe(id), u64::MAX);
        let mut records = Records::new(rank, self.trace.ranks(), self.origin_ns);
        let (mut batch, mut has_more) = (Vec::new(), true);
        while has_more {
            self.draft.check_signals()?;
            has_more = self.trace.read(rank, BATCH, |event| {
                records.push(event, &mut contexts.borrow_mut(), &mut batch);
            })?;
            if !has_more {
                records.finish(&mut batch);
            }
            batch.drain(..).for_each(|record| pipeline.record(record));
            // One thread's records come in order, so nothing need be held back.
            pipeline.advance(Frontier::END);
        }
        let flushed = pipeline.flush_trace(true);
        flushed.error.map_or(Ok(()), Err)?;
        ensure!(flushed.whole && flushed.unwritten == 0, "some rows could not be written");
        pipeline.write_summaries()?;

        let (start_ns, end_ns) = records.times_ns();
        let process = Process {
            host: self.trace.outline().hosts[rank as usize].clone(),
            command: self.command.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            clock: CLOCK.into(),
            start_ns,
            start_unix_ns: start_ns,
            duration_ns: end_ns - start_ns,
            records: pipeline.records(),
            complete: true,
            ranks: Some(self.trace.ranks()),
            ..Process::default()
        };
        let (writer, contexts) = (&mut pipeline.writer, contexts.borrow());
        writer.replace(&NAMES, contexts.all())?;
        writer.replace(&THREADS, [Thread { timeline: TimelineId(0), tid: 0, start_ns }])?;
        let origin = Setting { name: ORIGIN_SETTING.into(), value: self.origin_ns.to_string() };
        writer.replace(&SETTINGS, [origin])?;
        let mut warnings =
            if rank == 0 { trace::warnings(self.trace.outline()) } else { Vec::new() };
        warnings.extend(contexts.warning());
        if !warnings.is_empty() {
            writer.replace(&WARNINGS, warnings.into_iter().map(|text| Warning { text }))?;
        }
        writer.replace(&PROCESSES, [process])?;
        Ok(writer.member.take().map_or(Ok(()), Member::leave)?)
    }
}
