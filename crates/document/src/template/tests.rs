use minijinja::Value;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    Document,
    tests::{on_small_stack, seeded},
};

const MESSAGE: &str = r#"{"name":"O'Neil <&> \"x\"","price":1.50,"same":1.5,"id":9007199254740993,"qty":2,"zero":0.00,
    "huge":1234567890123456789012345678901234567890,"next":1234567890123456789012345678901234567891,"power":1E2,
    "yes":true,"nothing":null,"patient":{"z":1.0e0,"a":[null]},"lines":[{"n":10.10},{"n":9},{"n":-2.50}]}"#;

fn text(source: &str) -> String {
    render(source, Target::Text, MESSAGE).unwrap_or_else(|error| panic!("{source}: {error}"))
}

fn with(source: &str, target: Target, x: &str) -> Result<String, TemplateError> {
    render(source, target, &json!({ "x": x }).to_string())
}

fn refused(source: &str, target: Target) -> String {
    render(source, target, MESSAGE).expect_err(source).to_string()
}

#[test]
fn a_syntax_error_has_its_line() {
    assert_eq!(check("{{ a }}\n{% if a > 1 %}{{ unknown }}{% endif %}"), Ok(()));
    for source in
        ["a\n{{ a + }}", "a\n{% if a == %}{% endif %}", "a\n{{ (a }}", "a\n{{ a) }}", "a\n{{ 'a }}", "\n{% nope %}"]
    {
        assert_eq!(check(source).unwrap_err().line, Some(2), "{source}");
        assert_eq!(render(source, Target::Text, "{}"), Err(check(source).unwrap_err()));
    }
}

#[test]
fn the_source_is_kept_exactly() {
    assert_eq!(text("a\r\n{% if yes %}\r\n {{ qty }}{% endif %}\r\n"), "a\r\n\r\n 2\r\n");
    assert_eq!(text("{% raw %}{{ a > 1 }}{% endraw %}{# {{ a > ' #} {{- '}} > ' ~ qty -}} ."), "{{ a > 1 }}}} > 2.");
}

#[test]
fn a_missing_value_is_named() {
    for (source, name) in [
        ("\n{{ visit }}", "visit"),
        ("\n{{ patient.ward }}", "patient.ward"),
        ("\n{% if visit %}{% endif %}", "visit"),
        ("\n{{ visit > 1 }}", "visit"),
        ("\n{{ 'a' ~ visit }}", "visit"),
        ("\n{{ visit + 1 }}", "visit"),
        ("\n{{ visit|upper }}", "visit"),
        ("\n{{ [visit]|tojson }}", "visit"),
        ("\n{% for a in visit %}{% endfor %}", "visit"),
    ] {
        let message = refused(source, Target::Text);
        assert!(message.starts_with("template line 2") && message.contains(name), "{source}: {message}");
    }
    assert_eq!(
        text("{{ visit is defined }} {{ visit|default('a') }} {{ nothing|default('b') }}{{ 1 if not yes }}"),
        "false a b"
    );
}

#[test]
fn the_message_must_be_an_object() {
    assert_eq!(render("{{ a }}", Target::Text, "\u{feff}{\"a\":1}").unwrap(), "1");
    for (message, found) in [("[]", "an array"), ("<a/>", "XML"), ("{\"a\":", "line 1, column 6")] {
        assert!(render("", Target::Text, message).unwrap_err().cause.contains(found));
    }
}

