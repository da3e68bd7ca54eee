//! Checks the ring's own source under every interleaving that the memory model allows.

#[path = "../src/ring/queue.rs"]
mod queue;

/// Stands in for the ring's memory. Loom fails the test on any unordered access to a slot.
mod memory {
    use loom::cell::UnsafeCell;
    pub use loom::sync::Arc;
    pub use loom::sync::atomic::AtomicUsize;

    use crate::queue::Slot;

    pub struct Slots(Vec<UnsafeCell<Slot>>);

    impl Slots {
        pub fn new(len: usize) -> Self {
            Self((0..len).map(|_| UnsafeCell::new([0; 2])).collect())
        }

        pub fn len(&self) -> usize {
            self.0.len()
        }

        pub unsafe fn touch(&self) {}

        pub fn prefetch(&self, _: usize) {}

        pub fn prefetch_to_write(&self, _: usize) {}

        pub unsafe fn read(&self, index: usize) -> Slot {
            // SAFETY: loom checks that no write races with this.
            self.0[index].with(|slot| unsafe { *slot })
        }

        pub unsafe fn write(&self, index: usize, value: Slot) {
            // SAFETY: loom checks that no access races with this.
            self.0[index].with_mut(|slot| unsafe { *slot = value });
        }
    }
}

#[test]
fn what_was_pushed_arrives_once_and_in_order_while_the_ring_wraps_and_fills() {
    loom::model(|| {
        let (mut producer, mut consumer) = queue::ring(memory::Slots::new(2));
        let pushing = loom::thread::spawn(move || {
            let mut push = |n: u64| {
                producer.touch();
                producer.prefetch();
                producer.set_credit(usize::MAX);
                producer.try_push([[n, !n]])
            };
            (1..=4).filter(|&n| push(n)).map(|n| [n, !n]).collect::<Vec<_>>()
        });
        let mut seen: Vec<_> = consumer.drain().take(1).collect();
        seen.extend(consumer.drain());
        let pushed = pushing.join().unwrap();
        seen.extend(consumer.drain());
        assert!(pushed.len() >= 2);
        assert_eq!(seen, pushed);
    });
}

#[test]
fn a_record_of_several_slots_is_never_seen_in_part() {
    loom::model(|| {
        let (mut producer, mut consumer) = queue::ring(memory::Slots::new(4));
        let pushing = loom::thread::spawn(move || {
            for n in 0..3 {
                producer.set_credit(usize::MAX);
                producer.try_push([[n, 0], [n, 1], [n, 2]]);
            }
        });
        for _ in 0..2 {
            let seen: Vec<_> = consumer.drain().collect();
            let n = seen.first().map_or(0, |slot| slot[0]);
            assert!(seen.is_empty() || seen == [[n, 0], [n, 1], [n, 2]], "{seen:?}");
        }
        pushing.join().unwrap();
    });
}

#[test]
fn what_is_peeked_at_stays_until_it_is_discarded() {
    loom::model(|| {
        let (mut producer, mut consumer) = queue::ring(memory::Slots::new(2));
        let pushing = loom::thread::spawn(move || {
            for _ in 0..3 {
                producer.set_credit(usize::MAX);
                producer.try_push([[producer.pushed() as u64, 0]]);
            }
        });
        for _ in 0..2 {
            let taken = consumer.taken() as u64;
            let mut slots = consumer.drain();
            slots.prefetch(0);
            let seen: Vec<_> =
                (0..).map_while(|ahead| slots.peek(ahead)).map(|slot| slot[0]).collect();
            assert!(seen.iter().copied().eq(taken..taken + seen.len() as u64), "{seen:?}");
            slots.discard(1);
        }
        pushing.join().unwrap();
    });
}
