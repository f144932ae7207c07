//! Taking the periods of one day out of the results, as after an absurd upload.

use std::time::{Duration, SystemTime};

use humantime::format_rfc3339_seconds as date;

use super::event::{Event, Handler};
use super::publisher::{Publisher, about_output, warn};
use crate::collect::calendar::{Calendar, PeriodBounds};
use crate::collect::collector::Collector;
use crate::collect::route;
use crate::collect::state::manifest::{Period, Route};
use crate::collect::state::names::SET_ASIDE;
use crate::diagnostic::{Error, Result, Warning, WarningKind, counted};
use crate::edit::Editable;

const DAY: Duration = Duration::from_secs(86_400);

/// Sets aside the periods that overlap the UTC day of `time`, in one route or in all.
pub(super) fn forget(
    collector: &mut Collector,
    publisher: &mut Publisher,
    route: Option<&str>,
    time: SystemTime,
    handler: &mut dyn Handler,
) -> Result<()> {
    let day = PeriodBounds::around(time.into(), DAY);
    let calendar = Calendar::now(&collector.options);
    let names = chosen_routes(collector, route)?;
    let mut change = collector.store.state.begin();
    let mut emptied = Vec::new();
    for name in &names {
        let periods = collector.store.set_periods_aside(&mut change, name, day)?;
        let Some(account) = describe(&periods) else { continue };
        let folder = collector.store.state.folder.join(SET_ASIDE);
        let finding = format_args!("{}forgot {account}; they are kept in {}", route::prefix(name), folder.display());
        change.warnings.push(Warning::new(WarningKind::Notice, finding));
        let has_output = |route: &Route| collector.store.window(route, &calendar).variant.is_some();
        if has_output(&collector.store.manifest().routes[name]) && !has_output(&change.manifest.routes[name]) {
            emptied.push(name);
        }
    }
    if change.warnings.is_empty() {
        let day = date(day.start.into()).to_string();
        let day = day.split('T').next().unwrap_or_default();
        return Err(Error::usage(format_args!(
            "no period holds {day}, so nothing is forgotten; counts that were collected without periods have no day"
        )));
    }
    // An output whose window has no counts is usually left as it is, but here it still holds the forgotten counts. It
    // is emptied before the commit, because after a kill nothing would tell the next collector to do so.
    for name in emptied {
        let sum = collector.store.sum(&collector.store.manifest().routes[name], &calendar)?;
        let Some(mut profile) = sum.profile else { continue };
        profile.retain(|_| false)?;
        let path = publisher.template.path_of(name);
        publisher
            .write(collector, name, profile, Vec::new(), &calendar, handler)
            .map_err(|error| about_output(&path, error))?;
        warn(handler, &path, "no other counts are left for this output, so it is now empty");
    }
    collector.store.commit(change)?;
    handler.notice(Event::Warnings(&std::mem::take(&mut collector.store.warnings)));
    Ok(())
}

fn chosen_routes(collector: &Collector, route: Option<&str>) -> Result<Vec<String>> {
    let manifest = collector.store.manifest();
    match route {
        None => Ok(manifest.routes.keys().cloned().collect()),
        Some(route) => Ok(vec![manifest.route_named(route)?]),
    }
}

/// The number of inputs in `periods` and the time that they cover, in words, or `None` if there are no periods.
fn describe(periods: &[Period]) -> Option<String> {
    let start = periods.iter().map(|period| period.start).min()?;
    let end = periods.iter().filter_map(|period| period.end).max()?;
    let inputs = counted(periods.iter().map(|period| period.inputs).sum::<u64>(), "input");
    Some(format!("{inputs} from {} to {}", date(start.into()), date(end.into())))
}
