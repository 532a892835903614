//! Finds the stack, and who we are.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use aws_config::{Region, SdkConfig};
use nixie_adapters::fault::fault;
use nixie_adapters::queues::SqsQueues;
use nixie_adapters::{Resources, aws_loader};
use nixie_engine::fault::FaultKind;
use nixie_engine::operator::{Error, Operator};
use nixie_engine::ports::SystemClock;
use nixie_engine::survey::Survey;

use super::args::Global;
use super::output::tell;
use crate::session::Session;

const DEFAULT_STACK: &str = "nixie";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Stack,
    /// Our ARN too, to put on the record.
    Identity,
}

pub struct Connection {
    pub session: Session,
    pub aws: SdkConfig,
    pub outputs: BTreeMap<String, String>,
    /// What SQS would report as our `SenderId`.
    pub principal: String,
}

#[derive(Debug)]
pub struct NoStack {
    pub stack: String,
    pub region: String,
}

impl std::fmt::Display for NoStack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let NoStack { stack, region } = self;
        write!(
            f,
            "there is no stack {stack} in {region}; name yours with --stack or NIXIE_STACK, deploy one with `make deploy`, or try `nixie demo`. `nixie queues` and `nixie peek` need none"
        )
    }
}

impl std::error::Error for NoStack {}

pub async fn survey(global: &Global) -> Result<Survey> {
    let queues = SqsQueues::new(&nixie_adapters::without_retries(&settings(global).await?.0));
    Ok(Survey::new(Arc::new(queues), Arc::new(SystemClock)))
}

/// With the region.
async fn settings(global: &Global) -> Result<(SdkConfig, String)> {
    let mut loader = aws_loader();
    if let Some(profile) = &global.profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = &global.region {
        loader = loader.region(Region::new(region.clone()));
    }
    let aws = loader.load().await;
    let region = aws
        .region()
        .context("no AWS region is set; give --region, or set AWS_REGION or a profile. `nixie demo` needs none")?
        .to_string();
    Ok((aws, region))
}

pub async fn connect(global: &Global, need: Need) -> Result<Connection> {
    let (aws, region) = settings(global).await?;
    let named = global.stack.clone().or_else(|| std::env::var("NIXIE_STACK").ok()).filter(|name| !name.is_empty());
    let stack = named.or_else(saved_choice).unwrap_or_else(|| DEFAULT_STACK.into());

    // Where there is no CloudFormation, the functions' own variables name the resources.
    let given = Resources::from_environment().ok().filter(|_| global.stack.is_none());
    let outputs =
        async { if given.is_some() { Ok(BTreeMap::new()) } else { stack_outputs(&aws, &stack, &region).await } };
    let identity = async {
        if need == Need::Identity {
            aws_sdk_sts::Client::new(&aws).get_caller_identity().send().await.ok()
        } else {
            None
        }
    };
    let (outputs, identity) = tokio::join!(outputs, identity);
    let outputs = outputs?;
    let output = |name: &str, _| {
        outputs.get(name).cloned().ok_or_else(|| {
            anyhow!("the stack {stack} has no output {name}: it is not a nixie stack, or is still being created")
        })
    };
    let resources = given.map_or_else(|| Resources::find(output), Ok)?;
    // The principal on a command comes from SQS, so a failure here costs only the readable name.
    let (name, principal) = identity.map(|identity| (identity.arn, identity.user_id)).unwrap_or_default();
    let operator = Operator::new(resources.ports(&aws)).named(name.unwrap_or_default()).read_only(global.read_only);
    let session = Session { operator, stack, region, profile: global.profile(), demo: false };
    Ok(Connection { session, aws, outputs, principal: principal.unwrap_or_default() })
}

async fn stack_outputs(aws: &SdkConfig, stack: &str, region: &str) -> Result<BTreeMap<String, String>> {
    let described =
        aws_sdk_cloudformation::Client::new(aws).describe_stacks().stack_name(stack).send().await.map_err(fault);
    let found = match described {
        Err(fault) if !matches!(fault.kind, FaultKind::Invalid | FaultKind::Missing) => {
            return Err(Error::from(fault)).context(format!("cannot look up the stack {stack}"));
        }
        other => other.ok().and_then(|answer| answer.stacks?.into_iter().next()),
    };
    let found = found.ok_or_else(|| NoStack { stack: stack.into(), region: region.into() })?;
    Ok(found.outputs.into_iter().flatten().filter_map(|output| output.output_key.zip(output.output_value)).collect())
}

fn choice_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("nixie").join("stack"))
}

fn saved_choice() -> Option<String> {
    Some(std::fs::read_to_string(choice_file()?).ok()?.trim().to_owned()).filter(|name| !name.is_empty())
}

pub async fn save_choice(global: &Global, stack: &str) -> Result<()> {
    connect(&Global { stack: Some(stack.into()), ..global.clone() }, Need::Stack).await?;
    let file = choice_file().context("there is no home folder to save the choice in; set NIXIE_STACK instead")?;
    let written = file
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(&file, format!("{stack}\n")));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    tell(format!("nixie now uses the stack {stack}, unless --stack or NIXIE_STACK names another."));
    Ok(())
}
