//! Analysts that are the ranks of an MPI job. The library is loaded at run time, and may have Open MPI's ABI,
//! MPICH's or the standard one.

use std::ffi::{OsStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::{Analyst, Broken, Carrier};

/// A rank waits on its CPU for so long, and then sleeps for part of the time that it has waited. MPI's own
/// waiting never sleeps, and so would slow a rank that shares the CPU.
const SPIN: Duration = Duration::from_micros(50);
const SLEEP_PART: u32 = 8;
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// In place of a letter's length: its sender has given up.
const GIVEN_UP: c_int = -1;

/// A zero-extended `int` in MPICH's ABI, and otherwise a pointer. Either is passed in one register or word.
pub type Handle = usize;
type Init = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
type Ask = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
/// `MPI_Test`.
pub type Test = unsafe extern "C" fn(*mut Handle, *mut c_int, *mut [u64; 4]) -> c_int;
type Alltoall = unsafe extern "C" fn(
    *const c_int,
    c_int,
    Handle,
    *mut c_int,
    c_int,
    Handle,
    Handle,
    *mut Handle,
) -> c_int;
type Alltoallv = unsafe extern "C" fn(
    *const u8,
    *const c_int,
    *const c_int,
    Handle,
    *mut u8,
    *const c_int,
    *const c_int,
    Handle,
    Handle,
    *mut Handle,
) -> c_int;

/// The predefined objects that moving bytes takes.
#[derive(Clone, Copy)]
pub struct Handles {
    /// `MPI_COMM_WORLD`.
    pub world: Handle,
    /// `MPI_BYTE`.
    pub byte: Handle,
    /// `MPI_BOR`.
    pub or: Handle,
}

impl Handles {
    /// Under the ABI of a library, whose file has that name.
    pub fn of(library: &Library, name: &OsStr) -> Result<Self, Broken> {
        // SAFETY: the addresses are only handed back to MPI.
        let address =
            |name: &[u8]| unsafe { library.get::<*mut c_void>(name) }.ok().map(|it| *it as Handle);
        let open_mpi =
            [&b"ompi_mpi_comm_world"[..], b"ompi_mpi_byte", b"ompi_mpi_op_bor"].map(address);
        let [world, byte, or] = match open_mpi {
            _ if name.to_string_lossy().contains("libmpi_abi") => [0x101, 0x247, 0x29],
            [Some(world), Some(byte), Some(or)] => [world, byte, or],
            _ if address(b"MPIR_Dup_fn").is_some() => [0x4400_0000, 0x4c00_010d, 0x5800_0008],
            _ => {
                let why = "has neither Open MPI's ABI nor MPICH's, nor the standard one";
                return Err(Broken::Carrier(format!("{} {why}", name.display())));
            }
        };
        Ok(Self { world, byte, or })
    }
}

/// Waits for an active request.
///
/// # Safety
/// `test` is `MPI_Test`, of the library that made the request.
pub unsafe fn wait(test: Test, mut request: Handle) -> Result<(), Broken> {
    let start = Instant::now();
    loop {
        let mut is_done = 0;
        // SAFETY: the request is active, and a status of any ABI has room.
        check(unsafe { test(&mut request, &mut is_done, &mut [0; 4]) })?;
        match start.elapsed() {
            _ if is_done != 0 => return Ok(()),
            waited if waited > SPIN => std::thread::sleep((waited / SLEEP_PART).min(LONGEST_SLEEP)),
            _ => {}
        }
    }
}

/// A library that is loaded for good, but not yet started.
pub struct Mpi {
    world: Handle,
    byte: Handle,
    init: Init,
    rank: Ask,
    size: Ask,
    test: Test,
    alltoall: Alltoall,
    alltoallv: Alltoallv,
    finalize: unsafe extern "C" fn() -> c_int,
}

impl Mpi {
    /// By a path, or a name for the loader to find.
    pub fn load(name: &OsStr) -> Result<Self, Broken> {
        let refused = |error: libloading::Error| Broken::Carrier(error.to_string());
        // SAFETY: an MPI library may be loaded at any time. Its own plug-ins need its symbols to be global.
        let library = unsafe { Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL) };
        let library = ManuallyDrop::new(library.map_err(refused)?);
        // SAFETY: each type is the one that the standard gives the function, and the library stays loaded.
        unsafe {
            let Handles { world, byte, .. } = Handles::of(&library, name)?;
            Ok(Self {
                world,
                byte,
                init: *library.get(b"PMPI_Init").map_err(refused)?,
                rank: *library.get(b"PMPI_Comm_rank").map_err(refused)?,
                size: *library.get(b"PMPI_Comm_size").map_err(refused)?,
                test: *library.get(b"PMPI_Test").map_err(refused)?,
                alltoall: *library.get(b"PMPI_Ialltoall").map_err(refused)?,
                alltoallv: *library.get(b"PMPI_Ialltoallv").map_err(refused)?,
                finalize: *library.get(b"PMPI_Finalize").map_err(refused)?,
            })
        }
    }

    /// Starts MPI, which a process can do once. It ends when the analyst is dropped. Use that on this thread.
    pub fn start(self) -> Result<Analyst, Broken> {
        let (mut number, mut count) = (0, 0);
        // SAFETY: the arguments may be null, and the answers have room.
        unsafe {
            check((self.init)(null_mut(), null_mut()))?;
            check((self.rank)(self.world, &mut number))?;
            check((self.size)(self.world, &mut count))?;
        }
        let started = Started {
            mpi: self,
            number: number as usize,
            count: count as usize,
            first_failed: None,
            is_stranded: false,
        };
        Ok(Analyst::among(count as usize, number as usize, started))
    }

    fn wait(&self, request: Handle) -> Result<(), Broken> {
        // SAFETY: it is this library's.
        unsafe { wait(self.test, request) }
    }
}

