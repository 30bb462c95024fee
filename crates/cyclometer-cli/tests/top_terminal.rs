//! `top` in a real terminal: a tmux server of each test's own.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use cyclometer_testkit::{Scratch, kill, lacks_tool, wait_until};
use program::run;

/// It runs `top` between two looks at the terminal's modes, and then stays open.
struct Terminal {
    scratch: Scratch,
}

impl Terminal {
    fn start(arguments: &str) -> Option<Self> {
        if Command::new("tmux").arg("-V").output().is_err() {
            lacks_tool("tmux is not installed");
            return None;
        }
        let terminal = Self { scratch: Scratch::new() };
        let script = format!(
            "ulimit -c 0; stty -g >before; sh -c 'echo $$ >pid; exec \"$0\" \"$@\"' \"$1\" top {arguments}\n\
             status=$?; stty -g >after; echo \"status $status\"; exec sleep 600"
        );
        fs::write(terminal.scratch.file("script"), script).unwrap();
        let (directory, program) = (terminal.scratch.file(""), program::path());
        terminal.tmux(&[
            "new",
            "-d",
            "-x",
            "100",
            "-y",
            "30",
            "-c",
            &directory,
            "sh",
            "script",
            program.to_str()?,
        ]);
        Some(terminal)
    }

    fn tmux(&self, words: &[&str]) -> String {
        let socket = self.scratch.file("socket");
        let ran = run(Command::new("tmux")
            .args(["-u", "-f", "/dev/null", "-S", &socket])
            .args(words)
            .env_remove("TMUX"));
        assert!(ran.code == Some(0) || std::thread::panicking(), "{words:?}: {}", ran.stderr);
        ran.stdout
    }

    #[track_caller]
    fn wait_for(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if is_wanted(&screen) {
                return screen;
            }
            assert!(start.elapsed() < Duration::from_secs(120), "the screen stayed:\n{screen}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }

    #[track_caller]
    fn after(&self, keys: &str, shown: &str) -> String {
        self.tmux(&[&["send-keys"][..], &keys.split_whitespace().collect::<Vec<_>>()].concat());
        self.wait_for(|screen| screen.contains(shown))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.file(name)).unwrap_or_default()
    }

    /// Gives what is left on the screen.
    #[track_caller]
    fn assert_restored(&self) -> String {
        let screen = self.wait_for(|screen| screen.contains("status "));
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}"]), "0 1 1\n");
        assert_eq!(self.read("before"), self.read("after"));
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn keys_act_and_a_resize_is_followed() {
    let Some(terminal) = Terminal::start("-I 100 -e busy") else { return };
    terminal.wait_for(|screen| screen.contains("▸busy") && screen.contains("CPU0"));
    terminal.after("?", "clear the totals");
    terminal.after("q Space", "paused");
    terminal.after("Space +", "every 0.2 s");
    terminal.after("c", "→\n");
    terminal.after("e nonesuch Enter", "unknown event");
    terminal.after("C-u page-faults Enter", "✓ page-faults");
    terminal.after("Escape", "▸busy");
    terminal.wait_for(|screen| screen.contains("page-faults"));

    terminal.tmux(&["resize-window", "-x", "40", "-y", "10"]);
    let is_redrawn = |screen: &str| {
        screen.starts_with(" all CPUs") && screen.lines().nth(9).is_some_and(|line| line.contains("q quit"))
    };
    assert!(terminal.wait_for(is_redrawn).contains("busy"));
    terminal.tmux(&["resize-window", "-x", "2", "-y", "2"]);
    terminal.tmux(&["resize-window", "-x", "120", "-y", "40"]);
    terminal.wait_for(|screen| screen.lines().nth(39).is_some_and(|line| line.contains("q quit")));
    terminal.after("q", "status 0");
    assert!(terminal.assert_restored().contains("all CPUs, over"));
}

#[test]
fn the_screen_outlives_the_command_whose_output_is_kept() {
    let Some(terminal) =
        Terminal::start("-I 50 -- sh -c 'echo he''llo; until [ -e go ]; do sleep 0.1; done; exit 7'")
    else {
        return;
    };
    terminal.wait_for(|screen| screen.contains("▸task-clock"));
    fs::write(terminal.scratch.file("go"), "").unwrap();
    terminal.wait_for(|screen| screen.contains("exited with 7"));
    terminal.after("q", "status 0");
    assert!(terminal.assert_restored().starts_with("hello\n"));
}

#[test]
fn every_way_out_restores_the_terminal_and_ends_the_command() {
    for way in ["C-c", "TERM", "HUP", "INT", "QUIT", "ABRT"] {
        let Some(terminal) = Terminal::start("-- sh -c 'echo $$ >child; exec sleep 600'") else { return };
        terminal.wait_for(|screen| screen.contains("q quit"));
        wait_until("the command has started", || terminal.read("child").ends_with('\n'));
        if way == "C-c" {
            terminal.tmux(&["send-keys", way]);
        } else {
            assert!(kill(way, terminal.read("pid")));
        }
        terminal.assert_restored();
        let stat = format!("/proc/{}/stat", terminal.read("child").trim());
        wait_until("the command has ended", || {
            fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z"))
        });
    }
}

#[test]
fn a_command_cannot_take_the_keys() {
    let Some(terminal) = Terminal::start("-- cat /dev/tty") else { return };
    terminal.wait_for(|screen| screen.contains("exited with 1"));
    terminal.after("q", "status 0");
}

#[test]
fn a_wrong_event_is_refused_before_the_command_runs() {
    let Some(terminal) = Terminal::start("-e nonesuch -- touch ran") else { return };
    assert!(terminal.assert_restored().contains("status 2"));
    assert!(!terminal.scratch.path().join("ran").exists());
}
