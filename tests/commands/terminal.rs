//! The dashboard's manners on a real pseudo-terminal.

use super::AT_TEN;
use crate::support::{Rollscope, eventually, signal, terminal::ENTER};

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
fn it_follows_a_resize_and_ignores_a_paste() {
    let mut terminal = Rollscope::offline().with("NO_COLOR", "1").in_terminal(&format!("checkout {AT_TEN}"), 120, 30);
    terminal.wait_for("may join").resize(20, 5);
    terminal.wait_for("Too small").resize(80, 24);
    terminal.wait_for("may join").press("\x1b[200~qqq\x1b[201~").press(ENTER).wait_for("Works");
    assert!(!terminal.raw().contains("38;5;"), "colour was used");
}

#[test]
fn a_dump_can_come_from_a_pipe_while_keys_come_from_the_terminal() {
    let script = format!("cat assets/sample-hub.yaml | {} --from -", crate::support::BINARY);
    let mut terminal = crate::support::terminal::Terminal::start(
        "/bin/sh".as_ref(),
        &["-c".to_owned(), script],
        &Rollscope::offline().env,
        80,
        24,
    );
    terminal.wait_for_line(&["crp/checkout", "waiting"]).press(ENTER).wait_for("may join");
}