/// MPI ends the job at an error, unless its settings say otherwise.
pub fn check(code: c_int) -> Result<(), Broken> {
    if code == 0 { Ok(()) } else { Err(Broken::Carrier(format!("MPI failed with code {code}"))) }
}

struct Started {
    mpi: Mpi,
    number: usize,
    count: usize,
    /// The first that has given up. All then know that no more letters will come.
    first_failed: Option<usize>,
    /// Whether it has left the others in the middle of an exchange. It must then exit, for the launcher to end them.
    is_stranded: bool,
}

/// Where each of some letters begins, and where the last one ends.
fn starts(lengths: &[c_int]) -> Result<Vec<c_int>, Broken> {
    let mut starts: Vec<c_int> = vec![0];
    for (at, length) in lengths.iter().enumerate() {
        starts.push(starts[at].checked_add(*length).ok_or_else(too_long)?);
    }
    Ok(starts)
}

fn too_long() -> Broken {
    Broken::Carrier("a rank has over 2 GiB to exchange at once; use more ranks".into())
}

impl Started {
    fn exchange_lengths(&mut self, own: &[c_int]) -> Result<Vec<c_int>, Broken> {
        let Mpi { world, byte, alltoall, .. } = self.mpi;
        let (mut theirs, mut request, width) =
            (vec![0; self.count], 0, size_of::<c_int>() as c_int);
        // SAFETY: both lists have an entry for each rank, and outlive the request.
        check(unsafe {
            alltoall(
                own.as_ptr(),
                width,
                byte,
                theirs.as_mut_ptr(),
                width,
                byte,
                world,
                &mut request,
            )
        })?;
        self.mpi.wait(request)?;
        self.first_failed = theirs.iter().position(|&length| length == GIVEN_UP);
        if self.first_failed.is_some() { Err(Broken::Peer) } else { Ok(theirs) }
    }
}

impl Carrier for Started {
    fn exchange(&mut self, letters: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Broken> {
        let Mpi { world, byte, alltoallv, .. } = self.mpi;
        let lengths = letters.iter().map(|it| it.len().try_into().map_err(|_| too_long()));
        let lengths: Vec<c_int> = lengths.collect::<Result<_, _>>()?;
        let (from, sent) = (starts(&lengths)?, letters.concat());
        drop(letters);
        let their_lengths = self.exchange_lengths(&lengths)?;
        let to = starts(&their_lengths).inspect_err(|_| self.is_stranded = true)?;
        let (mut received, mut request) = (vec![0; to[self.count] as usize], 0);
        // SAFETY: each list has an entry for each rank, the bytes reach as far as those say, and all outlive
        // the request.
        check(unsafe {
            alltoallv(
                sent.as_ptr(),
                lengths.as_ptr(),
                from.as_ptr(),
                byte,
                received.as_mut_ptr(),
                their_lengths.as_ptr(),
                to.as_ptr(),
                byte,
                world,
                &mut request,
            )
        })?;
        self.mpi.wait(request)?;
        Ok(to
            .windows(2)
            .map(|ends| received[ends[0] as usize..ends[1] as usize].to_vec())
            .collect())
    }

    fn give_up(&mut self) -> bool {
        // The others are at their next exchange, or here too.
        if self.first_failed.is_none() && !self.is_stranded {
            let _ = self.exchange_lengths(&vec![GIVEN_UP; self.count]);
        }
        self.first_failed.is_none_or(|first| first == self.number)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.give_up();
        if self.is_stranded {
            return;
        }
        // SAFETY: MPI was started, and no request is left.
        unsafe { (self.mpi.finalize)() };
    }
}
