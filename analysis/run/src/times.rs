//! Puts every process of a run on one time axis.

use std::collections::HashMap;

use anyhow::Result;
use laggard_clocks::Clocks;
use laggard_dump::Run;

use crate::ranks::{self, World};

/// How one process's times are moved.
#[derive(Clone, Copy)]
struct Shift {
    /// The world and rank whose correction comes first, if any.
    rank: Option<(usize, u32)>,
    /// From there to Unix time.
    to_unix_ns: i64,
}

/// The axis of one run.
pub struct Times {
    /// Its MPI jobs.
    pub worlds: Vec<World>,
    clocks: Vec<Clocks>,
    shifts: HashMap<String, Shift>,
    /// The Unix time at which the first process started, which is the axis's 0.
    pub start_unix_ns: i64,
}

impl Times {
    /// Hosts that communicate are aligned by that, and others by their time of day.
    pub fn of(run: &Run) -> Result<Self> {
        let worlds = World::all(run)?;
        let (mut clocks, mut shifts, mut by_clock) = (Vec::new(), HashMap::new(), HashMap::new());
        // Processes on one clock must move alike, though the time of day drifts between their starts.
        let mut offsets = HashMap::new();
        let mut offset = |row: &laggard_dump::tables::Process| {
            let own = row.start_unix_ns.wrapping_sub(row.start_ns) as i64;
            *offsets.entry((row.host.clone(), row.clock_id.clone())).or_insert(own)
        };
        for (number, world) in worlds.iter().enumerate() {
            let found = match world.is_imported() {
                true => Clocks::default(),
                false => ranks::Clocks::of(run, world)?.0,
            };
            let is_reference = |rank| found.domain(rank).is_none_or(|it| !it.is_corrected());
            let reference = world.present().find(|(rank, _)| is_reference(*rank));
            let to_unix_ns = reference.map_or(0, |(_, member)| offset(&member.row));
            for (rank, member) in world.present() {
                let shift = Shift { rank: Some((number, rank)), to_unix_ns };
                shifts.insert(member.process.clone(), shift);
                by_clock.entry((&member.row.host, &member.row.clock_id)).or_insert(shift);
            }
            clocks.push(found);
        }
        let mut starts = Vec::new();
        for process in run.processes() {
            let (row, _) = run.process(process)?;
            let neighbour = by_clock.get(&(&row.host, &row.clock_id)).copied();
            let alone = || neighbour.unwrap_or(Shift { rank: None, to_unix_ns: offset(&row) });
            shifts.entry(process.clone()).or_insert_with(alone);
            starts.push((process, row.start_ns));
        }
        let mut times = Self { worlds, clocks, shifts, start_unix_ns: 0 };
        let unix = |(process, ns): (&String, u64)| times.unix(times.shifts[process], ns);
        // Another tool's trace has its own time 0, which may be before its first event.
        if !times.worlds.iter().any(World::is_imported) {
            times.start_unix_ns = starts.into_iter().map(unix).min().unwrap_or(0);
        }
        Ok(times)
    }

    fn unix(&self, shift: Shift, ns: u64) -> i64 {
        let correct = |(world, rank): (usize, u32)| self.clocks[world].correct(rank, ns as i64);
        shift.rank.map_or(ns as i64, correct).saturating_add(shift.to_unix_ns)
    }

    /// The map from a process's times to the axis. It keeps their order.
    pub fn axis(&self, process: &str) -> impl Fn(u64) -> u64 + use<'_> {
        let shift = self.shifts[process];
        move |ns| self.unix(shift, ns).saturating_sub(self.start_unix_ns).max(0) as u64
    }
}
