//! `run`: the controller.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use runwitness_cloudrun::Budget;
use runwitness_core::{
    Diagnostic::{Internal, InvalidOption},
    Problem,
    base::json::MAX_FILE_BYTES,
    google::access::AccessPolicy,
    source::scope::Area,
};
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;

use crate::{
    cli::{
        Exit, Outcome,
        options::{GoogleArgs, duration, object_name},
        process::stop_signal,
    },
    cluster::{
        Cluster,
        leadership::{Candidacy, Leadership},
    },
    disk,
    reconcile::{self, Audits, Context},
    runtime::{Scope, health::Health, watch::Watches},
    signing::SigningKey,
    telemetry::{self, http::Reported, metrics::Metrics},
};

#[derive(clap::Args)]
pub struct Args {
    /// Where /metrics, /healthz and /readyz are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    http_address: SocketAddr,
    /// Watch only these namespaces, which needs no cluster-wide role
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = object_name)]
    watch_namespace: Vec<String>,
    /// Handle only the objects that match, as one shard of several
    #[arg(long, value_name = "SELECTOR")]
    watch_label_selector: Option<String>,
    /// A YAML list of {namespaces, projects, serviceAccounts, impersonate}. Other projects are not read, and without it none is
    #[arg(long, value_name = "FILE")]
    access_policy: Option<PathBuf>,
    /// Audit this region again and again, and serve the result as metrics. The region may be all. It can be repeated
    #[arg(long, value_name = "PROJECT/REGION", value_delimiter = ',', value_parser = area)]
    audit: Vec<Area>,
    /// The time from one audit to the next, which is also the limit of each
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    audit_interval: Duration,
    /// Sign the receipt of each success with this P-256 private key, as PEM
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Reconcile only while holding a Lease, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// The Lease's namespace [default: the controller's own]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    lease_namespace: Option<String>,
    /// How long after a leader's last renewal another replica takes over
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    lease_duration: Duration,
    /// The limit of one API request, and of the silence of a watch
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    api_timeout: Duration,
    /// Leave out the series that each object has
    #[arg(long)]
    no_object_metrics: bool,
    /// off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// The form of the logs
    #[arg(long, value_name = "FORMAT", default_value = "json", value_parser = ["json", "text"])]
    log_format: String,
    /// The kubeconfig context
    #[arg(long)]
    context: Option<String>,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &Args) -> Outcome {
    telemetry::init_logs(args.log_level, args.log_format == "json");
    let metrics = Arc::new(Metrics::new(!args.no_object_metrics).map_err(|_| Internal)?);
    let mut policy = access_policy(args)?;
    args.audit.iter().for_each(|area| policy.allow_audit_of(&area.project));
    let audits = Audits { areas: args.audit.clone(), every: args.audit_interval };
    let google = args.google.connect(policy, Budget::empty, metrics.clone())?;
    let signing_key = args.signing_key.as_deref().map(SigningKey::read).transpose()?;
    // Until here a signal ends the process at once, should one of its files be a pipe that stalls.
    let stop = stop_signal()?;
    let cluster = Cluster::connect(args.context.clone(), args.api_timeout).await?;
    let scope = Scope {
        namespaces: args.watch_namespace.clone(),
        selector: args.watch_label_selector.clone().filter(|selector| !selector.is_empty()),
    };
    if args.lease_duration.subsec_nanos() != 0 {
        return Err(InvalidOption.at("--lease-duration: expected whole seconds").into());
    }
    let lease_namespace = args.lease_namespace.as_deref().unwrap_or(cluster.default_namespace());
    let candidacy = Candidacy {
        context: args.context.clone(),
        api_timeout: args.api_timeout,
        namespace: lease_namespace.to_owned(),
        lease_name: scope.lease_name(),
        lease_duration: args.lease_duration,
    };
    let election = if args.leader_elect { Some(Leadership::start(candidacy)?) } else { None };

    let unusable = |error: std::io::Error| InvalidOption.at(format!("--http-address: {}", error.kind()));
    let listener = TcpListener::bind(args.http_address).await.map_err(unusable)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr().map_err(unusable)?, "started");
    let context = Context::new(cluster, google, metrics.clone(), &scope, signing_key);
    let health = Arc::new(Health::default());
    let reported =
        Reported { metrics: metrics.clone(), cache: context.cache.clone(), health: health.clone() };
    tokio::spawn(telemetry::http::serve(listener, reported));

    let watches = Watches {
        cluster: &context.cluster,
        cache: &context.cache,
        health: &health,
        errors: &metrics.watch_errors,
        timeout: args.api_timeout,
    };
    tokio::select! {
        biased;
        () = stop => {}
        Err(problem) = watches.run(&scope) => return Err(problem.into()),
        problem = reconcile::lead(&context, &health, election.as_ref(), &audits) => return Err(problem.into()),
    }
    if let Some(election) = election {
        election.resign().await;
    }
    tracing::info!("stopped");
    Ok(Exit::Yes)
}

fn area(text: &str) -> Result<Area, &'static str> {
    Area::parse(text).ok_or("expected PROJECT/REGION or PROJECT/all")
}

fn access_policy(args: &Args) -> Result<AccessPolicy, Problem> {
    let Some(path) = &args.access_policy else { return Ok(AccessPolicy::allow_nothing()) };
    let bytes = disk::read(path, MAX_FILE_BYTES);
    AccessPolicy::parse(
        &bytes.map_err(|error| InvalidOption.at(format!("--access-policy: {}", error.kind())))?,
    )
}
