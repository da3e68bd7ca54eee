//! Writes an archive through the OTF2 library, one thread after another.

use std::alloc::{self, Layout};
use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use rustc_hash::FxHashMap;

use super::Error;
use super::library::{Handle, Library, Nonblocking};
use super::records::{Communicator, Record};
use super::regions::{MPI, OPENMP, codes};
use crate::Region;

const UNDEFINED: u32 = u32::MAX;
const EVENT_CHUNK: u64 = 1 << 20;
/// A definition must fit in a chunk, of which OTF2 allows from 256 KiB to 16 MiB.
const LONGEST_STRING: usize = 64 << 10;

/// Where time 0 is.
pub struct Clock {
    /// Among the times that were written.
    pub offset_ns: u64,
    /// Since 1970, if that is known.
    pub unix_ns: Option<u64>,
}

/// The archive `traces.otf2`. One that is not finished is never closed.
pub struct Writer {
    library: &'static Library,
    nonblocking: Option<Nonblocking>,
    archive: Handle,
    /// The open location's writer, or null.
    events: Handle,
    last_ns: u64,
    regions: FxHashMap<Region, u32>,
    /// Each one's host and name.
    processes: Vec<(String, String)>,
    /// Each one's name, process, and number of records.
    threads: Vec<(String, u32, u64)>,
}

extern "C" fn always_flush() -> u8 {
    1
}

/// Holds the chunk's size, before the chunk.
const HEADER: usize = 16;

fn layout(chunk: usize) -> Layout {
    Layout::from_size_align(HEADER + chunk, HEADER).expect("a chunk has at most 16 MiB")
}

/// Gives a buffer one chunk, and then none, upon which OTF2 flushes it. It would take 128 MiB.
unsafe extern "C" fn allocate(_: Handle, _: u8, _: u64, held: &mut *mut u8, size: u64) -> Handle {
    if !held.is_null() {
        return null_mut();
    }
    // SAFETY: the layout is not empty, and is aligned for the size and has room for it.
    unsafe {
        *held = alloc::alloc(layout(size as usize));
        if held.is_null() {
            return null_mut();
        }
        held.cast::<usize>().write(size as usize);
        held.add(HEADER).cast()
    }
}

unsafe extern "C" fn free_all(_: Handle, _: u8, _: u64, held: &mut *mut u8) {
    let block = std::mem::replace(held, null_mut());
    if !block.is_null() {
        // SAFETY: OTF2 keeps this word for the buffer, and only `allocate` sets it.
        unsafe { alloc::dealloc(block, layout(block.cast::<usize>().read())) };
    }
}

impl Writer {
    /// Makes it in `directory`, for at most this many threads.
    pub fn create(directory: &Path, most_threads: u64) -> Result<Self, Error> {
        let library = Library::get().map_err(Error::Unwritable)?;
        let path = CString::new(directory.as_os_str().as_bytes()).unwrap_or_default();
        let creator =
            CString::new(format!("Laggard {}", env!("CARGO_PKG_VERSION"))).unwrap_or_default();
        let definition_chunk = (most_threads * 10).clamp(256 << 10, 16 << 20);
        // OTF2 keeps these pointers.
        let flush: &[*const c_void; 2] = Box::leak(Box::new([always_flush as _, null()]));
        let memory: &[*const c_void; 2] = Box::leak(Box::new([allocate as _, free_all as _]));
        // SAFETY: the strings are terminated. The codes say: write, POSIX files, no compression.
        let archive = unsafe {
            (library.create)(
                path.as_ptr(),
                c"traces".as_ptr(),
                0,
                EVENT_CHUNK,
                definition_chunk,
                1,
                1,
            )
        };
        let (regions, processes, threads) = Default::default();
        let writer = Self {
            library,
            nonblocking: library.nonblocking(),
            archive,
            events: null_mut(),
            last_ns: 0,
            regions,
            processes,
            threads,
        };
        writer.check(c_int::from(archive.is_null()))?;
        // SAFETY: the archive is open, and each callback takes a prefix of what OTF2 gives it.
        unsafe {
            writer.check((library.set_flush)(archive, flush.as_ptr(), null_mut()))?;
            writer.check((library.set_memory)(archive, memory.as_ptr(), null_mut()))?;
            writer.check((library.write_serially)(archive))?;
            writer.check((library.set_creator)(archive, creator.as_ptr()))?;
            writer.check((library.create_event_files)(archive))?;
            writer.check((library.create_local_files)(archive))?;
        }
        Ok(writer)
    }

    /// OTF2 reports some failed writes only to its handler of errors.
    fn check(&self, status: c_int) -> Result<(), Error> {
        self.library.check(status == 0 && !self.library.has_complained()).map_err(Error::Unwritable)
    }

