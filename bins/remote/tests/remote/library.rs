//! What the library promises of cancelling, of reading and of watching, against the real server.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use sandwire_fs::proto::ChangeKind;
use sandwire_fs::{CancellationToken, CopyOptions, Error, Event, WatchEvent, WatchOptions};
use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::{Daemon, noise};
use tokio::sync::Notify;

use crate::support::{Place, connect};

fn servers(place: &Place) -> [(Daemon, &'static str); 2] {
    let plain = Daemon::listening(&mut place.cli("serve --plain --listen unix:plain.sock"));
    [(place.listen(), "server.sock"), (plain, "plain.sock")]
}

#[tokio::test]
async fn a_dropped_or_stopped_copy_lands_nothing_later() {
    let place = Place::with(&[("src/a", "a"), ("other", "")]);
    fs::write(place.path("src/b"), noise(30_000_000)).unwrap();
    for (_server, socket) in servers(&place) {
        let slow = format!("slow-{socket}");
        let fate = |_| Fate::Slow { bytes_per_second: 5e6, delay: Duration::ZERO };
        link::relay(&place.path(&slow), place.path(socket), fate);
        for (is_put, is_dropped) in [(true, true), (true, false), (false, true), (false, false)] {
            let client = connect(&place, &slow).await;
            let (source, destination) = (place.path("src"), place.path("dst"));
            let copy = async |from, to, options: &CopyOptions| match is_put {
                true => client.put(from, to, options).await,
                false => client.get(from, to, options).await,
            };
            let stop = CancellationToken::new();
            let under_way = Arc::new(Notify::new());
            let notifier = under_way.clone();
            let mut options = CopyOptions::tree();
            options.stop_on(stop.clone()).observe(move |event| {
                if matches!(event, Event::Advanced(1000..)) {
                    notifier.notify_one();
                }
            });
            let mut first = Box::pin(copy(source, destination.clone(), &options));
            tokio::select! {
                ended = &mut first => panic!("{ended:?}"),
                () = under_way.notified() => {}
            }
            if is_dropped {
                drop(first);
            } else {
                stop.cancel();
                assert!(matches!(first.await, Err(Error::Stopped { .. })));
            }
            _ = client.delete(destination.join("a")).await;
            copy(place.path("other"), place.path("elsewhere"), &CopyOptions::file()).await.unwrap();
            assert!(!destination.join("a").exists() && !destination.join("b").exists());
            fs::remove_dir_all(destination).unwrap();
        }
    }
}

#[tokio::test]
async fn a_read_gives_one_version_or_an_error() {
    let place = Place::with(&[]);
    let old = vec![b'a'; 12 << 20];
    let changes = [
        ("head -c 12M /dev/zero >new; touch -d 2001-01-01 new; mv new far/f", false),
        ("head -c 13M /dev/zero >far/f", false),
        ("printf x | dd of=far/f conv=notrunc; touch -d 2001-01-01 far/f", false),
        ("printf aaaa >>far/f", true),
        ("touch -d 2001-01-01 far/f; chmod 600 far/f", true),
    ];
    for (_server, socket) in servers(&place) {
        let client = connect(&place, socket).await;
        for (change, is_harmless) in changes {
            fs::write(place.path("far/f"), &old).unwrap();
            let mut pieces = std::pin::pin!(client.read_pieces("f".as_ref()));
            pieces.try_next().await.unwrap();
            place.sh(change);
            let rest: Result<Vec<_>, _> = pieces.try_collect().await;
            match rest {
                Ok(rest) => {
                    assert!(is_harmless && rest.concat().iter().all(|&it| it == b'a'), "{change}")
                }
                Err(error) => {
                    assert!(!is_harmless && error.to_string().contains("changed"), "{error}")
                }
            }
        }
    }
}

#[tokio::test]
async fn a_watch_lets_other_calls_through_and_says_when_it_has_missed_changes() {
    let place = Place::with(&[("far/dir/", "")]);
    let mut server = place.listen();
    let client = connect(&place, "server.sock").await;
    let mut watch = client.watch("dir", &WatchOptions::new()).await.unwrap();
    let created =
        |path: &str| Some(WatchEvent::Changed { kind: ChangeKind::Created, path: path.into() });
    let (event, made) = tokio::join!(watch.try_next(), client.mkdir("dir/a"));
    made.unwrap();
    assert_eq!(event.unwrap(), created("dir/a"));

    server.stop(sandwire_testkit::process::Signal::TERM);
    let _server = place.listen();
    assert_eq!(watch.try_next().await.unwrap(), Some(WatchEvent::Missed));
    client.mkdir("dir/b").await.unwrap();
    assert_eq!(watch.try_next().await.unwrap(), created("dir/b"));
}
