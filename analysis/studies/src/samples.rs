//! A run's timed samples, and the instances of regions and bursts that they fell in.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use laggard_bursts::Label;
use laggard_dump::tables::{SAMPLED_INSTANCES, SAMPLES};
use laggard_record::Kind;
use laggard_run::resolve::Frames;
use laggard_run::survey::Survey;

use crate::bursts::summary::{Cluster, commonest};
use crate::bursts::table::{Bursts, DURATION};
use crate::sheet::Words;

/// No further process is read after this many rows, which are ample for any curve.
const ENOUGH_ROWS: usize = 4_000_000;

/// One event of a sample, or a sample with none. Names are places in the lists of [`Samples`].
pub struct Reading {
    /// On its process's clock.
    pub time_ns: u64,
    /// The sampled one.
    pub line: u32,
    /// The event, and its count so far.
    pub count: Option<(u32, u64)>,
}

/// One execution of a region, or one burst.
pub struct Instance {
    /// `None` for a burst.
    pub region: Option<u32>,
    /// On its process's clock.
    pub period: Range<u64>,
    /// Each event, with its count at the start and since.
    pub counts: Vec<(u32, u64, u64)>,
}

/// One thread's samples and instances.
#[derive(Default)]
pub struct Thread {
    /// In order of time.
    readings: Vec<Reading>,
    /// In order of their ends.
    pub instances: Vec<Instance>,
}

/// The timed samples of a run.
#[derive(Default)]
pub struct Samples {
    /// By process and timeline.
    pub threads: BTreeMap<(String, u32), Thread>,
    /// The names of lines.
    pub lines: Words,
    /// The names of events.
    pub events: Words,
    /// The names of regions.
    pub regions: Words,
    /// Those of `regions` that are annotations or kernels.
    pub annotated: std::collections::BTreeSet<u32>,
    /// Whether some processes were not read.
    pub is_partial: bool,
}

impl Thread {
    /// The samples in a period, each as its readings.
    pub fn within(&self, period: &Range<u64>) -> impl Iterator<Item = &[Reading]> {
        let [from, to] = [period.start, period.end]
            .map(|ns| self.readings.partition_point(|it| it.time_ns < ns));
        self.readings[from..to].chunk_by(|a, b| a.time_ns == b.time_ns)
    }
}

impl Samples {
    /// Reads processes until there are ample.
    pub fn read(survey: &mut Survey) -> Result<Self> {
        let (run, mut all, mut frames, mut rows) =
            (survey.run, Self::default(), Frames::default(), 0);
        let processes: Vec<&str> = survey.members.iter().map(|it| it.process).collect();
        for process in processes.into_iter().filter(|it| run.has(&SAMPLES, it)) {
            if rows > ENOUGH_ROWS {
                all.is_partial = true;
                break;
            }
            let (lines, names) = (frames.lines(run, process)?, survey.names(process)?);
            let mut threads: BTreeMap<u32, Thread> = BTreeMap::new();
            for sample in run.rows(&SAMPLES, process)? {
                let sample = sample?;
                let line =
                    sample.module.map(u64::from).zip(sample.address).and_then(|it| lines.get(&it));
                let line = all.lines.id(line.map_or("unknown", String::as_str));
                let count = sample.event.map(|event| all.events.id(&event)).zip(sample.count);
                let readings = &mut threads.entry(sample.timeline.0).or_default().readings;
                readings.push(Reading { time_ns: sample.time_ns, line, count });
                rows += 1;
            }
            // The rows of an instance are adjacent.
            let mut last = None;
            for row in run.rows(&SAMPLED_INSTANCES, process)? {
                let row = row?;
                let Some(named) = names.get(row.context.index()) else { continue };
                let instances = &mut threads.entry(row.timeline.0).or_default().instances;
                let identity = Some((row.timeline, row.context, row.is_burst, row.start_ns));
                if std::mem::replace(&mut last, identity) != identity {
                    let region = (!row.is_burst).then(|| all.regions.id(&named.name));
                    all.annotated.extend(region.filter(|_| named.kind == Kind::Region));
                    let period = row.start_ns..row.start_ns + row.duration_ns;
                    instances.push(Instance { region, period, counts: Vec::new() });
                }
                if let (Some(event), Some(before), Some(count), Some(instance)) =
                    (&row.event, row.before, row.count, instances.last_mut())
                {
                    instance.counts.push((all.events.id(event), before, count));
                }
            }
            for (timeline, mut thread) in threads {
                thread.readings.sort_by_key(|it| it.time_ns);
                all.threads.insert((process.to_owned(), timeline), thread);
            }
        }
        Ok(all)
    }

    /// Each burst that has a thread here, with that and its period.
    pub fn of_bursts<'a>(&'a self, bursts: &'a Bursts) -> Vec<(usize, &'a Thread, Range<u64>)> {
        let threads: Vec<_> = bursts
            .lanes
            .iter()
            .map(|it| self.threads.get(&(it.process.clone(), it.timeline)))
            .collect();
        let durations = bursts.metric(DURATION).unwrap_or_default();
        let periods =
            bursts.start_ns.iter().zip(&*durations).map(|(&start, &ns)| start..start + ns as u64);
        let all = bursts.lane.iter().zip(periods).enumerate();
        all.filter_map(|(row, (&lane, period))| Some((row, threads[lane as usize]?, period)))
            .collect()
    }

    /// Gives each cluster the lines that were sampled in it.
    pub fn add_lines(&self, bursts: &Bursts, labels: &[Label], clusters: &mut [Cluster]) {
        let all = self.of_bursts(bursts);
        let pairs = all.iter().flat_map(|(row, thread, period)| {
            thread.within(period).map(|sample| (labels[*row], sample[0].line))
        });
        let lines = commonest(clusters.len(), pairs, &self.lines.distinct);
        clusters.iter_mut().zip(lines).for_each(|(cluster, lines)| cluster.lines = lines);
    }
}
