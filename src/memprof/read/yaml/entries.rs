//! The small parts of a YAML heap profile, which are parsed whole.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use crate::codec::names;
use crate::memprof::access::{AccessFact, AccessSubject, DataUses, canonical_symbol};
use crate::memprof::mem_info::{ALLOC_COUNT, MemInfo, MemInfoField};
use crate::memprof::stacks::{Frame, guid};
use crate::memprof::totals::{MemInfoSum, SiteOverflows};
use crate::profile::Weight;
use crate::text;

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct AllocationEntry {
    pub callstack: Vec<FrameEntry>,
    pub mem_info_block: MemInfoEntry,
}

#[derive(Default)]
pub(super) struct MemInfoEntry {
    pub info: MemInfo,
    /// The values that their fields cannot hold.
    pub too_large: Vec<(MemInfoField, u64)>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct CallSiteEntry {
    pub frames: Vec<FrameEntry>,
    #[serde(default)]
    pub callee_guids: Vec<GuidWord>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct FrameEntry {
    function: GuidWord,
    line_offset: NumberWord<u32>,
    column: NumberWord<u32>,
    is_inline_frame: TruthWord,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct SampledEntry {
    #[serde(default)]
    symbol: NameWord,
    #[serde(default)]
    hash: NumberWord<u64>,
    access_count: NumberWord<u64>,
    #[serde(default)]
    locations: Vec<LocationEntry>,
}

#[derive(serde::Deserialize, Default)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
struct LocationEntry {
    file_name: NameWord,
    line: NumberWord<u32>,
}

/// A function: its GUID in hexadecimal, or its name.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub(super) struct GuidWord(pub u64);

/// A symbol or file name that an indexed profile can hold.
#[derive(serde::Deserialize, Default)]
#[serde(try_from = "String")]
pub(super) struct NameWord(pub Vec<u8>);

/// A number, which LLVM also reads in quotes, and in any base that its prefix gives.
#[derive(serde::Deserialize, Default)]
#[serde(try_from = "String", bound = "T: TryFrom<u64>")]
pub(super) struct NumberWord<T>(pub T);

/// A truth value, which may be in quotes too.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
struct TruthWord(bool);

impl From<FrameEntry> for Frame {
    fn from(entry: FrameEntry) -> Self {
        let FrameEntry { function, line_offset, column, is_inline_frame } = entry;
        Self { function: function.0, line_offset: line_offset.0, column: column.0, is_inline: is_inline_frame.0 }
    }
}

impl From<SampledEntry> for AccessFact {
    fn from(entry: SampledEntry) -> Self {
        let subject =
            if entry.symbol.0.is_empty() { AccessSubject::Literal(entry.hash.0) } else { entry.symbol.symbol() };
        let locations = entry.locations.into_iter().map(|place| (place.file_name.0.into(), place.line.0)).collect();
        Self::Used(subject, DataUses::new(entry.access_count.0, locations))
    }
}

impl TryFrom<String> for GuidWord {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        match word.as_bytes() {
            // LLVM prints GUIDs in decimal in places, and those must not pass for names.
            digits if digits.iter().all(u8::is_ascii_digit) => Err("use a hexadecimal GUID or a function instead"),
            number @ [b'0', b'x' | b'X', ..] => text::any_base(number).map(Self).ok_or("invalid hex64 number"),
            name => Ok(Self(guid(name))),
        }
    }
}

impl<T: TryFrom<u64>> TryFrom<String> for NumberWord<T> {
    type Error = String;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        let invalid = || format!("invalid {} '{word}'", std::any::type_name::<T>());
        let number = text::any_base(word.as_bytes()).ok_or_else(invalid)?;
        number.try_into().map(Self).map_err(|_| invalid())
    }
}

impl TryFrom<String> for TruthWord {
    type Error = String;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        match &*word.to_ascii_lowercase() {
            "true" | "yes" | "y" | "on" => Ok(Self(true)),
            "false" | "no" | "n" | "off" => Ok(Self(false)),
            _ => Err(format!("invalid boolean '{word}'")),
        }
    }
}

impl NameWord {
    pub fn symbol(&self) -> AccessSubject {
        AccessSubject::Symbol(canonical_symbol(&self.0).into())
    }
}

impl TryFrom<String> for NameWord {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.as_bytes().contains(&names::SEPARATOR) {
            Err("a name cannot hold byte 1")
        } else {
            Ok(Self(name.into()))
        }
    }
}

impl<'de> Deserialize<'de> for MemInfoEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for MemInfoEntry {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the fields of a MemInfoBlock")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            let unknown = || de::Error::custom(format_args!("a MemInfoBlock has no field '{name}'"));
            let field = MemInfoField::named(&name).ok_or_else(unknown)?;
            let NumberWord(value) = map.next_value()?;
            self.info.set(field, value);
            if value > field.max() {
                self.too_large.push((field, value));
            }
        }
        if let Some(&(_, count)) = self.too_large.iter().find(|(field, _)| *field == ALLOC_COUNT) {
            let mut sum = MemInfoSum::new(&self.info, Weight::ONE);
            sum.set_count(count);
            self.info = sum.rounded(&mut SiteOverflows::default());
        }
        Ok(self)
    }
}
