//! What differs between the three ABIs. A test checks each number against that MPI's header.

/// The same in all.
pub const UNDEFINED: i32 = -32766;

pub struct Abi {
    pub handle_size: usize,
    pub status_size: usize,
    /// Offsets in a status.
    pub source_at: usize,
    pub tag_at: usize,
    pub error_at: usize,
    pub status_ignore: usize,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub err_truncate: i32,
    pub err_in_status: i32,
    pub err_pending: i32,
    pub thread_multiple: i32,
    pub mode_append: i32,
    pub lock_exclusive: i32,
    pub ident: i32,
}

/// The handles that `mpi.h` names. Open MPI's are the addresses of variables.
#[derive(Clone, Copy)]
pub struct Predefined {
    pub comm_world: usize,
    pub comm_null: usize,
    pub request_null: usize,
    pub byte: usize,
    pub info_null: usize,
}

pub static OPEN_MPI: Abi = Abi {
    handle_size: 8,
    status_size: 24,
    source_at: 0,
    tag_at: 4,
    error_at: 8,
    status_ignore: 0,
    any_source: -1,
    any_tag: -1,
    proc_null: -2,
    err_truncate: 15,
    err_in_status: 18,
    err_pending: 19,
    thread_multiple: 3,
    mode_append: 128,
    lock_exclusive: 1,
    ident: 0,
};

pub static MPICH: Abi = Abi {
    handle_size: 4,
    status_size: 20,
    source_at: 8,
    tag_at: 12,
    error_at: 16,
    status_ignore: 1,
    any_source: -2,
    any_tag: -1,
    proc_null: -1,
    err_truncate: 14,
    err_in_status: 17,
    err_pending: 18,
    thread_multiple: 3,
    mode_append: 128,
    lock_exclusive: 234,
    ident: 0,
};

pub const MPICH_HANDLES: Predefined = Predefined {
    comm_world: 0x4400_0000,
    comm_null: 0x0400_0000,
    request_null: 0x2c00_0000,
    byte: 0x4c00_010d,
    info_null: 0x1c00_0000,
};

/// That of MPI 5, in `libmpi_abi`.
pub static STANDARD: Abi = Abi {
    handle_size: 8,
    status_size: 32,
    source_at: 0,
    tag_at: 4,
    error_at: 8,
    status_ignore: 0,
    any_source: -1,
    any_tag: -2,
    proc_null: -3,
    err_truncate: 15,
    err_in_status: 19,
    err_pending: 18,
    thread_multiple: 4096,
    mode_append: 1,
    lock_exclusive: 301,
    ident: 201,
};

pub const STANDARD_HANDLES: Predefined = Predefined {
    comm_world: 0x101,
    comm_null: 0x100,
    request_null: 0x180,
    byte: 0x247,
    info_null: 0x130,
};
