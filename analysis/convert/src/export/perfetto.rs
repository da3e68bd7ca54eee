//! A Perfetto trace of track events.
//!
//! Perfetto sorts packets by time, and keeps the order of those with the same time. It points an
//! arrow from the slice that begins first, so a message's ends are instants inside their calls: on
//! the calls themselves, every late sender's arrow would be reversed.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use laggard_dump::Tasks;
use laggard_record::Operation;
use laggard_run::times::Times;
use prost::Message;
use rustc_hash::FxHashMap;

use super::arrows::{End, Ends};
use super::nesting::{self, Step};
use super::packets::{self, Annotation, Event, Interned, Packet, Process, Text, Thread, Track};
use super::source::{Name, Source};

struct Trace {
    out: BufWriter<File>,
    /// Kept for its allocation.
    encoded: Vec<u8>,
    /// Ids of processes and threads. Those of the hosts' kernels could clash.
    last_id: u64,
    process: u64,
    /// The edges between tasks so far.
    edges: u64,
    /// The present process's, by timeline.
    threads: FxHashMap<u32, u64>,
    interned: FxHashMap<Name, u64>,
}

pub fn write(source: &mut Source) -> Result<()> {
    let out = BufWriter::with_capacity(1 << 16, File::create_new(source.draft.file())?);
    let (encoded, threads, interned) = Default::default();
    let mut trace = Trace { out, encoded, last_id: 0, process: 0, edges: 0, threads, interned };
    trace.packet(Packet { flags: Some(packets::CLEARS_STATE), ..Packet::default() })?;
    let times = Times::of(source.run)?;
    let mut members = FxHashMap::default();
    for (number, world) in times.worlds.iter().enumerate() {
        members.extend(world.present().map(|(rank, it)| (it.process.clone(), (number, rank))));
    }
    let mut processes = source.run.processes().to_vec();
    processes.sort_by_key(|process| members.get(process).copied().unwrap_or((usize::MAX, 0)));
    for process in &processes {
        let (member, axis) = (members.get(process).copied(), times.axis(process));
        let (row, _) = source.run.process(process)?;
        let role = match member {
            Some((world, rank)) if times.worlds.len() > 1 => {
                format!("job {} rank {rank}", world + 1)
            }
            Some((_, rank)) => format!("rank {rank}"),
            None => format!("process {}", row.pid),
        };
        trace.begin_process(&format!("{role} on {}", row.host), &row.command)?;
        let names = source.names(process)?;
        let ids =
            names.iter().map(|(name, _)| trace.intern(name)).collect::<io::Result<Vec<_>>>()?;
        let [mut sends, mut receives] =
            [Operation::Send, Operation::Receive].map(|it| Ends::new(it, source.draft.path()));
        let timelines = nesting::sort(source, process, &names, &Default::default(), |row| {
            sends.add(row).and_then(|()| receives.add(row))
        })?;
        let write_ends = |trace: &mut Trace, ends: Ends, operation| {
            let Some(member) = member else { return Ok(()) };
            ends.visit(member, |end| {
                source.draft.check_signals()?;
                Ok(trace.message(axis(end.time_ns), operation, &end)?)
            })
        };
        // In this order, both fall inside calls that have the same times.
        write_ends(&mut trace, receives, Operation::Receive)?;
        let mut track = 0;
        nesting::walk(source, timelines, &names, |step| {
            match step {
                Step::Thread { timeline, name } => track = trace.name_thread(timeline, &name)?,
                Step::Untraced(_) => {}
                Step::Enter(context, ns, _) => {
                    let id = Some(ids[context.index()]);
                    let source = id.filter(|_| names[context.index()].0.file.is_some());
                    let begin = Event {
                        kind: packets::BEGIN,
                        track,
                        name: id,
                        category: id,
                        source,
                        ..Event::default()
                    };
                    trace.event(axis(ns), begin)?
                }
                Step::Leave(_, ns, _) => trace
                    .event(axis(ns), Event { kind: packets::END, track, ..Event::default() })?,
            }
            Ok(())
        })?;
        write_ends(&mut trace, sends, Operation::Send)?;
        for task in Tasks::open(source.run, process)? {
            source.draft.check_signals()?;
            let (to, edges) = task?;
            for from in edges {
                let ends = [(from.timeline, from.sent_ns), (to.timeline, to.start_ns)];
                trace.edge(from.kind.name(), ends.map(|(timeline, ns)| (timeline.0, axis(ns))))?;
            }
        }
    }
    Ok(trace.out.flush()?)
}

