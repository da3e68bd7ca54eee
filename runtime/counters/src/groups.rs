//! A thread's counters, in groups that the kernel schedules and reads as one.

use std::io;
use std::sync::LazyLock;

use laggard_perf::Refusal;
use perf_event::{Builder, Counter, ReadFormat};

use crate::descriptor::Descriptor;
use crate::switches::Switches;
use crate::{Event, Ticker};

/// A reading begins with the number of events, the time enabled and the time running. An event that
/// is alone is read faster as no group, and has its value in place of that number.
const HEAD: usize = 3;

/// What one event did over some stretches of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// As counted, without scaling.
    pub value: u64,
    /// How long the threads were on a CPU.
    pub enabled_ns: u64,
    /// How much of that the event had a counter for.
    pub running_ns: u64,
    /// Whether some of it could not be read, so that the rest means nothing.
    pub is_lost: bool,
}

impl Count {
    /// A count that could not be taken.
    pub const LOST: Self = Self { value: 0, enabled_ns: 0, running_ns: 0, is_lost: true };

    /// Adds another stretch.
    pub fn add(&mut self, other: &Self) {
        self.value = self.value.saturating_add(other.value);
        self.enabled_ns = self.enabled_ns.saturating_add(other.enabled_ns);
        self.running_ns = self.running_ns.saturating_add(other.running_ns);
        self.is_lost |= other.is_lost;
    }

    /// The value, unless it was lost or the event never had a counter.
    pub fn known(&self) -> Option<u64> {
        (!self.is_lost && (self.running_ns > 0 || self.enabled_ns == 0)).then_some(self.value)
    }

    /// The share of the time in which it was counted: under 1 if it was multiplexed.
    pub fn coverage(&self) -> Option<f64> {
        let share = self.running_ns as f64 / self.enabled_ns as f64;
        (!self.is_lost).then_some(if self.running_ns >= self.enabled_ns { 1.0 } else { share })
    }

    /// The value, scaled up to the whole time.
    pub fn estimate(&self) -> Option<u64> {
        let value = u128::from(self.known()?);
        let scaled = (value * u128::from(self.enabled_ns)).checked_div(self.running_ns.into());
        scaled.unwrap_or(value).try_into().ok()
    }
}

struct Group {
    /// Each event's place in the list that was asked for. The leader is first.
    members: Vec<(usize, Descriptor)>,
    /// Where a reading has the leader's value.
    first_value: usize,
    /// The kernel's last reading.
    read: Vec<u64>,
    /// What has been handed out, which is ahead of that while the group goes unread.
    told: Vec<u64>,
    /// With the rate of each word of a reading, if all are steady between switches.
    steady: Option<(Switches, Vec<u64>)>,
}

impl Group {
    /// Sets its events' counts since the last call. Returns false if it cannot be read.
    fn count(&mut self, counts: &mut [Count]) -> bool {
        let Self { members, first_value, read, told, steady } = self;
        let unread_ns = steady.as_mut().and_then(|(switches, _)| switches.unbroken_ns());
        if unread_ns.is_none() {
            if !members[0].1.read(read) {
                return false;
            }
            steady.iter_mut().for_each(|(switches, _)| switches.note_reading());
        }
        let mut since = |word: usize| {
            let rate = steady.as_ref().map_or(0, |(_, rates)| rates[word]);
            let gain = (read[word] + rate * unread_ns.unwrap_or(0)).saturating_sub(told[word]);
            told[word] += gain;
            gain
        };
        let (enabled_ns, running_ns) = (since(1), since(2));
        for (word, (at, _)) in (*first_value..).zip(&*members) {
            counts[*at] = Count { value: since(word), enabled_ns, running_ns, is_lost: false };
        }
        true
    }

    /// Has it read less often, if its events allow that.
    fn watch_switches(&mut self, events: &[Event]) -> Option<()> {
        let mut rates = vec![0; self.read.len()];
        rates[1..HEAD].fill(1);
        for (word, (at, _)) in (self.first_value..).zip(&self.members) {
            rates[word] = events[*at].steady_rate()?;
        }
        self.steady = Some((Switches::watch()?, rates));
        Some(())
    }
}

/// The counters of the thread that opened them. Any thread may read them.
pub struct Groups(Vec<Group>);

type Members = Vec<(usize, Descriptor)>;

