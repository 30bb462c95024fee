//! A static web server on loopback, which can be told to misbehave.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// What happens to requests whose paths end in a given way.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Status(u16),
    /// Half of the announced length is sent.
    Cut,
    /// A proxy's page comes with status 200.
    Portal,
    /// Nothing is sent for as long as the client waits.
    #[cfg_attr(not(unix), expect(dead_code, reason = "only a signal ends it"))]
    Stall,
}

#[derive(Default)]
struct State {
    fault: Option<(&'static str, Fault)>,
    requests: Vec<String>,
}

pub(crate) struct Server {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// It serves until the tests end.
    pub(crate) fn start(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (root, state) = (root.to_owned(), Arc::clone(&server.state));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (root, state) = (root.clone(), Arc::clone(&state));
                std::thread::spawn(move || answer(&client, root, &state));
            }
        });
        server
    }

    pub(crate) fn break_at(&self, ending: &'static str, fault: Fault) {
        self.state.lock().unwrap().fault = Some((ending, fault));
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn answer(mut client: &TcpStream, root: PathBuf, state: &Mutex<State>) -> Option<()> {
    let head: Vec<String> =
        BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first()?.split(' ').nth(1)?;
    let fault = {
        let mut state = state.lock().unwrap();
        state.requests.push(path.to_owned());
        state.fault.filter(|(ending, _)| path.ends_with(ending)).map(|(_, fault)| fault)
    };
    let (status, body) = match (fault, content(&root.join(&path[1..]))) {
        (Some(Fault::Stall), _) => return client.read(&mut [0]).ok().map(drop),
        (Some(Fault::Status(status)), _) => (status, Vec::new()),
        (Some(Fault::Portal), _) => (200, b"<html>Please sign in</html>".to_vec()),
        (_, Some(body)) => (200, body),
        (_, None) => (404, b"There is no such.json here".to_vec()),
    };
    write!(client, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
        .ok()?;
    client.write_all(if matches!(fault, Some(Fault::Cut)) { &body[..body.len() / 2] } else { &body }).ok()
}

fn content(path: &Path) -> Option<Vec<u8>> {
    let Ok(entries) = fs::read_dir(path) else { return fs::read(path).ok() };
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    Some(names.map(|name| format!("<li><a href=\"{name}\">{name}</a>\n")).collect::<String>().into_bytes())
}
