//! Asking the system for huge pages.
#![allow(unsafe_code)]

/// An empty vector that will be filled to about `capacity`.
///
/// A large one gets huge pages where the system has them. Faulting small pages in one by one
/// otherwise costs more than filling them.
pub(crate) fn large_vec<T>(capacity: usize) -> Vec<T> {
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
    let mut vector = Vec::<T>::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = vector.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let length = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length != 0 {
            // SAFETY: the range lies inside the vector's allocation, and this advice changes no
            // byte. It is only advice, so a refusal does no harm.
            _ = unsafe { rustix::mm::madvise(start.add(skipped).cast(), length, rustix::mm::Advice::LinuxHugepage) };
        }
    }
    vector
}
