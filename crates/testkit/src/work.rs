use sandwire_adapter_proto::{Event, Execution, Formula};

/// A valid, unresolved attempt at `bead`.
pub fn execution(bead: &str, generation: i64) -> Execution {
    let word = || String::from("x");
    let formula = Formula {
        name: word(),
        hash: "0".repeat(64),
        version: word(),
        root_id: word(),
        step_key: word(),
        rig: word(),
        ..Formula::default()
    };
    let ready_at = "2030-01-01T00:00:00Z".into();
    let mut event = Event {
        contract_version: 1,
        city_id: word(),
        run_id: word(),
        bead_id: bead.into(),
        generation,
        formula,
        ready_at,
        ..Event::default()
    };
    event.event_id = event.derived_id();
    Execution { event, claim_token: format!("secret-token-{generation}"), ..Execution::default() }
}
