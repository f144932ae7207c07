//! Finding out how large an output is, and dropping the coldest functions until it fits in a size limit.

use std::io;

use super::binary::SizedFile;
use super::plan::WritePlan;
use super::survey::OutputSurvey;
use super::{losses, text};
use crate::diagnostic::{Error, Printable, Result, Warning, WarningKind};
use crate::profile::MergeRules;
use crate::profile::store::LoadBuffer;
use crate::sample::options::Format;
use crate::sample::packed::{LookupRate, NameReader, OrderedFunctions, finish_summary};
use crate::sample::reshape::summary_by_name;
use crate::system::{Output, Written};

/// An output that has been checked, and is ready to be written.
pub(super) struct PreparedOutput<'a> {
    form: OutputForm<'a>,
    pub warnings: Vec<Warning>,
}

enum OutputForm<'a> {
    Text(WritePlan<'a>, OrderedFunctions<'static>),
    Binary(Box<SizedFile<'a>>),
}

impl<'a> PreparedOutput<'a> {
    fn new(plan: &mut WritePlan<'a>, functions: OrderedFunctions<'static>, rules: &MergeRules) -> Result<Self> {
        let mut survey = OutputSurvey::new(plan, &functions)?;
        let warnings = losses::warnings(plan, &survey);
        if plan.format == Format::Text {
            return Ok(Self { form: OutputForm::Text(*plan, functions), warnings });
        }
        let summary = match survey.counter.take() {
            Some(counter) => finish_summary(counter, || Ok(functions.clone()))?,
            None => summary_by_name(&functions, plan.names, rules)?,
        };
        Ok(Self { form: OutputForm::Binary(Box::new(SizedFile::new(plan, functions, survey, &summary)?)), warnings })
    }

    /// As many of the functions as the size limit allows, found in the steps that LLVM takes.
    ///
    /// Those steps can go past the hottest function although it fits. Then bisection finds how many do.
    pub fn within_limit(mut plan: WritePlan<'a>, all: OrderedFunctions<'static>, rules: &MergeRules) -> Result<Self> {
        let Some(limit) = plan.options.size_limit else { return Self::new(&mut plan, all, rules) };
        let mut best = None;
        let mut fitting = 0;
        let mut too_many = all.len() + 1;
        let mut count = all.len();
        let mut is_bisecting = false;
        let mut last_size = 0;
        while count > fitting || too_many > all.len() && best.is_none() {
            let prepared = Self::new(&mut plan, all.first(count), rules)?;
            last_size = prepared.size()?;
            if last_size <= limit {
                fitting = count;
                best = Some(prepared);
            } else {
                let ratio = limit as f64 / last_size as f64;
                too_many = count;
                count = ((count as f64 * ratio * ratio).round() as usize).min(count.saturating_sub(1));
                is_bisecting |= count == 0;
            }
            if is_bisecting {
                count = fitting.midpoint(too_many);
            }
        }
        let Some(mut prepared) = best else {
            let smallest = describe_smallest(&plan, &all)?;
            let cause =
                format_args!("Too much profile data: {smallest} takes {last_size} bytes, and the limit is {limit}");
            return Err(Error::limit(cause));
        };
        if fitting < all.len() {
            let whole = total_of(&all)?;
            let lost = whole - total_of(&all.first(fitting))?;
            let finding = format!(
                "dropped the {} coldest of {} functions to stay within {limit} bytes; they had {lost} of {whole} samples",
                all.len() - fitting,
                all.len(),
            );
            prepared.warnings.push(Warning::new(WarningKind::DataDropped, finding));
        }
        Ok(prepared)
    }

    fn size(&self) -> Result<u64> {
        match &self.form {
            OutputForm::Text(..) => Ok(self.write(Output::stream(io::sink()))?.size),
            OutputForm::Binary(file) => Ok(file.size()),
        }
    }

    pub fn write(&self, output: Output<'_>) -> Result<Written> {
        match &self.form {
            OutputForm::Text(plan, functions) => output.produce(|out| text::write(plan, functions, out)),
            OutputForm::Binary(file) => file.write(output),
        }
    }
}

/// What the smallest output would hold.
fn describe_smallest(plan: &WritePlan<'_>, all: &OrderedFunctions<'_>) -> Result<String> {
    let Some(&part) = all.cells().occupied().first() else { return Ok("an empty profile".into()) };
    let hottest = all.load(part, &mut LoadBuffer::default())?[0].context();
    let name = NameReader::with(plan.names, LookupRate::Rare, |names| Ok(hottest.text(names)))?;
    Ok(format!("the hottest function alone, {},", Printable::name(&name)))
}

fn total_of(functions: &OrderedFunctions<'_>) -> Result<u128> {
    let totals = functions.scan(|total: &mut u128, _, part| {
        *total += part.iter().map(|function| u128::from(function.totals().total)).sum::<u128>();
        Ok(())
    })?;
    Ok(totals.into_iter().sum())
}
