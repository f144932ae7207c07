//! Starting a browser, and exchanging messages of WebDriver BiDi with it over a WebSocket on this machine.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::WebSocket;

/// How long one answer may take on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Chromium refuses its sandbox to root. It is given no way to look up a host, and so is Firefox below.
const CHROMIUM_FLAGS: [&str; 6] = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const FIREFOX_PREFERENCES: &str = r#"
user_pref("network.dns.disabled", true);
user_pref("general.smoothScroll", false);
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Chromium,
    Firefox,
}

pub struct Session {
    engine: Engine,
    /// Firefox, or the driver that has started Chromium.
    process: Child,
    socket: WebSocket<TcpStream>,
    last_id: u64,
    problems: Vec<String>,
    _home: tempfile::TempDir,
}

impl Session {
    pub fn start(engine: Engine) -> Self {
        let home = tempfile::tempdir().unwrap();
        let (process, port) = launch(engine, home.path());
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let (socket, _) = tungstenite::client(format!("ws://127.0.0.1:{port}/session"), stream).unwrap();
        let mut session = Self { engine, process, socket, last_id: 0, problems: Vec::new(), _home: home };
        let wishes =
            json!({"unhandledPromptBehavior": {"default": "dismiss"}, "goog:chromeOptions": {"args": CHROMIUM_FLAGS}});
        session.call("session.new", json!({"capabilities": {"alwaysMatch": wishes}}));
        session
    }

    /// Starts to note the problems of a tab.
    pub fn watch(&mut self, tab: &Value) {
        let events = ["log.entryAdded", "browsingContext.userPromptOpened", "network.beforeRequestSent"];
        self.call("session.subscribe", json!({"events": events, "contexts": [tab]}));
    }

    pub fn take_problems(&mut self) -> Vec<String> {
        std::mem::take(&mut self.problems)
    }

    /// The protocol has no command for this that both browsers know.
    pub fn prefer_scheme(&mut self, tab: &Value, scheme: &str) {
        match self.engine {
            Engine::Chromium => {
                let session = self.call("goog:cdp.getSession", json!({"context": tab}))["session"].take();
                let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
                let command = json!({"method": "Emulation.setEmulatedMedia", "params": features, "session": session});
                self.call("goog:cdp.sendCommand", command);
            }
            Engine::Firefox => {
                let windows = self.call("browsingContext.getTree", json!({"moz:scope": "chrome"}));
                let choice = u8::from(scheme == "light");
                let script =
                    format!("Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', {choice})");
                self.evaluate(&windows["contexts"][0]["context"], &script).unwrap();
            }
        }
    }

    /// The last value of a script, as the protocol sends it.
    pub fn evaluate(&mut self, context: &Value, script: &str) -> Result<Value, String> {
        let request = json!({"expression": script, "target": {"context": context}, "awaitPromise": true});
        let mut answer = self.try_call("script.evaluate", request)?;
        if answer["type"] == "exception" {
            return Err(answer["exceptionDetails"]["text"].to_string());
        }
        Ok(answer["result"].take())
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.try_call(method, parameters).unwrap_or_else(|error| panic!("{method} failed: {error}"))
    }

    fn try_call(&mut self, method: &str, parameters: Value) -> Result<Value, String> {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": parameters});
        self.socket.send(request.to_string().into()).map_err(|error| error.to_string())?;
        loop {
            let text = self.socket.read().map_err(|error| error.to_string())?.into_data();
            let Ok(mut message) = serde_json::from_slice::<Value>(&text) else { continue };
            if message["id"] != self.last_id {
                self.note(&message);
            } else if message["type"] == "error" {
                return Err(message["message"].to_string());
            } else {
                return Ok(message["result"].take());
            }
        }
    }

    fn note(&mut self, event: &Value) {
        let details = &event["params"];
        let is_problem = match event["method"].as_str() {
            Some("log.entryAdded") => details["level"] == "error",
            Some("browsingContext.userPromptOpened") => true,
            Some("network.beforeRequestSent") => {
                let url = details["request"]["url"].as_str().unwrap();
                !["file:", "data:", "http://127.0.0.1:"].iter().any(|start| url.starts_with(start))
            }
            _ => false,
        };
        if is_problem {
            self.problems.push(event.to_string());
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Asked to close, a browser ends its helper processes too. The driver of Chromium would stay.
        let farewell = if self.engine == Engine::Firefox { "browser.close" } else { "session.end" };
        _ = self.try_call(farewell, json!({}));
        let start = Instant::now();
        while self.engine == Engine::Firefox
            && matches!(self.process.try_wait(), Ok(None))
            && start.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Starts the process, and returns it with the port that it has chosen.
fn launch(engine: Engine, home: &std::path::Path) -> (Child, u16) {
    let mut command;
    let announcement;
    match engine {
        Engine::Chromium => {
            command = Command::new("chromedriver");
            command.arg("--port=0");
            announcement = "started successfully on port ";
        }
        Engine::Firefox => {
            std::fs::write(home.join("user.js"), FIREFOX_PREFERENCES).unwrap();
            command = Command::new("firefox-esr");
            // A test changes the preferred colours through Firefox's own window, which needs the access.
            command.args(["--headless", "--remote-debugging-port=0", "--remote-allow-system-access", "--profile"]);
            command.arg(home);
            announcement = "listening on ws://127.0.0.1:";
        }
    }
    let (output, writer) = std::io::pipe().unwrap();
    command.env("HOME", home).env("TMPDIR", home);
    command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
    let process = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    drop(command);
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    let port = lines.find_map(|line| line.split_once(announcement)?.1.trim_end_matches('.').parse().ok());
    // The process would stop once the pipe was full.
    std::thread::spawn(move || lines.count());
    (process, port.expect("the browser ended before it named its port"))
}
