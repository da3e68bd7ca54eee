//! The findings that show in a program's requests, in the words of the interface and direction that
//! hold the time.

use laggard_io::diagnosis::Cause;
use laggard_io::factors::{Calls, Factors};
use laggard_io::{DIRECTIONS, Interface};
use laggard_units::{bytes, percent};
use laggard_words::plural;

use super::words::{rate, time};

/// Some requests to a file, or to all of a job's.
pub struct Requests<'a> {
    pub name: &'a str,
    pub factors: &'a Factors,
    pub calls: &'a Calls,
    pub ranks: u32,
    /// The time in the highest layer, and in the lowest.
    pub time_s: f64,
    pub storage_s: f64,
}

/// How to make requests collective, in the library that the program calls.
pub fn collective(factors: &Factors) -> &'static str {
    match factors.library_calls.first().map(|it| it.interface) {
        Some(Interface::Hdf5) => "collective buffering: H5Pset_dxpl_mpio with H5FD_MPIO_COLLECTIVE",
        Some(Interface::Pnetcdf) => "collective buffering: PnetCDF's calls that end in _all",
        _ => {
            "collective buffering: MPI_File_write_all and MPI_File_read_all, with the hints \
            romio_cb_write=enable and romio_cb_read=enable"
        }
    }
}

impl Requests<'_> {
    /// What was found, and what to try.
    pub fn words(&self, cause: Cause) -> (String, String) {
        match cause {
            Cause::Imbalance => self.imbalance(),
            Cause::SmallRequests => self.small(),
            Cause::Nonconsecutive => self.jumping(),
            Cause::Independent => self.independent(),
            Cause::BetweenLayers => self.between_layers(),
            Cause::Sieving => self.sieving(),
            _ => self.volume(),
        }
    }

    fn reads(&self) -> bool {
        self.calls.direction == 0
    }

    /// As in `POSIX writes to "a.dat"`.
    fn what(&self) -> String {
        let (interface, name) = (self.calls.interface.title(), self.name);
        format!("{interface} {} {name}", if self.reads() { "reads of" } else { "writes to" })
    }

    fn mean(&self) -> String {
        bytes(self.calls.side.mean_bytes())
    }

    fn imbalance(&self) -> (String, String) {
        let who = self.calls.busiest_rank.map_or("One rank".into(), |rank| format!("Rank {rank}"));
        let text = format!(
            "{who}, of {}, moved {} of the bytes in the {}: {}.",
            self.ranks,
            percent(self.calls.busiest_share()),
            self.what(),
            bytes(self.calls.busiest_bytes.round() as u64)
        );
        let remedy = match self.factors.is_collective() {
            true => {
                "more aggregators for collective buffering (the hint cb_nodes). On Lustre their \
                number follows the stripe count"
            }
            false => "giving every rank its part of the data, with collective MPI-IO calls",
        };
        (text, remedy.into())
    }

    fn small(&self) -> (String, String) {
        let Calls { side, opens, interface, .. } = *self.calls;
        let (count, what) = (side.requests, self.what());
        if self.reads() && side.bytes < count {
            let remedy = "waiting for data in another way than by reading at the end of the file";
            return (
                format!("The {count} {what} returned only {}.", bytes(side.bytes)),
                remedy.into(),
            );
        }
        let mut text = format!("The {count} {what} were small: {} on average", self.mean());
        if side.up_to_1kib() > 0 {
            text += &format!(
                ", and {} at most 1 KiB",
                percent(side.up_to_1kib() as f64 / count as f64)
            );
        }
        let (verb, hint) = if self.reads() { ("reading", "read") } else { ("writing", "write") };
        let remedy = match (side.bytes.checked_div(opens), interface) {
            // No request can be larger than its file.
            (Some(each), _) if each < 64 << 10 && count / opens < 4 => format!(
                "aggregation into fewer files, and keeping them open: each open moved only {}",
                bytes(each)
            ),
            (_, Interface::Stdio) if self.reads() => {
                "reading whole blocks with fread, through a larger buffer (setvbuf)".into()
            }
            (_, Interface::Stdio) => "writing whole blocks with fwrite, through a larger buffer \
                (setvbuf) that is seldom flushed"
                .into(),
            _ if self.factors.is_collective() => format!(
                "more data in each call, and the hints romio_cb_{hint}=enable and a larger \
                cb_buffer_size"
            ),
            _ if !self.factors.library_calls.is_empty() => {
                format!("aggregation: {verb} 1 MiB or more in each call")
            }
            _ if self.reads() => {
                "read-ahead: reading 1 MiB or more at once, or through a buffer (setvbuf)".into()
            }
            _ => "aggregation: writing 1 MiB or more at once, or through a buffer (setvbuf)".into(),
        };
        (text + ".", remedy)
    }

    fn jumping(&self) -> (String, String) {
        let share = percent(self.calls.jumps as f64 / self.calls.side.requests as f64);
        let remedy = match (self.factors.is_collective(), self.reads()) {
            (true, _) => {
                "calls that together cover a whole stretch of the file, and a larger cb_buffer_size"
            }
            (_, true) => {
                "reading in order, so that read-ahead works; or announcing the reads with \
                posix_fadvise, or data sieving (the hint romio_ds_read=enable)"
            }
            (_, false) => "aggregation: sorting and merging the writes",
        };
        let what = self.what();
        (format!("{share} of the {what} did not begin where the one before ended."), remedy.into())
    }

    fn independent(&self) -> (String, String) {
        let (ranks, what) = (plural(self.ranks.into(), "rank"), self.what());
        let text = format!("{ranks} each made their own {what}, of {} on average.", self.mean());
        (text, collective(self.factors).into())
    }

    fn between_layers(&self) -> (String, String) {
        let direction = DIRECTIONS[self.calls.direction];
        let (rest, remedy) = match self.factors.is_collective() {
            true => (
                "exchanging data among ranks, and to waiting for aggregators or for ranks that came late",
                "more aggregators (the hint cb_nodes, and on Lustre the stripe count), and fewer \
                calls of larger contiguous pieces. Time a barrier before each, to tell lateness apart"
                    .into(),
            ),
            false => (
                "the library's own work, such as converting, locking and sieving",
                format!(
                    "fewer calls of larger contiguous pieces, or the hint romio_ds_{direction}=disable"
                ),
            ),
        };
        let text = format!(
            "The {} calls on {}, mostly {direction}s, took {}, and the calls under them only {}. The rest \
            went to {rest}.",
            self.calls.interface.title(),
            self.name,
            time(self.time_s),
            time(self.storage_s)
        );
        (text, remedy)
    }

    fn sieving(&self) -> (String, String) {
        let text = format!(
            "To write pieces with gaps between them, the library first made {} {}, which returned {}.",
            self.calls.side.requests,
            self.what(),
            bytes(self.calls.side.bytes)
        );
        let remedy = "writes that together leave no gaps, or the hint romio_ds_write=disable";
        (text, remedy.into())
    }

    fn volume(&self) -> (String, String) {
        let side = self.calls.side;
        let text = format!(
            "I/O took much of the run, though nothing in its pattern is amiss. The {} took longest: \
            {} in {} of {}, at {}.",
            self.what(),
            bytes(side.bytes),
            plural(side.requests, "request"),
            self.mean(),
            rate(side.bytes as f64 / self.calls.longest_s.min(self.time_s))
        );
        let remedy = match self.reads() {
            true => "reading less, reading ahead while the program computes, or faster storage",
            false => {
                "writing less or less often, compression, writing while the program computes, or \
                faster storage"
            }
        };
        (text, remedy.into())
    }
}
