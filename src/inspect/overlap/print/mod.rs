//! The output of the `overlap` command.

mod json;
mod text;
