//! An input that has been read whole, in memory or in the store. It belongs to no merge until it is added.

use std::sync::Arc;

use super::alone::{find_text_overflow, refuse_overflow};
use super::queue::PlaceHolder;
use crate::diagnostic::Result;
use crate::profile::store::Backing;
use crate::profile::{CheckedInput, Input, Property, Variant};
use crate::sample::header::SampleEncoding;
use crate::sample::profile::Profile;
use crate::sample::read::{
    InputFacts, ParsedSamples, ParsingRoom, SampleReadOptions, StoredSamples, read_into_store, read_whole,
};
use crate::system::Reservation;

pub(crate) struct CheckedSamples<'a> {
    pub(super) facts: InputFacts,
    /// It is gone once it has been taken to be committed.
    pub(super) form: Option<CheckedForm<'a>>,
    /// Its place in the queue, once its ordered part has been taken.
    pub(super) place: Option<PlaceHolder>,
}

#[allow(clippy::large_enum_variant, reason = "it lives on the stack, for one input")]
pub(super) enum CheckedForm<'a> {
    /// With the memory that it takes until it has been added, unless a caller has built it.
    Parsed(ParsedSamples<'a>, Option<Reservation>),
    Stored(Box<StoredSamples>),
}

impl<'a> CheckedSamples<'a> {
    pub(super) fn read(input: &Input<'a>, options: SampleReadOptions, backing: &Arc<Backing>) -> Result<Self> {
        let budget = &backing.resources.budget;
        let room = ParsingRoom::optional(input, budget);
        match parse(input, options, &room) {
            Ok(contents) => return Ok(Self::of_parsed(contents, Some(room.into_reservation()))),
            Err(error) if !room.is_exceeded() => return Err(error),
            // It may fit once the others are done, and if not, it needs all threads and all memory for itself.
            Err(error) if !input.is_alone => return Err(error.that_can_wait()),
            Err(_) => drop(room),
        }
        let Some(stored) = read_into_store(input, options, backing)? else {
            let room = ParsingRoom::required(input, budget);
            return Ok(Self::of_parsed(parse(input, options, &room)?, Some(room.into_reservation())));
        };
        if stored.facts.may_overflow() {
            let mut overflows = Vec::new();
            let find = |found: &mut Option<String>, part: ParsedSamples<'_>| {
                find_text_overflow(&stored.facts, part.chunks, options.exact).map(|overflow| *found = overflow)
            };
            stored.map_functions(find, |found| {
                overflows.extend(found.take());
                Ok(())
            })?;
            refuse_overflow(overflows.into_iter().min())?;
        }
        Ok(Self::of_stored(stored))
    }

    /// What a caller has built, such as one function.
    pub(in crate::sample) fn of_contents(contents: ParsedSamples<'a>) -> Self {
        Self::of_parsed(contents, None)
    }

    /// A merged profile as the input of another merge, however large it is. Its warnings come with it.
    ///
    /// Unless it is added as a result, the rules of that merge rename its functions, and add up those that come to
    /// share a name. With `spells`, each bare MD5 first gives way to its name, where the profile has that too.
    pub(crate) fn of_profile(profile: &Profile, spells: bool) -> Result<Self> {
        let encoding = if profile.origin.has_extensible { SampleEncoding::Extensible } else { SampleEncoding::Text };
        let facts = InputFacts {
            first_release: profile.origin.first_release,
            has_functions: profile.functions.records() != 0,
            has_symbols: profile.has_symbols(),
            total: profile.total()?,
            warnings: profile.warnings.clone(),
            ..InputFacts::new(encoding, profile.kind)
        };
        let symbols = profile.has_symbols().then(|| Arc::clone(&profile.names));
        let stored =
            StoredSamples::of_packed(facts, profile.functions.clone(), Arc::clone(&profile.names), symbols, spells)?;
        Ok(Self::of_stored(stored))
    }

    fn of_parsed(mut contents: ParsedSamples<'a>, memory: Option<Reservation>) -> Self {
        let facts = std::mem::take(&mut contents.facts);
        Self { facts, form: Some(CheckedForm::Parsed(contents, memory)), place: None }
    }

    fn of_stored(mut stored: StoredSamples) -> Self {
        let facts = std::mem::take(&mut stored.facts);
        Self { facts, form: Some(CheckedForm::Stored(Box::new(stored))), place: None }
    }
}

fn parse<'a>(input: &Input<'a>, options: SampleReadOptions, room: &ParsingRoom<'_>) -> Result<ParsedSamples<'a>> {
    let contents = read_whole(input, options, room)?;
    room.settle(contents.working_bytes())?;
    if contents.facts.may_overflow() {
        refuse_overflow(find_text_overflow(&contents.facts, contents.chunks.clone(), options.exact)?)?;
    }
    Ok(contents)
}

impl CheckedInput for CheckedSamples<'_> {
    /// A symbol list suits any kind of samples.
    fn variant(&self) -> Option<Variant> {
        if self.facts.has_functions {
            return Some(self.facts.kind.variant());
        }
        self.facts.has_symbols.then(|| Variant::default().with(Property::Sampled))
    }

    fn total(&self) -> u128 {
        self.facts.total
    }
}
