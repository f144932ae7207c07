//! The two ways in which a sum can rename the functions of its inputs.

use hashbrown::HashMap;

use super::interner::{InternedList, Interner};
use crate::binary::NewNames;
use crate::diagnostic::Result;
use crate::profile::{Naming, Remapping};
use crate::sample::names::{NameId, NameSequence, SampleName};

#[derive(Clone, Copy)]
pub(super) enum Renaming<'a> {
    /// The user's rules, which reach only the names that an input spells.
    Rules(&'a Remapping),
    /// The names of a new build.
    Build(&'a NewNames),
}

impl Renaming<'_> {
    /// The new id of each name of `interned` that changes.
    pub fn new_ids(self, interned: &InternedList<'_>, names: &Interner) -> Result<HashMap<NameId, NameId>> {
        let mut old_ids = Vec::new();
        let mut new_names = NameSequence::default();
        for id in interned.list.ids() {
            let name = interned.list.get(id);
            let pushed = match self {
                Self::Rules(remapping) => {
                    let new = name.spelling().and_then(|old| remapping.new_name(old, Naming::Unchanged));
                    new.map(|new| new_names.push_text(&new))
                }
                Self::Build(build) => {
                    name_in_build(build, name, interned.md5s[id.index()]).map(|new| new_names.push(new))
                }
            };
            if pushed.transpose()?.is_some() {
                old_ids.push(interned.ids[id.index()]);
            }
        }
        Ok(old_ids.into_iter().zip(names.intern(new_names)?.ids.into_iter().skip(1)).collect())
    }
}

/// A symbol list under the names of a new build, so that what never ran in the old one is still known to be cold.
pub(super) fn rename_symbols(symbols: &NameSequence<'_>, build: &NewNames) -> Result<NameSequence<'static>> {
    let mut renamed = NameSequence::default();
    for name in symbols.iter() {
        renamed.push(name_in_build(build, name, name.md5()).unwrap_or(name))?;
    }
    Ok(renamed)
}

/// A bare MD5 stays one, so that a profile of MD5s is still written as such.
fn name_in_build<'a>(build: &'a NewNames, name: SampleName<'_>, md5: u64) -> Option<SampleName<'a>> {
    let (new_md5, new_name) = build.get(md5)?;
    Some(if name.spelling().is_some() { SampleName::Text(new_name) } else { SampleName::Md5(new_md5) })
}
