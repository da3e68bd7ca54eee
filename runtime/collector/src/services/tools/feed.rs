//! The collector's side of subscriptions: rows, gathered into batches.

use std::ffi::CStr;
use std::sync::atomic::Ordering::SeqCst;

use laggard_dump::tables::AddressSample;
use laggard_dump::{ProcessWriter, Row};
use laggard_probe::registry;
use laggard_record::{Attribute, Communication, Gap, SliceMember, Span};

use super::subscription::Outlet;

/// A batch ends once it has this many rows, or with the collector's pass.
const BATCH_ROWS: usize = 4096;

/// A row of a table that can be subscribed to.
pub(crate) trait Streamed: Row + Clone {
    /// Its table's place in [`STREAMS`].
    const PLACE: usize;
    fn gathered(rows: &mut Gathered) -> &mut Vec<Self>;
}

macro_rules! streams {
    ($($place:literal $name:literal $field:ident: $row:ty,)*) => {
        pub(crate) const STREAMS: [&CStr; [$($place),*].len()] = [$($name),*];

        #[derive(Default)]
        pub(crate) struct Gathered {
            $($field: Vec<$row>,)*
        }

        $(impl Streamed for $row {
            const PLACE: usize = $place;
            fn gathered(rows: &mut Gathered) -> &mut Vec<Self> {
                &mut rows.$field
            }
        })*

        impl Feed {
            fn send_all(&mut self, writer: &ProcessWriter) {
                $(self.send::<$row>(writer);)*
            }
        }
    };
}

streams! {
    0 c"spans" spans: Span,
    1 c"slices" slices: SliceMember,
    2 c"attributes" attributes: Attribute,
    3 c"gaps" gaps: Gap,
    4 c"communications" communications: Communication,
    5 c"address_samples" samples: AddressSample,
}

#[derive(Default)]
pub(crate) struct Feed {
    outlets: Vec<Outlet>,
    /// Those that get this pass and no more.
    closing: Vec<i32>,
    is_wanted: [bool; STREAMS.len()],
    rows: Gathered,
}

impl Feed {
    pub fn is_empty(&self) -> bool {
        self.outlets.is_empty()
    }

    /// Takes rows that must stay in one batch.
    #[inline(always)]
    pub fn take<R: Streamed>(&mut self, rows: &[R], writer: &ProcessWriter) {
        if self.is_wanted[R::PLACE] {
            self.gather(rows.iter().cloned(), writer);
        }
    }

    #[inline(always)]
    pub fn wants<R: Streamed>(&self) -> bool {
        self.is_wanted[R::PLACE]
    }

    #[inline(never)]
    pub fn gather<R: Streamed>(&mut self, rows: impl Iterator<Item = R>, writer: &ProcessWriter) {
        let gathered = R::gathered(&mut self.rows);
        gathered.extend(rows);
        if gathered.len() >= BATCH_ROWS {
            self.send::<R>(writer);
        }
    }

    fn send<R: Streamed>(&mut self, writer: &ProcessWriter) {
        let (rows, mut batch) = (R::gathered(&mut self.rows), None);
        for outlet in self.outlets.iter_mut().filter(|it| it.wants[R::PLACE] && !rows.is_empty()) {
            let shared = || batch.get_or_insert_with(|| writer.batch(rows)).clone();
            outlet.offer(STREAMS[R::PLACE], rows.len(), shared);
        }
        rows.clear();
    }

    pub fn begin_pass(&mut self, new: Vec<Outlet>) {
        self.outlets.extend(new);
        let subscriptions = self.outlets.iter().map(|outlet| &outlet.subscription);
        self.closing =
            subscriptions.filter(|it| it.must_close.load(SeqCst)).map(|it| it.id).collect();
        self.is_wanted = std::array::from_fn(|at| self.outlets.iter().any(|it| it.wants[at]));
    }

    pub fn end_pass(&mut self, is_last: bool, writer: &ProcessWriter) {
        self.send_all(writer);
        self.outlets.retain_mut(|outlet| {
            outlet.tidy();
            if outlet.subscription.lost.load(SeqCst) > 0 {
                registry::warn("slow tool", || {
                    "a subscribed tool fell behind and missed rows; the run is not affected".into()
                });
            }
            !is_last && !self.closing.contains(&outlet.subscription.id)
        });
    }
}
