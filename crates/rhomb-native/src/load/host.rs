//! What the loader asks of the machine and of the C library.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ops::Range;

use rhomb_target::X86Features;

use crate::Error;

/// Where a symbol that this process lacks is looked for. A library is loaded only when the search reaches it.
const LIBRARIES: [&CStr; 5] =
    [c"libm.so.6", c"libgcc_s.so.1", c"libstdc++.so.6", c"libgomp.so.1", c"libatomic.so.1"];

unsafe extern "C" {
    pub static environ: *const *const c_char;
    pub fn __register_frame(descriptions: usize);
    pub fn __deregister_frame(descriptions: usize);
    pub fn __cxa_finalize(handle: usize);
}

/// Fails if code with these features cannot run here.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub fn check(needed: &[X86Features]) -> Result<(), Error> {
    use rhomb_target::VectorLevel;
    let lacking = |features: &X86Features| {
        let has_avx512 = is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq");
        let all = [
            (features.level >= VectorLevel::Avx512, has_avx512, "AVX-512"),
            (features.level >= VectorLevel::Avx2, is_x86_feature_detected!("avx2"), "AVX2"),
            (features.level >= VectorLevel::Avx, is_x86_feature_detected!("avx"), "AVX"),
            (features.level >= VectorLevel::Sse4, is_x86_feature_detected!("sse4.2"), "SSE4.2"),
            (features.fma, is_x86_feature_detected!("fma"), "FMA"),
            (features.bmi, is_x86_feature_detected!("bmi1"), "BMI1"),
            (features.bmi2, is_x86_feature_detected!("bmi2"), "BMI2"),
            (features.lzcnt, is_x86_feature_detected!("lzcnt"), "LZCNT"),
        ];
        all.into_iter().find(|&(is_needed, is_there, _)| is_needed && !is_there).map(|(.., name)| name)
    };
    needed.iter().find_map(lacking).map_or(Ok(()), |name| Err(Error::WrongMachine(name)))
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
pub fn check(_: &[X86Features]) -> Result<(), Error> {
    Err(Error::WrongMachine("Linux on x86-64"))
}

/// The address of a symbol from outside the module. For a thread-local, it is that in the calling thread.
pub fn find(name: &[u8]) -> Option<usize> {
    // These are linked into each program, and are in no shared library.
    match name {
        b"atexit" => return Some(libc::atexit as *const () as usize),
        b"pthread_atfork" => return Some(libc::pthread_atfork as *const () as usize),
        _ => {}
    }
    let name = CString::new(name).ok()?;
    // SAFETY: the names end in a zero, and these libraries are safe to load.
    let libraries = LIBRARIES
        .iter()
        .map(|library| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) });
    let mut handles = [libc::RTLD_DEFAULT].into_iter().chain(libraries.filter(|handle| !handle.is_null()));
    // SAFETY: each handle is valid, and is never closed.
    handles.find_map(|handle| {
        Some(unsafe { libc::dlsym(handle, name.as_ptr()) } as usize).filter(|&address| address != 0)
    })
}

/// Sets the rights of whole pages of the loader's own mapping.
pub fn protect(pages: Range<usize>, rights: c_int) -> std::io::Result<()> {
    // SAFETY: the loader writes to none of these pages afterwards.
    match unsafe { libc::mprotect(pages.start as *mut _, pages.len(), rights) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