    /// A region's id.
    pub fn region(&mut self, region: Region) -> u32 {
        let next = self.regions.len() as u32;
        *self.regions.entry(region).or_insert(next)
    }

    /// The threads that follow belong to this process.
    pub fn begin_process(&mut self, host: &str, name: &str) {
        self.processes.push((host.into(), name.into()));
    }

    /// The records that follow belong to this thread. Returns its location.
    pub fn begin_thread(&mut self, name: &str) -> Result<u64, Error> {
        self.end_thread()?;
        let location = self.threads.len() as u64;
        self.threads.push((name.into(), self.processes.len().saturating_sub(1) as u32, 0));
        // SAFETY: the archive is open. Readers expect local definitions, even if there are none.
        unsafe {
            let local = (self.library.local_writer)(self.archive, location);
            self.check(local.is_null().into())?;
            self.check((self.library.close_local_writer)(self.archive, local))?;
            self.events = (self.library.event_writer)(self.archive, location);
        }
        self.check(self.events.is_null().into()).map(|()| location)
    }

    fn end_thread(&mut self) -> Result<(), Error> {
        let events = std::mem::replace(&mut self.events, null_mut());
        if events.is_null() {
            return Ok(());
        }
        // SAFETY: the writer is open, and is not used again.
        self.check(unsafe { (self.library.close_event_writer)(self.archive, events) })
    }

    /// Adds a record to the present thread, whose times must not decrease.
    pub fn write(&mut self, ns: u64, record: Record) -> Result<(), Error> {
        let (library, to, none) = (self.library, self.events, null_mut());
        self.check(to.is_null().into())?;
        self.last_ns = self.last_ns.max(ns);
        self.threads.last_mut().into_iter().for_each(|(.., records)| *records += 1);
        let too_old = || Error::Unwritable("non-blocking collectives need OTF2 3".into());
        let nonblocking = || self.nonblocking.ok_or_else(too_old);
        // SAFETY: the writer is open, and a list of attributes may be null.
        self.check(unsafe {
            match record {
                Record::Enter(region) => (library.enter)(to, none, ns, region),
                Record::Leave(region) => (library.leave)(to, none, ns, region),
                Record::Send((peer, among, tag, bytes), request) => match request {
                    None => (library.send)(to, none, ns, peer, among, tag, bytes),
                    Some(id) => (library.isend)(to, none, ns, peer, among, tag, bytes, id),
                },
                Record::Receive((peer, among, tag, bytes), request) => match request {
                    None => (library.receive)(to, none, ns, peer, among, tag, bytes),
                    Some(id) => (library.ireceive)(to, none, ns, peer, among, tag, bytes, id),
                },
                Record::SendDone(request) => (library.send_done)(to, none, ns, request),
                Record::Post(request) => (library.post)(to, none, ns, request),
                Record::Cancel(request) => (library.cancel)(to, none, ns, request),
                Record::CollectiveBegin => (library.begin_collective)(to, none, ns),
                Record::CollectiveRequest(id) => (nonblocking()?.request)(to, none, ns, id),
                Record::CollectiveEnd(code, among, root, request) => {
                    let root = root.unwrap_or(UNDEFINED);
                    match request {
                        None => (library.end_collective)(to, none, ns, code, among, root, 0, 0),
                        Some(id) => {
                            (nonblocking()?.complete)(to, none, ns, code, among, root, 0, 0, id)
                        }
                    }
                }
                Record::Fork(size) => (library.fork)(to, none, ns, OPENMP, size),
                Record::Join => (library.join)(to, none, ns, OPENMP),
                Record::TeamBegin(team) => (library.begin_team)(to, none, ns, team),
                Record::TeamEnd(team) => (library.end_team)(to, none, ns, team),
            }
        })
    }

    /// `ranks` has each rank's location, and `communicators` each one's members by id, the world's first.
    pub fn finish(
        mut self,
        clock: Clock,
        ranks: &[u64],
        communicators: &[Communicator],
    ) -> Result<(), Error> {
        self.end_thread()?;
        let (library, archive) = (self.library, self.archive);
        // SAFETY: the archive is open until the last call, and the writer is used only if it is not
        // null. OTF2 2 takes fewer arguments, and ignores the rest.
        unsafe {
            self.check((library.close_event_files)(archive))?;
            self.check((library.close_local_files)(archive))?;
            let out = (library.global_writer)(archive);
            self.check(out.is_null().into())?;
            let Clock { offset_ns, unix_ns } = clock;
            let (length, unix_ns) =
                (self.last_ns.saturating_sub(offset_ns), unix_ns.unwrap_or(u64::MAX));
            self.check((library.define_clock)(out, 1_000_000_000, offset_ns, length, unix_ns))?;
            let mut definitions = Definitions { writer: &self, out, strings: FxHashMap::default() };
            definitions.threads()?;
            definitions.regions()?;
            definitions.communicators(ranks, communicators)?;
            self.check((library.close)(archive))
        }
    }
}

