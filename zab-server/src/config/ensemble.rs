//! Who the servers are, how their votes count, and which of them this one is.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use zab_core::{Member, PeerAddress, Roster, ServerId, VotingPower};

use super::endpoint::is_wildcard;
use super::properties::{Properties, read_text};
use super::setting::{Setting, printable};
use super::{ConfigError, OWN_DIR, PeerPolicy, ServerLine};

const MEMBERSHIP_KEYS: [&str; 3] = ["server.", "group.", "weight."];

type Votes = BTreeMap<ServerId, VotingPower>;
type Lines = BTreeMap<ServerId, (ServerLine, Setting)>;

/// This server's place among the others. A standalone server is an ensemble of one voter.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Ensemble {
    /// From `myid`.
    pub id: ServerId,
    /// The `server.N` lines.
    pub servers: BTreeMap<ServerId, ServerLine>,
    /// Those who vote.
    pub votes: BTreeMap<ServerId, VotingPower>,
    /// Where this server listens for peers. `None` when standalone, or if the list omits it.
    pub peer_ports: Option<PeerAddress>,
    /// How peer ports are opened.
    pub peer_policy: PeerPolicy,
    /// `reconfigEnabled`, under which edited `server.N` lines do not change the membership.
    pub reconfig_enabled: bool,
    /// The fewest voters that a reconfig may leave.
    pub min_voters: usize,
}

impl Ensemble {
    pub(super) fn read(properties: &mut Properties, data_dir: &Path) -> Result<Self, ConfigError> {
        let [servers, groups, weights] = take_membership(properties)?;
        let lines = read_lines(properties, servers)?;
        let may_stand_alone = properties.get("standaloneEnabled", Setting::boolean)?;
        let standalone = lines.len() <= 1 && may_stand_alone.unwrap_or(true);
        if lines.is_empty() && !standalone {
            return Err(properties.error("standaloneEnabled=false needs server.N lines; add them"));
        }

        let id = read_id(properties, data_dir, &lines, standalone)?;
        let mut votes = read_votes(&lines, &groups, &weights)?;
        if lines.is_empty() {
            votes.insert(id, PLAIN_VOTE);
        } else if votes.values().all(|vote| vote.weight == 0) {
            return Err(properties.error("no server could lead; list a participant with weight"));
        }
        check_addresses(&lines, id)?;

        let own = lines.get(&id);
        check_peer_type(properties, own)?;
        let peer_policy = PeerPolicy::read(properties)?;
        let peer_ports = own
            .filter(|_| !standalone)
            .map(|(line, setting)| peer_policy.ports_for(&line.address, setting))
            .transpose()?;
        let servers = lines.into_iter().map(|(id, (line, _))| (id, line)).collect();
        let reconfig_enabled = properties.get("reconfigEnabled", Setting::boolean)? == Some(true);
        let min_voters = if may_stand_alone == Some(false) { 1 } else { 2 };
        let ensemble =
            Self { id, servers, votes, peer_ports, peer_policy, reconfig_enabled, min_voters };
        ensemble.show(properties);
        Ok(ensemble)
    }

    fn show(&self, properties: &mut Properties) {
        properties.show("serverId", self.id);
        properties.show("standaloneEnabled", self.is_standalone());
        if self.is_standalone() {
            return;
        }
        properties.show("reconfigEnabled", self.reconfig_enabled);
        for (id, line) in &self.servers {
            properties.show(&format!("server.{id}"), line);
        }
        vote_lines(&self.votes).iter().for_each(|(key, value)| properties.show(key, value));
    }

    /// Whether the file gives this server no peers, nor ports for any.
    pub fn is_standalone(&self) -> bool {
        self.peer_ports.is_none() && !self.omits_this_server()
    }

    /// Whether the list is of other servers only, as it is on one that is being removed.
    pub fn omits_this_server(&self) -> bool {
        !self.servers.is_empty() && !self.servers.contains_key(&self.id)
    }

