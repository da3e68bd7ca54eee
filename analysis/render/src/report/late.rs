//! Late threads, tasks or ranks in words: who, where, how often, what it cost, and what to try.

use laggard_blame::scale;
use laggard_record::{Kind, LONG_SPAN_NS};
use laggard_report::{Cause, Finding, Late, Level, Loss, Origin, Pattern, Region, Report};
use laggard_run::source::call_at;
use laggard_units::{duration, percent};
use laggard_words::{abridge, plural, rank_list, shorten};

use super::causes;
use super::explain::{FOR_THE_KERNEL, Words, functions};
use super::overhead::marked;

/// The work that a chunk of a dynamic schedule should have.
const CHUNK_NS: u64 = 50_000;
/// So many even out a thread's share of a loop.
const CHUNKS_A_THREAD: u64 = 8;

pub(super) fn explain(report: &Report, finding: &Finding, late: &Late) -> Words {
    let (origin, with_rank) = (late.first(), report.has_ranks());
    let region = origin
        .region
        .as_ref()
        .filter(|name| **name != origin.site)
        .map_or(String::new(), |name| format!(", in region \"{}\"", abridge(name, 80)));
    let place = match &origin.call {
        Some(call) => format!("before {}", call_at(call, &origin.site)),
        None if origin.level == Level::Task && origin.parallel.is_none() => {
            format!("in \"{}\"", origin.site)
        }
        None => format!("in {}", origin.site),
    };
    let (who, place) = (who(late, with_rank), abridge(&place, 140));
    let headline = match origin.spin() {
        Some(_) => format!("{who} held up by another thread, and so late {place}{region}."),
        None => format!("{who} late {place}{region}."),
    };
    let mut facts = Vec::new();

    if let Some(team) = origin.parallel.as_ref().filter(|team| **team != origin.site) {
        let label = if origin.level == Level::Rank { "Mostly in" } else { "Inside" };
        facts.push((label, abridge(team, 120)));
    }
    if let Some(construct) =
        origin.construct.as_ref().filter(|name| !name.starts_with(&format!("{} (", origin.site)))
    {
        facts.push(("Mostly in", abridge(construct, 120)));
    }

    facts.extend(how_often_and_much(late));
    facts.extend(causes::describe(origin, finding).map(|why| ("Why", why)));
    facts.extend(functions(finding));

    facts.push(("Cost", cost(finding, late)));

    let worst = &origin.worst;
    let attributes = worst
        .attributes
        .as_ref()
        .map_or(String::new(), |pairs| format!(" ({})", shorten(pairs, 60)));
    facts.push((
        "Worst",
        format!(
            "{}, at {} into the run{attributes}",
            duration(worst.delay_ns),
            duration(worst.at_ns)
        ),
    ));
    facts.push((
        "Try",
        advice(report, origin).map_or_else(|| schedule(report, origin), str::to_owned),
    ));
    Words { headline, facts }
}

