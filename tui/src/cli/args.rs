//! The command line's grammar. The doc comments here are the `--help` text.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use super::edit_args::ResendArgs;

const QUERY_HELP: &str = "A query is terms that must all hold. `-` negates a term, and a comma lists alternatives:
  type:Consultation status:409,422 state:failed since:2h until:2027-01-31 id:ID route:NAME source:NAME
  reason:taken cause:TEXT actor:NAME doubtful:yes group:KEY FIELD:VALUE body:\"some text\"
  $.json.path=VALUE /xml/path=VALUE @ATTRIBUTE=VALUE $.qty<0 $.code~REGEX $.id:missing $.id:string is:malformed
A bare word searches the summary. Closed records match only when the query names a state or an id,
and held ones also when it names a group.";

/// Browse, repair and resend failed SQS messages. With no command, opens the TUI.
#[derive(Debug, Parser)]
#[command(name = "nixie", version, after_help = "Exit status: 0 done, 1 failed or refused, 2 wrong usage.")]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// The CloudFormation stack [default: NIXIE_STACK, then the choice saved by `nixie use`, then "nixie"]
    #[arg(long, global = true, value_name = "NAME")]
    pub stack: Option<String>,
    /// The AWS profile
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The AWS region
    #[arg(long, global = true, value_name = "NAME")]
    pub region: Option<String>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Refuse everything that would change anything
    #[arg(long, global = true)]
    pub read_only: bool,
}

impl Global {
    pub fn profile(&self) -> Option<String> {
        self.profile.clone().or_else(|| std::env::var("AWS_PROFILE").ok())
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Try everything in one process, with a sample service and no AWS
    Demo,
    /// Save the stack to use when none is named
    Use {
        #[arg(id = "name", value_name = "STACK")]
        stack: String,
    },
    /// Write, check, store or print nixie.toml
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Enqueue each file as a message, and print the ids
    Send(SendArgs),
    /// List records, the most recently changed first
    #[command(after_help = QUERY_HELP)]
    List {
        #[command(flatten)]
        query: QueryWords,
        /// Stop after this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Print only the ids
        #[arg(long, conflicts_with = "count")]
        ids: bool,
        /// Print only how many match
        #[arg(long, conflicts_with = "limit")]
        count: bool,
        /// Then keep printing records as they come to match, change or stop matching
        #[arg(long, short, conflicts_with_all = ["limit", "count"])]
        follow: bool,
    },
    /// Write a spreadsheet with a row for each record, to fill in and give to `resend --from`
    #[command(after_help = QUERY_HELP)]
    Worksheet {
        #[command(flatten)]
        query: QueryWords,
        /// A new .xlsx or .csv file
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
    },
    /// Count records by cause, or by a value
    #[command(after_help = QUERY_HELP)]
    Groups {
        #[command(flatten)]
        query: QueryWords,
        /// A field, a path into the payload, or @ATTRIBUTE
        #[arg(long, value_name = "KEY")]
        by: Option<String>,
    },
    /// Find what sets some payloads apart, when no reason was recorded
    #[command(after_help = QUERY_HELP)]
    Profile {
        #[command(flatten)]
        query: QueryWords,
        /// Show this many findings
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: usize,
    },
    /// List the region's dead-letter queues, the fullest first. Needs no stack
    Queues {
        /// The other queues too
        #[arg(long)]
        all: bool,
    },
    /// Show a queue's messages and leave them there. It raises their receive counts. Needs no stack
    Peek {
        /// The queue's URL, ARN or name
        queue: String,
        /// Show up to this many
        #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=1000))]
        limit: usize,
    },
    /// Show a record and its history
    Show(ShowArgs),
    /// Resend records, unchanged or repaired. A dead letter goes back to its queue
    #[command(after_help = QUERY_HELP)]
    Resend(ResendArgs),
    /// Save an edit without sending it
    #[command(after_help = QUERY_HELP)]
    Edit(ResendArgs),
    /// Close records without sending them
    Archive(Selection),
    /// Open archived records again
    Restore(Selection),
    /// Add a note to records' history, given with --text
    Note(Selection),
    /// End the rule that a repaired key made, so that later messages with the old value are sent
    Forget(Selection),
    /// Say whether a doubtful call reached the service
    Confirm {
        #[command(flatten)]
        selection: Selection,
        /// The service has it: resolve the record
        #[arg(long, required_unless_present = "not_delivered", conflicts_with = "not_delivered")]
        delivered: bool,
        /// The service does not have it: it is safe to resend
        #[arg(long)]
        not_delivered: bool,
    },
    /// List bulk jobs, or steer one
    Jobs {
        #[command(subcommand)]
        command: Option<JobsCommand>,
    },
    /// Show each route's health and traffic, or pause or resume one
    Routes {
        /// Exit with 1 if a route is down
        #[arg(long)]
        check: bool,
        #[command(subcommand)]
        command: Option<RoutesCommand>,
    },
    /// Drain existing dead-letter queues into records
    Import(ImportArgs),
    /// Print records with their history, closed ones too
    #[command(after_help = QUERY_HELP)]
    Export(ExportArgs),
    /// List what the functions could not process, or bring it back
    Quarantine {
        #[command(subcommand)]
        command: Option<QuarantineCommand>,
    },
    /// Show who changed the config, routes, jobs and the quarantine
    Log {
        /// Stop after this many
        #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
        limit: usize,
    },
    /// Check the live stack for settings that would lose messages
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Debug, Subcommand)]
pub enum ConfigCommand {
    /// Write a commented starting file
    Init {
        #[arg(default_value = "nixie.toml")]
        file: PathBuf,
    },
    /// Validate a file. Needs no AWS
    Check(CheckArgs),
    /// Show what a file changes, store it, and return when running functions have it
    Apply(ApplyArgs),
    /// Print the stored config
    Show {
        /// An earlier version, from `nixie log`
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
}

#[derive(Debug, Args)]
pub struct ApplyArgs {
    pub file: PathBuf,
    /// Why, for the log. Required if records would be deleted
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    pub reason: String,
    /// Show what would change, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead even if a shorter retention deletes records
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Debug, Args)]
pub struct CheckArgs {
    pub file: PathBuf,
    /// Show what each field matches in this document
    #[arg(long, value_name = "FILE")]
    pub sample: Option<PathBuf>,
    /// Try the sample only on the route that takes this message type
    #[arg(long = "type", value_name = "TYPE", requires = "sample")]
    pub message_type: Option<String>,
}

