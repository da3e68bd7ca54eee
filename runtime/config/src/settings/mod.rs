//! The `LAGGARD*` variables. A mistake in one gets a warning, and never stops the application.

mod amounts;
mod events;
mod triggers;

use std::ffi::OsString;
use std::path::PathBuf;

use laggard_units::parse::SWITCH;

pub use amounts::{parse_period, parse_share};
pub use events::{parse_events, refusals};

/// How much is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A trace, while that fits the budget.
    Auto,
    /// Summaries and every record, up to the size limit.
    Trace,
    /// Summaries and the worst slices.
    Summary,
    /// Those, and the events around each anomaly.
    Triggered,
}

impl Mode {
    /// Its spelling in `LAGGARD`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Trace => "trace",
            Self::Summary => "summary",
            Self::Triggered => "triggered",
        }
    }

    /// Whether events are written as they come.
    pub fn traces(self) -> bool {
        matches!(self, Self::Auto | Self::Trace)
    }
}

/// Where the evidence for the causes of delays comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Context-switch records where the kernel allows them, and otherwise its totals.
    Auto,
    /// The scheduler's totals.
    Schedstat,
    /// None is collected.
    Off,
}

/// Every variable that Laggard reads.
pub const VARIABLES: &[&str] = &[
    "LAGGARD",
    "LAGGARD_BUDGET",
    "LAGGARD_OUTPUT",
    "LAGGARD_STAGING",
    "LAGGARD_PATIENCE",
    "LAGGARD_SIGTERM",
    "LAGGARD_ON_FULL",
    "LAGGARD_TRACE_LIMIT",
    "LAGGARD_COMMUNICATION_LIMIT",
    "LAGGARD_DISK_SHARE",
    "LAGGARD_METRICS_PERIOD",
    "LAGGARD_COUNTERS",
    "LAGGARD_STACKS",
    "LAGGARD_SAMPLES",
    "LAGGARD_CLOCK",
    "LAGGARD_CAUSES",
    "LAGGARD_ARGUMENTS",
    "LAGGARD_QUIET",
    "LAGGARD_RESOLVE",
    "LAGGARD_JOB",
    "LAGGARD_MEMORY",
    "LAGGARD_TOOLS",
    "LAGGARD_EXPLORE",
    "LAGGARD_MODEL",
    "LAGGARD_POWERCAP_ROOT",
    "LAGGARD_TRIGGERS",
    "LAGGARD_TUNE",
    "LAGGARD_STATE_LOCAL",
    "LAGGARD_STATE_SHARED",
    "LAGGARD_STATE_MTBF",
    "LAGGARD_STATE_SIGNAL",
    "LAGGARD_STATE_ALONE",
];

/// Settings as they apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// `None` when Laggard is off.
    pub mode: Option<Mode>,
    /// The share of the run's time that recording may take in [`Mode::Auto`].
    pub budget: f64,
    /// The run directory.
    pub output: Option<PathBuf>,
    /// Node-local storage to write to first.
    pub staging: Option<PathBuf>,
    /// How long a flush or an exit waits for the file system.
    pub patience: std::time::Duration,
    /// Write everything before dying of `SIGTERM`.
    pub sigterm: bool,
    /// Wait for room in a full ring, instead of dropping.
    pub wait_when_full: bool,
    /// The bytes of trace after which only summaries are kept.
    pub trace_limit: u64,
    /// The bytes of MPI calls after which no more are written.
    pub communication_limit: u64,
    /// How much of the disk the job may take.
    pub disk: laggard_dump::DiskRules,
    /// The time between samples of the host's metrics, if any are taken.
    pub metrics_period: Option<std::time::Duration>,
    /// The events that each thread counts.
    pub counters: Vec<laggard_counters::Event>,
    /// Sample call stacks.
    pub stacks: bool,
    /// Take timed samples of the instruction and the counters.
    pub samples: bool,
    /// Use the cycle counter where it is sound.
    pub allow_counter: bool,
    /// Where the causes of delays come from.
    pub evidence: Evidence,
    /// Sample memory addresses.
    pub memory: bool,
    /// Use PEBS or IBS for that, where there is one.
    pub memory_hardware: bool,
    /// The plugins to load.
    pub tools: Vec<PathBuf>,
    /// Have loops try their policies in turn.
    pub explore: bool,
    /// The model that chooses their policies otherwise.
    pub model: Option<PathBuf>,
    /// The powercap tree, unless energy is not to be measured.
    pub powercap: Option<PathBuf>,
    /// What counts as an anomaly, and how much is kept of one.
    pub triggers: laggard_triggers::Options,
    /// Store the program's arguments.
    pub arguments: bool,
    /// Print nothing; warnings are still stored.
    pub quiet: bool,
    /// Run `laggard resolve` at exit.
    pub resolve: bool,
    /// The job's identity, from the process that started this one.
    pub job: Option<String>,
    /// One for each mistake.
    pub warnings: Vec<String>,
}

