//! A job and its diagnosis in words.

use laggard_io::diagnosis::Bottleneck;
use laggard_io::slurm::Match;
use laggard_io::{Job, utc};
use laggard_studies::io::{Outcome, advice, rate, sharing, time};
use laggard_units::{bytes, percent};
use laggard_words::{plural, shorten, width, wrap};

use crate::document::{self, Block, Fact};

pub fn heading(job: &Job, slurm: Option<&Match>) -> String {
    let lines: String = facts(job, slurm).iter().map(|it| wrap("", it)).collect();
    format!("{}\n{lines}", shorten(&job.command, width()))
}

/// A line on the job, and one on what Slurm knew of it.
pub fn facts(job: &Job, slurm: Option<&Match>) -> Vec<String> {
    let id = job.job_id.map_or(String::new(), |id| format!("job {id}, "));
    let (ranks, start) = (plural(job.nprocs.into(), "rank"), utc(job.start_unix_s as i64));
    let mut out = vec![format!("{id}{ranks}, {} from {start} UTC", time(job.run_time_s))];
    if let Some(it) = slurm {
        let step = it.step.as_ref().map_or(String::new(), |step| format!(".{step}"));
        let nodes = it.nodes.map(|it| plural(it.into(), "node"));
        let name = Some(format!("{}{step}", it.job));
        let parts = [&name, &it.user, &it.account, &it.partition, &nodes, &it.state];
        let parts: Vec<_> = parts.into_iter().flatten().cloned().collect();
        out.push(format!("Slurm: {}", parts.join(", ")));
    }
    out
}

pub fn notes(notes: &[String]) -> String {
    document::text(&Vec::from_iter(Block::notes(notes)))
}

fn overview(Outcome { job, diagnosis: it, .. }: &Outcome) -> String {
    let Some(bandwidth) = it.bandwidth else {
        let has_streams = job.records.iter().any(|it| it.is_stream && it.bytes() > 0);
        return match has_streams || job.is_partial() {
            true => "No read or write of a file was recorded.".into(),
            false => "It read and wrote nothing.".into(),
        };
    };
    let mut words = format!(
        "Reading {} and writing {} took {}, {} of the run, in {} at {}.",
        bytes(it.factors.bytes_read),
        bytes(it.factors.bytes_written),
        time(it.io_time_s),
        percent((it.io_time_s / job.run_time_s).min(1.0)),
        plural(it.phases.len() as u64, "phase"),
        rate(bandwidth),
    );
    if let Some(called) = it.factors.library_calls.first()
        && it.storage_time_s < 0.9 * it.io_time_s
    {
        let (library, below) = (called.interface.title(), time(it.storage_time_s));
        words += &format!(" The calls that {library} made for that took {below}.");
    }
    words.extend(it.pattern.filter(|_| job.nprocs > 1).map(|it| format!(" {}", sharing(it))));
    words
}

/// What the I/O came to, and its findings.
pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let mut blocks = vec![Block::note(&overview(outcome))];
    if outcome.findings.is_empty() && outcome.diagnosis.bandwidth.is_some() {
        blocks.push(Block::note("No cause of slow I/O stands out."));
    }
    for (place, it) in (1..).zip(&outcome.findings) {
        let mut facts = Vec::new();
        if let others @ 1.. = it.files.len().saturating_sub(1) {
            facts.push(Fact("Also", format!("in {} below", plural(others as u64, "other file"))));
        }
        facts.push(Fact("Cost", format!("roughly {} at most", time(it.time_s))));
        facts.push(Fact("Try", it.remedy.to_string()));
        facts.extend(it.hints.as_ref().map(|it| Fact("Hints", advice(it))));
        blocks.push(Block::Note { lead: format!("{place}. "), text: it.text.clone(), facts });
    }
    blocks
}

/// The text of `laggard io diagnose`.
pub fn diagnosis(outcome: &Outcome) -> String {
    let (job, it) = (&outcome.job, &outcome.diagnosis);
    let mut out = heading(job, outcome.slurm.as_ref()) + &notes(&outcome.notes) + "\n";
    out += &document::text(&blocks(outcome));
    let mut files: Vec<_> =
        it.bottlenecks.iter().filter(|file| file.time_s >= it.io_time_s / 200.0).collect();
    files.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    out.extend((!files.is_empty()).then_some("\nThe files that kept it waiting\n"));
    out.extend(files.into_iter().map(file));
    out
}

fn file(it: &Bottleneck) -> String {
    let (factors, load) = (&it.factors, it.server_load.unwrap_or_default());
    let share = |share: Option<f64>, what: &str| share.map(|it| format!("{} {what}", percent(it)));
    let busiest = factors.busiest_rank.filter(|_| factors.processes > 1);
    let slow: Vec<_> = it.slow_targets.iter().map(u32::to_string).collect();
    let parts = [
        Some(format!("{} by {}", bytes(factors.bytes()), plural(factors.processes.into(), "rank"))),
        busiest.and_then(|rank| share(factors.busiest_share, &format!("by rank {rank}"))),
        factors.targets.map(|it| format!("on {}", plural(it.into(), "target"))),
        (!slow.is_empty()).then(|| format!("slow target {}", slow.join(" and "))),
        share(factors.small_share, "small requests"),
        share(
            factors.nonconsecutive_share.filter(|_| factors.calls.iter().any(|it| it.jumps > 0)),
            "not consecutive",
        ),
        share(factors.collective_share, "collective"),
        Some(format!("{} of metadata", time(factors.metadata_s))),
        share(load.oss_cpu, "load on storage servers"),
        share(load.mds_cpu, "on the metadata server"),
    ];
    let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let lead = " ".repeat(11);
    let hints = it.hints.as_ref().map(|it| wrap(&lead, &format!("Fastest were {}", advice(it))));
    let path = shorten(&it.path, width().saturating_sub(lead.len()).max(24));
    format!("{:>9}  {path}\n{}{}", time(it.time_s), wrap(&lead, &parts), hints.unwrap_or_default())
}
