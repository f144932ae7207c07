//! The counts in and below each frame, and in all the stacks that pass through each function.

use hashbrown::HashMap;

use crate::inspect::explain::Breakdown;

pub(super) struct StackTotals {
    /// The counts in and below each frame.
    pub of_frames: Vec<u128>,
    /// The counts in all stacks through each function, by its MD5. A stack that passes through a function twice counts once.
    pub of_functions: HashMap<u64, u128>,
}

/// A step of the walk over the tree of frames.
enum FrameVisit {
    Enter(usize),
    Leave(usize),
}

impl StackTotals {
    pub fn of(profile: &Breakdown) -> Self {
        let frames = &profile.frames;
        let mut of_frames: Vec<_> = frames.iter().map(|frame| u128::from(frame.own)).collect();
        let mut callees = vec![Vec::new(); frames.len()];
        let mut visits = Vec::new();
        for (index, frame) in frames.iter().enumerate().rev() {
            match frame.caller {
                Some(caller) => {
                    of_frames[caller as usize] += of_frames[index];
                    callees[caller as usize].push(index);
                }
                None => visits.push(FrameVisit::Enter(index)),
            }
        }

        let mut of_functions = HashMap::new();
        // How often each function is on the stack that the walk has reached.
        let mut on_stack = vec![0u32; profile.functions.len()];
        while let Some(visit) = visits.pop() {
            match visit {
                FrameVisit::Enter(index) => {
                    let function = frames[index].function as usize;
                    if on_stack[function] == 0 {
                        *of_functions.entry(profile.functions[function].md5).or_default() += of_frames[index];
                    }
                    on_stack[function] += 1;
                    visits.push(FrameVisit::Leave(function));
                    visits.extend(callees[index].iter().map(|&callee| FrameVisit::Enter(callee)));
                }
                FrameVisit::Leave(function) => on_stack[function] -= 1,
            }
        }
        Self { of_frames, of_functions }
    }
}
