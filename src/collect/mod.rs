//! Folding the profiles that appear in a directory into running results, each file exactly once.
//!
//! A [`Service`] moves files from a spool into a state directory, which keeps a result for each route and period. It
//! also writes those results out, with metrics.
//!
//! A batch is claimed by rename, merged, committed by replacing the manifest, and only then deleted. Each step is
//! durable before the next begins, and the manifest tells a restart which side of the commit a batch is on.

// Each module uses only those above it.
mod files;
mod route;
mod tiers;

mod options;

mod calendar;

mod state;

mod spool;

mod ledger;
mod rejected;
mod shape_lists;
mod status;
mod window;

mod ranking;

mod sum;

mod fold;
mod repair;
mod store;

mod isolate;
mod programs;
mod screen;
mod upgrade;

mod plan;

mod route_deposit;

mod deposit;
mod repeats;

mod commit;

mod collector;

mod service;

pub use options::CollectOptions;
pub use repair::{Retried, retry_rejected, start_over};
pub use route::Routing;
pub use service::{Event, Handler, Publication, PublishOptions, Service};
pub(crate) use spool::GRACE;
pub use spool::Left;
pub use state::manifest::InputCounts;
pub use status::{BuildStatus, InputStatus, PeriodStatus, RouteStatus, Status};
