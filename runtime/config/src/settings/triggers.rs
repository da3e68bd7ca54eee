//! `LAGGARD_TRIGGERS`: settings with commas between them, as in `region=3,before=2s,change=off`.

use std::ops::RangeInclusive;

use laggard_triggers::{Detector, Metric, Options, Reach};
use laggard_units::parse;

use super::{SWITCH, nearest};

#[rustfmt::skip]
const KEYS: [&str; 24] = [
    "region", "lateness", "mpi", "quantile", "change", "efficiency", "application", "user", "node",
    "region.least", "lateness.least", "mpi.least", "quantile.metrics", "change.metrics",
    "warmup", "history", "period", "margin", "before", "after", "recorder",
    "budget", "budget.share", "budget.hourly",
];

/// Applies all that it can, and tells of the first mistake.
pub(super) fn apply(options: &mut Options, list: &str) -> Result<(), String> {
    let items = list.split([',', ';']).map(str::trim).filter(|item| !item.is_empty());
    let outcomes = items.map(|item| {
        let lower = item.to_lowercase();
        let (key, value) = lower.split_once('=').unwrap_or((&lower, "on"));
        let shown: String = item.chars().take(60).collect();
        set(options, key.trim(), value.trim()).map_err(|why| format!("{shown:?} is ignored: {why}"))
    });
    outcomes.fold(Ok(()), Result::and)
}

fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let why = || format!("it needs a number from {} to {}", range.start(), range.end());
    text.parse().ok().filter(|value| range.contains(value)).ok_or_else(why)
}

fn share(text: &str, most: f64) -> Result<f64, String> {
    let why = || format!("it needs a share from 0% to {}%, with its sign", most * 100.0);
    parse::share(text).ok().filter(|share| *share <= most).ok_or_else(why)
}

/// It needs its unit, since a bare number is elsewhere one of iterations.
fn time_ns(text: &str) -> Result<u64, String> {
    let seconds =
        parse::time(text).ok().filter(|it| *it <= 1e9 && text.ends_with(char::is_alphabetic));
    let ns = seconds.map(|seconds| (seconds * 1e9).round() as u64);
    ns.ok_or("it needs a time such as 500us, 20ms or 2s".into())
}

fn reach(text: &str) -> Result<Reach, String> {
    (number(text, 0.0..=1e6).map(Reach::Iterations).or_else(|_| time_ns(text).map(Reach::Time)))
        .map_err(|_| "it needs a number of iterations, or a time such as 2s".into())
}

fn metrics(text: &str) -> Result<Vec<Metric>, String> {
    let find = |word: &str| Metric::ALL.into_iter().find(|it| it.name() == word.trim());
    let why = || format!("it needs some of {}", Metric::ALL.map(Metric::name).join("+"));
    text.split('+').map(find).collect::<Option<_>>().ok_or_else(why)
}

fn set(options: &mut Options, key: &str, value: &str) -> Result<(), String> {
    let detector = |name: &str| Detector::ALL.iter().position(|it| it.name() == name);
    let switch = SWITCH.iter().find(|(word, _)| *word == value && *word != "1");
    match (key, detector(key), switch) {
        (_, Some(at), Some(&(_, is_on))) => options.is_on[at] = is_on,
        (_, Some(at @ ..3), _) => {
            options.excess[at].factor = number(value.trim_end_matches('x'), 1.0..=1e6)?
        }
        ("quantile", ..) => options.quantile = share(value, 0.5)?,
        ("change", ..) => options.change_sigmas = number(value, 0.0..=1e3)?,
        ("efficiency", ..) => options.efficiency_sigmas = number(value, 0.0..=1e3)?,
        (_, Some(at), _) if value == "1" => options.is_on[at] = true,
        (_, Some(_), _) => return Err("it needs on or off".into()),
        ("region.least", ..) => options.excess[0].least_ns = time_ns(value)?,
        ("lateness.least", ..) => options.excess[1].least_ns = time_ns(value)?,
        ("mpi.least", ..) => options.excess[2].least_ns = time_ns(value)?,
        ("quantile.metrics", ..) => options.quantile_metrics = metrics(value)?,
        ("change.metrics", ..) => options.change_metrics = metrics(value)?,
        ("warmup", ..) => options.warmup = number(value, 5.0..=1e4)? as usize,
        ("history", ..) => options.history = number(value, 5.0..=1e5)? as usize,
        ("period", ..) => {
            let ns = Some(time_ns(value)?).filter(|ns| (10_000_000..=30_000_000_000).contains(ns));
            options.period_ns = ns.ok_or("it needs a time from 10ms to 30s")?
        }
        ("margin", ..) => options.margin = number(value, 0.0..=1e3)?,
        ("before", ..) => options.before = reach(value)?,
        ("after", ..) => options.after = reach(value)?,
        ("recorder", ..) => {
            let bytes = parse::size(value)
                .ok()
                .map(|bytes| bytes as u64)
                .filter(|bytes| (64 << 10..=4 << 30).contains(bytes));
            options.recorder_bytes = bytes.ok_or("it needs a size from 64K to 4G")? as usize
        }
        ("budget", ..) => options.budget.burst = number(value, 0.0..=1e12)?,
        ("budget.share", ..) => options.budget.share = share(value, 1.0)?,
        ("budget.hourly", ..) => options.budget.hourly = number(value, 0.0..=1e12)?,
        _ => return Err(format!("did you mean {}?", nearest(key, KEYS.into_iter()))),
    }
    Ok(())
}

#[test]
fn good_settings_apply_beside_a_bad_one_and_every_key_is_known() {
    let mut options = Options::default();
    let list =
        " Region = 3x, befor=2s; after=1.5s,change=off,quantile=1%,quantile.metrics=cpu+disk,";
    let mistake = apply(&mut options, list).unwrap_err();
    assert_eq!(mistake, "\"befor=2s\" is ignored: did you mean before?");
    assert_eq!((options.excess[0].factor, options.after), (3.0, Reach::Time(1_500_000_000)));
    assert_eq!((options.quantile, options.has(Detector::Change)), (0.01, false));
    assert_eq!(options.quantile_metrics, [Metric::Cpu, Metric::Disk]);
    for key in KEYS {
        assert!(set(&mut options, key, "nan").unwrap_err().starts_with("it needs"), "{key}");
    }
}
