//! The two ABIs, and the few things that we ask of the MPI itself.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use crate::{loader, probe};

/// A handle: a pointer in Open MPI, and a zero-extended `int` in MPICH.
pub type Handle = usize;

/// Holds a status of either ABI.
pub type StatusRoom = [u64; 3];

/// The same in both.
pub const ANY_TAG: i32 = -1;
pub const UNDEFINED: i32 = -32766;
const THREAD_MULTIPLE: i32 = 3;

/// What differs. A test checks each number against that MPI's `mpi.h`.
pub struct Abi {
    pub handle_size: usize,
    pub status_size: usize,
    /// Offsets in a status.
    pub source_at: usize,
    pub tag_at: usize,
    pub error_at: usize,
    pub status_ignore: usize,
    pub any_source: i32,
    pub proc_null: i32,
    pub err_truncate: i32,
    pub err_in_status: i32,
    pub err_pending: i32,
}

static OPEN_MPI: Abi = Abi {
    handle_size: 8,
    status_size: 24,
    source_at: 0,
    tag_at: 4,
    error_at: 8,
    status_ignore: 0,
    any_source: -1,
    proc_null: -2,
    err_truncate: 15,
    err_in_status: 18,
    err_pending: 19,
};

static MPICH: Abi = Abi {
    handle_size: 4,
    status_size: 20,
    source_at: 8,
    tag_at: 12,
    error_at: 16,
    status_ignore: 1,
    any_source: -2,
    proc_null: -1,
    err_truncate: 14,
    err_in_status: 17,
    err_pending: 18,
};

const MPICH_COMM_WORLD: Handle = 0x4400_0000;
const MPICH_COMM_NULL: Handle = 0x0400_0000;
const MPICH_REQUEST_NULL: Handle = 0x2c00_0000;
const MPICH_BYTE: Handle = 0x4c00_010d;
const MPICH_INFO_NULL: Handle = 0x1c00_0000;

/// A function that stores its answer through its last argument. A handle fits a zeroed word.
type Ask<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;

/// The program's MPI. Each method takes handles that are valid now.
pub struct Mpi {
    pub abi: &'static Abi,
    pub world: Handle,
    pub null: Handle,
    pub null_request: Option<Handle>,
    /// Where its library starts, and that library's file.
    start: usize,
    file: &'static CStr,
    byte: Handle,
    request_status: unsafe extern "C" fn(Handle, *mut c_int, *mut StatusRoom) -> c_int,
    elements: unsafe extern "C" fn(usize, Handle, *mut i64) -> c_int,
    type_size: Ask<i64>,
    error_class: Ask<c_int>,
    is_inter: Ask<c_int>,
    group: Ask<Handle>,
    remote_group: Ask<Handle>,
    group_size: Ask<c_int>,
    group_rank: Ask<c_int>,
    free_group: unsafe extern "C" fn(*mut Handle) -> c_int,
    is_cancelled: Ask<c_int>,
    translate: unsafe extern "C" fn(Handle, c_int, *const c_int, Handle, *mut c_int) -> c_int,
}