impl Settings {
    /// Reads the settings from a list of variables. With `LAGGARD` off, only a model applies.
    pub fn parse(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let mut settings = Self {
            mode: None,
            budget: 0.02,
            output: None,
            staging: None,
            patience: std::time::Duration::from_secs(10),
            sigterm: false,
            wait_when_full: false,
            trace_limit: 1 << 30,
            communication_limit: 1 << 30,
            disk: Default::default(),
            metrics_period: Some(std::time::Duration::from_secs(10)),
            counters: Vec::new(),
            stacks: false,
            samples: false,
            allow_counter: true,
            evidence: Evidence::Auto,
            memory: false,
            memory_hardware: true,
            tools: Vec::new(),
            explore: false,
            model: None,
            powercap: Some(laggard_sensors::POWERCAP_ROOT.into()),
            triggers: Default::default(),
            arguments: true,
            quiet: false,
            resolve: true,
            job: None,
            warnings: Vec::new(),
        };
        let mut ours: Vec<(String, OsString)> = (variables.into_iter())
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .filter(|(name, _)| name == "LAGGARD" || name.starts_with("LAGGARD_"))
            .collect();
        ours.sort();
        for (name, value) in ours {
            if name == "LAGGARD" || settings.mode.is_some() {
                let mistake = settings.apply(&name, &value).err();
                settings.warnings.extend(mistake);
            } else if name == "LAGGARD_MODEL" || name == "LAGGARD_QUIET" {
                let _ = settings.apply(&name, &value);
            }
        }
        settings
    }

    /// Whether events are written as they come.
    pub fn traces(&self) -> bool {
        self.mode.is_some_and(Mode::traces)
    }

    /// The budget, if events may be thinned to meet it. Counters, stacks and samples are joined to
    /// every span, so with any of them none may be left out.
    pub fn thinning_budget(&self) -> Option<f64> {
        let needs_every_span =
            !self.counters.is_empty() || self.stacks || self.samples || self.memory;
        (self.mode == Some(Mode::Auto) && !needs_every_span).then_some(self.budget)
    }

