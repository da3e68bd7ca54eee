//! What can be written to an archive, with OTF2's codes for it.

/// The description of an OpenMP construct's region. As in a run, steps see through these.
pub(super) const CONSTRUCT: &str = "An OpenMP construct, recorded by Laggard";

/// OTF2's collective operations, in the order of their codes.
const COLLECTIVES: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];
/// The code for all others. It claims nothing about who waits for whom.
const CREATE_HANDLE: u8 = 17;

fn collective(function: &str) -> Option<u8> {
    let name = function.to_lowercase();
    let name = name.strip_prefix("mpi_")?.trim_end_matches('_').trim_end_matches("_c");
    COLLECTIVES.iter().position(|known| *known == name).map(|code| code as u8)
}

/// What sort of code a region is. All but the first two are OpenMP's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Role {
    User,
    Mpi,
    Parallel,
    Loop,
    Sections,
    Single,
    Barrier,
    Task,
    Taskwait,
    Critical,
    OtherConstruct,
}

/// A region's definition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// Its name.
    pub name: String,
    /// What it is.
    pub role: Role,
    /// Its file and line.
    pub site: Option<(String, u32)>,
}

impl Region {
    /// `OTF2_RegionRole`, `OTF2_Paradigm` and a description.
    pub(super) fn codes(&self) -> (u8, u8, &'static str) {
        let construct = |role| (role, 3, CONSTRUCT);
        match self.role {
            Role::User => (4, 1, ""),
            Role::Mpi => match collective(&self.name) {
                Some(0) => (15, 4, ""),
                Some(1 | 4 | 5) => (23, 4, ""),
                Some(2 | 3 | 12) => (24, 4, ""),
                Some(14 | 15) => (26, 4, ""),
                Some(_) => (25, 4, ""),
                None => (1, 4, ""),
            },
            Role::Parallel => construct(5),
            Role::Loop => construct(3),
            Role::Sections => construct(6),
            Role::Single => construct(9),
            Role::Barrier => construct(15),
            Role::Task => construct(20),
            Role::Taskwait => construct(22),
            Role::Critical => construct(13),
            Role::OtherConstruct => construct(2),
        }
    }
}

/// A message's peer, as a rank of the whole job; its communicator; its tag; and its bytes.
pub type Message = (u32, u32, u32, u64);

/// An event record. The optional numbers are requests.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    /// Entered a region.
    Enter(u32),
    /// Left it.
    Leave(u32),
    /// Sent a message.
    Send(Message, Option<u64>),
    /// Completed a send's request.
    SendDone(u64),
    /// Posted a receive.
    Post(u64),
    /// Received a message.
    Receive(Message, Option<u64>),
    /// Found a request cancelled.
    Cancel(u64),
    /// Began a collective.
    CollectiveBegin,
    /// Ended it: OTF2's code for it, its communicator, and its root.
    CollectiveEnd(u8, u32, Option<u32>),
}

impl Record {
    /// The end of the collective in an MPI function.
    pub fn collective_end(function: &str, communicator: u32, root: Option<u32>) -> Self {
        let code = collective(function);
        Self::CollectiveEnd(code.unwrap_or(CREATE_HANDLE), communicator, code.and(root))
    }
}
