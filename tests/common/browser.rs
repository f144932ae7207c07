//! Headless Chromium and Firefox, driven with real keys and clicks through WebDriver BiDi.
//!
//! `chromium`, `chromedriver` and `firefox-esr` must be on the PATH. With `PROFWELD_SCREENSHOTS` set to a folder, each
//! call of [`Browser::screenshot`] saves a picture there.
#![allow(dead_code, reason = "each test program uses its own part")]

#[path = "browser/server.rs"]
mod server;
#[path = "browser/session.rs"]
mod session;

use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

#[allow(unused_imports, reason = "each test program uses its own part")]
pub use self::server::FileServer;
pub use self::session::Engine;
use self::session::{PATIENCE, Session};

/// The codes that WebDriver gives to the keys that have no letter.
const NAMED_KEYS: [(&str, char); 12] = [
    ("Backspace", '\u{e003}'),
    ("Tab", '\u{e004}'),
    ("Enter", '\u{e006}'),
    ("Shift", '\u{e008}'),
    ("Escape", '\u{e00c}'),
    ("Space", ' '),
    ("End", '\u{e010}'),
    ("Home", '\u{e011}'),
    ("ArrowLeft", '\u{e012}'),
    ("ArrowUp", '\u{e013}'),
    ("ArrowRight", '\u{e014}'),
    ("ArrowDown", '\u{e015}'),
];

/// Runs `test` in a new window of each browser. No page may report a problem.
pub fn in_each_browser(test: impl Fn(&mut Browser)) {
    for engine in [Engine::Chromium, Engine::Firefox] {
        println!("in {engine:?}");
        let mut browser = Browser::start(engine);
        test(&mut browser);
        assert_eq!(browser.problems(), [""; 0]);
    }
}

/// A browser with one tab. It is closed when the test ends.
///
/// Where a method takes a `target`, that is a CSS selector, and means the first visible element that matches.
/// `selector >> text` means the first of those whose text holds `text`.
pub struct Browser {
    pub engine: Engine,
    session: Session,
    tab: Value,
}

impl Browser {
    /// Starts a browser with a window of 1280 by 800, in light mode.
    pub fn start(engine: Engine) -> Self {
        let mut session = Session::start(engine);
        let tab = session.call("browsingContext.create", json!({"type": "tab"}))["context"].take();
        session.watch(&tab);
        let mut browser = Self { engine, session, tab };
        browser.resize(1280, 800);
        browser.prefer_scheme("light");
        browser
    }

    /// Shows a local file, as someone does who opens it from disk.
    pub fn open(&mut self, file: &Path) {
        assert!(file.is_file(), "{} does not exist", file.display());
        let path = std::path::absolute(file).unwrap().display().to_string();
        self.go_to(&format!("file://{}", path.replace('%', "%25").replace('#', "%23").replace('?', "%3F")));
    }

    /// Shows an address, such as one of a [`FileServer`].
    pub fn go_to(&mut self, url: &str) {
        self.call("browsingContext.navigate", json!({"url": url, "wait": "complete"}));
    }

    pub fn reload(&mut self) {
        self.call("browsingContext.reload", json!({"wait": "complete"}));
    }

    /// Presses the Back button.
    pub fn back(&mut self) {
        self.navigate(|browser| _ = browser.call("browsingContext.traverseHistory", json!({"delta": -1})));
    }

    /// Clicks a link, and waits for the page that it leads to.
    pub fn follow(&mut self, target: &str) {
        self.navigate(|browser| browser.click(target));
    }

    /// Does something that leads to another address, and waits until that is shown.
    pub fn navigate(&mut self, action: impl FnOnce(&mut Self)) {
        let before = self.eval("location.href");
        action(self);
        self.wait_for(&format!("location.href !== {before} && document.readyState === 'complete'"));
    }

    /// Waits until a JavaScript condition holds. The page may be replaced meanwhile.
    pub fn wait_for(&mut self, condition: &str) {
        let start = Instant::now();
        while self.try_eval(&format!("Boolean({condition})")) != Ok(json!(true)) {
            assert!(start.elapsed() < PATIENCE, "{condition} never came to hold");
            std::thread::sleep(Duration::from_millis(20));
        }
        self.settle();
    }

    /// Runs JavaScript in the page and returns its last value, awaited. It must not throw.
    pub fn eval(&mut self, script: &str) -> Value {
        self.try_eval(script).unwrap_or_else(|error| panic!("{script} failed: {error}"))
    }

