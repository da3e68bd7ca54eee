//! `laggard monitor`: records a host's metrics with no application, in files that rotate.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{RecvTimeoutError, unbounded};
use laggard_config::job;
use laggard_config::settings::{Settings, parse_period};
use laggard_dump::tables::METRICS;
use laggard_dump::{Appender, JOB_FILE, ProcessWriter, table_path};
use laggard_run::monitor::{JOB, files, owns};
use laggard_sensors::Meter;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// The directory, which the monitors of several hosts may share
    #[arg(short, long, value_name = "DIR", default_value = "laggard-monitor")]
    output: PathBuf,
    /// The time between samples, such as 100ms, 10s, 5m or 1h
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_period)]
    period: Duration,
    /// Begin a new file this often
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse_period)]
    rotate: Duration,
    /// Keep this many of this host's files, and delete the older ones
    #[arg(long, value_name = "FILES", default_value_t = 168, value_parser = clap::value_parser!(u32).range(1..))]
    keep: u32,
    /// Stop after this long [default: at SIGINT or SIGTERM]
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    duration: Option<Duration>,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { output, period, rotate, keep, duration } = arguments;
    let failure = || format!("cannot write to {}", output.display());
    let is_new = output.join(JOB_FILE).metadata().map_or(true, |file| file.len() == 0);
    ensure!(
        is_new || owns(output),
        "{} holds a run; give the monitor a directory of its own",
        output.display()
    );
    let directory = job::claim(output, JOB).with_context(failure)?;
    std::fs::create_dir_all(directory.join(METRICS.name)).with_context(failure)?;
    let host = laggard_sensors::host_name().context("this host's name is unknown; mount /proc")?;
    let label = job::host_label(&host);

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let (interrupt, interrupted) = unbounded();
    std::thread::spawn(move || signals.forever().try_for_each(|signal| interrupt.send(signal)));
    let settings = Settings::parse(std::env::vars_os().chain([("LAGGARD".into(), "1".into())]));
    let mut meter = Meter::start(Path::new("/"), &host).with_power(settings.powercap.as_deref());
    let mut due = Instant::now();
    let end = duration.map(|duration| due + duration);
    say(&format!("recording {host} in {}", directory.display()));

    let (mut is_over, mut is_failing) = (false, false);
    while !is_over {
        let (opened, unix_ms) = (due, SystemTime::UNIX_EPOCH.elapsed()?.as_millis());
        let name = format!("{label}@{unix_ms}");
        let mut writer = ProcessWriter::new(directory.clone(), JOB.into(), name.clone(), 0);
        let (mut rows, mut is_full) = (Appender::new(METRICS), false);
        while !is_full {
            // After a suspension, one long period stands for those that were missed.
            due = Some(due + *period)
                .filter(|due| *due > Instant::now())
                .unwrap_or(Instant::now() + *period);
            let wait =
                end.map_or(due, |end| end.min(due)).saturating_duration_since(Instant::now());
            is_over = interrupted.recv_timeout(wait) != Err(RecvTimeoutError::Timeout)
                || end.is_some_and(|end| end <= due);
            is_full = is_over || due - opened >= *rotate;
            let is_new = rows.is_empty();
            rows.push(meter.sample(), &mut writer);
            let error = rows.flush(&mut writer, is_full).error;
            if let Some(error) = error.as_ref().filter(|_| !is_failing) {
                say(&format!("{}: {error}; samples are lost until it can be written", failure()));
            }
            is_failing = error.is_some();
            if is_new {
                prune(&directory, &label, &name, *keep as usize);
            }
        }
    }
    Ok(if is_failing { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Leaves `keep` of a host's files, `current` among them even if the time of day was set back.
fn prune(directory: &Path, label: &str, current: &str, keep: usize) {
    let files = files(directory).unwrap_or_default();
    let earlier = files.iter().rev().filter(|(name, host, _)| host == label && name != current);
    for (name, ..) in earlier.skip(keep - 1) {
        let _ = std::fs::remove_file(table_path(directory, METRICS.name, name));
    }
}
