//! The dashboard's manners on a real pseudo-terminal.

use std::io::{BufRead, BufReader};

use super::AT_TEN;
use crate::support::{
    BINARY, Rollscope, eventually, signal,
    terminal::{ENTER, Terminal},
};

fn in_shell(script: &str) -> Terminal {
    Terminal::start("/bin/sh".as_ref(), &["-c".to_owned(), script.to_owned()], &Rollscope::offline().env, 80, 24)
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    for way in ["q", ":q\r", "\x03", "TERM", "HUP", "INT"] {
        let mut terminal = Rollscope::offline().in_terminal(AT_TEN, 80, 24);
        terminal.wait_for_line(&["crp/checkout", "waiting"]);
        assert!(!terminal.is_restored());
        if way.starts_with(char::is_uppercase) {
            signal(terminal.pid(), way)
        } else {
            terminal.press(way);
        }
        assert_eq!(terminal.exit_code(), 0, "{way}");
        eventually("the terminal to be restored", || terminal.is_restored().then_some(()));
    }
}

#[test]
fn closing_the_terminal_ends_it_cleanly() {
    // The kernel sends SIGHUP only to the leader of the session.
    for start in ["exec", "trap '' HUP;"] {
        let errors = tempfile::NamedTempFile::new().unwrap();
        let pair = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
        let mut shell = portable_pty::CommandBuilder::new("/bin/sh");
        shell.args(["-c", &format!("{start} {BINARY} {AT_TEN} 2>{}", errors.path().display())]);
        shell.cwd(std::env::current_dir().unwrap());
        shell.env("TERM", "xterm-256color");
        let mut child = pair.slave.spawn_command(shell).unwrap();
        let words = BufReader::new(pair.master.try_clone_reader().unwrap()).split(b'/');
        assert!(words.map(Result::unwrap).any(|word| word.starts_with(b"checkout")));
        drop(pair);
        assert!(eventually("the program to exit", || child.try_wait().unwrap()).success(), "{start}");
        assert_eq!(std::fs::read_to_string(errors.path()).unwrap(), "");
    }
}

#[test]
fn it_follows_a_resize_and_ignores_a_paste() {
    let mut terminal = Rollscope::offline().with("NO_COLOR", "1").in_terminal(&format!("checkout {AT_TEN}"), 120, 30);
    terminal.wait_for("Can update now").resize(20, 5);
    terminal.wait_for("Too small").resize(80, 24);
    terminal.wait_for("Can update now").press("\x1b[200~qqq\x1b[201~").press(ENTER).wait_for("Manifests");
    assert!(!terminal.raw().contains("38;5;"), "colour was used");
}

#[test]
fn a_dump_can_come_from_a_pipe_while_keys_come_from_the_terminal() {
    let mut terminal = in_shell(&format!("cat assets/sample-hub.yaml | {BINARY} --from -"));
    terminal.wait_for_line(&["›", "crp/checkout", "waiting"]).press(ENTER).wait_for("Can update now");
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let mut terminal = in_shell(&format!("set -m; {BINARY} checkout {AT_TEN}; echo in the shell; read -r line; fg"));
    terminal.wait_for("Can update now").press("\x1a").wait_for("in the shell");
    assert!(terminal.is_restored());
    terminal.press(ENTER).wait_for("Can update now").press(ENTER).wait_for("Manifests").press("\x03");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn the_config_sets_the_theme_and_the_keys() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("rollscope")).unwrap();
    let config = "[theme]\ncolor = 'always'\nascii = true\nlight = true\n[keys]\nwhy = 'i'\n";
    std::fs::write(folder.path().join("rollscope/config.toml"), config).unwrap();
    let rollscope = Rollscope::offline().with("XDG_CONFIG_HOME", folder.path().display()).with("NO_COLOR", "1");
    let mut terminal = rollscope.in_terminal(&format!("checkout {AT_TEN}"), 100, 30);
    terminal.wait_for("Can update now").press("i").wait_for("[i Why]");
    assert!(terminal.raw().is_ascii());
    assert!(terminal.raw().contains("38;5;130"), "warnings are not in the colour for light terminals");

    let mut plain = rollscope.in_terminal(&format!("checkout {AT_TEN} --color never"), 100, 30);
    assert!(!plain.wait_for("Can update now").raw().contains("38;5;"));
}
