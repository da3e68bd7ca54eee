//! The ledger as one line, and findings as the rows of a table.

use laggard_report::{Evidence, Finding, Level, Loss, Pattern, Report};
use laggard_run::source::call_at;
use laggard_units::{duration, percent};
use laggard_words::{Grid, rank_list, shorten};

use super::overhead::marked;

const FINDINGS: Grid = Grid { names: 49, figures: &[11, 9, 6] };
/// The ledger's line leaves out the parts below this share.
const SLIGHT: f64 = 0.02;

/// The ledger's parts that have any time, largest first.
pub fn parts(report: &Report) -> impl Iterator<Item = (&'static str, u64)> {
    let named = |name| if name == "Laggard" && report.run.is_imported { "tracer" } else { name };
    report
        .ledger
        .parts()
        .into_iter()
        .filter(|(_, ns)| *ns > 0)
        .map(move |(name, ns)| (named(name), ns))
}

/// Its larger parts, unless only one is worth telling.
pub fn ledger(report: &Report, all: bool) -> Option<String> {
    let shares = parts(report).map(|(name, ns)| (name, report.ledger.share(ns)));
    let shown = shares.filter(|(_, share)| all || *share >= SLIGHT);
    let parts: Vec<String> =
        shown.map(|(name, share)| format!("{} {name}", percent(share))).collect();
    (parts.len() > 1).then(|| parts.join(", "))
}

pub fn table(report: &Report, title: &str, findings: &[&Finding]) -> String {
    let rows: Vec<_> = findings.iter().map(|it| (place(report, it), figures(report, it))).collect();
    FINDINGS.table(title, &["sort", "saves", "share"], &rows, false)
}

pub fn name(kind: Loss) -> &'static str {
    match kind {
        Loss::Imbalance => "imbalance",
        Loss::Serial => "serial",
        Loss::Dependence => "dependence",
        Loss::Transfer => "transfer",
        Loss::Locks => "locks",
        Loss::Runtime => "runtime",
        Loss::PageFaults => "kernel",
        Loss::Io => "I/O",
        Loss::Preempted => "preempted",
        Loss::RemoteMemory => "remote",
        Loss::Sharing => "sharing",
    }
}

fn figures(report: &Report, finding: &Finding) -> Vec<String> {
    let late = finding.late(report);
    let is_estimate = late.as_ref().is_some_and(|late| late.first().estimated);
    let loss = match (late.as_ref().map(|late| late.first().pattern), finding.kind) {
        (Some(Pattern::Lasting), Loss::Imbalance) => "lasting",
        (Some(Pattern::Shifting), Loss::Imbalance) => "shifting",
        (Some(Pattern::Sporadic), Loss::Imbalance) => "sporadic",
        (Some(Pattern::Unknown), Loss::Imbalance) => "unknown",
        (_, kind) => name(kind),
    };
    let saved = finding.cost_ns.map_or("unknown".into(), |ns| marked(duration(ns), is_estimate));
    vec![loss.into(), saved, finding.cost_share.map(percent).unwrap_or_default()]
}

/// Who, and the one name that says most of where.
fn place(report: &Report, finding: &Finding) -> String {
    let function = finding
        .functions
        .first()
        .map(|function| &function.name)
        .filter(|name| !name.starts_with('['));
    let Some(late) = finding.late(report) else {
        return match (&finding.evidence, function.or(finding.site.as_ref())) {
            (Evidence::Calls { call, .. }, Some(site)) => call_at(call, site),
            (_, site) => site.map_or("all threads", String::as_str).to_owned(),
        };
    };
    let origin = late.first();
    let mut who = Vec::from_iter(report.has_ranks().then(|| rank_list(&late.ranks())));
    who.extend(
        (origin.level == Level::Thread)
            .then(|| format!("thread {}", shorten(&late.threads().join(","), 8))),
    );
    let region = origin.region.as_ref().filter(|name| **name != origin.site);
    let place =
        function.filter(|_| origin.level == Level::Rank).map_or(late.place(), String::as_str);
    let parts =
        Some(who.join(" ")).filter(|who| !who.is_empty()).into_iter().chain(region.cloned());
    parts.chain([place.to_owned()]).collect::<Vec<_>>().join(": ")
}
