//! Looks at a run again and again, reading each call only once.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_dump::tables::PROCESSES;
use laggard_dump::{JOB_FILE, Run};
use laggard_run::exits::LAUNCHER;
use laggard_run::liveness::{SILENCE, SKEW, age_of_file, is_running_here};
use laggard_run::ranks::{Deadline, World};
use laggard_run::resolve::Resolver;

use crate::Report;
use crate::across::{self, Across, Found};
use crate::assemble::with_jobs;
use crate::names::Names;
use crate::processes::Processes;

/// Origins are *current* if they caused waiting in this many looks.
pub const RECENT_LOOKS: usize = 5;

/// A run as it is at one moment.
pub struct Look {
    /// It has neither the hosts' load nor what the job used.
    pub report: Rc<Report>,
    /// The report of [`RECENT_LOOKS`] looks ago.
    pub earlier: Option<Rc<Report>>,
    /// Whether every process has ended or fallen silent.
    pub is_over: bool,
}

/// A job's analysis, and what it was started with.
struct Followed {
    across: Across,
    /// Each rank's process, and whether that has fallen silent.
    members: Vec<Option<(String, bool)>>,
    length_ns: u64,
}

/// Follows one run.
#[derive(Default)]
pub struct Follower {
    resolver: Resolver,
    names: Names,
    jobs: Vec<Followed>,

    /// For each process: how far it had come, and since when.
    progress: HashMap<String, (u64, Instant)>,
    reports: std::collections::VecDeque<Rc<Report>>,
}

impl Follower {
    /// Reads what is new. `run` is the same run each time, freshly opened.
    pub fn look(&mut self, run: &Run) -> Result<Look> {
        let mut is_over = !run.processes().is_empty()
            || run.has(&laggard_dump::tables::WARNINGS, LAUNCHER)
            || !run.lost().is_empty() && age_of_file(&run.path().join(PROCESSES.name)) > SILENCE
            || age_of_file(&run.path().join(JOB_FILE)) > SKEW;
        let mut silent = std::collections::HashSet::new();
        for process in run.processes().iter().filter(|it| !run.has_finished(it)) {
            let (row, _) = run.process(process)?;
            let is_dead = is_running_here(&row) == Some(false);
            match !is_dead && self.silence(run, process, row.duration_ns) < SILENCE {
                true => is_over = false,
                false => _ = silent.insert(process),
            }
        }

        let worlds = World::all(run)?;
        self.jobs.truncate(worlds.len());
        for (at, world) in worlds.iter().enumerate() {
            let members: Vec<_> = world
                .ranks
                .iter()
                .map(|rank| {
                    rank.as_ref().map(|it| (it.process.clone(), silent.contains(&it.process)))
                })
                .collect();
            let length_ns =
                world.present().map(|(_, rank)| rank.row.duration_ns).max().unwrap_or(0);
            // Clocks drift, so those of several hosts are set again whenever the run has doubled.
            let clocks: std::collections::HashSet<_> =
                world.present().map(|(_, rank)| (&rank.row.host, &rank.row.clock_id)).collect();
            let still_holds = |job: &Followed| {
                job.members == members && (clocks.len() == 1 || length_ns / 2 < job.length_ns)
            };
            if !self.jobs.get(at).is_some_and(still_holds) {
                self.jobs.truncate(at);
                self.jobs.push(Followed {
                    across: Across::new(
                        &Analyst::alone(),
                        run,
                        world.clone(),
                        &mut Deadline::default(),
                    )?,
                    members,
                    length_ns,
                });
            }
        }
        let processes = Processes::read(run, &mut self.resolver, &mut self.names, false)?;
        let mut summaries = Vec::new();
        for (job, world) in self.jobs.iter_mut().zip(worlds) {
            let running: Vec<bool> = world
                .ranks
                .iter()
                .map(|rank| {
                    rank.as_ref()
                        .is_some_and(|it| !it.row.complete && !silent.contains(&it.process))
                })
                .collect();
            let look = across::Look {
                analyst: &Analyst::alone(),
                run,
                names: &self.names,
                is_running: &|rank| running[rank as usize],
                deadline: &mut Deadline::default(),
                take_waits: &mut |_| Ok(()),
            };
            let found = job.across.update(world.clone(), look)?;
            summaries.extend(Found::summary([found]).map(|summary| (world, summary)));
        }
        let report = with_jobs(run, &mut self.resolver, &self.names, processes, summaries, false)?;
        let report = Rc::new(report);

        let earlier =
            if self.reports.len() == RECENT_LOOKS { self.reports.pop_front() } else { None };
        self.reports.push_back(report.clone());
        Ok(Look { report, earlier, is_over })
    }

    /// How long a process has been at the same point. At first sight, its file's age tells.
    fn silence(&mut self, run: &Run, process: &str, duration_ns: u64) -> Duration {
        let (known_ns, since) = self.progress.entry(process.to_owned()).or_insert_with(|| {
            let file = run.file(&PROCESSES, process);
            let age = if run.has_packed(process) { SILENCE } else { age_of_file(&file) };
            (duration_ns, Instant::now().checked_sub(age.min(SILENCE)).unwrap_or_else(Instant::now))
        });
        if std::mem::replace(known_ns, duration_ns) != duration_ns {
            *since = Instant::now();
        }
        since.elapsed()
    }
}
