//! Projects the samples of a region's or a cluster's instances onto one.

use anyhow::{Result, anyhow, ensure};
use laggard_bursts::{Label, usual_durations};
use laggard_units::percent;
use laggard_words::shorten;

use super::model::{FEWEST_SAMPLES, Fold};
use crate::bursts::table::Bursts;
use crate::samples::{Instance, Samples, Thread};

/// What is folded unasked: this many regions or clusters, each with this many instances.
const CHOSEN: usize = 3;
const MANY_INSTANCES: usize = 10;
/// Of a thread's computing.
const SAMPLES_PER_SECOND: f64 = 500.0;
/// A fold whose samples stand for less of its time says so.
const LEAST_SEEN: f64 = 0.6;

/// A name, and the instances that have samples.
pub struct Subject<'a> {
    name: String,
    instances: Vec<(&'a Thread, &'a Instance)>,
}

impl Subject<'_> {
    fn samples(&self) -> usize {
        self.instances.iter().map(|(thread, it)| thread.within(&it.period).count()).sum()
    }
}

/// One for each of `samples.regions`.
fn regions(samples: &Samples) -> Vec<Subject<'_>> {
    let named = |name: &String| Subject { name: name.clone(), instances: Vec::new() };
    let mut subjects: Vec<Subject> = samples.regions.distinct.iter().map(named).collect();
    for thread in samples.threads.values() {
        for (region, instance) in thread.instances.iter().filter_map(|it| Some((it.region?, it))) {
            subjects[region as usize].instances.push((thread, instance));
        }
    }
    subjects
}

/// The few with most samples, of those that have enough.
pub fn best(subjects: Vec<Subject>) -> Vec<Subject> {
    let repeated = subjects.into_iter().filter(|it| it.instances.len() >= MANY_INSTANCES);
    let mut counted: Vec<_> = repeated.map(|it| (it.samples(), it)).collect();
    counted.retain(|it| it.0 >= 2 * FEWEST_SAMPLES);
    counted.sort_by_key(|it| std::cmp::Reverse(it.0));
    counted.into_iter().take(CHOSEN).map(|it| it.1).collect()
}

pub fn annotated(samples: &Samples) -> Vec<Subject<'_>> {
    let all = (0..).zip(regions(samples));
    all.filter_map(|(id, subject)| samples.annotated.contains(&id).then_some(subject)).collect()
}

pub fn region<'a>(samples: &'a Samples, name: &str) -> Result<Subject<'a>> {
    regions(samples).into_iter().find(|it| it.name == name).ok_or_else(|| {
        let mut all = regions(samples);
        all.sort_by_cached_key(|it| std::cmp::Reverse(it.samples()));
        let names: Vec<_> =
            all.iter().take(8).map(|it| format!("{:?}", shorten(&it.name, 80))).collect();
        anyhow!("no region {name:?} has samples. Those with most are: {}", names.join(", "))
    })
}

/// One for each of `count` clusters.
pub fn clusters<'a>(
    samples: &'a Samples,
    bursts: &'a Bursts,
    labels: &[Label],
    count: usize,
) -> Vec<Subject<'a>> {
    let named = |cluster| Subject { name: format!("cluster {cluster}"), instances: Vec::new() };
    let mut subjects: Vec<Subject> = (0..count).map(named).collect();
    for (row, thread, period) in samples.of_bursts(bursts) {
        // The two were timed a moment apart. Instances are in order of their ends.
        let middle_ns = period.start.midpoint(period.end);
        let later =
            &thread.instances[thread.instances.partition_point(|it| it.period.end <= middle_ns)..];
        let Some(subject) = usize::try_from(labels[row]).ok().map(|it| &mut subjects[it]) else {
            continue;
        };
        let until_ns = period.end + (period.end - period.start);
        let burst =
            later.iter().take_while(|it| it.period.end <= until_ns).find(|it| it.region.is_none());
        subject
            .instances
            .extend(burst.filter(|it| it.period.start <= middle_ns).map(|it| (thread, it)));
    }
    subjects
}

pub fn fold(samples: &Samples, subject: Subject) -> Result<Fold> {
    let length = |it: &Instance| (it.period.end - it.period.start) as f64;
    let usual =
        usual_durations(&subject.instances.iter().map(|it| length(it.1)).collect::<Vec<_>>());
    let instances: Vec<_> =
        subject.instances.iter().filter(|it| usual.contains(&length(it.1))).collect();

    let events = &samples.events.distinct;
    let (mut points, mut sums) = (vec![Vec::new(); events.len()], vec![(0.0, 0.0); events.len()]);
    let mut sampled_lines = Vec::new();
    for (thread, instance) in &instances {
        for &(event, _, count) in &instance.counts {
            let sum = &mut sums[event as usize];
            *sum = (sum.0 + count as f64, sum.1 + length(instance));
        }
        for sample in thread.within(&instance.period) {
            let x = (sample[0].time_ns - instance.period.start) as f64 / length(instance);
            sampled_lines.push((x, sample[0].line));
            for (event, now) in sample.iter().filter_map(|it| it.count) {
                if let Some(&(_, before, count)) =
                    instance.counts.iter().find(|it| it.0 == event && it.2 > 0)
                {
                    let y = now.saturating_sub(before) as f64 / count as f64;
                    // An instance then weighs as its count, or stray events would shape the curve.
                    let rate = count as f64 / length(instance);
                    points[event as usize].push(((x, y.min(1.0)), rate));
                }
            }
        }
    }
    ensure!(
        sampled_lines.len() >= FEWEST_SAMPLES,
        "{} has {} samples, and folding needs {FEWEST_SAMPLES}. A thread gives {SAMPLES_PER_SECOND} for each second of computing",
        subject.name,
        sampled_lines.len()
    );
    let mut fold = Fold {
        instances: Some(instances.len()),
        unusual_instances: Some(subject.instances.len() - instances.len()),
        samples: sampled_lines.len(),
        mean_ns: Some(
            (instances.iter().map(|it| length(it.1)).sum::<f64>() / instances.len() as f64) as u64,
        ),
        name: subject.name,
        sampled_lines,
        ..Fold::default()
    };
    fold.add_lines(&samples.lines.distinct);
    for ((event, points), (count, ns)) in events.iter().zip(points).zip(sums) {
        fold.add_counter(
            event,
            points,
            (ns > 0.0).then(|| count / ns * 1e9),
            &samples.lines.distinct,
        );
    }
    if events.is_empty() {
        fold.notes.push("For rates, record with --counters as well.".into());
    }
    let seconds = instances.iter().map(|it| length(it.1)).sum::<f64>() / 1e9;
    let seen = fold.samples as f64 / SAMPLES_PER_SECOND / seconds;
    if seen < LEAST_SEEN {
        fold.notes.push(format!(
            "Samples cover about {} of its time. In the rest the thread slept, was in the kernel or \
            was preempted, so the lines miss that, and a phase may be due to it.",
            percent(seen)
        ));
    }
    if samples.is_partial {
        fold.notes
            .push("The first processes have enough samples, so the others were not read.".into());
    }
    Ok(fold)
}
