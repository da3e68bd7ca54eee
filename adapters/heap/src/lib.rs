//! `liblaggard_heap`: notes where large heap blocks are allocated, and when they are freed.
//!
//! `laggard run --memory` preloads it. Every call goes on to the next allocator unchanged. It takes
//! no lock and allocates nothing, and it does not know `liblaggard`, whose collector fetches events.

mod blocks;
mod entries;
mod next;
mod queue;
mod site;
