//! The codec, from bytes to frames and back.

use bytes::{Bytes, BytesMut};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandwire_exec_proto::*;

fn encode(frame: &Frame) -> BytesMut {
    let mut wire = BytesMut::new();
    Encoder::new().encode(frame, &mut wire).unwrap();
    wire
}

fn decode(wire: &[u8]) -> Result<Option<Frame>, DecodeError> {
    Decoder::new().decode_eof(&mut wire.into())
}

fn payload() -> impl Strategy<Value = Bytes> {
    // Long enough for the SIMD kernels and for every length of their tails.
    vec(any::<u8>(), 0..400).prop_map(Bytes::from)
}

fn data_frame() -> impl Strategy<Value = Frame> {
    let channels = vec![Channel::Stdin, Channel::Stdout, Channel::Stderr];
    (prop::sample::select(channels), payload()).prop_map(|(on, bytes)| Frame::data(on, bytes))
}

fn frame() -> impl Strategy<Value = Frame> {
    let text = || vec(any::<char>(), 0..12).prop_map(String::from_iter);
    prop_oneof![
        data_frame(),
        (vec(text(), 0..4), btree_map(text(), text(), 0..4))
            .prop_map(|(argv, env)| Frame::Exec(Exec { argv, env, ..Exec::default() })),
        (payload(), any::<bool>()).prop_map(|(entropy, regen_machine_id)| {
            Frame::Reseed(Reseed {
                entropy,
                regen_machine_id,
                clock_us: None,
                ..Default::default()
            })
        }),
        Just(Frame::StdinClose),
        any::<i64>().prop_map(Frame::started),
        any::<i64>().prop_map(Frame::exit),
        text().prop_map(Frame::error),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn frames_survive_any_cutting(frames in vec(frame(), 0..6), piece in 1..200usize) {
        let wire: Vec<u8> = frames.iter().flat_map(encode).collect();
        let (mut decoder, mut input, mut decoded) = (Decoder::new(), BytesMut::new(), Vec::new());
        for piece in wire.chunks(piece) {
            input.extend_from_slice(piece);
            decoded.extend(std::iter::from_fn(|| decoder.decode(&mut input).unwrap()));
        }
        prop_assert_eq!(decoded, frames);
    }

    #[test]
    fn the_tuned_path_writes_what_the_general_one_does(frame in data_frame()) {
        let mut general = BytesMut::new();
        RawFrame::from(frame.clone()).write(&mut general).unwrap();
        prop_assert_eq!(encode(&frame), general);
    }

    #[test]
    fn the_tuned_path_reads_what_the_general_one_does(
        frame in data_frame(),
        damage in vec((any::<prop::sample::Index>(), 0..3usize, prop::sample::select(vec![
            "", "=", "A", "\"", "\\", "\\n", "\\/", "\\u0041", " ", "-", "é", "\0", "\"}", "\",\"x\":\"",
        ])), 0..3),
    ) {
        let mut line = encode(&frame).to_vec();
        line.pop();
        for (at, removed, inserted) in damage {
            let at = at.index(line.len());
            line.splice(at..line.len().min(at + removed), inserted.bytes());
        }
        prop_assert_eq!(decode(&line).ok().flatten(), RawFrame::parse(&line).ok().map(Frame::from));
    }

    #[test]
    fn a_raw_payload_is_data_whatever_it_holds(payload in payload(), piece in 1..200usize) {
        let header = Frame::Raw { channel: Channel::Stderr, len: payload.len() as u32 };
        let wire = [&encode(&header)[..], &payload, &encode(&Frame::Ping)].concat();
        let (mut decoder, mut input, mut data, mut others) = (Decoder::new(), BytesMut::new(), Vec::new(), Vec::new());
        for piece in wire.chunks(piece) {
            input.extend_from_slice(piece);
            while let Some(frame) = decoder.decode(&mut input).unwrap() {
                if let Frame::Stderr(bytes) = frame { data.extend(bytes) } else { others.push(frame) }
            }
        }
        prop_assert_eq!((&data[..], others), (&payload[..], vec![header, Frame::Ping]));
    }

    #[test]
    fn noise_is_refused(noise in vec(any::<u8>(), 0..100)) {
        let line = [b"#", &noise[..]].concat();
        prop_assert!(decode(&line).is_err());
    }
}

#[test]
fn strings_are_escaped_as_go_does() {
    let message = "\"\\\u{8}\t\n\u{c}\r\u{1f}<>&\u{2028}\u{2029}/'é😀";
    let wire = encode(&Frame::error(message));
    insta::assert_snapshot!(str::from_utf8(&wire).unwrap(), @r#"{"type":"error","message":"\"\\\b\t\n\f\r\u001f\u003c\u003e\u0026\u2028\u2029/'é😀"}"#);
}

#[test]
fn nothing_follows_a_terminal_frame() {
    for terminal in [Frame::exit(0), Frame::error("m")] {
        let (mut encoder, mut wire) = (Encoder::new(), BytesMut::new());
        encoder.encode(&terminal, &mut wire).unwrap();
        let refusal = encoder.encode(&Frame::StdinClose, &mut wire).unwrap_err();
        assert_eq!(refusal.to_string(), "terminal frame already sent");
        assert!(encoder.encode_data(Channel::Stdout, b"late", &mut wire).is_err());
        assert_eq!(wire, encode(&terminal));
    }
}

#[test]
fn long_payloads_are_cut_into_upstreams_chunks() {
    let mut wire = BytesMut::new();
    Encoder::new().encode_data(Channel::Stdout, &[7; CHUNK_BYTES + 1], &mut wire).unwrap();
    let frames = [CHUNK_BYTES, 1].map(|len| encode(&Frame::Stdout(vec![7; len].into())));
    assert_eq!(wire, frames.concat());
}

#[test]
fn a_line_may_reach_the_limit_but_not_pass_it() {
    let line = |len: usize| format!("{{}}{}\n", " ".repeat(len - 3));
    assert!(decode(line(MAX_LINE_BYTES).as_bytes()).unwrap().is_some());
    let refusal = decode(line(MAX_LINE_BYTES + 1).as_bytes()).unwrap_err();
    insta::assert_snapshot!(refusal, @"read frame: line is longer than 8388608 bytes");
}

#[test]
fn deep_nesting_in_an_unknown_field_needs_no_stack() {
    let line = format!(r#"{{"type":"exit","x":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(decode(line.as_bytes()).unwrap(), Some(Frame::exit(0)));
}

#[test]
fn error_texts_say_whether_anything_ran() {
    let not_found = Failure::Start(StartFailure::NotFound);
    assert_eq!(Failure::of("exec: start /x: fork/exec /x: no such file or directory"), not_found);
    let denied = Failure::Start(StartFailure::CannotRun);
    assert_eq!(Failure::of("exec: start /x: fork/exec /x: permission denied"), denied);
    assert_eq!(Failure::of("exec: argv is empty"), Failure::Refused);
    assert_eq!(Failure::of("stdin: decode frame: x"), Failure::Broken);
}
