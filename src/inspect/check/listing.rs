//! The output of `check`: a line for each input, as text or inside one JSON object.

use serde_json::json;

use super::Checked;

/// Formats results as they arrive, and counts them.
pub(crate) struct Listing {
    json: bool,
    pub total: u64,
    pub bad: u64,
}

impl Listing {
    pub fn new(json: bool) -> Self {
        Self { json, total: 0, bad: 0 }
    }

    pub fn entry(&mut self, checked: &Checked) -> String {
        self.total += 1;
        self.bad += u64::from(checked.is_err());
        match (self.json, self.total) {
            (false, _) => line(checked),
            (true, 1) => format!("{{\n  \"inputs\": [\n    {}", object(checked)),
            (true, _) => format!(",\n    {}", object(checked)),
        }
    }

    /// What follows the last of at least one entry.
    pub fn end(&self) -> String {
        let Self { json, total, bad } = *self;
        if json { format!("\n  ],\n  \"total\": {total},\n  \"bad\": {bad}\n}}\n") } else { String::new() }
    }
}

/// Control characters are escaped, so that no name can pass for a line of its own.
fn line(checked: &Checked) -> String {
    let text = match checked {
        Ok((name, description)) => format!("{name}: ok: {description}"),
        Err(rejection) => format!("{}: bad: {}", rejection.input, rejection.reason()),
    };
    let mut line = String::with_capacity(text.len() + 1);
    for letter in text.chars() {
        if letter.is_control() { line.extend(letter.escape_default()) } else { line.push(letter) }
    }
    line + "\n"
}

fn object(checked: &Checked) -> serde_json::Value {
    match checked {
        Ok((name, description)) => {
            let mut object = description.to_json();
            object["path"] = name.as_str().into();
            object["ok"] = true.into();
            object
        }
        Err(rejection) => json!({"path": rejection.input, "ok": false, "reason": rejection.reason()}),
    }
}
