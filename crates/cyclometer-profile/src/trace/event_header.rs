//! Events of `user_events` that describe themselves, in Microsoft's EventHeader convention. Their `format`
//! file covers only the header.

use tracepoint_decode::{
    EventHeaderEnumerator, EventHeaderEnumeratorContext, EventHeaderEnumeratorState as State,
    PerfConvertOptions,
};

use super::value::{FieldValue, Fields};
use crate::symbols::contain;

/// What marks such a tracepoint.
pub(super) const FIRST_FIELD: &str = "eventheader_flags";

const MOST_ITEMS: u32 = 1 << 16;
const DEEPEST: usize = 32;

/// One field, with the event's own name. A damaged event is given as its bytes.
pub(super) fn decode(tracepoint: &str, record: &[u8]) -> (String, FieldValue) {
    // The decoder has assertions that damage can reach.
    let decoded = contain(|| {
        let mut context = EventHeaderEnumeratorContext::new();
        let mut items = context.enumerate_with_name_and_data(tracepoint, record, MOST_ITEMS).ok()?;
        let name = items.event_info().name_display().to_string();
        Some((name, FieldValue::Group(members(&mut items, 0)?)))
    });
    decoded.flatten().unwrap_or_else(|| ("undecoded".to_owned(), FieldValue::Bytes(record.to_vec())))
}

/// Up to the end of the array, the structure or the event.
fn members(items: &mut EventHeaderEnumerator<'_, '_, '_>, depth: usize) -> Option<Fields> {
    let mut fields = Fields::new();
    while items.move_next() {
        let name = items.item_info().name_display().to_string();
        let value = match items.state() {
            State::Value => scalar(items)?,
            _ if depth > DEEPEST => return None,
            State::StructBegin => FieldValue::Group(members(items, depth + 1)?),
            State::ArrayBegin => {
                FieldValue::List(members(items, depth + 1)?.into_iter().map(|(_, value)| value).collect())
            }
            _ => return Some(fields),
        };
        fields.push((name, value));
    }
    (items.state() == State::AfterLastItem).then_some(fields)
}

/// The decoder knows the many encodings of text, times and addresses, and tells them all as JSON.
fn scalar(items: &EventHeaderEnumerator<'_, '_, '_>) -> Option<FieldValue> {
    use serde_json::Value;
    let as_numbers = PerfConvertOptions::IntHexAsString.or(PerfConvertOptions::BoolOutOfRangeAsString);
    let options = PerfConvertOptions::Default.and_not(as_numbers);
    let mut json = String::new();
    items.item_info().value().write_json_scalar_to(&mut json, options).ok()?;
    Some(match serde_json::from_str(&json).ok()? {
        Value::Bool(flag) => FieldValue::Flag(flag),
        Value::String(text) => FieldValue::Text(text),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(unsigned), _) => FieldValue::Unsigned(unsigned),
            (_, Some(signed)) => FieldValue::Signed(signed),
            _ => FieldValue::Real(json.parse().ok()?),
        },
        _ => FieldValue::Missing,
    })
}
