//! Merging sample profiles.

use std::path::Path;

use super::function::{Function, Name};
use super::kind::Kind;
use super::options::MergeOptions;
use super::profile::Profile;
use super::read::{contents_of_function, contents_of_symbol};
use super::sum::{CheckedSamples, SampleSum};
use crate::diagnostic::Result;
use crate::profile::{DIRECT_INPUT, Input, MergeRules, RunningMerge, Weight};
use crate::system::{Memory, Resources};

/// Adds up sample profiles. What does not fit within the memory limit goes to temporary files.
///
/// An input is checked whole first, so after an error nothing of it has been merged. A large
/// input is spread over rayon's threads; [`fleet`](crate::fleet) also reads many at once.
pub struct Merger {
    merge: RunningMerge<SampleSum>,
    /// What [`Self::add_kind`] has said.
    direct_kind: Kind,
    /// Inputs added through the public methods.
    inputs: u64,
}

impl Merger {
    /// A merger that holds nothing yet, with the default rules and memory limit.
    pub fn new(options: MergeOptions) -> Self {
        Self::with_rules(options, MergeRules::default(), &Memory::default())
    }

    /// The same with other rules, or another limit.
    pub fn with_rules(options: MergeOptions, rules: MergeRules, memory: &Memory) -> Self {
        let resources = Resources::new(memory.budget());
        let sum = SampleSum::new(options, rules.clone(), &resources);
        Self { merge: RunningMerge::new(sum, &rules, &resources.budget), direct_kind: Kind::default(), inputs: 0 }
    }

    /// Adds a profile in any of the sample formats `weight` times.
    pub fn add_file(&mut self, path: impl AsRef<Path>, weight: u64) -> Result<()> {
        let order = self.next_order();
        self.merge.add_file(path.as_ref(), order, Weight::whole(weight)?)
    }

    /// Adds a profile that is in memory. `name` is what messages call it.
    pub fn add_bytes(&mut self, name: &str, bytes: &[u8], weight: u64) -> Result<()> {
        self.add_scaled(name, bytes, Weight::whole(weight)?)
    }

    /// The same with a weight that need not be whole. The sum is rounded once, when the merge ends.
    ///
    /// ```
    /// # use profweld::sample::{MergeOptions, Merger};
    /// let mut merger = Merger::new(MergeOptions::default());
    /// for _ in 0..10 {
    ///     merger.add_scaled("host", b"main:1:0\n 1: 1\n", "0.3".parse()?)?;
    /// }
    /// assert_eq!(merger.finish()?.summary()?.total, 3);
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn add_scaled(&mut self, name: &str, bytes: &[u8], weight: Weight) -> Result<()> {
        let order = self.next_order();
        self.merge.add_input(&Input::new(name, bytes, order, weight))
    }

    /// Adds one function `weight` times.
    ///
    /// With callers it is context-sensitive, and with a checksum probe-based; see also [`Self::add_kind`]. A line
    /// offset above 65,535 is refused, since LLVM could not read it.
    ///
    /// A profile that is taken apart comes back whole:
    ///
    /// ```
    /// # use profweld::sample::{MergeOptions, Merger};
    /// # let mut merger = Merger::new(MergeOptions::default());
    /// # merger.add_bytes("host", b"[main]:9:1\n 1: 9 parse:4\n[main:1 @ parse]:70:4\n 1: 70\n", 1)?;
    /// # let profile = merger.finish()?;
    /// let mut merger = Merger::new(MergeOptions::default());
    /// merger.add_kind(profile.kind());
    /// profile.functions().try_for_each(|function| merger.add_function(&function?, 1))?;
    /// profile.symbols().try_for_each(|symbol| merger.add_symbol(&symbol?))?;
    /// profile.md5_symbols().try_for_each(|md5| merger.add_md5_symbol(md5?))?;
    /// assert_eq!(merger.finish()?.contexts("parse")?, profile.contexts("parse")?);
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn add_function(&mut self, function: &Function, weight: u64) -> Result<()> {
        let contents = contents_of_function(function, self.direct_kind, self.merge.sum()?.read_options())?;
        let input = Input::new(DIRECT_INPUT, &[], self.next_order(), Weight::whole(weight)?);
        self.merge.add_in_order(CheckedSamples::of_contents(contents), &input)
    }

