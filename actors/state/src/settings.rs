//! The variables that begin with `LAGGARD_STATE_`.

use std::ffi::c_int;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use laggard_units::parse::SWITCH;

const A_DAY_S: f64 = 86_400.0;

pub struct Settings {
    pub local: PathBuf,
    pub shared: Option<PathBuf>,
    /// The job's failures a second: all of them; or those of a process, those of a host, and worse ones.
    pub rates: Vec<f64>,
    /// By which a scheduler warns of the job's end.
    pub signal: Option<c_int>,
    /// When Slurm will end the job, in seconds since 1970.
    pub end_unix_s: Option<f64>,
}

/// This host's name.
pub fn host() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: it writes at most that many bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    name.into_iter().take_while(|it| *it != 0).collect()
}

fn text(name: &str) -> Option<String> {
    std::env::var_os(name)
        .map(|it| it.to_string_lossy().trim().to_owned())
        .filter(|it| !it.is_empty())
}

/// Whether a launcher started this process beside others, and the user has not called them independent.
pub fn has_unseen_peers() -> bool {
    let is_on = |value: String| SWITCH.contains(&(&value.to_lowercase(), true));
    laggard_launcher::has_peers() && !text("LAGGARD_STATE_ALONE").is_some_and(is_on)
}

impl Settings {
    /// The directories are those for a name, and do not follow a later `chdir`.
    pub fn read(name: &str) -> Result<Self> {
        let is_plain = !["", ".", ".."].contains(&name) && !name.contains(['/', '\0']);
        ensure!(is_plain, "{name:?} cannot be the name of a directory");
        let path =
            |variable| std::env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        let own = |root: PathBuf| std::path::absolute(root.join(name));
        let local = own(path("LAGGARD_STATE_LOCAL").unwrap_or("laggard-state".into()))?;
        let rates = text("LAGGARD_STATE_MTBF").map_or(Ok(vec![1.0 / A_DAY_S]), |it| rates(&it));
        Ok(Self {
            local,
            shared: path("LAGGARD_STATE_SHARED").map(own).transpose()?,
            rates: rates.context("LAGGARD_STATE_MTBF")?,
            signal: text("LAGGARD_STATE_SIGNAL").map(|it| signal(&it)).transpose()?,
            end_unix_s: text("SLURM_JOB_END_TIME").and_then(|it| it.parse().ok()),
        })
    }
}

fn rates(text: &str) -> Result<Vec<f64>> {
    let rate = |time: &str| {
        let seconds =
            laggard_units::parse::time(time.trim()).map_err(|why| anyhow!("{time:?} is {why}"))?;
        ensure!(seconds > 0.0, "a time between failures must be above 0");
        Ok(1.0 / seconds)
    };
    let rates: Vec<f64> = text.split(',').map(rate).collect::<Result<_>>()?;
    ensure!(
        [1, 3].contains(&rates.len()),
        "give one time, or three: for a process, a host, and worse"
    );
    Ok(rates)
}

fn signal(name: &str) -> Result<c_int> {
    use libc::*;
    let known = [
        ("USR1", SIGUSR1),
        ("USR2", SIGUSR2),
        ("TERM", SIGTERM),
        ("URG", SIGURG),
        ("XCPU", SIGXCPU),
    ];
    let upper = name.to_uppercase();
    let found = known.iter().find(|it| it.0 == upper.trim_start_matches("SIG")).map(|it| it.1);
    found.with_context(|| {
        format!("LAGGARD_STATE_SIGNAL={name:?} is none of USR1, USR2, TERM, URG and XCPU")
    })
}
