//! When in its life a process saw the host's energy, so that the report can count it once among
//! processes whose lives overlap in part.

use laggard_dump::tables::RegionEnergy;

use super::curve::Amounts;

/// At this number, neighbours are joined.
const MOST: usize = 128;

#[derive(Default)]
pub(super) struct Stretches {
    pub rows: Vec<RegionEnergy>,
    /// A row is extended until it is this long.
    grain_ns: u64,
}

fn extend(first: &mut RegionEnergy, next: &RegionEnergy) {
    first.duration_ns += next.duration_ns;
    first.host_joules += next.host_joules;
    (first.cpu_ns, first.end_ns) = (first.cpu_ns + next.cpu_ns, next.end_ns);
}

impl Stretches {
    pub fn add(&mut self, (from_ns, to_ns): (u64, u64), [host_joules, cpu_ns, _]: Amounts) {
        let (start_ns, end_ns, cpu_ns) = (Some(from_ns), Some(to_ns), cpu_ns as u64);
        let (context, duration_ns) = (Default::default(), to_ns - from_ns);
        let new = RegionEnergy { context, duration_ns, host_joules, cpu_ns, start_ns, end_ns };
        match self.rows.last_mut().filter(|it| it.duration_ns < self.grain_ns) {
            Some(last) => extend(last, &new),
            None => self.rows.push(new),
        }
        if self.rows.len() == MOST {
            let mut is_second = false;
            self.rows.dedup_by(|next, first| {
                is_second = !is_second;
                is_second.then(|| extend(first, next)).is_some()
            });
            self.grain_ns = self.measured_ns() / self.rows.len() as u64;
        }
    }

    pub fn measured_ns(&self) -> u64 {
        self.rows.iter().map(|it| it.duration_ns).sum()
    }

    pub fn joules(&self) -> f64 {
        self.rows.iter().map(|it| it.host_joules).sum()
    }
}

#[test]
fn a_week_fits_in_even_stretches_and_loses_nothing() {
    let mut all = Stretches::default();
    (0..6_000_000).for_each(|tick| all.add((tick * 10, tick * 10 + 10), [3.0, 1.0, 10.0]));
    assert_eq!((all.joules(), all.measured_ns()), (18e6, 60_000_000));
    assert!(all.rows.len() < MOST && all.rows.iter().all(|it| it.duration_ns < 60_000_000 / 50));
    assert!(all.rows.windows(2).all(|pair| pair[0].end_ns == pair[1].start_ns));
}