    fn apply(&mut self, name: &str, raw: &OsString) -> Result<(), String> {
        let text = raw.to_string_lossy();
        let value = text.trim();
        if !VARIABLES.contains(&name) {
            let nearest = nearest(name, VARIABLES[1..].iter().copied());
            return Err(format!(
                "{} is not a setting, and is ignored; did you mean {nearest}?",
                name.escape_debug()
            ));
        }
        let switch = |or_else| choose(name, value, &SWITCH, or_else);
        let path = || raw.to_str().map_or(raw.into(), |_| value.into());
        let period = || {
            let mistake = |why| format!("{name}={value:?} is {why}. Using 10s");
            parse_period(value).map_err(mistake)
        };
        let size = || {
            let mistake = |why| format!("{name}={value:?} is {why}. Using 1G");
            laggard_units::parse::size(value).map(|bytes| bytes as u64).map_err(mistake)
        };
        match name {
            _ if value.is_empty() => {}
            "LAGGARD" => {
                let modes = [Mode::Auto, Mode::Trace, Mode::Summary, Mode::Triggered]
                    .map(|mode| (mode.name(), Some(mode)));
                let switches = SWITCH.map(|(word, on)| (word, on.then_some(Mode::Trace)));
                self.mode =
                    choose(name, value, &[&modes[..], &switches].concat(), "Nothing is recorded")?;
            }
            "LAGGARD_BUDGET" if self.mode != Some(Mode::Auto) => {
                return Err(format!("{name} is ignored, since it applies only with LAGGARD=auto"));
            }
            "LAGGARD_BUDGET" => {
                let mistake = |why| format!("{name}={value:?} is {why}. Using 2%");
                self.budget = parse_share(value).map_err(mistake)?;
            }
            "LAGGARD_OUTPUT" => self.output = Some(path()),
            "LAGGARD_STAGING" if switch("") == Ok(false) => {}
            "LAGGARD_STAGING" if switch("") == Ok(true) => {
                self.staging = Some(std::env::temp_dir())
            }
            "LAGGARD_STAGING" => self.staging = Some(path()),
            "LAGGARD_PATIENCE" => self.patience = period()?,
            "LAGGARD_SIGTERM" => self.sigterm = switch("Using off")?,
            "LAGGARD_ON_FULL" => {
                self.wait_when_full =
                    choose(name, value, &[("drop", false), ("wait", true)], "Using drop")?;
            }
            "LAGGARD_TRACE_LIMIT" => {
                (self.trace_limit, self.disk.has_trace_limit) = (size()?, true)
            }
            "LAGGARD_COMMUNICATION_LIMIT" => {
                (self.communication_limit, self.disk.has_call_limit) = (size()?, true)
            }
            "LAGGARD_DISK_SHARE" if switch("") == Ok(false) => self.disk.share = None,
            "LAGGARD_DISK_SHARE" if switch("") == Ok(true) => {}
            "LAGGARD_DISK_SHARE" => {
                let mistake = |why| format!("{name}={value:?} is {why}. Using 10%");
                self.disk.share = Some(parse_share(value).map_err(mistake)?);
            }
            "LAGGARD_METRICS_PERIOD" if switch("") == Ok(false) => self.metrics_period = None,
            "LAGGARD_METRICS_PERIOD" => self.metrics_period = Some(period()?),
            "LAGGARD_COUNTERS" if switch("") == Ok(false) => {}
            "LAGGARD_COUNTERS" => {
                let mistake;
                (self.counters, mistake) = parse_events(value);
                mistake.map_or(Ok(()), |mistake| Err(format!("{name}: {mistake}")))?;
            }
            "LAGGARD_STACKS" => self.stacks = switch("Using off")?,
            "LAGGARD_SAMPLES" => self.samples = switch("Using off")?,
            "LAGGARD_CLOCK" => {
                self.allow_counter =
                    choose(name, value, &[("auto", true), ("monotonic", false)], "Using auto")?;
            }
            "LAGGARD_CAUSES" => {
                let switches = SWITCH
                    .map(|(word, on)| (word, if on { Evidence::Auto } else { Evidence::Off }));
                let sources = [("auto", Evidence::Auto), ("schedstat", Evidence::Schedstat)];
                self.evidence =
                    choose(name, value, &[&sources[..], &switches].concat(), "Using auto")?;
            }
            "LAGGARD_TOOLS" => {
                self.tools = std::env::split_paths(&path()).collect();
                self.tools.retain(|path| !path.as_os_str().is_empty());
            }
            "LAGGARD_EXPLORE" => self.explore = switch("Using off")?,
            "LAGGARD_MODEL" if switch("") == Ok(false) => {}
            "LAGGARD_MODEL" if self.explore => {
                return Err(format!("{name} is ignored, since LAGGARD_EXPLORE is on"));
            }
            "LAGGARD_MODEL" => self.model = Some(path()),
            "LAGGARD_POWERCAP_ROOT" if switch("") == Ok(false) => self.powercap = None,
            "LAGGARD_POWERCAP_ROOT" if switch("") == Ok(true) => {}
            "LAGGARD_POWERCAP_ROOT" => self.powercap = std::path::absolute::<PathBuf>(path()).ok(),
            "LAGGARD_TRIGGERS" => triggers::apply(&mut self.triggers, value)
                .map_err(|mistake| format!("{name}: {mistake}"))?,
            "LAGGARD_ARGUMENTS" => {
                // Whoever mistypes this meant to hide them.
                self.arguments = false;
                self.arguments = switch("Using off")?;
            }
            "LAGGARD_QUIET" => self.quiet = switch("Using off")?,
            "LAGGARD_RESOLVE" => self.resolve = switch("Using on")?,
            "LAGGARD_JOB" => self.job = Some(value.to_owned()),
            "LAGGARD_MEMORY" => {
                let switches = SWITCH.map(|(word, on)| (word, (on, true)));
                let words = [&[("timer", (true, false))], &switches[..]].concat();
                (self.memory, self.memory_hardware) = choose(name, value, &words, "Using off")?;
            }
            // Libraries of their own read these.
            _ if name.starts_with("LAGGARD_STATE_") || name == "LAGGARD_TUNE" => {}
            _ => return Err(format!("{name} is not available in this version, and is ignored")),
        }
        Ok(())
    }
}

