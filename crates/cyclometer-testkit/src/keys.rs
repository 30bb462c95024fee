//! Compares a JSON document of an earlier release with one of this.

use serde_json::Value;

/// Keys that a value has only on some machines.
const OCCASIONAL: [&str; 6] = ["cause", "reason", "remedy", "coverage", "note", "parts"];

/// The places at which `now` lacks a key of `then`, or has another type under it.
pub fn lost_keys(then: &Value, now: &Value, place: &str) -> Vec<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then
            .iter()
            .flat_map(|(key, then)| match now.get(key) {
                Some(now) => lost_keys(then, now, &format!("{place}.{key}")),
                None if OCCASIONAL.contains(&key.as_str()) => Vec::new(),
                None => vec![format!("{place}.{key}")],
            })
            .collect(),
        (Value::Array(then), Value::Array(now)) => match then.first().zip(now.first()) {
            Some((then, now)) => lost_keys(then, now, &format!("{place}[0]")),
            None => Vec::new(),
        },
        (Value::Null, _) | (_, Value::Null) => Vec::new(),
        _ if std::mem::discriminant(then) == std::mem::discriminant(now) => Vec::new(),
        _ => vec![place.to_owned()],
    }
}

/// Whether `now` has every number and name of `then`. It may have more keys.
pub fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().all(|(key, then)| OCCASIONAL.contains(&key.as_str()) || holds(&now[key], then))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_goes_or_changes_its_type_is_noticed() {
        let then = serde_json::json!({"rows": [{"kept": 1, "gone": 1, "retyped": 1}]});
        let now = serde_json::json!({"rows": [{"kept": 2, "new": 1, "retyped": "1"}]});
        assert_eq!(lost_keys(&then, &now, ""), [".rows[0].gone", ".rows[0].retyped"]);
        assert!(holds(&then, &then) && !holds(&now, &then));
    }
}
