//! The uncompressed start of a log, which says where everything else is.

use anyhow::{Result, bail, ensure};

use super::region::Compression;
use crate::Module;

/// The version as text, and the magic number.
pub const IDENTITY_BYTES: usize = 16;
const MAGIC: u64 = 6_567_223;
const VERSIONS: [&str; 5] = ["3.00", "3.10", "3.20", "3.21", "3.41"];

/// The modules in the order of their slots, each with the format that gave it one. A new module
/// moved all later ones up.
const SLOTS: [(&str, &str); 18] = [
    ("NULL", ""),
    ("POSIX", ""),
    ("MPI-IO", ""),
    ("H5F", ""),
    ("H5D", "3.20"),
    ("PNETCDF_FILE", ""),
    ("PNETCDF_VAR", "3.41"),
    ("BG/Q", ""),
    ("LUSTRE", ""),
    ("STDIO", ""),
    ("DXT_POSIX", ""),
    ("DXT_MPIIO", ""),
    ("MDHIM", ""),
    ("APXC", ""),
    ("APMPI", ""),
    ("HEATMAP", ""),
    ("DFS", ""),
    ("DAOS", ""),
];

pub struct Header<'a> {
    pub version: &'static str,
    pub big_endian: bool,
    pub compression: Compression,
    pub job: &'a [u8],
    pub names: &'a [u8],
    pub modules: Vec<(String, Module, &'a [u8])>,
}

/// An unsigned integer of at most 8 bytes.
pub fn number(bytes: &[u8], big_endian: bool) -> u64 {
    let next = |sum: u64, byte: &u8| sum << 8 | u64::from(*byte);
    if big_endian { bytes.iter().fold(0, next) } else { bytes.iter().rev().fold(0, next) }
}

/// The format's version, and whether it is big-endian.
pub fn identify(bytes: &[u8]) -> Result<(&'static str, bool)> {
    ensure!(!bytes.is_empty(), "it is empty");
    // Version 2 compressed the whole file.
    let is_compressed = bytes.starts_with(b"\x1f\x8b") || bytes.starts_with(b"BZh");
    ensure!(!is_compressed, "it is a compressed file: unpack it. Logs of Darshan 2 cannot be read");
    let is_cut = bytes.len() < IDENTITY_BYTES;
    ensure!(!is_cut || !bytes.starts_with(b"3"), "it is truncated: it ends inside its header");
    let is_magic = |order: &bool| !is_cut && number(&bytes[8..IDENTITY_BYTES], *order) == MAGIC;
    let Some(big_endian) = [false, true].into_iter().find(is_magic) else {
        bail!("it is not a Darshan log: it lacks the magic number");
    };
    let version = super::text(&bytes[..8]);
    match VERSIONS.into_iter().find(|it| *it == version) {
        Some(version) => Ok((version, big_endian)),
        None => bail!("its format is {version:?}, and only {} are known", VERSIONS.join(", ")),
    }
}

impl<'a> Header<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (version, big_endian) = identify(bytes)?;
        let (flags, slots) = if version == "3.41" { (24..32, 64) } else { (20..24, 16) };
        let (names, first_module) = (flags.end, flags.end + 16);
        let versions = first_module + 16 * slots;
        let size = versions + 4 * slots;
        ensure!(bytes.len() > size, "it is truncated: it ends inside its header");
        let at = |start: usize, length: usize| number(&bytes[start..start + length], big_endian);
        let compression = match bytes[16] {
            0 => Compression::Zlib,
            1 => Compression::Bzip2,
            2 => Compression::None,
            other => bail!("it is corrupt: its header names compression {other}"),
        };

        let mut job_end = bytes.len();
        let mut region = |map: usize, what: &str| {
            let (start, length) = (at(map, 8), at(map + 8, 8));
            if length == 0 {
                return Ok(&bytes[..0]);
            }
            let (end, size_now) = (start.saturating_add(length), bytes.len());
            let is_sane = start > size as u64 && end < 1 << 48;
            ensure!(is_sane, "it is corrupt: its header puts {what} at an impossible place");
            ensure!(
                end <= size_now as u64,
                "it is truncated: it has {size_now} bytes, and {what} should end at {end}"
            );
            job_end = job_end.min(start as usize);
            Ok(&bytes[start as usize..end as usize])
        };
        let (names, partial) = (region(names, "the names of files")?, at(flags.start, flags.len()));
        let mut known = SLOTS.iter().filter(|(_, since)| *since <= version);
        let mut modules = Vec::new();
        for (slot, name) in (0..slots).map(|slot| (slot, known.next())) {
            let map = first_module + 16 * slot;
            let partial = partial >> slot & 1 == 1;
            if at(map + 8, 8) > 0 || (partial && name.is_some()) {
                let name = name.map_or(format!("slot {slot}"), |(name, _)| (*name).into());
                let bytes = region(map, &format!("the {name} module"))?;
                let version = at(versions + 4 * slot, 4) as u32;
                modules.push((name, Module { version, partial }, bytes));
            }
        }
        Ok(Self { version, big_endian, compression, job: &bytes[size..job_end], names, modules })
    }
}
