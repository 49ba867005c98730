//! Thread-locals of a program in memory, of which the C library knows nothing.
//!
//! The code asks `__tls_get_addr` for each, and that name leads here. A thread gets its copy of a program's
//! variables when it first asks. The copy is never freed, as destructors may use it until the thread's very end.

use std::alloc::Layout;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use super::host;

/// The first values of a program's thread-locals.
#[derive(Clone, Copy)]
pub struct Template {
    /// Tells programs apart, even if one is mapped where another was.
    number: u64,
    start: usize,
    layout: Layout,
}

impl Template {
    pub fn new(start: usize, size: usize, align: usize) -> Self {
        static N_PROGRAMS: AtomicU64 = AtomicU64::new(0);
        let layout = Layout::from_size_align(size.max(1), align)
            .expect("the template has been mapped with this layout");
        Self { number: N_PROGRAMS.fetch_add(1, Ordering::Relaxed), start, layout }
    }
}

pub enum Variable {
    /// At this offset in the template.
    Own(Template, usize),
    /// In a library, by name.
    Foreign(Box<[u8]>),
}

impl Variable {
    pub fn new(template: Template, address: Option<usize>, name: &[u8]) -> Self {
        address.map_or_else(
            || Self::Foreign(name.into()),
            |address| Self::Own(template, address.wrapping_sub(template.start)),
        )
    }
}

/// A thread's copy of one template.
struct Block {
    number: u64,
    start: usize,
    next: Option<&'static Block>,
}

thread_local! {
    static BLOCKS: Cell<Option<&'static Block>> = const { Cell::new(None) };
}

/// Stands in for `__tls_get_addr`, whose argument is a cell that the loader has filled.
pub extern "C" fn address_in_this_thread(cell: &&Variable) -> usize {
    let (template, offset) = match cell {
        Variable::Own(template, offset) => (template, offset),
        Variable::Foreign(name) => return host::find(name).unwrap_or(0),
    };
    let known =
        std::iter::successors(BLOCKS.get(), |block| block.next).find(|block| block.number == template.number);
    let block = known.unwrap_or_else(|| {
        // SAFETY: the layout is not empty, and the template is mapped for as long as its code can run.
        let start = unsafe {
            let copy = std::alloc::alloc(template.layout);
            if copy.is_null() {
                std::alloc::handle_alloc_error(template.layout);
            }
            copy.copy_from_nonoverlapping(template.start as *const u8, template.layout.size());
            copy as usize
        };
        let block = Box::leak(Box::new(Block { number: template.number, start, next: BLOCKS.get() }));
        BLOCKS.set(Some(block));
        block
    });
    block.start + offset
}
