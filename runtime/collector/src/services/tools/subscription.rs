//! One subscriber: its queue, and the thread that calls it.
//!
//! That thread has the lowest priority, so it may be kept off its CPU for long. It therefore takes no
//! lock that the collector needs, not even the heap's: the collector makes each parcel and frees it.

use std::collections::VecDeque;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use laggard_dump::Batch;

use super::abi::*;
use super::feed::STREAMS;
use crate::host::bell::Bell;
use crate::host::system::{self, Affinity};
use crate::host::threads;

/// What a subscriber may fall behind by.
const QUEUE_BYTES: usize = 8 << 20;
const QUEUE_BATCHES: usize = 256;

/// A [`Subscriber`] that has been checked.
#[derive(Clone, Copy)]
pub(crate) struct Tool {
    subscriber: Subscriber,
    /// By place in [`STREAMS`].
    wants: [bool; STREAMS.len()],
}

// SAFETY: the header tells a tool that its functions, with its `data`, run on another thread.
unsafe impl Send for Tool {}
// SAFETY: a shared one is only copied.
unsafe impl Sync for Tool {}

impl Tool {
    /// # Safety
    /// `subscriber` is null, or is as the header of the ABI in its first field describes.
    pub unsafe fn check(subscriber: *const Subscriber) -> Result<Self, c_int> {
        // SAFETY: every ABI begins with its number.
        let abi = *unsafe { subscriber.cast::<u32>().as_ref() }.ok_or(LAGGARD_INVALID)?;
        if !(1..=LAGGARD_TOOL_ABI).contains(&abi) {
            return Err(LAGGARD_UNKNOWN_ABI);
        }
        // SAFETY: it has this ABI's layout.
        let subscriber = unsafe { *subscriber };
        if subscriber.tables.is_null() || subscriber.batch.is_none() {
            return Err(LAGGARD_INVALID);
        }
        let mut wants = [false; STREAMS.len()];
        // SAFETY: it is a terminated string.
        for name in unsafe { CStr::from_ptr(subscriber.tables) }.to_bytes().split(|&it| it == b',')
        {
            let found = STREAMS.iter().position(|it| it.to_bytes() == name.trim_ascii());
            wants[found.ok_or(LAGGARD_UNKNOWN_TABLE)?] = true;
        }
        Ok(Self { subscriber, wants })
    }
}

/// What the collector, the subscriber's thread and whoever ends it share.
#[derive(Default)]
pub(crate) struct Subscription {
    pub id: c_int,
    pub is_plugin: bool,
    pub thread: OnceLock<u32>,
    pub lost: AtomicU64,
    /// Asks the collector to close it after one more pass.
    pub must_close: AtomicBool,
    /// Whether nothing more will be queued.
    is_closed: AtomicBool,
    /// Whether what is queued is to be counted as lost.
    is_abandoned: AtomicBool,
    has_ended: AtomicBool,
    bell: Bell,
}

impl Subscription {
    /// Starts its thread.
    pub fn open(id: c_int, is_plugin: bool, tool: Tool, cpus: Option<Affinity>) -> Option<Outlet> {
        let subscription = Arc::new(Self { id, is_plugin, ..Self::default() });
        let (sender, receiver) = sync_channel(QUEUE_BATCHES);
        let own = subscription.clone();
        threads::spawn("laggard-tool", threads::USUAL_STACK_BYTES, move || {
            let _ = own.thread.set(system::thread_id());
            cpus.inspect(|cpus| cpus.apply_to_this_thread());
            system::lower_priority_of_this_thread();
            own.serve(&tool, &receiver);
            own.set(&own.has_ended);
        })
        .ok()?;
        Some(Outlet { subscription, wants: tool.wants, sender, sent: VecDeque::new(), bytes: 0 })
    }

    fn serve(&self, Tool { subscriber, .. }: &Tool, parcels: &Receiver<Arc<Parcel>>) {
        let &Subscriber { data, begin, batch, end, .. } = subscriber;
        // SAFETY: the tool gave these functions for these arguments.
        begin.inspect(|begin| unsafe { begin(data) });
        while let Some(parcel) = self.next(parcels) {
            match (batch, parcel.contents.lock()) {
                (Some(batch), Ok(mut contents)) if !self.is_abandoned.load(SeqCst) => {
                    let (table, (schema, rows)) = (parcel.table.as_ptr(), &mut *contents);
                    // SAFETY: as above.
                    unsafe { batch(data, table, schema, rows, self.lost.load(SeqCst)) }
                }
                _ => _ = self.lost.fetch_add(parcel.rows as u64, SeqCst),
            }
        }
        // SAFETY: as above.
        end.inspect(|end| unsafe { end(data, self.lost.load(SeqCst)) });
    }

    fn next(&self, parcels: &Receiver<Arc<Parcel>>) -> Option<Arc<Parcel>> {
        let mut next = None;
        self.bell.wait_for_ever(|| {
            let is_closed = self.is_closed.load(SeqCst);
            next = parcels.try_recv().ok();
            next.is_some() || is_closed
        });
        next
    }

    fn set(&self, flag: &AtomicBool) {
        flag.store(true, SeqCst);
        self.bell.ring();
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, SeqCst);
        self.set(&self.is_closed);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    /// Waits for its last function to return.
    pub fn await_end(&self, patience: Option<Duration>) {
        match patience {
            Some(patience) => _ = self.bell.wait(patience, || self.has_ended()),
            None => self.bell.wait_for_ever(|| self.has_ended()),
        }
    }
}

struct Parcel {
    table: &'static CStr,
    rows: usize,
    bytes: usize,
    contents: Mutex<(ArrowSchema, ArrowArray)>,
}

/// The collector's end of a subscription. Dropping it closes that.
pub(crate) struct Outlet {
    pub subscription: Arc<Subscription>,
    pub wants: [bool; STREAMS.len()],
    sender: SyncSender<Arc<Parcel>>,
    /// Not yet freed, oldest first.
    sent: VecDeque<Arc<Parcel>>,
    bytes: usize,
}

impl Outlet {
    /// Frees the parcels that the subscriber has finished with.
    pub fn tidy(&mut self) {
        while let Some(parcel) = self.sent.front().filter(|it| Arc::strong_count(it) == 1) {
            self.bytes -= parcel.bytes;
            self.sent.pop_front();
        }
    }

    /// Never waits. `batch` is called only if there is room.
    pub fn offer(&mut self, table: &'static CStr, rows: usize, batch: impl FnOnce() -> Batch) {
        self.tidy();
        if self.bytes < QUEUE_BYTES && self.sent.len() < QUEUE_BATCHES {
            let batch = batch();
            let (bytes, contents) = (batch.bytes(), Mutex::new(batch.export()));
            let parcel = Arc::new(Parcel { table, rows, bytes, contents });
            if self.sender.try_send(parcel.clone()).is_ok() {
                self.bytes += bytes;
                self.sent.push_back(parcel);
                return self.subscription.bell.ring();
            }
        }
        self.subscription.lost.fetch_add(rows as u64, SeqCst);
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.subscription.set(&self.subscription.is_closed);
    }
}
