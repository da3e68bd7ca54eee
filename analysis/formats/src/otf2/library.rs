//! The OTF2 library, loaded when first needed so that Laggard builds and runs without it.

use std::cell::RefCell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::sync::OnceLock;

pub(super) type Handle = *mut c_void;
type Status = c_int;

const NAMES: [&str; 6] = [
    "libotf2.so",
    "libopen-trace-format2.so",
    "libotf2.so.10",
    "libopen-trace-format2.so.10",
    "libotf2.so.7",
    "libopen-trace-format2.so.7",
];

macro_rules! functions {
    ($($field:ident = $symbol:literal: fn($($argument:ty),*) -> $result:ty;)*) => {
        /// The functions in use, as in OTF2 3. OTF2 2 ignores the last argument of a few.
        pub(super) struct Library {
            loaded: libloading::Library,
            $(pub $field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Library {
            fn load(name: &OsStr) -> Option<Self> {
                // SAFETY: loading OTF2 has no side effects, the types are those of its headers, and
                // the library is never unloaded.
                unsafe {
                    let loaded = libloading::Library::new(name).ok()?;
                    $(let $field = *loaded.get(concat!("OTF2_", $symbol).as_bytes()).ok()?;)*
                    Some(Self { loaded, $($field),* })
                }
            }
        }
    };
}

functions! {
    on_error = "Error_RegisterCallback": fn(*const c_void, Handle) -> Handle;
    describe = "Error_GetDescription": fn(Status) -> *const c_char;
    open = "Reader_Open": fn(*const c_char) -> Handle;
    set_serial = "Reader_SetSerialCollectiveCallbacks": fn(Handle) -> Status;
    global_reader = "Reader_GetGlobalDefReader": fn(Handle) -> Handle;
    register_global = "Reader_RegisterGlobalDefCallbacks": fn(Handle, Handle, Handle, Handle) -> Status;
    read_global = "Reader_ReadAllGlobalDefinitions": fn(Handle, Handle, *mut u64) -> Status;
    select = "Reader_SelectLocation": fn(Handle, u64) -> Status;
    open_local_files = "Reader_OpenDefFiles": fn(Handle) -> Status;
    local_reader = "Reader_GetDefReader": fn(Handle, u64) -> Handle;
    read_local = "Reader_ReadAllLocalDefinitions": fn(Handle, Handle, *mut u64) -> Status;
    close_local = "Reader_CloseDefReader": fn(Handle, Handle) -> Status;
    open_event_files = "Reader_OpenEvtFiles": fn(Handle) -> Status;
    event_reader = "Reader_GetEvtReader": fn(Handle, u64) -> Handle;
    close_events = "Reader_CloseEvtReader": fn(Handle, Handle) -> Status;
    register_events = "Reader_RegisterEvtCallbacks": fn(Handle, Handle, Handle, Handle) -> Status;
    read_events = "Reader_ReadLocalEvents": fn(Handle, Handle, u64, *mut u64) -> Status;

    create = "Archive_Open": fn(*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
    close = "Archive_Close": fn(Handle) -> Status;
    set_flush = "Archive_SetFlushCallbacks": fn(Handle, *const *const c_void, Handle) -> Status;
    set_memory = "Archive_SetMemoryCallbacks": fn(Handle, *const *const c_void, Handle) -> Status;
    write_serially = "Archive_SetSerialCollectiveCallbacks": fn(Handle) -> Status;
    set_creator = "Archive_SetCreator": fn(Handle, *const c_char) -> Status;
    create_event_files = "Archive_OpenEvtFiles": fn(Handle) -> Status;
    close_event_files = "Archive_CloseEvtFiles": fn(Handle) -> Status;
    create_local_files = "Archive_OpenDefFiles": fn(Handle) -> Status;
    close_local_files = "Archive_CloseDefFiles": fn(Handle) -> Status;
    local_writer = "Archive_GetDefWriter": fn(Handle, u64) -> Handle;
    close_local_writer = "Archive_CloseDefWriter": fn(Handle, Handle) -> Status;
    event_writer = "Archive_GetEvtWriter": fn(Handle, u64) -> Handle;
    close_event_writer = "Archive_CloseEvtWriter": fn(Handle, Handle) -> Status;
    global_writer = "Archive_GetGlobalDefWriter": fn(Handle) -> Handle;
    enter = "EvtWriter_Enter": fn(Handle, Handle, u64, u32) -> Status;
    leave = "EvtWriter_Leave": fn(Handle, Handle, u64, u32) -> Status;
    send = "EvtWriter_MpiSend": fn(Handle, Handle, u64, u32, u32, u32, u64) -> Status;
    isend = "EvtWriter_MpiIsend": fn(Handle, Handle, u64, u32, u32, u32, u64, u64) -> Status;
    receive = "EvtWriter_MpiRecv": fn(Handle, Handle, u64, u32, u32, u32, u64) -> Status;
    ireceive = "EvtWriter_MpiIrecv": fn(Handle, Handle, u64, u32, u32, u32, u64, u64) -> Status;
    send_done = "EvtWriter_MpiIsendComplete": fn(Handle, Handle, u64, u64) -> Status;
    post = "EvtWriter_MpiIrecvRequest": fn(Handle, Handle, u64, u64) -> Status;
    cancel = "EvtWriter_MpiRequestCancelled": fn(Handle, Handle, u64, u64) -> Status;
    begin_collective = "EvtWriter_MpiCollectiveBegin": fn(Handle, Handle, u64) -> Status;
    end_collective = "EvtWriter_MpiCollectiveEnd": fn(Handle, Handle, u64, u8, u32, u32, u64, u64) -> Status;
    fork = "EvtWriter_ThreadFork": fn(Handle, Handle, u64, u8, u32) -> Status;
    join = "EvtWriter_ThreadJoin": fn(Handle, Handle, u64, u8) -> Status;
    begin_team = "EvtWriter_ThreadTeamBegin": fn(Handle, Handle, u64, u32) -> Status;
    end_team = "EvtWriter_ThreadTeamEnd": fn(Handle, Handle, u64, u32) -> Status;
    define_clock = "GlobalDefWriter_WriteClockProperties": fn(Handle, u64, u64, u64, u64) -> Status;
    define_string = "GlobalDefWriter_WriteString": fn(Handle, u32, *const c_char) -> Status;
    define_node = "GlobalDefWriter_WriteSystemTreeNode": fn(Handle, u32, u32, u32, u32) -> Status;
    define_process = "GlobalDefWriter_WriteLocationGroup": fn(Handle, u32, u32, u8, u32, u32) -> Status;
    define_location = "GlobalDefWriter_WriteLocation": fn(Handle, u64, u32, u8, u64, u32) -> Status;
    define_region = "GlobalDefWriter_WriteRegion": fn(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> Status;
    define_group = "GlobalDefWriter_WriteGroup": fn(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> Status;
    define_communicator = "GlobalDefWriter_WriteComm": fn(Handle, u32, u32, u32, u32, u32) -> Status;
}

#[derive(Clone, Copy)]
pub(super) struct Nonblocking {
    pub request: unsafe extern "C" fn(Handle, Handle, u64, u64) -> Status,
    pub complete: unsafe extern "C" fn(Handle, Handle, u64, u8, u32, u32, u64, u64, u64) -> Status,
}

thread_local! {
    static FIRST_COMPLAINT: RefCell<Option<Status>> = const { RefCell::new(None) };
}

/// Keeps the library from printing a line for each level of its own call stack.
extern "C" fn complain(
    _: Handle,
    _file: Handle,
    _line: u64,
    _function: Handle,
    status: Status,
) -> Status {
    if status > 0 {
        FIRST_COMPLAINT.with_borrow_mut(|first| *first = first.or(Some(status)));
    }
    status
}

impl Library {
    pub fn get() -> Result<&'static Self, String> {
        static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
        let load = || {
            let library = match std::env::var_os("OTF2_LIBRARY") {
                Some(path) => Self::load(&path)?,
                None => NAMES.into_iter().find_map(|name| Self::load(name.as_ref()))?,
            };
            // SAFETY: a C callback may ignore its trailing arguments.
            unsafe { (library.on_error)(complain as _, std::ptr::null_mut()) };
            Some(library)
        };
        LIBRARY.get_or_init(load).as_ref().ok_or_else(|| "the OTF2 library cannot be loaded; install libopen-trace-format2-dev, or set OTF2_LIBRARY to the path of libotf2.so".into())
    }

    /// The writers of a non-blocking collective's request and of its completion, which OTF2 2 lacks.
    pub fn nonblocking(&self) -> Option<Nonblocking> {
        // SAFETY: the types are those of its headers, and the library is never unloaded.
        unsafe {
            let request = self.loaded.get(b"OTF2_EvtWriter_NonBlockingCollectiveRequest").ok()?;
            let complete = self.loaded.get(b"OTF2_EvtWriter_NonBlockingCollectiveComplete").ok()?;
            Some(Nonblocking { request: *request, complete: *complete })
        }
    }

    /// Whether it has complained since the last [`check`](Self::check).
    pub fn has_complained(&self) -> bool {
        FIRST_COMPLAINT.with_borrow(Option::is_some)
    }

    /// Turns a call's outcome into a result, with the library's first complaint.
    pub fn check(&self, succeeded: bool) -> Result<(), String> {
        let complaint = FIRST_COMPLAINT.take();
        if succeeded {
            return Ok(());
        }
        let Some(status) = complaint else { return Err("OTF2 finds it invalid".into()) };
        // SAFETY: the library returns a static string for any status.
        let text = unsafe { CStr::from_ptr((self.describe)(status)) };
        Err(format!("OTF2 says: {}", text.to_string_lossy().to_lowercase()))
    }

    /// Calls `register` with a set of `family` callbacks, which it must copy.
    ///
    /// # Safety
    /// Each callback takes a prefix of the arguments that OTF2 gives the record that it is named for.
    pub unsafe fn with_callbacks(
        &self,
        family: &str,
        callbacks: &[(&str, *const c_void)],
        register: impl FnOnce(Handle) -> bool,
    ) -> bool {
        let name = |function: &str| format!("OTF2_{family}ReaderCallbacks_{function}");
        // SAFETY: every family has these functions, with these types.
        let attempt = || unsafe {
            let set =
                self.loaded.get::<unsafe extern "C" fn() -> Handle>(name("New").as_bytes()).ok()?();
            for (record, callback) in callbacks {
                let setter = name(&format!("Set{record}Callback"));
                type Setter = unsafe extern "C" fn(Handle, *const c_void) -> Status;
                // An older library lacks the newer records.
                if let Ok(setter) = self.loaded.get::<Setter>(setter.as_bytes()) {
                    setter(set, *callback);
                }
            }
            let registered = register(set);
            self.loaded.get::<unsafe extern "C" fn(Handle)>(name("Delete").as_bytes()).ok()?(set);
            Some(registered)
        };
        attempt().unwrap_or(false)
    }
}