/// # Safety
/// `T` is the type of the function with that name.
unsafe fn function<T>(file: &CStr, name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise.
    loader::within(file, name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

fn ask<T: Default>(function: Ask<T>, about: Handle) -> Option<T> {
    let mut answer = T::default();
    // SAFETY: the handle is valid, as the type's contract says, and the answer has room.
    (unsafe { function(about, &mut answer) } == 0).then_some(answer)
}

impl Mpi {
    /// The MPI in a library, if that is the one that is recorded: the first to be called whose ABI
    /// is one of the two. Another's handles and ranks would be taken for its own.
    pub fn of_library((start, file): (usize, &'static CStr)) -> Option<&'static Self> {
        static RECORDED: OnceLock<Mpi> = OnceLock::new();
        let known = RECORDED.get().filter(|mpi| mpi.start == start);
        // Recognising takes the loader's lock, so no other thread may be left waiting for it.
        let recognise = || Self::recognise(start, file).map(|mpi| RECORDED.get_or_init(|| mpi));
        let reason = match known.or_else(recognise) {
            Some(mpi) if mpi.start == start => return Some(mpi),
            Some(_) => "is the second MPI in its process",
            None => "has neither Open MPI's ABI nor MPICH's",
        };
        let name = file.to_string_lossy();
        probe::warn(&format!(
            "calls to {name} were not recorded: it {reason}, so it ran untouched"
        ));
        None
    }

    /// Each ABI has symbols that its `mpi.h` puts into programs. A layer that translates to
    /// another MPI only depends on a library that has them.
    fn recognise(start: usize, file: &'static CStr) -> Option<Self> {
        let own = |name| {
            loader::within(file, name)
                .filter(|&address| loader::module_of(address).is_some_and(|(at, _)| at == start))
        };
        let variable = |name| own(name).map(|address| loader::global(name).unwrap_or(address));
        let (abi, world, null) =
            match variable(c"ompi_mpi_comm_world").zip(variable(c"ompi_mpi_comm_null")) {
                Some((world, null)) => (&OPEN_MPI, world, null),
                // MPICH's library for the MPI 5 standard ABI has other constants.
                None if file.to_string_lossy().contains("libmpi_abi") => return None,
                None => own(c"MPIR_Dup_fn").map(|_| (&MPICH, MPICH_COMM_WORLD, MPICH_COMM_NULL))?,
            };
        // SAFETY: each field has the type that the MPI standard gives its function.
        unsafe {
            Some(Self {
                abi,
                world,
                null,
                null_request: match abi.handle_size {
                    4 => Some(MPICH_REQUEST_NULL),
                    _ => variable(c"ompi_request_null"),
                },
                start,
                file,
                byte: variable(c"ompi_mpi_byte").unwrap_or(MPICH_BYTE),
                request_status: function(file, c"PMPI_Request_get_status")?,
                elements: function(file, c"PMPI_Get_elements_x")?,
                type_size: function(file, c"PMPI_Type_size_x")?,
                error_class: function(file, c"PMPI_Error_class")?,
                is_inter: function(file, c"PMPI_Comm_test_inter")?,
                group: function(file, c"PMPI_Comm_group")?,
                remote_group: function(file, c"PMPI_Comm_remote_group")?,
                group_size: function(file, c"PMPI_Group_size")?,
                group_rank: function(file, c"PMPI_Group_rank")?,
                free_group: function(file, c"PMPI_Group_free")?,
                is_cancelled: function(file, c"PMPI_Test_cancelled")?,
                translate: function(file, c"PMPI_Group_translate_ranks")?,
            })
        }
    }

    /// Whether the program has promised to make one call at a time. Call after `MPI_Init`.
    pub fn has_one_call_at_a_time(&self) -> bool {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        let mut level = THREAD_MULTIPLE;
        // SAFETY: the type is the standard's, and the answer has room.
        let result =
            unsafe { function::<Query>(self.file, c"PMPI_Query_thread").map(|it| it(&mut level)) };
        result == Some(0) && level < THREAD_MULTIPLE
    }

    /// The length of `count` elements. With none, the datatype may be null.
    pub fn bytes(&self, count: i64, datatype: Handle) -> Option<u64> {
        let size = if count > 0 { ask(self.type_size, datatype)? } else { 0 };
        u64::try_from(size.checked_mul(count)?).ok()
    }

    #[inline(always)]
    pub fn error_class(&self, code: i32) -> i32 {
        if code == 0 { 0 } else { ask(self.error_class, code as Handle).unwrap_or(code) }
    }

    /// `status` is the address of one that MPI has filled.
    pub fn is_cancelled(&self, status: usize) -> bool {
        ask(self.is_cancelled, status).is_some_and(|flag| flag != 0)
    }

    /// The status of an active request, which is left as it is.
    pub fn status_if_complete(&self, request: Handle) -> Option<StatusRoom> {
        let (mut flag, mut status) = (0, StatusRoom::default());
        // SAFETY: the handle is valid, as the type's contract says, and the answers have room.
        let result = unsafe { (self.request_status)(request, &mut flag, &mut status) };
        (result == 0 && flag != 0).then_some(status)
    }

    /// How much an operation has moved, by a status that MPI has filled.
    pub fn bytes_moved(&self, status: usize) -> Option<u64> {
        let mut count = 0;
        // SAFETY: the status is valid, as the type's contract says, and the answer has room.
        let result = unsafe { (self.elements)(status, self.byte, &mut count) };
        count.try_into().ok().filter(|_| result == 0)
    }

    pub fn group(&'static self, communicator: Handle) -> Option<Group> {
        Group::new(self, ask(self.group, communicator)?)
    }

    /// The other side, if it is an intercommunicator.
    pub fn remote_group(&'static self, communicator: Handle) -> Option<Group> {
        ask(self.is_inter, communicator).filter(|&flag| flag != 0)?;
        Group::new(self, ask(self.remote_group, communicator)?)
    }

    /// The keys and values of an info object, which may be the null one.
    pub fn hints(&self, info: Handle) -> Vec<(String, String)> {
        type Key = unsafe extern "C" fn(Handle, c_int, *mut u8) -> c_int;
        type Get = unsafe extern "C" fn(Handle, *const u8, c_int, *mut u8, *mut c_int) -> c_int;
        let null = match self.abi.handle_size {
            4 => Some(MPICH_INFO_NULL),
            _ => loader::global(c"ompi_mpi_info_null")
                .or_else(|| loader::within(self.file, c"ompi_mpi_info_null")),
        };
        let text =
            |bytes: &[u8]| Some(CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into());
        // SAFETY: the types are the standard's, and the handle is valid. A key has at most 255
        // characters in either ABI, and a value is cut to the length given.
        let read = || unsafe {
            null.filter(|&null| null != info)?;
            let nth = function::<Key>(self.file, c"PMPI_Info_get_nthkey")?;
            let get = function::<Get>(self.file, c"PMPI_Info_get")?;
            let count: c_int = ask(function(self.file, c"PMPI_Info_get_nkeys")?, info)?;
            let pair = |index| {
                let (mut key, mut value) = ([0; 256], [0; 256]);
                (nth(info, index, key.as_mut_ptr()) == 0).then_some(())?;
                (get(info, key.as_ptr(), 255, value.as_mut_ptr(), &mut 0) == 0).then_some(())?;
                text(&key).zip(text(&value))
            };
            Some((0..count).filter_map(pair).collect())
        };
        read().unwrap_or_default()
    }

    /// All the processes of the job, for a program that has sessions and no `MPI_COMM_WORLD`.
    pub fn session_world(&'static self, session: Handle) -> Option<Group> {
        type FromSet = unsafe extern "C" fn(Handle, *const c_char, *mut Handle) -> c_int;
        let mut group = 0;
        // SAFETY: the type is the standard's, and every MPI with sessions has this set.
        let status = unsafe {
            function::<FromSet>(self.file, c"PMPI_Group_from_session_pset")?(
                session,
                c"mpi://WORLD".as_ptr(),
                &mut group,
            )
        };
        (status == 0).then(|| Group::new(self, group))?
    }
}

/// A group of our own, which must be dropped before MPI ends.
pub struct Group {
    mpi: &'static Mpi,
    handle: Handle,
    pub size: u32,
}

impl Group {
    fn new(mpi: &'static Mpi, handle: Handle) -> Option<Self> {
        Some(Self { mpi, handle, size: ask(mpi.group_size, handle)? as u32 })
    }

    pub fn own_rank(&self) -> Option<u32> {
        ask(self.mpi.group_rank, self.handle)?.try_into().ok()
    }

    /// A member's rank in another group, if it is in that.
    pub fn rank_in(&self, rank: u32, other: &Self) -> Option<u32> {
        let mut there = UNDEFINED;
        // SAFETY: both groups are live, and the rank is a member's.
        let is_found = rank < self.size
            && unsafe {
                (self.mpi.translate)(self.handle, 1, &(rank as c_int), other.handle, &mut there)
            } == 0;
        there.try_into().ok().filter(|_| is_found)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the group is ours, and MPI has not ended.
        unsafe { (self.mpi.free_group)(&mut self.handle) };
    }
}
