//! Threads that meet where Laggard does not see: POSIX, C++ or Rust threads, or a BLAS's.
//!
//! All that is known of them is how long each was on a CPU, and where. That shows a lasting imbalance, but
//! not one that shifts, and not who waits for whom.

use std::cmp::Reverse;

use anyhow::Result;
use laggard_blame::scale;
use laggard_blame::thresholds::{MATTERS, POOL_PART};
use laggard_dump::tables::{BINDINGS, Binding, CPUS};
use laggard_record::MOST_PLAIN_THREADS;
use serde::Serialize;

use super::functions::{Weighed, beyond_peers};
use super::{Books, Evidence, Finding, Function, Loss, Samples};
use crate::ledger::{Account, Ledger};

/// The threads of a process that are listed.
const MOST: usize = 64;
/// Libraries' functions in which a thread spins until another has work for it.
const SPINNING: [&str; 4] =
    ["sched_yield", "pthread_spin_lock", "blas_thread_server", "tMPI_Event_wait"];

/// Where one such thread's time went.
#[derive(Clone, Serialize)]
pub struct PlainThread {
    /// Its process's rank.
    pub rank: u32,
    /// 0 for the main thread. The others count up as they start.
    pub thread: u32,
    /// On a CPU, and not seen to spin.
    pub busy_ns: u64,
    /// The rest of its life, but for the time in which it waited for a CPU.
    pub idle_ns: u64,
    /// Largest first.
    pub functions: Vec<Function>,
}

/// The threads that worked beside the busiest one of a process.
pub(crate) struct Pool {
    rank: u32,
    busiest: u32,
    evidence: Evidence,
    /// What sharing their work evenly would save.
    saving_ns: u64,
    /// The busiest one's, beyond the others'.
    functions: Vec<Function>,
}

struct Member {
    row: Binding,
    busy_ns: u64,
    samples: Vec<Weighed>,
}

/// The threads of a process, and its pool if it has one. Its ledger is then that of the pool.
pub(crate) fn examine(
    account: &mut Account,
    samples: &mut Samples,
) -> Result<(Vec<PlainThread>, Option<Pool>)> {
    let (process, rank) = (&*account.times.process, account.times.rank);
    let mut rows =
        if account.times.is_plain() { samples.run.read(&BINDINGS, process)? } else { Vec::new() };
    rows.retain(|row| row.running_ns.is_some());
    if rows.len() < 2 {
        return Ok(Default::default());
    }
    rows.sort_by_key(|row| Reverse(row.running_ns));
    rows.truncate(MOST * MOST);
    let mut members = Vec::new();
    for row in rows {
        let (all, kernel_ns) = samples.of_thread(process, row.timeline)?;
        // One that yields is in the kernel for most of that time.
        let yielded_ns = if all.iter().any(is_in_known_wait) { kernel_ns } else { 0 };
        let (spun, samples): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.spins() || is_in_known_wait(it));
        let spun_ns = spun.iter().map(|it| it.ns).fold(yielded_ns, u64::saturating_add);
        members.push(Member {
            busy_ns: row.running_ns.unwrap_or(0).saturating_sub(spun_ns),
            row,
            samples,
        });
    }
    members.sort_by_key(|member| Reverse(member.busy_ns));
    let threads = members.iter().take(MOST).map(|Member { row, busy_ns, samples }| PlainThread {
        rank,
        thread: row.timeline.0,
        busy_ns: *busy_ns,
        idle_ns: row
            .end_ns
            .saturating_sub(row.start_ns)
            .saturating_sub(*busy_ns)
            .saturating_sub(row.queued_ns.unwrap_or(0)),
        functions: beyond_peers(samples, &[], 0),
    });
    let cpus = samples.run.read(&CPUS, process)?.len();
    let threads = threads.collect();
    if members.len() > MOST_PLAIN_THREADS {
        cut_to_last_start(&mut members);
    }
    Ok((threads, pool(account, lanes(members), cpus.max(1))))
}

fn is_in_known_wait(sample: &Weighed) -> bool {
    let function = sample.frames.first().and_then(|frame| frame.function.as_deref());
    function.is_some_and(|name| SPINNING.iter().any(|end| name.ends_with(end)))
}

impl Member {
    fn life_ns(&self) -> u64 {
        self.row.end_ns.saturating_sub(self.row.start_ns)
    }

    /// Goes on with a later thread's work.
    fn take_over(&mut self, later: Self) {
        self.row.end_ns = later.row.end_ns;
        crate::add(&mut self.busy_ns, later.busy_ns);
        self.samples.extend(later.samples);
    }
}

/// Later threads were not recorded, so the others' work from then on would seem to have none beside it.
fn cut_to_last_start(members: &mut [Member]) {
    let last_ns = members.iter().map(|it| it.row.start_ns).max().unwrap_or(0);
    for member in members.iter_mut().filter(|it| it.row.end_ns > last_ns) {
        member.busy_ns = scale(member.busy_ns, last_ns - member.row.start_ns, member.life_ns());
        member.row.end_ns = last_ns;
    }
}

