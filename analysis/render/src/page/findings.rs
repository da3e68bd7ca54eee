//! The findings in the text report's words, each with where its evidence is.

use laggard_report::{Level, Origin, Report, findings};
use laggard_run::source::call_at;
use laggard_words::shorten;
use serde::Serialize;

use super::text;
use crate::report::explain::{Words, explain};
use crate::report::notes::notes;
use crate::report::overhead::distortion;
use crate::report::{WORTH_FIXING, job, locality, no_finding};

/// For lateness, and for memory.
const MOST: usize = 24;
const MOST_LINES: usize = 64;

#[derive(Serialize)]
pub struct Findings {
    /// What there is to say if no delay is worth fixing.
    verdict: Option<String>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    headline: String,
    facts: Vec<(&'static str, String)>,
    /// What fixing it would save, as a share of the run.
    share: Option<f64>,
    is_slight: bool,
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
    Profile,
}

/// With the origins whose worst delays the timelines must hold.
pub fn gather(report: &Report) -> (Findings, Vec<&Origin>) {
    let new = |words: Words, share: Option<f64>, evidence| Finding {
        headline: shorten(&words.headline, 600),
        facts: words.facts.iter().map(|(label, fact)| (*label, shorten(fact, 600))).collect(),
        share,
        is_slight: share.is_some_and(|share| share < WORTH_FIXING),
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
    let late = findings(&report.origins);
    let with_rank =
        report.mpi.iter().any(|job| job.ranks > 1) || report.origins.iter().any(|it| it.rank != 0);
    for (anchor, finding) in late.iter().take(MOST).enumerate() {
        let Origin { site, call, level, .. } = finding.first();
        let site = text(&call.as_ref().map_or_else(|| site.clone(), |call| call_at(call, site)));
        let threads = finding.origins().iter().filter(|_| *level != Level::Rank);
        let threads = threads.map(|origin| origin.thread).collect();
        let evidence = Evidence::Event { anchor, site, ranks: finding.ranks(), threads };
        all.push(new(explain(finding, with_rank), Some(finding.share()), evidence));
    }
    let objects =
        report.locality.iter().flat_map(|it| it.findings.iter().map(move |kind| (it, kind)));
    for (object, kind) in objects.take(MOST) {
        let evidence = Evidence::Memory { object: text(&object.object) };
        all.push(new(locality::explain(object, *kind), None, evidence));
    }
    let notes = notes(report);
    let is_quiet = notes.is_empty() && report.locality.iter().all(|it| it.findings.is_empty());
    for mut headline in notes {
        headline.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        all.push(new(Words { headline, facts: Vec::new() }, None, Evidence::Profile));
    }
    all.sort_by_key(|finding| finding.is_slight);
    let has_lead = late.iter().any(|finding| finding.share() >= WORTH_FIXING);
    let verdict = (!has_lead).then(|| no_finding(report, &late, is_quiet));
    (
        Findings { verdict, findings: all },
        late.iter().take(MOST).map(|it| it.origins()[0]).collect(),
    )
}