    /// Says of what kind the functions are that are added directly from now on.
    ///
    /// The root of a context-sensitive profile needs this, since it has no callers to show it.
    pub fn add_kind(&mut self, kind: Kind) {
        self.direct_kind = self.direct_kind.union(kind);
    }

    /// Adds a name to the symbol list, which tells a function that never ran from a new one.
    pub fn add_symbol(&mut self, name: &[u8]) -> Result<()> {
        self.add_to_symbol_list(&Name::Text(name.to_vec()))
    }

    /// The same for a name of which only the MD5 is known.
    pub fn add_md5_symbol(&mut self, md5: u64) -> Result<()> {
        self.add_to_symbol_list(&Name::Md5(md5))
    }

    /// Adds all that `other` holds, after this merger's inputs.
    ///
    /// Its names stay as its own remapping left them.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        // Which shape has the most counts is known only when both mergers have been added up.
        for profile in self.merge.admit_all_of(other.merge)?.finish_by_shape()? {
            self.add_result(CheckedSamples::of_profile(&profile, false)?)?;
        }
        Ok(())
    }

    /// The result so far. The merge goes on, and nothing in it is rounded or decided by this.
    ///
    /// ```
    /// # use profweld::sample::{MergeOptions, Merger};
    /// let mut merger = Merger::new(MergeOptions::default());
    /// merger.add_bytes("monday", b"main:5:1\n 1: 5\n", 1)?;
    /// let monday = merger.snapshot()?;
    /// merger.add_bytes("tuesday", b"main:7:1\n 1: 7\n", 1)?;
    /// assert_eq!((monday.summary()?.total, merger.finish()?.summary()?.total), (5, 12));
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn snapshot(&self) -> Result<Profile> {
        let sum = self.merge.sum()?;
        let profile = sum.snapshot()?;
        sum.rules.deny.check(profile.warnings()).map(|()| profile)
    }

    /// Ends the merge. It fails if the options deny one of the findings.
    pub fn finish(self) -> Result<Profile> {
        let sum = self.merge.into_sum()?;
        let deny = sum.rules.deny;
        let profile = sum.finish()?;
        deny.check(profile.warnings()).map(|()| profile)
    }

    /// Ends the merge without dropping the counts of any checksum.
    ///
    /// The first profile has the first shape of each function and inlinee, the symbol list and the warnings. Later
    /// shapes follow in further profiles, in the order in which they appeared. Merging all of them in their order gives
    /// what the inputs gave.
    ///
    /// ```
    /// # use profweld::sample::{MergeOptions, Merger};
    /// let mut merger = Merger::new(MergeOptions::default());
    /// merger.add_bytes("old release", b"serve:5:1\n 1: 5\n !CFGChecksum: 1\n", 1)?;
    /// merger.add_bytes("new release", b"serve:7:1\n 1: 7\n !CFGChecksum: 2\n", 1)?;
    /// let profiles = merger.finish_by_shape()?;
    /// assert_eq!((profiles[0].summary()?.total, profiles[1].summary()?.total), (5, 7));
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn finish_by_shape(self) -> Result<Vec<Profile>> {
        let sum = self.merge.into_sum()?;
        let deny = sum.rules.deny;
        let profiles = sum.finish_by_shape()?;
        profiles.iter().try_for_each(|profile| deny.check(profile.warnings())).map(|()| profiles)
    }

    fn add_to_symbol_list(&mut self, symbol: &Name) -> Result<()> {
        self.add_result(CheckedSamples::of_contents(contents_of_symbol(symbol)?))
    }

    /// Adds data as the result of an earlier merge, so that remapping and the other options for inputs do not apply to
    /// it.
    fn add_result(&mut self, checked: CheckedSamples<'_>) -> Result<()> {
        let input = Input { is_result: true, ..Input::new(DIRECT_INPUT, &[], self.next_order(), Weight::ONE) };
        self.merge.add_in_order(checked, &input)
    }

    fn next_order(&mut self) -> u64 {
        self.inputs += 1;
        self.inputs
    }
}

