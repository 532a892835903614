//! The command line: [`args`] is its grammar, and each other file is one verb or one way of printing.

mod act;
pub mod args;
mod config;
mod connect;
pub mod doctor;
mod edit_args;
mod export;
mod findings;
mod follow;
mod import;
mod jobs;
mod json;
mod ledger;
mod list;
mod output;
mod quarantine;
mod queues;
mod review;
mod routes;
mod send;
mod show;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use nixie_core::action::command::Action;
use nixie_engine::operator;

use self::args::{Cli, Command, ConfigCommand};
use self::connect::{Need, NoStack, connect, survey};
use self::output::{Out, tell};
use crate::present::words;

/// An error in how the command was written, as opposed to in what it did.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn main() -> ExitCode {
    let cli = args::parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    // More threads would read no faster, and each keeps memory of its own.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(&cli));
        // Reads ahead may still be under way, and nothing depends on them.
        runtime.shutdown_background();
        result
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    // Whoever was open, such as `head`, has what they wanted.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let explain = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<operator::Error>() {
        Some(error) => crate::session::explain(error, cli.global.profile().as_deref()),
        None => cause.to_string(),
    };
    tell(format!("nixie: {}", error.chain().map(explain).collect::<Vec<_>>().join(": ")));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

async fn run(cli: &Cli) -> Result<()> {
    let global = &cli.global;
    let only_prints = matches!(cli.command, Some(Command::List { .. } | Command::Export(_)));
    let mut out = Out::new(global.json, only_prints);
    let used = std::sync::OnceLock::new();
    let operator = async |need| connect(global, need).await.map(|it| used.get_or_init(|| it.session.operator).clone());
    let (reader, writer) = (|| operator(Need::Stack), || operator(Need::Identity));
    let Some(command) = &cli.command else {
        output::require_terminal()?;
        return match connect(global, Need::Identity).await.map_err(|error| error.downcast::<NoStack>()) {
            Ok(connection) => crate::terminal::run(connection.session).await,
            Err(Ok(NoStack { stack, region })) => {
                crate::terminal::browse(
                    survey(global).await?,
                    format!("No stack {stack} in {region}, so these are its queues"),
                )
                .await
            }
            Err(Err(error)) => Err(error),
        };
    };
    match command {
        Command::Demo => {
            output::require_terminal()?;
            crate::demo::run(global.read_only).await
        }
        Command::Use { stack } => connect::save_choice(global, stack).await,
        Command::Config(ConfigCommand::Init { file }) => config::init(file),
        Command::Config(ConfigCommand::Check(args)) => config::check(args, &mut out),
        Command::Config(ConfigCommand::Apply(args)) => config::apply(global, args).await,
        Command::Config(ConfigCommand::Show { version }) => config::show(&reader().await?, *version, &mut out).await,
        Command::Send(args) => send::run(&reader().await?, args, &mut out).await,
        Command::List { query, count: true, .. } => list::count(&reader().await?, &query.text(), &mut out).await,
        Command::List { query, follow: true, ids, .. } => {
            follow::run(&reader().await?, &query.text(), *ids, &mut out).await
        }
        Command::List { query, limit, ids, .. } => {
            list::records(&reader().await?, &query.text(), *limit, *ids, &mut out).await
        }
        Command::Worksheet { query, output } => list::worksheet(&reader().await?, &query.text(), output).await,
        Command::Groups { query, by: None } => list::groups(&reader().await?, &query.text(), &mut out).await,
        Command::Groups { query, by: Some(key) } => {
            findings::count_by(&reader().await?, &query.text(), key, &mut out).await
        }
        Command::Profile { query, limit } => findings::profile(&reader().await?, &query.text(), *limit, &mut out).await,
        Command::Queues { all } => queues::list(&survey(global).await?, *all, &mut out).await,
        Command::Peek { queue, limit } => queues::peek(&survey(global).await?, queue, *limit, &mut out).await,
        Command::Show(args) => show::run(&reader().await?, args, &mut out).await,
        Command::Resend(args) => {
            act::run(&writer().await?, &args.selection, Action::Resend(args.options()?), args.pace(), &mut out).await
        }
        Command::Edit(args) => {
            act::run(&writer().await?, &args.selection, Action::Edit(args.options()?), None, &mut out).await
        }
        Command::Archive(selection) => act::run(&writer().await?, selection, Action::Archive, None, &mut out).await,
        Command::Restore(selection) => act::run(&writer().await?, selection, Action::Restore, None, &mut out).await,
        Command::Forget(selection) => act::run(&writer().await?, selection, Action::Forget, None, &mut out).await,
        Command::Note(selection) => act::run(&writer().await?, selection, Action::Note, None, &mut out).await,
        Command::Confirm { selection, delivered, .. } => {
            act::run(&writer().await?, selection, Action::Confirm { delivered: *delivered }, None, &mut out).await
        }
        Command::Jobs { command } => jobs::run(&writer().await?, command.as_ref(), &mut out).await,
        Command::Routes { command, check } => routes::run(&writer().await?, command.as_ref(), *check, &mut out).await,
        Command::Import(args) => import::run(&writer().await?, args, &mut out).await,
        Command::Export(args) => export::run(&reader().await?, args, &mut out).await,
        Command::Quarantine { command } => quarantine::run(&writer().await?, command.as_ref(), &mut out).await,
        Command::Log { limit } => show::log(&reader().await?, *limit, &mut out).await,
        Command::Doctor => doctor::run(&connect(global, Need::Stack).await?, &mut out).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "nixie", &mut script);
            out.exact(&script)
        }
        Command::Man => out.exact(&args::man_page()?),
    }?;
    out.flush()?;
    match used.get().map_or(0, operator::Operator::unreadable) {
        0 => {}
        // An export is taken for the whole record.
        some if matches!(command, Command::Export(_)) => anyhow::bail!(words::unreadable(some)),
        some => tell(words::sentence(&words::unreadable(some))),
    }
    Ok(())
}
