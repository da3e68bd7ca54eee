//! The timelines: a scene for the ranks of each job, and for the threads and tasks of some
//! processes. Their steps are not comparable, but all are on one time axis.

mod columns;
mod detail;
mod event;
mod overview;
mod phases;
mod rank_waits;
mod ranks;
mod scene;
mod spans;
mod stalls;
mod tasks;
mod threads;
mod verdicts;

use anyhow::Result;
use laggard_dump::derived::Derived;
use laggard_dump::tables::{SLICES, SPANS, TASKS, THREADS};
use laggard_report::across::Job;
use laggard_report::{Level, Origin, Report};
use laggard_run::ranks::{Clocks, World};
use laggard_run::survey::{Member, Survey};
use serde::Serialize;

use super::names::Names;
use super::{or_note, text};
use detail::Partners;
use event::Event;
use rank_waits::RankWaits;
use ranks::Ranks;
use scene::{Fit, Outline, Scanned, Scene};
use spans::Spans;
use tasks::Tasks;
use threads::Threads;
use verdicts::Verdicts;

const MOST_JOBS: usize = 4;
const MOST_PROCESSES: usize = 8;
/// A job gets as much room as this many processes.
const JOB_WEIGHT: usize = 6;
const MOST_THREADS: usize = 1 << 16;

#[derive(Default, Serialize)]
pub struct Timelines {
    scenes: Vec<Scene>,
    /// The jobs and processes that have no scene for want of room.
    omitted: usize,
    /// By finding.
    anchors: Vec<Option<Anchor>>,
    names: Names,
}

/// A finding's worst delay.
#[derive(Clone, Copy, Serialize)]
struct Anchor {
    scene: usize,
    /// Its event, unless there was no room for it or it is not in the trace.
    row: Option<usize>,
    time: i64,
    #[serde(skip)]
    misfit: u64,
}

/// Turns the times of a job's ranks, or of a lone process, into the page's.
pub struct Clock {
    job: Option<Clocks>,
    origin: i64,
    /// When the first of them started, in the page's time.
    start: i64,
}

impl Clock {
    fn of_job(survey: &Survey, tables: Option<&Derived>, world: &World) -> Result<Self> {
        let stored = tables.and_then(|tables| Clocks::stored(tables, world));
        let clocks = stored.map_or_else(|| Clocks::of(survey.run, world), Ok)?;
        let origin = clocks.start_of(world).unwrap_or(0);
        let start = world.present().map(|(_, it)| survey.start_of(&it.row)).min();
        Ok(Self { job: Some(clocks), origin, start: start.unwrap_or(0) })
    }

    fn time(&self, rank: u32, time_ns: u64) -> i64 {
        let time = self.job.as_ref().map_or(time_ns as i64, |job| job.correct(rank, time_ns));
        time.saturating_sub(self.origin).saturating_add(self.start)
    }
}

/// A process, and the rank that its clock knows it by.
#[derive(Clone, Copy)]
pub struct Stay<'a> {
    process: &'a str,
    rank: u32,
}

struct Builder<'a, 'r> {
    survey: &'a mut Survey<'r>,
    origins: &'a [&'a Origin],
    out: Timelines,
}

/// `origins` are those of the findings, and `events` is the room for all scenes together.
pub fn gather(
    survey: &mut Survey,
    report: &Report,
    origins: &[&Origin],
    events: usize,
    lacks: &mut Vec<String>,
) -> Timelines {
    let run = survey.run;
    let worlds = or_note(World::all(run), "the ranks' timelines", lacks);
    let with_clock = |world| Ok((Clock::of_job(survey, report.tables.as_ref(), world)?, world));
    let clocks = or_note(
        worlds.iter().map(with_clock).collect::<Result<Vec<_>>>(),
        "the ranks' timelines",
        lacks,
    );
    let mut jobs: Vec<_> =
        clocks.iter().zip(&report.mpi).zip(1..).filter(|((_, job), _)| job.ranks > 1).collect();
    jobs.sort_by_key(|((_, job), _)| std::cmp::Reverse(job.elapsed_ns));

    let clock_of = |member: &Member| {
        let is_its = |world: &World| {
            let rank = world.ranks.get(member.rank as usize).and_then(Option::as_ref);
            rank.is_some_and(|rank| rank.process == member.process)
        };
        clocks.iter().find(|(_, world)| is_its(world))
    };
    let has_threads = |it: &Member| {
        let is_alone = clock_of(it).is_none_or(|(_, world)| world.size() == 1);
        let has_others = || run.read(&THREADS, it.process).is_ok_and(|threads| threads.len() > 1);
        run.has(&SLICES, it.process)
            && run.rows(&SLICES, it.process).is_ok_and(|mut rows| rows.next().is_some())
            || run.has(&SPANS, it.process) && (is_alone || has_others())
    };
    let mut members: Vec<usize> =
        (0..survey.members.len()).filter(|&at| has_threads(&survey.members[at])).collect();
    members.sort_by_key(|&at| {
        let Member { rank, row, .. } = &survey.members[at];
        let first = origins.iter().position(|it| it.level != Level::Rank && it.rank == *rank);
        (first.unwrap_or(usize::MAX), *rank, std::cmp::Reverse(row.records))
    });
    let omitted =
        jobs.len().saturating_sub(MOST_JOBS) + members.len().saturating_sub(MOST_PROCESSES);
    jobs.truncate(MOST_JOBS);
    members.truncate(MOST_PROCESSES);
    members.sort_unstable();

    let room = events / (JOB_WEIGHT * jobs.len() + members.len()).max(1);
    let mut out = Timelines { omitted, anchors: vec![None; origins.len()], ..Timelines::default() };
    out.names.id("unknown");
    let mut builder = Builder { survey, origins, out };
    for (((clock, world), job), number) in jobs {
        let title =
            if worlds.len() > 1 { format!("Ranks of job {number}") } else { "Ranks".into() };
        let waits = report.tables.as_ref().map(|tables| RankWaits {
            tables,
            job: number - 1,
            start: clock.start,
        });
        if waits.is_none() {
            lacks.push(
                "the page lacks who waited for whom, because that could be stored nowhere".into(),
            );
        }
        let scene = builder.job(title, world, job, clock, waits, JOB_WEIGHT * room);
        or_note(scene, "the ranks' timelines", lacks);
    }
    for at in members {
        let member = &builder.survey.members[at];
        let (origin, start) = (member.row.start_ns as i64, builder.survey.start_of(&member.row));
        let own = Clock { job: None, origin, start };
        let clock = clock_of(member).map_or(&own, |(clock, _)| clock);
        or_note(builder.process(at, clock, room), "a process's timelines", lacks);
    }
    builder.out
}

