//! How a service reaches its database: Cloud SQL's sockets and a VPC network, in Google's own model.

use std::collections::BTreeSet;

use runwitness_crds::{
    Egress, Vpc, Workload,
    template::{CloudSqlVolume, NetworkInterface, Volume, VpcAccess, VpcEgress},
};

use crate::{
    Diagnostic::*,
    base::{diagnostic::Findings, names::*},
    google::compare::CLOUD_SQL_VOLUME,
};

pub(in crate::deploy) fn check(workload: &Workload, found: &mut Findings) {
    for (index, instance) in workload.cloud_sql.iter().enumerate() {
        let is_valid = CloudSqlName::parse(instance).is_some()
            || is_match!("^[a-z]([a-z0-9-]{0,95}[a-z0-9])?$", instance);
        found.require(is_valid, InvalidCloudSqlName, &format!("service.cloudSql[{index}]"));
    }
    let Some(Vpc { network, subnet, network_tags, connector, egress: _ }) = &workload.vpc else { return };
    let is_direct = network.is_some() || subnet.is_some();
    let has_one_route = if connector.is_some() { !is_direct && network_tags.is_empty() } else { is_direct };
    found.require(
        has_one_route,
        InvalidServiceSetting,
        "service.vpc: give network, subnet and networkTags, or connector",
    );

    let mut check_name = |name: &Option<String>, is_full_name: fn(&str) -> bool, field| {
        let is_valid =
            name.as_deref().is_none_or(|name| ResourceName::parse(name).is_some() || is_full_name(name));
        found.require(is_valid, InvalidIdentifier, field);
    };
    check_name(network, |name| NetworkPath::parse(name).is_some(), "service.vpc.network");
    check_name(subnet, |name| SubnetworkPath::parse(name).is_some(), "service.vpc.subnet");
    check_name(connector, |name| ConnectorPath::parse(name).is_some(), "service.vpc.connector");
    let are_tags = network_tags.iter().all(|tag| ResourceName::parse(tag).is_some());
    found.require(are_tags, InvalidIdentifier, "service.vpc.networkTags");
}

/// Each instance as `PROJECT:REGION:INSTANCE`.
pub(crate) fn cloud_sql_instances(workload: &Workload, place: &Place) -> BTreeSet<String> {
    let in_full = |name: &String| {
        if name.contains(':') { name.clone() } else { format!("{}:{}:{name}", place.project, place.region) }
    };
    workload.cloud_sql.iter().map(in_full).collect()
}

pub(in crate::deploy) fn cloud_sql_volume(workload: &Workload, place: &Place) -> Option<Volume> {
    let instances = Vec::from_iter(cloud_sql_instances(workload, place));
    if instances.is_empty() {
        return None;
    }
    let cloud_sql_instance = Some(CloudSqlVolume { instances });
    Some(Volume { name: CLOUD_SQL_VOLUME.into(), cloud_sql_instance, ..Volume::default() })
}

pub(in crate::deploy) fn vpc_access(vpc: &Vpc, place: &Place) -> VpcAccess {
    let egress = match vpc.egress {
        Egress::PrivateRangesOnly => VpcEgress::PrivateRangesOnly,
        Egress::AllTraffic => VpcEgress::AllTraffic,
    };
    if let Some(connector) = &vpc.connector {
        // The v2 API documents only a connector's full name.
        let connector = place.expand(connector, &format!("locations/{}/connectors", place.region));
        return VpcAccess { connector, network_interfaces: Vec::new(), egress };
    }
    let interface = NetworkInterface {
        network: vpc.network.clone().unwrap_or_default(),
        subnetwork: vpc.subnet.clone().unwrap_or_default(),
        tags: vpc.network_tags.clone(),
    };
    VpcAccess { connector: String::new(), network_interfaces: vec![interface], egress }
}
