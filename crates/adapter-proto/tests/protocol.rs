//! Strict decoding, and the rules of an attempt.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandwire_adapter_proto::*;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_come_back(session_id in ".*", sequence in any::<i64>(), uris in prop::collection::vec(".*", 0..3)) {
        let artifact_refs = uris.into_iter().map(|uri| Artifact { uri, ..Artifact::default() }).collect();
        let message = Message::Progress(Progress { phase: session_id.clone(), session_id, sequence, artifact_refs });
        prop_assert_eq!(Message::parse(&message.to_line()).unwrap(), message);
    }
}

#[test]
fn a_struct_is_no_array_and_no_complaint_shows_a_value() {
    assert!(Message::parse(br#"{"type":"result","result":["s","completed"]}"#).is_err());
    let complaint =
        Request::parse(br#"{"operation":"cancel","cancellation":{"generation":"secret"}}"#)
            .unwrap_err();
    insta::assert_snapshot!(complaint, @"malformed JSON: a field is not i64");
    assert!(
        !format!("{:?}", Execution { claim_token: "secret".into(), ..Execution::default() })
            .contains("secret")
    );
}

#[test]
fn an_adapter_cannot_claim_the_callers_own_phase() {
    let event = Event { bead_id: "b".into(), generation: 1, ..Event::default() };
    let mut attempt = Attempt::new(&Execution {
        event,
        claim_token: "t".into(),
        session_id: "s".into(),
        resume_from: None,
    });
    let progress = |phase: &str| {
        Message::Progress(Progress {
            session_id: "s".into(),
            sequence: 1,
            phase: phase.into(),
            artifact_refs: vec![],
        })
    };
    assert!(attempt.accept(progress(PHASE_COMPLETE)).is_err());
    assert!(attempt.accept(progress("running")).unwrap().is_some());
}
