//! Sorts the SDK's errors into the engine's kinds.

use std::error::Error;

use aws_sdk_sqs::config::http::HttpResponse;
use aws_sdk_sqs::error::{ProvideErrorMetadata, SdkError};
use nixie_core::text::one_line;
use nixie_engine::fault::{Fault, FaultKind};

const CREDENTIAL_CODES: [&str; 7] = [
    "InvalidSignature",
    "ExpiredToken",
    "InvalidClientTokenId",
    "UnrecognizedClient",
    "InvalidAccessKeyId",
    "InvalidToken",
    "SignatureDoesNotMatch",
];
const DENIED_CODES: [&str; 8] = [
    "AccessDenied",
    "AuthorizationError",
    "InvalidSecurity",
    "KMS.Disabled",
    "KMS.NotFound",
    "KMS.InvalidState",
    "KMS.InvalidKeyUsage",
    "KMS.OptInRequired",
];
const MISSING_CODES: [&str; 6] =
    ["ResourceNotFound", "InvalidAddress", "NonExistentQueue", "QueueDoesNotExist", "NoSuchBucket", "NoSuchKey"];
const INVALID_CODES: [&str; 12] = [
    "InvalidRequestContent",
    "RequestTooLarge",
    "RequestEntityTooLarge",
    "InvalidAttribute",
    "UnsupportedOperation",
    "Validation",
    "InvalidParameter",
    "InvalidMessageContents",
    "MissingParameter",
    "BatchRequestTooLong",
    "ReceiptHandleIsInvalid",
    "MessageNotInflight",
];

/// A code that is not listed counts as passing: to wait is always safe, and to give up is not.
pub fn kind_of(code: &str) -> FaultKind {
    // SQS spells KMS's codes `KMS.NotFoundException` for older clients, and `KmsNotFound` for newer ones.
    let code = code.replacen("Kms", "KMS.", 1);
    let among = |codes: &[&str]| codes.iter().any(|each| code.contains(each));
    match () {
        () if among(&CREDENTIAL_CODES) => FaultKind::Credentials,
        () if among(&DENIED_CODES) => FaultKind::Denied,
        () if among(&MISSING_CODES) || code == "NotFound" => FaultKind::Missing,
        () if among(&INVALID_CODES) => FaultKind::Invalid,
        () => FaultKind::Passing,
    }
}

pub fn fault<E: ProvideErrorMetadata + Error + 'static>(error: SdkError<E, HttpResponse>) -> Fault {
    if let Some(code) = error.code() {
        // A request that was signed before a freeze is refused as too old, and the next one will not be.
        let code = if error.message().is_some_and(|words| words.contains("Signature expired")) {
            "RequestExpired"
        } else {
            code
        };
        let fault =
            Fault::new(kind_of(code), one_line(&format!("{} ({code})", error.message().unwrap_or("AWS refused")), 500));
        let was_refused = is_throttle(code) || error.raw_response().is_some_and(|it| it.status().is_client_error());
        return Fault { may_have_applied: fault.may_have_applied && !was_refused, ..fault };
    }
    let causes = causes(&error);
    match error.raw_response().map(|response| response.status().as_u16()) {
        Some(403) => Fault::new(FaultKind::Denied, "AWS denied access"),
        Some(status) => Fault::passing(format!("AWS answered with HTTP {status}")),
        None if causes.iter().any(|cause| cause.to_lowercase().contains("credential")) => {
            Fault::new(FaultKind::Credentials, one_line(causes.last().map_or("", String::as_str), 500))
        }
        None => {
            let why = format!("AWS cannot be reached: {}", one_line(causes.last().map_or("", String::as_str), 500));
            if never_connected(&error) { Fault::turned_away(why) } else { Fault::passing(why) }
        }
    }
}

pub(crate) fn is_throttle(code: &str) -> bool {
    code.contains("Throttl")
}

fn never_connected(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.any(|cause| cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect))
}

/// The error and each of its sources, the deepest last.
pub fn causes(error: &(dyn Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect()
}

/// For a request that the SDK would not even build.
pub(crate) fn unbuildable(error: impl Error) -> Fault {
    Fault::invalid(error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_sqs_will_always_refuse_is_not_waited_for() {
        for (code, kind) in [
            ("InvalidAddress", FaultKind::Missing),
            ("AWS.SimpleQueueService.UnsupportedOperation", FaultKind::Invalid),
            ("KmsDisabled", FaultKind::Denied),
            ("KMS.NotFoundException", FaultKind::Denied),
            ("KmsThrottled", FaultKind::Passing),
            ("RequestThrottled", FaultKind::Passing),
        ] {
            assert_eq!(kind_of(code), kind, "{code}");
        }
    }
}
