//! The hints that a tuned run gives to MPI-IO, as `laggard run` passes them on in `LAGGARD_TUNE`.

/// One line of that variable: the key, the bandwidth and the hints, with tabs between them.
#[derive(Clone, Debug, PartialEq)]
pub struct HintsPlan {
    /// The files that it is for, as [`key`](Self::key) gives it.
    pub key: String,
    /// What such files had without tuning, in bytes a second; or 0 if that is not known.
    pub untuned_bandwidth: f64,
    /// Each `key=value`.
    pub hints: Vec<String>,
}

impl HintsPlan {
    /// A file's pattern is not known when it is opened. It is taken to be that of earlier files with its name,
    /// whatever their numbers, that as many ranks opened to within a power of 2.
    pub fn key(path: &str, ranks: u32) -> String {
        let name = path.rsplit(['/', ':']).next().unwrap_or_default();
        let words = name
            .split(|it: char| it.is_ascii_digit() || it.is_control())
            .filter(|it| !it.is_empty());
        format!("{} {}", Vec::from_iter(words).join("#"), 1u32 << ranks.max(1).ilog2())
    }

    /// Reads a line.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split('\t');
        let (key, untuned_bandwidth) = (words.next()?.into(), words.next()?.parse().ok()?);
        Some(Self { key, untuned_bandwidth, hints: words.map(Into::into).collect() })
    }
}

impl std::fmt::Display for HintsPlan {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}\t{:.0}\t{}", self.key, self.untuned_bandwidth, self.hints.join("\t"))
    }
}
