//! `--status`, `--metrics`, and the unit and alert rules of the manual.

use serde_json::json;

use super::*;

/// A state with two routes, two periods, a rejected file and a file that has not settled.
fn busy_site() -> Scratch {
    let site = site();
    deliver_aged(&site, "web/a", raw("ir", 1), 1);
    deliver_aged(&site, "web/b", raw("ir", 2), 2);
    deliver_aged(&site, "web/bad", NOT_A_PROFILE, 1);
    deliver_aged(&site, "d b/a", "main:1:1\n 1: 1\n", 1);
    set_age(site.write("spool/web/fresh", ""), Duration::from_secs(600));
    collect(&site, &format!("--route=directory -o {{route}}.out {PERIOD} --settle=1h --metrics=spool/profweld.prom"));
    site
}

/// The block of `docs/service.md` that is marked as written in `language`.
fn block_of_manual(language: &str) -> &'static str {
    let (_, rest) = include_str!("../../docs/service.md").split_once(&format!("```{language}")).unwrap();
    rest.split("```").next().unwrap()
}

#[test]
fn the_status_has_each_route_with_its_periods_inputs_and_build_ids() {
    let site = busy_site();
    let build_id = hex::encode(&raw("ir", 1)[136..156]);
    let status = status(&site);
    let web = &status["routes"][1];
    assert_eq!([&status["routing"], &web["name"], &web["kind"]], ["directory", "web", "instr"]);
    assert_eq!(web["inputs"], json!({"total": 3, "merged": 2, "empty": 0, "rejected": 1, "duplicate": 0}));
    assert_eq!(web["build_ids"], json!([{"id": build_id, "inputs": 2, "last_arrival": web["last_arrival"]}]));
    assert_eq!(web["periods"][0]["end"], web["periods"][1]["start"]);
    let text = site.profweld("collect spool --state state --status").assert().success().get_output().stdout.clone();
    for line in ["Route d%20b (samples)", "Inputs: 2 merged, 0 empty, 1 rejected", &format!("Build id {build_id}: 2")] {
        assert_says(&text, line);
    }
    assert_says(site.failure("collect --state spool --status"), "not the state of a collector");
}

#[test]
fn the_status_names_the_inputs_that_gave_the_most_in_each_period() {
    let site = site();
    deliver_aged(&site, "earlier", profile("f", 7), 1);
    for batch in 0..2 {
        (0..4).for_each(|file| deliver(&site, &format!("{batch}-{file}"), profile("f", 10 * batch + file + 1)));
        collect(&site, PERIOD);
    }
    deliver(&site, "all.tar", archive(&[("absurd\x1b", profile("f", 999_940).as_bytes())]));
    collect(&site, PERIOD);

    let period = &status(&site)["routes"][0]["periods"][1];
    let totals: Vec<_> = period["largest_inputs"].as_array().unwrap().iter().map(|input| &input["total"]).collect();
    assert_eq!(totals, [999_940, 14, 13, 12, 11]);
    assert_eq!(period["total"], 1_000_000);
    let text = site.profweld("collect --state state --status").assert().success().get_output().stdout.clone();
    assert_says(&text, "7 counts (100.00%) from");
    assert_says(&text, "999940 counts (99.99%) from");
    assert_says(&text, "all.tar:absurd");
    assert!(!text.contains(&0x1b));
}

#[test]
fn the_metrics_tell_of_inputs_backlog_outputs_and_state() {
    let site = busy_site();
    let text = String::from_utf8(site.read("spool/profweld.prom")).unwrap();
    let value = |name: &str| {
        let found = text.lines().find_map(|line| line.strip_prefix("profweld_")?.strip_prefix(name)?.strip_prefix(' '));
        found.unwrap_or_else(|| panic!("{name} is not in {text}")).parse::<f64>().unwrap()
    };
    assert_eq!(value(r#"inputs_total{route="web",result="merged"}"#), 2.0);
    assert_eq!(value(r#"inputs_total{route="web",result="rejected"}"#), 1.0);
    assert_eq!(value(r#"backlog_files{reason="unsettled"}"#), 1.0);
    assert!(value("oldest_file_age_seconds") >= 600.0 && value(r#"output_age_seconds{route="web"}"#) < 600.0);
    assert!(value("last_look_timestamp_seconds") >= value(r#"last_arrival_timestamp_seconds{route="web"}"#));
    assert_eq!(status(&site)["bytes"], value("state_bytes") as u64);
    for name in block_of_manual("yaml").split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        assert!(!name.starts_with("profweld_") || text.contains(&format!("# TYPE {name} ")), "{name}");
    }
}

#[test]
fn two_collectors_that_write_into_one_folder_share_no_series() {
    let site = site();
    let mut series = Vec::new();
    for name in ["profweld", "web", "d'b"] {
        deliver(&site, "a", profile("f", 1));
        collect(&site, &format!("--state {name} -o {name}.out --metrics={name}.prom"));
        let text = String::from_utf8(site.read(&format!("{name}.prom"))).unwrap();
        series.extend(
            text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ').next().unwrap().to_owned()),
        );
    }
    assert!(series.contains(&"profweld_routes{collector=\"d%27b\"}".to_owned()), "{series:?}");
    assert_eq!(series.iter().collect::<std::collections::HashSet<_>>().len(), series.len());
}

#[cfg(unix)]
#[test]
#[ignore = "needs promtool"]
fn prometheus_accepts_the_metrics_and_the_alert_rules() {
    let site = busy_site();
    fs::create_dir(site.path("idle")).unwrap();
    site.profweld("collect idle --state new -o out --metrics=idle.prom").assert().success();
    site.write("rules.yml", block_of_manual("yaml"));
    site.shell("promtool check metrics <spool/profweld.prom && promtool check metrics <idle.prom").assert().success();
    assert_says(site.run("promtool", "check rules --lint-fatal rules.yml"), "4 rules found");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit_and_profweld_its_command() {
    let site = Scratch::new();
    let unit = block_of_manual("ini").replace("/usr/local/bin/profweld", crate::common::program());
    site.write("profweld.service", &unit);
    site.shell("systemd-analyze verify ./profweld.service").assert().success().stdout("").stderr("");

    let command = unit.replace("\\\n", "").lines().find_map(|line| line.split_once(" collect ")).unwrap().1.to_owned();
    site.write("var/spool/profweld/web/run", profile("f", 1));
    fs::create_dir_all(site.path("var/lib/prometheus/node-exporter")).unwrap();
    site.profweld(&format!("collect {} --settle 0", command.replace("/var/", "var/").replace("--watch", "")))
        .assert()
        .success();
    assert_eq!(counts(&site, "var/lib/profweld/out/web.profdata"), "f=1");
}
