//! Decodes consecutive plain MPI calls together: their rows, and their spans as leaves.

use laggard_record::{Leaf, PlainRow, Span};

use crate::cpu::NO_CPU;
use crate::decoder::{Decoder, LEAVES};
use crate::reader::Sink;
use crate::ring::{Drain, Slot};
use crate::wire::{Tag, Wide, is_narrow};

/// Room for one run. It takes no memory on a thread that never calls MPI.
#[derive(Default)]
pub(crate) struct CallRuns {
    rows: Vec<PlainRow>,
    leaves: Vec<Leaf>,
}

#[inline(always)]
fn is_plain(head: Slot) -> bool {
    !is_narrow(head) && [Tag::PlainRow, Tag::WholeCall].iter().any(|tag| tag.is_of(head))
}

impl CallRuns {
    /// Delivers `first` and the plain rows that follow it, of which there is at least that one. Spans
    /// have the thread number, team and task of `like`.
    #[inline(never)]
    pub fn deliver(
        &mut self,
        &Decoder { timeline, clock }: &Decoder,
        first: &Wide,
        slots: &mut Drain,
        like: &Span,
        sink: &mut impl Sink,
    ) -> &[PlainRow] {
        let Self { rows, leaves } = self;
        rows.resize(LEAVES, PlainRow::default());
        leaves.resize(LEAVES, Leaf::default());
        let (mut record, mut row_count, mut leaf_count) = (first.encode(), 0, 0);
        // A sink that looks at single events needs each call's span right after its rows.
        let most = if sink.takes_plain() { LEAVES } else { 1 };
        loop {
            let wide @ Wide { thread, context, start, end, .. } = Wide::decode(record);
            let (start_ns, duration_ns) = clock.period_ns(end, end.wrapping_sub(start) as u32);
            let cpu = (wide.cpu != NO_CPU).then_some(wide.cpu as u16);
            let (around, transfer) = wide.transfer();
            rows[row_count] =
                PlainRow { thread, context, around, cpu, start_ns, duration_ns, transfer };
            leaves[leaf_count] = Leaf { context, cpu, start_ns, duration_ns };
            row_count += 1;
            leaf_count += usize::from(Tag::WholeCall.is_of(record[0]));
            let Some(head) = slots.next_if(|head| row_count < most && is_plain(head)) else {
                break;
            };
            let (Some(second), Some(third)) = (slots.next(), slots.next()) else { break };
            record = [head, second, third];
        }
        sink.calls(timeline, &rows[..row_count]);
        if most == 1 {
            leaves[..leaf_count].iter().for_each(|leaf| sink.span(&leaf.span(like)));
        } else if leaf_count > 0 {
            sink.leaves(like, &leaves[..leaf_count]);
        }
        &rows[..row_count]
    }
}
