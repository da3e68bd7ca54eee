//! Which ABI an MPI has, and the few things that we ask of it.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use crate::constants::{self, Abi, Predefined, UNDEFINED};
use crate::{loader, probe};

/// A handle: a zero-extended `int` in MPICH, and otherwise a pointer.
pub type Handle = usize;

/// Holds a status of any ABI.
pub type StatusRoom = [u64; 4];

/// A function that stores its answer through its last argument. A handle fits a zeroed word.
type Ask<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;

/// The program's MPI. Each method takes handles that are valid now.
pub struct Mpi {
    pub abi: &'static Abi,
    pub world: Handle,
    pub null: Handle,
    pub null_request: Handle,
    pub null_info: Handle,
    /// Where its library starts, and that library's file.
    start: usize,
    pub file: &'static CStr,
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
    unite_groups: unsafe extern "C" fn(Handle, Handle, *mut Handle) -> c_int,
    compare_groups: unsafe extern "C" fn(Handle, Handle, *mut c_int) -> c_int,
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

/// Each ABI has symbols that its `mpi.h` puts into programs. A layer that translates to another MPI only
/// depends on a library that has them.
fn abi_of(start: usize, file: &CStr) -> Option<(&'static Abi, Predefined)> {
    let is_named = |file: &CStr, name: &str| {
        file.to_string_lossy().rsplit('/').next().is_some_and(|it| it.starts_with(name))
    };
    // From version 6, Open MPI keeps its variables in a library beneath those of both its ABIs.
    let is_own = |address: &usize| {
        loader::module_of(*address)
            .is_some_and(|(at, file)| at == start || is_named(file, "libopen_mpi"))
    };
    let own = |name| loader::within(file, name).filter(is_own);
    let variable = |name| own(name).map(|address| loader::global(name).unwrap_or(address));
    if is_named(file, "libmpi_abi") {
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let mut major = 0;
        // SAFETY: the type is the standard's, which allows this call at any time.
        unsafe { function::<Version>(file, c"PMPI_Abi_get_version")?(&mut major, &mut 0) };
        // The drafts before it have other constants.
        return (major == 1).then_some((&constants::STANDARD, constants::STANDARD_HANDLES));
    }
    let Some(comm_world) = variable(c"ompi_mpi_comm_world") else {
        return own(c"MPIR_Dup_fn").map(|_| (&constants::MPICH, constants::MPICH_HANDLES));
    };
    let handles = Predefined {
        comm_world,
        comm_null: variable(c"ompi_mpi_comm_null")?,
        request_null: variable(c"ompi_request_null")?,
        byte: variable(c"ompi_mpi_byte")?,
        info_null: variable(c"ompi_mpi_info_null")?,
    };
    Some((&constants::OPEN_MPI, handles))
}

impl Mpi {
    /// The MPI in a library, if that is the one that is recorded: the first to be called whose ABI
    /// is known. Another's handles and ranks would be taken for its own.
    pub fn of_library((start, file): (usize, &'static CStr)) -> Option<&'static Self> {
        static RECORDED: OnceLock<Mpi> = OnceLock::new();
        let known = RECORDED.get().filter(|mpi| mpi.start == start);
        // Recognising takes the loader's lock, so no other thread may be left waiting for it.
        let recognise = || Self::recognise(start, file).map(|mpi| RECORDED.get_or_init(|| mpi));
        let reason = match known.or_else(recognise) {
            Some(mpi) if mpi.start == start => return Some(mpi),
            Some(_) => "is the second MPI in its process",
            None => "has neither Open MPI's ABI nor MPICH's, nor the standard one",
        };
        let name = file.to_string_lossy();
        probe::warn(&format!(
            "calls to {name} were not recorded: it {reason}, so it ran untouched"
        ));
        None
    }

    fn recognise(start: usize, file: &'static CStr) -> Option<Self> {
        let (abi, handles) = abi_of(start, file)?;
        // SAFETY: each field has the type that the MPI standard gives its function.
        unsafe {
            Some(Self {
                abi,
                world: handles.comm_world,
                null: handles.comm_null,
                null_request: handles.request_null,
                null_info: handles.info_null,
                start,
                file,
                byte: handles.byte,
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
                unite_groups: function(file, c"PMPI_Group_union")?,
                compare_groups: function(file, c"PMPI_Group_compare")?,
                is_cancelled: function(file, c"PMPI_Test_cancelled")?,
                translate: function(file, c"PMPI_Group_translate_ranks")?,
            })
        }
    }

    /// Whether the program has promised to make one call at a time. Call after `MPI_Init`.
    pub fn has_one_call_at_a_time(&self) -> bool {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        let mut level = self.abi.thread_multiple;
        // SAFETY: the type is the standard's, and the answer has room.
        let result =
            unsafe { function::<Query>(self.file, c"PMPI_Query_thread").map(|it| it(&mut level)) };
        result == Some(0) && level < self.abi.thread_multiple
    }

    /// MPICH and its kin leave the status of an `MPI_Isendrecv` as an earlier request had it.
    #[inline(always)]
    pub fn fills_status_of_exchange(&self) -> bool {
        std::ptr::eq(self.abi, &constants::OPEN_MPI)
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

    pub fn group_size(&self, group: Handle) -> Option<u32> {
        ask(self.group_size, group)?.try_into().ok()
    }

    /// One of our own, with the members of one that is not empty.
    pub fn copy_of_group(&'static self, group: Handle) -> Option<Group> {
        let mut copy = 0;
        // SAFETY: the handle is valid, as the type's contract says, and the answer has room.
        (unsafe { (self.unite_groups)(group, group, &mut copy) } == 0)
            .then(|| Group::new(self, copy))?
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
        let text =
            |bytes: &[u8]| Some(CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into());
        // SAFETY: the types are the standard's, and the handle is valid. A key has at most 256
        // characters in any ABI, and a value is cut to the length given.
        let read = || unsafe {
            (info != self.null_info).then_some(())?;
            let nth = function::<Key>(self.file, c"PMPI_Info_get_nthkey")?;
            let get = function::<Get>(self.file, c"PMPI_Info_get")?;
            let count: c_int = ask(function(self.file, c"PMPI_Info_get_nkeys")?, info)?;
            let pair = |index| {
                let (mut key, mut value) = ([0; 257], [0; 256]);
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
        Some(Self { mpi, handle, size: mpi.group_size(handle)? })
    }

    pub fn own_rank(&self) -> Option<u32> {
        ask(self.mpi.group_rank, self.handle)?.try_into().ok()
    }

    /// Whether a group of the program's has the same members, in the same order.
    pub fn has_members_of(&self, other: Handle) -> bool {
        let mut result = !self.mpi.abi.ident;
        // SAFETY: both groups are live, and the answer has room.
        unsafe { (self.mpi.compare_groups)(self.handle, other, &mut result) };
        result == self.mpi.abi.ident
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
