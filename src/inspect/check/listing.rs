//! The output of `check`: a line for each input, as text or inside one JSON object.

use serde_json::json;

use super::Finding;
use crate::diagnostic::Printable;

/// Formats results as they arrive, and counts them.
#[derive(Default)]
pub(crate) struct Listing {
    json: bool,
    pub total: u64,
    pub bad: u64,
    pub unchecked: u64,
}

impl Listing {
    pub fn text() -> Self {
        Self::default()
    }

    pub fn json() -> Self {
        Self { json: true, ..Self::default() }
    }

    pub fn entry(&mut self, finding: &Finding) -> String {
        self.total += 1;
        self.bad += u64::from(matches!(finding, Finding::Bad(_)));
        self.unchecked += u64::from(matches!(finding, Finding::Unchecked(_)));
        match (self.json, self.total) {
            // Control characters are escaped, so that no name can pass for a line of its own.
            (false, _) => format!("{}\n", Printable::new(&line(finding))),
            (true, 1) => format!("{{\n  \"inputs\": [\n    {}", object(finding)),
            (true, _) => format!(",\n    {}", object(finding)),
        }
    }

    /// What follows the last of at least one entry.
    pub fn end(&self) -> String {
        let Self { json, total, bad, unchecked } = *self;
        let unchecked = if unchecked == 0 { String::new() } else { format!(",\n  \"unchecked\": {unchecked}") };
        if json { format!("\n  ],\n  \"total\": {total},\n  \"bad\": {bad}{unchecked}\n}}\n") } else { String::new() }
    }
}

fn line(finding: &Finding) -> String {
    match finding {
        Finding::Sound { name, description } => format!("{name}: ok: {description}"),
        Finding::Bad(rejection) => format!("{}: bad: {}", rejection.input, rejection.reason()),
        Finding::Unchecked(rejection) => format!("{}: unchecked: {}", rejection.input, rejection.reason()),
    }
}

fn object(finding: &Finding) -> serde_json::Value {
    match finding {
        Finding::Sound { name, description } => {
            let mut object = description.to_json();
            object["path"] = name.as_str().into();
            object["ok"] = true.into();
            object
        }
        Finding::Bad(rejection) => json!({"path": rejection.input, "ok": false, "reason": rejection.reason()}),
        Finding::Unchecked(rejection) => {
            json!({"path": rejection.input, "ok": false, "unchecked": true, "reason": rejection.reason()})
        }
    }
}