fn choose<T: Copy>(
    name: &str,
    value: &str,
    choices: &[(&str, T)],
    or_else: &str,
) -> Result<T, String> {
    let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
    found.map(|(_, choice)| *choice).ok_or_else(|| {
        let nearest = nearest(&value.to_lowercase(), choices.iter().map(|(word, _)| *word));
        format!("{name}={value:?} is not valid; did you mean {nearest}? {or_else}")
    })
}

fn nearest<'a>(typed: &str, words: impl Iterator<Item = &'a str>) -> &'a str {
    let typed: String = typed.chars().take(64).collect();
    let likeness =
        |word: &&str| std::cmp::Reverse((strsim::jaro_winkler(&typed, word) * 1e6) as u32);
    words.min_by_key(likeness).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(variables: &[(&str, &str)]) -> Settings {
        Settings::parse(variables.iter().map(|(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn values_ignore_case_and_surrounding_space() {
        for on in ["1", " TRUE ", "On", "yes\r", "Trace"] {
            assert_eq!(parse(&[("LAGGARD", on)]).mode, Some(Mode::Trace), "{on:?}");
        }
        let settings = parse(&[
            ("LAGGARD_ON_FULL", " Wait"),
            ("LAGGARD", "SUMMARY"),
            ("LAGGARD_OUTPUT", " My Run "),
        ]);
        assert_eq!((settings.mode, settings.wait_when_full), (Some(Mode::Summary), true));
        assert_eq!((settings.output, settings.warnings), (Some("My Run".into()), vec![]));
    }

    #[test]
    fn off_is_silent_whatever_else_is_set() {
        for off in ["", "0", "OFF", "no", "false"] {
            let settings = parse(&[("LAGGARD", off), ("LAGGARD_TYPO", "1")]);
            assert_eq!((settings.mode, settings.warnings), (None, vec![]));
        }
    }

    #[test]
    fn each_mistake_gets_one_warning_with_the_nearest_spelling() {
        for (name, value, advice) in [
            ("LAGGARD_OUPUT", "x", "did you mean LAGGARD_OUTPUT?"),
            ("LAGGARD_ON_FULL", "wiat", "did you mean wait?"),
            ("LAGGARD_QUIET", "ture", "did you mean true?"),
            ("LAGGARD_DISK_SHARE", "150%", "up to 100%"),
            ("LAGGARD_TRACE_LIMIT", "lots", "such as 500M"),
        ] {
            let settings = parse(&[("LAGGARD", "1"), (name, value)]);
            assert!(
                matches!(&settings.warnings[..], [one] if one.contains(advice)),
                "{settings:?}"
            );
            assert_eq!(Settings { warnings: vec![], ..settings }, parse(&[("LAGGARD", "1")]));
        }
        assert!(parse(&[("LAGGARD", "sumary")]).warnings[0].contains("did you mean summary?"));
    }

    #[test]
    fn a_budget_is_a_share_and_thins_only_in_auto_without_samples() {
        let auto = |name, value| parse(&[("LAGGARD", "auto"), (name, value)]);
        assert_eq!(auto("LAGGARD_BUDGET", " 50 %").thinning_budget(), Some(0.5));
        let bare = auto("LAGGARD_BUDGET", "0.5");
        assert!(bare.warnings[0].contains("bare number") && bare.thinning_budget() == Some(0.02));
        for name in ["LAGGARD_STACKS", "LAGGARD_SAMPLES", "LAGGARD_MEMORY"] {
            assert_eq!(auto(name, "1").thinning_budget(), None, "{name}");
        }
        assert_eq!(auto("LAGGARD_COUNTERS", "cycles").thinning_budget(), None);
        let trace = parse(&[("LAGGARD", "1"), ("LAGGARD_BUDGET", "5%")]);
        assert!(trace.warnings[0].contains("LAGGARD=auto") && trace.thinning_budget().is_none());
    }
}