fn how_often_and_much(late: &Late) -> [(&'static str, String); 2] {
    let origin = late.first();
    let of = |count: usize, text: String| if count > 1 { text } else { String::new() };
    let mut which = of(late.ranks().len(), format!("rank {} ", origin.rank));
    let count = match origin.level {
        Level::Task => late.in_first_rank(|origin| origin.count),
        _ => {
            which += &of(late.threads().len(), format!("thread {} ", origin.thread));
            origin.count
        }
    };
    let verdict = match origin.pattern {
        Pattern::Lasting => "a lasting imbalance",
        Pattern::Shifting if origin.level == Level::Rank => {
            "an imbalance that shifts between ranks"
        }
        Pattern::Shifting => "an imbalance that shifts between threads",
        Pattern::Sporadic => "a sporadic delay",
        Pattern::Unknown => "too few to tell imbalance from chance",
    };
    // Threads' long delays are all recorded, so only a count of short ones is an estimate.
    let is_sampled = origin.level == Level::Rank
        || (origin.level == Level::Thread && origin.typical_ns < LONG_SPAN_NS);
    let each = if count > 1 { " each time" } else { "" };
    let shown = marked(count.to_string(), origin.estimated && is_sampled);
    let is_spread = origin.is_in_other_regions && origin.level != Level::Task;
    let elsewhere = if is_spread { ", and in other regions in most others" } else { "" };
    let times = format!(
        "{which}in {shown} of {}{elsewhere}: {verdict}",
        plural(origin.executions, "execution")
    );

    let (typical, usual) = (duration(origin.typical_ns), duration(origin.usual_ns));
    [("How often", times), ("How much", format!("{typical} longer{each} than its peers' {usual}"))]
}

fn cost(finding: &Finding, late: &Late) -> String {
    let origin = late.first();
    let [waited, saved] = [late.sum(|origin| origin.wait_ns), finding.cost_ns.unwrap_or(0)]
        .map(|ns| marked(duration(ns), origin.estimated));
    let remedy = if matches!(finding.kind, Loss::Imbalance | Loss::Serial) {
        "balance"
    } else {
        "mending it"
    };
    let waited = match late.sum(|origin| origin.rank_wait_ns) {
        ns @ 1.. if origin.level == Level::Thread => {
            format!("{waited}, {} of it in other ranks", duration(ns))
        }
        _ => waited,
    };
    let share = percent(finding.cost_share.unwrap_or(0.0));
    format!("others waited {waited}; {remedy} would save {saved}, {share} of the run")
}

fn who(late: &Late, with_rank: bool) -> String {
    let ranks = rank_list(&late.ranks());
    let rank = if with_rank { format!(" of {ranks}") } else { String::new() };
    match &late.threads()[..] {
        _ if late.first().level == Level::Task => match late.sum(|origin| origin.count) {
            1 => format!("A task{rank} was"),
            _ => format!("Tasks{rank} were"),
        },
        [only] if only == "0" && late.first().level == Level::Rank => {
            format!("R{} {}", &ranks[1..], if late.ranks().len() > 1 { "were" } else { "was" })
        }
        [one] => format!("Thread {one}{rank} was"),
        [most @ .., last] if most.len() < 4 => {
            format!("Threads {} and {last}{rank} were", most.join(", "))
        }
        many => format!("{} threads{rank} were", many.len()),
    }
}

/// `None` for a loop that is always uneven.
fn advice(report: &Report, origin: &Origin) -> Option<&'static str> {
    let is = |kind: Kind| {
        origin.construct.as_ref().is_some_and(|name| name.ends_with(&format!("({})", kind.name())))
    };
    let has_few_iterations = counted_loop(report, origin)
        .is_some_and(|(region, iterations)| iterations / region.count.max(1) < 2);
    Some(match origin.pattern {
        _ if origin.spin().is_some() => {
            "speeding up or sharing out the work that it waits for, or giving it work for meanwhile"
        }
        _ if origin.cause == Cause::Lock => {
            "holding the lock for less time, or a reduction or atomic instead"
        }
        _ if origin.cause == Cause::Io => {
            "sharing that I/O out or overlapping it; `laggard io diagnose` says why it is slow"
        }
        _ if origin.cause == Cause::Preempted => {
            "binding each thread and rank to a core that nothing else uses"
        }
        _ if origin.has_few_faults => FOR_THE_KERNEL,
        _ if origin.cause == Cause::PageFaults => "reusing that memory, or touching it beforehand",
        _ if origin.cause == Cause::RemoteMemory => {
            "touching its data first from this thread, and binding threads and ranks"
        }
        _ if origin.cause == Cause::Tool => {
            "leaving a core free for Laggard, --mode auto, or fewer annotations"
        }
        _ if is(Kind::Single) => "sharing that work out, or `nowait` if the others need not wait",
        _ if is(Kind::Sections) => "sections of more equal size, or tasks",
        _ if origin.cause == Cause::Blocked => {
            "finding the sleep, I/O or other wait there (--io names files), and overlapping it"
        }
        Pattern::Lasting if origin.level == Level::Task => {
            "dividing this task, or running several of it at once"
        }
        _ if origin.level == Level::Task => "dividing the long tasks, or starting them earlier",
        Pattern::Sporadic | Pattern::Unknown if origin.cause == Cause::Work => {
            "finding what differs in its input then"
        }
        Pattern::Lasting if origin.level == Level::Rank => {
            "giving this rank less work, or checking whether its host is slower"
        }
        Pattern::Shifting if origin.level == Level::Rank => {
            "rebalancing as the work moves, and binding ranks to free cores"
        }
        Pattern::Lasting | Pattern::Shifting if has_few_iterations => {
            "more, shorter iterations, as by `collapse`: no schedule can share so few evenly"
        }
        Pattern::Lasting => return None,
        Pattern::Shifting => "smaller chunks, and OMP_PROC_BIND=true on cores free of other work",
        Pattern::Sporadic | Pattern::Unknown => {
            "finding what differs then: input, I/O, paging or another process"
        }
    })
}

/// Handing out a chunk takes about a microsecond, so a dynamic schedule of small ones would do harm. A guided one
/// does no good if the first iterations are the long ones.
fn schedule(report: &Report, origin: &Origin) -> String {
    let chunk = counted_loop(report, origin).and_then(|(region, iterations)| {
        let chunk = scale(CHUNK_NS, iterations, region.total_ns.max(1))
            .max(1)
            .checked_next_power_of_two()?;
        // `count` is of threads' shares, each of which should be many chunks.
        Some(chunk).filter(|&chunk| {
            chunk == 1 || chunk <= iterations / region.count.max(1) / CHUNKS_A_THREAD
        })
    });
    let chunks =
        (CHUNKS_A_THREAD * u64::from(report.run.threads.unwrap_or(1))).next_multiple_of(10);
    let sort = if origin.usual_ns.saturating_add(origin.typical_ns) / CHUNKS_A_THREAD >= CHUNK_NS {
        "dynamic"
    } else {
        "static"
    };
    match chunk {
        Some(1) => "spreading the work evenly, as with schedule(dynamic)".into(),
        Some(chunk) => format!("spreading the work evenly, as with schedule(dynamic, {chunk})"),
        None => {
            format!("spreading the work evenly; for n iterations, schedule({sort}, n/{chunks}+1)")
        }
    }
}

/// The loop in which an origin was late, and its iterations, if the runtime has counted them.
fn counted_loop<'a>(report: &'a Report, origin: &Origin) -> Option<(&'a Region, u64)> {
    let region =
        report.regions.iter().find(|region| Some(&region.name) == origin.construct.as_ref())?;
    Some((region, region.iterations.filter(|&count| count > 0)?))
}
