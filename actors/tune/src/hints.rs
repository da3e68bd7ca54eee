//! Adds the planned hints to those of an `MPI_File_open`. `liblaggard_mpi` calls these two functions around it.
//!
//! Every rank has the same plans, but they may know one file by several names. So all take the plan for rank 0's.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use laggard_analysts::mpi::{Handle, Handles};
use laggard_record::HintsPlan;
use libloading::os::unix::{Library, RTLD_LAZY};

use crate::laggard_io1_hinted;

type Ask<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;
type Broadcast = unsafe extern "C" fn(*mut usize, c_int, Handle, c_int, Handle) -> c_int;
type Make = unsafe extern "C" fn(*mut Handle) -> c_int;
type Set = unsafe extern "C" fn(Handle, *const c_char, *const c_char) -> c_int;
type Has = unsafe extern "C" fn(Handle, *const c_char, *mut c_int, *mut c_int) -> c_int;

static PLANS: LazyLock<Vec<HintsPlan>> = LazyLock::new(|| {
    std::env::var("LAGGARD_TUNE").unwrap_or_default().lines().filter_map(HintsPlan::parse).collect()
});
/// A file of hints is the user's own choice too, and ours would override it.
static HAS_OWN_HINTS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("ROMIO_HINTS").is_some());

/// What was added to one call.
pub struct Added {
    mpi: Library,
    info: Handle,
    hints: Vec<String>,
    untuned_bandwidth: f64,
}

/// # Safety
/// The library is the MPI whose handles these are. `byte` is its `MPI_BYTE`.
unsafe fn add(
    mpi: Library,
    byte: Handle,
    communicator: Handle,
    name: &[u8],
    own: Option<Handle>,
) -> Option<Added> {
    // SAFETY: each type is the one that the standard gives the function, and each answer has room.
    unsafe {
        let (mut ranks, mut info) = (0, 0);
        mpi.get::<Ask<c_int>>(b"PMPI_Comm_size").ok()?(communicator, &mut ranks);
        let key = HintsPlan::key(&String::from_utf8_lossy(name), ranks.try_into().ok()?);
        let mut place =
            PLANS.iter().position(|it| it.key == key && !*HAS_OWN_HINTS).unwrap_or(usize::MAX);
        mpi.get::<Broadcast>(b"PMPI_Bcast").ok()?(
            &mut place,
            size_of::<usize>() as c_int,
            byte,
            0,
            communicator,
        );
        let plan = PLANS.get(place)?;
        let (has, set) = (
            *mpi.get::<Has>(b"PMPI_Info_get_valuelen").ok()?,
            *mpi.get::<Set>(b"PMPI_Info_set").ok()?,
        );
        let status = match own {
            Some(own) => mpi.get::<Ask<Handle>>(b"PMPI_Info_dup").ok()?(own, &mut info),
            None => mpi.get::<Make>(b"PMPI_Info_create").ok()?(&mut info),
        };
        (status == 0).then_some(())?;
        let give = |hint: &&String| {
            let (key, value) = hint.split_once('=')?;
            let (key, value, mut is_set) = (CString::new(key).ok()?, CString::new(value).ok()?, 0);
            has(info, key.as_ptr(), &mut 0, &mut is_set);
            (is_set == 0 && set(info, key.as_ptr(), value.as_ptr()) == 0).then_some(())
        };
        let hints = plan.hints.iter().filter(|it| give(it).is_some()).cloned().collect();
        Some(Added { mpi, info, hints, untuned_bandwidth: plan.untuned_bandwidth })
    }
}

/// If it returns something, `info` has been replaced. `is_null` says that it was `MPI_INFO_NULL`.
///
/// # Safety
/// The strings are terminated, and the first is the file of the MPI whose handles these are.
#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_tune1_before_open(
    library: *const c_char,
    communicator: Handle,
    name: *const c_char,
    info: &mut Handle,
    is_null: bool,
) -> Option<Box<Added>> {
    PLANS.first()?;
    // SAFETY: the caller's promise. The library is loaded already.
    let added = unsafe {
        let (library, name) = (
            OsStr::from_bytes(CStr::from_ptr(library).to_bytes()),
            CStr::from_ptr(name).to_bytes(),
        );
        let mpi = Library::open(Some(library), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
        let byte = Handles::of(&mpi, library).ok()?.byte;
        add(mpi, byte, communicator, name, Some(*info).filter(|_| !is_null))?
    };
    *info = added.info;
    Some(Box::new(added))
}

/// # Safety
/// `path` is null, or the terminated path by which the file is recorded.
#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_tune1_after_open(mut added: Box<Added>, path: *const c_char) {
    let hints = CString::new(added.hints.join("\n")).unwrap_or_default();
    // SAFETY: the caller's promise. The type is the standard's, and the object is ours.
    unsafe {
        if !path.is_null() && !hints.is_empty() {
            laggard_io1_hinted(path, hints.as_ptr(), added.untuned_bandwidth);
        }
        if let Ok(free) = added.mpi.get::<Make>(b"PMPI_Info_free") {
            free(&mut added.info);
        }
    }
}
