//! What an MPI launcher has told this process, read with no communication.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Set by Hydra's `mpiexec`, when Laggard is loaded into it, to tell its launches apart.
pub const LAUNCH: &str = "_LAGGARD_LAUNCH";
/// The PID of `laggard run`, by which the program that it started knows itself.
pub const RUNNER: &str = "_LAGGARD_RUNNER";
/// How far up the process tree the launcher's daemon is looked for.
const MAX_ANCESTORS: usize = 32;

/// One of a launcher's own programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// Open MPI's `mpirun`, up to version 4.
    Orterun,
    /// Open MPI's `mpirun`, from version 5.
    Prterun,
    /// MPICH's `mpiexec`.
    Hydra,
    /// Slurm's `srun`.
    Srun,
    /// What any of them starts on each host.
    Daemon,
}

impl Program {
    /// The one that this process is running, if any.
    pub fn this() -> Option<Self> {
        match std::env::current_exe().ok()?.file_name()?.to_str()? {
            "orterun" => Some(Self::Orterun),
            "prte" | "prterun" => Some(Self::Prterun),
            "mpiexec.hydra" => Some(Self::Hydra),
            "srun" => Some(Self::Srun),
            "orted" | "prted" | "hydra_pmi_proxy" | "hydra_bstrap_proxy" => Some(Self::Daemon),
            _ => None,
        }
    }
}

/// This process's place in a launch.
#[derive(Default)]
pub struct Place {
    /// As [`rank`].
    pub rank: u32,
    /// As [`size`].
    pub size: Option<u32>,
    /// Shared by all that one `mpirun` starts, spawned worlds included.
    pub launch: Option<String>,
    /// As [`world`].
    pub world: Option<String>,
    /// Where a later launch may have the same ids: this run of the daemon that started the rank.
    pub daemon: Option<String>,
}

impl Place {
    fn in_one_world(rank: u32, size: Option<u32>, id: String) -> Self {
        Self { rank, size, launch: Some(id.clone()), world: Some(id), daemon: None }
    }
}

/// Read once, since reading the environment later could race with `setenv`.
pub fn place() -> &'static Place {
    static PLACE: OnceLock<Place> = OnceLock::new();
    // The innermost launcher wins: an MPI's own may run inside Flux, and that inside a Slurm step. `jsrun` also
    // sets Open MPI's variables, and Flux and Slurm may set those of PALS.
    let launchers = [jsrun, open_mpi, hydra, flux, slurm, pals];
    PLACE.get_or_init(|| launchers.iter().find_map(|read| read()).unwrap_or_else(unknown))
}

/// How many of the launch's ranks share this host, as far as the launcher says.
pub fn ranks_on_this_host() -> u32 {
    // Slurm's is a list such as `4(x2),3`, most first.
    let slurm = || text("SLURM_STEP_TASKS_PER_NODE")?.split(['(', ',']).next()?.parse().ok();
    let flux = || number("FLUX_JOB_SIZE")?.checked_div(number("FLUX_JOB_NNODES")?);
    let stated = [
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "MPI_LOCALNRANKS",
        "JSM_NAMESPACE_LOCAL_SIZE",
        "PALS_LOCAL_SIZE",
    ];
    stated.into_iter().find_map(number).or_else(flux).or_else(slurm).unwrap_or(1).max(1)
}

/// The rank that a launcher gave this process, or 0.
pub fn rank() -> u32 {
    place().rank
}

/// The number of ranks that the launcher started with this one, if it says.
pub fn size() -> Option<u32> {
    place().size
}

/// Whether this process is, or was started by, one of several ranks.
pub fn has_peers() -> bool {
    // PALS tells the size only to some MPIs.
    size().map_or(world().is_some() || rank() > 0, |size| size > 1)
}

/// The launcher's id for this process's `MPI_COMM_WORLD`, if it gives one. Each `mpirun` of a script
/// has its own, and so has each spawned world.
pub fn world() -> Option<String> {
    place().world.clone()
}

fn text(variable: &str) -> Option<String> {
    std::env::var(variable).ok()
}

fn number(variable: &str) -> Option<u32> {
    text(variable)?.trim().parse().ok()
}

/// A short id that every host computes alike.
fn digest(parts: &[Option<String>]) -> String {
    let bytes = parts.iter().flat_map(|part| part.iter().flat_map(|it| it.bytes()).chain([0]));
    format!("{:016x}", laggard_record::stable_hash(bytes))
}

fn open_mpi() -> Option<Place> {
    let rank = number("OMPI_COMM_WORLD_RANK")?;
    let size = number("OMPI_COMM_WORLD_SIZE");
    let Some(namespace) = text("PMIX_NAMESPACE").or_else(|| text("OMPI_MCA_ess_base_jobid")) else {
        return Some(Place { rank, size, ..Place::default() });
    };
    // A namespace is `mpirun`'s name and a count of its worlds. Up to version 4 each has 16 bits.
    let mpirun = match namespace.parse::<u32>() {
        Ok(both) => (both >> 16).to_string(),
        Err(_) => namespace.split('@').next().unwrap_or_default().to_owned(),
    };
    // The name comes from a PID, which recurs. This key is random.
    let key = text("OMPI_MCA_orte_precondition_transports");
    let daemon = key.is_none().then(|| Some(ancestor(&["prterun", "prte", "prted"])?.instance));
    let launch = digest(&[Some(mpirun), key]);
    let world = Some(digest(&[Some(launch.clone()), Some(namespace)]));
    Some(Place { rank, size, launch: Some(launch), world, daemon: daemon.flatten() })
}

