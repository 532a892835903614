//! Any text as `nixie.toml`. Whatever is accepted can be used, templates included.
#![no_main]

use nixie_core::config::Config;
use nixie_core::destination::http::request::{Subject, build, render_document};

const MESSAGE: &str = r#"{"name":"R & D <1>","count":3,"items":[1.50,"two",null]}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let config = match Config::parse(text) {
        Ok(config) => config,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let (attributes, steps) = (&Default::default(), &Default::default());
    let subject = Subject { id: "m/1", message_type: "T", document: MESSAGE, attributes, steps };
    for route in config.routes.values() {
        assert!(!route.steps.is_empty());
        assert!(route.types.iter().all(|each| config.route_for(each).is_some_and(|taker| taker.name == route.name)));
        if let Some(Ok(document)) = route.template.as_ref().map(|source| render_document(source, route, MESSAGE, attributes)) {
            assert_eq!(nixie_core::wire::message::check_body(&document), Ok(()));
        }
        for request in route.steps.iter().filter_map(|step| build(route, step, &subject).ok()) {
            assert!(request.headers.iter().all(|(_, value)| !value.contains(['\r', '\n'])));
        }
    }
});
