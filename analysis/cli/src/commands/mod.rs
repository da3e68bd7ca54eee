//! Each command: its arguments, its call of the libraries, and what it prints.

pub mod analyse;
pub mod bursts;
pub mod checkpoint;
mod clustering;
pub mod compare;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod fold;
pub mod import;
pub mod io;
pub mod monitor;
mod one_run;
pub mod policy;
pub mod report;
pub mod resolve;
pub mod run;
pub mod steps;
pub mod top;
pub mod track;
pub mod trigger;
pub mod upkeep;
