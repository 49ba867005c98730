//! Linking an image into this process.
//!
//! One mapping holds the code, the constants, the data and the template of the thread-locals, each on pages of
//! its own. All of it is writable and none is executable while it is filled. The code then loses the one right as
//! it gains the other. Each symbol has a cell with its address and a stub that jumps there, since libraries lie
//! too far away for 32 bits.

#![allow(unsafe_code, reason = "this maps memory and calls what it has put there")]

mod host;
mod threads;

use std::ffi::{CString, c_char, c_int};

use memmap2::MmapMut;
use rhomb_ir::{Linkage, Map, Module};

use self::threads::{Template, Variable};
use crate::code::Relocation;
use crate::image::{Content, Image, Referent, Role};
use crate::symbols::{Destination, Symbols};
use crate::{Error, Options, jobs};

const PAGE: usize = 4096;
const STUB_BYTES: usize = 8;

/// A module that is compiled and ready to run. Dropping it runs its destructors and unmaps it.
pub struct Program {
    memory: MmapMut,
    exports: Map<Vec<u8>, usize>,
    destructors: Vec<usize>,
    /// The address of the frame descriptions that the unwinder knows.
    frames: Option<usize>,
    /// The value of `__dso_handle`.
    handle: usize,
    /// The code points into these.
    _thread_locals: Box<[Variable]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Code,
    Constants,
    Data,
    Threads,
}

fn segment(content: Content) -> Option<Segment> {
    match content {
        Content::Code => Some(Segment::Code),
        Content::Constants
        | Content::Unwind
        | Content::Note
        | Content::Constructors
        | Content::Destructors => Some(Segment::Constants),
        Content::Data | Content::Zeros => Some(Segment::Data),
        Content::ThreadData | Content::ThreadZeros => Some(Segment::Threads),
        Content::Debug => None,
    }
}

/// Offsets in the mapping, from a start that has the alignment `align`.
#[derive(Default)]
struct Plan {
    align: usize,
    /// Where each segment starts, and where the last ends.
    bounds: [usize; 5],
    sections: Vec<usize>,
    commons: Map<usize, usize>,
    stubs: usize,
    cells: usize,
}

impl Plan {
    fn new(image: &Image) -> Self {
        let align = image
            .sections
            .iter()
            .map(|section| section.align)
            .chain(image.entries.iter().map(|entry| entry.align))
            .max();
        let mut plan = Self {
            align: PAGE.max(align.unwrap_or(1) as usize),
            sections: vec![0; image.sections.len()],
            ..Self::default()
        };
        let mut end = 0usize;
        let mut take = |size: usize, align: usize| {
            let start = end.next_multiple_of(align);
            end = start.saturating_add(size).min(usize::MAX / 2);
            start
        };
        for current in [Segment::Code, Segment::Constants, Segment::Data, Segment::Threads] {
            plan.bounds[current as usize] = take(0, plan.align);
            for (index, section) in image
                .sections
                .iter()
                .enumerate()
                .filter(|(_, section)| segment(section.content) == Some(current))
            {
                // Four zeros end a list of frame descriptions.
                plan.sections[index] = take(
                    section.size as usize + 4 * usize::from(section.content == Content::Unwind),
                    section.align as usize,
                );
            }
            match current {
                Segment::Code => plan.stubs = take(STUB_BYTES * image.entries.len(), 16),
                Segment::Constants => plan.cells = take(8 * image.entries.len(), 8),
                Segment::Data => {
                    let commons =
                        image.entries.iter().enumerate().filter(|(_, entry)| {
                            entry.linkage == Linkage::Common && entry.position.is_none()
                        });
                    plan.commons = commons
                        .map(|(index, entry)| (index, take(entry.size as usize, entry.align as usize)))
                        .collect();
                }
                Segment::Threads => plan.bounds[4] = take(0, 1),
            }
        }
        plan
    }
}

