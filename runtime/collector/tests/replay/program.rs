//! Random but causally possible programs: nested teams, regions, tasks, losses and collector passes.

use laggard_record::*;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

/// Each level of nesting has a context of each of these kinds.
const KINDS: [Kind; 6] =
    [Kind::Parallel, Kind::Region, Kind::Loop, Kind::LockWait, Kind::Barrier, Kind::Task];
const LEVELS: u32 = 2;

fn id(level: u32, kind: Kind) -> ContextId {
    let place = KINDS.iter().position(|known| *known == kind).unwrap();
    ContextId(1 + (level - 1) * KINDS.len() as u32 + place as u32)
}

pub fn describe(context: ContextId) -> Option<Context> {
    let Some(index) = context.0.checked_sub(1) else { return Some(Context::ROOT) };
    let (level, kind) = (1 + index / KINDS.len() as u32, KINDS[index as usize % KINDS.len()]);
    let parent = match (level, kind) {
        (1, Kind::Parallel) => ContextId::ROOT,
        (_, Kind::Parallel) => id(level - 1, Kind::Parallel),
        _ => id(level, Kind::Parallel),
    };
    (level <= LEVELS).then_some(Context { context, parent: Some(parent), kind, ..Context::ROOT })
}

struct Program<'a> {
    rng: &'a mut TestRng,
    records: Vec<Record>,
    teams: u64,
}

pub fn generate(rng: &mut TestRng) -> Vec<Record> {
    let mut program = Program { rng, records: Vec::new(), teams: 0 };
    let mut now = 1000;
    for _ in 0..program.rng.random_range(1..12) {
        now = program.team(0, None, now) + program.rng.random_range(1..5000);
    }
    let mut start_ns = 0;
    while start_ns < now {
        let (cpu, duration_ns) =
            (Some(program.rng.random_range(0..4)), program.rng.random_range(1..300));
        program.records.push(Record::Activity(Activity {
            cpu,
            start_ns,
            duration_ns,
            busy_ns: duration_ns,
        }));
        start_ns += duration_ns + program.rng.random_range(0..3000);
    }
    program.records
}

impl Program<'_> {
    fn span(&mut self, like: Span, kind: Kind, level: u32, start_ns: u64, end_ns: u64) {
        let (context, duration_ns) = (id(level, kind), end_ns - start_ns);
        let iterations = (kind == Kind::Loop).then_some(100);
        self.records.push(Record::Span(Span {
            context,
            start_ns,
            duration_ns,
            iterations,
            ..like
        }));
    }

    /// Runs a team forked by `forker`, and returns when it joined.
    fn team(&mut self, forker: u32, outer_thread: Option<u32>, fork_ns: u64) -> u64 {
        self.teams += 1;
        let (team, level) =
            (TeamId::new(self.teams).unwrap(), 1 + u32::from(outer_thread.is_some()));
        let team_size = self.rng.random_range(2..5);
        let member = |thread: u32| {
            let timeline = TimelineId(forker + thread * if level == 1 { 1 } else { 10 });
            Span { timeline, thread, cpu: Some(thread as u16), team: Some(team), ..Span::default() }
        };
        let mut times: Vec<u64> =
            (0..team_size).map(|_| fork_ns + self.rng.random_range(1..200)).collect();
        for ordinal in 0..self.rng.random_range(1..4) {
            let mut release_ns = 0;
            for (thread, time_ns) in (0..).zip(&mut times) {
                let (like, start_ns) = (member(thread), *time_ns);
                *time_ns = self.stretch(like, level, start_ns);
                let arrival = Arrival {
                    timeline: like.timeline,
                    thread,
                    context: id(level, Kind::Barrier),
                    cpu: like.cpu,
                    start_ns,
                    duration_ns: *time_ns - start_ns,
                    team,
                    ordinal,
                    team_size,
                    level,
                    outer_thread: outer_thread.filter(|_| thread == 0),
                    worked_ns: 7,
                    preempted_ns: 0,
                    blocked_ns: 30,
                    faults_ns: 0,
                    stands_for: None,
                };
                release_ns = release_ns.max(self.wait_in_barrier(like, arrival));
            }
            for (thread, time_ns) in (0..).zip(&mut times) {
                let exit_ns = release_ns + self.rng.random_range(1..400);
                self.span(
                    member(thread),
                    Kind::Barrier,
                    level,
                    std::mem::replace(time_ns, exit_ns),
                    exit_ns,
                );
            }
        }
        let join_ns = times.iter().max().unwrap() + 1;
        (0..team_size)
            .for_each(|thread| self.span(member(thread), Kind::Parallel, level, fork_ns, join_ns));
        join_ns
    }

    fn stretch(&mut self, like: Span, level: u32, mut now: u64) -> u64 {
        let Span { timeline, thread, team, .. } = like;
        for _ in 0..self.rng.random_range(0..4) {
            let start_ns = now;
            now += self.rng.random_range(1..2000);
            match self.rng.random_range(0..12) {
                0 | 1 if level < LEVELS => now = self.team(timeline.0, Some(thread), now),
                2 => {
                    let (kind, duration_ns) =
                        (GapKind::ALL[self.rng.random_range(0..3)], now - start_ns);
                    self.records.push(Record::Gap(Gap {
                        timeline,
                        thread,
                        team,
                        kind,
                        start_ns,
                        duration_ns,
                        lost: 1,
                    }));
                }
                3 => self.records.push(Record::Attribute(Attribute {
                    timeline,
                    thread,
                    time_ns: now,
                    key: "at".into(),
                    int_value: Some(now as i64),
                    double_value: None,
                    string_value: None,
                })),
                choice => self.span(like, KINDS[1 + choice % 3], level, start_ns, now),
            }
        }
        now + 1
    }

    /// Arrives, or loses the arrival, and perhaps runs a task. Returns when the thread is done.
    fn wait_in_barrier(&mut self, like: Span, arrival: Arrival) -> u64 {
        let Span { timeline, thread, team, .. } = like;
        let arrived_ns = arrival.start_ns + arrival.duration_ns;
        let loss = |start_ns| {
            Record::Gap(Gap {
                timeline,
                thread,
                team,
                kind: GapKind::Structure,
                start_ns,
                duration_ns: 0,
                lost: 0,
            })
        };
        self.records.push(if self.rng.random_ratio(1, 40) {
            loss(arrived_ns)
        } else {
            Record::Arrival(arrival)
        });
        let done_ns = arrived_ns + self.rng.random_range(1..1500);
        match self.rng.random_range(0..30) {
            0 => self.records.push(loss(done_ns)),
            1..6 => self.span(like, Kind::Task, arrival.level, arrived_ns, done_ns),
            _ => return arrived_ns,
        }
        done_ns
    }
}
