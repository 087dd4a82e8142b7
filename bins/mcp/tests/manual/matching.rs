//! Comparing an example with real output.

use serde_json::{Value, json};

/// What the manual writes for a part that varies or is left out.
const ANYTHING: &str = "…";

pub(crate) fn same_text(shown: &str, printed: &str) -> bool {
    let Some((start, shown_rest)) = shown.split_once(ANYTHING) else { return shown == printed };
    let Some(rest) = printed.strip_prefix(start) else { return false };
    (0..=rest.len()).filter_map(|skip| rest.get(skip..)).any(|tail| same_text(shown_rest, tail))
}

/// Whether both have the same fields, with values of the same types. `null` fits any type.
pub(crate) fn same_shape(shown: &Value, printed: &Value) -> bool {
    match (shown, printed) {
        (Value::String(text), _) if text == ANYTHING => true,
        (Value::Null, _) | (_, Value::Null) => true,
        (Value::Object(shown), Value::Object(printed)) => {
            shown.len() == printed.len()
                && shown.iter().all(|(name, example)| {
                    printed.get(name).is_some_and(|value| same_shape(example, value))
                })
        }
        (Value::Array(shown), Value::Array(printed)) => {
            shown.is_empty() == printed.is_empty()
                && shown.iter().all(|example| printed.iter().all(|item| same_shape(example, item)))
        }
        _ => std::mem::discriminant(shown) == std::mem::discriminant(printed),
    }
}

#[test]
fn only_the_marked_text_may_vary() {
    assert!(same_text("job … ended\n", "job é7 ended\n"));
    assert!(!same_text("job … ended\n", "job 7 failed\n"));
    assert!(!same_text("done\n", "done\nand more\n"));
}

#[test]
fn a_changed_field_is_another_shape() {
    let shown = json!([{"id": 1, "more": "…"}]);
    assert!(same_shape(&shown, &json!([{"id": 2, "more": {}}, {"id": null, "more": 3}])));
    for other in [
        json!([]),
        json!([{"id": 1}]),
        json!([{"id": "1", "more": 0}]),
        json!([{"pid": 1, "more": 0}]),
        json!([{"id": 1, "more": 0, "new": 0}]),
    ] {
        assert!(!same_shape(&shown, &other), "{other}");
    }
}
