//! From anomalies to windows: the process's own, the program's, the host's and the user's.

use std::fs;
use std::path::{Path, PathBuf};

use laggard_config::job::host_label;
use laggard_config::settings::Mode;
use laggard_dump::tables::{Anomaly, TOPOLOGY};
use laggard_dump::{ProcessWriter, Purpose};
use laggard_probe::{KeepErrno, monotonic_ns, registry};
use laggard_triggers::{Detector, Outcome, Period};

use super::board::{self, Board, Note, epoch_ns};
use super::node::Node;
use super::{Flight, reasons};
use crate::host::control::Control;
use crate::services::duty::Duty;

/// The program's calls that may wait for the collector. More in one pass would add nothing.
const MOST_ASKED: usize = 64;
/// The note of a process that gives up the host's duty.
const RESIGNED: &str = "resigned";

/// Each try for that duty is a request to a file server.
const RETRY_NS: u64 = 1_000_000_000;

/// When the program called, and why.
pub(crate) type Asked = Vec<(u64, String)>;

/// Keeps the events around this moment, if recording is triggered.
pub fn trigger(reason: &[u8]) {
    let mode = crate::host::session::config().and_then(|config| config.settings.mode);
    if !laggard_probe::is_enabled() || mode != Some(Mode::Triggered) {
        return;
    }
    let _errno = KeepErrno::default();
    // This starts the collector.
    laggard_probe::with_thread_to_open(|_| {});
    laggard_probe::contain(|| {
        let control = Control::get()?;
        let mut asked = control.triggers.lock();
        if asked.len() < MOST_ASKED {
            asked.push((monotonic_ns(), board::clean(&String::from_utf8_lossy(reason))));
            control.wake_collector();
        }
        Some(())
    });
}

/// A process's place among those of its host.
pub(super) struct Host {
    board: Board,
    duty: Duty,
    /// When it last tried for that.
    tried_ns: u64,
    common: PathBuf,
    /// Tells its own notes from others'.
    id: u64,
    node: Option<Node>,
    due_ns: u64,
}

impl Flight {
    /// Meets the other processes with files in `common`.
    pub(super) fn meet_others(&mut self, common: &Path, name: &str) {
        let (directory, label) = (common.join(TOPOLOGY.name), host_label(name));
        let _ = fs::create_dir(&directory);
        let now_ns = monotonic_ns();
        self.host = Some(Host {
            board: Board::follow(directory.join(format!(".{label}@anomalies"))),
            duty: Duty::new(directory.join(format!(".{label}@state"))),
            tried_ns: now_ns,
            common: common.into(),
            id: u64::from(std::process::id()) << 32 | now_ns & u64::from(u32::MAX),
            node: None,
            due_ns: now_ns + self.settings.triggers.period_ns,
        });
        self.claim_duty(now_ns);
    }

    fn claim_duty(&mut self, now_ns: u64) {
        if let Some(Host { node: node @ None, duty, tried_ns, common, .. }) = &mut self.host {
            let (options, powercap) = (&self.settings.triggers, self.settings.powercap.as_deref());
            *node = duty.claim().then(|| Node::new(common, options, powercap, now_ns));
            *tried_ns = now_ns;
        }
    }

    pub(super) fn due_ns(&self) -> Option<u64> {
        self.host.as_ref().map(|host| host.due_ns)
    }

    /// Opens a window around an anomaly, and lists it. Returns whether more events are kept for it.
    fn keep(&mut self, mut row: Anomaly, pace_ns: u64, writer: &mut ProcessWriter) -> bool {
        let options = &self.settings.triggers;
        let is_users = row.detector == Detector::User.name();
        let [before_ns, after_ns] =
            [options.before, options.after].map(|it| if is_users { 0 } else { it.ns(pace_ns) });
        let until_ns = (row.start_ns + row.duration_ns).saturating_add(after_ns);
        let wanted = (row.start_ns.saturating_sub(before_ns), until_ns.max(row.start_ns + 1));
        let has_room = self.kept.bytes() < self.settings.trace_limit;
        let outcome = match has_room && !writer.has_ended(Purpose::Trace) {
            true => self.recorder.open(wanted, is_users, &mut |it| self.kept.put(it, writer)),
            false => Outcome::OverBudget,
        };
        match outcome {
            Outcome::Known(_) if row.detector == Detector::Node.name() => return false,
            Outcome::Opened(from_ns) | Outcome::Known(from_ns) => {
                (row.kept_from_ns, row.kept_until_ns) = (Some(from_ns), Some(wanted.1));
            }
            Outcome::OverBudget | Outcome::TooLate => self.counts[1] += 1,
        }
        self.counts[0] += 1;
        if is_users || self.listed.take() {
            self.anomalies.push(row, writer);
        }
        matches!(outcome, Outcome::Opened(_))
    }

    /// Keeps an anomaly, and tells the host's other processes of it.
    fn raise(&mut self, row: Anomaly, pace_ns: u64, writer: &mut ProcessWriter) {
        let (kind, text) = (row.detector.clone(), row.reason.clone());
        let period = (row.start_ns, row.start_ns + row.duration_ns);
        let is_new = self.keep(row, pace_ns, writer);
        if let Some(host) = self.host.as_ref().filter(|_| is_new || kind == Detector::User.name()) {
            let numbers = [host.id, period.0 + epoch_ns(), period.1 + epoch_ns()];
            let _ = host.board.post(&Note { kind, numbers, text });
        }
    }

