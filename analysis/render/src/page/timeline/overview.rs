//! A whole scene in fixed memory: sums for bands of lanes, by step and by time.

use serde::Serialize;

use super::event::Event;
use crate::page::rounded;

const COLUMNS: usize = 512;
const BANDS: usize = 48;

/// A cell's lateness, weighted, and the sum of the weights. By time, also that spent in calls.
#[derive(Clone, Copy, Default)]
struct Cell {
    lateness: f64,
    weight: f64,
    waiting: f64,
}

pub struct Overview {
    band_of: Vec<u32>,
    bands: usize,
    /// By column, and then band.
    by_step: Vec<Cell>,
    by_time: Vec<Cell>,
    /// It doubles whenever the steps outgrow the columns.
    steps_per_column: u64,
    period: (i64, i64),
    /// By column of steps: the event in which most lateness began.
    pub worst: Vec<Option<Event>>,
    /// By column of steps: how many events had come with its last.
    reached: Vec<u64>,
    pub events: u64,
    pub last_step: u64,
}

/// By column, and then band. -1 is a cell without events.
#[derive(Serialize)]
pub struct Grids {
    band_of: Vec<u32>,
    bands: usize,
    steps_per_column: u64,
    ns_per_column: f64,
    step_lateness: Vec<i64>,
    time_lateness: Vec<i64>,
    /// In percent.
    time_waiting: Vec<i64>,
}

impl Overview {
    /// A band is some lanes of one group, in order. `groups` need not hold every lane.
    pub fn new(lanes: usize, groups: &[Vec<u32>], period: (i64, i64)) -> Self {
        let (mut band_of, mut bands, each) =
            (vec![u32::MAX; lanes], 0, lanes.div_ceil(BANDS).max(1));
        for group in groups.iter().map(Some).chain([None]) {
            let rest =
                || (0..lanes as u32).filter(|&lane| band_of[lane as usize] == u32::MAX).collect();
            for band in group.cloned().unwrap_or_else(rest).chunks(each) {
                band.iter().for_each(|&lane| band_of[lane as usize] = bands);
                bands += 1;
            }
        }
        let (bands, cells) = (bands as usize, vec![Cell::default(); COLUMNS * bands as usize]);
        Self {
            band_of,
            bands,
            by_step: cells.clone(),
            by_time: cells,
            steps_per_column: 2,
            period,
            worst: vec![None; COLUMNS],
            reached: vec![0; COLUMNS],
            events: 0,
            last_step: 0,
        }
    }

    fn ns_per_column(&self) -> f64 {
        (self.period.1 as f64 - self.period.0 as f64).max(1.0) / COLUMNS as f64
    }

    pub fn add(&mut self, event: &Event) {
        while event.step / self.steps_per_column >= COLUMNS as u64 {
            self.halve();
        }
        (self.events, self.last_step) = (self.events + 1, self.last_step.max(event.step));
        let (band, column) = (
            self.band_of[event.lane as usize] as usize,
            (event.step / self.steps_per_column) as usize,
        );
        self.reached[column] = self.events;
        let cell = &mut self.by_step[column * self.bands + band];
        (cell.lateness, cell.weight) =
            (cell.lateness + event.lateness_ns as f64, cell.weight + 1.0);
        if self.worst[column].as_ref().is_none_or(|worst| event.own_ns > worst.own_ns) {
            self.worst[column] = Some(*event);
        }
        let width = self.ns_per_column();
        let [start, enter, exit] = [event.start, event.enter, event.exit]
            .map(|time| (time as f64 - self.period.0 as f64) / width);
        for column in start as usize..=(exit as usize).min(COLUMNS - 1) {
            let inside = |from: f64, to: f64| {
                (to.min(column as f64 + 1.0) - from.max(column as f64)).max(0.0)
            };
            let cell = &mut self.by_time[column * self.bands + band];
            cell.lateness += event.lateness_ns as f64 * inside(start, enter);
            cell.weight += inside(start, enter);
            cell.waiting += inside(enter, exit);
        }
    }

    /// How many events a scan must pass on to have given all up to a step.
    pub fn events_through(&self, step: u64) -> u64 {
        let columns = (step / self.steps_per_column).saturating_add(1);
        self.reached.iter().take(columns as usize).copied().max().unwrap_or(0)
    }

    fn halve(&mut self) {
        for column in 0..COLUMNS {
            let reached = std::mem::take(&mut self.reached[column]);
            self.reached[column / 2] = self.reached[column / 2].max(reached);
            let worst = [self.worst[column].take(), self.worst[column / 2]];
            self.worst[column / 2] = worst.into_iter().flatten().max_by_key(|it| it.own_ns);
            for band in 0..self.bands {
                let from = std::mem::take(&mut self.by_step[column * self.bands + band]);
                let to = &mut self.by_step[column / 2 * self.bands + band];
                (to.lateness, to.weight) = (to.lateness + from.lateness, to.weight + from.weight);
            }
        }
        self.steps_per_column *= 2;
    }

    pub fn grids(self) -> Grids {
        let mean = |it: &Cell| {
            if it.weight > 0.0 { rounded((it.lateness / it.weight) as u64) as i64 } else { -1 }
        };
        let waiting = |it: &Cell| match it.weight + it.waiting {
            0.0 => -1,
            all => (100.0 * it.waiting / all).round() as i64,
        };
        Grids {
            ns_per_column: self.ns_per_column(),
            step_lateness: self.by_step.iter().map(mean).collect(),
            time_lateness: self.by_time.iter().map(mean).collect(),
            time_waiting: self.by_time.iter().map(waiting).collect(),
            band_of: self.band_of,
            bands: self.bands,
            steps_per_column: self.steps_per_column,
        }
    }
}
