//! From what lies in the ring to records.

use laggard_record::{
    Access, Action, Arrival, Attribute, Causes, Communication, Estimate, Gap, GapKind, IoOperation,
    Leaf, Object, Operation, Record, Span, TaskEvent, TaskId, TaskPart, TeamId, TimelineId,
};

use crate::clock::Clock;
use crate::cpu::known_cpu;
use crate::joins::{Joins, Unjoined};
use crate::names::NameId;
use crate::reader::Sink;
use crate::registry::{name_text, value_text};
use crate::ring::{Drain, Slot};
use crate::thinning::Sampling;
use crate::wire::{
    FileAccess, TEAM_BITS, TEAM_MASK, Tag, TaskAction, TeamShape, WIDE_SLOTS, Wide, is_narrow,
};

/// Narrow records decoded together. Two tight loops take half the instructions of one long one.
pub(crate) const LEAVES: usize = 256;

pub(crate) struct Decoder<'a> {
    pub timeline: TimelineId,
    pub clock: &'a Clock,
}

impl Decoder<'_> {
    /// Decodes `first` and the narrow records that follow it.
    #[inline(never)]
    pub fn leaves<'a>(
        &self,
        first: Slot,
        slots: &mut Drain,
        into: &'a mut [Leaf; LEAVES],
    ) -> &'a [Leaf] {
        into[0] = self.leaf(first);
        let mut count = 1;
        while count < LEAVES
            && let Some(slot) = slots.next_if(is_narrow)
        {
            (into[count], count) = (self.leaf(slot), count + 1);
        }
        &into[..count]
    }

    #[inline(always)]
    fn leaf(&self, slot: Slot) -> Leaf {
        let Wide { context, cpu, start, end, .. } = Wide::from_narrow(slot);
        let (start_ns, duration_ns) = self.clock.period_ns(end, end.wrapping_sub(start) as u32);
        Leaf { context, cpu: known_cpu(cpu), start_ns, duration_ns }
    }

    #[inline(always)]
    pub fn span(&self, wide: &Wide) -> Span {
        let start_ns = self.clock.ns(wide.start);
        let duration_ns = self.clock.ns(wide.end).saturating_sub(start_ns);
        let nested_ns = match wide.first {
            0 => 0,
            ticks => self.clock.duration_ns(ticks.min(u64::MAX >> 8)).min(duration_ns),
        };
        Span {
            timeline: self.timeline,
            thread: wide.thread,
            context: wide.context,
            cpu: known_cpu(wide.cpu),
            start_ns,
            duration_ns,
            nested_ns,
            team: TeamId::new(wide.team & TEAM_MASK),
            task: TaskId::new(wide.second),
            iterations: None,
        }
    }

    #[inline(always)]
    fn transfer(&self, wide: &Wide) -> Communication {
        let (around, transfer) = wide.transfer();
        let row = match transfer.operation() {
            operation @ Operation::Poll => Communication {
                operation,
                polls: Some(wide.team),
                inside_ns: Some(self.clock.duration_ns(wide.second)),
                ..Communication::default()
            },
            _ => transfer.row(),
        };
        Communication { around: Some(around), ..row }
    }

    #[inline(always)]
    pub fn task_event(&self, wide: &Wide) -> TaskEvent {
        let (TaskAction { action, task, context, other, value, detail }, team) =
            TaskAction::decode(wide);
        TaskEvent {
            timeline: self.timeline,
            thread: wide.thread,
            cpu: known_cpu(wide.cpu),
            time_ns: self.clock.ns(wide.end),
            team: TeamId::new(team),
            task: TaskId::new(task),
            action,
            context,
            other,
            value: if action == Action::Enter { self.clock.duration_ns(value) } else { value },
            detail,
            ..TaskEvent::default()
        }
    }

    /// Delivers what teams record all the time. `span` is `self.span(wide)`.
    #[inline(always)]
    pub fn deliver_construct(
        &self,
        span: Span,
        wide: &Wide,
        joins: &mut Joins,
        sink: &mut impl Sink,
    ) {
        let Wide { first, second, .. } = *wide;
        let bare = Span { task: None, ..span };
        let Span { timeline, thread, context, cpu, start_ns, duration_ns, team, .. } = span;
        let sampling = Sampling::from_wire(wide.team >> TEAM_BITS);
        match wide.tag {
            Tag::Span => sampling.deliver(&span, sink),
            Tag::Loop => {
                sampling
                    .deliver(&Span { iterations: (second > 0).then_some(second), ..bare }, sink);
            }
            Tag::UntilJoin => {
                // Tasks run in the barrier lie after `end`, so the span's length is no bound yet.
                let span = Span { nested_ns: self.clock.duration_ns(first), ..bare };
                joins.worker(Unjoined { span, is_parallel: second != 0, sampling }, sink);
            }
            Tag::Join => {
                joins.join(&bare, second);
                sink.join(&bare, second);
                sampling.deliver_weight(&bare, sink);
            }
            Tag::Arrival => {
                let Some(team) = team else { return };
                let TeamShape { size: team_size, level, outer_thread, shift } =
                    TeamShape::decode(second);
                let ordinal = first;
                sink.record(Record::Arrival(Arrival {
                    timeline,
                    thread,
                    context,
                    cpu,
                    start_ns,
                    duration_ns,
                    team,
                    ordinal,
                    team_size,
                    level,
                    outer_thread,
                    worked_ns: 0,
                    preempted_ns: 0,
                    blocked_ns: 0,
                    faults_ns: 0,
                    stands_for: shift.map(|shift| 1 << shift),
                }))
            }
            _ => {}
        }
    }

    /// Delivers any other wide record, and returns its CPU.
    #[inline(never)]
    pub fn deliver_other(&self, slots: [Slot; WIDE_SLOTS], sink: &mut impl Sink) -> Option<u16> {
        let wide = &Wide::decode(slots);
        let (span, Wide { first, second, .. }) = (self.span(wide), *wide);
        let bare = Span { task: None, ..span };
        let Span { timeline, thread, context, cpu, start_ns, duration_ns, team, .. } = span;
        let name = |id: u64| name_text(NameId(id as u32 & 0xffff));
        let attribute = |int_value, double_value, string_value| {
            let (time_ns, key) = (start_ns, name(first));
            Record::Attribute(Attribute {
                timeline,
                thread,
                time_ns,
                key,
                int_value,
                double_value,
                string_value,
            })
        };
        let object = |name, element_size, count| {
            let time_ns = self.clock.ns(wide.end);
            Record::Object(Object { timeline, time_ns, name, address: second, element_size, count })
        };
        let call = |row| {
            Record::Call(
                Communication { timeline, thread, context, start_ns, duration_ns, ..row },
                cpu,
            )
        };
        let record = match wide.tag {
            Tag::Transfer | Tag::PlainRow | Tag::WholeCall => call(self.transfer(wide)),
            Tag::Part => {
                call(Communication { operation: Operation::Part, ..Communication::default() })
            }
            Tag::Lost => call(Communication {
                lost: Some(wide.team),
                request: None,
                bytes: None,
                ..wide.transfer().1.row()
            }),
            Tag::Io | Tag::WholeIo => {
                let FileAccess { file, action: operation, offset, bytes } =
                    FileAccess::decode(wide);
                sink.record(Record::Io(IoOperation {
                    timeline,
                    thread,
                    context,
                    file,
                    operation,
                    start_ns,
                    duration_ns,
                    offset,
                    bytes,
                }));
                if wide.tag == Tag::WholeIo {
                    sink.span(&Span { nested_ns: 0, ..bare });
                }
                return cpu;
            }
            Tag::TaskPart => {
                let part = TaskPart { span: bare, stands_for: second, causes: Causes::default() };
                sink.estimate(Estimate::TaskPart(part));
                return cpu;
            }
            Tag::Span | Tag::Loop | Tag::Join | Tag::UntilJoin | Tag::Arrival | Tag::Task => {
                return cpu;
            }
            Tag::Stretch | Tag::Exit | Tag::Joined | Tag::Left => return cpu,
            Tag::Open => Record::Open(bare),
            Tag::Gap => {
                let kind = GapKind::ALL[second as usize % GapKind::ALL.len()];
                Record::Gap(Gap {
                    timeline,
                    thread,
                    team,
                    kind,
                    start_ns,
                    duration_ns,
                    lost: first,
                })
            }
            Tag::Int => attribute(Some(second as i64), None, None),
            Tag::Double => attribute(None, Some(f64::from_bits(second)), None),
            Tag::Text => attribute(None, None, Some(value_text(NameId(second as u32)))),
            Tag::Track => object(Some(name(first)), Some(first >> 16), Some(wide.start)),
            Tag::Untrack => object(None, None, None),
            Tag::Access => {
                let (time_ns, address, is_write) = (start_ns, second, first != 0);
                Record::Access(Access {
                    timeline,
                    thread,
                    context,
                    cpu,
                    time_ns,
                    address,
                    is_write,
                })
            }
        };
        sink.record(record);
        cpu
    }
}
