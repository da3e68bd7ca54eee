//! Between regions and OTF2's definitions of them.

use laggard_record::Kind;

use super::records::collective;
use crate::{Region, Site};

const USER: u8 = 1;
pub(super) const OPENMP: u8 = 3;
pub(super) const MPI: u8 = 4;

/// The description of an OpenMP construct that Laggard recorded.
const CONSTRUCT: &str = "An OpenMP construct, recorded by Laggard";
/// What the description of an MPI call from one site begins with, and what comes before its callers.
const CALLED_IN: &str = "Called in ";
const THROUGH: &str = ", reached from ";

/// `OTF2_RegionRole`s. The first of a kind is the one that is written. Score-P has all threads enter a
/// `single` or a critical section, and its block only those that run it.
const CONSTRUCTS: [(u8, Kind); 14] = [
    (5, Kind::Parallel),
    (3, Kind::Loop),
    (6, Kind::Sections),
    (8, Kind::Sections),
    (10, Kind::Single),
    (15, Kind::Barrier),
    (16, Kind::Barrier),
    (20, Kind::Task),
    (34, Kind::Task),
    (22, Kind::Taskwait),
    (12, Kind::CriticalWait),
    (13, Kind::Critical),
    (18, Kind::OrderedWait),
    (19, Kind::Critical),
];
const WRAPPER: u8 = 2;

/// A region as OTF2 defines it.
pub(super) struct Definition<'a> {
    pub name: &'a str,
    pub about: &'a str,
    pub role: u8,
    pub paradigm: u8,
    pub file: &'a str,
    pub line: u32,
}

impl Definition<'_> {
    /// `None` for a part of OpenMP that is only more work, such as an atomic update.
    pub fn region(&self) -> Option<Region> {
        let Self { mut name, about, role, paradigm, file, line } = *self;
        let mut site = Site::default();
        let kind = if paradigm == OPENMP {
            let sets_lock = name.starts_with("omp_set_") && name.contains("lock");
            let waits = sets_lock || (role, about) == (WRAPPER, CONSTRUCT);
            let known = CONSTRUCTS.iter().find(|it| it.0 == role).map(|it| it.1);
            known.or(waits.then_some(Kind::LockWait))?
        } else if name.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("mpi_")) {
            // It goes by the name, since EZTrace marks MPI's functions as the user's.
            Kind::Mpi
        } else {
            Kind::Region
        };
        if about == CONSTRUCT {
            // A report adds that again.
            name = name.strip_suffix(&format!(" ({})", kind.name())).unwrap_or(name);
        }
        let caller = about.strip_prefix(CALLED_IN);
        if let Some(caller) = caller {
            let (function, callers) = caller.split_once(THROUGH).unwrap_or((caller, ""));
            [site.function, site.callers] =
                [function, callers].map(|it| Some(it.to_owned()).filter(|it| !it.is_empty()));
        }
        if line > 0 && !file.is_empty() && (paradigm == OPENMP || caller.is_some()) {
            site.line = Some((file.into(), line));
        }
        Some(Region { name: name.into(), kind, site })
    }
}

/// A region's role, paradigm and description.
pub(super) fn codes(region: &Region) -> (u8, u8, String) {
    if region.is_construct() {
        let role = CONSTRUCTS.iter().find(|it| it.1 == region.kind).map_or(WRAPPER, |it| it.0);
        return (role, OPENMP, CONSTRUCT.into());
    }
    if region.kind != Kind::Mpi {
        return (4, USER, String::new());
    }
    let role = match collective(&region.name) {
        Some(0) => 15,
        Some(1 | 4 | 5) => 23,
        Some(2 | 3 | 12) => 24,
        Some(14 | 15) => 26,
        Some(_) => 25,
        None => 1,
    };
    let Site { function, callers, .. } = &region.site;
    let about = match (function.as_deref().unwrap_or_default(), callers) {
        _ if region.site == Site::default() => String::new(),
        (function, None) => format!("{CALLED_IN}{function}"),
        (function, Some(callers)) => format!("{CALLED_IN}{function}{THROUGH}{callers}"),
    };
    (role, MPI, about)
}
