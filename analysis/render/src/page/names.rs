//! Names that the data refer to by number.

use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Names {
    list: Vec<String>,
    #[serde(skip)]
    ids: FxHashMap<String, u32>,
}

impl Names {
    pub fn id(&mut self, name: &str) -> u32 {
        self.ids.get(name).copied().unwrap_or_else(|| {
            self.ids.insert(name.into(), self.list.len() as u32);
            self.list.push(super::text(name));
            self.list.len() as u32 - 1
        })
    }
}
