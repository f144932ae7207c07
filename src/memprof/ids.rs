//! Checking that inputs agree on what each frame id and stack id stands for.
//!
//! Only the indexed versions 0 to 2 store ids; in other inputs they follow from the content. So
//! nothing is hashed here until an input with stored ids arrives.

use std::sync::Arc;

use hashbrown::HashMap;

use super::stacks::{Stacks, Translation};
use crate::diagnostic::{Error, ErrorKind, Result};

/// The meaning that an input gives to an id.
#[derive(Clone)]
pub(super) struct Claim {
    pub id: Id,
    /// Of the frame or stack.
    pub index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Frame(u64),
    Stack(u64),
}

/// How many frames and listed stacks there were after an input that brought new ones.
#[derive(Clone, Default)]
struct Mark {
    input: Arc<str>,
    frames: usize,
    stacks: usize,
}

/// Which input brought each frame and stack of a [`Stacks`], and under which ids.
#[derive(Clone, Default)]
pub(super) struct Ids {
    marks: Vec<Mark>,
    /// The marks whose frames and stacks have had their computed ids claimed.
    claimed_marks: usize,
    frame_ids: Vec<u64>,
    claims: Vec<(Claim, Arc<str>)>,
    places: HashMap<Id, usize>,
}

impl Ids {
    /// For the stacks of one input.
    pub fn of_input(input: &Arc<str>, stacks: &Stacks, stored: Vec<Claim>) -> Self {
        let mut ids =
            Self { claims: stored.into_iter().map(|claim| (claim, input.clone())).collect(), ..Self::default() };
        ids.mark(input, stacks);
        ids
    }

    /// Credits `input` with what is new in `stacks`.
    pub fn mark(&mut self, input: &Arc<str>, stacks: &Stacks) {
        let mark = Mark { input: input.clone(), frames: stacks.frames().len(), stacks: stacks.listed().len() };
        if self.marks.last().is_none_or(|last| (last.frames, last.stacks) != (mark.frames, mark.stacks)) {
            self.marks.push(mark);
        }
    }

    /// Copies all of `from`, which `other` describes, to `to`, which this describes.
    pub fn import(&mut self, other: Self, from: &Stacks, to: &mut Stacks) -> Result<Translation> {
        let mut translation = Translation::default();
        let mut start = Mark::default();
        if !other.claims.is_empty() {
            self.claim_computed_ids(to)?;
        }
        for end in other.marks {
            translation.copy(from, to, start.frames..end.frames, start.stacks..end.stacks);
            self.mark(&end.input, to);
            start = end;
        }
        for (Claim { id, index }, input) in other.claims {
            let index = match id {
                Id::Frame(_) => to.add_frame(from.frames()[index as usize]),
                Id::Stack(_) => translation.stack(from, to, index),
            };
            self.claim(Claim { id, index }, input)?;
        }
        Ok(translation)
    }

    /// Checks what is new in `stacks` against the stored ids, if there have been any.
    pub fn check(&mut self, stacks: &Stacks) -> Result<()> {
        if self.claims.is_empty() { Ok(()) } else { self.claim_computed_ids(stacks) }
    }

    fn claim_computed_ids(&mut self, stacks: &Stacks) -> Result<()> {
        while let Some(end) = self.marks.get(self.claimed_marks).cloned() {
            for index in self.frame_ids.len()..end.frames {
                self.frame_ids.push(stacks.frames()[index].id());
                self.claim(Claim { id: Id::Frame(self.frame_ids[index]), index: index as u32 }, end.input.clone())?;
            }
            let start = self.marks[..self.claimed_marks].last().map_or(0, |mark| mark.stacks);
            for &index in &stacks.listed()[start..end.stacks] {
                self.claim(Claim { id: Id::Stack(stacks.id(index, &self.frame_ids)), index }, end.input.clone())?;
            }
            self.claimed_marks += 1;
        }
        Ok(())
    }

    fn claim(&mut self, claim: Claim, input: Arc<str>) -> Result<()> {
        let place = *self.places.entry(claim.id).or_insert(self.claims.len());
        match self.claims.get(place) {
            None => self.claims.push((claim, input)),
            Some((known, _)) if known.index == claim.index => {}
            Some((_, first)) => {
                let (what, id) = match claim.id {
                    Id::Frame(id) => ("frame", id),
                    Id::Stack(id) => ("call stack", id),
                };
                let cause = format_args!("{what} to id mapping mismatch: id {id:#x} is another {what} in {first}");
                return Err(Error::new(ErrorKind::Incompatible, cause).in_file(input));
            }
        }
        Ok(())
    }
}