impl Builder<'_, '_> {
    fn job(
        &mut self,
        title: String,
        world: &World,
        job: &Job,
        clock: &Clock,
        waits: Option<RankWaits>,
        room: usize,
    ) -> Result<()> {
        let ends = world
            .present()
            .map(|(at, it)| clock.time(at, it.row.start_ns.saturating_add(it.row.duration_ns)));
        let mut outline = Outline {
            title,
            lanes: world.ranks.len(),
            groups: job.groups.iter().map(|group| group.ranks.clone()).collect(),
            period: (clock.start, ends.max().unwrap_or(clock.start)),
            ..Outline::default()
        };
        let time = |origin: &Origin| {
            (origin.level == Level::Rank)
                .then(|| clock.start.saturating_add_unsigned(origin.worst.own_at_ns))
        };
        let times: Vec<_> = self.origins.iter().map(|origin| time(origin)).collect();
        let fit = |(origin, time): (&&Origin, &Option<i64>)| {
            let (rank, delay_ns, time) = (origin.rank, origin.worst.delay_ns, (*time)?);
            // Another job's rank may have an event then too, but not so long a one.
            let fit = move |it: &Event| {
                (it.lane == rank && it.start <= time && time < it.exit)
                    .then(|| delay_ns.saturating_sub(it.work_ns))
            };
            Some(Box::new(fit) as Fit)
        };
        let fits: Vec<_> = self.origins.iter().zip(&times).map(fit).collect();
        let mut ranks = Ranks::new(self.survey, world, clock, &mut self.out.names)?;
        let partners = || waits.map_or(Ok(Partners::default()), |waits| waits.partners());
        let scanned = scene::scan(&mut ranks, &outline, &fits, partners, room)?;
        let events = &scanned.detail.events;
        let verdicts = match waits {
            Some(waits) => waits.verdicts(events, |rank, context| ranks.name(rank, context))?,
            None => Verdicts { waits: vec![None; events.len()], delays: Vec::new() },
        };
        if ranks.is_approximate {
            outline.notes.push("Steps are approximate; `laggard steps` says why.");
        }
        let mut spans = scanned.spans(room / 2);
        for (rank, it) in world.present().filter(|(rank, _)| scanned.detail.has_lane(*rank)) {
            let (stay, lane_of) =
                (Stay { process: &it.process, rank }, |timeline| (timeline == 0).then_some(rank));
            spans.read(self.survey, stay, clock, &mut self.out.names, lane_of)?;
        }
        self.add(scanned, outline, spans, verdicts, &times);
        Ok(())
    }

