//! The executable and libraries that are loaded, read from the loader's own lists.

use std::ffi::{CStr, c_int, c_void};
use std::fmt::Write;
use std::ops::Range;

use laggard_record::Module;

/// A module as it is loaded now. Its number is not assigned yet.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub module: Module,
    pub range: Range<u64>,
    pub thread_local_bytes: usize,
}

/// Calls `visit` for each loaded module that has a name and segments, until it returns false. The
/// loader's lock is held meanwhile, so none is unloaded.
pub(crate) fn visit_while(mut visit: impl FnMut(&libc::dl_phdr_info) -> bool) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;

    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `data` is the `Visit` below.
        let (info, visit) = unsafe { (&*info, &mut *data.cast::<Visit>()) };
        c_int::from(!(info.dlpi_phdr.is_null() || info.dlpi_name.is_null() || visit(info)))
    }

    let mut visit: Visit = &mut visit;
    // SAFETY: `each` has the required signature, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// Every loaded module, or only the one that holds `address`. The executable's path is empty.
pub(crate) fn loaded(address: Option<u64>) -> Vec<Loaded> {
    loaded_after(0, address)
}

/// The `count` modules that were loaded last.
pub(crate) fn loaded_last(count: usize) -> Vec<Loaded> {
    let mut all = 0usize;
    visit_while(|_| {
        all += 1;
        true
    });
    loaded_after(all.saturating_sub(count), None)
}

/// As [`loaded`], but for the first `skipped`.
pub(crate) fn loaded_after(mut skipped: usize, address: Option<u64>) -> Vec<Loaded> {
    let mut found = Vec::new();
    visit_while(|info| {
        if skipped > 0 {
            skipped -= 1;
            return true;
        }
        // SAFETY: both pointers stay valid while the loader's lock is held, as it is here.
        let (headers, path) = unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (headers, CStr::from_ptr(info.dlpi_name))
        };
        let bias = info.dlpi_addr;
        let of_type = |wanted| headers.iter().filter(move |header| header.p_type == wanted);
        let start = of_type(libc::PT_LOAD).map(|load| load.p_vaddr).min().unwrap_or(0);
        let end = of_type(libc::PT_LOAD).map(|load| load.p_vaddr + load.p_memsz).max().unwrap_or(0);
        let range = bias.wrapping_add(start)..bias.wrapping_add(end);
        if address.is_some_and(|address| !range.contains(&address)) {
            return true;
        }
        let is_mapped = |note: &&libc::Elf64_Phdr| {
            of_type(libc::PT_LOAD).any(|load| {
                load.p_vaddr <= note.p_vaddr
                    && note.p_vaddr + note.p_memsz <= load.p_vaddr + load.p_memsz
            })
        };
        let build_id = of_type(libc::PT_NOTE).filter(is_mapped).find_map(|note| {
            let notes = bias.wrapping_add(note.p_vaddr) as *const u8;
            // SAFETY: the segment lies in a loaded one, which the lock keeps mapped.
            let notes = unsafe { std::slice::from_raw_parts(notes, note.p_memsz as usize) };
            find_build_id(notes, note.p_align.max(4) as usize)
        });
        let path = path.to_string_lossy().into_owned();
        let thread_local_bytes = of_type(libc::PT_TLS).map(|it| it.p_memsz as usize).sum();
        let module = Module { module: 0, path, build_id, bias };
        found.push(Loaded { module, range, thread_local_bytes });
        address.is_none()
    });
    found
}

/// The path and the addresses of the module that holds `address`.
pub fn code_range(address: u64) -> Option<(String, Range<u64>)> {
    crate::registry::walk_loader(Some(address)).pop().map(|found| (found.module.path, found.range))
}

fn find_build_id(mut notes: &[u8], align: usize) -> Option<String> {
    const NT_GNU_BUILD_ID: usize = 3;
    const HEADER: usize = 12;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_len, value_len, kind) = (word(0)?, word(4)?, word(8)?);
        let value_at = (HEADER + name_len).next_multiple_of(align);
        let value = notes.get(value_at..value_at + value_len)?;
        if kind == NT_GNU_BUILD_ID && notes.get(HEADER..HEADER + name_len)? == b"GNU\0" {
            return Some(value.iter().fold(String::new(), |mut hex, byte| {
                let _ = write!(hex, "{byte:02x}");
                hex
            }));
        }
        notes = notes.get((value_at + value_len).next_multiple_of(align)..)?;
    }
}
