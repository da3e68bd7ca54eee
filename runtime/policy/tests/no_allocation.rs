//! Predicting allocates nothing. The test has a process of its own, for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use laggard_policy::{Node, Rule, Signature, Source, begin, declare, end, model, start};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting;

#[test]
fn neither_a_tree_nor_a_forest_allocates() {
    let split = Node::Split { feature: 0, threshold: 499.5, above: 2 };
    let rules = [1, 10].map(|trees| Rule {
        signature: Signature {
            name: format!("{trees} trees"),
            policies: vec!["small".into(), "large".into()],
            features: vec!["size".into()],
        },
        trees: vec![vec![split, Node::Leaf(0), Node::Leaf(1)]; trees],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, model::write(&rules)).unwrap();
    start(Source::Model(file.path().into()), |warning| panic!("{warning}"));

    let before = ALLOCATIONS.get();
    let ids = rules.map(|rule| declare(0, || (rule.signature, String::new())));
    let (declared, mut large) = (ALLOCATIONS.get(), 0);
    for (id, size) in ids.into_iter().flat_map(|id| (0..1000).map(move |size| (id, size))) {
        let features = [f64::from(size)];
        let choice = begin(id, |_| Some(&features));
        large += choice.policy;
        end(choice);
    }
    assert!(declared > before, "the allocator counts nothing");
    assert_eq!((ALLOCATIONS.get(), large), (declared, 1000));
}
