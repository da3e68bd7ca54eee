//! Hatchet's own JSON: the call tree of all processes, and a row for each node and rank.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};
use laggard_dump::tables::PROFILE;
use laggard_record::{Kind, Profile};
use serde_json::json;

use super::source::Source;

#[derive(Default)]
struct Node {
    parent: usize,
    /// By name and kind, which is Hatchet's order.
    children: BTreeMap<(String, &'static str), usize>,
    name: String,
    kind: &'static str,
    file: Option<String>,
    line: Option<u32>,
}

/// Node 0 is the root, which is not written. A parent comes before its children.
struct Tree(Vec<Node>);

impl Tree {
    /// A process's profile, with each row's node. A path that is new is added.
    fn place(&mut self, source: &mut Source, process: &str) -> Result<Vec<(usize, Profile)>> {
        source.draft.check_signals()?;
        let (names, mut rows) = (source.names(process)?, source.run.read(&PROFILE, process)?);
        rows.retain(|row| (1..names.len()).contains(&row.context.index()));
        let mut is_used = vec![false; names.len()];
        rows.iter().for_each(|row| is_used[row.context.index()] = true);
        for (at, (_, parent)) in names.iter().enumerate().rev() {
            is_used[parent.unwrap_or_default().index()] |= is_used[at];
        }
        let mut nodes = vec![0; names.len()];
        for (at, (name, parent)) in names.into_iter().enumerate() {
            let Some(parent) = parent.filter(|_| is_used[at]) else { continue };
            let (parent, kind, new) = (nodes[parent.index()], name.kind.name(), self.0.len());
            nodes[at] = *self.0[parent].children.entry((name.text.clone(), kind)).or_insert(new);
            let (file, line) = (name.file, name.line);
            match self.0.get_mut(nodes[at]) {
                None => self.0.push(Node {
                    parent,
                    name: name.text,
                    kind,
                    file,
                    line,
                    ..Node::default()
                }),
                // An MPI function is one node, wherever it is called from.
                Some(node) if (&node.file, node.line) != (&file, line) => {
                    (node.file, node.line) = (None, None);
                }
                Some(_) => {}
            }
        }
        Ok(rows.into_iter().map(|row| (nodes[row.context.index()], row)).collect())
    }

    /// Hatchet expects ids in this order.
    fn preorder(&self) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), vec![0]);
        while let Some(at) = pending.pop() {
            order.extend((at > 0).then_some(at));
            pending.extend(self.0[at].children.values().rev());
        }
        order
    }
}

#[derive(Clone, Default)]
struct Sums {
    count: u64,
    exclusive_ns: u64,
    inclusive_ns: u64,
    total_ns: u64,
}

pub fn write(source: &mut Source) -> Result<()> {
    let (mut tree, mut ranks) = (Tree(vec![Node::default()]), BTreeMap::<_, Vec<_>>::new());
    for process in source.run.processes().to_vec() {
        tree.place(source, &process)?;
        ranks.entry(source.run.rank(&process)?).or_default().push(process);
    }
    let order = tree.preorder();
    ensure!(!order.is_empty(), "the run has no profile, and Hatchet cannot read an empty one");
    let mut ids = vec![0; tree.0.len()];
    order.iter().enumerate().for_each(|(id, &at)| ids[at] = id);

    let mut out = BufWriter::new(File::create_new(source.draft.file())?);
    out.write_all(br#"{"dataframe_indices": ["node", "rank"], "inclusive_metrics": ["time (inc)"], "exclusive_metrics": ["time", "count"], "graph": [{"#)?;
    for (id, node) in order.iter().map(|&at| &tree.0[at]).enumerate() {
        let children: Vec<_> = node.children.values().map(|&child| ids[child]).collect();
        let entry = json!({"data": {"name": node.name, "type": node.kind}, "children": children});
        write!(out, "{}\n\"{id}\": {entry}", if id == 0 { "" } else { "," })?;
    }
    out.write_all(b"}], \"dataframe\": [")?;
    let mut separator = "";
    for (rank, processes) in ranks {
        let mut sums = vec![Sums::default(); ids.len()];
        for process in processes {
            // A running process may have new paths by now.
            for (at, row) in tree.place(source, &process)?.iter().filter(|it| it.0 < ids.len()) {
                sums[*at].count = sums[*at].count.saturating_add(row.count);
                sums[*at].exclusive_ns = sums[*at].exclusive_ns.saturating_add(row.exclusive_ns);
                sums[*at].total_ns = sums[*at].total_ns.saturating_add(row.total_ns);
            }
        }
        for at in (1..ids.len()).rev() {
            sums[at].inclusive_ns = sums[at].inclusive_ns.saturating_add(sums[at].exclusive_ns);
            let (own, parent) = (sums[at].inclusive_ns, &mut sums[tree.0[at].parent]);
            parent.inclusive_ns = parent.inclusive_ns.saturating_add(own);
        }
        for (id, &at) in order.iter().enumerate() {
            let (Node { name, kind, file, line, .. }, sums) = (&tree.0[at], &sums[at]);
            // The time for which a lock is held belongs to what ran then, and so is in no sum.
            let is_hold = [Kind::Lock, Kind::Critical].map(Kind::name).contains(kind);
            let inclusive_ns = if is_hold { sums.total_ns } else { sums.inclusive_ns };
            let row = json!({
                "node": id, "rank": rank, "name": name, "file": file, "line": line,
                "count": sums.count,
                "time": sums.exclusive_ns as f64 / 1e9,
                "time (inc)": inclusive_ns as f64 / 1e9,
            });
            write!(out, "{}\n{row}", std::mem::replace(&mut separator, ","))?;
        }
    }
    out.write_all(b"]}\n")?;
    Ok(out.flush()?)
}