impl Program {
    /// Compiles `module` into memory, and runs its constructors. What it does not define comes from this
    /// process, or from the system's C, maths, C++, OpenMP and compiler runtime libraries.
    ///
    /// # Safety
    ///
    /// The constructors and destructors must be sound to run in this process. Nothing may use the program's code
    /// or data after it is dropped, so one that calls `atexit` or leaves threads running must never be.
    pub unsafe fn load(module: &Module, options: &Options) -> Result<Self, Error> {
        let symbols = Symbols::new(module, Destination::Memory)?;
        let image = Image::new(&symbols, jobs::compile_all(&symbols, options)?, options)?;
        host::check(&image.features)?;
        let plan = Plan::new(&image);
        let mut memory = MmapMut::map_anon(plan.bounds[4] + plan.align)?;
        let slack = memory.as_ptr().align_offset(plan.align);
        let (base, bytes) = (memory.as_ptr() as usize + slack, &mut memory[slack..]);
        let linker = Linker::new(&image, &plan, base);
        linker.fill(bytes)?;
        let protect = |segment: Segment, rights| {
            host::protect(
                base + plan.bounds[segment as usize]..base + plan.bounds[segment as usize + 1],
                rights,
            )
        };
        protect(Segment::Code, libc::PROT_READ | libc::PROT_EXEC)?;
        for (index, _) in
            image.entries.iter().enumerate().filter(|(_, entry)| entry.role == Role::IndirectFunction)
        {
            // SAFETY: the caller vouches for the module, and a resolver has this type.
            let address = linker.defined(index).map_or(
                0,
                |resolver| unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver) }(),
            );
            bytes[plan.cells + 8 * index..][..8].copy_from_slice(&address.to_le_bytes());
        }
        protect(Segment::Constants, libc::PROT_READ)?;
        let (constructors, destructors) =
            (linker.list(bytes, Content::Constructors), linker.list(bytes, Content::Destructors));
        let frames = image
            .sections
            .iter()
            .position(|section| section.content == Content::Unwind)
            .map(|index| base + plan.sections[index]);
        let is_exported = |&index: &usize| {
            image.entries[index].role != Role::ThreadLocal && linker.defined(index).is_some()
        };
        let exports = (0..image.entries.len())
            .filter(is_exported)
            .map(|index| Ok((image.entries[index].name.to_vec(), linker.address(index)?)));
        let exports = exports.collect::<Result<_, Error>>()?;
        // SAFETY: the descriptions are complete, and stay mapped until `drop` withdraws them.
        frames.inspect(|&frames| unsafe { host::__register_frame(frames) });
        let program =
            Self { memory, exports, destructors, frames, handle: base, _thread_locals: linker.thread_locals };
        // SAFETY: the caller vouches for the constructors.
        constructors.into_iter().for_each(|address| unsafe { call(address) });
        Ok(program)
    }

    /// Fails if [`Self::load`] would for the module's or the machine's sake, and runs none of the module.
    pub fn check(module: &Module, options: &Options) -> Result<(), Error> {
        let symbols = Symbols::new(module, Destination::Memory)?;
        let image = Image::new(&symbols, jobs::compile_all(&symbols, options)?, options)?;
        host::check(&image.features)?;
        let plan = Plan::new(&image);
        let linker = Linker::new(&image, &plan, 0);
        let mut patches = image.sections.iter().flat_map(|section| &section.relocations);
        patches.try_for_each(|patch| {
            if let Referent::Symbol(index) = patch.to { linker.address(index).map(drop) } else { Ok(()) }
        })
    }

    /// The address of a function or variable that the module defines, which is valid until the program is dropped.
    pub fn address(&self, name: &str) -> Option<*const u8> {
        self.exports.get(name.as_bytes()).map(|&address| self.memory.as_ptr().with_addr(address))
    }

    /// Calls `main` and ends the process as a C program ends. Returns only if there is no `main`.
    ///
    /// # Safety
    ///
    /// The program must be sound to run in this process.
    pub unsafe fn run_main(self, args: &[CString]) -> Error {
        let Some(main) = self.address("main") else { return Error::Unresolved("main".to_owned()) };
        let mut pointers: Vec<*const c_char> =
            args.iter().map(|arg| arg.as_ptr()).chain([std::ptr::null()]).collect();
        // SAFETY: the caller vouches for the code. `self` and the arguments outlive it, as `exit` does not return.
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            for &destructor in &self.destructors {
                libc::atexit(std::mem::transmute::<usize, extern "C" fn()>(destructor));
            }
            let main = std::mem::transmute::<
                *const u8,
                extern "C" fn(c_int, *mut *const c_char, *const *const c_char) -> c_int,
            >(main);
            libc::exit(main(args.len() as c_int, pointers.as_mut_ptr(), host::environ))
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: whoever loaded the program has vouched for its destructors, and for the end of its use.
        unsafe {
            host::__cxa_finalize(self.handle);
            self.destructors.iter().rev().for_each(|&address| call(address));
            self.frames.inspect(|&frames| host::__deregister_frame(frames));
        }
    }
}

/// # Safety
///
/// `address` must be that of a function which needs no arguments.
unsafe fn call(address: usize) {
    // SAFETY: as above.
    unsafe { std::mem::transmute::<usize, extern "C" fn()>(address)() }
}

struct Linker<'a> {
    image: &'a Image<'a>,
    plan: &'a Plan,
    base: usize,
    thread_locals: Box<[Variable]>,
}

