//! What the program says about itself: attributes, arrays and accesses.

use super::outbox::Priority;
use super::skipping::sample_cost_ns;
use super::{Held, Name, ThreadRecorder};
use crate::clock::ticks;
use crate::name_cache::NameCache;
use crate::names::Use;
use crate::registry;
use crate::thinning::Sampling;
use crate::wire::{Tag, Wide};

const MAX_KEYS: usize = 64;

/// An attribute's value.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Double(f64),
    /// Text. Each distinct value is stored once.
    Text(&'a [u8]),
}

/// A key's latest record, kept so that a drop cannot leave later spans under an old value.
pub(super) struct Current {
    record: Wide,
    sent: bool,
}

impl ThreadRecorder {
    /// Sets an attribute for what follows on this thread, and in the teams that it forks.
    pub fn set(&mut self, key: &[u8], value: Value) {
        let key = self.name(key);
        self.set_named(key, value);
    }

    /// The same, for a key that has been looked up.
    #[inline]
    pub fn set_named(&mut self, key: Name, value: Value) {
        let first = u64::from(key.0.0);
        let (tag, second) = match value {
            Value::Int(value) => (Tag::Int, value as u64),
            Value::Double(value) => (Tag::Double, value.to_bits()),
            Value::Text(value) => (Tag::Text, self.value_id(value).into()),
        };
        let sampling = self.choose_attribute();
        let now = self.start_time(sampling);
        let record = Wide { first, second, ..self.record(tag, now) };
        let current = Current { record, sent: !sampling.is_skipped() };
        let known = self.attributes.iter().position(|known| known.record.first == first);
        let at = known.unwrap_or(self.attributes.len());
        if known.is_some() {
            self.attributes[at] = current;
        } else if at < MAX_KEYS {
            let _errno = crate::KeepErrno::default();
            self.attributes.push(current);
        } else {
            registry::warn("attributes", || {
                format!(
                    "a thread set more than {MAX_KEYS} different attributes; the rest are counted as dropped"
                )
            });
            return self.stack.count_drop();
        }
        if sampling.is_skipped() {
            self.budget.skipped += 1;
            return self.hold(Held::ATTRIBUTES);
        }
        self.attributes[at].sent = self.send(&record, Priority::Detail);
    }

    /// Where values change too often for the budget, each is sent only if some record follows it.
    fn choose_attribute(&mut self) -> Sampling {
        let (stretch, size) = (self.stretch_sampling(), self.last_team_size);
        let cost_ns = || sample_cost_ns(stretch, size);
        let is_thinned = self.budget.is_thinning
            && self.attribute_pace.step(cost_ns, self.last_tick, &mut self.budget) > 0;
        if is_thinned { Sampling::SKIPPED } else { Sampling::WHOLE }
    }

    pub(super) fn send_held_attributes(&mut self) {
        for at in 0..self.attributes.len() {
            if !std::mem::replace(&mut self.attributes[at].sent, true) {
                let record = self.attributes[at].record;
                self.attributes[at].sent = self.send(&record, Priority::Detail);
            }
        }
    }

    fn value_id(&mut self, text: &[u8]) -> u32 {
        let new = || {
            let _undisturbed = crate::Undisturbed::default();
            NameCache::new(Use::Value)
        };
        self.values.get_or_insert_with(new).id(text).0
    }

    pub(super) fn resend_attributes(&mut self) {
        for current in self.attributes.iter_mut().filter(|current| !current.sent) {
            current.sent = self.outbox.try_push(current.record.encode());
        }
    }

    /// Names an array.
    pub fn track(&mut self, name: &[u8], address: u64, element_size: u64, count: u64) {
        let first = element_size << 16 | u64::from(self.names.id(name).0);
        let record =
            Wide { start: count, first, second: address, ..self.record(Tag::Track, ticks()) };
        self.send(&record, Priority::Detail);
    }

    /// Forgets an array.
    pub fn untrack(&mut self, address: u64) {
        self.send(
            &Wide { second: address, ..self.record(Tag::Untrack, ticks()) },
            Priority::Detail,
        );
    }

    /// Records one memory access.
    pub fn access(&mut self, address: u64, is_write: bool) {
        let record =
            Wide { first: is_write.into(), second: address, ..self.record(Tag::Access, ticks()) };
        self.send(&record, Priority::Detail);
    }
}