#[test]
fn numbers_print_with_the_digits_they_had() {
    assert_eq!(text("{{ price }} {{ same }} {{ id }} {{ power }} {{ zero }}"), "1.50 1.5 9007199254740993 1E2 0.00");
    assert_eq!(text("{{ 'n' ~ huge }}"), "n1234567890123456789012345678901234567890");
    assert_eq!(text("{% set p = price %}{{ p|string }} {{ [p, same, yes]|join(' ') }}"), "1.50 1.50 1.5 true");
    assert_eq!(text("{{ patient|tojson }}"), r#"{"z":1.0e0,"a":[null]}"#);
    assert_eq!(text("{% for line in lines|sort(attribute='n') %}{{ line.n }} {% endfor %}"), "-2.50 9 10.10 ");
}

#[test]
fn numbers_compare_and_calculate_as_numbers() {
    for expression in [
        "price == same and price > 1 and 2 > price and not price < 1.5",
        "1 < price < qty",
        "huge < next and huge != next and huge > id and id != 9007199254740992",
        "power == 100 and power in [1, 100] and price not in [1] and qty in {2: 0}",
        "not zero and zero == 0 and price is number and price is float and huge is number",
        "price * qty + 1 == 4 and -price == -1.5 and -price|abs == 1.5 and 1e-1 < price",
        "id + 1 == 9007199254740994 and 2 ** 3 // 3 % 3 == 2 and qty - -1 == 3",
        "lines|selectattr('n', 'gt', 9)|list|length == 1 and price is not lt(1)",
        "lines|map(attribute='n')|max == 10.1 and lines|map(attribute='n')|sum|round(2) == 16.6",
        "[price, same]|unique|list|length == 1 and range([qty, 3]|min)|list == [0, 1]",
        "'%.3f'|format(price) == '1.500' and price|int == 1 and (1 if price > 2 else 0) == 0",
        "lines[[qty, 1]|min].n == 9 and lines[[1]|max:]|length == 2 and price is in [1.5] and qty is not in [1, 3]",
        "[{'a': yes}, {'a': price}]|join(' ', attribute='a') == 'true 1.50' and yes|indent(1, true) == ' true'",
        "'z' in patient and 'Neil' in name and lines[qty - 1].n == 9 and name[:qty - 1] == 'O'",
        "'a' ~ qty * 2 ~ yes == 'a4true' and {'in': 1}.in == 1 and nothing == none and (1, 2) == (1, 2)",
    ] {
        assert_eq!(text(&format!("{{{{ {expression} }}}}")), "true", "{expression}");
    }
    assert_eq!(text("{% for a in lines if a.n > 0 and 9 in [a.n] %}{{ loop.index + a.n }}{% endfor %}"), "10");
}

#[test]
fn arithmetic_that_would_round_its_input_is_refused() {
    for source in ["{{ huge + 1 }}", "{{ huge|int }}", "{{ huge|round }}"] {
        assert!(refused(source, Target::Text).contains("too many digits"));
    }
    assert!(refused("{{ [huge]|sum }}", Target::Text).starts_with("template line 1"));
    assert!(refused("{{ 'inf'|float }}", Target::Text).contains("cannot be printed"));
}

#[test]
fn json_takes_a_value_alone_or_inside_a_string() {
    let source = r#"{"a": {{ name }}, "b": "\"Dr {{ name }} {{ price }}", "c": [{{ yes }}, {{ nothing }}, {{ patient }}, {{ name|tojson }}]}"#;
    let expected = r#"{"a": "O'Neil <&> \"x\"", "b": "\"Dr O'Neil <&> \"x\" 1.50", "c": [true, null, {"z":1.0e0,"a":[null]}, "O'Neil <&> \"x\""]}"#;
    assert_eq!(render(source, Target::Json, MESSAGE).unwrap(), expected);
    assert!(refused(r#"["\{{ name }}"]"#, Target::Json).contains("backslash"));
}

#[test]
fn null_and_containers_are_not_text() {
    for target in [Target::Xml, Target::Text, Target::Url, Target::Header, Target::Json] {
        for source in [
            "\"{{ nothing }}\"",
            "{{ 'a' ~ nothing }}",
            "{{ nothing|upper }}",
            "{{ [nothing]|join }}",
            "{{ [{'a': nothing}]|join(attribute='a') }}",
        ] {
            assert!(refused(source, target).contains("null"), "{source}");
        }
        assert!(refused("\"{{ lines }}\"", target).contains("a list or an object"));
    }
}

#[test]
fn a_macro_or_a_block_is_escaped_once() {
    let source = "{% macro tag(v) %} <v>{{ v }}</v> {% endmacro %}{% set b %}{{ tag(x)|trim }}{% endset %}<a>{{ b }}{{ x|e }}</a>";
    assert_eq!(with(source, Target::Xml, "<").unwrap(), "<a><v>&lt;</v>&lt;</a>");
    let source = r#"{% macro word() %}{{ x }}{% endmacro %}[{{ word() }}, "{{ word() }}", {{ word() == x }}]"#;
    assert_eq!(with(source, Target::Json, "\"").unwrap(), r#"["\"", "\"", true]"#);
}

#[test]
fn escaping_cannot_be_turned_off() {
    assert!(with("<a>{{ x|safe }}</a>", Target::Xml, "<b/>").is_err());
    for source in [
        "{% autoescape false %}{{ x }}{% endautoescape %}",
        "{% set b %}{% endset %}{{ b ~ x }}",
        "{% set b %}-{% endset %}{{ b|replace('-', x) }}",
        "{% set b %}%s{% endset %}{{ b|format(x) }}",
        "{% set b %}{% endset %}{{ [b, x]|join }}",
        "{% set b %}{% endset %}{{ b + x }}",
    ] {
        assert_eq!(with(&format!("<a>{source}</a>"), Target::Xml, "<b/>").unwrap(), "<a>&lt;b/&gt;</a>", "{source}");
    }
    assert!(with("{{ x }}", Target::Text, "\u{fdd3}").unwrap_err().cause.contains("U+FDD3"));
}

#[test]
fn xml_and_json_must_come_out_well_formed() {
    assert!(refused("<a>{{ qty }}</b>", Target::Xml).contains("malformed XML: expected </a>"));
    assert!(refused("[{{ qty }},]", Target::Json).contains("malformed JSON"));
    assert!(with("<a>{{ x }}</a>", Target::Xml, "\0").unwrap_err().cause.contains("U+0000"));
    let legacy = with("<?xml version='1.0' encoding='ISO-8859-1'?><a>{{ x }}</a>", Target::Xml, "ä");
    assert!(legacy.unwrap().ends_with("<a>&#228;</a>"));
}

#[test]
fn a_value_cannot_change_the_shape_of_a_url_or_a_header() {
    assert_eq!(with("/p/{{ x }}?q=1", Target::Url, "a/b?c=é #-._~").unwrap(), "/p/a%2Fb%3Fc%3D%C3%A9%20%23-._~?q=1");
    for dots in [".", ".."] {
        assert!(with("/p/{{ x }}", Target::Url, dots).unwrap_err().cause.contains("would change the path"));
    }
    assert_eq!(with("v={{ x }}", Target::Header, "a \"b\"").unwrap(), "v=a \"b\"");
    assert!(with("{{ x }}", Target::Header, "a\r\nb: c").unwrap_err().cause.contains("U+000D"));
}

#[test]
fn work_and_output_are_bounded() {
    assert!(
        refused("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", Target::Text)
            .contains("too much work")
    );
    assert_eq!(text("{{ 'x' * 1048576 }}").len(), MAX_OUTPUT_BYTES);
    assert!(refused("{{ 'x' * 1048576 }}y", Target::Text).contains("over the limit"));
    assert!(refused("{{ ' ' * 500000 }}", Target::Url).contains("over the limit"));
}

#[test]
fn a_size_from_the_message_is_refused_before_it_is_allocated() {
    // No machine has this much, so a template that asked for it would end the process.
    let message = json!({ "n": 1_u64 << 46, "text": "a\nb", "rows": [1, 2], "wide": "%70368744177664s" }).to_string();
    for source in [
        "{{ text|indent(n) }}",
        "{{ text|indent(width=n) }}",
        "{{ text|indent(n, true, true) }}",
        "{{ text * n }}",
        "{{ (rows * n)|list|length }}",
        "{{ wide|format(text) }}",
        "{{ rows|batch(n, 0)|length }}",
        "{{ rows|slice(n)|length }}",
        "{{ range(n)|list|length }}",
        "{{ rows|tojson(n) }}",
    ] {
        assert!(render(source, Target::Text, &message).is_err(), "{source}");
    }
    assert_eq!(render("{{ text|indent(2) }}", Target::Text, &message).unwrap(), "a\n  b");
}

#[test]
fn a_message_near_the_size_limit_renders() {
    let message = json!({ "rows": vec![json!({ "code": "ABCDEFGH", "n": 12 }); 25_000] }).to_string();
    let source =
        "<r>{% for row in rows if rows != none and row.n > 1 %}<a c='{{ row.code }}'>{{ row.n }}</a>{% endfor %}</r>";
    assert_eq!(render(source, Target::Xml, &message).unwrap().matches("<a c='ABCDEFGH'>12</a>").count(), 25_000);
}

#[test]
fn the_most_involved_templates_fit_a_small_stack() {
    on_small_stack(|| {
        let within = |depth, inside: &str| "{% if yes %}".repeat(depth) + inside + &"{% endif %}".repeat(depth);
        let brackets =
            |depth| format!("{{{{ {}1{} }}}}", "(1 if 1 == 1 + 1 * -".repeat(depth), " else 0)".repeat(depth));
        assert_eq!(text(&within(8, &brackets(6))), "1");
        assert_eq!(text(&within(64, &format!("{{{{ qty{} }}}}", " + 1".repeat(149)))), "151");
        assert_eq!(text(&format!("{{% if zero %}}{}{{% else %}}a{{% endif %}}", "{% elif zero %}".repeat(60))), "a");
        assert!(refused(&within(64, &brackets(12)), Target::Text).contains("recursion"));
        for source in [within(1000, ""), brackets(1000), format!("{{{{ 1{} }}}}", "|abs".repeat(9999))] {
            assert!(refused(&source, Target::Text).contains("split it up"));
        }
        assert!(
            refused("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", Target::Text).contains("recursion")
        );
        let deep = format!("{}1{}", "{\"a\":".repeat(128), "}".repeat(128));
        assert_eq!(render("{\"a\":{{ a if a == a }}}", Target::Json, &deep).unwrap(), deep);
    });
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_string_reads_back_from_json(x in any::<String>()) {
        let rendered = with(r#"[{{ x }}, "<{{ x }}{{ x }}>"]"#, Target::Json, &x).unwrap();
        prop_assert_eq!(serde_json::from_str::<Vec<String>>(&rendered).unwrap(), [x.clone(), format!("<{x}{x}>")]);
    }

    #[test]
    fn any_string_reads_back_from_xml(x in "[]a<>&'\" \t\r\né-]{0,8}") {
        let rendered = with("<r a='{{ x }}' b=\"{{ x }}\"><c>{{ x }}</c><c><![CDATA[]]{{ x }}{{ x }} ]]></c></r>", Target::Xml, &x).unwrap();
        let document = Document::parse(&rendered).unwrap();
        prop_assert_eq!(document.values(&"//@*".parse().unwrap()), [x.clone(), x.clone()]);
        prop_assert_eq!(document.values(&"//c".parse().unwrap()), [x.clone(), format!("]]{x}{x} ")]);
    }

    #[test]
    fn rewriting_keeps_the_meaning_of_any_expression(
        source in r"\{\{ (-?(qty|3|\(qty - 5\)|\[1, 4\]\[1\]|qty\|abs) (\+|-|\*|==|<|>=|and|or|and not) ){0,5}qty \}\}",
    ) {
        let plain = Environment::new().render_str(&source, Value::from_pairs([("qty", 2)]));
        prop_assert_eq!(text(&source), plain.unwrap().to_lowercase());
    }

    #[test]
    fn rewriting_accepts_what_jinja_accepts(source in r"(\{\{|\{% if|\{% set|\{#|\}\}|%\}|\{% endif %\}|[ \n'é()\[\]a1<~|.,=-]| in | not | is ){0,12}") {
        prop_assert_eq!(check(&source).is_ok(), Environment::new().template_from_str(&source).is_ok());
    }
}
