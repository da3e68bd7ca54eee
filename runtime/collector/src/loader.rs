//! What the loaded modules name, read from their dynamic string tables.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A module, for as long as the loader's lock is held.
pub(crate) struct Loaded<'a> {
    pub path: &'a Path,
    strings: &'a [u8],
}

impl Loaded<'_> {
    /// The libraries that it needs, and the symbols that it imports or defines.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.strings.split(|&byte| byte == 0)
    }

    pub fn mentions(&self, wanted: &str) -> bool {
        self.names().any(|name| name == wanted.as_bytes())
    }
}

type Visit<'a> = &'a mut dyn FnMut(&Loaded);

/// Calls `visit`, which must not use the loader, for each module.
pub(crate) fn for_each(mut visit: impl FnMut(&Loaded)) {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `data` is the `Visit` below.
        let (info, visit) = unsafe { (&*info, &mut *data.cast::<Visit>()) };
        if !info.dlpi_phdr.is_null() && !info.dlpi_name.is_null() {
            // SAFETY: the loader's lock is held, so the name and the module stay mapped.
            let (name, strings) = unsafe { (CStr::from_ptr(info.dlpi_name), strings(info)) };
            let path = Path::new(OsStr::from_bytes(name.to_bytes()));
            visit(&Loaded { path, strings: strings.unwrap_or_default() });
        }
        0
    }

    let mut visit: Visit = &mut visit;
    // SAFETY: `each` has the required signature, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// # Safety
/// `info` describes a module that stays loaded, and has program headers.
unsafe fn strings(info: &libc::dl_phdr_info) -> Option<&[u8]> {
    const DT_STRTAB: u64 = 5;
    const DT_STRSZ: u64 = 10;
    let bias = info.dlpi_addr;
    // SAFETY: the dynamic section ends with tag 0, and it and the headers describe mapped memory.
    unsafe {
        let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let dynamic = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let dynamic = bias.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
        let entries = (0..).map(|at| dynamic.add(at).read()).take_while(|[tag, _]| *tag != 0);
        let find = |wanted| entries.clone().find(|[tag, _]| *tag == wanted).map(|[_, value]| value);
        let (table, len) = (find(DT_STRTAB)?, find(DT_STRSZ)?);
        // The loader has already added the bias, except where the section is read-only.
        let table = if table < bias { table.wrapping_add(bias) } else { table };
        Some(std::slice::from_raw_parts(table as *const u8, len as usize))
    }
}

/// A global symbol's address, if anything defines it.
pub(crate) fn symbol(name: &CStr) -> Option<*const c_void> {
    // SAFETY: the name is terminated. `dlerror` only clears the failure, which is not the program's;
    // its second call frees the message.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        while !libc::dlerror().is_null() {}
        (!found.is_null()).then_some(found.cast_const())
    }
}
