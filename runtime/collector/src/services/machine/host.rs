//! The topology and metrics of a host, which only one of its processes records.
//!
//! A process takes each duty by creating a hidden file in the run. It gives up the metrics when it
//! ends, and another takes them over within a period.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use laggard_config::job::host_label;
use laggard_config::settings::Settings;
use laggard_dump::tables::{METRICS, Metrics, TOPOLOGY};
use laggard_dump::{Appender, ProcessWriter};
use laggard_sensors::{Meter, SYSTEM_ROOT};

use crate::services::duty::Duty;

/// Each try is a request to a file server, from every rank.
const SHORTEST_RETRY: Duration = Duration::from_secs(1);

pub(super) struct Host {
    name: String,
    duty: Duty,
    powercap: Option<PathBuf>,
    /// The period, and when to sample or to try for the claim again.
    schedule: Option<(Duration, Instant)>,
    meter: Option<Meter>,
    rows: Appender<Metrics>,
    error: Option<io::Error>,
}

impl Host {
    pub fn new(run: &Path, name: &str, settings: &Settings, writer: &mut ProcessWriter) -> Self {
        let (directory, label) = (run.join(TOPOLOGY.name), host_label(name));
        let _ = fs::create_dir(&directory);
        let error =
            File::create_new(directory.join(format!(".{label}@topology"))).ok().and_then(|file| {
                drop(file);
                writer
                    .replace(&TOPOLOGY, laggard_sensors::parts(Path::new(SYSTEM_ROOT), name))
                    .err()
            });
        let mut host = Self {
            name: name.into(),
            duty: Duty::new(directory.join(format!(".{label}@metrics"))),
            powercap: settings.powercap.clone(),
            schedule: settings.metrics_period.map(|period| (period, Instant::now())),
            meter: None,
            rows: Appender::new(METRICS),
            error,
        };
        host.pass(writer);
        host
    }

    pub fn due(&self) -> Option<Instant> {
        self.schedule.filter(|_| self.meter.is_some()).map(|(_, due)| due)
    }

    pub fn pass(&mut self, writer: &mut ProcessWriter) {
        let now = Instant::now();
        let Some((period, due)) = self.schedule.as_mut().filter(|(_, due)| *due <= now) else {
            return;
        };
        *due = Some(*due + *period).filter(|next| *next > now).unwrap_or(now + *period);
        if let Some(meter) = &mut self.meter {
            self.rows.push(meter.sample(), writer);
        } else if self.duty.claim() {
            let meter = Meter::start(Path::new("/"), &self.name);
            self.meter = Some(meter.with_power(self.powercap.as_deref()));
        } else {
            *due = now + SHORTEST_RETRY.max(*period);
        }
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> io::Result<()> {
        if let Some(mut meter) = self.meter.take_if(|_| close) {
            self.rows.push(meter.sample(), writer);
            self.duty.resign();
        }
        self.rows.flush(writer, close).error.or(self.error.take()).map_or(Ok(()), Err)
    }
}
