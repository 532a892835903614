//! `/lab-results`: JSON, refused when its unit is unknown.

use serde_json::{Value, json};

use super::Reply;

pub(super) fn submit(body: &[u8]) -> Reply {
    let Ok(result) = serde_json::from_slice::<Value>(body) else {
        return Reply::error(400, "The body is not JSON");
    };
    let (Some(id), Some(unit)) = (result["resultId"].as_str(), result["unit"].as_str()) else {
        return Reply::error(400, "resultId and unit are required");
    };
    if matches!(unit, "mmol/L" | "mg/dL") {
        return Reply::json(201, json!({ "resultId": id }));
    }
    let message = format!("Result {id}: unit must be mmol/L or mg/dL");
    Reply::json(422, json!({ "error": { "field": "unit", "message": message } }))
}
