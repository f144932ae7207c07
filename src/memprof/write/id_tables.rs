//! The tables of versions 0 to 2, which know frames and stacks by hashes of their content.

use std::ops::Range;

use rayon::prelude::*;

use super::survey::SiteSurvey;
use super::table::TableLayout;
use super::windows::{Unfilled, WindowItems};
use crate::diagnostic::Result;
use crate::memprof::chains::{KeySize, in_file_order};
use crate::memprof::data::HeapData;
use crate::memprof::records::RecordOrder;
use crate::memprof::stacks::{EMPTY_STACK, Frame, FrameIndex, StackIndex, StackTree, truncated_blake3};
use crate::memprof::version::Version;
use crate::system::{Region, Resources};

/// So many hashes are worth a task.
const HASHES_PER_TASK: usize = 1024;

/// The used frames and stacks, and their ids.
pub(super) struct ContentIds {
    /// The used frames in the order of the file. The stacks are listed only from version 2 on, since they have no table
    /// before.
    frames: Vec<FrameIndex>,
    stacks: Vec<StackIndex>,
    /// The id of each frame and of each stack, by its index in the tree.
    frame_ids: Vec<u64>,
    pub stack_ids: Vec<u64>,
}

pub(super) struct IdTables {
    frames: TableLayout,
    stacks: Option<TableLayout>,
}

impl ContentIds {
    pub fn new(data: &HeapData, survey: &SiteSurvey, version: Version) -> Self {
        let tree = &data.stacks;
        let mut stacks = if data.records.order == RecordOrder::Inserted {
            survey.stacks_as_met(data)
        } else {
            (0..).zip(survey.used_stacks(data)).filter_map(|(stack, is_used)| is_used.then_some(stack)).collect()
        };
        let mut frames = frames_as_met(tree, &stacks);
        let frame_ids: Vec<_> = tree.frames.par_iter().with_min_len(HASHES_PER_TASK).map(|frame| frame.id()).collect();

        let mut stack_ids = Vec::new();
        if version == Version::V2 {
            let stack_id = |ids: &mut Vec<[u8; 8]>, &stack| {
                ids.clear();
                ids.extend(tree.walk(stack).map(|frame| frame_ids[frame as usize].to_le_bytes()));
                truncated_blake3(ids.as_flattened())
            };
            let ids: Vec<_> = stacks.par_iter().with_min_len(HASHES_PER_TASK).map_init(Vec::new, stack_id).collect();
            stack_ids.resize(tree.nodes.len(), 0);
            for (&stack, id) in stacks.iter().zip(ids) {
                stack_ids[stack as usize] = id;
            }
        } else {
            stacks = Vec::new();
        }

        for (items, ids) in [(&mut frames, &frame_ids), (&mut stacks, &stack_ids)] {
            let id = |item: u32| ids[item as usize];
            if data.records.order != RecordOrder::Inserted {
                items.par_sort_unstable_by_key(|&item| id(item));
            }
            *items = in_file_order(items, id);
        }
        Self { frames, stacks, frame_ids, stack_ids }
    }

    /// Lays the tables out from `offset` on.
    pub fn place(&self, tree: &StackTree, version: Version, offset: u64) -> Result<IdTables> {
        let keys = |items: &[u32], ids: &[u64]| items.iter().map(|&item| ids[item as usize]).collect();
        let frame_size = |_| Frame::SIZE as u64;
        let frames = TableLayout::new(offset, keys(&self.frames, &self.frame_ids), KeySize::Stated, frame_size)?;
        if version != Version::V2 {
            return Ok(IdTables { frames, stacks: None });
        }
        let stack_size = |place: usize| 8 * u64::from(tree.depth(self.stacks[place]));
        let stacks = TableLayout::new(frames.end(), keys(&self.stacks, &self.stack_ids), KeySize::Implied, stack_size)?;
        Ok(IdTables { frames, stacks: Some(stacks) })
    }

    #[inline]
    pub fn put_frame_ids(&self, tree: &StackTree, stack: StackIndex, out: &mut Unfilled<'_>) {
        for frame in tree.walk(stack) {
            out.put_word(self.frame_ids[frame as usize]);
        }
    }
}

/// The frames of `stacks`, each where it is first met from a leaf up.
fn frames_as_met(tree: &StackTree, stacks: &[StackIndex]) -> Vec<FrameIndex> {
    let mut is_node_met = vec![false; tree.nodes.len()];
    let mut is_frame_met = vec![false; tree.frames.len()];
    let mut frames = Vec::new();
    for mut stack in stacks.iter().copied() {
        while stack != EMPTY_STACK && !std::mem::replace(&mut is_node_met[stack as usize], true) {
            let node = tree.nodes[stack as usize];
            if !std::mem::replace(&mut is_frame_met[node.frame as usize], true) {
                frames.push(node.frame);
            }
            stack = node.callers;
        }
    }
    frames
}

impl IdTables {
    /// The offsets of both tables for the header.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        [&self.frames].into_iter().chain(&self.stacks).flat_map(TableLayout::offsets)
    }

    pub fn end(&self) -> u64 {
        self.stacks.as_ref().unwrap_or(&self.frames).end()
    }

    /// Fills the front of `region` with them.
    pub fn fill(
        &self,
        ids: &ContentIds,
        tree: &StackTree,
        region: &mut Region<'_>,
        resources: &Resources,
    ) -> Result<()> {
        let put_frame = |place: usize, out: &mut Unfilled<'_>| {
            out.put(&tree.frames[ids.frames[place] as usize].to_bytes());
        };
        self.frames.fill(&IdChains(&self.frames, put_frame), region, resources)?;
        let Some(stacks) = &self.stacks else { return Ok(()) };
        let put_stack = |place: usize, out: &mut Unfilled<'_>| ids.put_frame_ids(tree, ids.stacks[place], out);
        stacks.fill(&IdChains(stacks, put_stack), region, resources)
    }
}

/// The items of a table, with a function that puts the data of each.
struct IdChains<'a, F>(&'a TableLayout, F);

impl<F: Fn(usize, &mut Unfilled<'_>) + Sync> WindowItems for IdChains<'_, F> {
    type Buffer = ();

    fn count(&self) -> usize {
        self.0.len()
    }

    fn size(&self, place: usize) -> u64 {
        self.0.item_size(place)
    }

    fn fill(&self, places: Range<usize>, _: &mut (), out: &mut Unfilled<'_>) -> Result<()> {
        let Self(table, put_data) = self;
        for place in places {
            table.put_head(place, out);
            put_data(place, out);
        }
        Ok(())
    }
}
