//! Planted anomalies in noise, and noise alone.

mod node;
mod process;
mod recorder;
