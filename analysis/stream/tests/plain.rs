//! A batch of plain slices gives the summaries and rows that its records give.

use laggard_record::*;
use laggard_stream::Analysis;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};

/// Each of two parallel regions has this many contexts, of these kinds.
const KINDS: [Kind; 6] =
    [Kind::Region, Kind::Parallel, Kind::Loop, Kind::Single, Kind::Barrier, Kind::Barrier];

fn id(site: u32, at: u32) -> ContextId {
    ContextId(1 + site * KINDS.len() as u32 + at)
}

fn analysis() -> Analysis {
    let mut analysis = Analysis::default();
    analysis.define(&Context::ROOT);
    for (site, (kind, at)) in
        (0..2).flat_map(|site| KINDS.into_iter().zip(0..).map(move |it| (site, it)))
    {
        let parent = Some([ContextId::ROOT, id(site, 0), id(site, 1)][at.min(2) as usize]);
        analysis.define(&Context { context: id(site, at), parent, kind, ..Context::ROOT });
    }
    analysis
}

struct Program {
    rng: TestRng,
    now_ns: u64,
    team: u64,
    /// The site, the ordinal and the threads' starts, of a team that has not joined.
    open: Option<(u32, u64, Vec<u64>)>,
}

impl Program {
    fn batch(&mut self) -> PlainSlices {
        let size = match &self.open {
            Some((.., starts)) => starts.len(),
            None => [2, 2, 3, 4, 9, 40][self.rng.random_range(0..6)],
        };
        let timelines = (0..size as u32).map(TimelineId).collect();
        let mut batch =
            PlainSlices { timelines, causes: vec![Causes::default(); 2], ..PlainSlices::default() };
        (0..self.rng.random_range(1..20)).for_each(|_| self.slice(&mut batch));
        batch
    }

    fn slice(&mut self, batch: &mut PlainSlices) {
        let (rng, size) = (&mut self.rng, batch.timelines.len());
        let (site, ordinal, starts) = self.open.take().unwrap_or_else(|| {
            self.team += 1;
            (
                rng.random_range(0..2),
                0,
                (0..size).map(|_| self.now_ns + rng.random_range(0..300)).collect(),
            )
        });
        let (is_last, first) = (rng.random_ratio(2, 3), batch.stretches.len());
        // Small ranges make ties.
        let longest_ns = [3, 500, 5000, 200_000][rng.random_range(0..4)];
        for (thread, &start_ns) in starts.iter().enumerate() {
            let (mut time_ns, first_share) =
                (start_ns + rng.random_range(0..longest_ns / 3), batch.shares.len() as u32);
            for _ in 0..rng.random_range(0..4) {
                let (context, duration_ns) =
                    (id(site, rng.random_range(2..4)), rng.random_range(0..longest_ns));
                let iterations = if context == id(site, 2) { 100 } else { 0 };
                batch.shares.push(Share {
                    context,
                    cpu: None,
                    start_ns: time_ns,
                    duration_ns,
                    iterations,
                });
                time_ns += duration_ns;
            }
            let is_disturbed = rng.random_ratio(1, 6);
            let preempted_ns = rng.random_range(0..=time_ns - start_ns);
            batch.causes.push(Causes::new([
                rng.random_range(0..=time_ns - start_ns - preempted_ns),
                preempted_ns,
                0,
                0,
            ]));
            batch.stretches.push(Stretch {
                start_ns,
                arrival_ns: time_ns,
                entered_ns: start_ns,
                barrier: id(site, 4 + u32::from(is_last)),
                cpu: Some(thread as u16),
                shares: (first_share, batch.shares.len() as u32),
                causes: if is_disturbed { batch.causes.len() as u32 - 1 } else { 0 },
                ..Stretch::default()
            });
        }
        let stretches = &mut batch.stretches[first..];
        let released_ns = stretches.iter().map(|it| it.arrival_ns).max().unwrap() + 1;
        stretches.iter_mut().for_each(|it| it.exit_ns = released_ns + rng.random_range(0..200));
        self.now_ns = released_ns + 200;
        let join = Join { context: id(site, 1), end_ns: self.now_ns, cpu: None, is_sample: false };
        let team = TeamId::new(self.team).unwrap();
        let stands_for = [None, None, Some(1), Some(64), Some(32_768)][rng.random_range(0..5)];
        batch.slices.push(PlainSlice { team, ordinal, stands_for, join: is_last.then_some(join) });
        self.open = (!is_last)
            .then(|| (site, ordinal + 1, stretches.iter().map(|it| it.exit_ns).collect()));
    }

    /// What comes between two batches: a pass of the collector that is about to begin, or an attribute.
    fn other(&mut self) -> Record {
        let (start_ns, duration_ns) = (self.now_ns, self.rng.random_range(1..200));
        match self.rng.random_range(0..3) {
            0 => Record::Activity(Activity {
                cpu: Some(1),
                start_ns,
                duration_ns,
                busy_ns: duration_ns,
            }),
            thread => Record::Attribute(Attribute {
                timeline: TimelineId(thread - 1),
                thread: thread - 1,
                time_ns: start_ns,
                key: "at".into(),
                int_value: Some(start_ns as i64),
                double_value: None,
                string_value: None,
            }),
        }
    }
}

/// Gives a batch as records, with the weights that a reader would add.
fn record(batch: &PlainSlices, analysis: &mut Analysis) {
    batch.records().iter().for_each(|record| analysis.record(record));
    for (slice, stretches) in batch.iter() {
        let Some(overall @ 2..) = slice.stands_for.map(|weight| weight as u32) else { continue };
        for (thread, stretch) in stretches.iter().enumerate() {
            let (shares, barrier, _) = batch.spans(slice, thread, stretch);
            let weight = Weight { overall, in_parent: 1, in_stretch: 1 };
            shares
                .chain([barrier])
                .for_each(|span| analysis.estimate(&Estimate::Sample(span, weight)));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn plain_slices_and_their_records_give_the_same(rng in Just(()).prop_perturb(|(), rng| rng)) {
        let mut program = Program { rng, now_ns: 1000, team: 0, open: None };
        let ([mut plain, mut general], [mut plain_rows, mut general_rows]) = ([analysis(), analysis()], [vec![], vec![]]);
        for _ in 0..8 {
            let (other, batch) = (program.other(), program.batch());
            general.record(&other);
            plain.record(&other);
            record(&batch, &mut general);
            // The two ways must also take turns within one team.
            match program.rng.random_ratio(1, 4) {
                true => record(&batch, &mut plain),
                false => plain.plain(&batch, &mut |rows: &[SliceMember]| plain_rows.extend_from_slice(rows)),
            }
        }
        plain.advance(Frontier::END, |rows| plain_rows.extend_from_slice(rows));
        general.advance(Frontier::END, |rows| general_rows.extend_from_slice(rows));

        prop_assert!(general.origins().count() > 0);
        prop_assert_eq!(plain_rows, general_rows);
        prop_assert_eq!(Vec::from_iter(plain.barriers()), Vec::from_iter(general.barriers()));
        prop_assert_eq!(Vec::from_iter(plain.origins()), Vec::from_iter(general.origins()));
        prop_assert_eq!(Vec::from_iter(plain.profile()), Vec::from_iter(general.profile()));
    }
}
