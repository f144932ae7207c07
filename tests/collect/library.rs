//! Collecting from Rust.

use profweld::collect::{CollectOptions, Event, Handler, Publication, PublishOptions, Routing, Service};
use profweld::fleet::Profile;
use profweld::{Output, Written, instr};

use super::*;

fn options() -> CollectOptions {
    let mut options = CollectOptions::default();
    options.settle = Duration::ZERO;
    options
}

fn as_counts(profile: Profile) -> String {
    let Profile::Instr(profile) = profile else { panic!("no instrumentation profile") };
    let mut text = Vec::new();
    let mut options = instr::WriteOptions::default();
    options.format = instr::Format::Text;
    profile.write(Output::stream(&mut text), &options).unwrap();
    common::counts::counts(&text)
}

#[derive(Default)]
struct Diary(Vec<String>);

impl Handler for Diary {
    fn write(&mut self, publication: Publication<'_>) -> profweld::Result<Written> {
        self.0.push(format!("{}: {}", publication.route, as_counts(publication.profile)));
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

#[test]
fn a_look_that_fails_is_taken_up_by_the_next() {
    let site = site();
    let mut diary = Diary::default();
    let mut options = options();
    options.dedupe = Some(Duration::from_secs(3600));
    let publishing = PublishOptions::new(site.path("out"));
    let mut service = Service::open(site.path("spool"), site.path("state"), options, publishing).unwrap();
    deliver(&site, "a", profile("f", 1));
    deliver(&site, "bad", NOT_A_PROFILE);
    site.write("state/rejected", "a file in the way");
    service.look(&mut diary).unwrap_err();

    fs::remove_file(site.path("state/rejected")).unwrap();
    deliver(&site, "a", profile("f", 1));
    deliver(&site, "b", profile("f", 10));
    service.look(&mut diary).unwrap();
    assert_eq!(diary.0, ["1 merged", ": f=1", "1 merged", ": f=11"]);
    assert_eq!(listing(site.path("spool")), [""; 0]);
}

#[test]
fn a_panic_while_one_output_is_written_fails_only_that_output() {
    struct Fragile(Vec<String>);

    impl Handler for Fragile {
        fn write(&mut self, publication: Publication<'_>) -> profweld::Result<Written> {
            assert!(publication.route != "db", "a bug in a demangler");
            self.0.push(publication.route.to_owned());
            Ok(Written::default())
        }

        fn notice(&mut self, event: Event<'_>) {
            if let Event::Failed(error) = event {
                self.0.push(error.message().to_owned());
            }
        }
    }

    let site = site();
    ["db", "web"].iter().for_each(|route| _ = site.write(&format!("spool/{route}/a"), profile("f", 1)));
    let mut options = options();
    options.routing = Some(Routing::Directory);
    let publishing = PublishOptions::new(site.path("{route}"));
    let mut handler = Fragile(Vec::new());
    Service::open(site.path("spool"), site.path("state"), options, publishing).unwrap().look(&mut handler).unwrap();
    assert_eq!(handler.0, ["not written: profweld has a bug that this brought out: a bug in a demangler", "web"]);
}
