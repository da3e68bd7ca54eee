//! The losses within processes that no late thread explains.

use laggard_record::Kind;

use laggard_blame::thresholds::NARROW_PART;

use super::{Books, Evidence, Finding, Loss};
use crate::ledger::Account;
use crate::model::{Level, Origin, Region};
use crate::tasks::Graph;

/// Beside tasks of this mean length, the time that threads take to wake is small.
const COARSE_NS: u64 = 20_000_000;
const PAGE_BYTES: u64 = 4096;

/// One of each sort, however slight.
pub(super) fn all(books: &Books) -> Vec<Finding> {
    let runtime = small_tasks(books).or_else(|| forks(books));
    let graph = || books.report.tasks.iter().find_map(|graph| idle_graph(books, graph));
    let others = [runtime, ordered(books).or_else(graph)];
    let kernel = kernel(books).filter(|it| books.matters(it));
    [
        serial(books, kernel.is_none()),
        chunks(books),
        locks(books),
        spinning(books),
        kernel,
        files(books),
    ]
    .into_iter()
    .chain(others)
    .flatten()
    .collect()
}

impl Books<'_> {
    fn worst(&self, loss: impl Fn(&Account) -> u64) -> Option<&Account> {
        self.accounts.iter().rev().max_by_key(|account| loss(account))
    }

    /// The one of some kinds that took most time.
    fn longest(&self, kinds: &[Kind]) -> Option<&Region> {
        self.report
            .regions
            .iter()
            .find(|region| kinds.iter().any(|kind| kind.name() == region.kind))
    }
}

/// `with_kernel` counts its time in the kernel too, which sharing it out would also divide.
fn serial(books: &Books, with_kernel: bool) -> Option<Finding> {
    let kernel_ns = |it: &Account| if with_kernel { it.serial_kernel_ns } else { 0 };
    let lost_ns = |it: &Account| {
        it.ledger.serial_ns.saturating_add(kernel_ns(it).saturating_mul(it.times.threads - 1))
    };
    let worst @ Account { times, .. } = books.worst(lost_ns)?;
    let serial_ns = worst.serial_ns.saturating_add(kernel_ns(worst));
    // A smaller team's time counts as serial too, and is no gap.
    let gaps_ns = times.duration_ns.saturating_sub(times.teams_ns).min(serial_ns);
    let asleep_ns = times.sampled.serial_awake_ns.map_or(0, |ns| gaps_ns.saturating_sub(ns));
    let evidence = Evidence::Gaps { serial_ns, asleep_ns, threads: times.threads };
    let finding = books.finding(Loss::Serial, books.shared_saving(lost_ns), None, evidence);
    Some(Finding { rank: Some(times.rank), thread: Some(0), ..finding })
}

fn locks(books: &Books) -> Option<Finding> {
    let (ledger, most) =
        (&books.report.ledger, books.longest(&[Kind::LockWait, Kind::CriticalWait])?);
    let holder = books.report.origins.iter().find_map(|origin| origin.holder.clone());
    let evidence = Evidence::Contention { wait_share: ledger.share(ledger.locks_ns), holder };
    Some(books.finding(
        Loss::Locks,
        books.shared_saving(|it| it.ledger.locks_ns),
        Some(&most.name),
        evidence,
    ))
}

fn spinning(books: &Books) -> Option<Finding> {
    let evidence = Evidence::Spinning { wait_share: books.report.ledger.share(books.spun_ns()) };
    let finding =
        books.finding(Loss::Dependence, books.shared_saving(|it| it.spun_ns), None, evidence);
    Some(Finding { rank: Some(books.worst(|it| it.spun_ns)?.times.rank), ..finding })
}

/// The thread with most time there is the one that the others wait for.
fn kernel(books: &Books) -> Option<Finding> {
    let lost_ns = |Account { times, .. }: &Account| times.without_io(times.sampled.kernel.most_ns);
    let Account { times, .. } = books.worst(lost_ns)?;
    let (kernel_ns, faults) = (times.sampled.kernel.total_ns, times.sampled.faults);
    let is_repeated =
        times.peak_bytes.is_some_and(|peak| faults.saturating_mul(PAGE_BYTES) / 2 > peak);
    let finding = books.finding(
        Loss::PageFaults,
        books.saving(lost_ns),
        None,
        Evidence::Kernel { kernel_ns, faults, is_repeated },
    );
    Some(Finding { rank: Some(times.rank), ..finding })
}

fn files(books: &Books) -> Option<Finding> {
    let (ledger, file) = (&books.report.ledger, books.report.files.first()?);
    let evidence = Evidence::Files { time_share: ledger.share(ledger.io_ns) };
    let finding = books.finding(
        Loss::Io,
        books.shared_saving(|it| it.ledger.io_ns),
        Some(&file.path),
        evidence,
    );
    Some(Finding { rank: Some(books.worst(|it| it.ledger.io_ns)?.times.rank), ..finding })
}

