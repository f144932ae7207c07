//! Folded stacks, as flame graph tools read them: `outer;inner count` on each line.

use std::io::Write;

use rayon::prelude::*;

use super::ExportedStacks;
use crate::diagnostic::{Printable, Result};
use crate::system::write_in_order;
use crate::text::{demangle, put};

const STACKS_PER_TASK: usize = 1024;

pub(crate) fn write_folded(stacks: &ExportedStacks<'_>, out: &mut dyn Write) -> Result<()> {
    let profile = stacks.profile;
    let functions = profile.functions.par_iter().zip(stacks.used_functions());
    let label = |(function, is_used)| if is_used { label(profile.name(function)) } else { String::new() };
    let labels: Vec<_> = functions.map(label).collect();
    let tasks: Vec<_> = stacks.stacks.chunks(STACKS_PER_TASK).collect();
    write_in_order(out, tasks.len(), |task, text| {
        let mut functions = Vec::new();
        for stack in tasks[task].iter().filter(|stack| stack.count != 0) {
            functions.extend(stacks.functions(stack));
            while let Some(function) = functions.pop() {
                put!(text, &*labels[function as usize], if functions.is_empty() { " " } else { ";" });
            }
            put!(text, stack.count, "\n");
        }
    })
}

/// A function's name as a frame. The format has no escapes, so the name is changed where it would be misread. A
/// semicolon, as in `file;name` or `[u8; 4]`, would start a frame. A number after a space would be read as the first of
/// two counts, and `# ` as a comment.
fn label(name: &[u8]) -> String {
    let label = Printable::new(&*demangle(name)).to_string().replace(';', ":");
    let ends_in_number = label.trim_end().rsplit_once(' ').is_some_and(|(_, last)| last.parse::<f64>().is_ok());
    if ends_in_number || label.starts_with("# ") { label.replace(' ', "_") } else { label }
}
