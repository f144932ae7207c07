//! The manual says what the program does: its commands give the output that it shows, its flags exist, and its links lead
//! somewhere.
#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use common::{Scratch, fixture};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use rayon::prelude::*;
use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const STAND_INS: &str = include_str!("stand-ins.sh");

/// What the tests need of one Markdown file.
#[derive(Default)]
struct Page {
    path: PathBuf,
    /// The tag, such as `sh no_run`, and the text of each code block.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let mut text = String::new();
        for event in Parser::new_ext(&std::fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.blocks.push((language.into_string(), String::new()));
                    text.clear();
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string())
                }
                Event::Text(part) | Event::Code(part) => text += &part,
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().1.clone_from(&text),
                Event::End(TagEnd::Heading(_)) => {
                    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
                    page.anchors
                        .push(text.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-"));
                }
                _ => {}
            }
        }
        page
    }

    fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }

    fn blocks_tagged(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(tag, _)| tag == wanted).map(|(_, text)| text.as_str())
    }

    /// Each `$ command` of the `console` blocks, with the lines that follow it.
    fn commands(&self) -> Vec<(String, String)> {
        let mut commands = Vec::<(String, String)>::new();
        for line in self.blocks_tagged("console").flat_map(str::lines) {
            match (line.strip_prefix("$ "), commands.last_mut()) {
                (Some(command), _) => commands.push((command.to_owned(), String::new())),
                (None, Some((command, _))) if command.ends_with('\\') => *command += &format!("\n{line}"),
                (None, Some((_, output))) => *output += &format!("{}\n", line.trim_end()),
                (None, None) => panic!("{}: a console block starts without a command", self.path.display()),
            }
        }
        commands
    }
}

fn pages() -> Vec<Page> {
    let root = Path::new(ROOT);
    let files = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "md")).map(|path| Page::read(&path)).collect()
}

/// In the manual, `...` stands for any text, and a line of only that for any number of lines.
fn is_shown_by(output: &str, shown: &str) -> bool {
    let line_pattern = |line: &str| match line.trim() {
        "..." => "(?:.*\n)*".to_owned(),
        _ => line.split("...").map(regex::escape).collect::<Vec<_>>().join(".*") + " *\n",
    };
    Regex::new(&format!("^{}$", shown.lines().map(line_pattern).collect::<String>())).unwrap().is_match(output)
}

/// Runs `script` with the command under test on `PATH`. No other variable is inherited, so none can name a server.
fn run(shell: &str, script: &str, folder: &Scratch, page: &Page) -> (ExitStatus, String) {
    let programs = Path::new(common::program()).parent().unwrap();
    let mut command = Command::new(shell);
    command.env_clear().env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    command.env("HOME", folder.root()).env("PAGE", page.name()).env("FIXTURES", fixture(""));
    let output = command.current_dir(folder.root()).arg("-c").arg(format!("exec 2>&1\n{script}")).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    (output.status, printed)
}

/// Runs the `console` blocks of a page in order, in a folder of its own that looks like the checkout.
fn wrong_outputs(page: &Page) -> Vec<String> {
    let folder = Scratch::new();
    std::os::unix::fs::symlink(Path::new(ROOT).join("tests"), folder.path("tests")).unwrap();
    let mut wrong = Vec::new();
    for (command, shown) in page.commands() {
        let (status, printed) = run("sh", &command, &folder, page);
        let shows_failure = shown.lines().any(|line| line.starts_with("error: "));
        if !is_shown_by(&printed, &shown) || status.success() == shows_failure {
            wrong.push(format!("{}\n$ {command}\n{printed}with {status}, but the page shows\n{shown}", page.name()));
        }
    }
    wrong
}

#[test]
fn every_command_gives_the_output_that_is_shown() {
    let pages = pages();
    assert!(pages.iter().map(|page| page.commands().len()).sum::<usize>() > 20);
    let wrong: Vec<_> = pages.par_iter().flat_map_iter(wrong_outputs).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// `sh` blocks need their reader's files and tools. They run on the pages for which `stand-ins.sh` has a case.
#[test]
#[ignore = "needs Clang, LLVM, perf and git"]
fn the_recipes_succeed() {
    let mut pages = pages();
    pages.retain(|page| Regex::new(&format!(r"(?m)(^|\| ){}(\)| \|)", page.name())).unwrap().is_match(STAND_INS));
    assert!(pages.len() > 10);
    let failure_of = |page: &Page| {
        let recipes: String = page.blocks_tagged("sh").collect();
        assert!(recipes.contains("profweld"), "{} has no recipe", page.name());
        let (status, printed) = run("bash", &format!("{STAND_INS}set -x\n{recipes}"), &Scratch::new(), page);
        (!status.success()).then(|| format!("{}\n{printed}", page.name()))
    };
    let failures: Vec<_> = pages.par_iter().filter_map(failure_of).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// This also covers the blocks that cannot run here.
#[test]
fn every_flag_of_a_command_exists() {
    let folder = Scratch::new();
    let command = Regex::new(r"(?m)(?:^|[|(] ?|[:-] |bin/)profweld ((?:cov )?[a-z]+)((?:[^|#\n\\]|\\\n)*)").unwrap();
    let flag = Regex::new(r" -(-?[a-z][a-z-]+)").unwrap();
    let mut used = BTreeSet::new();
    for (_, block) in pages().into_iter().flat_map(|page| page.blocks).filter(|(tag, _)| tag != "console") {
        for found in command.captures_iter(&block) {
            let names = flag.captures_iter(&found[2]).map(|name| name[1].trim_start_matches('-').to_owned());
            used.extend(names.map(|name| (found[1].to_owned(), name)));
        }
    }
    assert!(used.len() > 20);
    for flags in Vec::from_iter(used).chunk_by(|a, b| a.0 == b.0) {
        let help =
            String::from_utf8(folder.profweld(&format!("{} --help-hidden", flags[0].0)).unwrap().stdout).unwrap();
        for (subcommand, name) in flags {
            assert!(Regex::new(&format!(r"--{name}[\s=\[,]")).unwrap().is_match(&help), "{subcommand} has no --{name}");
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists()
                || !(anchor.is_empty() || Page::read(&target).anchors.iter().any(|known| known == anchor))
            {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