#[derive(Debug, Args)]
pub struct SendArgs {
    /// The message type, which picks the route
    #[arg(long = "type", value_name = "TYPE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub message_type: String,
    /// Your own id, for one file. Sending it again with the same body delivers it once
    #[arg(long)]
    pub id: Option<String>,
    /// Deliver in order with the other messages of this group, such as one subject's
    #[arg(long, value_name = "KEY")]
    pub group: Option<String>,
    /// Take each id from its file's name, without the extension
    #[arg(long, conflicts_with = "id")]
    pub ids_from_names: bool,
    /// Text of up to 1 MiB: UTF-8, or as its XML declaration says. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub struct QueryWords {
    /// Which records
    #[arg(value_name = "QUERY")]
    words: Vec<String>,
}

impl QueryWords {
    pub fn text(&self) -> String {
        self.words.iter().map(|word| word.trim_start()).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Debug, Args)]
pub struct ShowArgs {
    pub id: String,
    /// Print only the body, as it would be resent
    #[arg(long, group = "part")]
    pub body: bool,
    /// Print only the body as it first failed
    #[arg(long, group = "part")]
    pub original: bool,
    /// Print only the service's latest reply
    #[arg(long, group = "part")]
    pub response: bool,
    /// Print only the JSON command that a template made the body from
    #[arg(long, group = "part")]
    pub command: bool,
}

#[derive(Debug, Args)]
pub struct Selection {
    /// The records' ids. `-` reads them from standard input, one a line
    #[arg(value_name = "ID", required_unless_present_any = ["query", "from"], conflicts_with = "query")]
    pub ids: Vec<String>,
    /// Every record that matches, in place of ids
    #[arg(long, allow_hyphen_values = true)]
    pub query: Option<String>,
    /// For resend and edit: the rows of a worksheet, each with its own values
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ids", "query", "if_version"])]
    pub from: Option<PathBuf>,
    /// Why, for the history
    #[arg(
        long,
        visible_alias = "text",
        default_value = "",
        hide_default_value = true,
        value_name = "TEXT",
        allow_hyphen_values = true
    )]
    pub reason: String,
    /// Refuse if anything but a note has changed the one record since this version
    #[arg(long, value_name = "N", conflicts_with = "query")]
    pub if_version: Option<u32>,
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    pub yes: bool,
    /// Return when the work has ended or paused itself, and exit 0 only if all of it succeeded
    #[arg(long)]
    pub wait: bool,
}

