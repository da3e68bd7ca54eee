//! The best schedule of several levels.
//!
//! For given counts, the efficiency has one peak over the interval. Over the counts it has one for
//! each choice of levels to leave out, and a ridge along which two neighbours trade off. So a
//! pattern search, with moves along those ridges, starts from first-order guesses at such choices.

use std::collections::HashMap;

use crate::{MOST_COUNT, Model, Schedule, chain};

/// The guesses that are followed to their peaks, and those that are tried at all.
const MOST_STARTS: usize = 8;
const MOST_GUESSES: u32 = 256;
/// A smaller relative gain is rounding.
const LEAST_GAIN: f64 = 1e-14;

/// An efficiency and its interval. A schedule that leaves no time for its flush scores below 0.
type Score = (f64, f64);

fn beats(new: Score, old: Score) -> bool {
    new.0 > old.0 + old.0.abs() * LEAST_GAIN
}

struct Search<'a> {
    model: &'a Model,
    interval: Option<f64>,
    longest: f64,
    known: HashMap<Vec<u32>, Score>,
}

pub(crate) fn best(
    model: &Model,
    interval: Option<f64>,
    counts: Option<&[u32]>,
    longest: f64,
) -> Schedule {
    let mut search = Search { model, interval, longest, known: HashMap::new() };
    let counts = counts.map_or_else(|| search.counts(), <[u32]>::to_vec);
    Schedule { interval: search.score(&counts).1, counts }
}

fn count_of(parts: f64) -> u32 {
    ((parts - 1.0).round() as u32).min(MOST_COUNT)
}

