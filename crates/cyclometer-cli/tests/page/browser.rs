//! Headless Chromium, driven over the DevTools protocol on a pipe. Every wait is for an event or a condition.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use cyclometer_testkit::{Scratch, has_tool};
use serde_json::{Value, json};

/// For each step. Only a hang takes this long, however loaded the machine is.
const PATIENCE: Duration = Duration::from_secs(1200);

/// The browser reads descriptor 3 and writes 4.
const LAUNCH: &str = r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    // The sandbox refuses root, and many containers refuse the sandbox. Only our own files are opened.
    "--no-sandbox",
    "--disable-gpu",
    "--no-first-run",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    // The browser would take a starved process of its own for a hung one, and end it.
    "--disable-hang-monitor",
    "--disable-gpu-watchdog",
    "--ipc-connection-timeout=1200",
    "--disable-renderer-backgrounding",
    // The browser's own services stay off the network too.
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

pub(crate) struct Browser {
    child: Child,
    messages: Receiver<Value>,
    /// Reads standard error, which ends once the last of the browser's processes has.
    log: Option<JoinHandle<()>>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _home: Scratch,
}

impl Browser {
    /// Without Chromium, says that the test stops.
    pub(crate) fn start() -> Option<Self> {
        has_tool("chromium").then_some(())?;
        let home = Scratch::new();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH, "sh"]).args(FLAGS);
        command.arg(format!("--user-data-dir={}", home.file("profile"))).process_group(0);
        command.envs(["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, home.path())));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, messages) = channel();
        thread::spawn(move || {
            let mut frames = BufReader::new(stdout).split(0).map_while(Result::ok);
            frames.try_for_each(|frame| sender.send(serde_json::from_slice(&frame).ok()?).ok())
        });
        let log = thread::spawn(move || {
            let lines = BufReader::new(stderr).split(b'\n').map_while(Result::ok);
            lines.for_each(|line| println!("chromium: {}", String::from_utf8_lossy(&line)));
        });
        let mut browser = Self {
            child,
            messages,
            log: Some(log),
            session: None,
            calls: 0,
            events: Vec::new(),
            _home: home,
        };

        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1200);
        Some(browser)
    }

    #[track_caller]
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.child.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let message = self.messages.recv_timeout(PATIENCE);
            let mut message = message.unwrap_or_else(|error| panic!("{request}: {error}"));
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub(crate) fn open(&mut self, path: &str) {
        self.events.clear();
        let loader = self.call("Page.navigate", json!({"url": format!("file://{path}")}))["loaderId"].take();
        self.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
        let is_load =
            |event: &Value| event["params"]["name"] == "load" && event["params"]["loaderId"] == loader;
        while !self.events.iter().any(is_load) {
            self.events.push(self.messages.recv_timeout(PATIENCE).expect("the page loads"));
        }
    }

    pub(crate) fn resize(&mut self, width: u32) {
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", params);
        assert!(outcome["exceptionDetails"].is_null(), "{expression}: {outcome}\n{:?}", self.complaints());
        outcome["result"]["value"].take()
    }

    /// For what is drawn in a later frame.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, condition: &str) {
        let start = Instant::now();
        while self.evaluate(&format!("Boolean({condition})")) != true {
            assert!(
                start.elapsed() < PATIENCE && self.complaints().is_empty(),
                "{condition}: {:?}",
                self.complaints()
            );
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// The text of each element that a selector matches.
    #[track_caller]
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})].map((each) => each.textContent)");
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_shows(&mut self, selector: &str, part: &str) {
        let texts = self.texts(selector);
        assert!(texts.iter().any(|text| text.contains(part)), "no {part:?} in {selector}: {texts:#?}");
    }

    /// Clicks the first element that matches and holds `text`, as its label or a key would.
    #[track_caller]
    pub(crate) fn activate(&mut self, selector: &str, text: &str) {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        self.evaluate(&format!("{all}.find((each) => each.textContent.includes({})).click()", json!(text)));
    }

    /// Clicks with the mouse, at a part of an element's width and `down` pixels below its top.
    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str, across: f64, down: f64) {
        let target = format!("document.querySelector({selector:?})");
        self.evaluate(&format!("{target}.scrollIntoView({{block: 'center'}})"));
        let bounds = self.evaluate(&format!("{target}.getBoundingClientRect().toJSON()"));
        let [left, top, width] = ["left", "top", "width"].map(|key| bounds[key].as_f64().unwrap());
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let (x, y) = (left + across * width, top + down);
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub(crate) fn press(&mut self, keys: &[&str]) {
        for (key, kind) in keys.iter().flat_map(|key| [(key, "keyDown"), (key, "keyUp")]) {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": key}));
        }
    }

    /// Replaces the text of a field.
    pub(crate) fn type_into(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "{{ const field = document.querySelector({selector:?}); field.focus(); field.select(); }}"
        ));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Errors, console messages, dialogs, and requests for anything but the page itself.
    pub(crate) fn complaints(&self) -> Vec<&Value> {
        let is_complaint = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Page.javascriptDialogOpening" => true,
            // The browser's remarks on a slow handler are "verbose", and come of the machine's load.
            "Log.entryAdded" => event["params"]["entry"]["level"] != "verbose",
            "Network.requestWillBeSent" => {
                event["params"]["type"] != "Document" && event["params"]["request"]["url"] != "data:,"
            }
            _ => false,
        };
        self.events.iter().filter(is_complaint).collect()
    }

    /// What holds of every page: it drew whole, made no element of a name, complained of nothing, and fits a phone.
    #[track_caller]
    pub(crate) fn assert_sound(&mut self) {
        self.wait_for("[...document.querySelectorAll('.chart')].every((it) => !it.checkVisibility() || it.querySelector('path'))");
        assert_eq!(self.evaluate("[document.scripts.length, document.images.length]"), json!([2, 0]));
        let page = self.texts("main").concat();
        for leak in ["undefined", "NaN", "Infinity", "[object", "\u{202e}", "\u{2028}", "\u{1b}"] {
            assert!(!page.is_empty() && !page.contains(leak), "{leak:?} in {page}");
        }
        self.resize(360);
        self.wait_for("innerWidth === 360 && document.documentElement.scrollWidth <= innerWidth");
        self.resize(1200);
        self.wait_for("innerWidth === 1200");
        assert_eq!(self.complaints(), [&Value::Null; 0]);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Its profile is thrown away, so nothing needs an orderly end. The group is the one that we started.
        let _ = Command::new("sh").args(["-c", &format!("kill -s KILL -- -{}", self.child.id())]).status();
        let _ = self.child.wait();
        self.log.take().map(JoinHandle::join);
    }
}
