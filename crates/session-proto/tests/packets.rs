//! The packets of a stream.

use bytes::{Bytes, BytesMut};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandwire_session_proto::follow::{Channel, Close, Event, InputProgress, InputState, Packet};
use sandwire_session_proto::stream::{End, Job};
use sandwire_session_proto::{Code, Request, Response, frame};

/// The kind, and an offset.
const HEAD_BYTES: usize = 9;

fn event() -> impl Strategy<Value = Event> {
    let state = prop_oneof![
        Just(InputState::Open),
        Just(InputState::Ended),
        any::<String>().prop_map(InputState::Refused),
    ];
    prop_oneof![
        any::<(u64, u64)>().prop_map(|(bytes, next_offset)| Event::Gone { bytes, next_offset }),
        (any::<usize>(), "(?s).*").prop_map(|(index, text)| Event::Notice { index, text }),
        (any::<u64>(), state).prop_map(|(taken, state)| Event::Input(InputProgress {
            taken,
            state,
            ..Default::default()
        })),
        Just(Event::InputEnd),
        Just(Event::Leave),
        Just(Event::Keepalive),
    ]
}

fn close() -> impl Strategy<Value = Close> {
    let end = prop_oneof![
        any::<i32>().prop_map(|code| End::Exited { code }),
        Just(End::TimedOut),
        Just(End::Stopped),
        Just(End::NotStarted),
        Just(End::Lost),
    ];
    let job = (any::<String>(), any::<u64>(), option::of(end)).prop_map(
        |(id, started_at_unix_ms, end)| Job { id, started_at_unix_ms, end, ..Default::default() },
    );
    let error = any::<String>().prop_map(|why| Code::STALLED.because(why));
    (any::<u64>(), option::of(job), option::of(error)).prop_map(|(next_offset, job, error)| Close {
        next_offset,
        job,
        error,
        ..Default::default()
    })
}

fn packet() -> impl Strategy<Value = Packet> {
    let data = || any::<Vec<u8>>().prop_map(Bytes::from);
    let channel =
        prop_oneof![Just(Channel::Terminal), Just(Channel::Stdout), Just(Channel::Stderr)];
    prop_oneof![
        (channel, any::<u64>(), data()).prop_map(|(channel, next_offset, data)| Packet::Output {
            channel,
            next_offset,
            data
        }),
        (any::<u64>(), data()).prop_map(|(offset, data)| Packet::Input { offset, data }),
        event().prop_map(Packet::Event),
        close().prop_map(Packet::Close),
    ]
}

fn body(packet: &Packet) -> Bytes {
    let mut wire = BytesMut::new();
    packet.write(&mut wire).unwrap();
    let body = frame::split(&mut wire).unwrap().unwrap();
    assert!(wire.is_empty());
    body.freeze()
}

/// Bytes are refused, or give a packet that can be written and read again.
fn check_any(bytes: Vec<u8>) {
    let is_packet = Packet::is_packet(&bytes);
    if let Ok(packet) = Packet::parse(bytes.into()) {
        assert!(is_packet);
        assert_eq!(Packet::parse(body(&packet)).unwrap(), packet);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_packet_comes_back_as_it_was(packet in packet()) {
        prop_assert_eq!(Packet::parse(body(&packet)).unwrap(), packet);
    }

    #[test]
    fn a_relay_tells_packets_and_the_close_by_one_byte(packet in packet()) {
        let body = body(&packet);
        prop_assert!(Packet::is_packet(&body[..1]));
        prop_assert_eq!(Packet::is_close(&body[..1]), matches!(packet, Packet::Close(_)));
        prop_assert!(Request::parse(&body).is_err() && Response::parse(&body).is_err());
    }

    #[test]
    fn packets_survive_any_cutting(sent in vec(packet(), 0..6), cuts in vec(1..60usize, 1..8)) {
        let mut wire = BytesMut::new();
        for packet in &sent {
            packet.write(&mut wire).unwrap();
        }
        let mut input = BytesMut::new();
        let mut received = Vec::new();
        let mut cuts = cuts.into_iter().cycle();
        while !wire.is_empty() {
            let len = cuts.next().unwrap().min(wire.len());
            input.extend_from_slice(&wire.split_to(len));
            while let Some(body) = frame::split(&mut input).unwrap() {
                received.push(Packet::parse(body.freeze()).unwrap());
            }
        }
        prop_assert!(input.is_empty());
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn any_bytes_are_refused_or_read(kind in 0..8u8, rest in vec(any::<u8>(), 0..24)) {
        check_any([&[kind], &rest[..]].concat());
        check_any(rest);
    }

    #[test]
    fn a_damaged_packet_is_refused_or_read(packet in packet(), place: prop::sample::Index, byte: u8) {
        let mut bytes = body(&packet).to_vec();
        let place = place.index(bytes.len());
        check_any(bytes[..place].into());
        bytes[place] = byte;
        check_any(bytes);
    }
}

#[test]
fn no_json_text_is_taken_for_a_packet() {
    for opening in b" \t\r\n{[\"-0tfn" {
        assert!(!Packet::is_packet(&[*opening]), "{opening}");
    }
}

#[test]
fn what_a_later_version_adds_is_read_as_something_harmless() {
    let parse = |body: &'static str| Packet::parse(body.into()).unwrap();
    assert_eq!(parse("\x05{\"event\":\"new\",\"field\":1}"), Packet::Event(Event::Keepalive));
    assert_eq!(parse("\x05{\"event\":\"leave\",\"field\":1}"), Packet::Event(Event::Leave));
    assert_eq!(parse("\x06{\"next_offset\":0,\"field\":1}"), Packet::Close(Close::default()));
}

#[test]
fn a_packet_over_the_limit_is_refused_and_leaves_nothing_behind() {
    let input = |len| Packet::Input { offset: 0, data: vec![0; len].into() };
    let most = frame::MAX_BYTES as usize - HEAD_BYTES;
    assert_eq!(body(&input(most)).len(), frame::MAX_BYTES as usize);
    let mut wire = BytesMut::new();
    assert!(matches!(input(most + 1).write(&mut wire), Err(frame::Error::TooLong(_))));
    assert!(wire.is_empty());
}