/// MPICH's Hydra puts no id in the environment, but tells each proxy where `mpiexec` listens. Intel's has one.
fn hydra() -> Option<Place> {
    let rank = pmi_rank()?;
    let Ancestor { words, instance, .. } = ancestor(&["hydra_pmi_proxy"])?;
    let option = |name: &str| words.iter().skip_while(|word| *word != name).nth(1).cloned();
    let id = option("--control-port").or_else(|| text("I_MPI_HYDRA_UUID"))?;
    let launch = digest(&[Some(id), text(LAUNCH)]);
    let size = number("PMI_SIZE");
    let world = Some(digest(&[Some(launch.clone()), option("--pgid")]));
    Some(Place { rank, size, launch: Some(launch), world, daemon: Some(instance) })
}

fn pmi_rank() -> Option<u32> {
    number("PMI_RANK").or_else(|| text("PMI_PORT").and(number("PMI_ID")))
}

fn slurm() -> Option<Place> {
    let (job, step) = (number("SLURM_JOB_ID")?, number("SLURM_STEP_ID")?);
    let (rank, size) = (number("SLURM_PROCID")?, number("SLURM_STEP_NUM_TASKS"));
    // A step of one task may be an interactive shell, or may run a launcher that we do not know.
    size.filter(|&size| size > 1)?;
    // The shell of `srun --pty` is its step's only real task. Steps that it starts have no terminal.
    if text("SLURM_PTY_PORT").is_some() && std::fs::File::open("/dev/tty").is_ok() {
        return None;
    }
    // A requeued job keeps its number, and another cluster may use it too. `srun`'s port will not do: it has one for
    // every 48 nodes, and for each component of a heterogeneous step. All those get the first one's job.
    let rest = ["SLURM_CLUSTER_NAME", "SLURM_RESTART_COUNT"].map(text);
    Some(Place::in_one_world(rank, size, format!("{job}.{step}-{}", &digest(&rest)[8..])))
}

fn flux() -> Option<Place> {
    let (rank, size) = (number("FLUX_TASK_RANK")?, number("FLUX_JOB_SIZE"));
    // As in Slurm, a job of one task may be a shell.
    size.filter(|&size| size > 1)?;
    // An id counts from the start of its instance of Flux, which may itself be another scheduler's job.
    let id = ["FLUX_JOB_ID", "FLUX_JOB_ID_PATH", "SLURM_JOB_ID", "LSB_JOBID"].map(text);
    id[0].is_some().then(|| Place::in_one_world(rank, size, digest(&id)))
}

/// HPE's `mpiexec` and `aprun`. They tell the size only to some MPIs.
fn pals() -> Option<Place> {
    // A step that Slurm or Flux passed over has their word for it.
    let is_anothers = text("SLURM_STEP_ID").or_else(|| text("FLUX_TASK_RANK")).is_some();
    let (rank, id) = (number("PALS_RANKID")?, text("PALS_APID").filter(|_| !is_anothers)?);
    Some(Place::in_one_world(rank, number("PMI_SIZE"), digest(&[Some(id)])))
}

/// LSF's launcher. Its namespace is only the step's number in the job.
fn jsrun() -> Option<Place> {
    let (rank, size) = (number("JSM_NAMESPACE_RANK")?, number("JSM_NAMESPACE_SIZE"));
    size.filter(|&size| size > 1)?;
    let id = ["LSB_JOBID", "LSB_JOBINDEX", "CSM_ALLOCATION_ID", "PMIX_NAMESPACE"].map(text);
    Some(Place::in_one_world(rank, size, digest(&id)))
}

fn unknown() -> Place {
    let rank = number("PMIX_RANK").or_else(pmi_rank).unwrap_or(0);
    Place { rank, ..Place::default() }
}

/// The program of the MPI's own launcher that started this process, if one did.
pub fn daemon() -> Option<PathBuf> {
    let found = ancestor(&[
        "hydra_pmi_proxy",
        "prterun",
        "prte",
        "prted",
        "orterun",
        "orted",
        "mpirun",
        "mpiexec",
    ])?;
    std::fs::read_link(format!("/proc/{}/exe", found.pid)).ok()
}

struct Ancestor {
    pid: u32,
    words: Vec<String>,
    /// Its PID and start time.
    instance: String,
}

/// The nearest ancestor that was started under one of these names.
fn ancestor(names: &[&str]) -> Option<Ancestor> {
    let mut pid = std::os::unix::process::parent_id();
    for _ in 0..MAX_ANCESTORS {
        let read = |file| {
            let bytes = std::fs::read(format!("/proc/{pid}/{file}")).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let words: Vec<String> = read("cmdline")?.split('\0').map(str::to_owned).collect();
        let stat = read("stat")?;
        let mut fields = stat.rsplit(')').next()?.split_whitespace();
        let (parent, started) = (fields.nth(1)?, fields.nth(17)?);
        if names.iter().any(|name| Path::new(&words[0]).ends_with(name)) {
            return Some(Ancestor { pid, words, instance: format!("{pid}-{started}") });
        }
        pid = parent.parse().ok()?;
    }
    None
}
