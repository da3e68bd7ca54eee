//! Totals against time, in bounded memory.

/// Past this, the older half is thinned.
const MOST_POINTS: usize = 4096;

/// The host's joules, the process's nanoseconds of CPU time, and nanoseconds.
pub(super) type Amounts = [f64; 3];

#[derive(Default)]
pub(super) struct Curve(Vec<(u64, Amounts)>);

impl Curve {
    /// Times must grow.
    pub fn push(&mut self, time_ns: u64, totals: Amounts) {
        if self.0.len() == MOST_POINTS {
            let mut at = 0;
            self.0.retain(|_| {
                at += 1;
                at % 2 == 1 || at > MOST_POINTS / 2
            });
        }
        self.0.push((time_ns, totals));
    }

    pub fn last(&self) -> Amounts {
        self.0.last().map_or([0.0; 3], |point| point.1)
    }

    /// Straight between its points, and level outside them.
    fn at(&self, time_ns: u64) -> Amounts {
        let after = self.0.partition_point(|point| point.0 <= time_ns);
        match (self.0[..after].last(), self.0.get(after)) {
            (Some((from_ns, from)), Some((to_ns, to))) => {
                let part = (time_ns - from_ns) as f64 / (to_ns - from_ns) as f64;
                std::array::from_fn(|it| from[it] + part * (to[it] - from[it]))
            }
            (before, next) => before.or(next).map_or([0.0; 3], |point| point.1),
        }
    }

    pub fn between(&self, from_ns: u64, to_ns: u64) -> Amounts {
        let (from, to) = (self.at(from_ns), self.at(to_ns));
        std::array::from_fn(|it| to[it] - from[it])
    }
}

#[test]
fn a_week_fits_and_its_latest_minutes_stay_exact() {
    let mut curve = Curve::default();
    let total = |tick: u64| [(tick * 3 + tick % 2) as f64, tick as f64, 0.0];
    (0..=6_000_000).for_each(|tick| curve.push(tick * 10, total(tick)));
    assert!(curve.0.len() <= MOST_POINTS);
    assert_eq!(curve.between(0, u64::MAX), total(6_000_000));
    assert_eq!(curve.between(59_990_000, 59_990_005), [2.0, 0.5, 0.0]);
    assert!((curve.between(1_000_000, 2_000_000)[0] - 300_000.0).abs() < 2.0);
}
