//! What a module brings with it when it is loaded.

use std::ffi::CStr;

use crate::Image;

/// The module among `all` that the loader gives for a needed name.
///
/// It takes the first that has this very name. A file that only ends in it is not taken, so of
/// several such files the last is the one that the search for the name found.
fn library<'a>(all: &'a [Image<'a>], name: &CStr) -> Option<&'a Image<'a>> {
    let named = all.iter().find(|image| image.is_named(name));
    named.or_else(|| all.iter().rfind(|image| image.answers_to(name)))
}

/// `root` and all that it needs, breadth first, as the loader searches them; and whether each was found.
pub fn search_order<'a>(all: &'a [Image<'a>], root: &'a Image<'a>) -> (Vec<&'a Image<'a>>, bool) {
    let (mut order, mut is_whole, mut at) = (vec![root], true, 0);
    while let Some(&image) = order.get(at) {
        for name in image.needed() {
            match library(all, name) {
                Some(library) if !library.is_among(&order) => order.push(library),
                found => is_whole &= found.is_some(),
            }
        }
        at += 1;
    }
    (order, is_whole)
}

impl Image<'_> {
    /// Whether it is one of these very modules.
    pub fn is_among(&self, images: &[&Image]) -> bool {
        images.iter().any(|image| std::ptr::eq(*image, self))
    }
}