    /// The members that the file asks for.
    pub fn roster(&self) -> Roster {
        let member = |id| {
            let line = self.servers.get(id).filter(|_| !self.is_standalone());
            let address = line.map(|line| line.address.clone());
            (*id, Member { vote: self.votes.get(id).copied(), address, ..Member::observer() })
        };
        self.servers.keys().chain(self.votes.keys()).map(member).collect()
    }
}

pub(super) const PLAIN_VOTE: VotingPower = VotingPower { group: 0, weight: 1 };

/// The `group.N` and `weight.N` settings that give these votes: none for a plain majority.
pub(super) fn vote_lines(votes: &Votes) -> Vec<(String, String)> {
    if votes.values().all(|vote| *vote == PLAIN_VOTE) {
        return Vec::new();
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    votes.iter().for_each(|(id, vote)| groups.entry(vote.group).or_default().push(id.to_string()));
    let groups = groups.iter().map(|(group, ids)| (format!("group.{group}"), ids.join(":")));
    let weights = votes.iter().map(|(id, vote)| (format!("weight.{id}"), vote.weight.to_string()));
    groups.chain(weights).collect()
}

/// Reads settings that must all be server, group and weight lines.
pub(super) fn read_members(
    properties: &mut Properties,
) -> Result<(BTreeMap<ServerId, ServerLine>, Votes), ConfigError> {
    let [servers, groups, weights] = take_only_membership(properties)?;
    let lines = read_lines(properties, servers)?;
    let votes = read_votes(&lines, &groups, &weights)?;
    Ok((lines.into_iter().map(|(id, (line, _))| (id, line)).collect(), votes))
}

/// The server, group and weight settings, from zoo.cfg or from the dynamic file that it names.
fn take_membership(properties: &mut Properties) -> Result<[Vec<Setting>; 3], ConfigError> {
    let own = MEMBERSHIP_KEYS.map(|prefix| properties.take_prefixed(prefix));
    let Some(file) = properties.get("dynamicConfigFile", Setting::path)? else { return Ok(own) };
    if let Some(stray) = own.iter().flatten().next() {
        return Err(stray.error("dynamicConfigFile is set; move this line into that file"));
    }
    let mut dynamic = Properties::read(&file)?;
    match take_only_membership(&mut dynamic)? {
        [servers, ..] if servers.is_empty() => {
            Err(dynamic.error("has no server.N lines; add them"))
        }
        membership => Ok(membership),
    }
}

fn take_only_membership(properties: &mut Properties) -> Result<[Vec<Setting>; 3], ConfigError> {
    let membership = MEMBERSHIP_KEYS.map(|prefix| properties.take_prefixed(prefix));
    match properties.take_prefixed("").first() {
        Some(stray) => Err(stray.error("only server, group and weight lines belong here")),
        None => Ok(membership),
    }
}

/// The N of `server.N`, `group.N` or `weight.N`.
fn key_number(setting: &Setting) -> Result<u64, ConfigError> {
    let number = setting.key.split_once('.').and_then(|(_, number)| number.parse().ok());
    number.ok_or_else(|| setting.error("expected a whole number after the dot in the key"))
}

fn read_lines(properties: &mut Properties, servers: Vec<Setting>) -> Result<Lines, ConfigError> {
    let mut lines = Lines::new();
    for setting in servers {
        let id = ServerId(key_number(&setting)?);
        if let Some((_, other)) = lines.get(&id) {
            return Err(setting.error(format!("has the same id as {other}; change one")));
        }
        let line = ServerLine::read(&setting)?;
        if setting.value.contains('|') {
            properties.warnings.push(format!(
                "{setting}: only the first address is used, so list the same one first in every \
                 server's file"
            ));
        }
        lines.insert(id, (line, setting));
    }
    Ok(lines)
}

fn read_id(
    properties: &mut Properties,
    data_dir: &Path,
    lines: &Lines,
    standalone: bool,
) -> Result<ServerId, ConfigError> {
    let myid = &data_dir.join("myid");
    let fix = "write the N of this server's server.N line in it";
    let (source, text) = match (myid.try_exists(), properties.spare_id.take()) {
        (Ok(false), Some(spare)) => (spare.to_string(), spare.value),
        (Ok(false), None) if standalone => {
            return Ok(lines.keys().next().copied().unwrap_or(ServerId(1)));
        }
        (Ok(false), None) => {
            return Err(ConfigError::new(myid.display(), format!("is missing; {fix}")));
        }
        _ => (myid.display().to_string(), read_text(myid)?),
    };
    let error = |problem: String| ConfigError::new(&source, problem);
    let first_line = text.trim().lines().next().unwrap_or_default().trim();
    match first_line.parse().map(ServerId) {
        Ok(id) if lines.is_empty() || lines.contains_key(&id) => Ok(id),
        Ok(id) if data_dir.join(OWN_DIR).exists() => {
            properties.warnings.push(format!(
                "there is no server.{id} line, so this server asks to be removed from the ensemble"
            ));
            Ok(id)
        }
        Ok(id) => Err(error(format!("says {id}, but there is no server.{id} line; {fix}"))),
        Err(_) => Err(error(format!("holds \"{}\", not an id; {fix}", printable(first_line)))),
    }
}

fn read_votes(
    lines: &Lines,
    groups: &[Setting],
    weights: &[Setting],
) -> Result<Votes, ConfigError> {
    let mut group_of = HashMap::new();
    for setting in groups {
        for id in setting.value.split(':') {
            let id = id.trim().parse().map_err(|_| setting.expected("server ids, as in 1:2:3"))?;
            if !lines.contains_key(&ServerId(id)) {
                return Err(setting.error(format!("there is no server.{id} line; remove {id}")));
            }
            if group_of.insert(ServerId(id), key_number(setting)?).is_some() {
                return Err(setting.error(format!("server {id} is in a group already; keep one")));
            }
        }
    }

    let mut votes = BTreeMap::new();
    for (id, (_, setting)) in lines.iter().filter(|(_, (line, _))| !line.observer) {
        let vote = match group_of.get(id) {
            Some(&group) => VotingPower { group, ..PLAIN_VOTE },
            None if groups.is_empty() => PLAIN_VOTE,
            None => return Err(setting.error("is in no group; add it to a group.N line")),
        };
        votes.insert(*id, vote);
    }

    for setting in weights {
        let id = ServerId(key_number(setting)?);
        let weight = setting.number(0..=u32::MAX.into())? as u32;
        if groups.is_empty() {
            return Err(setting.error("weights need groups; put the voters in a group.N line"));
        }
        if !lines.contains_key(&id) {
            return Err(setting.error(format!("there is no server.{id} line; remove this one")));
        }
        votes.entry(id).and_modify(|vote| vote.weight = weight);
    }
    Ok(votes)
}

fn check_addresses(lines: &Lines, own_id: ServerId) -> Result<(), ConfigError> {
    let mut users = HashMap::new();
    for (&id, (line, setting)) in lines {
        if id != own_id && is_wildcard(&line.address.host) {
            return Err(setting.error(format!(
                "only a server's own line may say every address, and myid is {own_id}; name the \
                 host, or correct myid"
            )));
        }
        for endpoint in line.peer_endpoints() {
            if let Some(user) = users.insert(endpoint.clone(), id) {
                let problem = format!("server.{user} already uses {endpoint}; change the port");
                return Err(setting.error(problem));
            }
        }
    }
    Ok(())
}

fn check_peer_type(
    properties: &mut Properties,
    own: Option<&(ServerLine, Setting)>,
) -> Result<(), ConfigError> {
    let Some(peer_type) = properties.take("peerType") else { return Ok(()) };
    let observer = peer_type.choice(&[("participant", false), ("observer", true)])?;
    if observer != own.is_some_and(|(line, _)| line.observer) {
        properties.warnings.push(format!("{peer_type}: overridden by this server's server.N line"));
    }
    Ok(())
}
