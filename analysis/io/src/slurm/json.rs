//! `sacct --json`, and the JSON in which pytokio keeps `sacct`'s columns.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::Row;
use super::fields::{Cells, Field};
use crate::Zone;

#[derive(Deserialize)]
struct Output {
    jobs: Option<Vec<Entry>>,
}

/// A job or a step. Slurm's releases differ in the shape of each part.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    job_id: Value,
    step: Value,
    state: Value,
    time: Times,
    nodes: Value,
    allocation_nodes: Value,
    name: Value,
    user: Value,
    account: Value,
    partition: Value,
    steps: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    start: Value,
    end: Value,
    elapsed: Value,
}

/// A value as a table would show it.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        Value::Object(parts) => {
            let inner =
                ["number", "current", "range", "step_id"].iter().find_map(|it| parts.get(*it));
            inner.map(text).unwrap_or_default()
        }
        _ => String::new(),
    }
}

fn row(texts: &[(Field, String)], zone: &Zone) -> Result<Row> {
    let mut cells = Cells::default();
    texts.iter().for_each(|(field, text)| cells.set(*field, text));
    cells.row(zone)
}

impl Entry {
    fn row(&self, id: String, zone: &Zone) -> Result<Row> {
        let state = text(&self.state);
        let texts = [
            (Field::State, state.split(',').next().unwrap_or_default().into()),
            (Field::Start, text(&self.time.start)),
            (Field::End, text(&self.time.end)),
            (Field::ElapsedRaw, text(&self.time.elapsed)),
            (Field::Nodes, text(self.nodes.get("count").unwrap_or(&self.allocation_nodes))),
            (Field::NodeList, text(&self.nodes)),
            (Field::Name, text(self.step.get("name").unwrap_or(&self.name))),
            (Field::User, text(&self.user)),
            (Field::Account, text(&self.account)),
            (Field::Partition, text(&self.partition)),
            (Field::Id, id.clone()),
        ];
        row(&texts, zone).with_context(|| format!("job {id}"))
    }
}

pub fn rows(json: &str, zone: &Zone) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for output in serde_json::Deserializer::from_str(json).into_iter::<Output>() {
        let Some(jobs) = output?.jobs else { return by_id(json, zone) };
        for job in jobs {
            let id = text(&job.job_id);
            rows.push(job.row(id.clone(), zone)?);
            for step in &job.steps {
                let name = text(&step.step["id"]);
                let name = name.rsplit('.').next().unwrap_or_default();
                rows.push(step.row(format!("{id}.{name}"), zone)?);
            }
        }
    }
    Ok(rows)
}

fn by_id(json: &str, zone: &Zone) -> Result<Vec<Row>> {
    let all: BTreeMap<String, BTreeMap<String, Value>> =
        serde_json::from_str(json).context("it is JSON, but neither sacct's nor pytokio's")?;
    let one = |(id, columns): (String, BTreeMap<String, Value>)| {
        let known = columns.iter().filter_map(|(title, it)| Some((Field::named(title)?, text(it))));
        let texts: Vec<_> = [(Field::Id, id.clone())].into_iter().chain(known).collect();
        row(&texts, zone).with_context(|| format!("job {id}"))
    };
    all.into_iter().map(one).collect()
}