#[derive(Debug, Args)]
pub struct Steering {
    /// A job's id, or the start of it; or a route's name
    #[arg(value_name = "NAME")]
    pub name: String,
    /// Why, for the log
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    pub reason: String,
    /// Accepted so that scripts can pass it everywhere. Nothing is asked
    #[arg(long, short, hide = true)]
    yes: bool,
}

#[derive(Debug, Subcommand)]
pub enum JobsCommand {
    /// Show one job, with why records failed or were skipped
    Show { id: String },
    /// Wait until a job has ended or paused, and exit 0 only if all of it succeeded
    Wait { id: String },
    /// Take no more records. Those not reached stay free for other work
    Pause(Steering),
    /// Go on, starting again with canaries
    Resume(Steering),
    /// End it for good
    Cancel(Steering),
}

#[derive(Debug, Subcommand)]
pub enum RoutesCommand {
    /// Make no calls on a route. Its messages wait
    Pause(Steering),
    /// Lift a pause, and try a real message at once if the route is down
    Resume(Steering),
}

#[derive(Debug, Args)]
pub struct ImportArgs {
    /// Each dead-letter queue's URL, ARN or name
    #[arg(value_name = "QUEUE", required_unless_present = "all")]
    pub queues: Vec<String>,
    /// Every dead-letter queue that has messages
    #[arg(long, conflicts_with_all = ["queues", "return_to"])]
    pub all: bool,
    /// The queue, topic or function that `nixie resend` will send its messages to
    #[arg(long, value_name = "QUEUE")]
    pub return_to: Option<String>,
    /// Why, for the history
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    pub reason: String,
    /// Import even a queue that looks like a live one, or whose messages could not go back
    #[arg(long)]
    pub force: bool,
    /// Count the messages and show a few, and leave them all in the queue
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ExportFormat {
    /// A line for each record, with its bodies and history
    #[value(alias = "json")]
    Jsonl,
    /// A row for each history entry, safe to open in a spreadsheet
    Csv,
}

#[derive(Debug, Args)]
pub struct ExportArgs {
    #[command(flatten)]
    pub query: QueryWords,
    #[arg(long, value_enum, default_value_t = ExportFormat::Jsonl)]
    pub format: ExportFormat,
}

#[derive(Debug, Subcommand)]
pub enum QuarantineCommand {
    /// Print one message's body
    Show { key: String },
    /// Take one out for good. Its file is kept in the bucket, and the log says where
    Discard {
        key: String,
        /// Why, for the log
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Have the functions try them again
    Restore {
        #[arg(value_name = "KEY", required_unless_present = "all", conflicts_with = "all")]
        keys: Vec<String>,
        /// Everything in quarantine
        #[arg(long)]
        all: bool,
        /// Why, for the log
        #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
        reason: String,
    },
}

pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Cli, clap::Error> {
    // A negated term looks like an option. clap can let those through only by also swallowing the real options after them.
    let mut in_query = false;
    Cli::try_parse_from(arguments.into_iter().map(|argument| {
        let text = argument.to_string_lossy();
        let negated_term = in_query && text.len() > 2 && text.starts_with('-') && !text.starts_with("--");
        in_query |= matches!(&*text, "list" | "groups" | "export" | "profile" | "worksheet");
        if negated_term { format!(" {text}").into() } else { argument }
    }))
}

/// One page, with a section for each command.
pub fn man_page() -> Result<Vec<u8>> {
    let mut cli = Cli::command();
    let mut page = Vec::new();
    clap_mangen::Man::new(cli.clone()).render(&mut page)?;
    cli = cli.disable_help_subcommand(true);
    cli.build();
    let mut commands: Vec<_> = cli.get_subcommands().cloned().collect();
    commands.reverse();
    while let Some(mut command) = commands.pop() {
        let help = command.render_help().to_string();
        let own = help
            .split("Options for every command")
            .next()
            .unwrap_or_default()
            .replace('\\', "\\e")
            .replace("\n.", "\n\\&.");
        let title = command.get_bin_name().unwrap_or_default().to_uppercase();
        page.extend(format!(".SH \"{title}\"\n.nf\n{own}.fi\n").bytes());
        commands.extend(command.get_subcommands().cloned().collect::<Vec<_>>().into_iter().rev());
    }
    page.extend(format!(".SH QUERIES\n.nf\n{QUERY_HELP}\n.fi\n").bytes());
    Ok(page)
}