/// Adds an event to the last group or, if the CPU has too few counters for that, to a new one.
fn join(
    groups: &mut Vec<(Counter, Members)>,
    at: usize,
    event: &Event,
    is_alone: bool,
) -> io::Result<()> {
    laggard_perf::check_filter()?;
    let mut builder = on_our_clock(event.builder());
    let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
    builder.attrs_mut().read_format =
        if is_alone { times } else { times | ReadFormat::GROUP }.bits();
    if let Some((leader, members)) = groups.last_mut()
        && let Ok(member) = builder.enabled(true).build_with_group(&mut *leader)
        && (event.is_software() || leaves_room_for_watchdog(leader))
    {
        members.push((at, Descriptor::of(&member)?));
        return Ok(());
    }
    let leader = builder.enabled(false).build()?;
    let members = vec![(at, Descriptor::of(&leader)?)];
    groups.push((leader, members));
    Ok(())
}

/// The NMI watchdog keeps a counter of cycles. The kernel accepts a group that needs that one too, and then
/// never schedules it. So a group must still be accepted with one more such event.
fn leaves_room_for_watchdog(leader: &mut Counter) -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        std::fs::read("/proc/sys/kernel/nmi_watchdog").is_ok_and(|it| it.starts_with(b"1"))
    });
    let fits = |cycles: Event| on_our_clock(cycles.builder()).build_with_group(leader).is_ok();
    !*IS_ON || Event::parse("cycles").is_none_or(fits)
}

/// A group has one clock, and a ticker may join it.
fn on_our_clock(mut builder: Builder) -> Builder {
    builder.attrs_mut().clockid = libc::CLOCK_MONOTONIC_RAW;
    builder.attrs_mut().set_use_clockid(1);
    builder
}

fn explain(error: &io::Error, event: &Event) -> String {
    Refusal::of(error, event.builder().attrs()).to_string()
}

impl Groups {
    /// Starts counting on the calling thread. Also returns each refused event's place and reason.
    pub fn open(events: &[Event]) -> (Self, Vec<(usize, String)>) {
        let (mut groups, refused) = Self::open_with(events, |_, _| false);
        groups.0.iter_mut().for_each(|group| _ = group.watch_switches(events));
        (groups, refused)
    }

    /// The same, with a ticker for each group, or with one alone if there is no group. These are
    /// always read, so that their counts agree with the ticks' to the nanosecond.
    pub fn open_sampled(
        events: &[Event],
        tickers: &mut Vec<Result<Ticker, Refusal>>,
    ) -> (Self, Vec<(usize, String)>) {
        let opened = Self::open_with(events, |leader, members| {
            tickers.push(Ticker::in_group(leader, members.iter().map(|it| it.0).collect()));
            tickers.last().is_some_and(Result::is_ok)
        });
        if tickers.is_empty() {
            tickers.push(Ticker::alone());
        }
        opened
    }

    /// `extend` says whether it has added a member to a group.
    fn open_with(
        events: &[Event],
        mut extend: impl FnMut(&Counter, &Members) -> bool,
    ) -> (Self, Vec<(usize, String)>) {
        // Software events stay apart, so that they are never multiplexed with the others.
        let (mut by_sort, mut refused) = ([Vec::new(), Vec::new()], Vec::new());
        let is_alone = |event: &Event| {
            events.iter().filter(|other| other.is_software() == event.is_software()).count() == 1
        };
        for (at, event) in events.iter().enumerate() {
            let groups = &mut by_sort[usize::from(event.is_software())];
            if let Err(error) = join(groups, at, event, is_alone(event)) {
                refused.push((at, explain(&error, event)));
            }
        }
        let start = |(mut leader, members): (Counter, Members)| {
            let size = members.len() + usize::from(extend(&leader, &members));
            if let Err(error) = leader.enable() {
                refused.extend(members.iter().map(|it| (it.0, explain(&error, &events[it.0]))));
                return None;
            }
            let (first_value, words) =
                if is_alone(&events[members[0].0]) { (0, HEAD) } else { (HEAD, HEAD + size) };
            let zeros = vec![0; words];
            Some(Group { members, first_value, read: zeros.clone(), told: zeros, steady: None })
        };
        (Self(by_sort.into_iter().flatten().filter_map(start).collect()), refused)
    }

    /// Sets each event's count since the last reading. Returns false if a group has just been lost,
    /// because the application closed one of its descriptors.
    pub fn read(&mut self, counts: &mut [Count]) -> bool {
        counts.fill(Count::LOST);
        let before = self.0.len();
        self.0.retain_mut(|group| group.count(counts));
        self.0.len() == before
    }
}
