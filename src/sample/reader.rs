//! Telling the encodings of sample profiles apart.

use super::contents::{Contents, Encoding, Reading};
use super::tidy::Rule;
use super::{binary, gcc, text};
use crate::error::{Error, Result};
use crate::warning::WarningKind;

/// The encoding, unless it is text.
pub(crate) fn encoding(bytes: &[u8]) -> Option<Encoding> {
    binary::encoding(bytes).or_else(|| gcc::detect(bytes).then_some(Encoding::Gcc))
}

/// Whether `bytes` start as a sample profile does, and as no other kind of profile.
pub(crate) fn detect(bytes: &[u8]) -> bool {
    encoding(bytes).is_some() || text::detect(bytes)
}

/// Reads and checks a whole input. The result is settled.
pub(super) fn read(bytes: &[u8], reading: Reading<'_>) -> Result<Contents> {
    settle(parse(bytes, reading)?, reading)
}

/// The first half of [`read`], which leaves the functions in file order.
pub(super) fn parse(bytes: &[u8], reading: Reading<'_>) -> Result<Contents> {
    match encoding(bytes) {
        Some(Encoding::Gcc) => gcc::read(bytes, reading),
        Some(encoding) => binary::read(bytes, encoding, reading),
        None => text::read(bytes, reading),
    }
}

pub(super) fn settle(mut contents: Contents, reading: Reading<'_>) -> Result<Contents> {
    contents.settle(Rule::Parts, reading.names)?;
    let overflow = contents.warnings.iter().find(|warning| warning.kind() == WarningKind::Overflow);
    match overflow {
        // No tool writes such text, and LLVM refuses it.
        Some(overflow) if contents.encoding == Encoding::Text => {
            Err(Error::malformed(format_args!("{overflow}: its repeated lines add up to more than 64 bits")))
        }
        _ => Ok(contents),
    }
}
