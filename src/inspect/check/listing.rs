//! The output of `check`: a line for each input, as text or inside one JSON object.

use std::io::Write;

use serde_json::{Value, json};

use super::InputVerdict;
use crate::diagnostic::{Printable, Result};
use crate::text::JsonObject;

/// How many inputs were checked, and how many of them did not pass.
#[derive(Clone, Copy, Default)]
pub(crate) struct CheckTotals {
    pub total: u64,
    pub bad: u64,
    pub unchecked: u64,
}

impl CheckTotals {
    pub fn add(&mut self, input: &InputVerdict) {
        self.total += 1;
        match input {
            InputVerdict::Valid { .. } => {}
            InputVerdict::Bad(_) => self.bad += 1,
            InputVerdict::Unchecked(_) => self.unchecked += 1,
        }
    }
}

/// Prints a line for each input. It stops at an error among them.
pub(crate) fn print_text(inputs: impl Iterator<Item = Result<InputVerdict>>, out: &mut dyn Write) -> Result<()> {
    for input in inputs {
        let line = match input? {
            InputVerdict::Valid { name, description } => format!("{name}: ok: {description}"),
            InputVerdict::Bad(rejection) => format!("{}: bad: {}", rejection.input, rejection.reason()),
            InputVerdict::Unchecked(rejection) => format!("{}: unchecked: {}", rejection.input, rejection.reason()),
        };
        // Control characters are escaped, so that no name can pass for a line of its own.
        out.write_all(format!("{}\n", Printable::new(&line)).as_bytes())?;
    }
    Ok(())
}

/// Like [`print_text`], as one JSON object.
pub(crate) fn print_json(inputs: impl Iterator<Item = Result<InputVerdict>>, out: &mut dyn Write) -> Result<()> {
    let mut totals = CheckTotals::default();
    let mut object = JsonObject::new(out);
    for input in inputs {
        let input = input?;
        if totals.total == 0 {
            object.open_list("inputs")?;
        }
        totals.add(&input);
        object.row(row(&input))?;
    }
    object.close_list()?;
    object.field("total", totals.total)?;
    object.field("bad", totals.bad)?;
    if totals.unchecked != 0 {
        object.field("unchecked", totals.unchecked)?;
    }
    object.end()
}

fn row(input: &InputVerdict) -> Value {
    match input {
        InputVerdict::Valid { name, description } => {
            let mut object = description.to_json();
            object["path"] = name.as_str().into();
            object["ok"] = true.into();
            object
        }
        InputVerdict::Bad(rejection) => json!({"path": rejection.input, "ok": false, "reason": rejection.reason()}),
        InputVerdict::Unchecked(rejection) => {
            json!({"path": rejection.input, "ok": false, "unchecked": true, "reason": rejection.reason()})
        }
    }
}
