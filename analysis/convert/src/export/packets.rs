//! The parts of Perfetto's messages that a trace of track events needs, under the numbers of its `.proto`
//! files. A repeated field of which one is ever written is given as a single one.

use prost::Message;

pub const CLEARS_STATE: u64 = 1;
pub const NEEDS_STATE: u64 = 2;

pub const BEGIN: u64 = 1;
pub const END: u64 = 2;
pub const INSTANT: u64 = 3;

/// Traces that follow one another are one trace.
#[derive(Message)]
pub struct Trace {
    #[prost(message, required, tag = "1")]
    pub packet: Packet,
}

/// `TracePacket`.
#[derive(Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint64, required, tag = "10")]
    pub sequence: u64,
    #[prost(message, optional, tag = "11")]
    pub event: Option<Event>,
    #[prost(message, optional, boxed, tag = "12")]
    pub interned: Option<Box<Interned>>,
    #[prost(uint64, optional, tag = "13")]
    pub flags: Option<u64>,
    #[prost(message, optional, boxed, tag = "60")]
    pub track: Option<Box<Track>>,
}

/// `TrackEvent`. Its name, category and source are interned.
#[derive(Message)]
pub struct Event {
    #[prost(uint64, optional, tag = "3")]
    pub category: Option<u64>,
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<Annotation>,
    #[prost(uint64, required, tag = "9")]
    pub kind: u64,
    #[prost(uint64, optional, tag = "10")]
    pub name: Option<u64>,
    #[prost(uint64, required, tag = "11")]
    pub track: u64,
    #[prost(string, optional, tag = "23")]
    pub text: Option<String>,
    #[prost(uint64, optional, tag = "34")]
    pub source: Option<u64>,
    #[prost(fixed64, optional, tag = "47")]
    pub flow: Option<u64>,
    #[prost(fixed64, optional, tag = "48")]
    pub last_flow: Option<u64>,
}

/// `DebugAnnotation`.
#[derive(Message)]
pub struct Annotation {
    #[prost(uint64, required, tag = "3")]
    pub value: u64,
    #[prost(string, required, tag = "10")]
    pub name: String,
}

/// `TrackDescriptor`.
#[derive(Message)]
pub struct Track {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(message, optional, tag = "3")]
    pub process: Option<Process>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<Thread>,
}

/// `ProcessDescriptor`.
#[derive(Message)]
pub struct Process {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(string, required, tag = "2")]
    pub command: String,
    #[prost(string, required, tag = "6")]
    pub name: String,
}

/// `ThreadDescriptor`.
#[derive(Message)]
pub struct Thread {
    #[prost(uint64, required, tag = "1")]
    pub process: u64,
    #[prost(uint64, required, tag = "2")]
    pub id: u64,
    #[prost(string, optional, tag = "5")]
    pub name: Option<String>,
}

/// `InternedData`.
#[derive(Message)]
pub struct Interned {
    #[prost(message, required, tag = "1")]
    pub category: Text,
    #[prost(message, required, tag = "2")]
    pub name: Text,
    #[prost(message, optional, tag = "4")]
    pub source: Option<Source>,
}

/// `EventCategory` and `EventName`.
#[derive(Message)]
pub struct Text {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(string, required, tag = "2")]
    pub text: String,
}

/// `SourceLocation`.
#[derive(Message)]
pub struct Source {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(string, required, tag = "2")]
    pub file: String,
    #[prost(uint64, required, tag = "4")]
    pub line: u64,
}
