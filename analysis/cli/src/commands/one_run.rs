//! The argument of a command that reads one run, which a shell's pattern may turn into several.

use std::path::PathBuf;

use anyhow::Result;
use laggard_run::runs;

use crate::terminal::say;

pub fn choose(paths: &[PathBuf]) -> Result<&PathBuf> {
    if let [only] = paths {
        return Ok(only);
    }
    let newest = runs::newest(paths)?;
    say(&format!(
        "reading {}, the newest run of the {} that were named",
        newest.display(),
        paths.len()
    ));
    Ok(newest)
}
