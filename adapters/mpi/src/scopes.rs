//! Where the loader looks for a module's symbols after the global ones: in the library that was
//! opened, and then in what that needs, breadth first.
//!
//! The loader cannot be asked. Opening a module that is waiting for its constructors would run them.

use laggard_image::{Image, each_module, search_order};

/// All that are loaded, in the order of their loading.
pub struct Modules {
    pub all: Vec<Image<'static>>,
    first_new: usize,
}

/// The libraries that were opened together with a module.
pub struct Scope<'a> {
    /// In the order in which they are searched.
    pub members: Vec<&'a Image<'a>>,
    /// False if one is loaded under a name that does not show, and so is missing here.
    pub is_whole: bool,
    /// The module, and those that cannot be unloaded before it.
    needed: Vec<&'a Image<'a>>,
}

impl Scope<'_> {
    /// Whether the code at an address lasts as long as the module.
    pub fn is_needed(&self, address: usize) -> bool {
        self.needed.iter().any(|image| image.contains(address))
    }
}

impl Modules {
    /// At most the last `new` of them have not been seen before.
    ///
    /// # Safety
    /// None is unloaded while the result lives.
    pub unsafe fn loaded(new: usize) -> Self {
        let mut all = Vec::new();
        // SAFETY: the caller's promise.
        each_module(|info| all.push(unsafe { Image::new(info) }));
        Self { first_new: all.len().saturating_sub(new), all }
    }

    pub fn newest(&self) -> &[Image<'static>] {
        &self.all[self.first_new..]
    }

    pub fn holder(&self, address: usize) -> Option<&Image<'_>> {
        self.all.iter().find(|image| image.contains(address))
    }

    /// Whether one of them was loaded after another.
    pub fn follows(&self, later: &Image, earlier: &Image) -> bool {
        std::ptr::from_ref(later).addr() > std::ptr::from_ref(earlier).addr()
    }

    /// The scope of a new module. The library that was opened comes before those that it brought.
    pub fn scope_of<'a>(&'a self, image: &'a Image<'a>) -> Scope<'a> {
        let (needed, is_whole) = search_order(&self.all, image);
        let roots = self.newest().iter().take_while(|root| self.follows(image, root));
        let has_it = |(members, _): &(Vec<&Image>, bool)| image.is_among(members);
        let of_root = roots.map(|root| search_order(&self.all, root)).find(has_it);
        let (members, is_whole) = of_root.unwrap_or_else(|| (needed.clone(), is_whole));
        Scope { members, is_whole, needed }
    }
}