    /// The text of each visible element that `selector` finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.eval(&format!("{}.map(found => found.textContent)", visible(selector)))).unwrap()
    }

    pub fn text(&mut self, target: &str) -> String {
        serde_json::from_value(self.eval(&format!("{}.textContent", element(target)))).unwrap()
    }

    /// Whether all of an element is inside the window, and nothing covers its middle.
    pub fn is_in_sight(&mut self, target: &str) -> bool {
        let script = format!(
            "{{ const target = {}, box = target.getBoundingClientRect();
                box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight &&
                    target.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }}",
            element(target)
        );
        self.eval(&script) == true
    }

    /// Whether the element that has the focus matches `selector`.
    pub fn has_focus(&mut self, selector: &str) -> bool {
        self.eval(&format!("document.activeElement.matches({})", json!(selector))) == true
    }

    /// Scrolls to an element and clicks it with the mouse. It fails if something covers the element.
    pub fn click(&mut self, target: &str) {
        self.point_at(target, "mouse", true);
    }

    /// The same with a finger.
    pub fn tap(&mut self, target: &str) {
        self.point_at(target, "touch", true);
    }

    pub fn hover(&mut self, target: &str) {
        self.point_at(target, "mouse", false);
    }

    /// Types each letter of `text`.
    pub fn type_keys(&mut self, text: &str) {
        let strokes = text.chars().flat_map(|key| ["keyDown", "keyUp"].map(|step| json!({"type": step, "value": key})));
        self.perform(json!({"type": "key", "id": "keyboard", "actions": Value::from_iter(strokes)}));
    }

    /// Presses one key, or several together, as in `Escape` or `Shift+Tab`.
    pub fn press(&mut self, keys: &str) {
        let code = |name: &str| match NAMED_KEYS.iter().find(|(known, _)| *known == name) {
            Some(&(_, code)) => code,
            None => name.parse().expect("no key has this name"),
        };
        let down = keys.split('+').map(|key| json!({"type": "keyDown", "value": code(key)}));
        let up = keys.rsplit('+').map(|key| json!({"type": "keyUp", "value": code(key)}));
        self.perform(json!({"type": "key", "id": "keyboard", "actions": Value::from_iter(down.chain(up))}));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        self.call("browsingContext.setViewport", json!({"viewport": {"width": width, "height": height}}));
        self.settle();
    }

    /// Sets the system's preference, `light` or `dark`.
    pub fn prefer_scheme(&mut self, scheme: &str) {
        self.session.prefer_scheme(&self.tab, scheme);
        self.wait_for(&format!("matchMedia('(prefers-color-scheme: {scheme})').matches"));
    }

    /// Saves what the window shows as `NAME-ENGINE.png`, if `PROFWELD_SCREENSHOTS` names a folder.
    pub fn screenshot(&mut self, name: &str) {
        let Some(folder) = std::env::var_os("PROFWELD_SCREENSHOTS") else { return };
        let picture = self.call("browsingContext.captureScreenshot", json!({}));
        let file = Path::new(&folder).join(format!("{name}-{:?}.png", self.engine).to_lowercase());
        std::fs::write(file, BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    /// What has gone wrong since the last call: exceptions, console errors, dialogs, and requests to another machine.
    pub fn problems(&mut self) -> Vec<String> {
        self.settle();
        self.session.take_problems()
    }

    /// Sends any command of the protocol that is about the tab, and returns its result.
    pub fn call(&mut self, method: &str, mut parameters: Value) -> Value {
        parameters["context"] = self.tab.clone();
        self.session.call(method, parameters)
    }

    fn try_eval(&mut self, script: &str) -> Result<Value, String> {
        let answer = self.session.evaluate(&self.tab, script)?;
        Ok(from_remote(&answer))
    }

    /// Waits until the page has handled what was done to it, and has been drawn. If it is replaced, there is no need.
    fn settle(&mut self) {
        _ = self.try_eval("new Promise(done => requestAnimationFrame(() => setTimeout(done)))");
    }

    fn point_at(&mut self, target: &str, pointer: &str, is_pressed: bool) {
        if !self.is_in_sight(target) {
            self.eval(&format!("{}.scrollIntoView({{block: 'center', inline: 'center'}})", element(target)));
            self.settle();
        }
        // Other elements may lie over the middle of a large one, as tiles do over their group.
        let point = self.eval(&format!(
            "{{ const target = {}, box = target.getClientRects()[0];
                const points = [box.height / 2, 5].map(down => [box.x + box.width / 2, box.y + down].map(Math.floor));
                points.find(point => target.contains(document.elementFromPoint(...point))) }}",
            element(target)
        ));
        assert!(!point.is_null(), "something covers {target}");
        let mut steps = vec![json!({"type": "pointerMove", "x": point[0], "y": point[1]})];
        if is_pressed {
            steps.extend(["pointerDown", "pointerUp"].map(|step| json!({"type": step, "button": 0})));
        }
        self.perform(
            json!({"type": "pointer", "id": pointer, "parameters": {"pointerType": pointer}, "actions": steps}),
        );
    }

    fn perform(&mut self, actions: Value) {
        self.call("input.performActions", json!({"actions": [actions]}));
        self.settle();
    }
}

/// JavaScript for the list of visible elements that `selector` finds.
fn visible(selector: &str) -> String {
    format!("[...document.querySelectorAll({})].filter(found => found.checkVisibility())", json!(selector))
}

/// JavaScript for the element that `target` means.
fn element(target: &str) -> String {
    let (selector, text) = target.split_once(" >> ").unwrap_or((target, ""));
    format!("{}.find(found => found.textContent.includes({}))", visible(selector), json!(text))
}

/// Plain JSON for a value as the protocol sends it, with its type.
fn from_remote(remote: &Value) -> Value {
    let value = &remote["value"];
    match (remote["type"].as_str(), value.as_array()) {
        (Some("array"), Some(items)) => items.iter().map(from_remote).collect(),
        (Some("object"), Some(fields)) => {
            fields.iter().map(|field| (field[0].as_str().unwrap(), from_remote(&field[1]))).collect()
        }
        _ => value.clone(),
    }
}
