//! The program's ranks, on a communicator of our own; or a process by itself.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use laggard_analysts::mpi::{Handle, Handles, Test, check, wait};
use libloading::os::unix::{Library, RTLD_LAZY};
use serde::Serialize;
use serde::de::DeserializeOwned;

type Flag = unsafe extern "C" fn(*mut c_int) -> c_int;
type Ask<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;
type Message<Buffer> =
    unsafe extern "C" fn(Buffer, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;
type Allreduce =
    unsafe extern "C" fn(*const u8, *mut u8, c_int, Handle, Handle, Handle, *mut Handle) -> c_int;
type Allgather = unsafe extern "C" fn(
    *const u8,
    c_int,
    Handle,
    *mut u8,
    c_int,
    Handle,
    Handle,
    *mut Handle,
) -> c_int;

struct Mpi {
    handles: Handles,
    communicator: Handle,
    finalized: Flag,
    test: Test,
    send: Message<*const u8>,
    receive: Message<*mut u8>,
    allreduce: Allreduce,
    allgather: Allgather,
    free: unsafe extern "C" fn(*mut Handle) -> c_int,
}

pub struct Ranks {
    pub own: usize,
    pub count: usize,
    mpi: Option<Mpi>,
}

/// An error that every rank has.
#[derive(Debug)]
pub struct Shared {
    text: String,
    pub is_for_printing: bool,
}

impl std::fmt::Display for Shared {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

impl std::error::Error for Shared {}

fn is_set(flag: Flag) -> bool {
    let mut is_set = 0;
    // SAFETY: MPI allows these questions at any time.
    unsafe { flag(&mut is_set) == 0 && is_set != 0 }
}

/// The name of the file that a function is in.
fn file_of(function: Flag) -> &'static OsStr {
    // SAFETY: `info` is plain pointers. The name lasts as long as the library, which the program uses.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known =
            libc::dladdr(function as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        OsStr::from_bytes(if is_known { CStr::from_ptr(info.dli_fname).to_bytes() } else { b"" })
    }
}

/// The program's MPI. A plug-in's is not among the global symbols, and counts only if it has been started.
fn library() -> Option<Library> {
    // SAFETY: the type is the one that the standard gives the function.
    let initialized =
        |it: &Library| unsafe { it.get::<Flag>(b"PMPI_Initialized") }.ok().map(|it| *it);
    let program = Library::this();
    if initialized(&program).is_some() {
        return Some(program);
    }
    let mut paths = Vec::new();
    laggard_image::each_module(|module| {
        // SAFETY: the loader gives a terminated name.
        let name = unsafe { CStr::from_ptr(module.dlpi_name) };
        paths.push(OsStr::from_bytes(name.to_bytes()).to_owned());
    });
    // SAFETY: it is loaded already, so none of its code runs.
    let open = |path| unsafe { Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok();
    paths.into_iter().filter_map(open).find(|it| initialized(it).is_some_and(is_set))
}

impl Ranks {
    /// A program without MPI is one rank.
    pub fn join() -> Result<Self> {
        let Some(program) = library().map(ManuallyDrop::new) else {
            // Each would take itself for the whole job, and restore another's arrays.
            ensure!(
                !crate::settings::has_unseen_peers(),
                "this is one of several ranks, but no MPI library is loaded. Link MPI dynamically; or, for tasks that are independent and have names or directories of their own, set LAGGARD_STATE_ALONE=on"
            );
            return Ok(Self { own: 0, count: 1, mpi: None });
        };
        // SAFETY: each type is the one that the standard gives the function, and each answer has room.
        unsafe {
            let initialized = program.get::<Flag>(b"PMPI_Initialized")?;
            let finalized: Flag = *program.get(b"PMPI_Finalized")?;
            ensure!(
                is_set(*initialized) && !is_set(finalized),
                "call it between MPI_Init and MPI_Finalize"
            );
            let handles = Handles::of(&program, file_of(finalized))?;
            let (mut communicator, mut own, mut count) = (0, 0, 0);
            check(program.get::<Ask<Handle>>(b"PMPI_Comm_dup")?(handles.world, &mut communicator))?;
            check(program.get::<Ask<c_int>>(b"PMPI_Comm_rank")?(communicator, &mut own))?;
            check(program.get::<Ask<c_int>>(b"PMPI_Comm_size")?(communicator, &mut count))?;
            let mpi = Mpi {
                handles,
                communicator,
                finalized,
                test: *program.get(b"PMPI_Test")?,
                send: *program.get(b"PMPI_Isend")?,
                receive: *program.get(b"PMPI_Irecv")?,
                allreduce: *program.get(b"PMPI_Iallreduce")?,
                allgather: *program.get(b"PMPI_Iallgather")?,
                free: *program.get(b"PMPI_Comm_free")?,
            };
            Ok(Self { own: own as usize, count: count as usize, mpi: Some(mpi) })
        }
    }

    /// MPI would end the job at a call that comes too late.
    fn mpi(&self) -> Result<Option<&Mpi>> {
        ensure!(
            self.mpi.as_ref().is_none_or(|it| !is_set(it.finalized)),
            "call it before MPI_Finalize"
        );
        Ok(self.mpi.as_ref())
    }

    /// The bits that any rank has set.
    pub fn any(&self, own: u8) -> Result<u8> {
        let Some(mpi @ &Mpi { handles, communicator, .. }) = self.mpi()? else { return Ok(own) };
        let (mut all, mut request) = (0, 0);
        // SAFETY: both bytes outlive the request.
        unsafe {
            check((mpi.allreduce)(
                &own,
                &mut all,
                1,
                handles.byte,
                handles.or,
                communicator,
                &mut request,
            ))?;
            wait(mpi.test, request)?;
        }
        Ok(all)
    }

    /// Every rank's bytes, of which all have as many.
    fn gather_bytes(&self, own: &[u8]) -> Result<Vec<u8>> {
        let Some(mpi @ &Mpi { handles: Handles { byte, .. }, communicator, .. }) = self.mpi()?
        else {
            return Ok(own.into());
        };
        let (length, mut all, mut request) =
            (own.len().try_into()?, vec![0; own.len() * self.count], 0);
        // SAFETY: there is room for every rank's, and both buffers outlive the request.
        unsafe {
            check((mpi.allgather)(
                own.as_ptr(),
                length,
                byte,
                all.as_mut_ptr(),
                length,
                byte,
                communicator,
                &mut request,
            ))?;
            wait(mpi.test, request)?;
        }
        Ok(all)
    }

    /// Every rank's value, in order.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: &T) -> Result<Vec<T>> {
        let mut own = postcard::to_stdvec(own)?;
        let lengths = self.gather_bytes(&u32::try_from(own.len())?.to_le_bytes())?;
        let longest =
            lengths.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)).fold(1, u32::max);
        own.resize(longest as usize, 0);
        let all = self.gather_bytes(&own)?;
        Ok(all.chunks(own.len()).map(postcard::from_bytes).collect::<Result<_, _>>()?)
    }

    /// If any rank has failed, all get the error of the first.
    pub fn agree<T>(&self, own: Result<T>) -> Result<T> {
        if self.any(own.is_err().into())? == 0 {
            return own;
        }
        let errors = self.gather(&own.err().map(|it| format!("{it:#}")))?;
        let is_alike = errors.iter().all(|it| *it == errors[0]);
        let (rank, text) =
            (0..).zip(errors).find_map(|(rank, it)| Some((rank, it?))).unwrap_or_default();
        Err(self.shared(if is_alike { text } else { format!("rank {rank}: {text}") }))
    }

    /// An error that every rank has come to by itself.
    pub fn shared(&self, text: String) -> anyhow::Error {
        Shared { text, is_for_printing: self.own == 0 }.into()
    }

    /// Sends to one rank while it receives from another. Either may be left out.
    pub fn exchange(
        &self,
        to: Option<(usize, &[u8])>,
        from: Option<(usize, &mut [u8])>,
    ) -> Result<()> {
        let Some(mpi @ &Mpi { handles: Handles { byte, .. }, communicator, .. }) =
            self.mpi.as_ref()
        else {
            return Ok(());
        };
        let (mut sending, mut receiving) = (None, None);
        // SAFETY: the buffers outlive the requests, and are slices far shorter than 2 GiB.
        unsafe {
            if let Some((rank, room)) = from {
                let (length, request) = (room.len() as c_int, receiving.insert(0));
                check((mpi.receive)(
                    room.as_mut_ptr(),
                    length,
                    byte,
                    rank as c_int,
                    0,
                    communicator,
                    request,
                ))?;
            }
            if let Some((rank, bytes)) = to {
                let (length, request) = (bytes.len() as c_int, sending.insert(0));
                check((mpi.send)(
                    bytes.as_ptr(),
                    length,
                    byte,
                    rank as c_int,
                    0,
                    communicator,
                    request,
                ))?;
            }
            Ok([receiving, sending].into_iter().flatten().try_for_each(|it| wait(mpi.test, it))?)
        }
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        if let Some(mpi) = self.mpi.as_mut().filter(|it| !is_set(it.finalized)) {
            // SAFETY: it is ours, and is not used again.
            unsafe { (mpi.free)(&mut mpi.communicator) };
        }
    }
}
