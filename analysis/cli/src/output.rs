//! Where the page goes. It replaces an earlier page, and no other file.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use laggard_render::page::{self, BEGINNING, Section};
use tempfile::NamedTempFile;

use crate::terminal::say;

pub struct Output {
    pub name: PathBuf,
    target: Target,
    kind: Kind,
}

/// How the files that may be replaced begin, and what they are called.
#[derive(Clone, Copy)]
struct Kind {
    beginning: &'static str,
    noun: &'static str,
}

enum Target {
    /// It takes the name only when it is whole, so a failure leaves an earlier page as it was.
    Draft(PathBuf),
    /// A pipe or a device, such as `/dev/stdout`.
    Stream(File),
}

impl Output {
    /// Called before the work, so that a wrong path is told at once.
    pub fn open(name: &Path) -> Result<Self> {
        Self::replacing(name, BEGINNING, "report")
    }

    /// The same for another kind of file.
    pub fn replacing(name: &Path, beginning: &'static str, noun: &'static str) -> Result<Self> {
        let kind = Kind { beginning, noun };
        let target = || {
            if name.metadata().is_ok_and(|found| !found.is_file()) {
                return Ok(Target::Stream(File::options().write(true).open(name)?));
            }
            let path = name.canonicalize().or_else(|_| std::path::absolute(name))?;
            // This is only a trial, so that an interruption during the work leaves nothing behind.
            draft_for(&path, kind)?;
            anyhow::Ok(Target::Draft(path))
        };
        Ok(Self { target: target().with_context(|| cannot_write(name))?, name: name.into(), kind })
    }

    pub fn write_page(&self, html: &str) -> Result<()> {
        self.write(html)?;
        say(&format!("wrote {}", self.name.display()));
        Ok(())
    }

    pub fn write_sections(&self, title: &str, sections: &[Section]) -> Result<()> {
        self.write_page(&page::of_sections(title, sections)?)
    }

    pub fn write(&self, html: &str) -> Result<()> {
        let write = || match &self.target {
            Target::Stream(file) => Ok((&mut &*file).write_all(html.as_bytes())?),
            Target::Draft(path) => {
                let mut draft = draft_for(path, self.kind)?;
                draft.as_file_mut().write_all(html.as_bytes())?;
                draft.persist(path).map_err(|failure| failure.error)?;
                anyhow::Ok(())
            }
        };
        write().with_context(|| cannot_write(&self.name))
    }
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

fn draft_for(path: &Path, Kind { beginning, noun }: Kind) -> Result<NamedTempFile> {
    if path.exists() {
        let mut start = Vec::new();
        File::open(path)?.take(beginning.len() as u64).read_to_end(&mut start)?;
        let is_ours = start.is_empty() || start == beginning.as_bytes();
        ensure!(is_ours, "it exists already, and is not an earlier {noun}");
    }
    let draft = tempfile::Builder::new()
        .prefix(".laggard-draft-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path));
    // The draft's own name would only confuse.
    Ok(draft.map_err(|error| io::Error::from(error.kind()))?)
}
