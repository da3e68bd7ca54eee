//! One list of what to mend, ranked by the run time that would be saved. `docs/method/findings.md` has the rules.

mod functions;
mod instructions;
mod late;
mod model;
mod on_cpu;
mod plain_threads;
mod ranks;
mod samples;
mod threads;

use std::cmp::Reverse;

use anyhow::Result;
use laggard_blame::scale;
use laggard_blame::thresholds::{MATTERS, MATTERS_PART, SHARED_LOSS_PART};
use laggard_record::Kind;

use crate::causes::Cause;
use crate::ledger::{Account, Ledger};
use crate::locality;
use crate::model::{Level, Report};
pub use instructions::Instructions;
pub use late::Late;
pub use model::{Evidence, Finding, Function, Loss, Pair};
pub use plain_threads::PlainThread;
pub(crate) use samples::Samples;

/// What findings are made from.
struct Books<'a> {
    report: &'a Report,
    accounts: &'a [Account],
}

/// Gives a report its ledger, its plain threads and its findings. It may tell more of its origins' causes.
pub(crate) fn add(
    report: &mut Report,
    mut accounts: Vec<Account>,
    samples: &mut Samples,
) -> Result<()> {
    let mut pools = Vec::new();
    for account in &mut accounts {
        on_cpu::book_spinning(samples, account)?;
        let (threads, pool) = plain_threads::examine(account, samples)?;
        report.threads.extend(threads);
        pools.extend(pool);
    }
    report.ledger = Ledger::of(&accounts);
    on_cpu::explain(samples, &mut report.origins, &accounts)?;

    let books = Books { report, accounts: &accounts };
    let pools = pools.into_iter().map(|pool| pool.finding(&books));
    let shared = [threads::all(&books), ranks::all(&books), pools.collect()].concat();
    let mut all: Vec<Finding> =
        late::groups(&report.origins).into_iter().map(|it| books.late(it)).collect();
    for finding in shared.into_iter().filter(|finding| books.matters(finding)) {
        match all.iter_mut().find(|late| books.is_one_loss(late, &finding)) {
            Some(late) => late.absorb(&finding, books.report),
            None => all.push(finding),
        }
    }
    all.sort_by_key(|finding| Reverse(finding.cost_ns));
    samples.name_functions(&mut all, report, &accounts)?;
    all.extend(memory(report));
    report.findings = all;
    Ok(())
}

impl Books<'_> {
    /// What the run would save if each process saved so much. Processes that ran side by side save the same time.
    fn saving(&self, of_one: impl Fn(&Account) -> u64) -> u64 {
        let sum = |of: &dyn Fn(&Account) -> u64| {
            self.accounts.iter().map(of).fold(0, u64::saturating_add)
        };
        // A script that starts the others, and waits, is no part of that.
        let parallel_ns =
            sum(&|it| if it.is_rank || it.times.threads > 1 { it.times.duration_ns } else { 0 });
        let all_ns = if parallel_ns > 0 { parallel_ns } else { sum(&|it| it.times.duration_ns) };
        scale(sum(&of_one), self.report.run.measured_ns().min(all_ns), all_ns)
    }

    /// The same, for a time that a process's threads share.
    fn shared_saving(&self, over_threads: impl Fn(&Account) -> u64) -> u64 {
        self.saving(|account| over_threads(account) / account.times.threads)
    }

    fn finding(&self, kind: Loss, cost_ns: u64, site: Option<&str>, evidence: Evidence) -> Finding {
        let cost_share = Some(cost_ns as f64 / self.report.run.measured_ns().max(1) as f64);
        Finding { cost_ns: Some(cost_ns), cost_share, ..Finding::new(kind, site, evidence) }
    }

    /// That of all teams.
    fn spun_ns(&self) -> u64 {
        self.accounts.iter().map(|it| it.spun_ns).fold(0, u64::saturating_add)
    }

    fn matters(&self, finding: &Finding) -> bool {
        let is_long = finding.cost_ns >= Some(MATTERS.ns()) || self.report.run.is_imported;
        is_long && finding.cost_share >= Some(SHARED_LOSS_PART.share())
    }

    /// Whether most of a kind of loss is what made some peers late. One finding then says both.
    fn is_one_loss(&self, finding: &Finding, loss: &Finding) -> bool {
        let ledger = &self.report.ledger;
        let (cause, lost_ns) = match loss.kind {
            _ if matches!(loss.evidence, Evidence::Spinning { .. }) => {
                let spinner =
                    finding.late(self.report).filter(|late| late.first().spin().is_some());
                return spinner.is_some_and(|late| late.first().spun_ns >= self.spun_ns() / 2);
            }
            Loss::Locks => (Cause::Lock, ledger.locks_ns),
            Loss::PageFaults => (Cause::PageFaults, ledger.page_faults_ns),
            Loss::Io => (Cause::Io, ledger.io_ns),
            Loss::Preempted => (Cause::Preempted, ledger.preempted_ns),
            _ => return false,
        };
        let late = finding.late(self.report).filter(|late| late.first().cause == cause);
        late.is_some_and(|late| late.sum(|origin| origin.causes.parts()[0].1) >= lost_ns / 2)
    }

    fn late(&self, origins: Vec<usize>) -> Finding {
        let late = Late::of(&self.report.origins, &origins);
        let (first, (cost_ns, cost_share)) = (late.first(), late.cost());
        let single = format!("({})", Kind::Single.name());
        let is_single = first.construct.as_ref().is_some_and(|name| name.ends_with(&single));
        let kind = match () {
            _ if first.spin().is_some() => Loss::Dependence,
            _ if is_single => Loss::Serial,
            _ => Loss::Imbalance,
        };
        Finding {
            cost_ns: Some(cost_ns),
            cost_share: Some(cost_share),
            rank: Some(first.rank),
            thread: Some(first.thread)
                .filter(|_| first.level != Level::Task && kind != Loss::Dependence),
            ..Finding::new(kind, Some(&first.site), Evidence::Late { origins: origins.clone() })
        }
    }
}

