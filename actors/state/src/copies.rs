//! What goes on while the program computes: copying to shared storage, and removing old checkpoints.

use std::fs::{self, File};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};

use crate::part::{Reader, Writer};
use crate::places::{self, Id, Places};

/// Work on a thread that takes none of the program's signals.
pub struct Background<T>(std::io::Result<JoinHandle<Result<T>>>);

impl<T: Send + 'static> Background<T> {
    pub fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        // SAFETY: the sets are plain bits. A new thread inherits the mask, which is put back at once.
        unsafe {
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let thread = std::thread::Builder::new().name("laggard-state".into()).spawn(work);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
            Self(thread)
        }
    }

    pub fn is_finished(&self) -> bool {
        self.0.as_ref().map_or(true, JoinHandle::is_finished)
    }

    pub fn finish(self) -> Result<T> {
        self.0.context("cannot start a thread")?.join().map_err(|_| anyhow!("an internal error"))?
    }
}

/// Copies a rank's part, which is open so that it may be removed meanwhile. Gives the seconds that it took.
pub fn start(
    places: &Places,
    id: Id,
    (rank, ranks): (usize, usize),
    part: File,
    when_done: impl FnOnce() + Send + 'static,
) -> Option<Background<f64>> {
    let (path, start) = (places.copy(id, rank)?, Instant::now());
    let places = places.clone();
    Some(Background::start(move || {
        let make_room = || (rank == 0).then(|| places.remove_shared(id, ranks));
        make_room();
        let fresh = path.with_extension("new");
        copy(&part, &fresh, &path)
            .inspect_err(|_| drop(fs::remove_file(&fresh)))
            .with_context(|| format!("cannot copy a checkpoint to {}", path.display()))?;
        when_done();
        make_room();
        Ok(start.elapsed().as_secs_f64())
    }))
}

/// The part is checked on its way, so that a damaged one never takes the place of an older copy.
fn copy(part: &File, fresh: &Path, path: &Path) -> Result<()> {
    let directory = path.parent().context("it is in a directory")?;
    places::create(directory)?;
    let _ = fs::remove_file(fresh);
    let mut reader = Reader::new(part).context("its local file")?;
    let mut writer = Writer::create(fresh, &reader.header)?;
    reader.verify(|slice| writer.write(slice))?;
    writer.finish()?.sync_all()?;
    fs::rename(fresh, path)?;
    Ok(places::sync(directory)?)
}