/// `out` is the open writer of global definitions.
struct Definitions<'a> {
    writer: &'a Writer,
    out: Handle,
    strings: FxHashMap<String, u32>,
}

impl Definitions<'_> {
    fn string(&mut self, text: &str) -> Result<u32, Error> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as u32;
        self.strings.insert(text.into(), id);
        let bytes: Vec<u8> = text.bytes().filter(|&byte| byte != 0).take(LONGEST_STRING).collect();
        let text = CString::new(bytes).unwrap_or_default();
        // SAFETY: `out` is open, and the string is terminated.
        let status = unsafe { (self.writer.library.define_string)(self.out, id, text.as_ptr()) };
        self.writer.check(status).map(|()| id)
    }

    fn threads(&mut self) -> Result<(), Error> {
        let (writer, library, out) = (self.writer, self.writer.library, self.out);
        let (machine, node) = (self.string("machine")?, self.string("node")?);
        let mut hosts = FxHashMap::default();
        // SAFETY: `out` is open. The codes say: a process, and a CPU's thread.
        unsafe {
            writer.check((library.define_node)(out, 0, machine, machine, UNDEFINED))?;
            for (id, (host, name)) in (0..).zip(&writer.processes) {
                let next = hosts.len() as u32 + 1;
                let at = *hosts.entry(host).or_insert(next);
                if at == next {
                    writer.check((library.define_node)(out, at, self.string(host)?, node, 0))?;
                }
                writer.check((library.define_process)(
                    out,
                    id,
                    self.string(name)?,
                    1,
                    at,
                    UNDEFINED,
                ))?;
            }
            for (id, (name, process, records)) in (0..).zip(&writer.threads) {
                let name = self.string(name)?;
                writer.check((library.define_location)(out, id, name, 1, *records, *process))?;
            }
        }
        Ok(())
    }

    fn regions(&mut self) -> Result<(), Error> {
        let writer = self.writer;
        let mut regions: Vec<_> = writer.regions.iter().collect();
        regions.sort_unstable_by_key(|(_, id)| **id);
        for (region, &id) in regions {
            let (role, paradigm, about) = codes(region);
            let (name, about) = (self.string(&region.name)?, self.string(&about)?);
            let (file, line) = match &region.site.line {
                Some((file, line)) => (self.string(file)?, *line),
                None => (UNDEFINED, 0),
            };
            let define = writer.library.define_region;
            // SAFETY: `out` is open.
            writer.check(unsafe {
                define(self.out, id, name, name, about, role, paradigm, 0, file, line, line)
            })?;
        }
        Ok(())
    }

    fn communicators(
        &mut self,
        ranks: &[u64],
        communicators: &[Communicator],
    ) -> Result<(), Error> {
        let (writer, out, nameless) = (self.writer, self.out, self.string("")?);
        let mut groups = 0..;
        let mut group = |kind, paradigm, flags, members: &[u64]| {
            let (define, len) = (writer.library.define_group, members.len() as u32);
            let id = groups.next().unwrap_or(UNDEFINED);
            // SAFETY: `out` is open, and there are `len` members.
            let status =
                unsafe { define(out, id, nameless, kind, paradigm, flags, len, members.as_ptr()) };
            writer.check(status).map(|()| id)
        };
        if !ranks.is_empty() {
            group(4, MPI, 0, ranks)?;
        }
        if communicators.iter().any(|it| matches!(it, Communicator::Team(_))) {
            group(4, OPENMP, 0, &Vec::from_iter(0..writer.threads.len() as u64))?;
        }
        for (id, communicator) in (0..).zip(communicators) {
            let (group, name) = match communicator {
                Communicator::Ranks(all) if id == 0 => (group(5, MPI, 0, all)?, "MPI_COMM_WORLD"),
                // The flag says that events give ranks of the whole job, which are all that a run has.
                Communicator::Ranks(members) => (group(5, MPI, 1, members)?, ""),
                Communicator::Team(members) => (group(5, OPENMP, 0, members)?, "Thread team"),
            };
            let (define, name) = (writer.library.define_communicator, self.string(name)?);
            // SAFETY: `out` is open.
            writer.check(unsafe { define(out, id, name, group, UNDEFINED, 0) })?;
        }
        Ok(())
    }
}
