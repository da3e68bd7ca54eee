//! A Perfetto trace of track events. The numbers are those of the fields in its `.proto` files.
//!
//! Perfetto sorts packets by time, and keeps the order of those with the same time. It points an
//! arrow from the slice that begins first, so a message's ends are instants inside their calls: on
//! the calls themselves, every late sender's arrow would be reversed.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use laggard_dump::Tasks;
use laggard_record::Operation;
use rustc_hash::FxHashMap;

use super::arrows::{End, Ends};
use super::nesting::{self, Step};
use super::protobuf::Message;
use super::source::{Name, Source};
use super::times::Times;

mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const EVENT: u64 = 11;
    pub const INTERNED: u64 = 12;
    pub const FLAGS: u64 = 13;
    pub const TRACK: u64 = 60;
    pub const CLEARS_STATE: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

mod event {
    pub const CATEGORY: u64 = 3;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const TEXT: u64 = 23;
    pub const SOURCE: u64 = 34;
    pub const FLOW: u64 = 47;
    pub const LAST_FLOW: u64 = 48;
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
}

struct Trace {
    out: BufWriter<File>,
    packet: Message,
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
    let (packet, threads, interned) = Default::default();
    let mut trace = Trace { out, packet, last_id: 0, process: 0, edges: 0, threads, interned };
    trace.packet(|it| _ = it.number(packet::FLAGS, packet::CLEARS_STATE))?;
    let times = Times::of(&source.run)?;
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
        let timelines = nesting::sort(source, process, &names, |row| {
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
                    trace.event(axis(ns), track, event::BEGIN, |it| {
                        let id = ids[context.index()];
                        it.number(event::NAME, id).number(event::CATEGORY, id);
                        if names[context.index()].0.file.is_some() {
                            it.number(event::SOURCE, id);
                        }
                    })?
                }
                Step::Leave(_, ns, _) => trace.event(axis(ns), track, event::END, |_| {})?,
            }
            Ok(())
        })?;
        write_ends(&mut trace, sends, Operation::Send)?;
        for task in Tasks::open(&source.run, process)? {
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
    fn packet(&mut self, fill: impl FnOnce(&mut Message)) -> io::Result<()> {
        self.packet.0.clear();
        self.packet.nest(1, |it| fill(it.number(packet::SEQUENCE, 1)));
        self.out.write_all(&self.packet.0)
    }

    fn begin_process(&mut self, name: &str, command: &str) -> io::Result<()> {
        self.last_id += 1;
        self.process = self.last_id;
        self.threads.clear();
        let id = self.process;
        let process = |it: &mut Message| _ = it.number(1, id).text(2, command).text(6, name);
        self.packet(|it| _ = it.nest(packet::TRACK, |it| _ = it.number(1, id).nest(3, process)))
    }

    /// A track may be described again, with its name.
    fn describe_thread(&mut self, id: u64, name: Option<&str>) -> io::Result<u64> {
        let process = self.process;
        let thread = |it: &mut Message| {
            it.number(1, process).number(2, id);
            name.inspect(|name| _ = it.text(5, name));
        };
        self.packet(|it| _ = it.nest(packet::TRACK, |it| _ = it.number(1, id).nest(4, thread)))?;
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
        let data = |it: &mut Message| {
            it.nest(1, |it| _ = it.number(1, id).text(2, name.kind.name()));
            it.nest(2, |it| _ = it.number(1, id).text(2, &name.text));
            if let Some(file) = &name.file {
                let line = name.line.unwrap_or(0).into();
                it.nest(4, |it| _ = it.number(1, id).text(2, file).number(4, line));
            }
        };
        self.packet(|it| _ = it.nest(packet::INTERNED, data))?;
        Ok(id)
    }

    fn event(
        &mut self,
        time_ns: u64,
        track: u64,
        kind: u64,
        fill: impl FnOnce(&mut Message),
    ) -> io::Result<()> {
        self.packet(|it| {
            it.number(packet::TIMESTAMP, time_ns).number(packet::FLAGS, packet::NEEDS_STATE);
            it.nest(packet::EVENT, |it| {
                fill(it.number(event::TYPE, kind).number(event::TRACK, track))
            });
        })
    }

    /// An arrow between two timelines and times.
    fn edge(&mut self, kind: &str, ends: [(u32, u64); 2]) -> io::Result<()> {
        self.edges += 1;
        for ((timeline, time_ns), flow) in ends.into_iter().zip([event::FLOW, event::LAST_FLOW]) {
            let (track, id) = (self.thread(timeline)?, self.edges);
            self.event(time_ns, track, event::INSTANT, |it| {
                it.text(event::TEXT, kind).fixed(flow, id);
            })?;
        }
        Ok(())
    }

    fn message(&mut self, time_ns: u64, operation: Operation, end: &End) -> io::Result<()> {
        let (name, flow, peer) = match operation {
            Operation::Send => ("send", event::FLOW, "to"),
            _ => ("receive", event::LAST_FLOW, "from"),
        };
        let track = self.thread(end.timeline)?;
        self.event(time_ns, track, event::INSTANT, |it| {
            it.text(event::TEXT, name).fixed(flow, end.message);
            for (key, value) in
                [(peer, Some(end.peer)), ("tag", Some(end.tag)), ("bytes", end.bytes)]
            {
                let Some(value) = value else { continue };
                it.nest(event::ANNOTATION, |it| _ = it.text(10, key).number(3, value));
            }
        })
    }
}
