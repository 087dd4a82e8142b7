use std::process::Command;

use sandwire_testkit::{Run, tree};

use crate::support::{BIN, Place};

/// A far end with `sh` and `cat` on its `PATH`, and no home directory yet.
fn bare() -> (Place, String) {
    let place = Place::with(&[("a", "text")]);
    place.sh(&format!(
        "mkdir tools from; ln -s '{BIN}' from; for tool in sh cat; do ln -s /bin/$tool tools; done"
    ));
    let [home, tools] = ["it's home", "tools"].map(|name| place.path(name).display().to_string());
    let address = format!(r#"cmd:env -i "HOME={home}" "PATH={tools}:{home}/.local/bin""#);
    (place, address)
}

fn remote(place: &Place, address: &str, words: &str) -> sandwire_testkit::Ran {
    Command::new(BIN)
        .args(words.split(' '))
        .env("SANDWIRE_CONNECT", address)
        .current_dir(place.path(""))
        .run()
}

#[test]
fn a_client_names_the_remedy_and_then_finds_what_was_installed() {
    let (place, address) = bare();
    assert!(remote(&place, &address, "ls /").fails(125).contains("sandwire-remote install"));
    assert!(
        remote(&place, &address, "install --from from")
            .ok()
            .ends_with("/.local/bin/sandwire-remote\n")
    );
    assert_eq!(
        remote(&place, &address, &format!("cat {}", place.path("a").display())).ok(),
        "text"
    );
    assert!(!place.names("").contains(".sandwire"), "{}", place.names(""));
}

#[test]
fn a_link_is_replaced_and_its_target_is_kept() {
    let (place, address) = bare();
    let link = (".local/bin/sandwire-remote", "-> ../../kept");
    tree::make(&place.path("it's home"), &[("kept", "old"), link]);
    remote(&place, &address, "install --from from").ok();
    assert_eq!(place.read("it's home/kept"), "old");
    assert_eq!(place.names("it's home/.local/bin").trim(), "sandwire-remote");
    assert!(!place.path("it's home").join(link.0).is_symlink());
}

#[test]
fn what_would_not_run_replaces_nothing() {
    let (place, address) = bare();
    tree::make(&place.path("it's home"), &[(".local/bin/sandwire-remote", "old")]);
    let mut header = std::fs::read("/bin/sh").unwrap()[..64].to_vec();
    for (machine, complaint) in
        [(header[18], "cannot install sandwire-agent"), (40, "but the far end is")]
    {
        header[18] = machine;
        std::fs::write(place.path("from/sandwire-agent"), &header).unwrap();
        let error = remote(&place, &address, "install --from from").fails(125);
        assert!(error.contains(complaint), "{error}");
        assert_eq!(place.names("it's home/.local/bin").trim(), "sandwire-remote");
        assert_eq!(place.read("it's home/.local/bin/sandwire-remote"), "old");
    }
}