impl Trace {
    #[inline]
    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        self.encoded.clear();
        packets::Trace { packet: Packet { sequence: 1, ..packet } }.encode(&mut self.encoded)?;
        self.out.write_all(&self.encoded)
    }

    fn track(&mut self, track: Track) -> io::Result<()> {
        self.packet(Packet { track: Some(track.into()), ..Packet::default() })
    }

    fn begin_process(&mut self, name: &str, command: &str) -> io::Result<()> {
        self.last_id += 1;
        self.process = self.last_id;
        self.threads.clear();
        let process = Process { id: self.process, command: command.into(), name: name.into() };
        self.track(Track { id: self.process, process: Some(process), thread: None })
    }

    /// A track may be described again, with its name.
    fn describe_thread(&mut self, id: u64, name: Option<&str>) -> io::Result<u64> {
        let thread = Thread { process: self.process, id, name: name.map(str::to_owned) };
        self.track(Track { id, process: None, thread: Some(thread) })?;
        Ok(id)
    }

    fn name_thread(&mut self, timeline: u32, name: &str) -> io::Result<u64> {
        let id = self.thread(timeline)?;
        self.describe_thread(id, Some(name))
    }

    fn thread(&mut self, timeline: u32) -> io::Result<u64> {
        if let Some(&id) = self.threads.get(&timeline) {
            return Ok(id);
        }
        self.last_id += 1;
        self.threads.insert(timeline, self.last_id);
        self.describe_thread(self.last_id, None)
    }

    /// One id serves as its name, its category and its source location.
    fn intern(&mut self, name: &Name) -> io::Result<u64> {
        if let Some(&id) = self.interned.get(name) {
            return Ok(id);
        }
        let id = self.interned.len() as u64 + 1;
        self.interned.insert(name.clone(), id);
        let line = name.line.unwrap_or(0).into();
        let interned = Interned {
            category: Text { id, text: name.kind.name().into() },
            name: Text { id, text: name.text.to_string() },
            source: name.file.as_ref().map(|file| packets::Source {
                id,
                file: file.to_string(),
                line,
            }),
        };
        self.packet(Packet { interned: Some(interned.into()), ..Packet::default() })?;
        Ok(id)
    }

    #[inline]
    fn event(&mut self, time_ns: u64, event: Event) -> io::Result<()> {
        let (timestamp, flags) = (Some(time_ns), Some(packets::NEEDS_STATE));
        self.packet(Packet { timestamp, flags, event: Some(event), ..Packet::default() })
    }

    /// The start or the end of an arrow.
    fn arrow_end(
        &mut self,
        timeline: u32,
        text: &str,
        arrow: u64,
        is_start: bool,
    ) -> io::Result<Event> {
        let (flow, last_flow) = (is_start.then_some(arrow), (!is_start).then_some(arrow));
        let (track, text) = (self.thread(timeline)?, Some(text.into()));
        Ok(Event { kind: packets::INSTANT, track, text, flow, last_flow, ..Event::default() })
    }

    /// An arrow between two timelines and times.
    fn edge(&mut self, kind: &str, ends: [(u32, u64); 2]) -> io::Result<()> {
        self.edges += 1;
        for ((timeline, time_ns), is_start) in ends.into_iter().zip([true, false]) {
            let event = self.arrow_end(timeline, kind, self.edges, is_start)?;
            self.event(time_ns, event)?;
        }
        Ok(())
    }

    fn message(&mut self, time_ns: u64, operation: Operation, end: &End) -> io::Result<()> {
        let is_send = operation == Operation::Send;
        let (name, peer) = if is_send { ("send", "to") } else { ("receive", "from") };
        let facts = [(peer, Some(end.peer)), ("tag", Some(end.tag)), ("bytes", end.bytes)];
        let annotation = |(name, value): (&str, Option<u64>)| {
            Some(Annotation { value: value?, name: name.into() })
        };
        let annotations = facts.into_iter().filter_map(annotation).collect();
        let event = self.arrow_end(end.timeline, name, end.message, is_send)?;
        self.event(time_ns, Event { annotations, ..event })
    }
}