impl Search<'_> {
    fn counts(&mut self) -> Vec<u32> {
        let mut choices: Vec<u32> = (0..1 << (self.model.levels().len() - 1)).collect();
        choices.sort_by_key(|used| used.count_ones());
        let all = choices[choices.len() - 1];
        choices.truncate(MOST_GUESSES as usize);
        let guesses = choices.into_iter().chain([all]).map(|used| self.guess(used)).collect();
        let mut starts: Vec<(Score, Vec<u32>)> =
            Vec::into_iter(guesses).map(|counts: Vec<u32>| (self.score(&counts), counts)).collect();
        starts.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
        let peaks = starts.into_iter().take(MOST_STARTS).map(|start| self.climb(start));
        let best = peaks.reduce(|best, peak| if beats(peak.0, best.0) { peak } else { best });
        best.map(|(_, counts)| counts).unwrap_or_default()
    }

    /// Young's interval for each level in `used` and the last, with the failures that fall to it.
    fn guess(&self, used: u32) -> Vec<u32> {
        let levels = self.model.levels();
        let mut counts = vec![0; levels.len() - 1];
        let (mut rate, mut below) = (0.0, None::<(usize, f64)>);
        for (at, level) in levels.iter().enumerate() {
            rate += level.rate;
            if used >> at & 1 == 0 && at < counts.len() {
                continue;
            }
            let young = (2.0 * level.cost / std::mem::take(&mut rate)).sqrt();
            let mut gap = young.max(level.latency.unwrap_or(0.0));
            if let Some((lower, shorter)) = below {
                counts[lower] = count_of(gap / shorter).max(1);
                gap = shorter * f64::from(counts[lower] + 1);
            }
            below = Some((at, self.interval.filter(|_| below.is_none()).unwrap_or(gap)));
        }
        counts
    }

    fn climb(&mut self, mut best: (Score, Vec<u32>)) -> (Score, Vec<u32>) {
        loop {
            let before = best.0;
            for factor in [8.0, 2.0, 1.3, 1.08, 1.02, 1.004, 1.0] {
                while let Some(better) = moves(&best.1, factor).into_iter().find_map(|counts| {
                    Some((self.score(&counts), counts)).filter(|it| beats(it.0, best.0))
                }) {
                    best = better;
                }
            }
            if !beats(best.0, before) {
                return best;
            }
        }
    }

    fn score(&mut self, counts: &[u32]) -> Score {
        if let Some(known) = self.known.get(counts) {
            return *known;
        }
        let schedule = Schedule { interval: self.interval.unwrap_or(0.0), counts: counts.to_vec() };
        let score = match (self.interval, self.model.latency()) {
            (Some(interval), latency) => {
                let room = || chain::segment(self.model, &schedule) * chain::segments(&schedule);
                let shortfall = || -latency.unwrap_or(0.0) / room();
                (self.model.efficiency(&schedule).unwrap_or_else(|_| shortfall()), interval)
            }
            (None, None) => self.peak(schedule, 0.0, |it| chain::synchronous(self.model, it)),
            (None, Some(latency)) => self.peak_with_flush(&schedule, latency),
        };
        *self.known.entry(counts.to_vec()).or_insert(score)
    }

    /// Each lag has its own peak, among the intervals that are long enough for it.
    fn peak_with_flush(&self, schedule: &Schedule, latency: f64) -> Score {
        let stops = chain::segment(self.model, schedule);
        let intervals = schedule.intervals(schedule.counts.len() - 1);
        let at = |lag: f64| {
            let shortest = if lag > 0.0 { (latency / lag - stops) / intervals } else { 0.0 };
            self.peak(schedule.clone(), shortest, |it| chain::asynchronous(self.model, it, lag))
        };
        if latency == 0.0 {
            return at(0.0);
        }
        let most = chain::segments(schedule);
        let segment = stops + at(most).1 * intervals;
        let mut lag = chain::lag(latency, segment).clamp(1.0, most);
        let (mut best, mut stride) = (at(lag), (lag / 8.0).ceil());
        while stride >= 1.0 {
            let near =
                [lag - stride, lag + stride].into_iter().filter(|it| (1.0..=most).contains(it));
            match near.map(|lag| (at(lag), lag)).find(|it| beats(it.0, best)) {
                Some(better) => (best, lag) = better,
                None => stride = (stride / 2.0).floor(),
            }
        }
        best
    }

    /// Where failures and checkpoints cost alike, to first order.
    fn first_order(&self, schedule: &Schedule) -> f64 {
        let (mut cost, mut loss) = (0.0, 0.0);
        for (at, level) in self.model.levels().iter().enumerate() {
            let count =
                schedule.counts.get(at).map_or(1.0, |&it| f64::from(it) / f64::from(it + 1));
            let is_copied = at + 1 == schedule.counts.len() && self.model.latency().is_some();
            cost += level.cost * if is_copied { 1.0 } else { count } / schedule.intervals(at);
            loss += level.rate * schedule.intervals(at);
        }
        ((2.0 * cost).sqrt() / loss.sqrt()).min(1.0 / loss)
    }

    /// A golden-section search over the interval's logarithm.
    fn peak(&self, mut schedule: Schedule, shortest: f64, of: impl Fn(&Schedule) -> f64) -> Score {
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let shortest = shortest.clamp(f64::MIN_POSITIVE, self.longest);
        let guess = self.first_order(&schedule).clamp(shortest, self.longest);
        let mut at = |interval: f64| {
            schedule.interval = interval.clamp(shortest, self.longest);
            (of(&schedule), schedule.interval)
        };
        let (mut low, mut high) = ((guess / 100.0).max(shortest).ln(), (guess * 100.0).ln());
        let (mut left, mut right) = (high - GOLDEN * (high - low), low + GOLDEN * (high - low));
        let (mut at_left, mut at_right) = (at(left.exp()), at(right.exp()));
        while high - low > 1e-6 {
            // Long intervals are the ones that underflow, so a tie goes to the left.
            if at_left.0 >= at_right.0 {
                (high, right, at_right) = (right, left, at_left);
                left = high - GOLDEN * (high - low);
                at_left = at(left.exp());
            } else {
                (low, left, at_left) = (left, right, at_right);
                right = low + GOLDEN * (high - low);
                at_right = at(right.exp());
            }
        }
        let pick = |best, other| if beats(other, best) { other } else { best };
        [at_left, at(shortest.max(guess / 100.0))].into_iter().fold(at(guess), pick)
    }
}

/// Each count scaled up and down by `factor`, or by one at least: alone, and with a neighbour in use
/// making up for it.
fn moves(counts: &[u32], factor: f64) -> Vec<Vec<u32>> {
    let mut moves = Vec::new();
    for (at, &count) in counts.iter().enumerate() {
        let parts = f64::from(count + 1);
        for scaled in [(parts * factor).max(parts + 1.0), (parts / factor).min(parts - 1.0)] {
            let mut moved = counts.to_vec();
            moved[at] = count_of(scaled);
            let is_used = |other: &usize| counts[*other] > 0;
            let neighbours = [(0..at).rfind(is_used), (at + 1..counts.len()).find(is_used)];
            moves.push(moved.clone());
            for other in neighbours.into_iter().flatten() {
                let exact = f64::from(counts[other] + 1) * parts / f64::from(moved[at] + 1);
                for rounded in [exact.floor(), exact.ceil()] {
                    let mut both = moved.clone();
                    both[other] = count_of(rounded);
                    moves.push(both);
                }
            }
        }
    }
    moves
}
