//! Headless Chromium, driven through its DevTools protocol on a pipe. It must be on the PATH as `chromium`.
#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

/// How long one answer may take on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Chromium reads the protocol from descriptor 3 and writes it to 4. It refuses its sandbox to root.
const LAUNCH: &str =
    r#"[ "$(id -u)" = 0 ] && set -- --no-sandbox "$@"; exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --hide-scrollbars \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage";

/// A browser with one tab. It is closed when the test ends.
pub struct Browser {
    process: Child,
    requests: ChildStdin,
    messages: Receiver<Value>,
    last_id: u64,
    session: Option<Value>,
    loaded: bool,
    problems: Vec<String>,
    _user_data: tempfile::TempDir,
}

impl Browser {
    /// Starts a browser with a window of 1280 by 800, in light mode.
    pub fn start() -> Self {
        let user_data = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH, "sh"]).args(FLAGS.split_whitespace());
        command.arg(format!("--user-data-dir={}", user_data.path().display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let requests = process.stdin.take().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let mut parsed = answers.split(0).map_while(|message| serde_json::from_slice(&message.ok()?).ok());
            parsed.try_for_each(|message| sender.send(message))
        });
        let session = None;
        let problems = Vec::new();
        let mut browser =
            Self { process, requests, messages, last_id: 0, session, loaded: false, problems, _user_data: user_data };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": tab, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280, 800);
        browser.prefer_scheme("light");
        browser
    }

    /// Shows a local file, once it has loaded.
    pub fn open(&mut self, file: &Path) {
        assert!(file.is_file(), "{} does not exist", file.display());
        let path = std::path::absolute(file).unwrap().display().to_string();
        let url = format!("file://{}", path.replace('%', "%25").replace('#', "%23").replace('?', "%3F"));
        self.navigate(|browser| _ = browser.call("Page.navigate", json!({ "url": url })));
    }

    /// Clicks the link that `selector` finds, and waits for the page that it leads to.
    pub fn follow(&mut self, selector: &str) {
        self.navigate(|browser| browser.click(selector));
    }

    /// Runs JavaScript in the page and returns its last value, awaited. It must not throw.
    pub fn eval(&mut self, script: &str) -> Value {
        let request = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{script} threw {}", answer["exceptionDetails"]);
        answer["result"]["value"].take()
    }

    /// The text of each visible element that `selector` finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.eval(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Clicks the first element that `selector` finds.
    pub fn click(&mut self, selector: &str) {
        let event = "new MouseEvent('click', { bubbles: true, cancelable: true })";
        self.eval(&format!("document.querySelector({}).dispatchEvent({event})", json!(selector)));
    }

    /// Types each letter of `text` as a key press.
    pub fn type_keys(&mut self, text: &str) {
        for key in text.chars() {
            self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": key }));
            self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Sets the system's preference, `light` or `dark`.
    pub fn prefer_scheme(&mut self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.call("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    /// Saves what the window shows as a PNG file.
    pub fn screenshot(&mut self, file: &Path) {
        let picture = self.call("Page.captureScreenshot", json!({}));
        let file = std::fs::File::create(file).unwrap();
        let mut decoder = Command::new("base64").arg("-d").stdin(Stdio::piped()).stdout(file).spawn().unwrap();
        decoder.stdin.take().unwrap().write_all(picture["data"].as_str().unwrap().as_bytes()).unwrap();
        assert!(decoder.wait().unwrap().success());
    }

    /// What has gone wrong since the last call: exceptions, console errors, dialogs, and requests to a network.
    pub fn problems(&mut self) -> Vec<String> {
        // Events arrive in order, so this answer comes after all earlier ones.
        self.eval("0");
        std::mem::take(&mut self.problems)
    }

    /// Sends any command of the protocol and returns its result.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        loop {
            let mut message = self.receive();
            if message["id"] == id {
                assert!(message["error"].is_null(), "{method} failed: {}", message["error"]);
                return message["result"].take();
            }
        }
    }

    fn navigate(&mut self, start: impl FnOnce(&mut Self)) {
        self.loaded = false;
        start(self);
        while !self.loaded {
            self.receive();
        }
    }

    fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.requests.write_all(format!("{request}\0").as_bytes()).expect("is chromium installed?");
        self.last_id
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).expect("chromium does not answer; is it installed?");
        let details = &message["params"];
        let is_local = |url: &Value| ["file:", "data:"].iter().any(|scheme| url.as_str().unwrap().starts_with(scheme));
        let is_problem = match message["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => {
                self.loaded = true;
                false
            }
            "Page.javascriptDialogOpening" => {
                self.send("Page.handleJavaScriptDialog", json!({ "accept": false }));
                true
            }
            "Runtime.exceptionThrown" => true,
            "Runtime.consoleAPICalled" => details["type"] == "error",
            "Log.entryAdded" => details["entry"]["level"] == "error",
            "Network.requestWillBeSent" => !is_local(&details["request"]["url"]),
            _ => false,
        };
        self.problems.extend(is_problem.then(|| message.to_string()));
        message
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Asked to close, Chromium ends its helper processes too. The pipe closes when it has gone.
        _ = self.requests.write_all(format!("{}\0", json!({ "id": 0, "method": "Browser.close" })).as_bytes());
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