fn chunks(books: &Books) -> Option<Finding> {
    let lost_ns = |it: &Account| it.times.dispatch_ns();
    let runtime_share =
        books.report.ledger.share(books.accounts.iter().map(lost_ns).fold(0, u64::saturating_add));
    let finding = books.finding(
        Loss::Runtime,
        books.shared_saving(lost_ns),
        None,
        Evidence::Chunks { runtime_share },
    );
    Some(Finding { rank: Some(books.worst(lost_ns)?.times.rank), ..finding })
}

fn forks(books: &Books) -> Option<Finding> {
    let lost_ns = |it: &Account| it.ledger.runtime_ns.saturating_sub(it.times.dispatch_ns());
    let worst @ Account { times, .. } = books.worst(lost_ns)?;
    let teams = books.report.regions.iter().filter(|region| region.kind == Kind::Parallel.name());
    let each_ns = lost_ns(worst) / times.threads / times.forks.max(1);
    let (site, evidence) = (
        &teams.max_by_key(|team| team.count)?.name,
        Evidence::Forks { regions: times.forks, each_ns },
    );
    Some(books.finding(Loss::Runtime, books.shared_saving(lost_ns), Some(site), evidence))
}

fn ordered(books: &Books) -> Option<Finding> {
    let turns = books.longest(&[Kind::OrderedWait])?;
    let waited_ns = |it: &Account| {
        if it.times.ordered_ns > it.team_dependence_ns / 4 { it.team_dependence_ns } else { 0 }
    };
    let wait_share = books
        .report
        .ledger
        .share(books.accounts.iter().map(waited_ns).fold(0, u64::saturating_add));
    Some(books.finding(
        Loss::Dependence,
        books.shared_saving(waited_ns),
        Some(&turns.name),
        Evidence::Ordered { wait_share },
    ))
}

fn small_tasks(books: &Books) -> Option<Finding> {
    let graphs = books.report.tasks.iter().filter(|graph| graph.parallel.is_some());
    let graph = graphs
        .max_by_key(|graph| graph.tasks)
        .filter(|_| books.accounts.iter().any(|it| it.times.has_small_tasks))?;
    let most = graph.sites.iter().max_by_key(|site| site.tasks)?;
    let each_ns = most.work_ns.saturating_sub(most.lateness_ns) / most.tasks.max(1);
    let evidence = Evidence::SmallTasks { tasks: graph.tasks, each_ns };
    Some(books.finding(
        Loss::Runtime,
        books.shared_saving(|it| it.ledger.runtime_ns),
        Some(&most.site),
        evidence,
    ))
}

/// Threads may be idle because a graph is too narrow or too coarse for them.
fn idle_graph(books: &Books, graph: &Graph) -> Option<Finding> {
    let (parallelism, longest, idle_ns) =
        (graph.parallelism?, graph.critical_path.first()?, graph.idle_ns?);
    let in_team = |it: &&Origin| it.level == Level::Thread && it.parallel == graph.parallel;
    let by_threads = books.report.origins.iter().filter(in_team).map(|it| it.wait_ns);
    let explained_ns =
        graph.sites.iter().map(|site| site.wait_ns).chain(by_threads).fold(0, u64::saturating_add);
    let threads = f64::from(graph.threads);
    let idle_share = idle_ns as f64 / (threads * graph.elapsed_ns? as f64).max(idle_ns as f64);
    let is_coarse =
        idle_share > NARROW_PART.share() && graph.tasks_ns() / graph.tasks.max(1) >= COARSE_NS;
    let is_narrow = parallelism < (1.0 - NARROW_PART.share()) * threads;
    let evidence = match is_narrow {
        true => {
            let critical_share = longest.work_ns as f64 / graph.critical_ns?.max(1) as f64;
            Evidence::NarrowGraph {
                parallelism,
                threads: graph.threads,
                critical_share,
                creates_tasks: longest.kind != Kind::Task.name(),
            }
        }
        false => is_coarse.then_some(Evidence::FewTasks { idle_share })?,
    };
    let processes = books.accounts.len() as u64;
    let cost_ns = books.saving(|_| {
        idle_ns.saturating_sub(explained_ns) / u64::from(graph.threads.max(1)) / processes
    });
    // Late tasks may be all that makes it narrow, however long threads also slept beside ready tasks.
    let forced_ns = (graph.critical_ns? as f64 * (threads - parallelism)) as u64;
    let in_question_ns = if is_narrow { idle_ns.min(forced_ns) } else { idle_ns };
    (explained_ns < in_question_ns / 2)
        .then(|| books.finding(Loss::Dependence, cost_ns, Some(&longest.site), evidence))
}
