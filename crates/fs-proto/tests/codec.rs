//! The codec, from bytes to messages and back.

use bytes::{Bytes, BytesMut};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandwire_fs_proto::*;

fn reply() -> impl Strategy<Value = Reply> {
    let entry = (".*", any::<(u64, i64, u32, bool)>()).prop_map(
        |(name, (size, mtime_ms, mode, symlink))| Entry {
            link_target: name.to_uppercase(),
            name,
            kind: Kind::Dir,
            size,
            mtime_ms,
            mode,
            symlink,
        },
    );
    prop_oneof![
        (any::<u32>(), vec(entry, 0..4))
            .prop_map(|(total, entries)| Reply::List { total, entries }),
        any::<(bool, Vec<u8>)>().prop_map(|(eof, data)| Reply::Read { eof, data: data.into() }),
        prop::option::of(0..u64::MAX)
            .prop_map(|mem| Reply::PaneProcs { pane: Pane { mem, ..Pane::default() } }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_survive_any_cutting(sent in vec((any::<u32>(), reply()), 0..5), piece in 1..100usize) {
        let mut wire = BytesMut::new();
        sent.iter().for_each(|(id, reply)| reply.encode(*id, &mut wire).unwrap());
        let (mut input, mut received) = (BytesMut::new(), Vec::new());
        for piece in wire.chunks(piece) {
            input.extend_from_slice(piece);
            received.extend(std::iter::from_fn(|| split(&mut input).unwrap()).map(|body| Reply::decode(body).unwrap()));
        }
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn no_part_of_a_body_is_a_message(reply in reply(), cut in any::<prop::sample::Index>()) {
        let mut wire = BytesMut::new();
        reply.encode(1, &mut wire).unwrap();
        let body = split(&mut wire).unwrap().unwrap();
        prop_assert!(Reply::decode(body.slice(..cut.index(body.len()))).is_err());
        prop_assert_eq!(Reply::decode([&body[..], &[0]].concat().into()), Err(DecodeError::Trailing));
    }

    #[test]
    fn any_request_comes_out_of_its_wrapping(path in ".*", data in any::<Vec<u8>>(), offset: u64) {
        let node = Node { path, ..Node::default() };
        let request = Request::Store { node, offset, len: 1, data: data.into() };
        prop_assert_eq!(request.wrapped().unwrap().unwrapped(), Some(request));
    }

    #[test]
    fn any_name_comes_back(bytes in vec(1..=255u8, 0..20)) {
        prop_assert_eq!(name::unescape(&name::escape(&bytes)), Some(bytes));
    }
}

#[test]
fn an_escape_hides_no_ordinary_character() {
    assert!(
        ["a\x002fb", "\x002e\x002e", "\x0000", "a\0", "\0FF", "\0c3\0a9"]
            .iter()
            .all(|text| name::unescape(text).is_none())
    );
}

#[test]
fn a_payload_is_a_slice_of_the_input() {
    let mut wire = BytesMut::new();
    Request::Write { path: "p".into(), data: vec![7; 100].into() }.encode(1, &mut wire).unwrap();
    let end = wire.as_ptr_range().end;
    let decoded = Request::decode(split(&mut wire).unwrap().unwrap()).unwrap();
    assert!(matches!(decoded, (1, Request::Write { data, .. }) if data.as_ptr_range().end == end));
}

#[test]
fn the_encoder_refuses_what_no_decoder_would_take() {
    let (data, mut wire) = (Bytes::from(vec![0; MAX_BODY_BYTES as usize]), BytesMut::new());
    let refusal = Reply::Data { data }.encode(1, &mut wire).unwrap_err();
    insta::assert_snapshot!(refusal, @"a frame of 41943049 bytes is over the limit of 41943040");
    assert!(wire.is_empty());
}
