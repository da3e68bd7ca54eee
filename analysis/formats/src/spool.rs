//! Events in a temporary file, so that any number of threads can be read side by side.
//!
//! An event is a code and its fields, each in groups of seven bits. A time is the difference from
//! the thread's previous one.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use laggard_steps::Envelope;

use crate::{Event, Membership, Pattern};

const MOST_EVENT_BYTES: usize = 64;
pub(crate) const COLLECTIVE_BYTES: usize = 15;

/// Appends an event. `time` is the thread's previous time, from zero, and is brought up to date.
#[inline(always)]
pub(crate) fn encode(event: Event, time: &mut i64, out: &mut Vec<u8>) {
    let mut since = |now: i64| now.wrapping_sub(std::mem::replace(time, now)) as u64;
    let mut put = |fields: &[u64]| {
        for mut field in fields.iter().copied() {
            while field >= 0x80 {
                out.push(field as u8 | 0x80);
                field >>= 7;
            }
            out.push(field as u8);
        }
    };
    match event {
        Event::Enter(function, now) => put(&[0, function.into(), since(now)]),
        Event::Leave(now) => put(&[1, since(now)]),
        Event::SendDone(request) => put(&[2, request]),
        Event::Post(request) => put(&[3, request]),
        Event::Cancel(request) => put(&[4, request]),
        Event::Send(envelope, request, bytes) | Event::Receive(envelope, request, bytes) => {
            let code = if matches!(event, Event::Send(..)) { 5 } else { 7 };
            let Envelope { peer, communicator, tag } = envelope;
            put(&[code + u64::from(request.is_some()), peer.into(), communicator, tag.into()]);
            put(request.as_slice());
            put(&[bytes]);
        }
        Event::Collective(pattern, communicator, size, request) => {
            put(&[9 + u64::from(request.is_some())]);
            put(request.as_slice());
            out.extend(collective(pattern, communicator, size));
        }
        Event::Open(region, now) => put(&[11, region.into(), since(now)]),
        Event::Close(now) => put(&[12, since(now)]),
        Event::Team(it) => put(&[13, it.group.into(), it.thread.into(), it.size.into()]),
        Event::Flush(start, end) => put(&[14, since(start), end.wrapping_sub(start) as u64]),
    }
}

/// The end of a collective's event. It has one length, so that it can be filled in when a non-blocking
/// one completes: only then does OTF2 say what it was. A size of 0 stands for not known.
pub(crate) fn collective(pattern: Pattern, communicator: u64, size: u32) -> [u8; COLLECTIVE_BYTES] {
    let (code, root) = match pattern {
        Pattern::Synchronise => (0, 0),
        Pattern::FromRoot(root) => (1, root),
        Pattern::ToRoot(root) => (2, root),
        Pattern::Other => (3, 0),
    };
    let fields = [u64::from(root) << 2 | code, communicator, size.into()];
    std::array::from_fn(|at| {
        let (field, group) = (fields[at / 5], at % 5);
        (field >> (7 * group)) as u8 & 0x7f | u8::from(group < 4) << 7
    })
}

#[inline(always)]
fn decode(bytes: &[u8], at: &mut usize, time: &mut i64) -> Event {
    let mut get = || {
        let (mut field, mut shift) = (0, 0);
        loop {
            let byte = bytes.get(*at).copied().unwrap_or(0);
            *at += 1;
            field |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                return field;
            }
            shift += 7;
        }
    };
    let mut after = |since: u64| {
        *time = time.wrapping_add(since as i64);
        *time
    };
    match get() {
        0 => Event::Enter(get() as u32, after(get())),
        1 => Event::Leave(after(get())),
        2 => Event::SendDone(get()),
        3 => Event::Post(get()),
        4 => Event::Cancel(get()),
        code @ 5..=8 => {
            let envelope = Envelope { peer: get() as u32, communicator: get(), tag: get() as u32 };
            let request = (code % 2 == 0).then(&mut get);
            if code < 7 {
                Event::Send(envelope, request, get())
            } else {
                Event::Receive(envelope, request, get())
            }
        }
        code @ 9..=10 => {
            let (request, first) = ((code == 10).then(&mut get), get());
            let pattern = match (first & 3, (first >> 2) as u32) {
                (0, _) => Pattern::Synchronise,
                (1, root) => Pattern::FromRoot(root),
                (2, root) => Pattern::ToRoot(root),
                _ => Pattern::Other,
            };
            match (get(), get() as u32) {
                (_, 0) => Event::Cancel(request.unwrap_or(u64::MAX)),
                (communicator, size) => Event::Collective(pattern, communicator, size, request),
            }
        }
        11 => Event::Open(get() as u32, after(get())),
        12 => Event::Close(after(get())),
        13 => Event::Team(Membership {
            group: get() as u32,
            thread: get() as u32,
            size: get() as u32,
        }),
        _ => {
            let start = after(get());
            Event::Flush(start, start.wrapping_add(get() as i64))
        }
    }
}

/// A place in one thread's events.
pub(crate) struct Cursor {
    unread: Range<u64>,
    buffer: Vec<u8>,
    at: usize,
    time: i64,
}

impl Cursor {
    /// At the start of the events in these bytes of the file.
    pub fn new(unread: Range<u64>) -> Self {
        Self { unread, buffer: Vec::new(), at: 0, time: 0 }
    }

    /// Passes on up to `most` events, reading `block` bytes at a time. False once there are no more.
    #[inline]
    pub fn read(
        &mut self,
        file: &File,
        block: u64,
        most: usize,
        mut take: impl FnMut(Event),
    ) -> io::Result<bool> {
        for _ in 0..most {
            if self.at + MOST_EVENT_BYTES > self.buffer.len() && !self.refill(file, block)? {
                return Ok(false);
            }
            take(decode(&self.buffer, &mut self.at, &mut self.time));
        }
        Ok(true)
    }

    #[cold]
    fn refill(&mut self, file: &File, block: u64) -> io::Result<bool> {
        let len = block.min(self.unread.end - self.unread.start);
        if len > 0 {
            self.buffer.drain(..std::mem::take(&mut self.at));
            let kept = self.buffer.len();
            self.buffer.reserve_exact(len as usize);
            self.buffer.resize(kept + len as usize, 0);
            file.read_exact_at(&mut self.buffer[kept..], self.unread.start)?;
            self.unread.start += len;
        } else if self.at >= self.buffer.len() {
            (self.buffer, self.at) = (Vec::new(), 0);
        }
        Ok(!self.buffer.is_empty())
    }
}
