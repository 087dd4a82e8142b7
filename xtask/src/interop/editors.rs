use sandwire_testkit::{Terminal, eventually};
use xshell::Shell;

use super::Home;

pub(super) fn run(sh: &Shell, home: &Home) -> anyhow::Result<()> {
    crate::tools::debian_packages(sh, &["vim", "procps", "bash-completion"])?;
    crate::checks::run(
        "editors",
        home,
        &[
            ("vim, across a detach and a resize", vim),
            ("top", top),
            ("bash-completion", completion),
        ],
    )
}

fn attach(home: &Home, session: &str) -> Terminal {
    Terminal::open(&home.guardian(&["attach", "--create", session]))
}

fn vim(home: &Home) {
    let mut first = attach(home, "vim");
    first
        .press("vim -u NONE -N '+set laststatus=2 statusline=%{&lines}x%{&columns}' note\r")
        .expect("24x80")
        .press("iwritten in vim")
        .expect("written in vim");
    assert_eq!(first.press("\x1c").wait(), Some(0));

    let mut second = attach(home, "vim");
    assert!(second.expect("written in vim").expect("INSERT").is_alternate());
    second.resize(40, 120);
    second.expect("40x120").press("\x1b:wq\r");
    eventually("vim saves", || {
        std::fs::read(home.path("note")).is_ok_and(|note| note == b"written in vim\n")
    });
}

fn top(home: &Home) {
    attach(home, "top")
        .press("top; echo status $?\r")
        .expect("COMMAND")
        .press("q")
        .expect("status 0");
}

/// It loads the spec of `kill` and of `tar` at their first Tab.
fn completion(home: &Home) {
    let by_bashrc = ". /usr/share/bash-completion/bash_completion";
    for (session, bashrc) in [("by_profile", ""), ("by_bashrc", by_bashrc)] {
        let own_spec = "complete -W own_word cat";
        std::fs::write(home.path(".bashrc"), format!("PS1='ready> '\n{bashrc}\n{own_spec}"))
            .unwrap();
        let mut terminal = attach(home, session);
        terminal.expect("ready> ").press("tar --extr\t").expect("tar --extract");
        terminal.press("\x15echo $((1+1))nd\r").expect("2nd\nready> ");
        terminal.press("kill -WIN\t").expect("kill -WINCH");
        terminal.press("\x15cat o\t").expect("cat own_word");
    }
}