    /// Acts on what the process's own detectors have found. Call between turns of draining.
    pub(super) fn raise_findings(&mut self, writer: &mut ProcessWriter) {
        for it in std::mem::take(&mut self.watch.found) {
            let reason = reasons::of_finding(&it, self.is_call[it.context.index()]);
            let row = Anomaly {
                context: Some(it.context),
                thread: Some(it.thread),
                peer: it.peer,
                value: Some(it.value_ns as f64),
                usual: Some(it.usual_ns as f64),
                ..anomaly(it.detector, it.period, reason)
            };
            self.raise(row, it.pace_ns, writer);
        }
    }

    /// Call after draining up to `drained_ns`.
    pub(super) fn pass(
        &mut self,
        control: &Control,
        drained_ns: u64,
        is_last: bool,
        writer: &mut ProcessWriter,
    ) {
        let now_ns = monotonic_ns();
        self.drained_ns = drained_ns;
        self.recorder.advance(now_ns);
        self.listed.earn(now_ns, f64::INFINITY);
        if self.kept.bytes() >= self.settings.trace_limit {
            self.recorder.close();
            registry::warn("windows", || {
                let limit = self.settings.trace_limit;
                format!(
                    "the kept events reached their limit of {limit} bytes, so later anomalies are only listed; LAGGARD_TRACE_LIMIT sets it"
                )
            });
        }
        let asked = std::mem::take(&mut *control.triggers.lock());
        for (at_ns, reason) in asked {
            if self.settings.triggers.has(Detector::Application) {
                let row = anomaly(Detector::Application, (at_ns, at_ns), reason);
                self.raise(row, self.watch.pace_ns(now_ns), writer);
            }
        }
        if let Some(host) = self.host.as_mut().filter(|host| is_last || now_ns >= host.due_ns) {
            host.due_ns = now_ns + self.settings.triggers.period_ns;
            if host.node.is_none() && now_ns >= host.tried_ns + RETRY_NS && host.duty.is_in_doubt()
            {
                self.claim_duty(now_ns);
            }
            self.watch_host(now_ns, is_last, writer);
            self.read_board(now_ns, writer);
            self.judge_host(is_last, writer);
        }
    }

    fn watch_host(&mut self, now_ns: u64, is_last: bool, writer: &mut ProcessWriter) {
        let options = &self.settings.triggers;
        let Some(Host { node: Some(node), .. }) = &mut self.host else { return };
        let mut rows = Vec::new();
        for it in if is_last { Vec::new() } else { node.sample(now_ns) } {
            // It may have begun late in the sample before, too late to show there.
            let period = (it.period.0.saturating_sub(options.period_ns / 4), it.period.1);
            let row = anomaly(it.detector, period, reasons::of_observation(&it));
            rows.push(Anomaly { value: Some(it.value), usual: Some(it.usual), ..row });
        }
        if options.has(Detector::User) {
            let asked = node.requests(now_ns, is_last).into_iter();
            rows.extend(asked.map(|(period, reason)| anomaly(Detector::User, period, reason)));
        }
        for row in rows {
            self.raise(row, self.watch.pace_ns(now_ns), writer);
        }
    }

    fn read_board(&mut self, now_ns: u64, writer: &mut ProcessWriter) {
        let Some(host) = self.host.as_mut().filter(|host| host.board.has_news()) else { return };
        let (notes, own, epoch_ns) = (host.board.news(), host.id, epoch_ns());
        let pace_ns = self.watch.pace_ns(now_ns);
        for Note { kind, numbers: [who, from_ns, to_ns], text } in notes {
            let period = (from_ns.saturating_sub(epoch_ns), to_ns.saturating_sub(epoch_ns));
            let is_slowdown = Detector::ALL[..3].iter().any(|it| it.name() == kind);
            if let Some(Host { node: Some(node), .. }) = self.host.as_mut().filter(|_| is_slowdown)
            {
                node.note(period, 1);
            }
            if who == own {
                continue;
            } else if kind == RESIGNED {
                self.claim_duty(now_ns);
            } else if kind == Detector::User.name() {
                self.keep(anomaly(Detector::User, period, text), pace_ns, writer);
            } else if self.settings.triggers.has(Detector::Node) {
                let reason = format!("{kind}, in process {}: {text}", who >> 32);
                self.keep(anomaly(Detector::Node, period, reason), pace_ns, writer);
            }
        }
    }

    fn judge_host(&mut self, is_last: bool, writer: &mut ProcessWriter) {
        let Some(host) = &mut self.host else { return };
        for row in host.node.iter_mut().flat_map(|node| node.states(is_last)) {
            if self.listed.take() {
                self.states.push(row, writer);
            }
        }
        if host.node.take_if(|_| is_last).is_some() {
            host.duty.resign();
            let (kind, numbers) = (RESIGNED.into(), [host.id, 0, 0]);
            let _ = host.board.post(&Note { kind, numbers, text: String::new() });
        }
    }
}

fn anomaly(detector: Detector, (start_ns, end_ns): Period, reason: String) -> Anomaly {
    let (detector, duration_ns) = (detector.name().into(), end_ns.saturating_sub(start_ns));
    Anomaly { detector, reason, start_ns, duration_ns, ..Anomaly::default() }
}