    fn process(&mut self, member: usize, clock: &Clock, room: usize) -> Result<()> {
        let Member { process, ref row, rank } = self.survey.members[member];
        let (run, stay) = (self.survey.run, Stay { process, rank });
        let time = |since_ns: u64| clock.time(rank, row.start_ns.saturating_add(since_ns));
        let shares_rank = self.survey.members.iter().filter(|it| it.rank == rank).count() > 1;
        let title = match self.survey.members.len() {
            1 => "Threads".into(),
            _ if shares_rank => text(&format!("Threads of process {}: {}", row.pid, row.command)),
            _ => format!("Threads of rank {rank}"),
        };
        let timelines =
            run.read(&THREADS, process)?.into_iter().map(|it| it.timeline.0 as usize + 1);
        let lanes = timelines.max().unwrap_or(1).min(MOST_THREADS);
        let period = (time(0), time(row.duration_ns));
        let mut outline = Outline { title, rank: Some(rank), lanes, period, ..Outline::default() };
        if row.kept_spans.is_some() {
            outline.notes.push(
                "Only the events around anomalies were kept, and the slices with most waiting.",
            );
        } else if !run.has(&SPANS, process) {
            outline.notes.push("Without a trace there are only the slices with most waiting; `--mode trace` keeps all.");
        } else if row.traced_ns.is_some() {
            outline.notes.push("The trace reached its size limit; LAGGARD_TRACE_LIMIT raises it.");
        }
        if row.skipped.is_some() {
            outline.notes.push("To keep to the budget, frequent short events are only sampled here; `--mode trace` keeps all.");
        }
        let is_here = |it: &Origin| it.level != Level::Rank && it.rank == rank;
        let times: Vec<_> =
            self.origins.iter().map(|it| is_here(it).then(|| time(it.worst.own_at_ns))).collect();
        let has_tasks = run.rows(&TASKS, process).is_ok_and(|mut rows| rows.next().is_some());
        let room = if has_tasks { room / 2 } else { room };
        if has_tasks {
            self.tasks(stay, clock, outline.clone(), &times, room)?;
        }
        let fit = |(origin, time): (&&Origin, &Option<i64>)| {
            let (step, time) = (origin.worst.step?, (*time)?);
            let fit = move |it: &Event| {
                (it.step == step && it.start == time)
                    .then(|| u64::MAX / 2 - it.work_ns.min(u64::MAX / 2))
            };
            Some(Box::new(fit) as Fit)
        };
        let fits: Vec<_> = self.origins.iter().zip(&times).map(fit).collect();
        let mut threads = Threads::new(self.survey, stay, clock, lanes, &mut self.out.names)?;
        let scanned = scene::scan(&mut threads, &outline, &fits, || Ok(Partners::default()), room)?;
        let verdicts = threads.verdicts(&scanned.detail.events, &scanned.rows)?;
        outline.numbers = threads.numbers;
        let mut spans = scanned.spans(room / 2);
        let lane_of =
            |it: u32| ((it as usize) < lanes && scanned.detail.has_lane(it)).then_some(it);
        spans.read(self.survey, stay, clock, &mut self.out.names, lane_of)?;
        self.add(scanned, outline, spans, verdicts, &times);
        Ok(())
    }

    /// `threads` is the outline of the same process's threads.
    fn tasks(
        &mut self,
        stay: Stay,
        clock: &Clock,
        threads: Outline,
        times: &[Option<i64>],
        room: usize,
    ) -> Result<()> {
        let title = threads.title.replacen("Threads", "Tasks", 1);
        let mut outline = Outline { title, are_tasks: true, ..threads };
        let fit = |(origin, time): (&&Origin, &Option<i64>)| {
            let (delay_ns, time) =
                (origin.worst.delay_ns, time.filter(|_| origin.level == Level::Task)?);
            let fit = move |it: &Event| (it.start == time).then(|| it.own_ns.abs_diff(delay_ns));
            Some(Box::new(fit) as Fit)
        };
        let fits: Vec<_> = self.origins.iter().zip(times).map(fit).collect();
        let mut tasks = Tasks::new(self.survey, stay, clock, outline.lanes, &mut self.out.names)?;
        let scanned = scene::scan(&mut tasks, &outline, &fits, || Ok(Partners::default()), room)?;
        let verdicts = Verdicts::within_process(&scanned.detail.events, &scanned.rows);
        if tasks.lacks_steps {
            outline.notes.push(
                "Tasks whose edges were lost have no step, and are put at their graph's last.",
            );
        }
        outline.numbers = tasks.numbers;
        self.add(scanned, outline, Spans::new(Vec::new(), &[], 0), verdicts, times);
        Ok(())
    }

    /// `times` has, by finding, when its worst delay began if that may be in this scene.
    fn add(
        &mut self,
        scanned: Scanned,
        outline: Outline,
        spans: Spans,
        mut verdicts: Verdicts,
        times: &[Option<i64>],
    ) {
        for (at, anchor) in self.out.anchors.iter_mut().enumerate() {
            let misfit = scanned.found[at].map_or(u64::MAX, |(misfit, _)| misfit);
            let fits_better = anchor.is_none_or(|best| misfit < best.misfit);
            let Some(time) = times[at].filter(|_| fits_better) else { continue };
            let row = scanned.row_of(at);
            if let Some(row) = row {
                verdicts.set_worst(
                    row,
                    scanned.detail.events[row].lane,
                    self.origins[at].worst.delay_ns,
                );
            }
            *anchor = Some(Anchor { scene: self.out.scenes.len(), row, time, misfit });
        }
        self.out.scenes.push(scanned.finish(outline, spans, verdicts));
    }
}
