//! Completions in the real shells, and man pages in the real formatters.

use std::fs;
use std::process::Command;

use cyclometer_testkit::{Scratch, has_tool, lacks_tool};

use crate::program::{cyclometer, run};

/// What `shell` prints for `script`, which finds its completions in the file `_cyclometer`.
fn in_shell(shell: &str, script: &str) -> String {
    let scratch = Scratch::new();
    fs::write(scratch.file("_cyclometer"), run(cyclometer("completions").arg(shell)).stdout).unwrap();
    let mut command = Command::new(shell);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", scratch.path());
    let ran = run(command.args(["-c", script]).current_dir(scratch.path()));
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{script}");
    ran.stdout
}

const COMPLETED: [(&str, &str); 6] = [
    ("rec", "record"),
    ("stat --per-t", "--per-thread"),
    ("mem record --ld", "--ldlat"),
    ("report --sort li", "line"),
    ("bench --aga", "--against"),
    ("bench --save-b", "--save-baseline"),
];

#[test]
fn bash_completes_commands_flags_and_values() {
    if !has_tool("bash") {
        return;
    }
    for (typed, expected) in COMPLETED {
        let script = format!(
            r#"source ./_cyclometer; COMP_WORDS=(cyclometer {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _cyclometer cyclometer "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD-1]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(in_shell("bash", &script).trim(), expected);
    }
}

#[test]
fn fish_completes_them_too() {
    if !has_tool("fish") {
        return;
    }
    for (typed, expected) in COMPLETED {
        let offered = in_shell("fish", &format!("source ./_cyclometer; complete -C 'cyclometer {typed}'"));
        assert_eq!(offered.split_whitespace().next(), Some(expected));
    }
}

#[test]
fn zsh_loads_its_script() {
    if has_tool("zsh") {
        let script = "autoload -U compinit; compinit -u -D; source ./_cyclometer; echo $_comps[cyclometer]";
        assert_eq!(in_shell("zsh", script), "_cyclometer\n");
    }
}

#[test]
fn every_command_has_a_man_page_that_renders_without_warnings() {
    let scratch = Scratch::new();
    let directory = scratch.path().join("new/man1");
    assert_eq!(run(cyclometer("man").arg(&directory)).code, Some(0));
    let commands =
        include_str!("../../src/manual/flags.txt").lines().filter(|line| line.starts_with("cyclometer"));
    let files: Vec<_> = commands.map(|name| directory.join(name.replace(' ', "-") + ".1")).collect();
    assert_eq!(fs::read_dir(&directory).unwrap().count(), files.len());
    assert_eq!(run(&mut cyclometer("man")).stdout, fs::read_to_string(&files[0]).unwrap());

    let Ok(lint) = Command::new("mandoc").args(["-T", "lint", "-W", "warning"]).args(&files).output() else {
        return lacks_tool("mandoc is not installed");
    };
    assert!(lint.status.success(), "{}", String::from_utf8_lossy(&lint.stdout));
    let shown = run(Command::new("mandoc").args(["-T", "utf8"]).args(&files)).stdout;
    for text in ["a marked estimate (≈)", "\n       cyclometer stat -- make -j4\n"] {
        assert!(shown.contains(text), "no {text:?} in\n{shown}");
    }
}