/// Threads may be started anew for each step. The busiest of each step then count as one thread, and so do the next.
fn lanes(members: Vec<Member>) -> Vec<Member> {
    let longest_ns = members.iter().map(Member::life_ns).max().unwrap_or(0);
    let (lasting, mut brief): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|it| it.row.timeline.0 == 0 || it.life_ns() > longest_ns / 2);
    brief.sort_by_key(|member| (member.row.start_ns, member.row.timeline));
    let mut steps: Vec<Vec<Member>> = Vec::new();
    for member in brief {
        let has_ended = |it: &Member| it.row.end_ns <= member.row.start_ns;
        match steps.last_mut().filter(|step| !step.iter().all(has_ended)) {
            Some(step) => match step.iter_mut().find(|it| has_ended(it)) {
                Some(earlier) => earlier.take_over(member),
                None => step.push(member),
            },
            None => steps.push(vec![member]),
        }
    }
    let mut lanes: Vec<Member> = Vec::new();
    for mut step in steps {
        step.sort_by_key(|member| Reverse(member.busy_ns));
        let more = step.split_off(step.len().min(lanes.len()));
        lanes.iter_mut().zip(step).for_each(|(lane, member)| lane.take_over(member));
        lanes.extend(more);
    }
    lanes.extend(lasting);
    lanes
}

/// Takes from the main thread the work that it must have done while there was no other, and returns that.
fn take_serial_ns(members: &mut [Member], cpus: usize) -> Option<u64> {
    let others = || members.iter().filter(|it| it.row.timeline.0 > 0).map(|it| &it.row);
    let together_ns =
        others().map(|it| it.end_ns).max()?.saturating_sub(others().map(|it| it.start_ns).min()?);
    let all_ns = members.iter().map(|it| it.busy_ns).fold(0, u64::saturating_add);
    let main = members.iter_mut().find(|it| it.row.timeline.0 == 0)?;
    let without_room_ns = all_ns.saturating_sub(together_ns.saturating_mul(cpus as u64));
    let serial_ns = main.busy_ns.saturating_sub(together_ns).max(without_room_ns).min(main.busy_ns);
    main.busy_ns -= serial_ns;
    Some(serial_ns)
}

fn pool(account: &mut Account, mut members: Vec<Member>, cpus: usize) -> Option<Pool> {
    let alone_ns = take_serial_ns(&mut members, cpus).unwrap_or(0);
    members.sort_by_key(|member| Reverse(member.busy_ns));
    let (first, others) =
        members.split_first().filter(|(first, _)| first.busy_ns >= MATTERS.ns())?;
    // A helper that hardly works is no partner, and nor is a thread of another phase.
    let is_partner = |Member { row, busy_ns, .. }: &&Member| {
        let shared_ns =
            row.end_ns.min(first.row.end_ns).saturating_sub(row.start_ns.max(first.row.start_ns));
        *busy_ns >= POOL_PART.of(first.busy_ns)
            && shared_ns >= row.end_ns.saturating_sub(row.start_ns) / 2
    };
    let partners: Vec<&Member> = others.iter().filter(is_partner).collect();
    let least = partners.last()?;
    let threads = (partners.len() + 1).min(cpus) as u64;
    let pool_ns = partners.iter().map(|it| it.busy_ns).fold(first.busy_ns, u64::saturating_add);
    let saving_ns = first.busy_ns.saturating_sub(pool_ns / threads);

    let all_ns = members.iter().map(|it| it.busy_ns).fold(alone_ns, u64::saturating_add);
    let serial_ns = alone_ns.saturating_mul(threads - 1);
    let (whole_ns, imbalance_ns) =
        (account.times.duration_ns.saturating_mul(threads), saving_ns.saturating_mul(threads));
    let unknown_ns =
        [all_ns, imbalance_ns, serial_ns].into_iter().fold(whole_ns, u64::saturating_sub);
    account.ledger = Ledger {
        whole_ns,
        imbalance_ns,
        serial_ns,
        unknown_ns,
        useful_ns: 0,
        preempted_ns: 0,
        ..account.ledger
    }
    .balanced();
    (account.times.threads, account.serial_ns) = (threads, alone_ns);

    let theirs: Vec<Weighed> = partners.iter().flat_map(|it| it.samples.iter().cloned()).collect();
    Some(Pool {
        rank: account.times.rank,
        busiest: first.row.timeline.0,
        evidence: Evidence::Uneven {
            threads: partners.len() as u64 + 1,
            busy_ns: first.busy_ns,
            idlest: least.row.timeline.0,
            least_ns: least.busy_ns,
        },
        saving_ns,
        functions: beyond_peers(&first.samples, &theirs, partners.len()),
    })
}

impl Pool {
    pub(super) fn finding(self, books: &Books) -> Finding {
        let site = self.functions.first().and_then(Function::place);
        let finding =
            books.finding(Loss::Imbalance, self.saving_ns, site.as_deref(), self.evidence);
        Finding {
            rank: Some(self.rank),
            thread: Some(self.busiest),
            functions: self.functions,
            ..finding
        }
    }
}