impl std::fmt::Debug for Merger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Merger").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Format, WriteOptions};
    use crate::system::Output;

    const CONTEXTS: &str =
        "[main]:9:1\n 1: 9 f:4 g:5\n !CFGChecksum: 1\n[main:1 @ f]:7:4\n 1: 7\n 2: g:0\n !CFGChecksum: 2\n";
    const NESTED: &str = "main:9:1\n 1: 9 f:4 g:5\n 2: f:3\n  1: 3\n# A comment\nf:7:4\n 1.5: 7\nmain:1:1";

    fn merger(spill_after: Option<u64>) -> Merger {
        let mut memory = Memory::default();
        memory.spill_after = spill_after;
        Merger::with_rules(MergeOptions::default(), MergeRules::default(), &memory)
    }

    fn rewritten(input: &[u8], spill_after: Option<u64>, options: &WriteOptions) -> Result<Vec<u8>> {
        let mut merger = merger(spill_after);
        merger.add_bytes("input", input, 1)?;
        let mut bytes = Vec::new();
        merger.finish()?.write(Output::stream(&mut bytes), options)?;
        Ok(bytes)
    }

    #[test]
    fn damage_gives_the_same_error_or_result_when_the_input_is_too_large_for_memory() {
        let convert = |text: &str, options| rewritten(text.as_bytes(), None, &options).unwrap();
        let inputs = [
            NESTED.into(),
            convert(CONTEXTS, WriteOptions::default()),
            convert(NESTED, WriteOptions { format: Some(Format::Compact), ..WriteOptions::default() }),
            convert(NESTED, WriteOptions { compress: true, symbols: vec![b"idle".into()], ..WriteOptions::default() }),
        ];
        for input in inputs {
            // The section table is read in the same way at any limit, so the damage is mostly behind it.
            for index in (0..input.len()).rev().step_by(2).take(45) {
                let mut damaged = input.clone();
                damaged[index] ^= [1, 0x20, 0x80][index % 3];
                let [whole, stored] = [None, Some(100)].map(|spill_after| {
                    rewritten(&damaged, spill_after, &WriteOptions::default()).map_err(|error| error.to_string())
                });
                assert_eq!(whole, stored, "at {index}");
            }
        }
    }

    #[test]
    fn a_profile_on_disk_is_renamed_by_the_rules_of_the_merge_that_it_is_added_to() {
        let mut first = merger(Some(100));
        first.add_bytes("input", NESTED.as_bytes(), 1).unwrap();
        let mut remapping = crate::Remapping::default();
        remapping.add("f", "main");
        remapping.add("g", "main");
        let rules = MergeRules { remapping: Some(remapping), ..MergeRules::default() };
        let second = SampleSum::new(MergeOptions::default(), rules, &Resources::new(Memory::default().budget()));
        let checked = CheckedSamples::of_profile(&first.finish().unwrap(), false).unwrap();
        second.add_in_order(checked, &Input::new("first", &[], 0, Weight::ONE)).unwrap();

        let mut text = Vec::new();
        let options = WriteOptions { format: Some(Format::Text), ..WriteOptions::default() };
        second.finish().unwrap().write(Output::stream(&mut text), &options).unwrap();
        assert_eq!(text, b"main:17:6\n 1: 9 main:9\n 1.5: 7\n 2: main:3\n  1: 3\n");
    }

    #[test]
    fn a_shape_counts_once_for_each_input_that_has_it_anywhere() {
        let inlined_twice = "f:2:0\n 1: g:1\n  !CFGChecksum: 7\n 2: g:1\n  !CFGChecksum: 7\n !CFGChecksum: 1\n";
        let mut merger = Merger::new(MergeOptions::default());
        for input in [inlined_twice, "g:1:0\n !CFGChecksum: 7\n", "g:1:0\n !CFGChecksum: 8\n"] {
            merger.add_bytes("input", input.as_bytes(), 5).unwrap();
        }
        let mut found = Vec::new();
        for profile in merger.finish_by_shape().unwrap() {
            profile.for_each_shape(|shape, inputs| found.push((shape.layout, inputs.count))).unwrap();
        }
        found.sort_unstable();
        assert_eq!(found, [(1, 1), (7, 2), (8, 1)]);
    }
}
