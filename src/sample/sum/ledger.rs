//! What the inputs of a merge tell beside their functions.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::codec::{Cursor, leb128};
use crate::diagnostic::{Result, Warning};
use crate::profile::store::{Backing, PieceList};
use crate::sample::header::SampleEncoding;
use crate::sample::kind::MergedKind;
use crate::sample::profile::EncodingOrigin;
use crate::sample::read::InputFacts;

#[derive(Clone)]
pub(super) struct InputLedger {
    pub kind: MergedKind,
    pub origin: EncodingOrigin,
    /// The order of each input, the length of its name and that name. Sums remember only the order.
    names: PieceList,
}

impl InputLedger {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self { kind: MergedKind::default(), origin: EncodingOrigin::default(), names: PieceList::new(backing) }
    }

    pub fn record(&mut self, facts: &InputFacts, name: &str, order: u64) -> Result<()> {
        self.kind.note(facts.kind, facts.has_functions);
        self.origin.first_release = self.origin.first_release.max(facts.first_release);
        self.origin.has_extensible |= facts.encoding == SampleEncoding::Extensible;
        if !facts.has_functions {
            return Ok(());
        }
        self.names.push(|out| {
            leb128::write(out, order);
            leb128::write(out, name.len() as u64);
            out.extend_from_slice(name.as_bytes());
        })
    }

    /// Gives the name of its input to each warning that has only the order.
    pub fn name_inputs(self, warnings: Vec<Warning>) -> Result<Vec<Warning>> {
        let unnamed = warnings.iter().filter(|warning| warning.file().is_none());
        let mut names: HashMap<u64, Option<String>> = unnamed.map(|warning| (warning.order(), None)).collect();
        if names.is_empty() {
            return Ok(warnings);
        }
        self.names.into_cells()?.for_each_piece(|loaded| {
            let mut cursor = Cursor::new(loaded.pieces()[0]);
            while !cursor.is_empty() {
                let order = cursor.uleb()?;
                let name = cursor.uleb().and_then(|length| cursor.take(length))?;
                if let Some(wanted) = names.get_mut(&order) {
                    wanted.get_or_insert_with(|| String::from_utf8_lossy(name).into_owned());
                }
            }
            Ok(())
        })?;
        let with_name = |warning: Warning| match names.get_key_value(&warning.order()) {
            Some((&order, Some(name))) => warning.in_input(name, order),
            _ => warning,
        };
        Ok(warnings.into_iter().map(with_name).collect())
    }
}