impl<'a> Linker<'a> {
    fn new(image: &'a Image<'a>, plan: &'a Plan, base: usize) -> Self {
        let linker = Self { image, plan, base, thread_locals: Box::default() };
        let template = Template::new(base + plan.bounds[3], plan.bounds[4] - plan.bounds[3], plan.align);
        let variable =
            |index: usize| Variable::new(template, linker.defined(index), &image.entries[index].name);
        Self { thread_locals: (0..image.entries.len()).map(variable).collect(), ..linker }
    }

    /// The address of an entry that the image defines.
    fn defined(&self, index: usize) -> Option<usize> {
        let own = self.image.entries[index]
            .position
            .map(|position| self.plan.sections[position.section.0] + position.offset as usize);
        own.or(self.plan.commons.get(&index).copied()).map(|offset| self.base + offset)
    }

    fn stub(&self, index: usize) -> usize {
        self.base + self.plan.stubs + STUB_BYTES * index
    }

    /// What the symbol stands for. For a thread-local, that is the argument for `__tls_get_addr`.
    fn address(&self, index: usize) -> Result<usize, Error> {
        let entry = &self.image.entries[index];
        let found = match (entry.role, self.defined(index), &*entry.name) {
            (Role::IndirectFunction, ..) => Some(self.stub(index)),
            (Role::ThreadLocal, own, name) => {
                own.or_else(|| host::find(name)).map(|_| &raw const self.thread_locals[index] as usize)
            }
            (_, Some(address), _) => Some(address),
            (_, _, b"__dso_handle") => Some(self.base),
            (_, _, b"__tls_get_addr") => Some(threads::address_in_this_thread as *const () as usize),
            (_, _, name) => host::find(name),
        };
        found
            .or((entry.linkage == Linkage::ExternWeak).then_some(0))
            .ok_or_else(|| Error::Unresolved(String::from_utf8_lossy(&entry.name).into_owned()))
    }

    fn fill(&self, bytes: &mut [u8]) -> Result<(), Error> {
        let (plan, mut addresses) = (self.plan, vec![None; self.image.entries.len()]);
        for (section, &start) in self
            .image
            .sections
            .iter()
            .zip(&plan.sections)
            .filter(|(section, _)| segment(section.content).is_some())
        {
            bytes[start..][..section.bytes.len()].copy_from_slice(&section.bytes);
            for patch in &section.relocations {
                let at = start + patch.offset as usize;
                let target = match patch.to {
                    Referent::Section(section) => self.base + plan.sections[section.0],
                    Referent::Symbol(index) => {
                        let address = addresses[index].map_or_else(|| self.address(index), Ok)?;
                        addresses[index] = Some(address);
                        match patch.kind {
                            Relocation::Cell | Relocation::ThreadIndex => self.base + plan.cells + 8 * index,
                            Relocation::Call if self.defined(index).is_none() => self.stub(index),
                            _ => address,
                        }
                    }
                };
                let value = (target as i64).wrapping_add(patch.addend);
                let (value, width) = match patch.kind {
                    Relocation::Absolute(width) => (value, width),
                    kind => (
                        value.wrapping_sub((self.base + at) as i64),
                        if kind == Relocation::Relative(8) { 8 } else { 4 },
                    ),
                };
                if width < 8 && i32::try_from(value).is_err() {
                    return Err(Error::unsupported(
                        &section.name,
                        "in memory, an address that needs more than its 32 bits",
                    ));
                }
                bytes[at..][..width.into()].copy_from_slice(&value.to_le_bytes()[..width.into()]);
            }
        }
        for (index, address) in addresses.into_iter().enumerate() {
            let (stub, cell) = (plan.stubs + STUB_BYTES * index, plan.cells + 8 * index);
            // `jmp [rip + distance]`
            bytes[stub..][..6]
                .copy_from_slice(&[&[0xff, 0x25], &((cell - stub - 6) as u32).to_le_bytes()[..]].concat());
            bytes[cell..][..8].copy_from_slice(&address.unwrap_or(0).to_le_bytes());
        }
        Ok(())
    }

    /// The constructors or destructors, by priority. Those without one come last.
    fn list(&self, bytes: &[u8], content: Content) -> Vec<usize> {
        let mut sections: Vec<_> = self
            .image
            .sections
            .iter()
            .zip(&self.plan.sections)
            .filter(|(section, _)| section.content == content)
            .collect();
        sections.sort_by_key(|&(section, start)| (!section.name[1..].contains(&b'.'), &section.name, start));
        let words = sections
            .into_iter()
            .flat_map(|(section, &start)| bytes[start..][..section.bytes.len()].as_chunks().0);
        words.map(|&word| usize::from_le_bytes(word)).collect()
    }
}
