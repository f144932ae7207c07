//! A profile's stacks in the formats of other tools.

mod folded;
mod pprof;

pub(crate) use self::folded::write_folded;
pub(crate) use self::pprof::write_pprof;
use super::Breakdown;
use crate::inspect::report::NameSearch;

/// A stack that has counts of its own.
#[derive(Clone, Copy)]
struct ExportedStack {
    /// Its innermost frame. It is `None` in an instrumentation profile, where each stack is one function.
    frame: Option<u32>,
    function: u32,
    count: u64,
    objects: u64,
}

/// The stacks of a profile that are to be written.
pub(crate) struct ExportedStacks<'a> {
    profile: &'a Breakdown,
    stacks: Vec<ExportedStack>,
}

impl<'a> ExportedStacks<'a> {
    /// With a pattern, only the stacks that pass through a function that matches it.
    pub fn new(profile: &'a Breakdown, pattern: Option<&NameSearch>) -> Self {
        let matches = |function: u32| {
            let function = &profile.functions[function as usize];
            pattern.is_none_or(|pattern| pattern.matches(profile.name(function), function.md5))
        };
        let mut stacks = Vec::new();
        if profile.frames.is_empty() {
            for (index, function) in (0..).zip(&profile.functions) {
                if function.own != 0 && matches(index) {
                    stacks.push(ExportedStack { frame: None, function: index, count: function.own, objects: 0 });
                }
            }
            stacks.sort_by_key(|stack| profile.name(&profile.functions[stack.function as usize]));
            return Self { profile, stacks };
        }
        let matching: Vec<_> = (0..).zip(&profile.functions).map(|(index, _)| matches(index)).collect();
        let mut is_chosen = Vec::with_capacity(profile.frames.len());
        for (index, frame) in (0..).zip(&profile.frames) {
            let chosen = matching[frame.function as usize] || frame.caller.is_some_and(|at| is_chosen[at as usize]);
            is_chosen.push(chosen);
            if chosen && (frame.own != 0 || frame.objects != 0) {
                let function = frame.function;
                let count = frame.own;
                let objects = frame.objects;
                stacks.push(ExportedStack { frame: Some(index), function, count, objects });
            }
        }
        Self { profile, stacks }
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// The indices of the functions on a stack, innermost first.
    fn functions(&self, stack: &ExportedStack) -> impl Iterator<Item = u32> {
        let caller = |frame: &u32| self.profile.frames[*frame as usize].caller;
        let callers = std::iter::successors(stack.frame.as_ref().and_then(caller), caller);
        [stack.function].into_iter().chain(callers.map(|frame| self.profile.frames[frame as usize].function))
    }

    /// For each function, whether it is on any of the stacks.
    fn used_functions(&self) -> Vec<bool> {
        let mut used = vec![false; self.profile.functions.len()];
        for function in self.stacks.iter().flat_map(|stack| self.functions(stack)) {
            used[function as usize] = true;
        }
        used
    }
}
