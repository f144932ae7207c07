//! Building the tree of frames of a sample or heap profile.

use hashbrown::HashMap;

use super::{Breakdown, FunctionShape, NameSpan, ProfiledFunction, StackFrame, to_u32};
use crate::diagnostic::Result;

/// Adds frames, and the functions that they name, to a breakdown. Calls from one frame to one function become one.
pub(super) struct StackBuilder<'a> {
    pub breakdown: &'a mut Breakdown,
    frames: HashMap<FrameKey, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FrameKey {
    pub caller: Option<u32>,
    pub md5: u64,
    pub is_inlined: bool,
}

/// What to call a function.
pub(super) enum FunctionLabel<'a> {
    Name(&'a [u8]),
    /// Its MD5, written as LLVM writes it for this kind of profile.
    Hash(String),
}

impl<'a> StackBuilder<'a> {
    pub fn new(breakdown: &'a mut Breakdown) -> Self {
        breakdown.names.push(Vec::new());
        Self { breakdown, frames: HashMap::new() }
    }

    /// The index of a frame. `label` is called only for a new function.
    pub fn frame<'n>(&mut self, key: FrameKey, label: impl FnOnce() -> FunctionLabel<'n>) -> Result<u32> {
        if let Some(&index) = self.frames.get(&key) {
            return Ok(index);
        }
        let FrameKey { caller, md5, is_inlined } = key;
        let index = to_u32(self.breakdown.frames.len())?;
        let function = to_u32(self.function(md5, label)?)?;
        self.breakdown.frames.push(StackFrame { caller, function, is_inlined, checksum: None, own: 0, objects: 0 });
        self.frames.insert(key, index);
        Ok(index)
    }

    fn function<'n>(&mut self, md5: u64, label: impl FnOnce() -> FunctionLabel<'n>) -> Result<usize> {
        if let Some(known) = self.breakdown.index_of(md5) {
            return Ok(known as usize);
        }
        let label = label();
        let text = match &label {
            FunctionLabel::Name(name) => name,
            FunctionLabel::Hash(digits) => digits.as_bytes(),
        };
        let names = &mut self.breakdown.names;
        let name = NameSpan { block: 0, start: to_u32(names[0].len())?, length: to_u32(text.len())? };
        names[0].extend_from_slice(text);
        self.breakdown.insert(ProfiledFunction {
            md5,
            stable_key: md5,
            total: 0,
            own: 0,
            shape: FunctionShape::default(),
            name,
            is_top_level: false,
            has_several_shapes: false,
            is_named: matches!(label, FunctionLabel::Name(_)),
        })?;
        Ok(self.breakdown.functions.len() - 1)
    }

    /// Adds counts that lie in a frame's own code.
    pub fn add_own(&mut self, frame: u32, count: u64) {
        let frame = &mut self.breakdown.frames[frame as usize];
        let function = &mut self.breakdown.functions[frame.function as usize];
        frame.own = frame.own.saturating_add(count);
        function.own = function.own.saturating_add(count);
    }

    /// Adds counts that lie in a frame that is not inlined, or in its inlinees.
    pub fn add_total(&mut self, frame: u32, count: u64) {
        let function = &mut self.breakdown.functions[self.breakdown.frames[frame as usize].function as usize];
        function.total = function.total.saturating_add(count);
        function.is_top_level = true;
    }
}
