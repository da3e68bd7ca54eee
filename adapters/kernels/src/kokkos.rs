//! The Kokkos tools interface. In each callback, a string is terminated and valid for the call.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use laggard_probe::LaunchSite;

use crate::Reporter::{KokkosKernel, KokkosRegion};
use crate::{bytes, callback, hidden, record};

/// Without optimisation, the program is the seventh caller of a reduction's callback.
const CALLERS: usize = 8;
/// An allocation is reported by the address of its header and the size of what follows that.
static HEADER_BYTES: AtomicU64 = AtomicU64::new(128);
/// A build for an AMD GPU has this one, in every memory space. Kokkos tells only of that build.
const WIDE_HEADER_BYTES: u64 = 256;
/// The label of what a memory space hands out directly, with no header.
const UNLABELED: &[u8] = b"[unlabeled]";
/// How much of each label goes into a deep copy's name.
const LABEL_BYTES: usize = 128;

/// Whether Kokkos chose this library, and not another whose names it hides.
static IS_THE_TOOL: AtomicBool = AtomicBool::new(false);

/// A memory space's name. It is passed by value.
#[repr(C)]
struct Space([c_char; 64]);

macro_rules! callbacks {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) {
            if IS_THE_TOOL.load(Relaxed) {
                return $body;
            }
            let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
            if let Some(next) = name.ok().and_then(hidden::next) {
                type Same = unsafe extern "C" fn($($type),*);
                // SAFETY: the interface gives every function of this name this signature.
                unsafe { std::mem::transmute::<*const c_void, Same>(next)($($argument),*) }
            }
        }
    )*};
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_order: c_int, _version: u64, _count: u32, _: *mut c_void) {
    IS_THE_TOOL.store(true, Relaxed);
}

#[inline(always)]
fn begin(function: *const (), name: &[u8]) {
    let anchor = &std::hint::black_box(0);
    record(|thread| {
        let site = thread.site_of_callers(callback(function, anchor, 0, CALLERS));
        thread.begin_launch(KokkosKernel.launcher(), name, site, 0);
    });
}

/// # Safety
/// `name` is one of the interface's strings.
#[inline(always)]
unsafe fn begin_named(function: *const (), name: *const c_char) {
    // SAFETY: the caller's promise.
    begin(function, unsafe { bytes(name) });
}

fn end() {
    record(|thread| thread.end_launch(KokkosKernel.launcher()));
}

/// Writes `Kokkos::deep_copy(TO, FROM)`, and returns its length.
fn name_copy(to: &[u8], from: &[u8], mut name: &mut [u8]) -> usize {
    let room = name.len();
    let [to, from] = [to, from].map(|label| &label[..label.len().min(LABEL_BYTES)]);
    for part in [b"Kokkos::deep_copy(", to, b", ", from, b")"] {
        let _ = std::io::Write::write(&mut name, part);
    }
    room - name.len()
}

fn data_of(label: &[u8], allocation: *const c_void) -> u64 {
    (allocation as u64).wrapping_add(if label == UNLABELED {
        0
    } else {
        HEADER_BYTES.load(Relaxed)
    })
}

callbacks! {
    // The settings begin with whether to fence around every kernel and region.
    fn kokkosp_request_tool_settings(count: u32, needs_fences: *mut bool) {
        // SAFETY: Kokkos passes its settings, to be written.
        if let Some(needs_fences) = unsafe { needs_fences.as_mut() }.filter(|_| count > 0) {
            *needs_fences = false;
        }
    }

    fn kokkosp_declare_metadata(key: *const c_char, value: *const c_char) {
        // SAFETY: the interface's convention for strings.
        let (key, value) = unsafe { (bytes(key), bytes(value)) };
        if key == b"GPU architecture" && value.starts_with(b"AMD_GFX") {
            HEADER_BYTES.store(WIDE_HEADER_BYTES, Relaxed);
        }
    }

    fn kokkosp_begin_parallel_for(name: *const c_char, _device: u32, _id: *mut u64) {
        // SAFETY: the interface's convention for strings.
        unsafe { begin_named(kokkosp_begin_parallel_for as _, name) }
    }

    fn kokkosp_begin_parallel_reduce(name: *const c_char, _device: u32, _id: *mut u64) {
        // SAFETY: as above.
        unsafe { begin_named(kokkosp_begin_parallel_reduce as _, name) }
    }

    fn kokkosp_begin_parallel_scan(name: *const c_char, _device: u32, _id: *mut u64) {
        // SAFETY: as above.
        unsafe { begin_named(kokkosp_begin_parallel_scan as _, name) }
    }

    fn kokkosp_begin_fence(name: *const c_char, _device: u32, _id: *mut u64) {
        // SAFETY: as above.
        unsafe { begin_named(kokkosp_begin_fence as _, name) }
    }

    fn kokkosp_begin_deep_copy(
        _to_space: Space, to: *const c_char, _to_data: *const c_void,
        _from_space: Space, from: *const c_char, _from_data: *const c_void,
        _size: u64
    ) {
        let mut name = [0; 2 * LABEL_BYTES + 32];
        // SAFETY: as above.
        let len = unsafe { name_copy(bytes(to), bytes(from), &mut name) };
        begin(kokkosp_begin_deep_copy as _, &name[..len])
    }

    fn kokkosp_end_parallel_for(_id: u64) { end() }
    fn kokkosp_end_parallel_reduce(_id: u64) { end() }
    fn kokkosp_end_parallel_scan(_id: u64) { end() }
    fn kokkosp_end_fence(_id: u64) { end() }
    fn kokkosp_end_deep_copy() { end() }

    fn kokkosp_push_profile_region(name: *const c_char) {
        // SAFETY: as above.
        let name = Some(unsafe { bytes(name) }).filter(|name| !name.is_empty());
        let (name, nowhere) = (name.unwrap_or(b"(unnamed region)"), LaunchSite::default());
        record(|thread| thread.begin_launch(KokkosRegion.launcher(), name, nowhere, 0))
    }

    fn kokkosp_pop_profile_region() {
        record(|thread| thread.end_launch(KokkosRegion.launcher()))
    }

    fn kokkosp_allocate_data(_space: Space, label: *const c_char, at: *const c_void, size: u64) {
        // SAFETY: as above.
        let label = unsafe { bytes(label) };
        record(|thread| thread.track(label, data_of(label, at), 1, size))
    }

    fn kokkosp_deallocate_data(_space: Space, label: *const c_char, at: *const c_void, _size: u64) {
        // SAFETY: as above.
        let label = unsafe { bytes(label) };
        record(|thread| thread.untrack(data_of(label, at)))
    }
}
