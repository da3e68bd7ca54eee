//! How Lustre spreads a file, from its attribute `lustre.lov`, as `lustre_user.h` lays that out.

use std::ffi::CString;
use std::path::Path;

const PLAIN: u64 = 0x0BD1_0BD0;
const WITH_POOL: u64 = 0x0BD3_0BD0;
const COMPOSITE: u64 = 0x0BD6_0BD0;
/// A component has its objects only once it has been written to.
const IS_INSTANTIATED: u64 = 0x10;

/// A file's layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stripes {
    /// The bytes of a stripe.
    pub size: u64,
    /// The storage targets, in the order of the stripes.
    pub targets: Vec<u64>,
}

fn number(bytes: &[u8], at: usize, len: usize) -> Option<u64> {
    Some(bytes.get(at..at + len)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

impl Stripes {
    /// Whether this host has a Lustre client.
    pub fn may_exist() -> bool {
        ["/sys/fs/lustre", "/proc/fs/lustre"].iter().any(|path| Path::new(path).exists())
    }

    /// Asks the file system, which may take a round trip to its server.
    pub fn of(path: &str) -> Option<Self> {
        let (path, mut value) = (CString::new(path).ok()?, vec![0u8; 65_536]);
        // SAFETY: both names are terminated, and the kernel writes at most the length given.
        let len = unsafe {
            libc::getxattr(
                path.as_ptr(),
                c"lustre.lov".as_ptr(),
                value.as_mut_ptr().cast(),
                value.len(),
            )
        };
        Self::parse(value.get(..len.try_into().ok()?)?)
    }

    /// Of a progressive layout, the last component that is in use, which holds the end of the file.
    fn parse(value: &[u8]) -> Option<Self> {
        if number(value, 0, 4)? != COMPOSITE {
            return Self::parse_component(value);
        }
        (0..number(value, 14, 2)? as usize).rev().find_map(|index| {
            let entry = value.get(32 + 48 * index..)?;
            number(entry, 4, 4).filter(|flags| flags & IS_INSTANTIATED != 0)?;
            Self::parse_component(value.get(number(entry, 24, 4)? as usize..)?)
        })
    }

    fn parse_component(value: &[u8]) -> Option<Self> {
        let objects = match number(value, 0, 4)? {
            PLAIN => 32,
            WITH_POOL => 48,
            _ => return None,
        };
        let target = |stripe: usize| number(value, objects + 24 * stripe + 20, 4);
        let targets: Vec<u64> =
            (0..number(value, 28, 2)? as usize).map(target).collect::<Option<_>>()?;
        Some(Self { size: number(value, 24, 4)?, targets }).filter(|it| !it.targets.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect()
    }

    fn component(magic: u64, targets: &[u64]) -> Vec<u8> {
        let mut bytes = words(&[magic, 1, 0, 0, 0, 0, 1 << 20, targets.len() as u64]);
        bytes.extend(if magic == WITH_POOL { &b"flash\0\0\0\0\0\0\0\0\0\0\0"[..] } else { b"" });
        bytes.extend(targets.iter().flat_map(|&target| words(&[9, 9, 9, 9, 0, target])));
        bytes
    }

    #[test]
    fn each_form_gives_its_targets_and_a_cut_one_gives_none() {
        let (first, second) = (component(PLAIN, &[3]), component(WITH_POOL, &[14, 300]));
        let entry = |flags, at: usize| words(&[1, flags, 0, 0, 0, 0, at as u64, 0, 0, 0, 0, 0]);
        let header = words(&[COMPOSITE, 0, 0, 3 << 16, 0, 0, 0, 0]);
        let entries = [entry(0x10, 176), entry(0x10, 176 + first.len()), entry(0, 176)].concat();
        let progressive = [header, entries, first.clone(), second.clone()].concat();

        let stripes = |targets: &[u64]| Some(Stripes { size: 1 << 20, targets: targets.into() });
        assert_eq!(Stripes::parse(&first), stripes(&[3]));
        assert_eq!(Stripes::parse(&second), stripes(&[14, 300]));
        assert_eq!(Stripes::parse(&progressive), stripes(&[14, 300]));
        assert!((0..second.len()).all(|len| Stripes::parse(&second[..len]).is_none()));
    }
}
