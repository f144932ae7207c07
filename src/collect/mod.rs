//! Merging the profiles that appear in a directory into running results, each file exactly once.
//!
//! A [`Service`] moves files from a spool into a state directory, which keeps a result for each route and period. It
//! also writes those results out, with metrics.
//!
//! A batch is claimed by rename, merged, committed by replacing the manifest, and only then deleted. Each step is
//! durable before the next begins, and the manifest tells a restart which side of the commit a batch is on.
//!
//! | Term | Meaning |
//! |---|---|
//! | Spool | The directory into which producers put their profiles. A file's *place* is its path within it. |
//! | State | The directory that holds all that has been counted. Its *manifest* names every file that is part of it. |
//! | Look | One scan of the spool, which takes the files that are ready. |
//! | Batch | The files that are merged and committed together. |
//! | Route | One of several separate results, such as one for each program. |
//! | Period | The part of a route that holds the files of one span of time. |
//! | Segment | A stored sum of consecutive batches, for one route and period. Small ones are joined as they pile up. |
//! | Draft | A file that has been written for the next manifest, and is not committed yet. |
//! | Shape | A function's name with one version of its control flow. Counts of different shapes cannot be added. |
//! | Variant | The kind and flags of a profile, which decide what it can be merged with. |
//! | Receipt | The hash of a file that has been counted, by which it is recognised if it arrives again. |
//! | Kept file | A file that stays in the spool after it is counted, with [`CollectOptions::keep_inputs`]. |
//! | Merge pool | A raw profile named with `%m`, to which many runs of a program add their counts under a lock. |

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
pub(crate) use repair::{retry_rejected, start_over};
pub use route::Routing;
pub use service::{Event, Handler, Publication, PublishOptions, Service};
pub(crate) use spool::GRACE;
pub use spool::Left;
pub(crate) use state::manifest::InputCounts;
pub(crate) use status::{RouteStatus, Status};
