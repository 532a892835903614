//! `nixie config`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use nixie_core::config::{self, Config, Field};
use nixie_core::destination::http::request::render_document;
use nixie_core::text::{clip, count, printable};
use nixie_document::Document;
use nixie_engine::operator::Operator;
use serde_json::json;

use super::args::{ApplyArgs, CheckArgs, Global};
use super::connect::{Need, connect};
use super::output::{Out, read_document, read_text, tell};
use crate::session::Session;

const MATCHES_SHOWN: usize = 10;

pub fn init(file: &Path) -> Result<()> {
    let written = std::fs::File::create_new(file).and_then(|mut new| new.write_all(config::STARTER.as_bytes()));
    written.with_context(|| format!("cannot create {}", file.display()))?;
    tell(format!("Wrote {0}. Edit it, then run `nixie config check {0}`.", file.display()));
    Ok(())
}

fn read(file: &Path) -> Result<(String, Config)> {
    let text = read_text(file, config::MAX_BYTES)?;
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        bail!("{} is empty; write a route in it, or start from `nixie config init`", file.display());
    }
    let config = Config::check(&text).map_err(|error| {
        let lines: Vec<_> =
            error.0.iter().map(|problem| format!("\n  line {}: {}", problem.line, problem.message)).collect();
        anyhow!("{} is not valid:{}", file.display(), lines.concat())
    })?;
    Ok((text, config))
}

fn contents(config: &Config) -> String {
    format!("{} and {}", count(config.routes.len(), "route"), count(config.sources.len(), "source"))
}

pub fn check(args: &CheckArgs, out: &mut Out) -> Result<()> {
    let (_, config) = read(&args.file)?;
    if !out.json {
        out.line(format!("{} is valid: {}.", args.file.display(), contents(&config)))?;
    }
    let Some(file) = &args.sample else { return Ok(()) };
    let sample = read_document(file)?;
    let routes = match &args.message_type {
        Some(wanted) => vec![config.route_for(wanted).with_context(|| format!("no route takes the type {wanted}"))?],
        None => config.routes.values().collect(),
    };
    let mut readable = false;
    for route in routes {
        let rendered = route
            .template
            .as_ref()
            .map(|source| render_document(source, route, &sample, &Default::default()))
            .transpose();
        let document = rendered.as_ref().map(|rendered| rendered.as_ref().unwrap_or(&sample));
        readable |=
            show_matches(out, &format!("route {}", route.name), &route.fields, document.map_err(String::clone))?;
    }
    for (name, source) in config.sources.iter().filter(|_| args.message_type.is_none()) {
        readable |= show_matches(out, &format!("source {name}"), &source.fields, Ok(&sample))?;
    }
    if !readable {
        bail!("no field can be looked for in {}", file.display());
    }
    Ok(())
}

/// Says whether the document could be read.
fn show_matches(out: &mut Out, owner: &str, fields: &[Field], text: Result<&String, String>) -> Result<bool> {
    let document = match text.and_then(|text| Document::parse(text).map_err(|malformed| malformed.to_string())) {
        Ok(document) => document,
        Err(why) => {
            out.flush()?;
            tell(format!("{owner}: {why}"));
            return Ok(false);
        }
    };
    if !out.json {
        out.line(format!("{owner}:{}", if fields.is_empty() { " no fields" } else { "" }))?;
    }
    for field in fields {
        let selected = document.select(&field.path).map_err(|error| error.to_string());
        let matches = selected.as_deref().unwrap_or_default();
        if out.json {
            out.object(
                &json!({ "in": owner, "field": field.name, "matches": matches, "error": selected.as_ref().err() }),
            )?;
            continue;
        }
        let found = match (&selected, matches.len()) {
            (Err(why), _) => why.clone(),
            (_, 0) => "no match".into(),
            (_, 1) => "1 match".into(),
            (_, many) if field.read_only => format!("{many} matches"),
            (_, many) => format!("{many} matches, so a repair must pick one or ask for all"),
        };
        out.line(format!("  {}: {found}", field.name))?;
        for found in matches.iter().take(MATCHES_SHOWN) {
            let misfit = field.check(&found.value).err().map(|why| format!("  ({why})")).unwrap_or_default();
            out.line(format!("    \"{}\" at {}  {}{misfit}", clip(&found.value, 80), found.path, found.context))?;
        }
        if matches.len() > MATCHES_SHOWN {
            out.line(format!("    and {} more; --json lists them all", matches.len() - MATCHES_SHOWN))?;
        }
    }
    Ok(true)
}

pub async fn apply(global: &Global, args: &ApplyArgs) -> Result<()> {
    let (text, config) = read(&args.file)?;
    let connection = connect(global, Need::Identity).await?;
    if connection.principal.is_empty() {
        bail!(
            "AWS STS did not say who you are, and the config's history needs that; check the connection and try again"
        );
    }
    let Session { stack, operator, .. } = &connection.session;
    let stored = operator.stored_config().await?;
    // A stored config that this version cannot read must still be replaceable.
    let before = stored.parse().unwrap_or_default();
    config::changes(&stored.text, &text).iter().for_each(|line| tell(printable(line)));
    for (paused, route) in operator.inherited_pauses(&config).await? {
        tell(format!("Route {paused} is paused, so {route} starts paused too."));
    }
    let doomed = operator.newly_expired(before.retention, config.retention).await?;
    if doomed > 0 {
        tell(format!("The shorter retention deletes {} for good, history and all.", count(doomed, "closed record")));
    }
    if args.dry_run {
        if !operator.is_read_only() {
            operator.require_readable(&text).await?;
        }
        tell("This was a dry run: nothing was changed.");
        return Ok(());
    }
    if doomed > 0 && (!args.yes || args.reason.trim().is_empty()) {
        bail!("nothing was changed; to delete {}, add --yes and --reason", count(doomed, "record"));
    }
    let (version, is_new) = operator.apply_config(&text, &connection.principal, &args.reason).await?;
    operator.until_in_force().await;
    if !is_new {
        tell(format!("{stack} already has this config, as version {version}."));
        return Ok(());
    }
    tell(format!("Applied version {version} to {stack}: {}.", contents(&config)));
    for name in before.routes.keys().filter(|name| !config.routes.contains_key(*name)) {
        tell(format!(
            "Route {name} is gone. `nixie config show --version {}` prints the config that had it.",
            version - 1
        ));
    }
    Ok(())
}

pub async fn show(operator: &Operator, version: Option<u32>, out: &mut Out) -> Result<()> {
    let stored = match version {
        Some(version) => operator.config_version(version).await?,
        None => operator.stored_config().await?,
    };
    if stored.version == 0 {
        bail!(
            "this stack has no config yet; write one with `nixie config init`, and store it with `nixie config apply`"
        );
    }
    if out.json {
        return out.object(&json!({ "version": stored.version, "at": stored.act.at.to_string(), "actor": stored.act.principal, "text": stored.text }));
    }
    out.exact(stored.text.as_bytes())
}
