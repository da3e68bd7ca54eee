//! Every figure by which a delay is judged, with its reason.
//!
//! None is tuned closely. `make bench ONLY=thresholds` halves and doubles each in turn, and checks
//! that the reference and planted traces keep their answers.

const US: u64 = 1000;
const MS: u64 = 1_000_000;

macro_rules! thresholds {
    ($($(#[$reason:meta])* $name:ident: $kind:ident = $value:expr;)*) => {$(
        $(#[$reason])*
        pub const $name: $kind = $kind(Figure { name: stringify!($name), value: $value });
    )*};
}

// For all.
thresholds! {
    /// The median is the baseline if it shows this much of the distance from the first peer to the
    /// last. With less, most peers are late, and their imbalance would go unseen.
    MEDIAN_SHOWS: Part = 2;
    /// The sources that a debt tells apart. Few delays overlap on one path, and a wait costs by the
    /// square of this.
    DEBTS: Count = 8;
    /// The newest of those, which larger ones cannot push out. The next wait is most likely for them.
    NEWEST_DEBTS: Count = 3;
}

// For tasks.
thresholds! {
    /// A shorter excess is jitter: one interrupt, or a steal from another queue, takes as long.
    TASK_JITTER: Time = 20 * US;
    /// So is one below this part of the peer's work. Tasks of one site differ in their data, far more
    /// than ranks' stretches do.
    TASK_JITTER_PART: Part = 8;
    /// A shorter execution may only create tasks or pass messages on, and is then nobody's peer.
    GLUE: Time = MS;
    /// It must also be below this part of the mean, since all of a program's tasks may be short.
    GLUE_PART: Part = 16;
    /// A long task among short ones is only another kind, unless threads idled for this part of its excess.
    EXPOSED_PART: Part = 4;
    /// With this many long executions, a thinned site's tasks are simply long, and are each other's peers.
    LONG_PEERS: Count = 8;
    /// A thread whose own code is below this part of the critical path only went to the barrier.
    PASSING_PART: Part = 100;
    /// A graph is too narrow if it leaves this part of its threads idle. Any has some idle at its ends.
    NARROW_PART: Part = 4;
}

// For ranks.
thresholds! {
    /// An excess below this part of the usual stretch is jitter. Caches alone move equal work by a
    /// percent or so. It is finer than [`REPORTED_PART`], so that such excesses can cancel.
    RANK_JITTER_PART: Part = 64;
    /// The ranks that are sampled for the baseline of one stretch. The median of seven survives three
    /// late ones, at a cost that does not grow with the job.
    PEERS: Count = 7;
    /// The executions of a stretch whose samples are kept. Ranks that exchange messages are seldom
    /// further apart; one that is, is compared with the oldest.
    ROUNDS: Count = 16;
    /// The stretches that a timeline keeps, to be compared directly with a waiter's. Earlier ones
    /// are only summed.
    HISTORY: Count = 32;
    /// Excesses at one site count as one delay while each is within this factor of their mean. So
    /// many small ones add up, and a large one stands alone.
    ALIKE: Part = 4;
    /// Two ranks are compared directly if debts leave this part of a lateness unexplained. Less is
    /// what was dropped as jitter.
    UNEXPLAINED_PART: Part = 16;
    /// A rank that computes this part of what another does has another role, as a master has.
    IDLE_PART: Part = 64;
    /// A further thread of a rank only listens for messages if it computes less than this part of its waiting,
    /// and of what their sender computes. Handling one takes more than a master's passing it on.
    LISTENING_PART: Part = 16;
    /// Two stages of a pipeline do the same work if they differ by less than this part of the longer.
    STAGE_PART: Part = 3;
    /// A stretch below this part of its site's longest is only a loop going round, as between the
    /// sends to several neighbours.
    SLIGHT_PART: Part = 8;
    /// Peers that compute for less before a call are taken to compute for this long. Otherwise the moments between
    /// calls that follow one another would count as executions.
    LEAST_USUAL: Time = 16 * US;
    /// A call on a window waited for its target only if no more than this part of it was left when that came. Any rank
    /// enters MPI now and then, also during a long transfer.
    TARGET_REPLY_PART: Part = 8;
    /// Polls that are closer may be one wait. A loop that sleeps or yields between polls pauses for up
    /// to a time slice.
    POLL_PAUSE: Time = 10 * MS;
    /// But there is work between them if a pause has this much time on a CPU, which no yield takes.
    POLL_WORK: Time = 5 * US;
    /// That must also be this part of the pause. The system call of the shortest sleep takes less.
    POLL_WORK_PART: Part = 3;
}

// For what a report names.
thresholds! {
    /// A delay counts as a time of being late from this part of the size that accounts for most of
    /// the total. Smaller ones are the tail of the jitter.
    NOTABLE: Part = 8;
    /// The same, if it doubled its stretch, which jitter does not.
    NOTABLE_IF_DOUBLED: Part = 32;
    /// Imbalance is lasting if no more than this part of the executions was on time.
    ON_TIME_PART: Part = 4;
    /// It is also lasting if one peer alone was late in that part of the executions, and so many times.
    /// Chance does not pick the same one so often.
    RECURRING: Count = 32;
    /// Or if it was late so many times, and for this part of the run. Executions that take no time then hide it.
    RECURRING_PART: Part = 2;
    /// With fewer executions there is no telling lasting from sporadic.
    FEWEST_FOR_PATTERN: Count = 3;
    /// An origin whose typical delay is below this part of its stretch is jitter, however it adds up.
    REPORTED_PART: Part = 32;
    /// A site matters if it cost this part of the run, which a paired run can just confirm.
    MATTERS_PART: Part = 100;
    /// And if this much was waited there. The scheduler alone causes less in any run.
    MATTERS: Time = 10 * MS;
    /// A site that cost this part of the run matters even in a short one.
    DOMINATES_PART: Part = 10;
    /// There, this much waiting is enough. Starting a team takes less.
    DOMINATES: Time = MS;
    /// One delay of this length is named whatever its share: it is several time slices.
    LONG: Time = 20 * MS;
    /// An origin below this part of the worst at its site is a bystander. Somebody is always last.
    BYSTANDER_PART: Part = 10;
    /// A rank joins a finding if it caused this part of the waiting that the first did. Mending one that caused
    /// less would hardly show.
    COMPARABLE_PART: Part = 4;
    /// The same for a thread, beside the first of its rank. The later of two late threads is charged most.
    COMPARABLE_THREAD_PART: Part = 10;
    /// A rank starts a group if it is this part of the widest spread away from every other. So the groups are few.
    DISTINCT_PART: Part = 4;
    /// It must also be this part of the time between two calls away, which jitter is not.
    GROUP_NOISE_PART: Part = 10;
    /// A loss that all share is a finding from this part of the run. Every program has a little of each.
    SHARED_LOSS_PART: Part = 20;
    /// A plain thread shares the busiest one's work if it is busy for this part of that time. One that
    /// only logs or keeps time is not.
    POOL_PART: Part = 16;
    /// A function is named if its samples exceed the peers' by this many standard deviations. Chance
    /// does that for one in 700.
    SURE_DEVIATIONS: Count = 3;
    /// Functions tell of a delay only if that is this part of what the late one ran beyond its peers. The rest
    /// delayed nobody, and would hide what did.
    TELLING_PART: Part = 4;
}

#[derive(Clone, Copy)]
struct Figure {
    #[cfg_attr(not(feature = "vary"), expect(dead_code))]
    name: &'static str,
    value: u64,
}

impl Figure {
    #[cfg(not(feature = "vary"))]
    #[inline(always)]
    fn get(self) -> u64 {
        self.value
    }

    /// `LAGGARD_VARY` is a name, and then `/2` or `*2`.
    #[cfg(feature = "vary")]
    fn get(self) -> u64 {
        static CHANGE: std::sync::LazyLock<String> =
            std::sync::LazyLock::new(|| std::env::var("LAGGARD_VARY").unwrap_or_default());
        match CHANGE.strip_prefix(self.name) {
            Some("/2") => self.value / 2,
            Some("*2") => self.value * 2,
            _ => self.value,
        }
    }
}

/// One over a whole number.
#[derive(Clone, Copy)]
pub struct Part(Figure);

impl Part {
    /// That part of an amount, rounded down.
    #[inline(always)]
    pub fn of(self, amount: u64) -> u64 {
        amount / self.0.get()
    }

    /// The part as a number up to 1.
    pub fn share(self) -> f64 {
        1.0 / self.0.get() as f64
    }

    pub(crate) fn octaves(self) -> usize {
        self.0.get().ilog2() as usize
    }
}

/// A length of time.
#[derive(Clone, Copy)]
pub struct Time(Figure);

impl Time {
    /// In nanoseconds.
    #[inline(always)]
    pub fn ns(self) -> u64 {
        self.0.get()
    }
}

/// A number of things.
#[derive(Clone, Copy)]
pub struct Count(Figure);

impl Count {
    /// That number.
    #[inline(always)]
    pub fn get(self) -> usize {
        self.0.get() as usize
    }
}