impl Finding {
    /// One of unknown cost, that names nobody.
    pub fn new(kind: Loss, site: Option<&str>, evidence: Evidence) -> Self {
        let (cost_ns, cost_share, rank, thread, functions, lacks_samples) = Default::default();
        Self {
            kind,
            cost_ns,
            cost_share,
            rank,
            thread,
            site: site.map(str::to_owned),
            functions,
            lacks_samples,
            beside_peers: Vec::new(),
            instructions: None,
            evidence,
        }
    }

    /// Takes over the loss that made its peers late. Without that, the waiting for them would go too.
    fn absorb(&mut self, loss: &Self, report: &Report) {
        // Time in the kernel is that of a process's worst thread already, where all else is a mean.
        let is_of_ranks = self.late(report).is_some_and(|late| late.first().level == Level::Rank);
        let before = (self.cost_ns.unwrap_or(0), self.cost_share.unwrap_or(0.0));
        let more = (loss.cost_ns.unwrap_or(0), loss.cost_share.unwrap_or(0.0));
        let (cost_ns, share) = match loss.kind {
            Loss::PageFaults if !is_of_ranks => (before.0.max(more.0), before.1.max(more.1)),
            _ => (before.0.saturating_add(more.0), (before.1 + more.1).min(1.0)),
        };
        (self.kind, self.cost_ns, self.cost_share) = (loss.kind, Some(cost_ns), Some(share));
    }

    /// Whether mending it would save enough to be told from chance. One whose cost is unknown may.
    pub fn is_worth_fixing(&self) -> bool {
        self.cost_share.is_none_or(|share| share >= MATTERS_PART.share())
    }

    /// Its origins, if it is about late threads, tasks or ranks.
    pub fn late<'a>(&self, report: &'a Report) -> Option<Late<'a>> {
        let Evidence::Late { origins } = &self.evidence else { return None };
        Some(Late::of(&report.origins, origins))
    }
}

fn memory(report: &Report) -> impl Iterator<Item = Finding> {
    report.locality.iter().enumerate().flat_map(|(object, it)| {
        it.findings.iter().map(move |&problem| {
            let kind = match problem {
                locality::Finding::SerialFirstTouch | locality::Finding::Remote => {
                    Loss::RemoteMemory
                }
                locality::Finding::FalseSharing | locality::Finding::TrueSharing => Loss::Sharing,
            };
            Finding::new(kind, Some(&it.object), Evidence::Memory { object, problem })
        })
    })
}
