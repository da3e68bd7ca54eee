//! The helper process: the only code that gives the OTF2 library a trace to read.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::definitions::{self, Definitions, Raw, Thread};
use super::events::{self, Reading};
use super::library::{Handle, Library};
use super::{BEGINS, Error, FAILS, files};

const SUCCESS: i32 = 0;
/// Records read between two writes.
const BATCH: u64 = 16_384;

/// The whole job of the helper process that [`Trace::open`](super::Trace::open) starts. Returns
/// whether it succeeded.
///
/// Its output is each thread's events, then the outline and where each thread ends as JSON, and then
/// where that begins.
pub fn decode(anchor: &Path) -> bool {
    // SAFETY: these take only numbers. A crash is to leave no core, and the helper no orphan.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
    decode_archive(anchor).map_err(|cause| tell(FAILS, &cause)).is_ok()
}

fn tell(lead: &str, text: &str) {
    let _ = io::stderr().write_all(format!("\n{lead}{text}\n").as_bytes());
}

/// Has the process killed unless it gets through this many bytes in far more CPU time than they
/// need. Time spent waiting for a slow file system does not count.
fn allow_time_for(bytes: u64) {
    let it_value = libc::timeval { tv_sec: (5 + bytes / 1_000_000) as _, tv_usec: 0 };
    let timer = libc::itimerval { it_value, it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 } };
    // SAFETY: `timer` is valid, and the old value is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

/// Reads one part of the archive, so that a failure or a crash names it.
fn part<T>(name: &str, read: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    tell(BEGINS, name);
    allow_time_for(0);
    read().map_err(|cause| format!("{name}: {cause}"))
}

fn decode_archive(anchor: &Path) -> Result<(), String> {
    let library = Library::get()?;
    let archive = part("its anchor file", || Archive::open(library, anchor))?;
    let (definitions, mut outline) = part("its definitions", || archive.definitions(anchor))?;
    let threads = definitions.threads.clone();
    part("its events", || archive.select(&threads))?;

    let unwritten = |error| Error::Temporary(error).to_string();
    let spool = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(unwritten)?);
    let (folder, mut reading) = (anchor.with_extension(""), Reading::new(definitions));
    let mut ends = Vec::new();
    for (number, Thread { location, records: claimed, process }) in (0..).zip(threads) {
        let whose = match number < outline.ranks {
            true => format!("rank {number}"),
            false => format!("location {location}"),
        };
        let file = |extension| folder.join(format!("{location}.{extension}"));
        part(&format!("the definitions of {whose}"), || archive.local(location, &file("def")))?;
        reading.begin(number);
        let records = part(&format!("the events of {whose}"), || {
            archive.events(location, files::check(&file("evt"))?, &mut reading, &spool)
        })?;
        outline
            .short_processes
            .extend((records < claimed && claimed != u64::MAX).then_some(process));
        ends.push(reading.written);
    }
    outline.short_processes.sort_unstable();
    outline.short_processes.dedup();
    let written = reading.written;
    reading.complete(&mut outline);
    let mut tail = serde_json::to_vec(&(outline, ends)).map_err(|error| error.to_string())?;
    tail.extend(written.to_le_bytes());
    spool.write_all_at(&tail, written).map_err(unwritten)
}

fn write(reading: &mut Reading, spool: &File) -> io::Result<()> {
    spool.write_all_at(&reading.encoded, reading.written)?;
    reading.written += reading.encoded.drain(..).len() as u64;
    reading.patches.drain(..).try_for_each(|(at, bytes)| spool.write_all_at(&bytes, at))
}

/// An open archive. It is never closed, since the process ends with it.
struct Archive {
    library: &'static Library,
    handle: Handle,
}

impl Archive {
    fn open(library: &'static Library, anchor: &Path) -> Result<Self, String> {
        let path = CString::new(anchor.as_os_str().as_bytes()).unwrap_or_default();
        // SAFETY: `path` is a terminated string, and the handle is used only if it is not null.
        unsafe {
            let handle = (library.open)(path.as_ptr());
            library.check(!handle.is_null() && (library.set_serial)(handle) == SUCCESS)?;
            Ok(Self { library, handle })
        }
    }

    fn definitions(&self, anchor: &Path) -> Result<(Definitions, crate::Outline), String> {
        let Self { library, handle } = *self;
        allow_time_for(files::check(&anchor.with_extension("def"))?);
        let (mut raw, mut count) = (Raw::default(), 0);
        // SAFETY: the handles are open. `raw` outlives the call that runs the callbacks, which
        // take what OTF2 gives the records that they are named for.
        library.check(unsafe {
            let reader = (library.global_reader)(handle);
            let raw = (&raw mut raw).cast();
            let register = |set| (library.register_global)(handle, reader, set, raw) == SUCCESS;
            !reader.is_null()
                && library.with_callbacks("GlobalDef", &definitions::callbacks(), register)
                && (library.read_global)(handle, reader, &mut count) == SUCCESS
        })?;
        Definitions::new(raw)
    }

    fn select(&self, threads: &[Thread]) -> Result<(), String> {
        let Self { library, handle } = *self;
        allow_time_for(1000 * threads.len() as u64);
        // SAFETY: the handle is open.
        library.check(unsafe {
            threads.iter().all(|it| (library.select)(handle, it.location) == SUCCESS)
                && (library.open_local_files)(handle) == SUCCESS
                && (library.open_event_files)(handle) == SUCCESS
        })
    }

    /// Local definitions are optional. With them, the library maps ids and corrects the clock.
    fn local(&self, location: u64, file: &Path) -> Result<(), String> {
        let Self { library, handle } = *self;
        if !file.exists() {
            return Ok(());
        }
        allow_time_for(files::check(file)?);
        // SAFETY: the handle is open, and the reader is used only between its opening and closing.
        library.check(unsafe {
            let reader = (library.local_reader)(handle, location);
            !reader.is_null()
                && (library.read_local)(handle, reader, &mut 0) == SUCCESS
                && (library.close_local)(handle, reader) == SUCCESS
        })
    }

    /// Returns the number of records.
    fn events(
        &self,
        location: u64,
        file_len: u64,
        reading: &mut Reading,
        spool: &File,
    ) -> Result<u64, String> {
        let Self { library, handle } = *self;
        // SAFETY: the handle is open.
        let reader = unsafe { (library.event_reader)(handle, location) };
        library.check(!reader.is_null())?;
        let (callbacks, mut records, mut count) = (events::callbacks(), 0, BATCH);
        while count == BATCH {
            allow_time_for(0);
            let shared = (&raw mut *reading).cast();
            // SAFETY: the handles are open. The callbacks are registered anew, so the pointer that
            // they get is this one, which nothing else uses until they have run.
            let is_read = unsafe {
                let register =
                    |set| (library.register_events)(handle, reader, set, shared) == SUCCESS;
                library.with_callbacks("Evt", &callbacks, register)
                    && (library.read_events)(handle, reader, BATCH, &mut count) == SUCCESS
            };
            reading.problem.take().map_or_else(|| library.check(is_read), Err)?;
            records += count;
            if records > file_len {
                return Err("they are damaged, and OTF2 reads them in a circle".into());
            }
            write(reading, spool).map_err(|error| Error::Temporary(error).to_string())?;
        }
        // SAFETY: the handles are open, and the reader is not used again.
        library.check(unsafe { (library.close_events)(handle, reader) } == SUCCESS)?;
        Ok(records)
    }
}
