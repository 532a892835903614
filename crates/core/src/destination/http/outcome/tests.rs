use std::time::Duration;

use super::Meaning::*;
use super::*;
use crate::config::Config;
use crate::destination::MAX_REASON_BYTES;
use crate::destination::http::reply::Reply;
use crate::wire::content::Bytes;

fn response(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Response {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let mut response = Response { headers, ..Response::default() };
    let content_type = response.header("content-type").map(str::to_owned);
    response.reply = Reply { status, content_type, body: Bytes(body.into()), cut: false };
    response
}

fn read(settings: &str, response: &Response, sent: &str) -> (Meaning, String) {
    let config = Config::parse(&format!("[routes.a]\ntypes = [\"A\"]\nurl = \"http://x/\"\n{settings}")).unwrap();
    let (step, reading) = (&config.routes["a"].steps[0], ParsedReply::new(response, sent));
    (reading.meaning(step), crate::text::one_line(&reading.reason(step), MAX_REASON_BYTES))
}

fn judge(settings: &str, status: u16, body: &str) -> (Meaning, String) {
    read(settings, &response(status, &[], body), "<sent/>")
}

fn soap(fault: &str) -> String {
    format!("<s:Envelope xmlns:s='urn:soap'><s:Body><s:Fault>{fault}</s:Fault></s:Body></s:Envelope>")
}

fn client_fault(text: &str) -> String {
    soap(&format!("<faultcode>s:Client</faultcode><faultstring>{text}</faultstring>"))
}

#[test]
fn statuses_have_their_default_outcomes() {
    for (outcome, statuses) in [
        (Outcome::Delivered, &[200, 201, 204][..]),
        (Outcome::Rejected, &[301, 307, 308, 400, 403, 404, 409, 422]),
        (Outcome::Retry, &[401, 408, 425, 429, 503]),
        (Outcome::Unknown, &[207, 302, 303, 500, 502, 504, 599]),
    ] {
        assert!(statuses.iter().all(|status| judge("", *status, "").0.outcome() == outcome), "{outcome:?}");
    }
}

#[test]
fn a_soap_fault_outranks_its_status_but_for_those_about_the_caller() {
    let client = soap("<faultcode>s:Client.Auth</faultcode><faultstring>No such site</faultstring>");
    let server = soap("<faultcode>s:Server</faultcode>");
    assert_eq!(judge("", 500, &client), (Rejected, "No such site".into()));
    assert_eq!(judge("", 200, &soap("<s:Code><s:Value>s:Sender</s:Value></s:Code>")).0, Rejected);
    for code in ["VersionMismatch", "MustUnderstand"] {
        assert_eq!(judge("", 500, &soap(&format!("<faultcode>s:{code}</faultcode>"))).0, Rejected);
    }
    assert_eq!([200, 400, 503].map(|status| judge("", status, &server).0), [Refused, Unknown, NotApplied]);
    assert_eq!(judge("", 409, &client).0, Conflict);
    assert_eq!([401, 429].map(|status| judge("", status, &client).0), [Unauthorized, NotApplied]);
}

#[test]
fn rules_come_first_and_in_order() {
    let rules = r#"rules = [
        { status = 403, contains = "token expired", outcome = "retry" },
        { status = ["4xx", 500], outcome = "unknown" },
        { status = 202, outcome = "delivered" }]"#;
    assert_eq!(judge(rules, 403, "your token expired").0, NotApplied);
    assert_eq!(judge(rules, 403, "no").0, Unknown);
    assert_eq!(judge(rules, 200, "token expired").0, Delivered);
    assert_eq!(judge(rules, 202, r#"{"ok":false}"#).0, Delivered);
}

#[test]
fn a_success_that_the_path_rules_cannot_read_is_unknown() {
    let rules = r#"rules = [{ path = "/Response/@Done", equals = 0, outcome = "rejected" }]"#;
    assert_eq!(judge(rules, 200, "<Response Done='0'/>").0, Rejected);
    assert_eq!(judge(rules, 200, "<Response Done='1'/>").0, Delivered);
    assert_eq!(judge(rules, 200, "\n<?xml version='1.0'?><Response Done='1'/>").0, Delivered);
    for body in ["", "{\"Done\":1}", "<Response Done='1'", "<html><body>Hello</body></html>"] {
        assert_eq!(judge(rules, 200, body).0, Unknown, "{body}");
    }
    assert_eq!(judge(rules, 409, "").0, Conflict);
}

#[test]
fn a_refusal_inside_a_success_is_found() {
    let bundle = |entries: &str| format!(r#"{{"resourceType":"Bundle","type":"batch-response","entry":[{entries}]}}"#);
    let bad_entry = r#"{"response":{"status":"422 Unprocessable","outcome":{"issue":[{"severity":"error","diagnostics":"No depot"}]}}}"#;
    for (meaning, status, body) in [
        (
            Rejected,
            200,
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"Invalid params","data":"No depot"}}"#,
        ),
        (Rejected, 500, r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"No depot"}}"#),
        (Refused, 200, r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"No depot"}}"#),
        (
            Refused,
            200,
            r#"[{"jsonrpc":"2.0","result":1},{"jsonrpc":"2.0","error":{"code":-32602,"message":"No depot"}}]"#,
        ),
        (Rejected, 200, r#"{"errors":[{"message":"No depot","locations":[{"line":1}]}]}"#),
        (Refused, 200, r#"{"data":null,"errors":[{"message":"No depot","path":["a"],"locations":[]}]}"#),
        (
            Refused,
            200,
            r#"{"resourceType":"OperationOutcome","issue":[{"severity":"warning","diagnostics":"x"},{"severity":"error","diagnostics":"No depot"}]}"#,
        ),
        (
            Refused,
            200,
            "<OperationOutcome xmlns='urn:f'><issue><severity value='fatal'/><details><text value='No depot'/></details></issue></OperationOutcome>",
        ),
        (Refused, 200, &bundle(&format!(r#"{{"response":{{"status":"201"}}}},{bad_entry}"#))),
        (Rejected, 200, &bundle(bad_entry)),
        (Refused, 207, r#"{"lines":[{"status":201},{"status":422,"message":"No depot"}]}"#),
        (
            Refused,
            207,
            "<d:multistatus xmlns:d='DAV:'><d:response><d:status>HTTP/1.1 409 Conflict</d:status><d:responsedescription>No depot</d:responsedescription></d:response></d:multistatus>",
        ),
        (Refused, 200, r#"{"responses":[{"status":200},{"status":400,"body":{"error":{"message":"No depot"}}}]}"#),
        (Refused, 200, r#"[{"success":true,"errors":[]},{"success":false,"errors":[{"message":"No depot"}]}]"#),
        (Refused, 200, r#"{"ok":false,"error":"No depot"}"#),
        (Refused, 201, r#"{"Success":"false","Message":"No depot"}"#),
        (Refused, 200, r#"{"error":{"code":0,"message":"No depot"}}"#),
        (Refused, 200, r#"{"status":"error","message":"No depot"}"#),
        (Refused, 200, "{\"ok\":true}\n{\"ok\":false,\"error\":\"No depot\"}\n"),
        (Refused, 200, "{\"ok\":false,\"error\":\"No\ndepot\"}<br>"),
        (Refused, 200, "<Result><Success>false</Success><Message>No depot</Message></Result>"),
        (Refused, 200, "<error>No depot</error>"),
    ] {
        assert_eq!(judge("", status, body), (meaning, "No depot".into()), "{body}");
    }
    for body in [
        r#"{"took":3,"errors":true,"items":[]}"#,
        r#"{"errors":[{"message":"row 7 skipped"}]}"#,
        r#"{"Successful":[],"Failed":[{"Id":"1"}]}"#,
        r#"{"FailedEntryCount":1}"#,
        r#"{"data":[{"status":"error"}]}"#,
        r#"{"BatchItemResponse":[{"Fault":{"type":"ValidationFault"}}]}"#,
        r#"{"status":"FAILURE"}"#,
        r#"{"isSuccess":false}"#,
        r#"{"statusCode":400,"body":"No depot"}"#,
        r#"{"resourceType":"Bundle","entry":[{"resource":{"response":{"code":"fatal-error"}}}]}"#,
        "<Envelope><Body><SaveResponse><SaveResult><Success>false</Success></SaveResult></SaveResponse></Body></Envelope>",
        "<br /><b>Warning</b>: late<br />\n{\"success\":false}",
        "<br /><b>Fatal error</b>: no memory",
        "<html><title>Anmelden</title><form><input type='email'></form></html>",
        "<!DOCTYPE html><title>Acme</title><form><input type=\"password\"></form>",
        "<html><head><title>Request Rejected</title></head></html>",
        "<html><script>window.location='/sso'</script></html>",
        "--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 400 Bad Request\r\n\r\n--b--",
        "MSH|^~\\&|LAB\rMSA|AE|7|No depot\r",
    ] {
        assert_eq!(judge("", 200, body).0, Refused, "{body}");
    }
    let event = "event: message\ndata: {\"jsonrpc\":\"2.0\",\"error\":{\"code\":-32602}}\n\n";
    assert_eq!(read("", &response(200, &[("Content-Type", "text/event-stream")], event), "x").0, Rejected);
    assert_eq!(read("", &response(200, &[("X-Amz-Function-Error", "Unhandled")], "{}"), "x").0, Refused);
    let invalid = response(200, &[], r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32600,"message":"No"}}"#);
    assert_eq!(read("", &invalid, r#"{"jsonrpc":"2.0","id":1}"#).0, Rejected);
    let graphql = response(200, &[], r#"{"errors":[{"message":"No depot"}]}"#);
    assert_eq!(read("", &graphql, r#"{"query":"mutation { a }"}"#).0, Rejected);
}

#[test]
fn a_success_that_only_mentions_errors_is_delivered() {
    for body in [
        "OK",
        "[OK] received",
        "<20270104.1@mail.example.com>",
        r#"{"results":[{"code":"400","name":"Advertising"}],"failed":0}"#,
        r#"{"success":true,"error":"No error"}"#,
        r#"{"error":{"code":200,"message":"Success"}}"#,
        "<order><errors type='array'/></order>",
        "<R><Errors><SeverityCode>Warning</SeverityCode></Errors></R>",
        "true",
        "[]",
        r#"{"data":{"errors":[{"message":"x"}],"ok":false},"errors":[]}"#,
        r#"{"jsonrpc":"2.0","result":{"success":false},"error":null}"#,
        r#"{"success":true,"error":"","errors":{"depot":[]},"warnings":["late"]}"#,
        r#"{"errors":[{"severity":"WARNING","message":"late"}]}"#,
        r#"{"error":{"code":0,"message":"OK"},"errors":0}"#,
        r#"{"id":7,"status":"failed","code":404}"#,
        r#"{"resourceType":"OperationOutcome","issue":[{"severity":"information"},{"severity":"warning"}]}"#,
        r#"{"resourceType":"Bundle","type":"history","entry":[{"response":{"status":"410"}}]}"#,
        r#"{"responses":[{"status":201},{"status":204}]}"#,
        "<Result><Errors count='0'/><Error xsi:nil='true'/><Row><Success>false</Success></Row></Result>",
        "<s:Envelope xmlns:s='urn:s'><s:Body><Saved><Fault>scratch</Fault></Saved></s:Body></s:Envelope>",
        "<html><head><title>Thank you</title></head><body><a href='/login'>Log in</a><br></body></html>",
        "MSH|^~\\&|LAB\rMSA|AA|7\r",
    ] {
        assert_eq!(judge("", 200, body).0, Delivered, "{body}");
    }
    assert_eq!(judge("", 207, r#"[{"status":201}]"#).0, Delivered);
}

#[test]
fn an_echo_of_our_own_data_is_no_refusal_and_hides_none() {
    let sent = r#"{"job":7,"success":false,"error":"Disk full"}"#;
    for (meaning, body) in [
        (Delivered, sent),
        (Delivered, r#"{"id":1,"error":"Disk full","success":false,"job":7}"#),
        (Delivered, r#"[{"id":1,"error":"Disk full","success":false,"job":7.0}]"#),
        (Delivered, r#"{"id":1,"error":"Disk full","success":false}"#),
        (Refused, r#"{"success":false,"job":7,"error":"No such job"}"#),
        (Refused, r#"{"success":false}"#),
        (Refused, r#"{"job":7,"success":false,"error":"Disk full","errors":["No such job"]}"#),
    ] {
        assert_eq!(read("", &response(201, &[], body), sent).0, meaning, "{body}");
    }
    let (sent, echo) = ("<run><error>x</error></run>", "<run id='1'>\n<error>x</error></run>");
    assert_eq!(read("", &response(200, &[], echo), sent).0, Delivered);
    assert_eq!(read("", &response(200, &[], r#"[{"status":404}]"#), "").0, Delivered, "a list that a GET fetched");
}

#[test]
fn a_fault_is_read_through_charsets_wrappings_and_small_malformations() {
    let fault = format!("<?xml version='1.0'?>{}", client_fault("No depot"));
    let utf16 = |order: fn(u16) -> [u8; 2]| fault.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let mtom = [
        &b"--p\r\nContent-ID: <scan>\r\n\r\n\x89PNG\0\xff\r\n--p\r\nContent-ID: <root>\r\n\r\n"[..],
        fault.as_bytes(),
        b"\r\n--p--\r\n",
    ];
    for (content_type, body) in [
        ("text/xml", utf16(u16::to_le_bytes)),
        ("text/xml; charset=utf-16", utf16(u16::to_be_bytes)),
        ("multipart/related; type=\"application/xop+xml\"; boundary=p; start=\"<root>\"", mtom.concat()),
        ("text/xml", format!("\r\n {fault}\0").into()),
        ("text/html", format!("<br /><b>Warning</b>: headers{fault}<br>").into()),
        ("text/xml", client_fault("No\u{1}depot").into()),
    ] {
        for status in [200, 500] {
            let response = response(status, &[("Content-Type", content_type)], body.clone());
            assert_eq!(read("", &response, "x"), (Rejected, "No depot".into()), "{content_type}");
        }
    }
    assert_eq!(judge("", 500, &client_fault("R & D &amp; <![CDATA[&]]>")), (Rejected, "R & D & &".into()));
}

#[test]
fn a_success_whose_text_cannot_be_read_is_unknown_and_a_file_is_no_text() {
    let cut = |mut response: Response| {
        response.reply.cut = true;
        response
    };
    let json = [("Content-Type", "application/json")];
    for unreadable in [
        response(200, &json, &b"\x1f\x8b\x08\0\0"[..]),
        response(200, &json, r#"{"ok":fal"#),
        response(200, &[("Content-Type", "application/octet-stream")], &b"\x1f\x8b\x08\0\0"[..]),
        response(200, &[("Content-Type", "text/html")], "<Response><Error>No"),
        response(200, &[], "<Response><Error>No"),
        response(200, &[("Content-Type", "multipart/related; boundary=p")], "nothing"),
        cut(response(200, &json, "")),
        cut(response(200, &[], "O")),
    ] {
        let (meaning, reason) = read("", &unreadable, "x");
        // Only a reply that broke off is a sign of trouble, or worth asking for again.
        assert_eq!(meaning, if unreadable.reply.cut { Unknown } else { Refused }, "{unreadable:?}");
        assert!(
            meaning.outcome() == Outcome::Unknown && reason.starts_with("The reply cannot be read"),
            "{unreadable:?}: {reason}"
        );
    }
    for file in [
        response(200, &[], &b"%PDF-1.7\n\0\xff"[..]),
        cut(response(200, &[("Content-Type", "image/webp")], &b"RIFF\0\0"[..])),
        response(200, &[], &b"Tack, V\xe4xj\xf6"[..]),
    ] {
        assert_eq!(read("", &file, "x").0, Delivered, "{file:?}");
    }
}

#[test]
fn a_503_is_retried_only_if_it_is_prompt_and_no_gateway_may_have_passed_the_call_on() {
    let reset = |why: &str| format!("upstream connect error or disconnect/reset before headers. reset reason: {why}");
    let envoy = ("Server", "istio-envoy");
    for (meaning, headers, body) in [
        (NotApplied, &[("Via", "1.1 varnish"), ("X-Varnish", "7"), ("Retry-After", "5")][..], "Busy"),
        (NotApplied, &[], "<html><script>setTimeout(reload)</script><h1>Back soon</h1></html>"),
        (NotApplied, &[envoy, ("x-envoy-upstream-service-time", "3")], "Busy"),
        (NotApplied, &[envoy], "no healthy upstream"),
        (NotApplied, &[envoy], &reset("remote connection failure")),
        (NotApplied, &[("Server", "Varnish")], "<h1>Error 503 Backend is unhealthy</h1><h3>Guru Mediation</h3>"),
        (NotApplied, &[("Proxy-Status", "edge; error=connection_refused")], ""),
        (Unknown, &[("Server", "Varnish"), ("Retry-After", "5")], "Sorry"),
        (Unknown, &[("Server", "nginx")], "<html><title>503 Backend fetch failed</title></html>"),
        (Unknown, &[], &reset("connection termination")),
        (Unknown, &[envoy], ""),
        (Unknown, &[], "The server was not able to produce a timely response to your request."),
        (Unknown, &[], r#"{"error":"Service Unavailable","exception":"AsyncRequestTimeoutException"}"#),
        (Unknown, &[("X-Squid-Error", "ERR_READ_ERROR 104")], ""),
        (NotApplied, &[("X-Squid-Error", "ERR_CONNECT_FAIL 111")], ""),
        (Unknown, &[], "<iframe src='//www.herokucdn.com/error-pages/application-error.html'>"),
        (Unknown, &[], "<html><head><title>Timeout</title></head><body><h1>Timeout</h1></body></html>"),
        (Unknown, &[], r#"{"error":"Service Unavailable","message":"Response timeout"}"#),
        (Unknown, &[("Proxy-Status", "edge; error=connection_terminated")], ""),
    ] {
        assert_eq!(read("", &response(503, headers, body), "x").0, meaning, "{headers:?} {body}");
    }
    let late = Response { took: Duration::from_millis(2001), ..response(503, &[], "Busy") };
    assert_eq!(read("", &late, "x").0, Unknown);
    assert_eq!(read("rules = [{ status = 503, outcome = \"retry\" }]", &late, "x").0, NotApplied);
}

#[test]
fn refused_credentials_and_certificates_are_no_fault_of_the_message() {
    let page = "<html><head><title>400 No required SSL certificate was sent</title></head></html>";
    assert_eq!(judge("", 400, page), (NotApplied, "No required SSL certificate was sent".into()));
    assert_eq!(judge("", 500, &soap("<faultcode>wsse:FailedAuthentication</faultcode>")).0, Unauthorized);
    let denied = response(403, &[("x-amzn-ErrorType", "AccessDeniedException")], "");
    assert_eq!(read("auth = { kind = \"sigv4\", service = \"execute-api\" }", &denied, "x").0, Unauthorized);
    assert_eq!(read("", &denied, "x").0, Rejected);
}

#[test]
fn the_reason_is_the_specific_complaint() {
    for (body, reason) in [
        (r#"{"error":{"message":"Bad\ncode"}}"#, "Bad code"),
        (r#"{"error":"Bad Request","details":["depot is missing"]}"#, "depot is missing"),
        // ASP.NET, RFC 9457 in both editions, and JSON:API.
        (r#"{"title":"Validation failed","errors":{"Depot":["Is required"]},"traceId":"1"}"#, "Depot: Is required"),
        (r#"{"type":"about:blank","title":"No credit","detail":"It costs 50"}"#, "It costs 50"),
        (r#"{"title":"Not valid","invalid-params":[{"name":"age","reason":"is negative"}]}"#, "age: is negative"),
        (r##"{"title":"Not valid","errors":[{"detail":"is negative","pointer":"#/age"}]}"##, "age: is negative"),
        (
            "<problem xmlns='urn:ietf:rfc:7807'><title>No credit</title><detail>It costs 50</detail></problem>",
            "It costs 50",
        ),
        (
            r#"{"errors":[{"title":"Invalid","detail":"Age is negative","source":{"pointer":"/data/age"}}]}"#,
            "Age is negative",
        ),
        // FastAPI, Django, Rails, Laravel, NestJS, Spring and Google.
        (r#"{"detail":[{"loc":["body","depot"],"msg":"Field required","type":"missing"}]}"#, "depot: Field required"),
        (r#"{"depot":["Required."],"lines":[{},{"qty":["Too low."]}]}"#, "depot: Required.; lines: qty: Too low."),
        (r#"{"errors":{"depot":"can't be blank"}}"#, "depot: can't be blank"),
        (
            r#"{"message":"The given data was invalid.","errors":{"depot":["The depot is required."]}}"#,
            "The depot is required.",
        ),
        (r#"{"statusCode":400,"message":["qty must be a number"],"error":"Bad Request"}"#, "qty must be a number"),
        (
            r#"{"error":"Bad Request","path":"/a","errors":[{"field":"qty","defaultMessage":"is null"}]}"#,
            "qty: is null",
        ),
        (r#"{"timestamp":"2027-01-04","status":400,"error":"Bad Request","path":"/a"}"#, "Bad Request"),
        (r#"{"error":{"message":"Bad key","details":[{"@type":"Info","reason":"KEY"}]}}"#, "Bad key"),
        (
            r#"{"error":{"message":"No","details":[{"@type":"B","fieldViolations":[{"field":"qty","description":"Low"}]}]}}"#,
            "qty: Low",
        ),
        (r#"{"error":"invalid_client","error_description":"Wrong secret"}"#, "Wrong secret"),
        (r#"{"errors":[{"instancePath":"/qty","message":"must be integer"}]}"#, "qty: must be integer"),
        (r#"{"error":{"code":"7","message":{"lang":"en","value":"No depot"}}}"#, "No depot"),
        (r#"{"message":"Bad Request","_embedded":{"errors":[{"message":"No depot"}]}}"#, "No depot"),
        ("MSH|^~\\&|LAB\rMSA|AE|7\rERR|||No depot", "ERR|||No depot"),
        (r#"{"code":"E42","requestId":"9"}"#, "code: E42"),
        (
            r#"{"resourceType":"OperationOutcome","issue":[{"severity":"error","details":{"coding":[{"display":"Invalid"}]},"diagnostics":"No status"}]}"#,
            "No status",
        ),
        (
            "<OperationOutcome><text><div>Oh</div></text><issue><severity value='error'/><diagnostics value='No status'/></issue></OperationOutcome>",
            "No status",
        ),
        (
            &soap("<faultstring>Validation error</faultstring><detail><e><Message>No site</Message></e></detail>"),
            "No site",
        ),
        (
            &soap("<s:Reason><s:Text xml:lang='en'>No site</s:Text><s:Text xml:lang='sv'>Nej</s:Text></s:Reason>"),
            "No site",
        ),
        ("<Response Code='7' ErrorClientResponseMessage='Taken &amp; locked'/>", "Taken & locked"),
        ("<e><why>No site</why></e>", "why: No site"),
        ("<e><why>No</why> <what>site", "No site"),
        ("<!DOCTYPE html><HTML><title>409 Gateway down</title><p>x", "Gateway down"),
        // nginx, Flask, Express and Tomcat.
        ("<html><title>409 Conflict</title><h1>409 Conflict</h1><hr><center>nginx/1.22</center></html>", "Conflict"),
        (
            "<!doctype html><title>409 Conflict</title><h1>Conflict</h1><p>Depot isn&#39;t known</p>",
            "Depot isn't known",
        ),
        ("<!DOCTYPE html><title>Error</title><pre>Error: No depot<br> &nbsp;at save (a.js:1)</pre>", "Error: No depot"),
        (
            "<!doctype html><title>HTTP Status 409 – Conflict</title><style>p{}</style><p><b>Type</b> Status Report</p><p><b>Message</b> No depot</p>",
            "No depot",
        ),
        ("", "HTTP 409 Conflict"),
        ("{}", "HTTP 409 Conflict"),
        ("\0\u{fffd}", "HTTP 409 Conflict"),
    ] {
        assert_eq!(judge("", 409, body).1, reason, "{body}");
    }
    assert_eq!(judge("reason = \"/R/@Why\"", 409, "<R Why='Taken'>other</R>").1, "Taken");
}

#[test]
fn what_headers_say_is_in_the_reason() {
    for (status, header, reason) in [
        (307, ("Location", "https://x/v2/?session=1"), "The service redirects to https://x/v2/"),
        (401, ("WWW-Authenticate", r#"Bearer error="x", error_description="It expired""#), "It expired"),
        (405, ("Allow", "PUT"), "The service allows only PUT"),
    ] {
        assert_eq!(read("", &response(status, &[header], ""), "x").1, reason);
    }
}
