//! Dropping a watcher.

use std::fs;
use std::sync::mpsc::{self, TryRecvError};

use super::{PATIENCE, Scratch, Watcher, next_batch};

fn assert_drop_discards_a_request(watcher: Watcher) {
    let (sender, receiver) = mpsc::channel();
    watcher.request(move |_| sender.send(()).unwrap());
    drop(watcher);
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
}

#[test]
fn a_watcher_can_be_shared_between_threads() {
    fn assert_shareable<T: Send + Sync>() {}
    assert_shareable::<Watcher>();
}

#[test]
fn a_drop_discards_the_request_and_the_watches() {
    let tree = Scratch::with_files(&["d/file"]);
    assert_drop_discards_a_request(tree.watch());
    assert!(!tree.is_watched("d"));
}

#[test]
fn a_watcher_without_a_root_can_be_dropped() {
    let tree = Scratch::with_files(&[]);
    let watcher = tree.watch();
    fs::remove_dir(&tree.root).unwrap();
    next_batch(&watcher).unwrap();
    drop(watcher);
}

#[test]
fn a_delivery_may_drop_the_watcher() {
    let tree = Scratch::with_files(&[]);
    let watcher = tree.watch();
    let (hand_over, handed_over) = mpsc::channel::<Watcher>();
    let (done_sender, done) = mpsc::channel();
    watcher.request(move |_| {
        drop(handed_over.recv().unwrap());
        done_sender.send(()).unwrap();
    });
    hand_over.send(watcher).unwrap();
    tree.write("file", "");
    done.recv_timeout(PATIENCE).unwrap();
}
