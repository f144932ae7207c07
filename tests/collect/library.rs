//! Collecting from Rust.

use std::ops::ControlFlow;

use profweld::collect::{
    CollectOptions, Collector, Event, Handler, Publication, PublishOptions, Routing, Service, Status,
};
use profweld::fleet::Profile;
use profweld::{Output, Written, instr};

use super::*;

fn options() -> CollectOptions {
    let mut options = CollectOptions::default();
    options.settle = Duration::ZERO;
    options
}

fn as_counts(profile: Option<Profile>) -> String {
    let Some(Profile::Instr(profile)) = profile else { panic!("no instrumentation profile") };
    let mut text = Vec::new();
    let mut options = instr::WriteOptions::default();
    options.format = instr::Format::Text;
    profile.write(Output::stream(&mut text), &options).unwrap();
    common::counts::counts(&text)
}

#[test]
fn a_pass_that_its_caller_fails_is_taken_up_by_the_next() {
    let site = site();
    let mut options = options();
    options.dedupe = Some(Duration::from_secs(3600));
    let mut collector = profweld::collect::Collector::open(site.path("spool"), site.path("state"), options).unwrap();
    deliver(&site, "a", profile("f", 1));
    collector.drain(|_| Err(std::io::Error::other("the caller's disk is full").into())).unwrap_err();
    deliver(&site, "a", profile("f", 1));
    deliver(&site, "b", profile("f", 10));
    let mut seen = Vec::new();
    let tell = |batch: profweld::collect::Committed| {
        seen.push((batch.report.merged, as_counts(batch.profile)));
        Ok(ControlFlow::Continue(()))
    };
    collector.drain(tell).unwrap();
    assert_eq!((seen, listing(site.path("spool")).len()), (vec![(1, "f=11".into())], 0));
}

#[test]
fn a_collector_gives_the_profile_of_each_route_and_names_a_damaged_one() {
    let site = site();
    site.write("spool/db/a", profile("f", 1));
    site.write("spool/web/a", profile("f", 2));
    let mut options = options();
    options.routing = Some(Routing::Directory);
    let mut collector = Collector::open(site.path("spool"), site.path("state"), options).unwrap();
    collector.drain(|_| Ok(ControlFlow::Continue(()))).unwrap();
    let routes = Status::read(site.path("state")).unwrap().routes;
    fs::remove_file(site.path("state").join(&routes[0].periods[0].files[0])).unwrap();
    assert_says(collector.profile_of(&routes[0].name).unwrap_err().to_string(), "is missing");
    assert_eq!(as_counts(collector.profile_of(&routes[1].name).unwrap()), "f=2");
}

#[derive(Default)]
struct Diary(Vec<String>);

impl Handler for Diary {
    fn write(&mut self, publication: Publication<'_>) -> profweld::Result<Written> {
        self.0.push(format!("{}: {}", publication.route, as_counts(Some(publication.profile))));
        Ok(Written::default())
    }

    fn notice(&mut self, event: Event<'_>) {
        if let Event::Batch(report) = event {
            self.0.push(format!("{} merged", report.merged));
        }
    }
}

#[test]
fn a_service_writes_only_the_routes_that_have_changed() {
    let site = site();
    let mut diary = Diary::default();
    let mut options = options();
    options.routing = Some(Routing::Directory);
    let publishing = PublishOptions::new(site.path("{route}"));
    let mut service = Service::open(site.path("spool"), site.path("state"), options, publishing).unwrap();
    for routes in [&["db", "web"][..], &[], &["web"]] {
        routes.iter().for_each(|route| _ = site.write(&format!("spool/{route}/a"), profile("f", 1)));
        service.look(&mut diary).unwrap();
    }
    service.flush(&mut diary).unwrap();
    assert_eq!(diary.0, ["2 merged", "db: f=1", "web: f=1", "1 merged", "web: f=2"]);
}
