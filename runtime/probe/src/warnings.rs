//! The problems that threads have noted, each once.

/// Topics with the same first word are of one kind, as `region NAME` are. No kind crowds out another.
const MOST_OF_A_KIND: usize = 16;
const MOST: usize = 256;

/// Each topic, and its text.
pub(crate) struct Warnings(Vec<(String, String)>);

fn kind(topic: &str) -> &str {
    topic.split(' ').next().unwrap_or_default()
}

impl Warnings {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn add(&mut self, topic: &str, text: impl FnOnce() -> String) {
        let alike = self.0.iter().filter(|(old, _)| kind(old) == kind(topic)).count();
        if alike > MOST_OF_A_KIND
            || self.0.len() > MOST
            || self.0.iter().any(|(old, _)| old == topic)
        {
            return;
        }
        let is_last = alike == MOST_OF_A_KIND || self.0.len() == MOST;
        let more = if is_last { "; more warnings like this one are left out" } else { "" };
        self.0.push((topic.to_owned(), text() + more));
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(|(_, text)| text.clone()).collect()
    }
}
