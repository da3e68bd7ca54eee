//! The findings in the text report's words, each with where its evidence is.

use laggard_report::{Level, Loss, Origin, Pair, Report};
use laggard_run::source::call_at;
use laggard_words::shorten;
use serde::Serialize;

use super::text;
use crate::report::explain::{Words, explain};
use crate::report::notes::notes;
use crate::report::overhead::distortion;
use crate::report::verdict::verdict;
use crate::report::{job, losses};

/// Of those with a cost, and of those about memory.
const MOST: usize = 24;
const MOST_LINES: usize = 64;

#[derive(Serialize)]
pub struct Findings {
    /// What there is to say if no finding is worth fixing, or much is unknown.
    verdict: Option<String>,
    /// Its parts that have any time, largest first.
    ledger: Vec<(&'static str, u64)>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    headline: String,
    facts: Vec<(&'static str, String)>,
    /// What fixing it would save, as a share of the run.
    share: Option<f64>,
    is_slight: bool,
    /// The part of the ledger that its time is in.
    part: Option<&'static str>,
    functions: Vec<Pair>,
    evidence: Evidence,
}

#[derive(Serialize)]
#[serde(tag = "view", rename_all = "lowercase")]
enum Evidence {
    /// `anchor` is a place in the timelines' `anchors`. An event is part of the finding if it has
    /// this `site` and is on one of `ranks` and, unless they are empty, `threads`.
    Event {
        anchor: usize,
        site: String,
        ranks: Vec<u32>,
        threads: Vec<u32>,
    },
    /// The last moments of a job.
    End,
    Memory {
        object: String,
    },
    Io,
    Profile,
}

/// With the origins whose worst delays the timelines must hold.
pub fn gather(report: &Report) -> (Findings, Vec<&Origin>) {
    let new = |words: Words, share: Option<f64>, evidence| Finding {
        headline: shorten(&words.headline, 600),
        facts: words.facts.iter().map(|(label, fact)| (*label, shorten(fact, 600))).collect(),
        share,
        is_slight: false,
        part: None,
        functions: Vec::new(),
        evidence,
    };
    let mut all = Vec::new();
    if let Some(headline) = distortion(&report.run) {
        all.push(new(Words { headline, facts: Vec::new() }, None, Evidence::Profile));
    }
    if let Some(job) = report.mpi.iter().rfind(|job| !job.stuck.is_empty()) {
        let lines = job::stuck_lines(job, true).into_iter().take(MOST_LINES);
        let headline = "At the last flush, ranks were waiting in MPI.".into();
        let facts = lines.map(|line| ("", line)).collect();
        all.push(new(Words { headline, facts }, None, Evidence::End));
    }
    let mut anchors = Vec::new();
    let (costed, of_memory): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|it| it.cost_ns.is_some());
    for finding in costed.into_iter().take(MOST).chain(of_memory.into_iter().take(MOST)) {
        let evidence = match (finding.late(report), &finding.site) {
            (Some(late), _) => {
                anchors.push(late.origins()[0]);
                let Origin { site, call, level, .. } = late.first();
                let site =
                    text(&call.as_ref().map_or_else(|| site.clone(), |call| call_at(call, site)));
                let threads = late.origins().iter().filter(|_| *level != Level::Rank);
                let threads = threads.map(|origin| origin.thread).collect();
                Evidence::Event { anchor: anchors.len() - 1, site, ranks: late.ranks(), threads }
            }
            (_, Some(object)) if finding.cost_ns.is_none() => {
                Evidence::Memory { object: text(object) }
            }
            _ if finding.kind == Loss::Io && !report.files.is_empty() => Evidence::Io,
            _ => Evidence::Profile,
        };
        let told = new(explain(report, finding), finding.cost_share, evidence);
        let functions = finding
            .beside_peers
            .iter()
            .map(|it| Pair { name: text(&it.name), ..it.clone() })
            .collect();
        let part = finding.cost_ns.map(|_| losses::name(finding.kind));
        all.push(Finding { is_slight: !finding.is_worth_fixing(), part, functions, ..told });
    }
    for mut headline in notes(report) {
        headline.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        all.push(new(Words { headline, facts: Vec::new() }, None, Evidence::Profile));
    }
    all.sort_by_key(|finding| finding.is_slight);
    (
        Findings {
            verdict: verdict(report),
            ledger: losses::parts(report).collect(),
            findings: all,
        },
        anchors,
    )
}
