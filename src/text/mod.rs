//! Reading and writing text. Every report builds its output from these parts.
//!
//! | To | Use |
//! |---|---|
//! | Read a file as people save it | [`decode`], [`lines()`] |
//! | Append bytes, numbers and markup to a buffer | [`put!`], with any [`Piece`] |
//! | Print figures for people | [`grouped`], [`percent`] |
//! | Align figures in columns | [`TextTable`] |
//! | Write one of our own JSON reports | [`JsonObject`] |
//! | Match what a user typed as a regular expression | [`compile_pattern`] |
//! | Make a symbol readable | [`demangle()`] |
//! | Write a web page | [`page`] |

mod append;
mod demangle;
mod figures;
mod json;
mod lines;
mod numbers;
pub(crate) mod page;
mod pattern;
mod table;
pub(crate) mod yaml;

pub(crate) use append::{Append, Color, Colored, Hex, PadTo, Piece, Spaces, put, put_separated};
pub(crate) use demangle::{BoundedText, demangle};
pub(crate) use figures::{Percent, grouped, percent};
pub(crate) use json::{JsonObject, JsonString};
pub(crate) use lines::{decode, lines, needs_decoding, reader};
pub(crate) use numbers::{
    any_base, decimal, hexadecimal, leading_decimal, leading_hexadecimal, push_decimal, push_decimal_list,
};
pub(crate) use pattern::{Dialect, compile_pattern};
pub(crate) use table::{TableCell, TableColumn, TextTable};
