//! A job that computes, checkpoints, fails and restarts, one event at a time. It shares no code
//! with the models.

use fastrand::Rng;
use laggard_checkpoint::{Level, Schedule};

const BATCHES: usize = 40;
const INTERVALS_IN_A_BATCH: u64 = 5_000;

struct Job<'a> {
    levels: &'a [Level],
    schedule: &'a Schedule,
    random: Rng,
    now: f64,
    /// The intervals done at each checkpoint that is still of use, and its level.
    saved: Vec<(u64, usize)>,
    /// The checkpoints that are being copied to the last level, and for how much longer.
    flushes: Vec<(u64, f64)>,
}

impl Job<'_> {
    /// Lets `length` pass, or less if a failure comes first. Returns that failure's level.
    fn spend(&mut self, length: f64) -> Option<usize> {
        let arrivals = self.levels.iter().map(|it| -(1.0 - self.random.f64()).ln() / it.rate);
        let (level, after) = arrivals.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        self.now += after.min(length);
        (after < length).then_some(level)
    }

    fn level_after(&self, mut done: u64) -> usize {
        for (level, &count) in self.schedule.counts.iter().enumerate() {
            if !done.is_multiple_of(u64::from(count) + 1) {
                return level;
            }
            done /= u64::from(count) + 1;
        }
        self.levels.len() - 1
    }

    fn recover(&mut self, mut needed: usize) {
        let top = self.levels.len() - 1;
        loop {
            while self.saved.last().unwrap().1 < needed {
                self.saved.pop();
            }
            let (done, level) = *self.saved.last().unwrap();
            if level == top {
                self.flushes.retain(|flush| flush.0 <= done);
            }
            match self.spend(self.levels[level].restart) {
                None => return,
                Some(failure) if failure < level => {}
                Some(failure) => needed = failure.max(level + 1).min(top),
            }
        }
    }

    /// With one level there is nothing to fall back on while the copy is under way.
    fn lone_interval(&mut self, latency: f64) {
        let (done, step) = (self.saved[0].0, self.schedule.interval + self.levels[0].cost);
        let mut length = step;
        while self.spend(length).is_some() {
            self.recover(0);
            length = step + latency;
        }
        self.saved[0].0 = done + 1;
    }

    fn interval(&mut self) {
        let (top, done) = (self.levels.len() - 1, self.saved.last().unwrap().0 + 1);
        let (mut level, latency) = (self.level_after(done), self.levels[top].latency);
        if let Some(latency) = latency.filter(|_| top == 0) {
            return self.lone_interval(latency);
        }
        let flush = latency.filter(|_| level == top);
        level -= usize::from(flush.is_some());
        let extra = flush.map_or(0.0, |_| self.levels[top].cost);
        if let Some(failure) = self.spend(self.schedule.interval + self.levels[level].cost + extra)
        {
            return self.recover(failure);
        }
        self.saved.push((done, level));
        // A flush advances with the segments that end, and is seen to be done at such an end.
        if latency.is_some() && level == top - 1 {
            let intervals = self.schedule.intervals(level) as u64;
            let stops = (1..intervals).map(|at| self.levels[self.level_after(at)].cost);
            let segment = intervals as f64 * self.schedule.interval
                + stops.sum::<f64>()
                + self.levels[level].cost;
            self.flushes.iter_mut().for_each(|flush| flush.1 -= segment);
            self.flushes.extend(flush.map(|latency| (done, latency)));
            for (copied, _) in self.flushes.extract_if(.., |flush| flush.1 <= 0.0) {
                self.saved.retain(|saved| saved.0 >= copied);
                self.saved[0].1 = top;
            }
        } else if level == top {
            self.saved = vec![(done, top)];
        }
    }
}

/// The efficiency, and its standard error.
pub fn efficiency(levels: &[Level], schedule: &Schedule, seed: u64) -> (f64, f64) {
    let (random, saved) = (Rng::with_seed(seed), vec![(0, levels.len() - 1)]);
    let mut job = Job { levels, schedule, random, now: 0.0, saved, flushes: Vec::new() };
    let slowdowns = [(); BATCHES].map(|()| {
        let (start, safe) = (job.now, job.saved[0].0);
        while job.saved[0].0 < safe + INTERVALS_IN_A_BATCH {
            job.interval();
        }
        (job.now - start) / ((job.saved[0].0 - safe) as f64 * schedule.interval)
    });
    let mean = slowdowns.iter().sum::<f64>() / BATCHES as f64;
    let variance =
        slowdowns.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (BATCHES - 1) as f64;
    (1.0 / mean, (variance / BATCHES as f64).sqrt() / mean / mean)
}
